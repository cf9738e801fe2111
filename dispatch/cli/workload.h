/* What `bench` times: rows for fm_predict if the model is a forest, or else tensors for fm_run. */
#ifndef DISPATCH_CLI_WORKLOAD_H
#define DISPATCH_CLI_WORKLOAD_H

#include "dispatch/cli/checks.h"
#include "dispatch/cli/tensor_files.h"

struct workload {
    size_t batch;
    int64_t sizes[FM_MAX_SIZES];
    const void *rows; /* dense and row-major; NULL for tensors */
    fm_dtype row_type;
    const void *const *tensors;

    void *row_copy;
    struct tensor_files tensor_files;
    struct stored_check probe;
};

/* From files, or from the stored probe if there are none. `archive` is from cli_inspect. Reports a
 * failure and returns an exit status. Release the workload either way. */
int workload_load(struct workload *work, const fm_model *archive, char *const *files,
                  size_t n_files);
void workload_release(struct workload *work);

#endif
