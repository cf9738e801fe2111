/* Whether a forest has what its contributions need. */
#include <math.h>
#include <stdlib.h>

#include "pack/forest/forest.h"

/* Sums and differences of such numbers cannot overflow. */
#define LARGEST_NUMBER 1e150
/* A library rounds each cover by itself, and may find one by subtracting from the root's. */
#define FLOAT_SLACK 1e-4
#define DOUBLE_SLACK 1e-9
#define ROOT_SLACK 1e-12

enum { MOST_ROW_VALUES = 1 << 27 }; /* 1 GiB */

static bool check_node(const struct forest *forest, const struct tree *tree, int32_t index,
                       struct error *error)
{
    const struct node *node = &tree->nodes[index];
    const double *covers = tree->covers;
    double cover = covers[index];
    if (!(cover >= 0 && cover < LARGEST_NUMBER))
        return fail(error, "node %d has the cover %g, which is no weight of rows", index, cover);
    if (node->kind == NODE_LEAF) {
        for (int32_t i = 0; i < tree->n_values; i++)
            if (!(fabs(node->values[i] * forest->scale) < LARGEST_NUMBER))
                return fail(error, "leaf %d has the value %g; the limit is %g", node->leaf_id,
                            node->values[i] * forest->scale, LARGEST_NUMBER);
        return true;
    }
    double sum = covers[node->left] + covers[node->right];
    double slack = cover * (forest->sums_in_float ? FLOAT_SLACK : DOUBLE_SLACK);
    return cover == 0 || fabs(sum - cover) <= slack + *covers * ROOT_SLACK ||
           fail(error, "node %d has the cover %.9g, but its children have %.9g together", index,
                cover, sum);
}

static bool lacks_covers(struct error *error)
{
    return fail(error, "the file has no covers, which say how many training rows reached each "
                       "leaf. Pack the model as the library that trained it saves it");
}

/* `queue` has room for every node. */
static bool check_nodes(const struct forest *forest, const struct tree *tree, int32_t *queue,
                        struct error *error)
{
    bool is_covered = false;
    for (int32_t next = 0, n_queued = 1; next < n_queued; next++) {
        const struct node *node = &tree->nodes[queue[next]];
        if (!check_node(forest, tree, queue[next], error))
            return false;
        if (node->kind == NODE_LEAF) {
            is_covered |= tree->covers[queue[next]] > 0;
        } else {
            queue[n_queued++] = node->left;
            queue[n_queued++] = node->right;
        }
    }
    return is_covered || lacks_covers(error);
}

static bool check_tree(const struct forest *forest, const struct tree *tree, struct error *error)
{
    if (tree->linear)
        return fail(error, "it has linear leaves, for which TreeSHAP is not defined. Train "
                           "without linear_tree");
    if (tree->nodes->kind == NODE_LEAF)
        return true;
    if (!tree->covers)
        return lacks_covers(error);
    int32_t *queue = calloc((size_t)tree->n_nodes, sizeof *queue);
    bool ok = queue ? check_nodes(forest, tree, queue, error) : fail_memory(error);
    free(queue);
    return ok;
}

bool forest_check_explainable(const struct forest *forest, struct error *error)
{
    if (forest->derived)
        return fail(error, "--contributions: CatBoost's categorical features are not supported. "
                           "Encode them in a pipeline, or as numbers before training");
    if (forest->aggregate != AGGREGATE_SUM)
        return fail(error, "--contributions: this forest takes a minimum or maximum, not a sum");
    if (((int64_t)forest->n_features + 1) * forest->n_outputs > MOST_ROW_VALUES)
        return fail(error, "--contributions: a row would have over %d of them, the limit",
                    MOST_ROW_VALUES);
    for (int32_t t = 0; t < forest->n_trees; t++)
        if (!check_tree(forest, &forest->trees[t], error))
            return fail_in(error, "--contributions: tree %d: ", t);
    return true;
}
