#include "dispatch/cli/tensor_files.h"

#include <stdlib.h>
#include <string.h>

#include "dispatch/cli/cli.h"
#include "dispatch/cli/named_files.h"
#include "dispatch/support/sizes.h"

struct tensor_file {
    const char *path;
    struct npy_array array;
};

static bool has_shape(const struct npy_array *array, const fm_tensor_info *info)
{
    if (array->dtype != info->dtype || array->rank != info->rank)
        return false;
    for (size_t axis = 0; axis < info->rank; axis++)
        if (info->shape[axis] >= 0 && info->shape[axis] != array->shape[axis])
            return false;
    return true;
}

/* `shown_by` has, for each size, the first file that showed it. */
static int check_input(struct tensor_files *inputs, const fm_model *model, size_t index,
                       const char **shown_by)
{
    const struct tensor_file *file = &inputs->files[index];
    const struct npy_array *array = &file->array;
    fm_tensor_info info = {.size = sizeof info};
    fm_input_tensor(model, index, &info);
    if (!has_shape(array, &info))
        return cli_fail("%s: input %zu%s%s%s must be %s, but the file holds %s", file->path, index,
                        *info.name ? " (" : "", info.name, *info.name ? ")" : "",
                        describe_model_tensor(model, &info).text,
                        fms_describe_tensor(array->dtype, array->rank, array->shape).text);
    size_t n_good = sizes_take(inputs->sizes, info.rank, info.shape, array->shape);
    for (size_t axis = 0; axis <= n_good && axis < info.rank; axis++) {
        size_t which = FM_SIZE_INDEX(info.shape[axis]);
        if (which < FM_MAX_SIZES && !shown_by[which])
            shown_by[which] = file->path;
        if (axis == n_good && which < FM_MAX_SIZES)
            return cli_fail("%s: input %zu has a %s of %zu, but %s has a %s of %zu", file->path,
                            index, size_name(model, which), (size_t)array->shape[axis],
                            shown_by[which], size_name(model, which), (size_t)inputs->sizes[which]);
    }
    return n_good == info.rank ? CLI_DONE : cli_fail("the archive's signature is malformed");
}

static int place_files(struct tensor_files *inputs, const fm_model *model, char *const *arguments,
                       size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *path = arguments[i];
        size_t index = is_named_file(path) ? find_named_input(model, arguments[i], &path) : i;
        if (index >= inputs->count)
            cli_warn("the model has no input for '%s', so it is ignored", arguments[i]);
        else if (inputs->files[index].path)
            return cli_fail("%s: input %zu is given twice", path, index);
        else
            inputs->files[index].path = path;
    }
    fm_tensor_info info = {.size = sizeof info};
    for (size_t i = 0; fm_input_tensor(model, i, &info) == FM_OK; i++)
        if (!inputs->files[i].path)
            return cli_fail("input %zu (%s) is missing", i, info.name);
    return CLI_DONE;
}

int tensor_files_read(struct tensor_files *inputs, const fm_model *model, char *const *arguments,
                      size_t count)
{
    *inputs = (struct tensor_files){0};
    sizes_omit(inputs->sizes);
    size_t n_given = count;
    count = fm_n_input_tensors(model);
    if (n_given != count && !(n_given && is_named_file(arguments[n_given - 1])))
        return cli_fail("the model takes %zu inputs, but got %zu; `fatmodel inspect` lists them",
                        count, n_given);
    inputs->files = calloc(count + 1, sizeof *inputs->files);
    inputs->values = (const void **)calloc(count + 1, sizeof *inputs->values);
    if (!inputs->files || !inputs->values)
        return cli_fail("out of memory");
    inputs->count = count;
    if (place_files(inputs, model, arguments, n_given) != CLI_DONE)
        return CLI_FAILED;
    const char *shown_by[FM_MAX_SIZES] = {0};
    for (size_t i = 0; i < count; i++) {
        fm_error error = {.size = sizeof error};
        if (!npy_read(inputs->files[i].path, &inputs->files[i].array, &error))
            return cli_report(&error);
        if (check_input(inputs, model, i, shown_by) != CLI_DONE)
            return CLI_FAILED;
        inputs->values[i] = inputs->files[i].array.data;
    }
    return CLI_DONE;
}

void tensor_files_release(struct tensor_files *inputs)
{
    for (size_t i = 0; i < inputs->count; i++)
        free(inputs->files[i].array.data);
    free(inputs->files);
    free((void *)inputs->values);
}
