#include "pack/base/names.h"

#include <stdio.h>
#include <string.h>

#include "dispatch/support/spelling.h"

enum { MAX_SUGGESTIONS = 4 };

bool names_add(struct names *names, const char *name, struct arena *arena)
{
    names->at = arena_grow(arena, names->at, names->count, &names->capacity, sizeof *names->at);
    if (names->at)
        names->at[names->count++] = name;
    return names->at;
}

const char *names_find(const struct names *names, const char *name, const char *what,
                       const char *advice, struct error *error)
{
    for (size_t i = 0; i < names->count; i++)
        if (!strcasecmp(names->at[i], name))
            return names->at[i];
    char list[MAX_SUGGESTIONS * 64];
    size_t used = 0, count = 0, most_typos = MAX_TYPOS + strlen(name) / 4;
    for (size_t allowed = 0; allowed <= most_typos && allowed < MAX_NAME / 2 && !count; allowed++)
        for (size_t i = 0; i < names->count && count < MAX_SUGGESTIONS; i++)
            if (typos(name, names->at[i]) == allowed)
                used += (size_t)snprintf(list + used, sizeof list - used, "%s%.60s",
                                         count++ ? ", " : "", names->at[i]);
    if (count)
        error_set(error, "unknown %s '%s'; did you mean %s?", what, name, list);
    else
        error_set(error, "unknown %s '%s'; %s", what, name, advice);
    return NULL;
}
