/* Looks up the leaves of a run of trees and adds them in order. Most of a block's time goes here.
 */
#include "variants/forest/kernels.h"
#include "variants/forest/lookup_digits.h"
#include "variants/forest/lookup_permute.h"

/* Brings exits i and i + 1 into the low bytes. Loads are the limit, so eight come in one. */
INLINE uint64_t next_pair(uint64_t pairs, const uint8_t *exits, size_t i)
{
    if (i % sizeof pairs)
        pairs >>= 16;
    else
        __builtin_memcpy(&pairs, exits + i, sizeof pairs);
    return in_byte_registers(pairs);
}

/* One load and one addition for each row and tree, with the totals of a few rows in registers. */
enum { HELD_ROWS = 16 };
#define DEFINE_ADD_BY_LOADS(sum)                                                                   \
    static void add_by_loads_##sum(const void *const *leaves, size_t n_trees,                      \
                                   const uint8_t *exits, size_t count, sum totals[])               \
    {                                                                                              \
        PLAIN_LOOP                                                                                 \
        for (size_t row = 0; row < count; row += HELD_ROWS, totals += HELD_ROWS) {                 \
            sum total[HELD_ROWS];                                                                  \
            UNROLLED                                                                               \
            for (size_t i = 0; i < HELD_ROWS; i++)                                                 \
                total[i] = totals[i];                                                              \
            PLAIN_LOOP                                                                             \
            for (size_t tree = 0; tree < n_trees; tree++) {                                        \
                const sum *values = leaves[tree];                                                  \
                uint64_t pairs = 0;                                                                \
                UNROLLED                                                                           \
                for (size_t i = 0; i < HELD_ROWS; i += 2) {                                        \
                    pairs = next_pair(pairs, exits + tree * BLOCK_ROWS + row, i);                  \
                    total[i] += values[pairs & 0xff];                                              \
                    total[i + 1] += values[pairs >> 8 & 0xff];                                     \
                }                                                                                  \
            }                                                                                      \
            UNROLLED                                                                               \
            for (size_t i = 0; i < HELD_ROWS; i++)                                                 \
                totals[i] = total[i];                                                              \
        }                                                                                          \
    }
DEFINE_ADD_BY_LOADS(float)
DEFINE_ADD_BY_LOADS(double)

void add_run(const struct block *block, size_t first_tree, struct run run, const uint8_t *exits)
{
    const struct forest_tables *tables = block->tables;
    const struct tree_info *trees = table_at(tables, tables->trees);
    const uint32_t *first_leaves = table_at(tables, tables->first_leaves);
    bool in_float = sums_in_float(tables);
    size_t sum_bytes = in_float ? sizeof(float) : sizeof(double);
    void *totals =
        (char *)block->totals + trees[first_tree].first_output * block->output_step * sum_bytes;
    if (HAS_BYTE_SHUFFLE && can(tables, CAN_ADD_DIGITS) && run.fixed &&
        block->count >= FEWEST_PERMUTED_ROWS) {
        add_digits(tables, run, exits, block->count, totals);
        return;
    }
    const void *leaves[FIXED_RUN_TREES];
    PLAIN_LOOP
    for (size_t i = 0; i < run.n_trees; i++)
        leaves[i] = (const char *)table_at(tables, tables->values) +
                    first_leaves[first_tree + i] * sum_bytes;
    if (HAS_WORD_PERMUTE && add_by_permutes(leaves, run, in_float, exits, block->count, totals))
        return;
    if (in_float)
        add_by_loads_float(leaves, run.n_trees, exits, block->count, totals);
    else
        add_by_loads_double(leaves, run.n_trees, exits, block->count, totals);
}
