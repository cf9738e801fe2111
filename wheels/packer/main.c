/* The wheels' packer has lld built in, and starts a second copy of itself to link. A process of its
 * own is needed, as lld resets LLVM's global options and exits on some errors. */
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "pack/codegen/link.h"

int run_lld(char **arguments);
int packer_main(int argc, char **argv); /* the main of pack/command/main.c, renamed */

static bool is_linker;

/* /proc may be missing, so ask the kernel for the path that it ran. */
const char *linker_program(void)
{
    return (const char *)getauxval(AT_EXECFN); // NOLINT(performance-no-int-to-ptr)
}

/* lld takes its inputs only by name, and /dev/fd is missing on AWS Lambda and in a bare chroot. So
 * this stands in for the C library's open. */
int open(const char *path, int flags, ...) // NOLINT(readability-inconsistent-declaration-*)
{
    size_t length = strlen(LINKER_INPUT_FOLDER);
    if (is_linker && !strncmp(path, LINKER_INPUT_FOLDER, length))
        return dup((int)strtol(path + length, NULL, 10));
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return openat(AT_FDCWD, path, flags, mode);
}

int main(int argc, char **argv)
{
    is_linker = argc > 1 && !strcmp(argv[1], LINKER_FIRST_FLAG);
    return is_linker ? run_lld(argv) : packer_main(argc, argv);
}
