#include "pack/tensor/scalar.h"

#include <inttypes.h>
#include <math.h>
#include <stdalign.h>
#include <string.h>

#include "variants/math/functions.h"

static int width(fm_dtype dtype)
{
    return dtype == FM_BOOL ? 1 : 8 * (int)fm_dtype_size(dtype);
}

static scalar all_ones(fm_dtype dtype)
{
    return width(dtype) == 64 ? UINT64_MAX : (UINT64_C(1) << width(dtype)) - 1;
}

static int64_t sign_extend(fm_dtype dtype, scalar x)
{
    return (int64_t)(x > all_ones(dtype) / 2 ? x | ~all_ones(dtype) : x);
}

scalar scalar_load(fm_dtype dtype, const void *elements, int64_t position)
{
    scalar x = 0;
    size_t size = fm_dtype_size(dtype);
    memcpy(&x, (const char *)elements + (size_t)position * size, size);
    return dtype == FM_BOOL ? x != 0 : x;
}

void scalar_store(fm_dtype dtype, void *elements, int64_t position, scalar x)
{
    size_t size = fm_dtype_size(dtype);
    memcpy((char *)elements + (size_t)position * size, &x, size);
}

/* The nearest f16 or bf16, ties to even. The leading one adds the last unit of the exponent, and
 * rounding up carries into it. */
static scalar half_from_double(fm_dtype half, double number)
{
    int fraction = half == FM_F16 ? 10 : 7, top = 0x7fff >> fraction, bias = top / 2;
    scalar sign = signbit(number) ? 0x8000 : 0, infinity = (scalar)top << fraction;
    if (isnan(number))
        return infinity | 1U << (fraction - 1);
    if (fabs(number) >= ldexp(1, bias + 1))
        return sign | infinity;
    int exponent = fabs(number) < ldexp(1, 1 - bias) ? 1 - bias : ilogb(number);
    scalar mantissa = (scalar)nearbyint(ldexp(fabs(number), fraction - exponent));
    return sign | (((scalar)(exponent + bias - 1) << fraction) + mantissa);
}

static scalar float_bits(float number)
{
    return scalar_load(FM_F32, &number, 0);
}

double scalar_to_double(fm_dtype dtype, scalar x)
{
    alignas(scalar) unsigned char element[sizeof x];
    memcpy(element, &x, sizeof x);
    return fm_element_value(dtype, element, 0);
}

static scalar saturate(fm_dtype dtype, double number)
{
    if (isnan(number))
        return 0;
    if (!dtype_is_signed(dtype))
        return number >= ldexp(1, width(dtype)) ? all_ones(dtype) : (scalar)fmax(number, 0);
    double limit = ldexp(1, width(dtype) - 1);
    return number >= limit ? all_ones(dtype) / 2
                           : (scalar)(int64_t)fmax(number, -limit) & all_ones(dtype);
}

scalar scalar_from_double(fm_dtype dtype, double number)
{
    switch (dtype) {
    case FM_BOOL:
        return number != 0;
    case FM_F16:
    case FM_BF16:
        return half_from_double(dtype, number);
    case FM_F32:
        return float_bits((float)number);
    case FM_F64:
        return scalar_load(dtype, &number, 0);
    default:
        return saturate(dtype, number);
    }
}

scalar scalar_convert(fm_dtype from, fm_dtype to, scalar x)
{
    if (fm_dtype_is_float(from) || to == FM_BOOL || to == FM_F64)
        return scalar_from_double(to, scalar_to_double(from, x));
    bool is_signed = dtype_is_signed(from);
    if (fm_dtype_is_float(to))
        return scalar_from_double(to, is_signed ? (float)sign_extend(from, x) : (float)x);
    return (is_signed ? (scalar)sign_extend(from, x) : x) & all_ones(to);
}

void scalar_print(fm_dtype dtype, scalar x, FILE *out)
{
    if (fm_dtype_is_float(dtype))
        fprintf(out, "%.*g", dtype == FM_F64 ? 17 : 9, scalar_to_double(dtype, x));
    else if (dtype_is_signed(dtype))
        fprintf(out, "%" PRId64, sign_extend(dtype, x));
    else
        fprintf(out, "%" PRIu64, x);
}

bool scalar_compare(enum comparison direction, fm_dtype dtype, scalar x, scalar y)
{
    bool less = x < y, equal = x == y, greater = x > y;
    if (fm_dtype_is_float(dtype)) {
        double a = scalar_to_double(dtype, x), b = scalar_to_double(dtype, y);
        less = a < b;
        equal = a == b;
        greater = a > b;
    } else if (dtype_is_signed(dtype)) {
        less = sign_extend(dtype, x) < sign_extend(dtype, y);
        greater = !less && !equal;
    }
    const bool answers[] = {equal, !equal, less, less || equal, greater, greater || equal};
    return answers[direction];
}

#define UNARY(name) {#name, fm_##name, fm_##name##f},
static const struct {
    const char *name;
    double (*wide)(double);
    float (*narrow)(float);
} unary_math[] = {FM_MATH_UNARY(UNARY)};

static double apply_math(enum opcode code, bool narrow, double x, double y)
{
    if (code == OP_REM)
        return narrow ? fm_fmodf((float)x, (float)y) : fm_fmod(x, y);
    if (code == OP_POW)
        return narrow ? fm_powf((float)x, (float)y) : fm_pow(x, y);
    if (code == OP_ATAN2)
        return narrow ? fm_atan2f((float)x, (float)y) : fm_atan2(x, y);
    size_t i = 0;
    while (strcmp(unary_math[i].name, opcode_name(code)) != 0)
        i++;
    return narrow ? unary_math[i].narrow((float)x) : unary_math[i].wide(x);
}

static double apply_float(enum opcode code, bool narrow, double x, double y)
{
    switch (code) {
    case OP_NEG:
        return -x;
    case OP_ADD:
        return x + y;
    case OP_SUB:
        return x - y;
    case OP_MUL:
        return x * y;
    case OP_DIV:
        return x / y;
    case OP_ABS:
        return fabs(x);
    case OP_FLOOR:
        return floor(x);
    case OP_CEIL:
        return ceil(x);
    case OP_ROUND_EVEN:
        return nearbyint(x);
    case OP_ROUND_AWAY:
        return round(x);
    case OP_SQRT:
        return sqrt(x);
    case OP_MAX:
        return isnan(x) || x > y || (x == y && signbit(y)) ? x : y;
    case OP_MIN:
        return isnan(x) || x < y || (x == y && signbit(x)) ? x : y;
    default:
        return apply_math(code, narrow, x, y);
    }
}

static scalar divide(enum opcode code, fm_dtype dtype, scalar x, scalar y)
{
    if (y == 0)
        return code == OP_DIV ? UINT64_MAX : x;
    if (!dtype_is_signed(dtype))
        return code == OP_DIV ? x / y : x % y;
    int64_t a = sign_extend(dtype, x), b = sign_extend(dtype, y);
    if (b == -1)
        return code == OP_DIV ? -x : 0;
    return (scalar)(code == OP_DIV ? a / b : a % b);
}

static scalar power(fm_dtype dtype, scalar x, scalar y)
{
    if (dtype_is_signed(dtype) && sign_extend(dtype, y) < 0 && x != 1 && x != all_ones(dtype))
        return 0;
    scalar product = 1;
    for (; y; y >>= 1, x *= x)
        product *= y & 1 ? x : 1;
    return product;
}

static scalar apply_integer(enum opcode code, fm_dtype dtype, scalar x, scalar y)
{
    scalar bits = (scalar)width(dtype);
    switch (code) {
    case OP_NEG:
        return -x;
    case OP_ABS:
        return scalar_compare(COMPARE_LT, dtype, x, 0) ? -x : x;
    case OP_NOT:
        return ~x;
    case OP_POPCNT:
        return (scalar)__builtin_popcountll(x);
    case OP_CLZ:
        return x ? (scalar)__builtin_clzll(x) - (64 - bits) : bits;
    case OP_ADD:
        return x + y;
    case OP_SUB:
        return x - y;
    case OP_MUL:
        return x * y;
    case OP_DIV:
    case OP_REM:
        return divide(code, dtype, x, y);
    case OP_POW:
        return power(dtype, x, y);
    case OP_MAX:
    case OP_MIN:
        return scalar_compare(COMPARE_GT, dtype, x, y) == (code == OP_MAX) ? x : y;
    case OP_AND:
        return x & y;
    case OP_OR:
        return x | y;
    case OP_XOR:
        return x ^ y;
    case OP_SHL:
        return y < bits ? x << y : 0;
    case OP_SHR_LOGICAL:
        return y < bits ? x >> y : 0;
    default:
        return (scalar)(sign_extend(dtype, x) >> (y < bits ? y : bits - 1));
    }
}

/* x86 and Arm give 0 / 0 different signs, and both must pack the same bytes. */
static double same_nan(double number)
{
    return isnan(number) ? NAN : number;
}

scalar scalar_apply(enum opcode code, fm_dtype dtype, scalar x, scalar y)
{
    if (!fm_dtype_is_float(dtype))
        return apply_integer(code, dtype, x, y) & all_ones(dtype);
    /* A double has enough bits that rounding twice gives f32's own +, -, *, / and sqrt. */
    double result =
        apply_float(code, dtype == FM_F32, scalar_to_double(dtype, x), scalar_to_double(dtype, y));
    return scalar_from_double(dtype, code == OP_NEG ? result : same_nan(result));
}

scalar scalar_multiply_add(fm_dtype dtype, scalar sum, scalar x, scalar y)
{
    if (dtype == FM_F32)
        return float_bits((float)same_nan(fmaf((float)scalar_to_double(dtype, x),
                                               (float)scalar_to_double(dtype, y),
                                               (float)scalar_to_double(dtype, sum))));
    return scalar_apply(OP_ADD, dtype, sum, scalar_apply(OP_MUL, dtype, x, y));
}

scalar scalar_add_byte_products(scalar sum, scalar unsigned_word, scalar signed_word)
{
    for (int shift = 0; shift < 8 * WORD_BYTES; shift += 8)
        sum += (scalar)((uint8_t)(unsigned_word >> shift) * (int8_t)(signed_word >> shift));
    return (uint32_t)sum;
}

scalar scalar_of_op(const struct op *op, fm_dtype dtype, scalar x, scalar y)
{
    fm_dtype from = op->operands[0]->type.dtype;
    if (op->code == OP_CONVERT)
        return scalar_convert(from, dtype, x);
    if (op->code == OP_BITCAST || op->code == OP_NATIVE_BYTES)
        return x;
    return op->code == OP_COMPARE ? scalar_compare(op->direction, from, x, y)
                                  : scalar_apply(op->code, from, x, y);
}
