/* Reductions, running sums and TopK. */
#include "pack/readers/onnx/compose.h"
#include "pack/readers/onnx/lower.h"

enum statistic { SUM, PRODUCT, MAX, MIN, MEAN, L1, L2, SUM_SQUARE, LOG_SUM, LOG_SUM_EXP };

/* Roots and logarithms of integers are taken in double. */
static struct value *real(struct builder *b, struct value *x)
{
    return fm_dtype_is_float(x->type.dtype) ? x : tensor_convert(b, x, FM_F64);
}

static struct value *log_sum_exp(struct builder *b, struct value *x, struct dims axes)
{
    struct value *top = reduce_keeping(b, OP_MAX, x, axes);
    top = tensor_select(b, tensor_unary(b, OP_IS_FINITE, top), top, like(b, x, 0));
    struct value *sum =
        reduce_keeping(b, OP_ADD, tensor_unary(b, OP_EXP, subtract(b, x, top)), axes);
    return add(b, tensor_unary(b, OP_LOG, sum), top);
}

static struct value *reduced(struct builder *b, enum statistic kind, struct value *x,
                             struct dims axes)
{
    static const enum opcode codes[] = {
        [SUM] = OP_ADD, [PRODUCT] = OP_MUL, [MAX] = OP_MAX, [MIN] = OP_MIN};
    switch (kind) {
    case MEAN:
        return mean_keeping(b, x, axes);
    case L1:
        return reduced(b, SUM, tensor_unary(b, OP_ABS, x), axes);
    case L2:
        return tensor_unary(b, OP_SQRT, reduced(b, SUM_SQUARE, real(b, x), axes));
    case SUM_SQUARE:
        return reduced(b, SUM, multiply(b, x, x), axes);
    case LOG_SUM:
        return tensor_unary(b, OP_LOG, reduced(b, SUM, real(b, x), axes));
    case LOG_SUM_EXP:
        return log_sum_exp(b, real(b, x), axes);
    default:
        return reduce_keeping(b, codes[kind], x, axes);
    }
}

static struct value *drop_if_asked(struct call *c, struct value *y, struct dims axes)
{
    struct dims shape = dims_picked(y->type.shape, axes_except(rank_of(y), axes));
    return int_attribute(c, "keepdims", 1) ? y : tensor_reshape(c->b, y, shape);
}

static void reduce(struct call *c)
{
    struct value *x = c->in[0];
    struct dims axes = checked_axes(c, dims_argument(c, 1, "axes"), rank_of(x));
    if (!axes.count && !int_attribute(c, "noop_with_empty_axes", 0))
        axes = dims_range(0, rank_of(x));
    c->out[0] = drop_if_asked(
        c, convert_like(c->b, reduced(c->b, (enum statistic)c->variant, x, axes), x), axes);
}

static void global_pool(struct call *c)
{
    struct value *x = c->variant == MAX ? nan_as_lowest(c->b, c->in[0]) : c->in[0];
    if (check_rank(c, x, 2, TENSOR_MAX_RANK))
        c->out[0] = reduced(c->b, (enum statistic)c->variant, x, dims_range(2, rank_of(x)));
}

static void arg_reduce(struct call *c)
{
    int axis = axis_attribute(c, 0);
    bool last = int_attribute(c, "select_last_index", 0);
    if (!size_of(c->in[0], axis))
        refuse(c, "axis %d is empty", axis);
    c->out[0] = drop_if_asked(c, arg_extreme(c->b, (enum opcode)c->variant, c->in[0], axis, last),
                              DIMS(axis));
}

/* x moved along an axis, towards its end unless `back`. */
static struct value *shifted(struct builder *b, struct value *x, struct value *fill, int axis,
                             int64_t by, bool back)
{
    return padded_axis(b, x, fill, axis, back ? -by : by, back ? by : -by);
}

/* Doubling the distance each time needs no loop, so the rows of a batch stay independent. */
static void cumulative(struct call *c)
{
    struct builder *b = c->b;
    enum opcode code = (enum opcode)c->variant;
    struct value *x = c->in[0], *identity = tensor_identity(b, code, x->type.dtype);
    int axis = checked_axis(c, int_argument(c, 1, NULL, 0), rank_of(x));
    bool back = int_attribute(c, "reverse", 0);
    if (int_attribute(c, "exclusive", 0) && size_of(x, axis))
        x = shifted(b, x, identity, axis, 1, back);
    c->out[0] = tensor_scan(b, code, x, axis, back);
}

/* Equal values keep their order, and NaN counts as the largest. */
static struct region *ranking(struct builder *b, fm_dtype dtype, bool largest)
{
    tensor_region_begin(b);
    struct value *left = tensor_parameter(b, (struct type){dtype, NO_DIMS});
    struct value *right = tensor_parameter(b, (struct type){dtype, NO_DIMS});
    tensor_parameter(b, (struct type){FM_I64, NO_DIMS});
    tensor_parameter(b, (struct type){FM_I64, NO_DIMS});
    struct value *low = largest ? right : left, *high = largest ? left : right;
    struct value *first =
        either(b, less(b, low, high), both(b, equal(b, low, low), unequal(b, high, high)));
    return tensor_region_end(b, 1, &first);
}

static void top_k(struct call *c)
{
    struct builder *b = c->b;
    struct value *x = c->in[0];
    int axis = axis_attribute(c, -1);
    int64_t k = c->in[1] && tensor_varying_size(c->in[1]) ? shape_argument(c, 1, NULL).at[0]
                                                          : int_argument(c, 1, "k", 0);
    struct value *pair[] = {x, tensor_iota(b, (struct type){FM_I64, x->type.shape}, axis)},
                 *sorted[2];
    tensor_sort(b, 2, pair, axis, ranking(b, x->type.dtype, int_attribute(c, "largest", 1)),
                sorted);
    for (int i = 0; i < 2; i++)
        c->out[i] = tensor_slice_axis(b, sorted[i], axis, 0, k);
}

#define REDUCE(name, kind)                                                                         \
    {name, reduce, 1, 2, "axes keepdims noop_with_empty_axes", IN_FLOAT32, kind}

const struct onnx_op onnx_reduction_ops[] = {
    REDUCE("ReduceL1", L1),
    REDUCE("ReduceL2", L2),
    REDUCE("ReduceLogSum", LOG_SUM),
    REDUCE("ReduceLogSumExp", LOG_SUM_EXP),
    REDUCE("ReduceMax", MAX),
    REDUCE("ReduceMean", MEAN),
    REDUCE("ReduceMin", MIN),
    REDUCE("ReduceProd", PRODUCT),
    REDUCE("ReduceSum", SUM),
    REDUCE("ReduceSumSquare", SUM_SQUARE),
    {"ArgMax", arg_reduce, 1, 1, "axis keepdims select_last_index", 0, OP_MAX},
    {"ArgMin", arg_reduce, 1, 1, "axis keepdims select_last_index", 0, OP_MIN},
    {"CumProd", cumulative, 2, 2, "exclusive reverse", IN_FLOAT32, OP_MUL},
    {"CumSum", cumulative, 2, 2, "exclusive reverse", IN_FLOAT32, OP_ADD},
    {"GlobalAveragePool", global_pool, 1, 1, "", IN_FLOAT32, MEAN},
    {"GlobalMaxPool", global_pool, 1, 1, "", 0, MAX},
    {"TopK", top_k, 1, 2, "axis k largest sorted", 0, 0},
    {0},
};
