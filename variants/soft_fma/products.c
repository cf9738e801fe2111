/* A product of floats is exact as a double, and so a step is one addition of doubles, which is then
 * rounded to a float's 24 bits. That gives the fused result unless the double lies exactly between
 * two floats, or a factor is extreme. A chunk of steps in which either happens is done slowly. */
#include "variants/soft_fma/products.h"

#include <stdbool.h>
#include <stdint.h>

#include "variants/tensor/multiply_add.h"
#include "variants/vectors.h"

typedef VECTOR(float, 4) four_floats;
typedef VECTOR(int32_t, 4) four_words;
typedef VECTOR(double, 4) four_doubles;
typedef VECTOR(double, 2) __attribute__((aligned(16))) two_doubles;
typedef VECTOR(uint64_t, 2) two_longs;

/* With weights of few bits, such as former float16, a longer chunk has a tie too often. */
enum { CHUNK = 16 };
_Static_assert((int)CHUNK == (int)SOFT_COLUMNS, "one struct line holds either");

/* The bits that a double has more than a float. */
#define DROPPED ((UINT64_C(1) << (53 - 24)) - 1)

/* Products of factors between these are multiples of 2^-149, so a subnormal sum needs no rounding.
 * They are also below half a unit of the largest float, so no sum overflows. */
#define LEAST_ORDINARY 0x1p-51F
#define MOST_ORDINARY 0x1p51F

/* A row's factors for a chunk, or the columns' factors or sums at one step. */
struct line {
    _Alignas(16) double at[CHUNK];
};

/* Of the magnitudes of some factors. Zero and NaN do not count, as any path gets those right. */
struct range {
    four_floats below_least, most;
};

INLINE bool any(four_words lanes)
{
    return __builtin_reduce_or(lanes);
}

INLINE four_floats choose(four_words lanes, four_floats set, four_floats clear)
{
    return (four_floats)(((four_words)set & lanes) | ((four_words)clear & ~lanes));
}

/* Converts up to CHUNK factors, and fills the line up with zeros. */
INLINE void widen(const float *factors, size_t count, ptrdiff_t stride, struct line *line,
                  struct range *range)
{
    float gathered[CHUNK];
    if (count < CHUNK || stride != 1) {
        __builtin_memset(gathered, 0, sizeof gathered);
        PLAIN_LOOP
        for (size_t i = 0; i < count; i++)
            gathered[i] = factors[(ptrdiff_t)i * stride];
        factors = gathered;
    }
    UNROLLED
    for (size_t i = 0; i < CHUNK; i += 4) {
        four_floats some = *(const four_floats *)&factors[i];
        *(four_doubles *)&line->at[i] = __builtin_convertvector(some, four_doubles);
        /* One less than the bits of zero are those of a NaN. */
        four_floats size = (four_floats)((four_words)some & INT32_MAX);
        four_floats below = (four_floats)((four_words)size - 1);
        range->most = choose(size > range->most, size, range->most);
        range->below_least = choose(below < range->below_least, below, range->below_least);
    }
}

INLINE bool is_ordinary(struct range range)
{
    return !any((range.below_least < LEAST_ORDINARY) | (range.most > MOST_ORDINARY));
}

/* Adds half a float's unit to the sums' bits, so that dropping the low ones rounds them. */
INLINE two_longs raised_sums(two_doubles sums, double x, two_doubles y)
{
    return (two_longs)(sums + x * y) + (DROPPED + 1) / 2;
}

/* False, with the sums unchanged, if there is a tie: a raised sum whose dropped bits are all zero.
 * SSE2 has no minimum of 32-bit integers, but such small ones are in the same order as floats. */
INLINE bool add_quickly(struct line *sums, const struct line *x, const struct line *y,
                        size_t n_steps)
{
    two_doubles held[SOFT_COLUMNS / 2];
    __builtin_memcpy(held, sums, sizeof held);
    four_floats least = {1, 1, 1, 1};
    PLAIN_LOOP
    for (size_t step = 0; step < n_steps; step++) {
        const two_doubles *factors = (const two_doubles *)y[step].at;
        UNROLLED
        for (size_t i = 0; i < SOFT_COLUMNS / 2; i += 2) {
            two_longs a = raised_sums(held[i], x->at[step], factors[i]);
            two_longs b = raised_sums(held[i + 1], x->at[step], factors[i + 1]);
            four_words low = __builtin_shufflevector((four_words)a, (four_words)b, 0, 2, 4, 6);
            four_floats dropped = (four_floats)(low & (int32_t)DROPPED);
            least = choose(least < dropped, least, dropped);
            held[i] = (two_doubles)(a & ~DROPPED);
            held[i + 1] = (two_doubles)(b & ~DROPPED);
        }
    }
    if (any(least == 0))
        return false;
    __builtin_memcpy(sums, held, sizeof held);
    return true;
}

static void add_slowly(struct line *restrict sums, const struct line *x, const struct line *y,
                       size_t n_steps)
{
    PLAIN_LOOP
    for (size_t step = 0; step < n_steps; step++) {
        VECTOR_LOOP
        for (size_t i = 0; i < SOFT_COLUMNS; i++)
            sums->at[i] = exact_multiply_add(x->at[step], y[step].at[i], sums->at[i]);
    }
}

void fm_soft_products(float sums[][SOFT_COLUMNS], size_t n_rows, size_t n_columns, size_t n_steps,
                      const float *x, ptrdiff_t x_row_stride, ptrdiff_t x_step_stride,
                      const float *y, ptrdiff_t y_column_stride, ptrdiff_t y_step_stride)
{
    struct line wide_sums[SOFT_ROWS], wide_x[SOFT_ROWS], wide_y[CHUNK];
    PLAIN_LOOP
    for (size_t row = 0; row < n_rows; row++)
        for (size_t i = 0; i < SOFT_COLUMNS; i++)
            wide_sums[row].at[i] = sums[row][i];
    for (size_t first = 0; first < n_steps; first += CHUNK) {
        size_t count = n_steps - first < CHUNK ? n_steps - first : CHUNK;
        struct range columns = {{1, 1, 1, 1}, {1, 1, 1, 1}};
        PLAIN_LOOP
        for (size_t step = 0; step < count; step++)
            widen(y + (ptrdiff_t)(first + step) * y_step_stride, n_columns, y_column_stride,
                  &wide_y[step], &columns);
        bool ordinary[SOFT_ROWS];
        PLAIN_LOOP
        for (size_t row = 0; row < n_rows; row++) {
            struct range both = columns;
            widen(x + (ptrdiff_t)row * x_row_stride + (ptrdiff_t)first * x_step_stride, count,
                  x_step_stride, &wide_x[row], &both);
            ordinary[row] = is_ordinary(both);
        }
        PLAIN_LOOP
        for (size_t row = 0; row < n_rows; row++)
            if (!ordinary[row] || !add_quickly(&wide_sums[row], &wide_x[row], wide_y, count))
                add_slowly(&wide_sums[row], &wide_x[row], wide_y, count);
    }
    PLAIN_LOOP
    for (size_t row = 0; row < n_rows; row++)
        for (size_t i = 0; i < SOFT_COLUMNS; i++)
            sums[row][i] = (float)wide_sums[row].at[i];
}
