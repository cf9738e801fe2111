#include "pack/forest/fixed_point.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "variants/forest/layout.h"

/* Steps within 2^-100 and 2^100 keep every sum a normal, finite float. */
enum { MOST_STEP_EXPONENT = 100 };
/* Covers the rounding of the bound's own sums, which have at most FOREST_MAX_TREES terms. */
#define BOUND_MARGIN (1 + 0x1p-20)

/* What is known of one output's total after some trees, whatever the row. */
struct total {
    double low, high; /* of the sum of the leaves as they are */
    double noise;     /* what the exact forest's own additions can lose */
    double shift;     /* what rounding the leaves can change */
    double magnitude; /* of any sum of some of the rounded leaves */
};

static const char *obstacle_in(const struct forest *forest)
{
    if (forest->aggregate != AGGREGATE_SUM)
        return "it takes the least or greatest of its leaves, not their sum";
    for (const struct tree *tree = forest->trees; tree < forest->trees + forest->n_trees; tree++) {
        if (tree->linear)
            return "it has linear leaves";
        if (tree->n_values > 1)
            return "each leaf has several values, and fixed point would not add those faster";
    }
    return forest->n_trees ? NULL : "it has no trees";
}

/* The relative error of one operation. */
static double roundoff(const struct forest *forest)
{
    return (forest->sums_in_float ? FLT_EPSILON : DBL_EPSILON) / 2;
}

/* Adding 0 turns -0 into 0, or the order of additions could show in a sign. */
static double nearest_multiple(double x, double step)
{
    return rint(x / step) * step + 0.0;
}

static double initial_of(const struct forest *forest, int32_t output)
{
    return forest->initial ? in_sum_type(forest, forest->initial[output]) : 0;
}

/* Returns the distance between the tree's rounded leaves. */
static double add_tree(const struct forest *forest, const struct tree *tree, double step,
                       struct total *total)
{
    double low = INFINITY, high = -INFINITY, shift = 0;
    for (const struct node *node = tree->nodes; node < tree->nodes + tree->n_nodes; node++) {
        if (node->kind != NODE_LEAF || !node->values)
            continue;
        double value = in_sum_type(forest, *node->values);
        low = fmin(low, value);
        high = fmax(high, value);
        shift =
            isfinite(value) ? fmax(shift, fabs(nearest_multiple(value, step) - value)) : INFINITY;
    }
    total->low += low;
    total->high += high;
    total->noise += roundoff(forest) * (fmax(-total->low, total->high) + total->noise);
    total->shift += shift;
    total->magnitude += fmax(-low, high) + shift;
    return nearest_multiple(high, step) - nearest_multiple(low, step);
}

/* Dividing, scaling and adding the bias each round once, in the exact forest and in this one. */
static double raw_bound(const struct forest *forest, int32_t output, const struct total *total)
{
    double factor =
        fabs(in_sum_type(forest, forest->scale) / in_sum_type(forest, forest->raw_divisor));
    int n_steps = (forest->raw_divisor != 1) + (forest->scale != 1) + (forest->bias != NULL);
    double largest = (total->magnitude + total->noise) * factor +
                     (forest->bias ? fabs(forest->bias[output]) : 0) + FLT_MIN;
    return ((total->noise + total->shift) * factor + 2 * n_steps * roundoff(forest) * largest) *
           BOUND_MARGIN;
}

/* The bound as it is shown. The factor makes up for rounding it to the nearest. */
static double in_three_digits(double bound)
{
    char text[32];
    snprintf(text, sizeof text, ERROR_BOUND_FORMAT, bound * 1.005);
    return strtod(text, NULL);
}

enum verdict { FITS, TOO_COARSE, TOO_FINE };

static enum verdict try_step(const struct forest *forest, double step, double tolerance,
                             struct total *totals, struct fixed_point *result)
{
    for (int32_t i = 0; i < forest->n_outputs; i++) {
        double start = initial_of(forest, i), rounded = nearest_multiple(start, step);
        totals[i] = (struct total){start, start, 0, fabs(rounded - start), fabs(rounded)};
    }
    double spread = 0;
    for (const struct tree *tree = forest->trees; tree < forest->trees + forest->n_trees; tree++) {
        struct total *total = &totals[tree->first_output];
        spread = fmax(spread, add_tree(forest, tree, step, total));
        if (!(raw_bound(forest, tree->first_output, total) <= tolerance))
            return TOO_COARSE;
    }
    *result = (struct fixed_point){.bits = spread ? ilogb(spread / step) + 1 : 0};
    for (int32_t i = 0; i < forest->n_outputs; i++) {
        double bound = in_three_digits(raw_bound(forest, i, &totals[i]));
        if (!(bound <= tolerance))
            return TOO_COARSE;
        /* A kernel also sums the leaves' distances from the lowest, which can be twice as large. */
        if (2 * totals[i].magnitude * BOUND_MARGIN * roundoff(forest) > step)
            return TOO_FINE;
        result->bound = fmax(result->bound, bound);
    }
    return result->bits <= MOST_FIXED_BITS ? FITS : TOO_FINE;
}

static bool round_tree(const struct forest *forest, struct tree *tree, struct arena *arena)
{
    double *values = arena_array(arena, (size_t)tree->n_nodes, sizeof *values);
    tree->nodes = arena_copy(arena, tree->nodes, (size_t)tree->n_nodes, sizeof *tree->nodes);
    for (int32_t i = 0; values && tree->nodes && i < tree->n_nodes; i++) {
        struct node *node = &tree->nodes[i];
        if (node->kind != NODE_LEAF || !node->values)
            continue;
        values[i] = nearest_multiple(in_sum_type(forest, *node->values), forest->leaf_step);
        node->values = &values[i];
    }
    return values && tree->nodes;
}

static bool round_forest(struct forest *forest, double step, struct arena *arena)
{
    double *initial = arena_array(arena, (size_t)forest->n_outputs, sizeof *initial);
    forest->trees =
        arena_copy(arena, forest->trees, (size_t)forest->n_trees, sizeof *forest->trees);
    if (!initial || !forest->trees)
        return false;
    for (int32_t i = 0; i < forest->n_outputs; i++)
        initial[i] = nearest_multiple(initial_of(forest, i), step);
    forest->initial = initial;
    forest->leaf_step = step;
    /* Sums that start at a caller's margin would round, by amounts that depend on their order. And
     * in float32, adding a large margin last can turn a small error into a whole last bit. */
    if (forest->margin_use == MARGIN_REPLACES_INITIAL || forest->sums_in_float)
        forest->margin_use = MARGIN_REFUSED;
    for (int32_t i = 0; i < forest->n_trees; i++)
        if (!round_tree(forest, &forest->trees[i], arena))
            return false;
    return true;
}

/* The bound of the finest step that the totals can hold, or 0 if there is none. */
static double least_tolerance(const struct forest *forest, struct total *totals)
{
    double least = 0;
    for (int low = -MOST_STEP_EXPONENT, high = MOST_STEP_EXPONENT; low <= high;) {
        int power = low + (high - low) / 2;
        struct fixed_point tried;
        if (try_step(forest, ldexp(1, power), DBL_MAX, totals, &tried) == FITS) {
            least = tried.bound;
            high = power - 1;
        } else {
            low = power + 1;
        }
    }
    return least;
}

bool round_to_fixed_point(struct forest *forest, double tolerance, struct arena *arena,
                          struct fixed_point *result)
{
    *result = (struct fixed_point){.obstacle = obstacle_in(forest)};
    if (result->obstacle)
        return true;
    struct total *totals = arena_array(arena, (size_t)forest->n_outputs, sizeof *totals);
    if (!totals)
        return false;
    enum verdict verdict = TOO_COARSE;
    for (int power = MOST_STEP_EXPONENT; verdict == TOO_COARSE && power >= -MOST_STEP_EXPONENT;
         power--)
        if ((verdict = try_step(forest, ldexp(1, power), tolerance, totals, result)) == FITS)
            return round_forest(forest, ldexp(1, power), arena);
    double least = least_tolerance(forest, totals);
    *result = (struct fixed_point){.obstacle = "a leaf is too large, or is not finite"};
    if (least)
        result->obstacle =
            arena_format(arena, "%sthe least tolerance that can be proved is " ERROR_BOUND_FORMAT,
                         forest->sums_in_float ? "its library adds in float32, so " : "", least);
    return result->obstacle;
}
