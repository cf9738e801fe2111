#include "pack/readers/onnx/compose.h"

#include <math.h>

struct value *filled(struct builder *b, struct value *scalar, struct dims shape)
{
    return tensor_broadcast_to(b, tensor_reshape(b, scalar, NO_DIMS), shape);
}

struct value *positions(struct builder *b, int64_t count)
{
    return tensor_iota(b, (struct type){FM_I64, DIMS(count)}, 0);
}

struct value *with_axis(struct builder *b, struct value *x, int axis)
{
    return tensor_reshape(b, x, dims_spliced(x->type.shape, axis, axis, DIMS(1)));
}

struct value *without_axis(struct builder *b, struct value *x, int axis)
{
    return tensor_reshape(b, x, dims_spliced(x->type.shape, axis, axis + 1, NO_DIMS));
}

struct value *moved_axis(struct builder *b, struct value *x, int from, int to)
{
    if (from == to)
        return x;
    return tensor_transpose(b, x,
                            dims_spliced(axes_except(rank_of(x), DIMS(from)), to, to, DIMS(from)));
}

struct value *as_matrix(struct builder *b, struct value *x, int n_row_axes)
{
    struct dims shape = x->type.shape;
    return tensor_reshape(b, x,
                          DIMS(dims_product(dims_part(shape, 0, n_row_axes)),
                               dims_product(dims_part(shape, n_row_axes, shape.count))));
}

struct value *along_axis(struct builder *b, struct value *x, int axis, int rank)
{
    int64_t count = type_elements(x->type);
    if (count == 1)
        return tensor_reshape(b, x, NO_DIMS);
    return tensor_reshape(b, x, dims_spliced(dims_repeat(rank, 1), axis, axis + 1, DIMS(count)));
}

struct value *joined(struct builder *b, struct value *x, struct value *y, int axis)
{
    return tensor_concat(b, 2, (struct value *[]){x, y}, axis);
}

struct value *repeated(struct builder *b, struct value *x, int axis, int64_t n)
{
    if (n == 1)
        return x;
    struct dims shape = x->type.shape;
    x = tensor_broadcast_to(b, with_axis(b, x, axis + 1),
                            dims_spliced(shape, axis + 1, axis + 1, DIMS(n)));
    return tensor_reshape(
        b, x,
        dims_spliced(shape, axis, axis + 1,
                     DIMS(size_multiply(size_of(x, axis), size_of(x, axis + 1)))));
}

struct value *padded_axis(struct builder *b, struct value *x, struct value *scalar, int axis,
                          int64_t low, int64_t high)
{
    struct dims zeros = dims_repeat(rank_of(x), 0);
    return tensor_pad(b, x, scalar, dims_spliced(zeros, axis, axis + 1, DIMS(low)),
                      dims_spliced(zeros, axis, axis + 1, DIMS(high)), NO_DIMS);
}

struct value *wrapped_indices(struct builder *b, struct value *indices, struct value *size)
{
    indices = tensor_convert(b, indices, FM_I64);
    return tensor_select(b, less(b, indices, like(b, indices, 0)), add(b, indices, size), indices);
}

struct value *take(struct builder *b, struct value *x, struct value *indices, int axis)
{
    int n = rank_of(indices);
    struct indexing indexing = {
        .offset_dims = axes_except(rank_of(x) + n - 1, dims_range(axis, axis + n)),
        .collapsed_dims = DIMS(axis),
        .index_map = DIMS(axis),
        .index_vector_dim = n,
        .slice_sizes = dims_spliced(x->type.shape, axis, axis + 1, DIMS(1)),
    };
    return tensor_gather(b, x, indices, &indexing);
}

struct value *take_along_axis(struct builder *b, struct value *x, struct value *indices, int axis)
{
    int rank = rank_of(x);
    struct dims others = axes_except(rank, DIMS(axis));
    struct dims used = dims_spliced(indices->type.shape, axis, axis + 1, DIMS(size_of(x, axis)));
    struct indexing indexing = {
        .collapsed_dims = DIMS(axis),
        .operand_batching_dims = others,
        .indices_batching_dims = others,
        .index_map = DIMS(axis),
        .index_vector_dim = rank,
        .slice_sizes = dims_repeat(rank, 1),
    };
    return tensor_gather(b, tensor_slice(b, x, dims_repeat(rank, 0), used, NO_DIMS), indices,
                         &indexing);
}

struct value *reduce_keeping(struct builder *b, enum opcode code, struct value *x, struct dims axes)
{
    struct dims shape = x->type.shape,
                ascending = axes_except(shape.count, axes_except(shape.count, axes));
    for (int i = 0; i < ascending.count; i++)
        shape.at[ascending.at[i]] = 1;
    return ascending.count ? tensor_reshape(b, tensor_reduce_with(b, code, x, ascending), shape)
                           : x;
}

struct value *mean_keeping(struct builder *b, struct value *x, struct dims axes)
{
    struct value *count =
        tensor_int(b, x->type.dtype, dims_product(dims_picked(x->type.shape, axes)));
    return divide(b, reduce_keeping(b, OP_ADD, x, axes), count);
}

struct value *arg_extreme(struct builder *b, enum opcode code, struct value *x, int axis, bool last)
{
    struct value *wins = equal(b, x, reduce_keeping(b, code, x, DIMS(axis)));
    if (fm_dtype_is_float(x->type.dtype))
        wins = either(b, wins, unequal(b, x, x));
    enum opcode pick = last ? OP_MAX : OP_MIN;
    struct value *position = tensor_iota(b, (struct type){FM_I32, x->type.shape}, axis);
    position = tensor_select(b, wins, position, tensor_identity(b, pick, FM_I32));
    return tensor_convert(b, reduce_keeping(b, pick, position, DIMS(axis)), FM_I64);
}

struct value *softmax(struct builder *b, struct value *x, int axis)
{
    x = tensor_unary(b, OP_EXP, subtract(b, x, reduce_keeping(b, OP_MAX, x, DIMS(axis))));
    return divide(b, x, reduce_keeping(b, OP_ADD, x, DIMS(axis)));
}

struct value *log_softmax(struct builder *b, struct value *x, int axis)
{
    x = subtract(b, x, reduce_keeping(b, OP_MAX, x, DIMS(axis)));
    struct value *sum = reduce_keeping(b, OP_ADD, tensor_unary(b, OP_EXP, x), DIMS(axis));
    return subtract(b, x, tensor_unary(b, OP_LOG, sum));
}

struct value *softplus(struct builder *b, struct value *x)
{
    struct value *small = tensor_unary(b, OP_EXP, times(b, tensor_unary(b, OP_ABS, x), -1));
    return add(b, maximum(b, x, like(b, x, 0)), tensor_unary(b, OP_LOG1P, small));
}

struct value *gelu_of(struct builder *b, struct value *x, bool with_tanh)
{
    struct value *odd;
    if (with_tanh) {
        struct value *cubic = add(b, x, times(b, multiply(b, multiply(b, x, x), x), 0.044715));
        odd = tensor_unary(b, OP_TANH, times(b, cubic, M_2_SQRTPI * M_SQRT1_2));
    } else {
        odd = tensor_unary(b, OP_ERF, times(b, x, M_SQRT1_2));
    }
    return multiply(b, times(b, x, 0.5), plus(b, odd, 1));
}

struct value *swish_of(struct builder *b, struct value *x, double slope)
{
    return multiply(b, x, tensor_unary(b, OP_LOGISTIC, times(b, x, slope)));
}

struct value *nan_as_lowest(struct builder *b, struct value *x)
{
    if (!fm_dtype_is_float(x->type.dtype))
        return x;
    return tensor_select(b, unequal(b, x, x), like(b, x, -INFINITY), x);
}

/* Also broadcasts the operands to one batch. */
static struct dot_dims matmul_dims(struct builder *b, struct value **x, struct value **y)
{
    int x_rank = rank_of(*x), y_rank = rank_of(*y);
    if (!x_rank || !y_rank)
        tensor_fail(b, "an operand is a scalar");
    if (x_rank <= 1 || y_rank <= 2)
        return (struct dot_dims){.lhs_contract = DIMS(x_rank - 1),
                                 .rhs_contract = DIMS(y_rank > 1 ? y_rank - 2 : 0)};
    int n_batch = (x_rank > y_rank ? x_rank : y_rank) - 2;
    struct dims batch = NO_DIMS;
    for (int i = -n_batch - 2; i < -2; i++)
        dims_push(&batch, size_of(*x, i) == 1 ? size_of(*y, i) : size_of(*x, i));
    *x = tensor_broadcast_to(b, *x, dims_joined(batch, DIMS(size_of(*x, -2), size_of(*x, -1))));
    *y = tensor_broadcast_to(b, *y, dims_joined(batch, DIMS(size_of(*y, -2), size_of(*y, -1))));
    return (struct dot_dims){dims_range(0, n_batch), dims_range(0, n_batch), DIMS(n_batch + 1),
                             DIMS(n_batch)};
}

struct value *matmul(struct builder *b, struct value *x, struct value *y)
{
    struct dot_dims dims = matmul_dims(b, &x, &y);
    return tensor_dot(b, x, y, &dims, x->type.dtype);
}

struct value *quantized_matmul(struct builder *b, struct quantized x, struct quantized y)
{
    struct dot_dims dims = matmul_dims(b, &x.x, &y.x);
    return tensor_quantized_dot(b, x, y, &dims);
}

struct value *dense(struct builder *b, struct value *x, struct value *weights)
{
    struct dot_dims dims = {.lhs_contract = DIMS(rank_of(x) - 1), .rhs_contract = DIMS(1)};
    return tensor_dot(b, x, weights, &dims, x->type.dtype);
}
