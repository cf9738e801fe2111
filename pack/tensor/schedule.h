/* What a graph is lowered to: loop nests over buffers at fixed places. It is the same for every
 * target; the emitter only chooses how to tile each nest. A loop's length, a stride and an
 * offset within a buffer may be codes of size.h. */
#ifndef PACK_TENSOR_SCHEDULE_H
#define PACK_TENSOR_SCHEDULE_H

#include "pack/tensor/scalar.h"

/* A matrix is packed as panels of this many columns: whole vectors on every target. */
enum { PANEL_COLUMNS = 16, BUFFER_ALIGNMENT = 64 };
/* A nest has its tensor's axes, one for panels and one for a tree. */
enum { NEST_MAX_AXES = TENSOR_MAX_RANK + 2 };

enum storage { IN_INPUT, IN_OUTPUT, IN_DATA, IN_SCRATCH, IN_REGISTERS };

struct buffer {
    enum storage storage;
    fm_dtype dtype;
    int64_t count; /* the most that it may hold */
    size_t id;
    int64_t offset;       /* bytes into data or scratch, or which input or output */
    int64_t row_bytes;    /* of an input or output with a batch axis */
    const void *contents; /* of data, unless it is rearranged */
    bool opaque;          /* generated code must load it, however small */

    /* For the lowering alone. */
    int64_t elements;           /* that it holds in a call */
    const struct region *owner; /* whose ops may overwrite it */
    struct pool_entry *entry;   /* of rearranged data */
    size_t first_step, last_step;
    bool looped_over, indexed;
    struct buffer *next;
};

/* Where each index lies, in elements. A reduction's own axes are the inner ones. */
struct access {
    struct buffer *buffer;
    int64_t offset;
    int64_t strides[NEST_MAX_AXES], inner[TENSOR_MAX_RANK];
    /* If not 0, the axis of stride 1 runs in panels this far apart. Never so within a nest. */
    int64_t panel_stride;
};

enum expr_kind {
    EXPR_NUMBER,
    EXPR_LOAD,    /* at `access`, plus operand 0 if there is one. Words may be read from bytes. */
    EXPR_INDEX,   /* the position that `access` gives, as i64 */
    EXPR_SIZE,    /* `number` is a code, as i64 */
    EXPR_APPLY,   /* an element-wise op; or OP_DOT: operand 0 + operand 1 * operand 2 */
    EXPR_CARRIED, /* running value `number` of a reduction; in a sort, the left or right position */
    EXPR_REDUCE,  /* from operand 0, repeating operand 1. Never within a nest. */
};

/* One element as a function of its index. */
struct expr {
    enum expr_kind kind;
    fm_dtype dtype;
    enum opcode code; /* of EXPR_REDUCE: what folds its tree, or OPCODE_COUNT */
    enum comparison direction;
    /* Of a byte dot: no two adjacent bytes of its i32 words, or either alone, add up to more than
     * this magnitude. */
    scalar number;
    int n_operands;
    struct expr *operands[3];
    struct access *access; /* of EXPR_REDUCE: the layout that suits its result, or NULL */
    const struct dims *inner_sizes;

    /* Within a nest. */
    size_t index;
    unsigned varies; /* a bit for each axis */
    bool repeated;   /* used by the reduction's loop */

    /* For the lowering alone. */
    const char *origin; /* the place of the op that made it, or NULL */
    int depth;
    bool uniform; /* the same at every index */
    struct expr *reduction, *image;
    size_t epoch;
};

struct store {
    struct expr *place; /* an EXPR_LOAD */
    struct expr *value;
};

/* For each index: start the carried values, repeat `next` over the inner axes, fold along the tree
 * axis, and store. Indices are independent, except along the first n_ordered axes. */
struct nest {
    int n_axes, n_inner, n_ordered;
    int64_t sizes[NEST_MAX_AXES], inner_sizes[TENSOR_MAX_RANK];
    int tree_axis; /* or -1 */
    enum opcode fold;
    size_t n_carried, n_stores, n_exprs;
    struct expr **initial, **next;
    struct expr *guard; /* if not NULL, store only where it holds */
    struct store *stores;
    struct expr **exprs; /* all of them, operands first */
    bool unrolled;
    bool repeatable; /* storing at an index twice, or from another thread, does no harm */
};

bool expr_is_byte_dot(const struct expr *expr);
/* If the expression only widens and scales narrow weights, their load; otherwise itself. */
struct expr *expr_stored(struct expr *expr);

enum step_kind { STEP_NEST, STEP_SORT, STEP_WHILE, STEP_CASE, STEP_CALL, STEP_FOREST };

struct block {
    struct step *first, *last;
};

/* A function of type predict_body. Its first argument is the forest's tables. */
struct forest_call {
    const char *symbol;
    unsigned flags; /* FM_CALL_RAW or FM_CALL_LEAF; FM_CALL_F32 is added as needed */
};

/* A sort's nest has the comparison as its guard; arguments 0 and 1 get the order, and are spare.
 * A while has two blocks and a case has any number; argument 0 is the condition or index.
 * A call's arguments end with its scratch; a forest's are table, rows, result and scratch. */
struct step {
    enum step_kind kind;
    struct step *next;
    const char *origin; /* the place of the op that does most of its work, or NULL */
    const struct nest *nest;
    size_t n_blocks, n_arguments;
    struct block *blocks;
    struct access *arguments; /* strides[0] leads to the next repeat */
    int64_t repeats, length;  /* rows, and the length of each */
    int64_t prefix;           /* of each row, which is all that a sort needs to get right */
    const struct kernel_call *call;
    const struct forest_call *forest;
};

struct schedule {
    int64_t rows; /* of the batch that one run takes */
    struct block body;
    size_t n_buffers;
    struct buffer *buffers;
    int64_t scratch_size;
    bool loops_over_byte_dots; /* one so small that it is unrolled gains nothing from VNNI */
};

void schedule_print(const struct schedule *schedule, FILE *out);

#endif
