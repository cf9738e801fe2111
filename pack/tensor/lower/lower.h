/* From a graph to a schedule: fusion, layouts, and a place for every buffer. */
#ifndef PACK_TENSOR_LOWER_LOWER_H
#define PACK_TENSOR_LOWER_LOWER_H

#include "pack/base/arena.h"
#include "pack/base/error.h"
#include "pack/tensor/evaluate.h"
#include "pack/tensor/schedule.h"

/* The constants of all of a program's schedules, each stored once. Zero it first. */
struct pool {
    struct evaluator evaluator; /* holds the weights that the lowering has widened */
    struct pool_entry *entries;
    int64_t size;
    struct planned_forest *forests;
};

/* The pool's contents, laid out in the arena. `data` is NULL if memory runs out. */
struct bytes pool_contents(const struct pool *pool, struct arena *arena);

/* `in_rows` says, by value id, which inputs and outputs lead with the batch of `rows` rows. It may
 * be NULL. The schedule of one row comes first, and settles the weights' layouts. */
bool lower_graph(const struct graph *graph, const bool *in_rows, int64_t rows, struct pool *pool,
                 struct arena *arena, struct schedule *schedule, struct error *error);

#endif
