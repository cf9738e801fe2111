/* Proves that a graph treats the rows of its batch one by one, and changes their number. */
#ifndef PACK_TENSOR_PASSES_ROWS_H
#define PACK_TENSOR_PASSES_ROWS_H

#include "pack/base/arena.h"
#include "pack/tensor/ir.h"

/* Where a value has the batch: along `axis`, each row takes `run` consecutive positions. */
struct row_axis {
    struct value *value; /* NULL if it has no rows */
    int axis;
    int64_t run;   /* 0 if any would do, because it is only broadcast along the axis */
    int64_t share; /* of the axis, for each row */
};

struct rows {
    /* The batch's symbol. Or a plain number: then the rows are the leading axis of every input, and
     * may meet constants that differ from row to row. */
    int64_t count;
    struct row_axis *axes; /* by value id; the caller provides it, zeroed */
    size_t n_values;
    const char *place, *cause; /* of a failure; the place may be NULL */
    int64_t budget;
};

bool find_rows(const struct graph *graph, struct rows *rows);
/* Rewrites the shapes of the graph's values. */
void resize_rows(const struct rows *rows, int64_t count);

#endif
