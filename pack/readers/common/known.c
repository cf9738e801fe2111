#include "pack/readers/common/known.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pack/readers/common/members.h"

enum { MAX_QUOTED_LENGTH = 60, RELEASE_BASE = RELEASE(0, 1, 0) };

/* tests/suites/newest_requirements.txt and docs/forests.md name the same releases. */
static const struct library {
    const char *module, *name;
    int major, minor;
} libraries[] = {
    {"lightgbm", "LightGBM", 4, 7},
    {"xgboost", "XGBoost", 3, 4},
    {"catboost", "CatBoost", 1, 2},
    {"sklearn", "scikit-learn", 1, 10},
};

bool is_listed(const char *list, const char *name, size_t length)
{
    for (size_t size; *list; list += size + (list[size] == ' ')) {
        size = strcspn(list, " ");
        if (size == length && memcmp(list, name, length) == 0)
            return true;
    }
    return false;
}

bool refuse_unknown(const char *kind, const char *name, size_t length, struct error *error)
{
    return fail(error,
                "the %s `%.*s` is unknown, and may change the answers. If a newer release of the "
                "library wrote it, use a newer fatmodel",
                kind, length < MAX_QUOTED_LENGTH ? (int)length : MAX_QUOTED_LENGTH, name);
}

static bool is_empty(json_object *value)
{
    if (json_object_is_type(value, json_type_object))
        return json_object_object_length(value) == 0;
    return !value || (json_object_is_type(value, json_type_array) && list_length(value) == 0);
}

bool check_keys(json_object *object, const char *known, struct error *error)
{
    if (!json_object_is_type(object, json_type_object))
        return true;
    struct json_object_iter entry;
    json_object_object_foreachC(object, entry)
    {
        if (!is_listed(known, entry.key, strlen(entry.key)) && !is_empty(entry.val))
            return refuse_unknown("key", entry.key, strlen(entry.key), error);
    }
    return true;
}

bool check_names(json_object *names, const char *known, const char *kind, struct error *error)
{
    for (size_t i = 0; i < list_length(names); i++) {
        const char *name = json_object_get_string(json_object_array_get_idx(names, i));
        if (name && !is_listed(known, name, strlen(name)))
            return refuse_unknown(kind, name, strlen(name), error);
    }
    return true;
}

int parse_release(const char *text)
{
    int release = 0;
    for (int i = 0; text && i < 3; i++) {
        char *end;
        unsigned long part = strtoul(text + strspn(text, "[,.\" "), &end, 10);
        release = release * RELEASE_BASE + (part < RELEASE_BASE ? (int)part : RELEASE_BASE - 1);
        text = end;
    }
    return release;
}

void note_release(struct metadata *metadata, int release)
{
    char text[40];
    (void)snprintf(text, sizeof text, "%d.%d.%d", release / RELEASE(1, 0, 0),
                   release / RELEASE_BASE % RELEASE_BASE, release % RELEASE_BASE);
    if (release)
        metadata_set(metadata, "library_version", text);
}

bool check_release(const char *module, int release, struct error *error)
{
    for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++) {
        const struct library *newest = &libraries[i];
        if (strcmp(module, newest->module) != 0)
            continue;
        return release < RELEASE(newest->major, newest->minor + 1, 0) ||
               fail(error,
                    "%s %d.%d is newer than %d.%d, the last release that this fatmodel knows, and "
                    "may predict differently. Use a newer fatmodel, or train with %d.%d",
                    newest->name, release / RELEASE(1, 0, 0), release / RELEASE_BASE % RELEASE_BASE,
                    newest->major, newest->minor, newest->major, newest->minor);
    }
    return fail(error, "the library \"%.60s\" is unknown", module);
}
