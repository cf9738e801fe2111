/* Replacing a file on the systems that follow POSIX. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "dispatch/support/system.h"

enum { MAX_LINKS = 40 }; /* as in Linux */

static const int endings[] = {SIGHUP, SIGINT, SIGTERM};
static _Thread_local sigset_t mask_before;

static void remove_pending_and_die(int signal_number)
{
    output_remove_pending(); // NOLINT(bugprone-signal-handler): it calls only unlink
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

static void catch_endings(void)
{
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++)
        if (signal(endings[i], remove_pending_and_die) == SIG_IGN)
            signal(endings[i], SIG_IGN);
}

void system_hold_interrupts(void)
{
    sigset_t held;
    sigemptyset(&held);
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++)
        sigaddset(&held, endings[i]);
    pthread_sigmask(SIG_BLOCK, &held, &mask_before);
}

void system_allow_interrupts(void)
{
    pthread_sigmask(SIG_SETMASK, &mask_before, NULL);
}

/* The shell may have attached a regular file to these, and expects it to stay the same file. */
static int descriptor_named(const char *path)
{
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return STDOUT_FILENO;
    if (strcmp(path, "/dev/stderr") == 0)
        return STDERR_FILENO;
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        size_t length = strlen(folders[i]);
        char *end = NULL;
        long descriptor = strncmp(path, folders[i], length) ? -1 : strtol(path + length, &end, 10);
        if (descriptor >= 0 && descriptor <= INT_MAX && end != path + length && !*end)
            return (int)descriptor;
    }
    return -1;
}

/* `name` in the folder of `path`. */
static char *beside(const char *path, const char *name)
{
    const char *slash = strrchr(path, '/');
    char *result = NULL;
    return asprintf(&result, "%.*s%s", slash ? (int)(slash + 1 - path) : 0, path, name) < 0
               ? NULL
               : result;
}

/* Unlike realpath, this also follows a link to a file that does not exist yet. */
static char *follow_links(const char *path)
{
    char *current = strdup(path);
    for (int links = 0; current && links < MAX_LINKS; links++) {
        char target[PATH_MAX] = {0};
        if (readlink(current, target, sizeof target - 1) < 0)
            break;
        char *next = beside(*target == '/' ? "" : current, target);
        free(current);
        current = next;
    }
    return current;
}

static mode_t new_file_mode(void)
{
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

static FILE *open_temporary(struct output_file *file, const char *path, mode_t mode)
{
    file->destination = follow_links(path);
    char *temporary = file->destination ? beside(file->destination, ".fatmodel-XXXXXX") : NULL;
    system_hold_interrupts();
    int descriptor = temporary ? mkstemp(temporary) : -1;
    if (descriptor >= 0) {
        output_remember(file, temporary);
        catch_endings();
    }
    system_allow_interrupts();
    if (descriptor < 0) {
        free(temporary);
        return NULL;
    }
    (void)fchmod(descriptor, mode); /* some file systems have no modes */
    return fdopen(descriptor, "wb");
}

static FILE *open_descriptor(int descriptor)
{
    int flags = fcntl(descriptor, F_GETFL);
    errno = EBADF;
    int copy = flags < 0 || (flags & (O_WRONLY | O_RDWR)) == 0 ? -1 : dup(descriptor);
    return copy < 0 ? NULL : fdopen(copy, "wb");
}

FILE *system_open_output(struct output_file *file, const char *path, enum output_kind kind)
{
    int descriptor = descriptor_named(path);
    struct stat status;
    if (descriptor >= 0)
        return open_descriptor(descriptor);
    if (stat(path, &status) != 0)
        return errno == ENOENT && *path ? open_temporary(file, path, new_file_mode()) : NULL;
    if (!S_ISREG(status.st_mode))
        return fopen(path, "wb");
    if (kind == OUTPUT_RESULTS && access(path, W_OK) != 0)
        return NULL;
    return open_temporary(file, path, status.st_mode & 0777);
}

bool system_replace(const char *temporary, const char *destination)
{
    return rename(temporary, destination) == 0;
}

bool system_is_named_pipe(const char *path)
{
    struct stat status;
    return descriptor_named(path) < 0 && stat(path, &status) == 0 && S_ISFIFO(status.st_mode);
}

bool output_is_stdout(const char *path)
{
    return descriptor_named(path) == STDOUT_FILENO;
}

bool output_would_replace(const char *path, const char *input)
{
    int descriptor = descriptor_named(path);
    struct stat a, b;
    return (descriptor < 0 ? stat(path, &a) : fstat(descriptor, &a)) == 0 && stat(input, &b) == 0 &&
           S_ISREG(a.st_mode) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}
