#include "dispatch/loader/storage.h"

#include <string.h>

#include "dispatch/loader/status.h"

bool fmi_within(uint64_t offset, uint64_t size, uint64_t total)
{
    return offset <= total && size <= total - offset;
}

static fm_status cut_short(fm_error *error)
{
    return fm_fail(error, FM_ERR_DAMAGED, "the archive is cut short");
}

fm_status fmi_read(const struct storage *storage, uint64_t offset, size_t size, void *into,
                   fm_error *error)
{
    if (!fmi_within(offset, size, storage->size))
        return cut_short(error);
    if (storage->bytes) {
        memcpy(into, storage->bytes + offset, size);
        return FM_OK;
    }
    for (size_t done = 0, got = 0; done < size; done += got) {
        fm_status status = fmi_read_file(storage->file, offset + done, size - done,
                                         (char *)into + done, &got, error);
        if (status != FM_OK || got == 0)
            return status != FM_OK ? status : cut_short(error);
    }
    return FM_OK;
}

static fm_status map_copy(const struct storage *storage, uint64_t offset, size_t size, bool is_code,
                          struct mapping *mapping, fm_error *error)
{
    fm_status status = fmi_map_pages(size ? size : 1, mapping, error);
    if (status == FM_OK)
        status = fmi_read(storage, offset, size, mapping->pages, error);
    return status == FM_OK ? fmi_seal_pages(mapping, is_code, error) : status;
}

static fm_status map(const struct storage *storage, uint64_t offset, size_t size, fm_map_mode mode,
                     bool is_code, struct mapping *mapping, fm_error *error)
{
    /* Touching a mapped page past the end of the file would raise SIGBUS. */
    if (!fmi_within(offset, size, storage->size))
        return cut_short(error);
    fm_status status = mode == FM_MAP_SHARED && storage->file != NO_FILE && size > 0
                           ? fmi_map_file(storage->file, offset, size, is_code, mapping, error)
                           : map_copy(storage, offset, size, is_code, mapping, error);
    if (status != FM_OK)
        fmi_unmap(mapping);
    return status;
}

fm_status fmi_map(const struct storage *storage, uint64_t offset, size_t size, fm_map_mode mode,
                  struct mapping *mapping, fm_error *error)
{
    fm_status status = map(storage, offset, size, mode, false, mapping, error);
    if (status == FM_ERR_MAP && mode == FM_MAP_SHARED) /* some file systems cannot map at all */
        return map(storage, offset, size, FM_MAP_SNAPSHOT, false, mapping, error);
    return status;
}

fm_status fmi_map_code(const struct storage *storage, uint64_t offset, size_t size,
                       fm_map_mode *mode, struct mapping *mapping, fm_error *error)
{
    fm_status status = map(storage, offset, size, *mode, true, mapping, error);
    if (status != FM_ERR_MAP)
        return status;
    if (storage->file == NO_FILE)
        return fm_fail(error, FM_ERR_MAP, "the system refuses to run code from memory; %s",
                       fmi_memory_advice);
    *mode = *mode == FM_MAP_SHARED ? FM_MAP_SNAPSHOT : FM_MAP_SHARED;
    status = map(storage, offset, size, *mode, true, mapping, error);
    if (status != FM_ERR_MAP)
        return status;
    return fm_fail(error, FM_ERR_MAP,
                   "the system refuses to run code both from memory and from this file; %s",
                   fmi_file_advice);
}
