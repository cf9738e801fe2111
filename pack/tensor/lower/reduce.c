/* Reductions and dots, and the packing of a dot's operand into panels. */
#include <stdlib.h>

#include "pack/tensor/lower/internal.h"

enum { MAX_COMBINER_DEPTH = 1000 };
/* When a dot's factor is worth putting along the lanes, and worth copying into panels first. Reuse
 * is how often the dot reads each element. To measure one, time a dot on each side of it with
 * `fatmodel bench`, with the choice forced each way. */
enum {
    FEWEST_WEIGHT_COLUMNS = 4, /* of a constant, which is laid out at pack time for free */
    FEWEST_COLUMNS = 8,        /* of any other factor */
    GATHER_REUSE = 4,          /* repays copying columns that are not adjacent */
    REPACK_REUSE = 16,         /* repays copying adjacent ones, of a factor beyond L1_BYTES */
    L1_BYTES = 32 * 1024,      /* a common size of the first-level data cache */
};

static struct expr *scalar_op(struct lowering *l, const struct op *op)
{
    const struct value *result = op->n_results == 1 ? op->results[0] : NULL;
    if (result && type_elements(result->type) == 1) {
        if (op->code == OP_CONSTANT)
            return expr_number(l, result->type.dtype,
                               scalar_load(result->type.dtype, op->contents, 0));
        if (op->code == OP_SIZES)
            return size_element(l, result->type.dtype, op->sizes[0]);
        if (opcode_is_elementwise(op->code))
            return apply_op(l, op);
        if (op->code == OP_VIEW)
            return expr_view(l, l->exprs[op->operands[0]->id], op->map);
        if (op->code == OP_BARRIER)
            return l->exprs[op->operands[0]->id];
    }
    l->place = op->place;
    lower_fail(l, "a combiner or comparator may hold only element-wise ops on scalars");
}

struct expr **inline_scalars(struct lowering *l, const struct region *region,
                             struct expr *const *parameters)
{
    for (size_t i = 0; i < region->n_parameters; i++)
        l->exprs[region->parameters[i]->id] = parameters[i];
    for (const struct op *op = region->first; op; op = op->next) {
        struct expr *expr = scalar_op(l, op);
        if (expr->depth > MAX_COMBINER_DEPTH)
            lower_fail(l, "a combiner chains more than the limit of %d ops", MAX_COMBINER_DEPTH);
        l->exprs[op->results[0]->id] = expr;
    }
    struct expr **results = lower_array(l, region->n_results, sizeof(struct expr *));
    for (size_t i = 0; i < region->n_results; i++)
        results[i] = l->exprs[region->results[i]->id];
    return results;
}

static const struct dims *inner_sizes(struct lowering *l, const struct op *op)
{
    struct dims shape = op->operands[0]->type.shape;
    struct dims sizes = dims_part(shape, shape.count - op->reduction.n_axes, shape.count);
    return lower_copy(l, &sizes, sizeof sizes);
}

static struct expr *inward(struct lowering *l, const struct op *op, struct expr *expr)
{
    return expr_last_axes_inward(l, expr, op->operands[0]->type.shape.count, op->reduction.n_axes);
}

static void bind_reduction(struct lowering *l, const struct op *op, struct expr *initial,
                           struct expr *next, struct access *layout, const struct dims *sizes)
{
    struct expr expr = {EXPR_REDUCE,
                        initial->dtype,
                        op->reduction.tree ? op->reduction.fold : OPCODE_COUNT,
                        .n_operands = 2,
                        .operands = {initial, next},
                        .access = layout,
                        .inner_sizes = sizes};
    bind_expr(l, op->results[0],
              type_elements(op->operands[0]->type) ? expr_new(l, expr) : initial);
}

static void store_reductions(struct lowering *l, const struct op *op, struct expr **initial,
                             struct expr **next)
{
    struct dims shape = op->results[0]->type.shape, order = choose_order(l, next[0], shape, shape);
    const struct dims *inner = inner_sizes(l, op);
    struct nest nest = nest_over(shape);
    nest.n_inner = inner->count;
    for (int i = 0; i < inner->count; i++)
        nest.inner_sizes[i] = inner->at[i];
    nest.n_carried = nest.n_stores = op->n_results;
    nest.initial = initial;
    nest.next = next;
    nest.stores = lower_array(l, op->n_results, sizeof *nest.stores);
    for (size_t i = 0; i < op->n_results; i++)
        nest.stores[i] = (struct store){expr_load(l, place_for(l, op->results[i], order), NULL),
                                        expr_carried(l, initial[i]->dtype, i)};
    add_nest(l, nest);
    for (size_t i = 0; i < op->n_results; i++)
        bind_expr(l, op->results[i], nest.stores[i].place);
}

void lower_reduce(struct lowering *l, const struct op *op)
{
    size_t count = op->n_results;
    struct expr **parameters = lower_array(l, 2 * count, sizeof(struct expr *));
    struct expr **initial = lower_array(l, count, sizeof(struct expr *));
    for (size_t i = 0; i < count; i++) {
        initial[i] = without_reduction(l, op->operands[count + i]);
        parameters[i] = expr_carried(l, initial[i]->dtype, i);
        parameters[count + i] = inward(l, op, without_reduction(l, op->operands[i]));
    }
    struct expr **next = inline_scalars(l, op->regions[0], parameters);
    if (count == 1)
        bind_reduction(l, op, initial[0], next[0], NULL, inner_sizes(l, op));
    else if (type_elements(op->operands[0]->type) > 0)
        store_reductions(l, op, initial, next);
    else
        for (size_t i = 0; i < count; i++)
            bind_expr(l, op->results[i], initial[i]);
}

/* One operand of a dot, seen as a matrix whose columns would fill the vector lanes. */
struct factor {
    const struct expr *expr; /* as it is stored */
    int axis;                /* of the columns, or -1 */
    int64_t columns, elements, reuse;
    bool constant, contiguous, overlaps;
    bool in_place;  /* weights that are stored once for several uses, and so never packed */
    bool in_panels; /* if it is packed; a varying number of columns stays in one piece */
};

static struct factor describe(const struct lowering *l, const struct op *op, struct expr *own,
                              struct expr *other)
{
    own = expr_stored(own);
    other = expr_stored(other);
    struct factor factor = {own, -1, .elements = 1, .reuse = 1};
    if (own->kind != EXPR_LOAD || !expr_is_cheap(own) || other->kind != EXPR_LOAD)
        return factor;
    struct dims shape = op->operands[0]->type.shape;
    const int64_t *strides = own->access->strides;
    bool fixed = !access_varies(own->access);
    int shared_axis = -1;
    for (int i = 0; i < shape.count; i++) {
        if (shape.at[i] == 1)
            continue;
        *(strides[i] ? &factor.elements : &factor.reuse) *= size_typical(shape.at[i]);
        fixed &= !strides[i] || !size_varies(shape.at[i]);
        if (strides[i] && i < op->results[0]->type.shape.count)
            *(other->access->strides[i] ? &shared_axis : &factor.axis) = i;
    }
    factor.constant = fixed && expr_is_plain(own) && own->access->buffer->contents;
    factor.in_place = own->access->panel_stride ||
                      (factor.constant && pool_reads_in_place(l, own->access->buffer));
    /* A depthwise convolution has no axis of the weights' own. */
    if (factor.axis < 0 && factor.constant)
        factor.axis = shared_axis;
    factor.columns = factor.axis < 0 ? 0 : size_typical(shape.at[factor.axis]);
    factor.in_panels = factor.axis >= 0 && !size_varies(shape.at[factor.axis]);
    factor.contiguous = factor.axis >= 0 && strides[factor.axis] == 1;
    const struct buffer *buffer = own->access->buffer;
    factor.overlaps = factor.elements * (int64_t)fm_dtype_size(own->dtype) >
                      size_typical(buffer->elements) * (int64_t)fm_dtype_size(buffer->dtype);
    return factor;
}

/* Ranks a factor for the lanes, from 0 (unfit) to 4. Weights come first, whatever the batch, so
 * that they have one layout. */
static int merit(const struct factor *factor)
{
    if (factor->in_place && !factor->contiguous)
        return 0;
    if (factor->constant && !factor->overlaps && factor->columns >= FEWEST_WEIGHT_COLUMNS)
        return 4;
    if (factor->columns < FEWEST_COLUMNS)
        return 0;
    if (factor->contiguous)
        return factor->columns >= PANEL_COLUMNS ? 3 : 1;
    return factor->reuse >= GATHER_REUSE && !factor->overlaps
               ? 1 + (factor->columns >= PANEL_COLUMNS)
               : 0;
}

static bool worth_packing(const struct factor *factor)
{
    int64_t bytes = factor->elements * (int64_t)fm_dtype_size(factor->expr->dtype);
    return !factor->overlaps && !factor->in_place &&
           (factor->constant || !factor->contiguous ||
            (factor->in_panels && factor->reuse >= REPACK_REUSE &&
             factor->columns > PANEL_COLUMNS && bytes > L1_BYTES));
}

struct move {
    const struct buffer *from;
    struct access to;
};

static bool apply_move(struct access *access, const void *context)
{
    const struct move *move = context;
    *access = access->buffer == move->from ? move->to : *access;
    return true;
}

/* The factor, with what it stores read from another place. */
static struct expr *moved(struct lowering *l, struct expr *factor, struct access to)
{
    return expr_map(l, factor, apply_move, &(struct move){expr_stored(factor)->access->buffer, to});
}

/* Lays the factor out as [other axes][panel][summed axes][column]. */
static struct expr *pack(struct lowering *l, const struct op *op, struct expr *expr,
                         const struct factor *factor)
{
    int axis = factor->axis;
    struct dims shape = op->operands[0]->type.shape;
    int n_outer = op->results[0]->type.shape.count;
    for (int i = 0; i < shape.count; i++)
        shape.at[i] = factor->expr->access->strides[i] ? shape.at[i] : 1;
    struct access packed = {0};
    int64_t stride = shape.at[axis] < PANEL_COLUMNS ? shape.at[axis] : PANEL_COLUMNS;
    if (!factor->in_panels)
        stride = size_multiply(size_divide_up(shape.at[axis], PANEL_COLUMNS), PANEL_COLUMNS);
    for (int i = shape.count - 1; i >= 0; i--) {
        if (i == n_outer - 1 && factor->in_panels && shape.at[axis] > PANEL_COLUMNS) {
            packed.panel_stride = stride;
            stride = size_multiply(stride, divide_up(shape.at[axis], PANEL_COLUMNS));
        }
        packed.strides[i] = i == axis ? 1 : shape.at[i] > 1 ? stride : 0;
        stride = size_multiply(stride, i == axis ? 1 : shape.at[i]);
    }
    if (factor->constant) {
        copy_constant(l, shape, factor->expr->access, &packed, stride);
        return moved(l, expr, packed);
    }
    packed.buffer = buffer_new(l, IN_SCRATCH, expr->dtype, stride);
    store_expr(l, shape, packed, expr);
    return expr_load(l, packed, NULL);
}

/* Chooses the columns, packs their operand if that pays, and returns the layout to store in. */
static struct access *arrange(struct lowering *l, const struct op *op, struct expr **factors)
{
    struct dims shape = op->results[0]->type.shape, order = NO_DIMS;
    struct factor left = describe(l, op, factors[0], factors[1]);
    struct factor right = describe(l, op, factors[1], factors[0]);
    int side = merit(&right) >= merit(&left);
    const struct factor *chosen = side ? &right : &left;
    if (op->reduction.tree || merit(chosen) == 0 ||
        typical_elements(op->operands[0]->type) <= TINY_WORK)
        return NULL;
    if (worth_packing(chosen))
        factors[side] = pack(l, op, factors[side], chosen);
    for (int i = 0; i < shape.count; i++)
        if (i != chosen->axis)
            dims_push(&order, i);
    dims_push(&order, chosen->axis);
    struct access layout = dense_access(shape, order);
    return lower_copy(l, &layout, sizeof layout);
}

/* Tied weights that another product uses the other way round are read from that product's panels.
 * Returns their buffer, or NULL. */
static const struct buffer *borrow_panels(struct lowering *l, const struct op *op,
                                          struct expr **factors)
{
    struct dims shape = op->operands[0]->type.shape;
    int last = shape.count - 1;
    for (int side = 0; side < 2 && op->reduction.n_axes == 1 && !op->reduction.tree; side++) {
        struct factor factor = describe(l, op, factors[side], factors[!side]);
        if (!factor.constant || factor.axis < 0 || size_varies(shape.at[last]) ||
            factor.elements != factor.columns * shape.at[last])
            continue;
        const struct access *own = factor.expr->access;
        struct access matrix = {own->buffer, own->offset,
                                .strides = {own->strides[factor.axis], own->strides[last]}};
        if (!pool_find_panels_to_sum(l, &matrix, DIMS(factor.columns, shape.at[last]), 1))
            continue;
        struct access panels = {matrix.buffer, .panel_stride = matrix.panel_stride};
        panels.strides[factor.axis] = matrix.strides[0];
        panels.strides[last] = 1;
        factors[side] = moved(l, factors[side], panels);
        return matrix.buffer;
    }
    return NULL;
}

/* The sum runs over panels, and then within each, which is the same order. */
static bool sum_by_panels(struct access *access, const void *borrowed)
{
    access->inner[1] = access->inner[0];
    access->inner[0] = size_multiply(access->inner[0], PANEL_COLUMNS);
    if (access->buffer == borrowed) {
        access->inner[0] = access->panel_stride;
        access->panel_stride = 0;
    }
    return true;
}

void lower_dot(struct lowering *l, const struct op *op)
{
    fm_dtype dtype = op->results[0]->type.dtype;
    struct expr *factors[2];
    for (int i = 0; i < 2; i++)
        factors[i] = without_reduction(l, op->operands[i]);
    scalar pair_bound =
        op_is_byte_dot(op) ? bound_byte_pairs(factors[factors[1]->dtype == FM_I32]) : 0;
    const struct buffer *borrowed = borrow_panels(l, op, factors);
    struct access *layout = arrange(l, op, factors);
    struct expr next = {EXPR_APPLY,      dtype,
                        OP_DOT,          .number = pair_bound,
                        .n_operands = 3, .operands = {expr_carried(l, dtype, 0)}};
    for (int i = 0; i < 2; i++) {
        factors[i] = inward(l, op, factors[i]);
        next.operands[1 + i] =
            borrowed ? expr_map(l, factors[i], sum_by_panels, borrowed) : factors[i];
    }
    const struct dims *sizes = inner_sizes(l, op);
    if (borrowed)
        sizes = lower_copy(l, &DIMS(sizes->at[0] / PANEL_COLUMNS, PANEL_COLUMNS), sizeof *sizes);
    bind_reduction(l, op, expr_number(l, dtype, 0), expr_new(l, next), layout, sizes);
}
