/* The compounds that several ops share. */
#ifndef PACK_READERS_ONNX_COMPOSE_H
#define PACK_READERS_ONNX_COMPOSE_H

#include "pack/readers/common/shorthand.h"

static inline int rank_of(const struct value *x)
{
    return x->type.shape.count;
}

/* Counted from the end if negative. 1 for an axis that x lacks, as it does after an error. */
static inline int64_t size_of(const struct value *x, int axis)
{
    axis += axis < 0 ? rank_of(x) : 0;
    return axis >= 0 && axis < rank_of(x) ? x->type.shape.at[axis] : 1;
}

static inline struct value *convert_like(struct builder *b, struct value *x, const struct value *y)
{
    return tensor_convert(b, x, y->type.dtype);
}

struct value *filled(struct builder *b, struct value *scalar, struct dims shape);
struct value *positions(struct builder *b, int64_t count);             /* int64: 0, 1, ... */
struct value *with_axis(struct builder *b, struct value *x, int axis); /* a new one, of size 1 */
struct value *without_axis(struct builder *b, struct value *x, int axis);
struct value *moved_axis(struct builder *b, struct value *x, int from, int to);
struct value *as_matrix(struct builder *b, struct value *x, int n_row_axes);
/* A vector, or one number, shaped to broadcast along one axis of a tensor of this rank. */
struct value *along_axis(struct builder *b, struct value *x, int axis, int rank);
struct value *joined(struct builder *b, struct value *x, struct value *y, int axis);
/* Each element n times over. */
struct value *repeated(struct builder *b, struct value *x, int axis, int64_t n);
struct value *padded_axis(struct builder *b, struct value *x, struct value *scalar, int axis,
                          int64_t low, int64_t high);

/* As int64, with negative ones counted from `size`. */
struct value *wrapped_indices(struct builder *b, struct value *indices, struct value *size);
/* NumPy's take and take_along_axis. Indices are clamped. */
struct value *take(struct builder *b, struct value *x, struct value *indices, int axis);
struct value *take_along_axis(struct builder *b, struct value *x, struct value *indices, int axis);

/* These keep the reduced axes, with size 1. */
struct value *reduce_keeping(struct builder *b, enum opcode code, struct value *x,
                             struct dims axes);
struct value *mean_keeping(struct builder *b, struct value *x, struct dims axes);
/* The int64 position of the first or last OP_MAX or OP_MIN. A NaN wins, as in NumPy. */
struct value *arg_extreme(struct builder *b, enum opcode code, struct value *x, int axis,
                          bool last);

struct value *softmax(struct builder *b, struct value *x, int axis);
struct value *log_softmax(struct builder *b, struct value *x, int axis);
struct value *softplus(struct builder *b, struct value *x);
struct value *gelu_of(struct builder *b, struct value *x, bool with_tanh);
struct value *swish_of(struct builder *b, struct value *x, double slope);
/* Minus infinity for each NaN, which max pooling passes over. */
struct value *nan_as_lowest(struct builder *b, struct value *x);
struct value *matmul(struct builder *b, struct value *x, struct value *y); /* NumPy's */
struct value *quantized_matmul(struct builder *b, struct quantized x, struct quantized y);
/* x times the transpose of a matrix: a dense layer whose weights are [outputs, inputs]. */
struct value *dense(struct builder *b, struct value *x, struct value *weights);

#endif
