#include "pack/readers/pipeline/part.h"

#include <string.h>

/* They steer training, or how it is run, in every class that has them. */
static const char common_parameters[] =
    "copy cv max_iter n_jobs random_state tol verbose warm_start";

/* What a subclass may replace, besides Python's special methods: no answer passes through them. */
static const char harmless_methods[] =
    "fit fit_transform fit_predict partial_fit score get_params set_params get_feature_names_out "
    "set_fit_request set_score_request set_partial_fit_request set_transform_request "
    "set_inverse_transform_request _more_tags";

json_object *attribute(struct part p, const char *name)
{
    return member(member(p.json, "attributes"), name);
}

json_object *fitted(struct part p, const char *name)
{
    if (!attribute(p, name))
        give_up(p.m, "it is not fitted: it has no `%s`", name);
    return attribute(p, name);
}

const char *text_attribute(struct part p, const char *name)
{
    return member_text(member(p.json, "attributes"), name);
}

bool attribute_is(struct part p, const char *name, const char *texts)
{
    const char *text = text_attribute(p, name);
    return is_listed(texts, text, strlen(text));
}

bool is_of_class(struct part p, const char *classes)
{
    const char *name = member_text(p.json, "class");
    return is_listed(classes, name, strlen(name));
}

bool flag(struct part p, const char *name)
{
    return json_object_get_boolean(attribute(p, name));
}

json_object *entry(json_object *list, size_t index)
{
    return index < list_length(list) ? json_object_array_get_idx(list, index) : NULL;
}

double number_in(struct maker *m, json_object *json)
{
    double value = json_object_get_boolean(json);
    if (!json_object_is_type(json, json_type_boolean) && !json_number(json, AS_DOUBLE, &value))
        give_up(m, "it holds %.60s in place of a number", json_object_to_json_string(json));
    return value;
}

double number(struct part p, const char *name)
{
    return number_in(p.m, fitted(p, name));
}

const double *numbers_in(struct maker *m, json_object *list, size_t count)
{
    if (list_length(list) != count)
        give_up(m, "it was fitted for other columns: a list has %zu numbers, not %zu",
                list_length(list), count);
    double *values = NEW(m, count, double);
    for (size_t i = 0; i < count; i++)
        values[i] = number_in(m, entry(list, i));
    return values;
}

const double *numbers(struct part p, const char *name, size_t count)
{
    return numbers_in(p.m, fitted(p, name), count);
}

size_t position_in(struct maker *m, json_object *json, size_t limit)
{
    double position = number_in(m, json);
    if (!(position >= 0 && position < (double)limit))
        give_up(m, "it was fitted for other columns: position %g is not below %zu", position,
                limit);
    return (size_t)position;
}

struct part part_within(struct part p, const char *name, json_object *json)
{
    p.path =
        must_have(p.m, arena_format(p.m->arena, "%s%s%.80s", p.path, *p.path ? " > " : "", name));
    p.json = json;
    return p;
}

struct part part_at(struct part p, const char *attribute_name)
{
    return part_within(p, attribute_name, fitted(p, attribute_name));
}

const char *enter_part(struct part p)
{
    const char *before = p.m->place;
    p.m->place = *p.path ? must_have(p.m, arena_format(p.m->arena, "step '%s' (%.80s)", p.path,
                                                       member_text(p.json, "name")))
                         : "";
    if (*member_text(p.json, "fault"))
        give_up(p.m, "%s", member_text(p.json, "fault"));
    return before;
}

void check_part(struct part p, const char *parameters)
{
    const char *known =
        must_have(p.m, arena_format(p.m->arena, "%s %s", common_parameters, parameters));
    insist(p.m, check_names(member(p.json, "parameters"), known, "parameter", p.m->error));
    json_object *overrides = member(p.json, "overrides");
    for (size_t i = 0; i < list_length(overrides); i++) {
        const char *name = member_text(entry(overrides, i), "name");
        if (strncmp(name, "__", 2) != 0 && !is_listed(harmless_methods, name, strlen(name)))
            give_up(
                p.m,
                "%.60s overrides `%.60s`, and its Python code cannot be packed. Use a plain %.60s",
                member_text(entry(overrides, i), "by"), name, member_text(p.json, "class"));
    }
}
