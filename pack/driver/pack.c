#include "pack/driver/pack.h"

#include "pack/base/progress.h"
#include "pack/check/trial.h"

struct job {
    const struct program *program;
    struct built_variants built;
    FILE *notes, *progress;
    struct error *error;
};

bool answered_probe(const struct program *program, variant_set variants, FILE *notes,
                    struct arena *arena, struct probe *probe, struct error *error)
{
    const struct probe_job job = {program, &(struct built_variants){0}, variants, notes, arena,
                                  error};
    struct archive_check checks[8 * sizeof variants];
    size_t count;
    if (!make_probes(&job, checks, &count))
        return false;
    if (count > 1)
        show_note(notes, "there is no self-test, as processors with and without FMA give different "
                         "answers; --cpu chooses one");
    *probe = count == 1 ? checks[0].probe : (struct probe){0};
    return true;
}

/* Runs each variant that the check binds and this host can run. With a `peer`, its
 * contributions are compared with that variant's. */
static bool run_check(const struct job *job, struct bytes archive,
                      const struct archive_check *check, const char *peer)
{
    struct trial trial = {&job->program->signature, archive,
                          .seconds = check->from_user ? 0 : PROBE_SECONDS, .peer = peer};
    const char *inputs = check->from_user ? "the inputs of --check" : "the probe inputs";
    for (variant_set set = job->built.set & variants_of_host(); set; set &= set - 1) {
        size_t row = (size_t)__builtin_ctz(set);
        if (check->variants && !(check->variants & position_bit(job->built.set, row)))
            continue;
        trial.variant = variant_at(row)->target.name;
        struct arena temporary = {0};
        const struct bytes *got;
        show_progress(job->progress, "checking %s", trial.variant);
        enum trial_result result = run_trial(&trial, &check->probe, &temporary, &got, job->error);
        if (result == TRIAL_DONE && !compare_outputs(trial.signature, check, got, job->error))
            result = TRIAL_FAILED;
        arena_release(&temporary);
        clear_progress(job->progress);
        if (result == TRIAL_FAILED)
            return fail_in(job->error, "variant %s fails on %s: ", trial.variant, inputs);
        if (result == TRIAL_TOO_SLOW)
            show_note(job->notes, "variant %s was not checked%s: it ran for more than %d s",
                      trial.variant, peer ? " for contributions" : "", PROBE_SECONDS);
    }
    return true;
}

/* A run of its own, so that slow contributions cannot use up the time for predictions. */
static bool check_contributions(const struct job *job, struct bytes archive)
{
    variant_set set = job->built.set & variants_of_host();
    if (!set || !job->program->signature.has_contributions)
        return true;
    return run_check(job, archive, &(struct archive_check){.probe = job->program->probe},
                     variant_at((size_t)__builtin_ctz(set))->target.name);
}

bool pack_program(const struct program *program, const struct pack_options *options,
                  struct arena *arena, struct bytes *archive, struct error *error)
{
    struct job job = {program, .notes = options->notes, .progress = options->progress,
                      .error = error};
    variant_set set =
        options->variants ? options->variants : variants_unasked(program->has_byte_products);
    if (!build_variants(program, set, options->progress, arena, &job.built, error))
        return false;

    struct archive_check *checks =
        arena_array(arena, variant_count() + options->n_checks, sizeof *checks);
    size_t n_checks;
    if (!checks)
        return fail_memory(error);
    if (!make_probes(&(struct probe_job){program, &job.built, set, job.notes, arena, error}, checks,
                     &n_checks))
        return false;
    for (size_t i = 0; i < options->n_checks; i++)
        checks[n_checks++] = options->checks[i];
    if (options->n_checks && !(set & variants_of_host()))
        show_note(job.notes,
                  "this host can run none of the variants: the check is only stored for verify");
    if (!archive_of(program, &job.built, set, checks, n_checks, arena, archive, error))
        return false;
    for (size_t i = 0; i < n_checks; i++)
        if (!run_check(&job, *archive, &checks[i], NULL))
            return false;
    return check_contributions(&job, *archive);
}
