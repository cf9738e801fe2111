#include "dispatch/loader/index.h"

#include <stdlib.h>
#include <string.h>

#include "dispatch/loader/hash.h"
#include "dispatch/loader/status.h"
#include "fatmodel_abi.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "records are read in place");

enum { TAR_MAGIC_OFFSET = 257, CODE_ALIGNMENT = 4096, DATA_ALIGNMENT = 64 };
enum { FORMAT_1_ENTRIES = 2, FORMAT_1_VARIANT_SIZE = 72 };

#define REPACKED                                                                                   \
    "the archive was repacked or edited with tar; use the file as `fatmodel pack` wrote it"

/* The first tar header and the start of the index; zeros where the file is shorter. */
struct file_start {
    char tar[FM_TAR_BLOCK];
    struct fm_index_header index;
};

static bool starts_with(const char *bytes, const char *prefix)
{
    return strncmp(bytes, prefix, strlen(prefix)) == 0;
}

static fm_status explain_other_file(const struct file_start *start, uint64_t size, fm_error *error)
{
    static const struct {
        char magic[6], name[6];
    } compressors[] = {{"\x1f\x8b", "gzip"}, {"\x28\xb5\x2f\xfd", "zstd"}, {"\3757zXZ", "xz"},
                       {"BZh", "bzip2"},     {"\x04\x22\x4d\x18", "lz4"},  {"PK\3\4", "zip"}};
    for (size_t i = 0; i < sizeof compressors / sizeof *compressors; i++)
        if (starts_with(start->tar, compressors[i].magic))
            return fm_fail(error, FM_ERR_FORMAT,
                           "the file is compressed with %s; decompress it first",
                           compressors[i].name);
    if (size == 0)
        return fm_fail(error, FM_ERR_FORMAT, "the file is empty");
    if (starts_with(start->tar, FM_INDEX_NAME))
        return fm_fail(error, FM_ERR_DAMAGED, "%s",
                       size < sizeof *start ? "the archive is cut short" : "the index is damaged");
    if (starts_with(start->tar + TAR_MAGIC_OFFSET, "ustar"))
        return fm_fail(
            error, FM_ERR_FORMAT,
            "this tar file does not start with an index: it is no fatmodel archive, or " REPACKED);
    if (starts_with(start->tar, "version https://git-lfs"))
        return fm_fail(error, FM_ERR_FORMAT, "the file is a Git LFS pointer; run `git lfs pull`");
    return fm_fail(error, FM_ERR_FORMAT,
                   "not a fatmodel archive; `fatmodel pack` makes one from a model");
}

const struct fm_index_member *fmi_member(const struct fm_index_header *index, size_t position)
{
    return (const void *)((const char *)index + index->header_size + position * index->member_size);
}

const struct fm_index_variant *fmi_variant(const struct fm_index_header *index, size_t position)
{
    const char *first = (const char *)fmi_member(index, index->n_members);
    return (const void *)(first + position * index->variant_size);
}

uint64_t fmi_entry_offset(const struct fm_index_header *index,
                          const struct fm_index_variant *variant, size_t entry)
{
    return entry < FORMAT_1_ENTRIES || index->format_version >= 2 ? variant->entries[entry] : 0;
}

uint64_t fmi_variant_flags(const struct fm_index_header *index,
                           const struct fm_index_variant *variant)
{
    return index->format_version >= 2 ? variant->flags : 0;
}

const struct fm_index_member *fmi_find_member(const struct fm_index_header *index,
                                              fm_member_kind kind)
{
    for (size_t i = 0; i < index->n_members; i++)
        if (fmi_member(index, i)->kind == kind)
            return fmi_member(index, i);
    return NULL;
}

static bool records_fit(const struct fm_index_header *index)
{
    uint64_t end = index->header_size + (uint64_t)index->n_members * index->member_size +
                   (uint64_t)index->n_variants * index->variant_size;
    return index->header_size >= sizeof *index &&
           index->member_size >= sizeof(struct fm_index_member) &&
           index->variant_size >= (index->format_version >= 2 ? sizeof(struct fm_index_variant)
                                                              : FORMAT_1_VARIANT_SIZE) &&
           (index->header_size | index->member_size | index->variant_size) % 8 == 0 &&
           index->n_variants <= FM_MAX_VARIANTS && end <= index->size;
}

static bool member_is_valid(const struct fm_index_header *index,
                            const struct fm_index_member *member)
{
    return member->name[FM_NAME_SIZE - 1] == '\0' && member->offset >= FM_TAR_BLOCK &&
           member->offset % DATA_ALIGNMENT == 0 &&
           fmi_within(member->offset, member->size, index->file_size);
}

static bool variant_is_valid(const struct fm_index_header *index,
                             const struct fm_index_variant *variant)
{
    if (variant->name[FM_NAME_SIZE - 1] != '\0' || variant->member >= index->n_members)
        return false;
    const struct fm_index_member *code = fmi_member(index, variant->member);
    for (size_t entry = 0; entry < FM_MAX_ENTRIES; entry++)
        if (fmi_entry_offset(index, variant, entry) >= code->size)
            return false;
    return code->kind == FM_MEMBER_CODE && code->offset % CODE_ALIGNMENT == 0;
}

static bool is_valid(const struct fm_index_header *index)
{
    if (!records_fit(index))
        return false;
    for (size_t i = 0; i < index->n_members; i++)
        if (!member_is_valid(index, fmi_member(index, i)))
            return false;
    for (size_t i = 0; i < index->n_variants; i++)
        if (!variant_is_valid(index, fmi_variant(index, i)))
            return false;
    return fmi_find_member(index, FM_MEMBER_SIGNATURE) && fmi_find_member(index, FM_MEMBER_DATA);
}

static fm_status check_index(const struct fm_index_header *index, size_t size, fm_error *error)
{
    const size_t unhashed = offsetof(struct fm_index_header, size);
    if (index->size != size ||
        fmi_hash((const char *)index + unhashed, size - unhashed) != index->hash)
        return fm_fail(error, FM_ERR_DAMAGED, "the index is damaged: its hash differs");
    if (index->min_reader > FM_FORMAT_VERSION || index->abi_version > FM_ABI_VERSION)
        return fm_fail(error, FM_ERR_VERSION,
                       "the archive has a newer format (%u, call ABI %u) than fatmodel " FM_VERSION
                       " reads (%u, call ABI %u); upgrade the loader",
                       index->format_version, index->abi_version, FM_FORMAT_VERSION,
                       FM_ABI_VERSION);
    if (!is_valid(index))
        return fm_fail(error, FM_ERR_FORMAT, "the index contradicts itself");
    return FM_OK;
}

fm_status fmi_read_index(const struct storage *storage, struct fm_index_header **index,
                         fm_error *error)
{
    struct file_start start = {0};
    size_t available = storage->size < sizeof start ? storage->size : sizeof start;
    fm_status status = fmi_read(storage, 0, available, &start, error);
    if (status != FM_OK)
        return status;
    if (available < sizeof start ||
        memcmp(start.index.magic, FM_INDEX_MAGIC, sizeof start.index.magic) != 0)
        return explain_other_file(&start, storage->size, error);
    size_t size = start.index.size;
    if (size < sizeof start.index || size > FM_MAX_INDEX_SIZE)
        return fm_fail(error, FM_ERR_DAMAGED, "the index is damaged");
    if (!(*index = malloc(size)))
        return fm_fail_memory(error);
    status = fmi_read(storage, FM_TAR_BLOCK, size, *index, error);
    return status == FM_OK ? check_index(*index, size, error) : status;
}

/* True if tar's header for some member is not in front of the place that the index gives. */
static bool members_moved(const struct storage *storage, const struct fm_index_header *index)
{
    for (size_t i = 0; i < index->n_members; i++) {
        const struct fm_index_member *member = fmi_member(index, i);
        char name[FM_NAME_SIZE];
        if (fmi_read(storage, member->offset - FM_TAR_BLOCK, sizeof name, name, NULL) == FM_OK &&
            strncmp(name, member->name, sizeof name) != 0)
            return true;
    }
    return false;
}

fm_status fmi_check_member(const struct storage *storage, const struct fm_index_header *index,
                           const struct fm_index_member *member, const void *bytes, fm_error *error)
{
    if (bytes &&
        (storage->host_has_v3 ? fmi_hash_v3 : fmi_hash)(bytes, member->size) == member->hash)
        return FM_OK;
    if (members_moved(storage, index))
        return fm_fail(error, FM_ERR_DAMAGED, "member '%s' is missing from its place: " REPACKED,
                       member->name);
    if (!bytes)
        return fm_fail(error, FM_ERR_DAMAGED,
                       "member '%s' is missing: the archive is cut short, at %llu of %llu bytes",
                       member->name, (unsigned long long)storage->size,
                       (unsigned long long)index->file_size);
    return fm_fail(error, FM_ERR_DAMAGED, "member '%s' is damaged: its hash differs", member->name);
}
