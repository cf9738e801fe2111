#include <string.h>

#include "pack/readers/common/known.h"
#include "pack/readers/common/labels.h"
#include "pack/readers/common/members.h"
#include "pack/readers/xgboost/parts.h"

/* NULL past the end. */
static json_object *entry_of(json_object *list, size_t index)
{
    return index < list_length(list) ? json_object_array_get_idx(list, index) : NULL;
}

/* UBJSON has no unsigned integers of over 8 bits, so large ones arrive negative. */
static bool read_integer_labels(const struct source *source, json_object *entry,
                                struct labels *labels)
{
    enum { UINT16_ARRAY = 12, UINT32_ARRAY = 14, UINT64_ARRAY = 16 }; /* XGBoost's ValueKind */
    int64_t type = 0;
    if (!optional_integer(entry, "type", 0, UINT64_ARRAY, &type, source->error))
        return false;
    uint64_t mask = type == UINT16_ARRAY   ? UINT16_MAX
                    : type == UINT32_ARRAY ? UINT32_MAX
                    : type == UINT64_ARRAY ? UINT64_MAX
                                           : 0;
    json_object *values = member(entry, "values");
    for (size_t i = 0; mask && i < list_length(values); i++) {
        int64_t value = json_object_get_int64(entry_of(values, i));
        if (value < 0)
            json_object_set_uint64(entry_of(values, i), (uint64_t)value & mask);
    }
    return labels_from_json(source, values, labels);
}

static bool read_labels(const struct source *source, int release, json_object *entry,
                        size_t feature, struct labels *labels)
{
    size_t n_lost = 0;
    bool may_be_cut = release && release < RELEASE(3, 4, 0);
    json_object *given = entry_of(member(source->object, "categories"), feature);
    if (!(member(entry, "offsets")
              ? xgboost_read_text_labels(source, entry, may_be_cut, labels, &n_lost)
              : read_integer_labels(source, entry, labels)) ||
        (n_lost > 0 && !xgboost_restore_labels(source, entry, given, labels, &n_lost)))
        return fail_in(source->error, "categories of feature %zu: ", feature);
    if (n_lost > 0 && source->notes)
        (void)fprintf(
            source->notes,
            "%s: note: XGBoost before 3.4 damages lists of labels that are not all ASCII. "
            "Feature %zu has lost %zu of %zu, and a row with one of those is an error. "
            "Pack the model in Python with example_rows from the training frame, train with 3.4 "
            "or later, or predict from an array of codes\n",
            source->path, feature, n_lost, labels->count);
    return true;
}

bool xgboost_read_columns(const struct source *source, json_object *learner, json_object *model,
                          int release, struct forest *forest)
{
    json_object *names = member(learner, "feature_names"),
                *types = member(learner, "feature_types");
    json_object *encodings = member(member(model, "cats"), "enc");
    size_t n_features = (size_t)forest->n_features;
    size_t lengths[] = {list_length(names), list_length(types), list_length(encodings)};
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++)
        if (lengths[i] != 0 && lengths[i] != n_features)
            return fail(source->error,
                        "the model has %zu features, but names, types or labels for %zu",
                        n_features, lengths[i]);
    if (lengths[0] + lengths[1] + lengths[2] == 0)
        return true;
    struct column *columns = arena_array(source->arena, n_features, sizeof *columns);
    if (!(forest->signature.columns = columns))
        return fail_memory(source->error);
    for (size_t i = 0; i < n_features; i++) {
        const char *name = json_object_get_string(entry_of(names, i));
        const char *type = json_object_get_string(entry_of(types, i));
        if (name && !(columns[i].name = arena_string(source->arena, name, strlen(name))))
            return fail_memory(source->error);
        if (entry_of(encodings, i) &&
            !read_labels(source, release, entry_of(encodings, i), i, &columns[i].labels))
            return false;
        columns[i].categorical = (type && strcmp(type, "c") == 0) || columns[i].labels.count > 0;
    }
    return true;
}
