#include "pack/tensor/evaluate.h"

#include <string.h>

#include "pack/tensor/scalar.h"

struct slot {
    void *contents; /* NULL for a constant or a view, which are read through their op */
    enum { UNSEEN, READY, UNKNOWABLE } state;
};

static bool run_op(struct evaluator *e, const struct op *op);

static bool spend(struct evaluator *e, int64_t steps)
{
    e->budget = steps < e->budget ? e->budget - steps : -1;
    return e->budget >= 0;
}

static int64_t position_of(struct dims index, struct dims shape)
{
    int64_t position = 0;
    for (int i = 0; i < shape.count; i++)
        position = position * shape.at[i] + index.at[i];
    return position;
}

static struct dims index_at(int64_t position, struct dims shape)
{
    struct dims index = {.count = shape.count};
    for (int i = shape.count - 1; i >= 0; i--) {
        index.at[i] = position % shape.at[i];
        position /= shape.at[i];
    }
    return index;
}

static struct dims map_position(const struct index_map *map, int64_t position, struct dims shape)
{
    struct dims from = index_at(position, shape), to = map->start;
    for (int i = 0; i < from.count; i++)
        if (map->axis.at[i] >= 0)
            to.at[map->axis.at[i]] += from.at[i] * map->step.at[i];
    return to;
}

static bool is_alias(const struct op *op)
{
    return op->code == OP_VIEW || op->code == OP_RESHAPE || op->code == OP_BARRIER;
}

static scalar get(const struct evaluator *e, const struct value *value, int64_t position)
{
    for (; value->op && is_alias(value->op); value = value->op->operands[0])
        if (value->op->code == OP_VIEW)
            position = position_of(map_position(value->op->map, position, value->type.shape),
                                   value->op->operands[0]->type.shape);
    bool constant = value->op && value->op->code == OP_CONSTANT;
    return scalar_load(value->type.dtype,
                       constant ? value->op->contents : e->slots[value->id].contents, position);
}

static void set(struct evaluator *e, const struct value *value, int64_t position, scalar x)
{
    scalar_store(value->type.dtype, e->slots[value->id].contents, position, x);
}

static bool reserve(struct evaluator *e, const struct value *value, void **memory)
{
    if (!spend(e, type_elements(value->type)))
        return false;
    if (!*memory)
        *memory = arena_array(e->arena, (size_t)type_bytes(value->type) + 1, 1);
    return *memory;
}

static bool reserve_all(struct evaluator *e, size_t count, struct value *const *values)
{
    for (size_t i = 0; i < count; i++)
        if (!reserve(e, values[i], &e->slots[values[i]->id].contents))
            return false;
    return true;
}

static void copy(const struct evaluator *e, const struct value *value, void *to)
{
    for (int64_t i = 0, count = type_elements(value->type); i < count; i++)
        scalar_store(value->type.dtype, to, i, get(e, value, i));
}

static void assign(struct evaluator *e, size_t count, struct value *const *to,
                   struct value *const *from)
{
    for (size_t i = 0; i < count; i++)
        copy(e, from[i], e->slots[to[i]->id].contents);
}

static bool run_region(struct evaluator *e, const struct region *region)
{
    for (const struct op *op = region->first; op; op = op->next)
        if (!run_op(e, op))
            return false;
    return spend(e, 1);
}

static scalar gathered_position(const struct evaluator *e, const struct op *op, int64_t position,
                                struct dims shape)
{
    const struct index_map *map = op->map;
    struct value *const *shifts = op->operands + op->n_operands - map->shifted.count;
    struct dims index = map_position(map, position, shape);
    for (int i = 0; i < map->shifted.count; i++)
        index.at[map->shifted.at[i]] += (int64_t)get(e, shifts[i], position);
    return (scalar)position_of(index, op->operands[0]->type.shape);
}

static scalar concat_element(const struct evaluator *e, const struct op *op, int64_t position)
{
    struct dims index = index_at(position, op->results[0]->type.shape);
    struct value *const *part = op->operands;
    for (; index.at[op->axis] >= (*part)->type.shape.at[op->axis]; part++)
        index.at[op->axis] -= (*part)->type.shape.at[op->axis];
    return get(e, *part, position_of(index, (*part)->type.shape));
}

static scalar word_element(const struct evaluator *e, const struct op *op, int64_t position)
{
    const struct value *x = op->operands[0];
    int64_t length = x->type.shape.at[x->type.shape.count - 1],
            words = divide_up(length, WORD_BYTES);
    int64_t row = position / words * length, first = position % words * WORD_BYTES;
    scalar word = 0;
    for (int64_t i = 0; i < WORD_BYTES && first + i < length; i++)
        word |= get(e, x, row + first + i) << 8 * i;
    return word;
}

static scalar element(const struct evaluator *e, const struct op *op, int64_t position)
{
    struct type type = op->results[0]->type;
    if (op->code == OP_IOTA)
        return scalar_convert(FM_I64, type.dtype,
                              (scalar)index_at(position, type.shape).at[op->axis]);
    if (op->code == OP_CONCAT)
        return concat_element(e, op, position);
    if (op->code == OP_WORDS)
        return word_element(e, op, position);
    if (op->code == OP_GATHER)
        return get(e, op->operands[0], (int64_t)gathered_position(e, op, position, type.shape));
    scalar x = get(e, op->operands[0], position);
    if (op->code == OP_SELECT)
        return get(e, op->operands[x ? 1 : 2], position);
    return scalar_of_op(op, type.dtype, x,
                        op->n_operands > 1 ? get(e, op->operands[1], position) : 0);
}

static void run_pad(struct evaluator *e, const struct op *op)
{
    const struct value *x = op->operands[0], *result = op->results[0];
    for (int64_t i = 0; i < type_elements(result->type); i++)
        set(e, result, i, get(e, op->operands[1], 0));
    for (int64_t i = 0; i < type_elements(x->type); i++)
        set(e, result, position_of(map_position(op->map, i, x->type.shape), result->type.shape),
            get(e, x, i));
}

/* Combines the elements of `xs` at one position into those of the op's results at another. */
static bool combine(struct evaluator *e, const struct op *op, int64_t to, struct value *const *xs,
                    int64_t from)
{
    if (op_is_byte_dot(op)) {
        int side = xs[1]->type.dtype == FM_U32;
        set(e, op->results[0], to,
            scalar_add_byte_products(get(e, op->results[0], to), get(e, xs[side], from),
                                     get(e, xs[!side], from)));
        return true;
    }
    if (op->code == OP_DOT) {
        const struct value *sum = op->results[0];
        set(e, sum, to,
            scalar_multiply_add(sum->type.dtype, get(e, sum, to), get(e, xs[0], from),
                                get(e, xs[1], from)));
        return true;
    }
    const struct region *region = op->regions[0];
    for (size_t i = 0; i < op->n_results; i++) {
        set(e, region->parameters[i], 0, get(e, op->results[i], to));
        set(e, region->parameters[op->n_results + i], 0, get(e, xs[i], from));
    }
    if (!run_region(e, region))
        return false;
    for (size_t i = 0; i < op->n_results; i++)
        set(e, op->results[i], to, get(e, region->results[i], 0));
    return true;
}

static bool reduce_run(struct evaluator *e, const struct op *op, int64_t to, int64_t from,
                       int64_t end, int64_t step)
{
    for (size_t i = 0; i < op->n_results; i++)
        set(e, op->results[i], to,
            op->code == OP_DOT ? 0 : get(e, op->operands[op->n_results + i], 0));
    for (; from < end; from += step)
        if (!combine(e, op, to, op->operands, from))
            return false;
    return true;
}

static bool run_reduce(struct evaluator *e, const struct op *op)
{
    const struct value *result = op->results[0];
    struct type type = op->operands[0]->type;
    int64_t count = type_elements(result->type), total = type_elements(type);
    int64_t width = op->reduction.tree ? type.shape.at[type.shape.count - 1] : 1;
    if (!spend(e, total))
        return false;
    for (int64_t i = 0; i < count; i++) {
        scalar partial[TENSOR_MAX_TREE] = {0};
        int64_t length = total / count;
        for (int64_t lane = 0; lane < width; lane++) {
            if (!reduce_run(e, op, i, i * length + lane, (i + 1) * length, width))
                return false;
            partial[lane] = get(e, result, i);
        }
        for (int64_t half = width / 2; half > 0; half /= 2)
            for (int64_t lane = 0; lane < half; lane++)
                partial[lane] = scalar_apply(op->reduction.fold, result->type.dtype, partial[lane],
                                             partial[lane + half]);
        set(e, result, i, partial[0]);
    }
    return true;
}

static bool run_scatter(struct evaluator *e, const struct op *op)
{
    struct value *const *updates = op->operands + op->n_results;
    const struct value *valid = updates[op->n_results];
    if (!spend(e, type_elements(valid->type)))
        return false;
    assign(e, op->n_results, op->results, op->operands);
    for (int64_t i = 0; i < type_elements(valid->type); i++)
        if (get(e, valid, i) &&
            !combine(e, op, (int64_t)gathered_position(e, op, i, valid->type.shape), updates, i))
            return false;
    return true;
}

/* By insertion, which is stable. */
static bool run_sort(struct evaluator *e, const struct op *op)
{
    const struct region *less = op->regions[0];
    struct type type = op->results[0]->type;
    assign(e, op->n_results, op->results, op->operands);
    for (int64_t i = 0; i < type_elements(type); i++) {
        for (int64_t at = i; at % type.shape.at[type.shape.count - 1] > 0; at--) {
            for (size_t k = 0; k < 2 * op->n_results; k++)
                set(e, less->parameters[k], 0, get(e, op->results[k / 2], at - (int64_t)(k % 2)));
            if (!run_region(e, less))
                return false;
            if (!get(e, less->results[0], 0))
                break;
            for (size_t k = 0; k < 2 * op->n_results; k++)
                set(e, op->results[k / 2], at - 1 + (int64_t)(k % 2),
                    get(e, less->parameters[k], 0));
        }
    }
    return true;
}

static bool run_while(struct evaluator *e, const struct op *op)
{
    const struct region *condition = op->regions[0], *body = op->regions[1];
    assign(e, op->n_results, op->results, op->operands);
    for (;;) {
        assign(e, op->n_results, condition->parameters, op->results);
        if (!run_region(e, condition))
            return false;
        if (!get(e, condition->results[0], 0))
            return true;
        assign(e, op->n_results, body->parameters, op->results);
        if (!run_region(e, body) || !reserve_all(e, op->n_results, op->results))
            return false;
        assign(e, op->n_results, op->results, body->results);
    }
}

static bool run_case(struct evaluator *e, const struct op *op)
{
    scalar index = get(e, op->operands[0], 0);
    const struct region *branch = op->regions[index < op->n_regions ? index : op->n_regions - 1];
    if (!run_region(e, branch))
        return false;
    assign(e, op->n_results, op->results, branch->results);
    return true;
}

static bool needs_sizes(const struct op *op)
{
    bool needs = op->code == OP_SIZES;
    for (size_t i = 0; i < op->n_results; i++)
        needs |= dims_vary(op->results[i]->type.shape);
    if (op->code >= OP_VIEW && op->code <= OP_PAD)
        needs |= dims_vary(op->map->start) || dims_vary(op->map->step);
    return needs;
}

static bool run_op(struct evaluator *e, const struct op *op)
{
    if (needs_sizes(op))
        return false;
    if (op->code == OP_CONSTANT || is_alias(op))
        return spend(e, 1);
    if (op->code == OP_CALL || op->code == OP_FOREST || !reserve_all(e, op->n_results, op->results))
        return false;
    for (size_t r = 0; r < op->n_regions; r++)
        if (!reserve_all(e, op->regions[r]->n_parameters, op->regions[r]->parameters))
            return false;
    switch (op->code) {
    case OP_PAD:
        run_pad(e, op);
        return true;
    case OP_SCATTER:
        return run_scatter(e, op);
    case OP_REDUCE:
    case OP_DOT:
        return run_reduce(e, op);
    case OP_SORT:
        return run_sort(e, op);
    case OP_WHILE:
        return run_while(e, op);
    case OP_CASE:
        return run_case(e, op);
    default:
        for (int64_t i = 0, count = type_elements(op->results[0]->type); i < count; i++)
            set(e, op->results[0], i, element(e, op, i));
        return true;
    }
}

/* The search for what an op still waits for. */
struct wait {
    const struct evaluator *evaluator;
    int depth;
    struct value *value;
};

static void find_unready(struct value **use, void *context)
{
    struct wait *wait = context;
    if (!wait->value && (*use)->region->depth <= wait->depth &&
        wait->evaluator->slots[(*use)->id].state != READY)
        wait->value = *use;
}

/* Depth first, on a stack of its own, since a chain of ops may be very long. */
static bool run_ancestors(struct evaluator *e, struct value *value, struct value **stack)
{
    size_t height = 0;
    stack[height++] = value;
    while (height > 0) {
        struct value *top = stack[height - 1];
        if (!top->op || needs_sizes(top->op) || e->slots[top->id].state == UNKNOWABLE) {
            while (height > 0)
                e->slots[stack[--height]->id].state = UNKNOWABLE;
            return false;
        }
        struct wait wait = {e, top->region->depth, NULL};
        op_visit_uses(top->op, find_unready, &wait);
        if (wait.value) {
            stack[height++] = wait.value;
            continue;
        }
        if (!run_op(e, top->op))
            return false;
        for (size_t i = 0; i < top->op->n_results; i++)
            e->slots[top->op->results[i]->id].state = READY;
        height--;
    }
    return true;
}

static bool make_room(struct evaluator *e, size_t n_values)
{
    if (n_values <= e->n_slots)
        return true;
    struct slot *slots = arena_array(e->arena, 2 * n_values, sizeof *slots);
    e->stack = arena_array(e->arena, 2 * n_values, sizeof(struct value *));
    if (!slots || !e->stack)
        return false;
    if (e->slots)
        memcpy(slots, e->slots, e->n_slots * sizeof *slots);
    e->slots = slots;
    e->n_slots = 2 * n_values;
    return true;
}

const void *evaluate(struct evaluator *e, const struct graph *graph, struct value *value,
                     int64_t budget)
{
    while (value->op && is_alias(value->op) && value->op->code != OP_VIEW)
        value = value->op->operands[0];
    if (value->op && value->op->code == OP_CONSTANT)
        return value->op->contents;
    e->budget = budget;
    if (!make_room(e, graph->n_values))
        return NULL;
    struct slot *slot = &e->slots[value->id];
    if (slot->state != READY && !run_ancestors(e, value, e->stack))
        return NULL;
    if (!slot->contents) {
        if (!reserve(e, value, &slot->contents))
            return NULL;
        copy(e, value, slot->contents);
    }
    return slot->contents;
}
