#include "pack/readers/sklearn/sklearn.h"

#include <string.h>

#include "pack/forest/split.h"
#include "pack/readers/common/iterations.h"
#include "pack/readers/common/known.h"
#include "pack/readers/common/labels.h"
#include "pack/readers/common/members.h"
#include "pack/readers/sklearn/categories.h"

#define FORMAT_KEY "fatmodel_sklearn"
enum { FORMAT_VERSION = 1, NO_CHILD = -1 };

struct model {
    const struct source *source;
    int32_t trees_per_round, leaf_width;
    size_t n_columns;
    struct categories *categories; /* for each column */
    bool rounds_in_thresholds;
};

/* Those of the estimators in releases up to 1.10. Each is either read or only steers training. */
static const char known_parameters[] =
    "alpha bootstrap categorical_features ccp_alpha class_weight contamination criterion "
    "early_stopping init "
    "interaction_cst l2_regularization learning_rate loss max_bins max_depth max_features max_iter "
    "max_leaf_nodes max_samples min_impurity_decrease min_samples_leaf min_samples_split "
    "min_weight_fraction_leaf monotonic_cst n_estimators n_iter_no_change n_jobs oob_score "
    "quantile random_state scoring splitter subsample tol validation_fraction verbose warm_start";

/* The state and the node fields of Tree, and then of TreePredictor. */
static const char known_fields[] =
    "max_depth node_count nodes values left_child right_child feature threshold left_cat_bitset "
    "impurity n_node_samples weighted_n_node_samples missing_go_to_left split_kind "
    "binned_left_cat_bitsets raw_left_cat_bitsets value count feature_idx num_threshold left right "
    "gain depth is_leaf bin_threshold is_categorical bitset_idx";

bool is_sklearn(const struct document *document)
{
    return member(document->root, FORMAT_KEY) != NULL;
}

static bool read_set(const struct model *model, struct list_reader sets, const char *key,
                     struct node *node)
{
    size_t count = list_length(member(sets.object, key));
    const double *members = member_numbers(sets, key, count, AS_DOUBLE);
    if (!members)
        return fail_in(sets.error, "sets: ");
    struct range *ranges = arena_array(sets.arena, count, sizeof *ranges);
    for (size_t i = 0; ranges && i < count; i++)
        ranges[i] = (struct range){members[i], members[i]};
    return (ranges && split_on_ranges(node, ranges, count, model->source->arena)) ||
           fail_memory(sets.error);
}

static bool read_splits(const struct model *model, struct list_reader lists, const int32_t *lefts,
                        struct tree *tree)
{
    size_t n_nodes = (size_t)tree->n_nodes;
    const int32_t *rights = member_integers(lists, "right", n_nodes);
    const int32_t *features = rights ? member_integers(lists, "feature", n_nodes) : NULL;
    const int32_t *nan_left = features ? member_integers(lists, "nan_left", n_nodes) : NULL;
    const double *thresholds =
        nan_left ? member_numbers(lists, "threshold", n_nodes, AS_DOUBLE) : NULL;
    if (!thresholds)
        return false;
    struct list_reader sets = {member(lists.object, "sets"), lists.arena, lists.error};
    for (size_t i = 0; i < n_nodes; i++) {
        if (lefts[i] == NO_CHILD)
            continue;
        struct node *node = &tree->nodes[i];
        *node = (struct node){
            .feature = features[i], .left = lefts[i], .right = rights[i], .nan_left = nan_left[i]};
        split_at_most(node, thresholds[i]);
        char key[24];
        if (sets.object && snprintf(key, sizeof key, "%zu", i) > 0 && member(sets.object, key) &&
            !read_set(model, sets, key, node))
            return false;
    }
    return true;
}

static bool read_split_kinds(const struct model *model, struct list_reader lists, struct tree *tree)
{
    size_t n_words = list_length(member(lists.object, "bitsets")), used = 0;
    const int32_t *kinds = member_integers(lists, "kind", (size_t)tree->n_nodes);
    const double *words = kinds ? member_numbers(lists, "bitsets", n_words, AS_DOUBLE) : NULL;
    struct arena *arena = model->source->arena;
    for (int32_t i = 0; words && i < tree->n_nodes; i++) {
        struct node *node = &tree->nodes[i];
        if (node->kind == NODE_LEAF)
            continue;
        if (kinds[i] == SKLEARN_NUMERIC) {
            if (model->rounds_in_thresholds && !sklearn_round_in_thresholds(node, arena))
                return fail_memory(lists.error);
            continue;
        }
        if (kinds[i] != SKLEARN_BITSET && kinds[i] != SKLEARN_HASH)
            return fail(lists.error, "node %d has the unknown split kind %d", i, kinds[i]);
        if ((size_t)node->feature >= model->n_columns || !model->categories[node->feature].inputs ||
            n_words - used < SKLEARN_BITSET_WORDS)
            return fail(lists.error, "node %d splits on categories that are not listed", i);
        if (!sklearn_split_on_categories(node, kinds[i], words + used,
                                         model->categories[node->feature], lists.arena, arena))
            return fail_memory(lists.error);
        used += SKLEARN_BITSET_WORDS;
    }
    return words != NULL;
}

static bool read_tree(const struct tree_source *from, struct tree *tree)
{
    const struct model *model = from->context;
    struct list_reader lists = {from->json, from->scratch, model->source->error};
    size_t n_nodes = list_length(member(from->json, "left")), n_leaves = 0;
    if (!check_keys(from->json,
                    "left right feature threshold nan_left sets kind bitsets values covers",
                    lists.error))
        return false;
    if (n_nodes > FOREST_MAX_NODES)
        return fail(lists.error, "it has over %d nodes, the limit", FOREST_MAX_NODES);
    const int32_t *lefts = member_integers(lists, "left", n_nodes);
    if (!lefts)
        return false;
    for (size_t i = 0; i < n_nodes; i++)
        n_leaves += lefts[i] == NO_CHILD;
    struct list_reader lasting = {from->json, model->source->arena, lists.error};
    const double *values =
        member_numbers(lasting, "values", n_leaves * (size_t)model->leaf_width, AS_DOUBLE);
    if (!values)
        return false;
    *tree = (struct tree){.n_nodes = (int32_t)n_nodes,
                          .nodes = arena_array(lasting.arena, n_nodes, sizeof *tree->nodes),
                          .first_output = from->index % model->trees_per_round,
                          .n_values = model->leaf_width};
    if (!tree->nodes)
        return fail_memory(lists.error);
    for (int32_t i = 0; i < tree->n_nodes; i++) {
        if (lefts[i] == NO_CHILD) {
            tree->nodes[i] = (struct node){.kind = NODE_LEAF, .leaf_id = i, .values = values};
            values += model->leaf_width;
        }
    }
    return read_splits(model, lists, lefts, tree) &&
           (!model->source->needs_covers ||
            optional_numbers(lasting, "covers", n_nodes, AS_DOUBLE, &tree->covers)) &&
           (!(member(from->json, "kind") || model->rounds_in_thresholds) ||
            read_split_kinds(model, lists, tree));
}

static bool read_column(const struct source *source, json_object *json, struct column *column)
{
    const char *name = member_text(json, "name");
    if (member(json, "name") && !(column->name = arena_string(source->arena, name, strlen(name))))
        return fail_memory(source->error);
    column->categorical = json_object_get_boolean(member(json, "categorical"));
    return !member(json, "labels") ||
           labels_from_json(source, member(json, "labels"), &column->labels);
}

static bool read_columns(const struct source *source, json_object *list, struct forest *forest)
{
    size_t count = list_length(list);
    if (count < 1 || count > FOREST_MAX_FEATURES)
        return fail(source->error, "`columns` must list 1 to %d features", FOREST_MAX_FEATURES);
    struct column *columns = arena_array(source->arena, count, sizeof *columns);
    if (!(forest->signature.columns = columns))
        return fail_memory(source->error);
    forest->n_features = (int32_t)count;
    for (size_t i = 0; i < count; i++)
        if (!read_column(source, json_object_array_get_idx(list, i), &columns[i]))
            return fail_in(source->error, "column %zu: ", i);
    return true;
}

static bool read_categories(json_object *columns, struct model *model, struct forest *forest)
{
    const struct source *source = model->source;
    model->n_columns = list_length(columns);
    if (!(model->categories =
              arena_array(source->arena, model->n_columns, sizeof *model->categories)))
        return fail_memory(source->error);
    for (size_t i = 0; i < model->n_columns; i++) {
        struct list_reader lists = {json_object_array_get_idx(columns, i), source->arena,
                                    source->error};
        if (!member(lists.object, "inputs"))
            continue;
        struct categories *categories = &model->categories[i];
        categories->count = list_length(member(lists.object, "inputs"));
        if (!(categories->inputs = member_numbers(lists, "inputs", categories->count, AS_DOUBLE)))
            return fail_in(source->error, "column %zu: ", i);
        model->rounds_in_thresholds = forest->rounds_input;
    }
    forest->rounds_input &= !model->rounds_in_thresholds;
    return true;
}

static bool check_known(const struct source *source, json_object *root)
{
    return check_keys(root,
                      FORMAT_KEY " objective columns classes float32_input initial "
                                 "trees_per_round average link trees parameters fields",
                      source->error) &&
           check_names(member(root, "parameters"), known_parameters, "parameter", source->error) &&
           check_names(member(root, "fields"), known_fields, "tree attribute", source->error);
}

/* Before release 1.4, gradient boosting's losses have no link, and go by their own names. */
static bool read_link(const char *name, struct forest *forest, struct error *error)
{
    static const struct {
        const char *names;
        enum transform_kind transform;
        double factor;
    } links[] = {
        {"identity IdentityLink LeastSquaresError LeastAbsoluteError HuberLossFunction "
         "QuantileLossFunction",
         TRANSFORM_NONE, 1},
        {"log LogLink", TRANSFORM_EXP, 1},
        {"logit LogitLink BinomialDeviance", TRANSFORM_SIGMOID, 1},
        {"half_logit HalfLogitLink ExponentialLoss", TRANSFORM_SIGMOID, 2},
        {"multinomial_logit MultinomialLogit MultinomialDeviance", TRANSFORM_SOFTMAX, 1},
    };
    for (size_t i = 0; i < sizeof links / sizeof *links; i++) {
        if (is_listed(links[i].names, name, strlen(name))) {
            forest->transform = links[i].transform;
            forest->transform_factor = links[i].factor;
            return true;
        }
    }
    return fail(error, "unknown link \"%.60s\". Use a built-in loss", name);
}

static bool read_outputs(const struct source *source, json_object *root, struct forest *forest)
{
    struct signature *signature = &forest->signature;
    size_t n_outputs = list_length(member(root, "initial"));
    if (n_outputs < 1 || n_outputs > FOREST_MAX_OUTPUTS)
        return fail(source->error, "`initial` must list 1 to %d outputs", FOREST_MAX_OUTPUTS);
    forest->n_outputs = (int32_t)n_outputs;
    struct list_reader lists = {root, source->arena, source->error};
    if (!(forest->initial = member_numbers(lists, "initial", n_outputs, AS_DOUBLE)) ||
        !read_link(member_text(root, "link"), forest, source->error))
        return false;
    json_object *classes = member(root, "classes");
    signature->gives_probabilities = classes != NULL;
    if (classes && list_length(classes) != (n_outputs == 1 ? 2 : n_outputs))
        return fail(source->error, "%zu classes do not fit %zu outputs", list_length(classes),
                    n_outputs);
    return !classes || labels_from_json(source, classes, &signature->classes);
}

bool read_sklearn(const struct document *document, struct forest *forest)
{
    const struct source *source = document->source;
    json_object *root = document->root, *trees = member(root, "trees");
    int64_t version, per_round;
    if (!member_integer(root, FORMAT_KEY, 1, FORMAT_VERSION, &version, source->error))
        return fail_in(source->error, "this file needs a newer fatmodel: ");
    if (!check_known(source, root) || !read_columns(source, member(root, "columns"), forest) ||
        !read_outputs(source, root, forest) ||
        !member_integer(root, "trees_per_round", 1, forest->n_outputs, &per_round, source->error))
        return false;
    if ((per_round != 1 && per_round != forest->n_outputs) ||
        list_length(trees) % (size_t)per_round)
        return fail(source->error, "`trees_per_round` does not fit %zu trees and %d outputs",
                    list_length(trees), forest->n_outputs);
    int64_t n_rounds = (int64_t)list_length(trees) / per_round;
    if (!choose_iterations(source, NO_BEST_ITERATION, &n_rounds))
        return false;
    const char *objective = member_text(root, "objective");
    forest->signature.library = "scikit-learn";
    if (!(forest->signature.objective = arena_string(source->arena, objective, strlen(objective))))
        return fail_memory(source->error);
    forest->rounds_input = json_object_get_boolean(member(root, "float32_input"));
    forest->signature.row_traits |= forest->rounds_input ? FM_TRAIT_INTEGERS_AS_FLOAT32 : 0;
    if (json_object_get_boolean(member(root, "average")))
        forest->raw_divisor = (double)n_rounds;
    else
        forest->margin_use = MARGIN_ADDS_TO_RAW;
    struct model model = {.source = source,
                          .trees_per_round = (int32_t)per_round,
                          .leaf_width = forest->n_outputs / (int32_t)per_round};
    return read_categories(member(root, "columns"), &model, forest) &&
           document_read_trees(document, trees, (size_t)(n_rounds * per_round), read_tree, &model,
                               forest);
}
