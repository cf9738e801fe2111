/* Linear models and multi-layer perceptrons. */
#include <float.h>
#include <math.h>

#include "pack/readers/common/labels.h"
#include "pack/readers/pipeline/steps.h"

struct labels classes_of(struct part p)
{
    struct labels classes;
    insist(p.m, labels_from_json(p.reader->source, fitted(p, "classes_"), &classes));
    if (classes.count < 2)
        give_up(p.m, "this classifier has seen only one class: fit it on two or more");
    return classes;
}

struct term *class_by_decision(struct maker *m, struct terms decision)
{
    return decision.count == 1 ? is_less(m, constant(m, 0), decision.at[0])
                               : first_largest(m, decision);
}

struct terms favouring(struct maker *m, struct terms probabilities, struct term *choice)
{
    struct terms results = {0};
    struct term *largest = total(m, OP_MAX, probabilities);
    struct term *lowered = with_number(m, OP_MUL, largest, 1 - DBL_EPSILON);
    for (size_t i = 0; i < probabilities.count; i++) {
        struct term *share = probabilities.at[i];
        push_term(
            m, &results,
            chosen(m, is_number(m, choice, (double)i), share, binary(m, OP_MIN, share, lowered)));
    }
    return results;
}

static struct terms scores_of(struct part p, struct table x)
{
    json_object *intercepts = fitted(p, "intercept_");
    x = as_numbers(p, x, TAKES_FINITE);
    size_t count = list_length(fitted(p, "coef_")) / x.terms.count;
    const double *weights = numbers(p, "coef_", (count ? count : 1) * x.terms.count);
    double *bias = NEW(p.m, count, double);
    for (size_t k = 0; k < count; k++)
        bias[k] = number_in(p.m, list_length(intercepts)
                                     ? entry(intercepts, list_length(intercepts) > 1 ? k : 0)
                                     : intercepts);
    return through_layer(p.m, x.terms, (struct layer){count, weights, bias, true});
}

static struct answer regressor(struct part p, struct table x)
{
    return (struct answer){.values = scores_of(p, x)};
}

static struct answer generalised(struct part p, struct table x)
{
    struct terms scores = scores_of(p, x);
    if (!attribute_is(p, "link_class", "IdentityLink LogLink"))
        give_up(p.m, "its link %.60s is unknown", text_attribute(p, "link_class"));
    return (struct answer){.values = attribute_is(p, "link_class", "LogLink")
                                         ? each_unary(p.m, OP_EXP, scores)
                                         : scores};
}

static struct answer classifier(struct part p, struct table x)
{
    struct answer answer = {.decision = scores_of(p, x), .classes = classes_of(p)};
    if (flag(p, "is_multilabel"))
        give_up(p.m, "a target of several labels is not supported: use MultiOutputClassifier");
    if (answer.decision.count != (answer.classes.count == 2 ? 1 : answer.classes.count))
        give_up(p.m, "%zu scores do not fit %zu classes", answer.decision.count,
                answer.classes.count);
    answer.choice = class_by_decision(p.m, answer.decision);
    return answer;
}

/* Large scores all give 1, but the class follows the scores. */
static struct answer each_against_the_rest(struct maker *m, struct answer answer,
                                           struct terms shares)
{
    answer.probabilities =
        shares.count == 1
            ? both_classes(m, shares.at[0])
            : favouring(m, shares_of(m, shares, 1 / (double)shares.count), answer.choice);
    return answer;
}

/* Until release 1.8 `multi_class` chose, or left the choice to the solver. */
static bool is_multinomial(struct part p, size_t n_classes)
{
    if (attribute_is(p, "multi_class", "multinomial ovr warn"))
        return attribute_is(p, "multi_class", "multinomial");
    bool is_binary_solver =
        (attribute_is(p, "solver", "liblinear") && p.reader->release < RELEASE(1, 8, 0)) ||
        (attribute_is(p, "solver", "newton-cholesky") && p.reader->release < RELEASE(1, 6, 0));
    return n_classes > 2 && !is_binary_solver;
}

static struct answer logistic(struct part p, struct table x)
{
    struct answer answer = classifier(p, x);
    struct terms scores = answer.decision;
    if (is_multinomial(p, answer.classes.count)) {
        if (scores.count > 1) {
            answer.probabilities = softmax_of(p.m, scores);
            return answer;
        }
        scores = each_with(p.m, OP_MUL, scores, 2); /* the softmax of -s and s */
    }
    return each_against_the_rest(p.m, answer, each_unary(p.m, OP_LOGISTIC, scores));
}

static struct answer stochastic(struct part p, struct table x)
{
    struct answer answer = classifier(p, x);
    if (attribute_is(p, "loss", "log_loss"))
        return each_against_the_rest(p.m, answer, each_unary(p.m, OP_LOGISTIC, answer.decision));
    if (!attribute_is(p, "loss", "modified_huber"))
        return answer;
    struct terms ends = each_with(p.m, OP_MIN, each_with(p.m, OP_MAX, answer.decision, -1), 1);
    return each_against_the_rest(p.m, answer,
                                 each_with(p.m, OP_DIV, each_with(p.m, OP_ADD, ends, 1), 2));
}

static struct terms activated(struct part p, const char *name, struct terms x)
{
    if (attribute_is(p, name, "relu"))
        return each_with(p.m, OP_MAX, x, 0);
    if (attribute_is(p, name, "softmax"))
        return softmax_of(p.m, x);
    if (attribute_is(p, name, "logistic tanh"))
        return each_unary(p.m, attribute_is(p, name, "tanh") ? OP_TANH : OP_LOGISTIC, x);
    if (attribute_is(p, name, "exp"))
        return each_unary(p.m, OP_EXP, x);
    if (!attribute_is(p, name, "identity"))
        give_up(p.m, "the activation '%.60s' is unknown", text_attribute(p, name));
    return x;
}

static struct answer perceptron(struct part p, struct table x)
{
    json_object *weights = fitted(p, "coefs_"), *biases = fitted(p, "intercepts_");
    struct terms values = as_numbers(p, x, TAKES_FINITE).terms;
    for (size_t i = 0; i < list_length(weights); i++) {
        size_t count = list_length(entry(biases, i)) ? list_length(entry(biases, i)) : 1;
        struct layer layer = {count, numbers_in(p.m, entry(weights, i), count * values.count),
                              .bias = numbers_in(p.m, entry(biases, i), count)};
        values = activated(p, i + 1 < list_length(weights) ? "activation" : "out_activation_",
                           through_layer(p.m, values, layer));
    }
    if (is_of_class(p, "MLPRegressor") || flag(p, "is_multilabel"))
        return (struct answer){values, .is_multilabel = flag(p, "is_multilabel")};
    values = values.count == 1 ? both_classes(p.m, values.at[0]) : values;
    return (struct answer){
        .probabilities = values, .choice = first_largest(p.m, values), .classes = classes_of(p)};
}

static struct answer consensus(struct part p, struct table x)
{
    return predict_with(part_at(p, "estimator_"), as_numbers(p, x, TAKES_ANYTHING));
}

static const char linear_parameters[] =
    "C Cs alpha alpha_1 alpha_2 alpha_init alpha_per_target alphas average class_weight "
    "compute_score copy_X criterion dual early_stopping eps epsilon eta0 fit_intercept fit_path "
    "gcv_mode intercept_scaling jitter l1_ratio l1_ratios lambda_1 lambda_2 lambda_init "
    "learning_rate link loss max_n_alphas max_subpopulation multi_class n_alphas n_iter "
    "n_iter_no_change n_nonzero_coefs n_subsamples noise_variance normalize penalty positive power "
    "power_t precompute quantile refit scoring selection shuffle solver solver_options "
    "store_cv_results store_cv_values threshold_lambda use_legacy_attributes validation_fraction";

const struct model_class linear_models[] = {
    {"ARDRegression BayesianRidge ElasticNet ElasticNetCV HuberRegressor Lars LarsCV Lasso LassoCV "
     "LassoLars LassoLarsCV LassoLarsIC LinearRegression LinearSVR MultiTaskElasticNet "
     "MultiTaskElasticNetCV MultiTaskLasso MultiTaskLassoCV OrthogonalMatchingPursuit "
     "OrthogonalMatchingPursuitCV PassiveAggressiveRegressor QuantileRegressor Ridge RidgeCV "
     "SGDRegressor TheilSenRegressor",
     linear_parameters, regressor},
    {"GammaRegressor PoissonRegressor TweedieRegressor", linear_parameters, generalised},
    {"LinearSVC PassiveAggressiveClassifier Perceptron RidgeClassifier RidgeClassifierCV",
     linear_parameters, classifier},
    {"LogisticRegression LogisticRegressionCV", linear_parameters, logistic},
    {"SGDClassifier", linear_parameters, stochastic},
    {"RANSACRegressor",
     "estimator is_data_valid is_model_valid loss max_skips max_trials min_samples "
     "residual_threshold stop_n_inliers stop_probability stop_score",
     consensus},
    {"MLPClassifier MLPRegressor",
     "activation alpha batch_size beta_1 beta_2 early_stopping epsilon hidden_layer_sizes "
     "learning_rate learning_rate_init loss max_fun momentum n_iter_no_change nesterovs_momentum "
     "power_t shuffle solver validation_fraction",
     perceptron},
    {0},
};
