/* Raw integers that reach a forest as they are. Its library may take those straight to float32,
 * where the same values as float64 would stay, or be rounded a second time. */
#ifndef PACK_READERS_PIPELINE_INTEGERS_H
#define PACK_READERS_PIPELINE_INTEGERS_H

#include "pack/readers/pipeline/table.h"

/* Whether the example rows show that the forest gets an array of integers, and rounds it. */
bool is_rounded_as_integers(struct part p, struct table x, const struct forest *forest);
/* Refuses a split whose branch could depend on a type that is unknown, or that rows cannot keep. */
void check_large_integers(struct part p, struct table x, const struct forest *forest);

#endif
