/* Loops, branches and calls. */
#include "pack/forest/embed.h"
#include "pack/tensor/lower/internal.h"

static void lower_region(struct lowering *l, const struct region *region, struct block *block,
                         const struct access *parameters)
{
    l->scope = (struct scope){.region = region, .block = block};
    for (size_t i = 0; i < region->n_parameters; i++)
        bind_place(l, region->parameters[i], parameters[i]);
    lower_ops(l, region);
}

/* All at once: the next values may be the present ones in another order. */
static void advance_state(struct lowering *l, const struct region *body, const struct access *state)
{
    struct expr **next = lower_array(l, body->n_results, sizeof(struct expr *));
    for (size_t i = 0; i < body->n_results; i++)
        next[i] = l->exprs[body->results[i]->id];
    for (size_t i = 0; i < body->n_results; i++) {
        if (expr_is_plain(next[i]) && access_equal(next[i]->access, &state[i]))
            continue;
        for (size_t j = i; j < body->n_results; j++)
            if (expr_reads(l, next[j], state[i].buffer, j == i ? &state[i] : NULL))
                next[j] = stored_copy(l, body->results[j]->type, next[j]);
        store_expr(l, body->results[i]->type.shape, state[i], next[i]);
    }
}

void lower_while(struct lowering *l, const struct op *op)
{
    const struct region *condition = op->regions[0], *body = op->regions[1];
    struct access *state = lower_array(l, op->n_results, sizeof *state);
    for (size_t i = 0; i < op->n_results; i++) {
        const struct value *initial = op->operands[i];
        state[i] = *stored_copy(l, initial->type, l->exprs[initial->id])->access;
        state[i].buffer->owner = body;
    }
    struct step step = {STEP_WHILE, .n_blocks = 2, .n_arguments = 1};
    struct access flag = new_place(l, condition->results[0]->type, NO_DIMS);
    step.blocks = lower_array(l, 2, sizeof *step.blocks);
    step.arguments = lower_copy(l, &flag, sizeof flag);
    add_step(l, step);

    struct scope outer = l->scope;
    size_t first_step = l->n_steps + 1;
    lower_region(l, condition, &step.blocks[0], state);
    store_expr(l, NO_DIMS, flag, l->exprs[condition->results[0]->id]);
    lower_region(l, body, &step.blocks[1], state);
    advance_state(l, body, state);
    keep_through_loop(l, first_step);
    l->scope = outer;
    for (size_t i = 0; i < op->n_results; i++) {
        state[i].buffer->owner = outer.region;
        bind_place(l, op->results[i], state[i]);
    }
}

void lower_case(struct lowering *l, const struct op *op)
{
    struct access *places = lower_array(l, op->n_results, sizeof *places);
    for (size_t i = 0; i < op->n_results; i++)
        places[i] = place_for(l, op->results[i], dims_range(0, op->results[i]->type.shape.count));
    struct step step = {STEP_CASE, .n_blocks = op->n_regions, .n_arguments = 1};
    step.blocks = lower_array(l, op->n_regions, sizeof *step.blocks);
    step.arguments = materialise(l, op->operands[0])->access;
    add_step(l, step);

    struct scope outer = l->scope;
    for (size_t r = 0; r < op->n_regions; r++) {
        const struct region *branch = op->regions[r];
        lower_region(l, branch, &step.blocks[r], NULL);
        for (size_t i = 0; i < op->n_results; i++)
            store_expr(l, op->results[i]->type.shape, places[i], l->exprs[branch->results[i]->id]);
    }
    l->scope = outer;
    for (size_t i = 0; i < op->n_results; i++)
        bind_place(l, op->results[i], places[i]);
}

static struct access scratch_argument(struct lowering *l, size_t size)
{
    return (struct access){.buffer = buffer_new(l, IN_SCRATCH, FM_U64, ((int64_t)size + 7) / 8)};
}

static struct access result_place(struct lowering *l, struct value *result)
{
    struct access place = place_for(l, result, dims_range(0, result->type.shape.count));
    bind_place(l, result, place);
    return place;
}

void lower_call(struct lowering *l, const struct op *op)
{
    struct dims batch = op->results[0]->type.shape;
    batch.count = op->call->batch_rank;
    size_t n_tensors = op->n_operands + op->n_results;
    struct step step = {STEP_CALL, .n_arguments = n_tensors + 1, .repeats = dims_product(batch),
                        .call = op->call};
    step.arguments = lower_array(l, step.n_arguments, sizeof *step.arguments);
    for (size_t i = 0; i < n_tensors; i++) {
        struct value *x = i < op->n_operands ? op->operands[i] : op->results[i - op->n_operands];
        step.arguments[i] = i < op->n_operands ? row_major(l, x) : result_place(l, x);
        step.arguments[i].strides[0] =
            dims_product(dims_part(x->type.shape, batch.count, TENSOR_MAX_RANK));
        if (step.length < step.arguments[i].strides[0])
            step.length = step.arguments[i].strides[0];
    }
    step.arguments[n_tensors] = scratch_argument(l, op->call->scratch_size);
    add_step(l, step);
}

struct planned_forest {
    const struct forest *forest;
    struct embedded_forest embedded;
    struct planned_forest *next;
};

/* One plan, for any number of rows, serves all of a program's schedules. */
static struct embedded_forest plan_once(struct lowering *l, const struct forest *forest)
{
    for (const struct planned_forest *known = l->pool->forests; known; known = known->next)
        if (known->forest == forest)
            return known->embedded;
    struct planned_forest planned = {forest, .next = l->pool->forests};
    struct error error;
    if (!forest_embed(forest, INT32_MAX, l->arena, &planned.embedded, &error))
        lower_fail(l, "%s", error.message);
    l->pool->forests = lower_copy(l, &planned, sizeof planned);
    return planned.embedded;
}

void lower_forest(struct lowering *l, const struct op *op)
{
    static const struct forest_call call = {.symbol = FOREST_KERNEL_SYMBOL};
    struct embedded_forest embedded = plan_once(l, op->forest);
    struct bytes table = embedded.tables;
    struct dims shape = op->operands[0]->type.shape;
    struct step step = {STEP_FOREST, .n_arguments = 4, .repeats = shape.at[0],
                        .length = shape.at[1], .forest = &call};
    step.arguments = lower_array(l, step.n_arguments, sizeof *step.arguments);
    step.arguments[0].buffer = constant_buffer(l, FM_U8, (int64_t)table.size, table.data);
    step.arguments[1] = row_major(l, op->operands[0]);
    step.arguments[2] = result_place(l, op->results[0]);
    step.arguments[3] = scratch_argument(l, embedded.scratch_size);
    add_step(l, step);
}
