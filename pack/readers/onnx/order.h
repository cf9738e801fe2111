#ifndef PACK_READERS_ONNX_ORDER_H
#define PACK_READERS_ONNX_ORDER_H

#include "pack/readers/onnx/lower.h"

/* The nodes' positions, in the file's order except that each follows those that make its inputs.
 * ONNX asks for such an order, but ONNX Runtime does not, and its float16 converter leaves another.
 * NULL after an error. */
const size_t *onnx_node_order(struct onnx_reader *reader, const struct scope *scope, size_t count,
                              Onnx__NodeProto *const *nodes);

#endif
