/* Linear quantisation. Products of quantised numbers are exact, in int32. */
#include "pack/readers/onnx/compose.h"
#include "pack/readers/onnx/ops/window.h"
#include "pack/readers/onnx/scaled.h"

/* A scale or zero point for all of x, for each position along an axis, or for blocks of them. */
static struct value *spread(struct call *c, struct value *parameter, const struct value *x)
{
    int64_t block = int_attribute(c, "block_size", 0);
    if (type_elements(parameter->type) == 1)
        return tensor_reshape(c->b, parameter, NO_DIMS);
    int axis = axis_attribute(c, 1);
    if (!block)
        return along_axis(c->b, parameter, axis, rank_of(x));
    return tensor_slice_axis(c->b, repeated(c->b, parameter, axis, block), axis, 0,
                             size_of(x, axis));
}

static void quantize(struct call *c)
{
    struct value *x = c->in[0], *zero = c->in[2] ? spread(c, c->in[2], x) : NULL;
    fm_dtype precision = dtype_attribute(c, "precision", c->in[1]->type.dtype);
    c->out[0] = onnx_quantize(c, x, tensor_convert(c->b, spread(c, c->in[1], x), precision), zero,
                              dtype_attribute(c, "output_dtype", zero ? zero->type.dtype : FM_U8));
}

static void dequantize(struct call *c)
{
    struct value *x = c->in[0], *zero = c->in[2] ? spread(c, c->in[2], x) : NULL;
    struct value *scale = tensor_convert(c->b, spread(c, c->in[1], x), FM_F32);
    c->out[0] = tensor_convert(c->b, onnx_dequantize(c, (struct scaled){{x, zero}, .scale = scale}),
                               dtype_attribute(c, "output_dtype", c->in[1]->type.dtype));
}

static void dynamic_quantize(struct call *c)
{
    struct scaled y = onnx_quantize_dynamically(c->b, c->in[0]);
    c->out[0] = y.q.x;
    c->out[1] = y.scale;
    c->out[2] = y.q.zero;
}

/* A vector that goes with the left matrix has a number for each row. */
static struct value *by_row(struct builder *b, struct value *parameter)
{
    return parameter && rank_of(parameter) == 1 ? along_axis(b, parameter, 0, 2) : parameter;
}

static struct value *integer_product(struct builder *b, struct value *x, struct value *x_zero,
                                     struct value *y, struct value *y_zero)
{
    return quantized_matmul(b, (struct quantized){x, by_row(b, x_zero)},
                            (struct quantized){y, y_zero});
}

static void mat_mul_integer(struct call *c)
{
    c->out[0] = integer_product(c->b, c->in[0], c->in[2], c->in[1], c->in[3]);
}

static void conv_integer(struct call *c)
{
    c->out[0] = onnx_convolve_integers(c, (struct quantized){c->in[0], c->in[2]},
                                       (struct quantized){c->in[1], c->in[3]});
}

/* The QLinear ops take a tensor, a scale and a zero point twice, then the result's scale and zero.
 */
static void requantize(struct call *c, struct value *sum, struct value *left_scale,
                       struct value *right_scale)
{
    struct builder *b = c->b;
    struct value *factor = divide(b, multiply(b, left_scale, right_scale), c->in[6]);
    c->out[0] = onnx_round_to(b, multiply(b, convert_like(b, sum, factor), factor), c->in[7],
                              c->in[7]->type.dtype);
}

static void qlinear_mat_mul(struct call *c)
{
    requantize(c, integer_product(c->b, c->in[0], c->in[2], c->in[3], c->in[5]),
               by_row(c->b, c->in[1]), c->in[4]);
}

static void qlinear_conv(struct call *c)
{
    struct value *sum = onnx_convolve_integers(c, (struct quantized){c->in[0], c->in[2]},
                                               (struct quantized){c->in[3], c->in[5]});
    if (c->in[8])
        sum = add(c->b, sum, along_axis(c->b, c->in[8], 1, rank_of(sum)));
    requantize(c, sum, c->in[1], along_axis(c->b, c->in[4], 1, rank_of(sum)));
}

const struct onnx_op onnx_quantization_ops[] = {
    {"ConvInteger", conv_integer, 2, 4, CONV_ATTRIBUTES, 0, 0},
    {"DequantizeLinear", dequantize, 2, 3, "axis block_size output_dtype", 0, 0},
    {"DynamicQuantizeLinear", dynamic_quantize, 1, 1, "", 0, 0},
    {"MatMulInteger", mat_mul_integer, 2, 4, "", 0, 0},
    {"QLinearConv", qlinear_conv, 8, 9, CONV_ATTRIBUTES, IN_FLOAT32, 0},
    {"QLinearMatMul", qlinear_mat_mul, 8, 8, "", IN_FLOAT32, 0},
    {"QuantizeLinear", quantize, 2, 3, "axis block_size output_dtype precision saturate", 0, 0},
    {0},
};
