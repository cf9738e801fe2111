#include "pack/archive/writer.h"

#include <archive.h>
#include <archive_entry.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#include "fatmodel_archive.h"
#include "pack/archive/members.h"

/* Arm kernels may have pages of 64 KiB. */
enum { SMALL_PAGE = 4096, LARGE_PAGE = 65536, DESCRIBING_MEMBERS = 3, TAR_END_BLOCKS = 2 };
#define MAX_MEMBER_SIZE ((UINT64_C(1) << 33) - 1) /* eleven octal digits in a ustar header */

_Static_assert((int)FM_N_ENTRIES <= FM_MAX_ENTRIES, "a variant's record has room for every entry");

struct layout {
    struct fm_index_header *index;
    struct fm_index_member *members;
    struct fm_index_variant *variants;
    struct bytes *contents; /* of each member */
    size_t n_placed;
    uint64_t end; /* of the last member's last block */
};

static bool start_layout(struct layout *layout, size_t n_members, size_t n_variants,
                         struct arena *arena, struct error *error)
{
    size_t size = sizeof *layout->index + n_members * sizeof *layout->members +
                  n_variants * sizeof *layout->variants;
    if (n_variants > FM_MAX_VARIANTS || size > FM_MAX_INDEX_SIZE)
        return fail(error, "too many variants or checks for one archive");
    layout->index = arena_array(arena, size, 1);
    layout->contents = arena_array(arena, n_members, sizeof *layout->contents);
    if (!layout->index || !layout->contents)
        return fail_memory(error);
    *layout->index = (struct fm_index_header){
        .size = (uint32_t)size,
        .format_version = FM_FORMAT_VERSION,
        .min_reader = 2,
        .abi_version = FM_ABI_VERSION,
        .header_size = sizeof *layout->index,
        .member_size = sizeof *layout->members,
        .variant_size = sizeof *layout->variants,
        .n_members = (uint32_t)n_members,
        .n_variants = (uint32_t)n_variants,
    };
    memcpy(layout->index->magic, FM_INDEX_MAGIC, sizeof layout->index->magic);
    layout->members = (struct fm_index_member *)(layout->index + 1);
    layout->variants = (struct fm_index_variant *)(layout->members + n_members);
    layout->end = FM_TAR_BLOCK + round_up(size, FM_TAR_BLOCK);
    return true;
}

static void place(struct layout *layout, const char *name, fm_member_kind kind, struct bytes bytes,
                  uint64_t alignment)
{
    struct fm_index_member *member = &layout->members[layout->n_placed];
    layout->contents[layout->n_placed++] = bytes;
    (void)snprintf(member->name, sizeof member->name, "%s", name);
    member->kind = kind;
    member->offset = round_up(layout->end + FM_TAR_BLOCK, alignment);
    member->size = bytes.size;
    member->hash = XXH3_64bits(bytes.data, bytes.size);
    layout->end = member->offset + round_up(bytes.size, FM_TAR_BLOCK);
}

static void place_variant(struct layout *layout, const struct archive_variant *variant,
                          struct fm_index_variant *record)
{
    char name[FM_NAME_SIZE];
    (void)snprintf(name, sizeof name, "%s.so", variant->name);
    (void)snprintf(record->name, sizeof record->name, "%s", variant->name);
    record->arch = variant->arch;
    record->member = (uint32_t)layout->n_placed;
    record->needs = variant->needs;
    memcpy(record->entries, variant->entries, sizeof variant->entries);
    record->flags = variant->fits_any_system ? FM_VARIANT_ANY_SYSTEM : 0;
    place(layout, name, FM_MEMBER_CODE, variant->code,
          variant->arch == FM_ARCH_AARCH64 ? LARGE_PAGE : SMALL_PAGE);
}

/* Variants come last, so that losing one moves nothing that the earlier ones need. */
static bool lay_out(const struct archive_contents *contents, struct arena *arena,
                    struct layout *layout, struct error *error)
{
    const struct program *program = contents->program;
    size_t n_members = DESCRIBING_MEMBERS + contents->n_checks + contents->n_variants;
    struct bytes signature, manifest;
    if (program->data.size > MAX_MEMBER_SIZE)
        return fail(error, "the model's tables and weights take more than 8 GiB");
    if (!start_layout(layout, n_members, contents->n_variants, arena, error) ||
        !encode_signature(program, arena, &signature, error) ||
        !encode_manifest(contents, arena, &manifest, error))
        return false;
    place(layout, "signature", FM_MEMBER_SIGNATURE, signature, FM_TAR_BLOCK);
    place(layout, "manifest.json", FM_MEMBER_MANIFEST, manifest, FM_TAR_BLOCK);
    for (size_t i = 0; i < contents->n_checks; i++) {
        struct bytes check;
        char name[FM_NAME_SIZE];
        if (!encode_check(&contents->checks[i], &program->signature, arena, &check, error))
            return false;
        (void)snprintf(name, sizeof name, "check-%zu", i);
        place(layout, name, FM_MEMBER_CHECK, check, FM_TAR_BLOCK);
    }
    place(layout, "data", FM_MEMBER_DATA, program->data, SMALL_PAGE);
    for (size_t i = 0; i < contents->n_variants; i++)
        place_variant(layout, &contents->variants[i], &layout->variants[i]);

    struct fm_index_header *index = layout->index;
    const size_t unhashed = offsetof(struct fm_index_header, size);
    index->file_size = layout->end + (uint64_t)TAR_END_BLOCKS * FM_TAR_BLOCK;
    index->hash = XXH3_64bits((const char *)index + unhashed, index->size - unhashed);
    return true;
}

/* With no data, the member is filled with zeros. No time or owner is stored. */
static bool write_member(struct archive *tar, const char *name, struct bytes bytes)
{
    struct archive_entry *entry = archive_entry_new();
    if (!entry)
        return false;
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, AE_IFREG | 0644);
    archive_entry_set_size(entry, (la_int64_t)bytes.size);
    bool ok = archive_write_header(tar, entry) == ARCHIVE_OK;
    archive_entry_free(entry);
    for (size_t done = 0; ok && bytes.data && done < bytes.size;) {
        la_ssize_t written = archive_write_data(tar, bytes.data + done, bytes.size - done);
        ok = written > 0;
        done += (size_t)written;
    }
    return ok;
}

static bool write_members(struct archive *tar, const struct layout *layout)
{
    const struct bytes index = {(const unsigned char *)layout->index, layout->index->size};
    uint64_t end = FM_TAR_BLOCK + round_up(index.size, FM_TAR_BLOCK);
    bool ok = write_member(tar, FM_INDEX_NAME, index);
    for (size_t i = 0; ok && i < layout->n_placed; i++) {
        const struct fm_index_member *member = &layout->members[i];
        uint64_t gap = member->offset - FM_TAR_BLOCK - end;
        char padding[FM_NAME_SIZE];
        (void)snprintf(padding, sizeof padding, ".padding-%zu", i);
        ok = (gap == 0 || write_member(tar, padding, (struct bytes){NULL, gap - FM_TAR_BLOCK})) &&
             write_member(tar, member->name, layout->contents[i]);
        end = member->offset + round_up(member->size, FM_TAR_BLOCK);
    }
    return ok;
}

bool archive_build(const struct archive_contents *contents, struct arena *arena,
                   struct bytes *archive, struct error *error)
{
    struct layout layout = {0};
    if (!lay_out(contents, arena, &layout, error))
        return false;
    size_t size = layout.index->file_size, used = 0;
    unsigned char *bytes = arena_array(arena, size, 1);
    struct archive *tar = bytes ? archive_write_new() : NULL;
    if (!tar)
        return fail_memory(error);
    bool ok = archive_write_set_format_ustar(tar) == ARCHIVE_OK &&
              archive_write_set_bytes_per_block(tar, 0) == ARCHIVE_OK &&
              archive_write_open_memory(tar, bytes, size, &used) == ARCHIVE_OK &&
              write_members(tar, &layout) && archive_write_close(tar) == ARCHIVE_OK && used == size;
    if (!ok) {
        const char *cause = archive_error_string(tar);
        error_set(error, "cannot build the archive: %s", cause ? cause : "its length is wrong");
    }
    archive_write_free(tar);
    *archive = (struct bytes){bytes, size};
    return ok;
}
