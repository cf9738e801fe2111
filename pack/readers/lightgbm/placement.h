/* LightGBM's file has a list of labels for each pandas category column, in order, but does not say
 * which columns those were: an ordered one is split as a number, and a plain one can be declared
 * categorical. */
#ifndef PACK_READERS_LIGHTGBM_PLACEMENT_H
#define PACK_READERS_LIGHTGBM_PLACEMENT_H

#include "pack/signature.h"
#include "pack/source.h"

struct columns {
    size_t count;
    struct column *items;
    double *labels_needed; /* to explain the values seen in training; infinite if no list could */
};

/* Which assignments are still possible. */
struct evidence {
    const struct columns *columns;
    size_t n_lists;
    const struct labels *lists;
    bool *allows; /* [column][list], and after the lists whether it can have none */
};

static inline bool *allows(const struct evidence *evidence, size_t column, size_t list)
{
    return &evidence->allows[column * (evidence->n_lists + 1) + list];
}

/* Rules out what --example-rows contradicts. */
bool lightgbm_weigh_examples(const struct source *source, const struct evidence *evidence);

/* Gives columns their labels, and their choice of lists where that is in doubt. */
bool lightgbm_place_lists(const struct source *source, const struct columns *columns,
                          const struct signature *signature);

#endif
