/* The row's columns, and the splits on its numbers. */
#include <math.h>

#include "pack/forest/split.h"
#include "pack/readers/catboost/parts.h"
#include "pack/readers/common/labels.h"
#include "pack/readers/common/object.h"

/* Each costs memory, but nothing in the file. */
enum { MAX_DROPPED = 1 << 18 };

bool catboost_refuse_features(const char *kind, struct error *error)
{
    return fail(error,
                "this CatBoost model has %s features; only numeric and categorical features are "
                "supported. Encode the others as numbers before training",
                kind);
}

struct catboost_feature *catboost_feature(struct catboost_features features, int64_t index,
                                          struct error *error)
{
    struct catboost_feature *found = features.at;
    for (size_t left = features.count; left > 1; left -= left / 2)
        found += found[left / 2].index <= index ? left / 2 : 0;
    if (features.count > 0 && found->index == index)
        return found;
    error_set(error, "it uses feature %lld, which the model does not list", (long long)index);
    return NULL;
}

/* A split is true if x > border. Its false side is the left one. */
struct node catboost_float_split(const struct catboost_feature *feature, double border)
{
    struct node node = {.feature = feature->slot, .nan_left = !feature->nan_is_above};
    split_at_most(&node, border);
    return node;
}

static bool ascend(struct borders borders)
{
    for (size_t i = 0; i < borders.count; i++)
        if (!(borders.at[i] >= (i ? borders.at[i - 1] : -INFINITY)))
            return false;
    return true;
}

/* Also raises *n_columns to cover them, and counts their splits. */
static bool check_features(struct catboost_model *model, struct catboost_features features,
                           int64_t *n_columns)
{
    struct error *error = model->source->error;
    for (size_t i = 0; i < features.count; i++) {
        const struct catboost_feature *feature = &features.at[i];
        if (feature->column < 0 || feature->column >= FOREST_MAX_FEATURES)
            return fail(error, "feature %zu is in column %d; the limit is %d", i, feature->column,
                        FOREST_MAX_FEATURES - 1);
        if (feature->index <= (i ? feature[-1].index : -1) || !ascend(feature->borders))
            return fail(error, "feature %zu has its index or its borders out of order", i);
        *n_columns = feature->column < *n_columns ? *n_columns : feature->column + 1;
        model->n_splits += feature->borders.count + feature->n_values;
    }
    return true;
}

static bool name_columns(struct catboost_features features, bool are_labels, struct column *columns,
                         struct error *error)
{
    for (size_t i = 0; i < features.count; i++) {
        const struct catboost_feature *feature = &features.at[i];
        if (!columns[feature->column].is_dropped)
            return fail(error, "two features are in column %d", feature->column);
        columns[feature->column] = (struct column){.name = *feature->name ? feature->name : NULL,
                                                   .categorical = are_labels,
                                                   .is_hashed = are_labels};
    }
    return true;
}

static bool has_a_name(const struct forest *forest)
{
    for (int32_t i = 0; i < forest->n_features; i++)
        if (forest->signature.columns[i].name)
            return true;
    return false;
}

/* A model names all its columns or none, so dropped ones get names too. */
static bool settle_names(struct arena *arena, struct forest *forest)
{
    struct column *columns = forest->signature.columns;
    if (!has_a_name(forest))
        return true;
    drop_made_up_names(columns, (size_t)forest->n_features, "");
    if (!has_a_name(forest)) {
        forest->signature.row_traits |= FM_TRAIT_NUMBERS_ARE_NAMES;
        return true;
    }
    size_t n_nameless = 0, nameless = 0;
    for (int32_t i = 0; i < forest->n_features; i++) {
        if (columns[i].is_dropped && !(columns[i].name = arena_format(arena, "(dropped %d)", i)))
            return false;
        n_nameless += !columns[i].name;
        nameless = columns[i].name ? nameless : (size_t)i;
    }
    if (n_nameless == 1) /* the empty text was its name */
        columns[nameless].name = "";
    return true;
}

/* After drop_unused_features the lists have gaps, but rows keep their columns. Only the Python
 * object knows of those after the last that is used. */
static bool make_columns(struct catboost_model *model, struct forest *forest)
{
    const struct source *source = model->source;
    int64_t count = json_object_get_int64(object_attribute(source->object, "n_features_in_"));
    int64_t most = count + (int64_t)(model->numbers.count + model->labels.count) + MAX_DROPPED;
    if (!check_features(model, model->numbers, &count) ||
        !check_features(model, model->labels, &count))
        return false;
    if (count > most)
        return fail(source->error,
                    "the file leaves out over %d columns, the limit. Pack the Python object",
                    MAX_DROPPED);
    if (count < 1 || count > FOREST_MAX_FEATURES)
        return fail(source->error, "the model must list 1 to %d features", FOREST_MAX_FEATURES);
    struct column *columns = arena_array(source->arena, (size_t)count, sizeof *columns);
    if (!(forest->signature.columns = columns))
        return fail_memory(source->error);
    forest->n_features = (int32_t)count;
    for (int64_t i = 0; i < count; i++)
        columns[i].is_dropped = true;
    return name_columns(model->numbers, false, columns, source->error) &&
           name_columns(model->labels, true, columns, source->error) &&
           (settle_names(source->arena, forest) || fail_memory(source->error));
}

static bool allocate_splits(struct catboost_model *model)
{
    struct error *error = model->source->error;
    for (size_t i = 0; i < model->n_counters; i++) {
        if (!ascend(model->counters[i].borders))
            return fail(error, "counter %zu has its borders out of order", i);
        model->n_splits += model->counters[i].borders.count;
    }
    if (model->n_splits > FOREST_MAX_NODES)
        return fail(error, "the model has over %d borders, the limit", FOREST_MAX_NODES);
    model->splits = arena_array(model->source->arena, model->n_splits, sizeof *model->splits);
    model->n_splits = 0;
    return model->splits || fail_memory(error);
}

static bool uses_labels(const struct catboost_model *model)
{
    bool found = model->n_counters > 0;
    for (size_t i = 0; i < model->labels.count; i++)
        found |= model->labels.at[i].n_values > 0;
    return found;
}

/* Without derived features, splits test the row itself. */
static void add_float_splits(struct catboost_model *model, struct derived *derived,
                             uint32_t *columns)
{
    for (size_t i = 0; i < model->numbers.count; i++) {
        struct catboost_feature *feature = &model->numbers.at[i];
        feature->slot = derived ? NO_SLOT : feature->column;
        if (derived && feature->borders.count > 0) {
            feature->slot = (int32_t)derived->n_numbers;
            columns[derived->n_numbers++] = (uint32_t)feature->column;
        }
        for (size_t k = 0; k < feature->borders.count; k++)
            model->splits[model->n_splits++] =
                (struct catboost_split){SPLIT_FLOAT, feature->borders.at[k],
                                        catboost_float_split(feature, feature->borders.at[k])};
    }
}

bool catboost_settle_features(struct catboost_model *model, struct forest *forest)
{
    const struct source *source = model->source;
    if (!make_columns(model, forest) || !allocate_splits(model))
        return false;
    if (!uses_labels(model)) {
        add_float_splits(model, NULL, NULL);
        return true;
    }
    struct derived *derived = arena_array(source->arena, 1, sizeof *derived);
    uint32_t *numbers = arena_array(source->arena, model->numbers.count, sizeof *numbers);
    if (!derived || !numbers)
        return fail_memory(source->error);
    derived->numbers = numbers;
    forest->derived = derived;
    add_float_splits(model, derived, numbers);
    return catboost_derive(model, derived) &&
           catboost_list_hashes(source, derived, forest->signature.columns);
}
