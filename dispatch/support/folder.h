/* A folder for results. After a failure the message names it. */
#ifndef DISPATCH_SUPPORT_FOLDER_H
#define DISPATCH_SUPPORT_FOLDER_H

#include <stdbool.h>

#include "fatmodel.h"

/* Whether the folder can be written into, or made if it is missing. This changes nothing. */
bool folder_can_be_used(const char *path, fm_error *error);
/* Like mkdir -p. */
bool folder_make(const char *path, fm_error *error);

#endif
