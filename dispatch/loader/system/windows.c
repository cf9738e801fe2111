/* Features, files and mappings on Windows. */
#define WIN32_LEAN_AND_MEAN
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

#include "dispatch/loader/system.h"
#include "fatmodel_error.h"
#include "variants/cpu_features.h"

enum {
    GRANULARITY = 64 << 10, /* of a view's offset, on every Windows */
    MAX_READ = 1 << 30,     /* ReadFile counts in 32 bits */
    SHARE_ALL = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
};

const fm_system fmi_this_system = FM_SYSTEM_WINDOWS;
const char fmi_memory_advice[] = "turn off Arbitrary Code Guard for this program";
const char fmi_file_advice[] = "turn off Arbitrary Code Guard for this program";

uint64_t fmi_read_features(void)
{
    const struct cpuid_answers answers = read_cpuid();
    return features_of_cpuid(&answers);
}

static HANDLE handle_of(fmi_file file)
{
    return (HANDLE)file; // NOLINT(performance-no-int-to-ptr)
}

/* The usual causes are in strerror's words, as on other systems: Python tells them by these. */
static fm_status unreadable(DWORD cause, fm_error *error)
{
    if (cause == ERROR_FILE_NOT_FOUND || cause == ERROR_PATH_NOT_FOUND ||
        cause == ERROR_INVALID_NAME)
        return fm_fail(error, FM_ERR_IO, "%s", strerror(ENOENT));
    if (cause == ERROR_ACCESS_DENIED || cause == ERROR_SHARING_VIOLATION)
        return fm_fail(error, FM_ERR_IO, "%s", strerror(EACCES));
    return fm_fail(error, FM_ERR_IO, "Windows error %lu", cause);
}

fm_status fmi_open_file(const char *path, fmi_file *file, uint64_t *size, fm_error *error)
{
    *file = NO_FILE;
    int length = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, NULL, 0);
    if (length == 0)
        return fm_fail(error, FM_ERR_IO, "the path is not UTF-8");
    wchar_t *wide = malloc((size_t)length * sizeof *wide);
    if (!wide)
        return fm_fail_memory(error);
    MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, length);
    /* With this flag a folder opens too, and so can be named as the cause. */
    HANDLE handle = CreateFileW(wide, GENERIC_READ, SHARE_ALL, NULL, OPEN_EXISTING,
                                FILE_FLAG_BACKUP_SEMANTICS, NULL);
    DWORD cause = GetLastError();
    free(wide);
    if ((*file = (fmi_file)handle) == NO_FILE)
        return unreadable(cause, error);
    BY_HANDLE_FILE_INFORMATION status;
    if (GetFileType(handle) != FILE_TYPE_DISK || !GetFileInformationByHandle(handle, &status))
        return fm_fail(error, FM_ERR_IO, "not a regular file");
    if (status.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY)
        return fm_fail(error, FM_ERR_IO, "%s", strerror(EISDIR));
    *size = (uint64_t)status.nFileSizeHigh << 32 | status.nFileSizeLow;
    return FM_OK;
}

void fmi_close_file(fmi_file file)
{
    CloseHandle(handle_of(file));
}

fm_status fmi_read_file(fmi_file file, uint64_t offset, size_t size, void *into, size_t *got,
                        fm_error *error)
{
    OVERLAPPED place = {.Offset = (DWORD)offset, .OffsetHigh = (DWORD)(offset >> 32)};
    DWORD count = 0;
    if (!ReadFile(handle_of(file), into, size < MAX_READ ? size : MAX_READ, &count, &place) &&
        GetLastError() != ERROR_HANDLE_EOF)
        return unreadable(GetLastError(), error);
    *got = count;
    return FM_OK;
}

static fm_status refused(fm_error *error)
{
    DWORD cause = GetLastError();
    if (cause == ERROR_NOT_ENOUGH_MEMORY || cause == ERROR_COMMITMENT_LIMIT)
        return fm_fail_memory(error);
    return fm_fail(error, FM_ERR_MAP, "the system refuses a mapping: Windows error %lu", cause);
}

/* Control Flow Guard takes all of a page that becomes executable for a valid target of calls. */
static DWORD protection_of(bool is_code)
{
    return is_code ? PAGE_EXECUTE_READ : PAGE_READONLY;
}

fm_status fmi_map_pages(size_t size, struct mapping *mapping, fm_error *error)
{
    void *pages = VirtualAlloc(NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
    *mapping = (struct mapping){pages, size, pages};
    return pages ? FM_OK : refused(error);
}

fm_status fmi_seal_pages(struct mapping *mapping, bool is_code, fm_error *error)
{
    DWORD before;
    if (!VirtualProtect(mapping->pages, mapping->length, protection_of(is_code), &before))
        return refused(error);
    if (is_code)
        FlushInstructionCache(GetCurrentProcess(), mapping->pages, mapping->length);
    return FM_OK;
}

fm_status fmi_map_file(fmi_file file, uint64_t offset, size_t size, bool is_code,
                       struct mapping *mapping, fm_error *error)
{
    /* The right to execute is asked for only now, since a snapshot does without it. */
    HANDLE source =
        ReOpenFile(handle_of(file), GENERIC_READ | (is_code ? GENERIC_EXECUTE : 0), SHARE_ALL, 0);
    if (source == INVALID_HANDLE_VALUE) // NOLINT(performance-no-int-to-ptr)
        return refused(error);
    size_t lead = offset % GRANULARITY;
    HANDLE section = CreateFileMappingW(source, NULL, protection_of(is_code), 0, 0, NULL);
    unsigned char *pages =
        section ? MapViewOfFile(section, FILE_MAP_READ | (is_code ? FILE_MAP_EXECUTE : 0),
                                (DWORD)(offset >> 32), (DWORD)(offset - lead), lead + size)
                : NULL;
    fm_status status = pages ? FM_OK : refused(error);
    if (pages)
        *mapping = (struct mapping){pages, lead + size, pages + lead};
    if (section)
        CloseHandle(section);
    CloseHandle(source);
    return status;
}

void fmi_unmap(struct mapping *mapping)
{
    /* Each of these calls refuses the other's pages. */
    if (mapping->pages && !UnmapViewOfFile(mapping->pages))
        VirtualFree(mapping->pages, 0, MEM_RELEASE);
    *mapping = (struct mapping){0};
}
