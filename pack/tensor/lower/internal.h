/* Each value becomes an expression of its index. It stays one, and so is fused into what uses it,
 * until it has to be stored: because it is shared, or broadcast, or wanted in memory. */
#ifndef PACK_TENSOR_LOWER_INTERNAL_H
#define PACK_TENSOR_LOWER_INTERNAL_H

#include <setjmp.h>

#include "pack/tensor/lower/lower.h"

/* A nest this small is unrolled, and its buffers may live in registers: a tensor's elements, and
 * the turns of all of a nest's loops. These and the other thresholds of lowering are rough. To
 * judge another value, compare `make bench-tensors` and the time to pack before and after. */
enum { TINY_ELEMENTS = 32, TINY_WORK = 160 };
#define MAX_BUFFER_BYTES (INT64_C(1) << 36)

struct usage {
    size_t last_use;      /* a position among the ops of the value's region */
    const void *consumer; /* the one fused loop that uses it, unless it is shared */
    bool shared;
    size_t n_uses;
    int64_t prefix;        /* no use reads past this much of the last axis */
    bool feeds_math;       /* directly */
    bool before_math;      /* anywhere further on in that loop */
    struct buffer *output; /* that it may be computed straight into */
};

struct lowering {
    const struct graph *graph;
    const bool *in_rows; /* by value id; NULL without a batch */
    struct arena *arena;
    struct error *error;
    jmp_buf escape; /* the arena owns everything, so a failure just jumps out */
    struct pool *pool;
    struct schedule *schedule;
    struct usage *usage; /* by value id */
    struct expr **exprs; /* by value id */
    const char *place;
    size_t epoch, n_steps;
    int64_t tiny_elements, tiny_work; /* lowered if there would be too much unrolled code */
    int64_t unrolled_ops;

    struct scope {
        const struct region *region;
        struct block *block;
        size_t position;
        struct value **live; /* includes all of the region's values that are still to be used */
        size_t n_live, live_capacity;
    } scope;
};

_Noreturn void lower_fail(struct lowering *l, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void *lower_array(struct lowering *l, size_t count, size_t size);
void *lower_copy(struct lowering *l, const void *item, size_t size);

/* usage.c */
void find_usage(struct usage *usage, const struct region *region);

/* expr.c */
struct expr *expr_new(struct lowering *l, struct expr expr);
struct expr *expr_number(struct lowering *l, fm_dtype dtype, scalar number);
struct expr *expr_load(struct lowering *l, struct access access, struct expr *shift);
struct expr *expr_binary(struct lowering *l, enum opcode code, struct expr *x, struct expr *y);
struct expr *expr_carried(struct lowering *l, fm_dtype dtype, size_t which);
bool expr_is_plain(const struct expr *expr); /* a load without a shift */
bool expr_is_cheap(const struct expr *expr); /* no dearer to repeat than to load */
/* Visits each expression once, operands first. */
void expr_visit(struct lowering *l, struct expr *expr, void (*visit)(struct expr *, void *),
                void *context);
/* A copy with every access changed; NULL if `change` refuses one. */
typedef bool access_change(struct access *access, const void *context);
struct expr *expr_map(struct lowering *l, struct expr *expr, access_change *change,
                      const void *context);
bool expr_reads(struct lowering *l, struct expr *expr, const struct buffer *buffer,
                const struct access *except);

/* layout.c */
struct access dense_access(struct dims shape, struct dims order); /* outermost axis first */
struct access mapped_access(struct access access, const struct index_map *map);
bool access_equal(const struct access *a, const struct access *b);
bool access_varies(const struct access *access);
void access_advance(struct access *access, int64_t count, int64_t stride);
int64_t typical_stride(const struct access *access, int64_t axis); /* its magnitude */
bool access_is_row_major(const struct access *access, struct dims shape);
bool access_fills_buffer(const struct access *access, struct dims shape);
struct expr *expr_view(struct lowering *l, struct expr *expr, const struct index_map *map);
struct expr *expr_reshape(struct lowering *l, struct expr *expr, struct dims from, struct dims to);
struct expr *expr_last_axes_inward(struct lowering *l, struct expr *expr, int rank, int n_axes);
/* The order of axes in which to store `expr`, of shape `part`, within a tensor of shape `whole`. */
struct dims choose_order(struct lowering *l, struct expr *expr, struct dims part,
                         struct dims whole);

/* buffers.c */
struct buffer *buffer_new(struct lowering *l, enum storage storage, fm_dtype dtype,
                          int64_t elements);
struct access new_place(struct lowering *l, struct type type, struct dims order);
struct step *add_step(struct lowering *l, struct step step);
void keep_through_loop(struct lowering *l, size_t first_step);
void place_buffers(struct lowering *l);

/* pool.c */
struct buffer *constant_buffer(struct lowering *l, fm_dtype dtype, int64_t count,
                               const void *contents);
/* Rearranges a constant at pack time. Fills in `to->buffer`, of `count` elements. */
void copy_constant(struct lowering *l, struct dims shape, const struct access *from,
                   struct access *to, int64_t count);
void pool_place(struct lowering *l, struct buffer *buffer);
/* After a first lowering: if it stored some weights twice, empties the pool and notes what the next
 * one should do about that, which these two tell it. */
bool pool_plan_sharing(struct pool *pool);
bool pool_reads_in_place(const struct lowering *l, const struct buffer *buffer);
/* Turns the access to a whole constant matrix into one to its copy in panels, if there is one whose
 * columns lie along `axis`. */
bool pool_find_panels(struct lowering *l, struct access *matrix, struct dims shape, int axis);
/* The same for a product that sums along `axis`. Only one copy of a large matrix serves for that.
 */
bool pool_find_panels_to_sum(struct lowering *l, struct access *matrix, struct dims shape,
                             int axis);

/* nest.c */
struct nest nest_over(struct dims shape);
const struct nest *nest_finish(struct lowering *l, struct nest draft);
void add_nest(struct lowering *l, struct nest draft);
void store_expr(struct lowering *l, struct dims shape, struct access place, struct expr *expr);

/* lower.c */
void bind_expr(struct lowering *l, struct value *value, struct expr *expr);
void bind_place(struct lowering *l, struct value *value, struct access place);
struct access place_for(struct lowering *l, const struct value *value, struct dims order);
struct expr *stored_copy(struct lowering *l, struct type type, struct expr *expr);
struct expr *materialise(struct lowering *l, const struct value *value);
struct expr *without_reduction(struct lowering *l, const struct value *value);
struct access row_major(struct lowering *l, const struct value *value);
struct expr *apply_op(struct lowering *l, const struct op *op);
struct expr *size_element(struct lowering *l, fm_dtype dtype, int64_t element); /* of OP_SIZES */
void lower_ops(struct lowering *l, const struct region *region);

/* reduce.c */
/* The results of a region of scalar ops, given its parameters. */
struct expr **inline_scalars(struct lowering *l, const struct region *region,
                             struct expr *const *parameters);
void lower_reduce(struct lowering *l, const struct op *op);
void lower_dot(struct lowering *l, const struct op *op);

/* words.c */
void lower_words(struct lowering *l, const struct op *op);
scalar bound_byte_pairs(const struct expr *words); /* the `number` of a byte dot */

/* indexing.c */
void lower_gather(struct lowering *l, const struct op *op);
void lower_scatter(struct lowering *l, const struct op *op);
void lower_sort(struct lowering *l, const struct op *op);

/* control.c */
void lower_while(struct lowering *l, const struct op *op);
void lower_case(struct lowering *l, const struct op *op);
void lower_call(struct lowering *l, const struct op *op);
void lower_forest(struct lowering *l, const struct op *op);

#endif
