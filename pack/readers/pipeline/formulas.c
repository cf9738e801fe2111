#include "pack/readers/pipeline/formulas.h"

#include <math.h>

struct terms one_term(struct maker *m, struct term *term)
{
    struct terms terms = {0};
    push_term(m, &terms, term);
    return terms;
}

struct terms each_unary(struct maker *m, enum opcode code, struct terms terms)
{
    struct terms results = {0};
    for (size_t i = 0; i < terms.count; i++)
        push_term(m, &results, unary(m, code, terms.at[i]));
    return results;
}

struct terms each_with(struct maker *m, enum opcode code, struct terms terms, double number)
{
    struct terms results = {0};
    for (size_t i = 0; i < terms.count; i++)
        push_term(m, &results, with_number(m, code, terms.at[i], number));
    return results;
}

struct terms each_added(struct maker *m, struct terms sums, struct terms more)
{
    if (sums.count > 0 && sums.count != more.count)
        give_up(m, "its estimators give different numbers of values");
    struct terms results = {0};
    for (size_t i = 0; i < more.count; i++)
        push_term(m, &results, sums.count ? binary(m, OP_ADD, sums.at[i], more.at[i]) : more.at[i]);
    return results;
}

/* By halves, so that each level is one op of the program. */
struct term *total(struct maker *m, enum opcode code, struct terms terms)
{
    while (terms.count > 1) {
        struct terms halved = {0};
        size_t half = terms.count / 2;
        for (size_t i = 0; i < half; i++)
            push_term(m, &halved, binary(m, code, terms.at[i], terms.at[half + i]));
        if (terms.count % 2)
            push_term(m, &halved, terms.at[2 * half]);
        terms = halved;
    }
    return terms.at[0];
}

struct term *first_largest(struct maker *m, struct terms terms)
{
    struct term *largest = total(m, OP_MAX, terms);
    struct terms positions = {0};
    for (size_t i = 0; i < terms.count; i++)
        push_term(m, &positions,
                  chosen(m, is_same(m, terms.at[i], largest), constant(m, (double)i),
                         constant(m, (double)terms.count)));
    return total(m, OP_MIN, positions);
}

static struct terms each_by(struct maker *m, enum opcode code, struct terms terms, struct term *y)
{
    struct terms results = {0};
    for (size_t i = 0; i < terms.count; i++)
        push_term(m, &results, binary(m, code, terms.at[i], y));
    return results;
}

struct terms softmax_of(struct maker *m, struct terms scores)
{
    struct terms powers =
        each_unary(m, OP_EXP, each_by(m, OP_SUB, scores, total(m, OP_MAX, scores)));
    return each_by(m, OP_DIV, powers, total(m, OP_ADD, powers));
}

struct terms both_classes(struct maker *m, struct term *second)
{
    struct terms both = one_term(m, binary(m, OP_SUB, constant(m, 1), second));
    push_term(m, &both, second);
    return both;
}

struct terms shares_of(struct maker *m, struct terms terms, double if_zero)
{
    struct term *sum = total(m, OP_ADD, terms), *is_zero = is_number(m, sum, 0);
    struct terms shares = each_by(m, OP_DIV, terms, sum);
    for (size_t i = 0; i < shares.count; i++)
        shares.at[i] = chosen(m, is_zero, constant(m, if_zero), shares.at[i]);
    return shares;
}

/* The one-hot column of which the term is a function, or NULL. */
static struct term *one_hot_behind(struct term *term)
{
    for (; term->base; term = term->base)
        if (term->dependence == SINGLES_OUT && term->base->n_codes > 0 && term->point >= 0 &&
            term->point < (double)term->base->n_codes && term->point == floor(term->point))
            return term;
    return NULL;
}

static double *embedding_for(struct maker *m, struct block *block, struct term *code)
{
    for (size_t i = block->n_embeddings; i-- > 0;)
        if (block->embeddings[i].code == code)
            return block->embeddings[i].weights;
    double *weights = NEW(m, code->n_codes * block->n_outputs, double);
    block->embeddings[block->n_embeddings++] = (struct embedding){code, weights};
    return weights;
}

/* An input is `cold` in most rows, and `hot` in those that read `row`. */
static void add_input(struct maker *m, struct block *block, struct term *input,
                      const double *weights, size_t stride)
{
    struct term *one_hot = one_hot_behind(input);
    double cold = one_hot ? term_value(input, one_hot, 0) : 0;
    double hot = one_hot ? term_value(input, one_hot, 1) : 1;
    double *row = block->weights + block->inputs.count * block->n_outputs;
    if (one_hot)
        row = embedding_for(m, block, one_hot->base) + (size_t)one_hot->point * block->n_outputs;
    else
        push_term(m, &block->inputs, input);
    for (size_t k = 0; k < block->n_outputs; k++) {
        row[k] += (hot - cold) * weights[k * stride];
        block->bias[k] += cold * weights[k * stride];
    }
}

struct terms through_layer(struct maker *m, struct terms inputs, struct layer layer)
{
    struct block *block = NEW(m, 1, struct block);
    *block = (struct block){BLOCK_LAYER, .n_outputs = layer.n_outputs,
                            .weights = NEW(m, inputs.count * layer.n_outputs, double),
                            .bias = NEW(m, layer.n_outputs, double),
                            .embeddings = NEW(m, inputs.count, struct embedding)};
    for (size_t k = 0; layer.bias && k < layer.n_outputs; k++)
        block->bias[k] = layer.bias[k];
    for (size_t i = 0; i < inputs.count; i++)
        add_input(m, block, inputs.at[i],
                  layer.weights + i * (layer.is_by_output ? 1 : layer.n_outputs),
                  layer.is_by_output ? inputs.count : 1);
    return block_outputs(m, block);
}

struct term *interpolated(struct maker *m, struct term *x, size_t count, const double *xs,
                          const double *ys)
{
    double *starts = NEW(m, count + 1, double), *heights = NEW(m, count + 1, double);
    double *slopes = NEW(m, count + 1, double);
    starts[0] = xs[0];
    heights[0] = ys[0];
    for (size_t i = 0; i < count; i++) {
        starts[i + 1] = xs[i];
        heights[i + 1] = ys[i];
        if (i + 1 < count && xs[i] < xs[i + 1])
            slopes[i + 1] = (ys[i + 1] - ys[i]) / (xs[i + 1] - xs[i]);
    }
    struct term *start = on_stairs(m, x, (struct stairs){count, xs, starts, .at_nan = NAN});
    struct term *height = on_stairs(m, x, (struct stairs){count, xs, heights, .at_nan = NAN});
    struct term *slope = on_stairs(m, x, (struct stairs){count, xs, slopes, .at_nan = NAN});
    struct term *run = binary(m, OP_SUB, clipped(m, x, xs[0], xs[count - 1]), start);
    return binary(m, OP_ADD, binary(m, OP_MUL, slope, run), height);
}

struct term *snapped(struct maker *m, struct term *x, size_t count, const double *knots)
{
    if (!x->is_inexact || count == 0)
        return x;
    if (x->is_rough)
        give_up(m, ROUGH_ADVICE);
    /* 256 units in the last place: a few steps' errors, but far less than data's gaps. */
    double reach = 0x1p-44 * fmax(fabs(knots[0]), fabs(knots[count - 1]));
    double *lows = NEW(m, count, double), *nearest = NEW(m, count + 1, double);
    nearest[0] = NAN;
    for (size_t i = 0; i < count; i++) {
        lows[i] = knots[i] - reach;
        nearest[i + 1] = knots[i];
    }
    struct term *knot = on_stairs(m, x, (struct stairs){count, lows, nearest, .at_nan = NAN});
    struct term *is_near = is_less(m, x, with_number(m, OP_ADD, knot, reach));
    return depending(chosen(m, is_near, knot, x), MONOTONE, x, -INFINITY);
}
