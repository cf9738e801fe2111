/* --sha256 and --public-key. A build without CLI_HAS_SODIUM refuses both. */
#ifndef DISPATCH_CLI_TRUST_H
#define DISPATCH_CLI_TRUST_H

#include "dispatch/loader/storage.h"

struct trust {
    const char *sha256, *key_path; /* either may be NULL */
};

/* Reads the archive into private pages and checks those. Reports a failure, and returns an exit
 * status. Unmap `copy` either way. */
int trust_read(const struct trust *trust, const char *path, struct mapping *copy, size_t *size);

#endif
