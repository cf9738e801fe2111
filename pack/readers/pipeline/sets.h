/* Sets of numbers, and which values of a term's base put the term into one. */
#ifndef PACK_READERS_PIPELINE_SETS_H
#define PACK_READERS_PIPELINE_SETS_H

#include "pack/readers/pipeline/term.h"

/* New ranges go into `arena`, which callers release often. */
struct set_maker {
    struct maker *m;
    struct arena *arena;
};

/* The ranges may be in any order, and are rearranged. */
struct number_set set_of(struct set_maker s, struct range *ranges, size_t count, bool has_nan);
/* What goes left. */
struct number_set set_of_split(struct set_maker s, const struct node *node);
struct number_set set_intersection(struct set_maker s, struct number_set a, struct number_set b);
bool set_is_everything(struct number_set set);

/* The values of term->base for which the term is in the set. */
struct number_set set_before(struct set_maker s, const struct term *term, struct number_set set);

#endif
