#ifndef PACK_BASE_PROGRESS_H
#define PACK_BASE_PROGRESS_H

#include <stdio.h>

/* Replaces the terminal's line, and leaves the cursor at its start so that a message overwrites
 * it. `terminal` may be NULL. */
#define show_progress(terminal, ...)                                                               \
    ((terminal) ? (void)(fputs("\033[K", terminal), fprintf(terminal, __VA_ARGS__),                \
                         fputc('\r', terminal))                                                    \
                : (void)0)
#define clear_progress(terminal) show_progress(terminal, "%s", "")

/* A remark that is no error. `notes` may be NULL. */
#define show_note(notes, ...)                                                                      \
    ((notes) ? (void)(fputs("fatmodel: ", notes), fprintf(notes, __VA_ARGS__), fputc('\n', notes)) \
             : (void)0)

#endif
