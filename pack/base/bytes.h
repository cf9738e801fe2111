#ifndef PACK_BASE_BYTES_H
#define PACK_BASE_BYTES_H

#include <stddef.h>
#include <stdint.h>

/* A view; someone else, usually an arena, owns the memory. */
struct bytes {
    const unsigned char *data;
    size_t size;
};

static inline size_t round_up(size_t size, size_t multiple)
{
    return (size + multiple - 1) / multiple * multiple;
}

/* How many parts of this size cover the whole. */
static inline int64_t divide_up(int64_t whole, int64_t part)
{
    return (whole + part - 1) / part;
}

#endif
