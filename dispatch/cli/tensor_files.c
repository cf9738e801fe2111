#include "dispatch/cli/tensor_files.h"

#include <stdlib.h>
#include <string.h>

#include "dispatch/cli/cli.h"

struct tensor_file {
    const char *path;
    struct npy_array array;
};

static bool has_shape(const struct npy_array *array, const fm_tensor_info *info)
{
    if (array->dtype != info->dtype || array->rank != info->rank)
        return false;
    for (size_t axis = 0; axis < info->rank; axis++)
        if (info->shape[axis] != FM_BATCH && info->shape[axis] != array->shape[axis])
            return false;
    return true;
}

/* `first_batched` is the file that set the batch size, or NULL. */
static int check_input(struct tensor_files *inputs, const fm_model *model, size_t index,
                       const char **first_batched)
{
    const struct tensor_file *file = &inputs->files[index];
    const struct npy_array *array = &file->array;
    fm_tensor_info info = {.size = sizeof info};
    fm_input_tensor(model, index, &info);
    if (!has_shape(array, &info))
        return cli_fail("%s: input %zu%s%s%s must be %s, but the file holds %s", file->path, index,
                        *info.name ? " (" : "", info.name, *info.name ? ")" : "",
                        fms_describe_tensor(info.dtype, info.rank, info.shape).text,
                        fms_describe_tensor(array->dtype, array->rank, array->shape).text);
    for (size_t axis = 0; axis < info.rank; axis++) {
        if (info.shape[axis] != FM_BATCH)
            continue;
        size_t batch = (size_t)array->shape[axis];
        if (*first_batched && batch != inputs->batch)
            return cli_fail("%s: input %zu has a batch of %zu, but %s has a batch of %zu",
                            file->path, index, batch, *first_batched, inputs->batch);
        inputs->batch = batch;
        *first_batched = file->path;
    }
    return CLI_DONE;
}

int tensor_files_read(struct tensor_files *inputs, const fm_model *model, char *const *arguments,
                      size_t count)
{
    *inputs = (struct tensor_files){.batch = 1};
    if (count != fm_n_input_tensors(model))
        return cli_fail("the model takes %zu inputs, but got %zu; `fatmodel inspect` lists them",
                        fm_n_input_tensors(model), count);
    inputs->files = calloc(count + 1, sizeof *inputs->files);
    inputs->values = (const void **)calloc(count + 1, sizeof *inputs->values);
    if (!inputs->files || !inputs->values)
        return cli_fail("out of memory");
    inputs->count = count;
    const char *first_batched = NULL;
    for (size_t i = 0; i < count; i++) {
        fm_error error = {.size = sizeof error};
        inputs->files[i].path = arguments[i];
        if (!npy_read(arguments[i], &inputs->files[i].array, &error))
            return cli_report(&error);
        if (check_input(inputs, model, i, &first_batched) != CLI_DONE)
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
