/* One ensemble operator: its outputs, how they are aggregated, and their transform. */
#include "pack/readers/onnx_forest/ensemble.h"

#include <math.h>
#include <string.h>

#include "pack/readers/common/known.h"
#include "pack/readers/onnx_forest/onnx_forest.h"

/* In the order of TreeEnsemble's codes. */
enum { AVERAGE, SUM, MIN, MAX };
enum { NONE, SOFTMAX, LOGISTIC, SOFTMAX_ZERO, PROBIT };
static const char *const aggregates[] = {"AVERAGE", "SUM", "MIN", "MAX", NULL};
static const char *const transforms[] = {"NONE",         "SOFTMAX", "LOGISTIC",
                                         "SOFTMAX_ZERO", "PROBIT",  NULL};

static bool is_op(const Onnx__NodeProto *node, const char *type)
{
    return strcmp(node->op_type, type) == 0;
}

bool onnx_is_ensemble(const Onnx__NodeProto *node)
{
    return strcmp(node->domain, "ai.onnx.ml") == 0 &&
           (is_op(node, "TreeEnsemble") || is_op(node, "TreeEnsembleRegressor") ||
            is_op(node, "TreeEnsembleClassifier"));
}

/* An attribute that TreeEnsemble gives as a code and the others as a name. */
static bool read_choice(const struct ensemble *e, const char *attribute, const char *const *names,
                        int *choice)
{
    bool is_coded = is_op(e->op, "TreeEnsemble");
    int64_t code = onnx_int(e->op, attribute, *choice);
    const char *name = onnx_string(e->source->arena, e->op, attribute, names[*choice]);
    for (*choice = 0; names[*choice]; ++*choice)
        if (is_coded ? code == *choice : strcmp(name, names[*choice]) == 0)
            return true;
    return is_coded ? fail(e->source->error, "unknown %s %lld", attribute, (long long)code)
                    : fail(e->source->error, "unknown %s \"%.60s\"", attribute, name);
}

static bool read_arithmetic(const struct ensemble *e, struct forest *forest)
{
    int aggregate = SUM, transform = NONE;
    if (!read_choice(e, "aggregate_function", aggregates, &aggregate) ||
        !read_choice(e, "post_transform", transforms, &transform))
        return false;
    if (transform > LOGISTIC)
        return fail(e->source->error,
                    "post_transform %s is not supported. Export the model with NONE, and "
                    "transform its scores afterwards",
                    transforms[transform]);
    if (transform != NONE)
        forest->transform = transform == SOFTMAX ? TRANSFORM_SOFTMAX : TRANSFORM_SIGMOID;
    if (aggregate == MIN || aggregate == MAX)
        forest->aggregate = aggregate == MIN ? AGGREGATE_MIN : AGGREGATE_MAX;
    if (aggregate == AVERAGE)
        forest->raw_divisor = (double)e->n_roots;
    return true;
}

static bool read_classes(const struct ensemble *e, struct labels *classes)
{
    struct arena *arena = e->source->arena;
    const Onnx__AttributeProto *names = onnx_attribute(e->op, "classlabels_strings");
    const Onnx__AttributeProto *numbers = onnx_attribute(e->op, "classlabels_int64s");
    bool numeric = !names || names->n_strings == 0;
    classes->kind = numeric ? FM_LABEL_INTEGER : FM_LABEL_TEXT;
    classes->count = numeric ? ensemble_count(e, "classlabels_int64s") : names->n_strings;
    const char **texts = arena_array(arena, classes->count, sizeof *texts);
    if (!(classes->text = texts))
        return fail_memory(e->source->error);
    for (size_t i = 0; i < classes->count; i++) {
        texts[i] = numeric ? arena_format(arena, "%lld", (long long)numbers->ints[i])
                           : arena_string(arena, (const char *)names->strings[i].data,
                                          names->strings[i].len);
        if (!texts[i])
            return fail_memory(e->source->error);
    }
    return classes->count >= 2 || fail(e->source->error, "a classifier needs two or more classes");
}

static bool read_outputs(const struct ensemble *e, struct forest *forest)
{
    const struct labels *classes = &forest->signature.classes;
    int64_t count = classes->count ? (int64_t)classes->count : onnx_int(e->op, "n_targets", 1);
    if (count < 1 || count > FOREST_MAX_OUTPUTS)
        return fail(e->source->error, "the model has %lld outputs; it may have 1 to %d",
                    (long long)count, FOREST_MAX_OUTPUTS);
    int32_t last_scored = 0;
    for (size_t i = 0; i < e->n_weights; i++)
        if (e->all_weights[i].output > last_scored)
            last_scored = e->all_weights[i].output;
    if (last_scored >= count)
        return fail(e->source->error, "a weight is for output %d, but the model has %lld",
                    last_scored, (long long)count);
    /* Converters give a binary classifier's weights class id 0, and mean the second class. */
    forest->n_outputs = classes->count == 2 && last_scored == 0 ? 1 : (int32_t)count;
    if (forest->n_outputs < count && forest->transform == TRANSFORM_SOFTMAX)
        return fail(e->source->error, "SOFTMAX of two classes with weights for only one is "
                                      "ambiguous. Export the model with LOGISTIC");
    return true;
}

static bool read_base_values(const struct ensemble *e, struct forest *forest)
{
    struct onnx_doubles base;
    if (!onnx_attribute_doubles(e->source, e->op, "base_values", &base))
        return false;
    if (base.count == 2 && forest->n_outputs == 1 && base.items[0] == base.items[1])
        base.count = 1;
    if (base.count == 0)
        return true;
    if (base.count != (size_t)forest->n_outputs)
        return fail(e->source->error,
                    "`base_values` has %zu entries, but the trees score %d outputs", base.count,
                    forest->n_outputs);
    forest->bias = base.items;
    return true;
}

/* Whether two classes score p and 1 - p, so that the second stands for both. */
static bool scores_are_complements(const struct ensemble *e, const struct forest *forest)
{
    const double rounding = 1e-4; /* far above that of float weights */
    bool is_plain = forest->transform == TRANSFORM_NONE, scored[2] = {false, false};
    for (size_t i = 0; i < e->n_weights; i++)
        scored[e->all_weights[i].output != 0] = true;
    if (forest->transform == TRANSFORM_SOFTMAX || !scored[0] || !scored[1])
        return true;
    double share = is_plain ? forest->raw_divisor / (double)e->n_roots : 0;
    for (size_t i = 0; i < e->n_nodes; i++) {
        double sum = 0;
        for (const struct weight *weight = e->weights[i]; weight; weight = weight->next)
            sum += weight->value;
        if (e->weights[i] && fabs(sum - share) > rounding * (is_plain ? share : 1))
            return false;
    }
    return !forest->bias || fabs(forest->bias[0] + forest->bias[1]) <= rounding;
}

/* The second of a softmax over two is the sigmoid of their difference. */
static bool keep_second_class(struct ensemble *e, struct forest *forest)
{
    bool subtracts = forest->transform == TRANSFORM_SOFTMAX;
    for (size_t i = 0; i < e->n_weights; i++) {
        struct weight *weight = &e->all_weights[i];
        if (weight->output == 0)
            weight->value = subtracts ? -weight->value : 0;
        weight->output = 0;
    }
    forest->n_outputs = 1;
    if (subtracts)
        forest->transform = TRANSFORM_SIGMOID;
    if (!forest->bias)
        return true;
    double bias = forest->bias[1] - (subtracts ? forest->bias[0] : 0);
    bias = in_sum_type(forest, bias);
    forest->bias = arena_copy(e->source->arena, &bias, 1, sizeof bias);
    return forest->bias || fail_memory(e->source->error);
}

static bool count_features(const struct ensemble *e, int64_t declared, struct forest *forest)
{
    if (declared > FOREST_MAX_FEATURES)
        return fail(e->source->error, "the model has %lld features; the limit is %d",
                    (long long)declared, FOREST_MAX_FEATURES);
    forest->n_features = declared > 0 ? (int32_t)declared : 1;
    for (size_t i = 0; declared <= 0 && i < e->n_nodes; i++)
        if (e->nodes[i].feature >= forest->n_features)
            forest->n_features = e->nodes[i].feature + 1;
    return true;
}

/* As ONNX Runtime has it: with no transform, one negative weight makes the scores of two classes
 * margins, which decide at 0 and not at a half. */
static bool gives_margins(const struct ensemble *e, const struct forest *forest)
{
    if (forest->signature.classes.count != 2 || forest->transform != TRANSFORM_NONE)
        return false;
    for (size_t i = 0; i < e->n_weights; i++)
        if (e->all_weights[i].value < 0)
            return true;
    return false;
}

static bool check_attributes(const struct ensemble *e)
{
    static const char known[] =
        "aggregate_function base_values base_values_as_tensor class_ids class_nodeids "
        "class_treeids class_weights class_weights_as_tensor classlabels_int64s "
        "classlabels_strings leaf_targetids leaf_weights membership_values n_targets "
        "nodes_falseleafs nodes_falsenodeids nodes_featureids nodes_hitrates "
        "nodes_hitrates_as_tensor nodes_missing_value_tracks_true nodes_modes nodes_nodeids "
        "nodes_splits nodes_treeids nodes_trueleafs nodes_truenodeids nodes_values "
        "nodes_values_as_tensor post_transform target_ids target_nodeids target_treeids "
        "target_weights target_weights_as_tensor tree_roots";
    for (size_t i = 0; i < e->op->n_attribute; i++) {
        const char *name = e->op->attribute[i]->name;
        if (!is_listed(known, name, strlen(name)))
            return refuse_unknown("attribute", name, strlen(name), e->source->error);
    }
    return true;
}

static bool read_ensemble(struct ensemble *e, struct onnx_ensemble_use use, struct forest *forest)
{
    bool is_classifier = is_op(e->op, "TreeEnsembleClassifier");
    struct signature *signature = &forest->signature;
    forest->rounds_input = forest->sums_in_float = !use.double_input;
    signature->library = "ONNX";
    signature->objective = e->op->op_type;
    if (!(is_op(e->op, "TreeEnsemble") ? read_indexed_nodes(e)
                                       : read_keyed_nodes(e, is_classifier)) ||
        (is_classifier && !read_classes(e, &signature->classes)) || !read_arithmetic(e, forest) ||
        !read_outputs(e, forest) || !read_base_values(e, forest) ||
        !count_features(e, use.n_features, forest))
        return false;
    signature->gives_probabilities = is_classifier && !gives_margins(e, forest);
    bool is_binary = use.second_class_only && signature->classes.count == 2;
    if (is_binary && !(signature->gives_probabilities && scores_are_complements(e, forest))) {
        signature->gives_probabilities = false;
        signature->classes = (struct labels){0};
    }
    if (is_binary && forest->n_outputs == 2 && !keep_second_class(e, forest))
        return false;
    return ensemble_to_trees(e, forest) && forest_validate(forest, e->source->error);
}

bool onnx_read_ensemble(const struct source *source, const Onnx__NodeProto *node,
                        struct onnx_ensemble_use use, struct forest *forest)
{
    struct ensemble ensemble = {.source = source, .op = node};
    *forest = forest_empty();
    bool ok = check_attributes(&ensemble) && read_ensemble(&ensemble, use, forest);
    arena_release(&ensemble.scratch);
    return ok || fail_in(source->error, "%s: ", node->op_type);
}
