/* The steps that hold other steps, and those that only pick columns. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "pack/readers/pipeline/steps.h"

/* Each entry of such a list starts with a name and an object. */
static struct part named_part(struct part p, json_object *named)
{
    const char *name = json_object_get_string(entry(named, 0));
    return part_within(p, name ? name : "?", entry(named, 1));
}

struct part pipeline_step(struct part pipeline, size_t index)
{
    return named_part(pipeline, entry(fitted(pipeline, "steps"), index));
}

struct table transform_up_to(struct part pipeline, size_t end, struct table x)
{
    for (size_t i = 0; i < end; i++)
        x = transform_with(pipeline_step(pipeline, i), x);
    return x;
}

static struct table pipeline(struct part p, struct table x)
{
    return transform_up_to(p, list_length(fitted(p, "steps")), x);
}

static struct table pipeline_inverse(struct part p, struct table y)
{
    for (size_t i = list_length(fitted(p, "steps")); i-- > 0;)
        y = invert_with(pipeline_step(p, i), y);
    return y;
}

static bool gives_frame(struct part p)
{
    return attribute_is(p, "output", "pandas polars");
}

struct table side_by_side(struct part p, const struct table *tables, size_t count, bool is_sparse)
{
    struct table whole = {.is_sparse = is_sparse};
    for (size_t i = 0; i < count; i++) {
        push_terms(p.m, &whole.terms, tables[i].terms);
        whole.width = tables[i].width > whole.width ? tables[i].width : whole.width;
        whole.has_floats |= tables[i].has_floats;
        whole.has_stored_zeros |= tables[i].is_sparse && tables[i].has_stored_zeros;
    }
    if (!gives_frame(p))
        return whole;
    enum width *widths = NEW(p.m, whole.terms.count, enum width);
    whole.widths = widths;
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < tables[i].terms.count; k++)
            *widths++ = tables[i].widths ? tables[i].widths[k] : tables[i].width;
    return whole;
}

static bool is_dropped(struct part step)
{
    return json_object_is_type(step.json, json_type_string) &&
           strcmp(json_object_get_string(step.json), "drop") == 0;
}

static struct table weighted(struct part p, json_object *name, struct table x)
{
    json_object *weight = member(attribute(p, "transformer_weights"), json_object_get_string(name));
    if (!weight)
        return x;
    if (x.widths && x.width != WIDTH_FLOAT64)
        give_up(p.m, "transformer_weights on a frame of narrow types are not supported");
    double factor = number_in(p.m, weight);
    x = as_numbers((struct part){p.reader, .m = p.m}, x, TAKES_ANYTHING);
    x.terms = each_with(p.m, OP_MUL, x.terms, x.width == WIDTH_FLOAT32 ? (float)factor : factor);
    for (size_t i = 0; i < x.terms.count; i++)
        x.terms.at[i] = rounded(p.m, x, x.terms.at[i]);
    x.has_stored_zeros |= factor == 0;
    return x;
}

/* A ColumnTransformer gives each branch some columns, and a FeatureUnion gives it all. */
static struct table branches(struct part p, struct table x)
{
    bool picks = is_of_class(p, "ColumnTransformer"), any_sparse = false;
    json_object *list = fitted(p, picks ? "transformers_" : "transformer_list");
    struct table *results = NEW(p.m, list_length(list), struct table);
    size_t count = 0;
    for (size_t i = 0; i < list_length(list); i++) {
        json_object *name = entry(entry(list, i), 0);
        struct part step = named_part(p, entry(list, i));
        if (is_dropped(step))
            continue;
        json_object *positions =
            member(attribute(p, "_transformer_to_input_indices"), json_object_get_string(name));
        if (picks && !positions)
            give_up(p.m, "it does not record the columns of '%s'", step.path);
        struct table given = picks ? picked(p.m, x, positions) : x;
        if (given.terms.count == 0)
            continue;
        results[count] = weighted(p, name, transform_with(step, given));
        any_sparse |= results[count++].is_sparse;
    }
    return side_by_side(p, results, count, picks ? flag(p, "sparse_output_") : any_sparse);
}

/* It checks every column, unless it hands a frame on as it is. */
static struct table selector(struct part p, struct table x)
{
    if (!(gives_frame(p) && x.widths)) {
        for (size_t i = 0; i < x.terms.count; i++) {
            use_column(p.reader, x.terms.at[i], ONLY_CHECKED);
            limit_to_range(p.reader, x.terms.at[i],
                           flag(p, "allow_nan") ? (struct range){-INFINITY, INFINITY}
                                                : (struct range){-DBL_MAX, DBL_MAX},
                           flag(p, "allow_nan"));
        }
        x.widths = NULL;
    }
    return picked(p.m, x, fitted(p, "support"));
}

const struct step_class composing_steps[] = {
    {"Pipeline", "memory steps transform_input", pipeline, pipeline_inverse},
    {"ColumnTransformer FeatureUnion",
     "force_int_remainder_cols remainder sparse_threshold transformer_list transformer_weights "
     "transformers verbose_feature_names_out",
     .transform = branches},
    {"GenericUnivariateSelect RFE RFECV SelectFdr SelectFpr SelectFromModel SelectFwe SelectKBest "
     "SelectPercentile SequentialFeatureSelector VarianceThreshold",
     "alpha direction estimator importance_getter k max_features min_features_to_select mode "
     "n_features_to_select norm_order param percentile prefit score_func scoring step threshold",
     .transform = selector},
    {0},
};
