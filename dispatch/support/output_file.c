#include "dispatch/support/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fatmodel_error.h"

enum { MAX_LINKS = 40 };       /* as in Linux */
enum { MAX_NAME_SHOWN = 400 }; /* so that an fm_error has room for the cause */

static const int endings[] = {SIGHUP, SIGINT, SIGTERM};

/* Temporary files to remove if the user interrupts. */
static struct output_file *volatile pending;

static void remove_pending_and_die(int signal_number)
{
    for (const struct output_file *file = pending; file; file = file->next_pending)
        unlink(file->temporary);
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

/* Returns the mask to put back. */
static sigset_t hold_endings(void)
{
    sigset_t held, before;
    sigemptyset(&held);
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++)
        sigaddset(&held, endings[i]);
    pthread_sigmask(SIG_BLOCK, &held, &before);
    return before;
}

static void remember_pending(struct output_file *file)
{
    file->next_pending = pending;
    pending = file;
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++)
        if (signal(endings[i], remove_pending_and_die) == SIG_IGN)
            signal(endings[i], SIG_IGN);
}

static void forget_pending(struct output_file *file)
{
    struct output_file *volatile *link = &pending;
    while (*link && *link != file)
        link = &(*link)->next_pending;
    if (*link)
        *link = file->next_pending;
    free(file->temporary);
    file->temporary = NULL;
}

static bool refuse_because(const struct output_file *file, const char *cause, fm_error *error)
{
    size_t length = strlen(file->name), cut = length > MAX_NAME_SHOWN ? length - MAX_NAME_SHOWN : 0;
    fm_set_error(error, FM_ERR_IO, "cannot write %s%s: %s", cut ? "..." : "", file->name + cut,
                 cause);
    return false;
}

static bool refuse(const struct output_file *file, fm_error *error)
{
    return refuse_because(file, strerror(errno), error);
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
    sigset_t before = hold_endings();
    int descriptor = temporary ? mkstemp(temporary) : -1;
    if (descriptor >= 0) {
        file->temporary = temporary;
        remember_pending(file);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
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

static FILE *open_stream(struct output_file *file, const char *path, enum output_kind kind)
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

bool output_open(struct output_file *file, const char *path, enum output_kind kind, fm_error *error)
{
    if (!path)
        path = "-";
    *file = (struct output_file){.name = strcmp(path, "-") == 0 ? "standard output" : path};
    file->stream = open_stream(file, path, kind);
    if (!file->stream)
        return refuse(file, error);
    if (kind == OUTPUT_COMPILED && isatty(fileno(file->stream)))
        return refuse_because(file, "it is a terminal; send the bytes to a file or a pipe", error);
    return true;
}

bool output_check(const struct output_file *file, fm_error *error)
{
    return !ferror(file->stream) || refuse(file, error);
}

bool output_finish(struct output_file *file, fm_error *error)
{
    if (!output_check(file, error))
        return false;
    if (fflush(file->stream) != 0 || (file->temporary && fsync(fileno(file->stream)) != 0))
        return refuse(file, error);
    FILE *stream = file->stream;
    file->stream = NULL;
    return fclose(stream) == 0 || refuse(file, error);
}

bool output_publish(struct output_file *files, size_t count, fm_error *error)
{
    sigset_t before = hold_endings();
    bool named = true;
    for (struct output_file *file = files; named && file < files + count; file++) {
        named = !file->temporary || rename(file->temporary, file->destination) == 0 ||
                refuse(file, error);
        if (named)
            forget_pending(file);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return named;
}

void output_release(struct output_file *file)
{
    if (file->stream)
        fclose(file->stream);
    if (file->temporary)
        unlink(file->temporary);
    forget_pending(file);
    free(file->destination);
    *file = (struct output_file){0};
}

bool output_can_open(const char *path, enum output_kind kind, fm_error *error)
{
    struct output_file file = {.name = path};
    struct stat status;
    /* Opening a named pipe would wait for its reader, and closing it would send that away. */
    if (descriptor_named(path) < 0 && stat(path, &status) == 0 && S_ISFIFO(status.st_mode))
        return access(path, W_OK) == 0 || refuse(&file, error);
    bool opened = output_open(&file, path, kind, error);
    output_release(&file);
    return opened;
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
