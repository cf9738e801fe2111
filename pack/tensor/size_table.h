/* How size.c gets a code for a form. */
#ifndef PACK_TENSOR_SIZE_TABLE_H
#define PACK_TENSOR_SIZE_TABLE_H

#include "pack/tensor/size.h"

#define SIZE_INVALID (INT64_C(0x2a5c3b) << 40)

/* The form's unused bytes are zero. Gives a plain number if it can have only one value. */
int64_t size_intern(const struct size_form *form);
int64_t floor_quotient(int64_t a, int64_t b); /* 0 if b is below 1 */

#endif
