/* The estimators that hold one other, and pass its answers on or change them. */
#include <float.h>
#include <math.h>

#include "pack/forest/split.h"
#include "pack/readers/pipeline/steps.h"

static struct answer pipeline(struct part p, struct table x)
{
    size_t count = list_length(fitted(p, "steps"));
    if (count == 0)
        give_up(p.m, "it has no steps");
    return predict_with(pipeline_step(p, count - 1), transform_up_to(p, count - 1, x));
}

static struct answer search(struct part p, struct table x)
{
    if (!attribute(p, "best_estimator_"))
        give_up(p.m, "it has no best_estimator_: fit it, with refit=True");
    return predict_with(part_at(p, "best_estimator_"), x);
}

static struct answer transformed_target(struct part p, struct table x)
{
    struct answer inner = predict_with(part_at(p, "regressor_"), x);
    struct table y = {inner.values, .width = inner.in_float32 ? WIDTH_FLOAT32 : WIDTH_FLOAT64};
    if (y.terms.count == 0 || inner.values_are_scores)
        give_up(p.m, "its regressor is a classifier");
    return (struct answer){.values = invert_with(part_at(p, "transformer_"), y).terms};
}

/* ---- Thresholds ---- */

static double share_of_first(double second, const void *in_float32)
{
    return *(const bool *)in_float32 ? (float)(1 - second) : 1 - second;
}

/* The largest probability of the second class at which the first is chosen. */
static double last_of_first_class(struct maker *m, double threshold, bool first_is_positive,
                                  bool in_float32)
{
    if (!first_is_positive)
        return next_below(threshold);
    struct range reached = {threshold, INFINITY};
    struct node node = {NODE_IN_RANGES, .n_ranges = 1, .ranges = &reached};
    insist(m, split_through(&node, (struct monotone_map){share_of_first, &in_float32}, m->arena) ||
                  fail_memory(m->error));
    return node.kind == NODE_LESS_EQUAL ? node.threshold : -INFINITY;
}

static bool first_class_is_positive(struct part p)
{
    json_object *label = attribute(p, "pos_label"), *first = entry(fitted(p, "classes_"), 0);
    if (!label || json_object_is_type(label, json_type_string) ||
        json_object_is_type(first, json_type_string))
        return json_object_equal(label, first);
    return number_in(p.m, label) == number_in(p.m, first);
}

/* The positive class is chosen where its score is at least the threshold. */
static struct answer thresholded(struct part p, struct table x)
{
    struct answer answer =
        predict_with(part_at(p, attribute(p, "estimator_") ? "estimator_" : "estimator"), x);
    bool by_probability =
        answer.probabilities.count > 0 && !attribute_is(p, "response_method", "decision_function");
    if (answer.classes.count != 2 || (!by_probability && answer.decision.count != 1))
        give_up(p.m, "its estimator must be a classifier of two classes, with scores");
    const char *name =
        is_of_class(p, "TunedThresholdClassifierCV") ? "best_threshold_" : "threshold";
    double threshold = attribute_is(p, name, "auto") ? 0.5 * by_probability : number(p, name);
    bool is_first = first_class_is_positive(p);
    if (!by_probability) {
        struct term *limit = constant(p.m, is_first ? -threshold : next_below(threshold));
        return (struct answer){.decision = answer.decision,
                               .classes = answer.classes,
                               .choice = is_less(p.m, limit, answer.decision.at[0]),
                               .probabilities = answer.probabilities,
                               .chooses_otherwise = true};
    }
    threshold = answer.in_float32 && flag(p, "threshold_is_weak") ? (float)threshold : threshold;
    answer.has_threshold = true;
    answer.chooses_otherwise = false;
    answer.threshold = last_of_first_class(p.m, threshold, is_first, answer.in_float32);
    answer.choice = is_less(p.m, constant(p.m, answer.threshold), answer.probabilities.at[1]);
    return answer;
}

/* ---- Calibration ---- */

static struct terms clipped_logs(struct maker *m, struct answer inner, struct terms shares,
                                 bool of_odds)
{
    double epsilon = inner.in_float32 ? FLT_EPSILON : DBL_EPSILON;
    struct terms logs = {0};
    for (size_t i = 0; i < shares.count; i++) {
        struct term *share = clipped(m, shares.at[i], epsilon, 1 - epsilon);
        if (of_odds)
            share = binary(m, OP_DIV, share, binary(m, OP_SUB, constant(m, 1), share));
        push_term(m, &logs, unary(m, OP_LOG, share));
    }
    return logs;
}

/* What the calibrators take. Release 1.10 turned to probabilities, and takes their logits. */
static struct terms scores_to_calibrate(struct part p, struct answer inner)
{
    bool is_new = p.reader->release >= RELEASE(1, 10, 0), has_decision = inner.decision.count > 0;
    struct terms shares = inner.probabilities;
    if (shares.count == 0 || (has_decision && !is_new))
        return inner.decision;
    if (attribute_is(p, "method", "temperature"))
        return is_new ? clipped_logs(p.m, inner, shares, false)
                      : each_unary(p.m, OP_LOG, each_with(p.m, OP_ADD, shares, 1e-12));
    shares = shares.count == 2 ? one_term(p.m, shares.at[1]) : shares;
    return is_new && attribute_is(p, "method", "sigmoid") ? clipped_logs(p.m, inner, shares, true)
                                                          : shares;
}

static struct term *calibrated_score(struct part calibrator, struct term *score)
{
    struct maker *m = calibrator.m;
    if (is_of_class(calibrator, "_SigmoidCalibration"))
        return unary(m, OP_LOGISTIC,
                     with_number(m, OP_SUB,
                                 with_number(m, OP_MUL, score, -number(calibrator, "a_")),
                                 number(calibrator, "b_")));
    size_t count = list_length(fitted(calibrator, "X_thresholds_"));
    count = count ? count : 1;
    return interpolated(m, score, count, numbers(calibrator, "X_thresholds_", count),
                        numbers(calibrator, "y_thresholds_", count));
}

static struct terms calibrated_fold(struct part p, struct table x, size_t n_classes)
{
    struct answer inner = predict_with(part_at(p, "estimator"), x);
    struct terms scores = scores_to_calibrate(p, inner), shares = {0};
    json_object *calibrators = fitted(p, "calibrators");
    if (inner.classes.count != n_classes || scores.count == 0)
        give_up(p.m, "a fold's estimator gives no scores, or has not seen every class");
    if (attribute_is(p, "method", "temperature")) {
        scores = each_with(p.m, OP_MUL, scores,
                           number(part_within(p, "0", entry(calibrators, 0)), "beta_"));
        return scores.count > 1
                   ? softmax_of(p.m, scores)
                   : both_classes(
                         p.m, unary(p.m, OP_LOGISTIC, with_number(p.m, OP_MUL, scores.at[0], 2)));
    }
    for (size_t i = 0; i < scores.count; i++)
        push_term(
            p.m, &shares,
            calibrated_score(part_within(p, "calibrators", entry(calibrators, i)), scores.at[i]));
    return n_classes == 2 ? both_classes(p.m, shares.at[0])
                          : shares_of(p.m, shares, 1 / (double)n_classes);
}

static struct answer calibrated(struct part p, struct table x)
{
    json_object *folds = fitted(p, "calibrated_classifiers_");
    struct answer answer = {.classes = classes_of(p)};
    if (!attribute_is(p, "method", "sigmoid isotonic temperature") || list_length(folds) == 0)
        give_up(p.m, "method='%.60s' is unknown", text_attribute(p, "method"));
    struct terms sums = {0};
    for (size_t i = 0; i < list_length(folds); i++) {
        struct part fold = p;
        fold.json = entry(folds, i);
        sums = each_added(p.m, sums, calibrated_fold(fold, x, answer.classes.count));
    }
    answer.probabilities = each_with(p.m, OP_DIV, sums, (double)list_length(folds));
    answer.choice = first_largest(p.m, answer.probabilities);
    return answer;
}

const char search_classes[] =
    "GridSearchCV HalvingGridSearchCV HalvingRandomSearchCV RandomizedSearchCV";

const struct model_class wrapping_models[] = {
    {"Pipeline", "memory steps transform_input", pipeline},
    {search_classes,
     "aggressive_elimination error_score estimator factor max_resources min_resources n_candidates "
     "n_iter param_distributions param_grid pre_dispatch refit resource return_train_score scoring",
     search},
    {"TransformedTargetRegressor", "check_inverse func inverse_func regressor transformer",
     transformed_target},
    {"FixedThresholdClassifier TunedThresholdClassifierCV",
     "estimator pos_label refit response_method scoring store_cv_results threshold thresholds",
     thresholded},
    {"CalibratedClassifierCV", "base_estimator ensemble estimator method", calibrated},
    {0},
};
