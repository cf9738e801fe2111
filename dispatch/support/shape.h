/* What follows from a tensor's type and shape.
 *
 * libfatmodel-bind holds this file, decimal.c, npy_write.c and utf8.c. Their prefix, fms_, keeps
 * them from clashing with a host's names in a static link. */
#ifndef DISPATCH_SUPPORT_SHAPE_H
#define DISPATCH_SUPPORT_SHAPE_H

#include "fatmodel.h"

static inline int64_t fms_axis_size(int64_t size, size_t batch)
{
    return size == FM_BATCH ? (int64_t)batch : size;
}

/* With `batch` in place of FM_BATCH. Both give SIZE_MAX, which cannot be allocated, on overflow. */
size_t fms_count_values(size_t rank, const int64_t *shape, size_t batch);
size_t fms_tensor_bytes(const fm_tensor_info *tensor, size_t batch);

/* The same with a value for each of a call's FM_MAX_SIZES sizes. */
static inline int64_t fms_size_at(int64_t entry, const int64_t *sizes)
{
    return FM_SIZE_INDEX(entry) < FM_MAX_SIZES ? sizes[FM_SIZE_INDEX(entry)] : entry;
}
size_t fms_bytes_at(fm_dtype dtype, size_t rank, const int64_t *shape, const int64_t *sizes);

/* Describes a type and shape as "float32[batch, 12]". */
struct tensor_text {
    char text[176];
};
struct tensor_text fms_describe_tensor(fm_dtype dtype, size_t rank, const int64_t *shape);
/* With FM_MAX_SIZES names, of which any may be NULL. */
struct tensor_text fms_describe_sized(fm_dtype dtype, size_t rank, const int64_t *shape,
                                      const char *const *names);

#endif
