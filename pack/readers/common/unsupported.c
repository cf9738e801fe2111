#include "pack/readers/common/unsupported.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void unsupported_add(struct unsupported *list, const char *format, ...)
{
    char name[120], entry[sizeof name + 3];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    (void)snprintf(entry, sizeof entry, ", %s,", name);
    if (strstr(list->names, entry))
        return;
    size_t at = list->count++ ? strlen(list->names) - 1 : 0;
    (void)snprintf(list->names + at, sizeof list->names - at, "%s", entry);
}

void unsupported_report(const struct unsupported *list, struct error *error)
{
    if (list->count < 2)
        return;
    struct error first = *error;
    error_set(error, "%s. The model's unsupported ops are %.*s", first.message,
              (int)strlen(list->names) - 3, list->names + 2);
    if (strlen(error->message) == sizeof error->message - 1)
        memset(error->message + sizeof error->message - 4, '.', 3);
}
