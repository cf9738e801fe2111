/* The software FMA of matrix products against fmaf, which is the processor's own where it has one.
 */
#include <math.h>

#include "tests/support/test.h"
#include "variants/math/bits.h"
#include "variants/soft_fma/products.c" // NOLINT(bugprone-suspicious-include)

enum { TILES = 3000, MOST_STEPS = 40 };

struct factors {
    float x[SOFT_ROWS][MOST_STEPS], y[MOST_STEPS][SOFT_COLUMNS];
};
typedef float draw(struct random *random);

static void check_tile(const struct factors *f, size_t n_rows, size_t n_columns, size_t n_steps)
{
    float sums[SOFT_ROWS][SOFT_COLUMNS] = {{0}};
    fm_soft_products(sums, n_rows, n_columns, n_steps, f->x[0], MOST_STEPS, 1, f->y[0], 1,
                     SOFT_COLUMNS);
    for (size_t i = 0; i < n_rows * n_columns; i++) {
        size_t row = i / n_columns, column = i % n_columns;
        float want = 0, got = sums[row][column];
        for (size_t step = 0; step < n_steps; step++)
            want = fmaf(f->x[row][step], f->y[step][column], want);
        CHECK(isnan(want) ? isnan(got) : fm_bitsf(got) == fm_bitsf(want), "%a for %a", got, want);
    }
}

static void check_random_tiles(draw *left, draw *right)
{
    struct random random = {test_seed()};
    for (int tile = 0; tile < TILES; tile++) {
        struct factors f;
        for (size_t step = 0; step < MOST_STEPS; step++) {
            for (size_t row = 0; row < SOFT_ROWS; row++)
                f.x[row][step] = left(&random);
            for (size_t column = 0; column < SOFT_COLUMNS; column++)
                f.y[step][column] = right(&random);
        }
        size_t n_rows = 1 + random_below(&random, SOFT_ROWS);
        size_t n_columns = tile % 2 ? SOFT_COLUMNS : 1 + random_below(&random, SOFT_COLUMNS);
        check_tile(&f, n_rows, n_columns, random_below(&random, MOST_STEPS + 1));
    }
}

static float ordinary(struct random *random)
{
    return (float)random_between(random, -2, 2);
}

static float few_bits(struct random *random)
{
    return (float)random_below(random, 513) - 256;
}

/* The least that take the quick path. Their products cancel to subnormal sums. */
static float least_ordinary(struct random *random)
{
    return (random_below(random, 2) ? 0x1p-51F : -0x1p-51F) *
           (1 + (float)(1 + random_below(random, 4)) * 0x1p-23F);
}

static float tiny(struct random *random)
{
    return ordinary(random) * 0x1p-66F;
}

static float huge(struct random *random)
{
    return ordinary(random) * 0x1p63F;
}

static float seldom_awkward(struct random *random)
{
    return random_below(random, 200) ? ordinary(random) : random_awkward_float(random);
}

TEST(ordinary_factors)
{
    check_random_tiles(ordinary, ordinary);
}

TEST(true_ties_go_to_even)
{
    check_random_tiles(few_bits, ordinary);
}

TEST(subnormal_sums)
{
    check_random_tiles(least_ordinary, least_ordinary);
    check_random_tiles(tiny, tiny);
}

TEST(sums_that_overflow_stay_infinite)
{
    check_random_tiles(huge, huge);
}

TEST(chunks_go_on_from_any_sum)
{
    check_random_tiles(seldom_awkward, seldom_awkward);
}

/* The second product is a hair under half a unit of the first, and their sum as a double is a tie.
 */
TEST(false_ties_are_not_rounded_twice)
{
    struct random random = {test_seed()};
    for (int tile = 0; tile < TILES; tile++) {
        float addend = ordinary(&random), hair = (float)(1 + random_below(&random, 100)) * 0x1p-23F;
        struct factors f = {.x = {{1, 1 + hair}}};
        size_t column = random_below(&random, SOFT_COLUMNS);
        f.y[0][column] = addend;
        f.y[1][column] = (nextafterf(addend, tile % 2 ? 4 : -4) - addend) / 2 * (1 - hair);
        check_tile(&f, 1, SOFT_COLUMNS, 2);
    }
}
