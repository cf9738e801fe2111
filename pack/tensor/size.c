/* Arithmetic on sizes. Each result is brought to one normal form, so that equal ones share a code.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pack/tensor/size_table.h"

#define MAX_COEFFICIENT (INT64_C(1) << 60)

int64_t size_symbol(int slot, const char *name, int64_t least, int64_t most)
{
    struct size_form form = {SIZE_SYMBOL, slot, .operands = {least, most}};
    snprintf(form.name, sizeof form.name, "%s", name);
    return slot < SIZE_MAX_SYMBOLS ? size_intern(&form) : SIZE_INVALID;
}

/* Any size as a sum. A negative count of terms marks one that is invalid. */
static struct size_form sum_of(int64_t size)
{
    const struct size_form *form = size_form(size);
    if (form && form->kind == SIZE_SUM)
        return *form;
    struct size_form sum = {SIZE_SUM, .n_terms = size_is_valid(size) ? size != 0 : -1};
    sum.terms[0] = (struct size_term){form ? 1 : size, {form ? size : 0}};
    return sum;
}

static int degree(const struct size_term *term)
{
    int count = 0;
    while (count < SIZE_MAX_FACTORS && term->factors[count])
        count++;
    return count;
}

/* Higher degrees come first. Multiplying two terms by a third keeps their order. */
static int compare_terms(const struct size_term *a, const struct size_term *b)
{
    if (degree(a) != degree(b))
        return degree(b) - degree(a);
    for (int i = 0; i < SIZE_MAX_FACTORS; i++)
        if (a->factors[i] != b->factors[i])
            return a->factors[i] < b->factors[i] ? -1 : 1;
    return 0;
}

static void add_term(struct size_form *sum, struct size_term term)
{
    int64_t at = 0;
    while (at < sum->n_terms && compare_terms(&sum->terms[at], &term) < 0)
        at++;
    struct size_term *place = sum->terms + at;
    bool fits = sum->n_terms >= 0;
    if (at < sum->n_terms && compare_terms(place, &term) == 0) {
        fits = !__builtin_add_overflow(term.coefficient, place->coefficient, &term.coefficient);
        memmove(place, place + 1, (size_t)(--sum->n_terms - at) * sizeof term);
        sum->terms[sum->n_terms] = (struct size_term){0};
    }
    if (!fits || sum->n_terms == SIZE_MAX_TERMS || term.coefficient > MAX_COEFFICIENT ||
        term.coefficient < -MAX_COEFFICIENT) {
        sum->n_terms = -1;
    } else if (term.coefficient) {
        memmove(place + 1, place, (size_t)(sum->n_terms++ - at) * sizeof term);
        *place = term;
    }
}

/* sum += term * other */
static void add_product(struct size_form *sum, const struct size_term *term,
                        const struct size_form *other)
{
    sum->n_terms = other->n_terms < 0 ? -1 : sum->n_terms;
    for (int64_t k = 0; k < other->n_terms; k++) {
        struct size_term product = other->terms[k];
        if (degree(term) + degree(&product) > SIZE_MAX_FACTORS ||
            __builtin_mul_overflow(product.coefficient, term->coefficient, &product.coefficient)) {
            sum->n_terms = -1;
            return;
        }
        for (int i = 0; i < degree(term); i++) {
            int at = degree(&product);
            for (; at > 0 && product.factors[at - 1] > term->factors[i]; at--)
                product.factors[at] = product.factors[at - 1];
            product.factors[at] = term->factors[i];
        }
        add_term(sum, product);
    }
}

static int64_t code_of(const struct size_form *sum)
{
    const struct size_term *first = sum->terms;
    if (sum->n_terms <= 0)
        return sum->n_terms < 0 ? SIZE_INVALID : 0;
    if (degree(first) == 0)
        return first->coefficient;
    bool bare = sum->n_terms == 1 && first->coefficient == 1 && degree(first) == 1;
    return bare ? first->factors[0] : size_intern(sum);
}

static bool both_plain(int64_t a, int64_t b)
{
    return !size_varies(a) && !size_varies(b);
}

static int64_t add_multiple(int64_t a, int64_t factor, int64_t b)
{
    if (both_plain(a, b))
        return (int64_t)((uint64_t)a + (uint64_t)factor * (uint64_t)b);
    struct size_form sum = sum_of(a), other = sum_of(b);
    add_product(&sum, &(struct size_term){.coefficient = factor}, &other);
    return code_of(&sum);
}

int64_t size_add(int64_t a, int64_t b)
{
    return add_multiple(a, 1, b);
}

int64_t size_subtract(int64_t a, int64_t b)
{
    return add_multiple(a, -1, b);
}

int64_t size_multiply(int64_t a, int64_t b)
{
    if (both_plain(a, b))
        return add_multiple(0, a, b);
    struct size_form left = sum_of(a), right = sum_of(b), product = sum_of(0);
    for (int64_t i = 0; i < left.n_terms; i++)
        add_product(&product, &left.terms[i], &right);
    return left.n_terms < 0 ? SIZE_INVALID : code_of(&product);
}

static bool divide_term(struct size_term *term, const struct size_term *divisor)
{
    if (term->coefficient % divisor->coefficient != 0)
        return false;
    term->coefficient /= divisor->coefficient;
    for (int i = 0; i < degree(divisor); i++) {
        int at = 0;
        while (at < SIZE_MAX_FACTORS && term->factors[at] != divisor->factors[i])
            at++;
        if (at == SIZE_MAX_FACTORS)
            return false;
        for (; at < SIZE_MAX_FACTORS; at++)
            term->factors[at] = at + 1 < SIZE_MAX_FACTORS ? term->factors[at + 1] : 0;
    }
    return true;
}

/* Long division: a = quotient * b + *rest. */
static int64_t long_divide(int64_t a, int64_t b, int64_t *rest)
{
    struct size_form left = sum_of(a), divisor = sum_of(b), quotient = sum_of(0);
    for (int64_t at = 0; at < left.n_terms && divisor.n_terms > 0 && quotient.n_terms >= 0;) {
        struct size_term term = left.terms[at];
        if (!divide_term(&term, divisor.terms)) {
            at++;
            continue;
        }
        add_term(&quotient, term);
        term.coefficient = -term.coefficient;
        add_product(&left, &term, &divisor);
    }
    *rest = code_of(&left);
    return code_of(&quotient);
}

bool size_divides(int64_t divisor, int64_t size)
{
    if (both_plain(divisor, size))
        return divisor > 0 && size % divisor == 0;
    int64_t rest;
    return size_is_valid(long_divide(size, divisor, &rest)) && rest == 0;
}

static int64_t combined(enum size_kind kind, int64_t a, int64_t b)
{
    struct size_form form = {kind, .operands = {a, b}};
    return size_is_valid(a) && size_is_valid(b) ? size_intern(&form) : SIZE_INVALID;
}

int64_t size_divide(int64_t a, int64_t b)
{
    if (both_plain(a, b))
        return floor_quotient(a, b);
    int64_t rest, quotient = long_divide(a, b, &rest);
    if (rest == 0)
        return quotient;
    if (size_least(b) < 1)
        return SIZE_INVALID;
    return size_add(quotient, both_plain(rest, b) ? floor_quotient(rest, b)
                                                  : combined(SIZE_QUOTIENT, rest, b));
}

int64_t size_divide_up(int64_t a, int64_t b)
{
    return size_divide(size_add(a, size_subtract(b, 1)), b);
}

int64_t size_remainder(int64_t a, int64_t b)
{
    return size_subtract(a, size_multiply(size_divide(a, b), b));
}

/* Bounds alone miss this, if there are too many values to try. */
static bool is_minimum_with(int64_t size, int64_t other)
{
    const struct size_form *form = size_form(size);
    return form && form->kind == SIZE_MINIMUM &&
           (form->operands[0] == other || form->operands[1] == other);
}

bool size_never_above(int64_t a, int64_t b)
{
    return size_is_valid(a) && size_is_valid(b) &&
           (size_most(a) <= size_least(b) || is_minimum_with(a, b) ||
            (size_varies(a) && size_varies(b) && size_least(size_subtract(b, a)) >= 0));
}

int64_t size_min(int64_t a, int64_t b)
{
    if (size_never_above(a, b))
        return a;
    return size_never_above(b, a) ? b : combined(SIZE_MINIMUM, a > b ? a : b, a > b ? b : a);
}

int64_t size_max(int64_t a, int64_t b)
{
    int64_t least = size_min(a, b);
    return least == a ? b : least == b ? a : size_subtract(size_add(a, b), least);
}

int64_t size_clamp(int64_t size, int64_t low, int64_t high)
{
    return size_min(size_max(size, low), high);
}

/* A quotient by more than the difference can be is -1 below zero, and 0 from there on. */
int64_t size_at_least(int64_t a, int64_t b)
{
    if (size_never_above(b, a))
        return 1;
    if (size_most(a) < size_least(b))
        return 0;
    int64_t excess = size_subtract(a, b);
    int64_t beyond = size_max(size_most(excess), -size_least(excess)) + 1;
    return size_add(combined(SIZE_QUOTIENT, excess, beyond), 1);
}

bool size_split(int64_t size, int64_t symbol, int64_t *factor, int64_t *rest)
{
    *factor = long_divide(size, symbol, rest);
    return *factor != 0 && size_is_valid(*factor) && size_is_valid(*rest) &&
           !((size_slots(*factor) | size_slots(*rest)) & size_slots(symbol));
}
