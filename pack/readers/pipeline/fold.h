/* Moves splits and limits back through the steps that take one column at a time. */
#ifndef PACK_READERS_PIPELINE_FOLD_H
#define PACK_READERS_PIPELINE_FOLD_H

#include "pack/readers/pipeline/term.h"

/* Where that ends: at a raw column, or at a term that depends on several. */
struct term *anchor_of(struct term *term);

/* Notes that the library raises unless the term is in the set. An anchor that so gets its first
 * domain is added to `limited`. */
void limit_term(struct maker *m, struct term *term, struct number_set allowed,
                struct terms *limited);

/* Not if it has linear leaves or derived features, which need the values themselves. */
bool can_fold(const struct forest *forest);

/* The terms that the block's forest reads once it is folded, each once. */
struct terms forest_anchors(struct maker *m, const struct block *block);

/* The block's forest, with the same nodes in the same places, as one over `features`. Those include
 * its anchors. It has no columns. */
struct forest *fold_forest(struct maker *m, const struct block *block, struct terms features);

#endif
