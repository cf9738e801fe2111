#ifndef DISPATCH_LOADER_HASH_H
#define DISPATCH_LOADER_HASH_H

#include <stddef.h>
#include <stdint.h>

/* XXH3, 64 bits, with no seed. */
uint64_t fmi_hash(const void *bytes, size_t size);
/* The same, for a host that meets x86-64-v3. */
uint64_t fmi_hash_v3(const void *bytes, size_t size);

#endif
