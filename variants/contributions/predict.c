/* The entry of a forest that has contributions: gives each block of rows to the kernel that suits
 * its size, and adds the bias. */
#include "variants/contributions/kernels.h"

/* Whole tiles, and the rest too if it repays a tile of its own. 0 if the row kernel is better. */
INLINE size_t rows_for_tiles(const struct contribution_tables *all, size_t n_left)
{
    size_t count = at_most(n_left, all->block_rows), rest = count % TILE_ROWS;
    return rest < all->fewest_tile_rows ? count - rest : count;
}

INLINE void add_biases(const struct block *block, const double *margins, double *out)
{
    const struct contribution_tables *all = contributions_of(block);
    const struct explained_output *outputs = table_at(block->tables, all->outputs);
    for (size_t row = 0; row < block->count; row++) {
        PLAIN_LOOP
        for (size_t k = 0; k < outputs_of(block->tables); k++, out += all->n_columns + 1)
            out[all->n_columns] = margins ? outputs[k].margin_bias + *margins++ : outputs[k].bias;
    }
}

STEP static void explain_blocks(const struct forest_tables *tables, const struct fm_rows *rows,
                                double *out, unsigned flags, void *scratch)
{
    struct block block = start_block(tables, rows, flags, scratch);
    const double *margins = base_margin_of(rows, flags);
    size_t width = contributions_width(&block);
    for (size_t done = 0; done < rows->count; done += block.count, out += block.count * width) {
        size_t n_tiled = rows_for_tiles(contributions_of(&block), rows->count - done);
        block.rows = (const char *)rows->values + (ptrdiff_t)done * block.row_bytes;
        block.count = n_tiled ? n_tiled : 1;
        __builtin_memset(out, 0, block.count * width * sizeof *out);
        if (n_tiled)
            explain_tiles(&block, out);
        else
            explain_row(&block, out);
        add_biases(&block, margins ? margins + done * outputs_of(tables) : NULL, out);
        if (can(tables, CAN_CHECK_ROWS))
            check_domains(&block, out, width);
    }
}

void fm_contributions_predict(const void *data, const struct fm_rows *rows, double *out,
                              unsigned flags, void *scratch)
{
    if (flags & FM_CALL_CONTRIBUTIONS)
        explain_blocks(data, rows, out, flags, scratch);
    else
        fm_forest_predict(data, rows, out, flags, scratch);
}
