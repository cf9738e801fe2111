/* Prediction on several threads, for the loader's clients. Threads last for one call. */
#ifndef DISPATCH_SUPPORT_PARALLEL_H
#define DISPATCH_SUPPORT_PARALLEL_H

#include <stdbool.h>

#include "fatmodel.h"

enum { PARALLEL_MAX_THREADS = 1024 };

struct rows {
    const void *values;
    fm_dtype dtype; /* FM_F32 or FM_F64 */
    size_t count;
    ptrdiff_t row_stride, column_stride; /* in values */
    const double *base_margin;           /* as for fm_predict_with_margin; may be NULL */
};

/* The processors that this process may use, and has the quota to keep busy. */
size_t available_processors(void);

/* As fm_predict_with_margin, on at most max_threads threads (0: one for each processor). Work too
 * small to pay for a thread stays on the calling one, which uses `scratch`. */
fm_status predict_in_parallel(const fm_model *model, const struct rows *rows, double *out,
                              unsigned flags, void *scratch, size_t max_threads);

struct stop {
    bool (*is_wanted)(void *context); /* asked on the calling thread, some 25 times a second */
    void *context;
    bool has_happened; /* then `out` is partly written */
};

/* The same, for a caller that may give up. `stop` may be NULL. */
fm_status predict_unless_stopped(const fm_model *model, const struct rows *rows, double *out,
                                 unsigned flags, void *scratch, size_t max_threads,
                                 struct stop *stop);

#endif
