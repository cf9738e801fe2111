#include "pack/readers/common/members.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

json_object *member(json_object *object, const char *key)
{
    return json_object_object_get(object, key);
}

const char *member_text(json_object *object, const char *key)
{
    json_object *value = member(object, key);
    return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : "";
}

size_t list_length(json_object *list)
{
    return json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;
}

json_object *member_of_type(json_object *object, const char *key, json_type type,
                            struct error *error)
{
    json_object *value = member(object, key);
    if (json_object_is_type(value, type))
        return value;
    if (value)
        error_set(error, "`%s` must be of type %s, not %s", key, json_type_to_name(type),
                  json_type_to_name(json_object_get_type(value)));
    else
        error_set(error, "`%s` is missing", key);
    return NULL;
}

bool member_integer(json_object *object, const char *key, int64_t low, int64_t high, int64_t *value,
                    struct error *error)
{
    const char *text = json_object_get_string(member(object, key));
    if (!text)
        return fail(error, "`%s` is missing", key);
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    if (end != text && strcmp(end, ".0") == 0)
        end += 2;
    if (end == text || *end || errno || *value < low || *value > high)
        return fail(error, "`%s` is %.60s, not a whole number from %lld to %lld", key, text,
                    (long long)low, (long long)high);
    return true;
}

bool optional_integer(json_object *object, const char *key, int64_t low, int64_t high,
                      int64_t *value, struct error *error)
{
    return !member(object, key) || member_integer(object, key, low, high, value, error);
}

bool json_number(json_object *json, enum precision precision, double *value)
{
    if (json_object_is_type(json, json_type_int)) {
        int64_t whole = json_object_get_int64(json);
        *value = precision == AS_FLOAT ? (float)whole : (double)whole;
        return whole != INT64_MIN && whole != INT64_MAX; /* json-c's marks of overflow */
    }
    if (!json_object_is_type(json, json_type_double))
        return false;
    *value = json_object_get_double(json);
    if (precision == AS_DOUBLE)
        return true;
    /* Going by way of a double rounds twice, which matters if that lands between two floats. */
    float rounded = (float)*value, mirrored = (float)(2 * *value - rounded);
    const char *digits = json_object_get_userdata(json);
    bool is_tie = rounded != *value && (double)rounded + mirrored == 2 * *value;
    *value = digits && is_tie ? strtof(digits, NULL) : rounded;
    return true;
}

static void *allocate_for_list(struct list_reader from, const char *key, size_t count, size_t size)
{
    json_object *list = member_of_type(from.object, key, json_type_array, from.error);
    if (!list)
        return NULL;
    if (list_length(list) != count) {
        error_set(from.error, "`%s` has %zu entries, not %zu", key, list_length(list), count);
        return NULL;
    }
    void *values = arena_array(from.arena, list_length(list), size);
    if (!values)
        (void)fail_memory(from.error);
    return values;
}

static void *reject_entry(struct list_reader from, const char *key, size_t index, const char *kind)
{
    json_object *entry = json_object_array_get_idx(member(from.object, key), index);
    error_set(from.error, "entry %zu of `%s` is %.60s, not a %s", index, key,
              json_object_to_json_string(entry), kind);
    return NULL;
}

static bool is_whole(json_object *json)
{
    json_type type = json_object_get_type(json);
    if (type != json_type_double)
        return type == json_type_int || type == json_type_boolean;
    return fmod(json_object_get_double(json), 1) == 0;
}

int32_t *member_integers(struct list_reader from, const char *key, size_t count)
{
    int32_t *values = allocate_for_list(from, key, count, sizeof *values);
    json_object *list = member(from.object, key);
    for (size_t i = 0, length = list_length(list); values && i < length; i++) {
        json_object *entry = json_object_array_get_idx(list, i);
        if (!is_whole(entry))
            return reject_entry(from, key, i, "whole number");
        values[i] = json_object_get_int(entry);
    }
    return values;
}

double *member_numbers(struct list_reader from, const char *key, size_t count,
                       enum precision precision)
{
    double *values = allocate_for_list(from, key, count, sizeof *values);
    json_object *list = member(from.object, key);
    for (size_t i = 0, length = list_length(list); values && i < length; i++) {
        json_object *entry = json_object_array_get_idx(list, i);
        if (!entry && precision == AS_FLOAT)
            values[i] = NAN; /* as jq and JavaScript rewrite the NaN in XGBoost's files */
        else if (!json_number(entry, precision, &values[i]))
            return reject_entry(from, key, i, "number");
    }
    return values;
}

bool optional_numbers(struct list_reader from, const char *key, size_t count,
                      enum precision precision, double **numbers)
{
    return list_length(member(from.object, key)) == 0 ||
           (*numbers = member_numbers(from, key, count, precision));
}
