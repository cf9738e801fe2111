/* The forest IR. Readers turn their library's rules into it, so nothing after them knows one.
 *
 * Every split is a set of numbers and a side for NaN. Strict comparisons, categories, zero as
 * missing and an ONNX Scaler all become such sets exactly, in the domain of the input. */
#ifndef PACK_FOREST_FOREST_H
#define PACK_FOREST_FOREST_H

#include <stdbool.h>
#include <stdint.h>

#include "pack/base/arena.h"
#include "pack/base/error.h"
#include "pack/forest/derived.h"
#include "pack/signature.h"
#include "variants/forest/transform_kind.h"

enum {
    FOREST_MAX_FEATURES = 1 << 24,
    FOREST_MAX_OUTPUTS = 1 << 14,
    FOREST_MAX_TREES = 1 << 22,
    FOREST_MAX_NODES = 1 << 26, /* in all trees together */
};

enum node_kind {
    NODE_LEAF,
    NODE_LESS_EQUAL, /* left if x <= threshold, which is not NaN */
    NODE_IN_RANGES,  /* left if x is in one of the ranges, which ascend and do not overlap */
};

struct linear_term {
    int32_t feature;
    double coefficient;
};

/* constant + coefficient * x + ..., in order. If one x is NaN, the leaf's value is used instead. */
struct linear_leaf {
    double constant;
    int32_t n_terms;
    const struct linear_term *terms;
};

struct node {
    uint8_t kind; /* enum node_kind */
    bool nan_left;
    int32_t feature;
    int32_t left, right; /* indices into the tree's nodes */
    union {
        double threshold;
        struct {
            int32_t n_ranges; /* may be 0 */
            const struct range *ranges;
        };
        struct {
            int32_t leaf_id;      /* as the library numbers it */
            const double *values; /* the tree's n_values; floats if the forest sums in float */
        };
    };
};

struct tree {
    int32_t n_nodes;
    struct node *nodes; /* nodes[0] is the root; nodes that it does not reach are ignored */
    int32_t first_output, n_values;   /* each leaf feeds these consecutive outputs */
    const struct linear_leaf *linear; /* NULL, or one for each node; n_values is then 1 */
    /* NULL, or for each node the weight of the training rows that reached it. A split has 0 if the
     * file only gives those of the leaves. */
    double *covers;
};

enum aggregate { AGGREGATE_SUM, AGGREGATE_MIN, AGGREGATE_MAX };

/* What a caller's base margin does. A forest that is not boosted takes none. */
enum margin_use { MARGIN_REFUSED, MARGIN_REPLACES_INITIAL, MARGIN_ADDS_TO_RAW };

/* For each output:  total = initial, then each tree in order is aggregated into it;
 *                   raw = total / raw_divisor * scale + bias;
 *                   prediction = transform(raw / divisor).
 * Each step is rounded to float if sums_in_float, and skipped if it is absent or 1. */
struct forest {
    int32_t n_features, n_outputs, n_trees;
    struct tree *trees;
    /* If not NULL, splits test these features and not the row's own. */
    const struct derived *derived;
    bool rounds_input;       /* to float, before any split sees it */
    double linear_zero_band; /* a linear term takes |x| <= this as 0 */
    bool sums_in_float;
    double leaf_step; /* if not 0, the forest is in fixed point: see fixed_point.h */
    enum aggregate aggregate;
    enum margin_use margin_use;
    const double *initial, *bias; /* n_outputs each; NULL: start from 0, add nothing */
    double raw_divisor, scale, divisor;
    enum transform_kind transform;
    double transform_factor; /* the slope of TRANSFORM_SIGMOID */

    /* Readers give names, labels and the library's habits; forest_program adds the sizes. */
    struct signature signature;
};

/* An empty forest in which every optional step is absent. */
static inline struct forest forest_empty(void)
{
    return (struct forest){.raw_divisor = 1, .scale = 1, .divisor = 1, .transform_factor = 1};
}

static inline int32_t forest_split_features(const struct forest *forest)
{
    return forest->derived ? (int32_t)forest->derived->n_features : forest->n_features;
}

/* One operation on floats, done in double and then rounded, gives the float operation's result. */
static inline double in_sum_type(const struct forest *forest, double x)
{
    return forest->sums_in_float ? (float)x : x;
}

/* Checks limits, indices, and that each tree is a tree. Everything after a reader relies on it. */
bool forest_validate(const struct forest *forest, struct error *error);
/* Checks that a valid forest has contributions: plain leaves, summed, and covers that add up. */
bool forest_check_explainable(const struct forest *forest, struct error *error);

#endif
