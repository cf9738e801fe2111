/* A plain interpreter of the IR. It folds constants, and is the reference for generated code. */
#ifndef PACK_TENSOR_EVALUATE_H
#define PACK_TENSOR_EVALUATE_H

#include "pack/base/arena.h"
#include "pack/tensor/ir.h"

/* Remembers what it has computed. Zero it, then set `arena`. */
struct evaluator {
    struct arena *arena;
    struct slot *slots; /* by value id */
    struct value **stack;
    size_t n_slots;
    int64_t budget;
};

/* The elements of `value`. NULL if they depend on a parameter, a symbol or a kernel library, or if
 * computing them takes more than about `budget` steps of one element each. */
const void *evaluate(struct evaluator *evaluator, const struct graph *graph, struct value *value,
                     int64_t budget);

#endif
