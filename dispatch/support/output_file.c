#include "dispatch/support/output_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "dispatch/support/system.h"
#include "fatmodel_error.h"

enum { MAX_NAME_SHOWN = 400 }; /* so that an fm_error has room for the cause */

/* Temporary files to remove if the user interrupts. */
static struct output_file *volatile pending;

void output_remove_pending(void)
{
    for (const struct output_file *file = pending; file; file = file->next_pending)
        unlink(file->temporary);
}

void output_remember(struct output_file *file, char *temporary)
{
    file->temporary = temporary;
    file->next_pending = pending;
    pending = file;
}

static void forget_pending(struct output_file *file)
{
    struct output_file *volatile *link = &pending;
    while (*link && *link != file)
        link = &(*link)->next_pending;
    if (*link)
        *link = file->next_pending;
    free(file->temporary);
    file->temporary = NULL;
}

static bool refuse_because(const struct output_file *file, const char *cause, fm_error *error)
{
    size_t length = strlen(file->name), cut = length > MAX_NAME_SHOWN ? length - MAX_NAME_SHOWN : 0;
    fm_set_error(error, FM_ERR_IO, "cannot write %s%s: %s", cut ? "..." : "", file->name + cut,
                 cause);
    return false;
}

static bool refuse(const struct output_file *file, fm_error *error)
{
    return refuse_because(file, strerror(errno), error);
}

bool output_open(struct output_file *file, const char *path, enum output_kind kind, fm_error *error)
{
    if (!path)
        path = "-";
    *file = (struct output_file){.name = strcmp(path, "-") == 0 ? "standard output" : path};
    file->stream = system_open_output(file, path, kind);
    if (!file->stream)
        return refuse(file, error);
    if (kind == OUTPUT_COMPILED && isatty(fileno(file->stream)))
        return refuse_because(file, "it is a terminal; send the bytes to a file or a pipe", error);
    return true;
}

bool output_check(const struct output_file *file, fm_error *error)
{
    return !ferror(file->stream) || refuse(file, error);
}

bool output_finish(struct output_file *file, fm_error *error)
{
    if (!output_check(file, error))
        return false;
    if (fflush(file->stream) != 0 || (file->temporary && fsync(fileno(file->stream)) != 0))
        return refuse(file, error);
    FILE *stream = file->stream;
    file->stream = NULL;
    return fclose(stream) == 0 || refuse(file, error);
}

bool output_publish(struct output_file *files, size_t count, fm_error *error)
{
    system_hold_interrupts();
    bool named = true;
    for (struct output_file *file = files; named && file < files + count; file++) {
        named = !file->temporary || system_replace(file->temporary, file->destination) ||
                refuse(file, error);
        if (named)
            forget_pending(file);
    }
    system_allow_interrupts();
    return named;
}

void output_release(struct output_file *file)
{
    if (file->stream)
        fclose(file->stream);
    if (file->temporary)
        unlink(file->temporary);
    system_hold_interrupts();
    forget_pending(file);
    system_allow_interrupts();
    free(file->destination);
    *file = (struct output_file){0};
}

bool output_can_open(const char *path, enum output_kind kind, fm_error *error)
{
    struct output_file file = {.name = path};
    /* Opening a named pipe would wait for its reader, and closing it would send that away. */
    if (system_is_named_pipe(path))
        return access(path, W_OK) == 0 || refuse(&file, error);
    bool opened = output_open(&file, path, kind, error);
    output_release(&file);
    return opened;
}
