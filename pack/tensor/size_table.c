/* The table of all codes, with what follows from each form: its values, bounds and text. */
#include "pack/tensor/size_table.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

/* A code is SIZE_INVALID, its position, and a mark in the middle of the low bits, so that adding a
 * small number to it gives no other code. */
enum { CAPACITY = 1 << 14, POSITION_SHIFT = 22, MARK = 1 << 21 };
enum { MAX_PARTS = 4096 };     /* of a form written out in full, which bounds every recursion */
enum { MAX_TRIALS = 1 << 21 }; /* parts evaluated to find exact bounds: some milliseconds */
enum { TYPICAL_SYMBOL = 64 };
#define NO_PERIOD (2 * SIZE_OPEN)
#define HUGE_SIZE 0x1p60 /* bounds stop here */

static struct entry {
    struct size_form form;
    int64_t code; /* its own, or that of an earlier form with the same values */
    int64_t least, most, typical, parts;
    unsigned slots; /* the symbols in it */
    /* It is linear in a symbol that goes in steps of this. n - 8 * floordiv(n, 8) has 8. */
    int64_t periods[SIZE_MAX_SYMBOLS];
    bool open;
    int64_t bounds[SIZE_MAX_SYMBOLS][2]; /* of its symbols */
} *table[CAPACITY];

static const struct entry *entry_of(int64_t size)
{
    int64_t position = (size ^ SIZE_INVALID) >> POSITION_SHIFT;
    return size_varies(size) && size % (2 * MARK) == MARK && position < CAPACITY ? table[position]
                                                                                 : NULL;
}

const struct size_form *size_form(int64_t size)
{
    return entry_of(size) ? &entry_of(size)->form : NULL;
}

bool size_is_valid(int64_t size)
{
    return !size_varies(size) || entry_of(size);
}

unsigned size_slots(int64_t size)
{
    return entry_of(size) ? entry_of(size)->slots : 0;
}

bool size_is_open(int64_t size)
{
    return entry_of(size) && entry_of(size)->open;
}

int64_t size_least(int64_t size)
{
    return entry_of(size) ? entry_of(size)->least : size_varies(size) ? -(int64_t)HUGE_SIZE : size;
}

int64_t size_most(int64_t size)
{
    return entry_of(size) ? entry_of(size)->most : size;
}

int64_t size_typical(int64_t size)
{
    return entry_of(size) ? entry_of(size)->typical : size;
}

int64_t floor_quotient(int64_t a, int64_t b)
{
    return b < 1 ? 0 : a / b - (a % b < 0);
}

static int64_t form_value(const struct size_form *form, const int64_t *symbols)
{
    if (form->kind == SIZE_SYMBOL)
        return symbols[form->slot];
    if (form->kind != SIZE_SUM) {
        int64_t a = size_value(form->operands[0], symbols);
        int64_t b = size_value(form->operands[1], symbols);
        return form->kind == SIZE_QUOTIENT ? floor_quotient(a, b) : a < b ? a : b;
    }
    uint64_t sum = 0;
    for (const struct size_term *term = form->terms; term < form->terms + form->n_terms; term++) {
        uint64_t product = (uint64_t)term->coefficient;
        for (int i = 0; i < SIZE_MAX_FACTORS && term->factors[i]; i++)
            product *= (uint64_t)size_value(term->factors[i], symbols);
        sum += product;
    }
    return (int64_t)sum;
}

int64_t size_value(int64_t size, const int64_t *symbols)
{
    return entry_of(size) ? form_value(size_form(size), symbols) : size;
}

/* A long double holds any int64_t exactly, and cannot overflow here. */
struct interval {
    long double low, high;
};

static struct interval interval_of(int64_t size)
{
    return (struct interval){size_least(size), size_most(size)};
}

static struct interval hull(long double a, long double b, long double c, long double d)
{
    return (struct interval){fminl(fminl(a, b), fminl(c, d)), fmaxl(fmaxl(a, b), fmaxl(c, d))};
}

static struct interval form_interval(const struct size_form *form)
{
    struct interval a = interval_of(form->operands[0]), b = interval_of(form->operands[1]);
    if (form->kind == SIZE_SYMBOL)
        return (struct interval){a.low, b.low};
    if (form->kind == SIZE_MINIMUM)
        return (struct interval){fminl(a.low, b.low), fminl(a.high, b.high)};
    if (form->kind == SIZE_QUOTIENT)
        return hull(floorl(a.low / b.low), floorl(a.low / b.high), floorl(a.high / b.low),
                    floorl(a.high / b.high));
    struct interval sum = {0, 0};
    for (const struct size_term *term = form->terms; term < form->terms + form->n_terms; term++) {
        a = (struct interval){term->coefficient, term->coefficient};
        for (int i = 0; i < SIZE_MAX_FACTORS && term->factors[i]; i++) {
            b = interval_of(term->factors[i]);
            a = hull(a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high);
        }
        sum = (struct interval){sum.low + a.low, sum.high + a.high};
    }
    return sum;
}

static int64_t period_times(int64_t period, int64_t factor)
{
    return factor < 1 || period > NO_PERIOD / factor ? NO_PERIOD : period * factor;
}

static int64_t common_period(int64_t a, int64_t b)
{
    return a % b == 0 ? a : b % a == 0 ? b : period_times(a, b);
}

/* The entry is not linear in the symbols of `curved`, and divides the part by `divisor`. */
static void take_part(struct entry *entry, int64_t size, unsigned curved, int64_t divisor)
{
    const struct entry *part = entry_of(size);
    if (!part)
        return;
    entry->slots |= part->slots;
    entry->open |= part->open;
    entry->parts += part->parts;
    for (int slot = 0; slot < SIZE_MAX_SYMBOLS; slot++) {
        if (!(part->slots >> slot & 1))
            continue;
        memcpy(entry->bounds[slot], part->bounds[slot], sizeof *entry->bounds);
        int64_t period =
            curved >> slot & 1 ? NO_PERIOD : period_times(part->periods[slot], divisor);
        entry->periods[slot] = common_period(entry->periods[slot], period);
    }
}

static void take_parts(struct entry *entry)
{
    const struct size_form *form = &entry->form;
    entry->parts = 1;
    for (int slot = 0; slot < SIZE_MAX_SYMBOLS; slot++)
        entry->periods[slot] = 1;
    if (form->kind == SIZE_SYMBOL) {
        entry->slots = 1U << form->slot;
        entry->open = form->operands[1] == SIZE_OPEN;
        memcpy(entry->bounds[form->slot], form->operands, sizeof form->operands);
    }
    bool by_number = form->kind == SIZE_QUOTIENT && !size_varies(form->operands[1]);
    for (int i = 0; i < 2; i++)
        take_part(entry, form->operands[i], by_number ? 0 : ~0U, by_number ? form->operands[1] : 1);
    for (const struct size_term *term = form->terms; term < form->terms + form->n_terms; term++)
        for (unsigned i = 0, seen = 0; i < SIZE_MAX_FACTORS; seen |= size_slots(term->factors[i++]))
            take_part(entry, term->factors[i], seen, 1);
}

/* An extreme lies within a period of a symbol's ends, so this many values between are skipped. */
static int64_t skipped_values(const struct entry *entry, int slot)
{
    int64_t count = entry->bounds[slot][1] - entry->bounds[slot][0] + 1;
    return count > 2 * entry->periods[slot] ? count - 2 * entry->periods[slot] : 0;
}

static void try_values(struct entry *entry, int64_t *symbols, int slot)
{
    if (!(entry->slots >> slot)) {
        int64_t value = form_value(&entry->form, symbols);
        entry->least = value < entry->least ? value : entry->least;
        entry->most = value > entry->most ? value : entry->most;
        return;
    }
    const int64_t *bounds = entry->bounds[slot];
    for (symbols[slot] = bounds[0]; symbols[slot] <= bounds[1]; symbols[slot]++) {
        if (symbols[slot] - bounds[0] == entry->periods[slot])
            symbols[slot] += skipped_values(entry, slot);
        try_values(entry, symbols, slot + 1);
    }
}

/* Intervals miss that n - 8 * floordiv(n, 8) is below 8, so values are tried if that is quick. */
static void find_bounds(struct entry *entry)
{
    struct interval range = form_interval(&entry->form);
    int64_t symbols[SIZE_MAX_SYMBOLS];
    double trials = (double)entry->parts;
    for (int slot = 0; slot < SIZE_MAX_SYMBOLS; slot++) {
        const int64_t *bounds = entry->bounds[slot];
        int64_t count = bounds[1] - bounds[0] + 1 - skipped_values(entry, slot);
        trials *= (double)count;
        symbols[slot] = size_clamp(TYPICAL_SYMBOL, bounds[0], bounds[1]);
    }
    entry->typical = form_value(&entry->form, symbols);
    entry->least = (int64_t)fmaxl(fminl(range.low, HUGE_SIZE - 1), -HUGE_SIZE);
    entry->most = (int64_t)fminl(fmaxl(range.high, 1 - HUGE_SIZE), HUGE_SIZE);
    if (trials > MAX_TRIALS || range.low <= -HUGE_SIZE || range.high >= HUGE_SIZE)
        return;
    entry->least = entry->most = entry->typical;
    try_values(entry, symbols, 0);
}

static bool has_quotient(const struct entry *entry)
{
    for (int slot = 0; slot < SIZE_MAX_SYMBOLS; slot++)
        if (entry->periods[slot] > 1 && entry->periods[slot] < NO_PERIOD)
            return true;
    return false;
}

static bool same_values(const struct entry *a, const struct entry *b)
{
    if (a->slots != b->slots || a->least != b->least || a->most != b->most ||
        a->typical != b->typical || memcmp(a->bounds, b->bounds, sizeof a->bounds) != 0)
        return false;
    struct entry difference = {{SIZE_SUM, .n_terms = 2, .terms = {{1, {a->code}}, {-1, {b->code}}}},
                               .code = 0};
    take_parts(&difference);
    find_bounds(&difference);
    return difference.least == 0 && difference.most == 0;
}

/* Quotients have no one normal form: JAX and we write a strided window's length differently. */
static void share_code(struct entry *entry)
{
    if (entry->open || entry->least == entry->most || !has_quotient(entry))
        return;
    for (size_t i = 0; i < CAPACITY; i++) {
        if (table[i] && table[i] != entry && same_values(entry, table[i])) {
            entry->code = table[i]->code;
            return;
        }
    }
}

int64_t size_intern(const struct size_form *form)
{
    static int64_t count;
    uint64_t position = XXH3_64bits(form, sizeof *form) % CAPACITY;
    while (table[position] && memcmp(&table[position]->form, form, sizeof *form) != 0)
        position = (position + 1) % CAPACITY;
    if (!table[position]) {
        struct entry entry = {*form,
                              .code = SIZE_INVALID | (int64_t)position << POSITION_SHIFT | MARK};
        take_parts(&entry);
        if (entry.parts > MAX_PARTS || count + 1 == CAPACITY ||
            !(table[position] = malloc(sizeof entry)))
            return SIZE_INVALID;
        count++;
        find_bounds(&entry);
        *table[position] = entry;
        share_code(table[position]);
    }
    if (table[position]->least == table[position]->most)
        return table[position]->least;
    return table[position]->code;
}

static void append(struct size_text *out, const char *before, const char *text)
{
    size_t used = strlen(out->text);
    snprintf(out->text + used, sizeof out->text - used, "%s%s", before, text);
}

static void append_term(struct size_text *out, const struct size_term *term)
{
    bool bare = llabs(term->coefficient) == 1 && term->factors[0], first = !*out->text;
    append(out, term->coefficient < 0 ? (first ? "-" : " - ") : (first ? "" : " + "),
           bare ? "" : size_text(llabs(term->coefficient)).text);
    for (int i = 0; i < SIZE_MAX_FACTORS && term->factors[i]; i++)
        append(out, i == 0 && bare ? "" : "*", size_text(term->factors[i]).text);
}

struct size_text size_text(int64_t size)
{
    struct size_text out = {""};
    const struct size_form *form = size_form(size);
    if (!size_varies(size)) {
        snprintf(out.text, sizeof out.text, "%" PRId64, size);
    } else if (!form || form->kind == SIZE_SYMBOL) {
        append(&out, "", form ? form->name : "?");
    } else if (form->kind == SIZE_SUM) {
        for (int64_t i = 0; i < form->n_terms; i++)
            append_term(&out, &form->terms[i]);
    } else {
        append(&out, form->kind == SIZE_MINIMUM ? "min(" : "floordiv(",
               size_text(form->operands[0]).text);
        append(&out, ", ", size_text(form->operands[1]).text);
        append(&out, ")", "");
    }
    return out;
}
