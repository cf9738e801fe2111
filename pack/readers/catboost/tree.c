/* A split is true if x > border. Its false side is the left one. */
#include <math.h>
#include <string.h>

#include "pack/forest/split.h"
#include "pack/readers/catboost/parts.h"
#include "pack/readers/common/known.h"
#include "pack/readers/common/members.h"

enum { MAX_SYMMETRIC_DEPTH = 24 };

static bool read_split(const struct catboost_model *model, json_object *split, struct node *node)
{
    struct error *error = model->source->error;
    const char *type = member_text(split, "split_type");
    int64_t feature;
    double border;
    if (strcmp(type, "FloatFeature") != 0)
        return fail(error, "a split has type \"%.60s\"; only numeric features are supported", type);
    if (!check_keys(split, "border float_feature_index split_index split_type", error) ||
        !member_integer(split, "float_feature_index", 0, (int64_t)model->n_features - 1, &feature,
                        error))
        return false;
    if (!json_number(member(split, "border"), AS_FLOAT, &border) || isnan(border))
        return fail(error, "a split's `border` is not a number");
    *node = (struct node){.feature = (int32_t)feature, .nan_left = !model->nan_is_above[feature]};
    split_at_most(node, border);
    return true;
}

static bool make_leaf(const struct catboost_model *model, const double *listed, int32_t leaf_id,
                      struct node *node)
{
    double *values = arena_array(model->source->arena, (size_t)model->n_outputs, sizeof *values);
    if (!values)
        return fail_memory(model->source->error);
    for (int32_t i = 0; i < model->n_values; i++)
        values[model->outputs ? model->outputs[i] : i] = listed[i];
    *node = (struct node){.kind = NODE_LEAF, .leaf_id = leaf_id, .values = values};
    return true;
}

static bool allocate_nodes(const struct catboost_model *model, size_t n_nodes, struct tree *tree)
{
    if (n_nodes > FOREST_MAX_NODES)
        return fail(model->source->error, "it has over %d nodes, the limit", FOREST_MAX_NODES);
    tree->n_values = model->n_outputs;
    tree->nodes = arena_array(model->source->arena, n_nodes, sizeof *tree->nodes);
    return tree->nodes || fail_memory(model->source->error);
}

/* Split i gives bit i of the leaf's number. With the last split at the root, and the children of
 * node n at 2n + 1 and 2n + 2, the leaves come in order. */
bool catboost_read_symmetric_tree(const struct tree_source *from, struct tree *tree)
{
    const struct catboost_model *model = from->context;
    struct list_reader lists = {from->json, from->scratch, model->source->error};
    json_object *splits = member(from->json, "splits");
    size_t depth = list_length(splits), width = (size_t)model->n_values;
    if (!check_keys(from->json, "leaf_values leaf_weights splits", lists.error))
        return false;
    if (depth > MAX_SYMMETRIC_DEPTH)
        return fail(lists.error, "its depth is %zu; the limit is %d", depth, MAX_SYMMETRIC_DEPTH);
    int32_t n_leaves = 1 << depth;
    const double *values =
        member_numbers(lists, "leaf_values", (size_t)n_leaves * width, AS_DOUBLE);
    if (!values || !allocate_nodes(model, 2 * (size_t)n_leaves - 1, tree))
        return false;
    for (size_t level = 0; level < depth; level++) {
        struct node split;
        if (!read_split(model, json_object_array_get_idx(splits, depth - 1 - level), &split))
            return false;
        for (int32_t i = 0; i < 1 << level; i++) {
            split.left = 2 * tree->n_nodes + 1;
            split.right = split.left + 1;
            tree->nodes[tree->n_nodes++] = split;
        }
    }
    for (int32_t i = 0; i < n_leaves; i++)
        if (!make_leaf(model, values + (size_t)i * width, i, &tree->nodes[tree->n_nodes++]))
            return false;
    return true;
}

/* The document's limit on nesting bounds the recursion of these two. */
static size_t count_nodes(json_object *json)
{
    if (!member(json, "split"))
        return 1;
    return 1 + count_nodes(member(json, "left")) + count_nodes(member(json, "right"));
}

static bool read_nested_leaf(const struct tree_source *from, json_object *json, int32_t leaf_id,
                             struct node *node)
{
    const struct catboost_model *model = from->context;
    double only;
    if (model->n_values == 1 && json_number(member(json, "value"), AS_DOUBLE, &only))
        return make_leaf(model, &only, leaf_id, node);
    struct list_reader lists = {json, from->scratch, model->source->error};
    const double *values = member_numbers(lists, "value", (size_t)model->n_values, AS_DOUBLE);
    return values ? make_leaf(model, values, leaf_id, node)
                  : fail_in(lists.error, "leaf %d: ", leaf_id);
}

static bool read_nested(const struct tree_source *from, json_object *json, struct tree *tree,
                        int32_t *n_leaves)
{
    const struct catboost_model *model = from->context;
    struct node *node = &tree->nodes[tree->n_nodes++];
    if (!check_keys(json, "split left right value weight", model->source->error))
        return false;
    if (!member(json, "split"))
        return read_nested_leaf(from, json, (*n_leaves)++, node);
    if (!read_split(model, member(json, "split"), node))
        return false;
    /* CatBoost numbers leaves from the left, except that a leaf comes before a sibling split. */
    json_object *left = member(json, "left"), *right = member(json, "right");
    bool right_first = member(left, "split") && !member(right, "split");
    *(right_first ? &node->right : &node->left) = tree->n_nodes;
    if (!read_nested(from, right_first ? right : left, tree, n_leaves))
        return false;
    *(right_first ? &node->left : &node->right) = tree->n_nodes;
    return read_nested(from, right_first ? left : right, tree, n_leaves);
}

bool catboost_read_nested_tree(const struct tree_source *from, struct tree *tree)
{
    int32_t n_leaves = 0;
    return allocate_nodes(from->context, count_nodes(from->json), tree) &&
           read_nested(from, from->json, tree, &n_leaves);
}
