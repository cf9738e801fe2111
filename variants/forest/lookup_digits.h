/* The lookup of lookup.c for leaves in fixed point. It takes one digit of all the run's leaves at a
 * time, looks it up by shuffles or permutes, and sums it as integers. */
#ifndef VARIANTS_FOREST_LOOKUP_DIGITS_H
#define VARIANTS_FOREST_LOOKUP_DIGITS_H

#include "variants/forest/lookup_permute.h"

/* Four vectors of rows leave registers for their eight sums and the tables. */
enum { HELD_VECTORS = 4, SHUFFLED_ROWS = HELD_VECTORS * SCAN_PIECE_BYTES };
typedef VECTOR(uint16_t, SCAN_PIECE_BYTES / 2) byte_pairs;
typedef VECTOR(uint32_t, SCAN_PIECE_BYTES / 2) sum_pairs;

/* Each 16-bit lane has the digits of two rows. The odd rows' are summed alone, and their share is
 * taken out of the lanes' own sums at the end. */
INLINE void sum_byte_digits(const uint8_t *digits, size_t n_trees, size_t width,
                            const uint8_t *exits, int32_t sums[SHUFFLED_ROWS])
{
    byte_pairs both[HELD_VECTORS] = {{0}}, odd[HELD_VECTORS] = {{0}};
    PLAIN_LOOP
    for (size_t tree = 0; tree < n_trees; tree++, digits += width, exits += BLOCK_ROWS) {
        scan_bytes windows[MOST_FIXED_LEAVES / SCAN_WINDOW];
        UNROLLED
        for (size_t i = 0; i < width / SCAN_WINDOW; i++)
            windows[i] = load_window(digits, i);
        UNROLLED
        for (size_t i = 0; i < HELD_VECTORS; i++) {
            byte_pairs pair =
                (byte_pairs)pick_bins(windows, width / SCAN_WINDOW, ((const scan_bytes *)exits)[i]);
            both[i] += pair;
            odd[i] += pair >> 8;
        }
    }
    typedef VECTOR(uint16_t, SCAN_PIECE_BYTES) in_order;
    typedef VECTOR(int32_t, SCAN_PIECE_BYTES) widened;
    UNROLLED
    for (size_t i = 0; i < HELD_VECTORS; i++) {
        sum_pairs pairs = __builtin_convertvector(both[i] - (odd[i] << 8), sum_pairs) |
                          __builtin_convertvector(odd[i], sum_pairs) << 16;
        ((widened *)sums)[i] = __builtin_convertvector((in_order)pairs, widened);
    }
}

INLINE void interleave_words(words a, words b, words out[2])
{
    out[0] = __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    out[1] =
        __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
}

/* A permute reads only an index's low bits. So a word of four exits needs shifts but no widening,
 * and the sums are put back in the rows' order at the end. */
INLINE void sum_word_digits(const words *digits, size_t n_trees, size_t width, const uint8_t *exits,
                            int32_t sums[ROW_PADDING])
{
    words held[ROW_PADDING / WORDS] = {{0}};
    PLAIN_LOOP
    for (size_t tree = 0; tree < n_trees; tree++, digits += width / WORDS, exits += BLOCK_ROWS) {
        UNROLLED
        for (size_t i = 0; i < ROW_PADDING / WORDS; i++)
            held[i] += look_up(digits, width / WORDS, ((const words *)exits)[i / 4] >> i % 4 * 8);
    }
    UNROLLED
    for (size_t i = 0; i < ROW_PADDING / WORDS; i += 4) {
        words even[2], odd[2];
        interleave_words(held[i], held[i + 2], even);
        interleave_words(held[i + 1], held[i + 3], odd);
        interleave_words(even[0], odd[0], (words *)sums + i);
        interleave_words(even[1], odd[1], (words *)sums + i + 2);
    }
}

enum { DIGIT_ROWS = HAS_WORD_PERMUTE ? ROW_PADDING : SHUFFLED_ROWS };

INLINE void sum_digit(const void *table, size_t digit, size_t n_trees, size_t width,
                      const uint8_t *exits, int32_t sums[DIGIT_ROWS])
{
    size_t first = digit * n_trees * width;
    if (HAS_WORD_PERMUTE)
        sum_word_digits((const words *)table + first / WORDS, n_trees, width, exits, sums);
    else
        sum_byte_digits((const uint8_t *)table + first, n_trees, width, exits, sums);
}

#define DEFINE_ADD_SUMS(sum)                                                                       \
    INLINE void add_sums_##sum(sum totals[], const int32_t *sums, sum unit, sum lowest)            \
    {                                                                                              \
        typedef VECTOR(sum, NATIVE_BYTES / sizeof(sum)) some_totals;                               \
        typedef VECTOR(int32_t, NATIVE_BYTES / sizeof(sum)) some_sums;                             \
        PLAIN_LOOP                                                                                 \
        for (size_t i = 0; i < DIGIT_ROWS * sizeof(sum) / NATIVE_BYTES; i++)                       \
            ((some_totals *)totals)[i] +=                                                          \
                __builtin_convertvector(((const some_sums *)sums)[i], some_totals) * unit +        \
                lowest;                                                                            \
    }
DEFINE_ADD_SUMS(float)
DEFINE_ADD_SUMS(double)

STEP static void add_digits(const struct forest_tables *tables, struct run run,
                            const uint8_t *exits, size_t count, void *totals)
{
    const struct fixed_run *fixed = table_at(tables, run.fixed);
    struct digits digits = HAS_WORD_PERMUTE ? fixed->words : fixed->bytes;
    const void *table = table_at(tables, digits.table);
    PLAIN_LOOP
    for (size_t row = 0; row < count; row += DIGIT_ROWS) {
        double unit = fixed->step, lowest = fixed->lowest;
        PLAIN_LOOP
        for (size_t digit = 0; digit < digits.count; digit++) {
            _Alignas(NATIVE_BYTES) int32_t sums[DIGIT_ROWS];
            if (digits_a_tree(run) == MOST_FIXED_LEAVES)
                sum_digit(table, digit, run.n_trees, MOST_FIXED_LEAVES, exits + row, sums);
            else
                sum_digit(table, digit, run.n_trees, MOST_FIXED_LEAVES / 2, exits + row, sums);
            if (sums_in_float(tables))
                add_sums_float((float *)totals + row, sums, (float)unit, (float)lowest);
            else
                add_sums_double((double *)totals + row, sums, unit, lowest);
            unit *= 1 << (HAS_WORD_PERMUTE ? WORD_DIGIT_BITS : 8);
            lowest = 0;
        }
    }
}

#endif
