/* Recognises indices that only count along axes, as the arange in x[arange(n), i] does. They become
 * part of an index map, which costs nothing to run and shows that rows stay apart. */
#include "pack/tensor/builder/internal.h"
#include "pack/tensor/scalar.h"

enum { MAX_VISITS = 200 }; /* exporters wrap an index in a few dozen ops */

struct tracer {
    struct dims space;
    int visits;
};

static bool trace(struct tracer *t, const struct value *x, struct index_map map, struct ramp *ramp);

static bool is_level(const struct ramp *ramp)
{
    return dims_equal(ramp->steps, dims_repeat(ramp->steps.count, 0));
}

static struct ramp level(const struct tracer *t, int64_t number)
{
    return (struct ramp){number, dims_repeat(t->space.count, 0)};
}

static struct ramp plus_multiple(struct ramp x, int64_t factor, struct ramp y)
{
    x.start = size_add(x.start, size_multiply(factor, y.start));
    for (int i = 0; i < x.steps.count; i++)
        x.steps.at[i] = size_add(x.steps.at[i], size_multiply(factor, y.steps.at[i]));
    return x;
}

bool ramp_is_within(const struct ramp *ramp, struct dims space, int64_t low, int64_t high)
{
    int64_t least = ramp->start, most = ramp->start;
    for (int i = 0; i < space.count; i++) {
        int64_t step = ramp->steps.at[i], last = size_subtract(space.at[i], 1);
        if (size_most(step) > INT32_MAX || size_least(step) < INT32_MIN ||
            (!size_varies(last) && last > INT32_MAX))
            return false;
        least = size_add(least, size_multiply(size_min(step, 0), last));
        most = size_add(most, size_multiply(size_max(step, 0), last));
    }
    return size_never_above(low, least) && size_never_above(most, high);
}

static struct ramp coordinate(const struct tracer *t, const struct index_map *map, int axis)
{
    struct ramp ramp = level(t, map->start.at[axis]);
    for (int i = 0; i < map->axis.count; i++)
        ramp.steps.at[i] = map->axis.at[i] == axis && t->space.at[i] != 1 ? map->step.at[i] : 0;
    return ramp;
}

static bool trace_element(struct tracer *t, const struct value *x, const struct index_map *map,
                          struct ramp *ramp)
{
    int64_t position = 0;
    for (int axis = 0; axis < x->type.shape.count; axis++) {
        struct ramp at = coordinate(t, map, axis);
        if (!is_level(&at) || at.start < 0 || at.start >= x->type.shape.at[axis])
            return false;
        position = position * x->type.shape.at[axis] + at.start;
    }
    fm_dtype dtype = x->type.dtype;
    int64_t element = holds_sizes(x) ? x->op->sizes[position]
                                     : (int64_t)scalar_load(dtype, x->op->contents, position);
    *ramp =
        level(t, size_varies(element) ? element
                                      : (int64_t)scalar_convert(dtype, FM_I64, (scalar)element));
    return holds_sizes(x) || !size_varies(element);
}

static bool trace_part(struct tracer *t, const struct op *op, struct index_map map,
                       struct ramp *ramp)
{
    for (size_t i = 0; i < op->n_operands; i++) {
        int64_t size = op->operands[i]->type.shape.at[op->axis];
        struct ramp at = coordinate(t, &map, op->axis);
        if (ramp_is_within(&at, t->space, 0, size_subtract(size, 1)))
            return trace(t, op->operands[i], map, ramp);
        map.start.at[op->axis] = size_subtract(map.start.at[op->axis], size);
    }
    return false;
}

/* 1 if x - y is never below `margin`, 0 if it always is, and otherwise -1. */
static int exceeds(const struct tracer *t, const struct ramp *x, int64_t margin)
{
    struct ramp difference = plus_multiple(x[0], -1, x[1]);
    if (ramp_is_within(&difference, t->space, margin, TENSOR_MAX_SIZE))
        return 1;
    return ramp_is_within(&difference, t->space, -TENSOR_MAX_SIZE, margin - 1) ? 0 : -1;
}

static bool combine(const struct tracer *t, const struct op *op, const struct ramp *x,
                    struct ramp *ramp)
{
    if (op->code == OP_ADD || op->code == OP_SUB) {
        *ramp = plus_multiple(x[0], op->code == OP_ADD ? 1 : -1, x[1]);
        return true;
    }
    if (op->code == OP_MUL) {
        int which = is_level(&x[1]);
        *ramp = plus_multiple(level(t, 0), x[which].start, x[!which]);
        return is_level(&x[which]);
    }
    if (op->code != OP_COMPARE || op->direction == COMPARE_EQ || op->direction == COMPARE_NE)
        return false;
    int above = exceeds(t, x, op->direction == COMPARE_GT || op->direction == COMPARE_LE);
    *ramp = level(t, above == (op->direction >= COMPARE_GT));
    return above >= 0;
}

static bool trace_op(struct tracer *t, const struct value *x, struct index_map map,
                     struct ramp *ramp)
{
    const struct op *op = x->op;
    struct ramp operands[2];
    switch (op->code) {
    case OP_IOTA:
        *ramp = coordinate(t, &map, op->axis);
        return true;
    case OP_CONSTANT:
    case OP_SIZES:
        return trace_element(t, x, &map, ramp);
    case OP_VIEW:
        return trace(t, op->operands[0], compose_maps(op->map, map), ramp);
    case OP_CONCAT:
        return trace_part(t, op, map, ramp);
    case OP_CONVERT:
        return x->type.dtype != FM_BOOL && trace(t, op->operands[0], map, ramp);
    case OP_SELECT:
        return trace(t, op->operands[0], map, operands) && is_level(operands) &&
               !size_varies(operands->start) &&
               trace(t, op->operands[operands->start ? 1 : 2], map, ramp);
    default:
        return opcode_is_elementwise(op->code) && op->n_operands == 2 &&
               trace(t, op->operands[0], map, &operands[0]) &&
               trace(t, op->operands[1], map, &operands[1]) && combine(t, op, operands, ramp);
    }
}

/* Nothing may wrap round. Blocks of an open batch are too small to. */
static bool trace(struct tracer *t, const struct value *x, struct index_map map, struct ramp *ramp)
{
    fm_dtype dtype = x->type.dtype;
    if (!x->op || ++t->visits > MAX_VISITS ||
        (dtype != FM_I64 && dtype != FM_I32 && dtype != FM_BOOL) || !trace_op(t, x, map, ramp))
        return false;
    struct dims space = t->space;
    for (int i = 0; i < space.count; i++)
        space.at[i] = size_is_open(space.at[i]) ? size_typical(space.at[i]) : space.at[i];
    return size_is_open(ramp->start) || ramp_is_within(ramp, space, INT32_MIN, INT32_MAX);
}

bool find_ramp(const struct value *x, struct ramp *ramp)
{
    struct tracer tracer = {.space = x->type.shape};
    return trace(&tracer, x, identity_map(x->type.shape.count), ramp);
}

static bool keeps_last_axis(const struct index_map *map)
{
    int last = map->start.count - 1;
    return last >= 0 && dims_find(map->axis, last) == map->axis.count - 1 &&
           map->step.at[map->axis.count - 1] == 1 && map->start.at[last] == 0;
}

static struct value *narrow(struct builder *b, struct value *x, int64_t column, int *visits)
{
    struct type type = x->type;
    int last = type.shape.count - 1;
    const struct op *op = ++*visits <= MAX_VISITS && !b->failed ? x->op : NULL;
    type.shape.at[last] = 1;
    if (op && op->code == OP_CONCAT && op->axis == last && !size_varies(x->type.shape.at[last])) {
        struct value *const *part = op->operands;
        for (; column >= (*part)->type.shape.at[last]; part++)
            column -= (*part)->type.shape.at[last];
        return tensor_is_fixed(b, (*part)->type.shape.at[last]) ? narrow(b, *part, column, visits)
                                                                : &b->harmless;
    }
    if (op && op->code == OP_VIEW && keeps_last_axis(op->map))
        return add_view(b, narrow(b, op->operands[0], column, visits), *op->map, type.shape);
    if (!op || !opcode_is_elementwise(op->code))
        return tensor_slice_axis(b, x, last, column, column + 1);
    struct value *operands[3];
    for (size_t i = 0; i < op->n_operands; i++)
        operands[i] = narrow(b, op->operands[i], column, visits);
    return add_simple_op(b,
                         (struct op){op->code, .n_operands = op->n_operands, .operands = operands,
                                     .direction = op->direction},
                         type);
}

struct value *column_alone(struct builder *b, struct value *x, int64_t column)
{
    return narrow(b, x, column, &(int){0});
}
