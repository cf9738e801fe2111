/* A forest as one step of a larger program. */
#ifndef PACK_FOREST_EMBED_H
#define PACK_FOREST_EMBED_H

#include "pack/base/bytes.h"
#include "pack/forest/forest.h"

/* A function of the kernel library "forest", of type predict_body. It takes `tables` as its
 * data and writes forest_width() doubles a row. */
#define FOREST_KERNEL_SYMBOL "fm_forest_predict"

struct embedded_forest {
    struct bytes tables; /* to be placed at a multiple of 64 bytes */
    size_t scratch_size;
};

/* Plans a valid forest for calls of at most max_rows rows. The tables live in the arena. */
bool forest_embed(const struct forest *forest, size_t max_rows, struct arena *arena,
                  struct embedded_forest *embedded, struct error *error);

#endif
