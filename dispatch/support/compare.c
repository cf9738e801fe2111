#include "dispatch/support/compare.h"

#include <stdlib.h>
#include <string.h>

#include "fatmodel_element.h"
#include "fatmodel_error.h"

enum {
    EXPLAINED_ROWS = 8, /* enough to reach the kernel for batches */
    MOST_EXPLAINED_VALUES = 1 << 24,
    SCRATCH_ALIGNMENT = 64,
};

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

static bool explain(const fm_model *model, const double *rows, size_t n_rows, size_t step,
                    double *out, fm_error *error)
{
    size_t width = fm_n_outputs(model, FM_PREDICT_CONTRIBUTIONS), size = fm_scratch_size(model);
    void *scratch = NULL;
    fm_status status = posix_memalign(&scratch, SCRATCH_ALIGNMENT, size) ? FM_ERR_MEMORY : FM_OK;
    for (size_t row = 0; row < n_rows && status == FM_OK; row += step)
        status = fm_predict_f64(model, rows + row * fm_n_features(model), step, out + row * width,
                                FM_PREDICT_CONTRIBUTIONS, scratch, size);
    free(scratch);
    fm_set_error(error, status, "%s", fm_status_text(status));
    return status == FM_OK;
}

static bool batch_agrees(const fm_model *together, const fm_model *alone, const double *rows,
                         size_t n_rows, fm_error *error)
{
    size_t count = n_rows * fm_n_outputs(together, FM_PREDICT_CONTRIBUTIONS);
    double *values = calloc(count, 2 * sizeof *values);
    if (!values) {
        fm_set_error(error, FM_ERR_MEMORY, "out of memory");
        return false;
    }
    fm_error cause = {.size = sizeof cause};
    bool ok = explain(together, rows, n_rows, n_rows, values, &cause) &&
              explain(alone, rows, n_rows, 1, values + count, &cause) &&
              answers_agree(FM_F64, values, values + count, count * sizeof *values, 0, 0, &cause);
    free(values);
    if (!ok)
        fm_set_error(error, cause.status,
                     "contributions of a batch on %s and of its rows on %s: %s",
                     fm_variant(together), fm_variant(alone), cause.message);
    return ok;
}

bool contributions_agree(const fm_model *model, const fm_model *peer, const double *rows,
                         size_t n_rows, fm_error *error)
{
    size_t width = fm_n_outputs(model, FM_PREDICT_CONTRIBUTIONS);
    size_t most = width <= MOST_EXPLAINED_VALUES / EXPLAINED_ROWS ? EXPLAINED_ROWS : 1;
    n_rows = n_rows < most ? n_rows : most;
    return batch_agrees(model, peer, rows, n_rows, error) &&
           (model == peer || batch_agrees(peer, model, rows, n_rows, error));
}
