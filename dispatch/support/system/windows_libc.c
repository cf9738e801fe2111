#include "dispatch/support/system/windows_libc.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdint.h>
#include <windows.h>

#include "dispatch/support/parallel.h"

void *fms_calloc(size_t count, size_t size)
{
    size_t total = 0;
    void *memory = __builtin_mul_overflow(count, size, &total) ? NULL : malloc(total);
    return memory ? memset(memory, 0, total) : NULL;
}

int fms_posix_memalign(void **memory, size_t alignment, size_t size)
{
    return (*memory = _aligned_malloc(size, alignment)) ? 0 : ENOMEM;
}

char *fms_strndup(const char *text, size_t limit)
{
    size_t length = strnlen(text, limit);
    char *copy = calloc(length + 1, 1);
    return copy ? memcpy(copy, text, length) : NULL;
}

int fms_asprintf(char **text, const char *format, ...)
{
    va_list arguments, again;
    va_start(arguments, format);
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, arguments);
    *text = length < 0 ? NULL : malloc((size_t)length + 1);
    length = *text ? vsnprintf(*text, (size_t)length + 1, format, again) : -1;
    va_end(again);
    va_end(arguments);
    return length;
}

char *fms_strsep(char **rest, const char *separators)
{
    char *start = *rest;
    *rest = start ? strpbrk(start, separators) : NULL;
    if (*rest)
        *(*rest)++ = '\0';
    return start;
}

int fms_open(const char *path, int flags, int mode)
{
    int length = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, NULL, 0);
    wchar_t *wide = length ? calloc((size_t)length, sizeof *wide) : NULL;
    if (!wide) {
        errno = length ? ENOMEM : EILSEQ;
        return -1;
    }
    MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, length);
    int file = _wopen(wide, flags | _O_BINARY, mode & (_S_IREAD | _S_IWRITE));
    free(wide);
    return file;
}

ssize_t fms_pwrite(int file, const void *bytes, size_t size, off_t offset)
{
    if (_lseeki64(file, offset, SEEK_SET) < 0)
        return -1;
    return _write(file, bytes, size < INT_MAX ? (unsigned)size : INT_MAX);
}

size_t available_processors(void)
{
    DWORD_PTR allowed = 0, present = 0;
    /* A process that spans groups of 64 processors has no mask. */
    if (GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present) && allowed)
        return (size_t)__builtin_popcountll(allowed);
    return GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
}
