/* The tensor IR: primitives with shapes of bounded sizes, and StableHLO's meaning, as XLA computes
 * it. Readers make it with builder.h and look only at a value's type. Tensors are row-major. */
#ifndef PACK_TENSOR_IR_H
#define PACK_TENSOR_IR_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "pack/base/bytes.h"
#include "pack/tensor/type.h"

enum { TENSOR_MAX_NESTING = 64, TENSOR_MAX_OPS = 1000000 };
enum { TENSOR_MAX_TREE = 32, WORD_BYTES = 4 };

/* X(id, name, operands, the dtypes it takes). The math library calls MATH ones fm_NAME[f]. */
// clang-format off
#define TENSOR_ELEMENTWISE(X) \
    X(NEG, "neg", 1, NUMBER)          X(ABS, "abs", 1, NUMBER)       X(SIGN, "sign", 1, NUMBER) \
    X(NOT, "not", 1, BITS)            X(POPCNT, "popcnt", 1, INT)    X(CLZ, "clz", 1, INT) \
    X(FLOOR, "floor", 1, FLOAT)       X(CEIL, "ceil", 1, FLOAT)      X(SQRT, "sqrt", 1, FLOAT) \
    X(ROUND_EVEN, "round_even", 1, FLOAT)       X(ROUND_AWAY, "round_away", 1, FLOAT) \
    X(RSQRT, "rsqrt", 1, FLOAT)       X(IS_FINITE, "is_finite", 1, FLOAT) \
    X(ADD, "add", 2, ANY)             X(SUB, "sub", 2, NUMBER)       X(MUL, "mul", 2, ANY) \
    X(DIV, "div", 2, NUMBER)          X(REM, "rem", 2, NUMBER)       X(POW, "pow", 2, NUMBER) \
    X(MAX, "max", 2, ANY)             X(MIN, "min", 2, ANY)          X(AND, "and", 2, BITS) \
    X(OR, "or", 2, BITS)              X(XOR, "xor", 2, BITS)         X(SHL, "shl", 2, INT) \
    X(SHR_LOGICAL, "shr_logical", 2, INT)       X(SHR_ARITHMETIC, "shr_arithmetic", 2, INT) \
    X(NEXT_AFTER, "next_after", 2, FLOAT)       X(ATAN2, "atan2", 2, MATH) \
    X(EXP, "exp", 1, MATH)            X(EXPM1, "expm1", 1, MATH)     X(LOG, "log", 1, MATH) \
    X(LOG1P, "log1p", 1, MATH)        X(LOGISTIC, "logistic", 1, MATH) X(CBRT, "cbrt", 1, MATH) \
    X(SIN, "sin", 1, MATH)            X(COS, "cos", 1, MATH)         X(TAN, "tan", 1, MATH) \
    X(ASIN, "asin", 1, MATH)          X(ACOS, "acos", 1, MATH)       X(ATAN, "atan", 1, MATH) \
    X(SINH, "sinh", 1, MATH)          X(COSH, "cosh", 1, MATH)       X(TANH, "tanh", 1, MATH) \
    X(ASINH, "asinh", 1, MATH)        X(ACOSH, "acosh", 1, MATH)     X(ATANH, "atanh", 1, MATH) \
    X(ERF, "erf", 1, MATH)            X(ERFC, "erfc", 1, MATH)       X(ERFINV, "erfinv", 1, MATH) \
    X(LGAMMA, "lgamma", 1, MATH)      X(DIGAMMA, "digamma", 1, MATH) \
    X(BESSEL_I1E, "bessel_i1e", 1, MATH)

/* The builder writes everything else in terms of these, and leaves no arithmetic on f16 or bf16.
 * Element-wise operands have the result's shape. */
#define TENSOR_OTHER_OPS(X) \
    X(COMPARE, "compare") X(SELECT, "select") X(CONVERT, "convert") X(BITCAST, "bitcast") \
    X(NATIVE_BYTES, "native_bytes") /* u8 x: x - 128 if the target's byte dots read u32 words as \
                                     * signed bytes, and otherwise x. It is never folded. */ \
    X(CONSTANT, "constant") X(IOTA, "iota") X(BARRIER, "barrier") X(RESHAPE, "reshape") \
    X(SIZES, "sizes")     /* a small tensor, some of whose elements are sizes that vary */ \
    X(VIEW, "view")       /* x: result[i] = x[map(i)] */ \
    X(GATHER, "gather")   /* x, shift...: result[i] = x[map(i) + shift[i]] */ \
    X(SCATTER, "scatter") /* x..., update..., valid, shift...: the same, to combine into x */ \
    X(PAD, "pad")         /* x, scalar: result[map(i)] = x[i] */ \
    X(CONCAT, "concat") \
    X(WORDS, "words")     /* u8 or i8 x: its last axis, filled up with zeros, as u32 or i32 words */ \
    X(REDUCE, "reduce")   /* x..., initial...: over the last axes */ \
    X(DOT, "dot")         /* x, y of one shape: the sum of products over the last axes. \
                           * A byte dot takes u32 and i32 words, and sums their bytes' products. */ \
    X(SORT, "sort")       /* x...: along the last axis */ \
    X(WHILE, "while") X(CASE, "case") X(CALL, "call") X(FOREST, "forest")

#define TENSOR_OP_ID(id, ...) OP_##id,
enum opcode { TENSOR_ELEMENTWISE(TENSOR_OP_ID) TENSOR_OTHER_OPS(TENSOR_OP_ID) OPCODE_COUNT };
// clang-format on

enum comparison { COMPARE_EQ, COMPARE_NE, COMPARE_LT, COMPARE_LE, COMPARE_GT, COMPARE_GE };

/* Padding may be negative. An empty list stands for the default: ones, or no padding. */
struct window {
    struct dims size, stride, pad_low, pad_high, base_dilation, window_dilation;
};

/* StableHLO's dimension numbers; scatter's names for them are in the comments. */
struct indexing {
    struct dims offset_dims;           /* update_window_dims */
    struct dims collapsed_dims;        /* inserted_window_dims */
    struct dims operand_batching_dims; /* input_batching_dims */
    struct dims indices_batching_dims;
    struct dims index_map; /* scatter_dims_to_operand_dims */
    int64_t index_vector_dim;
    struct dims slice_sizes; /* gather only */
};

struct dot_dims {
    struct dims lhs_batch, rhs_batch, lhs_contract, rhs_contract;
};

/* Which axis is which. The order is batch (or, of the kernel, output feature), feature (input
 * feature), then the spatial axes: ONNX's NCHW and OIHW are both 0, 1, 2, 3. */
struct convolution {
    struct dims input_axes, kernel_axes, output_axes;
    struct window window;   /* over the spatial axes; `size` is ignored */
    struct dims reversed;   /* 0 or 1 for each spatial axis, or empty */
    int64_t feature_groups; /* 0 counts as 1 */
    int64_t batch_groups;   /* 0 counts as 1 */
};

/* A function of a kernel library:
 *     void symbol(const T *operand..., T *result..., void *scratch, int32_t parameter...);
 * It is called once for each index of the leading `batch_rank` axes, which all operands and
 * results share. Results overlap nothing, and it must fill them. Pointers, scratch aside, have
 * only their element's alignment. Calls on tiny tensors are inlined, with constant parameters. */
struct kernel_call {
    const char *symbol;
    int batch_rank;
    size_t scratch_size;
    struct dims parameters;
};

/* From an index to one of another tensor: from `start`, each unit of axis i moves by step.at[i]
 * along axis axis.at[i], or nowhere if that is -1. It can broadcast, transpose, slice, reverse and
 * slide a window. */
struct index_map {
    struct dims start, axis, step;
    struct dims shifted; /* gather, scatter: the axis that each i64 shift moves along */
    int n_ordered;       /* scatter: updates that differ in these leading axes may collide */
};

/* Elements are combined in row-major order. With `tree`, each position of the last axis, whose size
 * is a power of two, has a partial result; then halves are combined by `fold` until one is left. */
struct reduction {
    int n_axes;
    bool tree;
    enum opcode fold;
};

struct value {
    struct type type;
    struct op *op;         /* NULL for a region's parameter */
    struct region *region; /* where it is defined */
    size_t id;             /* dense within a graph, so that passes can keep arrays */
};

/* Ops run in order, and may use the values of enclosing regions. */
struct region {
    size_t n_parameters, n_results;
    struct value **parameters, **results;
    struct op *first, *last;
    struct region *parent;
    int depth;
    bool open;  /* still being built */
    bool taken; /* by an op */
};

struct op {
    enum opcode code;
    const char *place; /* in the model file, for messages; may be NULL */
    struct op *next;
    size_t n_operands, n_results, n_regions;
    struct value **operands, **results;
    struct region **regions;
    union {
        const void *contents; /* constant */
        const int64_t *sizes; /* each a code of size.h, or else the bits of a scalar */
        enum comparison direction;
        int axis; /* iota, concat */
        struct reduction reduction;
        const struct index_map *map;
        const struct kernel_call *call;
        const struct forest *forest;
    };
};

struct graph {
    struct region *body;
    size_t n_values;
};

const char *opcode_name(enum opcode code);
bool opcode_is_elementwise(enum opcode code);
bool opcode_is_math(enum opcode code); /* inexact: the math library defines its result */

/* Narrow weights stay so if they reach their uses through at most this many conversions, and ops
 * that scale or shift them. */
enum { MAX_WIDENING_STEPS = 6 };
bool opcode_scales(enum opcode code);

bool op_is_byte_dot(const struct op *op);

/* Visits the operands, then every use inside the op's regions. It may replace the value. */
typedef void use_visitor(struct value **use, void *context);
void op_visit_uses(struct op *op, use_visitor *visit, void *context);

/* The constant that this value is, or is a view or reshape of; or NULL. */
const struct value *constant_behind(const struct value *value);
/* The one element of a constant, or of a view of it, whose elements are all equal; or NULL. */
const void *value_splat(const struct value *value);

void graph_print(const struct graph *graph, FILE *out);
void print_stride(int64_t stride, char letter, int axis, FILE *out); /* "+3*i0" */

#endif
