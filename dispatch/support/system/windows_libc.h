/* What the loader's clients use of POSIX and Windows lacks. The build puts this file before each of
 * their sources, so that those need no #ifdef. The loader does without it. */
#ifndef DISPATCH_SUPPORT_SYSTEM_WINDOWS_LIBC_H
#define DISPATCH_SUPPORT_SYSTEM_WINDOWS_LIBC_H

/* These come first, so that the macros below leave their declarations alone. */
#include <direct.h>
#include <fcntl.h>
#include <io.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Windows' free cannot take aligned memory, so all memory comes from the aligned heap. */
void *fms_calloc(size_t count, size_t size);
int fms_posix_memalign(void **memory, size_t alignment, size_t size);
char *fms_strndup(const char *text, size_t limit);
int fms_asprintf(char **text, const char *format, ...);
#define FMS_HEAP_ALIGNMENT 16
#define malloc(size) _aligned_malloc(size, FMS_HEAP_ALIGNMENT)
#define realloc(memory, size) _aligned_realloc(memory, size, FMS_HEAP_ALIGNMENT)
#define aligned_alloc(alignment, size) _aligned_malloc(size, alignment)
#define free _aligned_free
#define calloc fms_calloc
#define posix_memalign fms_posix_memalign
#define strdup(text) fms_strndup(text, (size_t)-1)
#define strndup fms_strndup
#define asprintf fms_asprintf

char *fms_strsep(char **rest, const char *separators);
#define strsep fms_strsep

/* It takes UTF-8 even inside Python, whose code page is another, and is always binary. */
int fms_open(const char *path, int flags, int mode);
ssize_t fms_pwrite(int file, const void *bytes, size_t size, off_t offset);
#undef ftello
#undef fseeko
#undef ftruncate
#undef X_OK
#define open(path, flags, mode) fms_open(path, flags, mode)
#define pwrite fms_pwrite
#define ftello _ftelli64
#define fseeko _fseeki64
#define ftruncate _chsize_s
#define fsync _commit
#define lstat stat
#define mkdir(path, mode) _mkdir(path)
#define O_CLOEXEC _O_NOINHERIT
#define X_OK 0 /* _access refuses it */

#endif
