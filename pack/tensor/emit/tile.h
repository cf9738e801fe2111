/* What the loops round a tile tell the code inside it. */
#ifndef PACK_TENSOR_EMIT_TILE_H
#define PACK_TENSOR_EMIT_TILE_H

#include "pack/tensor/emit/emit.h"

enum { WIDENED_STEPS = 64 }; /* 4 KiB of stack */

/* An index that is a loop's counter, if there is one, plus a constant. */
struct position {
    LLVMValueRef counter;
    int64_t offset;
};

struct tile {
    struct emitter *e;
    const struct nest *nest;
    struct tiling tiling; /* with this tile's own extents */
    struct position at[NEST_MAX_AXES], inner[TENSOR_MAX_RANK];
    LLVMValueRef from, to; /* this thread's tiles along the shared axis */
    bool has_every_extent; /* an axis outside has a tile for each extent, so no other gets that */
    LLVMValueRef ahead;    /* a variable: the next address to prefetch */
    LLVMValueRef prefetch_step;
    LLVMValueRef widened; /* a variable, for WIDENED_STEPS of a soft product's narrow weights */

    /* For tile.c and soft_tile.c alone. */
    unsigned lanes;
    size_t n_cells;
    LLVMValueRef *carried; /* by cell, then by number */
    LLVMValueRef *known;   /* by expression, then by cell */
    LLVMValueRef *origins; /* by expression: its address or index without the constant part */
};

/* tile.c */
void emit_tile(struct tile tile);
LLVMValueRef cell_value(struct tile *t, const struct expr *expr, size_t cell);
void forget_cells(struct tile *t); /* once a position has changed */
LLVMValueRef lane_address(struct tile *t, const struct expr *load, size_t cell, unsigned lane);
int64_t lane_stride(const struct tile *t, const struct access *access);

/* soft_tile.c: the innermost loop. */
void emit_soft_products(struct tile *t);

#endif
