/* The trees of the JSON model. */
#include <math.h>
#include <string.h>

#include "pack/readers/catboost/parts.h"
#include "pack/readers/common/known.h"
#include "pack/readers/common/members.h"

static bool read_float_split(const struct catboost_model *model, json_object *split,
                             struct node *node)
{
    struct error *error = model->source->error;
    int64_t index;
    double border;
    if (!check_keys(split, "border float_feature_index split_index split_type", error) ||
        !member_integer(split, "float_feature_index", 0, FOREST_MAX_FEATURES - 1, &index, error))
        return false;
    if (!json_number(member(split, "border"), AS_FLOAT, &border) || isnan(border))
        return fail(error, "a split's `border` is not a number");
    const struct catboost_feature *feature = catboost_feature(model->numbers, index, error);
    if (feature)
        *node = catboost_float_split(feature, border);
    return feature;
}

/* Only its number says which counter a split tests. The rest of it must agree with that. */
static bool read_numbered_split(const struct catboost_model *model, json_object *json,
                                enum split_type type, struct node *node)
{
    struct error *error = model->source->error;
    bool is_counter = type == SPLIT_COUNTER;
    int64_t index;
    double operand;
    if (!check_keys(json,
                    is_counter ? "border ctr_target_border_idx split_index split_type"
                               : "cat_feature_index split_index split_type value",
                    error) ||
        !member_integer(json, "split_index", 0, INT32_MAX, &index, error))
        return false;
    const struct catboost_split *split = catboost_split(model, index);
    if (!split)
        return false;
    *node = split->node;
    return (json_number(member(json, is_counter ? "border" : "value"),
                        is_counter ? AS_FLOAT : AS_DOUBLE, &operand) &&
            split->type == type && split->operand == operand) ||
           fail(error, "split %lld is not the one that `features_info` has", (long long)index);
}

static bool read_split(const struct catboost_model *model, json_object *split, struct node *node)
{
    const char *type = member_text(split, "split_type");
    if (strcmp(type, "FloatFeature") == 0)
        return read_float_split(model, split, node);
    if (strcmp(type, "OneHotFeature") == 0)
        return read_numbered_split(model, split, SPLIT_ONE_HOT, node);
    if (strcmp(type, "OnlineCtr") == 0)
        return read_numbered_split(model, split, SPLIT_COUNTER, node);
    return refuse_unknown("split_type", type, strlen(type), model->source->error);
}

bool catboost_read_symmetric_tree(const struct tree_source *from, struct tree *tree)
{
    const struct catboost_model *model = from->context;
    struct list_reader lists = {from->json, from->scratch, model->source->error};
    json_object *list = member(from->json, "splits");
    size_t depth = list_length(list);
    if (!check_keys(from->json, "leaf_values leaf_weights splits", lists.error) ||
        !catboost_check_depth(depth, lists.error))
        return false;
    const double *values =
        member_numbers(lists, "leaf_values", (size_t)model->n_values << depth, AS_DOUBLE);
    struct node splits[CATBOOST_MAX_SYMMETRIC_DEPTH];
    for (size_t i = 0; values && i < depth; i++)
        if (!read_split(model, json_object_array_get_idx(list, i), &splits[i]))
            return false;
    double *weights = NULL;
    return values && catboost_make_symmetric_tree(model, depth, splits, values, tree) &&
           (!model->source->needs_covers ||
            optional_numbers(lists, "leaf_weights", (size_t)1 << depth, AS_DOUBLE, &weights)) &&
           catboost_cover_leaves(model, weights, tree);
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
        return catboost_make_leaf(model, &only, leaf_id, node);
    struct list_reader lists = {json, from->scratch, model->source->error};
    const double *values = member_numbers(lists, "value", (size_t)model->n_values, AS_DOUBLE);
    return values ? catboost_make_leaf(model, values, leaf_id, node)
                  : fail_in(lists.error, "leaf %d: ", leaf_id);
}

static bool read_nested(const struct tree_source *from, json_object *json, struct tree *tree,
                        int32_t *n_leaves)
{
    const struct catboost_model *model = from->context;
    struct node *node = &tree->nodes[tree->n_nodes++];
    if (!check_keys(json, "split left right value weight", model->source->error))
        return false;
    if (tree->covers && !member(json, "split") &&
        !json_number(member(json, "weight"), AS_DOUBLE, &tree->covers[node - tree->nodes]))
        tree->covers = NULL;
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
    const struct catboost_model *model = from->context;
    size_t n_nodes = count_nodes(from->json);
    int32_t n_leaves = 0;
    if (!catboost_allocate_nodes(model, n_nodes, tree))
        return false;
    if (model->source->needs_covers &&
        !(tree->covers = arena_array(model->source->arena, n_nodes, sizeof *tree->covers)))
        return fail_memory(model->source->error);
    return read_nested(from, from->json, tree, &n_leaves);
}
