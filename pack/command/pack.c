#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "dispatch/support/output_file.h"
#include "pack/base/progress.h"
#include "pack/check/tolerance.h"
#include "pack/check/user.h"
#include "pack/command/provenance.h"
#include "pack/command/write.h"
#include "pack/driver/model.h"
#include "pack/driver/pack.h"

static const char *first_name(variant_set set)
{
    return variant_at((size_t)__builtin_ctz(set))->target.name;
}

/* Leaves out what the program cannot be built for, but never a baseline. */
static bool choose_variants(const struct request *request, const struct program *program,
                            variant_set *set)
{
    const struct source *source = &request->source;
    variant_set asked =
        request->variants ? request->variants : variants_unasked(program->has_byte_products);
    variant_set baselines = variants_with_baselines(asked) & variants_baselines();
    if (!request->no_baseline)
        asked |= baselines;
    else if (baselines & ~asked)
        fprintf(source->notes, "fatmodel: warning: without %s, some hosts cannot run %s\n",
                first_name(baselines & ~asked), request->output);
    variant_set unfit = asked & program->unfit_variants;
    *set = asked & ~unfit;
    if (unfit & baselines || !*set) {
        const char *lost = first_name(unfit & baselines ? unfit & baselines : unfit);
        return fail(source->error, "%s, so it cannot be built for the baseline %s.%s",
                    program->unfit_reason, lost,
                    *set & baselines ? " Leave that architecture out with --variants" : "");
    }
    for (; unfit; unfit &= unfit - 1)
        fprintf(source->notes, "fatmodel: %s is left out: %s\n", first_name(unfit),
                program->unfit_reason);
    return true;
}

static bool read_checks(const struct request *request, const struct program *program,
                        struct pack_options *options)
{
    const struct signature *signature = &program->signature;
    const struct source *source = &request->source;
    struct archive_check *checks = arena_array(source->arena, request->n_checks, sizeof *checks);
    if (!checks)
        return fail_memory(source->error);
    for (size_t i = 0; i < request->n_checks; i++) {
        checks[i] =
            (struct archive_check){.from_user = true, .rtol = request->rtol, .atol = request->atol};
        if (!read_user_check(request->checks[i], signature, source->arena, &checks[i].probe,
                             source->error))
            return false;
        if (request->atol < 0) {
            /* --tolerance moves a prediction by its bound b, or through exp by a share of up to
             * b + b * b. libm's exp would make the archive depend on the machine. */
            double bound = program->error_bound ? strtod(program->error_bound, NULL) : 0;
            checks[i].atol = usual_atol(signature, &checks[i].probe, request->rtol) + bound;
            checks[i].rtol += fmin(bound * (1 + bound), 2);
        }
    }
    options->n_checks = request->n_checks;
    options->checks = checks;
    return true;
}

static bool pack_model(struct request *request, struct bytes *archive)
{
    struct source *source = &request->source;
    struct pack_options options = {.notes = source->notes,
                                   .progress = isatty(STDERR_FILENO) ? stderr : NULL};
    struct program program;
    if (output_would_replace(request->output, source->path))
        return fail(source->error, "-o names the model file itself");
    if (!(source->metadata = arena_array(source->arena, 1, sizeof *source->metadata)))
        return fail_memory(source->error);
    source->metadata->arena = source->arena;
    show_progress(options.progress, "reading");
    bool read = read_model(source, &request->build, &program);
    clear_progress(options.progress);
    return read && add_provenance(request, &program) &&
           choose_variants(request, &program, &options.variants) &&
           read_checks(request, &program, &options) &&
           pack_program(&program, &options, source->arena, archive, source->error);
}

int run_pack(struct request *request)
{
    struct source *source = &request->source;
    struct product archive = {.path = request->output};
    if (!can_write_products(NULL, &archive, 1, source->error))
        return EXIT_FAILED;
    if (!pack_model(request, &archive.bytes)) {
        error_prefix(source->error, "%s: ", source->path);
        return EXIT_FAILED;
    }
    return write_products(NULL, &archive, 1, source->arena, source->error) ? EXIT_DONE
                                                                           : EXIT_FAILED;
}
