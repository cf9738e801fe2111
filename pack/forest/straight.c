/* Here all that the ops keep in slots is in registers, so a split takes one load. Call the rows
 * that take exit k or a later one later[k]. A split of the exits from `low` up to `high` then gives
 *     later[middle] = later[high] | later[low] & goes_right,
 * which is XORed into one bit of the Gray code, as in gather_exits(). */
#include "pack/forest/straight.h"

#include "pack/codegen/llvm.h"
#include "variants/forest/layout.h"

enum { EXIT_BITS = 8, ALIGNMENT = 16 };

struct emitter {
    LLVMBuilderRef builder;
    LLVMTypeRef piece;
    LLVMValueRef masks, gray_bits;
    unsigned piece_bytes;
};

static LLVMValueRef byte_address(const struct emitter *e, LLVMValueRef start, size_t offset)
{
    LLVMContextRef context = LLVMGetTypeContext(e->piece);
    LLVMValueRef index = LLVMConstInt(LLVMInt64TypeInContext(context), offset, false);
    return LLVMBuildInBoundsGEP2(e->builder, LLVMInt8TypeInContext(context), start, &index, 1, "");
}

static LLVMValueRef load_mask(const struct emitter *e, size_t mask)
{
    LLVMValueRef place = byte_address(e, e->masks, mask * MAX_MASK_BYTES);
    LLVMValueRef rows = LLVMBuildLoad2(e->builder, e->piece, place, "");
    LLVMSetAlignment(rows, ALIGNMENT);
    return rows;
}

static void flip(const struct emitter *e, LLVMValueRef *bit, LLVMValueRef rows)
{
    *bit = *bit ? LLVMBuildXor(e->builder, *bit, rows, "") : rows;
}

static void emit_splits(const struct emitter *e, const struct straight_tree *tree,
                        LLVMValueRef *gray)
{
    LLVMValueRef later[MAX_EXITS + 1];
    later[0] = LLVMConstAllOnes(e->piece);
    later[tree->n_splits + 1] = LLVMConstNull(e->piece);
    for (size_t i = 0; i < tree->n_splits; i++) {
        struct straight_split split = tree->splits[i];
        LLVMValueRef right =
            LLVMBuildAnd(e->builder, later[split.low], load_mask(e, split.mask), "");
        later[split.middle] = LLVMBuildOr(e->builder, later[split.high], right, "");
        flip(e, &gray[__builtin_ctz(split.middle)], later[split.middle]);
    }
}

/* Each level is one bit of the exit's plain number, and so is in two bits of its Gray code. */
static void emit_levels(const struct emitter *e, const struct straight_tree *tree,
                        LLVMValueRef *gray)
{
    for (size_t bit = 0; bit < tree->n_splits; bit++) {
        gray[bit] = load_mask(e, tree->splits[tree->n_splits - 1 - bit].mask);
        if (bit)
            flip(e, &gray[bit - 1], gray[bit]);
    }
}

static void emit_tree(const struct emitter *e, const struct straight_tree *tree)
{
    LLVMValueRef gray[EXIT_BITS] = {0};
    (tree->is_symmetric ? emit_levels : emit_splits)(e, tree, gray);
    for (size_t bit = 0; bit < EXIT_BITS && gray[bit]; bit++) {
        LLVMValueRef place = byte_address(e, e->gray_bits, bit * e->piece_bytes);
        LLVMSetAlignment(LLVMBuildStore(e->builder, gray[bit], place), ALIGNMENT);
    }
}

static LLVMValueRef replace_function(LLVMModuleRef module, const char *name)
{
    LLVMValueRef old = LLVMGetNamedFunction(module, name);
    LLVMValueRef function = LLVMAddFunction(module, "", LLVMGlobalGetValueType(old));
    LLVMReplaceAllUsesWith(old, function);
    LLVMDeleteFunction(old);
    rename_value(function, "%s", name);
    set_flag(function, "alwaysinline");
    return function;
}

void emit_straight_exits(LLVMModuleRef module, const struct forest_plan *plan, unsigned piece_bytes)
{
    LLVMContextRef context = LLVMGetModuleContext(module);
    LLVMValueRef function = replace_function(module, STRAIGHT_EXITS_SYMBOL);
    struct emitter e = {
        .builder = LLVMCreateBuilderInContext(context),
        .piece = LLVMVectorType(LLVMInt64TypeInContext(context), piece_bytes / 8),
        .masks = LLVMGetParam(function, 1),
        .gray_bits = LLVMGetParam(function, 2),
        .piece_bytes = piece_bytes,
    };
    LLVMBasicBlockRef entry = LLVMAppendBasicBlockInContext(context, function, "");
    LLVMBasicBlockRef done = LLVMAppendBasicBlockInContext(context, function, "");
    LLVMValueRef index = LLVMGetParam(function, 0);
    LLVMPositionBuilderAtEnd(e.builder, entry);
    LLVMValueRef choice = LLVMBuildSwitch(e.builder, index, done, (unsigned)plan->n_straight_trees);
    for (size_t i = 0; i < plan->n_straight_trees; i++) {
        LLVMBasicBlockRef block = LLVMInsertBasicBlockInContext(context, done, "");
        LLVMAddCase(choice, LLVMConstInt(LLVMTypeOf(index), i, false), block);
        LLVMPositionBuilderAtEnd(e.builder, block);
        emit_tree(&e, &plan->straight_trees[i]);
        LLVMBuildBr(e.builder, done);
    }
    LLVMPositionBuilderAtEnd(e.builder, done);
    LLVMBuildRetVoid(e.builder);
    LLVMDisposeBuilder(e.builder);
}
