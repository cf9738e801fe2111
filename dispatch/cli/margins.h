/* The offsets of `predict --base-margin`. Failures are reported. */
#ifndef DISPATCH_CLI_MARGINS_H
#define DISPATCH_CLI_MARGINS_H

#include <stdbool.h>

#include "fatmodel.h"

struct margins {
    const char *path; /* NULL if there are none */
    size_t n_rows, width;
    double *values; /* release with free() */
};

bool margins_read(struct margins *margins, const fm_model *model);
/* Whether there are offsets for that many rows, and for no more if those are all. */
bool margins_cover(const struct margins *margins, size_t n_rows, bool are_all);

#endif
