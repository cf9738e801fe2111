/* Softmax and the normalisations. */
#include "pack/readers/onnx/compose.h"
#include "pack/readers/onnx/lower.h"

enum { SOFTMAX, LOG_SOFTMAX, HARDMAX };

/* Before opset 13, these worked on all axes from `axis` on together. */
static void softmax_family(struct call *c)
{
    struct builder *b = c->b;
    struct value *x = c->in[0];
    int axis = axis_attribute(c, c->opset < 13 && rank_of(x) > 1 ? 1 : -1);
    struct dims shape = x->type.shape;
    if (c->opset < 13)
        x = tensor_reshape(b, x,
                           dims_spliced(shape, axis, shape.count,
                                        DIMS(dims_product(dims_part(shape, axis, shape.count)))));
    if (c->variant == HARDMAX) {
        struct value *position = tensor_iota(b, (struct type){FM_I64, x->type.shape}, axis);
        x = convert_like(b, equal(b, position, arg_extreme(b, OP_MAX, x, axis, false)), x);
    } else {
        x = c->variant == SOFTMAX ? softmax(b, x, axis) : log_softmax(b, x, axis);
    }
    c->out[0] = tensor_reshape(b, x, shape);
}

struct moments {
    struct value *mean, *centred, *variance;
};

static struct moments moments_of(struct builder *b, struct value *x, struct dims axes)
{
    struct value *mean = mean_keeping(b, x, axes), *centred = subtract(b, x, mean);
    return (struct moments){mean, centred, mean_keeping(b, multiply(b, centred, centred), axes)};
}

static struct value *inverse_deviation(struct call *c, struct value *variance)
{
    return tensor_unary(c->b, OP_RSQRT,
                        add(c->b, variance, scalar_attribute(c, "epsilon", 1e-5f, variance)));
}

static struct value *standardized(struct call *c, struct value *x, struct dims axes)
{
    struct moments m = moments_of(c->b, x, axes);
    return multiply(c->b, m.centred, inverse_deviation(c, m.variance));
}

/* Input i, whose axes start at x's axis 1. */
static struct value *per_channel(struct call *c, size_t i, const struct value *x)
{
    struct value *y = convert_like(c->b, c->in[i], x);
    int missing = rank_of(x) - 1 - rank_of(y);
    return missing > 0
               ? tensor_reshape(c->b, y, dims_joined(y->type.shape, dims_repeat(missing, 1)))
               : y;
}

static struct value *scale_channels(struct call *c, struct value *x)
{
    return add(c->b, multiply(c->b, x, per_channel(c, 1, x)), per_channel(c, 2, x));
}

static struct value *running_average(struct call *c, struct value *old, struct value *current)
{
    double momentum = onnx_float(c->node, "momentum", 0.9f);
    current = convert_like(c->b, tensor_reshape(c->b, current, old->type.shape), old);
    return add(c->b, times(c->b, old, momentum), times(c->b, current, 1 - momentum));
}

static void batch_normalization(struct call *c)
{
    struct builder *b = c->b;
    struct value *x = c->in[0], *mean = per_channel(c, 3, x), *variance = per_channel(c, 4, x);
    if (int_attribute(c, "training_mode", 0)) {
        struct moments m = moments_of(b, x, axes_except(rank_of(x), DIMS(1)));
        c->out[1] = running_average(c, c->in[3], mean = m.mean);
        c->out[2] = running_average(c, c->in[4], variance = m.variance);
    }
    struct value *factor = multiply(b, per_channel(c, 1, x), inverse_deviation(c, variance));
    c->out[0] = add(b, multiply(b, subtract(b, x, mean), factor), per_channel(c, 2, x));
}

static void instance_normalization(struct call *c)
{
    if (check_rank(c, c->in[0], 2, TENSOR_MAX_RANK))
        c->out[0] = scale_channels(c, standardized(c, c->in[0], dims_range(2, rank_of(c->in[0]))));
}

/* Before opset 21, scale and bias had a number for each group, not each channel. */
static void group_normalization(struct call *c)
{
    struct value *x = c->in[0];
    int64_t groups = int_attribute(c, "num_groups", 0);
    if (groups < 1 || !size_divides(groups, size_of(x, 1)))
        refuse(c, "num_groups does not divide the channels of %s", type_text(x->type).text);
    if (!check_rank(c, x, 2, TENSOR_MAX_RANK))
        return;
    struct dims shape = x->type.shape;
    int64_t group_size = size_divide(dims_product(dims_part(shape, 1, shape.count)), groups);
    x = standardized(c, tensor_reshape(c->b, x, DIMS(shape.at[0], groups, group_size)), DIMS(2));
    bool per_group = type_elements(c->in[1]->type) == groups;
    c->out[0] = per_group ? tensor_reshape(c->b, scale_channels(c, x), shape)
                          : scale_channels(c, tensor_reshape(c->b, x, shape));
}

static void layer_normalization(struct call *c)
{
    struct builder *b = c->b;
    struct value *x = c->in[0];
    struct moments m = moments_of(b, x, dims_range(axis_attribute(c, -1), rank_of(x)));
    struct value *inverse = inverse_deviation(c, m.variance);
    struct value *y = multiply(b, multiply(b, m.centred, inverse), c->in[1]);
    fm_dtype stash = dtype_attribute(c, "stash_type", FM_F32);
    c->out[0] = c->in[2] ? add(b, y, c->in[2]) : y;
    c->results[1].tensor = tensor_convert(b, m.mean, stash);
    c->results[2].tensor = tensor_convert(b, inverse, stash);
}

static void rms_normalization(struct call *c)
{
    struct builder *b = c->b;
    struct value *x = c->in[0];
    struct value *power =
        mean_keeping(b, multiply(b, x, x), dims_range(axis_attribute(c, -1), rank_of(x)));
    x = convert_like(b, multiply(b, x, inverse_deviation(c, power)), c->in[1]);
    c->results[0].tensor = convert_like(b, multiply(b, x, c->in[1]), c->operands[1].tensor);
}

static void mean_variance_normalization(struct call *c)
{
    int rank = rank_of(c->in[0]);
    struct dims usual = onnx_attribute(c->node, "axes") ? dims_range(0, rank) : DIMS(0, 2, 3);
    struct moments m =
        moments_of(c->b, c->in[0], checked_axes(c, ints_attribute(c, "axes", usual), rank));
    struct value *deviation = tensor_unary(c->b, OP_SQRT, m.variance);
    c->out[0] =
        divide(c->b, m.centred, plus(c->b, deviation, onnx_float(c->node, "epsilon", 1e-9f)));
}

static void lp_normalization(struct call *c)
{
    struct builder *b = c->b;
    struct value *x = c->in[0], *zero = like(b, x, 0);
    int64_t p = int_attribute(c, "p", 2);
    if (p != 1 && p != 2)
        refuse(c, "p must be 1 or 2");
    struct value *norm =
        reduce_keeping(b, OP_ADD, p == 1 ? tensor_unary(b, OP_ABS, x) : multiply(b, x, x),
                       DIMS(axis_attribute(c, -1)));
    norm = p == 1 ? norm : tensor_unary(b, OP_SQRT, norm);
    c->out[0] = tensor_select(b, equal(b, norm, zero), zero, divide(b, x, norm));
}

static void local_response_normalization(struct call *c)
{
    struct builder *b = c->b;
    struct value *x = c->in[0], *zero = like(b, x, 0), *square = multiply(b, x, x), *sum;
    int64_t size = int_attribute(c, "size", 0);
    if (!check_rank(c, x, 2, TENSOR_MAX_RANK))
        return;
    struct window window = {.size = dims_repeat(rank_of(x), 1),
                            .pad_low = dims_repeat(rank_of(x), 0),
                            .pad_high = dims_repeat(rank_of(x), 0)};
    window.size.at[1] = size;
    window.pad_low.at[1] = (size - 1) / 2;
    window.pad_high.at[1] = size / 2;
    tensor_reduce_window(b, 1, &square, &zero, &window,
                         tensor_binary_region(b, OP_ADD, x->type.dtype), &sum);
    sum = plus(b, times(b, sum, onnx_float(c->node, "alpha", 1e-4f) / (double)size),
               onnx_float(c->node, "bias", 1));
    c->out[0] = divide(b, x, tensor_binary(b, OP_POW, sum, scalar_attribute(c, "beta", 0.75f, x)));
}

const struct onnx_op onnx_normalization_ops[] = {
    {"BatchNormalization", batch_normalization, 5, 5,
     "epsilon is_test momentum spatial training_mode", IN_FLOAT32, 0},
    {"GroupNormalization", group_normalization, 3, 3, "epsilon num_groups stash_type", IN_FLOAT32,
     0},
    {"Hardmax", softmax_family, 1, 1, "axis", 0, HARDMAX},
    {"InstanceNormalization", instance_normalization, 3, 3, "epsilon", IN_FLOAT32, 0},
    {"LRN", local_response_normalization, 1, 1, "alpha beta bias size", IN_FLOAT32, 0},
    {"LayerNormalization", layer_normalization, 2, 3, "axis epsilon stash_type", IN_FLOAT32, 0},
    {"LogSoftmax", softmax_family, 1, 1, "axis", IN_FLOAT32, LOG_SOFTMAX},
    {"LpNormalization", lp_normalization, 1, 1, "axis p", IN_FLOAT32, 0},
    {"MeanVarianceNormalization", mean_variance_normalization, 1, 1, "axes epsilon", IN_FLOAT32, 0},
    {"RMSNormalization", rms_normalization, 2, 2, "axis epsilon stash_type", IN_FLOAT32, 0},
    {"SimplifiedLayerNormalization", rms_normalization, 2, 2, "axis epsilon stash_type", IN_FLOAT32,
     0},
    {"Softmax", softmax_family, 1, 1, "axis", IN_FLOAT32, SOFTMAX},
    {0},
};
