#include "pack/tensor/passes/rows.h"

static const char mixes[] = "mixes the rows of the batch";
static const char counts[] = "depends on the number of rows, or on a row's position";

static bool refuse(struct rows *r, const char *cause)
{
    r->cause = cause;
    return false;
}

static bool merge(struct rows *r, struct row_axis *into, struct row_axis other)
{
    if (!other.value)
        return true;
    if (into->value &&
        (into->axis != other.axis || (into->run && other.run && into->run != other.run)))
        return refuse(r, mixes);
    if (!into->value || !into->run)
        *into = other;
    return true;
}

static bool merge_values(struct rows *r, struct row_axis *into, size_t count,
                         struct value *const *values)
{
    for (size_t i = 0; i < count; i++)
        if (!merge(r, into, r->axes[values[i]->id]))
            return false;
    return true;
}

static bool holds_count(const struct rows *r, size_t n, const int64_t *sizes)
{
    for (size_t i = 0; i < n; i++)
        if (size_slots(sizes[i]) & size_slots(r->count))
            return true;
    return false;
}

/* Records a value's rows. With a symbolic count, its shape must bear them out. */
static bool settle(struct rows *r, struct value *value, struct row_axis rows, bool may_start)
{
    struct dims shape = value->type.shape;
    for (int i = 0; i < shape.count; i++) {
        int64_t share, rest;
        if (!holds_count(r, 1, &shape.at[i]))
            continue;
        if (!rows.value && !may_start)
            return refuse(r, counts);
        if ((rows.value && rows.axis != i) || !size_split(shape.at[i], r->count, &share, &rest) ||
            rest != 0)
            return refuse(r, mixes);
        if (!rows.value)
            rows = (struct row_axis){value, i, .run = share == 1};
        rows.share = share;
    }
    rows.value = rows.value ? value : NULL;
    r->axes[value->id] = rows;
    return true;
}

/* The one axis of the index space that runs along the whole of the tensor's axis, or -1. */
static int axis_along(const struct index_map *map, struct dims space, struct dims tensor, int axis)
{
    int found = dims_find(map->axis, axis);
    for (int i = found + 1; i < map->axis.count; i++)
        if (map->axis.at[i] == axis)
            return -1;
    return found >= 0 && map->step.at[found] == 1 && space.at[found] == tensor.at[axis] &&
                   dims_find(map->shifted, axis) < 0
               ? found
               : -1;
}

static bool through_gather(struct rows *r, const struct op *op, struct row_axis *rows)
{
    const struct value *x = op->operands[0];
    *rows = r->axes[x->id];
    if (rows->value)
        rows->axis = axis_along(op->map, op->results[0]->type.shape, x->type.shape, rows->axis);
    return rows->axis < 0 ? refuse(r, mixes)
                          : merge_values(r, rows, op->n_operands - 1, op->operands + 1);
}

static bool through_scatter(struct rows *r, const struct op *op, struct row_axis *rows)
{
    size_t count = op->n_results;
    if (!merge_values(r, rows, op->n_operands - count, op->operands + count))
        return false;
    if (rows->value) {
        int axis = (int)op->map->axis.at[rows->axis];
        if (axis < 0 || axis_along(op->map, op->operands[count]->type.shape,
                                   op->results[0]->type.shape, axis) < 0)
            return refuse(r, mixes);
        rows->axis = axis;
    } else if (size_varies(r->count) && r->axes[op->operands[0]->id].value) {
        return refuse(r, counts);
    }
    return merge_values(r, rows, count, op->operands);
}

static bool through_reshape(struct rows *r, const struct op *op, struct row_axis *rows)
{
    *rows = r->axes[op->operands[0]->id];
    if (!rows->value)
        return true;
    struct dims from = op->operands[0]->type.shape, to = op->results[0]->type.shape;
    int64_t run = rows->run ? rows->run : size_divide(from.at[rows->axis], r->count);
    run = size_multiply(run, dims_product(dims_part(from, rows->axis + 1, from.count)));
    for (int i = to.count - 1; i >= 0 && run != 0 && to.at[i] != 0;
         run = size_divide(run, to.at[i--])) {
        if (size_divides(size_multiply(run, r->count), to.at[i])) {
            *rows = (struct row_axis){rows->value, i, .run = run};
            return true;
        }
        if (!size_divides(to.at[i], run))
            break;
    }
    return refuse(r, mixes);
}

/* For the ops whose operands and results have the rows on one axis: may it be this one? */
static bool keeps_apart(const struct op *op, int axis)
{
    struct dims result = op->results[0]->type.shape;
    switch (op->code) {
    case OP_PAD:
        return result.at[axis] == op->operands[0]->type.shape.at[axis];
    case OP_CONCAT:
        return axis != op->axis;
    case OP_WORDS:
    case OP_SORT:
    case OP_FOREST:
        return axis < result.count - 1;
    case OP_CALL:
        return axis < op->call->batch_rank;
    default:
        return axis < result.count;
    }
}

static bool follow_region(struct rows *r, const struct region *region);

/* A state may gain rows from the body, so this repeats until nothing changes. */
static bool follow_while(struct rows *r, const struct op *op)
{
    const struct region *condition = op->regions[0], *body = op->regions[1];
    for (size_t i = 0; i < op->n_results; i++)
        if (!settle(r, op->results[i], r->axes[op->operands[i]->id], false))
            return false;
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = 0; i < op->n_results; i++) {
            settle(r, condition->parameters[i], r->axes[op->results[i]->id], false);
            settle(r, body->parameters[i], r->axes[op->results[i]->id], false);
        }
        if (!follow_region(r, condition) || !follow_region(r, body))
            return false;
        r->place = op->place;
        for (size_t i = 0; i < op->n_results; i++) {
            struct row_axis before = r->axes[op->results[i]->id], after = before;
            if (!merge(r, &after, r->axes[body->results[i]->id]) ||
                !settle(r, op->results[i], after, false))
                return false;
            changed |= !before.value != !after.value || before.run != after.run;
        }
    }
    return true;
}

static bool follow_case(struct rows *r, const struct op *op)
{
    for (size_t i = 0; i < op->n_results; i++) {
        struct row_axis rows = {0};
        for (size_t k = 0; k < op->n_regions; k++)
            if (!merge(r, &rows, r->axes[op->regions[k]->results[i]->id]))
                return false;
        if (!settle(r, op->results[i], rows, false))
            return false;
    }
    return true;
}

static bool follow_operands(struct rows *r, const struct op *op, struct row_axis *rows)
{
    switch (op->code) {
    case OP_VIEW:
    case OP_GATHER:
        return through_gather(r, op, rows);
    case OP_SCATTER:
        return through_scatter(r, op, rows);
    case OP_RESHAPE:
        return through_reshape(r, op, rows);
    default:
        return merge_values(r, rows, op->n_operands, op->operands) &&
               (!rows->value || keeps_apart(op, rows->axis) || refuse(r, mixes));
    }
}

static bool uses_count(const struct rows *r, const struct op *op)
{
    if (op->code == OP_SIZES)
        return holds_count(r, (size_t)type_elements(op->results[0]->type), op->sizes);
    return op->code >= OP_VIEW && op->code <= OP_PAD &&
           (holds_count(r, (size_t)op->map->start.count, op->map->start.at) ||
            holds_count(r, (size_t)op->map->step.count, op->map->step.at));
}

static bool follow_op(struct rows *r, const struct op *op)
{
    r->place = op->place;
    if (--r->budget < 0)
        return refuse(r, "nests loops too deeply to follow the rows");
    if (uses_count(r, op))
        return refuse(r, counts);
    if (op->code == OP_WHILE)
        return follow_while(r, op);
    for (size_t k = 0; k < op->n_regions; k++)
        if (!follow_region(r, op->regions[k]))
            return false;
    r->place = op->place;
    if (op->code == OP_CASE)
        return follow_case(r, op);
    struct row_axis rows = {0};
    if (!follow_operands(r, op, &rows))
        return false;
    for (size_t i = 0; i < op->n_results; i++)
        if (!settle(r, op->results[i], rows, op->code == OP_VIEW || op->code == OP_IOTA))
            return false;
    struct row_axis made = r->axes[op->results[0]->id];
    if (rows.value || !made.value)
        return true;
    return (op->code == OP_IOTA ? op->axis != made.axis : op->map->axis.at[made.axis] < 0) ||
           refuse(r, counts);
}

static bool follow_region(struct rows *r, const struct region *region)
{
    for (const struct op *op = region->first; op; op = op->next)
        if (!follow_op(r, op))
            return false;
    return true;
}

bool find_rows(const struct graph *graph, struct rows *r)
{
    const struct region *body = graph->body;
    r->n_values = graph->n_values;
    r->budget = 16 * (int64_t)graph->n_values;
    r->place = "an input";
    for (size_t i = 0; i < body->n_parameters; i++) {
        struct value *input = body->parameters[i];
        bool leads = input->type.shape.count > 0 && input->type.shape.at[0] == r->count;
        if (!settle(r, input, (struct row_axis){leads ? input : NULL, 0, .run = 1}, false))
            return refuse(r, "has the batch elsewhere than as its first size");
    }
    if (!follow_region(r, body))
        return false;
    r->place = "an output";
    for (size_t i = 0; i < body->n_results; i++) {
        struct row_axis rows = r->axes[body->results[i]->id];
        if (rows.value && (rows.axis != 0 || rows.value->type.shape.at[0] != r->count))
            return refuse(r, "has the batch elsewhere than as its first size");
    }
    return true;
}

void resize_rows(const struct rows *rows, int64_t count)
{
    for (size_t i = 0; i < rows->n_values; i++) {
        struct row_axis axis = rows->axes[i];
        if (axis.value && axis.share)
            axis.value->type.shape.at[axis.axis] = size_multiply(axis.share, count);
    }
}
