/* Where only one position of an axis is read, as a classifier reads only the first token, the ops
 * before that compute only this position. Each element is still made by the same ops. */
#include "pack/tensor/passes/passes.h"

/* The axes on which one position is all that is wanted. */
struct pins {
    bool used;
    unsigned axes;
    int64_t at[TENSOR_MAX_RANK];
};

struct narrower {
    struct graph *graph;
    struct arena *arena;
    struct pins *pins; /* by value id: what all uses agree on */
};

static bool is_pinned(const struct pins *pins, int64_t axis)
{
    return pins->axes >> axis & 1;
}

static void demand(struct pins *pins, struct pins more)
{
    if (!pins->used)
        *pins = more;
    pins->used = true;
    for (int i = 0; i < TENSOR_MAX_RANK; i++)
        if (!is_pinned(&more, i) || more.at[i] != pins->at[i])
            pins->axes &= ~(1U << i);
}

static void demand_whole(struct value **use, void *narrower)
{
    demand(&((struct narrower *)narrower)->pins[(*use)->id], (struct pins){0});
}

/* The operand's axis that a reshape leaves as it is, or -1. */
static int kept_axis(const struct op *reshape, int axis)
{
    struct dims from = reshape->operands[0]->type.shape, to = reshape->results[0]->type.shape;
    for (int i = 0; i < from.count; i++)
        if (from.at[i] == to.at[axis] &&
            dims_product(dims_part(from, 0, i)) == dims_product(dims_part(to, 0, axis)))
            return i;
    return -1;
}

/* The view, if it gives only the pinned positions. */
static struct index_map pinned_map(struct index_map map, const struct pins *pins)
{
    for (int i = 0; i < map.axis.count; i++) {
        if (!is_pinned(pins, i) || map.axis.at[i] < 0)
            continue;
        int64_t *start = &map.start.at[map.axis.at[i]];
        *start = size_add(*start, size_multiply(map.step.at[i], pins->at[i]));
        map.axis.at[i] = -1;
        map.step.at[i] = 0;
    }
    return map;
}

/* The batch keeps its rows. A view that may be empty may start outside its operand. */
static struct pins pins_of_view(struct index_map map, struct dims shape)
{
    struct pins pins = {0};
    for (int i = 0; i < shape.count; i++) {
        int64_t at = pins.at[i] = map.start.at[i];
        if (dims_find(map.axis, i) < 0 && shape.at[i] > 1 && !size_is_open(shape.at[i]) &&
            !size_is_open(at) && size_least(at) >= 0 &&
            size_never_above(size_add(at, 1), shape.at[i]))
            pins.axes |= 1U << i;
    }
    return pins;
}

/* What the op reads of an operand, to give the pinned part of its result. */
static struct pins wanted(const struct op *op, size_t operand, const struct pins *result)
{
    struct pins pins = {0};
    if (op->code == OP_VIEW)
        return pins_of_view(pinned_map(*op->map, result), op->operands[0]->type.shape);
    if (op->code != OP_RESHAPE)
        return op->code == OP_REDUCE && operand > 0 ? pins : *result;
    for (int i = 0; i < TENSOR_MAX_RANK; i++) {
        if (is_pinned(result, i)) {
            pins.axes |= 1U << kept_axis(op, i);
            pins.at[kept_axis(op, i)] = result->at[i];
        }
    }
    return pins;
}

static bool can_narrow(const struct op *op)
{
    return op->n_results == 1 && type_elements(op->results[0]->type) != 0 &&
           (opcode_is_elementwise(op->code) || op->code == OP_VIEW || op->code == OP_RESHAPE ||
            op->code == OP_DOT || op->code == OP_REDUCE);
}

/* All uses of the op's results have made their demands. */
static void pass_demands(struct narrower *n, struct op *op)
{
    if (!can_narrow(op)) {
        for (size_t i = 0; i < op->n_results; i++)
            demand_whole(&op->results[i], n);
        op_visit_uses(op, demand_whole, n);
        return;
    }
    struct pins *result = &n->pins[op->results[0]->id];
    for (int i = 0; op->code == OP_RESHAPE && i < TENSOR_MAX_RANK; i++)
        if (is_pinned(result, i) && kept_axis(op, i) < 0)
            result->axes &= ~(1U << i);
    for (size_t i = 0; i < op->n_operands; i++)
        demand(&n->pins[op->operands[i]->id], wanted(op, i, result));
    op_visit_uses(&(struct op){.n_regions = op->n_regions, .regions = op->regions}, demand_whole,
                  n);
}

static struct type pinned_type(struct type type, const struct pins *pins)
{
    for (int i = 0; i < type.shape.count; i++)
        type.shape.at[i] = is_pinned(pins, i) ? 1 : type.shape.at[i];
    return type;
}

/* Makes the view give only the pinned positions, from an operand that will hold only its own. */
static bool narrow_view(struct narrower *n, struct op *view, const struct pins *result)
{
    const struct pins *held = &n->pins[view->operands[0]->id];
    if (!result->axes && !held->axes)
        return true;
    struct index_map map = pinned_map(*view->map, result);
    for (int i = 0; i < map.start.count; i++)
        map.start.at[i] = is_pinned(held, i) ? 0 : map.start.at[i];
    return (view->map = arena_copy(n->arena, &map, 1, sizeof map));
}

/* Puts a view at `*link`, which takes the wanted part of an operand that holds more. */
static bool insert_view(struct narrower *n, struct op **link, struct value **operand,
                        const struct pins *pins)
{
    struct {
        struct op op;
        struct value value, *operand, *result;
        struct index_map map;
    } *new = arena_array(n->arena, 1, sizeof *new);
    if (!new)
        return false;
    struct type type = (*operand)->type;
    for (int i = 0; i < type.shape.count; i++) {
        dims_push(&new->map.start, 0);
        dims_push(&new->map.axis, type.shape.at[i] > 1 ? i : -1);
        dims_push(&new->map.step, type.shape.at[i] > 1);
    }
    new->operand = *operand;
    *operand = new->result = &new->value;
    new->value =
        (struct value){pinned_type(type, pins), &new->op, n->graph->body, n->graph->n_values++};
    new->op = (struct op){OP_VIEW,       (*link)->place, *link,           1, 1, 0,
                          &new->operand, &new->result,   .map = &new->map};
    *link = &new->op;
    return narrow_view(n, &new->op, pins);
}

/* Its operands still have their old types. */
static bool narrow_op(struct narrower *n, struct op **link)
{
    struct op *op = *link;
    if (!can_narrow(op))
        return true;
    const struct pins *result = &n->pins[op->results[0]->id];
    if (op->code == OP_VIEW && !narrow_view(n, op, result))
        return false;
    for (size_t i = 0; op->code != OP_VIEW && i < op->n_operands; i++) {
        struct pins pins = wanted(op, i, result);
        if (pins.axes != n->pins[op->operands[i]->id].axes &&
            !insert_view(n, link, &op->operands[i], &pins))
            return false;
    }
    op->results[0]->type = pinned_type(op->results[0]->type, result);
    return true;
}

bool narrow(struct graph *graph, struct arena *arena)
{
    struct region *body = graph->body;
    struct narrower n = {graph, arena, arena_array(arena, graph->n_values + 1, sizeof *n.pins)};
    size_t count = 0;
    for (const struct op *op = body->first; op; op = op->next)
        count++;
    struct op ***links = arena_array(arena, count + 1, sizeof *links);
    if (!n.pins || !links)
        return false;
    links[0] = &body->first;
    for (size_t i = 0; i < count; i++)
        links[i + 1] = &(*links[i])->next;
    for (size_t i = 0; i < body->n_parameters; i++)
        demand_whole(&body->parameters[i], &n);
    for (size_t i = 0; i < body->n_results; i++)
        demand_whole(&body->results[i], &n);
    for (size_t i = count; i-- > 0;)
        pass_demands(&n, *links[i]);
    for (size_t i = count; i-- > 0;)
        if (!narrow_op(&n, links[i]))
            return false;
    return true;
}
