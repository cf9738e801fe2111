/* Turns a forest into the tables of its kernels, choosing among them by the forest's shape. */
#ifndef PACK_FOREST_PLAN_PLAN_H
#define PACK_FOREST_PLAN_PLAN_H

#include "pack/base/bytes.h"
#include "pack/forest/forest.h"

struct plan_options {
    size_t max_rows;    /* in one call; 0 for any number */
    bool small_scratch; /* walk only, a few trees at a time */
    bool contributions;
    /* Overrule the cost model, so that tests reach every kernel with any forest. */
    enum row_kernel { ROW_CHEAPEST, ROW_REACH, ROW_SCAN, ROW_WALK } row_kernel;
    uint32_t min_mask_rows;
};

/* A tree's top as straight.c compiles it. Parents come first, and left sides before right ones. */
struct straight_tree {
    size_t n_splits;
    const struct straight_split {
        uint16_t mask, low, middle, high; /* the last three are exits */
    } *splits;
    bool is_symmetric; /* then there is a split for each level, with only its mask */
};

struct forest_plan {
    struct bytes tables;
    size_t scratch_size;
    uint32_t abilities, transforms;
    size_t n_leaves;
    size_t n_straight_trees; /* all, or 0 if the forest is too large for that */
    const struct straight_tree *straight_trees;
    bool contributions;
};

bool plan_forest(const struct forest *forest, const struct plan_options *options,
                 struct arena *arena, struct forest_plan *plan, struct error *error);

#endif
