#include "pack/check/trial.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "dispatch/support/compare.h"
#include "dispatch/support/sizes.h"
#include "fatmodel_element.h"
#include "fatmodel_error.h"

enum { ALIGNMENT = 64 };

/* Memory that the child shares with the packer. */
struct report {
    fm_error error;
    _Alignas(ALIGNMENT) unsigned char outputs[];
};

static size_t aligned(size_t size)
{
    return (size / ALIGNMENT + 1) * ALIGNMENT;
}

struct call {
    size_t batch;
    const void **inputs;
    void **outputs;
    const int64_t *sizes;
};

/* A forest has other kernels for other numbers of rows. The probe's rows, one by one and repeated
 * to fill each width of block, must give what they gave together. */
static fm_status repeat_rows(const fm_model *model, const struct call *call, void *scratch,
                             fm_error *error)
{
    static const size_t lengths[] = {1, 1, 1, 1, 1, 1, 1, 1, 128, 250, 500};
    enum { LONGEST = 500, MOST_VALUES = 1 << 24 };
    size_t n_features = fm_n_features(model), width = fm_n_outputs(model, 0), first = 0;
    size_t room = n_features + width <= MOST_VALUES / LONGEST ? LONGEST : 1;
    double *rows = malloc(room * (n_features + width) * sizeof *rows);
    if (!rows)
        return fm_fail_memory(error);
    double *got = rows + room * n_features;
    const double *given = call->inputs[0], *wanted = call->outputs[0];
    fm_status status = FM_OK;
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths && lengths[i] <= room && !status; i++) {
        for (size_t row = 0; row < lengths[i]; row++)
            memcpy(rows + row * n_features, given + (first + row) % call->batch * n_features,
                   n_features * sizeof *rows);
        status = fm_predict_f64(model, rows, lengths[i], got, 0, scratch, fm_scratch_size(model));
        for (size_t j = 0; j < lengths[i] * width && !status; j++) {
            double want = wanted[(first * width + j) % (call->batch * width)];
            status = got[j] == want || (isnan(got[j]) && isnan(want)) ? FM_OK : FM_ERR_DAMAGED;
        }
        fm_set_error(error, status, "a batch of %zu gives other answers", lengths[i]);
        first += lengths[i];
    }
    free(rows);
    return status;
}

static fm_status open_variant(struct bytes archive, const char *variant, fm_model **model,
                              fm_error *error)
{
    fm_options options = {.size = sizeof options, .variant = variant, .strict = 1};
    return fm_open_memory(archive.data, archive.size, &options, model, error);
}

static fm_status compare_with_peer(const struct trial *trial, const fm_model *model,
                                   const struct call *call, fm_error *error)
{
    fm_model *peer;
    fm_status status = open_variant(trial->archive, trial->peer, &peer, error);
    if (status != FM_OK)
        return status;
    bool agree = contributions_agree(model, peer, call->inputs[0], call->batch, error);
    fm_close(peer);
    return agree ? FM_OK : error->status;
}

static fm_status open_and_run(const struct trial *trial, const struct call *call, fm_error *error)
{
    fm_model *model;
    fm_status status = open_variant(trial->archive, trial->variant, &model, error);
    if (status != FM_OK)
        return status;
    int64_t sizes[FM_MAX_SIZES];
    memcpy(sizes, call->sizes, sizeof sizes);
    if (!sizes_complete(model, sizes, error)) {
        fm_close(model);
        return error->status;
    }
    size_t size = aligned(fm_scratch_size(model));
    void *scratch = aligned_alloc(ALIGNMENT, size);
    /* Callers may leave anything in scratch, so the answer must not rely on zeros. */
    status = scratch ? fm_run_sized(model, call->inputs, call->outputs, call->sizes,
                                    memset(scratch, 0xa5, size), size, NULL)
                     : FM_ERR_MEMORY;
    fm_set_error(error, status, "%s", fm_status_text(status));
    if (status == FM_OK && trial->signature->leaf_width)
        status = trial->peer ? compare_with_peer(trial, model, call, error)
                             : repeat_rows(model, call, scratch, error);
    free(scratch);
    fm_close(model);
    return status;
}

static enum trial_result run_in_child(const struct trial *trial, const struct call *call,
                                      struct report *report, struct error *error)
{
    report->error.size = sizeof report->error;
    pid_t child = fork();
    if (!child) {
        /* Processor time, so that a busy machine makes no difference. */
        struct rlimit no_core = {0, 0}, limit = {trial->seconds, trial->seconds + 1};
        setrlimit(RLIMIT_CORE, &no_core);
        if (trial->seconds)
            setrlimit(RLIMIT_CPU, &limit);
        _exit(open_and_run(trial, call, &report->error) != FM_OK);
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) != child)
        error_set(error, "cannot start a process: %s", strerror(errno));
    else if (!status)
        return TRIAL_DONE;
    else if (!WIFSIGNALED(status))
        error_set(error, "%s", report->error.message);
    else if (WTERMSIG(status) == SIGXCPU)
        return TRIAL_TOO_SLOW;
    else
        error_set(error, "it was stopped by a signal: %s", strsignal(WTERMSIG(status)));
    return TRIAL_FAILED;
}

/* A NaN's sign and payload depend on the variant, and so would an archive's bytes on the host. */
static void make_nans_alike(fm_dtype dtype, unsigned char *values, size_t size)
{
    for (size_t at = 0; fm_dtype_is_float(dtype) && at < size; at += fm_dtype_size(dtype))
        if (isnan(fm_element_value(dtype, values + at, 0)))
            memset(values + at, 0xff, fm_dtype_size(dtype));
}

enum trial_result run_trial(const struct trial *trial, const struct probe *probe,
                            struct arena *arena, const struct bytes **outputs, struct error *error)
{
    const struct signature *signature = trial->signature;
    struct call call = {probe->batch, arena_array(arena, signature->n_inputs, sizeof(void *)),
                        arena_array(arena, signature->n_outputs, sizeof(void *)),
                        signature->n_sizes ? probe->sizes
                                           : (int64_t[FM_MAX_SIZES]){(int64_t)probe->batch}};
    struct bytes *got = arena_array(arena, signature->n_outputs, sizeof *got);
    size_t size = 0;
    for (size_t i = 0; got && i < signature->n_outputs; size += aligned(got[i++].size))
        got[i].size = probe_bytes_of(probe, signature, &signature->outputs[i]);
    unsigned char *copy = arena_array(arena, size, 1);
    struct report *report = MAP_FAILED;
    if (call.inputs && call.outputs && got && copy)
        report = mmap(NULL, sizeof *report + size, PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (report == MAP_FAILED) {
        error_set(error, "out of memory");
        return TRIAL_FAILED;
    }
    for (size_t i = 0; i < signature->n_inputs; i++)
        call.inputs[i] = probe->inputs[i].data;
    for (size_t i = 0, at = 0; i < signature->n_outputs; at += aligned(got[i++].size)) {
        call.outputs[i] = report->outputs + at;
        got[i].data = copy + at;
    }
    enum trial_result result = run_in_child(trial, &call, report, error);
    for (size_t i = 0; i < signature->n_outputs; i++)
        make_nans_alike(signature->outputs[i].dtype, call.outputs[i], got[i].size);
    memcpy(copy, report->outputs, size);
    munmap(report, sizeof *report + size);
    *outputs = got;
    return result;
}

bool compare_outputs(const struct signature *signature, const struct archive_check *check,
                     const struct bytes *got, struct error *error)
{
    fm_error cause = {.size = sizeof cause};
    for (size_t i = 0; i < signature->n_outputs; i++)
        if (!answers_agree(signature->outputs[i].dtype, got[i].data, check->probe.outputs[i].data,
                           got[i].size, check->rtol, check->atol, &cause))
            return fail(error, "output %zu: %s", i, cause.message);
    return true;
}
