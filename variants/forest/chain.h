/* Adds one row's leaves. Each addition waits for the last one of its output, unless the leaves are
 * in fixed point. */
#ifndef VARIANTS_FOREST_CHAIN_H
#define VARIANTS_FOREST_CHAIN_H

#include "variants/forest/kernels.h"

#define DEFINE_ADD_CHAIN(sum)                                                                      \
    INLINE void add_chain_##sum(sum total[], const sum *values, const uint32_t *leaves,            \
                                size_t count, bool regroups)                                       \
    {                                                                                              \
        sum chain = *total;                                                                        \
        PLAIN_LOOP                                                                                 \
        for (; count >= 4; count -= 4, leaves += 4) {                                              \
            sum a = values[leaves[0]], b = values[leaves[1]];                                      \
            sum c = values[leaves[2]], d = values[leaves[3]];                                      \
            chain = regroups ? chain + ((a + b) + (c + d)) : chain + a + b + c + d;                \
        }                                                                                          \
        PLAIN_LOOP                                                                                 \
        for (size_t i = 0; i < count; i++)                                                         \
            chain += values[leaves[i]];                                                            \
        *total = chain;                                                                            \
    }                                                                                              \
    /* The chains of several outputs with `count` trees each, side by side. */                     \
    INLINE void add_chains_##sum(sum totals[], const sum *values, const uint32_t *leaves,          \
                                 size_t count)                                                     \
    {                                                                                              \
        sum chains[MOST_CHAINS];                                                                   \
        UNROLLED                                                                                   \
        for (size_t j = 0; j < MOST_CHAINS; j++)                                                   \
            chains[j] = totals[j];                                                                 \
        PLAIN_LOOP                                                                                 \
        for (size_t i = 0; i < count; i++) {                                                       \
            UNROLLED                                                                               \
            for (size_t j = 0; j < MOST_CHAINS; j++)                                               \
                chains[j] += values[leaves[j * count + i]];                                        \
        }                                                                                          \
        UNROLLED                                                                                   \
        for (size_t j = 0; j < MOST_CHAINS; j++)                                                   \
            totals[j] = chains[j];                                                                 \
    }
DEFINE_ADD_CHAIN(float)
DEFINE_ADD_CHAIN(double)

/* How many trees to give add_row_leaves() at a time, if the caller finds `fewest` at once. With
 * few, the processor finds the next leaves while it adds; with many, outputs go side by side. */
INLINE size_t trees_at_a_time(const struct forest_tables *tables, size_t fewest)
{
    return can(tables, CAN_ADD_SIDE_BY_SIDE) ? tables->lanes : fewest;
}

/* The total of a forest with one output, held in a register between calls of add_row_leaves(). */
struct held_total {
    float narrow;
    double wide;
};

INLINE bool holds_total(const struct block *block)
{
    return outputs_of(block->tables) == 1 && has_plain_leaves(block);
}

INLINE struct held_total hold_total(const struct block *block, size_t row)
{
    if (sums_in_float(block->tables))
        return (struct held_total){.narrow = ((const float *)block->totals)[row]};
    return (struct held_total){.wide = ((const double *)block->totals)[row]};
}

INLINE void release_total(const struct block *block, size_t row, struct held_total total)
{
    if (holds_total(block) && sums_in_float(block->tables))
        ((float *)block->totals)[row] = total.narrow;
    else if (holds_total(block))
        ((double *)block->totals)[row] = total.wide;
}

INLINE void add_row_leaves(const struct block *block, size_t row, size_t first_tree, size_t n_trees,
                           const uint32_t *leaves, struct held_total *total)
{
    const struct forest_tables *tables = block->tables;
    if (!has_plain_leaves(block)) {
        add_any_row_leaves(block, row, first_tree, n_trees, leaves);
        return;
    }
    const struct tree_info *trees = table_at(tables, tables->trees);
    const void *values = table_at(tables, tables->values);
    bool regroups = can(tables, CAN_REGROUP);
    if (holds_total(block)) {
        if (sums_in_float(tables))
            add_chain_float(&total->narrow, values, leaves, n_trees, regroups);
        else
            add_chain_double(&total->wide, values, leaves, n_trees, regroups);
        return;
    }
    for (size_t done = 0, count; done < n_trees; done += count) {
        const struct tree_info *tree = &trees[first_tree + done];
        size_t place = row * block->row_step + tree->first_output;
        count = at_most(tree->output_end - first_tree, n_trees) - done;
        if (can(tables, CAN_ADD_SIDE_BY_SIDE) && count == tables->trees_an_output &&
            done + MOST_CHAINS * count <= n_trees) {
            if (sums_in_float(tables))
                add_chains_float((float *)block->totals + place, values, leaves + done, count);
            else
                add_chains_double((double *)block->totals + place, values, leaves + done, count);
            count *= MOST_CHAINS;
        } else if (sums_in_float(tables))
            add_chain_float((float *)block->totals + place, values, leaves + done, count, regroups);
        else
            add_chain_double((double *)block->totals + place, values, leaves + done, count,
                             regroups);
    }
}

#endif
