#ifndef TESTS_SUPPORT_GUARDED_H
#define TESTS_SUPPORT_GUARDED_H

#include <stddef.h>

/* Bytes that end where an inaccessible page begins. */
struct guarded {
    unsigned char *mapping, *bytes;
    size_t length;
};

struct guarded guard(size_t size);
void unguard(struct guarded guarded);

#endif
