/* What system/posix.c leaves to the file of each system that uses it. */
#ifndef DISPATCH_LOADER_SYSTEM_POSIX_H
#define DISPATCH_LOADER_SYSTEM_POSIX_H

#include "dispatch/loader/system.h"

/* As mmap of anonymous pages for writing. */
void *fmi_allocate_pages(size_t size);
/* Ends the writing of code, and flushes the instruction cache. Sets errno. */
bool fmi_make_executable(struct mapping *mapping);

extern const bool fmi_runs_code_from_files;

#endif
