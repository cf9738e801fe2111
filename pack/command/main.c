/* fatmodel-pack: the commands that need LLVM. `fatmodel` runs it with its own arguments. */
#include <llvm-c/ErrorHandling.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "dispatch/support/process.h"
#include "pack/command/request.h"
#include "pack/command/write.h"

static const char *model_path;

/* LLVM cannot return from these. Nothing has been written yet. */
static void end_on_fatal_error(const char *reason)
{
    fprintf(stderr, "fatmodel: %s: LLVM cannot compile this: %.*s\n", model_path,
            (int)strcspn(reason, "\n"), reason);
    _exit(EXIT_FAILED);
}

static int run(int argc, char **argv, struct request *request)
{
    if (!parse_request(argc, argv, request))
        return EXIT_USAGE;
    if (request->wants_help) {
        printf("%s\n%s", usage_of(request), help_of(request));
        return EXIT_DONE;
    }
    model_path = request->source.path;
    LLVMInstallFatalErrorHandler(end_on_fatal_error);
    return request->is_export ? run_export(request) : run_pack(request);
}

int main(int argc, char **argv)
{
    if (argc < 2 || (strcmp(argv[1], "pack") != 0 && strcmp(argv[1], "export") != 0)) {
        fputs("usage: fatmodel-pack pack|export ARGUMENT...\n", stderr);
        return EXIT_USAGE;
    }
    if (!prepare_process()) {
        perror("fatmodel: a standard descriptor is closed, and cannot be reserved");
        return EXIT_FAILED;
    }
    signal(SIGCHLD, SIG_DFL); /* children are waited for */

    struct arena arena = {0};
    struct error error;
    struct request request = {.is_export = !strcmp(argv[1], "export"),
                              .source = {.arena = &arena, .error = &error, .notes = stderr}};
    int status = run(argc - 1, argv + 1, &request);
    if (status == EXIT_DONE && !flush_stdout(&error))
        status = EXIT_FAILED;
    if (status != EXIT_DONE)
        fprintf(stderr, "fatmodel: %s\n%s", error.message,
                status == EXIT_USAGE ? usage_of(&request) : "");
    arena_release(&arena);
    return status;
}
