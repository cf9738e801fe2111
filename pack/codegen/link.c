/* Runs ld.lld on files that exist only in memory, so an interrupted pack leaves nothing behind. */
#include "pack/codegen/link.h"

#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "pack/base/file.h"
#include "pack/codegen/library.h"

enum { OBJECT, RUNTIME, OUTPUT, MESSAGES, N_FILES };

static bool fill(int file, struct bytes bytes)
{
    for (size_t done = 0; done < bytes.size;) {
        ssize_t written = write(file, bytes.data + done, bytes.size - done);
        if (written < 0)
            return false;
        done += (size_t)written;
    }
    return true;
}

__attribute__((weak)) const char *linker_program(void)
{
    return LINKER;
}

/* Returns 0 or an errno. */
static int start_linker(const struct target *target, const int *files, pid_t *child)
{
    char object[32], runtime[32];
    snprintf(object, sizeof object, LINKER_INPUT_FOLDER "%d", files[OBJECT]);
    snprintf(runtime, sizeof runtime, LINKER_INPUT_FOLDER "%d", files[RUNTIME]);
    char *erratum = target_arch(target) == TARGET_AARCH64 ? "--fix-cortex-a53-843419" : NULL;
    // clang-format off
    char *arguments[] = {
        LINKER, LINKER_FIRST_FLAG, "-Bsymbolic", "--no-undefined", "--no-rosegment",
        "-z", "rodynamic", "-z", "text", "-z", "noexecstack", "-z", "norelro", "--gc-sections",
        "--build-id", "--threads=1", "-o", "-", object, runtime, erratum, NULL};
    // clang-format on
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    /* A duplicate stays open across exec. Before glibc 2.29 it must come from another number. */
    for (int input = OBJECT; input <= RUNTIME; input++) {
        posix_spawn_file_actions_adddup2(&actions, files[input], STDOUT_FILENO);
        posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, files[input]);
    }
    posix_spawn_file_actions_adddup2(&actions, files[OUTPUT], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, files[MESSAGES], STDERR_FILENO);
    int code = posix_spawnp(child, linker_program(), &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return code;
}

static bool explain(const char *messages, struct error *error)
{
    static const char undefined[] = "undefined symbol: ";
    const char *name = strstr(messages, undefined);
    if (!name)
        return fail(error, LINKER " failed: %s", messages);
    name += strlen(undefined);
    return fail(error, "its code needs the undefined symbol '%.*s', which fatmodel does not supply",
                (int)strcspn(name, "\n"), name);
}

static bool link_files(const struct target *target, const int *files, struct arena *arena,
                       struct bytes *linked, struct error *error)
{
    pid_t child;
    int status, code = start_linker(target, files, &child);
    if (code)
        return fail(error, "cannot run " LINKER ": %s", strerror(code));
    if (waitpid(child, &status, 0) != child)
        return fail(error, "waiting for " LINKER ": %s", strerror(errno));
    if (!read_descriptor(files[status ? MESSAGES : OUTPUT], arena, linked))
        return fail_memory(error);
    return !status || explain((const char *)linked->data, error);
}

bool link_variant(const struct target *target, struct bytes object, struct arena *arena,
                  struct bytes *linked, struct error *error)
{
    int files[N_FILES], n_open = 0;
    while (n_open < N_FILES && (files[n_open] = memfd_create("fatmodel", MFD_CLOEXEC)) >= 0)
        n_open++;
    bool ready = n_open == N_FILES && fill(files[OBJECT], object) &&
                 fill(files[RUNTIME], library_runtime_object(target));
    bool done = ready ? link_files(target, files, arena, linked, error)
                      : fail(error, "cannot hand the code to the linker: %s", strerror(errno));
    while (n_open)
        close(files[--n_open]);
    return done;
}
