/* Ops that move elements to places known at pack time. */
#include "pack/tensor/builder/internal.h"

struct index_map identity_map(int rank)
{
    return (struct index_map){
        .start = dims_repeat(rank, 0), .axis = dims_range(0, rank), .step = dims_repeat(rank, 1)};
}

struct index_map compose_maps(const struct index_map *inner, struct index_map outer)
{
    struct dims start = inner->start;
    for (int i = 0; i < inner->axis.count; i++) {
        int64_t axis = inner->axis.at[i];
        if (axis >= 0)
            start.at[axis] =
                size_add(start.at[axis], size_multiply(outer.start.at[i], inner->step.at[i]));
    }
    outer.start = start;
    for (int i = 0; i < outer.axis.count; i++) {
        int64_t middle = outer.axis.at[i];
        outer.axis.at[i] = middle < 0 ? -1 : inner->axis.at[middle];
        outer.step.at[i] = middle < 0 ? 0 : size_multiply(outer.step.at[i], inner->step.at[middle]);
    }
    return outer;
}

struct value *add_view(struct builder *b, struct value *x, struct index_map map, struct dims shape)
{
    struct type type = {x->type.dtype, shape};
    if (!check_type(b, type))
        return &b->harmless;
    for (int i = 0; i < shape.count; i++) {
        if (shape.at[i] <= 1 || map.axis.at[i] < 0) {
            map.axis.at[i] = -1;
            map.step.at[i] = 0;
        }
    }
    if (type_elements(type) == 0)
        map.start = dims_repeat(map.start.count, 0);
    if (x->op && x->op->code == OP_VIEW) {
        map = compose_maps(x->op->map, map);
        x = x->op->operands[0];
    }
    bool unchanged = dims_equal(shape, x->type.shape);
    for (int i = 0; unchanged && i < shape.count; i++)
        unchanged = shape.at[i] == 1 || (map.axis.at[i] == i && map.step.at[i] == 1);
    if (unchanged)
        return x;
    struct op op = {OP_VIEW, .n_operands = 1, .operands = &x,
                    .map = builder_copy(b, &map, sizeof map)};
    return add_simple_op(b, op, type);
}

struct value *tensor_broadcast(struct builder *b, struct value *x, struct dims shape,
                               struct dims axes)
{
    if (!check_operands(b, x) || !check_type(b, (struct type){x->type.dtype, shape}) ||
        !check_axes(b, "the broadcast's axes", axes, shape.count))
        return &b->harmless;
    struct index_map map = identity_map(shape.count);
    map.start = dims_repeat(x->type.shape.count, 0);
    map.axis = dims_repeat(shape.count, -1);
    bool fits = axes.count == x->type.shape.count;
    for (int i = 0; fits && i < axes.count; i++) {
        if (x->type.shape.at[i] == 1)
            continue;
        fits = x->type.shape.at[i] == shape.at[axes.at[i]];
        note_mismatch(b, x->type.shape.at[i], shape.at[axes.at[i]]);
        map.axis.at[axes.at[i]] = i;
    }
    if (!fits)
        return tensor_fail(b, "%s does not broadcast to %s", type_text(x->type).text,
                           type_text((struct type){x->type.dtype, shape}).text);
    return add_view(b, x, map, shape);
}

struct value *tensor_broadcast_to(struct builder *b, struct value *x, struct dims shape)
{
    if (!check_operands(b, x))
        return &b->harmless;
    int added = shape.count - x->type.shape.count;
    return tensor_broadcast(b, x, shape, dims_range(added > 0 ? added : 0, shape.count));
}

struct value *tensor_transpose(struct builder *b, struct value *x, struct dims order)
{
    if (!check_operands(b, x) || !check_axes(b, "the permutation", order, x->type.shape.count) ||
        !require(b, order.count == x->type.shape.count, "the permutation is too short for %s",
                 type_text(x->type).text))
        return &b->harmless;
    struct index_map map = identity_map(order.count);
    map.axis = order;
    return add_view(b, x, map, dims_picked(x->type.shape, order));
}

struct value *tensor_reshape(struct builder *b, struct value *x, struct dims shape)
{
    if (!check_operands(b, x))
        return &b->harmless;
    struct type type = {x->type.dtype, shape};
    if (!check_type(b, type) ||
        !require(b, type_elements(type) == type_elements(x->type), "%s cannot be reshaped to %s",
                 type_text(x->type).text, type_text(type).text))
        return &b->harmless;
    if (x->op && x->op->code == OP_RESHAPE)
        x = x->op->operands[0];

    /* Adding and dropping axes of size 1 is a view. */
    struct dims old = x->type.shape;
    struct index_map map = identity_map(shape.count);
    map.start = dims_repeat(old.count, 0);
    bool is_view = type_elements(type) > 0;
    for (int i = 0, from = 0; is_view && i < shape.count; i++) {
        if (shape.at[i] == 1)
            continue;
        while (from < old.count && old.at[from] == 1)
            from++;
        is_view = from < old.count && old.at[from] == shape.at[i];
        map.axis.at[i] = from++;
    }
    if (is_view)
        return add_view(b, x, map, shape);
    return add_simple_op(b, (struct op){OP_RESHAPE, .n_operands = 1, .operands = &x}, type);
}

struct value *tensor_slice(struct builder *b, struct value *x, struct dims start, struct dims limit,
                           struct dims stride)
{
    if (!check_operands(b, x))
        return &b->harmless;
    struct dims shape = x->type.shape;
    if (!check_list(b, "the slice's start", &start, shape.count, 0, -1) ||
        !check_list(b, "the slice's limit", &limit, shape.count, 0, -1) ||
        !check_list(b, "the slice's stride", &stride, shape.count, 1, 1))
        return &b->harmless;
    for (int i = 0; i < shape.count; i++) {
        if (!size_never_above(start.at[i], limit.at[i]) ||
            !size_never_above(limit.at[i], shape.at[i]))
            return tensor_fail(b, "the slice %s:%s %s outside axis %d of %s",
                               size_text(start.at[i]).text, size_text(limit.at[i]).text,
                               dims_vary(DIMS(start.at[i], limit.at[i], shape.at[i])) ? "can be"
                                                                                      : "is",
                               i, type_text(x->type).text);
        shape.at[i] = size_divide_up(size_subtract(limit.at[i], start.at[i]), stride.at[i]);
    }
    struct index_map map = {.start = start, .axis = dims_range(0, shape.count), .step = stride};
    return add_view(b, x, map, shape);
}

struct value *tensor_slice_axis(struct builder *b, struct value *x, int64_t axis, int64_t start,
                                int64_t limit)
{
    if (!check_operands(b, x) || !check_axis(b, axis, x->type.shape.count))
        return &b->harmless;
    struct dims starts = dims_repeat(x->type.shape.count, 0), limits = x->type.shape;
    starts.at[axis] = start;
    limits.at[axis] = limit;
    return tensor_slice(b, x, starts, limits, NO_DIMS);
}

struct value *tensor_reverse(struct builder *b, struct value *x, struct dims axes)
{
    if (!check_operands(b, x) || !check_axes(b, "the reversed axes", axes, x->type.shape.count))
        return &b->harmless;
    struct index_map map = identity_map(x->type.shape.count);
    for (int i = 0; i < axes.count; i++) {
        map.start.at[axes.at[i]] = size_subtract(x->type.shape.at[axes.at[i]], 1);
        map.step.at[axes.at[i]] = -1;
    }
    return add_view(b, x, map, x->type.shape);
}

/* The distance from the first to past the last of `count` elements that are `step` apart. */
static int64_t span(struct builder *b, int64_t count, int64_t step)
{
    if (!tensor_is_fixed(b, step) ||
        !require(b, size_most(count) - 1 <= TENSOR_MAX_SIZE / step, "the dilation is too large"))
        return 0;
    return size_max(size_subtract(size_multiply(count, step), step - 1), 0);
}

struct value *tensor_pad(struct builder *b, struct value *x, struct value *scalar, struct dims low,
                         struct dims high, struct dims interior)
{
    if (!check_operands(b, x, scalar) ||
        !check_same_type(b, (struct type){.dtype = x->type.dtype}, scalar))
        return &b->harmless;
    int rank = x->type.shape.count;
    if (!check_list(b, "the low padding", &low, rank, -TENSOR_MAX_SIZE, 0) ||
        !check_list(b, "the high padding", &high, rank, -TENSOR_MAX_SIZE, 0) ||
        !check_list(b, "the interior padding", &interior, rank, 0, 0))
        return &b->harmless;

    /* Negative padding is a slice of the padded tensor. */
    struct index_map map = identity_map(rank);
    struct type padded = x->type;
    struct dims start = low, limit = high;
    for (int i = 0; i < rank; i++) {
        int64_t inner = span(b, x->type.shape.at[i], interior.at[i] + 1);
        int64_t size = size_add(size_add(low.at[i], inner), high.at[i]);
        if (size_least(size) < 0)
            return tensor_fail(b, "the padding leaves axis %d a negative size", i);
        map.start.at[i] = size_max(low.at[i], 0);
        map.step.at[i] = x->type.shape.at[i] > 1 ? interior.at[i] + 1 : 1;
        padded.shape.at[i] = size_add(size_add(map.start.at[i], inner), size_max(high.at[i], 0));
        start.at[i] = size_subtract(map.start.at[i], low.at[i]);
        limit.at[i] = size_add(start.at[i], size);
    }
    if (!type_equal(padded, x->type)) {
        struct op op = {OP_PAD, .n_operands = 2, .operands = (struct value *[]){x, scalar},
                        .map = builder_copy(b, &map, sizeof map)};
        x = add_simple_op(b, op, padded);
    }
    return tensor_slice(b, x, start, limit, NO_DIMS);
}

struct value *tensor_concat(struct builder *b, size_t count, struct value *const *parts,
                            int64_t axis)
{
    if (!require(b, count > 0, "there are no operands") || !check_values(b, count, parts) ||
        !check_axis(b, axis, parts[0]->type.shape.count))
        return &b->harmless;
    struct type type = parts[0]->type;
    int64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        type.shape.at[axis] = parts[i]->type.shape.at[axis];
        if (!check_same_type(b, type, parts[i]) ||
            !require(b, size_least(total) <= TENSOR_MAX_SIZE, "the result is too large"))
            return &b->harmless;
        total = size_add(total, type.shape.at[axis]);
    }
    type.shape.at[axis] = total;
    /* jnp.pad puts nothing at either end of the batch, which must not count as mixing its rows. */
    for (size_t i = 0; i < count; i++)
        if (parts[i]->type.shape.at[axis] == total)
            return parts[i];
    struct op op = {OP_CONCAT, .n_operands = count, .operands = (struct value **)parts,
                    .axis = (int)axis};
    return add_simple_op(b, op, type);
}

bool check_window(struct builder *b, struct window *window, int rank)
{
    return check_list(b, "the window's size", &window->size, rank, 0, 1) &&
           check_list(b, "the window's stride", &window->stride, rank, 1, 1) &&
           check_list(b, "the low padding", &window->pad_low, rank, -TENSOR_MAX_SIZE, 0) &&
           check_list(b, "the high padding", &window->pad_high, rank, -TENSOR_MAX_SIZE, 0) &&
           check_list(b, "the input's dilation", &window->base_dilation, rank, 1, 1) &&
           check_list(b, "the window's dilation", &window->window_dilation, rank, 1, 1);
}

struct value *add_windows(struct builder *b, struct value *x, struct value *padding,
                          struct window window, struct dims axes)
{
    struct dims interior = window.base_dilation;
    for (int i = 0; i < interior.count; i++)
        interior.at[i]--;
    x = tensor_pad(b, x, padding, window.pad_low, window.pad_high, interior);
    struct dims shape = x->type.shape;
    struct index_map map = identity_map(shape.count);
    for (int i = 0; i < shape.count; i++) {
        int64_t extent = span(b, window.size.at[i], window.window_dilation.at[i]);
        int64_t steps = size_divide(size_subtract(shape.at[i], extent), window.stride.at[i]);
        shape.at[i] = size_max(size_add(steps, 1), 0);
        if (extent == 0 && x->type.shape.at[i] == 0)
            shape.at[i] = 0;
    }
    map.step = dims_joined(window.stride, dims_picked(window.window_dilation, axes));
    map.axis = dims_joined(map.axis, axes);
    return add_view(b, x, map, dims_joined(shape, dims_picked(window.size, axes)));
}
