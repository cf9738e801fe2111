#include "pack/base/metadata.h"

#include <sodium.h>
#include <stdio.h>

#include "dispatch/support/utf8.h"

/* Where the key is, or would go. */
static size_t position_of(const struct metadata *metadata, const char *key)
{
    size_t at = 0;
    while (at < metadata->count && strcmp(metadata->entries[at].key, key) < 0)
        at++;
    return at;
}

const char *metadata_get(const struct metadata *metadata, const char *key)
{
    size_t at = position_of(metadata, key);
    bool is_there = at < metadata->count && strcmp(metadata->entries[at].key, key) == 0;
    return is_there ? metadata->entries[at].value : NULL;
}

static const char *copy_as_utf8(struct arena *arena, const char *text)
{
    size_t length = strlen(text);
    char *copy = arena_string(arena, text, length);
    for (size_t at = 0; copy && (at += fms_utf8_span(copy + at, length - at)) < length;)
        copy[at] = '?';
    return copy;
}

void metadata_set(struct metadata *metadata, const char *key, const char *value)
{
    if (!metadata)
        return;
    struct metadata_entry entry = {copy_as_utf8(metadata->arena, key),
                                   copy_as_utf8(metadata->arena, value)};
    struct metadata_entry *entries = arena_grow(metadata->arena, metadata->entries, metadata->count,
                                                &metadata->capacity, sizeof entry);
    metadata->lacks_memory |= !entry.key || !entry.value || !entries;
    if (!entry.key || !entry.value || !entries)
        return;
    metadata->entries = entries;
    size_t at = position_of(metadata, entry.key);
    if (!metadata_get(metadata, entry.key))
        memmove(entries + at + 1, entries + at, (metadata->count++ - at) * sizeof entry);
    entries[at] = entry;
}

static void set_digest(struct metadata *metadata, const char *key, crypto_hash_sha256_state *state)
{
    unsigned char digest[crypto_hash_sha256_BYTES];
    char text[2 * sizeof digest + 1];
    crypto_hash_sha256_final(state, digest);
    metadata_set(metadata, key, sodium_bin2hex(text, sizeof text, digest, sizeof digest));
}

void metadata_set_sha256(struct metadata *metadata, const char *key, struct bytes bytes)
{
    if (!metadata)
        return;
    crypto_hash_sha256_state state;
    crypto_hash_sha256_init(&state);
    crypto_hash_sha256_update(&state, bytes.data, bytes.size);
    set_digest(metadata, key, &state);
}

bool metadata_set_file_sha256(struct metadata *metadata, const char *key, const char *path)
{
    if (!metadata || metadata_get(metadata, key))
        return true;
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    crypto_hash_sha256_state state;
    crypto_hash_sha256_init(&state);
    unsigned char piece[1 << 16];
    while (!feof(file) && !ferror(file))
        crypto_hash_sha256_update(&state, piece, fread(piece, 1, sizeof piece, file));
    set_digest(metadata, key, &state);
    bool is_whole = !ferror(file);
    (void)fclose(file);
    return is_whole;
}
