/* Holds a model's answers against a check's, for the packer and for `verify` alike. */
#ifndef DISPATCH_SUPPORT_COMPARE_H
#define DISPATCH_SUPPORT_COMPARE_H

#include <stdbool.h>

#include "fatmodel.h"

/* Two arrays of `bytes` bytes, aligned to their type. Integers must be equal, and floats agree as
 * fm_floats_agree has it. If they do not, the message gives the first difference. */
bool answers_agree(fm_dtype dtype, const void *got, const void *want, size_t bytes, double rtol,
                   double atol, fm_error *error);

/* No contributions are stored, so they are held against each other: on the first few of `rows`,
 * what either model gives in a batch, the other must give row by row, with another kernel. The
 * models are variants of one archive that has contributions, and may be the same. */
bool contributions_agree(const fm_model *model, const fm_model *peer, const double *rows,
                         size_t n_rows, fm_error *error);

#endif
