/* The tables that every kernel shares: trees, leaves, and where the totals start. */
#include "pack/forest/plan/planner.h"

static void plan_trees(struct planner *planner)
{
    const struct flat_forest *flat = &planner->flat;
    struct buffer trees = {0}, first_leaves = {0};
    uint32_t first_value = 0, output_end = 0;
    for (size_t i = 0; i < flat->n_trees; i++) {
        const struct tree *tree = flat->trees[i].source;
        while (output_end < flat->n_trees &&
               flat->trees[output_end].source->first_output == tree->first_output)
            output_end++;
        BUFFER_ADD(&trees, struct tree_info, .position = (uint32_t)(tree - flat->source->trees),
                   .first_output = (uint32_t)tree->first_output,
                   .n_values = (uint32_t)tree->n_values, .output_end = output_end,
                   .first_value = first_value, .is_linear = tree->linear != NULL);
        BUFFER_ADD(&first_leaves, uint32_t, flat->trees[i].first_leaf);
        first_value += flat->trees[i].n_leaves * (uint32_t)tree->n_values;
    }
    /* The reach kernel decodes whole chunks. */
    for (size_t i = 0; i < REACH_CHUNK_BYTES; i++)
        BUFFER_ADD(&first_leaves, uint32_t, 0);
    planner->header.trees = put_buffer(planner, &trees);
    planner->header.first_leaves = put_buffer(planner, &first_leaves);
}

static void add_value(struct buffer *values, const struct forest *forest, double value)
{
    if (forest->sums_in_float)
        BUFFER_ADD(values, float, (float)value);
    else
        BUFFER_ADD(values, double, value);
}

static void plan_values(struct planner *planner)
{
    const struct flat_forest *flat = &planner->flat;
    struct buffer values = {0}, ids = {0};
    for (const struct flat_tree *tree = flat->trees; tree < flat->trees + flat->n_trees; tree++) {
        for (size_t i = 0; i < tree->n_leaves; i++) {
            const struct node *leaf = flat->leaves[tree->first_leaf + i];
            for (int32_t j = 0; j < tree->source->n_values; j++)
                add_value(&values, flat->source, leaf->values[j]);
            BUFFER_ADD(&ids, int32_t, leaf->leaf_id);
        }
    }
    for (size_t i = 0; i < VALUE_PADDING; i++)
        add_value(&values, flat->source, 0);
    planner->header.values = put_buffer(planner, &values);
    planner->header.leaf_ids = put_buffer(planner, &ids);
}

static void plan_linear_leaves(struct planner *planner)
{
    const struct flat_forest *flat = &planner->flat;
    struct buffer leaves = {0}, terms = {0};
    for (const struct flat_tree *tree = flat->trees; tree < flat->trees + flat->n_trees; tree++) {
        for (size_t i = 0; i < tree->n_leaves; i++) {
            struct linear_leaf leaf = {0};
            if (tree->source->linear)
                leaf =
                    tree->source->linear[flat->leaves[tree->first_leaf + i] - tree->source->nodes];
            BUFFER_ADD(&leaves, struct linear_info, leaf.constant,
                       (uint32_t)(terms.size / sizeof(struct term_info)), (uint32_t)leaf.n_terms);
            for (int32_t j = 0; j < leaf.n_terms; j++)
                BUFFER_ADD(&terms, struct term_info, leaf.terms[j].coefficient,
                           (uint64_t)leaf.terms[j].feature);
        }
    }
    planner->header.linear = put_buffer(planner, &leaves);
    planner->header.terms = put_buffer(planner, &terms);
}

/* 0 unless every output has as many. */
static uint32_t trees_an_output(const struct flat_forest *flat)
{
    size_t each = flat->n_trees / (size_t)flat->source->n_outputs;
    for (size_t i = 0; i < flat->n_trees; i++)
        if (!each || (size_t)flat->trees[i].source->first_output != i / each)
            return 0;
    return (uint32_t)each;
}

static bool has_one_plain_total(const struct forest *forest)
{
    enum transform_kind kind = forest->transform;
    return forest->n_outputs == 1 && forest->raw_divisor == 1 && forest->scale == 1 &&
           !forest->bias && forest->divisor == 1 &&
           (kind == TRANSFORM_NONE || kind == TRANSFORM_EXP || kind == TRANSFORM_SIGMOID ||
            kind == TRANSFORM_CAPPED_SIGMOID);
}

void plan_leaves(struct planner *planner)
{
    const struct forest *forest = planner->flat.source;
    struct buffer initial = {0};
    for (int32_t i = 0; i < forest->n_outputs; i++)
        BUFFER_ADD(&initial, double, forest->initial ? forest->initial[i] : 0);
    planner->header.initial = put_buffer(planner, &initial);
    if (forest->bias)
        planner->header.bias =
            put_table(planner, forest->bias, (size_t)forest->n_outputs * sizeof(double));
    plan_trees(planner);
    plan_values(planner);
    if (planner->flat.has_linear_leaves)
        plan_linear_leaves(planner);

    planner->header.abilities |= forest->sums_in_float ? CAN_SUM_FLOAT : CAN_SUM_DOUBLE;
    planner->header.trees_an_output = trees_an_output(&planner->flat);
    if (forest->n_outputs >= MOST_CHAINS && planner->header.trees_an_output &&
        planner->header.trees_an_output <= BLOCK_ROWS / MOST_CHAINS)
        planner->header.abilities |= CAN_ADD_SIDE_BY_SIDE;
    if (forest->leaf_step)
        planner->header.abilities |= CAN_REGROUP;
    if (forest->n_outputs > 1)
        planner->header.abilities |= CAN_MANY_OUTPUTS;
    if (planner->flat.has_vector_leaves)
        planner->header.abilities |= CAN_VECTOR_LEAVES;
    if (planner->flat.has_linear_leaves || forest->aggregate != AGGREGATE_SUM)
        planner->header.abilities |= CAN_SPECIAL_LEAVES;
    else if (has_one_plain_total(forest))
        planner->header.abilities |= CAN_SCORE_LONE_ROWS;
}
