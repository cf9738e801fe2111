#include "pack/readers/onnx/scaled.h"

#include <float.h>
#include <string.h>

#include "pack/readers/onnx/compose.h"

/* The largest product of two bytes, each less its zero point. */
enum { LARGEST_TERM = UINT8_MAX * UINT8_MAX };
/* Products and quotients of scales within these cannot overflow. Real scales are far inside. */
#define MOST_SCALE 0x1p40
#define LEAST_DIVISOR 0x1p-40

static bool is_within(struct builder *b, struct value *x, double least, double most)
{
    const double *numbers = tensor_floats(b, x);
    for (int64_t i = 0; numbers && i < type_elements(x->type); i++)
        if (!(numbers[i] >= least && numbers[i] <= most))
            return false;
    return numbers;
}

/* NULL stands for zeros. */
static bool are_equal(struct builder *b, struct value *x, struct value *y)
{
    if (!x || !y)
        return x == y || is_within(b, x ? x : y, 0, 0);
    int64_t x_count = type_elements(x->type), y_count = type_elements(y->type);
    const double *left = tensor_floats(b, x), *right = tensor_floats(b, y);
    bool equal =
        left && right && x_count && y_count && (x_count == y_count || x_count == 1 || y_count == 1);
    for (int64_t i = 0; equal && (i < x_count || i < y_count); i++)
        equal = left[i % x_count] == right[i % y_count];
    return equal;
}

static bool has_one_scale(const struct scaled *x)
{
    return rank_of(x->scale) == 0 && (!x->q.zero || rank_of(x->q.zero) == 0);
}

static bool is_of_bytes(const struct scaled *x)
{
    fm_dtype dtype = x->q.x->type.dtype;
    return dtype_is_byte(dtype) && (!x->q.zero || x->q.zero->type.dtype == dtype);
}

struct value *onnx_dequantize(struct call *c, struct scaled x)
{
    struct builder *b = c->b;
    x.q.zero = are_equal(b, x.q.zero, NULL) ? NULL : x.q.zero;
    struct value *y = multiply(b, tensor_convert(b, tensor_centred(b, x.q), FM_F32), x.scale);
    struct scaled *known = onnx_allocate(c->reader, 1, sizeof *known);
    if (known && dims_equal(y->type.shape, x.q.x->type.shape) &&
        is_within(b, x.scale, FLT_TRUE_MIN, MOST_SCALE)) {
        *known = x;
        onnx_remember(c->reader, y, known);
    }
    return y;
}

/* NULL unless x is known to be scaled integers. */
static const struct scaled *as_scaled(const struct call *c, const struct value *x)
{
    return x && tensor_ok(c->b) ? onnx_recall(c->reader, x) : NULL;
}

struct value *onnx_round_to(struct builder *b, struct value *x, struct value *zero, fm_dtype dtype)
{
    if (fm_dtype_is_float(dtype))
        return tensor_fail(b, "quantising to %s is not supported", dtype_name(dtype));
    x = tensor_convert(b, tensor_unary(b, OP_ROUND_EVEN, x), FM_F32);
    return tensor_convert(b, zero ? add(b, x, convert_like(b, zero, x)) : x, dtype);
}

struct value *onnx_quantize(struct call *c, struct value *x, struct value *scale,
                            struct value *zero, fm_dtype dtype)
{
    struct builder *b = c->b;
    const struct scaled *known = scale->type.dtype == FM_F32 ? as_scaled(c, x) : NULL;
    if (known && rank_of(scale) == 0 && is_within(b, scale, LEAST_DIVISOR, MOST_SCALE)) {
        struct value *integers = known->q.x;
        if (is_of_bytes(known) && integers->type.dtype == dtype &&
            are_equal(b, known->scale, scale) && has_one_scale(known) &&
            (!zero || rank_of(zero) == 0) && are_equal(b, known->q.zero, zero))
            return integers;
        /* A product's sums, with one multiplication, as QLinearConv and ONNX Runtime do it. */
        if (known->is_product)
            return onnx_round_to(
                b, multiply(b, convert_like(b, integers, scale), divide(b, known->scale, scale)),
                zero, dtype);
    }
    return onnx_round_to(b, divide(b, convert_like(b, x, scale), scale), zero, dtype);
}

struct scaled onnx_quantize_dynamically(struct builder *b, struct value *x)
{
    struct value *zero = like(b, x, 0);
    struct dims all = dims_range(0, rank_of(x));
    struct value *low = minimum(b, tensor_reduce_with(b, OP_MIN, x, all), zero);
    struct value *high = maximum(b, tensor_reduce_with(b, OP_MAX, x, all), zero);
    struct value *scale = divide(b, subtract(b, high, low), like(b, x, UINT8_MAX));
    scale = tensor_select(b, equal(b, high, low), like(b, x, 1), scale);
    zero = onnx_round_to(b, subtract(b, zero, divide(b, low, scale)), NULL, FM_U8);
    return (struct scaled){{onnx_round_to(b, divide(b, x, scale), zero, FM_U8), zero},
                           .scale = scale};
}

static bool varies_only_along(const struct value *parameter, const struct value *x, int axis)
{
    for (int i = 0; parameter && i < rank_of(parameter); i++)
        if (size_of(parameter, i) != 1 && i + rank_of(x) - rank_of(parameter) != axis)
            return false;
    return true;
}

bool onnx_find_product(struct call *c, const struct value *x, const struct value *weights, int axis,
                       int64_t terms, struct scaled_product *product)
{
    const struct scaled *left = as_scaled(c, x), *right = as_scaled(c, weights);
    if (!left || !right || !is_of_bytes(left) || !is_of_bytes(right) || !has_one_scale(left) ||
        !varies_only_along(right->scale, weights, axis) ||
        !varies_only_along(right->q.zero, weights, axis) ||
        size_most(terms) > INT32_MAX / LARGEST_TERM)
        return false;
    struct value *scale = multiply(c->b, left->scale, along_axis(c->b, right->scale, 0, 1));
    *product = (struct scaled_product){left->q, right->q, scale, size_most(terms)};
    return true;
}

/* Whether the bias has the sums' own scale, and cannot make them overflow. */
static bool joins_sums(struct call *c, const struct scaled *bias, const struct value *sums,
                       int axis, const struct scaled_product *product)
{
    double room = INT32_MAX - (double)product->terms * LARGEST_TERM;
    return bias && !bias->q.zero && rank_of(bias->q.x) <= rank_of(sums) &&
           varies_only_along(bias->scale, sums, axis) &&
           are_equal(c->b, bias->scale, product->scale) && is_within(c->b, bias->q.x, -room, room);
}

struct value *onnx_scale_product(struct call *c, const struct scaled_product *product,
                                 struct value *sums, int axis, struct value *bias)
{
    struct builder *b = c->b;
    const struct scaled *known = as_scaled(c, bias);
    if (joins_sums(c, known, sums, axis, product)) {
        sums = add(b, sums, convert_like(b, known->q.x, sums));
        bias = NULL;
    }
    struct value *scale = along_axis(b, product->scale, axis, rank_of(sums));
    struct value *y = onnx_dequantize(c, (struct scaled){{.x = sums}, scale, .is_product = true});
    return bias ? add(b, y, bias) : y;
}

struct value *onnx_along_axis(struct call *c, struct value *vector, int axis, int rank)
{
    struct builder *b = c->b;
    const struct scaled *known = as_scaled(c, vector);
    if (!known || known->q.zero || rank_of(vector) != 1)
        return along_axis(b, vector, axis, rank);
    struct value *integers = along_axis(b, known->q.x, axis, rank);
    return onnx_dequantize(
        c, (struct scaled){{.x = integers}, .scale = along_axis(b, known->scale, axis, rank)});
}

/* A window of nothing but padding has minus infinity, which is no integer. */
static bool pools_some_element(struct call *c)
{
    struct dims size = ints_attribute(c, "kernel_shape", NO_DIMS);
    struct dims pads = ints_attribute(c, "pads", NO_DIMS), ones = dims_repeat(size.count, 1);
    for (int i = 0; i < pads.count; i++)
        if (!size.count || pads.at[i] >= size.at[i % size.count])
            return false;
    return dims_equal(ints_attribute(c, "dilations", ones), ones);
}

static struct value *lower_on(struct call *c, const struct onnx_op *op, struct value *x)
{
    c->in[0] = x;
    op->lower(c);
    return c->out[0];
}

static struct value *transposed(struct call *c, const struct onnx_op *op, struct value *parameter)
{
    return parameter && rank_of(parameter) ? lower_on(c, op, parameter) : parameter;
}

void onnx_lower_keeping_scale(struct call *c, const struct onnx_op *op)
{
    static const char moves[] = "Flatten Gather Reshape Slice Squeeze Transpose Unsqueeze";
    const struct scaled *known = as_scaled(c, c->in[0]);
    bool is_transpose = !strcmp(op->name, "Transpose");
    if (!known || known->is_product || !(has_one_scale(known) || is_transpose) ||
        !(onnx_has_word(moves, op->name) ||
          (!strcmp(op->name, "MaxPool") && is_of_bytes(known) && pools_some_element(c)))) {
        op->lower(c);
        return;
    }
    struct scaled moved = {{.zero = transposed(c, op, known->q.zero)},
                           .scale = transposed(c, op, known->scale)};
    moved.q.x = lower_on(c, op, known->q.x);
    if (tensor_ok(c->b))
        c->out[0] = onnx_dequantize(c, moved);
}
