/* Checks a signature that minisign made. It needs only libsodium, so C programs may copy it. */
#ifndef DISPATCH_TRUST_MINISIGN_H
#define DISPATCH_TRUST_MINISIGN_H

#include <stddef.h>

/* `key` and `signature` are the texts of the two files, and are overwritten. Returns NULL if the
 * key signed these bytes, and otherwise the reason to refuse them. */
const char *minisign_refusal(const void *bytes, size_t size, char *key, char *signature);

#endif
