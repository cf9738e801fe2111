#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pack/readers/common/known.h"
#include "pack/readers/common/labels.h"
#include "pack/readers/common/members.h"
#include "pack/readers/xgboost/parts.h"

enum task { REGRESSES, GIVES_CLASS, GIVES_PROBABILITIES };

static const struct objective {
    const char *name;
    enum transform_kind transform;
    enum task task;
} objectives[] = {
    {"reg:squarederror", TRANSFORM_NONE, REGRESSES},
    {"reg:linear", TRANSFORM_NONE, REGRESSES},
    {"reg:squaredlogerror", TRANSFORM_NONE, REGRESSES},
    {"reg:pseudohubererror", TRANSFORM_NONE, REGRESSES},
    {"reg:absoluteerror", TRANSFORM_NONE, REGRESSES},
    {"rank:pairwise", TRANSFORM_NONE, REGRESSES},
    {"rank:ndcg", TRANSFORM_NONE, REGRESSES},
    {"rank:map", TRANSFORM_NONE, REGRESSES},
    {"binary:logitraw", TRANSFORM_NONE, REGRESSES},
    {"reg:logistic", TRANSFORM_CAPPED_SIGMOID, REGRESSES},
    {"binary:logistic", TRANSFORM_CAPPED_SIGMOID, GIVES_PROBABILITIES},
    {"count:poisson", TRANSFORM_EXP, REGRESSES},
    {"reg:gamma", TRANSFORM_EXP, REGRESSES},
    {"reg:tweedie", TRANSFORM_EXP, REGRESSES},
    {"survival:cox", TRANSFORM_EXP, REGRESSES},
    {"survival:aft", TRANSFORM_EXP, REGRESSES},
    {"binary:hinge", TRANSFORM_STEP, GIVES_CLASS},
    {"multi:softprob", TRANSFORM_SOFTMAX, GIVES_PROBABILITIES},
    {"multi:softmax", TRANSFORM_ARGMAX, GIVES_CLASS},
    {"reg:quantileerror", TRANSFORM_SORT, REGRESSES},
    {"reg:expectileerror", TRANSFORM_RISING, REGRESSES},
};

static const float epsilon = 1e-6F;

/* One number for every output, or a list of them in brackets. */
static bool parse_base_score(const char *text, int32_t n_outputs, double *scores)
{
    bool is_list = *text == '[';
    int32_t count = 0;
    text += is_list;
    do {
        char *end;
        if (count == n_outputs)
            return false;
        scores[count++] = strtof(text, &end);
        if (end == text)
            return false;
        text = end;
    } while (is_list && *text == ',' && *++text);
    for (int32_t i = 1; count == 1 && i < n_outputs; i++)
        scores[i] = scores[0];
    return (count == 1 || count == n_outputs) && strcmp(text, is_list ? "]" : "") == 0;
}

/* The base score is a prediction, so the transform is undone. The C library's float functions are
 * used because XGBoost uses them: raw scores then agree to the bit. */
static float base_margin(enum transform_kind transform, const double *scores, int32_t output)
{
    float score = (float)scores[output];
    if (transform == TRANSFORM_EXP)
        return logf(score);
    if (transform == TRANSFORM_CAPPED_SIGMOID)
        return -logf(1 / fminf(fmaxf(score, epsilon), 1 - epsilon) - 1);
    if (transform != TRANSFORM_RISING || output == 0)
        return score;
    float rise = fmaxf(score - (float)scores[output - 1] - epsilon, epsilon);
    return rise + logf(-expm1f(-rise));
}

static bool read_base_margin(const struct source *source, json_object *parameters,
                             enum transform_kind link, struct forest *forest)
{
    json_object *text = member_of_type(parameters, "base_score", json_type_string, source->error);
    if (!text)
        return false;
    double *margins = arena_array(source->arena, (size_t)forest->n_outputs, sizeof *margins);
    if (!margins)
        return fail_memory(source->error);
    if (!parse_base_score(json_object_get_string(text), forest->n_outputs, margins))
        return fail(source->error, "`base_score` is \"%.60s\", not a number or a list of %d",
                    json_object_get_string(text), forest->n_outputs);
    for (int32_t i = forest->n_outputs; i-- > 0;)
        margins[i] = base_margin(link, margins, i);
    forest->initial = margins;
    return true;
}

bool xgboost_read_objective(const struct source *source, json_object *learner, int release,
                            struct forest *forest)
{
    const char *name = member_text(member(learner, "objective"), "name");
    const struct objective *objective = NULL;
    for (size_t i = 0; i < sizeof objectives / sizeof *objectives; i++)
        if (strcmp(name, objectives[i].name) == 0)
            objective = &objectives[i];
    if (!objective)
        return fail(
            source->error,
            "unknown objective \"%.60s\". To pack the margins, save the model with objective "
            "reg:squarederror and its base_score as a margin",
            name);
    struct signature *signature = &forest->signature;
    forest->transform = objective->transform;
    signature->objective = objective->name;
    signature->gives_probabilities = objective->task == GIVES_PROBABILITIES;
    if (objective->task == GIVES_CLASS)
        signature->row_traits |= FM_TRAIT_PREDICTS_CLASS;
    if (forest->n_outputs > 1 && strncmp(objective->name, "binary:", 7) == 0)
        signature->row_traits |= FM_TRAIT_MULTILABEL;
    /* A file that states no release gets the newest one's answers. */
    enum transform_kind link = objective->transform;
    if (release && release < RELEASE(3, 4, 0) && link == TRANSFORM_SORT)
        forest->transform = TRANSFORM_NONE;
    if (release && release < RELEASE(1, 3, 1) && strcmp(name, "binary:logitraw") == 0)
        link = TRANSFORM_CAPPED_SIGMOID;
    return read_base_margin(source, member(learner, "learner_model_param"), link, forest) &&
           (objective->task == REGRESSES ||
            number_classes(source, forest->n_outputs, &signature->classes));
}
