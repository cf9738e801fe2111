/* Ops that give a tensor another shape or order of axes. */
#include "pack/readers/onnx/compose.h"
#include "pack/readers/onnx/lower.h"

static void reshape(struct call *c)
{
    struct value *x = c->in[0];
    struct dims shape = shape_argument(c, 1, "shape");
    for (int i = 0; i < shape.count && !int_attribute(c, "allowzero", 0); i++) {
        if (shape.at[i] == 0)
            shape.at[i] = size_of(x, checked_axis(c, i, rank_of(x)));
    }
    int inferred = dims_find(shape, -1);
    int64_t known =
        inferred < 0 ? 0 : dims_product(dims_spliced(shape, inferred, inferred + 1, NO_DIMS));
    if (size_most(known) > 0)
        shape.at[inferred] = size_divide(type_elements(x->type), known);
    c->out[0] = tensor_reshape(c->b, x, shape);
}

static void flatten(struct call *c)
{
    int rank = rank_of(c->in[0]);
    c->out[0] = as_matrix(c->b, c->in[0],
                          int_attribute(c, "axis", 1) == rank ? rank : axis_attribute(c, 1));
}

static void squeeze(struct call *c)
{
    struct value *x = c->in[0];
    struct dims axes = checked_axes(c, dims_argument(c, 1, "axes"), rank_of(x)), shape = NO_DIMS;
    /* Whether an axis goes must not depend on the call. A row of a batch keeps its axis. */
    for (int i = 0; i < rank_of(x) && !axes.count; i++)
        if (size_least(size_of(x, i)) <= 1 && !size_is_open(size_of(x, i)))
            tensor_is_fixed(c->b, size_of(x, i));
    for (int i = 0; i < rank_of(x); i++)
        if (axes.count ? dims_find(axes, i) < 0 : size_of(x, i) != 1)
            dims_push(&shape, size_of(x, i));
    c->out[0] = tensor_reshape(c->b, x, shape);
}

static void unsqueeze(struct call *c)
{
    struct value *x = c->in[0];
    struct dims axes = dims_argument(c, 1, "axes"), shape = NO_DIMS;
    int rank = rank_of(x) + axes.count;
    axes = checked_axes(c, axes, rank);
    for (int i = 0, next = 0; i < rank; i++)
        dims_push(&shape, dims_find(axes, i) < 0 ? size_of(x, next++) : 1);
    c->out[0] = tensor_reshape(c->b, x, shape);
}

static void transpose(struct call *c)
{
    struct dims backwards = NO_DIMS;
    for (int i = rank_of(c->in[0]) - 1; i >= 0; i--)
        dims_push(&backwards, i);
    c->out[0] = tensor_transpose(c->b, c->in[0], ints_attribute(c, "perm", backwards));
}

static void expand(struct call *c)
{
    struct value *x = c->in[0];
    struct dims shape = shape_argument(c, 1, NULL);
    if (shape.count < rank_of(x))
        shape = dims_joined(dims_repeat(rank_of(x) - shape.count, 1), shape);
    for (int i = 0; i < shape.count; i++)
        if (shape.at[i] == 1)
            shape.at[i] = size_of(x, i - shape.count);
    c->out[0] = tensor_broadcast_to(c->b, x, shape);
}

static void tile(struct call *c)
{
    struct value *x = c->in[0];
    struct dims counts = shape_argument(c, 1, NULL);
    if (counts.count != rank_of(x))
        refuse(c, "it has %d counts for %d axes", counts.count, rank_of(x));
    for (int i = 0; i < counts.count; i++) {
        struct dims shape = x->type.shape;
        if (counts.at[i] == 1)
            continue;
        x = tensor_broadcast_to(c->b, with_axis(c->b, x, i),
                                dims_spliced(shape, i, i, DIMS(counts.at[i])));
        x = tensor_reshape(
            c->b, x,
            dims_spliced(shape, i, i + 1, DIMS(size_multiply(size_of(x, i), size_of(x, i + 1)))));
    }
    c->out[0] = x;
}

static int64_t block_size(struct call *c)
{
    int64_t size = int_attribute(c, "blocksize", 0);
    if (size < 1 || size > UINT16_MAX)
        refuse(c, "blocksize must be from 1 to 65535");
    return check_rank(c, c->in[0], 4, 4) ? size : 1;
}

static void depth_to_space(struct call *c)
{
    struct value *x = c->in[0];
    int64_t k = block_size(c), n = size_of(x, 0), depth = size_divide(size_of(x, 1), k * k);
    int64_t height = size_of(x, 2), width = size_of(x, 3);
    bool depth_first = CHOICE(c, "mode", "DCR", "CRD");
    x = tensor_reshape(c->b, x,
                       depth_first ? DIMS(n, depth, k, k, height, width)
                                   : DIMS(n, k, k, depth, height, width));
    x = tensor_transpose(c->b, x, depth_first ? DIMS(0, 1, 4, 2, 5, 3) : DIMS(0, 3, 4, 1, 5, 2));
    c->out[0] =
        tensor_reshape(c->b, x, DIMS(n, depth, size_multiply(height, k), size_multiply(width, k)));
}

static void space_to_depth(struct call *c)
{
    struct value *x = c->in[0];
    int64_t k = block_size(c), n = size_of(x, 0), depth = size_of(x, 1);
    int64_t height = size_divide(size_of(x, 2), k), width = size_divide(size_of(x, 3), k);
    x = tensor_reshape(c->b, x, DIMS(n, depth, height, k, width, k));
    bool depth_first = CHOICE(c, "mode", "DCR", "CRD");
    x = tensor_transpose(c->b, x, depth_first ? DIMS(0, 1, 3, 5, 2, 4) : DIMS(0, 3, 5, 1, 2, 4));
    c->out[0] = tensor_reshape(c->b, x, DIMS(n, size_multiply(depth, k * k), height, width));
}

const struct onnx_op onnx_shape_ops[] = {
    {"DepthToSpace", depth_to_space, 1, 1, "blocksize mode", 0, 0},
    {"Expand", expand, 2, 2, "", 0, 0},
    {"Flatten", flatten, 1, 1, "axis", MOVES_LABELS, 0},
    {"Reshape", reshape, 1, 2, "allowzero shape", MOVES_LABELS, 0},
    {"SpaceToDepth", space_to_depth, 1, 1, "blocksize mode", 0, 0},
    {"Squeeze", squeeze, 1, 2, "axes", MOVES_LABELS, 0},
    {"Tile", tile, 2, 2, "", 0, 0},
    {"Transpose", transpose, 1, 1, "perm", 0, 0},
    {"Unsqueeze", unsqueeze, 1, 2, "axes", MOVES_LABELS, 0},
    {0},
};
