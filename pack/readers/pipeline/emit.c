#include "pack/readers/pipeline/emit.h"

#include <math.h>

#include "pack/readers/onnx/compose.h"
#include "pack/readers/pipeline/fold.h"

/* Up to this many stretches of columns are sliced and joined; more are gathered. */
enum { MOST_SLICES = 12 };

static struct value *array_of(struct emitter e, fm_dtype dtype, struct dims shape, const void *data)
{
    return tensor_constant(e.b, (struct type){dtype, shape}, data);
}

static struct value *vector_of(struct emitter e, fm_dtype dtype, size_t count, const void *data)
{
    return array_of(e, dtype, DIMS((int64_t)count), data);
}

static struct value *for_each_row(struct emitter e, struct value *vector)
{
    return tensor_broadcast_to(e.b, vector, DIMS(e.batch, size_of(vector, 0)));
}

static struct value *emit_constants(struct emitter e, struct terms terms)
{
    double *numbers = NEW(e.m, terms.count, double);
    for (size_t i = 0; i < terms.count; i++)
        numbers[i] = terms.at[i]->number;
    return for_each_row(e, vector_of(e, FM_F64, terms.count, numbers));
}

static struct value *emit_layer(struct emitter e, const struct block *block)
{
    int64_t width = (int64_t)block->n_outputs;
    struct value *sum = for_each_row(e, vector_of(e, FM_F64, block->n_outputs, block->bias));
    if (block->inputs.count > 0) {
        struct value *x = emit_terms(e, block->inputs);
        struct value *weights = array_of(e, FM_F64, DIMS(size_of(x, 1), width), block->weights);
        sum = add(e.b, matmul(e.b, x, weights), sum);
    }
    for (size_t i = 0; i < block->n_embeddings; i++) {
        struct embedding *embedding = &block->embeddings[i];
        struct value *codes = emit_terms(e, (struct terms){1, 1, &embedding->code});
        struct value *weights =
            array_of(e, FM_F64, DIMS((int64_t)embedding->code->n_codes, width), embedding->weights);
        codes = without_axis(e.b, tensor_convert(e.b, codes, FM_I32), 1);
        sum = add(e.b, sum, take(e.b, weights, codes, 0));
    }
    return sum;
}

/* A forest that comes with columns states domains, and takes its inputs as they are. */
static struct value *emit_forest(struct emitter e, const struct block *block)
{
    if (block->forest->signature.columns)
        return tensor_forest(e.b, block->forest, emit_terms(e, block->inputs));
    struct terms anchors = forest_anchors(e.m, block);
    const struct forest *folded = fold_forest(e.m, block, anchors);
    return tensor_forest(e.b, folded, emit_terms(e, anchors));
}

static struct value *is_nan(struct builder *b, struct value *x)
{
    return unequal(b, x, x);
}

/* The stairs of several columns, end to end. Before each column's knots is one unused entry, so
 * that a position serves both lists, and its value is that for NaN. */
struct stair_tables {
    size_t size, longest;
    double *knots, *values;
    int32_t *firsts, *lasts;
    bool are_whole; /* every column's knots are 0, 1, 2... */
};

static struct stair_tables join_stairs(struct maker *m, struct terms terms)
{
    struct stair_tables t = {.firsts = NEW(m, terms.count, int32_t),
                             .lasts = NEW(m, terms.count, int32_t),
                             .are_whole = true};
    for (size_t i = 0; i < terms.count; i++)
        t.size += terms.at[i]->stairs->n_knots + 2;
    if (t.size > INT32_MAX / 2)
        give_up(m, "a step has over %d categories or edges, the limit", INT32_MAX / 2);
    t.knots = NEW(m, t.size, double);
    t.values = NEW(m, t.size, double);
    for (size_t i = 0, at = 0; i < terms.count; i++) {
        const struct stairs *stairs = terms.at[i]->stairs;
        t.values[at++] = stairs->at_nan;
        t.firsts[i] = (int32_t)at;
        t.values[at++] = stairs->values[0];
        for (size_t k = 0; k < stairs->n_knots; k++, at++) {
            t.knots[at] = stairs->knots[k];
            t.values[at] = stairs->values[k + 1];
            t.are_whole &= stairs->knots[k] == (double)k;
        }
        t.lasts[i] = (int32_t)at - 1;
        t.longest = stairs->n_knots > t.longest ? stairs->n_knots : t.longest;
    }
    return t;
}

static struct value *emit_stairs(struct emitter e, struct terms terms, struct value *x)
{
    struct builder *b = e.b;
    struct stair_tables t = join_stairs(e.m, terms);
    struct value *first = for_each_row(e, vector_of(e, FM_I32, terms.count, t.firsts)), *at = first;
    struct value *last = vector_of(e, FM_I32, terms.count, t.lasts);
    if (t.are_whole) {
        struct value *count = plus(b, tensor_unary(b, OP_FLOOR, x), 1);
        count = tensor_clamp(b, like(b, x, 0), count, like(b, x, (double)t.longest));
        at = minimum(b, add(b, first, tensor_convert(b, count, FM_I32)), last);
    } else {
        struct value *knots = vector_of(e, FM_F64, t.size, t.knots);
        for (size_t left = t.longest + 1; left > 1; left -= left / 2) {
            struct value *step = tensor_int(b, FM_I32, (int64_t)(left / 2));
            struct value *next = minimum(b, add(b, at, step), last);
            at = tensor_select(b, at_most(b, take(b, knots, next, 0), x), next, at);
        }
    }
    at = tensor_select(b, is_nan(b, x), plus(b, first, -1), at);
    return take(b, vector_of(e, FM_F64, t.size, t.values), at, 0);
}

/* The terms are of one kind, and have one code. */
static struct value *emit_alike(struct emitter e, struct terms terms)
{
    struct builder *b = e.b;
    const struct term *first = terms.at[0];
    struct value *x[3] = {0};
    for (size_t k = 0; k < 3 && first->operands[k]; k++) {
        struct terms operands = {0};
        for (size_t i = 0; i < terms.count; i++)
            push_term(e.m, &operands, terms.at[i]->operands[k]);
        x[k] = emit_terms(e, operands);
    }
    switch (first->kind) {
    case TERM_UNARY:
        return tensor_unary(b, first->code, x[0]);
    case TERM_BINARY:
        return tensor_binary(b, first->code, x[0], x[1]);
    case TERM_ROUND:
        return tensor_convert(b, tensor_convert(b, x[0], FM_F32), FM_F64);
    case TERM_LESS:
        return tensor_convert(b, less(b, x[0], x[1]), FM_F64);
    case TERM_SAME:
        return tensor_convert(
            b, either(b, equal(b, x[0], x[1]), both(b, is_nan(b, x[0]), is_nan(b, x[1]))), FM_F64);
    case TERM_SELECT:
        return tensor_select(b, tensor_convert(b, x[0], FM_BOOL), x[1], x[2]);
    case TERM_STAIRS:
        return emit_stairs(e, terms, x[0]);
    default:
        return emit_constants(e, terms);
    }
}

/* Gives a home to the term at `first`, and to those after it that are like it. */
static void house_alike(struct emitter e, struct terms terms, size_t first)
{
    struct term *model = terms.at[first];
    struct block *block = model->block;
    if (block) {
        if (!block->value)
            block->value =
                block->kind == BLOCK_LAYER ? emit_layer(e, block) : emit_forest(e, block);
        model->home = block->value;
        return;
    }
    struct terms alike = {0};
    for (size_t i = first; i < terms.count; i++) {
        struct term *term = terms.at[i];
        bool is_listed = term->index < alike.count && alike.at[term->index] == term;
        if (term->home || term->kind != model->kind || term->code != model->code || is_listed)
            continue;
        term->index = alike.count;
        push_term(e.m, &alike, term);
    }
    struct value *home = emit_alike(e, alike);
    for (size_t i = 0; i < alike.count; i++) {
        alike.at[i]->home = home;
        alike.at[i]->index = i;
    }
}

static struct value *gathered(struct emitter e, struct terms terms)
{
    struct value **homes = NEW(e.m, terms.count, struct value *);
    int32_t *columns = NEW(e.m, terms.count, int32_t);
    size_t n_homes = 0;
    for (size_t i = 0; i < terms.count; i++) {
        size_t at = 0;
        for (; at < n_homes && homes[at] != terms.at[i]->home; at++)
            columns[i] += (int32_t)size_of(homes[at], 1);
        homes[at] = terms.at[i]->home;
        n_homes += at == n_homes;
        columns[i] += (int32_t)terms.at[i]->index;
    }
    return take(e.b, tensor_concat(e.b, n_homes, homes, 1),
                vector_of(e, FM_I32, terms.count, columns), 1);
}

static bool are_constants(struct terms terms)
{
    for (size_t i = 0; i < terms.count; i++)
        if (terms.at[i]->kind != TERM_CONSTANT)
            return false;
    return true;
}

struct value *emit_terms(struct emitter e, struct terms terms)
{
    if (are_constants(terms))
        return emit_constants(e, terms);
    for (size_t i = 0; i < terms.count; i++)
        if (!terms.at[i]->home)
            house_alike(e, terms, i);
    insist(e.m, tensor_ok(e.b));
    struct value *slices[MOST_SLICES];
    size_t n_slices = 0;
    for (size_t i = 0, length; i < terms.count; i += length) {
        const struct term *first = terms.at[i];
        for (length = 1; i + length < terms.count && terms.at[i + length]->home == first->home &&
                         terms.at[i + length]->index == first->index + length;)
            length++;
        if (n_slices == MOST_SLICES)
            return gathered(e, terms);
        slices[n_slices++] = tensor_slice_axis(e.b, first->home, 1, (int64_t)first->index,
                                               (int64_t)(first->index + length));
    }
    return n_slices == 1 ? slices[0] : tensor_concat(e.b, n_slices, slices, 1);
}
