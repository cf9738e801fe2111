/* Floats that are known to be scaled integers, as DequantizeLinear makes them. An op that can do so
 * works on the integers instead, and the floats are then dropped as unused. */
#ifndef PACK_READERS_ONNX_SCALED_H
#define PACK_READERS_ONNX_SCALED_H

#include "pack/readers/onnx/lower.h"

/* The scale is f32. It and the zero point broadcast to the integers. */
struct scaled {
    struct quantized q;
    struct value *scale;
    bool is_product; /* the integers are its i32 sums */
};

struct value *onnx_dequantize(struct call *c, struct scaled x); /* as f32 */
/* Rounds, adds the zero point if there is one, and saturates. */
struct value *onnx_round_to(struct builder *b, struct value *x, struct value *zero, fm_dtype dtype);
/* QuantizeLinear, in the precision of the scale's type. */
struct value *onnx_quantize(struct call *c, struct value *x, struct value *scale,
                            struct value *zero, fm_dtype dtype);

/* DynamicQuantizeLinear: to u8, over the range of all of x. */
struct scaled onnx_quantize_dynamically(struct builder *b, struct value *x);

/* The two factors of a product that is exact in i32, and the scale of its result. */
struct scaled_product {
    struct quantized x, weights;
    struct value *scale; /* a scalar, or a vector with a number for each output */
    int64_t terms;       /* in one sum */
};
/* Whether x and the weights are such factors. The weights' outputs lie along `axis`; -1 for none.
 */
bool onnx_find_product(struct call *c, const struct value *x, const struct value *weights, int axis,
                       int64_t terms, struct scaled_product *product);
/* The product's floats, whose outputs lie along `axis`, plus a bias that broadcasts to them or is
 * NULL. */
struct value *onnx_scale_product(struct call *c, const struct scaled_product *product,
                                 struct value *sums, int axis, struct value *bias);
/* along_axis(), for a bias that may be scaled. */
struct value *onnx_along_axis(struct call *c, struct value *vector, int axis, int rank);

/* Lowers the node, also on its input's integers if it only picks or moves elements. */
void onnx_lower_keeping_scale(struct call *c, const struct onnx_op *op);

#endif
