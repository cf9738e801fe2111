#include "pack/readers/common/labels.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Whether the float32 has a spelling that a float64 reader takes for another number, as 0.1. */
static bool has_shorter_spelling(double value)
{
    char text[32] = "";
    for (int digits = 1; digits <= FLT_DECIMAL_DIG; digits++) {
        (void)snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtof(text, NULL) == value)
            break;
    }
    return strtod(text, NULL) != value;
}

/* JSON does not say how wide a float was, but a float32 shows: 0.1 comes as 0.10000000149011612. */
static bool were_float32(json_object *list)
{
    bool shows = false;
    for (size_t i = 0; i < json_object_array_length(list); i++) {
        json_object *label = json_object_array_get_idx(list, i);
        double value = json_object_get_double(label);
        if (!json_object_is_type(label, json_type_double) ||
            (isfinite(value) && (fabs(value) > FLT_MAX || (float)value != value)))
            return false;
        shows = shows || has_shorter_spelling(value);
    }
    return shows;
}

static fm_label_kind kind_of(json_type type)
{
    switch (type) {
    case json_type_int:
        return FM_LABEL_INTEGER;
    case json_type_double:
        return FM_LABEL_FLOAT64;
    case json_type_boolean:
        return FM_LABEL_BOOLEAN;
    default:
        return FM_LABEL_TEXT;
    }
}

bool labels_from_json(const struct source *source, json_object *list, struct labels *labels)
{
    if (!json_object_is_type(list, json_type_array))
        return fail(source->error, "labels must be a list");
    size_t count = json_object_array_length(list);
    const char **texts = arena_array(source->arena, count, sizeof *texts);
    uint8_t *kinds = arena_array(source->arena, count, sizeof *kinds);
    if (!texts || !kinds)
        return fail_memory(source->error);
    *labels = (struct labels){.count = count, .text = texts, .kinds = kinds};
    for (size_t i = 0; i < count; i++) {
        json_object *label = json_object_array_get_idx(list, i);
        json_type type = json_object_get_type(label);
        const char *text = json_object_get_string(label);
        if (!text)
            return fail(source->error, "label %zu is null", i);
        if (type == json_type_boolean)
            text = json_object_get_boolean(label) ? "True" : "False";
        if (type == json_type_string && strlen(text) != (size_t)json_object_get_string_len(label))
            return fail(source->error, "label %zu holds a NUL character", i);
        kinds[i] = kind_of(type);
        if (!(texts[i] = arena_string(source->arena, text, strlen(text))))
            return fail_memory(source->error);
    }
    if (were_float32(list))
        memset(kinds, FM_LABEL_FLOAT32, count);
    return true;
}

bool number_classes(const struct source *source, int32_t n_outputs, struct labels *classes)
{
    size_t count = n_outputs == 1 ? 2 : (size_t)n_outputs;
    const char **texts = arena_array(source->arena, count, sizeof *texts);
    if (!texts)
        return fail_memory(source->error);
    for (size_t i = 0; i < count; i++)
        if (!(texts[i] = arena_format(source->arena, "%zu", i)))
            return fail_memory(source->error);
    *classes = (struct labels){.count = count, .text = texts, .kind = FM_LABEL_INTEGER};
    return true;
}

void drop_made_up_names(struct column *columns, size_t count, const char *prefix)
{
    for (size_t i = 0; i < count; i++) {
        char made_up[64];
        (void)snprintf(made_up, sizeof made_up, "%s%zu", prefix, i);
        if (columns[i].name && strcmp(columns[i].name, made_up) != 0)
            return;
    }
    for (size_t i = 0; i < count; i++)
        columns[i].name = NULL;
}
