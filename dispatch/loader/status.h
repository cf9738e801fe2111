/* What every file of the loader needs to refuse a call. Its internal names start with fmi_, since a
 * static library shares its names with the program. */
#ifndef DISPATCH_LOADER_STATUS_H
#define DISPATCH_LOADER_STATUS_H

#include "fatmodel_error.h"

/* True if a caller's struct is long enough to hold the member. */
#define fmi_has(pointer, member)                                                                   \
    ((pointer) && (pointer)->size >= offsetof(__typeof__(*(pointer)), member) +                    \
                                         sizeof(__typeof__((pointer)->member)))

#endif
