/* Sorts positions: by a bottom-up merge sort without a branch on the data or, if only the first few
 * are wanted, by insertion. Both are stable, and stay in bounds if the comparator is no order. */
#include "pack/tensor/emit/emit.h"

enum { LONGEST_INSERTION = 64 };

struct pass {
    struct emitter *e;
    const struct step *step;
    LLVMValueRef from, to; /* this row's positions */
    LLVMValueRef width;    /* of the sorted runs in `from` */
};

static LLVMValueRef at_most(struct emitter *e, LLVMValueRef x, int64_t limit)
{
    return emit_smaller(e, x, emit_size(e, limit));
}

static LLVMValueRef position_at(const struct pass *p, LLVMValueRef index)
{
    struct emitter *e = p->e;
    index = emit_smaller(
        e, index, LLVMBuildSub(e->builder, emit_size(e, p->step->length), size_constant(e, 1), ""));
    LLVMValueRef position = load_elements(e, FM_I32, element_at(e, FM_I32, p->from, index), 1);
    return LLVMBuildZExt(e->builder, position, integer_type(e, 64), "");
}

static void put_position(struct emitter *e, LLVMValueRef row, LLVMValueRef index,
                         LLVMValueRef position)
{
    store_elements(e, FM_I32, element_at(e, FM_I32, row, index),
                   LLVMBuildIntCast2(e->builder, position, integer_type(e, 32), false, ""));
}

static void emit_pass(const struct pass *p)
{
    struct emitter *e = p->e;
    LLVMBuilderRef b = e->builder;
    int64_t length = p->step->length;
    LLVMValueRef k = emit_loop_begin(e), previous = loop_carry(e, k, size_constant(e, 0));
    LLVMValueRef span = LLVMBuildAdd(b, p->width, p->width, "");
    LLVMValueRef start = LLVMBuildAnd(b, k, LLVMBuildNeg(b, span, ""), "");
    LLVMValueRef middle = at_most(e, LLVMBuildAdd(b, start, p->width, ""), length);
    LLVMValueRef end = at_most(e, LLVMBuildAdd(b, start, span, ""), length);

    /* k - start elements have been taken from the two runs together. */
    LLVMValueRef i = LLVMBuildSelect(b, emit_below(e, start, k), previous, start, "");
    LLVMValueRef j = LLVMBuildAdd(b, middle, LLVMBuildSub(b, k, i, ""), "");
    LLVMValueRef heads[] = {position_at(p, j), position_at(p, i)};
    LLVMValueRef right_first =
        LLVMBuildAnd(b, emit_below(e, j, end), emit_guard(e, p->step->nest, heads), "");
    LLVMValueRef take_left =
        LLVMBuildAnd(b, emit_below(e, i, middle), LLVMBuildNot(b, right_first, ""), "");
    LLVMValueRef taken = LLVMBuildSelect(b, take_left, heads[1], heads[0], "");
    put_position(e, p->to, k, taken);
    loop_carry_on(e, previous,
                  LLVMBuildAdd(b, i, LLVMBuildZExt(b, take_left, e->size_type, ""), ""));
    emit_loop_end(e, k, 1, length);
}

static void emit_merging(struct pass pass, int n_passes)
{
    struct emitter *e = pass.e;
    LLVMValueRef count = emit_loop_begin(e);
    pass.from = loop_carry(e, count, pass.from);
    pass.to = loop_carry(e, count, pass.to);
    pass.width = LLVMBuildShl(e->builder, size_constant(e, 1), count, "");
    emit_pass(&pass);
    loop_carry_on(e, pass.from, pass.to);
    loop_carry_on(e, pass.to, pass.from);
    emit_loop_end(e, count, 1, n_passes);
}

/* Keeps the prefix sorted. What falls off its end lands in the next slot. */
static void emit_insertion(const struct pass *p, LLVMValueRef first)
{
    struct emitter *e = p->e;
    LLVMBuilderRef b = e->builder;
    LLVMValueRef k = emit_loop_begin(e), start = at_most(e, k, p->step->prefix);
    LLVMValueRef position =
        LLVMBuildZExtOrBitCast(b, LLVMBuildAdd(b, first, k, ""), integer_type(e, 64), "");
    LLVMValueRef moved = emit_loop_begin(e), at = LLVMBuildSub(b, start, moved, "");
    LLVMValueRef pair[] = {position, position_at(p, LLVMBuildSub(b, at, size_constant(e, 1), ""))};
    LLVMValueRef goes_before =
        LLVMBuildAnd(b, emit_below(e, moved, start), emit_guard(e, p->step->nest, pair), "");
    LLVMBasicBlockRef shift = new_block(e), placed = new_block(e);
    LLVMBuildCondBr(b, goes_before, shift, placed);

    LLVMPositionBuilderAtEnd(b, shift);
    put_position(e, p->from, at, pair[1]);
    loop_carry_on(e, moved, LLVMBuildAdd(b, moved, size_constant(e, 1), ""));
    LLVMBuildBr(b, LLVMGetInstructionParent(moved));

    LLVMPositionBuilderAtEnd(b, placed);
    put_position(e, p->from, at, position);
    emit_loop_end(e, k, 1, p->step->length);
}

void emit_sort(struct emitter *e, const struct step *step)
{
    bool inserts = step->prefix <= LONGEST_INSERTION && step->prefix < size_most(step->length);
    int n_passes = !inserts;
    while (!inserts && INT64_C(1) << n_passes < size_most(step->length))
        n_passes++;
    /* The passes go back and forth, and the last must end in argument 0. */
    LLVMBasicBlockRef empty = begin_unless_zero(e, step->length);
    LLVMValueRef row = emit_loop_begin(e), rows[2];
    LLVMValueRef first = LLVMBuildMul(e->builder, row, emit_size(e, step->length), "");
    for (int i = 0; i < 2; i++)
        rows[i] = element_at(e, FM_I32, address_of(e, &step->arguments[(i + n_passes) % 2]), first);

    LLVMValueRef k = emit_loop_begin(e);
    put_position(e, rows[0], k, LLVMBuildAdd(e->builder, first, k, ""));
    emit_loop_end(e, k, 1, step->length);

    struct pass pass = {e, step, .from = rows[0], .to = rows[1]};
    if (inserts)
        emit_insertion(&pass, first);
    else
        emit_merging(pass, n_passes);
    emit_loop_end(e, row, 1, step->repeats);
    end_unless_zero(e, empty);
}
