/* The steps of the mask kernel that work on masks, for the three widths of a mask. */
#ifndef VARIANTS_FOREST_MASK_STEPS_H
#define VARIANTS_FOREST_MASK_STEPS_H

#include "variants/forest/kernels.h"

/* Makes the mask of every condition in the stage. */
typedef void make_masks_step(const struct block *block, const struct stage *stage);
/* Runs the tree's ops, and writes each row's exit. A symmetric tree of more than 8 levels puts the
 * high bytes BLOCK_ROWS further on. */
typedef void find_exits_step(const struct block *block, const struct mask_tree *tree,
                             uint8_t *exits);

STEP make_masks_step make_masks_16, make_masks_32, make_masks_64;
STEP find_exits_step find_exits_16, find_exits_32, find_exits_64;

/* Straight-line code that stands in for the ops of a small forest, on the widest masks. It takes
 * one register's worth of each mask, and writes the bits of the exits' Gray code that are not 0. */
void forest_straight_exits(size_t tree, const void *masks, void *gray_bits);
extern const uint32_t forest_has_straight_exits;
STEP void find_straight_exits(const struct block *block, size_t first_tree, size_t n_trees,
                              uint8_t *exits);

#endif
