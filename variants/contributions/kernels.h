/* What the two kernels for contributions share. They do the same operations in the same order, so a
 * row's bits do not depend on which one gets it. */
#ifndef VARIANTS_CONTRIBUTIONS_KERNELS_H
#define VARIANTS_CONTRIBUTIONS_KERNELS_H

#include "variants/contributions/layout.h"
#include "variants/forest/set_side.h"

enum { TILE_VECTORS = 4, TILE_LANES = NATIVE_BYTES / 8, TILE_ROWS = TILE_VECTORS * TILE_LANES };
typedef VECTOR(double, QUAD_POINTS) points;

INLINE const struct contribution_tables *contributions_of(const struct block *block)
{
    return table_at(block->tables, sizeof *block->tables);
}

/* Values in a row of the result. */
INLINE size_t contributions_width(const struct block *block)
{
    return outputs_of(block->tables) * (contributions_of(block)->n_columns + 1);
}

/* At each point: the chance that a split's feature is unknown, given that a row which has followed
 * that feature's edges so far gets here; and that chance's derivative. */
struct chance {
    points unknown, slope;
};

INLINE struct chance chance_at(const struct quad *quad, double earlier_share)
{
    points by_cover = *(const points *)quad->rest * earlier_share;
    points inverse = 1 / (by_cover + *(const points *)quad->t);
    return (struct chance){by_cover * inverse, inverse * inverse * -earlier_share};
}

predict_body fm_contributions_predict;

/* Each takes zeroed results, and leaves out the bias. The first is for a block of one row. */
STEP void explain_row(const struct block *block, double *out);
STEP void explain_tiles(const struct block *block, double *out);

#endif
