/* The steps of the mask kernel that work on masks, for the three widths of a mask. */
#ifndef VARIANTS_FOREST_MASK_STEPS_H
#define VARIANTS_FOREST_MASK_STEPS_H

#include "variants/forest/kernels.h"

/* Makes the mask of every condition in the stage. */
typedef void make_masks_step(const struct block *block, const struct stage *stage);
/* Runs the tree's ops, and writes each row's exit. A symmetric tree of more than 8 levels puts the
 * high bytes BLOCK_ROWS further on. */
typedef void find_exits_step(const struct block *block, const struct mask_tree *tree, uint8_t *exits);

STEP make_masks_step make_masks_16, make_masks_32, make_masks_64;
STEP find_exits_step find_exits_16, find_exits_32, find_exits_64;

#endif
