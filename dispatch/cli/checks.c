#include "dispatch/cli/checks.h"

#include <stdlib.h>
#include <string.h>

#include "dispatch/cli/cli.h"
#include "dispatch/support/sizes.h"

#define fail(...) (cli_error(__VA_ARGS__), false)

enum { TENSOR_ALIGNMENT = 64, FIRST_HEADER_SIZE = offsetof(struct fm_check_header, variants) };

static bool find_tensors(const unsigned char *bytes, uint64_t size, const fm_model *model,
                         struct stored_check *check)
{
    size_t n_inputs = fm_n_input_tensors(model), count = n_inputs + fm_n_output_tensors(model);
    struct fm_check_tensor place;
    if (size < FIRST_HEADER_SIZE)
        return false;
    check->header = (struct fm_check_header){0};
    memcpy(&check->header, bytes, FIRST_HEADER_SIZE);
    if (check->header.header_size + count * sizeof place > size)
        return false;
    if (check->header.header_size >= sizeof check->header)
        memcpy(&check->header, bytes, sizeof check->header);
    size_t sizes_bytes = fm_n_sizes(model) * sizeof *check->sizes;
    if (sizes_bytes && check->header.header_size < sizeof check->header + sizes_bytes)
        return false;
    sizes_omit(check->sizes);
    check->sizes[0] = (int64_t)check->header.batch;
    memcpy(check->sizes, bytes + check->header.header_size - sizes_bytes, sizes_bytes);
    for (size_t i = 0; i < count; i++) {
        fm_tensor_info tensor = {.size = sizeof tensor};
        if (i < n_inputs)
            fm_input_tensor(model, i, &tensor);
        else
            fm_output_tensor(model, i - n_inputs, &tensor);
        memcpy(&place, bytes + check->header.header_size + i * sizeof place, sizeof place);
        if (place.offset % TENSOR_ALIGNMENT != 0 || place.offset > size ||
            place.size > size - place.offset ||
            place.size != fms_bytes_at(tensor.dtype, tensor.rank, tensor.shape, check->sizes))
            return false;
        check->tensors[i] = bytes + place.offset;
    }
    return true;
}

bool read_check(const fm_model *archive, size_t member, const fm_model *model,
                struct stored_check *check)
{
    fm_member_info info = {.size = sizeof info};
    fm_error error = {.size = sizeof error};
    size_t count = fm_n_input_tensors(model) + fm_n_output_tensors(model);
    if (!(check->tensors = calloc(count + 1, sizeof *check->tensors)))
        return fail("out of memory");
    if (fm_check_member(archive, member, &error) != FM_OK)
        return fail("%s", error.message);
    fm_member(archive, member, &info);
    const unsigned char *bytes = fm_archive_bytes(archive, NULL);
    return find_tensors(bytes + info.offset, info.length, model, check) ||
           fail("member '%s' does not match the model's tensors", info.name);
}

bool allocate_buffers(const fm_model *model, const int64_t *sizes, struct run_buffers *buffers)
{
    *buffers = (struct run_buffers){.scratch = cli_aligned(fm_scratch_size(model))};
    buffers->outputs = calloc(fm_n_output_tensors(model) + 1, sizeof *buffers->outputs);
    if (!buffers->scratch || !buffers->outputs)
        return fail("out of memory");
    fm_error error = {.size = sizeof error};
    memcpy(buffers->sizes, sizes, sizeof buffers->sizes);
    if (!sizes_complete(model, buffers->sizes, &error))
        return fail("%s", error.message);
    fm_tensor_info tensor = {.size = sizeof tensor};
    while (fm_output_tensor(model, buffers->n_outputs, &tensor) == FM_OK)
        if (!(buffers->outputs[buffers->n_outputs++] = cli_aligned(
                  fms_bytes_at(tensor.dtype, tensor.rank, tensor.shape, buffers->sizes))))
            return fail("out of memory");
    return true;
}

void release_buffers(struct run_buffers *buffers)
{
    for (size_t i = 0; i < buffers->n_outputs; i++)
        free(buffers->outputs[i]);
    free(buffers->outputs);
    free(buffers->scratch);
}
