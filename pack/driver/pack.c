#include "pack/driver/pack.h"

#include <stdarg.h>

#include "pack/base/progress.h"
#include "pack/check/trial.h"
#include "pack/driver/variants.h"

/* A loop in a model need not end on inputs that the packer made up. */
enum { PROBE_SECONDS = 20 };

struct job {
    const struct program *program;
    struct built_variants built;
    FILE *notes, *progress;
    struct arena *arena;
    struct error *error;
};

__attribute__((format(printf, 2, 3))) static void note(const struct job *job, const char *format,
                                                       ...)
{
    if (!job->notes)
        return;
    va_list arguments;
    va_start(arguments, format);
    fputs("fatmodel: ", job->notes);
    vfprintf(job->notes, format, arguments);
    fputc('\n', job->notes);
    va_end(arguments);
}

variant_set variants_of_host(void)
{
    fm_host host = {.size = sizeof host};
    variant_set set = 0;
    if (fm_host_detect(&host) == FM_OK && fm_host_disable(&host, NULL, NULL) == FM_OK)
        for (size_t row = 0; row < variant_count(); row++)
            set |= (variant_set) !(variant_at(row)->needs & ~host.features) << row;
    return set;
}

static variant_set lowest(variant_set set)
{
    return set & -set;
}

/* Takes the answers from the first built variant that this host runs in time. The probe keeps a
 * batch of 0 if there is none. */
static bool record_answers(const struct job *job, struct probe *probe)
{
    const struct program *program = job->program;
    *probe = (struct probe){.inputs = program->probe.inputs};
    variant_set runnable = job->built.set & variants_of_host();
    if (!runnable)
        return true;
    /* Where all give the same bits, the fastest will do. */
    int row = program->same_bits ? 31 - __builtin_clz(runnable) : __builtin_ctz(runnable);
    struct trial trial = {&program->signature, .variant = variant_at((size_t)row)->target.name,
                          .seconds = PROBE_SECONDS};
    struct arena temporary = {0};
    enum trial_result result = TRIAL_FAILED;
    if (archive_of(program, &job->built, 1U << row, NULL, 0, &temporary, &trial.archive,
                   job->error))
        result = run_trial(&trial, &program->probe, job->arena, &probe->outputs, job->error);
    arena_release(&temporary);
    if (result == TRIAL_FAILED)
        return fail_in(job->error, "variant %s fails on the probe inputs: ", trial.variant);
    if (result == TRIAL_DONE)
        probe->batch = program->probe.batch;
    else
        note(job, "no probe is stored: the model ran for more than %d s on it", PROBE_SECONDS);
    return true;
}

static bool needs_answers(const struct program *program)
{
    return program->probe.batch && !program->probe.outputs;
}

bool answered_probe(const struct program *program, FILE *notes, struct arena *arena,
                    struct probe *probe, struct error *error)
{
    *probe = program->probe;
    struct job job = {program, .notes = notes, .arena = arena, .error = error};
    return !needs_answers(program) ||
           (build_variants(program, lowest(variants_of_host() & ~program->unfit_variants), NULL,
                           arena, &job.built, error) &&
            record_answers(&job, probe));
}

/* Runs each variant that this host can. *agreed is false if it returns false for other answers. */
static bool run_check(const struct job *job, struct bytes archive,
                      const struct archive_check *check, bool *agreed)
{
    struct trial trial = {&job->program->signature, archive,
                          .seconds = check->from_user ? 0 : PROBE_SECONDS};
    const char *inputs = check->from_user ? "the inputs of --check" : "the probe inputs";
    *agreed = true;
    for (variant_set set = job->built.set & variants_of_host(); set; set &= set - 1) {
        trial.variant = variant_at((size_t)__builtin_ctz(set))->target.name;
        struct arena temporary = {0};
        const struct bytes *got;
        show_progress(job->progress, "checking %s", trial.variant);
        enum trial_result result = run_trial(&trial, &check->probe, &temporary, &got, job->error);
        if (result == TRIAL_DONE)
            *agreed = compare_outputs(trial.signature, check, got, job->error);
        arena_release(&temporary);
        clear_progress(job->progress);
        if (result == TRIAL_FAILED || !*agreed)
            return fail_in(job->error, "variant %s fails on %s: ", trial.variant, inputs);
        if (result == TRIAL_TOO_SLOW)
            note(job, "variant %s was not checked: it ran for more than %d s", trial.variant,
                 PROBE_SECONDS);
    }
    return true;
}

/* The program's probe comes first among the checks, if there is one. */
static bool assemble_and_check(const struct job *job, const struct archive_check *checks,
                               size_t n_checks, struct bytes *archive)
{
    const struct program *program = job->program;
    if (!archive_of(program, &job->built, job->built.set, checks, n_checks, job->arena, archive,
                    job->error))
        return false;
    for (size_t i = 0; i < n_checks; i++) {
        bool agreed;
        if (run_check(job, *archive, &checks[i], &agreed))
            continue;
        if (agreed || checks[i].from_user || program->same_bits || !needs_answers(program))
            return false;
        /* Without the promise of the same bits, no variant's answer binds another. */
        note(job, "no probe is stored, as the variants disagree: %s", job->error->message);
        return assemble_and_check(job, checks + 1, n_checks - 1, archive);
    }
    return true;
}

bool pack_program(const struct program *program, const struct pack_options *options,
                  struct arena *arena, struct bytes *archive, struct error *error)
{
    struct job job = {program, .notes = options->notes, .progress = options->progress,
                      .arena = arena, .error = error};
    variant_set set = options->variants ? options->variants : variants_all();
    if (!build_variants(program, set, options->progress, arena, &job.built, error))
        return false;

    struct archive_check *checks = arena_array(arena, options->n_checks + 1, sizeof *checks);
    if (!checks)
        return fail_memory(error);
    bool runs_here = set & variants_of_host();
    checks[0].probe = program->probe;
    if (needs_answers(program) && runs_here && !record_answers(&job, &checks[0].probe))
        return false;
    if (!runs_here && !answered_probe(program, job.notes, arena, &checks[0].probe, error))
        return false;
    if (!program->same_bits)
        checks[0].rtol = checks[0].atol = LOOSE_TOLERANCE;
    size_t n_checks = checks[0].probe.batch != 0;
    for (size_t i = 0; i < options->n_checks; i++)
        checks[n_checks++] = options->checks[i];
    if (options->n_checks && !runs_here)
        note(&job, "this host can run none of the variants: the check is only stored for verify");
    return assemble_and_check(&job, checks, n_checks, archive);
}
