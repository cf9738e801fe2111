/* One element at pack time, held as its bits, zero-extended. */
#ifndef PACK_TENSOR_SCALAR_H
#define PACK_TENSOR_SCALAR_H

#include "pack/tensor/ir.h"

typedef uint64_t scalar;

scalar scalar_load(fm_dtype dtype, const void *elements, int64_t position);
void scalar_store(fm_dtype dtype, void *elements, int64_t position, scalar x);
scalar scalar_convert(fm_dtype from, fm_dtype to, scalar x);
scalar scalar_from_double(fm_dtype dtype, double number);
double scalar_to_double(fm_dtype dtype, scalar x);
void scalar_print(fm_dtype dtype, scalar x, FILE *out);

/* An element-wise op on operands of one dtype. It gives the bits that generated code does. */
scalar scalar_apply(enum opcode code, fm_dtype dtype, scalar x, scalar y);
bool scalar_compare(enum comparison direction, fm_dtype dtype, scalar x, scalar y);
/* Any element-wise op but a select, with a result of this dtype. */
scalar scalar_of_op(const struct op *op, fm_dtype dtype, scalar x, scalar y);
/* One step of a dot: sum + x * y, fused for f32. */
scalar scalar_multiply_add(fm_dtype dtype, scalar sum, scalar x, scalar y);
scalar scalar_add_byte_products(scalar sum, scalar unsigned_word, scalar signed_word);

#endif
