/* The entry: cuts the rows into blocks, and gives each to the kernel that suits its size. */
#include "variants/forest/kernels.h"
#include "variants/forest/transform_kind.h"

/* The packer replaces these with what its forest needs. */
__attribute__((weak)) const uint32_t forest_abilities = UINT32_MAX, forest_transforms = UINT32_MAX;

INLINE void score_row(const struct block *block, size_t row)
{
    if (can(block->tables, CAN_REACH))
        reach_row(block, row);
    else if (HAS_BYTE_SHUFFLE && can(block->tables, CAN_SCAN))
        scan_row(block, row);
    else if (can(block->tables, CAN_WALK_ROW))
        walk_row(block, row);
}

/* The commonest call: one row and one output. Its time is that of adding the leaves one after
 * another. With no block to set up, the processor overlaps the additions of consecutive calls. */
INLINE double score_lone_row(struct block block, bool raw)
{
    double wide = *(const double *)table_at(block.tables, block.tables->initial);
    float narrow = (float)wide;
    bool in_float = sums_in_float(block.tables);
    block.totals = in_float ? (void *)&narrow : &wide;
    score_row(&block, 0);
    double total = in_float ? narrow : wide;
    return raw ? total : transform_lone_total(block.tables, total);
}

STEP static void score_blocks(const struct forest_tables *tables, const struct fm_rows *rows,
                              double *out, unsigned flags, void *scratch)
{
    for (size_t done = 0; done < rows->count; done += tables->block_rows) {
        struct block block = start_block(tables, rows, flags, scratch);
        block.totals = block.scratch + tables->scratch.totals;
        block.rows += (ptrdiff_t)done * block.row_bytes;
        block.count = at_most(rows->count - done, tables->block_rows);
        if (can(tables, CAN_DERIVE))
            derive_features(&block);
        size_t fewest = HAS_BYTE_SHUFFLE ? tables->min_mask_rows : tables->min_mask_rows_no_scan;
        bool by_masks = can(tables, CAN_MASK) && block.count >= fewest;
        bool in_columns = by_masks && !can(tables, CAN_VECTOR_LEAVES);
        block.row_step = in_columns ? 1 : outputs_of(tables);
        block.output_step = in_columns ? (block.count + ROW_PADDING - 1) & -ROW_PADDING : 1;
        block.leaf_ids = flags & FM_CALL_LEAF ? out : NULL;

        const double *margins = base_margin_of(rows, flags);
        margins = margins ? margins + done * outputs_of(tables) : NULL;
        start_totals(&block, margins);
        if (by_masks) {
            mask_block(&block);
        } else {
            PLAIN_LOOP
            for (size_t row = 0; row < block.count; row++) {
                score_row(&block, row);
            }
        }
        double *end = block.leaf_ids ? out + block.count * tables->n_trees
                                     : finish_totals(&block, margins, flags & FM_CALL_RAW, out);
        if (can(tables, CAN_DERIVE))
            void_invalid_rows(&block, out, end);
        out = end;
    }
}

INLINE void check_rows(const struct forest_tables *tables, const struct fm_rows *rows, double *out,
                       unsigned flags)
{
    bool gives_class = tables->transform == TRANSFORM_ARGMAX && !(flags & FM_CALL_RAW);
    size_t width = flags & FM_CALL_LEAF ? tables->n_trees : gives_class ? 1 : outputs_of(tables);
    struct block block = start_block(tables, rows, flags, NULL);
    for (size_t done = 0; done < rows->count; done += BLOCK_ROWS) {
        block.rows = (const char *)rows->values + (ptrdiff_t)done * block.row_bytes;
        block.count = at_most(rows->count - done, BLOCK_ROWS);
        check_domains(&block, out + done * width, width);
    }
}

void fm_forest_predict(const void *data, const struct fm_rows *rows, double *out, unsigned flags,
                       void *scratch)
{
    if (can(data, CAN_SCORE_LONE_ROWS) && rows->count == 1 &&
        !(flags & (FM_CALL_LEAF | FM_CALL_BASE_MARGIN)))
        *out = score_lone_row(start_block(data, rows, flags, scratch), flags & FM_CALL_RAW);
    else
        score_blocks(data, rows, out, flags, scratch);
    if (can(data, CAN_CHECK_ROWS))
        check_rows(data, rows, out, flags);
}
