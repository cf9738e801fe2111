/* Complex tensors as pairs of real ones, and their discrete Fourier transform. */
#ifndef PACK_READERS_COMMON_FOURIER_H
#define PACK_READERS_COMMON_FOURIER_H

#include "pack/tensor/builder.h"

/* The transform's tables are several times this long. */
enum { FOURIER_MAX_LENGTH = 1 << 22 };

struct pair {
    struct value *re, *im;
};

/* From and to a tensor whose last axis holds the real part, then the imaginary one. */
struct pair pair_from_last_axis(struct builder *b, struct value *x);
struct value *pair_to_last_axis(struct builder *b, struct pair z);
struct pair pair_from_real(struct builder *b, struct value *x);
struct pair pair_multiply(struct builder *b, struct pair z, struct pair w);

/* Transforms one axis of float32 or float64, in O(n log n) for any length n. z.im may be NULL for
 * zeros. The inverse divides by n. Tables go into the arena. */
struct pair fourier(struct builder *b, struct arena *arena, struct pair z, int axis, bool inverse);
/* The n / 2 + 1 frequencies that determine the spectrum of a real signal. */
struct pair fourier_half(struct builder *b, struct pair spectrum, int axis);
/* The real signal of length n that has those frequencies. */
struct value *fourier_to_real(struct builder *b, struct arena *arena, struct pair half, int axis,
                              int64_t n);

#endif
