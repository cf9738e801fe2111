/* The keys of releases 1.0 to 3.4. `attributes`, and keys beside `learner`, are the user's own. */
#include "pack/readers/common/known.h"
#include "pack/readers/common/members.h"
#include "pack/readers/xgboost/parts.h"

/* Each of these only steers training. */
static const char objective_keys[] =
    "name aft_loss_param expectile_loss_param lambda_rank_param lambdarank_param ti+ tj- "
    "poisson_regression_param pseduo_huber_param pseudo_huber_param quantile_loss_param "
    "reg_loss_param softmax_multiclass_param tweedie_regression_param";
static const char objective_parameters[] =
    "aft_loss_distribution aft_loss_distribution_scale expectile_alpha fix_list_weight huber_slope "
    "lambdarank_bias_norm lambdarank_normalization lambdarank_num_pair_per_sample "
    "lambdarank_pair_method lambdarank_score_normalization lambdarank_unbiased max_delta_step "
    "ndcg_exp_gain num_class num_pairsample quantile_alpha scale_pos_weight tweedie_variance_power";

static bool check_objective(json_object *objective, struct error *error)
{
    if (!json_object_is_type(objective, json_type_object))
        return true;
    struct json_object_iter entry;
    json_object_object_foreachC(objective, entry)
    {
        if (!check_keys(entry.val, objective_parameters, error))
            return false;
    }
    return check_keys(objective, objective_keys, error);
}

bool xgboost_check_keys(json_object *learner, json_object *model, struct error *error)
{
    json_object *booster = member(learner, "gradient_booster"), *cats = member(model, "cats");
    for (size_t i = 0; i < list_length(member(cats, "enc")); i++)
        if (!check_keys(json_object_array_get_idx(member(cats, "enc"), i), "offsets type values",
                        error))
            return false;
    return check_keys(learner,
                      "attributes feature_names feature_types gradient_booster "
                      "learner_model_param objective",
                      error) &&
           check_keys(member(learner, "learner_model_param"),
                      "base_score boost_from_average num_class num_feature num_target", error) &&
           check_objective(member(learner, "objective"), error) &&
           check_keys(booster, "name model gbtree weight_drop", error) &&
           check_keys(member(booster, "gbtree"), "name model", error) &&
           check_keys(model, "cats gbtree_model_param iteration_indptr tree_info trees weight_drop",
                      error) &&
           check_keys(member(model, "gbtree_model_param"),
                      "num_parallel_tree num_trees size_leaf_vector num_feature num_roots "
                      "num_output_group",
                      error) &&
           check_keys(cats, "enc feature_segments sorted_idx is_ref sorted", error);
}

bool xgboost_check_tree_keys(json_object *tree, struct error *error)
{
    return check_keys(tree,
                      "base_weights categories categories_nodes categories_segments "
                      "categories_sizes default_left id leaf_child_counts leaf_weights "
                      "left_children loss_changes parents right_children split_conditions "
                      "split_indices split_type sum_hessian tree_param",
                      error) &&
           check_keys(member(tree, "tree_param"),
                      "num_deleted num_feature num_nodes size_leaf_vector num_roots max_depth",
                      error);
}
