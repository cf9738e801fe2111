#ifndef PACK_READERS_ONNX_OPS_WINDOW_H
#define PACK_READERS_ONNX_OPS_WINDOW_H

#include "pack/readers/onnx/lower.h"

#define CONV_ATTRIBUTES "auto_pad dilations group kernel_shape pads strides"

/* As the node's attributes say. */
struct value *onnx_convolve_integers(struct call *c, struct quantized x, struct quantized kernel);

#endif
