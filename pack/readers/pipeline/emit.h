/* Terms as a tensor program. Those of one kind are computed side by side, so that the program's
 * length follows the number of steps and not the number of columns. */
#ifndef PACK_READERS_PIPELINE_EMIT_H
#define PACK_READERS_PIPELINE_EMIT_H

#include "pack/readers/pipeline/term.h"
#include "pack/tensor/builder.h"

struct emitter {
    struct maker *m;
    struct builder *b;
    int64_t batch;
};

/* A float64 matrix with a column for each term. The block of raw rows must have its value. */
struct value *emit_terms(struct emitter e, struct terms terms);

#endif
