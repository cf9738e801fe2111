/* scikit-learn's pipelines, wrappers and linear models, as the Python package writes them down; see
 * docs/readers.md. */
#ifndef PACK_READERS_PIPELINE_PIPELINE_H
#define PACK_READERS_PIPELINE_PIPELINE_H

#include "pack/forest/forest.h"
#include "pack/source.h"
#include "pack/tensor/model.h"

/* A valid forest over the raw columns, if the steps fold into one. Otherwise `forest` is NULL. */
struct pipeline_model {
    struct forest *forest;
    struct tensor_model graph;
};

bool read_pipeline(const struct source *source, struct pipeline_model *model);

#endif
