/* The mask kernel, for blocks of rows. A mask has one bit for each row, so one vector operation
 * decides a split for hundreds of rows. */
#include "variants/forest/mask_steps.h"

/* The packer replaces these two if it writes such code. */
__attribute__((weak)) const uint32_t forest_has_straight_exits = false;
__attribute__((weak)) void forest_straight_exits(size_t tree, const void *masks, void *gray_bits)
{
    (void)tree, (void)masks, (void)gray_bits;
}

INLINE void make_masks(const struct block *block, const struct stage *stage)
{
    if (block->count <= 16 * 8)
        make_masks_16(block, stage);
    else if (block->count <= 32 * 8)
        make_masks_32(block, stage);
    else
        make_masks_64(block, stage);
}

/* For consecutive trees, each BLOCK_ROWS after the last. */
INLINE void find_exits(const struct block *block, size_t first, size_t n_trees, uint8_t *exits)
{
    if (forest_has_straight_exits && block->count > 32 * 8) {
        find_straight_exits(block, first, n_trees, exits);
        return;
    }
    const struct mask_tree *trees = table_at(block->tables, block->tables->mask_trees);
    PLAIN_LOOP
    for (size_t i = first; i < first + n_trees; i++, exits += BLOCK_ROWS) {
        if (block->count <= 16 * 8)
            find_exits_16(block, &trees[i], exits);
        else if (block->count <= 32 * 8)
            find_exits_32(block, &trees[i], exits);
        else
            find_exits_64(block, &trees[i], exits);
    }
}

/* The general path, for any kind of tree and leaf. */
static void add_exits(const struct block *block, size_t index, const struct mask_tree *tree,
                      const uint8_t *restrict exits)
{
    const struct forest_tables *tables = block->tables;
    uint32_t *restrict leaves = (uint32_t *)(block->scratch + tables->scratch.leaves);
    uint32_t first_leaf = ((const uint32_t *)table_at(tables, tables->first_leaves))[index];
    size_t count = block->count;
    if (can(tables, CAN_MASK_DEEP) && tree->kind == TOP_PARTIAL) {
        const uint32_t *below = table_at(tables, tree->below);
        PLAIN_LOOP
        for (size_t row = 0; row < count; row++)
            leaves[row] = below[exits[row]];
        walk_block(block, leaves);
    } else {
        uint32_t high_byte = tree->kind == TOP_SYMMETRIC && tree->n_exits > 8 ? 0xff : 0;
        VECTOR_LOOP
        for (size_t row = 0; row < (count + 15) / 16 * 16; row++)
            leaves[row] = first_leaf + exits[row] + ((exits[BLOCK_ROWS + row] & high_byte) << 8);
    }
    add_tree_leaves(block, index, leaves);
}

void mask_block(const struct block *block)
{
    const struct forest_tables *tables = block->tables;
    const struct stage *stage = table_at(tables, tables->stages);
    const struct mask_tree *trees = table_at(tables, tables->mask_trees);
    uint8_t *exits = block->scratch + tables->scratch.exits;
    size_t first = 0;
    for (const struct stage *end = stage + tables->n_stages; stage < end; stage++) {
        make_masks(block, stage);
        const struct run *runs = table_at(tables, stage->runs);
        for (const struct run *run = runs; run < runs + stage->n_runs; run++) {
            if (run->most_leaves && !block->leaf_ids) {
                find_exits(block, first, run->n_trees, exits);
                add_run(block, first, *run, exits);
            } else {
                PLAIN_LOOP
                for (size_t i = first; i < first + run->n_trees; i++) {
                    find_exits(block, i, 1, exits);
                    add_exits(block, i, &trees[i], exits);
                }
            }
            first += run->n_trees;
        }
    }
}
