/* The headers of NumPy's .npy files. The values follow them, row-major and little-endian. */
#ifndef DISPATCH_SUPPORT_NPY_WRITE_H
#define DISPATCH_SUPPORT_NPY_WRITE_H

#include <stdio.h>

#include "fatmodel.h"

#define NPY_MAGIC "\x93NUMPY"

enum { NPY_MAX_RANK = 64 };

/* Such as "f4". bfloat16 is what NumPy saves it as: two bytes of type void. */
const char *fms_npy_type_code(fm_dtype dtype);

/* For a plain array. The header's length does not depend on shape[0], so it can be written again
 * once the rows are counted. Check ferror() afterwards. */
void fms_npy_write_header(FILE *file, fm_dtype dtype, size_t rank, const int64_t *shape);

/* Filled as snprintf would: `size` also counts what had no room, and a NUL takes one byte more. */
struct npy_header {
    char *bytes;
    size_t room, size;
};

/* For a list of records, each made of named groups of named tensors. Names are UTF-8. */
void fms_npy_begin_records(struct npy_header *header);
void fms_npy_begin_group(struct npy_header *header, const char *name);
void fms_npy_add_field(struct npy_header *header, const fm_tensor_info *field);
void fms_npy_end_group(struct npy_header *header);
void fms_npy_end_records(struct npy_header *header);

/* That header counts 0 records. To count more, write the text of this at NPY_COUNT_OFFSET. */
enum { NPY_COUNT_OFFSET = 23, NPY_COUNT_WIDTH = 20 };
struct npy_count {
    char text[NPY_COUNT_WIDTH + 1];
};
struct npy_count fms_npy_count(uint64_t n_records);

#endif
