/* Matrix products and Einsum. */
#include <ctype.h>
#include <string.h>

#include "pack/readers/onnx/compose.h"
#include "pack/readers/onnx/scaled.h"

static void mat_mul(struct call *c)
{
    struct value *x = c->in[0], *y = c->in[1];
    struct scaled_product product;
    if (!onnx_find_product(c, x, y, rank_of(y) > 1 ? rank_of(y) - 1 : -1, size_of(x, -1),
                           &product)) {
        c->out[0] = matmul(c->b, x, y);
        return;
    }
    struct value *sums = quantized_matmul(c->b, product.x, product.weights);
    c->out[0] = onnx_scale_product(c, &product, sums, rank_of(sums) - 1, NULL);
}

static void gemm(struct call *c)
{
    struct builder *b = c->b;
    struct value *x = c->in[0], *weights = c->in[1];
    float beta = onnx_float(c->node, "beta", 1);
    check_rank(c, x, c->opset < 29 ? 2 : 1, c->opset < 29 ? 2 : TENSOR_MAX_RANK);
    struct value *bias = c->in[2] && beta != 0 ? times(b, c->in[2], beta) : NULL;
    int rank = rank_of(x), summed = int_attribute(c, "transB", 0) != 0;
    bool transposed = rank > 1 && int_attribute(c, "transA", 0);
    struct dot_dims dims = {.lhs_contract = DIMS(rank - 1 - transposed),
                            .rhs_contract = DIMS(summed)};
    float alpha = onnx_float(c->node, "alpha", 1);
    check_rank(c, weights, 2, 2);
    struct scaled_product product;
    struct value *y;
    if (onnx_find_product(c, x, weights, !summed, size_of(weights, summed), &product)) {
        y = tensor_quantized_dot(b, product.x, product.weights, &dims);
        if (alpha == 1) {
            c->out[0] = onnx_scale_product(c, &product, y, rank - 1, bias);
            return;
        }
        y = onnx_scale_product(c, &product, y, rank - 1, NULL);
    } else {
        y = tensor_dot(b, x, weights, &dims, x->type.dtype);
    }
    y = times(b, y, alpha);
    c->out[0] = bias ? add(b, y, bias) : y;
}

/* An operand of Einsum. Its axes are named by letters; those of an ellipsis by the numbers up to
 * -1, so that they line up from the right. */
struct term {
    struct value *x;
    struct dims letters;
};

/* Reads up to a comma or an arrow. The ellipsis stands for n_hidden axes. */
static struct dims read_letters(struct call *c, const char **text, int n_hidden)
{
    struct dims letters = NO_DIMS;
    for (; **text && **text != ',' && **text != '-' && tensor_ok(c->b); ++*text) {
        if (strncmp(*text, "...", 3) == 0) {
            letters = dims_joined(letters, dims_range(-n_hidden, 0));
            *text += 2;
        } else if (isalpha((unsigned char)**text)) {
            dims_push(&letters, **text);
        } else if (**text != ' ') {
            refuse(c, "the equation is malformed at '%s'", *text);
        }
        if (letters.count > TENSOR_MAX_RANK)
            refuse(c, "a term of the equation has more axes than the limit of %d", TENSOR_MAX_RANK);
    }
    return tensor_ok(c->b) ? letters : NO_DIMS;
}

static struct term read_term(struct call *c, const char **text, struct value *x)
{
    const char *ahead = *text;
    int n_hidden = rank_of(x) - read_letters(c, &ahead, 0).count;
    struct term term = {x, read_letters(c, text, n_hidden > 0 ? n_hidden : 0)};
    if (term.letters.count != rank_of(x))
        refuse(c, "a term of the equation has %d axes, but its input is %s", term.letters.count,
               type_text(x->type).text);
    return term;
}

static struct term sum_over(struct builder *b, struct term term, int axis)
{
    return (struct term){tensor_reduce_with(b, OP_ADD, term.x, DIMS(axis)),
                         dims_spliced(term.letters, axis, axis + 1, NO_DIMS)};
}

static struct term take_diagonals(struct builder *b, struct term term)
{
    for (int axis = term.letters.count - 1; axis > 0; axis--) {
        int first = dims_find(term.letters, term.letters.at[axis]);
        if (first == axis)
            continue;
        struct type index = {FM_I32, term.x->type.shape};
        struct value *on = equal(b, tensor_iota(b, index, first), tensor_iota(b, index, axis));
        term.x = tensor_select(b, on, term.x, like(b, term.x, 0));
        term = sum_over(b, term, axis);
    }
    return term;
}

static bool used_by(int64_t letter, const struct term *terms, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (dims_find(terms[i].letters, letter) >= 0)
            return true;
    return false;
}

/* Gives x's axes of size 1 the size that they have in y. */
static struct term stretched(struct builder *b, struct term x, struct term y)
{
    struct dims shape = x.x->type.shape;
    for (int i = 0; i < shape.count && i < x.letters.count; i++)
        if (shape.at[i] == 1 && dims_find(y.letters, x.letters.at[i]) >= 0)
            shape.at[i] = size_of(y.x, dims_find(y.letters, x.letters.at[i]));
    return (struct term){tensor_broadcast_to(b, x.x, shape), x.letters};
}

/* Shared letters are summed over, unless one of the later terms has them too. */
static struct term contract(struct builder *b, struct term x, struct term y,
                            const struct term *later, size_t n_later)
{
    struct dot_dims dims = {0};
    struct dims kept = NO_DIMS, own = NO_DIMS;
    for (int i = 0; i < x.letters.count; i++) {
        int64_t letter = x.letters.at[i];
        int in_y = dims_find(y.letters, letter);
        bool keep = used_by(letter, later, n_later);
        if (in_y < 0 || keep)
            dims_push(in_y < 0 ? &own : &kept, letter);
        if (in_y >= 0) {
            dims_push(keep ? &dims.lhs_batch : &dims.lhs_contract, i);
            dims_push(keep ? &dims.rhs_batch : &dims.rhs_contract, in_y);
        }
    }
    for (int i = 0; i < y.letters.count; i++)
        if (dims_find(x.letters, y.letters.at[i]) < 0)
            dims_push(&own, y.letters.at[i]);
    struct value *left = stretched(b, x, y).x, *right = stretched(b, y, x).x;
    return (struct term){tensor_dot(b, left, right, &dims, left->type.dtype),
                         dims_joined(kept, own)};
}

/* With no arrow, the result has the ellipsis, then the letters that occur once, in order. */
static struct dims result_letters(struct call *c, const char *equation, const char *rest,
                                  int n_hidden)
{
    if (strncmp(rest, "->", 2) == 0) {
        rest += 2;
        return read_letters(c, &rest, n_hidden);
    }
    if (*rest)
        refuse(c, "the equation has more terms than the node has inputs");
    struct dims letters = dims_range(-n_hidden, 0);
    for (int letter = 'A'; letter <= 'z'; letter++)
        if (strchr(equation, letter) && strchr(equation, letter) == strrchr(equation, letter))
            dims_push(&letters, letter);
    return letters;
}

static void einsum(struct call *c)
{
    const char *equation = onnx_string(c->reader->source->arena, c->node, "equation", ""),
               *text = equation;
    size_t count = c->node->n_input;
    struct term *terms = onnx_allocate(c->reader, count + 1, sizeof *terms);
    int n_hidden = 0;
    for (size_t i = 0; i < count && tensor_ok(c->b); i++) {
        text += i && *text == ',';
        terms[i] = take_diagonals(c->b, read_term(c, &text, c->in[i]));
        while (dims_find(terms[i].letters, -n_hidden - 1) >= 0)
            n_hidden++;
    }
    struct dims wanted = result_letters(c, equation, text, n_hidden), order = NO_DIMS;
    checked_axes(c, dims_range(0, wanted.count), TENSOR_MAX_RANK);
    if (!tensor_ok(c->b))
        return;
    terms[count].letters = wanted;
    struct term y = terms[0];
    for (size_t i = 1; i < count && tensor_ok(c->b); i++)
        y = contract(c->b, y, terms[i], terms + i + 1, count - i);
    for (int axis = rank_of(y.x) - 1; axis >= 0 && tensor_ok(c->b); axis--)
        if (dims_find(wanted, y.letters.at[axis]) < 0)
            y = sum_over(c->b, y, axis);
    for (int i = 0; i < wanted.count && tensor_ok(c->b); i++)
        dims_push(&order, dims_find(y.letters, wanted.at[i]));
    c->out[0] = tensor_transpose(c->b, y.x, order);
}

const struct onnx_op onnx_product_ops[] = {
    {"Einsum", einsum, 1, ONNX_ANY, "equation", IN_FLOAT32, 0},
    {"Gemm", gemm, 2, 3, "alpha beta broadcast transA transB", IN_FLOAT32, 0},
    {"MatMul", mat_mul, 2, 2, "", 0, 0},
    {0},
};
