/* What each program's main does first. */
#ifndef DISPATCH_SUPPORT_PROCESS_H
#define DISPATCH_SUPPORT_PROCESS_H

#include <stdbool.h>

/* Keeps the files that the program opens from taking the place of a closed standard descriptor,
 * whose use still fails. Makes a limit on file size an error like a full disk. Sets errno. */
bool prepare_process(void);

#endif
