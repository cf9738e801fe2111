#include <math.h>
#include <stdlib.h>

#include "pack/forest/forest.h"

static bool check_feature(const struct forest *forest, int32_t feature, struct error *error)
{
    int32_t count = forest_split_features(forest);
    if (feature < 0 || feature >= count)
        return fail(error, "uses feature %d, but the model has %d features (0 to %d)", feature,
                    count, count - 1);
    return true;
}

static bool check_leaf(const struct forest *forest, const struct tree *tree, int32_t index,
                       struct error *error)
{
    if (!tree->nodes[index].values)
        return fail(error, "is a leaf with no value");
    for (int32_t i = 0; tree->linear && i < tree->linear[index].n_terms; i++)
        if (!check_feature(forest, tree->linear[index].terms[i].feature, error))
            return false;
    return true;
}

static bool check_split(const struct forest *forest, const struct node *node, struct error *error)
{
    if (!check_feature(forest, node->feature, error))
        return false;
    if (node->kind == NODE_LESS_EQUAL)
        return !isnan(node->threshold) || fail(error, "has a NaN threshold");
    for (int32_t i = 0; i < node->n_ranges; i++)
        if (!(node->ranges[i].low <= node->ranges[i].high) ||
            (i > 0 && node->ranges[i].low <= node->ranges[i - 1].high))
            return fail(error, "has ranges that do not ascend");
    return true;
}

enum { UNREACHED = -2, NO_PARENT = -1 };

/* Records `child` as reached from `parent`, unless something else has reached it. */
static bool adopt(const struct tree *tree, int32_t *parents, int32_t parent, int32_t child,
                  struct error *error)
{
    if (child < 0 || child >= tree->n_nodes)
        return fail(error, "has child index %d, which is out of range (%d nodes)", child,
                    tree->n_nodes);
    if (parents[child] == UNREACHED) {
        parents[child] = parent;
        return true;
    }
    if (child == 0)
        return fail(error, "makes a cycle: it leads back to the root");
    for (int32_t above = parent; above != NO_PARENT; above = parents[above])
        if (above == child)
            return fail(error, "makes a cycle: it leads back to node %d", child);
    return fail(error, "shares its child with node %d", parents[child]);
}

/* Breadth first, so that depth costs no stack. `work` has room for two numbers a node. */
static bool check_nodes(const struct forest *forest, const struct tree *tree, int32_t *work,
                        struct error *error)
{
    int32_t *parents = work, *queue = work + tree->n_nodes, n_queued = 1;
    for (int32_t i = 0; i < tree->n_nodes; i++)
        parents[i] = UNREACHED;
    parents[0] = NO_PARENT;
    queue[0] = 0;
    for (int32_t next = 0; next < n_queued; next++) {
        int32_t index = queue[next];
        const struct node *node = &tree->nodes[index];
        if (node->kind == NODE_LEAF) {
            if (!check_leaf(forest, tree, index, error))
                return fail_in(error, "leaf %d ", node->leaf_id);
            continue;
        }
        if (!check_split(forest, node, error) || !adopt(tree, parents, index, node->left, error) ||
            !adopt(tree, parents, index, node->right, error))
            return fail_in(error, "node %d ", index);
        queue[n_queued++] = node->left;
        queue[n_queued++] = node->right;
    }
    return true;
}

static bool check_tree(const struct forest *forest, const struct tree *tree, struct error *error)
{
    if (tree->n_nodes < 1)
        return fail(error, "it has no nodes");
    if (tree->first_output < 0 || tree->n_values < 1 ||
        tree->n_values > forest->n_outputs - tree->first_output)
        return fail(error, "it feeds output %lld, but the model has %d",
                    (long long)tree->first_output + tree->n_values - 1, forest->n_outputs);
    if (tree->linear && tree->n_values != 1)
        return fail(error, "linear leaves must have one value");
    int32_t *work = calloc((size_t)tree->n_nodes, 2 * sizeof *work);
    bool ok = work ? check_nodes(forest, tree, work, error) : fail_memory(error);
    free(work);
    return ok;
}

static bool check_count(const char *what, int64_t count, int64_t limit, struct error *error)
{
    if (count < 1)
        return fail(error, "the model has no %s", what);
    if (count > limit)
        return fail(error, "the model has %lld %s; the limit is %lld", (long long)count, what,
                    (long long)limit);
    return true;
}

bool forest_validate(const struct forest *forest, struct error *error)
{
    if (!check_count("features", forest->n_features, FOREST_MAX_FEATURES, error) ||
        !check_count("outputs", forest->n_outputs, FOREST_MAX_OUTPUTS, error) ||
        !check_count("trees", forest->n_trees, FOREST_MAX_TREES, error))
        return false;
    int64_t n_nodes = 0;
    for (int32_t t = 0; t < forest->n_trees; t++) {
        if (!check_tree(forest, &forest->trees[t], error))
            return fail_in(error, "tree %d: ", t);
        n_nodes += forest->trees[t].n_nodes;
    }
    return check_count("nodes", n_nodes, FOREST_MAX_NODES, error);
}
