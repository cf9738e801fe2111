#include "pack/readers/sklearn/sklearn.h"

#include <string.h>

#include "pack/forest/split.h"
#include "pack/readers/common/iterations.h"
#include "pack/readers/common/labels.h"
#include "pack/readers/common/members.h"

#define FORMAT_KEY "fatmodel_sklearn"
enum { FORMAT_VERSION = 1, NO_CHILD = -1 };

struct model {
    const struct source *source;
    int32_t trees_per_round, leaf_width;
};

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

static bool read_tree(const struct tree_source *from, struct tree *tree)
{
    const struct model *model = from->context;
    struct list_reader lists = {from->json, from->scratch, model->source->error};
    size_t n_nodes = list_length(member(from->json, "left")), n_leaves = 0;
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
    return read_splits(model, lists, lefts, tree);
}

static bool read_column(const struct source *source, json_object *json, struct column *column)
{
    const char *name = member_text(json, "name");
    if (*name && !(column->name = arena_string(source->arena, name, strlen(name))))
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

static bool read_link(const char *name, struct forest *forest, struct error *error)
{
    static const struct {
        const char *name;
        enum transform_kind transform;
        double factor;
    } links[] = {
        {"identity", TRANSFORM_NONE, 1},
        {"log", TRANSFORM_EXP, 1},
        {"logit", TRANSFORM_SIGMOID, 1},
        {"half_logit", TRANSFORM_SIGMOID, 2},
        {"multinomial_logit", TRANSFORM_SOFTMAX, 1},
    };
    for (size_t i = 0; i < sizeof links / sizeof *links; i++) {
        if (strcmp(name, links[i].name) == 0) {
            forest->transform = links[i].transform;
            forest->transform_factor = links[i].factor;
            return true;
        }
    }
    return fail(error, "unknown link \"%.60s\"", name);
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
    if (!read_columns(source, member(root, "columns"), forest) ||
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
    if (json_object_get_boolean(member(root, "average")))
        forest->raw_divisor = (double)n_rounds;
    else
        forest->margin_use = MARGIN_ADDS_TO_RAW;
    struct model model = {source, (int32_t)per_round, forest->n_outputs / (int32_t)per_round};
    return document_read_trees(document, trees, (size_t)(n_rounds * per_round), read_tree, &model,
                               forest);
}
