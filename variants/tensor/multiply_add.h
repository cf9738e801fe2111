#ifndef VARIANTS_TENSOR_MULTIPLY_ADD_H
#define VARIANTS_TENSOR_MULTIPLY_ADD_H

#include "variants/math/bits.h"

/* x * y + z, rounded once, for doubles that hold floats. The product is exact. The sum is rounded
 * to odd, by the sign of its error, and a double so rounded keeps all that rounding to a float
 * depends on (Boldo and Melquiond). */
static inline float exact_multiply_add(double x, double y, double z)
{
    double product = x * y, sum = product + z, part = sum - product;
    double error = (product - (sum - part)) + (z - part);
    uint64_t inexact = __builtin_fabs(error) > 0;
    uint64_t too_large = (fm_bits(error) ^ fm_bits(sum)) >> 63 & inexact;
    return (float)fm_from_bits((fm_bits(sum) - too_large) | inexact);
}

#endif
