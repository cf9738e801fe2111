#include "pack/forest/reference.h"

#include <math.h>

#include "pack/forest/split.h"
#include "variants/math/exp.h"
#include "variants/math/log.h"

bool node_goes_left(const struct node *node, double x)
{
    return isnan(x) ? node->nan_left : split_contains(node, x);
}

size_t forest_width(const struct forest *forest, unsigned flags)
{
    if (flags & FM_PREDICT_LEAF)
        return (size_t)forest->n_trees;
    bool one_class = forest->transform == TRANSFORM_ARGMAX && !(flags & FM_PREDICT_RAW);
    return one_class ? 1 : (size_t)forest->n_outputs;
}

static double input(const struct forest *forest, const double *row, int32_t feature)
{
    if (forest->derived)
        return derived_feature(forest->derived, row, (size_t)feature);
    return forest->rounds_input ? (float)row[feature] : row[feature];
}

static int32_t find_leaf(const struct forest *forest, const struct tree *tree, const double *row)
{
    int32_t index = 0;
    while (tree->nodes[index].kind != NODE_LEAF) {
        const struct node *node = &tree->nodes[index];
        index = node_goes_left(node, input(forest, row, node->feature)) ? node->left : node->right;
    }
    return index;
}

static double linear_value(const struct forest *forest, const struct linear_leaf *leaf,
                           const double *row, double otherwise)
{
    double value = leaf->constant;
    for (int32_t i = 0; i < leaf->n_terms; i++) {
        double x = input(forest, row, leaf->terms[i].feature);
        if (isnan(x))
            return otherwise;
        value += leaf->terms[i].coefficient * (fabs(x) <= forest->linear_zero_band ? 0 : x);
    }
    return value;
}

static void add_tree(const struct forest *forest, const struct tree *tree, const double *row,
                     double *totals)
{
    int32_t leaf = find_leaf(forest, tree, row);
    for (int32_t i = 0; i < tree->n_values; i++) {
        double value = in_sum_type(forest, tree->nodes[leaf].values[i]);
        double *total = &totals[tree->first_output + i];
        if (tree->linear)
            value = linear_value(forest, &tree->linear[leaf], row, value);
        if (forest->aggregate == AGGREGATE_SUM)
            *total = in_sum_type(forest, *total + value);
        else if (forest->aggregate == AGGREGATE_MIN ? value < *total : value > *total)
            *total = in_sum_type(forest, value);
    }
}

static double exponential(const struct forest *forest, double x)
{
    return forest->sums_in_float ? fm_expf_inline((float)x) : fm_exp_inline(x);
}

static double log1p_of_exp(const struct forest *forest, double x)
{
    double power = exponential(forest, x);
    return forest->sums_in_float ? fm_log1pf_inline((float)power) : fm_log1p_inline(power);
}

static double transform_score(const struct forest *forest, double score)
{
    double factor = in_sum_type(forest, forest->transform_factor);
    switch (forest->transform) {
    case TRANSFORM_SIGNED_SQUARE:
        return ((score > 0) - (score < 0)) * score * score;
    case TRANSFORM_EXP:
        return exponential(forest, score);
    case TRANSFORM_SIGMOID:
        return 1 / in_sum_type(forest, 1 + exponential(forest, -factor * score));
    case TRANSFORM_CAPPED_SIGMOID: {
        double cap = in_sum_type(forest, 88.7);
        return 1 / in_sum_type(forest, 1 + exponential(forest, -score > cap ? cap : -score));
    }
    case TRANSFORM_SOFTPLUS:
        return log1p_of_exp(forest, score);
    case TRANSFORM_STEP:
        return score > 0;
    default:
        return score;
    }
}

static int32_t first_largest(const double *scores, int32_t count)
{
    int32_t best = 0;
    for (int32_t i = 1; i < count; i++)
        if (scores[i] > scores[best])
            best = i;
    return best;
}

static void softmax(const struct forest *forest, double *scores)
{
    double largest = scores[first_largest(scores, forest->n_outputs)], sum = 0;
    for (int32_t i = 0; i < forest->n_outputs; i++) {
        scores[i] = exponential(forest, scores[i] - largest);
        sum += scores[i];
    }
    for (int32_t i = 0; i < forest->n_outputs; i++)
        scores[i] = in_sum_type(forest, scores[i] / in_sum_type(forest, sum));
}

static void sort(double *scores, int32_t count)
{
    for (int32_t next = 1; next < count; next++) {
        for (int32_t i = next; i > 0 && scores[i] < scores[i - 1]; i--) {
            double larger = scores[i - 1];
            scores[i - 1] = scores[i];
            scores[i] = larger;
        }
    }
}

static void make_rising(const struct forest *forest, double *scores)
{
    for (int32_t i = 1; i < forest->n_outputs; i++) {
        double above_zero = scores[i] > 0 ? scores[i] : 0;
        double softplus = in_sum_type(forest, above_zero + log1p_of_exp(forest, -fabs(scores[i])));
        double gap = in_sum_type(forest, in_sum_type(forest, 1e-6) + softplus);
        scores[i] = in_sum_type(forest, scores[i - 1] + gap);
    }
}

static void transform(const struct forest *forest, double *scores)
{
    for (int32_t i = 0; i < forest->n_outputs; i++) {
        double score = in_sum_type(forest, scores[i] / in_sum_type(forest, forest->divisor));
        if (forest->transform == TRANSFORM_MEAN_VARIANCE && i > 0)
            score = exponential(forest, 2 * score);
        scores[i] = in_sum_type(forest, transform_score(forest, score));
    }
    if (forest->transform == TRANSFORM_SOFTMAX)
        softmax(forest, scores);
    else if (forest->transform == TRANSFORM_ARGMAX)
        scores[0] = first_largest(scores, forest->n_outputs);
    else if (forest->transform == TRANSFORM_SORT)
        sort(scores, forest->n_outputs);
    else if (forest->transform == TRANSFORM_RISING)
        make_rising(forest, scores);
}

static bool is_in_domains(const struct forest *forest, const double *row)
{
    for (int32_t i = 0; forest->signature.columns && i < forest->n_features; i++) {
        const struct number_set *set = forest->signature.columns[i].domain;
        if (set && !set_has(*set, row[i]))
            return false;
    }
    return true;
}

void forest_reference(const struct forest *forest, const double *row, unsigned flags, double *out)
{
    if (!is_in_domains(forest, row)) {
        for (size_t i = 0; i < forest_width(forest, flags); i++)
            out[i] = NAN;
        return;
    }
    if (forest->derived && !derived_row_is_valid(forest->derived, row)) {
        for (size_t i = 0; i < forest_width(forest, flags); i++)
            out[i] = NAN;
        return;
    }
    if (flags & FM_PREDICT_LEAF) {
        for (int32_t i = 0; i < forest->n_trees; i++)
            out[i] = forest->trees[i].nodes[find_leaf(forest, &forest->trees[i], row)].leaf_id;
        return;
    }
    for (int32_t i = 0; i < forest->n_outputs; i++)
        out[i] = forest->initial ? in_sum_type(forest, forest->initial[i]) : 0;
    for (int32_t i = 0; i < forest->n_trees; i++)
        add_tree(forest, &forest->trees[i], row, out);
    for (int32_t i = 0; i < forest->n_outputs; i++) {
        out[i] = in_sum_type(forest, out[i] / in_sum_type(forest, forest->raw_divisor));
        out[i] = in_sum_type(forest, out[i] * in_sum_type(forest, forest->scale));
        if (forest->bias)
            out[i] = in_sum_type(forest, out[i] + in_sum_type(forest, forest->bias[i]));
    }
    if (!(flags & FM_PREDICT_RAW))
        transform(forest, out);
}
