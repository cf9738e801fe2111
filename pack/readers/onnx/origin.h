#ifndef PACK_READERS_ONNX_ORIGIN_H
#define PACK_READERS_ONNX_ORIGIN_H

#include "pack/readers/onnx_file/decode.h"

/* For messages: "node 7 'conv1' (Conv, net.py:31)", after `outer` unless that is NULL. */
const char *onnx_node_place(struct arena *arena, const Onnx__NodeProto *node, size_t index,
                            const char *outer);

#endif
