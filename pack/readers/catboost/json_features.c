/* `features_info` and `ctr_data` of the JSON model. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "pack/readers/catboost/parts.h"
#include "pack/readers/common/known.h"
#include "pack/readers/common/members.h"

#define SHARED_KEYS "feature_id feature_index feature_name flat_feature_index tags "

static bool read_float(json_object *object, const char *key, float *value, struct error *error)
{
    double number = 0;
    bool ok = json_number(member(object, key), AS_FLOAT, &number);
    *value = (float)number;
    return ok || fail(error, "`%s` is not a number", key);
}

static bool read_int32(json_object *object, const char *key, int32_t least, int32_t *value,
                       struct error *error)
{
    int64_t number = 0;
    bool ok = member_integer(object, key, least, INT32_MAX, &number, error);
    *value = (int32_t)number;
    return ok;
}

static bool read_borders(const struct source *source, json_object *object, struct borders *borders)
{
    size_t count = list_length(member(object, "borders"));
    if (count == 0)
        return true;
    struct list_reader lists = {object, source->arena, source->error};
    const double *listed = member_numbers(lists, "borders", count, AS_FLOAT);
    float *narrow = arena_array(source->arena, count, sizeof *narrow);
    if (!listed || !narrow)
        return listed && fail_memory(source->error);
    for (size_t i = 0; i < count; i++)
        narrow[i] = (float)listed[i];
    *borders = (struct borders){count, narrow};
    return true;
}

static bool read_number(const struct source *source, json_object *json,
                        struct catboost_feature *feature)
{
    const char *treatment = member_text(json, "nan_value_treatment");
    feature->nan_is_above = strcmp(treatment, "AsTrue") == 0;
    if (!is_listed("AsIs AsFalse AsTrue", treatment, strlen(treatment)))
        return fail(source->error, "unknown nan_value_treatment \"%.60s\"", treatment);
    return check_keys(json, SHARED_KEYS "borders has_nans nan_value_treatment", source->error) &&
           read_borders(source, json, &feature->borders);
}

static bool read_label(const struct source *source, json_object *json,
                       struct catboost_feature *feature)
{
    struct list_reader lists = {json, source->arena, source->error};
    feature->n_values = list_length(member(json, "values"));
    return check_keys(json, SHARED_KEYS "string_values values", source->error) &&
           (feature->n_values == 0 ||
            (feature->values = member_integers(lists, "values", feature->n_values)));
}

static bool read_features(const struct source *source, json_object *list, bool are_labels,
                          struct catboost_features *features)
{
    features->count = list_length(list);
    if (!(features->at = arena_array(source->arena, features->count, sizeof *features->at)))
        return fail_memory(source->error);
    for (size_t i = 0; i < features->count; i++) {
        json_object *json = json_object_array_get_idx(list, i);
        struct catboost_feature *feature = &features->at[i];
        const char *name = member_text(json, "feature_id");
        const char *index = member(json, "feature_index") ? "feature_index" : "flat_feature_index";
        if (!(feature->name = arena_string(source->arena, name, strlen(name))))
            return fail_memory(source->error);
        if (!read_int32(json, "flat_feature_index", 0, &feature->column, source->error) ||
            !read_int32(json, index, 0, &feature->index, source->error) ||
            !(are_labels ? read_label : read_number)(source, json, feature))
            return fail_in(source->error, "%sfeature %zu: ", are_labels ? "categorical " : "", i);
    }
    return true;
}

static bool read_part(json_object *json, struct key_part *part, struct error *error)
{
    const char *kind = member_text(json, "combination_element");
    int32_t index = 0;
    bool ok = check_keys(
        json, "border cat_feature_index combination_element float_feature_index value", error);
    if (strcmp(kind, "cat_feature_value") == 0) {
        part->kind = PART_LABEL;
    } else if (strcmp(kind, "float_feature") == 0) {
        part->kind = PART_ABOVE;
        ok = ok && read_float(json, "border", &part->border, error);
    } else if (strcmp(kind, "cat_feature_exact_value") == 0) {
        part->kind = PART_IS_LABEL;
        ok = ok && read_int32(json, "value", INT32_MIN, &part->label, error);
    } else {
        return refuse_unknown("combination_element", kind, strlen(kind), error);
    }
    ok = ok &&
         read_int32(json, part->kind == PART_ABOVE ? "float_feature_index" : "cat_feature_index", 0,
                    &index, error);
    part->source = (uint32_t)index;
    return ok;
}

static bool read_combination(const struct source *source, json_object *list,
                             struct combination *combination)
{
    static const int rank[] = {[PART_LABEL] = 0, [PART_ABOVE] = 1, [PART_IS_LABEL] = 2};
    struct key_part *parts = arena_array(source->arena, list_length(list), sizeof *parts);
    if (!parts)
        return fail_memory(source->error);
    *combination = (struct combination){list_length(list), parts};
    for (size_t i = 0; i < combination->n_parts; i++) {
        if (!read_part(json_object_array_get_idx(list, i), &parts[i], source->error))
            return false;
        if (i > 0 && rank[parts[i].kind] < rank[parts[i - 1].kind])
            return fail(source->error, "its `elements` are out of order");
    }
    return true;
}

/* Each key, in digits, is followed by its numbers. */
static bool read_hash_map(json_object *list, struct counts *counts, double *listed,
                          struct error *error)
{
    for (size_t at = 0; at < list_length(list);) {
        const char *digits = json_object_get_string(json_object_array_get_idx(list, at++));
        char *end = NULL;
        errno = 0;
        uint64_t key = digits ? strtoull(digits, &end, 10) : 0;
        bool ok = end != digits && !*end && !errno;
        for (size_t i = 0; ok && i < counts->n_listed; i++)
            ok = json_number(json_object_array_get_idx(list, at++), AS_DOUBLE, &listed[i]);
        if (!ok)
            return fail(error, "entry %zu of `hash_map` is not a number", at - 1);
        catboost_add_count(counts, key, listed);
    }
    return true;
}

static bool read_counts(const struct source *source, json_object *json, const char *type,
                        struct counts *counts)
{
    static const char *const types[N_COUNTER_TYPES] = {
        "Borders", "Buckets",    "BinarizedTargetMeanValue", "FloatTargetMeanValue",
        "Counter", "FeatureFreq"};
    struct error *error = source->error;
    while (strcmp(type, types[counts->type]) != 0)
        if (++counts->type == N_COUNTER_TYPES)
            return refuse_unknown("ctr_type", type, strlen(type), error);
    if (!json)
        return fail(error, "`ctr_data` lacks its table");
    int64_t stride;
    json_object *list = member_of_type(json, "hash_map", json_type_array, error);
    if (!list || !check_keys(json, "counter_denominator hash_map hash_stride", error) ||
        !member_integer(json, "hash_stride", 2, FOREST_MAX_OUTPUTS + 1, &stride, error) ||
        !read_int32(json, "counter_denominator", 0, &counts->denominator, error))
        return false;
    if (list_length(list) % (size_t)stride)
        return fail(error, "the length of `hash_map` is no multiple of `hash_stride`");
    counts->n_listed = (size_t)stride - 1;
    double *listed = arena_array(source->arena, counts->n_listed, sizeof *listed);
    return (listed || fail_memory(error)) &&
           catboost_start_counts(source, counts, list_length(list) / (size_t)stride) &&
           read_hash_map(list, counts, listed, error);
}

static bool read_counter(const struct source *source, json_object *json, struct counter *counter)
{
    struct error *error = source->error;
    return check_keys(json,
                      "borders ctr_type elements identifier prior_denomerator prior_numerator "
                      "scale shift target_border_idx",
                      error) &&
           read_combination(source, member(json, "elements"), &counter->combination) &&
           read_int32(json, "target_border_idx", 0, &counter->target_border, error) &&
           read_float(json, "prior_numerator", &counter->prior_count, error) &&
           read_float(json, "prior_denomerator", &counter->prior_total, error) &&
           read_float(json, "shift", &counter->shift, error) &&
           read_float(json, "scale", &counter->scale, error) &&
           read_borders(source, json, &counter->borders);
}

static bool repeats_a_type(json_object *list)
{
    for (size_t i = 1; i < list_length(list) && i <= N_COUNTER_TYPES; i++)
        for (size_t k = 0; k < i; k++)
            if (!strcmp(member_text(json_object_array_get_idx(list, i), "ctr_type"),
                        member_text(json_object_array_get_idx(list, k), "ctr_type")))
                return true;
    return false;
}

/* Whether training could count one combination and type in several ways, one for each target or
 * each way to cut the target. JSON keeps only one table for them all. */
static bool counts_in_several_ways(json_object *params)
{
    const char *loss = member_text(member(params, "loss_function"), "type");
    json_object *options = member(params, "cat_feature_params");
    json_object *by_feature = member(options, "per_feature_ctrs");
    bool found = is_listed("MultiRMSE MultiRMSEWithMissingValues MultiLogloss MultiCrossEntropy "
                           "SurvivalAft PythonUserDefinedMultiTarget",
                           loss, strlen(loss)) ||
                 repeats_a_type(member(options, "simple_ctrs")) ||
                 repeats_a_type(member(options, "combinations_ctrs"));
    struct json_object_iter entry;
    if (json_object_is_type(by_feature, json_type_object))
        json_object_object_foreachC(by_feature, entry) found |= repeats_a_type(entry.val);
    return found;
}

/* The counters of one table are sorted by these, so a step back starts another table's. */
static bool follows(const struct counter *a, const struct counter *b)
{
    const double first[] = {a->target_border, a->prior_count, a->prior_total, a->shift, a->scale};
    const double second[] = {b->target_border, b->prior_count, b->prior_total, b->shift, b->scale};
    for (size_t i = 0; i < sizeof first / sizeof *first; i++)
        if (first[i] != second[i])
            return first[i] < second[i];
    return false;
}

static bool share_counts(struct counter *counter, bool is_in_doubt, struct error *error)
{
    counter->counts = counter[-1].counts;
    return (follows(counter - 1, counter) && !is_in_doubt) ||
           fail(error, "CatBoost's JSON keeps only one table for counters that may each have had "
                       "their own. Save the model as .cbm, or pack the Python object");
}

static bool read_counters(json_object *root, json_object *list, struct catboost_model *model)
{
    const struct source *source = model->source;
    bool is_in_doubt = counts_in_several_ways(member(member(root, "model_info"), "params"));
    model->n_counters = list_length(list);
    model->counters = arena_array(source->arena, model->n_counters, sizeof *model->counters);
    struct counts *counts = arena_array(source->arena, model->n_counters, sizeof *counts);
    if (!model->counters || !counts)
        return fail_memory(source->error);
    json_object *previous = NULL;
    for (size_t i = 0; i < model->n_counters; i++) {
        json_object *json = json_object_array_get_idx(list, i);
        json_object *table = member(member(root, "ctr_data"), member_text(json, "identifier"));
        model->counters[i].counts = &counts[i];
        if (!read_counter(source, json, &model->counters[i]) ||
            !(table && table == previous
                  ? share_counts(&model->counters[i], is_in_doubt, source->error)
                  : read_counts(source, table, member_text(json, "ctr_type"), &counts[i])))
            return fail_in(source->error, "counter %zu: ", i);
        previous = table;
    }
    return true;
}

bool catboost_read_json_features(json_object *root, struct catboost_model *model)
{
    const struct source *source = model->source;
    json_object *info = member(root, "features_info");
    if (list_length(member(info, "text_features")) > 0)
        return catboost_refuse_features("text", source->error);
    if (list_length(member(info, "embedding_features")) > 0)
        return catboost_refuse_features("embedding", source->error);
    return check_keys(info, "cat_features_hash categorical_features ctrs float_features",
                      source->error) &&
           read_features(source, member(info, "float_features"), false, &model->numbers) &&
           read_features(source, member(info, "categorical_features"), true, &model->labels) &&
           read_counters(root, member(info, "ctrs"), model);
}
