#include "pack/readers/catboost/catboost.h"

#include <math.h>
#include <string.h>

#include "pack/readers/catboost/parts.h"
#include "pack/readers/common/iterations.h"
#include "pack/readers/common/known.h"
#include "pack/readers/common/labels.h"
#include "pack/readers/common/members.h"
#include "pack/readers/common/object.h"

bool is_catboost(const struct document *document)
{
    return member(document->root, "features_info") != NULL;
}

static bool check_all_numeric(json_object *features, struct error *error)
{
    static const char *const kinds[][2] = {{"categorical_features", "categorical"},
                                           {"text_features", "text"},
                                           {"embedding_features", "embedding"}};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (list_length(member(features, kinds[i][0])) > 0)
            return fail(error,
                        "this CatBoost model has %s features; only numeric features are supported. "
                        "Encode them as numbers before training",
                        kinds[i][1]);
    return true;
}

static bool check_known(json_object *root, struct error *error)
{
    static const char tag[] = "tags/v";
    const char *release =
        strstr(member_text(member(root, "model_info"), "catboost_version_info"), tag);
    return check_release("catboost", release ? parse_release(release + strlen(tag)) : 0, error) &&
           check_keys(root, "features_info model_info oblivious_trees trees scale_and_bias",
                      error) &&
           check_keys(member(root, "features_info"), "float_features", error);
}

/* After drop_unused_features the list has gaps, but rows keep their columns. Only the Python object
 * knows of those after the last that is used. */
static bool count_columns(json_object *list, struct catboost_model *model)
{
    struct error *error = model->source->error;
    int64_t last = -1;
    for (size_t i = 0; i < list_length(list); i++)
        if (!member_integer(json_object_array_get_idx(list, i), "flat_feature_index", last + 1,
                            FOREST_MAX_FEATURES - 1, &last, error))
            return fail_in(error, "feature %zu: ", i);
    int64_t count =
        json_object_get_int64(object_attribute(model->source->object, "n_features_in_"));
    model->n_features = (size_t)(count > last ? count : last + 1);
    return (model->n_features >= 1 && model->n_features <= FOREST_MAX_FEATURES) ||
           fail(error, "`float_features` must list 1 to %d features", FOREST_MAX_FEATURES);
}

/* With numeric features alone, the index by which splits name a feature is its column. */
static bool read_feature(const struct source *source, json_object *feature, int64_t index,
                         struct column *column, bool *nan_is_above)
{
    const char *name = member_text(feature, "feature_id");
    const char *treatment = member_text(feature, "nan_value_treatment");
    if (!check_keys(feature,
                    "borders feature_id feature_index flat_feature_index has_nans "
                    "nan_value_treatment tags",
                    source->error) ||
        !optional_integer(feature, "feature_index", index, index, &index, source->error))
        return false;
    column->is_dropped = false;
    *nan_is_above = strcmp(treatment, "AsTrue") == 0;
    if (!*nan_is_above && strcmp(treatment, "AsFalse") != 0 && strcmp(treatment, "AsIs") != 0)
        return fail(source->error, "unknown nan_value_treatment \"%.60s\"", treatment);
    if (!*name)
        return true;
    column->name = arena_string(source->arena, name, strlen(name));
    return column->name || fail_memory(source->error);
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

static bool read_features(json_object *features, struct catboost_model *model,
                          struct forest *forest)
{
    const struct source *source = model->source;
    json_object *list = member(features, "float_features");
    if (!count_columns(list, model))
        return false;
    bool *nan_is_above = arena_array(source->arena, model->n_features, sizeof *nan_is_above);
    struct column *columns = arena_array(source->arena, model->n_features, sizeof *columns);
    if (!nan_is_above || !columns)
        return fail_memory(source->error);
    for (size_t i = 0; i < model->n_features; i++)
        columns[i].is_dropped = true;
    for (size_t i = 0; i < list_length(list); i++) {
        json_object *feature = json_object_array_get_idx(list, i);
        int64_t index = json_object_get_int64(member(feature, "flat_feature_index"));
        if (index < 0 || (size_t)index >= model->n_features)
            return fail(source->error, "feature %zu has no valid `flat_feature_index`", i);
        if (!read_feature(source, feature, index, &columns[index], &nan_is_above[index]))
            return fail_in(source->error, "feature %zu: ", i);
    }
    model->nan_is_above = nan_is_above;
    forest->n_features = (int32_t)model->n_features;
    forest->signature.columns = columns;
    return settle_names(source->arena, forest) || fail_memory(source->error);
}

/* The file does not state how many values a leaf has, so its first leaf is measured. */
static bool count_leaf_values(const struct document *document, json_object *trees,
                              struct catboost_model *model)
{
    json_object *tree = document_tree(document, trees, 0), *leaf = tree;
    if (!tree)
        return fail_in(model->source->error, "tree 0: ");
    size_t count = list_length(member(tree, "leaf_values"));
    for (size_t depth = list_length(member(tree, "splits")); depth > 0; depth--)
        count /= 2;
    while (member(leaf, "split"))
        leaf = member(leaf, "left");
    count += list_length(member(leaf, "value"));
    json_object_put(tree);
    if (count > FOREST_MAX_OUTPUTS)
        return fail(model->source->error, "the model has over %d outputs, the limit",
                    FOREST_MAX_OUTPUTS);
    model->n_values = count ? (int32_t)count : 1;
    return true;
}

/* [scale, [bias, ...]]; older files have one bias, or neither. A class that training never saw
 * scores minus infinity. */
static bool read_scale_and_bias(json_object *pair, const struct catboost_model *model,
                                struct forest *forest)
{
    double *bias = arena_array(model->source->arena, (size_t)model->n_outputs, sizeof *bias);
    if (!(forest->bias = bias))
        return fail_memory(model->source->error);
    for (int32_t i = 0; model->outputs && i < model->n_outputs; i++)
        bias[i] = -INFINITY;
    bool ok = !pair || (list_length(pair) == 2 &&
                        json_number(json_object_array_get_idx(pair, 0), AS_DOUBLE, &forest->scale));
    json_object *listed = ok && pair ? json_object_array_get_idx(pair, 1) : NULL;
    size_t n_listed = list_length(listed);
    ok = ok && (n_listed == 0 || n_listed == (size_t)model->n_values);
    for (int32_t i = 0; ok && i < model->n_values; i++) {
        double *value = &bias[model->outputs ? model->outputs[i] : i];
        *value = 0;
        if (n_listed)
            ok = json_number(json_object_array_get_idx(listed, (size_t)i), AS_DOUBLE, value);
        else if (listed && !json_object_is_type(listed, json_type_array))
            ok = json_number(listed, AS_DOUBLE, value);
    }
    return ok || fail(model->source->error, "`scale_and_bias` is not a scale and %d biases",
                      model->n_values);
}

bool read_catboost(const struct document *document, struct forest *forest)
{
    json_object *root = document->root, *symmetric = member(root, "oblivious_trees");
    json_object *trees = symmetric ? symmetric : member(root, "trees");
    struct catboost_model model = {.source = document->source};
    int64_t n_trees = (int64_t)list_length(trees);
    json_object *features = member(root, "features_info");
    if (!check_all_numeric(features, model.source->error) ||
        !check_known(root, model.source->error) || !read_features(features, &model, forest))
        return false;
    if (n_trees == 0)
        return fail(model.source->error, "the model has no trees");
    if (!count_leaf_values(document, trees, &model) ||
        !catboost_read_loss(member(root, "model_info"), &model, forest) ||
        !read_scale_and_bias(member(root, "scale_and_bias"), &model, forest) ||
        !choose_iterations(model.source, NO_BEST_ITERATION, &n_trees))
        return false;
    forest->n_outputs = model.n_outputs;
    forest->rounds_input = true;
    forest->margin_use = MARGIN_ADDS_TO_RAW;
    forest->signature.library = "CatBoost";
    return document_read_trees(document, trees, (size_t)n_trees,
                               symmetric ? catboost_read_symmetric_tree : catboost_read_nested_tree,
                               &model, forest);
}
