/* Labels that a model knows by a hash alone, for the rows library, the packer and the kernels.
 *
 * The hash is CatBoost's: the low 32 bits of CityHash64 in its first version, of 2011. The releases
 * of CityHash that distributions carry give other values. An integer is hashed as its digits. */
#ifndef FATMODEL_LABEL_HASH_H
#define FATMODEL_LABEL_HASH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The algorithm's odd multipliers. */
#define FM_CITY_0 UINT64_C(0xc3a5c85c97cb3127)
#define FM_CITY_1 UINT64_C(0xb492b66fbe98f273)
#define FM_CITY_2 UINT64_C(0x9ae16a3b2f90404f)
#define FM_CITY_3 UINT64_C(0xc949d7c7509e6557)
#define FM_CITY_PAIR UINT64_C(0x9ddfea08eb382d69)

static inline uint64_t fm_city_word(const unsigned char *at)
{
    uint64_t word;
    __builtin_memcpy(&word, at, sizeof word);
    return word;
}

static inline uint64_t fm_city_half(const unsigned char *at)
{
    uint32_t half;
    __builtin_memcpy(&half, at, sizeof half);
    return half;
}

/* To the right, by 1 to 63 bits. */
static inline uint64_t fm_city_turn(uint64_t x, size_t bits)
{
    return x >> bits | x << (64 - bits);
}

static inline uint64_t fm_city_fold(uint64_t x)
{
    return x ^ x >> 47;
}

static inline uint64_t fm_city_pair(uint64_t first, uint64_t second)
{
    uint64_t mixed = fm_city_fold((first ^ second) * FM_CITY_PAIR);
    return fm_city_fold((second ^ mixed) * FM_CITY_PAIR) * FM_CITY_PAIR;
}

static inline uint64_t fm_city_up_to_32(const unsigned char *text, size_t length)
{
    if (length == 0)
        return FM_CITY_2;
    const unsigned char *end = text + length;
    if (length < 4) {
        uint64_t front = text[0] + 256U * text[length / 2], back = length + 4 * (uint64_t)end[-1];
        return fm_city_fold(front * FM_CITY_2 ^ back * FM_CITY_3) * FM_CITY_2;
    }
    if (length <= 8)
        return fm_city_pair(length + 8 * fm_city_half(text), fm_city_half(end - 4));
    uint64_t first = fm_city_word(text), last = fm_city_word(end - 8);
    if (length <= 16)
        return fm_city_pair(first, fm_city_turn(last + length, length)) ^ last;
    uint64_t second = fm_city_word(text + 8), next_to_last = fm_city_word(end - 16) * FM_CITY_0;
    first *= FM_CITY_1;
    last *= FM_CITY_2;
    return fm_city_pair(fm_city_turn(first - second, 43) + fm_city_turn(last, 30) + next_to_last,
                        first + fm_city_turn(second ^ FM_CITY_3, 20) - last + length);
}

struct fm_city_lanes {
    uint64_t sum, mix;
};

/* 32 bytes of a text of 33 to 64. */
static inline struct fm_city_lanes fm_city_side(const unsigned char *at, uint64_t seed)
{
    uint64_t one = seed + fm_city_word(at), two = one + fm_city_word(at + 8);
    uint64_t three = two + fm_city_word(at + 16), last = fm_city_word(at + 24);
    return (struct fm_city_lanes){three + last, fm_city_turn(one + last, 52) +
                                                    fm_city_turn(one, 37) + fm_city_turn(two, 7) +
                                                    fm_city_turn(three, 31)};
}

static inline uint64_t fm_city_up_to_64(const unsigned char *text, size_t length)
{
    const unsigned char *end = text + length;
    struct fm_city_lanes front = fm_city_side(text, (length + fm_city_word(end - 16)) * FM_CITY_0);
    struct fm_city_lanes back = fm_city_side(end - 32, fm_city_word(text + 16));
    uint64_t crossed = (front.sum + back.mix) * FM_CITY_2 + (back.sum + front.mix) * FM_CITY_0;
    return fm_city_fold(fm_city_fold(crossed) * FM_CITY_0 + front.mix) * FM_CITY_2;
}

/* 32 bytes of a longer text. */
static inline struct fm_city_lanes fm_city_absorb(const unsigned char *at, uint64_t sum,
                                                  uint64_t mix)
{
    uint64_t one = sum + fm_city_word(at), last = fm_city_word(at + 24);
    uint64_t three = one + fm_city_word(at + 8) + fm_city_word(at + 16);
    return (struct fm_city_lanes){three + last, fm_city_turn(mix + one + last, 21) +
                                                    fm_city_turn(three, 44) + one};
}

/* The last 64 bytes seed the state, which then takes in the text from its start, 64 at a time. */
static inline uint64_t fm_city_long(const unsigned char *text, size_t length)
{
    const unsigned char *end = text + length;
    uint64_t steady = fm_city_word(end - 16) ^ FM_CITY_1;
    struct fm_city_lanes low = fm_city_absorb(end - 64, length, steady);
    struct fm_city_lanes high = fm_city_absorb(end - 32, length * FM_CITY_1, FM_CITY_0);
    uint64_t resting = (fm_city_word(end - 56) ^ FM_CITY_0) + fm_city_fold(low.mix) * FM_CITY_1;
    uint64_t active = fm_city_turn(resting + fm_city_word(text), 39) * FM_CITY_1;
    steady = fm_city_turn(steady, 33) * FM_CITY_1;
    for (; end - text > 64; text += 64) {
        uint64_t stirred = fm_city_turn(active + steady + low.sum + fm_city_word(text + 16), 37);
        steady = fm_city_turn(steady + low.mix + fm_city_word(text + 48), 42) * FM_CITY_1 ^ low.sum;
        active = fm_city_turn(resting ^ high.sum, 33);
        resting = stirred * FM_CITY_1 ^ high.mix;
        low = fm_city_absorb(text, low.mix * FM_CITY_1, resting + high.sum);
        high = fm_city_absorb(text + 32, active + high.mix, steady);
    }
    return fm_city_pair(fm_city_pair(low.sum, high.sum) + fm_city_fold(steady) * FM_CITY_1 +
                            resting,
                        fm_city_pair(low.mix, high.mix) + active);
}

static inline uint32_t fm_hash_text(const char *text, size_t length)
{
    const unsigned char *bytes = (const unsigned char *)text;
    if (length <= 32)
        return (uint32_t)fm_city_up_to_32(bytes, length);
    return (uint32_t)(length <= 64 ? fm_city_up_to_64(bytes, length) : fm_city_long(bytes, length));
}

/* A 32-bit processor would call a library to divide, so it takes 16 bits at a time. */
static inline uint64_t fm_tenth(uint64_t x)
{
    if (sizeof(size_t) == sizeof x)
        return (size_t)x / 10;
    uint64_t tenth = 0;
    uint32_t rest = 0;
    for (int i = 0; i < 4; i++, x <<= 16) {
        rest = rest % 10 << 16 | (uint32_t)(x >> 48);
        tenth = tenth << 16 | rest / 10;
    }
    return tenth;
}

static inline uint32_t fm_hash_integer(uint64_t magnitude, bool is_negative)
{
    unsigned char text[32], *end = text + sizeof text, *start = end;
    do {
        uint64_t tenth = fm_tenth(magnitude);
        *--start = (unsigned char)('0' + magnitude - 10 * tenth);
        magnitude = tenth;
    } while (magnitude);
    if (is_negative)
        *--start = '-';
    return (uint32_t)fm_city_up_to_32(start, (size_t)(end - start));
}

/* In a row, a hash is the low half of a double with this high half. That is about 2e77, so it is no
 * integer label, and it turns into infinity rather than another label if it is cut to a float. */
enum { FM_HASH_MARK = 0x50000000 };

static inline double fm_value_of_hash(uint32_t hash)
{
    uint64_t bits = (uint64_t)FM_HASH_MARK << 32 | hash;
    double value;
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
}

/* A row may also hold an integer label as itself, below 2^53. False for any other value. */
static inline bool fm_hash_of_value(double value, uint32_t *hash)
{
    enum { FRACTION_BITS = 52, EXPONENT_BIAS = 1023 };
    uint64_t bits;
    __builtin_memcpy(&bits, &value, sizeof bits);
    *hash = (uint32_t)bits;
    if (bits >> 32 == FM_HASH_MARK)
        return true;
    uint64_t exponent = (bits << 1 >> (FRACTION_BITS + 1)) - EXPONENT_BIAS, magnitude = 0;
    if (bits << 1) {
        uint64_t digits = bits << 11 | UINT64_C(1) << 63;
        if (exponent > FRACTION_BITS || digits << (exponent + 1))
            return false;
        magnitude = digits >> (63 - exponent);
    }
    *hash = fm_hash_integer(magnitude, magnitude && bits >> 63);
    return true;
}

#endif
