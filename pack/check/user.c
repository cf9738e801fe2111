#include "pack/check/user.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "dispatch/support/npy.h"
#include "fatmodel_element.h"

/* A model with one input or output may leave the number out. */
static const char *in_folder(const char *folder, const char *stem, size_t index, size_t count,
                             struct arena *arena)
{
    const char *plain = arena_format(arena, "%s/%s.npy", folder, stem);
    if (count == 1 && plain && !access(plain, F_OK))
        return plain;
    return arena_format(arena, "%s/%s_%zu.npy", folder, stem, index);
}

static bool list_paths(const char *files, const struct signature *signature, struct arena *arena,
                       const char **paths, struct error *error)
{
    size_t n_inputs = signature->n_inputs, n_outputs = signature->n_outputs, count = 0;
    struct stat status;
    if (!stat(files, &status) && S_ISDIR(status.st_mode)) {
        for (size_t i = 0; i < n_inputs; i++)
            paths[i] = in_folder(files, "input", i, n_inputs, arena);
        for (size_t i = 0; i < n_outputs; i++)
            paths[n_inputs + i] = in_folder(files, "expected", i, n_outputs, arena);
        return true;
    }
    for (char *rest = arena_string(arena, files, strlen(files)); rest; count++) {
        const char *path = strsep(&rest, ",");
        if (count < n_inputs + n_outputs)
            paths[count] = path;
    }
    return count == n_inputs + n_outputs ||
           fail(error,
                "'%s' is neither a folder nor a list of %zu files (the model's %zu inputs, "
                "then its %zu outputs)",
                files, n_inputs + n_outputs, n_inputs, n_outputs);
}

/* Sizes of 1 are passed over: libraries differ on whether one value a row is (n,) or (n, 1). */
static bool has_shape(const struct npy_array *array, const struct tensor_spec *spec, size_t batch)
{
    size_t at = 0;
    for (size_t axis = 0; axis < spec->rank; axis++) {
        int64_t size = fms_axis_size(spec->shape[axis], batch);
        if (size == 1)
            continue;
        while (at < array->rank && array->shape[at] == 1)
            at++;
        if (at == array->rank || array->shape[at++] != size)
            return false;
    }
    return array->count == tensor_spec_count(spec, batch);
}

static void *converted(const struct npy_array *array, fm_dtype dtype, struct arena *arena)
{
    if (array->dtype == dtype)
        return arena_copy(arena, array->data, array->count, fm_dtype_size(dtype));
    void *values = arena_array(arena, array->count, fm_dtype_size(dtype));
    for (size_t i = 0; values && i < array->count; i++) {
        double value = fm_element_value(array->dtype, array->data, (ptrdiff_t)i);
        if (dtype == FM_F32)
            ((float *)values)[i] = (float)value;
        else
            ((double *)values)[i] = value;
    }
    return values;
}

/* *batch is 0 until a tensor has shown it. An input is converted only where that is exact. */
static bool read_tensor(const char *path, const struct tensor_spec *spec, bool is_input,
                        size_t *batch, struct arena *arena, struct bytes *values,
                        struct error *error)
{
    struct npy_array array;
    fm_error cause = {.size = sizeof cause};
    if (!path)
        return fail_memory(error);
    if (!npy_read(path, &array, &cause))
        return fail(error, "%s", cause.message);
    if (!*batch && spec->rank && spec->shape[0] == FM_BATCH && array.rank)
        *batch = (size_t)array.shape[0];
    bool converts = spec->dtype == FM_F64 || (spec->dtype == FM_F32 && !is_input);
    bool fits =
        (array.dtype == spec->dtype || converts) && has_shape(&array, spec, *batch ? *batch : 1);
    if (fits)
        *values = (struct bytes){converted(&array, spec->dtype, arena),
                                 array.count * fm_dtype_size(spec->dtype)};
    free(array.data);
    if (fits)
        return values->data || fail_memory(error);
    return fail(error, "%s holds %s, but the model's %s is %s, with a batch of %zu", path,
                fms_describe_tensor(array.dtype, array.rank, array.shape).text,
                is_input ? "input" : "output",
                fms_describe_tensor(spec->dtype, spec->rank, spec->shape).text,
                *batch ? *batch : 1);
}

bool read_user_check(const char *files, const struct signature *signature, struct arena *arena,
                     struct probe *probe, struct error *error)
{
    size_t n_inputs = signature->n_inputs, count = n_inputs + signature->n_outputs, batch = 0;
    const char **paths = arena_array(arena, count, sizeof *paths);
    struct bytes *values = arena_array(arena, count, sizeof *values);
    if (!paths || !values)
        return fail_memory(error);
    if (!list_paths(files, signature, arena, paths, error))
        return fail_in(error, "--check: ");
    for (size_t i = 0; i < count; i++) {
        const struct tensor_spec *spec =
            i < n_inputs ? &signature->inputs[i] : &signature->outputs[i - n_inputs];
        if (!read_tensor(paths[i], spec, i < n_inputs, &batch, arena, &values[i], error))
            return fail_in(error, "--check: ");
    }
    *probe = (struct probe){batch ? batch : 1, values, values + n_inputs};
    return true;
}
