/* Arithmetic and elementary functions of complex numbers, from the real ones. */
#include "pack/readers/common/shorthand.h"
#include "pack/readers/stablehlo/complex.h"

static struct pair chosen(struct builder *b, struct value *condition, struct pair z, struct pair w)
{
    return (struct pair){tensor_select(b, condition, z.re, w.re),
                         tensor_select(b, condition, z.im, w.im)};
}

static struct value *is_zero(struct builder *b, struct value *x)
{
    return equal(b, x, like(b, x, 0));
}

static struct value *negated(struct builder *b, struct value *x)
{
    return tensor_unary(b, OP_NEG, x);
}

static struct value *absolute(struct builder *b, struct value *x)
{
    return tensor_unary(b, OP_ABS, x);
}

static struct value *squared(struct builder *b, struct value *x)
{
    return multiply(b, x, x);
}

/* Scaled by the larger part, so that no square overflows. */
static struct value *magnitude(struct builder *b, struct pair z)
{
    struct value *x = absolute(b, z.re), *y = absolute(b, z.im), *larger = maximum(b, x, y);
    struct value *ratio = divide(b, minimum(b, x, y), larger);
    struct value *growth = tensor_unary(b, OP_SQRT, plus(b, squared(b, ratio), 1));
    return tensor_select(b, equal(b, ratio, ratio), multiply(b, larger, growth), larger);
}

/* Smith's method. Where w's imaginary part is the larger, both are first turned by -i. */
static struct pair quotient(struct builder *b, struct pair z, struct pair w)
{
    struct value *steep = less(b, absolute(b, w.re), absolute(b, w.im));
    z = chosen(b, steep, (struct pair){z.im, negated(b, z.re)}, z);
    w = chosen(b, steep, (struct pair){w.im, negated(b, w.re)}, w);
    struct value *ratio = tensor_select(b, is_zero(b, w.im), w.im, divide(b, w.im, w.re));
    struct value *scale = add(b, w.re, multiply(b, w.im, ratio));
    return (struct pair){divide(b, add(b, z.re, multiply(b, z.im, ratio)), scale),
                         divide(b, subtract(b, z.im, multiply(b, z.re, ratio)), scale)};
}

static struct pair reciprocal(struct builder *b, struct pair z)
{
    return quotient(b, (struct pair){like(b, z.re, 1), like(b, z.re, 0)}, z);
}

static struct pair exponential(struct builder *b, struct pair z)
{
    struct value *size = tensor_unary(b, OP_EXP, z.re);
    struct value *im = multiply(b, size, tensor_unary(b, OP_SIN, z.im));
    return (struct pair){multiply(b, size, tensor_unary(b, OP_COS, z.im)),
                         tensor_select(b, is_zero(b, z.im), z.im, im)};
}

/* cos y - 1 = -2 sin^2(y / 2), which does not cancel. */
static struct pair exponential_minus_one(struct builder *b, struct pair z)
{
    struct value *re = multiply(b, tensor_unary(b, OP_EXPM1, z.re), tensor_unary(b, OP_COS, z.im));
    struct value *sine = tensor_unary(b, OP_SIN, times(b, z.im, 0.5));
    return (struct pair){subtract(b, re, times(b, squared(b, sine), 2)), exponential(b, z).im};
}

static struct pair logarithm(struct builder *b, struct pair z)
{
    return (struct pair){tensor_unary(b, OP_LOG, magnitude(b, z)),
                         tensor_binary(b, OP_ATAN2, z.im, z.re)};
}

/* Near 0, |1 + z|^2 - 1 is x (2 + x) + y^2. */
static struct pair log_plus_one(struct builder *b, struct pair z)
{
    struct pair far = logarithm(b, (struct pair){plus(b, z.re, 1), z.im});
    struct value *excess = add(b, multiply(b, z.re, plus(b, z.re, 2)), squared(b, z.im));
    struct value *near = times(b, tensor_unary(b, OP_LOG1P, excess), 0.5);
    return (struct pair){
        tensor_select(b, less(b, absolute(b, excess), like(b, excess, 0.5)), near, far.re), far.im};
}

static struct pair square_root(struct builder *b, struct pair z)
{
    struct value *zero = like(b, z.re, 0), *left = less(b, z.re, zero);
    struct value *larger = tensor_unary(
        b, OP_SQRT, add(b, times(b, absolute(b, z.re), 0.5), times(b, magnitude(b, z), 0.5)));
    struct value *smaller = tensor_select(b, is_zero(b, larger), zero,
                                          divide(b, absolute(b, z.im), times(b, larger, 2)));
    struct pair root =
        chosen(b, left, (struct pair){smaller, larger}, (struct pair){larger, smaller});
    struct value *below = tensor_compare(b, COMPARE_LT, true, z.im, zero); /* also of -0 */
    return (struct pair){root.re, tensor_select(b, below, negated(b, root.im), root.im)};
}

static struct pair reciprocal_root(struct builder *b, struct pair z)
{
    return reciprocal(b, square_root(b, z));
}

static struct pair converted(struct builder *b, struct pair z, fm_dtype dtype)
{
    return (struct pair){tensor_convert(b, z.re, dtype), tensor_convert(b, z.im, dtype)};
}

/* In float64, since the exponent multiplies the logarithm's error. 0 to the power 0 is 1. */
static struct pair power(struct builder *b, struct pair z, struct pair w)
{
    struct pair log = logarithm(b, converted(b, z, FM_F64));
    struct pair y = exponential(b, pair_multiply(b, converted(b, w, FM_F64), log));
    struct value *zero = like(b, z.re, 0);
    struct value *vanishes =
        both(b, both(b, is_zero(b, z.re), is_zero(b, z.im)), less(b, zero, w.re));
    y = chosen(b, vanishes, (struct pair){zero, zero}, converted(b, y, z.re->type.dtype));
    return chosen(b, both(b, is_zero(b, w.re), is_zero(b, w.im)),
                  (struct pair){like(b, zero, 1), zero}, y);
}

static struct pair hyperbolic_sine(struct builder *b, struct pair z)
{
    return (struct pair){
        multiply(b, tensor_unary(b, OP_SINH, z.re), tensor_unary(b, OP_COS, z.im)),
        multiply(b, tensor_unary(b, OP_COSH, z.re), tensor_unary(b, OP_SIN, z.im))};
}

static struct pair hyperbolic_cosine(struct builder *b, struct pair z)
{
    return (struct pair){
        multiply(b, tensor_unary(b, OP_COSH, z.re), tensor_unary(b, OP_COS, z.im)),
        multiply(b, tensor_unary(b, OP_SINH, z.re), tensor_unary(b, OP_SIN, z.im))};
}

/* The addition theorem on tanh x and i tan y, with 1 - tanh^2 x as 1 / cosh^2 x. */
static struct pair hyperbolic_tangent(struct builder *b, struct pair z)
{
    struct value *h = tensor_unary(b, OP_TANH, z.re), *t = tensor_unary(b, OP_TAN, z.im);
    struct value *scale = plus(b, squared(b, multiply(b, h, t)), 1);
    return (struct pair){
        divide(b, multiply(b, h, plus(b, squared(b, t), 1)), scale),
        divide(b, t, multiply(b, scale, squared(b, tensor_unary(b, OP_COSH, z.re))))};
}

static struct pair swapped(struct pair z)
{
    return (struct pair){z.im, z.re};
}

static struct pair conjugate(struct builder *b, struct pair z)
{
    return (struct pair){z.re, negated(b, z.im)};
}

static struct pair sine(struct builder *b, struct pair z)
{
    return swapped(hyperbolic_sine(b, swapped(z)));
}

static struct pair cosine(struct builder *b, struct pair z)
{
    return conjugate(b, hyperbolic_cosine(b, swapped(z)));
}

static struct pair tangent(struct builder *b, struct pair z)
{
    return swapped(hyperbolic_tangent(b, swapped(z)));
}

static struct pair logistic(struct builder *b, struct pair z)
{
    z = exponential(b, (struct pair){negated(b, z.re), negated(b, z.im)});
    struct value *zero = like(b, z.re, 0);
    return chosen(b, equal(b, absolute(b, z.re), like(b, zero, __builtin_inf())),
                  (struct pair){zero, zero}, reciprocal(b, (struct pair){plus(b, z.re, 1), z.im}));
}

static struct pair direction(struct builder *b, struct pair z)
{
    struct value *size = magnitude(b, z);
    return chosen(b, is_zero(b, size), z,
                  (struct pair){divide(b, z.re, size), divide(b, z.im, size)});
}

static struct pair square(struct builder *b, struct pair z)
{
    return pair_multiply(b, z, z);
}

static struct pair operand(const struct hlo_step *step, size_t i)
{
    return (struct pair){step->x[2 * i], step->x[2 * i + 1]};
}

static void lower_abs(struct hlo_step *step)
{
    step->y[0] = magnitude(step->b, operand(step, 0));
}

/* By the real parts, or by the imaginary ones where those are equal. */
static void lower_compare(struct hlo_step *step)
{
    struct builder *b = step->b;
    struct pair z = operand(step, 0), w = operand(step, 1);
    enum comparison way = hlo_direction(step);
    step->y[0] = tensor_select(b, equal(b, z.re, w.re), tensor_compare(b, way, false, z.im, w.im),
                               tensor_compare(b, way, false, z.re, w.re));
}

// clang-format off
#define FUNCTIONS(X) \
    X("stablehlo.exponential", exponential) \
    X("stablehlo.exponential_minus_one", exponential_minus_one) \
    X("stablehlo.log", logarithm)     X("stablehlo.log_plus_one", log_plus_one) \
    X("stablehlo.sqrt", square_root)  X("stablehlo.rsqrt", reciprocal_root) \
    X("stablehlo.sine", sine)         X("stablehlo.cosine", cosine) \
    X("stablehlo.tan", tangent)       X("stablehlo.tanh", hyperbolic_tangent) \
    X("stablehlo.logistic", logistic) X("stablehlo.sign", direction) \
    X("chlo.sinh", hyperbolic_sine)   X("chlo.cosh", hyperbolic_cosine) \
    X("chlo.conj", conjugate)         X("chlo.square", square)
#define AS_DETAIL(name, function) DETAIL_##function,
#define AS_POINTER(name, function) function,
#define AS_RULE(name, function) {name, lower_function, 2, 2, 0, DETAIL_##function},
// clang-format on

enum { FUNCTIONS(AS_DETAIL) };

static void lower_function(struct hlo_step *step)
{
    static struct pair (*const functions[])(struct builder *,
                                            struct pair) = {FUNCTIONS(AS_POINTER)};
    hlo_set_pair(step->y, functions[step->detail](step->b, operand(step, 0)));
}

static void lower_arithmetic(struct hlo_step *step)
{
    struct pair z = operand(step, 0), w = operand(step, 1);
    hlo_set_pair(step->y, step->detail == OP_MUL   ? pair_multiply(step->b, z, w)
                          : step->detail == OP_DIV ? quotient(step->b, z, w)
                                                   : power(step->b, z, w));
}

const struct hlo_rule hlo_complex_math_rules[] = {
    {"stablehlo.multiply", lower_arithmetic, 4, 2, 0, OP_MUL},
    {"stablehlo.divide", lower_arithmetic, 4, 2, 0, OP_DIV},
    {"stablehlo.power", lower_arithmetic, 4, 2, 0, OP_POW},
    {"stablehlo.abs", lower_abs, 2, 1, 0, 0},
    {"stablehlo.compare", lower_compare, 4, 1, 0, 0},
    FUNCTIONS(AS_RULE){0},
};
