/* Gather and scatter. The IR's own ops trust their shifts, so all clamping is done here. */
#include "pack/tensor/builder/internal.h"

/* Where a gather reads or a scatter writes: an op's map, and an i64 tensor for each shift. */
struct places {
    struct index_map map;
    struct dims shape;
    struct dims window;     /* its size along each axis of the operand */
    struct dims batch_axes; /* the axes of `shape` that the shifts have */
    struct value *shifts[TENSOR_MAX_RANK];
};

static struct value *to_index(struct builder *b, struct value *x)
{
    if (!require(b, x->type.dtype >= FM_I8 && x->type.dtype <= FM_U64,
                 "indices are %s, not integers", dtype_name(x->type.dtype)))
        return &b->harmless;
    if (x->type.dtype == FM_U64)
        x = tensor_binary(b, OP_MIN, x, tensor_int(b, FM_U64, INT64_MAX));
    return tensor_convert(b, x, FM_I64);
}

static void add_shift(struct places *places, int64_t axis, struct value *shift)
{
    places->shifts[places->map.shifted.count] = shift;
    dims_push(&places->map.shifted, axis);
}

static struct value *clamp_shift(struct builder *b, struct value *shift, int64_t most)
{
    struct value *zero = tensor_int(b, FM_I64, 0);
    return tensor_clamp(b, zero, shift, tensor_int(b, FM_I64, most));
}

static bool check_window_fits(struct builder *b, const struct value *x, struct dims window)
{
    bool fits = window.count == x->type.shape.count;
    for (int i = 0; fits && i < window.count; i++)
        fits = size_least(window.at[i]) >= 0 && size_never_above(window.at[i], x->type.shape.at[i]);
    return require(b, fits, "a window of %s does not fit in %s",
                   type_text((struct type){x->type.dtype, window}).text, type_text(x->type).text);
}

/* Leaves one clamped shift for each axis along which the window can move. */
static void clamp_shifts(struct builder *b, const struct value *x, struct places *places)
{
    struct dims axes = places->map.shifted;
    places->map.shifted = NO_DIMS;
    for (int i = 0; i < axes.count; i++) {
        int64_t most = size_subtract(x->type.shape.at[axes.at[i]], places->window.at[axes.at[i]]);
        if (size_most(most) > 0)
            add_shift(places, axes.at[i], clamp_shift(b, places->shifts[i], most));
    }
}

static struct value *add_gather(struct builder *b, struct value *x, struct places *places)
{
    struct value *operands[1 + TENSOR_MAX_RANK] = {x};
    clamp_shifts(b, x, places);
    int n_shifts = places->map.shifted.count;
    if (n_shifts == 0)
        return add_view(b, x, places->map, places->shape);
    for (int i = 0; i < n_shifts; i++)
        operands[1 + i] = tensor_broadcast(b, places->shifts[i], places->shape, places->batch_axes);
    struct op op = {OP_GATHER, .n_operands = 1 + (size_t)n_shifts, .operands = operands,
                    .map = builder_copy(b, &places->map, sizeof places->map)};
    return add_simple_op(b, op, (struct type){x->type.dtype, places->shape});
}

static void add_scatter(struct builder *b, size_t count, struct value *const *xs,
                        struct value *const *updates, struct value *valid, struct places *places,
                        struct region *combiner, struct value **results)
{
    clamp_shifts(b, xs[0], places);
    size_t n_shifts = (size_t)places->map.shifted.count;
    struct value **operands = builder_values(b, 2 * count + 1 + n_shifts);
    if (!operands) {
        fill_harmless(b, count, results);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        operands[i] = xs[i];
        operands[count + i] = updates[i];
    }
    for (size_t i = 0; i <= n_shifts; i++)
        operands[2 * count + i] = tensor_broadcast(b, i ? places->shifts[i - 1] : valid,
                                                   places->shape, places->batch_axes);
    struct op op = {OP_SCATTER,
                    .n_operands = 2 * count + 1 + n_shifts,
                    .n_results = count,
                    .n_regions = 1,
                    .operands = operands,
                    .regions = &combiner,
                    .map = builder_copy(b, &places->map, sizeof places->map)};
    add_op_with_shape(b, op, xs[0]->type.shape, results);
}

static bool slice_places(struct builder *b, const struct value *x, size_t n_starts,
                         struct value *const *starts, struct dims sizes, struct places *places)
{
    if (!check_values(b, n_starts, starts) || !check_window_fits(b, x, sizes) ||
        !require(b, n_starts == (size_t)sizes.count, "%s needs %d start indices, not %zu",
                 type_text(x->type).text, sizes.count, n_starts))
        return false;
    *places = (struct places){.map = identity_map(sizes.count), .shape = sizes, .window = sizes};
    for (int i = 0; i < sizes.count; i++)
        if (check_same_type(b, (struct type){.dtype = starts[i]->type.dtype}, starts[i]))
            add_shift(places, i, to_index(b, starts[i]));
    return !b->failed;
}

struct value *tensor_dynamic_slice(struct builder *b, struct value *x, size_t n_starts,
                                   struct value *const *starts, struct dims sizes)
{
    struct places places;
    if (!check_operands(b, x) || !slice_places(b, x, n_starts, starts, sizes, &places))
        return &b->harmless;
    return add_gather(b, x, &places);
}

struct value *tensor_dynamic_update(struct builder *b, struct value *x, struct value *update,
                                    size_t n_starts, struct value *const *starts)
{
    struct places places;
    if (!check_operands(b, x, update) ||
        !check_same_type(b, (struct type){x->type.dtype, update->type.shape}, update) ||
        !slice_places(b, x, n_starts, starts, update->type.shape, &places))
        return &b->harmless;
    if (type_equal(x->type, update->type))
        return update;
    tensor_region_begin(b);
    tensor_parameter(b, (struct type){.dtype = x->type.dtype});
    struct value *newer = tensor_parameter(b, (struct type){.dtype = x->type.dtype}), *result;
    struct region *replace = tensor_region_end(b, 1, &newer);
    add_scatter(b, 1, &x, &update, tensor_int(b, FM_BOOL, 1), &places, replace, &result);
    return result;
}

/* Checks the dimension numbers, and returns the indices with their vectors along the last axis. */
static struct value *check_indexing(struct builder *b, const struct value *x, struct value *indices,
                                    const struct indexing *d)
{
    int rank = x->type.shape.count, index_rank = indices->type.shape.count;
    if (!check_axis(b, d->index_vector_dim, index_rank + 1) ||
        !check_axes(b, "the collapsed and batching axes",
                    dims_joined(d->collapsed_dims, d->operand_batching_dims), rank) ||
        !check_axes(b, "the indexed and batching axes",
                    dims_joined(d->index_map, d->operand_batching_dims), rank) ||
        !check_axes(b, "the indices' batching axes", d->indices_batching_dims, index_rank))
        return &b->harmless;
    struct dims kept = axes_except(index_rank, DIMS(d->index_vector_dim));
    if (!require(b,
                 dims_find(d->indices_batching_dims, d->index_vector_dim) < 0 &&
                     dims_equal(dims_picked(x->type.shape, d->operand_batching_dims),
                                dims_picked(indices->type.shape, d->indices_batching_dims)),
                 "the batching axes of the operand and the indices differ") ||
        !check_axes(b, "the window's axes", d->offset_dims, kept.count + d->offset_dims.count) ||
        !require(b,
                 d->offset_dims.count + d->collapsed_dims.count + d->operand_batching_dims.count ==
                     rank,
                 "the window's axes do not account for those of %s", type_text(x->type).text))
        return &b->harmless;
    if (d->index_vector_dim == index_rank)
        indices = tensor_reshape(b, indices, dims_joined(indices->type.shape, DIMS(1)));
    indices = tensor_transpose(b, indices, dims_joined(kept, DIMS(d->index_vector_dim)));
    if (!require(b, indices->type.shape.at[kept.count] == d->index_map.count,
                 "the index vectors should have %d elements", d->index_map.count))
        return &b->harmless;
    return to_index(b, indices);
}

static struct dims window_axes(const struct indexing *d, int rank)
{
    return axes_except(rank, dims_joined(d->collapsed_dims, d->operand_batching_dims));
}

/* A shift that only counts, within bounds and along axes that are still free, goes into the map. */
static bool absorb_shift(const struct value *x, struct places *places, int64_t axis,
                         const struct value *shift)
{
    struct ramp ramp;
    int64_t most = size_subtract(x->type.shape.at[axis], places->window.at[axis]);
    if (!find_ramp(shift, &ramp) || !ramp_is_within(&ramp, shift->type.shape, 0, most))
        return false;
    struct index_map map = places->map;
    map.start.at[axis] = ramp.start;
    for (int i = 0; i < ramp.steps.count; i++) {
        if (ramp.steps.at[i] == 0)
            continue;
        if (map.axis.at[i] >= 0)
            return false;
        map.axis.at[i] = axis;
        map.step.at[i] = ramp.steps.at[i];
    }
    places->map = map;
    return true;
}

/* The index space is the indices' axes, then the window's. */
static void index_places(struct builder *b, const struct value *x, struct value *indices,
                         const struct indexing *d, struct dims window, struct places *places)
{
    struct dims batch = indices->type.shape, axes = window_axes(d, x->type.shape.count);
    batch.count--;
    *places = (struct places){.map = identity_map(batch.count + axes.count),
                              .shape = dims_joined(batch, dims_picked(window, axes)),
                              .window = window,
                              .batch_axes = dims_range(0, batch.count)};
    places->map.start = dims_repeat(x->type.shape.count, 0);
    places->map.axis = dims_joined(dims_repeat(batch.count, -1), axes);
    places->map.n_ordered = batch.count;
    for (int i = 0; i < d->indices_batching_dims.count; i++) {
        int64_t axis = d->indices_batching_dims.at[i];
        places->map.axis.at[axis - (axis > d->index_vector_dim)] = d->operand_batching_dims.at[i];
    }
    struct value *shifts[TENSOR_MAX_RANK];
    struct dims left = NO_DIMS;
    for (int i = 0; i < d->index_map.count; i++) {
        shifts[i] = tensor_reshape(b, tensor_slice_axis(b, indices, batch.count, i, i + 1), batch);
        if (b->failed || !absorb_shift(x, places, d->index_map.at[i], shifts[i]))
            dims_push(&left, i);
    }
    for (int k = 0; k < left.count; k++) {
        int64_t i = left.at[k];
        if (left.count < d->index_map.count)
            shifts[i] = tensor_reshape(b, column_alone(b, indices, i), batch);
        add_shift(places, d->index_map.at[i], shifts[i]);
    }
}

struct value *tensor_gather(struct builder *b, struct value *x, struct value *indices,
                            const struct indexing *d)
{
    if (!check_operands(b, x, indices))
        return &b->harmless;
    indices = check_indexing(b, x, indices, d);
    if (b->failed || !check_window_fits(b, x, d->slice_sizes))
        return &b->harmless;
    struct places places;
    index_places(b, x, indices, d, d->slice_sizes, &places);
    struct dims dropped = dims_joined(d->collapsed_dims, d->operand_batching_dims);
    for (int i = 0; i < dropped.count; i++)
        if (d->slice_sizes.at[dropped.at[i]] != 1 && dims_product(places.shape) > 0)
            return tensor_fail(b, "the slice's size along a collapsed axis is not 1");
    struct dims axes = dims_joined(axes_except(places.shape.count, d->offset_dims), d->offset_dims);
    struct dims shape = places.shape;
    for (int i = 0; i < axes.count; i++)
        shape.at[axes.at[i]] = places.shape.at[i];
    return tensor_broadcast(b, add_gather(b, x, &places), shape, axes);
}

static struct value *within_bounds(struct builder *b, const struct value *x,
                                   const struct places *places)
{
    struct dims batch = dims_picked(places->shape, places->batch_axes);
    struct value *valid = tensor_broadcast_to(b, tensor_int(b, FM_BOOL, 1), batch);
    for (int i = 0; i < places->map.shifted.count; i++) {
        int64_t axis = places->map.shifted.at[i];
        struct value *most =
            tensor_int(b, FM_U64, size_subtract(x->type.shape.at[axis], places->window.at[axis]));
        struct value *shift = tensor_convert(b, places->shifts[i], FM_U64);
        valid = tensor_binary(b, OP_AND, valid, tensor_compare(b, COMPARE_LE, false, shift, most));
    }
    return valid;
}

/* Returns the updates in the order of the places' index space. */
static struct value **scatter_places(struct builder *b, size_t count, const struct value *x,
                                     struct value *indices, struct value *const *updates,
                                     const struct indexing *d, struct places *places)
{
    indices = check_indexing(b, x, indices, d);
    struct dims shape = updates[0]->type.shape;
    struct value **ordered = builder_values(b, count);
    if (!ordered ||
        !require(b, shape.count == indices->type.shape.count - 1 + d->offset_dims.count,
                 "the updates %s have the wrong rank", type_text(updates[0]->type).text))
        return NULL;
    struct dims axes = window_axes(d, x->type.shape.count);
    struct dims window = dims_repeat(x->type.shape.count, 1);
    for (int i = 0; i < axes.count; i++)
        window.at[axes.at[i]] = shape.at[d->offset_dims.at[i]];
    if (type_elements(x->type) > 0 && !check_window_fits(b, x, window))
        return NULL;
    index_places(b, x, indices, d, window, places);
    struct dims order = dims_joined(axes_except(shape.count, d->offset_dims), d->offset_dims);
    for (size_t i = 0; i < count; i++)
        ordered[i] = tensor_transpose(b, updates[i], order);
    return ordered;
}

void tensor_scatter(struct builder *b, size_t count, struct value *const *xs, struct value *indices,
                    struct value *const *updates, const struct indexing *d, struct region *combiner,
                    struct value **results)
{
    struct places places;
    struct value **ordered = NULL;
    if (check_same_shapes(b, count, xs) && check_same_shapes(b, count, updates) &&
        check_operands(b, indices) && check_combiner(b, combiner, count, xs))
        ordered = scatter_places(b, count, xs[0], indices, updates, d, &places);
    for (size_t i = 0; ordered && i < count; i++)
        check_same_type(b, (struct type){xs[i]->type.dtype, places.shape}, ordered[i]);
    if (!ordered || b->failed) {
        fill_harmless(b, count, results);
    } else if (type_elements(xs[0]->type) == 0) {
        for (size_t i = 0; i < count; i++)
            results[i] = xs[i];
    } else {
        add_scatter(b, count, xs, ordered, within_bounds(b, xs[0], &places), &places, combiner,
                    results);
    }
}
