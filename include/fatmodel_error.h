/* The one way to fill an fm_error. It is a header so that the loader, which links nothing else,
 * and its clients can share it. */
#ifndef FATMODEL_ERROR_H
#define FATMODEL_ERROR_H

#include <stdarg.h>
#include <stdio.h>

#include "fatmodel.h"

/* Writes no byte past error->size. A size of 0 stands for the whole struct, which is what the
 * first release took it for. `error` may be NULL. */
__attribute__((format(printf, 3, 4), cold, unused)) static void
fm_set_error(fm_error *error, fm_status status, const char *format, ...)
{
    if (!error)
        return;
    const size_t message_at = offsetof(fm_error, message);
    size_t size = error->size && error->size < sizeof *error ? error->size : sizeof *error;
    if (size < message_at)
        return;
    error->status = status;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(error->message, size - message_at, format, arguments);
    va_end(arguments);
}

/* Macros, so that the compiler sees the status in `return fm_fail(...)`. */
#define fm_fail(error, status, ...) (fm_set_error(error, status, __VA_ARGS__), status)
#define fm_fail_memory(error) fm_fail(error, FM_ERR_MEMORY, "out of memory")

#endif
