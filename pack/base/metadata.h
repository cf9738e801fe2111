/* Texts that say where an archive came from. docs/metadata.md lists the packer's own keys. */
#ifndef PACK_BASE_METADATA_H
#define PACK_BASE_METADATA_H

#include <stdbool.h>

#include "pack/base/arena.h"
#include "pack/base/bytes.h"

/* Set the arena and zero the rest. */
struct metadata {
    struct arena *arena;
    bool lacks_memory; /* an entry was lost */
    size_t count, capacity;
    struct metadata_entry {
        const char *key, *value;
    } *entries; /* by key, so that the order of setting them does not show in an archive */
};

const char *metadata_get(const struct metadata *metadata, const char *key);

/* Each of these copies its texts, replaces the key's value, and does nothing if `metadata` is NULL.
 * A text that is not UTF-8, as a model file may hold, gets ? for each faulty byte. */
void metadata_set(struct metadata *metadata, const char *key, const char *value);
void metadata_set_sha256(struct metadata *metadata, const char *key, struct bytes bytes);
/* Reads the file only for a new key. Sets errno if it returns false. */
bool metadata_set_file_sha256(struct metadata *metadata, const char *key, const char *path);

#endif
