/* Gathers and scatters. At run time, a bad index is clamped or its update is dropped. */
#include "pack/readers/onnx/compose.h"
#include "pack/readers/onnx/lower.h"

enum { MOST_CHECKED_INDICES = 1024 };

static struct value *indices_into(struct call *c, struct value *indices, int64_t size)
{
    if (fm_dtype_is_float(indices->type.dtype))
        refuse(c, "the indices are %s, not integers", dtype_name(indices->type.dtype));
    return wrapped_indices(c->b, indices, tensor_int(c->b, FM_I64, size));
}

/* A run of known indices is a slice, which costs nothing once it is fused. */
static void gather(struct call *c)
{
    struct builder *b = c->b;
    int axis = axis_attribute(c, 0);
    struct value *x = c->in[0];
    int64_t size = size_of(x, axis), count = type_elements(c->in[1]->type);
    struct value *indices = indices_into(c, c->in[1], size);
    const int64_t *known =
        count && count <= MOST_CHECKED_INDICES ? tensor_known_sizes(b, indices) : NULL;
    bool run = known;
    for (int64_t i = 0; known && i < count && tensor_ok(b); i++) {
        if (size_most(known[i]) < 0 || size_never_above(size, known[i]))
            refuse(c, "an index is outside axis %d, of size %s", axis, size_text(size).text);
        run = run && tensor_ok(b) && known[i] == size_add(known[0], i) &&
              size_least(known[i]) >= 0 && size_never_above(size_add(known[i], 1), size);
    }
    if (run)
        c->out[0] =
            tensor_reshape(b, tensor_slice_axis(b, x, axis, known[0], size_add(known[0], count)),
                           dims_spliced(x->type.shape, axis, axis + 1, indices->type.shape));
    else
        c->out[0] = take(b, x, indices, axis);
}

static void gather_elements(struct call *c)
{
    int axis = axis_attribute(c, 0);
    c->out[0] =
        take_along_axis(c->b, c->in[0], indices_into(c, c->in[1], size_of(c->in[0], axis)), axis);
}

/* The last axis of input 1 holds coordinates, which start after the n_batch shared axes. */
static struct value *coordinates(struct call *c, int n_batch, struct indexing *indexing)
{
    struct value *x = c->in[0], *indices = c->in[1];
    tensor_is_fixed(c->b, size_of(indices, -1));
    if (!rank_of(indices) || size_of(indices, -1) > rank_of(x) - n_batch)
        refuse(c, "indices of %s do not fit %s", type_text(indices->type).text,
               type_text(x->type).text);
    if (!tensor_ok(c->b))
        return indices;
    int depth = (int)size_of(indices, -1), end = n_batch + depth, n_lists = rank_of(indices) - 1;
    *indexing = (struct indexing){
        .offset_dims = dims_range(n_lists, n_lists + rank_of(x) - end),
        .collapsed_dims = dims_range(n_batch, end),
        .operand_batching_dims = dims_range(0, n_batch),
        .indices_batching_dims = dims_range(0, n_batch),
        .index_map = dims_range(n_batch, end),
        .index_vector_dim = n_lists,
        .slice_sizes = dims_spliced(x->type.shape, 0, end, dims_repeat(end, 1)),
    };
    return wrapped_indices(c->b, indices,
                           tensor_sizes(c->b, dims_part(x->type.shape, n_batch, end)));
}

static void gather_nd(struct call *c)
{
    struct indexing indexing = {0};
    int n_batch = checked_axis(c, int_attribute(c, "batch_dims", 0), rank_of(c->in[0]));
    struct value *indices = coordinates(c, n_batch, &indexing);
    c->out[0] = tensor_gather(c->b, c->in[0], indices, &indexing);
}

static struct value *scatter(struct call *c, struct value *x, struct value *indices,
                             struct value *updates, const struct indexing *indexing)
{
    static const enum opcode codes[] = {OP_ADD, OP_MUL, OP_MAX, OP_MIN};
    struct builder *b = c->b;
    int reduction = CHOICE(c, "reduction", "none", "add", "mul", "max", "min");
    struct type scalar = {x->type.dtype, NO_DIMS};
    tensor_region_begin(b);
    struct value *old = tensor_parameter(b, scalar), *update = tensor_parameter(b, scalar);
    update = reduction ? tensor_binary(b, codes[reduction - 1], old, update) : update;
    struct region *combiner = tensor_region_end(b, 1, &update);
    tensor_scatter(b, 1, &x, indices, &updates, indexing, combiner, &x);
    return x;
}

static void scatter_nd(struct call *c)
{
    struct indexing indexing = {0};
    struct value *indices = coordinates(c, 0, &indexing);
    c->out[0] = scatter(c, c->in[0], indices, c->in[2], &indexing);
}

static struct value *scatter_along_axis(struct call *c, struct value *x, struct value *indices,
                                        struct value *updates, int axis)
{
    struct builder *b = c->b;
    int rank = rank_of(x);
    struct dims others = axes_except(rank, DIMS(axis));
    struct dims used = dims_spliced(indices->type.shape, axis, axis + 1, DIMS(size_of(x, axis)));
    struct indexing indexing = {.collapsed_dims = DIMS(axis),
                                .operand_batching_dims = others,
                                .indices_batching_dims = others,
                                .index_map = DIMS(axis),
                                .index_vector_dim = rank};
    struct value *part = tensor_slice(b, x, dims_repeat(rank, 0), used, NO_DIMS),
                 *origin[TENSOR_MAX_RANK];
    part = scatter(c, part, indices, updates, &indexing);
    if (type_equal(part->type, x->type))
        return part;
    for (int i = 0; i < rank; i++)
        origin[i] = tensor_int(b, FM_I64, 0);
    return tensor_dynamic_update(b, x, part, (size_t)rank, origin);
}

static void scatter_elements(struct call *c)
{
    int axis = axis_attribute(c, 0);
    struct value *indices = indices_into(c, c->in[1], size_of(c->in[0], axis));
    c->out[0] = scatter_along_axis(c, c->in[0], indices, c->in[2], axis);
}

/* Writes each row's update into its cache, from that row's position on. */
static void tensor_scatter_op(struct call *c)
{
    struct builder *b = c->b;
    struct value *cache = c->in[0], *update = c->in[1];
    int axis = axis_attribute(c, -2), rank = rank_of(cache);
    struct value *at = tensor_iota(b, (struct type){FM_I64, update->type.shape}, axis);
    if (c->in[2])
        at = add(b, at, along_axis(b, c->in[2], 0, rank));
    if (CHOICE(c, "mode", "linear", "circular"))
        at = tensor_binary(b, OP_REM, at, tensor_int(b, FM_I64, size_of(cache, axis)));
    c->out[0] = scatter_along_axis(c, cache, at, update, axis);
}

static void reverse_sequence(struct call *c)
{
    struct builder *b = c->b;
    struct value *x = c->in[0];
    int rank = rank_of(x), time_axis = checked_axis(c, int_attribute(c, "time_axis", 0), rank);
    int batch_axis = checked_axis(c, int_attribute(c, "batch_axis", 1), rank);
    struct value *length = along_axis(b, c->in[1], batch_axis, rank);
    struct value *time = tensor_iota(b, (struct type){FM_I64, x->type.shape}, time_axis);
    struct value *from =
        tensor_select(b, less(b, time, length), plus(b, subtract(b, length, time), -1), time);
    c->out[0] = take_along_axis(b, x, from, time_axis);
}

/* The flat positions of the true elements of input i, which must be known at pack time. */
static struct value *true_positions(struct call *c, size_t i)
{
    c->in[i] = tensor_convert(c->b, c->in[i], FM_BOOL);
    struct ints flags = ints_argument(c, i, NULL);
    int64_t *found = onnx_allocate(c->reader, flags.count, sizeof *found), count = 0;
    for (size_t k = 0; found && k < flags.count; k++)
        if (flags.at[k])
            found[count++] = (int64_t)k;
    return tensor_constant(c->b, (struct type){FM_I64, DIMS(count)}, found);
}

static void compress(struct call *c)
{
    bool flat = !onnx_attribute(c->node, "axis");
    struct value *x =
        flat ? tensor_reshape(c->b, c->in[0], DIMS(type_elements(c->in[0]->type))) : c->in[0];
    c->out[0] = take(c->b, x, true_positions(c, 1), flat ? 0 : axis_attribute(c, 0));
}

static void non_zero(struct call *c)
{
    struct builder *b = c->b;
    struct value *rest = with_axis(b, true_positions(c, 0), 0), *rows[TENSOR_MAX_RANK];
    if (!check_rank(c, c->in[0], 1, TENSOR_MAX_RANK))
        return;
    for (int i = rank_of(c->in[0]) - 1; i >= 0; i--) {
        struct value *size = tensor_int(b, FM_I64, size_of(c->in[0], i));
        rows[i] = tensor_binary(b, OP_REM, rest, size);
        rest = divide(b, rest, size);
    }
    c->out[0] = tensor_concat(b, (size_t)rank_of(c->in[0]), rows, 0);
}

const struct onnx_op onnx_indexing_ops[] = {
    {"Compress", compress, 2, 2, "axis", 0, 0},
    {"Gather", gather, 2, 2, "axis", MOVES_LABELS, 0},
    {"GatherElements", gather_elements, 2, 2, "axis", 0, 0},
    {"GatherND", gather_nd, 2, 2, "batch_dims", 0, 0},
    {"NonZero", non_zero, 1, 1, "", 0, 0},
    {"ReverseSequence", reverse_sequence, 2, 2, "batch_axis time_axis", 0, 0},
    {"Scatter", scatter_elements, 3, 3, "axis", 0, 0},
    {"ScatterElements", scatter_elements, 3, 3, "axis reduction", 0, 0},
    {"ScatterND", scatter_nd, 3, 3, "reduction", 0, 0},
    {"TensorScatter", tensor_scatter_op, 2, 3, "axis mode", 0, 0},
    {0},
};
