/* An ONNX file as protobuf-c structures, and their attributes and tensors as plain arrays. */
#ifndef PACK_READERS_ONNX_DECODE_H
#define PACK_READERS_ONNX_DECODE_H

#include <stdbool.h>
#include <stdint.h>

#include "fatmodel.h"
#include "onnx.pb-c.h"
#include "pack/source.h"

#define ONNX_MAX_FILE_BYTES ((size_t)INT32_MAX) /* protobuf's own limit */
#define ONNX_MAX_TENSOR_BYTES ((size_t)INT32_MAX)
enum { ONNX_MAX_NESTING = 64, ONNX_MAX_MESSAGES = 8000000 };
enum { ONNX_MAX_NODES = 1000000 }; /* in the file, and again after inlining and unrolling */

/* The model lives in the source's arena. It has a graph, and no string in it is NULL: an absent
 * one is "". Other absent members are still NULL. Returns NULL after filling source->error. */
const Onnx__ModelProto *onnx_decode(const struct source *source);
/* The same for a message of any type. */
void *onnx_unpack(const struct source *source, const ProtobufCMessageDescriptor *type,
                  struct bytes bytes);

/* The version imported for a domain ("" or "ai.onnx.ml"), or 0. */
int64_t onnx_opset(const Onnx__ModelProto *model, const char *domain);
bool onnx_same_domain(const char *a, const char *b); /* "ai.onnx" is another name for "" */

/* NULL if absent. A list of another kind than the one you read has a count of 0. */
const Onnx__AttributeProto *onnx_attribute(const Onnx__NodeProto *node, const char *name);
int64_t onnx_int(const Onnx__NodeProto *node, const char *name, int64_t absent);
float onnx_float(const Onnx__NodeProto *node, const char *name, float absent);
bool onnx_bytes_are(ProtobufCBinaryData bytes, const char *text);
/* A copy in the arena. If memory runs out it is "", which is no attribute's legal value. */
const char *onnx_string(struct arena *arena, const Onnx__NodeProto *node, const char *name,
                        const char *absent);

struct onnx_doubles {
    size_t count;
    const double *items;
};

/* The numbers of attribute `name` or `name`_as_tensor, whether floats, integers or a tensor.
 * The count is 0 if neither is present. */
bool onnx_attribute_doubles(const struct source *source, const Onnx__NodeProto *node,
                            const char *name, struct onnx_doubles *out);

/* "float32", "string" and so on, for any value of TensorProto.data_type. */
const char *onnx_type_name(int64_t data_type);
fm_dtype onnx_dtype(int64_t data_type); /* 0 if we have none */

/* The elements, little-endian and in C order, wherever the tensor keeps them. Their number is the
 * product of tensor->dims, none of which is negative. */
bool onnx_tensor_bytes(const struct source *source, const Onnx__TensorProto *tensor,
                       struct bytes *out);
/* The same, converted. 16-bit floats are refused. */
bool onnx_tensor_doubles(const struct source *source, const Onnx__TensorProto *tensor,
                         struct onnx_doubles *out);

#endif
