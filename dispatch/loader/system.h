/* All that the loader asks of an operating system. Each has a file in system/. */
#ifndef DISPATCH_LOADER_SYSTEM_H
#define DISPATCH_LOADER_SYSTEM_H

#include <stdbool.h>

#include "fatmodel.h"

extern const fm_system fmi_this_system;
/* What a user can do if the system refuses to run code: from memory, and also from the file. */
extern const char fmi_memory_advice[], fmi_file_advice[];

/* Those features of variants/cpu_features.h that this process may use. */
uint64_t fmi_read_features(void);

/* A descriptor or a handle. */
typedef intptr_t fmi_file;
#define NO_FILE ((fmi_file) - 1)

/* Opens a regular file. On Windows the path is UTF-8.
 * Close *file unless it is NO_FILE, also after a failure. */
fm_status fmi_open_file(const char *path, fmi_file *file, uint64_t *size, fm_error *error);
void fmi_close_file(fmi_file file);
/* Reads some of the bytes, and stores how many: 0 at the end of the file. */
fm_status fmi_read_file(fmi_file file, uint64_t offset, size_t size, void *into, size_t *got,
                        fm_error *error);

struct mapping {
    void *pages;
    size_t length;
    const unsigned char *bytes; /* what was asked for, within the pages */
};

/* These give FM_ERR_MAP if the system refuses, and FM_ERR_MEMORY if it has no room. */

/* Fresh pages, for writing. */
fm_status fmi_map_pages(size_t size, struct mapping *mapping, fm_error *error);
/* Ends the writing. For code, it also flushes the instruction cache, and may move the pages. */
fm_status fmi_seal_pages(struct mapping *mapping, bool is_code, fm_error *error);
/* The file's own pages, which must lie within it. */
fm_status fmi_map_file(fmi_file file, uint64_t offset, size_t size, bool is_code,
                       struct mapping *mapping, fm_error *error);
/* Takes a zeroed mapping too, and leaves one. */
void fmi_unmap(struct mapping *mapping);

#endif
