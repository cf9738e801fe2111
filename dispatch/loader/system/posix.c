/* Files and mappings on the systems that follow POSIX. */
#include "dispatch/loader/system/posix.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fatmodel_error.h"

#ifndef MAP_POPULATE
#define MAP_POPULATE 0
#endif

fm_status fmi_open_file(const char *path, fmi_file *file, uint64_t *size, fm_error *error)
{
    struct stat status;
    /* Without O_NONBLOCK, opening a pipe would wait for a writer. */
    *file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (*file == NO_FILE || fstat((int)*file, &status) != 0)
        return fm_fail(error, FM_ERR_IO, "%s", strerror(errno));
    if (!S_ISREG(status.st_mode))
        return fm_fail(error, FM_ERR_IO, "%s",
                       S_ISDIR(status.st_mode) ? strerror(EISDIR) : "not a regular file");
    *size = (uint64_t)status.st_size;
    return FM_OK;
}

void fmi_close_file(fmi_file file)
{
    close((int)file);
}

fm_status fmi_read_file(fmi_file file, uint64_t offset, size_t size, void *into, size_t *got,
                        fm_error *error)
{
    ssize_t count;
    while ((count = pread((int)file, into, size, (off_t)offset)) < 0)
        if (errno != EINTR)
            return fm_fail(error, FM_ERR_IO, "%s", strerror(errno));
    *got = (size_t)count;
    return FM_OK;
}

static fm_status refused(fm_error *error)
{
    if (errno == ENOMEM)
        return fm_fail_memory(error);
    return fm_fail(error, FM_ERR_MAP, "the system refuses a mapping: %s", strerror(errno));
}

fm_status fmi_map_pages(size_t size, struct mapping *mapping, fm_error *error)
{
    void *pages = fmi_allocate_pages(size);
    if (pages == MAP_FAILED)
        return refused(error);
    *mapping = (struct mapping){pages, size, pages};
    return FM_OK;
}

fm_status fmi_seal_pages(struct mapping *mapping, bool is_code, fm_error *error)
{
    bool sealed = is_code ? fmi_make_executable(mapping)
                          : mprotect(mapping->pages, mapping->length, PROT_READ) == 0;
    return sealed ? FM_OK : refused(error);
}

fm_status fmi_map_file(fmi_file file, uint64_t offset, size_t size, bool is_code,
                       struct mapping *mapping, fm_error *error)
{
    if (is_code && !fmi_runs_code_from_files)
        return FM_ERR_MAP;
    size_t lead = offset % (size_t)sysconf(_SC_PAGESIZE);
    unsigned char *pages = mmap(NULL, lead + size, is_code ? PROT_READ | PROT_EXEC : PROT_READ,
                                MAP_PRIVATE | MAP_POPULATE, (int)file, (off_t)(offset - lead));
    if (pages == MAP_FAILED)
        return refused(error);
    *mapping = (struct mapping){pages, lead + size, pages + lead};
    return FM_OK;
}

void fmi_unmap(struct mapping *mapping)
{
    if (mapping->pages)
        munmap(mapping->pages, mapping->length);
    *mapping = (struct mapping){0};
}
