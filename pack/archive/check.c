#include <string.h>

#include "fatmodel_archive.h"
#include "pack/archive/members.h"

enum { TENSOR_ALIGNMENT = 64 };

static struct bytes tensor_at(const struct probe *probe, size_t n_inputs, size_t index)
{
    return index < n_inputs ? probe->inputs[index] : probe->outputs[index - n_inputs];
}

bool encode_check(const struct archive_check *check, const struct signature *signature,
                  struct arena *arena, struct bytes *member, struct error *error)
{
    const size_t sizes_bytes = signature->n_sizes * sizeof *check->probe.sizes;
    const struct fm_check_header header = {
        .header_size = (uint32_t)(sizeof header + sizes_bytes),
        .flags = check->from_user ? FM_CHECK_FROM_USER : 0,
        .batch = check->probe.batch,
        .rtol = check->rtol,
        .atol = check->atol,
        .variants = check->variants,
    };
    size_t n_tensors = signature->n_inputs + signature->n_outputs;
    struct fm_check_tensor *places = arena_array(arena, n_tensors + 1, sizeof *places);
    if (!places)
        return fail_memory(error);
    uint64_t size = header.header_size + n_tensors * sizeof *places;
    for (size_t i = 0; i < n_tensors; i++) {
        places[i].offset = round_up(size, TENSOR_ALIGNMENT);
        places[i].size = tensor_at(&check->probe, signature->n_inputs, i).size;
        size = places[i].offset + places[i].size;
    }
    unsigned char *bytes = arena_array(arena, size, 1);
    if (!bytes)
        return fail_memory(error);
    memcpy(bytes, &header, sizeof header);
    memcpy(bytes + sizeof header, check->probe.sizes, sizes_bytes);
    memcpy(bytes + header.header_size, places, n_tensors * sizeof *places);
    for (size_t i = 0; i < n_tensors; i++)
        if (places[i].size > 0)
            memcpy(bytes + places[i].offset, tensor_at(&check->probe, signature->n_inputs, i).data,
                   places[i].size);
    *member = (struct bytes){bytes, size};
    return true;
}
