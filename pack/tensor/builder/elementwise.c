#include <math.h>

#include "pack/tensor/builder/internal.h"
#include "pack/tensor/scalar.h"

enum takes {
    TAKES_BOOL = 1,
    TAKES_INT = 2,
    TAKES_FLOAT = 4,
    TAKES_MATH = TAKES_FLOAT,
    TAKES_BITS = TAKES_BOOL | TAKES_INT,
    TAKES_NUMBER = TAKES_INT | TAKES_FLOAT,
    TAKES_ANY = TAKES_BITS | TAKES_FLOAT,
};

static bool check_op(struct builder *b, enum opcode code, int n_operands, fm_dtype dtype)
{
#define OP_RULE(id, name, operands, takes) {operands, TAKES_##takes},
    static const struct {
        int n_operands;
        enum takes takes;
    } rules[] = {TENSOR_ELEMENTWISE(OP_RULE)};
    enum takes kind = fm_dtype_is_float(dtype) ? TAKES_FLOAT
                      : dtype == FM_BOOL       ? TAKES_BOOL
                                               : TAKES_INT;
    return require(b, code < OP_COMPARE && rules[code].n_operands == n_operands,
                   "this is not an element-wise op with %d operands", n_operands) &&
           require(b, rules[code].takes & kind, "%s does not take %s", opcode_name(code),
                   dtype_name(dtype));
}

static bool check_same_dtype(struct builder *b, const struct value *x, const struct value *y)
{
    return require(b, x->type.dtype == y->type.dtype, "the element types of %s and %s differ",
                   type_text(x->type).text, type_text(y->type).text);
}

static fm_dtype integer_like(fm_dtype dtype, fm_dtype eight_bits)
{
    return (fm_dtype)(eight_bits + (unsigned)__builtin_ctzl(fm_dtype_size(dtype)));
}

/* Broadcasts the operands to one shape and appends the op. */
static struct value *add_elementwise(struct builder *b, struct op op, fm_dtype dtype)
{
    struct dims shape = NO_DIMS;
    for (size_t i = 0; i < op.n_operands; i++)
        if (op.operands[i]->type.shape.count > shape.count)
            shape = dims_repeat(op.operands[i]->type.shape.count, 1);
    for (size_t i = 0; i < op.n_operands; i++) {
        struct dims own = op.operands[i]->type.shape;
        for (int axis = 0; axis < own.count; axis++)
            if (own.at[axis] != 1)
                shape.at[shape.count - own.count + axis] = own.at[axis];
    }
    for (size_t i = 0; i < op.n_operands; i++)
        op.operands[i] = tensor_broadcast_to(b, op.operands[i], shape);
    return add_simple_op(b, op, (struct type){dtype, shape});
}

static struct value *compare_number(struct builder *b, enum comparison direction, struct value *x,
                                    double number)
{
    return tensor_compare(b, direction, false, x, tensor_float(b, x->type.dtype, number));
}

/* Zeros and NaN stay as they are. */
static struct value *sign(struct builder *b, struct value *x)
{
    struct value *one = tensor_int(b, x->type.dtype, 1), *minus = tensor_int(b, x->type.dtype, -1);
    struct value *rest = tensor_select(b, compare_number(b, COMPARE_LT, x, 0), minus, x);
    return tensor_select(b, compare_number(b, COMPARE_GT, x, 0), one, rest);
}

struct value *tensor_unary(struct builder *b, enum opcode code, struct value *x)
{
    if (!check_operands(b, x) || !check_op(b, code, 1, x->type.dtype))
        return &b->harmless;
    fm_dtype dtype = x->type.dtype;
    if (code == OP_IS_FINITE)
        return compare_number(b, COMPARE_LT, tensor_unary(b, OP_ABS, x), INFINITY);
    if (dtype_is_half(dtype))
        return tensor_convert(b, tensor_unary(b, code, tensor_convert(b, x, FM_F32)), dtype);
    if (code == OP_SIGN)
        return sign(b, x);
    if (code == OP_RSQRT) {
        struct value *root = tensor_unary(b, OP_SQRT, x);
        return tensor_binary(b, OP_DIV, tensor_int(b, dtype, 1), root);
    }
    return add_simple_op(b, (struct op){code, .n_operands = 1, .operands = &x}, x->type);
}

static struct value *next_after(struct builder *b, struct value *x, struct value *y)
{
    fm_dtype dtype = x->type.dtype, integer = integer_like(dtype, FM_I8);
    struct value *one = tensor_int(b, integer, 1), *minus = tensor_int(b, integer, -1);
    struct value *rising = tensor_compare(b, COMPARE_LT, false, x, y);
    struct value *outward = tensor_binary(b, OP_XOR, rising, compare_number(b, COMPARE_LT, x, 0));
    struct value *step = tensor_select(b, outward, one, minus);
    struct value *next = tensor_binary(b, OP_ADD, tensor_bitcast(b, x, integer), step);
    next = tensor_bitcast(b, next, dtype);

    struct value *least = tensor_bitcast(b, one, dtype);
    least = tensor_select(b, rising, least, tensor_unary(b, OP_NEG, least));
    next = tensor_select(b, compare_number(b, COMPARE_EQ, x, 0), least, next);

    struct value *falling = tensor_compare(b, COMPARE_GT, false, x, y);
    struct value *still = tensor_select(b, tensor_compare(b, COMPARE_NE, false, x, x), x, y);
    return tensor_select(b, tensor_binary(b, OP_OR, rising, falling), next, still);
}

/* Exporters write squares and cubes as powers. NULL for any other exponent. */
static struct value *small_power(struct builder *b, struct value *x, struct value *y)
{
    const void *splat = value_splat(y);
    fm_dtype dtype = y->type.dtype;
    double exponent = splat ? scalar_to_double(dtype, scalar_load(dtype, splat, 0)) : 0;
    if ((exponent != 2 && exponent != 3) ||
        (y->type.shape.count > 0 && !type_equal(x->type, y->type)))
        return NULL;
    struct value *square = tensor_binary(b, OP_MUL, x, x);
    return exponent == 2 ? square : tensor_binary(b, OP_MUL, square, x);
}

struct value *tensor_binary(struct builder *b, enum opcode code, struct value *x, struct value *y)
{
    if (!check_operands(b, x, y) || !check_same_dtype(b, x, y) ||
        !check_op(b, code, 2, x->type.dtype))
        return &b->harmless;
    fm_dtype dtype = x->type.dtype;
    if (code == OP_NEXT_AFTER)
        return next_after(b, x, y);
    if (dtype_is_half(dtype)) {
        x = tensor_convert(b, x, FM_F32);
        return tensor_convert(b, tensor_binary(b, code, x, tensor_convert(b, y, FM_F32)), dtype);
    }
    struct value *power = code == OP_POW ? small_power(b, x, y) : NULL;
    if (power)
        return power;
    if (dtype == FM_BOOL && code != OP_XOR)
        code = code == OP_MUL || code == OP_MIN || code == OP_AND ? OP_AND : OP_OR;
    return add_elementwise(
        b, (struct op){code, .n_operands = 2, .operands = (struct value *[]){x, y}}, dtype);
}

/* An integer that sorts as IEEE's total order does. */
static struct value *order_key(struct builder *b, struct value *x)
{
    fm_dtype integer = integer_like(x->type.dtype, FM_I8);
    struct value *bits = tensor_bitcast(b, x, integer);
    struct value *flip = tensor_binary(b, OP_SHR_ARITHMETIC, bits, tensor_int(b, integer, 64));
    flip = tensor_binary(b, OP_SHR_LOGICAL, flip, tensor_int(b, integer, 1));
    /* A computed NaN's sign differs between hosts, so every NaN sorts last. */
    struct value *key = tensor_binary(b, OP_XOR, bits, flip);
    struct value *last = tensor_float(b, integer, INFINITY);
    return tensor_select(b, tensor_compare(b, COMPARE_NE, false, x, x), last, key);
}

struct value *tensor_compare(struct builder *b, enum comparison direction, bool total_order,
                             struct value *x, struct value *y)
{
    if (!check_operands(b, x, y) || !check_same_dtype(b, x, y) ||
        !require(b, direction <= COMPARE_GE, "the comparison is unknown"))
        return &b->harmless;
    struct value *operands[] = {x, y};
    for (int i = 0; i < 2; i++) {
        if (total_order && fm_dtype_is_float(x->type.dtype))
            operands[i] = order_key(b, operands[i]);
        else if (dtype_is_half(x->type.dtype))
            operands[i] = tensor_convert(b, operands[i], FM_F32);
    }
    struct op op = {OP_COMPARE, .n_operands = 2, .operands = operands, .direction = direction};
    return add_elementwise(b, op, FM_BOOL);
}

struct value *tensor_select(struct builder *b, struct value *condition, struct value *x,
                            struct value *y)
{
    if (!check_operands(b, condition, x, y) || !check_same_dtype(b, x, y) ||
        !require(b, condition->type.dtype == FM_BOOL, "the condition is %s, not bool",
                 dtype_name(condition->type.dtype)))
        return &b->harmless;
    struct op op = {OP_SELECT, .n_operands = 3, .operands = (struct value *[]){condition, x, y}};
    return add_elementwise(b, op, x->type.dtype);
}

struct value *tensor_clamp(struct builder *b, struct value *low, struct value *x,
                           struct value *high)
{
    return tensor_binary(b, OP_MIN, tensor_binary(b, OP_MAX, x, low), high);
}

struct value *tensor_convert(struct builder *b, struct value *x, fm_dtype dtype)
{
    if (!check_operands(b, x))
        return &b->harmless;
    fm_dtype from = x->type.dtype;
    if (from == dtype)
        return x;
    /* Halves go through f32; from f64 that would round twice. */
    if ((dtype_is_half(from) && dtype != FM_F32) ||
        (dtype_is_half(dtype) && from != FM_F32 && from != FM_F64))
        return tensor_convert(b, tensor_convert(b, x, FM_F32), dtype);
    return add_simple_op(b, (struct op){OP_CONVERT, .n_operands = 1, .operands = &x},
                         (struct type){dtype, x->type.shape});
}

/* The bit position of each narrow part in a wide element. */
static struct value *part_shifts(struct builder *b, fm_dtype wide, fm_dtype narrow)
{
    struct type type = {wide, DIMS((int64_t)(fm_dtype_size(wide) / fm_dtype_size(narrow)))};
    struct value *parts = tensor_iota(b, type, 0);
    return tensor_binary(b, OP_MUL, parts, tensor_int(b, wide, 8 * (int64_t)fm_dtype_size(narrow)));
}

static struct value *change_width(struct builder *b, struct value *x, fm_dtype to)
{
    fm_dtype from = x->type.dtype;
    struct dims shape = x->type.shape;
    if (fm_dtype_size(to) < fm_dtype_size(from)) {
        dims_push(&shape, 1);
        x = tensor_reshape(b, x, shape);
        return tensor_convert(b, tensor_binary(b, OP_SHR_LOGICAL, x, part_shifts(b, from, to)), to);
    }
    int64_t parts = (int64_t)(fm_dtype_size(to) / fm_dtype_size(from));
    if (!require(b, shape.count > 0 && shape.at[shape.count - 1] == parts,
                 "the last size of %s does not make up one wider element", type_text(x->type).text))
        return &b->harmless;
    x = tensor_convert(b, x, to);
    x = tensor_binary(b, OP_SHL, x, part_shifts(b, to, from));
    return tensor_reduce_with(b, OP_OR, x, DIMS(shape.count - 1));
}

struct value *tensor_bitcast(struct builder *b, struct value *x, fm_dtype dtype)
{
    if (!check_operands(b, x) || !check_type(b, (struct type){.dtype = dtype}))
        return &b->harmless;
    fm_dtype from = x->type.dtype;
    if (from == dtype)
        return x;
    if (from == FM_BOOL || dtype == FM_BOOL)
        return tensor_fail(b, "the bits of a bool cannot be reinterpreted");
    if (fm_dtype_size(from) != fm_dtype_size(dtype)) {
        x = tensor_bitcast(b, x, integer_like(from, FM_U8));
        return tensor_bitcast(b, change_width(b, x, integer_like(dtype, FM_U8)), dtype);
    }
    return add_simple_op(b, (struct op){OP_BITCAST, .n_operands = 1, .operands = &x},
                         (struct type){dtype, x->type.shape});
}
