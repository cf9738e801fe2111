#include "dispatch/support/shape.h"

#include <inttypes.h>
#include <stdio.h>

size_t fms_count_values(size_t rank, const int64_t *shape, size_t batch)
{
    size_t count = 1;
    for (size_t axis = 0; axis < rank; axis++)
        if (__builtin_mul_overflow(count, fms_axis_size(shape[axis], batch), &count))
            return SIZE_MAX;
    return count;
}

size_t fms_tensor_bytes(const fm_tensor_info *tensor, size_t batch)
{
    size_t count = fms_count_values(tensor->rank, tensor->shape, batch), bytes;
    return __builtin_mul_overflow(count, fm_dtype_size(tensor->dtype), &bytes) ? SIZE_MAX : bytes;
}

size_t fms_bytes_at(fm_dtype dtype, size_t rank, const int64_t *shape, const int64_t *sizes)
{
    size_t bytes = fm_dtype_size(dtype);
    for (size_t axis = 0; axis < rank; axis++)
        if (__builtin_mul_overflow(bytes, fms_size_at(shape[axis], sizes), &bytes))
            return SIZE_MAX;
    return bytes;
}

struct tensor_text fms_describe_tensor(fm_dtype dtype, size_t rank, const int64_t *shape)
{
    static const char *const names[FM_MAX_SIZES] = {"batch"};
    return fms_describe_sized(dtype, rank, shape, names);
}

struct tensor_text fms_describe_sized(fm_dtype dtype, size_t rank, const int64_t *shape,
                                      const char *const *names)
{
    struct tensor_text result;
    char *at = result.text + sprintf(result.text, "%s[", fm_dtype_name(dtype));
    const char *last_start = result.text + sizeof result.text - 48;
    size_t axis = 0;
    for (; axis < rank && at < last_start; axis++) {
        const char *comma = axis ? ", " : "";
        uint64_t index = FM_SIZE_INDEX(shape[axis]);
        at += index < FM_MAX_SIZES
                  ? sprintf(at, "%s%.36s", comma, names[index] ? names[index] : "?")
                  : sprintf(at, "%s%" PRId64, comma, shape[axis]);
    }
    sprintf(at, "%s]", axis < rank ? ", ..." : "");
    return result;
}
