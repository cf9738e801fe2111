/* The scan: a one-row kernel for forests whose reach table would be too large. Each tree has one
 * byte of a vector, which holds the leftmost exit that the row can still take. Splits come parents
 * first and left side first, so a split is on the row's path just when its first exit is that one.
 * If the row then goes right, the byte skips the exits on the left. */
#include "variants/forest/bins.h"
#include "variants/forest/chain.h"

#if HAS_BYTE_SHUFFLE
#ifdef __aarch64__
#include <arm_neon.h>
#define VECTOR_REGISTER "+w"
#else
#include <immintrin.h>
#define VECTOR_REGISTER "+x"
#endif

enum { PIECE_BYTES = NATIVE_BYTES < SCAN_LANES ? NATIVE_BYTES : SCAN_LANES };
enum { PIECES = SCAN_LANES / PIECE_BYTES, MOST_WINDOWS = MAX_SCAN_BINNERS / SCAN_WINDOW };
typedef VECTOR(uint8_t, PIECE_BYTES) bytes;
typedef VECTOR(int8_t, PIECE_BYTES) signed_bytes;
typedef VECTOR(uint8_t, SCAN_LANES) group_exits;
typedef VECTOR(uint32_t, SCAN_LANES) group_leaves;

/* load_window() prepares 16 of the row's bins, and pick_bins() gives each lane its binner's. */
#ifdef __aarch64__
INLINE bytes load_window(const uint8_t *bins, size_t window)
{
    return vld1q_u8(bins + window * SCAN_WINDOW);
}

INLINE bytes pick_bins(const bytes *windows, size_t n_windows, bytes binners)
{
    if (n_windows == 1)
        return vqtbl1q_u8(windows[0], binners);
    uint8x16_t bins = vqtbl2q_u8((uint8x16x2_t){{windows[0], windows[1]}}, binners);
    UNROLLED
    for (size_t i = 2; i < n_windows; i += 2)
        bins |= vqtbl2q_u8((uint8x16x2_t){{windows[i], windows[i + 1]}},
                           binners - (uint8_t)(i * SCAN_WINDOW));
    return bins;
}
#else
#ifdef __AVX2__
#define SPREAD(half) _mm256_broadcastsi128_si256(half)
#define SHUFFLE(table, index) _mm256_shuffle_epi8((__m256i)(table), (__m256i)(index))
#else
#define SPREAD(half) (half)
#define SHUFFLE(table, index) _mm_shuffle_epi8((__m128i)(table), (__m128i)(index))
#endif

/* A shuffle gives 0 for a negative index but wraps a large one, so each window is XORed with the
 * one before it, and the wrapped picks cancel. */
INLINE bytes load_window(const uint8_t *bins, size_t window)
{
    const __m128i *place = (const __m128i *)bins + window;
    return (bytes)SPREAD(window ? place[0] ^ place[-1] : place[0]);
}

INLINE bytes pick_bins(const bytes *windows, size_t n_windows, bytes binners)
{
    bytes bins = {0};
    UNROLLED
    for (size_t i = 0; i < n_windows; i++)
        bins ^= (bytes)SHUFFLE(windows[i], binners - (uint8_t)(i * SCAN_WINDOW));
    return bins;
}
#endif

INLINE void scan_steps(const struct forest_tables *tables, size_t first, size_t end,
                       const uint8_t *bins, size_t n_windows, uint8_t *out)
{
    const struct scan_step *steps = table_at(tables, tables->scan_steps);
    const bytes *turns = (const bytes *)table_at(tables, tables->scan_turns) + first * PIECES;
    bool has_turns = can(tables, CAN_SCAN_INTERVALS);
    bytes windows[MOST_WINDOWS], exits[PIECES] = {{0}};
    UNROLLED
    for (size_t i = 0; i < n_windows; i++)
        windows[i] = load_window(bins, i);
    PLAIN_LOOP
    for (const struct scan_step *step = steps + first; step < steps + end; step++) {
        UNROLLED
        for (size_t part = 0; part < PIECES; part++) {
            bytes turned = pick_bins(windows, n_windows, ((const bytes *)step->binner)[part]);
            if (has_turns)
                turned += *turns++;
            bytes right = (bytes)((signed_bytes)turned > ((const signed_bytes *)step->bound)[part]);
            bytes on_path = (bytes)(exits[part] == ((const bytes *)step->low)[part]);
            bytes skip = right & ((const bytes *)step->skip)[part];
            __asm__("" : VECTOR_REGISTER(skip)); /* keeps this off the chain through `exits` */
            exits[part] += on_path & skip;
        }
    }
    UNROLLED
    for (size_t part = 0; part < PIECES; part++)
        ((bytes *)out)[part] = exits[part];
}

INLINE void scan_group(const struct forest_tables *tables, size_t group, const uint8_t *bins,
                       uint8_t *exits)
{
    const uint32_t *first_steps = table_at(tables, tables->scan_groups);
    size_t first = first_steps[group], end = first_steps[group + 1];
    if (can(tables, CAN_SCAN_16))
        scan_steps(tables, first, end, bins, 1, exits);
    else if (can(tables, CAN_SCAN_32))
        scan_steps(tables, first, end, bins, 2, exits);
    else if (can(tables, CAN_SCAN_64))
        scan_steps(tables, first, end, bins, 4, exits);
    else if (can(tables, CAN_SCAN_128))
        scan_steps(tables, first, end, bins, MOST_WINDOWS, exits);
}

void scan_row(const struct block *block, size_t row)
{
    const struct forest_tables *tables = block->tables;

    const char *values = block->rows + (ptrdiff_t)row * block->row_bytes;
    uint8_t *bins = block->scratch + tables->scratch.row_bins, exits[SCAN_LANES];
    const struct row_binners *binners = table_at(tables, tables->row_binners);
    PLAIN_LOOP
    for (size_t first = 0; first < tables->n_row_binners; first += ROW_BINNERS) {
        size_t found[ROW_BINNERS];
        find_bins(block, binners++, values, found);
        UNROLLED
        for (size_t i = 0; i < ROW_BINNERS; i++)
            bins[first + i] = (uint8_t)(found[i] - 128);
    }

    const uint32_t *first_leaves = table_at(tables, tables->first_leaves);
    const uint32_t *below = table_at(tables, tables->scan_exits);
    uint32_t *restrict leaves = (uint32_t *)(block->scratch + tables->scratch.leaves);
    bool walks_on = can(tables, CAN_SCAN_DEEP);
    size_t stride = tables->scan_exits_a_tree;
    struct held_total total = hold_total(block, row);
    for (size_t first = 0, count; first < tables->n_trees; first += count) {
        count = at_most(tables->n_trees - first,
                        walks_on ? tables->lanes : trees_at_a_time(tables, SCAN_LANES));
        for (size_t done = 0; done < count; done += SCAN_LANES) {
            scan_group(tables, (first + done) / SCAN_LANES, bins, exits);
            if (walks_on) {
#pragma clang loop unroll_count(4) vectorize(disable)
                for (size_t i = 0; i < SCAN_LANES; i++, below += stride)
                    leaves[done + i] = below[exits[i]];
            } else {
                *(group_leaves *)&leaves[done] =
                    *(const group_leaves *)&first_leaves[first + done] +
                    __builtin_convertvector(*(const group_exits *)exits, group_leaves);
            }
        }
        if (can(tables, CAN_WALK_BINS))
            walk_bins(block, bins, count, leaves);
        else if (walks_on)
            walk_trees(block, values, leaves, count, leaves);
        add_row_leaves(block, row, first, count, leaves, &total);
    }
    release_total(block, row, total);
}
#endif
