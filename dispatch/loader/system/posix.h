/* What system/posix.c leaves to the file of each system that uses it. */
#ifndef DISPATCH_LOADER_SYSTEM_POSIX_H
#define DISPATCH_LOADER_SYSTEM_POSIX_H

#include "dispatch/loader/system.h"

/* As mmap of anonymous pages for writing. */
void *fmi_allocate_pages(size_t size);
void fmi_flush_code(void *code, size_t size);

#endif
