/* How readers make the tensor IR. Every function checks all of its arguments, so numbers from a
 * file can be passed as they are. The first error sticks: it goes into the builder's `error`,
 * after the current place, and from then on every function does nothing and returns a harmless
 * f32 scalar (also in `results`), never NULL. So test tensor_ok() once for each op of the file,
 * and before relying on a result's shape. Arrays are copied unless a comment says otherwise. */
#ifndef PACK_TENSOR_BUILDER_H
#define PACK_TENSOR_BUILDER_H

#include "pack/base/arena.h"
#include "pack/base/error.h"
#include "pack/tensor/ir.h"

struct builder;
struct forest;

/* NULL when memory runs out. Readers are handed one by tensor_program(). */
struct builder *tensor_builder(struct arena *arena, struct error *error);
bool tensor_ok(const struct builder *b);
/* Sets the sticky error, if there is none yet. Returns the harmless scalar. */
struct value *tensor_fail(struct builder *b, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Names what is being read, as "line 12: stablehlo.add (f.py:3)". The text is not copied. */
void tensor_place(struct builder *b, const char *place);

/* ---- The program's ends, in order. A name may be NULL. ---- */

struct value *tensor_input(struct builder *b, const char *name, struct type type);
void tensor_output(struct builder *b, const char *name, struct value *x);

/* ---- Sizes that vary. Every shape, start, limit and padding here may hold codes of size.h, and so
 * may the number of tensor_int(). An op that cannot take one refuses it by name. ---- */

/* The size of this name, which is not copied; `most` is SIZE_OPEN for a batch without a bound. */
int64_t tensor_symbol(struct builder *b, const char *name, int64_t least, int64_t most);
/* Call this before using a size as a number. If it varies, that is an error which names it. */
bool tensor_is_fixed(struct builder *b, int64_t size);
struct value *tensor_sizes(struct builder *b, struct dims sizes); /* as a vector of i64 */
/* As tensor_ints(), but x may also be computed from sizes that vary, and then holds codes. */
const int64_t *tensor_known_sizes(struct builder *b, struct value *x);
int64_t tensor_varying_size(const struct value *x); /* one such code among its elements, or 0 */

/* ---- Constants ---- */

/* `contents` is NOT copied: it must live as long as the arena. It needs no alignment. */
struct value *tensor_constant(struct builder *b, struct type type, const void *contents);
struct value *tensor_float(struct builder *b, fm_dtype dtype, double number); /* any dtype */
struct value *tensor_int(struct builder *b, fm_dtype dtype, int64_t number);  /* any dtype */
struct value *tensor_iota(struct builder *b, struct type type, int64_t axis);
/* x, hidden from the optimiser: what uses it is computed at run time. */
struct value *tensor_barrier(struct builder *b, struct value *x);

/* Computes x now. NULL, with no error, if it depends on an input, a symbol, a region's parameter or
 * a kernel library's call, or takes too much work. The result may be unaligned. */
const void *tensor_contents(struct builder *b, struct value *x);
/* The same, as type_elements() converted numbers in the arena. */
const int64_t *tensor_ints(struct builder *b, struct value *x);
const double *tensor_floats(struct builder *b, struct value *x);

/* ---- Element-wise. Operands have one dtype, and shapes broadcast as in NumPy. ---- */

struct value *tensor_unary(struct builder *b, enum opcode code, struct value *x);
struct value *tensor_binary(struct builder *b, enum opcode code, struct value *x, struct value *y);
struct value *tensor_compare(struct builder *b, enum comparison direction, bool total_order,
                             struct value *x, struct value *y);
struct value *tensor_select(struct builder *b, struct value *condition, struct value *x,
                            struct value *y);
struct value *tensor_clamp(struct builder *b, struct value *low, struct value *x,
                           struct value *high);
/* Float to integer truncates and saturates, and NaN gives 0. To bool is x != 0. */
struct value *tensor_convert(struct builder *b, struct value *x, fm_dtype dtype);
/* Between widths, the narrower type has one more, last, axis. */
struct value *tensor_bitcast(struct builder *b, struct value *x, fm_dtype dtype);

/* ---- Moving elements ---- */

/* Axis i of x becomes axis axes.at[i] of the result. */
struct value *tensor_broadcast(struct builder *b, struct value *x, struct dims shape,
                               struct dims axes);
struct value *tensor_broadcast_to(struct builder *b, struct value *x, struct dims shape);
/* Axis i of the result is axis order.at[i] of x. */
struct value *tensor_transpose(struct builder *b, struct value *x, struct dims order);
struct value *tensor_reshape(struct builder *b, struct value *x, struct dims shape);
/* `stride` is positive; empty means ones. */
struct value *tensor_slice(struct builder *b, struct value *x, struct dims start, struct dims limit,
                           struct dims stride);
struct value *tensor_slice_axis(struct builder *b, struct value *x, int64_t axis, int64_t start,
                                int64_t limit);
struct value *tensor_reverse(struct builder *b, struct value *x, struct dims axes);
/* `low` and `high` may be negative. An empty list means zeros. */
struct value *tensor_pad(struct builder *b, struct value *x, struct value *scalar, struct dims low,
                         struct dims high, struct dims interior);
struct value *tensor_concat(struct builder *b, size_t count, struct value *const *parts,
                            int64_t axis);
/* `starts` has one integer scalar for each axis of x. They are clamped. */
struct value *tensor_dynamic_slice(struct builder *b, struct value *x, size_t n_starts,
                                   struct value *const *starts, struct dims sizes);
struct value *tensor_dynamic_update(struct builder *b, struct value *x, struct value *update,
                                    size_t n_starts, struct value *const *starts);
/* Indices are clamped. */
struct value *tensor_gather(struct builder *b, struct value *x, struct value *indices,
                            const struct indexing *d);

/* ---- Regions. Between begin and end, ops go into the region; regions nest. A region serves one
 * op, which is built next to it. Its values are not visible outside. ---- */

void tensor_region_begin(struct builder *b);
struct value *tensor_parameter(struct builder *b, struct type type); /* the region's next one */
struct region *tensor_region_end(struct builder *b, size_t count, struct value *const *results);
/* (x, y) -> code(x, y) on scalars. */
struct region *tensor_binary_region(struct builder *b, enum opcode code, fm_dtype dtype);

/* ---- Ops with regions. Each takes `count` operands and writes `count` results. A combiner takes
 * `count` scalars so far, then `count` new ones. ---- */

void tensor_reduce(struct builder *b, size_t count, struct value *const *xs,
                   struct value *const *initial, struct dims axes, struct region *combiner,
                   struct value **results);
/* With OP_ADD, OP_MUL, OP_MAX, OP_MIN, OP_AND or OP_OR, from its identity. */
struct value *tensor_reduce_with(struct builder *b, enum opcode code, struct value *x,
                                 struct dims axes);
struct value *tensor_identity(struct builder *b, enum opcode code, fm_dtype dtype);
/* Running totals along an axis, by doubling the distance, with the same ops. */
struct value *tensor_scan(struct builder *b, enum opcode code, struct value *x, int64_t axis,
                          bool backwards);
void tensor_reduce_window(struct builder *b, size_t count, struct value *const *xs,
                          struct value *const *initial, const struct window *window,
                          struct region *combiner, struct value **results);
struct value *tensor_select_and_scatter(struct builder *b, struct value *x, struct value *source,
                                        struct value *initial, const struct window *window,
                                        struct region *select, struct region *combiner);
/* Updates are applied in order. A window that is partly out of range is dropped whole. */
void tensor_scatter(struct builder *b, size_t count, struct value *const *xs, struct value *indices,
                    struct value *const *updates, const struct indexing *d, struct region *combiner,
                    struct value **results);
/* Stable. `less` takes (left 0, right 0, left 1, right 1, ...). `axis` is not negative. */
void tensor_sort(struct builder *b, size_t count, struct value *const *xs, int64_t axis,
                 struct region *less, struct value **results);
void tensor_while(struct builder *b, size_t count, struct value *const *initial,
                  struct region *condition, struct region *body, struct value **results);
/* Branches have no parameters and `count` results. An i32 index out of range takes the last. */
void tensor_case(struct builder *b, struct value *index, size_t n_branches,
                 struct region *const *branches, size_t count, struct value **results);

/* ---- Sums of products. Operands are first converted to `dtype`, the result's. ---- */

/* The result's axes are the batch's, then the free ones of lhs, then those of rhs. */
struct value *tensor_dot(struct builder *b, struct value *lhs, struct value *rhs,
                         const struct dot_dims *d, fm_dtype dtype);
struct value *tensor_convolution(struct builder *b, struct value *x, struct value *kernel,
                                 const struct convolution *convolution, fm_dtype dtype);

/* Integers less their zero point, which may be NULL. */
struct quantized {
    struct value *x, *zero;
};
/* These give i32, which wraps round. Like the two above, they keep 8-bit operands in that size. A
 * dot's zero points broadcast to their operands. */
struct value *tensor_quantized_dot(struct builder *b, struct quantized lhs, struct quantized rhs,
                                   const struct dot_dims *d);
/* The input's zero point is a scalar. The kernel's may also have one number for each output. */
struct value *tensor_quantized_convolution(struct builder *b, struct quantized x,
                                           struct quantized kernel,
                                           const struct convolution *convolution);
struct value *tensor_centred(struct builder *b, struct quantized q); /* as i32 */

/* ---- Kernel libraries. Symbols and forests are not copied. ---- */

void tensor_call(struct builder *b, const struct kernel_call *call, size_t n_operands,
                 struct value *const *operands, size_t n_results, const struct type *types,
                 struct value **results);
/* f32 or f64 [n, features] -> f64 [n, outputs]. The forest is valid, and takes that many features.
 */
struct value *tensor_forest(struct builder *b, const struct forest *forest, struct value *rows);

#endif
