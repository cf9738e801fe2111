/* Element types and shapes, for readers and the tensor compiler alike. */
#ifndef PACK_TENSOR_TYPE_H
#define PACK_TENSOR_TYPE_H

#include <stdbool.h>
#include <stdint.h>

#include "fatmodel_element.h"
#include "pack/tensor/size.h"

enum { TENSOR_MAX_RANK = 12 };

/* One number for each of some axes: sizes, axis numbers, strides. Sizes and strides, and their
 * products, may be codes of size.h. */
struct dims {
    int count;
    int64_t at[TENSOR_MAX_RANK];
};
#define DIMS(...)                                                                                  \
    ((struct dims){(int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), {__VA_ARGS__}})
#define NO_DIMS ((struct dims){0})

struct type {
    fm_dtype dtype;
    struct dims shape;
};

const char *dtype_name(fm_dtype dtype); /* as the IR is printed: "f32" */
bool dtype_is_half(fm_dtype dtype);     /* f16 or bf16 */
fm_dtype dtype_widened(fm_dtype dtype); /* what it is computed in: f32 for those two */
bool dtype_is_byte(fm_dtype dtype);     /* u8 or i8 */
bool dtype_is_narrow(fm_dtype dtype);   /* a number of 8 or 16 bits */
bool dtype_is_signed(fm_dtype dtype);   /* a signed integer */

int64_t dims_product(struct dims dims);
bool dims_vary(struct dims dims);
struct dims dims_typical(struct dims dims);
bool dims_equal(struct dims a, struct dims b);
int dims_find(struct dims dims, int64_t number); /* its position, or -1 */
/* Past TENSOR_MAX_RANK it stores nothing, and leaves a count that the builder refuses. */
void dims_push(struct dims *dims, int64_t number);
struct dims dims_range(int64_t from, int64_t to);
struct dims dims_repeat(int count, int64_t number);
struct dims dims_from(size_t count, const int64_t *numbers);
struct dims dims_part(struct dims dims, int from, int to);
struct dims dims_joined(struct dims first, struct dims second);
/* `dims` with its entries from `from` up to `to` replaced by `middle`. */
struct dims dims_spliced(struct dims dims, int from, int to, struct dims middle);
struct dims dims_picked(struct dims dims, struct dims positions);
struct dims axes_except(int rank, struct dims axes); /* ascending */

bool type_equal(struct type a, struct type b);
int64_t type_elements(struct type type);
int64_t type_bytes(struct type type);
int64_t typical_elements(struct type type);

struct type_text {
    char text[16 + TENSOR_MAX_RANK * 41];
};
struct type_text type_text(struct type type); /* "f32[2,3]" */

#endif
