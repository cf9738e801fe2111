#ifndef PACK_READERS_COMMON_LIMITS_H
#define PACK_READERS_COMMON_LIMITS_H

#include "pack/forest/forest.h"

/* For the counts so far, so that a reader stops at a limit and not where memory ends. */
static inline bool forest_within_limits(int64_t n_trees, int64_t n_nodes, struct error *error)
{
    if (n_trees > FOREST_MAX_TREES)
        return fail(error, "the model has over %d trees, the limit", FOREST_MAX_TREES);
    if (n_nodes > FOREST_MAX_NODES)
        return fail(error, "the model has over %d nodes, the limit", FOREST_MAX_NODES);
    return true;
}

#endif
