/* Arithmetic, logic, conversions and activations. */
#include <float.h>
#include <math.h>

#include "pack/readers/onnx/compose.h"
#include "pack/readers/onnx/lower.h"

static void unary(struct call *c)
{
    c->out[0] = tensor_unary(c->b, (enum opcode)c->variant, c->in[0]);
}

/* Before opset 7, an attribute said where the second operand's axes line up. */
static struct value *second_operand(struct call *c)
{
    struct value *y = c->in[1];
    if (!onnx_attribute(c->node, "axis") || !int_attribute(c, "broadcast", 0))
        return y;
    int missing = rank_of(c->in[0]) - axis_attribute(c, 0) - rank_of(y);
    return missing > 0
               ? tensor_reshape(c->b, y, dims_joined(y->type.shape, dims_repeat(missing, 1)))
               : y;
}

static void binary(struct call *c)
{
    c->out[0] = tensor_binary(c->b, (enum opcode)c->variant, c->in[0], second_operand(c));
}

static void compare(struct call *c)
{
    c->out[0] =
        tensor_compare(c->b, (enum comparison)c->variant, false, c->in[0], second_operand(c));
}

static void variadic(struct call *c)
{
    c->out[0] = c->in[0];
    for (size_t i = 1; i < c->node->n_input; i++)
        c->out[0] = tensor_binary(c->b, (enum opcode)c->variant, c->out[0], c->in[i]);
}

static void mean(struct call *c)
{
    variadic(c);
    c->out[0] = divide(c->b, c->out[0], like(c->b, c->out[0], (double)c->node->n_input));
}

static void power(struct call *c)
{
    struct builder *b = c->b;
    struct value *x = c->in[0], *y = second_operand(c);
    const double *known =
        type_elements(y->type) == 1 && rank_of(y) <= rank_of(x) ? tensor_floats(b, y) : NULL;
    if (known && (*known == 2 || *known == 3)) { /* in every norm and in GELU */
        c->out[0] = *known == 2 ? multiply(b, x, x) : multiply(b, multiply(b, x, x), x);
        return;
    }
    fm_dtype dtype = x->type.dtype;
    if (dtype != y->type.dtype && (fm_dtype_is_float(dtype) || fm_dtype_is_float(y->type.dtype)))
        dtype = FM_F64;
    c->out[0] = convert_like(
        b, tensor_binary(b, OP_POW, tensor_convert(b, x, dtype), tensor_convert(b, y, dtype)), x);
}

/* The result has the sign of the dividend with fmod, and otherwise that of the divisor. */
static void modulo(struct call *c)
{
    struct builder *b = c->b;
    struct value *y = c->in[1], *rest = tensor_binary(b, OP_REM, c->in[0], y),
                 *zero = like(b, y, 0);
    struct value *opposed =
        both(b, unequal(b, rest, zero), unequal(b, less(b, rest, zero), less(b, y, zero)));
    struct value *floored = tensor_select(b, opposed, add(b, rest, y), rest);
    if (fm_dtype_is_float(y->type.dtype))
        floored = tensor_select(b, equal(b, rest, zero),
                                multiply(b, zero, tensor_unary(b, OP_SIGN, y)), floored);
    c->out[0] = int_attribute(c, "fmod", 0) ? rest : floored;
}

static void bit_shift(struct call *c)
{
    enum opcode right = dtype_is_signed(c->in[0]->type.dtype) ? OP_SHR_ARITHMETIC : OP_SHR_LOGICAL;
    enum opcode code = CHOICE(c, "direction", "LEFT", "RIGHT") ? right : OP_SHL;
    c->out[0] = tensor_binary(c->b, code, c->in[0], c->in[1]);
}

static void reciprocal(struct call *c)
{
    c->out[0] = divide(c->b, like(c->b, c->in[0], 1), c->in[0]);
}

static void is_nan(struct call *c)
{
    c->out[0] = unequal(c->b, c->in[0], c->in[0]);
}

static void is_infinite(struct call *c)
{
    struct builder *b = c->b;
    struct value *x = c->in[0];
    double high = int_attribute(c, "detect_positive", 1) ? INFINITY : NAN;
    double low = int_attribute(c, "detect_negative", 1) ? -INFINITY : NAN;
    c->out[0] = either(b, equal(b, x, like(b, x, high)), equal(b, x, like(b, x, low)));
}

static void where(struct call *c)
{
    c->out[0] = tensor_select(c->b, c->in[0], c->in[1], c->in[2]);
}

/* Before opset 11 a bound is an attribute, which defaults to the largest float32. */
static struct value *clip_bound(struct call *c, size_t i, const char *name, float absent)
{
    bool has_default = c->opset >= 6 && c->opset < 11 && !c->in[i];
    return has_default || onnx_attribute(c->node, name)
               ? scalar_attribute(c, name, absent, c->in[0])
               : c->in[i];
}

static void clip(struct call *c)
{
    struct value *low = clip_bound(c, 1, "min", -FLT_MAX), *high = clip_bound(c, 2, "max", FLT_MAX);
    struct value *x = low ? maximum(c->b, c->in[0], low) : c->in[0];
    c->out[0] = high ? minimum(c->b, x, high) : x;
}

static void cast(struct call *c)
{
    if (!c->operands[0].labels)
        c->out[0] = tensor_convert(c->b, c->in[0], dtype_attribute(c, "to", 0));
    else if (onnx_int(c->node, "to", 0) == ONNX__TENSOR_PROTO__DATA_TYPE__STRING)
        c->out[0] = c->in[0];
    else
        refuse(c, "text cannot be converted to numbers");
}

static void cast_like(struct call *c)
{
    c->out[0] = convert_like(c->b, c->in[0], c->in[1]);
}

static void bit_cast(struct call *c)
{
    struct value *x = c->in[0];
    fm_dtype dtype = dtype_attribute(c, "to", 0);
    if (fm_dtype_size(dtype) != fm_dtype_size(x->type.dtype))
        refuse(c, "%s and %s differ in width", dtype_name(x->type.dtype), dtype_name(dtype));
    if (x->type.dtype == FM_BOOL)
        x = tensor_convert(c->b, x, FM_U8);
    c->out[0] = dtype == FM_BOOL ? tensor_convert(c->b, x, dtype) : tensor_bitcast(c->b, x, dtype);
}

static void dropout(struct call *c)
{
    bool training = c->in[2] && int_argument(c, 2, NULL, 0);
    const double *ratio =
        c->in[1] && type_elements(c->in[1]->type) ? tensor_floats(c->b, c->in[1]) : NULL;
    if (training && (!ratio || *ratio != 0))
        refuse(c, "training mode is random, and is not supported: export the model for inference");
    c->out[0] = c->in[0];
    c->out[1] = filled(c->b, tensor_int(c->b, c->opset < 10 ? c->in[0]->type.dtype : FM_BOOL, 1),
                       c->in[0]->type.shape);
}

static void relu(struct call *c)
{
    c->out[0] = maximum(c->b, c->in[0], like(c->b, c->in[0], 0));
}

static struct value *if_negative(struct builder *b, struct value *x, struct value *instead)
{
    return tensor_select(b, less(b, x, like(b, x, 0)), instead, x);
}

static void leaky_relu(struct call *c)
{
    struct value *x = c->in[0];
    c->out[0] = if_negative(c->b, x, multiply(c->b, x, scalar_attribute(c, "alpha", 0.01f, x)));
}

static void parametric_relu(struct call *c)
{
    struct value *x = c->in[0], *slope = c->in[1];
    if (c->opset < 7 && rank_of(slope) == 1 && rank_of(x) > 1)
        slope = along_axis(c->b, slope, 1, rank_of(x));
    c->out[0] = if_negative(c->b, x, multiply(c->b, x, slope));
}

static struct value *exponential_unit(struct builder *b, struct value *x, struct value *exponent,
                                      float alpha)
{
    return if_negative(b, x, times(b, tensor_unary(b, OP_EXPM1, exponent), alpha));
}

static void elu(struct call *c)
{
    c->out[0] = exponential_unit(c->b, c->in[0], c->in[0], onnx_float(c->node, "alpha", 1));
}

static void celu(struct call *c)
{
    struct value *x = c->in[0];
    float alpha = onnx_float(c->node, "alpha", 1);
    c->out[0] = exponential_unit(c->b, x, divide(c->b, x, like(c->b, x, alpha)), alpha);
}

static void selu(struct call *c)
{
    struct value *x = c->in[0];
    x = exponential_unit(c->b, x, x, onnx_float(c->node, "alpha", 1.6732632f));
    c->out[0] = times(c->b, x, onnx_float(c->node, "gamma", 1.050701f));
}

static void thresholded_relu(struct call *c)
{
    struct value *x = c->in[0], *above = less(c->b, scalar_attribute(c, "alpha", 1, x), x);
    c->out[0] = tensor_select(c->b, above, x, like(c->b, x, 0));
}

static struct value *ramp(struct builder *b, struct value *x, double slope, double offset)
{
    return tensor_clamp(b, like(b, x, 0), plus(b, times(b, x, slope), offset), like(b, x, 1));
}

static void hard_sigmoid(struct call *c)
{
    c->out[0] =
        ramp(c->b, c->in[0], onnx_float(c->node, "alpha", 0.2f), onnx_float(c->node, "beta", 0.5f));
}

static void hard_swish(struct call *c)
{
    c->out[0] = multiply(c->b, c->in[0], ramp(c->b, c->in[0], 1.0 / 6, 0.5));
}

static void soft_plus(struct call *c)
{
    c->out[0] = softplus(c->b, c->in[0]);
}

static void soft_sign(struct call *c)
{
    c->out[0] = divide(c->b, c->in[0], plus(c->b, tensor_unary(c->b, OP_ABS, c->in[0]), 1));
}

static void mish(struct call *c)
{
    c->out[0] = multiply(c->b, c->in[0], tensor_unary(c->b, OP_TANH, softplus(c->b, c->in[0])));
}

/* GeGLU and SwiGLU multiply the activation by a second input. */
static struct value *gated(struct call *c, struct value *y)
{
    return c->in[1] ? multiply(c->b, y, c->in[1]) : y;
}

static void swish(struct call *c)
{
    c->out[0] = gated(c, swish_of(c->b, c->in[0], onnx_float(c->node, "alpha", 1)));
}

static void gelu(struct call *c)
{
    c->out[0] = gated(c, gelu_of(c->b, c->in[0], CHOICE(c, "approximate", "none", "tanh")));
}

static void shrink(struct call *c)
{
    struct builder *b = c->b;
    struct value *x = tensor_convert(
        b, c->in[0], fm_dtype_is_float(c->in[0]->type.dtype) ? c->in[0]->type.dtype : FM_F64);
    double limit = onnx_float(c->node, "lambd", 0.5f), bias = onnx_float(c->node, "bias", 0);
    struct value *y =
        tensor_select(b, less(b, like(b, x, limit), x), plus(b, x, -bias), like(b, x, 0));
    y = tensor_select(b, less(b, x, like(b, x, -limit)), plus(b, x, bias), y);
    c->out[0] = convert_like(b, y, c->in[0]);
}

#define UNARY(name, code) {name, unary, 1, 1, "", 0, code}
#define BINARY(name, code) {name, binary, 2, 2, "axis broadcast", 0, code}
#define COMPARE(name, direction) {name, compare, 2, 2, "axis broadcast", 0, direction}
#define ACTIVATION(name, function, attributes) {name, function, 1, 1, attributes, IN_FLOAT32, 0}

const struct onnx_op onnx_elementwise_ops[] = {
    UNARY("Abs", OP_ABS),
    UNARY("Acos", OP_ACOS),
    UNARY("Acosh", OP_ACOSH),
    UNARY("Asin", OP_ASIN),
    UNARY("Asinh", OP_ASINH),
    UNARY("Atan", OP_ATAN),
    UNARY("Atanh", OP_ATANH),
    UNARY("BitwiseNot", OP_NOT),
    UNARY("Ceil", OP_CEIL),
    UNARY("Cos", OP_COS),
    UNARY("Cosh", OP_COSH),
    UNARY("Erf", OP_ERF),
    UNARY("Exp", OP_EXP),
    UNARY("Expm1", OP_EXPM1),
    UNARY("Floor", OP_FLOOR),
    UNARY("Log", OP_LOG),
    UNARY("Log1p", OP_LOG1P),
    UNARY("Neg", OP_NEG),
    UNARY("Not", OP_NOT),
    UNARY("Round", OP_ROUND_EVEN),
    UNARY("Sigmoid", OP_LOGISTIC),
    UNARY("Sign", OP_SIGN),
    UNARY("Sin", OP_SIN),
    UNARY("Sinh", OP_SINH),
    UNARY("Sqrt", OP_SQRT),
    UNARY("Tan", OP_TAN),
    UNARY("Tanh", OP_TANH),
    BINARY("Add", OP_ADD),
    BINARY("And", OP_AND),
    BINARY("BitwiseAnd", OP_AND),
    BINARY("BitwiseOr", OP_OR),
    BINARY("BitwiseXor", OP_XOR),
    BINARY("Div", OP_DIV),
    BINARY("Mul", OP_MUL),
    BINARY("Or", OP_OR),
    BINARY("Sub", OP_SUB),
    BINARY("Xor", OP_XOR),
    COMPARE("Equal", COMPARE_EQ),
    COMPARE("Greater", COMPARE_GT),
    COMPARE("GreaterOrEqual", COMPARE_GE),
    COMPARE("Less", COMPARE_LT),
    COMPARE("LessOrEqual", COMPARE_LE),
    ACTIVATION("Celu", celu, "alpha"),
    ACTIVATION("Elu", elu, "alpha"),
    ACTIVATION("Gelu", gelu, "approximate"),
    ACTIVATION("HardSigmoid", hard_sigmoid, "alpha beta"),
    ACTIVATION("HardSwish", hard_swish, ""),
    ACTIVATION("LeakyRelu", leaky_relu, "alpha"),
    ACTIVATION("Mish", mish, ""),
    ACTIVATION("Relu", relu, ""),
    ACTIVATION("Selu", selu, "alpha gamma"),
    ACTIVATION("Shrink", shrink, "bias lambd"),
    ACTIVATION("Softplus", soft_plus, ""),
    ACTIVATION("Softsign", soft_sign, ""),
    ACTIVATION("Swish", swish, "alpha"),
    ACTIVATION("ThresholdedRelu", thresholded_relu, "alpha"),
    {"BitCast", bit_cast, 1, 1, "to", 0, 0},
    {"BitShift", bit_shift, 2, 2, "direction", 0, 0},
    {"Cast", cast, 1, 1, "round_mode saturate to", MOVES_LABELS, 0},
    {"CastLike", cast_like, 2, 2, "round_mode saturate", 0, 0},
    {"Clip", clip, 1, 3, "max min", 0, 0},
    {"Dropout", dropout, 1, 3, "is_test ratio seed", 0, 0},
    {"GeGLU", gelu, 2, 2, "approximate", IN_FLOAT32, 0},
    {"IsInf", is_infinite, 1, 1, "detect_negative detect_positive", 0, 0},
    {"IsNaN", is_nan, 1, 1, "", 0, 0},
    {"Max", variadic, 1, ONNX_ANY, "", 0, OP_MAX},
    {"Mean", mean, 1, ONNX_ANY, "", IN_FLOAT32, OP_ADD},
    {"Min", variadic, 1, ONNX_ANY, "", 0, OP_MIN},
    {"Mod", modulo, 2, 2, "fmod", 0, 0},
    {"PRelu", parametric_relu, 2, 2, "", 0, 0},
    {"Pow", power, 2, 2, "axis broadcast", IN_FLOAT32, 0},
    {"Reciprocal", reciprocal, 1, 1, "", 0, 0},
    {"Sum", variadic, 1, ONNX_ANY, "", IN_FLOAT32, OP_ADD},
    {"SwiGLU", swish, 2, 2, "alpha", IN_FLOAT32, 0},
    {"Where", where, 3, 3, "", 0, 0},
    {0},
};
