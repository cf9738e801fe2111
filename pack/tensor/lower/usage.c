/* Finds, for each value, its last use and whether one fused loop is all that uses it. */
#include "pack/tensor/lower/internal.h"

struct use {
    struct usage *usage;
    const struct region *region;
    size_t position;
    const void *consumer;
    bool is_math, before_math;
    const struct op *view; /* if that is what the use is */
};

static int64_t prefix_read(const struct op *view)
{
    int last = view ? view->map->start.count - 1 : -1;
    if (last < 0 || dims_vary(view->map->start) || dims_vary(view->map->step))
        return INT64_MAX;
    int64_t prefix = view->map->start.at[last] + 1;
    for (int i = 0; i < view->map->axis.count; i++)
        if (view->map->axis.at[i] == last && view->map->step.at[i] > 0)
            prefix += view->map->step.at[i] * (size_most(view->results[0]->type.shape.at[i]) - 1);
    return prefix;
}

static void note_use(struct value **value, void *context)
{
    const struct use *use = context;
    struct usage *usage = &use->usage[(*value)->id];
    if ((*value)->region != use->region)
        return;
    if (usage->last_use < use->position)
        usage->last_use = use->position;
    usage->shared |= !use->consumer || (usage->consumer && usage->consumer != use->consumer);
    usage->consumer = use->consumer;
    usage->n_uses++;
    if (usage->prefix < prefix_read(use->view))
        usage->prefix = prefix_read(use->view);
    usage->feeds_math |= use->is_math;
    usage->before_math |= use->is_math || use->before_math;
}

static struct op *reversed(struct op *op, size_t *count)
{
    struct op *previous = NULL;
    for (*count = 0; op; ++*count) {
        struct op *next = op->next;
        op->next = previous;
        previous = op;
        op = next;
    }
    return previous;
}

void find_usage(struct usage *usage, const struct region *region)
{
    struct use use = {usage, region, .position = SIZE_MAX};
    for (size_t i = 0; i < region->n_results; i++) {
        use.consumer = &region->results[i];
        note_use(&region->results[i], &use);
    }
    struct op *last = reversed(region->first, &use.position);
    for (struct op *op = last; op; op = op->next, use.position--) {
        const struct usage *result = op->n_results ? &usage[op->results[0]->id] : NULL;
        bool fused = result && opcode_is_elementwise(op->code) && !result->shared;
        use.consumer = fused ? result->consumer : op;
        use.is_math = opcode_is_math(op->code) || op->code == OP_POW;
        use.before_math = fused && result->before_math;
        use.view = op->code == OP_VIEW ? op : NULL;
        for (size_t i = 0; i < op->n_operands; i++)
            note_use(&op->operands[i], &use);

        /* What a region uses from outside is computed before it. */
        struct op regions_only = {.n_regions = op->n_regions, .regions = op->regions};
        use.consumer = NULL;
        op_visit_uses(&regions_only, note_use, &use);
        for (size_t r = 0; r < op->n_regions; r++)
            find_usage(usage, op->regions[r]);
    }
    reversed(last, &use.position);
}
