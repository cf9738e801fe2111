/* Fields that onnx.proto gained after Debian 12's copy. protobuf-c makes such a field a member if
 * the system's schema has it, and leaves it as bytes if not. These functions read it either way. */
#ifndef PACK_READERS_ONNX_FILE_NEWER_H
#define PACK_READERS_ONNX_FILE_NEWER_H

#include "pack/readers/onnx_file/decode.h"

/* Whether the reader knows what this field means, or that it cannot change an answer. */
bool onnx_knows_field(const ProtobufCMessageDescriptor *type, uint64_t number);

/* What tells functions of one name apart. Empty for most. */
struct bytes onnx_node_overload(const Onnx__NodeProto *node);
struct bytes onnx_function_overload(const Onnx__FunctionProto *function);

/* Bytes that hold the value of the node's i-th metadata entry. `data` is NULL past the last. */
struct bytes onnx_node_metadata(const Onnx__NodeProto *node, size_t i);

/* The function's default attributes, as those of a node. NULL after filling source->error. */
const Onnx__NodeProto *onnx_function_defaults(const struct source *source,
                                              const Onnx__FunctionProto *function);

#endif
