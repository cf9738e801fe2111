/* Conversions between element types, alike on every target. */
#include <math.h>

#include "pack/tensor/emit/lanes.h"
#include "variants/cpu_features.h"

static bool converts_itself(const struct emitter *e, fm_dtype half)
{
    return half == FM_F16 && e->target->needs & (NEED(F16C) | NEED(FP));
}

static LLVMTypeRef halves_like(const struct emitter *e, LLVMValueRef x)
{
    return with_lanes(LLVMHalfTypeInContext(e->context), lanes_of(x));
}

/* Halves are fenced, or LLVM would do the ops next to a conversion on halves, which x86 does lane
 * by lane. */
static LLVMValueRef to_half(struct emitter *e, fm_dtype from, fm_dtype to, LLVMValueRef x)
{
    if (from == FM_F64)
        x = call_library(e, LIBRARY_TENSOR, "fm_narrow_to_odd", &x);
    if (converts_itself(e, to)) {
        /* The same NaN as fm_to_f16() gives. */
        x = choose(e, compare(e, COMPARE_EQ, FM_F32, x, x), x, float_like(e, x, FM_F32, NAN));
        x = LLVMBuildFPTrunc(e->builder, fenced(e, x), halves_like(e, x), "");
        return LLVMBuildBitCast(e->builder, x, with_lanes(integer_type(e, 16), lanes_of(x)), "");
    }
    x = call_library(e, LIBRARY_TENSOR, to == FM_F16 ? "fm_to_f16" : "fm_to_bf16", &x);
    return resize(e, x, 16, false);
}

static LLVMValueRef compare_number(struct emitter *e, enum comparison direction, fm_dtype dtype,
                                   LLVMValueRef x, double number)
{
    return compare(e, direction, dtype, x, float_like(e, x, dtype, number));
}

/* Floats hold a narrow integer's bounds exactly, so they can be clamped before they are converted.
 */
static LLVMValueRef saturate_narrow(struct emitter *e, fm_dtype from, fm_dtype to, LLVMValueRef x)
{
    unsigned bits = 8 * (unsigned)fm_dtype_size(to);
    double least = dtype_is_signed(to) ? -ldexp(1, (int)bits - 1) : 0;
    double most = least + ldexp(1, (int)bits) - 1;
    if (least < 0)
        x = choose(e, compare(e, COMPARE_EQ, from, x, x), x, float_like(e, x, from, 0));
    x = choose(e, compare_number(e, COMPARE_GT, from, x, least), x, float_like(e, x, from, least));
    x = choose(e, compare_number(e, COMPARE_LT, from, x, most), x, float_like(e, x, from, most));
    x = LLVMBuildFPToSI(e->builder, x, with_lanes(integer_type(e, 32), lanes_of(x)), "");
    return resize(e, x, bits, true);
}

/* Not llvm.fptosi.sat, which x86 does lane by lane. */
static LLVMValueRef saturate(struct emitter *e, fm_dtype from, fm_dtype to, LLVMValueRef x)
{
    if (dtype_is_narrow(to))
        return saturate_narrow(e, from, to, x);
    bool is_signed = dtype_is_signed(to);
    int bits = 8 * (int)fm_dtype_size(to);
    double limit = ldexp(1, bits - is_signed);
    int64_t least = is_signed ? INT64_MIN >> (64 - bits) : 0;
    LLVMTypeRef type = with_lanes(register_type(e, to), lanes_of(x));
    LLVMValueRef n = LLVMBuildCast(e->builder, is_signed ? LLVMFPToSI : LLVMFPToUI, x, type, "");
    n = choose(e, compare_number(e, COMPARE_LE, from, x, (double)least),
               integer_like(e, x, to, least), n);
    n = choose(e, compare_number(e, COMPARE_GE, from, x, limit), integer_like(e, x, to, ~least), n);
    return choose(e, compare(e, COMPARE_NE, from, x, x), LLVMConstNull(type), n);
}

LLVMValueRef emit_convert(struct emitter *e, fm_dtype from, fm_dtype to, LLVMValueRef x)
{
    LLVMTypeRef type = with_lanes(register_type(e, to), lanes_of(x));
    if (converts_itself(e, from)) {
        x = LLVMBuildBitCast(e->builder, x, halves_like(e, x), "");
        return fenced(e, LLVMBuildFPExt(e->builder, x, type, ""));
    }
    if (dtype_is_half(from)) {
        x = resize(e, x, 32, false);
        return call_library(e, LIBRARY_TENSOR, from == FM_F16 ? "fm_from_f16" : "fm_from_bf16", &x);
    }
    if (dtype_is_half(to))
        return to_half(e, from, to, x);
    if (to == FM_BOOL)
        return compare(e, COMPARE_NE, from, x, LLVMConstNull(LLVMTypeOf(x)));
    if (fm_dtype_is_float(from))
        return fm_dtype_is_float(to) ? LLVMBuildFPCast(e->builder, x, type, "")
                                     : saturate(e, from, to, x);
    if (fm_dtype_is_float(to))
        return LLVMBuildCast(e->builder, dtype_is_signed(from) ? LLVMSIToFP : LLVMUIToFP, x, type,
                             "");
    return LLVMBuildIntCast2(e->builder, x, type, dtype_is_signed(from), "");
}
