#include <stdlib.h>
#include <string.h>

#include "binding.h"

enum { ALIGNMENT = 64 };

struct buffer *fmb_buffer_new(const fm_tensor_info *info, size_t batch)
{
    size_t bytes = fms_tensor_bytes(info, batch);
    size_t name_size = strlen(info->name) + 1;
    size_t head = sizeof(struct buffer) + info->rank * sizeof(int64_t) + name_size;
    if (bytes > PTRDIFF_MAX - head - ALIGNMENT)
        return NULL;
    /* Unlike aligned_alloc and memset, calloc leaves the pages of a large buffer untouched. */
    struct buffer *buffer = calloc(1, head + ALIGNMENT + bytes);
    if (!buffer)
        return NULL;

    int64_t *shape = buffer->storage;
    for (size_t axis = 0; axis < info->rank; axis++)
        shape[axis] = fms_axis_size(info->shape[axis], batch);
    char *name = memcpy(shape + info->rank, info->name, name_size);
    char *end = name + name_size;
    buffer->info = (fm_tensor_info){sizeof buffer->info, name, info->dtype, info->rank, shape};
    buffer->bytes = bytes;
    buffer->values = end + (-(uintptr_t)end % ALIGNMENT);
    return buffer;
}

fm_status fmb_buffer_describe(const struct buffer *buffer, fm_tensor_info *info)
{
    if (!buffer || !info)
        return FM_ERR_ARGUMENT;
    size_t size = info->size;
    *info = buffer->info;
    info->size = size;
    return FM_OK;
}
