#include "dispatch/support/decimal.h"

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef unsigned __int128 uint128;

enum {
    MAX_FIVES = 27,        /* 5^27 is the last power below 2^63 */
    MAX_WORD_DIGITS = 19,  /* always fit 64 bits */
    MAX_EXACT_DIGITS = 15, /* always fit a float64 */
    MAX_EXACT_TENS = 22,   /* 10^22 is the last power that does */
    PRINTED_DIGITS = 17,
};

#define EACH_BYTE UINT64_C(0x0101010101010101)
#define TEN_TO_THE_16 UINT64_C(10000000000000000)
#define POWER(p) {(p), (uint64_t)(((uint128)1 << 126) / ((p) << __builtin_clzll(p)))}
#define FOUR_POWERS(p) POWER(p), POWER(5 * (p)), POWER(25 * (p)), POWER(125 * (p))

static const struct {
    uint64_t value;
    uint64_t inverse; /* 2^126 over the value, once that is shifted up to fill 64 bits */
} powers_of_five[MAX_FIVES + 1] = {
    FOUR_POWERS(1ULL),
    FOUR_POWERS(625ULL),
    FOUR_POWERS(390625ULL),
    FOUR_POWERS(244140625ULL),
    FOUR_POWERS(152587890625ULL),
    FOUR_POWERS(95367431640625ULL),
    FOUR_POWERS(59604644775390625ULL),
};

/* A table, since a branch on the sign is mispredicted half of the time. */
static const double signs[] = {1, -1};

static double power_of_two(int exponent)
{
    uint64_t bits = (uint64_t)(exponent + 1023) << 52;
    double value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

/* Appends a run of digits to *number, which may wrap, and returns the run's end. */
static const char *take_digits(const char *at, const char *end, uint64_t *number)
{
    uint64_t sum = *number;
    for (; at < end && is_digit(*at); at++)
        sum = sum * 10 + (uint64_t)(*at - '0');
    *number = sum;
    return at;
}

/* Whether the text is an exponent such as e-3. */
static bool read_exponent(const char *at, const char *end, int64_t *exponent)
{
    if ((*at != 'e' && *at != 'E') || ++at == end)
        return false;
    bool is_negative = *at == '-';
    at += is_negative || *at == '+';
    const char *first = at;
    int64_t size = 0;
    for (; at < end && is_digit(*at); at++)
        if (size < INT64_MAX / 100) /* beyond what any count of digits could offset */
            size = size * 10 + (*at - '0');
    *exponent = is_negative ? -size : size;
    return at == end && at > first;
}

/* digits * 10^tens, where digits > 0 and |tens| <= MAX_FIVES. It finds the first 62 or 63 bits,
 * and sets the last if anything follows, so that converting them rounds as the exact value does. */
static inline double scale_in_integers(uint64_t digits, int tens)
{
    uint64_t fives = powers_of_five[abs(tens)].value;
    int digits_shift = __builtin_clzll(digits), fives_shift = __builtin_clzll(fives);
    digits <<= digits_shift;
    fives <<= fives_shift;
    if (tens >= 0) {
        uint128 product = (uint128)digits * fives;
        int64_t leading = (int64_t)(product >> 65) | (product << 63 != 0);
        return (double)leading * power_of_two(tens + 65 - digits_shift - fives_shift);
    }
    /* As in Lemire, "Number parsing at a gigabyte per second" (2021), multiply by the inverse.
     * That falls short by less than 2, which matters only beside a tie: a multiple of 256. */
    uint64_t leading = (uint64_t)((uint128)digits * powers_of_five[-tens].inverse >> 64);
    if ((leading + 1) % 256 < 2) {
        leading = (uint64_t)(((uint128)digits << 62) / fives);
        leading |= leading * fives != digits << 62;
    }
    return (double)(int64_t)leading * power_of_two(tens - 62 - digits_shift + fives_shift);
}

/* Clinger, "How to read floating point numbers accurately" (1990): if both operands are exact,
 * one multiplication or division rounds correctly. */
static double scale_in_floats(uint64_t digits, int tens)
{
    double power = (double)(int64_t)powers_of_five[abs(tens)].value * power_of_two(abs(tens));
    return tens < 0 ? (double)(int64_t)digits / power : (double)(int64_t)digits * power;
}

/* The digits between `at` and `end`, times 10^tens. strtod gets no decimal mark, which is all that
 * a locale changes. */
static double scale_in_library(const char *at, const char *end, int64_t tens)
{
    /* A point halfway between two float64 has at most 768 digits. Of the rest, it only matters
     * whether any is not 0. */
    enum { KEPT = 800, FAR_OUT = 9999 };
    char text[KEPT + 16] = "0";
    size_t length = 1;
    for (; at < end; at++) {
        if (!is_digit(*at))
            continue;
        if (length < KEPT) {
            text[length++] = *at;
            continue;
        }
        tens++;
        if (*at != '0')
            text[KEPT - 1] = '1';
    }
    tens = tens < -FAR_OUT ? -FAR_OUT : tens;
    snprintf(text + length, sizeof text - length, "e%d", tens > FAR_OUT ? FAR_OUT : (int)tens);
    return strtod(text, NULL);
}

/* `digits` is the value, perhaps wrapped, of the n_digits between `at` and `end`. */
static double scale(const char *at, const char *end, size_t n_digits, uint64_t digits, int64_t tens)
{
    if (n_digits <= MAX_EXACT_DIGITS && llabs(tens) <= MAX_EXACT_TENS)
        return scale_in_floats(digits, (int)tens);
    if (n_digits <= MAX_WORD_DIGITS && llabs(tens) <= MAX_FIVES && digits > 0)
        return scale_in_integers(digits, (int)tens);
    for (; at < end && (*at == '0' || !is_digit(*at)); at++)
        n_digits -= *at == '0';
    if (n_digits == 0)
        return 0;
    if (n_digits <= MAX_WORD_DIGITS && llabs(tens) <= MAX_FIVES)
        return scale_in_integers(digits, (int)tens);
    return scale_in_library(at, end, tens);
}

bool fms_decimal_parse(const char *text, size_t length, double *value, char *mark)
{
    if (length == 0)
        return false;
    const char *end = text + length;
    const char *first = text + ((*text == '-') | (*text == '+'));
    uint64_t digits = 0;
    const char *at = take_digits(first, end, &digits);
    size_t n_whole = (size_t)(at - first), n_decimals = 0;
    *mark = 0;
    if (at < end && (*at == '.' || *at == ',')) {
        *mark = *at;
        const char *decimals = at + 1;
        at = take_digits(decimals, end, &digits);
        n_decimals = (size_t)(at - decimals);
    }
    int64_t exponent = 0;
    if (n_whole + n_decimals == 0 || (at < end && !read_exponent(at, end, &exponent)))
        return false;
    *value = signs[*text == '-'] *
             scale(first, at, n_whole + n_decimals, digits, exponent - (int64_t)n_decimals);
    return true;
}

/* Eight characters, the first in the lowest byte, with each digit as its value. */
static uint64_t load_digits(const char *at)
{
    uint64_t word = 0;
    memcpy(&word, at, sizeof word);
    return word ^ '0' * EACH_BYTE;
}

/* The first `count` of them, at most 7, after leading zeros. */
static uint64_t first_digits(uint64_t word, size_t count)
{
    return word << 8 << (56 - 8 * count);
}

/* The top bit of the first byte that is no digit, and perhaps of later bytes. */
static uint64_t non_digits(uint64_t word)
{
    return ((word + (0x80 - 10) * EACH_BYTE) | word) & 0x80 * EACH_BYTE;
}

/* Neighbours join into pairs, fours and an eight. */
static uint64_t join_digits(uint64_t word)
{
    word = word * (10 << 8 | 1) >> 8 & 0x00ff00ff00ff00ff;
    word = word * (100 << 16 | 1) >> 16 & 0x0000ffff0000ffff;
    return word * (UINT64_C(10000) << 32 | 1) >> 32;
}

/* Takes the usual form, such as -12.345, in whole words. A loop over digits would end in a
 * mispredicted branch, which costs more than all of this. */
bool fms_decimal_parse_padded(const char *text, size_t length, double *value, char *mark)
{
    size_t is_negative = *text == '-';
    const char *first = text + is_negative, *end = text + length;
    uint64_t word = load_digits(first);
    size_t n_whole = (size_t)__builtin_ctzll(non_digits(word) | UINT64_C(1) << 63) / 8;
    char found = first[n_whole];
    const char *at = first + n_whole + (found != '\0');
    size_t n_decimals = (size_t)(end - at), n_odd = n_decimals % 8;
    if (n_whole == 0 || n_whole + n_decimals > MAX_WORD_DIGITS ||
        (found != '.' && found != ',' && found != '\0'))
        return fms_decimal_parse(text, length, value, mark);
    uint64_t odd = first_digits(load_digits(at), n_odd), faults = non_digits(odd);
    uint64_t digits =
        join_digits(first_digits(word, n_whole)) * (powers_of_five[n_odd].value << n_odd) +
        join_digits(odd);
    for (at += n_odd; at < end; at += 8) {
        faults |= non_digits(load_digits(at));
        digits = digits * 100000000 + join_digits(load_digits(at));
    }
    if (faults)
        return fms_decimal_parse(text, length, value, mark);
    *mark = found;
    *value = signs[is_negative] * (n_whole + n_decimals <= MAX_EXACT_DIGITS || digits == 0
                                       ? scale_in_floats(digits, -(int)n_decimals)
                                       : scale_in_integers(digits, -(int)n_decimals));
    return true;
}

/* A positive number in 17 digits: digits * 10^(exponent - 16), where the first digit is not 0. */
struct rounded {
    uint64_t digits;
    int exponent;
};

/* significand * 2^twos * 10^tens to the nearest integer, and a tie to the even one. */
static uint64_t nearest_integer(uint64_t significand, int twos, int tens)
{
    uint128 exact = (uint128)significand * powers_of_five[tens / 2].value *
                    powers_of_five[tens - tens / 2].value;
    int shift = -(twos + tens);
    if (shift <= 0)
        return (uint64_t)exact << -shift;
    uint128 below_half = ((uint128)1 << (shift - 1)) - 1;
    return (uint64_t)((exact + below_half + (exact >> shift & 1)) >> shift);
}

static struct rounded round_in_library(double value)
{
    char text[DECIMAL_PRINT_ROOM];
    snprintf(text, sizeof text, "%.*e", PRINTED_DIGITS - 1, value);
    const char *letter = strrchr(text, 'e');
    struct rounded rounded = {(uint64_t)(*text - '0'), (int)strtol(letter + 1, NULL, 10)};
    take_digits(letter - (PRINTED_DIGITS - 1), letter, &rounded.digits);
    return rounded;
}

static struct rounded round_to_digits(double value)
{
    enum { MAX_TENS = 32 }; /* 2^53 * 5^32 fits 128 bits */
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    int twos = (int)(bits >> 52) - 1023;
    uint64_t significand = (bits & ((UINT64_C(1) << 52) - 1)) | UINT64_C(1) << 52;
    /* 1233 / 4096 is near log10(2). In the range below, this is the exponent or one less. */
    int exponent = (twos + 4096) * 1233 / 4096 - 1233;
    int tens = PRINTED_DIGITS - 1 - exponent;
    if (tens < 1 || tens > MAX_TENS)
        return round_in_library(value);
    uint64_t digits = nearest_integer(significand, twos - 52, tens);
    if (digits < 10 * TEN_TO_THE_16)
        return (struct rounded){digits, exponent};
    return (struct rounded){nearest_integer(significand, twos - 52, tens - 1), exponent + 1};
}

/* Splits into fours, pairs and digits. 5243 / 2^19 and 103 / 2^10 divide these by 100 and 10. */
static void spell_eight(char *to, uint64_t number)
{
    uint64_t word = number / 10000 | number % 10000 << 32;
    uint64_t high = word * 5243 >> 19 & 0x0000007f0000007f;
    word = high | (word - high * 100) << 16;
    high = word * 103 >> 10 & 0x000f000f000f000f;
    word = high | (word - high * 10) << 8 | '0' * EACH_BYTE;
    memcpy(to, &word, sizeof word);
}

/* Writes all 17 digits, and returns how many come before the zeros at the end. */
static int spell_digits(char *to, uint64_t digits)
{
    to[0] = (char)('0' + digits / TEN_TO_THE_16);
    spell_eight(to + 1, digits / 100000000 % 100000000);
    spell_eight(to + 9, digits % 100000000);
    int count = PRINTED_DIGITS;
    while (count > 1 && to[count - 1] == '0')
        count--;
    return count;
}

static char *print_with_point(char *to, uint64_t digits, int n_whole)
{
    int count = spell_digits(to, digits);
    if (count <= n_whole)
        return to + n_whole;
    memmove(to + n_whole + 1, to + n_whole, PRINTED_DIGITS - 1);
    to[n_whole] = '.';
    return to + count + 1;
}

static char *print_exponent(char *to, int exponent)
{
    int size = abs(exponent);
    *to++ = 'e';
    *to++ = exponent < 0 ? '-' : '+';
    if (size >= 100)
        *to++ = (char)('0' + size / 100);
    *to++ = (char)('0' + size / 10 % 10);
    *to++ = (char)('0' + size % 10);
    return to;
}

static char *print_word(char *to, const char *word)
{
    while (*word)
        *to++ = *word++;
    return to;
}

char *fms_decimal_print(char *to, double value)
{
    if (isnan(value))
        return print_word(to, "nan");
    *to = '-';
    to += signbit(value) != 0;
    if (value == 0 || isinf(value))
        return print_word(to, value == 0 ? "0" : "inf");
    struct rounded rounded = round_to_digits(fabs(value));
    if (rounded.exponent < -4 || rounded.exponent >= PRINTED_DIGITS)
        return print_exponent(print_with_point(to, rounded.digits, 1), rounded.exponent);
    if (rounded.exponent >= 0)
        return print_with_point(to, rounded.digits, rounded.exponent + 1);
    print_word(to, "0.000");
    to += 1 - rounded.exponent;
    return to + spell_digits(to, rounded.digits);
}
