/* Finds the bins of one row, a few binners at a time. bins.c does the same for columns. */
#ifndef VARIANTS_FOREST_BINS_H
#define VARIANTS_FOREST_BINS_H

#include "variants/forest/kernels.h"

#define BUCKET_LANES ROW_BINNERS
#include "variants/forest/buckets_template.h"

INLINE void find_bins(const struct block *block, const struct row_binners *binners, const char *row,
                      size_t bins[ROW_BINNERS])
{
    const struct forest_tables *tables = block->tables;
    const char *places[ROW_BINNERS];
    double values[ROW_BINNERS];
    UNROLLED
    for (size_t i = 0; i < ROW_BINNERS; i++)
        places[i] = row + (ptrdiff_t)binners->feature[i] * block->column_bytes;
    if (block->float_rows) {
        UNROLLED
        for (size_t i = 0; i < ROW_BINNERS; i++)
            values[i] = read_value(places[i], true);
    } else {
        UNROLLED
        for (size_t i = 0; i < ROW_BINNERS; i++)
            values[i] = read_value(places[i], false);
    }

    bucket_doubles x = {values[0], values[1], values[2], values[3]};
    bucket_ints buckets = find_buckets(
        x - *(const bucket_doubles *)binners->origin, *(const bucket_floats *)binners->floor,
        *(const bucket_floats *)binners->ceiling, (const bucket_ints *)binners->shift,
        (const bucket_ints *)binners->nan_bucket);
    UNROLLED
    for (size_t i = 0; i < ROW_BINNERS; i++)
        bins[i] = ((const uint16_t *)table_at(tables, binners->starts[i]))[(uint32_t)buckets[i]];
    PLAIN_LOOP
    for (size_t step = binners->first_step; step > 1; step /= 2) {
        UNROLLED
        for (size_t i = 0; i < ROW_BINNERS; i++) {
            const double *cuts = table_at(tables, binners->cuts[i]);
            bins[i] += step * opaque(cuts[bins[i] + step - 1] < values[i]);
        }
    }
    UNROLLED
    for (size_t i = 0; i < ROW_BINNERS; i++)
        bins[i] += ((const double *)table_at(tables, binners->cuts[i]))[bins[i]] < values[i];
}

#endif
