/* From a schedule to LLVM IR. Vectors are explicit, so LLVM's vectorisers are not needed. */
#ifndef PACK_TENSOR_EMIT_EMIT_H
#define PACK_TENSOR_EMIT_EMIT_H

#include <setjmp.h>

#include "pack/base/arena.h"
#include "pack/codegen/llvm.h"
#include "pack/tensor/plan.h"

enum { CACHE_LINE = 64 };

enum library { LIBRARY_MATH, LIBRARY_TENSOR, LIBRARY_COUNT };

struct emitter {
    const struct target *target;
    bool relaxed, has_many_ends;
    struct arena arena;
    struct error *error;
    jmp_buf escape;

    LLVMContextRef context;
    LLVMModuleRef module, libraries[LIBRARY_COUNT];
    LLVMBuilderRef builder;
    LLVMTypeRef size_type, pointer_type, void_type;
    LLVMValueRef *bases;      /* by buffer id: its address in the current function */
    LLVMValueRef sizes, team; /* the schedule's parameters */
    LLVMValueRef arguments;   /* its array for those of a shared nest, or NULL */
    size_t n_symbols;
    LLVMValueRef symbols[SIZE_MAX_SYMBOLS]; /* by slot: its i64 value in the current function */
    bool hot; /* the current nest is worth inlining library functions into */
};

/* How a nest's axes are cut into tiles. One axis may lie along the lanes of a vector; the others
 * are unrolled, so that their carried values stay in registers and they share loads. */
struct tiling {
    int lane_axis; /* or -1 */
    int64_t extents[NEST_MAX_AXES];
    int64_t inner_unroll[TENSOR_MAX_RANK];
    /* Weights that axis 0 goes through once, or NULL. While its tile runs, each turn of the
     * innermost loop prefetches `prefetch_step` bytes of the next tile's. */
    const struct expr *streamed;
    int64_t prefetch_step;
    int64_t register_lanes;
    /* If not NULL, fm_soft_products() runs the innermost loop: `across` is the factor that lies
     * along the lanes, and `down` the one that varies along `row_axis`, which may be -1. */
    struct soft_product {
        const struct expr *down, *across;
        int row_axis;
    } soft;
    int shared_axis;       /* that threads divide among them, or -1 */
    int64_t element_slots; /* the cost of one turn of all the loops */
};
/* A share for another thread has this many slots of scalar work: a few microseconds. */
enum { SHARE_SLOTS = 1 << 16 };
bool nest_varies(const struct nest *nest);
struct tiling choose_tiling(const struct nest *nest, const struct target *target, bool relaxed);
/* Whether a load's lanes lie apart while a reduction's steps are adjacent, so that it can fetch
 * this many steps at once and transpose them. */
enum { QUAD = 4 };
bool loads_transposed(const struct nest *nest, const struct tiling *tiling,
                      const struct expr *load);
/* An axis is covered by `count[0]` tiles of its extent, then `count[1]` smaller ones. */
struct cover {
    int64_t count[2], extent[2];
    int64_t overlap; /* of the last tile with the one before */
};
struct cover cover_axis(const struct nest *nest, const struct tiling *tiling, int axis);
int64_t nest_work(const struct nest *nest); /* at the upper bounds */

/* basics.c */
void *emit_array(struct emitter *e, size_t count, size_t size);
LLVMTypeRef integer_type(const struct emitter *e, unsigned bits);
/* In registers a bool is i1, and a half is its bits. */
LLVMTypeRef register_type(const struct emitter *e, fm_dtype dtype);
LLVMTypeRef memory_type(const struct emitter *e, fm_dtype dtype);
unsigned lanes_of(LLVMValueRef value); /* 1 for a scalar */
LLVMTypeRef with_lanes(LLVMTypeRef element, unsigned lanes);
LLVMValueRef splat(struct emitter *e, LLVMValueRef value, unsigned lanes);
/* `count` lanes from `first` on, of x and then y, which has x's type. */
LLVMValueRef pick_lanes(struct emitter *e, LLVMValueRef x, LLVMValueRef y, unsigned first,
                        unsigned count);
LLVMValueRef size_constant(const struct emitter *e, int64_t number); /* a plain one */
LLVMValueRef element_at(struct emitter *e, fm_dtype dtype, LLVMValueRef base,
                        LLVMValueRef position);
LLVMValueRef load_elements(struct emitter *e, fm_dtype dtype, LLVMValueRef address, unsigned lanes);
void store_elements(struct emitter *e, fm_dtype dtype, LLVMValueRef address, LLVMValueRef value);
LLVMValueRef address_of(struct emitter *e, const struct access *access);
void add_attribute(struct emitter *e, LLVMValueRef function_or_call, LLVMAttributeIndex where,
                   const char *name);
LLVMValueRef new_function(struct emitter *e, const char *name, LLVMTypeRef type);
LLVMBasicBlockRef new_block(struct emitter *e);
LLVMValueRef new_variable(struct emitter *e, LLVMTypeRef type);
LLVMValueRef call_function(struct emitter *e, LLVMValueRef function, LLVMValueRef *arguments);
/* Declares the function, with the arguments' types, if the module lacks it. */
LLVMValueRef call_named(struct emitter *e, const char *name, LLVMTypeRef result,
                        LLVMValueRef *arguments, unsigned count);
LLVMValueRef call_intrinsic(struct emitter *e, const char *name, LLVMValueRef *arguments);
/* A loop that runs at least once. emit_loop_begin returns its counter, which starts at 0. */
LLVMValueRef emit_loop_begin(struct emitter *e);
LLVMValueRef loop_carry(struct emitter *e, LLVMValueRef counter, LLVMValueRef initial);
void loop_carry_on(struct emitter *e, LLVMValueRef carried, LLVMValueRef next);
void emit_loop_end(struct emitter *e, LLVMValueRef counter, int64_t step, int64_t limit);
/* A loop that tests first. emit_loop_test returns the block that follows the loop. */
LLVMValueRef emit_loop_from(struct emitter *e, LLVMValueRef start);
LLVMBasicBlockRef emit_loop_test(struct emitter *e, LLVMValueRef condition);
void emit_loop_repeat(struct emitter *e, LLVMValueRef counter, LLVMValueRef next,
                      LLVMBasicBlockRef after);
LLVMValueRef emit_below(struct emitter *e, LLVMValueRef x, LLVMValueRef y); /* unsigned */
LLVMValueRef emit_smaller(struct emitter *e, LLVMValueRef x, LLVMValueRef y);

/* sizes.c */
void load_symbols(struct emitter *e, LLVMValueRef sizes);
LLVMValueRef emit_size_64(struct emitter *e, int64_t size);
LLVMValueRef emit_size(struct emitter *e, int64_t size); /* as wide as a pointer */
/* Skips the code from here to end_unless_zero() in a call where the size is 0. */
LLVMBasicBlockRef begin_unless_zero(struct emitter *e, int64_t size);
void end_unless_zero(struct emitter *e, LLVMBasicBlockRef after);
void emit_sizes_body(struct emitter *e, const struct tensor_plan *plan);

/* elementwise.c: the operands have the same number of lanes. */
LLVMValueRef emit_apply(struct emitter *e, const struct expr *expr, LLVMValueRef *operands);
LLVMValueRef emit_binary(struct emitter *e, enum opcode code, fm_dtype dtype, LLVMValueRef x,
                         LLVMValueRef y);

/* convert.c */
LLVMValueRef emit_convert(struct emitter *e, fm_dtype from, fm_dtype to, LLVMValueRef x);

/* bytes.c */
/* How a target multiplies a byte dot's words: with one instruction, by summing pairs of products
 * in 16 bits, or, where that could overflow, by widening first. */
enum byte_method { BY_QUADS, BY_PAIRS, BY_WIDENING };
enum byte_method choose_byte_method(const struct target *target, const struct expr *dot);
LLVMValueRef emit_native_bytes(struct emitter *e, LLVMValueRef x);
LLVMValueRef emit_byte_dot(struct emitter *e, const struct expr *dot, LLVMValueRef *operands);

/* widen.c: calls a scalar function of a library, on every lane of the arguments. */
LLVMValueRef call_library(struct emitter *e, enum library library, const char *name,
                          LLVMValueRef *arguments);

/* loops.c */
void emit_nest(struct emitter *e, const struct nest *nest);

/* tile.c */
/* The guard of a nest without axes, given two carried values. */
LLVMValueRef emit_guard(struct emitter *e, const struct nest *nest, LLVMValueRef *carried);

/* module.c: before each step. */
void reload_ends(struct emitter *e, const struct step *step);

/* sort.c, steps.c */
void emit_sort(struct emitter *e, const struct step *step);
void emit_block(struct emitter *e, const struct block *block);

#endif
