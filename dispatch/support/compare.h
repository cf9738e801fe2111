/* Holds a model's answers against a check's, for the packer and for `verify` alike. */
#ifndef DISPATCH_SUPPORT_COMPARE_H
#define DISPATCH_SUPPORT_COMPARE_H

#include <stdbool.h>

#include "fatmodel.h"

/* Two arrays of `bytes` bytes, aligned to their type. Integers must be equal, and floats agree as
 * fm_floats_agree has it. If they do not, the message gives the first difference. */
bool answers_agree(fm_dtype dtype, const void *got, const void *want, size_t bytes, double rtol,
                   double atol, fm_error *error);

#endif
