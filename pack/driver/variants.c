#include "pack/driver/variants.h"

#include <pthread.h>
#include <string.h>

#include "dispatch/support/parallel.h"
#include "pack/audit/audit.h"
#include "pack/base/isolate.h"
#include "pack/base/progress.h"
#include "pack/codegen/compile.h"
#include "pack/codegen/link.h"

enum {
    MAX_ROWS = 8 * sizeof(variant_set),
    WORKER_STACK_BYTES = 256 << 20, /* LLVM recurses deeply on large functions */
};

struct queue {
    const struct program *program;
    FILE *progress;
    pthread_mutex_t lock; /* guards all that follows */
    variant_set waiting;
    int n_done;
    size_t failed_row; /* the lowest one, so that the message does not depend on timing */
    struct arena *arena;
    struct built_variants *built;
    struct error *error;
};

/* An earlier row needs only features that this one does, and the audit confirms that. */
static const struct target *target_for(const struct program *program, size_t row)
{
    while (program->most_vector_bytes && row > 0 &&
           variant_at(row)->target.vector_bytes > program->most_vector_bytes &&
           variant_at(row - 1)->arch == variant_at(row)->arch)
        row--;
    return &variant_at(row)->target;
}

static bool build_one(const struct program *program, size_t row, struct arena *arena,
                      struct archive_variant *result, struct error *error)
{
    const struct variant *variant = variant_at(row);
    struct compilation c;
    struct bytes object, code;
    bool compiled = compilation_begin(&c, target_for(program, row), error) &&
                    compile_module(&c, program, error) &&
                    emit_object(&c, c.module, arena, &object, error);
    compilation_end(&c);
    if (!compiled || !link_variant(&variant->target, object, arena, &code, error))
        return false;
    struct findings found;
    if (!audit_variant(variant, code, &found, error))
        return fail_in(error, "the audit refuses the code: ");
    *result = (struct archive_variant){
        .name = variant->target.name,
        .arch = variant->arch == TARGET_X86_64 ? FM_ARCH_X86_64 : FM_ARCH_AARCH64,
        .needs = variant->target.needs,
        .code = code,
        .fits_any_system = !found.needs_linux,
    };
    memcpy(result->entries, found.entries, sizeof found.entries);
    return true;
}

static void show_count(const struct queue *queue)
{
    show_progress(queue->progress, "compiling: %d of %d variants done", queue->n_done,
                  __builtin_popcount(queue->built->set));
}

static bool keep(struct queue *queue, size_t row, struct archive_variant result,
                 struct error *error)
{
    result.code.data = arena_copy(queue->arena, result.code.data, result.code.size, 1);
    queue->built->rows[row] = result;
    queue->n_done++;
    show_count(queue);
    return result.code.data || fail_memory(error);
}

static void *work(void *context)
{
    struct queue *queue = context;
    pthread_mutex_lock(&queue->lock);
    while (queue->waiting) {
        size_t row = (size_t)__builtin_ctz(queue->waiting);
        queue->waiting &= queue->waiting - 1;
        pthread_mutex_unlock(&queue->lock);

        struct arena arena = {0};
        struct archive_variant result;
        struct error error;
        bool built = build_one(queue->program, row, &arena, &result, &error);

        pthread_mutex_lock(&queue->lock);
        if (!(built && keep(queue, row, result, &error)) && row < queue->failed_row) {
            queue->failed_row = row;
            queue->waiting = 0;
            *queue->error = error;
        }
        arena_release(&arena);
    }
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

static void drain(struct queue *queue)
{
    pthread_t workers[MAX_ROWS];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, WORKER_STACK_BYTES);
    size_t n_workers = 0, n_jobs = (size_t)__builtin_popcount(queue->waiting);
    while (n_workers < n_jobs && n_workers < available_processors() &&
           !pthread_create(&workers[n_workers], &attributes, work, queue))
        n_workers++;
    pthread_attr_destroy(&attributes);
    if (!n_workers)
        work(queue);
    while (n_workers)
        pthread_join(workers[--n_workers], NULL);
}

bool build_variants(const struct program *program, variant_set set, FILE *progress,
                    struct arena *arena, struct built_variants *built, struct error *error)
{
    *built = (struct built_variants){.set = set};
    struct queue queue = {program,
                          progress,
                          PTHREAD_MUTEX_INITIALIZER,
                          .waiting = set,
                          .failed_row = MAX_ROWS,
                          .arena = arena,
                          .built = built,
                          .error = error};
    show_count(&queue);
    drain(&queue);
    clear_progress(progress);
    return queue.failed_row == MAX_ROWS ||
           fail_in(error, "variant %s: ", variant_at(queue.failed_row)->target.name);
}

struct attempt {
    const struct program *program;
    size_t row;
};

static bool try_variant(const void *context, struct error *error)
{
    const struct attempt *attempt = context;
    struct arena arena = {0};
    struct built_variants built;
    return build_variants(attempt->program, 1U << attempt->row, NULL, &arena, &built, error);
}

bool find_unfit_variants(struct program *program, struct arena *arena, struct error *error)
{
    struct error cause = {""};
    for (size_t row = 0; program->unfit_reason && row < variant_count(); row++)
        if (!(program->unfit_variants >> row & 1) &&
            !run_isolated(try_variant, &(struct attempt){program, row}, arena, NULL, &cause))
            program->unfit_variants |= 1U << row;
    if (program->unfit_variants != variants_all() || !*cause.message)
        return true;
    return fail(error, "%s, and no variant can take it: %s", program->unfit_reason, cause.message);
}

bool archive_of(const struct program *program, const struct built_variants *built, variant_set set,
                const struct archive_check *checks, size_t n_checks, struct arena *arena,
                struct bytes *archive, struct error *error)
{
    struct archive_variant chosen[MAX_ROWS];
    size_t n_chosen = 0;
    for (size_t row = 0; row < variant_count(); row++)
        if ((set & built->set) >> row & 1)
            chosen[n_chosen++] = built->rows[row];
    struct archive_contents contents = {program, n_chosen, chosen, n_checks, checks};
    return archive_build(&contents, arena, archive, error);
}
