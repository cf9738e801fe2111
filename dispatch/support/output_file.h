/* A file that appears whole or not at all. After a failure the message names the file. This is for
 * programs, not libraries: it handles the signals that end a process. */
#ifndef DISPATCH_SUPPORT_OUTPUT_FILE_H
#define DISPATCH_SUPPORT_OUTPUT_FILE_H

#include <stdbool.h>
#include <stdio.h>

#include "fatmodel.h"

struct output_file {
    const char *name; /* for messages */
    FILE *stream;
    /* Both NULL for what cannot be replaced and is written in place: a device or a pipe. */
    char *temporary, *destination;
    struct output_file *next_pending;
};

enum output_kind {
    OUTPUT_RESULTS,  /* spares a file that is write-protected */
    OUTPUT_COMPILED, /* replaces such a file, as a compiler does, and refuses a terminal */
};

/* NULL and "-" are standard output. `path` and `file` must stay in place until output_release. */
bool output_open(struct output_file *file, const char *path, enum output_kind kind,
                 fm_error *error);
/* Whether everything so far was written. */
bool output_check(const struct output_file *file, fm_error *error);
/* Puts the bytes on the disk, still under the temporary name. */
bool output_finish(struct output_file *file, fm_error *error);
/* Gives finished files their names. An interrupt waits until all have them. */
bool output_publish(struct output_file *files, size_t count, fm_error *error);
/* Always call this last; it removes what was not published. Takes a zeroed file too. */
void output_release(struct output_file *file);

/* Whether output_open would succeed, to ask before long work. This leaves nothing behind. */
bool output_can_open(const char *path, enum output_kind kind, fm_error *error);
bool output_is_stdout(const char *path);
/* Whether writing to `path` would destroy the regular file `input`. */
bool output_would_replace(const char *path, const char *input);

#endif
