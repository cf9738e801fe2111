/* Text that comes from the rows. A tensor of it holds positions in a list of labels, in which NULL
 * stands for any text that the graph never names. So an encoder is a table over that list. */
#ifndef PACK_READERS_ONNX_TEXT_H
#define PACK_READERS_ONNX_TEXT_H

#include "pack/readers/onnx/lower.h"

/* Each element of their outputs is one of input 0. */
#define ONNX_MOVING_OPS                                                                            \
    "ArrayFeatureExtractor Cast Flatten Gather Identity Reshape Slice Split Squeeze Transpose "    \
    "Unsqueeze"

struct onnx_keys {
    size_t count;
    const ProtobufCBinaryData *at;
};

/* The strings of an attribute, be it a list or a tensor. */
struct onnx_keys onnx_attribute_texts(const Onnx__NodeProto *node, const char *name);
/* The texts that an encoder tests its input for; none for another op. */
struct onnx_keys onnx_text_keys(const Onnx__NodeProto *node);

/* The code of the label that a missing value stands for, or else the count of labels. */
size_t onnx_gap_code(const struct labels *labels);
/* From the codes that a row holds for these columns. */
struct operand onnx_text_input(struct onnx_reader *reader, struct value *codes,
                               const struct column *columns, size_t count);
bool onnx_is_from_rows(const struct labels *labels);

/* Turns text operands into numbers, if the op can then go on as it does with those. An encoder gets
 * positions among its keys, or their count. Returns the labels of the op's results, or NULL. */
const struct labels *onnx_prepare_text(struct call *c);

#endif
