/* Small pieces of code that act on each lane of a vector, or on a scalar. */
#ifndef PACK_TENSOR_EMIT_LANES_H
#define PACK_TENSOR_EMIT_LANES_H

#include "pack/tensor/emit/emit.h"

static inline LLVMValueRef integer_like(struct emitter *e, LLVMValueRef x, fm_dtype dtype,
                                        int64_t number)
{
    LLVMValueRef element = LLVMConstInt(register_type(e, dtype), (unsigned long long)number, true);
    return splat(e, element, lanes_of(x));
}

static inline LLVMValueRef float_like(struct emitter *e, LLVMValueRef x, fm_dtype dtype,
                                      double number)
{
    return splat(e, LLVMConstReal(register_type(e, dtype), number), lanes_of(x));
}

static inline LLVMValueRef choose(struct emitter *e, LLVMValueRef condition, LLVMValueRef x,
                                  LLVMValueRef y)
{
    return LLVMBuildSelect(e->builder, condition, x, y, "");
}

/* The same floats, but LLVM does not merge what made them with what uses them. */
static inline LLVMValueRef fenced(struct emitter *e, LLVMValueRef x)
{
    return call_intrinsic(e, "llvm.arithmetic.fence", &x);
}

static inline LLVMValueRef resize(struct emitter *e, LLVMValueRef x, unsigned bits, bool is_signed)
{
    LLVMTypeRef type = with_lanes(integer_type(e, bits), lanes_of(x));
    return LLVMBuildIntCast2(e->builder, x, type, is_signed, "");
}

static inline LLVMValueRef compare(struct emitter *e, enum comparison direction, fm_dtype dtype,
                                   LLVMValueRef x, LLVMValueRef y)
{
    static const LLVMRealPredicate reals[] = {LLVMRealOEQ, LLVMRealUNE, LLVMRealOLT,
                                              LLVMRealOLE, LLVMRealOGT, LLVMRealOGE};
    static const LLVMIntPredicate integers[2][6] = {
        {LLVMIntEQ, LLVMIntNE, LLVMIntULT, LLVMIntULE, LLVMIntUGT, LLVMIntUGE},
        {LLVMIntEQ, LLVMIntNE, LLVMIntSLT, LLVMIntSLE, LLVMIntSGT, LLVMIntSGE}};
    if (fm_dtype_is_float(dtype))
        return LLVMBuildFCmp(e->builder, reals[direction], x, y, "");
    return LLVMBuildICmp(e->builder, integers[dtype_is_signed(dtype)][direction], x, y, "");
}

#endif
