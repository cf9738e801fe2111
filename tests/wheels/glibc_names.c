/* Neither Debian nor conda-forge has a Python for musl, and compiling one takes minutes.
 * conda-forge's runs on musl with these functions, which are the few of glibc's that it calls and
 * musl lacks. */
#include <fcntl.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

/* Defines __NAME. Those that end in _chk leave out glibc's check of the buffer's size. */
#define GLIBC(type, name, ...)                                                                     \
    type glibc_##name(__VA_ARGS__) __asm__("__" #name);                                            \
    type glibc_##name(__VA_ARGS__)

#define RETURN_WITH_REST(call)                                                                     \
    va_list rest;                                                                                  \
    va_start(rest, format);                                                                        \
    int count = call;                                                                              \
    va_end(rest);                                                                                  \
    return count

// NOLINTBEGIN
// clang-format off
GLIBC(int, finite, double x) { return isfinite(x); }
GLIBC(int, isinf, double x) { return isinf(x); }
GLIBC(int, isinff, float x) { return isinf(x); }
GLIBC(int, isnan, double x) { return isnan(x); }
GLIBC(int, open64_2, const char *path, int flags) { return open(path, flags); }
GLIBC(void *, rawmemchr, char *at, int byte) { while (*at != (char)byte) at++; return at; }
GLIBC(void *, sched_cpualloc, size_t n_processors) { return calloc(n_processors / 64 + 1, 8); }
GLIBC(void, sched_cpufree, void *set) { free(set); }
GLIBC(void *, memcpy_chk, void *to, const void *from, size_t size) { return memcpy(to, from, size); }
GLIBC(void *, memmove_chk, void *to, const void *from, size_t size) { return memmove(to, from, size); }
GLIBC(char *, strcpy_chk, char *to, const char *from) { return strcpy(to, from); }
GLIBC(char *, realpath_chk, const char *path, char *to) { return realpath(path, to); }

GLIBC(int, vfprintf_chk, FILE *file, int flag, const char *format, va_list rest)
    { return vfprintf(file, format, rest); }
GLIBC(int, vsnprintf_chk, char *to, size_t size, int flag, size_t room, const char *format, va_list rest)
    { return vsnprintf(to, size, format, rest); }
GLIBC(int, printf_chk, int flag, const char *format, ...)
    { RETURN_WITH_REST(vprintf(format, rest)); }
GLIBC(int, fprintf_chk, FILE *file, int flag, const char *format, ...)
    { RETURN_WITH_REST(vfprintf(file, format, rest)); }
GLIBC(int, sprintf_chk, char *to, int flag, size_t room, const char *format, ...)
    { RETURN_WITH_REST(vsprintf(to, format, rest)); }
GLIBC(int, snprintf_chk, char *to, size_t size, int flag, size_t room, const char *format, ...)
    { RETURN_WITH_REST(vsnprintf(to, size, format, rest)); }
// clang-format on
// NOLINTEND
