#include "variants/tensor/elements.h"

#include "fatmodel_element.h"
#include "variants/math/bits.h"
#include "variants/tensor/multiply_add.h"

float fm_from_f16(uint32_t half)
{
    return fm_decode_f16(half);
}

float fm_from_bf16(uint32_t half)
{
    return fm_decode_bf16(half);
}

uint32_t fm_to_f16(float x)
{
    uint32_t magnitude = fm_bitsf(x) & 0x7fffffff, sign = fm_bitsf(x) >> 16 & 0x8000;
    uint32_t normal = (magnitude - (112U << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
    /* Next to 0.5, a float's last bit is worth the least subnormal half. */
    uint32_t subnormal = fm_bitsf(__builtin_fabsf(x) + 0.5f) - fm_bitsf(0.5f);
    uint32_t half = magnitude < 113U << 23 ? subnormal : normal < 0x7c00 ? normal : 0x7c00;
    return x != x ? 0x7e00 : sign | half;
}

uint32_t fm_to_bf16(float x)
{
    uint32_t bits = fm_bitsf(x);
    return x != x ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

float fm_narrow_to_odd(double x)
{
    float nearest = (float)x;
    double size = __builtin_fabs(x), rounded = __builtin_fabsf(nearest);
    return fm_from_bitsf((fm_bitsf(nearest) - (rounded > size)) |
                         (uint32_t)__builtin_islessgreater(rounded, size));
}

float fm_multiply_add(float x, float y, float z)
{
    return exact_multiply_add(x, y, z);
}

uint64_t fm_unsigned_power(uint64_t base, uint64_t exponent)
{
    uint64_t power = 1;
    for (; exponent; exponent >>= 1, base *= base)
        power *= exponent & 1 ? base : 1;
    return power;
}

int64_t fm_signed_power(int64_t base, int64_t exponent)
{
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    return (int64_t)fm_unsigned_power((uint64_t)base, (uint64_t)exponent);
}
