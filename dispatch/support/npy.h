/* Reads NumPy's .npy files. Values in memory are always in the host's byte order. */
#ifndef DISPATCH_SUPPORT_NPY_H
#define DISPATCH_SUPPORT_NPY_H

#include <stdbool.h>
#include <stdio.h>

#include "dispatch/support/npy_write.h"
#include "dispatch/support/shape.h"

enum { NPY_FIRST_BYTE = 0x93 };

struct npy_array {
    fm_dtype dtype;
    size_t rank;
    int64_t shape[NPY_MAX_RANK];
    size_t count; /* of values */
    void *data;   /* never NULL once read, even if count is 0; release it with free() */

    /* How the file holds the values. */
    bool fortran_order, swapped;
};

/* Reads a whole file into row-major order. Like every function here that fails, it leaves a
 * message in error that names the file, and holds nothing. */
bool npy_read(const char *path, struct npy_array *array, fm_error *error);

/* The same in steps, for an open stream called `name`. After the header, either take the values
 * in the file's order a few at a time, or all of them into array->data in row-major order. */
bool npy_read_header(FILE *file, const char *name, struct npy_array *array, fm_error *error);
bool npy_read_values(FILE *file, const char *name, const struct npy_array *array, void *values,
                     size_t count, fm_error *error);
bool npy_read_data(FILE *file, const char *name, struct npy_array *array, fm_error *error);

#endif
