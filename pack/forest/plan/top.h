/* Chooses a tree's top: the part that the mask kernel or the scan decides. They cost the same for
 * every split, however few rows reach it, so they take the top of a large tree, and a walk goes on
 * below. */
#ifndef PACK_FOREST_PLAN_TOP_H
#define PACK_FOREST_PLAN_TOP_H

#include "pack/forest/plan/planner.h"

struct top_limits {
    size_t most_exits;
    bool takes_symmetric;
    /* The prices of the top's conditions add up to no more than the budget. */
    size_t budget;
    size_t (*price)(const struct flat_forest *flat, const struct condition *condition);
};

struct top_split {
    uint32_t condition;
    uint16_t low, middle, high; /* exits, as the leaves in struct flat_split */
    uint16_t depth;
};

struct top {
    enum top_kind kind;
    size_t n_splits; /* for a symmetric tree, one for each level, with only its condition */
    struct top_split splits[MAX_EXITS - 1];
    walk_place exits[MAX_EXITS]; /* while it is chosen: a split of the flat forest, or ~leaf */
    double steps_below;          /* that a row is expected to walk */
};

void choose_top(const struct flat_forest *flat, const struct flat_tree *tree,
                const struct top_limits *limits, struct top *top);
/* Parents always come first. This also puts left sides before right ones. */
void sort_splits(struct top *top);

#endif
