/* Plans how a stage makes one mask for each of its conditions. */
#ifndef PACK_FOREST_PLAN_STAGE_MASKS_H
#define PACK_FOREST_PLAN_STAGE_MASKS_H

#include "pack/forest/plan/planner.h"

/* The conditions of the stage in hand. Arrays are by condition or by cut of the whole forest. */
struct stage_masks {
    uint32_t stage;                        /* counted from 1 */
    uint32_t *condition_stage, *cut_stage; /* the last stage that used each */
    uint16_t *condition_mask, *cut_mask;
    uint32_t *conditions, *cuts; /* lists */
    size_t n_conditions, n_cuts;
    size_t most_masks; /* that these can need */
};

bool stage_masks_start(struct planner *planner, struct stage_masks *masks);
/* A bound on what one more condition adds to most_masks. */
size_t most_masks_of(const struct flat_forest *flat, const struct condition *condition);
void stage_masks_add(const struct flat_forest *flat, struct stage_masks *masks, uint32_t condition);
/* Fills in the stage's binners and derived masks, and condition_mask. Then starts a new stage. */
void stage_masks_finish(struct planner *planner, struct stage_masks *masks, struct stage *stage,
                        struct mask_cost *cost);

#endif
