/* The estimators that combine the answers of several others. */
#include <math.h>
#include <string.h>

#include "dispatch/rows/text.h"
#include "pack/readers/pipeline/steps.h"

static size_t count_members(struct part p)
{
    size_t count = list_length(fitted(p, "estimators_"));
    if (count == 0)
        give_up(p.m, "it has no estimators");
    return count;
}

/* Those of a vote or a stack have names, among which "drop" stands for none. */
static size_t position_of_member(struct part p, size_t index)
{
    json_object *names = attribute(p, "member_names");
    size_t position = 0;
    for (size_t seen = 0; position < list_length(names); position++)
        if (entry(names, position) && seen++ == index)
            return position;
    return index;
}

static struct answer member_answer(struct part p, size_t index, struct table x)
{
    const char *name =
        json_object_get_string(entry(attribute(p, "member_names"), position_of_member(p, index)));
    name = name ? name : must_have(p.m, arena_format(p.m->arena, "estimators_[%zu]", index));
    return predict_with(part_within(p, name, entry(fitted(p, "estimators_"), index)), x);
}

static struct terms needed(struct part p, struct terms terms, const char *method)
{
    if (terms.count == 0 || !terms.at[0])
        give_up(p.m, "one of its estimators has no `%s` that can be packed", method);
    return terms;
}

/* What a member's `predict` gives. A class is not its position if the member was fitted apart. */
static struct terms predicted(struct part p, struct answer member)
{
    if (member.values.count > 0 && !member.values_are_scores)
        return member.values;
    struct terms choice = needed(p, one_term(p.m, member.choice), "predict");
    size_t count = member.classes.count;
    double *knots = NEW(p.m, count, double), *classes = NEW(p.m, count, double);
    bool are_positions = true;
    for (size_t i = 0; i < count; i++) {
        fm_value class = fmr_read_text(fmr_string(member.classes.text[i]));
        if (label_kind(&member.classes, i) == FM_LABEL_TEXT || !fmr_is_number(&class))
            give_up(p.m, "one of its estimators predicts text, where a number is needed");
        knots[i] = (double)i + 1;
        classes[i] = fmr_number(&class);
        are_positions &= classes[i] == (double)i;
    }
    struct stairs stairs = {count - 1, knots, classes, .at_nan = NAN};
    return are_positions ? choice : one_term(p.m, on_stairs(p.m, member.choice, stairs));
}

static struct terms ballot(struct part p, struct answer member, size_t n_classes)
{
    if (is_of_class(p, "VotingRegressor"))
        return predicted(p, member);
    if (attribute_is(p, "voting", "soft"))
        return needed(p, member.probabilities, "predict_proba");
    struct terms votes = {0};
    struct term *class = predicted(p, member).at[0];
    for (size_t i = 0; i < n_classes; i++)
        push_term(p.m, &votes, is_number(p.m, class, (double)i));
    return votes;
}

static struct answer voting(struct part p, struct table x)
{
    bool is_regressor = is_of_class(p, "VotingRegressor");
    struct answer answer = {.classes = is_regressor ? (struct labels){0} : classes_of(p)};
    struct terms sums = {0};
    double all_weights = 0;
    for (size_t i = 0; i < count_members(p); i++) {
        json_object *weights = attribute(p, "weights");
        double weight = weights ? number_in(p.m, entry(weights, position_of_member(p, i))) : 1;
        struct terms votes = ballot(p, member_answer(p, i, x), answer.classes.count);
        sums = each_added(p.m, sums, weight == 1 ? votes : each_with(p.m, OP_MUL, votes, weight));
        all_weights += weight;
    }
    struct terms means = each_with(p.m, OP_DIV, sums, all_weights);
    if (is_regressor)
        return (struct answer){.values = means};
    if (attribute_is(p, "voting", "soft"))
        answer.probabilities = means;
    answer.choice = first_largest(p.m, answer.probabilities.count ? means : sums);
    return answer;
}

static struct terms stacked_columns(struct part p, struct answer member, const char *method)
{
    if (member.is_multilabel)
        give_up(p.m, "a target of several labels is not supported");
    if (strcmp(method, "decision_function") == 0)
        return needed(p, member.decision, method);
    if (strcmp(method, "predict_proba") != 0)
        return predicted(p, member);
    struct terms shares = needed(p, member.probabilities, method);
    return shares.count == 2 ? one_term(p.m, shares.at[1]) : shares;
}

static struct answer stacking(struct part p, struct table x)
{
    size_t count = count_members(p);
    struct table *tables = NEW(p.m, count + 1, struct table);
    for (size_t i = 0; i < count; i++) {
        const char *method = json_object_get_string(entry(fitted(p, "stack_method_"), i));
        struct answer member = member_answer(p, i, x);
        tables[i] = (struct table){stacked_columns(p, member, method ? method : ""),
                                   .width = member.in_float32 ? WIDTH_FLOAT32 : WIDTH_FLOAT64};
    }
    bool passes = flag(p, "passthrough");
    tables[count] = x;
    struct answer answer =
        predict_with(part_at(p, "final_estimator_"),
                     side_by_side(p, tables, count + passes, passes && x.is_sparse));
    answer.forest = NULL;
    if (is_of_class(p, "StackingClassifier"))
        answer.classes = classes_of(p);
    return answer;
}

/* Before release 1.7 the last of equal scores won. */
static struct term *winner(struct part p, struct terms scores)
{
    if (p.reader->release >= RELEASE(1, 7, 0))
        return first_largest(p.m, scores);
    struct terms backwards = {0};
    for (size_t i = scores.count; i-- > 0;)
        push_term(p.m, &backwards, scores.at[i]);
    return binary(p.m, OP_SUB, constant(p.m, (double)scores.count - 1),
                  first_largest(p.m, backwards));
}

static struct answer one_against_the_rest(struct part p, struct table x)
{
    size_t count = count_members(p);
    struct terms shares = {0}, decisions = {0};
    for (size_t i = 0; i < count; i++) {
        struct answer member = member_answer(p, i, x);
        if (member.classes.count != 2)
            give_up(p.m, "its estimators must be classifiers of two classes");
        if (member.probabilities.count == 2)
            push_term(p.m, &shares, member.probabilities.at[1]);
        push_terms(p.m, &decisions, member.decision);
    }
    shares.count = shares.count == count ? count : 0;
    decisions.count = decisions.count == count ? count : 0;
    if (flag(p, "is_multilabel"))
        return (struct answer){needed(p, shares, "predict_proba"), .is_multilabel = true};
    struct terms scores = needed(p, decisions.count ? decisions : shares, "predict_proba");
    struct answer answer = {.decision = decisions, .classes = classes_of(p)};
    answer.choice = count > 1
                        ? winner(p, scores)
                        : is_less(p.m, constant(p.m, decisions.count ? 0 : 0.5), scores.at[0]);
    if (shares.count > 0)
        answer.probabilities = count > 1 ? favouring(p.m, shares_of(p.m, shares, 0), answer.choice)
                                         : both_classes(p.m, shares.at[0]);
    return answer;
}

/* A target of two classes gives one probability, as a lone classifier does. */
static struct answer multi_output(struct part p, struct table x)
{
    struct answer answer = {.is_multilabel = is_of_class(p, "MultiOutputClassifier")};
    for (size_t i = 0; i < count_members(p); i++)
        push_terms(p.m, &answer.values,
                   stacked_columns(p, member_answer(p, i, x),
                                   answer.is_multilabel ? "predict_proba" : "predict"));
    return answer;
}

const struct model_class combining_models[] = {
    {"VotingClassifier VotingRegressor", "estimators flatten_transform voting weights", voting},
    {"StackingClassifier StackingRegressor", "estimators final_estimator passthrough stack_method",
     stacking},
    {"OneVsRestClassifier", "estimator", one_against_the_rest},
    {"MultiOutputClassifier MultiOutputRegressor", "estimator", multi_output},
    {0},
};
