/* The primitives of portable.h for x86-64, from the baseline up to AVX-512. */
#ifndef VARIANTS_FOREST_ISA_X86_64_H
#define VARIANTS_FOREST_ISA_X86_64_H

#include "variants/forest/isa/types.h"

#ifdef __AVX__
#define COMPARE_DOUBLES "vucomisd"
#else
#define COMPARE_DOUBLES "ucomisd"
#endif

/* One comparison tells both "greater" and "NaN"; LLVM would use two. */
#define threshold_side threshold_side
INLINE size_t threshold_side(double x, double threshold)
{
    size_t side = 0;
    __asm__(COMPARE_DOUBLES " %2, %1; setp %b0; adc $0, %k0"
            : "+q"(side)
            : "x"(threshold), "x"(x)
            : "cc");
    return side;
}

/* In rax to rdx both low bytes are registers, such as al and ah, so one shift serves two bytes. */
#define in_byte_registers in_byte_registers
INLINE uint64_t in_byte_registers(uint64_t value)
{
    __asm__ volatile("" : "+Q"(value));
    return value;
}

#ifdef __SSSE3__
#include <immintrin.h>

#define HAS_BYTE_SHUFFLE 1

#ifdef __AVX2__
#define SPREAD(half) _mm256_broadcastsi128_si256(half)
#define SHUFFLE(table, index) _mm256_shuffle_epi8((__m256i)(table), (__m256i)(index))
#else
#define SPREAD(half) (half)
#define SHUFFLE(table, index) _mm_shuffle_epi8((__m128i)(table), (__m128i)(index))
#endif

/* A shuffle gives 0 for a negative index but wraps a large one, so each window is XORed with the
 * one before it, and the wrapped picks cancel. */
INLINE scan_bytes load_window(const uint8_t *bins, size_t window)
{
    const __m128i *place = (const __m128i *)bins + window;
    return (scan_bytes)SPREAD(window ? place[0] ^ place[-1] : place[0]);
}

#define pick_bins pick_bins
INLINE scan_bytes pick_bins(const scan_bytes *windows, size_t n_windows, scan_bytes binners)
{
    scan_bytes bins = {0};
    UNROLLED
    for (size_t i = 0; i < n_windows; i++)
        bins ^= (scan_bytes)SHUFFLE(windows[i], binners - (uint8_t)(i * SCAN_WINDOW));
    return bins;
}

#define opaque_bytes opaque_bytes
INLINE scan_bytes opaque_bytes(scan_bytes value)
{
    __asm__("" : "+x"(value));
    return value;
}
#endif

#ifdef __AVX512F__
#define permute permute
INLINE permute_words permute(const permute_words pair[2], permute_words index)
{
    return (permute_words)_mm512_permutex2var_epi32((__m512i)pair[0], (__m512i)index,
                                                    (__m512i)pair[1]);
}
#endif

#endif
