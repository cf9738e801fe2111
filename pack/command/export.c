#include "pack/export/export.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pack/command/request.h"
#include "pack/driver/model.h"
#include "pack/driver/pack.h"

enum { MAX_NAME_LENGTH = 100 };

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static bool check_name(const char *name, struct error *error)
{
    size_t length = strlen(name);
    if (!strspn(name, LETTERS) || strspn(name, LETTERS "0123456789_") != length ||
        length > MAX_NAME_LENGTH)
        return fail(error,
                    "--name takes a letter and then letters, digits or _, %d at most, not '%s'",
                    MAX_NAME_LENGTH, name);
    if (!strcasecmp(name, "fm") || !strncasecmp(name, "fm_", 3))
        return fail(error, "--name %s would clash with the names of libfatmodel", name);
    return true;
}

/* Leaves out what the program cannot be built for, but never the first machine. */
static bool keep_fit_machines(const struct source *source, const struct program *program,
                              struct export_system *system)
{
    size_t kept = 0;
    for (size_t i = 0; i < system->n_machines; i++) {
        const struct export_machine *machine = &system->machines[i];
        if (!machine->level || !(program->unfit_variants >> (machine->level - variant_at(0)) & 1))
            system->machines[kept++] = *machine;
        else if (i)
            fprintf(source->notes, "fatmodel: %s is left out: %s\n", machine->target.name,
                    program->unfit_reason);
        else
            return fail(source->error, "%s, so it cannot be built for %s", program->unfit_reason,
                        machine->target.name);
    }
    system->n_machines = kept;
    return true;
}

static bool export_model(struct request *request, struct export_system *system,
                         struct bytes *object, struct bytes *header)
{
    struct source *source = &request->source;
    struct program program;
    struct export_plan plan = {.program = &program, .system = system, .name = request->name};
    struct probe probe;
    request->build.small_scratch = system->is_microcontroller;
    return read_model(source, &request->build, &program) &&
           keep_fit_machines(source, &program, system) &&
           answered_probe(&program, source->notes, source->arena, &probe, source->error) &&
           plan_export(&plan, &probe, source->arena, source->error) &&
           export_object(&plan, source->arena, object, source->error) &&
           export_header(&plan, source->arena, header, source->error);
}

static bool make_folders(const char *path, struct arena *arena, struct error *error)
{
    char *folder = arena_format(arena, "%s/", path);
    if (!folder)
        return fail_memory(error);
    for (char *slash = folder; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdir(folder, 0777) && errno != EEXIST)
            return fail(error, "cannot make the folder %s: %s", folder, strerror(errno));
    }
    return !access(folder, W_OK) ||
           fail(error, "cannot write into the folder %s: %s", path, strerror(errno));
}

/* A new object with an old header could overrun its scratch, so neither replaces its file until
 * both are on disk. */
static bool write_pair(const struct request *request, struct bytes object, struct bytes header)
{
    struct arena *arena = request->source.arena;
    struct error *error = request->source.error;
    const char *object_path = arena_format(arena, "%s/%s.o", request->output, request->name);
    const char *header_path = arena_format(arena, "%s/%s.h", request->output, request->name);
    const char *waiting = arena_format(arena, "%s.%d.new", header_path, (int)getpid());
    if (!object_path || !header_path || !waiting)
        return fail_memory(error);
    if (!make_folders(request->output, arena, error) || !replace_file(waiting, header, error))
        return false;
    bool written = replace_file(object_path, object, error) &&
                   (!rename(waiting, header_path) ||
                    fail(error, "cannot write %s: %s", header_path, strerror(errno)));
    unlink(waiting);
    return written;
}

int run_export(struct request *request)
{
    struct source *source = &request->source;
    if (request->lists_targets) {
        list_export_targets(stdout);
        return EXIT_DONE;
    }
    struct export_choice choice = {request->target, request->cpu, request->features};
    struct export_system system;
    if (!check_name(request->name, source->error) ||
        !resolve_system(&choice, source->notes, source->arena, &system, source->error))
        return EXIT_USAGE;
    struct bytes object, header;
    if (!export_model(request, &system, &object, &header)) {
        error_prefix(source->error, "%s: ", source->path);
        return EXIT_FAILED;
    }
    return write_pair(request, object, header) ? EXIT_DONE : EXIT_FAILED;
}
