/* com.microsoft: what ONNX Runtime's quantiser and optimiser write beside the standard ops. */
#include "pack/readers/onnx/compose.h"
#include "pack/readers/onnx/scaled.h"

enum { TRIPLE = 3 }; /* a quantised input: its integers, scale and zero point */
enum { STANDARD_OPSET = 13 };

static struct value *scalar_input(struct call *c, size_t i)
{
    return c->in[i] ? tensor_reshape(c->b, c->in[i], NO_DIMS) : NULL;
}

static struct value *scale_input(struct call *c, size_t i)
{
    if (!c->in[i])
        refuse(c, "input %zu, a scale, is missing", i);
    return tensor_convert(c->b, scalar_input(c, i), FM_F32);
}

static struct value *float_input(struct call *c, size_t first)
{
    struct scaled x = {{c->in[first], scalar_input(c, first + 2)},
                       .scale = scale_input(c, first + 1)};
    return x.q.x ? onnx_dequantize(c, x) : tensor_fail(c->b, "input %zu is missing", first);
}

/* Lowers the standard op of this name on the call's inputs as they now stand. */
static struct value *lower_as(struct call *c, const char *name)
{
    const struct onnx_op *op =
        onnx_find_op(&(Onnx__NodeProto){.op_type = (char *)name, .domain = ""});
    /* Without an axis, QLinearSoftmax takes the last, whatever its opset. */
    c->opset = onnx_attribute(c->node, "axis") ? int_attribute(c, "opset", STANDARD_OPSET)
                                               : STANDARD_OPSET;
    c->variant = op->variant;
    if (tensor_ok(c->b))
        op->lower(c);
    return c->out[0];
}

/* QLinearName is Name, on the floats of `variant` triples. The result's scale and zero follow. */
static void on_floats(struct call *c)
{
    size_t count = (size_t)c->variant;
    if (int_attribute(c, "channels_last", 0))
        refuse(c, "channels_last is not supported");
    if (int_attribute(c, "ceil_mode", 0) && int_attribute(c, "count_include_pad", 0))
        refuse(c, "with both ceil_mode and count_include_pad, ONNX Runtime departs from the float "
                  "model; quantise in the QDQ form, or leave this node out");
    fm_dtype dtype = c->in[0]->type.dtype;
    struct value *scale = scale_input(c, TRIPLE * count),
                 *zero = scalar_input(c, TRIPLE * count + 1);
    for (size_t i = 0; i < count; i++)
        c->in[i] = float_input(c, TRIPLE * i);
    struct value *y = lower_as(c, c->node->op_type + sizeof "QLinear" - 1);
    if (tensor_ok(c->b))
        c->out[0] = onnx_quantize(c, y, scale, zero, dtype);
}

static void as_standard(struct call *c)
{
    lower_as(c, c->node->op_type);
}

static void concat(struct call *c)
{
    size_t count = (c->node->n_input - 2) / TRIPLE;
    struct value *scale = scale_input(c, 0), *zero = scalar_input(c, 1);
    if (c->node->n_input != 2 + TRIPLE * count)
        refuse(c, "each part must have a scale and a zero point");
    for (size_t i = 0; i < count; i++)
        c->in[i] = onnx_quantize(c, float_input(c, 2 + TRIPLE * i), scale, zero, zero->type.dtype);
    c->out[0] = tensor_concat(c->b, count, c->in, axis_attribute(c, 1));
}

static void choose(struct call *c)
{
    struct value *x = float_input(c, 1), *y = float_input(c, 1 + TRIPLE);
    c->out[0] = onnx_quantize(c, tensor_select(c->b, c->in[0], x, y), scale_input(c, 7),
                              scalar_input(c, 8), c->in[1]->type.dtype);
}

static void gemm(struct call *c)
{
    enum { X, X_SCALE, X_ZERO, W, W_SCALE, W_ZERO, BIAS, Y_SCALE, Y_ZERO };
    struct builder *b = c->b;
    struct value **in = c->in;
    int summed = int_attribute(c, "transB", 0) != 0;
    struct dot_dims dims = {.lhs_contract = DIMS(!int_attribute(c, "transA", 0)),
                            .rhs_contract = DIMS(summed)};
    if (!in[Y_SCALE] != !in[Y_ZERO])
        refuse(c, "the result must have both a scale and a zero point, or neither");
    if (!check_rank(c, in[X], 2, 2) || !check_rank(c, in[W], 2, 2))
        return;
    struct value *sums = tensor_quantized_dot(
        b, (struct quantized){in[X], scalar_input(c, X_ZERO)},
        (struct quantized){in[W], along_axis(b, in[W_ZERO], !summed, 2)}, &dims);
    struct value *factor = times(b, scale_input(c, X_SCALE), onnx_float(c->node, "alpha", 1));
    factor = multiply(b, factor, along_axis(b, in[W_SCALE], 1, 2));
    if (in[Y_SCALE])
        factor = divide(b, factor, scale_input(c, Y_SCALE));
    sums = in[BIAS] ? add(b, sums, in[BIAS]) : sums;
    c->out[0] = multiply(b, tensor_convert(b, sums, FM_F32), factor);
    if (in[Y_SCALE])
        c->out[0] = onnx_round_to(b, c->out[0], scalar_input(c, Y_ZERO), in[Y_ZERO]->type.dtype);
}

static void multiply_to_floats(struct call *c, struct scaled x, struct scaled weights,
                               struct value *bias)
{
    struct builder *b = c->b;
    struct value *y = convert_like(b, quantized_matmul(b, x.q, weights.q), x.scale);
    y = multiply(b, y, multiply(b, x.scale, weights.scale));
    c->out[0] = bias ? add(b, y, bias) : y;
}

static void integer_product(struct call *c)
{
    enum { X, W, X_SCALE, W_SCALE, X_ZERO, W_ZERO, BIAS };
    struct value **in = c->in;
    if (in[X_SCALE]->type.dtype != FM_F32)
        refuse(c, "the scales must be float32");
    multiply_to_floats(c, (struct scaled){{in[X], scalar_input(c, X_ZERO)}, .scale = in[X_SCALE]},
                       (struct scaled){{in[W], in[W_ZERO]}, .scale = in[W_SCALE]}, in[BIAS]);
}

static void dynamic_product(struct call *c)
{
    enum { X, W, W_SCALE, W_ZERO, BIAS };
    struct value **in = c->in;
    multiply_to_floats(c, onnx_quantize_dynamically(c->b, in[X]),
                       (struct scaled){{in[W], in[W_ZERO]}, .scale = in[W_SCALE]}, in[BIAS]);
}

#define POOL_ATTRIBUTES                                                                            \
    "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides"

const struct onnx_op onnx_fused_quantization_ops[] = {
    {"DequantizeLinear", as_standard, 2, 3, "axis", 0, 0},
    {"DynamicQuantizeMatMul", dynamic_product, 3, 5, "", 0, 0},
    {"MatMulIntegerToFloat", integer_product, 4, 7, "", 0, 0},
    {"QGemm", gemm, 6, 9, "alpha transA transB", 0, 0},
    {"QLinearAdd", on_floats, 2, 8, "", 0, 2},
    {"QLinearAveragePool", on_floats, 2, 5, POOL_ATTRIBUTES, 0, 1},
    {"QLinearConcat", concat, 5, ONNX_ANY, "axis", 0, 0},
    {"QLinearGlobalAveragePool", on_floats, 2, 5, "channels_last", 0, 1},
    {"QLinearLeakyRelu", on_floats, 2, 5, "alpha", 0, 1},
    {"QLinearMul", on_floats, 2, 8, "", 0, 2},
    {"QLinearSigmoid", on_floats, 2, 5, "", 0, 1},
    {"QLinearSoftmax", on_floats, 2, 5, "axis opset", 0, 1},
    {"QLinearWhere", choose, 9, 9, "", 0, 0},
    {"QuantizeLinear", as_standard, 2, 3, "axis", 0, 0},
    {0},
};
