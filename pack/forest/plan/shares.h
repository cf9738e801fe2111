/* What contributions need to know of each split of a flat forest, from its trees' covers. */
#ifndef PACK_FOREST_PLAN_SHARES_H
#define PACK_FOREST_PLAN_SHARES_H

#include "pack/forest/plan/flat.h"

struct weighing {
    double cover, shares[2]; /* a side's share is its part of the cover */
    double earlier_share;    /* the product of the shares of this feature's edges above */
    uint32_t earlier;        /* 1 + the nearest split above with the same feature, or 0 */
    uint32_t earlier_side;
    uint32_t level;           /* 1 for the root */
    uint32_t n_path_features; /* the distinct ones down to here */
    uint32_t turn;            /* in its tree: left side, right side, and then their parent */
};

/* One for each split; NULL if memory runs out. */
const struct weighing *weigh_splits(const struct flat_forest *flat, struct arena *arena);

/* For ~leaf. */
static inline double leaf_cover(const struct flat_forest *flat, const struct flat_tree *tree,
                                int32_t next)
{
    return tree->source->covers[flat->leaves[~next] - tree->source->nodes];
}

#endif
