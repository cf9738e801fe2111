#include "pack/readers/pipeline/term.h"

#include <math.h>
#include <stdarg.h>

#include "pack/tensor/scalar.h"

/* Passes recurse through a term's operands. A step adds a few levels, or up to 40. */
enum { MOST_TERMS = 1 << 24, MOST_DEPTH = 4096 };

void insist(struct maker *m, bool ok)
{
    if (ok)
        return;
    if (m->place && *m->place)
        error_prefix(m->error, "%.400s: ", m->place);
    longjmp(m->escape, 1);
}

void give_up(struct maker *m, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(m->error->message, sizeof m->error->message, format, arguments);
    va_end(arguments);
    insist(m, false);
    __builtin_unreachable();
}

void *must_have(struct maker *m, void *memory)
{
    if (!memory)
        give_up(m, "out of memory");
    return memory;
}

void push_term(struct maker *m, struct terms *terms, struct term *term)
{
    terms->at = (struct term **)must_have(
        m, arena_grow(m->arena, (void *)terms->at, terms->count, &terms->capacity, sizeof(void *)));
    terms->at[terms->count++] = term;
}

void push_terms(struct maker *m, struct terms *terms, struct terms more)
{
    for (size_t i = 0; i < more.count; i++)
        push_term(m, terms, more.at[i]);
}

static void inherit(struct term *term, const struct term *from)
{
    term->depth = from->depth >= term->depth ? from->depth + 1 : term->depth;
    term->is_inexact |= from->is_inexact;
    term->is_rough |= from->is_rough;
}

static struct term *make(struct maker *m, struct term wanted)
{
    for (size_t i = 0; i < 3 && wanted.operands[i]; i++)
        inherit(&wanted, wanted.operands[i]);
    if (++m->n_terms > MOST_TERMS || wanted.depth > MOST_DEPTH)
        give_up(m, "the steps make over %d values from a row, or over %d in a chain, the limits",
                MOST_TERMS, MOST_DEPTH);
    return must_have(m, arena_copy(m->arena, &wanted, 1, sizeof wanted));
}

struct terms block_outputs(struct maker *m, struct block *block)
{
    struct term output = {TERM_OUTPUT, .block = block, .is_inexact = block->kind != BLOCK_ROWS};
    for (size_t i = 0; i < block->inputs.count; i++)
        inherit(&output, block->inputs.at[i]);
    struct terms outputs = {0};
    for (; output.index < block->n_outputs; output.index++)
        push_term(m, &outputs, make(m, output));
    return outputs;
}

struct term *depending(struct term *result, enum dependence how, struct term *base, double point)
{
    result->dependence = how;
    result->base = base;
    result->point = point;
    return result;
}

struct term *constant(struct maker *m, double number)
{
    return make(m, (struct term){TERM_CONSTANT, .number = number});
}

struct term *unary(struct maker *m, enum opcode code, struct term *x)
{
    struct term *y =
        make(m, (struct term){TERM_UNARY, code, {x}, .is_inexact = opcode_is_math(code)});
    switch (code) {
    case OP_ABS:
        return depending(y, EVEN, x, 0);
    case OP_LOG:
    case OP_SQRT:
        return depending(y, MONOTONE, x, 0);
    case OP_LOG1P:
        return depending(y, MONOTONE, x, -1);
    case OP_SIN:
    case OP_COS:
    case OP_ERFINV:
        return y;
    default:
        return depending(y, MONOTONE, x, -INFINITY);
    }
}

struct term *binary(struct maker *m, enum opcode code, struct term *x, struct term *y)
{
    struct term *z =
        make(m, (struct term){TERM_BINARY, code, {x, y}, .is_inexact = code == OP_POW});
    return code == OP_MUL && x == y ? depending(z, EVEN, x, 0) : z;
}

struct term *with_number(struct maker *m, enum opcode code, struct term *x, double y)
{
    struct term *z = binary(m, code, x, constant(m, y));
    bool can_give_nan = !isfinite(y) || (y == 0 && (code == OP_MUL || code == OP_DIV));
    return can_give_nan || code == OP_POW ? z : depending(z, MONOTONE, x, -INFINITY);
}

struct term *clipped(struct maker *m, struct term *x, double low, double high)
{
    return with_number(m, OP_MIN, with_number(m, OP_MAX, x, low), high);
}

struct term *as_float(struct maker *m, struct term *x)
{
    if (x->kind == TERM_ROUND || x->kind == TERM_SAME)
        return x;
    return depending(make(m, (struct term){TERM_ROUND, .operands = {x}}), MONOTONE, x, -INFINITY);
}

struct term *is_less(struct maker *m, struct term *x, struct term *y)
{
    return make(m, (struct term){TERM_LESS, .operands = {x, y}});
}

struct term *is_same(struct maker *m, struct term *x, struct term *y)
{
    struct term *same = make(m, (struct term){TERM_SAME, .operands = {x, y}});
    same->is_inexact = false;
    return same;
}

struct term *is_number(struct maker *m, struct term *x, double number)
{
    return depending(is_same(m, x, constant(m, number)), SINGLES_OUT, x, number);
}

struct term *chosen(struct maker *m, struct term *condition, struct term *x, struct term *y)
{
    return make(m, (struct term){TERM_SELECT, .operands = {condition, x, y}});
}

struct term *replaced(struct maker *m, struct term *x, double from, double to)
{
    return depending(chosen(m, is_number(m, x, from), constant(m, to), x), REPLACES, x, from);
}

struct term *on_stairs(struct maker *m, struct term *x, struct stairs stairs)
{
    struct term *y = make(m, (struct term){TERM_STAIRS, .operands = {x}});
    y->stairs = must_have(m, arena_copy(m->arena, &stairs, 1, sizeof stairs));
    y->is_inexact = false;
    return depending(y, BY_STAIRS, x, 0);
}

size_t count_up_to(const double *knots, size_t count, double x)
{
    size_t below = 0;
    while (below < count) {
        size_t middle = below + (count - below) / 2;
        if (knots[middle] <= x)
            below = middle + 1;
        else
            count = middle;
    }
    return below;
}

static double apply(enum opcode code, double x, double y)
{
    return scalar_to_double(FM_F64, scalar_apply(code, FM_F64, scalar_from_double(FM_F64, x),
                                                 scalar_from_double(FM_F64, y)));
}

double term_value(const struct term *term, const struct term *given, double x)
{
    if (term == given || !term->operands[0])
        return term == given ? x : term->number;
    double a = term_value(term->operands[0], given, x);
    if (term->kind == TERM_SELECT)
        return term_value(term->operands[a != 0 ? 1 : 2], given, x);
    double b = term->operands[1] ? term_value(term->operands[1], given, x) : 0;
    const struct stairs *stairs = term->stairs;
    switch (term->kind) {
    case TERM_ROUND:
        return (float)a;
    case TERM_LESS:
        return a < b;
    case TERM_SAME:
        return a == b || (isnan(a) && isnan(b));
    case TERM_STAIRS:
        return isnan(a) ? stairs->at_nan
                        : stairs->values[count_up_to(stairs->knots, stairs->n_knots, a)];
    default:
        return apply(term->code, a, b);
    }
}
