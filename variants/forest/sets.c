/* Makes the masks of many conditions on one feature from a table, which has an entry for each bin
 * with a bit for each condition. Transposing the rows' entries gives a mask for each condition.
 * This file transposes the bytes, and mask_steps_template.h the bits within them. */
#include "variants/forest/kernels.h"

enum { SIDE = SET_CHUNK / 8 };
typedef VECTOR(uint8_t, SIDE) bytes;

INLINE void interleave(const bytes in[SIDE], bytes out[SIDE])
{
    UNROLLED
    for (size_t i = 0; i < SIDE / 2; i++) {
        bytes a = in[i], b = in[i + SIDE / 2];
        out[2 * i] =
            __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
        out[2 * i + 1] = __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29,
                                                 14, 30, 15, 31);
    }
}

void look_up_sets(const uint8_t *chunk, const uint16_t *bins, size_t count, uint8_t *columns)
{
    PLAIN_LOOP
    for (size_t row = 0; row < count; row += SIDE) {
        bytes square[SIDE], other[SIDE];
        UNROLLED
        for (size_t i = 0; i < SIDE; i++)
            square[i] = ((const bytes *)chunk)[bins[row + i]];
        interleave(square, other);
        interleave(other, square);
        interleave(square, other);
        interleave(other, square);
        UNROLLED
        for (size_t i = 0; i < SIDE; i++)
            *(bytes *)(columns + i * BLOCK_ROWS + row) = square[i];
    }
}
