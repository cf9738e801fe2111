#include "pack/readers/xgboost/xgboost.h"

#include <string.h>

#include "pack/readers/common/iterations.h"
#include "pack/readers/common/known.h"
#include "pack/readers/common/members.h"
#include "pack/readers/xgboost/parts.h"

/* A checkpoint holds the model beside the training configuration. */
static json_object *find_root(const struct document *document)
{
    json_object *checkpointed = member(document->root, "Model");
    return checkpointed ? checkpointed : document->root;
}

bool is_xgboost(const struct document *document)
{
    return member(find_root(document), "learner") != NULL;
}

static bool read_sizes(json_object *learner, struct forest *forest, struct error *error)
{
    json_object *sizes = member_of_type(learner, "learner_model_param", json_type_object, error);
    int64_t n_features, n_classes = 0, n_targets = 1;
    if (!sizes ||
        !member_integer(sizes, "num_feature", 1, FOREST_MAX_FEATURES, &n_features, error) ||
        !optional_integer(sizes, "num_class", 0, FOREST_MAX_OUTPUTS, &n_classes, error) ||
        !optional_integer(sizes, "num_target", 1, FOREST_MAX_OUTPUTS, &n_targets, error))
        return false;
    forest->n_features = (int32_t)n_features;
    forest->n_outputs = (int32_t)(n_classes > n_targets ? n_classes : n_targets);
    return true;
}

/* Before release 2.0 all rounds have as many trees. Before 1.6 only best_ntree_limit tells of
 * parallel ones. */
static bool old_round_size(json_object *model, json_object *attributes, int64_t best,
                           int64_t *n_parallel, struct error *error)
{
    int64_t tree_limit = best + 1;
    if (!optional_integer(attributes, "best_ntree_limit", 0, INT32_MAX, &tree_limit, error))
        return false;
    *n_parallel = best >= 0 && tree_limit > best ? tree_limit / (best + 1) : 1;
    return optional_integer(member(model, "gbtree_model_param"), "num_parallel_tree", 1,
                            FOREST_MAX_TREES, n_parallel, error);
}

/* Lowers *n_trees to those of the rounds that --iterations asks for. */
static bool choose_trees(const struct source *source, json_object *learner, json_object *model,
                         int32_t n_outputs, size_t *n_trees)
{
    json_object *attributes = member(learner, "attributes");
    size_t n_starts = list_length(member(model, "iteration_indptr"));
    int64_t best = NO_BEST_ITERATION, n_parallel = 1;
    if (!optional_integer(attributes, "best_iteration", 0, INT32_MAX, &best, source->error) ||
        (n_starts == 0 && !old_round_size(model, attributes, best, &n_parallel, source->error)))
        return false;
    int64_t round_size = n_parallel * n_outputs;
    int64_t n_rounds = n_starts ? (int64_t)n_starts - 1 : (int64_t)*n_trees / round_size;
    if (!choose_iterations(source, best, &n_rounds))
        return false;
    if (source->iterations == ITERATIONS_ALL)
        return true;
    int64_t end = n_rounds * round_size;
    if (n_starts) {
        struct list_reader lists = {model, source->arena, source->error};
        const int32_t *starts = member_integers(lists, "iteration_indptr", n_starts);
        if (!starts)
            return false;
        end = starts[n_rounds];
    }
    if (end < 0 || (size_t)end > *n_trees)
        return fail(source->error, "`iteration_indptr` points past the %zu trees", *n_trees);
    *n_trees = (size_t)end;
    return true;
}

static bool read_trees(const struct document *document, json_object *learner, json_object *model,
                       struct forest *forest)
{
    const struct source *source = document->source;
    json_object *trees = member_of_type(model, "trees", json_type_array, source->error);
    size_t n_trees = list_length(trees);
    struct list_reader lists = {model, source->arena, source->error};
    struct xgboost_booster booster = {.source = source, .n_outputs = forest->n_outputs};
    if (!trees || !(booster.tree_outputs = member_integers(lists, "tree_info", n_trees)))
        return false;
    if (member(member(learner, "gradient_booster"), "weight_drop"))
        lists.object = member(learner, "gradient_booster");
    if (list_length(member(lists.object, "weight_drop")) > 0 &&
        !(booster.tree_weights = member_numbers(lists, "weight_drop", n_trees, AS_FLOAT)))
        return false;
    return choose_trees(source, learner, model, forest->n_outputs, &n_trees) &&
           document_read_trees(document, trees, n_trees, xgboost_read_tree, &booster, forest);
}

bool read_xgboost(const struct document *document, struct forest *forest)
{
    const struct source *source = document->source;
    json_object *learner = member(find_root(document), "learner"),
                *booster = member(learner, "gradient_booster");
    const char *name = member_text(booster, "name");
    int release = parse_release(json_object_get_string(member(find_root(document), "version")));
    note_release(source->metadata, release);
    if (!check_release("xgboost", release, source->error))
        return false;
    if (member(learner, "learner_train_param"))
        return fail(source->error, "this is XGBoost's save_config, which holds no trees. Save the "
                                   "model with save_model(\"model.json\")");
    if (strcmp(name, "gblinear") == 0)
        return fail(source->error, "the booster is gblinear, a linear model with no trees. Train "
                                   "with gbtree or dart, or export its weights as an ONNX graph");
    if (strcmp(name, "gbtree") != 0 && strcmp(name, "dart") != 0)
        return fail(source->error, "unknown booster \"%.60s\"; gbtree and dart are read", name);
    json_object *model =
        member_of_type(member(booster, "gbtree") ? member(booster, "gbtree") : booster, "model",
                       json_type_object, source->error);
    forest->rounds_input = forest->sums_in_float = true;
    forest->margin_use = MARGIN_REPLACES_INITIAL;
    forest->signature.library = "XGBoost";
    forest->signature.row_traits |= FM_TRAIT_SPLITS_ON_CODES | FM_TRAIT_ARRAYS_AS_FLOAT32 |
                                    FM_TRAIT_COLUMNS_AS_FLOAT32 | FM_TRAIT_CATEGORY_NEEDS_LABELS;
    forest->signature.unseen_label_is_error = forest->signature.absent_is_missing = true;
    return model && read_sizes(learner, forest, source->error) &&
           xgboost_read_objective(source, learner, release, forest) &&
           xgboost_check_keys(learner, model, source->error) &&
           xgboost_read_columns(source, learner, model, release, forest) &&
           read_trees(document, learner, model, forest) &&
           xgboost_read_wrapper(source, learner, release, forest);
}
