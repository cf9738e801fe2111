#include "dispatch/loader/storage.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "dispatch/loader/status.h"

enum {
    HUGE_PAGE = 2 << 20,
    HUGE_PAGE_PAYS_FROM = 288 << 10,
    POPULATE_WRITE = 23, /* madvise's, from Linux 5.14; not every libc names it */
};

bool fmi_within(uint64_t offset, uint64_t size, uint64_t total)
{
    return offset <= total && size <= total - offset;
}

fm_status fmi_open_file(const char *path, struct storage *storage, fm_error *error)
{
    struct stat file;
    /* Without O_NONBLOCK, opening a pipe would wait for a writer. */
    *storage = (struct storage){.fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)};
    if (storage->fd < 0 || fstat(storage->fd, &file) != 0)
        return fm_fail(error, FM_ERR_IO, "%s", strerror(errno));
    if (!S_ISREG(file.st_mode))
        return fm_fail(error, FM_ERR_IO, "%s",
                       S_ISDIR(file.st_mode) ? strerror(EISDIR) : "not a regular file");
    storage->size = (uint64_t)file.st_size;
    return FM_OK;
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
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(storage->fd, (char *)into + done, size - done, (off_t)(offset + done));
        if (got > 0)
            done += (size_t)got;
        else if (got == 0)
            return cut_short(error);
        else if (errno != EINTR)
            return fm_fail(error, FM_ERR_IO, "%s", strerror(errno));
    }
    return FM_OK;
}

static fm_status refused(fm_error *error)
{
    if (errno == ENOMEM)
        return fm_fail_memory(error);
    return fm_fail(error, FM_ERR_MAP, "the system refuses a mapping: %s", strerror(errno));
}

static size_t round_up(size_t size, size_t unit)
{
    return (size + unit - 1) / unit * unit;
}

/* Returns the middle of three parts, after giving the other two back. */
static char *trim(char *pages, size_t length, size_t lead, size_t size)
{
    size_t end = lead + round_up(size, (size_t)sysconf(_SC_PAGESIZE));
    if (lead > 0)
        munmap(pages, lead);
    if (end < length)
        munmap(pages + end, length - end);
    return pages + lead;
}

/* Fresh small pages cost five times as much as reading into them, so a large copy starts on huge
 * pages where the system has them. What it does not need of the last one is given back. */
static char *allocate_pages(size_t size)
{
    const int protection = PROT_READ | PROT_WRITE, flags = MAP_PRIVATE | MAP_ANONYMOUS;
    if (size < HUGE_PAGE_PAYS_FROM)
        return mmap(NULL, size, protection, flags | MAP_POPULATE, -1, 0);
    size_t length = round_up(size, HUGE_PAGE) + HUGE_PAGE;
    char *pages = mmap(NULL, length, protection, flags, -1, 0);
    if (pages == MAP_FAILED)
        return pages;
    size_t lead = -(uintptr_t)pages % HUGE_PAGE;
    (void)madvise(pages, length, MADV_HUGEPAGE);
    (void)madvise(pages + lead, size, POPULATE_WRITE);
    return trim(pages, length, lead, size);
}

static fm_status map_copy(const struct storage *storage, uint64_t offset, size_t size,
                          int protection, struct mapping *mapping, fm_error *error)
{
    size_t length = size ? size : 1;
    char *pages = allocate_pages(length);
    if (pages == MAP_FAILED)
        return refused(error);
    *mapping = (struct mapping){pages, length, (unsigned char *)pages};
    fm_status status = fmi_read(storage, offset, size, pages, error);
    if (status != FM_OK)
        return status;
    if (mprotect(pages, length, protection) != 0)
        return refused(error);
    if (protection & PROT_EXEC)
        __builtin___clear_cache(pages, pages + size);
    return FM_OK;
}

static fm_status map_file(const struct storage *storage, uint64_t offset, size_t size,
                          int protection, struct mapping *mapping, fm_error *error)
{
    size_t lead = offset % (size_t)sysconf(_SC_PAGESIZE);
    unsigned char *pages = mmap(NULL, lead + size, protection, MAP_PRIVATE | MAP_POPULATE,
                                storage->fd, (off_t)(offset - lead));
    if (pages == MAP_FAILED)
        return refused(error);
    *mapping = (struct mapping){pages, lead + size, pages + lead};
    return FM_OK;
}

static fm_status map(const struct storage *storage, uint64_t offset, size_t size, fm_map_mode mode,
                     int protection, struct mapping *mapping, fm_error *error)
{
    /* Touching a mapped page past the end of the file would raise SIGBUS. */
    if (!fmi_within(offset, size, storage->size))
        return cut_short(error);
    fm_status status = mode == FM_MAP_SHARED && storage->fd >= 0 && size > 0
                           ? map_file(storage, offset, size, protection, mapping, error)
                           : map_copy(storage, offset, size, protection, mapping, error);
    if (status != FM_OK)
        fmi_unmap(mapping);
    return status;
}

fm_status fmi_map(const struct storage *storage, uint64_t offset, size_t size, fm_map_mode mode,
                  struct mapping *mapping, fm_error *error)
{
    fm_status status = map(storage, offset, size, mode, PROT_READ, mapping, error);
    if (status == FM_ERR_MAP && mode == FM_MAP_SHARED) /* some file systems cannot map at all */
        return map(storage, offset, size, FM_MAP_SNAPSHOT, PROT_READ, mapping, error);
    return status;
}

fm_status fmi_map_code(const struct storage *storage, uint64_t offset, size_t size,
                       fm_map_mode *mode, struct mapping *mapping, fm_error *error)
{
    fm_status status = map(storage, offset, size, *mode, PROT_READ | PROT_EXEC, mapping, error);
    if (status != FM_ERR_MAP)
        return status;
    if (storage->fd < 0)
        return fm_fail(error, FM_ERR_MAP,
                       "the system refuses to run code from memory; open the archive as a file");
    *mode = *mode == FM_MAP_SHARED ? FM_MAP_SNAPSHOT : FM_MAP_SHARED;
    status = map(storage, offset, size, *mode, PROT_READ | PROT_EXEC, mapping, error);
    if (status != FM_ERR_MAP)
        return status;
    return fm_fail(error, FM_ERR_MAP,
                   "the system refuses to run code both from memory and from this file; "
                   "put the archive on a mount without noexec");
}

void fmi_unmap(struct mapping *mapping)
{
    if (mapping->pages)
        munmap(mapping->pages, mapping->length);
    *mapping = (struct mapping){0};
}
