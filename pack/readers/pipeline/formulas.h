/* The formulas that several steps and models share. */
#ifndef PACK_READERS_PIPELINE_FORMULAS_H
#define PACK_READERS_PIPELINE_FORMULAS_H

#include "pack/readers/pipeline/term.h"

#define ROUGH_ADVICE                                                                               \
    "its answers hang on the last bits of a float32 function before it, which differ between "     \
    "processors. Fit on float64 columns"

struct terms one_term(struct maker *m, struct term *term);
struct terms each_unary(struct maker *m, enum opcode code, struct terms terms);
struct terms each_with(struct maker *m, enum opcode code, struct terms terms, double number);
/* `sums` may be empty. */
struct terms each_added(struct maker *m, struct terms sums, struct terms more);
/* OP_ADD, OP_MAX or OP_MIN of at least one term. */
struct term *total(struct maker *m, enum opcode code, struct terms terms);
struct term *first_largest(struct maker *m, struct terms terms); /* its position */
struct terms softmax_of(struct maker *m, struct terms scores);
struct terms both_classes(struct maker *m, struct term *second); /* 1 - p and p */
/* Each over their sum, or `if_zero` where that is 0. */
struct terms shares_of(struct maker *m, struct terms terms, double if_zero);

struct layer {
    size_t n_outputs;
    const double *weights, *bias; /* the bias may be NULL */
    bool is_by_output;            /* the weights have a row for each output, not for each input */
};

struct terms through_layer(struct maker *m, struct terms inputs, struct layer layer);

/* numpy.interp. `xs` ascend, and may repeat. */
struct term *interpolated(struct maker *m, struct term *x, size_t count, const double *xs,
                          const double *ys);
/* An inexact term that is all but equal to one of the ascending knots becomes that knot. In
 * training such a value was equal, since knots are values of the data, and its side must not hang
 * on bits that differ between processors. */
struct term *snapped(struct maker *m, struct term *x, size_t count, const double *knots);

#endif
