/* Rounds a forest's leaves to multiples of a power of two. Every sum of such leaves is exact, so
 * kernels may add them as integers and in any order, and still all give the same bits. */
#ifndef PACK_FOREST_FIXED_POINT_H
#define PACK_FOREST_FIXED_POINT_H

#include "pack/forest/forest.h"

#define ERROR_BOUND_FORMAT "%.3g"

struct fixed_point {
    const char *obstacle; /* why the forest stays exact; NULL if it does not */
    double bound;         /* no raw score moves by more */
    int bits;             /* of the largest difference between two leaves of a tree, in steps */
};

/* Takes the largest step whose bound is within the tolerance, and replaces the forest's trees by
 * rounded copies. If there is no such step, the forest is unchanged. False if memory runs out. */
bool round_to_fixed_point(struct forest *forest, double tolerance, struct arena *arena,
                          struct fixed_point *result);

#endif
