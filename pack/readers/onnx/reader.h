/* Reads any ONNX graph into the tensor IR. */
#ifndef PACK_READERS_ONNX_READER_H
#define PACK_READERS_ONNX_READER_H

#include "pack/source.h"
#include "pack/tensor/model.h"

/* Settles the inputs' shapes. The nodes are read, and may be refused, when the model is built.
 * The model lives in the source's arena and keeps a pointer to the source. */
bool read_onnx(const struct source *source, struct tensor_model *model);

#endif
