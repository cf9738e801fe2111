/* Ops that need a whole product, which is twice as wide as its factors. */
#include "pack/readers/common/shorthand.h"
#include "pack/readers/stablehlo/lower.h"

/* A number as a sum of two, the second far smaller. */
struct sum {
    struct value *high, *low;
};

/* Veltkamp's split of a float64 into halves, whose products are exact. */
static struct sum halves(struct builder *b, struct value *x)
{
    struct value *scaled = times(b, x, 0x1p27 + 1);
    struct value *high = subtract(b, scaled, subtract(b, scaled, x));
    return (struct sum){high, subtract(b, x, high)};
}

/* Dekker's product and Knuth's sum: the rounded result, and what rounding lost. */
static struct sum exact_product(struct builder *b, struct value *x, struct value *y)
{
    struct sum p = halves(b, x), q = halves(b, y);
    struct value *high = multiply(b, x, y), *low = subtract(b, multiply(b, p.high, q.high), high);
    low = add(b, low, multiply(b, p.high, q.low));
    low = add(b, low, multiply(b, p.low, q.high));
    return (struct sum){high, add(b, low, multiply(b, p.low, q.low))};
}

static struct sum exact_sum(struct builder *b, struct value *x, struct value *y)
{
    struct value *high = add(b, x, y), *of_y = subtract(b, high, x);
    struct value *lost = subtract(b, x, subtract(b, high, of_y));
    return (struct sum){high, add(b, lost, subtract(b, y, of_y))};
}

/* JAX uses fma to find a product's rounding error, so the product must not be rounded. That of
 * narrower floats is exact in float64. Not every variant has the instruction. */
static void lower_fma(struct hlo_step *step)
{
    struct builder *b = step->b;
    struct value *x[3];
    fm_dtype dtype = step->x[0]->type.dtype;
    if (!fm_dtype_is_float(dtype))
        tensor_fail(b, "it needs floats");
    for (int i = 0; i < 3; i++)
        x[i] = tensor_convert(b, step->x[i], FM_F64);
    if (dtype != FM_F64) {
        step->y[0] = tensor_convert(b, add(b, multiply(b, x[0], x[1]), x[2]), dtype);
        return;
    }
    struct sum product = exact_product(b, x[0], x[1]), total = exact_sum(b, product.high, x[2]);
    struct value *lost = add(b, total.low, product.low);
    struct value *counts =
        both(b, tensor_unary(b, OP_IS_FINITE, lost), unequal(b, lost, like(b, lost, 0)));
    step->y[0] = tensor_select(b, counts, add(b, total.high, lost), total.high);
}

/* The upper half of a product of 64-bit integers, from their 32-bit halves. */
static struct value *upper_product(struct builder *b, struct value *x, struct value *y)
{
    enum opcode shift = dtype_is_signed(x->type.dtype) ? OP_SHR_ARITHMETIC : OP_SHR_LOGICAL;
    struct sum p = {with_number(b, shift, x, 32), with_number(b, OP_AND, x, UINT32_MAX)};
    struct sum q = {with_number(b, shift, y, 32), with_number(b, OP_AND, y, UINT32_MAX)};
    struct value *carry = with_number(b, OP_SHR_LOGICAL, multiply(b, p.low, q.low), 32);
    struct value *first = add(b, multiply(b, p.high, q.low), carry);
    struct value *second =
        add(b, multiply(b, p.low, q.high), with_number(b, OP_AND, first, UINT32_MAX));
    struct value *top = add(b, multiply(b, p.high, q.high), with_number(b, shift, first, 32));
    return add(b, top, with_number(b, shift, second, 32));
}

static void lower_mulhi(struct hlo_step *step)
{
    struct builder *b = step->b;
    fm_dtype dtype = step->x[0]->type.dtype;
    if (fm_dtype_is_float(dtype) || fm_dtype_size(dtype) == 8) {
        step->y[0] = upper_product(b, step->x[0], step->x[1]); /* which refuses floats */
        return;
    }
    struct value *x = tensor_convert(b, step->x[0], FM_I64);
    x = multiply(b, x, tensor_convert(b, step->x[1], FM_I64));
    step->y[0] =
        tensor_convert(b, with_number(b, OP_SHR_LOGICAL, x, 8 * fm_dtype_size(dtype)), dtype);
}

const struct hlo_rule hlo_exact_rules[] = {
    {"stablehlo.fma", lower_fma, 3, 1, 0, 0},
    {"chlo.mulhi", lower_mulhi, 2, 1, 0, 0},
    {0},
};
