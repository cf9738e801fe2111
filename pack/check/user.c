#include "pack/check/user.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "dispatch/support/npy.h"
#include "dispatch/support/sizes.h"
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
static bool has_shape(const struct npy_array *array, const struct tensor_spec *spec, int64_t *sizes)
{
    size_t at = 0;
    if (array->rank == spec->rank)
        sizes_take(sizes, spec->rank, spec->shape, array->shape);
    else if (array->rank && spec->rank)
        sizes_take(sizes, 1, spec->shape, array->shape);
    for (size_t axis = 0; axis < spec->rank; axis++) {
        if (spec->shape[axis] < 0)
            sizes_take(sizes, 1, &spec->shape[axis], &(int64_t){1});
        int64_t size = fms_size_at(spec->shape[axis], sizes);
        if (size == 1)
            continue;
        while (at < array->rank && array->shape[at] == 1)
            at++;
        if (at == array->rank || array->shape[at++] != size)
            return false;
    }
    return array->count * fm_dtype_size(spec->dtype) == tensor_spec_bytes_at(spec, sizes);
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

/* A size is omitted until a tensor has shown it. An input is converted only where that is exact. */
static bool read_tensor(const char *path, const struct signature *signature, size_t index,
                        int64_t *sizes, struct arena *arena, struct bytes *values,
                        struct error *error)
{
    bool is_input = index < signature->n_inputs;
    const struct tensor_spec *spec =
        is_input ? &signature->inputs[index] : &signature->outputs[index - signature->n_inputs];
    struct npy_array array;
    fm_error cause = {.size = sizeof cause};
    if (!path)
        return fail_memory(error);
    if (!npy_read(path, &array, &cause))
        return fail(error, "%s", cause.message);
    bool converts = spec->dtype == FM_F64 || (spec->dtype == FM_F32 && !is_input);
    bool fits = has_shape(&array, spec, sizes) && (array.dtype == spec->dtype || converts);
    if (fits)
        *values = (struct bytes){converted(&array, spec->dtype, arena),
                                 array.count * fm_dtype_size(spec->dtype)};
    free(array.data);
    if (fits)
        return values->data || fail_memory(error);
    char which[48] = ", with the sizes of the files before it";
    if (!signature->n_sizes)
        snprintf(which, sizeof which, ", with a batch of %zu", *sizes > 0 ? (size_t)*sizes : 1);
    return fail(error, "%s holds %s, but the model's %s is %s%s", path,
                fms_describe_tensor(array.dtype, array.rank, array.shape).text,
                is_input ? "input" : "output", describe_spec(signature, spec).text, which);
}

bool read_user_check(const char *files, const struct signature *signature, struct arena *arena,
                     struct probe *probe, struct error *error)
{
    size_t n_inputs = signature->n_inputs, count = n_inputs + signature->n_outputs;
    const char **paths = arena_array(arena, count, sizeof *paths);
    struct bytes *values = arena_array(arena, count, sizeof *values);
    if (!paths || !values)
        return fail_memory(error);
    if (!list_paths(files, signature, arena, paths, error))
        return fail_in(error, "--check: ");
    *probe = (struct probe){1, values, .outputs = values + n_inputs};
    sizes_omit(probe->sizes);
    for (size_t i = 0; i < count; i++)
        if (!read_tensor(paths[i], signature, i, probe->sizes, arena, &values[i], error))
            return fail_in(error, "--check: ");
    if (*probe->sizes == 0 && !signature->n_sizes)
        return fail(error, "--check: the files have no rows");
    if (*probe->sizes > 0 && !signature->n_sizes)
        probe->batch = (size_t)*probe->sizes;
    return true;
}
