/* The leaves of a run in fixed point, cut into digits that vectors look up and add as integers. */
#include <math.h>

#include "pack/forest/plan/planner.h"

static double leaf_value(const struct flat_forest *flat, const struct flat_tree *tree, size_t leaf)
{
    return *flat->leaves[tree->first_leaf + leaf]->values;
}

static double lowest_leaf(const struct flat_forest *flat, const struct flat_tree *tree)
{
    double lowest = INFINITY;
    for (size_t leaf = 0; leaf < tree->n_leaves; leaf++)
        lowest = fmin(lowest, leaf_value(flat, tree, leaf));
    return lowest;
}

static struct digits put_digits(struct planner *planner, const uint64_t *steps, size_t count,
                                unsigned digit_bits)
{
    uint64_t all = 0;
    for (size_t i = 0; i < count; i++)
        all |= steps[i];
    struct buffer table = {0};
    uint32_t n_digits = 0;
    for (unsigned shift = 0; !shift || all >> shift; shift += digit_bits, n_digits++) {
        for (size_t i = 0; i < count; i++) {
            uint64_t digit = steps[i] >> shift & ((UINT64_C(1) << digit_bits) - 1);
            if (digit_bits == 8)
                BUFFER_ADD(&table, uint8_t, (uint8_t)digit);
            else
                BUFFER_ADD(&table, uint32_t, (uint32_t)digit);
        }
    }
    return (struct digits){n_digits, put_buffer(planner, &table)};
}

uint32_t plan_digits(struct planner *planner, size_t first_tree, struct run run)
{
    const struct flat_forest *flat = &planner->flat;
    struct fixed_run fixed = {.step = flat->source->leaf_step};
    size_t width = digits_a_tree(run);
    uint64_t steps[FIXED_RUN_TREES * MOST_FIXED_LEAVES] = {0};
    for (size_t i = 0; i < run.n_trees; i++) {
        const struct flat_tree *tree = &flat->trees[first_tree + i];
        double lowest = lowest_leaf(flat, tree);
        for (size_t leaf = 0; leaf < tree->n_leaves; leaf++)
            steps[i * width + leaf] =
                (uint64_t)((leaf_value(flat, tree, leaf) - lowest) / fixed.step);
        fixed.lowest += lowest;
    }
    fixed.bytes = put_digits(planner, steps, run.n_trees * width, 8);
    fixed.words = put_digits(planner, steps, run.n_trees * width, WORD_DIGIT_BITS);
    planner->header.abilities |= CAN_ADD_DIGITS;
    return put_table(planner, &fixed, sizeof fixed);
}
