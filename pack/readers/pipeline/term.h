/* A pipeline as formulas. A term is one number for each row: a raw column, or what steps make of
 * other terms. fold.h moves a forest's splits back through them, and emit.h computes the rest. */
#ifndef PACK_READERS_PIPELINE_TERM_H
#define PACK_READERS_PIPELINE_TERM_H

#include <setjmp.h>

#include "pack/forest/forest.h"
#include "pack/tensor/ir.h"

/* Any function here may refuse: it then fills `error` and jumps to `escape`. */
struct maker {
    struct arena *arena;
    struct error *error;
    const char *place; /* of the step that is being read, for messages */
    size_t n_terms;
    jmp_buf escape;
};

_Noreturn void give_up(struct maker *m, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Gives up with the error that another function has filled in, unless `ok`. */
void insist(struct maker *m, bool ok);
void *must_have(struct maker *m, void *memory);
#define NEW(m, count, type) ((type *)must_have(m, arena_array((m)->arena, count, sizeof(type))))

enum term_kind {
    TERM_CONSTANT,
    TERM_OUTPUT, /* of a block */
    TERM_UNARY,
    TERM_BINARY,
    TERM_ROUND,  /* to float */
    TERM_LESS,   /* 1 or 0 */
    TERM_SAME,   /* 1 or 0; NaN is the same as NaN */
    TERM_SELECT, /* the second operand where the first is not 0, else the third */
    TERM_STAIRS,
};

/* How a term follows from its `base` alone, which is what lets a split move through it. */
enum dependence {
    ON_SEVERAL,  /* it has no base */
    MONOTONE,    /* from `point` upwards; below that it is NaN */
    EVEN,        /* monotone in the base's magnitude */
    REPLACES,    /* the base itself, except at `point` */
    SINGLES_OUT, /* one value at `point`, and another elsewhere */
    BY_STAIRS,
};

/* x gives values[the number of knots that are at most x]. */
struct stairs {
    size_t n_knots;
    const double *knots, *values;
    double at_nan;
    struct stair *by_value; /* fold.c sorts them when it first needs to */
};

struct term {
    enum term_kind kind;
    enum opcode code;
    struct term *operands[3];
    double number;
    struct block *block;
    size_t index; /* among the block's outputs */
    struct stairs *stairs;

    enum dependence dependence;
    struct term *base;
    double point;
    size_t n_codes; /* not 0 if its values are the whole numbers below this */
    int depth;
    bool is_inexact;      /* NumPy's last bits may differ, as they do between processors */
    bool is_rough;        /* those of a float, which are enough to change a branch */
    bool fills_nan_alone; /* it comes from an imputer that passes None on */

    /* The notes of later passes. */
    struct number_set *domain; /* the values for which the library does not raise; NULL for all */
    bool is_traced;
    size_t slot;
    struct value *home;
};

struct terms {
    size_t count, capacity;
    struct term **at;
};

/* A row of weights for each value of a code: what one-hot columns before a layer amount to. */
struct embedding {
    struct term *code;
    double *weights;
};

/* What computes several terms at once. */
struct block {
    enum { BLOCK_ROWS, BLOCK_LAYER, BLOCK_FOREST } kind;
    struct terms inputs;
    size_t n_outputs;
    const struct forest *forest;
    double *weights, *bias; /* a row of weights for each input */
    size_t n_embeddings;
    struct embedding *embeddings;
    bool is_traced;
    struct value *value;
};

void push_term(struct maker *m, struct terms *terms, struct term *term);
void push_terms(struct maker *m, struct terms *terms, struct terms more);
struct terms block_outputs(struct maker *m, struct block *block);

struct term *constant(struct maker *m, double number);
struct term *unary(struct maker *m, enum opcode code, struct term *x);
struct term *binary(struct maker *m, enum opcode code, struct term *x, struct term *y);
struct term *with_number(struct maker *m, enum opcode code, struct term *x, double y);
struct term *clipped(struct maker *m, struct term *x, double low, double high);
struct term *as_float(struct maker *m, struct term *x);
struct term *is_less(struct maker *m, struct term *x, struct term *y);
struct term *is_same(struct maker *m, struct term *x, struct term *y);
struct term *is_number(struct maker *m, struct term *x, double number);
struct term *chosen(struct maker *m, struct term *condition, struct term *x, struct term *y);
struct term *replaced(struct maker *m, struct term *x, double from, double to);
struct term *on_stairs(struct maker *m, struct term *x, struct stairs stairs);
/* Declares that `result`, a new term, depends on nothing but `base`. */
struct term *depending(struct term *result, enum dependence how, struct term *base, double point);

/* The value of a term where `given`, on which alone it depends, is x. */
double term_value(const struct term *term, const struct term *given, double x);
/* How many of the ascending knots are at most x. */
size_t count_up_to(const double *knots, size_t count, double x);

#endif
