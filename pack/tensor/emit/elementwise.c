/* Element-wise ops, defined for every operand and alike on every target. */
#include <math.h>

#include "pack/tensor/emit/lanes.h"
#include "variants/cpu_features.h"

/* x / 0 is all ones, x % 0 is x, and the least integer divided by -1 is itself. */
static LLVMValueRef divide(struct emitter *e, enum opcode code, fm_dtype dtype, LLVMValueRef x,
                           LLVMValueRef y)
{
    LLVMBuilderRef b = e->builder;
    bool is_signed = dtype_is_signed(dtype);
    LLVMValueRef minus_one = integer_like(e, x, dtype, -1), by_zero = LLVMBuildIsNull(b, y, "");
    LLVMValueRef unsafe = by_zero;
    if (is_signed) {
        LLVMValueRef least =
            integer_like(e, x, dtype, INT64_MIN >> (64 - 8 * fm_dtype_size(dtype)));
        LLVMValueRef overflows = LLVMBuildAnd(b, compare(e, COMPARE_EQ, dtype, x, least),
                                              compare(e, COMPARE_EQ, dtype, y, minus_one), "");
        unsafe = LLVMBuildOr(b, by_zero, overflows, "");
    }
    y = choose(e, unsafe, integer_like(e, x, dtype, 1), y);
    if (code == OP_DIV)
        return choose(e, by_zero, minus_one,
                      LLVMBuildBinOp(b, is_signed ? LLVMSDiv : LLVMUDiv, x, y, ""));
    return choose(e, by_zero, x, LLVMBuildBinOp(b, is_signed ? LLVMSRem : LLVMURem, x, y, ""));
}

static LLVMValueRef shift(struct emitter *e, enum opcode code, fm_dtype dtype, LLVMValueRef x,
                          LLVMValueRef y)
{
    LLVMValueRef most = integer_like(e, x, dtype, 8 * (int64_t)fm_dtype_size(dtype) - 1);
    LLVMValueRef fits = LLVMBuildICmp(e->builder, LLVMIntULE, y, most, "");
    if (code == OP_SHR_ARITHMETIC)
        return LLVMBuildAShr(e->builder, x, choose(e, fits, y, most), "");
    return choose(e, fits,
                  LLVMBuildBinOp(e->builder, code == OP_SHL ? LLVMShl : LLVMLShr, x, y, ""),
                  LLVMConstNull(LLVMTypeOf(x)));
}

static LLVMValueRef integer_power(struct emitter *e, fm_dtype dtype, LLVMValueRef x, LLVMValueRef y)
{
    bool is_signed = dtype_is_signed(dtype);
    LLVMValueRef wide[] = {resize(e, x, 64, is_signed), resize(e, y, 64, is_signed)};
    x = call_library(e, LIBRARY_TENSOR, is_signed ? "fm_signed_power" : "fm_unsigned_power", wide);
    return resize(e, x, 8 * (unsigned)fm_dtype_size(dtype), false);
}

static LLVMValueRef apply_integer(struct emitter *e, enum opcode code, fm_dtype dtype,
                                  LLVMValueRef x, LLVMValueRef y)
{
    static const LLVMOpcode plain[OPCODE_COUNT] = {
        [OP_ADD] = LLVMAdd, [OP_SUB] = LLVMSub, [OP_MUL] = LLVMMul,
        [OP_AND] = LLVMAnd, [OP_OR] = LLVMOr,   [OP_XOR] = LLVMXor};
    LLVMValueRef with_flag[] = {x, LLVMConstNull(integer_type(e, 1))};
    switch (code) {
    case OP_NEG:
        return LLVMBuildNeg(e->builder, x, "");
    case OP_NOT:
        return LLVMBuildNot(e->builder, x, "");
    case OP_ABS:
        return dtype_is_signed(dtype) ? call_intrinsic(e, "llvm.abs", with_flag) : x;
    case OP_POPCNT:
        return call_intrinsic(e, "llvm.ctpop", &x);
    case OP_CLZ:
        return call_intrinsic(e, "llvm.ctlz", with_flag);
    case OP_DIV:
    case OP_REM:
        return divide(e, code, dtype, x, y);
    case OP_POW:
        return integer_power(e, dtype, x, y);
    case OP_MAX:
    case OP_MIN:
        return choose(e, compare(e, code == OP_MAX ? COMPARE_GT : COMPARE_LT, dtype, x, y), x, y);
    case OP_SHL:
    case OP_SHR_LOGICAL:
    case OP_SHR_ARITHMETIC:
        return shift(e, code, dtype, x, y);
    default:
        return LLVMBuildBinOp(e->builder, plain[code], x, y, "");
    }
}

/* NaN wins, and 0 is above -0. The two selects are one instruction each on x86. They differ only
 * for such operands, and then their bits together give the answer. */
static LLVMValueRef extremum(struct emitter *e, enum opcode code, fm_dtype dtype, LLVMValueRef x,
                             LLVMValueRef y)
{
    LLVMBuilderRef b = e->builder;
    if (target_arch(e->target) == TARGET_AARCH64)
        return call_intrinsic(e, code == OP_MAX ? "llvm.maximum" : "llvm.minimum",
                              (LLVMValueRef[]){x, y});
    enum comparison beats = code == OP_MAX ? COMPARE_GT : COMPARE_LT;
    LLVMTypeRef bits = with_lanes(integer_type(e, 8 * (unsigned)fm_dtype_size(dtype)), lanes_of(x));
    LLVMValueRef one =
        LLVMBuildBitCast(b, choose(e, compare(e, beats, dtype, x, y), x, y), bits, "");
    LLVMValueRef two =
        LLVMBuildBitCast(b, choose(e, compare(e, beats, dtype, y, x), y, x), bits, "");
    if (code == OP_MAX) {
        one = LLVMBuildAnd(b, one, two, "");
        two = LLVMBuildSExt(b, LLVMBuildFCmp(b, LLVMRealUNO, x, y, ""), bits, "");
    }
    return LLVMBuildBitCast(b, LLVMBuildOr(b, one, two, ""), LLVMTypeOf(x), "");
}

/* For targets that would call a function for each lane. From `whole` on, floats have no fraction.
 */
static LLVMValueRef round_by_adding(struct emitter *e, fm_dtype dtype, LLVMValueRef x)
{
    LLVMValueRef whole = float_like(e, x, dtype, dtype == FM_F32 ? 0x1p23 : 0x1p52);
    LLVMValueRef size = call_intrinsic(e, "llvm.fabs", &x);
    LLVMValueRef rounded =
        LLVMBuildFSub(e->builder, LLVMBuildFAdd(e->builder, size, whole, ""), whole, "");
    return choose(e, compare(e, COMPARE_LT, dtype, size, whole),
                  call_intrinsic(e, "llvm.copysign", (LLVMValueRef[]){rounded, x}), x);
}

static LLVMValueRef apply_float(struct emitter *e, enum opcode code, fm_dtype dtype, LLVMValueRef x,
                                LLVMValueRef y)
{
    static const LLVMOpcode plain[OPCODE_COUNT] = {
        [OP_ADD] = LLVMFAdd, [OP_SUB] = LLVMFSub, [OP_MUL] = LLVMFMul, [OP_DIV] = LLVMFDiv};
    static const char *const intrinsics[OPCODE_COUNT] = {[OP_ABS] = "llvm.fabs",
                                                         [OP_FLOOR] = "llvm.floor",
                                                         [OP_CEIL] = "llvm.ceil",
                                                         [OP_SQRT] = "llvm.sqrt",
                                                         [OP_ROUND_EVEN] = "llvm.roundeven",
                                                         [OP_ROUND_AWAY] = "llvm.round"};
    if (plain[code])
        return LLVMBuildBinOp(e->builder, plain[code], x, y, "");
    if (code == OP_ROUND_EVEN && !(e->target->needs & (NEED(SSE4_1) | NEED(FP))))
        return round_by_adding(e, dtype, x);
    if (intrinsics[code])
        return call_intrinsic(e, intrinsics[code], &x);
    if (code == OP_NEG)
        return LLVMBuildFNeg(e->builder, x, "");
    if (code == OP_MAX || code == OP_MIN)
        return extremum(e, code, dtype, x, y);
    char name[32];
    snprintf(name, sizeof name, "fm_%s%s", code == OP_REM ? "fmod" : opcode_name(code),
             dtype == FM_F32 ? "f" : "");
    return call_library(e, LIBRARY_MATH, name, (LLVMValueRef[]){x, y});
}

LLVMValueRef emit_binary(struct emitter *e, enum opcode code, fm_dtype dtype, LLVMValueRef x,
                         LLVMValueRef y)
{
    return fm_dtype_is_float(dtype) ? apply_float(e, code, dtype, x, y)
                                    : apply_integer(e, code, dtype, x, y);
}

static LLVMValueRef multiply_add(struct emitter *e, fm_dtype dtype, LLVMValueRef *operands)
{
    LLVMValueRef arguments[] = {operands[1], operands[2], operands[0]};
    if (dtype == FM_F32 && e->target->has_fma)
        return call_intrinsic(e, "llvm.fma", arguments);
    if (dtype == FM_F32 && !e->relaxed)
        return call_library(e, LIBRARY_TENSOR, "fm_multiply_add", arguments);
    return emit_binary(e, OP_ADD, dtype, operands[0],
                       emit_binary(e, OP_MUL, dtype, operands[1], operands[2]));
}

/* Against a number, as in a ReLU, one comparison settles a float's extremum. Otherwise NULL. */
static LLVMValueRef bound(struct emitter *e, const struct expr *expr, LLVMValueRef *operands)
{
    int side = expr->operands[1]->kind == EXPR_NUMBER;
    double number = scalar_to_double(expr->dtype, expr->operands[side]->number);
    if (expr->operands[side]->kind != EXPR_NUMBER || isnan(number) ||
        target_arch(e->target) == TARGET_AARCH64)
        return NULL;
    bool is_max = expr->code == OP_MAX, wins_ties = number == 0 && !signbit(number) == is_max;
    enum comparison beats =
        is_max ? (wins_ties ? COMPARE_GE : COMPARE_GT) : (wins_ties ? COMPARE_LE : COMPARE_LT);
    LLVMValueRef limit = operands[side], x = operands[!side];
    return choose(e, compare(e, beats, expr->dtype, limit, x), limit, x);
}

LLVMValueRef emit_apply(struct emitter *e, const struct expr *expr, LLVMValueRef *operands)
{
    fm_dtype dtype = expr->operands[0]->dtype;
    LLVMValueRef x = operands[0], bounded = NULL;
    switch (expr->code) {
    case OP_SELECT:
        return choose(e, x, operands[1], operands[2]);
    case OP_COMPARE:
        return compare(e, expr->direction, dtype, x, operands[1]);
    case OP_CONVERT:
        return emit_convert(e, dtype, expr->dtype, x);
    case OP_BITCAST:
        return LLVMBuildBitCast(e->builder, x,
                                with_lanes(register_type(e, expr->dtype), lanes_of(x)), "");
    case OP_NATIVE_BYTES:
        return emit_native_bytes(e, x);
    case OP_DOT:
        return expr_is_byte_dot(expr) ? emit_byte_dot(e, expr, operands)
                                      : multiply_add(e, dtype, operands);
    default:
        if (fm_dtype_is_float(dtype) && (expr->code == OP_MAX || expr->code == OP_MIN))
            bounded = bound(e, expr, operands);
        return bounded ? bounded : emit_binary(e, expr->code, dtype, x, operands[1]);
    }
}
