#include "dispatch/cli/named_files.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "dispatch/cli/cli.h"
#include "dispatch/support/npy.h"

bool is_named_file(const char *argument)
{
    return strchr(argument, '=') && access(argument, F_OK) != 0;
}

/* Names and paths may both hold =, so the path is the longest ending that exists. */
static const char *find_equals(const char *argument)
{
    const char *first = strchr(argument, '=');
    for (const char *equals = first; equals; equals = strchr(equals + 1, '='))
        if (access(equals + 1, F_OK) == 0)
            return equals;
    return first;
}

size_t find_named_input(const fm_model *model, const char *argument, const char **path)
{
    size_t length = (size_t)(find_equals(argument) - argument), index = 0;
    *path = argument + length + 1;
    for (fm_tensor_info input = {.size = sizeof input};
         fm_input_tensor(model, index, &input) == FM_OK; index++) {
        char numbered[32];
        snprintf(numbered, sizeof numbered, "input_%zu", index);
        const char *name = *input.name ? input.name : numbered;
        if (strlen(name) == length && !strncmp(name, argument, length))
            break;
    }
    return index;
}

static int offer_file(fm_binding *binding, const char *name, const char *path)
{
    struct npy_array array;
    fm_error error = {.size = sizeof error};
    if (!npy_read(path, &array, &error))
        return cli_report(&error);
    void *buffer = NULL;
    fm_status status =
        fm_bind_offer(binding, name, array.dtype, array.rank, array.shape, &buffer, &error);
    if (status == FM_OK)
        memcpy(buffer, array.data, array.count * fm_dtype_size(array.dtype));
    free(array.data);
    return status == FM_OK ? CLI_DONE : cli_fail("%s: %s", path, error.message);
}

static int offer_named(fm_binding *binding, const char *argument)
{
    const char *equals = find_equals(argument);
    char *name = strndup(argument, (size_t)(equals - argument));
    int status = name ? offer_file(binding, name, equals + 1) : cli_fail("out of memory");
    free(name);
    return status;
}

static int offer_by_position(fm_binding *binding, const fm_model *model, size_t position,
                             const char *path)
{
    fm_tensor_info input = {.size = sizeof input};
    if (fm_input_tensor(model, position, &input) != FM_OK)
        return cli_fail("%s: the model takes only %zu inputs", path, fm_n_input_tensors(model));
    char numbered[32];
    snprintf(numbered, sizeof numbered, "input_%zu", position);
    return offer_file(binding, *input.name ? input.name : numbered, path);
}

int bind_named_files(fm_binding *binding, const fm_model *model, char *const *arguments,
                     size_t count)
{
    bool follows_name = false;
    for (size_t i = 0; i < count; i++) {
        bool is_named = is_named_file(arguments[i]);
        if (follows_name && !is_named)
            return cli_usage(&run_command, "%s needs a NAME=, since it follows an input with one",
                             arguments[i]);
        follows_name = is_named;
        int status = is_named ? offer_named(binding, arguments[i])
                              : offer_by_position(binding, model, i, arguments[i]);
        if (status != CLI_DONE)
            return status;
    }
    fm_error error = {.size = sizeof error};
    if (fm_bind_model(binding, model, &error) != FM_OK)
        return cli_fail("%s", error.message);
    for (size_t i = 0; i < count; i++) {
        fm_tensor_info feature = {.size = sizeof feature};
        if (fm_bind_is_ignored(binding, i) && fm_bind_feature(binding, i, &feature) == FM_OK)
            cli_warn("the model does not know '%s', so it is ignored", feature.name);
    }
    return CLI_DONE;
}
