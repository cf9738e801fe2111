/* A model's inputs, from .npy files in the model's order or as NAME=FILE. */
#ifndef DISPATCH_CLI_TENSOR_FILES_H
#define DISPATCH_CLI_TENSOR_FILES_H

#include "dispatch/support/npy.h"

struct tensor_files {
    const void **values;         /* as fm_run takes them */
    int64_t sizes[FM_MAX_SIZES]; /* those that the files show */

    size_t count;
    struct tensor_file *files;
};

/* Reports a failure and returns an exit status. Release `inputs` either way. */
int tensor_files_read(struct tensor_files *inputs, const fm_model *model, char *const *arguments,
                      size_t count);
void tensor_files_release(struct tensor_files *inputs);

#endif
