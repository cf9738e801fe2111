/* What the files of libfatmodel-bind share. */
#ifndef DISPATCH_BIND_BINDING_H
#define DISPATCH_BIND_BINDING_H

#include <stdbool.h>

#include "dispatch/support/shape.h"
#include "fatmodel_bind.h"
#include "fatmodel_error.h"

/* A tensor with its values, in one allocation: free() releases it. */
struct buffer {
    fm_tensor_info info;
    size_t position; /* among the features, or among the outputs */
    size_t bytes;
    void *values;
    int64_t storage[]; /* the shape, the name and the values */
};

/* Which feature feeds each input of a model, or each column of its only input. */
struct match {
    bool by_column;
    size_t count;
    const struct buffer **sources;
    size_t batch;
};

struct bound_model {
    const fm_model *archive; /* NULL for a linked model */
    int (*run)(const void *const *inputs, void *const *outputs, size_t batch, void *scratch);
    struct match match;
    bool *reads;         /* for each feature */
    struct buffer *rows; /* the columns are gathered here */
    struct buffer *scratch;
    size_t n_outputs;
    struct buffer **outputs;
    const void **input_values;
    void **output_values;
};

struct fm_binding {
    size_t n_features, capacity;
    struct buffer **features;
    void *by_name; /* a tsearch tree of the features */
    struct bound_model *model;
    struct trace *trace;
};

/* The prefix keeps these from clashing with a host's names in a static link. */

/* Zeroed, with `batch` in place of FM_BATCH. NULL if it does not fit in memory. */
struct buffer *fmb_buffer_new(const fm_tensor_info *info, size_t batch);
fm_status fmb_buffer_describe(const struct buffer *buffer, fm_tensor_info *info);

/* Takes back the features offered after the first `count`. */
void fmb_keep_features(fm_binding *binding, size_t count);

/* match->sources is the caller's to free, also after a failure. */
fm_status fmb_match(const fm_binding *binding, const fm_linked_model *model, struct match *match,
                    fm_error *error);
void fmb_model_free(struct bound_model *model);

/* Converts one feature for each column into the float32 or float64 matrix `rows`. */
void fmb_gather_columns(const struct match *match, struct buffer *rows);

void fmb_trace_record(const fm_binding *binding);

#endif
