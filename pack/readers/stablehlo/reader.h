/* StableHLO text, as JAX and TensorFlow print it. */
#ifndef PACK_READERS_STABLEHLO_READER_H
#define PACK_READERS_STABLEHLO_READER_H

#include "pack/source.h"
#include "pack/tensor/model.h"

/* The model lives in the source's arena and keeps a pointer to the source. */
bool read_stablehlo(const struct source *source, struct tensor_model *model);

#endif
