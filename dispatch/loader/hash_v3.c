/* The same hash at twice the speed. clang lacks the pragma, and builds the plain form again. */
#if defined(__x86_64__) && !defined(__clang__)
#pragma GCC target("avx2")
#endif

#include "dispatch/loader/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t fmi_hash_v3(const void *bytes, size_t size)
{
    /* Short inputs use no vectors, so their code need not be here twice. */
    return size <= XXH3_MIDSIZE_MAX ? fmi_hash(bytes, size) : XXH3_64bits(bytes, size);
}
