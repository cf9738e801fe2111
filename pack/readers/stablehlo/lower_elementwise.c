/* Ops that treat each element alone. */
#include <math.h>

#include "pack/readers/common/shorthand.h"
#include "pack/readers/stablehlo/lower.h"

/* The builder would broadcast, which StableHLO does not. */
static void check_same_shape(struct hlo_step *step, const struct value *x, const struct value *y)
{
    if (!dims_equal(x->type.shape, y->type.shape))
        tensor_fail(step->b, "the operands' shapes differ: %s and %s", type_text(x->type).text,
                    type_text(y->type).text);
}

static void lower_unary(struct hlo_step *step)
{
    step->y[0] = tensor_unary(step->b, step->detail, step->x[0]);
}

static void lower_binary(struct hlo_step *step)
{
    check_same_shape(step, step->x[0], step->x[1]);
    step->y[0] = tensor_binary(step->b, step->detail, step->x[0], step->x[1]);
}

enum comparison hlo_direction(struct hlo_step *step)
{
    static const char *const directions[] = {
        [COMPARE_EQ] = "EQ", [COMPARE_NE] = "NE", [COMPARE_LT] = "LT",    [COMPARE_LE] = "LE",
        [COMPARE_GT] = "GT", [COMPARE_GE] = "GE", [COMPARE_GE + 1] = NULL};
    return (enum comparison)hlo_choice(step, "comparison_direction", directions);
}

static void lower_compare(struct hlo_step *step)
{
    const struct hlo_attribute *type = hlo_attribute(step, "compare_type");
    check_same_shape(step, step->x[0], step->x[1]);
    step->y[0] = tensor_compare(step->b, hlo_direction(step),
                                type && hlo_is(type->text, "TOTALORDER"), step->x[0], step->x[1]);
}

static void lower_select(struct hlo_step *step)
{
    check_same_shape(step, step->x[1], step->x[2]);
    step->y[0] = tensor_select(step->b, step->x[0], step->x[1], step->x[2]);
}

static void lower_clamp(struct hlo_step *step)
{
    step->y[0] = tensor_clamp(step->b, step->x[0], step->x[1], step->x[2]);
}

static void lower_convert(struct hlo_step *step)
{
    fm_dtype dtype = hlo_result_type(step, 0).dtype;
    step->y[0] = tensor_convert(step->b, step->x[0], dtype);
}

static void lower_bitcast(struct hlo_step *step)
{
    step->y[0] = tensor_bitcast(step->b, step->x[0], hlo_result_type(step, 0).dtype);
}

static void lower_square(struct hlo_step *step)
{
    step->y[0] = tensor_binary(step->b, OP_MUL, step->x[0], step->x[0]);
}

static void lower_exp2(struct hlo_step *step)
{
    struct value *x = step->x[0];
    step->y[0] = tensor_binary(step->b, OP_POW, tensor_int(step->b, x->type.dtype, 2), x);
}

/* In float64, and exact for a power of two, since callers round the result down or up. */
static void lower_log2(struct hlo_step *step)
{
    struct builder *b = step->b;
    struct value *x = tensor_convert(b, step->x[0], FM_F64);
    struct value *y = divide(b, tensor_unary(b, OP_LOG, x), like(b, x, M_LN2));
    struct value *fraction = with_number(b, OP_SHL, tensor_bitcast(b, x, FM_U64), 12);
    y = tensor_select(b, equal(b, fraction, like(b, fraction, 0)),
                      tensor_unary(b, OP_ROUND_EVEN, y), y);
    step->y[0] = tensor_convert(b, y, step->x[0]->type.dtype);
}

static void lower_imaginary_part(struct hlo_step *step)
{
    struct type type = step->x[0]->type;
    step->y[0] = tensor_broadcast_to(step->b, tensor_int(step->b, type.dtype, 0), type.shape);
}

/* The detail is the sign to look for, or 0 for either. */
static void lower_is_infinite(struct hlo_step *step)
{
    struct builder *b = step->b;
    struct value *x = step->detail ? step->x[0] : tensor_unary(b, OP_ABS, step->x[0]);
    double infinity = step->detail < 0 ? -__builtin_inf() : __builtin_inf();
    step->y[0] = tensor_compare(b, COMPARE_EQ, false, x, tensor_float(b, x->type.dtype, infinity));
}

/* Clears the low bits, rounding to nearest with ties to even. */
static struct value *round_bits(struct builder *b, struct value *bits, int dropped)
{
    uint64_t unit = UINT64_C(1) << dropped;
    struct value *odd = with_number(b, OP_AND, with_number(b, OP_SHR_LOGICAL, bits, dropped), 1);
    bits = tensor_binary(b, OP_ADD, with_number(b, OP_ADD, bits, unit / 2 - 1), odd);
    return with_number(b, OP_AND, bits, -unit);
}

/* What a narrower exponent cannot hold becomes an infinity or a zero. */
static struct value *limit_exponent(struct builder *b, struct value *bits, int fraction_bits,
                                    int exponent_bits, int kept_bits)
{
    fm_dtype dtype = bits->type.dtype;
    int64_t bias = (1 << (exponent_bits - 1)) - 1, reach = (1 << (kept_bits - 1)) - 1;
    uint64_t all_ones = (uint64_t)(2 * bias + 1);
    struct value *exponent =
        with_number(b, OP_AND, with_number(b, OP_SHR_LOGICAL, bits, fraction_bits), all_ones);
    struct value *zero =
        with_number(b, OP_AND, bits, UINT64_C(1) << (fraction_bits + exponent_bits));
    struct value *infinity = with_number(b, OP_OR, zero, all_ones << fraction_bits);
    struct value *over =
        tensor_compare(b, COMPARE_GT, false, exponent, tensor_int(b, dtype, bias + reach));
    struct value *under =
        tensor_compare(b, COMPARE_LE, false, exponent, tensor_int(b, dtype, bias - reach));
    return tensor_select(b, over, infinity, tensor_select(b, under, zero, bits));
}

static void lower_reduce_precision(struct hlo_step *step)
{
    static const struct float_format {
        fm_dtype as_integer;
        int exponent_bits, fraction_bits;
    } formats[] = {[FM_F16] = {FM_U16, 5, 10},
                   [FM_BF16] = {FM_U16, 8, 7},
                   [FM_F32] = {FM_U32, 8, 23},
                   [FM_F64] = {FM_U64, 11, 52}};
    struct builder *b = step->b;
    struct value *x = step->x[0];
    int64_t exponent_bits = hlo_integer(step, "exponent_bits");
    int64_t fraction_bits = hlo_integer(step, "mantissa_bits");
    if (!fm_dtype_is_float(x->type.dtype) || exponent_bits < 1 || fraction_bits < 0) {
        tensor_fail(b, "it needs floats, and a format with at least one bit of exponent");
        return;
    }
    struct float_format format = formats[x->type.dtype];
    struct value *bits = tensor_bitcast(b, x, format.as_integer);
    if (fraction_bits < format.fraction_bits)
        bits = round_bits(b, bits, format.fraction_bits - (int)fraction_bits);
    if (exponent_bits < format.exponent_bits)
        bits =
            limit_exponent(b, bits, format.fraction_bits, format.exponent_bits, (int)exponent_bits);
    step->y[0] = tensor_select(b, tensor_compare(b, COMPARE_NE, false, x, x), x,
                               tensor_bitcast(b, bits, x->type.dtype));
}

#define UNARY(name, code) {name, lower_unary, 1, 1, 0, OP_##code}
#define BINARY(name, code) {name, lower_binary, 2, 1, 0, OP_##code}

const struct hlo_rule hlo_elementwise_rules[] = {
    BINARY("stablehlo.add", ADD),
    BINARY("stablehlo.multiply", MUL),
    BINARY("stablehlo.subtract", SUB),
    BINARY("stablehlo.divide", DIV),
    BINARY("stablehlo.remainder", REM),
    BINARY("stablehlo.power", POW),
    BINARY("stablehlo.maximum", MAX),
    BINARY("stablehlo.minimum", MIN),
    BINARY("stablehlo.and", AND),
    BINARY("stablehlo.or", OR),
    BINARY("stablehlo.xor", XOR),
    BINARY("stablehlo.shift_left", SHL),
    BINARY("stablehlo.shift_right_logical", SHR_LOGICAL),
    BINARY("stablehlo.shift_right_arithmetic", SHR_ARITHMETIC),
    BINARY("stablehlo.atan2", ATAN2),
    BINARY("chlo.next_after", NEXT_AFTER),
    UNARY("stablehlo.negate", NEG),
    UNARY("stablehlo.abs", ABS),
    UNARY("stablehlo.sign", SIGN),
    UNARY("stablehlo.not", NOT),
    UNARY("stablehlo.popcnt", POPCNT),
    UNARY("stablehlo.count_leading_zeros", CLZ),
    UNARY("stablehlo.floor", FLOOR),
    UNARY("stablehlo.ceil", CEIL),
    UNARY("stablehlo.round_nearest_even", ROUND_EVEN),
    UNARY("stablehlo.round_nearest_afz", ROUND_AWAY),
    UNARY("stablehlo.sqrt", SQRT),
    UNARY("stablehlo.rsqrt", RSQRT),
    UNARY("stablehlo.cbrt", CBRT),
    UNARY("stablehlo.is_finite", IS_FINITE),
    UNARY("stablehlo.exponential", EXP),
    UNARY("stablehlo.exponential_minus_one", EXPM1),
    UNARY("stablehlo.log", LOG),
    UNARY("stablehlo.log_plus_one", LOG1P),
    UNARY("stablehlo.logistic", LOGISTIC),
    UNARY("stablehlo.sine", SIN),
    UNARY("stablehlo.cosine", COS),
    UNARY("stablehlo.tan", TAN),
    UNARY("stablehlo.tanh", TANH),
    UNARY("chlo.tan", TAN),
    UNARY("chlo.asin", ASIN),
    UNARY("chlo.acos", ACOS),
    UNARY("chlo.atan", ATAN),
    UNARY("chlo.sinh", SINH),
    UNARY("chlo.cosh", COSH),
    UNARY("chlo.asinh", ASINH),
    UNARY("chlo.acosh", ACOSH),
    UNARY("chlo.atanh", ATANH),
    UNARY("chlo.erf", ERF),
    UNARY("chlo.erfc", ERFC),
    UNARY("chlo.erf_inv", ERFINV),
    UNARY("chlo.lgamma", LGAMMA),
    UNARY("chlo.digamma", DIGAMMA),
    UNARY("chlo.bessel_i1e", BESSEL_I1E),
    UNARY("mhlo.erf", ERF), /* TensorFlow leaves it in that dialect */
    UNARY("@mhlo.erf", ERF),
    UNARY("@mhlo.tan", TAN),
    UNARY("@cpu_lgamma_ffi", LGAMMA),
    UNARY("@cpu_digamma_ffi", DIGAMMA),
    {"stablehlo.exp2", lower_exp2, 1, 1, 0, 0},
    {"stablehlo.log2", lower_log2, 1, 1, 0, 0},
    {"stablehlo.compare", lower_compare, 2, 1, 0, 0},
    {"stablehlo.select", lower_select, 3, 1, 0, 0},
    {"stablehlo.clamp", lower_clamp, 3, 1, 0, 0},
    {"stablehlo.convert", lower_convert, 1, 1, 0, 0},
    {"stablehlo.bitcast_convert", lower_bitcast, 1, 1, 0, 0},
    {"stablehlo.reduce_precision", lower_reduce_precision, 1, 1, 0, 0},
    {"stablehlo.real", hlo_lower_identity, 1, 1, 0, 0},
    {"stablehlo.imag", lower_imaginary_part, 1, 1, 0, 0},
    {"chlo.square", lower_square, 1, 1, 0, 0},
    {"chlo.is_inf", lower_is_infinite, 1, 1, 0, 0},
    {"chlo.is_pos_inf", lower_is_infinite, 1, 1, 0, 1},
    {"chlo.is_neg_inf", lower_is_infinite, 1, 1, 0, -1},
    {0},
};
