/* Masks of 512 rows. */
#define MASK_BYTES 64
#include "variants/forest/mask_steps_template.h"

void find_straight_exits(const struct block *block, size_t first_tree, size_t n_trees,
                         uint8_t *exits)
{
    const piece *masks = (const piece *)(block->scratch + block->tables->scratch.masks);
    PLAIN_LOOP
    for (size_t part = 0; part < PIECES; part++) {
        PLAIN_LOOP
        for (size_t i = 0; i < n_trees; i++) {
            piece bits[8] = {{0}};
            forest_straight_exits(first_tree + i, masks + part, bits);
            store_gray_coded(bits, (piece *)(exits + i * BLOCK_ROWS) + part);
        }
    }
}
