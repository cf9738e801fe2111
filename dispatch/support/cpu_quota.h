/* The CPU quota of a Linux control group, which is how containers are limited. */
#ifndef DISPATCH_SUPPORT_CPU_QUOTA_H
#define DISPATCH_SUPPORT_CPU_QUOTA_H

#include <stddef.h>

/* The least quota of this process's group and those above it, in processors and rounded up; 0 if
 * there is none. `root` is the folder that holds proc: "" but in a test. */
size_t cpu_quota(const char *root);

#endif
