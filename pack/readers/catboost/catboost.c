/* The JSON model. */
#include "pack/readers/catboost/catboost.h"

#include "pack/readers/catboost/parts.h"
#include "pack/readers/common/known.h"
#include "pack/readers/common/members.h"

bool is_catboost(const struct document *document)
{
    return member(document->root, "features_info") != NULL;
}

/* The file does not state how many values a leaf has, so its first leaf is measured. */
static bool count_leaf_values(const struct document *document, json_object *trees,
                              struct catboost_model *model)
{
    json_object *tree = document_tree(document, trees, 0), *leaf = tree;
    if (!tree)
        return fail_in(model->source->error, "tree 0: ");
    size_t count = list_length(member(tree, "leaf_values"));
    for (size_t depth = list_length(member(tree, "splits")); depth > 0; depth--)
        count /= 2;
    while (member(leaf, "split"))
        leaf = member(leaf, "left");
    count += list_length(member(leaf, "value"));
    json_object_put(tree);
    if (count > FOREST_MAX_OUTPUTS)
        return fail(model->source->error, "the model has over %d outputs, the limit",
                    FOREST_MAX_OUTPUTS);
    model->n_values = count ? (int32_t)count : 1;
    return true;
}

bool read_catboost(const struct document *document, struct forest *forest)
{
    json_object *root = document->root, *symmetric = member(root, "oblivious_trees");
    json_object *trees = symmetric ? symmetric : member(root, "trees");
    json_object *info = member(root, "model_info");
    struct catboost_model model = {.source = document->source};
    struct error *error = model.source->error;
    int64_t n_trees = (int64_t)list_length(trees);
    if (!catboost_check_release(info, model.source) || !catboost_read_json_features(root, &model) ||
        !check_keys(root, "ctr_data features_info model_info oblivious_trees trees scale_and_bias",
                    error) ||
        !catboost_settle_features(&model, forest))
        return false;
    if (n_trees == 0)
        return fail(error, "the model has no trees");
    return count_leaf_values(document, trees, &model) &&
           catboost_read_outputs(info, member(root, "scale_and_bias"), &model, forest, &n_trees) &&
           document_read_trees(document, trees, (size_t)n_trees,
                               symmetric ? catboost_read_symmetric_tree : catboost_read_nested_tree,
                               &model, forest);
}
