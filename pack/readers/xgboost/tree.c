/* One tree. Nodes keep their numbers. Pruning leaves junk in those that the root does not reach, so
 * what can wait for forest_validate does. */
#include "pack/forest/split.h"
#include "pack/readers/common/members.h"
#include "pack/readers/xgboost/parts.h"

enum { NO_CHILD = -1, CATEGORICAL_SPLIT = 1, CATEGORY_LIMIT = 1 << 24 };

struct tree_reader {
    const struct xgboost_booster *booster;
    struct list_reader lists;
    struct tree *tree;
    size_t n_nodes;
    const int32_t *lefts, *rights;
    const double *conditions;
};

static bool read_splits(const struct tree_reader *r)
{
    const int32_t *features = member_integers(r->lists, "split_indices", r->n_nodes);
    const int32_t *defaults =
        features ? member_integers(r->lists, "default_left", r->n_nodes) : NULL;
    if (!defaults)
        return false;
    for (size_t i = 0; i < r->n_nodes; i++) {
        if (r->lefts[i] == NO_CHILD)
            continue;
        struct node *node = &r->tree->nodes[i];
        *node = (struct node){.feature = features[i],
                              .left = r->lefts[i],
                              .right = r->rights[i],
                              .nan_left = defaults[i]};
        split_below(node, r->conditions[i]);
    }
    return true;
}

/* XGBoost sends a set's members to the right, and the IR to the left. */
static bool split_on_categories(const struct tree_reader *r, struct node *node, const int32_t *ids,
                                size_t n_ids)
{
    struct range *ranges = arena_array(r->lists.arena, n_ids, sizeof *ranges);
    size_t n_ranges = 0;
    for (size_t i = 0; ranges && i < n_ids; i++)
        if (ids[i] >= 0 && ids[i] < CATEGORY_LIMIT)
            ranges[n_ranges++] = category_range(ids[i], false);
    *node = (struct node){.feature = node->feature,
                          .left = node->right,
                          .right = node->left,
                          .nan_left = !node->nan_left};
    return (ranges && split_on_ranges(node, ranges, n_ranges, r->booster->source->arena)) ||
           fail_memory(r->lists.error);
}

/* Clears the type of each node that it gives a set. */
static bool read_category_sets(const struct tree_reader *r, int32_t *types)
{
    size_t n_sets = list_length(member(r->lists.object, "categories_nodes"));
    size_t n_ids = list_length(member(r->lists.object, "categories"));
    if (n_sets == 0)
        return true;
    const int32_t *nodes = member_integers(r->lists, "categories_nodes", n_sets);
    const int32_t *starts = nodes ? member_integers(r->lists, "categories_segments", n_sets) : NULL;
    const int32_t *sizes = starts ? member_integers(r->lists, "categories_sizes", n_sets) : NULL;
    const int32_t *ids = sizes ? member_integers(r->lists, "categories", n_ids) : NULL;
    if (!ids)
        return false;
    int64_t used = 0;
    for (size_t i = 0; i < n_sets; i++) {
        int32_t index = nodes[i];
        if (index < 0 || (size_t)index >= r->n_nodes)
            return fail(r->lists.error, "`categories_nodes` names node %d of %zu", index,
                        r->n_nodes);
        if (starts[i] < used || sizes[i] < 0 || (size_t)starts[i] + (size_t)sizes[i] > n_ids)
            return fail(r->lists.error,
                        "node %d: its categories are not the next part of `categories`", index);
        used = (int64_t)starts[i] + sizes[i];
        if (r->lefts[index] == NO_CHILD || types[index] != CATEGORICAL_SPLIT)
            continue;
        types[index] = 0;
        if (!split_on_categories(r, &r->tree->nodes[index], ids + starts[i], (size_t)sizes[i]))
            return false;
    }
    return true;
}

static bool read_categorical_splits(const struct tree_reader *r)
{
    if (list_length(member(r->lists.object, "split_type")) == 0)
        return true;
    int32_t *types = member_integers(r->lists, "split_type", r->n_nodes);
    if (!types || !read_category_sets(r, types))
        return false;
    for (size_t i = 0; i < r->n_nodes; i++)
        if (types[i] != 0 && r->lefts[i] != NO_CHILD)
            return fail(r->lists.error, "node %zu has split_type %d and no set of categories", i,
                        types[i]);
    return true;
}

/* A scalar leaf is in split_conditions. A vector leaf is a row of leaf_weights, which the right
 * child numbers; before release 3.2 it is the node's row of base_weights. */
static bool read_leaves(const struct tree_reader *r, int32_t index)
{
    size_t width = (size_t)r->tree->n_values, n_rows = r->n_nodes;
    json_object *leaf_weights = width > 1 ? member(r->lists.object, "leaf_weights") : NULL;
    const double *table = r->conditions;
    if (leaf_weights)
        n_rows = list_length(leaf_weights) / width;
    if (width > 1)
        table = member_numbers(r->lists, leaf_weights ? "leaf_weights" : "base_weights",
                               n_rows * width, AS_FLOAT);
    if (!table)
        return false;
    double *values = arena_copy(r->booster->source->arena, table, n_rows * width, sizeof *values);
    if (!values)
        return fail_memory(r->lists.error);
    for (size_t i = 0; r->booster->tree_weights && i < n_rows * width; i++)
        values[i] = (float)values[i] * (float)r->booster->tree_weights[index];
    for (size_t i = 0; i < r->n_nodes; i++) {
        size_t row = leaf_weights ? (size_t)r->rights[i] : i;
        if (r->lefts[i] == NO_CHILD)
            r->tree->nodes[i] = (struct node){.kind = NODE_LEAF,
                                              .leaf_id = (int32_t)i,
                                              .values = row < n_rows ? values + row * width : NULL};
    }
    return true;
}

bool xgboost_read_tree(const struct tree_source *from, struct tree *tree)
{
    const struct xgboost_booster *booster = from->context;
    struct error *error = booster->source->error;
    json_object *sizes = member_of_type(from->json, "tree_param", json_type_object, error);
    int64_t n_nodes, width = 1, id = from->index;
    if (!sizes || !xgboost_check_tree_keys(from->json, error) ||
        !member_integer(sizes, "num_nodes", 1, FOREST_MAX_NODES, &n_nodes, error) ||
        !optional_integer(sizes, "size_leaf_vector", 0, booster->n_outputs, &width, error) ||
        !optional_integer(from->json, "id", id, id, &id, error))
        return false;
    struct tree_reader r = {.booster = booster,
                            .lists = {from->json, from->scratch, error},
                            .tree = tree,
                            .n_nodes = (size_t)n_nodes};
    if (!(r.lefts = member_integers(r.lists, "left_children", r.n_nodes)) ||
        !(r.rights = member_integers(r.lists, "right_children", r.n_nodes)) ||
        !(r.conditions = member_numbers(r.lists, "split_conditions", r.n_nodes, AS_FLOAT)))
        return false;
    *tree =
        (struct tree){.n_nodes = (int32_t)n_nodes,
                      .nodes = arena_array(booster->source->arena, r.n_nodes, sizeof(struct node)),
                      .first_output = booster->tree_outputs[from->index],
                      .n_values = width > 1 ? (int32_t)width : 1};
    if (!tree->nodes)
        return fail_memory(error);
    struct list_reader lasting = {from->json, booster->source->arena, error};
    return read_splits(&r) && read_categorical_splits(&r) && read_leaves(&r, from->index) &&
           (!booster->source->needs_covers ||
            optional_numbers(lasting, "sum_hessian", r.n_nodes, AS_FLOAT, &tree->covers));
}
