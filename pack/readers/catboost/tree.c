/* What trees are made of, in either format. */
#include "pack/readers/catboost/parts.h"

const struct catboost_split *catboost_split(const struct catboost_model *model, int64_t index)
{
    if (index >= 0 && (size_t)index < model->n_splits)
        return &model->splits[index];
    error_set(model->source->error, "it uses split %lld, but the model's features have %zu",
              (long long)index, model->n_splits);
    return NULL;
}

bool catboost_make_leaf(const struct catboost_model *model, const double *listed, int32_t leaf_id,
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

bool catboost_allocate_nodes(const struct catboost_model *model, size_t n_nodes, struct tree *tree)
{
    if (n_nodes > FOREST_MAX_NODES)
        return fail(model->source->error, "it has over %d nodes, the limit", FOREST_MAX_NODES);
    tree->n_values = model->n_outputs;
    tree->nodes = arena_array(model->source->arena, n_nodes, sizeof *tree->nodes);
    return tree->nodes || fail_memory(model->source->error);
}

bool catboost_cover_leaves(const struct catboost_model *model, const double *weights,
                           struct tree *tree)
{
    if (!weights || !model->source->needs_covers)
        return true;
    if (!(tree->covers = arena_array(model->source->arena, (size_t)tree->n_nodes, sizeof *weights)))
        return fail_memory(model->source->error);
    for (int32_t i = 0; i < tree->n_nodes; i++)
        if (tree->nodes[i].kind == NODE_LEAF)
            tree->covers[i] = weights[tree->nodes[i].leaf_id];
    return true;
}

bool catboost_check_depth(size_t depth, struct error *error)
{
    return depth <= CATBOOST_MAX_SYMMETRIC_DEPTH ||
           fail(error, "its depth is %zu; the limit is %d", depth, CATBOOST_MAX_SYMMETRIC_DEPTH);
}

/* Split i gives bit i of the leaf's number. With the last split at the root, and the children of
 * node n at 2n + 1 and 2n + 2, the leaves come in order. */
bool catboost_make_symmetric_tree(const struct catboost_model *model, size_t depth,
                                  const struct node *splits, const double *values,
                                  struct tree *tree)
{
    int32_t n_leaves = 1 << depth;
    if (!catboost_allocate_nodes(model, 2 * (size_t)n_leaves - 1, tree))
        return false;
    for (size_t level = 0; level < depth; level++) {
        struct node split = splits[depth - 1 - level];
        for (int32_t i = 0; i < 1 << level; i++) {
            split.left = 2 * tree->n_nodes + 1;
            split.right = split.left + 1;
            tree->nodes[tree->n_nodes++] = split;
        }
    }
    for (int32_t i = 0; i < n_leaves; i++, values += model->n_values)
        if (!catboost_make_leaf(model, values, i, &tree->nodes[tree->n_nodes++]))
            return false;
    return true;
}
