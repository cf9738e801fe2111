/* Scalers and thresholds. Each operation is the library's own, in its order, so the bits are too.
 */
#include <math.h>
#include <string.h>

#include "pack/readers/pipeline/steps.h"

/* `x op= attribute`. A sparse matrix is multiplied by the reciprocals instead of divided. */
static void operate(struct part p, struct table x, enum opcode code, const char *name)
{
    const double *operands = numbers(p, name, x.terms.count);
    bool is_float32 = is_listed(member_text(p.json, "float32"), name, strlen(name));
    bool is_cast = is_of_class(p, "StandardScaler") && p.reader->release >= RELEASE(1, 8, 0) &&
                   x.width == WIDTH_FLOAT32 && !x.is_sparse;
    if (x.is_sparse && (code == OP_ADD || code == OP_SUB))
        give_up(p.m, "it would shift a sparse matrix, which scikit-learn refuses too");
    for (size_t i = 0; i < x.terms.count; i++) {
        bool by_reciprocal = x.is_sparse && code == OP_DIV;
        double operand = by_reciprocal ? 1 / operands[i] : operands[i];
        x.terms.at[i] = rounded(p.m, x,
                                with_number(p.m, by_reciprocal ? OP_MUL : code, x.terms.at[i],
                                            is_float32 || is_cast ? (float)operand : operand));
    }
}

static void clip_if_asked(struct part p, struct table x, const double *ends)
{
    for (size_t i = 0; flag(p, "clip") && i < x.terms.count; i++)
        x.terms.at[i] = rounded(p.m, x, clipped(p.m, x.terms.at[i], ends[0], ends[1]));
}

static const char *center_of(struct part p)
{
    return flag(p, "with_mean") ? "mean_" : flag(p, "with_centering") ? "center_" : NULL;
}

static bool has_scale(struct part p)
{
    return flag(p, "with_std") || flag(p, "with_scaling") || is_of_class(p, "MaxAbsScaler");
}

static struct table center_and_scale(struct part p, struct table x)
{
    x = as_numbers(p, x, TAKES_GAPS);
    if (center_of(p))
        operate(p, x, OP_SUB, center_of(p));
    if (has_scale(p))
        operate(p, x, OP_DIV, "scale_");
    clip_if_asked(p, x, (const double[]){-1, 1});
    return x;
}

static struct table scale_and_center(struct part p, struct table y)
{
    y = as_numbers(p, y, TAKES_GAPS);
    if (has_scale(p))
        operate(p, y, OP_MUL, "scale_");
    if (center_of(p))
        operate(p, y, OP_ADD, center_of(p));
    return y;
}

static struct table min_max(struct part p, struct table x)
{
    x = as_numbers(p, x, TAKES_GAPS);
    operate(p, x, OP_MUL, "scale_");
    operate(p, x, OP_ADD, "min_");
    clip_if_asked(p, x, numbers(p, "feature_range", 2));
    return x;
}

static struct table min_max_inverse(struct part p, struct table y)
{
    y = as_numbers(p, y, TAKES_GAPS);
    operate(p, y, OP_SUB, "min_");
    operate(p, y, OP_DIV, "scale_");
    return y;
}

static struct table binarizer(struct part p, struct table x)
{
    struct table given = x;
    x = as_numbers(p, x, TAKES_FINITE);
    double threshold = number(p, "threshold"), *knot = NEW(p.m, 1, double);
    threshold = x.width == WIDTH_FLOAT32 ? (float)threshold : threshold;
    *knot = nextafter(threshold, INFINITY);
    static const double sides[] = {0, 1};
    for (size_t i = 0; i < x.terms.count; i++) {
        note_jump(p.reader, x.terms.at[i], (float)number(p, "threshold") != number(p, "threshold"));
        x.terms.at[i] = on_stairs(p.m, snapped(p.m, x.terms.at[i], 1, &threshold),
                                  (struct stairs){1, knot, sides, .at_nan = 0});
    }
    x.width = given.width;
    x.has_floats = given.has_floats;
    x.has_stored_zeros = false;
    return x;
}

const struct step_class scaling_steps[] = {
    {"StandardScaler", "with_mean with_std", center_and_scale, scale_and_center},
    {"RobustScaler", "quantile_range unit_variance with_centering with_scaling", center_and_scale,
     scale_and_center},
    {"MaxAbsScaler", "clip", center_and_scale, scale_and_center},
    {"MinMaxScaler", "clip feature_range", min_max, min_max_inverse},
    {"Binarizer", "threshold", .transform = binarizer},
    {0},
};
