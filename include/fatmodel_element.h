/* The one way to read an element of a tensor, and to hold it against an expected one. Clients, the
 * packer and the kernels all use it, so it is freestanding, and free of loops and tables. */
#ifndef FATMODEL_ELEMENT_H
#define FATMODEL_ELEMENT_H

#include <stdbool.h>

#include "fatmodel.h"

#define FM_ELEMENT static inline __attribute__((always_inline, unused))

FM_ELEMENT bool fm_dtype_is_float(fm_dtype dtype)
{
    return dtype >= FM_F16 && dtype <= FM_F64;
}

union fm_element_bits {
    uint32_t bits;
    float value;
};

/* The exponent's bias goes from 15 to 127, and all ones stay all ones: 112 is added once or twice.
 * A subnormal half counts units of 2^-24. */
FM_ELEMENT float fm_decode_f16(uint32_t half)
{
    uint32_t magnitude = half & 0x7fff, sign = (half & 0x8000) << 16;
    uint32_t normal = (magnitude << 13) + (magnitude < 0x7c00 ? 112U << 23 : 224U << 23);
    union fm_element_bits subnormal = {.value = (float)(int32_t)magnitude * 0x1p-24F};
    return (union fm_element_bits){sign | (magnitude < 0x400 ? subnormal.bits : normal)}.value;
}

FM_ELEMENT float fm_decode_bf16(uint32_t half)
{
    return (union fm_element_bits){half << 16}.value;
}

/* Element `index` of an array that is aligned to its type. 64-bit integers are rounded. */
FM_ELEMENT double fm_element_value(fm_dtype dtype, const void *array, ptrdiff_t index)
{
    switch (dtype) {
    case FM_BOOL:
        return ((const uint8_t *)array)[index] != 0;
    case FM_I8:
        return ((const int8_t *)array)[index];
    case FM_I16:
        return ((const int16_t *)array)[index];
    case FM_I32:
        return ((const int32_t *)array)[index];
    case FM_I64:
        return (double)((const int64_t *)array)[index];
    case FM_U8:
        return ((const uint8_t *)array)[index];
    case FM_U16:
        return ((const uint16_t *)array)[index];
    case FM_U32:
        return ((const uint32_t *)array)[index];
    case FM_U64:
        return (double)((const uint64_t *)array)[index];
    case FM_F16:
        return fm_decode_f16(((const uint16_t *)array)[index]);
    case FM_BF16:
        return fm_decode_bf16(((const uint16_t *)array)[index]);
    case FM_F32:
        return ((const float *)array)[index];
    default:
        return ((const double *)array)[index];
    }
}

/* Whether an answer passes a check although its bits differ from the expected ones: any NaN equals
 * any other, and a finite value may be off by atol + rtol * |want| unless both are 0. */
FM_ELEMENT bool fm_floats_agree(double got, double want, double rtol, double atol)
{
    if (__builtin_isnan(got) || __builtin_isnan(want))
        return __builtin_isnan(got) && __builtin_isnan(want);
    return (rtol > 0 || atol > 0) && __builtin_isfinite(want) &&
           __builtin_fabs(got - want) <= atol + rtol * __builtin_fabs(want);
}

#endif
