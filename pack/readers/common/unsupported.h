/* Gathers the ops that a reader lacks, so that one refusal can name them all. */
#ifndef PACK_READERS_COMMON_UNSUPPORTED_H
#define PACK_READERS_COMMON_UNSUPPORTED_H

#include "pack/base/error.h"

/* Zeroed, it is empty. */
struct unsupported {
    char names[sizeof(struct error)]; /* each between ", " and "," */
    size_t count;
};

/* Adds a name, unless it is there or a message has no room for it. */
void unsupported_add(struct unsupported *list, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Appends the list to the refusal of its first op, if it has more than that one. */
void unsupported_report(const struct unsupported *list, struct error *error);

#endif
