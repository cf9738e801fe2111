#include "dispatch/cli/npy_rows.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "dispatch/cli/cli.h"
#include "dispatch/support/npy.h"
#include "fatmodel_element.h"
#include "fatmodel_rows.h"

static bool check_rows(const struct npy_array *array, const char *name, size_t n_features)
{
    struct tensor_text found = fms_describe_tensor(array->dtype, array->rank, array->shape);
    if (array->rank != 2)
        cli_error("%s: the array is %s, but rows need two dimensions: [rows, %zu]", name,
                  found.text, n_features);
    else if ((size_t)array->shape[1] != n_features)
        cli_error("%s: the rows have %" PRId64 " columns, but the model has %zu features", name,
                  array->shape[1], n_features);
    else if (array->dtype == FM_F16 || array->dtype == FM_BF16)
        cli_error("%s: the array is %s; save rows as float32 or float64", name, found.text);
    else
        return true;
    return false;
}

static bool check_type(const fm_model *model, const char *name, fm_dtype dtype)
{
    fm_error error = {.size = sizeof error};
    for (size_t feature = 0; feature < fm_n_features(model); feature++) {
        if (fm_check_column_type(model, feature, dtype, &error) != FM_OK) {
            cli_error("%s: %s", name, error.message);
            return false;
        }
    }
    return true;
}

/* By way of float64, a large one would be rounded twice. */
static float integer_as_float32(const struct rows *rows, ptrdiff_t i)
{
    if (rows->dtype == FM_I64)
        return (float)((const int64_t *)rows->values)[i];
    if (rows->dtype == FM_U64)
        return (float)((const uint64_t *)rows->values)[i];
    return (float)fm_element_value(rows->dtype, rows->values, i);
}

/* Makes rows of integers into dense float64 rows in `numbers`. */
static void widen_integers(const fm_model *model, struct rows *rows, double *numbers)
{
    unsigned traits = fm_row_traits(model);
    ptrdiff_t width = (ptrdiff_t)fm_n_features(model);
    for (ptrdiff_t row = 0; row < (ptrdiff_t)rows->count; row++) {
        for (ptrdiff_t column = 0; column < width; column++) {
            ptrdiff_t i = row * rows->row_stride + column * rows->column_stride;
            double value = fm_element_value(rows->dtype, rows->values, i);
            bool rounds = traits & FM_TRAIT_ARRAYS_AS_FLOAT32 ||
                          (traits & (FM_TRAIT_COLUMNS_AS_FLOAT32 | FM_TRAIT_INTEGERS_AS_FLOAT32) &&
                           fabs(value) > 0x1p53);
            numbers[row * width + column] = rounds ? integer_as_float32(rows, i) : value;
        }
    }
    *rows = (struct rows){numbers, FM_F64, rows->count, width, 1, NULL};
}

static bool read_values(FILE *file, const char *name, const struct npy_array *array, size_t count)
{
    fm_error error = {.size = sizeof error};
    if (npy_read_values(file, name, array, array->data, count, &error))
        return true;
    cli_report(&error);
    return false;
}

/* array->data has room for one block, or for all rows if the file is in Fortran order. */
static bool score_blocks(FILE *file, const char *name, const struct npy_array *array,
                         double *numbers, struct scorer *scorer)
{
    ptrdiff_t n_rows = array->shape[0];
    ptrdiff_t width = array->shape[1];
    if (array->fortran_order && !read_values(file, name, array, array->count))
        return false;
    for (size_t first = 0; first < (size_t)n_rows; first += scorer->block_rows) {
        size_t left = (size_t)n_rows - first;
        size_t count = left < scorer->block_rows ? left : scorer->block_rows;
        struct rows rows = {array->data, array->dtype, count, width, 1, NULL};
        if (array->fortran_order) {
            const char *start = (char *)array->data + first * fm_dtype_size(array->dtype);
            rows = (struct rows){start, array->dtype, count, 1, n_rows, NULL};
        } else if (!read_values(file, name, array, count * (size_t)width)) {
            return false;
        }
        if (array->dtype != FM_F32 && array->dtype != FM_F64)
            widen_integers(scorer->model, &rows, numbers);
        if (!scorer_add(scorer, &rows))
            return false;
    }
    return true;
}

bool score_npy_rows(FILE *file, const char *name, struct scorer *scorer)
{
    struct npy_array array;
    fm_error error = {.size = sizeof error};
    if (!npy_read_header(file, name, &array, &error)) {
        cli_report(&error);
        return false;
    }
    size_t n_features = fm_n_features(scorer->model);
    if (!check_rows(&array, name, n_features) || !check_type(scorer->model, name, array.dtype) ||
        !scorer_start(scorer, (size_t)array.shape[0]))
        return false;

    size_t block_values = scorer->block_rows * n_features;
    size_t held_values = array.fortran_order ? array.count : block_values;
    array.data = cli_aligned(held_values * fm_dtype_size(array.dtype));
    double *numbers = malloc(block_values * sizeof *numbers);
    if (!array.data || !numbers)
        cli_error("%s: out of memory", name);
    bool done = array.data && numbers && score_blocks(file, name, &array, numbers, scorer);
    free(numbers);
    free(array.data);
    return done;
}
