/* The inputs and answers that the packer stored, and the buffers for running them. */
#ifndef DISPATCH_CLI_CHECKS_H
#define DISPATCH_CLI_CHECKS_H

#include <stdbool.h>

#include "fatmodel.h"
#include "fatmodel_archive.h"

struct stored_check {
    struct fm_check_header header;
    int64_t sizes[FM_MAX_SIZES];
    const void **tensors; /* the inputs, then the outputs; they point into the archive */
};

/* `archive` is from cli_inspect, and `member` is a check. Its sizes are held against `model`, which
 * will run it. Reports a failure. Free check->tensors either way. */
bool read_check(const fm_model *archive, size_t member, const fm_model *model,
                struct stored_check *check);

struct run_buffers {
    int64_t sizes[FM_MAX_SIZES]; /* all of them */
    size_t n_outputs;
    void **outputs;
    void *scratch;
};

/* Reports a failure. Release the buffers either way. */
bool allocate_buffers(const fm_model *model, const int64_t *sizes, struct run_buffers *buffers);
void release_buffers(struct run_buffers *buffers);

#endif
