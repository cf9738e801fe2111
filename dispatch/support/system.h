/* What output_file.c asks of an operating system. Each has its files in system/, which also define
 * prepare_process, available_processors, output_is_stdout and output_would_replace. */
#ifndef DISPATCH_SUPPORT_SYSTEM_H
#define DISPATCH_SUPPORT_SYSTEM_H

#include "dispatch/support/output_file.h"

/* Opens the path itself, or else a temporary file for which it calls output_remember. Sets errno.
 */
FILE *system_open_output(struct output_file *file, const char *path, enum output_kind kind);
/* Renames, in place of any file of that name. Sets errno. */
bool system_replace(const char *temporary, const char *destination);
bool system_is_named_pipe(const char *path);
/* An interrupt waits between these two. They do not nest. */
void system_hold_interrupts(void);
void system_allow_interrupts(void);

/* These are for the system's files. The first takes over `temporary`, and needs interrupts held. */
void output_remember(struct output_file *file, char *temporary);
void output_remove_pending(void);

#endif
