/* scikit-learn numbers a column's categories, and its trees test those codes. */
#ifndef PACK_READERS_SKLEARN_CATEGORIES_H
#define PACK_READERS_SKLEARN_CATEGORIES_H

#include "pack/forest/forest.h"
#include "pack/readers/common/members.h"

/* What a row holds for each of a column's codes. */
struct categories {
    size_t count;
    const double *inputs;
};

/* The values of Tree.split_kind. */
enum { SKLEARN_NUMERIC, SKLEARN_BITSET, SKLEARN_HASH };
enum { SKLEARN_BITSET_WORDS = 8 };

/* Gives a split of the last two kinds its set. `words` are its bitset, or begin with its seed. */
bool sklearn_split_on_categories(struct node *node, int32_t kind, const double *words,
                                 struct categories categories, struct arena *scratch,
                                 struct arena *arena);

/* Moves the rounding of rows to float into the thresholds, as categories are not rounded. */
bool sklearn_round_in_thresholds(struct node *node, struct arena *arena);

#endif
