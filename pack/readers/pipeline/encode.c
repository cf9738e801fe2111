/* The steps that look values up: imputers, encoders and bins. */
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "fatmodel_label_hash.h"
#include "pack/readers/pipeline/steps.h"

/* None and NaN, which a row cannot tell apart. */
static bool is_gap(json_object *value)
{
    return !value ||
           (json_object_is_type(value, json_type_double) && isnan(json_object_get_double(value)));
}

/* Text, or an integer that a double cannot tell from its neighbours. */
static bool needs_code(json_object *value)
{
    return json_object_is_type(value, json_type_string) ||
           (json_object_is_type(value, json_type_int) &&
            fabs(json_object_get_double(value)) >= 0x1p53);
}

static bool holds_labels(struct reader *r, const struct term *x)
{
    const struct raw_column *raw = raw_behind(r, x);
    return raw && raw->use >= AS_LABELS;
}

/* What the term holds where the library's column holds this value. */
static double held_as(struct part p, struct term *x, json_object *value)
{
    if (is_gap(value))
        return NAN;
    if (holds_labels(p.reader, x) && raw_behind(p.reader, x)->use == AS_HASHES) {
        const char *text = json_object_get_string(value);
        return fm_value_of_hash(fm_hash_text(text, strlen(text)));
    }
    if (needs_code(value) || holds_labels(p.reader, x))
        return (double)code_of_label(p.reader, x, value);
    use_column(p.reader, x, AS_NUMBERS);
    return number_in(p.m, value);
}

/* ---- Imputers ---- */

static struct term *filled(struct part p, struct table table, struct term *x, json_object *fill)
{
    json_object *mark = attribute(p, "missing_values");
    double to = held_as(p, x, fill);
    if (needs_code(mark) && !holds_labels(p.reader, x))
        return x; /* a column of numbers takes no text */
    double from = held_as(p, x, mark);
    if (!holds_labels(p.reader, x)) {
        limit_to_range(p.reader, x, (struct range){-DBL_MAX, DBL_MAX}, isnan(from));
        from = table.width == WIDTH_FLOAT32 ? (float)from : from;
        if (table.width == WIDTH_FLOAT32 || attribute_is(p, "_fill_dtype", "float32"))
            to = (float)to;
    }
    struct term *y = replaced(p.m, x, from, to);
    y->fills_nan_alone = mark && isnan(from);
    return y;
}

static struct table indicators(struct part p, struct table x, json_object *positions)
{
    json_object *mark = attribute(p, "missing_values");
    x = picked(p.m, x, positions);
    for (size_t i = 0; i < x.terms.count; i++) {
        use_column(p.reader, x.terms.at[i], ONLY_CHECKED);
        double from = held_as(p, x.terms.at[i], mark);
        x.terms.at[i] =
            is_number(p.m, x.terms.at[i], x.width == WIDTH_FLOAT32 ? (float)from : from);
    }
    return (struct table){x.terms, WIDTH_SMALL, .is_sparse = x.is_sparse};
}

static struct table imputer(struct part p, struct table x)
{
    json_object *fills = fitted(p, "statistics_");
    if (attribute_is(p, "strategy", "mean median"))
        x = as_numbers(p, x, TAKES_GAPS);
    if (list_length(fills) != x.terms.count)
        give_up(p.m, "it is given %zu columns, but was fitted for another number", x.terms.count);
    x.widths = NULL;
    x.width = attribute_is(p, "_fit_dtype", "object") ? WIDTH_FLOAT64 : x.width;
    bool keeps_all = flag(p, "keep_empty_features") || (p.reader->release < RELEASE(1, 8, 0) &&
                                                        attribute_is(p, "strategy", "constant"));
    struct table parts[2] = {x};
    parts[0].terms = (struct terms){0};
    for (size_t i = 0; i < x.terms.count; i++) {
        if (is_gap(entry(fills, i)) && entry(fills, i) && !keeps_all)
            continue;
        push_term(p.m, &parts[0].terms, filled(p, x, x.terms.at[i], entry(fills, i)));
        parts[0].has_stored_zeros |= x.is_sparse && json_object_get_double(entry(fills, i)) == 0;
    }
    if (flag(p, "add_indicator"))
        parts[1] = indicators(p, x, attribute(part_at(p, "indicator_"), "features_"));
    struct table y = side_by_side(p, parts, 2, x.is_sparse);
    y.widths = NULL;
    return y;
}

/* ---- Looking categories up ---- */

struct pair {
    double key, value;
    json_object *category;
};

static int compare_keys(const void *a, const void *b)
{
    const struct pair *x = a, *y = b;
    return (x->key > y->key) - (x->key < y->key);
}

/* A stair for each code. */
static struct stairs stairs_of_labels(struct part p, struct term *x, struct pair *pairs,
                                      size_t count, double unseen)
{
    /* Labels that are new get their codes in the order of their values. A split on those values is
     * then one range of codes, however many labels there are. */
    for (size_t i = 0; i < count; i++)
        pairs[i].key = pairs[i].value;
    qsort(pairs, count, sizeof *pairs, compare_keys);
    size_t n_codes = 0;
    for (size_t i = 0; i < count; i++) {
        size_t code = code_of_label(p.reader, x, pairs[i].category);
        pairs[i].key = (double)code;
        n_codes = code >= n_codes ? code + 1 : n_codes;
    }
    double *knots = NEW(p.m, n_codes + 1, double), *values = NEW(p.m, n_codes + 2, double);
    values[0] = unseen;
    for (size_t code = 0; code <= n_codes; code++) {
        knots[code] = (double)code;
        values[code + 1] = unseen;
    }
    for (size_t i = 0; i < count; i++)
        values[(size_t)pairs[i].key + 1] = pairs[i].value;
    return (struct stairs){n_codes + 1, knots, .values = values};
}

/* A stair of no width for each number, and one between it and the next. */
static struct stairs stairs_of_numbers(struct part p, struct term *x, struct pair *pairs,
                                       size_t count, double unseen)
{
    if (x->is_inexact)
        give_up(p.m, "its categories are results of a function whose last bits differ between "
                     "processors. Encode the column before that step");
    use_column(p.reader, x, count > 0 ? AS_NUMBERS : ONLY_CHECKED);
    limit_to_range(p.reader, x, (struct range){-DBL_MAX, DBL_MAX}, true);
    note_jump(p.reader, x, false);
    for (size_t i = 0; i < count; i++)
        pairs[i].key = number_in(p.m, pairs[i].category);
    qsort(pairs, count, sizeof *pairs, compare_keys);
    double *knots = NEW(p.m, 2 * count, double), *values = NEW(p.m, 2 * count + 1, double);
    values[0] = unseen;
    for (size_t i = 0; i < count; i++) {
        knots[2 * i] = pairs[i].key;
        knots[2 * i + 1] = nextafter(pairs[i].key, INFINITY);
        values[2 * i + 1] = pairs[i].value;
        values[2 * i + 2] = unseen;
    }
    return (struct stairs){2 * count, knots, .values = values};
}

static struct term *looked_up(struct part p, struct term *x, json_object *categories,
                              const double *values, double unseen)
{
    struct pair *pairs = NEW(p.m, list_length(categories), struct pair);
    size_t count = 0, n_gaps = 0;
    double at_gap = unseen;
    bool by_code = holds_labels(p.reader, x);
    for (size_t i = 0; i < list_length(categories); i++) {
        json_object *category = entry(categories, i);
        by_code |= needs_code(category);
        if (!is_gap(category))
            pairs[count++] = (struct pair){0, values[i], category};
        else if (++n_gaps > 1 || (!category && x->fills_nan_alone))
            give_up(p.m,
                    "None is a category of its own here, apart from NaN, and rows have only "
                    "one kind of gap. Fit with NaN for missing values, as frame.fillna(np.nan) "
                    "gives");
        else
            at_gap = values[i];
    }
    struct stairs stairs =
        (by_code ? stairs_of_labels : stairs_of_numbers)(p, x, pairs, count, unseen);
    stairs.at_nan = at_gap;
    return on_stairs(p.m, x, stairs);
}

static void refuse_unseen(struct part p, struct term *x, json_object *categories)
{
    const double *zeros = NEW(p.m, list_length(categories), double);
    limit_to_range(p.reader, looked_up(p, x, categories, zeros, 1), (struct range){0, 0}, false);
}

static json_object *label_as_json(const struct labels *labels, size_t code)
{
    const char *text = labels->text[code];
    if (label_kind(labels, code) == FM_LABEL_TEXT)
        return json_object_new_string(text);
    if (label_kind(labels, code) == FM_LABEL_BOOLEAN)
        return json_object_new_boolean(*text == 'T');
    return json_tokener_parse(text);
}

struct term *recoded(struct part p, struct term *x, const struct labels *labels, double unseen,
                     bool unseen_is_error)
{
    json_object *categories = must_have(p.m, json_object_new_array());
    insist(p.m, json_object_array_add(p.reader->kept, categories) == 0 || fail_memory(p.m->error));
    double *codes = NEW(p.m, labels->count + 1, double);
    for (size_t code = 0; code <= labels->count; code++) {
        codes[code] = code < labels->count ? (double)code : NAN;
        json_object *label =
            code < labels->count ? label_as_json(labels, code) : json_object_new_double(NAN);
        insist(p.m,
               (label && json_object_array_add(categories, label) == 0) || fail_memory(p.m->error));
    }
    struct term *y = looked_up(p, x, categories, codes, unseen);
    if (unseen_is_error)
        refuse_unseen(p, x, categories);
    return y;
}

/* ---- Encoders ---- */

static json_object *categories_of(struct part p, struct table x, size_t column)
{
    json_object *lists = fitted(p, "categories_");
    if (list_length(lists) != x.terms.count)
        give_up(p.m, "it is given %zu columns, but was fitted for another number", x.terms.count);
    return entry(lists, column);
}

/* Each category's position, once the infrequent ones are one and come last. */
struct groups {
    double *of;
    size_t count;
    bool has_infrequent;
};

static struct groups groups_of(struct part p, json_object *categories, size_t column)
{
    json_object *mapping = entry(attribute(p, "_default_to_infrequent_mappings"), column);
    size_t count = list_length(categories);
    struct groups groups = {NEW(p.m, count, double), 0, mapping != NULL};
    for (size_t i = 0; i < count; i++) {
        size_t group = i < list_length(mapping) ? position_in(p.m, entry(mapping, i), count) : i;
        groups.of[i] = (double)group;
        groups.count = group >= groups.count ? group + 1 : groups.count;
    }
    return groups;
}

/* `code` may also be `count`, for none of them. */
static void push_one_hot(struct maker *m, struct terms *terms, struct term *code, size_t count,
                         size_t dropped)
{
    code->n_codes = count + 1;
    for (size_t i = 0; i < count; i++)
        if (i != dropped)
            push_term(m, terms, is_number(m, code, (double)i));
}

static struct table one_hot(struct part p, struct table x)
{
    struct table y = {.width = width_of_type(p.m, text_attribute(p, "dtype")),
                      .is_sparse = flag(p, "sparse_output"),
                      .has_floats = is_float_type(text_attribute(p, "dtype"))};
    if (!attribute_is(p, "handle_unknown", "error ignore infrequent_if_exist warn"))
        give_up(p.m, "handle_unknown='%.60s' is unknown", text_attribute(p, "handle_unknown"));
    for (size_t i = 0; i < x.terms.count; i++) {
        json_object *categories = categories_of(p, x, i);
        json_object *dropped = entry(attribute(p, "_drop_idx_after_grouping"), i);
        struct groups groups = groups_of(p, categories, i);
        if (groups.has_infrequent && attribute_is(p, "handle_unknown", "warn") &&
            p.reader->release < RELEASE(1, 9, 0))
            give_up(p.m, "handle_unknown='warn' with infrequent categories needs scikit-learn 1.9. "
                         "Use 'infrequent_if_exist'");
        bool is_infrequent =
            groups.has_infrequent && attribute_is(p, "handle_unknown", "infrequent_if_exist warn");
        struct term *code = looked_up(p, x.terms.at[i], categories, groups.of,
                                      (double)(groups.count - is_infrequent));
        if (attribute_is(p, "handle_unknown", "error"))
            refuse_unseen(p, x.terms.at[i], categories);
        push_one_hot(p.m, &y.terms, code, groups.count,
                     dropped ? position_in(p.m, dropped, groups.count) : SIZE_MAX);
    }
    return y;
}

static struct table ordinal(struct part p, struct table x)
{
    struct table y = {.width = width_of_type(p.m, text_attribute(p, "dtype")),
                      .has_floats = is_float_type(text_attribute(p, "dtype"))};
    bool takes_unseen = attribute_is(p, "handle_unknown", "use_encoded_value");
    if (!takes_unseen && !attribute_is(p, "handle_unknown", "error"))
        give_up(p.m, "handle_unknown='%.60s' is unknown", text_attribute(p, "handle_unknown"));
    for (size_t i = 0; i < x.terms.count; i++) {
        json_object *categories = categories_of(p, x, i);
        struct groups groups = groups_of(p, categories, i);
        if (y.width == WIDTH_SMALL && groups.count > INT8_MAX &&
            !attribute_is(p, "dtype", "int16 uint16"))
            give_up(p.m, "its dtype is too narrow for %zu categories", groups.count);
        for (size_t k = 0; k < list_length(categories); k++)
            if (entry(categories, k) && is_gap(entry(categories, k)))
                groups.of[k] = number(p, "encoded_missing_value");
        struct term *code = looked_up(p, x.terms.at[i], categories, groups.of,
                                      takes_unseen ? number(p, "unknown_value") : NAN);
        if (!takes_unseen)
            refuse_unseen(p, x.terms.at[i], categories);
        push_term(p.m, &y.terms, rounded(p.m, y, code));
    }
    return y;
}

static struct table target(struct part p, struct table x)
{
    json_object *means = fitted(p, "target_mean_"), *encodings = fitted(p, "encodings_");
    size_t n_means = list_length(means);
    struct table y = {.width = WIDTH_FLOAT64, .has_floats = true};
    for (size_t i = 0; i < x.terms.count; i++) {
        json_object *categories = categories_of(p, x, i);
        for (size_t k = 0; k < (n_means ? n_means : 1); k++) {
            const double *values =
                numbers_in(p.m, entry(encodings, y.terms.count), list_length(categories));
            double mean = number_in(p.m, n_means ? entry(means, k) : means);
            push_term(p.m, &y.terms, looked_up(p, x.terms.at[i], categories, values, mean));
        }
    }
    return y;
}

static struct table bins(struct part p, struct table x)
{
    x = as_numbers(p, x, TAKES_FINITE);
    struct table y = {.width = x.width, .is_sparse = attribute_is(p, "encode", "onehot")};
    if (attribute(p, "dtype"))
        y.width = width_of_type(p.m, text_attribute(p, "dtype"));
    for (size_t i = 0; i < x.terms.count; i++) {
        json_object *list = entry(fitted(p, "bin_edges_"), i);
        /* One edge is left of a column whose quantiles are all but equal. */
        size_t n_edges = list_length(list), n_bins = n_edges > 1 ? n_edges - 1 : 1;
        const double *inner = numbers_in(p.m, list, n_edges ? n_edges : 1) + 1;
        double *codes = NEW(p.m, n_bins, double);
        for (size_t k = 0; k < n_bins; k++)
            codes[k] = (double)k;
        struct term *value = rounded(p.m, y, x.terms.at[i]);
        note_jump(p.reader, value, false);
        struct term *code = on_stairs(p.m, snapped(p.m, value, n_bins - 1, inner),
                                      (struct stairs){n_bins - 1, inner, codes, .at_nan = 0});
        if (attribute_is(p, "encode", "ordinal"))
            push_term(p.m, &y.terms, code);
        else
            push_one_hot(p.m, &y.terms, code, n_bins, SIZE_MAX);
    }
    return y;
}

const struct step_class encoding_steps[] = {
    {"SimpleImputer", "add_indicator fill_value keep_empty_features missing_values strategy",
     .transform = imputer},
    {"OneHotEncoder",
     "categories drop dtype feature_name_combiner handle_unknown max_categories min_frequency "
     "sparse sparse_output",
     .transform = one_hot},
    {"OrdinalEncoder",
     "categories dtype encoded_missing_value handle_unknown max_categories min_frequency "
     "unknown_value",
     .transform = ordinal},
    {"TargetEncoder", "categories shuffle smooth target_type", .transform = target},
    {"KBinsDiscretizer", "dtype encode n_bins quantile_method strategy subsample",
     .transform = bins},
    {0},
};
