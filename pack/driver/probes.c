#include "pack/driver/probes.h"

#include "pack/base/progress.h"
#include "pack/check/trial.h"

/* A stand-in for FMA calls fmaf for each element, which is far slower than any real variant. */
enum { STAND_IN_SECONDS = 10 * PROBE_SECONDS };

variant_set variants_of_host(void)
{
    fm_host host = {.size = sizeof host};
    variant_set set = 0;
    if (fm_host_detect(&host) == FM_OK && fm_host_disable(&host, NULL, NULL) == FM_OK)
        for (size_t row = 0; row < variant_count(); row++)
            set |= (variant_set) !(variant_at(row)->target.needs & ~host.features) << row;
    return set;
}

/* The variants that are known to give the same bits as this one. */
static variant_set alike(const struct program *program, size_t row)
{
    if (program->same_bits)
        return variants_all();
    variant_set set = 1U << row;
    for (size_t other = 0; program->only_fma_differs && other < variant_count(); other++)
        if (variant_at(other)->target.has_fma == variant_at(row)->target.has_fma)
            set |= 1U << other;
    return set;
}

/* Runs the best built variant in `set`, or else builds the first. A run that is too slow is no
 * failure, and leaves *outputs NULL. */
static bool record(const struct probe_job *job, variant_set set, unsigned seconds,
                   const struct bytes **outputs)
{
    const struct program *program = job->program;
    struct built_variants built = *job->built;
    if (!(set & built.set) &&
        !build_variants(program, set & -set, NULL, job->arena, &built, job->error))
        return false;
    size_t row = (size_t)(31 - __builtin_clz(set & built.set));
    struct trial trial = {&program->signature, .variant = variant_at(row)->target.name,
                          .seconds = seconds};
    struct arena temporary = {0};
    enum trial_result result = TRIAL_FAILED;
    if (archive_of(program, &built, 1U << row, NULL, 0, &temporary, &trial.archive, job->error))
        result = run_trial(&trial, &program->probe, job->arena, outputs, job->error);
    arena_release(&temporary);
    if (result == TRIAL_FAILED)
        return fail_in(job->error, "variant %s fails on the probe inputs: ", trial.variant);
    if (result == TRIAL_TOO_SLOW) {
        show_note(job->notes, "no probe is stored: the model ran for more than %u s on it",
                  seconds);
        *outputs = NULL;
    }
    return true;
}

/* A program that fuses where the target would not, and the other way round. With it, a host that
 * runs only one kind of variant finds the other kind's answers, and so writes the same archive. */
struct stand_in {
    struct program program;
    const struct program *original;
};

static LLVMModuleRef emit_stand_in(const struct program *program, const struct target *target,
                                   LLVMContextRef context, struct error *error)
{
    const struct program *original = ((const struct stand_in *)program)->original;
    struct target other = *target;
    other.has_fma = !target->has_fma;
    return original->emit(original, &other, context, error);
}

static bool record_by_stand_in(const struct probe_job *job, variant_set runnable,
                               const struct bytes **outputs)
{
    struct stand_in stand_in = {*job->program, job->program};
    stand_in.program.emit = emit_stand_in;
    struct probe_job other = *job;
    other.program = &stand_in.program;
    other.built = &(struct built_variants){0};
    return record(&other, runnable, STAND_IN_SECONDS, outputs);
}

/* `variants` all give these outputs. They join the first check that they pass, or get their own. */
static void add_to_group(const struct probe_job *job, variant_set variants,
                         const struct bytes *outputs, struct archive_check *checks, size_t *count)
{
    const struct program *program = job->program;
    struct archive_check *check = checks;
    struct error difference;
    while (check < checks + *count &&
           !compare_outputs(&program->signature, check, outputs, &difference))
        check++;
    if (check == checks + *count) {
        double tolerance = program->same_bits ? 0 : LOOSE_TOLERANCE;
        *check = (struct archive_check){program->probe, .rtol = tolerance, .atol = tolerance};
        check->probe.outputs = outputs;
        ++*count;
    }
    for (; variants; variants &= variants - 1)
        check->variants |= position_bit(job->variants, (size_t)__builtin_ctz(variants));
}

/* Variants that could not be run are expected to agree with the others, if those all agree. */
static void settle_unknown(const struct probe_job *job, variant_set unknown,
                           struct archive_check *checks, size_t count)
{
    if (count == 1)
        checks->variants = 0;
    for (; count > 1 && unknown; unknown &= unknown - 1)
        show_note(job->notes,
                  "no probe is stored for %s: this host cannot run it, and the others disagree",
                  variant_at((size_t)__builtin_ctz(unknown))->target.name);
}

bool make_probes(const struct probe_job *job, struct archive_check *checks, size_t *count)
{
    const struct program *program = job->program;
    const variant_set runnable = variants_of_host() & ~program->unfit_variants;
    /* If nothing can be told apart, one set of answers has to serve all. */
    const bool as_one =
        program->probe.outputs || !(program->only_fma_differs || job->built->set & runnable);
    variant_set unknown = 0;
    *count = 0;
    for (variant_set left = program->probe.batch ? job->variants : 0, kin; left; left &= ~kin) {
        kin = as_one ? variants_all() : alike(program, (size_t)__builtin_ctz(left));
        const struct bytes *outputs = program->probe.outputs;
        if (!outputs && !(runnable & (program->only_fma_differs ? runnable : kin))) {
            unknown |= left & kin;
            continue;
        }
        if (!outputs && !(kin & runnable ? record(job, kin & runnable, PROBE_SECONDS, &outputs)
                                         : record_by_stand_in(job, runnable, &outputs)))
            return false;
        if (!outputs) {
            *count = 0;
            return true;
        }
        add_to_group(job, left & kin, outputs, checks, count);
    }
    settle_unknown(job, unknown, checks, *count);
    return true;
}
