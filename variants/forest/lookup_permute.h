/* The lookup of lookup.c for 64-byte vectors. Two registers hold 32 words, and one permute picks
 * from them for 16 rows. A double is looked up as two words. */
#ifndef VARIANTS_FOREST_LOOKUP_PERMUTE_H
#define VARIANTS_FOREST_LOOKUP_PERMUTE_H

#include "variants/forest/kernels.h"

enum { WORDS = PERMUTE_WORDS, TABLE_VECTORS = VALUE_PADDING / WORDS, FEWEST_PERMUTED_ROWS = 48 };
typedef permute_words words;
typedef VECTOR(uint8_t, WORDS) exit_bytes;
typedef VECTOR(float, WORDS) floats;
typedef VECTOR(double, WORDS / 2) doubles;

INLINE words look_up(const words *table, size_t n_vectors, words index)
{
    words low = permute(table, index);
    if (n_vectors == 2)
        return low;
    words is_high = (words)((index & 2 * WORDS) != 0);
    return (low & ~is_high) | (permute(table + 2, index) & is_high);
}

INLINE words load_exits(const uint8_t *exits)
{
    return __builtin_convertvector(*(const exit_bytes *)exits, words);
}

/* These two add to ROW_PADDING rows. */
INLINE void add_floats(const void *const *leaves, size_t n_trees, size_t n_vectors,
                       const uint8_t *exits, floats *totals)
{
    floats total[ROW_PADDING / WORDS];
    UNROLLED
    for (size_t i = 0; i < ROW_PADDING / WORDS; i++)
        total[i] = totals[i];
    PLAIN_LOOP
    for (size_t tree = 0; tree < n_trees; tree++, exits += BLOCK_ROWS) {
        UNROLLED
        for (size_t i = 0; i < ROW_PADDING / WORDS; i++)
            total[i] += (floats)look_up(leaves[tree], n_vectors, load_exits(exits + i * WORDS));
    }
    UNROLLED
    for (size_t i = 0; i < ROW_PADDING / WORDS; i++)
        totals[i] = total[i];
}

/* Words join into doubles most cheaply within each 16 bytes, so the totals are held in that order.
 */
INLINE void add_doubles(const void *const *leaves, size_t n_trees, size_t n_vectors,
                        const uint8_t *exits, doubles *totals)
{
    doubles total[2 * ROW_PADDING / WORDS];
    UNROLLED
    for (size_t i = 0; i < 2 * ROW_PADDING / WORDS; i += 2) {
        total[i] = __builtin_shufflevector(totals[i], totals[i + 1], 0, 1, 4, 5, 8, 9, 12, 13);
        total[i + 1] =
            __builtin_shufflevector(totals[i], totals[i + 1], 2, 3, 6, 7, 10, 11, 14, 15);
    }
    PLAIN_LOOP
    for (size_t tree = 0; tree < n_trees; tree++, exits += BLOCK_ROWS) {
        const words *values = leaves[tree];
        words lows[TABLE_VECTORS], highs[TABLE_VECTORS];
        UNROLLED
        for (size_t i = 0; i < n_vectors; i++) {
            words a = values[2 * i], b = values[2 * i + 1];
            lows[i] = __builtin_shufflevector(a, b, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24,
                                              26, 28, 30);
            highs[i] = __builtin_shufflevector(a, b, 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25,
                                               27, 29, 31);
        }
        UNROLLED
        for (size_t i = 0; i < ROW_PADDING / WORDS; i++) {
            words index = load_exits(exits + i * WORDS);
            words low = look_up(lows, n_vectors, index), high = look_up(highs, n_vectors, index);
            total[2 * i] += (doubles)__builtin_shufflevector(low, high, 0, 16, 1, 17, 4, 20, 5, 21,
                                                             8, 24, 9, 25, 12, 28, 13, 29);
            total[2 * i + 1] += (doubles)__builtin_shufflevector(
                low, high, 2, 18, 3, 19, 6, 22, 7, 23, 10, 26, 11, 27, 14, 30, 15, 31);
        }
    }
    UNROLLED
    for (size_t i = 0; i < 2 * ROW_PADDING / WORDS; i += 2) {
        totals[i] = __builtin_shufflevector(total[i], total[i + 1], 0, 1, 8, 9, 2, 3, 10, 11);
        totals[i + 1] = __builtin_shufflevector(total[i], total[i + 1], 4, 5, 12, 13, 6, 7, 14, 15);
    }
}

/* False, with nothing done, if the trees are too large or the rows too few. */
static bool add_by_permutes(const void *const *leaves, struct run run, bool in_float,
                            const uint8_t *exits, size_t count, void *totals)
{
    bool small = run.most_leaves <= 2 * WORDS;
    if (run.most_leaves > VALUE_PADDING ||
        count < FEWEST_PERMUTED_ROWS * (small || in_float ? 1 : 2))
        return false;
    PLAIN_LOOP
    for (size_t row = 0; row < count; row += ROW_PADDING) {
        void *part = (char *)totals + row * (in_float ? sizeof(float) : sizeof(double));
        if (in_float && small)
            add_floats(leaves, run.n_trees, 2, exits + row, part);
        else if (in_float)
            add_floats(leaves, run.n_trees, TABLE_VECTORS, exits + row, part);
        else if (small)
            add_doubles(leaves, run.n_trees, 2, exits + row, part);
        else
            add_doubles(leaves, run.n_trees, TABLE_VECTORS, exits + row, part);
    }
    return true;
}

#endif
