#include "dispatch/support/compare.h"

#include <string.h>

#include "fatmodel_element.h"
#include "fatmodel_error.h"

bool answers_agree(fm_dtype dtype, const void *got, const void *want, size_t bytes, double rtol,
                   double atol, fm_error *error)
{
    size_t size = fm_dtype_size(dtype), n_wrong = 0;
    ptrdiff_t first = 0;
    for (size_t at = 0; at < bytes; at += size) {
        ptrdiff_t i = (ptrdiff_t)(at / size);
        bool agrees = memcmp((const char *)got + at, (const char *)want + at, size) == 0 ||
                      (fm_dtype_is_float(dtype) &&
                       fm_floats_agree(fm_element_value(dtype, got, i),
                                       fm_element_value(dtype, want, i), rtol, atol));
        if (!agrees && !n_wrong++)
            first = i;
    }
    int digits = size == 8 ? 17 : 10; /* enough to tell any two floats apart */
    if (n_wrong)
        fm_set_error(error, FM_ERR_DAMAGED,
                     "%zu of %zu values differ; value %td is %.*g, expected %.*g", n_wrong,
                     bytes / size, first, digits, fm_element_value(dtype, got, first), digits,
                     fm_element_value(dtype, want, first));
    return !n_wrong;
}
