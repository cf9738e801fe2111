/* Reductions, over axes and over windows. The order of every sum is fixed here, by shapes alone. */
#include <math.h>

#include "pack/tensor/builder/internal.h"
#include "pack/tensor/scalar.h"

/* A cumulative reduction this long is done by doubling, not window by window. */
enum { LONG_SCAN = 64 };

struct value *tensor_identity(struct builder *b, enum opcode code, fm_dtype dtype)
{
    switch (code) {
    case OP_ADD:
    case OP_OR:
    case OP_XOR:
        return tensor_int(b, dtype, 0);
    case OP_MUL:
        return tensor_int(b, dtype, 1);
    case OP_AND:
        return tensor_int(b, dtype, -1);
    case OP_MAX:
        return tensor_float(b, dtype, dtype == FM_BOOL ? 0 : -INFINITY);
    case OP_MIN:
        return tensor_float(b, dtype, INFINITY);
    default:
        return tensor_fail(b, "this op has no identity");
    }
}

/* The op of a combiner that may be applied in any order, from its identity; or OPCODE_COUNT. */
static enum opcode reorderable(struct builder *b, const struct region *combiner,
                               const struct value *initial)
{
    const struct op *op = combiner->results[0]->op;
    const void *start = value_splat(initial);
    if (combiner->n_results != 1 || !op || !start ||
        (op->code != OP_ADD && op->code != OP_MUL && (op->code < OP_MAX || op->code > OP_XOR)))
        return OPCODE_COUNT;
    struct value *const *parameters = combiner->parameters;
    bool direct = (op->operands[0] == parameters[0] && op->operands[1] == parameters[1]) ||
                  (op->operands[0] == parameters[1] && op->operands[1] == parameters[0]);
    fm_dtype dtype = initial->type.dtype;
    const void *identity = value_splat(tensor_identity(b, op->code, dtype));
    return direct && identity && scalar_load(dtype, start, 0) == scalar_load(dtype, identity, 0)
               ? op->code
               : OPCODE_COUNT;
}

const int64_t tree_widths[TREE_KINDS] = {0, 8, 16, TENSOR_MAX_TREE};

/* 8 from a length of 16, 16 for its multiples from 64, and 32 from 512. */
int64_t tree_kind(struct dims shape)
{
    int64_t length = shape.at[shape.count - 1];
    if (shape.count == TENSOR_MAX_RANK || size_is_open(length))
        return 0;
    int64_t even = size_at_least(size_multiply(size_divide(length, 16), 16), length);
    int64_t widest = size_at_least(length, 512);
    int64_t wide = size_max(widest, size_multiply(even, size_at_least(length, 64)));
    return size_add(size_add(size_at_least(length, 16), wide), widest);
}

struct value *tree_part(struct builder *b, struct value *x, int64_t width)
{
    struct dims shape = x->type.shape;
    int last = shape.count - 1;
    shape.at[last] = size_divide(shape.at[last], width);
    struct index_map map = identity_map(shape.count);
    map.step.at[last] = width;
    dims_push(&map.axis, last);
    dims_push(&map.step, 1);
    return add_view(b, x, map, dims_joined(shape, DIMS(width)));
}

struct value *tree_rest(struct builder *b, struct value *x, int64_t width)
{
    int last = x->type.shape.count - 1;
    struct dims shape = x->type.shape;
    struct index_map map = identity_map(shape.count);
    map.start.at[last] = size_multiply(size_divide(shape.at[last], width), width);
    /* The bounds of a difference may be too wide to show that it is a remainder. */
    shape.at[last] = size_max(size_subtract(shape.at[last], map.start.at[last]), 0);
    return add_view(b, x, map, shape);
}

static void add_reduce(struct builder *b, size_t count, struct value *const *xs,
                       struct value *const *initial, struct reduction reduction,
                       struct region *combiner, struct value **results)
{
    struct value **operands = builder_values(b, 2 * count);
    for (size_t i = 0; operands && i < count; i++) {
        operands[i] = xs[i];
        operands[count + i] = initial[i];
    }
    struct dims shape = xs[0]->type.shape;
    shape.count -= reduction.n_axes;
    struct op op = {OP_REDUCE,
                    .n_operands = 2 * count,
                    .n_results = count,
                    .n_regions = 1,
                    .operands = operands,
                    .regions = &combiner,
                    .reduction = reduction};
    add_op_with_shape(b, op, shape, results);
}

struct reorderable {
    struct value *x, *initial;
    int n_axes;
    enum opcode code;
    const struct window *window;
};

static struct value *reduce_of_kind(struct builder *b, int kind, const void *context)
{
    const struct reorderable *r = context;
    struct value *x = r->x, *initial = r->initial;
    int n_axes = r->n_axes;
    enum opcode code = r->code;
    struct region *combiner = tensor_binary_region(b, code, x->type.dtype);
    int64_t width = tree_widths[kind];
    if (!width) {
        add_reduce(b, 1, &x, &initial, (struct reduction){.n_axes = n_axes}, combiner, &x);
        return x;
    }
    struct value *part = tree_part(b, x, width), *rest = tree_rest(b, x, width);
    add_reduce(b, 1, &part, &initial, (struct reduction){n_axes + 1, true, code}, combiner, &part);
    if (type_elements(rest->type) == 0)
        return part;
    add_reduce(b, 1, &rest, &initial, (struct reduction){.n_axes = n_axes},
               tensor_binary_region(b, code, x->type.dtype), &rest);
    return tensor_binary(b, code, part, rest);
}

static struct value *reduce_in_any_order(struct builder *b, const struct reorderable *r)
{
    struct value *x = r->x, *total = r->initial;
    if (holds_sizes(x) && r->n_axes == x->type.shape.count && !fm_dtype_is_float(x->type.dtype)) {
        x = tensor_reshape(b, x, DIMS(type_elements(x->type)));
        for (int64_t i = 0; i < type_elements(x->type); i++)
            total = tensor_binary(b, r->code, total, tensor_slice_axis(b, x, 0, i, i + 1));
        return tensor_reshape(b, total, NO_DIMS);
    }
    int64_t kind = tree_kind(x->type.shape);
    bool rounds = fm_dtype_is_float(x->type.dtype) && (r->code == OP_ADD || r->code == OP_MUL);
    return choose_by_size(b, rounds ? kind : size_typical(kind), TREE_KINDS, reduce_of_kind, r);
}

static bool check_reduction(struct builder *b, size_t count, struct value *const *xs,
                            struct value *const *initial, const struct region *combiner)
{
    if (!check_same_shapes(b, count, xs) || !check_values(b, count, initial))
        return false;
    for (size_t i = 0; i < count; i++)
        check_same_type(b, (struct type){.dtype = xs[i]->type.dtype}, initial[i]);
    return check_combiner(b, combiner, count, xs);
}

void tensor_reduce(struct builder *b, size_t count, struct value *const *xs,
                   struct value *const *initial, struct dims axes, struct region *combiner,
                   struct value **results)
{
    struct value **moved = builder_values(b, count);
    if (!moved || !check_reduction(b, count, xs, initial, combiner) ||
        !check_axes(b, "the reduced axes", axes, xs[0]->type.shape.count)) {
        fill_harmless(b, count, results);
        return;
    }
    int rank = xs[0]->type.shape.count;
    struct dims kept = axes_except(rank, axes);
    for (size_t i = 0; i < count; i++)
        moved[i] = tensor_transpose(b, xs[i], dims_joined(kept, axes_except(rank, kept)));
    enum opcode code = reorderable(b, combiner, initial[0]);
    if (!b->failed && code != OPCODE_COUNT && dims_find(axes, rank - 1) >= 0 &&
        (tree_kind(moved[0]->type.shape) != 0 || holds_sizes(moved[0])))
        results[0] = reduce_in_any_order(
            b, &(struct reorderable){moved[0], initial[0], axes.count, .code = code});
    else
        add_reduce(b, count, moved, initial, (struct reduction){.n_axes = axes.count}, combiner,
                   results);
}

struct value *tensor_reduce_with(struct builder *b, enum opcode code, struct value *x,
                                 struct dims axes)
{
    if (!check_operands(b, x))
        return &b->harmless;
    fm_dtype dtype = x->type.dtype, wide = dtype_widened(dtype);
    struct value *initial = tensor_identity(b, code, wide);
    x = tensor_convert(b, x, wide);
    tensor_reduce(b, 1, &x, &initial, axes, tensor_binary_region(b, code, wide), &x);
    return tensor_convert(b, x, dtype);
}

static struct dims sliding_axes(const struct window *window)
{
    struct dims axes = NO_DIMS;
    for (int i = 0; i < window->size.count; i++)
        if (window->size.at[i] != 1)
            dims_push(&axes, i);
    return axes;
}

/* Whether each window is a prefix, or each a suffix, of an axis: JAX's cumsum. */
static bool is_scan(struct dims shape, const struct window *window)
{
    struct dims axes = sliding_axes(window), ones = dims_repeat(shape.count, 1);
    if (axes.count != 1)
        return false;
    struct dims none = dims_repeat(shape.count, 0), full = none;
    full.at[axes.at[0]] = size_subtract(shape.at[axes.at[0]], 1);
    return window->size.at[axes.at[0]] == shape.at[axes.at[0]] &&
           dims_equal(window->stride, ones) && dims_equal(window->base_dilation, ones) &&
           dims_equal(window->window_dilation, ones) &&
           ((dims_equal(window->pad_low, full) && dims_equal(window->pad_high, none)) ||
            (dims_equal(window->pad_low, none) && dims_equal(window->pad_high, full)));
}

struct value *tensor_scan(struct builder *b, enum opcode code, struct value *x, int64_t axis,
                          bool backwards)
{
    if (!check_operands(b, x) || !check_axis(b, axis, x->type.shape.count))
        return &b->harmless;
    struct value *identity = tensor_identity(b, code, x->type.dtype);
    struct dims low = dims_repeat(x->type.shape.count, 0), high = low;
    int64_t length = x->type.shape.at[axis];
    for (int64_t distance = 1; distance < size_most(length); distance *= 2) {
        low.at[axis] = backwards ? -distance : distance;
        high.at[axis] = -low.at[axis];
        struct value *y = tensor_binary(b, code, x, tensor_pad(b, x, identity, low, high, NO_DIMS));
        int64_t needed = size_at_least(length, distance + 1);
        x = needed == 1 ? y : tensor_select(b, tensor_int(b, FM_BOOL, needed), y, x);
    }
    return x;
}

static struct value *scan_of_kind(struct builder *b, int is_long, const void *context)
{
    const struct reorderable *r = context;
    struct dims axes = sliding_axes(r->window);
    if (is_long)
        return tensor_scan(b, r->code, r->x, axes.at[0], !r->window->pad_low.at[axes.at[0]]);
    struct reorderable windows = *r;
    windows.x = add_windows(b, r->x, r->initial, *r->window, axes);
    return reduce_of_kind(b, 0, &windows);
}

void tensor_reduce_window(struct builder *b, size_t count, struct value *const *xs,
                          struct value *const *initial, const struct window *window,
                          struct region *combiner, struct value **results)
{
    struct window full = *window;
    struct value **windows = builder_values(b, count);
    if (!windows || !check_reduction(b, count, xs, initial, combiner) ||
        !check_window(b, &full, xs[0]->type.shape.count)) {
        fill_harmless(b, count, results);
        return;
    }
    enum opcode code = reorderable(b, combiner, initial[0]);
    if (code != OPCODE_COUNT && is_scan(xs[0]->type.shape, &full)) {
        int64_t is_long = size_at_least(dims_product(full.size), LONG_SCAN);
        results[0] = choose_by_size(b, is_long, 2, scan_of_kind,
                                    &(struct reorderable){xs[0], initial[0], 1, code, &full});
        return;
    }
    struct dims axes = sliding_axes(&full);
    for (size_t i = 0; i < count; i++)
        windows[i] = add_windows(b, xs[i], initial[i], full, axes);
    add_reduce(b, count, windows, initial, (struct reduction){.n_axes = axes.count}, combiner,
               results);
}

/* Turns (x, y) -> keep x into a combiner of elements and their positions. Padding is at -1. */
static struct region *track_position(struct builder *b, struct region *select)
{
    struct value *x = select->parameters[0], *y = select->parameters[1];
    reopen_region(b, select);
    struct value *at_x = tensor_parameter(b, (struct type){.dtype = FM_I64});
    struct value *at_y = tensor_parameter(b, (struct type){.dtype = FM_I64});
    select->parameters = builder_copy(b, (struct value *[]){x, at_x, y, at_y}, 4 * sizeof(void *));
    select->n_parameters = 4;

    struct value *zero = tensor_int(b, FM_I64, 0);
    struct value *keep = tensor_compare(b, COMPARE_GE, false, at_x, zero);
    keep = tensor_binary(b, OP_AND, keep, select->results[0]);
    keep = tensor_binary(b, OP_OR, keep, tensor_compare(b, COMPARE_LT, false, at_y, zero));
    struct value *element = tensor_select(b, keep, x, y);
    return tensor_region_end(b, 2, (struct value *[]){element, tensor_select(b, keep, at_x, at_y)});
}

static bool spares_first_axis(const struct window *w)
{
    return w->size.count > 1 && w->size.at[0] == 1 && w->stride.at[0] == 1 && !w->pad_low.at[0] &&
           !w->pad_high.at[0] && w->base_dilation.at[0] == 1;
}

struct value *tensor_select_and_scatter(struct builder *b, struct value *x, struct value *source,
                                        struct value *initial, const struct window *window,
                                        struct region *select, struct region *combiner)
{
    if (!check_operands(b, x, source, initial) || !check_region(b, select, 2, 1) ||
        !check_same_type(b, (struct type){.dtype = x->type.dtype}, select->parameters[0]) ||
        !check_same_type(b, (struct type){.dtype = x->type.dtype}, select->parameters[1]) ||
        !check_same_type(b, (struct type){.dtype = FM_BOOL}, select->results[0]))
        return &b->harmless;
    struct window whole = *window;
    if (!check_window(b, &whole, x->type.shape.count))
        return &b->harmless;
    /* Positions count within each row where they can, so that a batch's rows stay independent. */
    int64_t count = type_elements(x->type);
    int n_kept = count && spares_first_axis(&whole);
    struct dims flat =
        n_kept ? DIMS(x->type.shape.at[0], size_divide(count, x->type.shape.at[0])) : DIMS(count);
    struct value *positions = tensor_iota(b, (struct type){FM_I64, flat}, n_kept);
    struct value *xs[] = {x, tensor_reshape(b, positions, x->type.shape)}, *chosen[2];
    struct value *padding[] = {tensor_int(b, x->type.dtype, 0), NULL};
    padding[1] = tensor_int(b, FM_I64, -1);
    tensor_reduce_window(b, 2, xs, padding, window, track_position(b, select), chosen);

    struct value *result = tensor_broadcast_to(b, initial, flat);
    struct indexing indexing = {.collapsed_dims = DIMS(n_kept),
                                .operand_batching_dims = dims_range(0, n_kept),
                                .indices_batching_dims = dims_range(0, n_kept),
                                .index_map = DIMS(n_kept),
                                .index_vector_dim = x->type.shape.count};
    tensor_scatter(b, 1, &result, chosen[1], &source, &indexing, combiner, &result);
    return tensor_reshape(b, result, x->type.shape);
}
