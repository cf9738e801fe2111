/* The same hash at twice the speed. clang lacks the pragma, and on Windows gcc does not align the
 * stack for AVX (its bug 54412), so those use the plain form. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(_WIN32)
#pragma GCC target("avx2")
#define HAS_OWN_FORM 1
#else
#define HAS_OWN_FORM 0
#endif

#include "dispatch/loader/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t fmi_hash_v3(const void *bytes, size_t size)
{
    /* Short inputs use no vectors, so their code need not be here twice. */
    return !HAS_OWN_FORM || size <= XXH3_MIDSIZE_MAX ? fmi_hash(bytes, size)
                                                     : XXH3_64bits(bytes, size);
}
