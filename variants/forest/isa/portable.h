/* Each primitive in plain C. This defines its meaning, and serves any ISA that has no better. */
#ifndef VARIANTS_FOREST_ISA_PORTABLE_H
#define VARIANTS_FOREST_ISA_PORTABLE_H

#include "variants/forest/isa/types.h"

/* Whether pick_bins() and permute() are fast enough to use. An ISA with 64-byte vectors is taken
 * to have both. The unit tests build that width on any host, and so run the plain forms. */
#ifndef HAS_BYTE_SHUFFLE
#define HAS_BYTE_SHUFFLE (NATIVE_BYTES == 64)
#endif
#define HAS_WORD_PERMUTE (NATIVE_BYTES == 64)

#ifndef threshold_side
/* SIDE_LEFT if x <= threshold, SIDE_RIGHT if it is greater, or SIDE_NAN. No threshold is NaN. */
INLINE size_t threshold_side(double x, double threshold)
{
    return (size_t)!(x <= threshold) + (x != x);
}
#endif

#ifndef pick_bins
/* Prepares SCAN_WINDOW of a row's bins, in a form that only pick_bins() reads. */
INLINE scan_bytes load_window(const uint8_t *bins, size_t window)
{
    scan_bytes loaded = {0};
    __builtin_memcpy(&loaded, bins + window * SCAN_WINDOW, SCAN_WINDOW);
    return loaded;
}

/* Lane i gets bins[binners[i]]. There are 1, 2, 4 or 8 windows, and they cover every index. */
INLINE scan_bytes pick_bins(const scan_bytes *windows, size_t n_windows, scan_bytes binners)
{
    scan_bytes bins;
    PLAIN_LOOP
    for (int i = 0; i < SCAN_PIECE_BYTES; i++)
        bins[i] = windows[binners[i] / SCAN_WINDOW % n_windows][binners[i] % SCAN_WINDOW];
    return bins;
}
#endif

#ifndef permute
/* Lane i gets the word, of the pair's 32, that the low five bits of index[i] name. */
INLINE permute_words permute(const permute_words pair[2], permute_words index)
{
    permute_words picked;
    PLAIN_LOOP
    for (int i = 0; i < PERMUTE_WORDS; i++)
        picked[i] = pair[index[i] / PERMUTE_WORDS % 2][index[i] % PERMUTE_WORDS];
    return picked;
}
#endif

#ifndef opaque_bytes
/* Returns its argument. An ISA may hide where that came from, so that LLVM cannot regroup the
 * operations before it with those after it. */
INLINE scan_bytes opaque_bytes(scan_bytes value)
{
    return value;
}
#endif

#ifndef in_byte_registers
/* Returns its argument. An ISA may move it to where its two low bytes are cheapest to read. */
INLINE uint64_t in_byte_registers(uint64_t value)
{
    return value;
}
#endif

#endif
