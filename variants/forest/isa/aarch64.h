/* The primitives of portable.h for 64-bit Arm. */
#ifndef VARIANTS_FOREST_ISA_AARCH64_H
#define VARIANTS_FOREST_ISA_AARCH64_H

#include <arm_neon.h>

#include "variants/forest/isa/types.h"

#define HAS_BYTE_SHUFFLE 1

INLINE scan_bytes load_window(const uint8_t *bins, size_t window)
{
    return vld1q_u8(bins + window * SCAN_WINDOW);
}

/* TBL gives 0 for an index outside its table, so the picks from pairs of windows can be ORed. */
#define pick_bins pick_bins
INLINE scan_bytes pick_bins(const scan_bytes *windows, size_t n_windows, scan_bytes binners)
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

#define opaque_bytes opaque_bytes
INLINE scan_bytes opaque_bytes(scan_bytes value)
{
    __asm__("" : "+w"(value));
    return value;
}

#endif
