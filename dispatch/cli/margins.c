#include "dispatch/cli/margins.h"

#include <stdlib.h>

#include "dispatch/cli/cli.h"
#include "dispatch/support/npy.h"
#include "fatmodel_element.h"

static bool take_values(struct margins *margins, const struct npy_array *array)
{
    size_t width = array->rank == 1 ? 1 : array->rank == 2 ? (size_t)array->shape[1] : 0;
    if (width != margins->width || array->dtype == FM_F16 || array->dtype == FM_BF16) {
        cli_error("%s: the array is %s, but the model's base margins are f32 or f64 [rows, %zu]",
                  margins->path, fms_describe_tensor(array->dtype, array->rank, array->shape).text,
                  margins->width);
        return false;
    }
    margins->n_rows = (size_t)array->shape[0];
    if (!(margins->values = calloc(array->count + 1, sizeof *margins->values))) {
        cli_error("%s: out of memory", margins->path);
        return false;
    }
    for (size_t i = 0; i < array->count; i++)
        margins->values[i] = fm_element_value(array->dtype, array->data, (ptrdiff_t)i);
    return true;
}

bool margins_read(struct margins *margins, const fm_model *model)
{
    if (!margins->path)
        return true;
    if (!(fm_traits(model) & FM_TRAIT_BASE_MARGIN)) {
        cli_error(
            "--base-margin: %s",
            cli_error_bound(model)
                ? "with a tolerance, only a boosted forest that adds in float64 takes margins; "
                  "pack it without one"
                : "the model is not a boosted forest, or an earlier fatmodel packed it and it "
                  "must be packed again");
        return false;
    }
    struct npy_array array;
    fm_error error = {.size = sizeof error};
    if (!npy_read(margins->path, &array, &error)) {
        cli_report(&error);
        return false;
    }
    margins->width = fm_n_outputs(model, FM_PREDICT_RAW);
    bool ok = take_values(margins, &array);
    free(array.data);
    return ok;
}

bool margins_cover(const struct margins *margins, size_t n_rows, bool are_all)
{
    if (!margins->path || n_rows == margins->n_rows || (n_rows < margins->n_rows && !are_all))
        return true;
    cli_error("%s: it has base margins for %zu rows, but there are %s%zu", margins->path,
              margins->n_rows, are_all ? "" : "at least ", n_rows);
    return false;
}
