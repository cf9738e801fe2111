/* Finds the code for an object's class. */
#include <string.h>

#include "pack/readers/pipeline/steps.h"

static const struct step_class *find_step(struct part p)
{
    static const struct step_class *const lists[] = {composing_steps, scaling_steps, encoding_steps,
                                                     curving_steps, mixing_steps};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        for (const struct step_class *known = lists[i]; known->classes; known++) {
            if (is_of_class(p, known->classes)) {
                check_part(p, known->parameters);
                return known;
            }
        }
    }
    give_up(p.m, "this transformer is not supported; docs/pipelines.md lists those that are. Apply "
                 "it to the rows yourself, and pack the steps after it");
}

static bool passes_through(struct part p)
{
    return !p.json || (json_object_is_type(p.json, json_type_string) &&
                       strcmp(json_object_get_string(p.json), "passthrough") == 0);
}

struct table transform_with(struct part p, struct table x)
{
    if (passes_through(p))
        return x;
    const char *outer = enter_part(p);
    struct table y = find_step(p)->transform(p, x);
    p.m->place = outer;
    return y;
}

struct table invert_with(struct part p, struct table y)
{
    if (passes_through(p))
        return y;
    const char *outer = enter_part(p);
    const struct step_class *known = find_step(p);
    if (!known->inverse)
        give_up(p.m, "its inverse_transform is not supported. Pack `regressor_`, and apply that to "
                     "its answers");
    struct table x = known->inverse(p, y);
    p.m->place = outer;
    return x;
}

static const struct model_class *find_model(struct part p)
{
    static const struct model_class *const lists[] = {linear_models, wrapping_models,
                                                      combining_models};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        for (const struct model_class *known = lists[i]; known->classes; known++) {
            if (is_of_class(p, known->classes)) {
                check_part(p, known->parameters);
                return known;
            }
        }
    }
    give_up(p.m, "this is not a predictor that fatmodel supports; docs/pipelines.md lists them. "
                 "Others may pack once skl2onnx has converted them");
}

void check_model(struct part p)
{
    find_model(p);
}

struct answer predict_with(struct part p, struct table x)
{
    const char *outer = enter_part(p);
    struct answer answer;
    if (is_of_class(p, "IsolationForest"))
        answer = isolation_answer(p, x);
    else
        answer = is_forest_part(p) ? forest_answer(p, x) : find_model(p)->predict(p, x);
    p.m->place = outer;
    return answer;
}
