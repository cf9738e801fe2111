#include "dispatch/support/parallel.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

enum {
    BLOCK_ROWS = 512,             /* the batch kernels' block */
    NS_PER_THREAD = 150000,       /* work that repays starting and joining a thread */
    NS_PER_SHARE = 50000,         /* work taken at a time: little, so that threads end together */
    NS_PER_STOP_CHECK = 40000000, /* under the 0.1 s that a person notices */
    SCRATCH_ALIGNMENT = 64,
};

struct job {
    const fm_model *model;
    const struct rows *rows;
    double *out;
    unsigned flags;
    size_t share_rows;
    atomic_size_t next_row;
};

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static size_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (size_t)now.tv_sec * 1000000000 + (size_t)now.tv_nsec;
}

static fm_status predict_range(const struct job *job, size_t first, size_t count, void *scratch)
{
    const struct rows *rows = job->rows;
    ptrdiff_t row_bytes = rows->row_stride * (ptrdiff_t)fm_dtype_size(rows->dtype);
    const double *margins = rows->base_margin;
    if (margins)
        margins += first * fm_n_outputs(job->model, FM_PREDICT_RAW);
    return fm_predict_with_margin(job->model,
                                  (const char *)rows->values + (ptrdiff_t)first * row_bytes,
                                  rows->dtype, count, rows->row_stride, rows->column_stride,
                                  margins, job->out + first * fm_n_outputs(job->model, job->flags),
                                  job->flags, scratch, fm_scratch_size(job->model));
}

/* Only arguments can make a call fail, and the first block has shown these to be good. */
static void take_shares(struct job *job, void *scratch, struct stop *stop)
{
    size_t first = 0, checked_ns = stop ? now_ns() : 0;
    while ((first = atomic_fetch_add(&job->next_row, job->share_rows)) < job->rows->count) {
        predict_range(job, first, smaller(job->share_rows, job->rows->count - first), scratch);
        if (!stop || now_ns() - checked_ns < NS_PER_STOP_CHECK)
            continue;
        stop->has_happened = stop->is_wanted(stop->context);
        if (stop->has_happened)
            atomic_store(&job->next_row, job->rows->count);
        checked_ns = now_ns();
    }
}

/* A helper that gets no memory leaves its shares to the others. */
static void *help(void *argument)
{
    struct job *job = argument;
    void *scratch = NULL;
    if (posix_memalign(&scratch, SCRATCH_ALIGNMENT, fm_scratch_size(job->model) + 1) == 0)
        take_shares(job, scratch, NULL);
    free(scratch);
    return NULL;
}

static void share_out(struct job *job, void *scratch, size_t n_threads, struct stop *stop)
{
    pthread_t helpers[PARALLEL_MAX_THREADS];
    size_t started = 0;
    while (started + 1 < n_threads && pthread_create(&helpers[started], NULL, help, job) == 0)
        started++;
    take_shares(job, scratch, stop);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
}

fm_status predict_in_parallel(const fm_model *model, const struct rows *rows, double *out,
                              unsigned flags, void *scratch, size_t max_threads)
{
    return predict_unless_stopped(model, rows, out, flags, scratch, max_threads, NULL);
}

fm_status predict_unless_stopped(const fm_model *model, const struct rows *rows, double *out,
                                 unsigned flags, void *scratch, size_t max_threads,
                                 struct stop *stop)
{
    struct job job = {.model = model, .rows = rows, .flags = flags, .next_row = BLOCK_ROWS};
    job.out = out;
    if ((max_threads == 1 && !stop) || rows->count <= (size_t)2 * BLOCK_ROWS)
        return predict_range(&job, 0, rows->count, scratch);

    /* Models differ ten-thousandfold in cost, so the first block measures it. */
    size_t start_ns = now_ns();
    fm_status status = predict_range(&job, 0, BLOCK_ROWS, scratch);
    if (status != FM_OK)
        return status;
    size_t block_ns = now_ns() - start_ns + 1;
    size_t blocks_left = (rows->count - 1) / BLOCK_ROWS;
    size_t n_threads = smaller(blocks_left, blocks_left * block_ns / NS_PER_THREAD);
    if (n_threads > 1)
        n_threads = smaller(n_threads, max_threads ? max_threads : available_processors());
    job.share_rows = (NS_PER_SHARE / block_ns + 1) * BLOCK_ROWS;
    share_out(&job, scratch, smaller(n_threads, PARALLEL_MAX_THREADS), stop);
    return FM_OK;
}
