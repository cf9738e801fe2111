/* Raw integers that reach a forest as they are. Its library may take those straight to float32,
 * where the same values as float64 would stay, or be rounded a second time. */
#ifndef PACK_READERS_PIPELINE_INTEGERS_H
#define PACK_READERS_PIPELINE_INTEGERS_H

#include "pack/readers/pipeline/table.h"

/* If a split's branch could depend on that, refuses the pipeline, or else rows of integers. */
void check_large_integers(struct part p, struct table x, const struct forest *forest);

#endif
