#ifndef PACK_BASE_FILE_H
#define PACK_BASE_FILE_H

#include "pack/base/arena.h"
#include "pack/base/bytes.h"
#include "pack/base/error.h"

struct file_limit {
    size_t bytes;
    const char *advice; /* ends the refusal; may be NULL */
};

/* Reads a whole file or pipe, and puts a NUL after it. The limit may depend on its first bytes, and
 * a file past it is read no further. The message does not name the file. */
bool read_file(const char *path, struct file_limit (*limit_of)(struct bytes head),
               struct arena *arena, struct bytes *bytes, struct error *error);
/* The same, with no limit, for an open file that can seek. It sets errno. */
bool read_descriptor(int file, struct arena *arena, struct bytes *bytes);

#endif
