#ifndef VARIANTS_FOREST_SET_SIDE_H
#define VARIANTS_FOREST_SET_SIDE_H

#include "variants/forest/kernels.h"

/* SIDE_LEFT, SIDE_RIGHT or SIDE_NAN. `rounds` is the tables' rounds_input, for a loop to hoist. */
static inline size_t set_side(const struct forest_tables *tables, const struct walk_set *set,
                              double x, bool rounds)
{
    double rounded = rounds ? (float)x : x;
    if (rounded >= 0 && rounded < set->n_bits) {
        const uint8_t *bits = table_at(tables, set->bits);
        uint32_t member = (uint32_t)(int32_t)rounded;
        return bits[member / 8] >> member % 8 & 1;
    }
    if (x != x)
        return SIDE_NAN;
    const double *cuts = table_at(tables, set->cuts);
    size_t below = 0;
    for (size_t left = set->n_cuts; left; left /= 2)
        below += (left - left / 2) * opaque(cuts[below + left / 2] < x);
    return below & 1;
}

#endif
