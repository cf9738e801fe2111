/* The steps that put each column through a curve. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "pack/readers/pipeline/steps.h"

typedef struct term *curve(struct maker *m, struct term *x, double lambda);

static struct term *finished(struct maker *m, struct table table, struct term *y)
{
    y = rounded(m, table, y);
    y->is_rough |= y->is_inexact && table.width == WIDTH_FLOAT32;
    return y;
}

/* ---- FunctionTransformer ---- */

static struct term *numpy_function(struct part p, const char *name, struct term *x)
{
    static const struct {
        const char *name;
        enum opcode code;
        double divisor;
    } functions[] = {
        {"log", .code = OP_LOG},     {"log1p", .code = OP_LOG1P},   {"log2", OP_LOG, M_LN2},
        {"log10", OP_LOG, M_LN10},   {"exp", .code = OP_EXP},       {"expm1", .code = OP_EXPM1},
        {"sqrt", .code = OP_SQRT},   {"cbrt", .code = OP_CBRT},     {"absolute", .code = OP_ABS},
        {"fabs", .code = OP_ABS},    {"negative", .code = OP_NEG},  {"sign", .code = OP_SIGN},
        {"floor", .code = OP_FLOOR}, {"ceil", .code = OP_CEIL},     {"rint", .code = OP_ROUND_EVEN},
        {"tanh", .code = OP_TANH},   {"arcsinh", .code = OP_ASINH}, {"sinh", .code = OP_SINH},
        {"arctan", .code = OP_ATAN}, {"sin", .code = OP_SIN},       {"cos", .code = OP_COS},
    };
    static const double sign_knots[] = {0, DBL_TRUE_MIN}, signs[] = {-1, 0, 1};
    if (x->is_inexact && is_listed("floor ceil rint", name, strlen(name)))
        give_up(p.m, "numpy.%s would round results whose last bits differ between processors",
                name);
    if (strcmp(name, "sign") == 0)
        return on_stairs(p.m, x, (struct stairs){2, sign_knots, signs, .at_nan = NAN});
    if (strcmp(name, "square") == 0)
        return binary(p.m, OP_MUL, x, x);
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        if (strcmp(name, functions[i].name) != 0)
            continue;
        struct term *y = unary(p.m, functions[i].code, x);
        return functions[i].divisor ? with_number(p.m, OP_DIV, y, functions[i].divisor) : y;
    }
    give_up(p.m, "numpy.%.60s is not supported; docs/pipelines.md lists the functions that are",
            name);
}

static struct table apply_function(struct part p, struct table x, const char *key,
                                   const char *options)
{
    static const char prefix[] = "numpy.";
    const char *name = text_attribute(p, key);
    if (flag(p, "validate"))
        x = as_numbers(p, x, TAKES_FINITE);
    if (!attribute(p, key))
        return x;
    if (strncmp(name, prefix, sizeof prefix - 1) != 0)
        give_up(p.m,
                "its function %.80s is Python code, which cannot be packed. Use one of NumPy's, "
                "such as numpy.log1p, or apply it yourself",
                name);
    if (attribute(p, options) &&
        strcmp(json_object_to_json_string(attribute(p, options)), "{ }") != 0)
        give_up(p.m, "`%s` are not supported", options);
    struct table y = as_numbers(p, x, TAKES_ANYTHING);
    y.widths = x.widths;
    for (size_t i = 0; i < y.terms.count; i++) {
        struct table column = {.width = x.widths ? x.widths[i] : x.width};
        if (column.width == WIDTH_SMALL)
            give_up(p.m, "%s of booleans or narrow integers is not supported: make them floats",
                    name);
        /* NumPy would compute those in float16 or float32, or let them overflow. */
        struct raw_column *raw = raw_behind(p.reader, y.terms.at[i]);
        if (raw && raw->width != WIDTH_SMALL && (x.widths || !x.has_floats))
            raw->column.refused_types |= FM_COLUMN_NO_NARROW_INTEGERS;
        y.terms.at[i] =
            finished(p.m, column, numpy_function(p, name + sizeof prefix - 1, y.terms.at[i]));
    }
    y.has_stored_zeros |= is_listed("numpy.floor numpy.ceil numpy.rint", name, strlen(name));
    return y;
}

static struct table function(struct part p, struct table x)
{
    return apply_function(p, x, "func", "kw_args");
}

static struct table function_inverse(struct part p, struct table y)
{
    return apply_function(p, y, "inverse_func", "inv_kw_args");
}

/* ---- PowerTransformer ---- */

/* (exp(lambda * logarithm) - 1) / lambda, which tends to the logarithm. */
static struct term *power_of(struct maker *m, struct term *logarithm, double lambda)
{
    if (fabs(lambda) < DBL_EPSILON)
        return logarithm;
    return with_number(m, OP_DIV, unary(m, OP_EXPM1, with_number(m, OP_MUL, logarithm, lambda)),
                       lambda);
}

static struct term *logarithm_of(struct maker *m, struct term *power, double lambda)
{
    if (fabs(lambda) < DBL_EPSILON)
        return power;
    return with_number(m, OP_DIV, unary(m, OP_LOG1P, with_number(m, OP_MUL, power, lambda)),
                       lambda);
}

static struct term *yeo_johnson_half(struct maker *m, struct term *x, double lambda)
{
    return power_of(m, unary(m, OP_LOG1P, x), lambda);
}

static struct term *yeo_johnson_half_inverse(struct maker *m, struct term *y, double lambda)
{
    return unary(m, OP_EXPM1, logarithm_of(m, y, lambda));
}

static struct term *on_both_halves(struct maker *m, curve *half, struct term *x, double lambda)
{
    struct term *negative = unary(m, OP_NEG, half(m, unary(m, OP_NEG, x), 2 - lambda));
    return chosen(m, is_less(m, x, constant(m, 0)), negative, half(m, x, lambda));
}

static bool is_box_cox(struct part p)
{
    if (!attribute_is(p, "method", "box-cox yeo-johnson"))
        give_up(p.m, "method='%.60s' is unknown", text_attribute(p, "method"));
    return attribute_is(p, "method", "box-cox");
}

static struct table power(struct part p, struct table x)
{
    x = as_numbers(p, x, TAKES_GAPS);
    const double *lambdas = numbers(p, "lambdas_", x.terms.count);
    for (size_t i = 0; i < x.terms.count; i++) {
        struct term *given = x.terms.at[i], *y;
        if (is_box_cox(p)) {
            limit_to_range(p.reader, given, (struct range){DBL_TRUE_MIN, INFINITY}, true);
            y = power_of(p.m, unary(p.m, OP_LOG, given), lambdas[i]);
        } else {
            y = depending(on_both_halves(p.m, yeo_johnson_half, given, lambdas[i]), MONOTONE, given,
                          -INFINITY);
        }
        x.terms.at[i] = finished(p.m, x, y);
    }
    return flag(p, "standardize") ? transform_with(part_at(p, "_scaler"), x) : x;
}

static struct table power_inverse(struct part p, struct table y)
{
    y = as_numbers(p, y, TAKES_GAPS);
    y = flag(p, "standardize") ? invert_with(part_at(p, "_scaler"), y) : y;
    const double *lambdas = numbers(p, "lambdas_", y.terms.count);
    for (size_t i = 0; i < y.terms.count; i++)
        y.terms.at[i] =
            is_box_cox(p)
                ? unary(p.m, OP_EXP, logarithm_of(p.m, y.terms.at[i], lambdas[i]))
                : on_both_halves(p.m, yeo_johnson_half_inverse, y.terms.at[i], lambdas[i]);
    return y;
}

/* ---- QuantileTransformer ---- */

/* scikit-learn's BOUNDS_THRESHOLD, and the normal quantiles at which it clips. */
static const double bounds_threshold = 1e-7, lowest_normal = -5.199337582605575,
                    highest_normal = 5.19933758270342;

struct quantiles {
    size_t count;
    const double *values, *references;
    bool is_normal;
};

static const double *backwards(struct maker *m, const double *numbers, size_t count)
{
    double *mirrored = NEW(m, count, double);
    for (size_t i = 0; i < count; i++)
        mirrored[i] = -numbers[count - 1 - i];
    return mirrored;
}

static struct quantiles quantiles_of(struct part p, struct table x, size_t column)
{
    struct quantiles q = {list_length(fitted(p, "references_")),
                          .is_normal = attribute_is(p, "output_distribution", "normal")};
    if (x.is_sparse || q.count == 0)
        give_up(p.m, "a sparse matrix is not supported here: make the step before it dense");
    q.references = numbers(p, "references_", q.count);
    double *values = NEW(p.m, q.count, double);
    for (size_t i = 0; i < q.count; i++) {
        values[i] = number_in(p.m, entry(fitted(p, "quantiles_"), i * x.terms.count + column));
        /* Releases from 1.8 can leave them out of order by a last bit. */
        values[i] = i > 0 && values[i] < values[i - 1] ? values[i - 1] : values[i];
    }
    q.values = values;
    return q;
}

/* `y`, but `lowest` and `highest` where x is at an end of the range. */
static struct term *with_ends(struct maker *m, struct table table, struct term *x, struct term *y,
                              struct range from, struct range to, bool is_normal)
{
    struct term *is_low = is_number(m, x, from.low), *is_high = is_number(m, x, from.high);
    if (is_normal) {
        is_low = is_less(m, rounded(m, table, with_number(m, OP_SUB, x, bounds_threshold)),
                         constant(m, from.low));
        is_high = is_less(m, constant(m, from.high),
                          rounded(m, table, with_number(m, OP_ADD, x, bounds_threshold)));
    }
    return chosen(m, is_low, constant(m, to.low), chosen(m, is_high, constant(m, to.high), y));
}

/* Interpolating from both ends puts a value that fills several quantiles in their middle. */
static struct term *rank_among(struct maker *m, struct table table, struct term *x,
                               struct quantiles q)
{
    struct term *up = interpolated(m, x, q.count, q.values, q.references);
    struct term *down =
        interpolated(m, unary(m, OP_NEG, x), q.count, backwards(m, q.values, q.count),
                     backwards(m, q.references, q.count));
    struct term *rank = rounded(m, table, with_number(m, OP_MUL, binary(m, OP_SUB, up, down), 0.5));
    rank = with_ends(m, table, x, rank, (struct range){q.values[0], q.values[q.count - 1]},
                     (struct range){0, 1}, q.is_normal);
    return depending(rank, MONOTONE, x, -INFINITY);
}

static struct table quantile(struct part p, struct table x)
{
    p.reader->needs_dense_rows = true;
    x = as_numbers(p, x, TAKES_GAPS);
    for (size_t i = 0; i < x.terms.count; i++) {
        struct quantiles q = quantiles_of(p, x, i);
        note_jump(p.reader, x.terms.at[i], false);
        struct term *y = rank_among(p.m, x, snapped(p.m, x.terms.at[i], q.count, q.values), q);
        if (q.is_normal) {
            struct term *centered = with_number(p.m, OP_SUB, with_number(p.m, OP_MUL, y, 2), 1);
            struct term *normal =
                with_number(p.m, OP_MUL, unary(p.m, OP_ERFINV, centered), M_SQRT2);
            y = depending(clipped(p.m, normal, lowest_normal, highest_normal), MONOTONE, y->base,
                          -INFINITY);
        }
        x.terms.at[i] = rounded(p.m, x, y);
    }
    return x;
}

static struct table quantile_inverse(struct part p, struct table y)
{
    y = as_numbers(p, y, TAKES_GAPS);
    for (size_t i = 0; i < y.terms.count; i++) {
        struct quantiles q = quantiles_of(p, y, i);
        struct term *rank = y.terms.at[i];
        if (q.is_normal)
            rank = with_number(p.m, OP_MUL,
                               unary(p.m, OP_ERFC, with_number(p.m, OP_DIV, rank, -M_SQRT2)), 0.5);
        y.terms.at[i] = with_ends(
            p.m, y, rank, interpolated(p.m, rank, q.count, q.references, q.values),
            (struct range){0, 1}, (struct range){q.values[0], q.values[q.count - 1]}, q.is_normal);
    }
    return y;
}

const struct step_class curving_steps[] = {
    {"FunctionTransformer",
     "accept_sparse check_inverse feature_names_out func inv_kw_args inverse_func kw_args validate",
     function, function_inverse},
    {"PowerTransformer", "method standardize", power, power_inverse},
    {"QuantileTransformer", "ignore_implicit_zeros n_quantiles output_distribution subsample",
     quantile, quantile_inverse},
    {0},
};
