/* The trees of a .cbm file, which lie one after another in a few lists. */
#include "pack/readers/catboost/cbm.h"
#include "pack/readers/common/limits.h"

struct lists {
    const struct catboost_model *model;
    size_t n_splits, n_values, n_steps, n_node_values;
    const int32_t *splits;
    const double *values;
    const double *weights; /* one for each leaf, or NULL */
    /* Unless the trees are symmetric, for each split: how far ahead its false and true children
     * are. A side with 0 is a leaf, whose values start at the split's node_values. */
    const uint16_t (*steps)[2];
    const uint32_t *node_values;
    size_t n_used; /* values that leaves have taken so far */
};

static bool take_values(struct lists *lists, size_t n_leaves)
{
    lists->n_used += n_leaves * (size_t)lists->model->n_values;
    return lists->n_used <= lists->n_values ||
           fail(lists->model->source->error, "the file has too few leaf values");
}

static bool read_symmetric(struct lists *lists, size_t start, size_t depth, struct tree *tree)
{
    struct node splits[CATBOOST_MAX_SYMMETRIC_DEPTH];
    size_t first = lists->n_used;
    if (!catboost_check_depth(depth, lists->model->source->error) ||
        !take_values(lists, (size_t)1 << depth))
        return false;
    for (size_t i = 0; i < depth; i++) {
        const struct catboost_split *split = catboost_split(lists->model, lists->splits[start + i]);
        if (!split)
            return false;
        splits[i] = split->node;
    }
    const double *weights =
        lists->weights ? lists->weights + first / (size_t)lists->model->n_values : NULL;
    return catboost_make_symmetric_tree(lists->model, depth, splits, lists->values + first, tree) &&
           catboost_cover_leaves(lists->model, weights, tree);
}

/* Its leaf_id is where its values start, until the tree's first leaf is known. */
static bool read_leaf(struct lists *lists, size_t at, struct node *node)
{
    size_t first = lists->node_values[at], width = (size_t)lists->model->n_values;
    if (first + width > lists->n_values)
        return fail(lists->model->source->error, "a leaf has no values");
    return take_values(lists, 1) &&
           catboost_make_leaf(lists->model, lists->values + first, (int32_t)(first / width), node);
}

static void count_leaves_from_first(struct tree *tree)
{
    int32_t first = INT32_MAX;
    for (int32_t i = 0; i < tree->n_nodes; i++)
        if (tree->nodes[i].kind == NODE_LEAF && tree->nodes[i].leaf_id < first)
            first = tree->nodes[i].leaf_id;
    for (int32_t i = 0; i < tree->n_nodes; i++)
        if (tree->nodes[i].kind == NODE_LEAF)
            tree->nodes[i].leaf_id -= first;
}

/* Node i is the file's. Leaves that share their parent's record follow those. */
static bool read_stepped(struct lists *lists, size_t start, size_t size, struct tree *tree)
{
    struct error *error = lists->model->source->error;
    if (start + size > lists->n_steps || start + size > lists->n_node_values)
        return fail(error, "the file has too few nodes");
    if (!catboost_allocate_nodes(lists->model, 2 * size, tree))
        return false;
    tree->n_nodes = (int32_t)size;
    for (int32_t i = 0; i < (int32_t)size; i++) {
        size_t at = start + (size_t)i;
        const uint16_t *step = lists->steps[at];
        struct node *node = &tree->nodes[i];
        if (step[0] || step[1]) {
            const struct catboost_split *split = catboost_split(lists->model, lists->splits[at]);
            if (!split)
                return false;
            if ((size_t)i + step[0] >= size || (size_t)i + step[1] >= size)
                return fail(error, "node %d has a child outside the tree", i);
            *node = split->node;
            node->left = step[0] ? i + step[0] : tree->n_nodes;
            node->right = step[1] ? i + step[1] : tree->n_nodes;
            node = step[0] && step[1] ? NULL : &tree->nodes[tree->n_nodes++];
        }
        if (node && !read_leaf(lists, at, node))
            return false;
    }
    bool ok = catboost_cover_leaves(lists->model, lists->weights, tree);
    count_leaves_from_first(tree);
    return ok;
}

static bool read_tree(struct lists *lists, int32_t start, int32_t size, struct tree *tree)
{
    if (start < 0 || size < 0 || (size_t)start + (size_t)size > lists->n_splits)
        return fail(lists->model->source->error, "its splits lie outside the file's list");
    return (lists->n_steps ? read_stepped : read_symmetric)(lists, (size_t)start, (size_t)size,
                                                            tree);
}

bool cbm_read_trees(struct fb_table trees, size_t n_trees, const struct catboost_model *model,
                    struct forest *forest)
{
    struct error *error = model->source->error;
    struct lists lists = {.model = model};
    size_t n_sizes, n_starts, n_weights = 0;
    const int32_t *sizes = fb_array(trees, TREES_SIZES, sizeof *sizes, &n_sizes);
    const int32_t *starts = fb_array(trees, TREES_STARTS, sizeof *starts, &n_starts);
    lists.splits = fb_array(trees, TREES_SPLITS, sizeof *lists.splits, &lists.n_splits);
    lists.values = fb_array(trees, TREES_LEAF_VALUES, sizeof *lists.values, &lists.n_values);
    if (model->source->needs_covers)
        lists.weights = fb_array(trees, TREES_LEAF_WEIGHTS, sizeof *lists.weights, &n_weights);
    if (n_weights * (size_t)model->n_values != lists.n_values)
        lists.weights = NULL;
    lists.steps = fb_array(trees, TREES_STEPS, sizeof *lists.steps, &lists.n_steps);
    lists.node_values =
        fb_array(trees, TREES_NODE_VALUES, sizeof *lists.node_values, &lists.n_node_values);
    forest->trees = fb_allocate(trees.reader, &n_trees, sizeof *forest->trees);
    forest->n_trees = (int32_t)n_trees;
    if (trees.reader->failed)
        return false;
    if (n_starts != n_sizes)
        return fail(error, "the file has %zu trees, but the starts of %zu", n_sizes, n_starts);
    int64_t n_nodes = 0;
    for (int32_t t = 0; t < forest->n_trees; t++) {
        if (!read_tree(&lists, starts[t], sizes[t], &forest->trees[t]))
            return fail_in(error, "tree %d: ", t);
        if (!forest_within_limits(t + 1, n_nodes += forest->trees[t].n_nodes, error))
            return false;
    }
    return true;
}
