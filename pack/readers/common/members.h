/* Checked access to the members of json-c objects. Errors name the member. */
#ifndef PACK_READERS_COMMON_MEMBERS_H
#define PACK_READERS_COMMON_MEMBERS_H

#include <json-c/json.h>
#include <stdint.h>

#include "pack/base/arena.h"
#include "pack/base/error.h"

/* These take anything, NULL too, and give NULL, "" or 0 for what is not there. */
json_object *member(json_object *object, const char *key);
const char *member_text(json_object *object, const char *key);
size_t list_length(json_object *list);

/* NULL after an error. */
json_object *member_of_type(json_object *object, const char *key, json_type type,
                            struct error *error);

/* A whole number, which may be written as a string. */
bool member_integer(json_object *object, const char *key, int64_t low, int64_t high, int64_t *value,
                    struct error *error);
/* The same, but an absent member leaves *value as it is. */
bool optional_integer(json_object *object, const char *key, int64_t low, int64_t high,
                      int64_t *value, struct error *error);

enum precision { AS_DOUBLE, AS_FLOAT };

bool json_number(json_object *json, enum precision precision, double *value);

struct list_reader {
    json_object *object;
    struct arena *arena;
    struct error *error;
};

/* Lists of `count` entries, or NULL after an error. Booleans are integers, and an integer that
 * does not fit becomes the nearest that does. */
int32_t *member_integers(struct list_reader from, const char *key, size_t count);
double *member_numbers(struct list_reader from, const char *key, size_t count,
                       enum precision precision);

/* The same for a list that may be absent or empty, which leaves *numbers as it is. */
bool optional_numbers(struct list_reader from, const char *key, size_t count,
                      enum precision precision, double **numbers);

#endif
