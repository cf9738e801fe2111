#include "pack/export/export.h"

#include <string.h>

#include "pack/command/request.h"
#include "pack/command/write.h"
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

/* Leaves out what the program gains nothing from or cannot be built for, but never the first
 * machine. */
static bool keep_fit_machines(const struct source *source, const struct program *program,
                              struct export_system *system)
{
    variant_set wanted = variants_unasked(program->has_byte_products);
    size_t kept = 0;
    for (size_t i = 0; i < system->n_machines; i++) {
        const struct export_machine *machine = &system->machines[i];
        variant_set level = machine->level ? 1U << (machine->level - variant_at(0)) : 0;
        if (i && level & ~wanted)
            continue;
        if (!(level & program->unfit_variants))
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

/* For each machine, the first variant that has FMA if and only if the machine does. */
static variant_set rounding_alike(const struct export_system *system)
{
    variant_set set = 0;
    for (size_t i = 0; i < system->n_machines; i++) {
        size_t row = 0;
        while (variant_at(row)->target.has_fma != system->machines[i].target.has_fma)
            row++;
        set |= 1U << row;
    }
    return set;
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
           answered_probe(&program, rounding_alike(system), source->notes, source->arena, &probe,
                          source->error) &&
           plan_export(&plan, &probe, source->arena, source->error) &&
           export_object(&plan, source->arena, object, source->error) &&
           export_header(&plan, source->arena, header, source->error);
}

/* A new object with an old header could overrun its scratch, so the two are written as a pair. */
static bool export_pair(struct request *request, struct export_system *system)
{
    struct source *source = &request->source;
    const char *folder = request->output;
    struct product pair[] = {
        {.path = arena_format(source->arena, "%s/%s.o", folder, request->name)},
        {.path = arena_format(source->arena, "%s/%s.h", folder, request->name)}};
    if (!pair[0].path || !pair[1].path)
        return fail_memory(source->error);
    if (!can_write_products(folder, pair, 2, source->error))
        return false;
    if (!export_model(request, system, &pair[0].bytes, &pair[1].bytes))
        return fail_in(source->error, "%s: ", source->path);
    return write_products(folder, pair, 2, source->arena, source->error);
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
    return export_pair(request, &system) ? EXIT_DONE : EXIT_FAILED;
}
