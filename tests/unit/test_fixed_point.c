/* The bound of --tolerance, against the reference walker. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "pack/forest/fixed_point.h"
#include "pack/forest/reference.h"
#include "tests/support/random_forest.h"
#include "tests/support/test.h"

enum { FEATURES = 12, OUTPUTS = 2 };

static double raw_error(const struct forest *exact, const struct forest *rounded, const double *row)
{
    double a[2 * OUTPUTS] = {0}, b[2 * OUTPUTS] = {0}, error = 0;
    forest_reference(exact, row, FM_PREDICT_RAW, a);
    forest_reference(rounded, row, FM_PREDICT_RAW, b);
    for (int32_t i = 0; i < exact->n_outputs; i++)
        error = fmax(error, fabs(a[i] - b[i]));
    return error;
}

TEST(no_row_is_beyond_the_bound)
{
    struct random random = {test_seed()};
    int n_rounded = 0;
    for (int i = 0; i < 300; i++) {
        struct arena arena = {0};
        struct forest_shape shape = {"", 1 + i % 7,       2 + i % 5,
                                     3,  1 + i % OUTPUTS, .n_thresholds = 9};
        struct forest exact = random_forest(&shape, &random, &arena), rounded = exact;
        double tolerance = exp2(random_between(&random, -40, 2)), worst = 0, row[FEATURES];
        struct fixed_point result;
        CU_ASSERT(round_to_fixed_point(&rounded, tolerance, &arena, &result));
        n_rounded += !result.obstacle;
        for (int j = 0; j < 100; j++) {
            random_forest_row(&exact, false, &random, row);
            worst = fmax(worst, raw_error(&exact, &rounded, row));
        }
        CHECK(worst <= result.bound && result.bound <= tolerance,
              "forest %d, seed %" PRIu64 ": error %g, bound %g, tolerance %g", i, test_seed(),
              worst, result.bound, tolerance);
        arena_release(&arena);
    }
    CU_ASSERT(n_rounded > 100);
}

/* Stumps on a feature each. A row of zeros takes `left` in all of them. */
static struct forest stumps(const double *left, struct arena *arena)
{
    static const double right = 0;
    struct forest forest = forest_empty();
    forest.n_features = forest.n_trees = FEATURES;
    forest.n_outputs = 1;
    forest.trees = arena_array(arena, FEATURES, sizeof *forest.trees);
    for (int32_t i = 0; i < FEATURES; i++) {
        struct node nodes[] = {{.kind = NODE_LESS_EQUAL, .feature = i, .left = 1, .right = 2},
                               {.kind = NODE_LEAF, .values = left},
                               {.kind = NODE_LEAF, .values = &right}};
        forest.trees[i] = (struct tree){
            .n_values = 1, .n_nodes = 3, .nodes = arena_copy(arena, nodes, 3, sizeof *nodes)};
    }
    return forest;
}

TEST(the_step_is_the_largest_and_a_row_can_reach_the_bound)
{
    struct arena arena = {0};
    /* Steps of 1/4 move this leaf by 0.1, and steps of 1/8 by 0.025. */
    struct forest exact = stumps(&(double){0.6}, &arena), rounded = exact;
    struct fixed_point result;
    CU_ASSERT(round_to_fixed_point(&rounded, 1, &arena, &result));
    CU_ASSERT_EQUAL(rounded.leaf_step, 0.125);
    CU_ASSERT_EQUAL(result.bits, 3);
    CU_ASSERT_DOUBLE_EQUAL(raw_error(&exact, &rounded, (double[FEATURES]){0}), 0.3, 1e-12);
    CU_ASSERT(result.bound >= 0.3 && result.bound < 0.303);
    arena_release(&arena);
}

static void check_stays_exact(struct forest forest, double tolerance, const char *cause,
                              struct arena *arena)
{
    const struct tree *trees = forest.trees;
    struct fixed_point result;
    CU_ASSERT(round_to_fixed_point(&forest, tolerance, arena, &result));
    CHECK(result.obstacle && strstr(result.obstacle, cause), "no word of \"%s\"", cause);
    CU_ASSERT(forest.trees == trees && !forest.leaf_step && !result.bound);
}

TEST(a_forest_stays_exact_where_nothing_can_be_proved)
{
    struct arena arena = {0};
    struct forest plain = stumps(&(double){0.6}, &arena), narrow = plain, least = plain;
    narrow.sums_in_float = true;
    least.aggregate = AGGREGATE_MIN;
    check_stays_exact(plain, 1e-17, "least tolerance", &arena);
    check_stays_exact(narrow, 1e-6, "float32", &arena);
    check_stays_exact(least, 1, "or greatest", &arena);
    check_stays_exact(stumps(&(double){INFINITY}, &arena), 1, "too large", &arena);
    check_stays_exact(stumps(&(double){NAN}, &arena), 1, "too large", &arena);
    check_stays_exact(stumps(&(double){1e300}, &arena), 1, "too large", &arena);
    arena_release(&arena);
}

TEST(a_margin_is_not_added_in_float32)
{
    struct arena arena = {0};
    for (int in_float = 0; in_float < 2; in_float++) {
        struct forest forest = stumps(&(double){0.6}, &arena);
        forest.sums_in_float = in_float;
        forest.margin_use = MARGIN_ADDS_TO_RAW;
        CU_ASSERT(round_to_fixed_point(&forest, 1, &arena, &(struct fixed_point){0}));
        CU_ASSERT_EQUAL(forest.margin_use, in_float ? MARGIN_REFUSED : MARGIN_ADDS_TO_RAW);
    }
    arena_release(&arena);
}
