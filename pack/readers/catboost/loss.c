/* The prediction is that of predict_proba for a classifier, and of predict for the rest. */
#include <math.h>
#include <string.h>

#include "pack/readers/catboost/parts.h"
#include "pack/readers/common/iterations.h"
#include "pack/readers/common/known.h"
#include "pack/readers/common/labels.h"
#include "pack/readers/common/members.h"
#include "pack/readers/common/object.h"

static const struct family {
    enum transform_kind transform;
    bool classifies;
    const char *losses; /* an allow-list */
} families[] = {
    {TRANSFORM_SIGMOID, true,
     "Logloss CrossEntropy Focal MultiClassOneVsAll MultiLogloss MultiCrossEntropy"},
    {TRANSFORM_SOFTMAX, true, "MultiClass"},
    {TRANSFORM_EXP, false, "Poisson Tweedie"},
    {TRANSFORM_MEAN_VARIANCE, false, "RMSEWithUncertainty"},
    {TRANSFORM_NONE, false,
     "RMSE MAE MAPE RMSPE Quantile MultiQuantile GroupQuantile LogLinQuantile Expectile Lq Huber "
     "LogCosh Cox SurvivalAft MultiRMSE MultiRMSEWithMissingValues PairLogit PairLogitPairwise "
     "YetiRank YetiRankPairwise QueryRMSE QuerySoftMax QueryCrossEntropy StochasticFilter "
     "StochasticRank LambdaMart Combination UserPerObjMetric UserQuerywiseMetric"},
};

static const struct family *find_family(const char *loss)
{
    for (size_t i = 0; i < sizeof families / sizeof *families; i++)
        if (is_listed(families[i].losses, loss, strlen(loss)))
            return &families[i];
    return NULL;
}

/* A sum of models keeps its loss apart, as JSON within a string. */
static const char *find_loss(struct arena *arena, json_object *info)
{
    json_object *summed = json_tokener_parse(member_text(info, "loss_function"));
    json_object *trained = member(member(info, "params"), "loss_function");
    const char *loss = member_text(trained ? trained : summed, "type");
    loss = arena_string(arena, loss, strlen(loss));
    json_object_put(summed);
    return loss;
}

/* With classes_count, the leaves hold only the classes that training saw. */
static bool read_outputs(json_object *classes, struct catboost_model *model)
{
    struct list_reader lists = {classes, model->source->arena, model->source->error};
    int64_t count = 0;
    if (!optional_integer(classes, "classes_count", 0, FOREST_MAX_OUTPUTS, &count, lists.error))
        return false;
    if (count == 0)
        count = (int64_t)list_length(member(classes, "class_names"));
    if (model->n_values == 1 || count <= model->n_values)
        return true;
    if (count > FOREST_MAX_OUTPUTS)
        return fail(lists.error, "the model has over %d classes, the limit", FOREST_MAX_OUTPUTS);
    model->n_outputs = (int32_t)count;
    if (!(model->outputs = member_integers(lists, "class_to_label", (size_t)model->n_values)))
        return false;
    for (int32_t i = 0; i < model->n_values; i++)
        if (model->outputs[i] < 0 || model->outputs[i] >= count)
            return fail(lists.error, "`class_to_label` names class %d of %d", model->outputs[i],
                        model->n_outputs);
    return true;
}

static bool read_classes(json_object *classes, struct catboost_model *model, struct labels *labels)
{
    json_object *names = member(classes, "class_names");
    if (!read_outputs(classes, model))
        return false;
    if (list_length(names) != (model->n_outputs == 1 ? 2 : (size_t)model->n_outputs))
        return number_classes(model->source, model->n_outputs, labels);
    /* The file has 1 for the class 1.0. */
    bool are_floats = strcmp(member_text(classes, "class_label_type"), "Float") == 0;
    for (size_t i = 0; are_floats && i < list_length(names); i++) {
        json_object *name = json_object_array_get_idx(names, i);
        if (json_object_is_type(name, json_type_int))
            json_object_array_put_idx(names, i,
                                      json_object_new_double(json_object_get_double(name)));
    }
    return labels_from_json(model->source, names, labels);
}

/* An object's class decides, whatever its loss: CatBoost and CatBoostRanker give raw scores. */
static const struct family *family_of_object(json_object *object)
{
    static const char *const losses[][2] = {{"RawFormulaVal", "RMSE"},
                                            {"Exponent", "Poisson"},
                                            {"RMSEWithUncertainty", "RMSEWithUncertainty"}};
    const char *type = json_object_get_string(object_attribute(object, "prediction_type"));
    for (size_t i = 0; i < sizeof losses / sizeof *losses; i++)
        if (!type || strcmp(type, losses[i][0]) == 0)
            return find_family(losses[i][1]);
    return NULL;
}

static bool read_loss(json_object *info, struct catboost_model *model, struct forest *forest)
{
    struct error *error = model->source->error;
    json_object *classes = member(info, "class_params");
    const char *loss = find_loss(model->source->arena, info);
    if (!loss)
        return fail_memory(error);
    const struct family *family = find_family(loss);
    /* With a loss of the user's own, or none, CatBoost goes by the shape of the model. */
    if (!*loss || strncmp(loss, "PythonUserDefined", strlen("PythonUserDefined")) == 0)
        family = find_family(!classes ? "RMSE" : model->n_values == 1 ? "Logloss" : "MultiClass");
    json_object *object = model->source->object;
    bool has_classes = family && family->classifies;
    if (object && strcmp(member_text(object, "class"), "CatBoostClassifier") != 0)
        family = family_of_object(object);
    else if (object && family && !has_classes)
        family = find_family(model->n_values == 1 ? "Logloss" : "MultiClass");
    if (!family)
        return fail(error,
                    "CatBoost's loss \"%.60s\" is not supported. To pack the raw scores, change "
                    "model_info.params.loss_function.type in the file to MultiRMSE",
                    loss);
    model->n_outputs = model->n_values;
    forest->transform = family->transform;
    forest->signature.objective = *loss ? loss : NULL;
    forest->signature.gives_probabilities = family->classifies;
    if (strcmp(loss, "MultiLogloss") == 0 || strcmp(loss, "MultiCrossEntropy") == 0)
        forest->signature.row_traits |= FM_TRAIT_MULTILABEL;
    if (member(info, "binclass_probability_threshold"))
        forest->signature.row_traits |= FM_TRAIT_OWN_THRESHOLD;
    bool ok =
        check_keys(classes, "class_label_type class_names class_to_label classes_count", error) &&
        (family->classifies ? read_classes(classes, model, &forest->signature.classes)
                            : !has_classes || read_outputs(classes, model));
    return ok || fail_in(error, "class_params: ");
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

bool catboost_read_outputs(json_object *info, json_object *scale_and_bias,
                           struct catboost_model *model, struct forest *forest, int64_t *n_trees)
{
    if (!read_loss(info, model, forest) || !read_scale_and_bias(scale_and_bias, model, forest))
        return false;
    forest->n_outputs = model->n_outputs;
    forest->rounds_input = true;
    forest->signature.row_traits |= FM_TRAIT_COLUMNS_AS_FLOAT32;
    forest->margin_use = MARGIN_ADDS_TO_RAW;
    forest->signature.library = "CatBoost";
    return choose_iterations(model->source, NO_BEST_ITERATION, n_trees);
}

bool catboost_check_release(json_object *info, const struct source *source)
{
    static const char tag[] = "tags/v";
    const char *found = strstr(member_text(info, "catboost_version_info"), tag);
    int release = found ? parse_release(found + strlen(tag)) : 0;
    note_release(source->metadata, release);
    return check_release("catboost", release, source->error);
}
