/* The values of sizes in generated code, and the entry that checks and completes those of a call.
 */
#include "pack/tensor/emit/emit.h"
#include "variants/entry/body.h"

static LLVMValueRef number(const struct emitter *e, int64_t value)
{
    return LLVMConstInt(integer_type(e, 64), (unsigned long long)value, true);
}

static LLVMValueRef size_at(struct emitter *e, LLVMValueRef sizes, size_t index)
{
    return element_at(e, FM_I64, sizes, size_constant(e, (int64_t)index));
}

void load_symbols(struct emitter *e, LLVMValueRef sizes)
{
    for (size_t slot = 0; slot < e->n_symbols; slot++)
        e->symbols[slot] = load_elements(e, FM_I64, size_at(e, sizes, slot), 1);
}

/* It cannot trap, even on sizes that are still to be checked. */
static LLVMValueRef emit_quotient(struct emitter *e, int64_t dividend, int64_t divisor)
{
    LLVMBuilderRef b = e->builder;
    LLVMValueRef x = emit_size_64(e, dividend), y = emit_size_64(e, divisor);
    y = call_intrinsic(e, "llvm.smax", (LLVMValueRef[]){y, number(e, 1)});
    if (size_least(dividend) >= 0)
        return LLVMBuildUDiv(b, x, y, "");
    LLVMValueRef sign = LLVMBuildAShr(b, x, number(e, 63), "");
    return LLVMBuildXor(b, LLVMBuildUDiv(b, LLVMBuildXor(b, x, sign, ""), y, ""), sign, "");
}

LLVMValueRef emit_size_64(struct emitter *e, int64_t size)
{
    if (!size_varies(size))
        return number(e, size);
    const struct size_form *form = size_form(size);
    if (!form || size_slots(size) >> e->n_symbols) {
        error_set(e->error, "the formula of a size is too long: fix some sizes with --dim NAME=N");
        longjmp(e->escape, 1);
    }
    if (form->kind == SIZE_SYMBOL)
        return e->symbols[form->slot];
    if (form->kind == SIZE_QUOTIENT)
        return emit_quotient(e, form->operands[0], form->operands[1]);
    if (form->kind == SIZE_MINIMUM) {
        LLVMValueRef first = emit_size_64(e, form->operands[0]);
        return call_intrinsic(e, "llvm.smin",
                              (LLVMValueRef[]){first, emit_size_64(e, form->operands[1])});
    }
    LLVMValueRef sum = NULL;
    for (const struct size_term *term = form->terms; term < form->terms + form->n_terms; term++) {
        LLVMValueRef product = number(e, term->coefficient);
        for (int i = 0; i < SIZE_MAX_FACTORS && term->factors[i]; i++)
            product = LLVMBuildMul(e->builder, emit_size_64(e, term->factors[i]), product, "");
        sum = sum ? LLVMBuildAdd(e->builder, sum, product, "") : product;
    }
    return sum;
}

LLVMValueRef emit_size(struct emitter *e, int64_t size)
{
    return LLVMBuildIntCast2(e->builder, emit_size_64(e, size), e->size_type, true, "");
}

LLVMBasicBlockRef begin_unless_zero(struct emitter *e, int64_t size)
{
    if (!size_varies(size) || size_least(size) > 0)
        return NULL;
    return emit_loop_test(e, LLVMBuildIsNotNull(e->builder, emit_size(e, size), ""));
}

void end_unless_zero(struct emitter *e, LLVMBasicBlockRef after)
{
    if (after) {
        LLVMBuildBr(e->builder, after);
        LLVMPositionBuilderAtEnd(e->builder, after);
    }
}

static LLVMValueRef is_omitted(struct emitter *e, LLVMValueRef given)
{
    return LLVMBuildICmp(e->builder, LLVMIntEQ, given, number(e, FM_SIZE_OMITTED), "");
}

static void solve_symbol(struct emitter *e, LLVMValueRef sizes, const struct call_size *symbol,
                         size_t slot)
{
    LLVMBuilderRef b = e->builder;
    LLVMValueRef shown = load_elements(e, FM_I64, size_at(e, sizes, symbol->shown), 1);
    LLVMValueRef value = LLVMBuildSub(b, shown, emit_size_64(e, symbol->rest), "");
    value = LLVMBuildUDiv(b, value, number(e, symbol->factor), "");
    LLVMValueRef solves = LLVMBuildAnd(b, is_omitted(e, e->symbols[slot]),
                                       LLVMBuildNot(b, is_omitted(e, shown), ""), "");
    e->symbols[slot] = LLVMBuildSelect(b, solves, value, e->symbols[slot], "");
}

void emit_sizes_body(struct emitter *e, const struct tensor_plan *plan)
{
    LLVMBuilderRef b = e->builder;
    LLVMTypeRef type = LLVMFunctionType(integer_type(e, 32), &e->pointer_type, 1, false);
    LLVMValueRef sizes = LLVMGetParam(new_function(e, SIZES_BODY_SYMBOL, type), 0);
    LLVMValueRef good = LLVMConstAllOnes(integer_type(e, 1));
    load_symbols(e, sizes);
    for (size_t slot = 0; slot < plan->n_symbols; slot++)
        if (plan->sizes[slot].factor)
            solve_symbol(e, sizes, &plan->sizes[slot], slot);
    for (size_t i = 0; i < plan->n_sizes; i++) {
        const struct call_size *size = &plan->sizes[i];
        LLVMValueRef given = load_elements(e, FM_I64, size_at(e, sizes, i), 1);
        LLVMValueRef value = emit_size_64(e, size->formula);
        LLVMValueRef tests[] = {
            LLVMBuildICmp(b, LLVMIntSGE, value, number(e, size->least), ""),
            LLVMBuildICmp(b, LLVMIntSLE, value, number(e, size->most), ""),
            LLVMBuildICmp(b, LLVMIntEQ, value, given, ""),
        };
        tests[2] = LLVMBuildOr(b, tests[2], is_omitted(e, given), "");
        for (size_t k = 0; k < sizeof tests / sizeof *tests; k++)
            good = LLVMBuildAnd(b, good, tests[k], "");
        store_elements(e, FM_I64, size_at(e, sizes, i), value);
    }
    LLVMBuildRet(b, LLVMBuildZExt(b, good, integer_type(e, 32), ""));
}
