/* Writes what `pack` and `export` have made. After a failure the message names the file. */
#ifndef PACK_COMMAND_WRITE_H
#define PACK_COMMAND_WRITE_H

#include "pack/base/arena.h"
#include "pack/base/bytes.h"
#include "pack/base/error.h"

struct product {
    const char *path;
    struct bytes bytes;
};

/* To ask before compiling. `folder`, unless it is NULL, holds the products and may be missing. */
bool can_write_products(const char *folder, const struct product *products, size_t count,
                        struct error *error);
/* None replaces its file until all are on the disk. */
bool write_products(const char *folder, const struct product *products, size_t count,
                    struct arena *arena, struct error *error);

bool flush_stdout(struct error *error);

#endif
