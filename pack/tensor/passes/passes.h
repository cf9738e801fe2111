/* Passes over a finished graph. Those that return bool fail only when memory runs out. */
#ifndef PACK_TENSOR_PASSES_PASSES_H
#define PACK_TENSOR_PASSES_PASSES_H

#include "pack/base/arena.h"
#include "pack/tensor/ir.h"

/* Folds constants, merges equal ops, and takes what never changes out of a loop's state. */
bool simplify(struct graph *graph, struct arena *arena);
bool remove_dead_ops(struct graph *graph, struct arena *arena);
/* Drops the work on positions that nothing reads. The graph must have no dead ops. */
bool narrow(struct graph *graph, struct arena *arena);

#endif
