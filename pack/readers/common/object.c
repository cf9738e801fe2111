#include "pack/readers/common/object.h"

#include <string.h>

#include "pack/readers/common/known.h"
#include "pack/readers/common/members.h"

/* What a prediction passes through, in the releases that check_release accepts. */
static const char predicting_methods[] =
    "predict predict_proba predict_log_proba decision_function inplace_predict _predict "
    "_base_predict _raw_predict _raw_predict_init _predict_iterations _validate_X_predict "
    "_preprocess_X _check_X _get_iteration_range _process_predict_input_data "
    "score_samples _score_samples _compute_score_samples _compute_chunked_score_samples";

bool load_object(struct source *source)
{
    return !source->object_path || (source->object = json_object_from_file(source->object_path)) ||
           fail(source->error, "--object: cannot read %s as JSON", source->object_path);
}

bool check_object(json_object *object, struct error *error)
{
    json_object *overrides = member(object, "overrides");
    for (size_t i = 0; i < list_length(overrides); i++) {
        json_object *override = json_object_array_get_idx(overrides, i);
        const char *name = member_text(override, "name");
        if (is_listed(predicting_methods, name, strlen(name)))
            return fail(error,
                        "%.60s overrides `%s`, and its Python code cannot be packed. Pack a plain "
                        "%.60s, and apply that code to its rows or answers",
                        member_text(override, "by"), name, member_text(object, "class"));
    }
    return !object || check_release(member_text(object, "library"),
                                    parse_release(member_text(object, "version")), error);
}

json_object *object_attribute(json_object *object, const char *name)
{
    return member(member(object, "attributes"), name);
}
