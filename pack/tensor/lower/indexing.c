/* Gather, scatter and sort: loads and stores at places known only at run time. */
#include "pack/tensor/lower/internal.h"

static struct expr *shifted_load(struct lowering *l, const struct op *op, struct access whole)
{
    const struct index_map *map = op->map;
    struct value *const *shifts = op->operands + op->n_operands - map->shifted.count;
    struct expr *total = NULL;
    for (int i = 0; i < map->shifted.count; i++) {
        struct expr *stride = size_element(l, FM_I64, whole.strides[map->shifted.at[i]]);
        struct expr *term = expr_binary(l, OP_MUL, without_reduction(l, shifts[i]), stride);
        total = total ? expr_binary(l, OP_ADD, total, term) : term;
    }
    return expr_load(l, mapped_access(whole, map), total);
}

/* A row of an embedding that a product also uses, read from that product's panels; or NULL. */
static struct expr *load_from_panels(struct lowering *l, const struct op *op, struct access table)
{
    const struct index_map *map = op->map;
    struct dims shape = op->operands[0]->type.shape;
    int axis = (int)map->shifted.at[0];
    if (shape.count != 2 || map->shifted.count != 1 || map->start.at[axis] != 0 ||
        dims_find(map->axis, axis) >= 0 || !pool_find_panels(l, &table, shape, axis))
        return NULL;
    struct expr *row = without_reduction(l, op->operands[1]);
    struct expr *panel =
        expr_binary(l, OP_SHR_LOGICAL, row, expr_number(l, FM_I64, __builtin_ctz(PANEL_COLUMNS)));
    panel = expr_binary(l, OP_MUL, panel, expr_number(l, FM_I64, (scalar)table.panel_stride));
    row = expr_binary(l, OP_AND, row, expr_number(l, FM_I64, PANEL_COLUMNS - 1));
    table.panel_stride = 0;
    return expr_load(l, mapped_access(table, map), expr_binary(l, OP_ADD, panel, row));
}

/* `x` is a plain load, or widens narrow weights: then only the gathered ones are widened. */
static struct expr *gathered(struct lowering *l, const struct op *op, struct expr *x)
{
    if (x->uniform)
        return x;
    if (x->kind == EXPR_LOAD) {
        struct expr *row = load_from_panels(l, op, *x->access);
        return row ? row : shifted_load(l, op, *x->access);
    }
    struct expr copy = *x;
    for (int i = 0; i < x->n_operands; i++)
        copy.operands[i] = gathered(l, op, x->operands[i]);
    return expr_new(l, copy);
}

void lower_gather(struct lowering *l, const struct op *op)
{
    struct expr *x = l->exprs[op->operands[0]->id];
    if (!x->uniform && expr_stored(x) == x)
        x = materialise(l, op->operands[0]);
    bind_expr(l, op->results[0], gathered(l, op, x));
}

static void drop_dead(struct scope *scope, const struct usage *usage)
{
    size_t kept = 0;
    for (size_t i = 0; i < scope->n_live; i++)
        if (usage[scope->live[i]->id].last_use >= scope->position)
            scope->live[kept++] = scope->live[i];
    scope->n_live = kept;
}

static bool needs_old_contents(struct lowering *l, const struct op *op, const struct value *value,
                               const struct buffer *buffer)
{
    bool wanted = value != op->operands[0] || l->usage[value->id].last_use > l->scope.position;
    for (size_t i = 1; i < op->n_operands; i++)
        wanted |= op->operands[i] == value;
    return wanted && expr_reads(l, l->exprs[value->id], buffer, NULL);
}

/* Whether the scatter may write into its operand's buffer. Small values that still need the old
 * contents are stored first. */
static bool claim_operand(struct lowering *l, const struct op *op)
{
    const struct expr *x = l->exprs[op->operands[0]->id];
    if (op->n_results > 1 || !expr_is_plain(x))
        return false;
    const struct buffer *buffer = x->access->buffer;
    if (buffer->storage != IN_SCRATCH || buffer->owner != l->scope.region ||
        !access_fills_buffer(x->access, op->results[0]->type.shape))
        return false;
    struct scope *scope = &l->scope;
    drop_dead(scope, l->usage);
    for (size_t i = 0; i < scope->n_live; i++)
        if (size_most(type_elements(scope->live[i]->type)) >= buffer->count &&
            needs_old_contents(l, op, scope->live[i], buffer))
            return false;
    for (size_t i = 0; i < scope->n_live; i++) {
        const struct value *value = scope->live[i];
        if (needs_old_contents(l, op, value, buffer))
            l->exprs[value->id] = stored_copy(l, value->type, l->exprs[value->id]);
    }
    return true;
}

static struct access scatter_target(struct lowering *l, const struct op *op, size_t which)
{
    struct dims shape = op->results[0]->type.shape;
    struct expr *x = l->exprs[op->operands[which]->id];
    if (claim_operand(l, op))
        return *x->access;
    struct access place = place_for(l, op->results[which], choose_order(l, x, shape, shape));
    store_expr(l, shape, place, x);
    return place;
}

void lower_scatter(struct lowering *l, const struct op *op)
{
    size_t count = op->n_results;
    const struct value *valid = op->operands[2 * count];
    struct access *targets = lower_array(l, count, sizeof *targets);
    struct expr **parameters = lower_array(l, 2 * count, sizeof(struct expr *));
    for (size_t i = 0; i < count; i++)
        targets[i] = scatter_target(l, op, i);
    for (size_t i = 0; i < count; i++) {
        parameters[i] = shifted_load(l, op, targets[i]);
        parameters[count + i] = without_reduction(l, op->operands[count + i]);
    }
    struct expr **values = inline_scalars(l, op->regions[0], parameters);
    struct nest nest = nest_over(valid->type.shape);
    nest.n_ordered = op->map->n_ordered;
    nest.guard = without_reduction(l, valid);
    if (nest.guard->kind == EXPR_NUMBER && nest.guard->number)
        nest.guard = NULL;
    nest.n_stores = count;
    nest.stores = lower_array(l, count, sizeof *nest.stores);
    for (size_t i = 0; i < count; i++)
        nest.stores[i] = (struct store){parameters[i], values[i]};
    add_nest(l, nest);
    for (size_t i = 0; i < count; i++)
        bind_place(l, op->results[i], targets[i]);
}

/* Sorts positions, and leaves each result as a gather by them. */
void lower_sort(struct lowering *l, const struct op *op)
{
    struct type type = {FM_I32, op->results[0]->type.shape};
    if (size_most(type_elements(type)) > INT32_MAX / 4)
        lower_fail(l, "a sort has more than the limit of %d elements", INT32_MAX / 4);
    struct step step = {STEP_SORT, .n_arguments = 2, .length = type.shape.at[type.shape.count - 1]};
    step.repeats = dims_product(dims_part(type.shape, 0, type.shape.count - 1));
    for (size_t i = 0; i < op->n_results; i++)
        if (step.prefix < l->usage[op->results[i]->id].prefix)
            step.prefix = l->usage[op->results[i]->id].prefix;
    step.arguments = lower_array(l, 2, sizeof *step.arguments);
    for (int i = 0; i < 2; i++)
        step.arguments[i] = new_place(l, type, dims_range(0, type.shape.count));

    struct expr **parameters = lower_array(l, 2 * op->n_results, sizeof(struct expr *));
    for (size_t i = 0; i < 2 * op->n_results; i++) {
        struct access dense = row_major(l, op->operands[i / 2]);
        struct access start = {.buffer = dense.buffer, .offset = dense.offset};
        parameters[i] = expr_load(l, start, expr_carried(l, FM_I64, i % 2));
    }
    struct nest nest = nest_over(NO_DIMS);
    nest.guard = inline_scalars(l, op->regions[0], parameters)[0];
    step.nest = nest_finish(l, nest);
    add_step(l, step);

    struct expr *order =
        expr_new(l, (struct expr){EXPR_APPLY, FM_I64, OP_CONVERT, .n_operands = 1,
                                  .operands = {expr_load(l, step.arguments[0], NULL)}});
    for (size_t i = 0; i < op->n_results; i++)
        bind_expr(l, op->results[i], expr_load(l, *parameters[2 * i]->access, order));
}
