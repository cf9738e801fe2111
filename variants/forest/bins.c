/* Bins columns of rows: vectors find the buckets, and a step or two of search finishes. */
#include "variants/forest/kernels.h"

enum { LANES = NATIVE_BYTES / 4, TILE_ROWS = 64 };
typedef VECTOR(double, LANES) doubles;
typedef VECTOR(float, LANES) floats;
typedef VECTOR(int64_t, LANES) longs;
typedef VECTOR(int32_t, LANES) ints;
typedef VECTOR(uint16_t, LANES) shorts;

#define BUCKET_LANES LANES
#include "variants/forest/buckets_template.h"

typedef VECTOR(uint16_t, 16) sixteen_bins;

struct tile {
    uint64_t ordered[TILE_ROWS];
    uint32_t buckets[TILE_ROWS];
};

/* Finds buckets and ordered_bits(). NaN gets a bucket of its own and is below every cut. */
INLINE void place_values(const struct binner *binner, doubles x, struct tile *tile, size_t row)
{
    floats floor = (floats){0} + binner->floor, ceiling = (floats){0} + binner->ceiling;
    ints shift = (ints){0} + (int32_t)binner->shift,
         nan_bucket = (ints){0} + (int32_t)binner->nan_bucket;
    *(ints *)&tile->buckets[row] =
        find_buckets(x - binner->origin, floor, ceiling, &shift, &nan_bucket);
    *(longs *)&tile->ordered[row] = (((longs)x | INT64_MIN) ^ (x < 0)) & ~NAN_LANES(x);
}

INLINE doubles load_column(const char *column, ptrdiff_t row_bytes, bool is_float)
{
    floats narrow;
    doubles wide;
    UNROLLED
    for (int lane = 0; lane < LANES; lane++) {
        if (is_float)
            narrow[lane] = *(const float *)(column + lane * row_bytes);
        else
            wide[lane] = *(const double *)(column + lane * row_bytes);
    }
    return is_float ? __builtin_convertvector(narrow, doubles) : wide;
}

INLINE void place_tile(const struct binner *binner, const char *column, ptrdiff_t row_bytes,
                       bool is_float, size_t count, struct tile *tile)
{
    PLAIN_LOOP
    for (size_t row = 0; row < count; row += LANES)
        place_values(binner, load_column(column + (ptrdiff_t)row * row_bytes, row_bytes, is_float),
                     tile, row);
}

INLINE void compare_tile(const struct forest_tables *tables, const struct binner *binner,
                         const char *column, ptrdiff_t row_bytes, bool is_float, size_t count,
                         uint16_t *bins)
{
    const double *cuts = table_at(tables, binner->few_cuts);
    int64_t nan_bin = ((const uint16_t *)table_at(tables, binner->starts))[binner->nan_bucket];
    PLAIN_LOOP
    for (size_t row = 0; row < count; row += LANES) {
        doubles x = load_column(column + (ptrdiff_t)row * row_bytes, row_bytes, is_float);
        longs bin = NAN_LANES(x) & nan_bin;
        PLAIN_LOOP
        for (size_t i = 0; i + 1 < binner->n_bins; i++)
            bin -= x > cuts[i];
        *(shorts *)&bins[row] = __builtin_convertvector(bin, shorts);
    }
}

INLINE void search_tile(const struct forest_tables *tables, const struct binner *binner,
                        size_t first_step, const struct tile *tile, size_t count,
                        uint16_t *restrict bins)
{
    const uint16_t *starts = table_at(tables, binner->starts);
    const uint64_t *cuts = table_at(tables, binner->cuts);
    PLAIN_LOOP
    for (size_t row = 0; row < count; row += 4) {
        size_t bin[4];
        UNROLLED
        for (size_t i = 0; i < 4; i++)
            bin[i] = starts[tile->buckets[row + i]];
        for (size_t step = first_step; step; step /= 2) {
            UNROLLED
            for (size_t i = 0; i < 4; i++)
                bin[i] += step & -(size_t)(cuts[bin[i] + step - 1] < tile->ordered[row + i]);
        }
        UNROLLED
        for (size_t i = 0; i < 4; i++)
            bins[row + i] = (uint16_t)bin[i];
    }
}

static void bin_tile(const struct block *block, const struct binner *original, size_t first,
                     size_t count, uint16_t *bins)
{
    const struct binner binner = *original;
    const char *column = block->rows + (ptrdiff_t)first * block->row_bytes +
                         (ptrdiff_t)binner.feature * block->column_bytes;
    ptrdiff_t row_bytes = block->row_bytes;
    bool is_float = block->float_rows;
    double padded[LANES] = {0};
    if (count < LANES) {
        PLAIN_LOOP
        for (size_t row = 0; row < count; row++)
            padded[row] = read_value(column + (ptrdiff_t)row * row_bytes, is_float);
        column = (const char *)padded;
        row_bytes = sizeof *padded;
        is_float = false;
    }
    if (binner.few_cuts) {
        if (is_float)
            compare_tile(block->tables, &binner, column, row_bytes, true, count, bins);
        else
            compare_tile(block->tables, &binner, column, row_bytes, false, count, bins);
        return;
    }
    struct tile tile;
    if (is_float)
        place_tile(&binner, column, row_bytes, true, count, &tile);
    else
        place_tile(&binner, column, row_bytes, false, count, &tile);

    if (binner.first_step == 1)
        search_tile(block->tables, &binner, 1, &tile, count, bins);
    else if (binner.first_step == 2)
        search_tile(block->tables, &binner, 2, &tile, count, bins);
    else
        search_tile(block->tables, &binner, binner.first_step, &tile, count, bins);
}

/* The processor's own prefetcher loses track of rows that are read a few columns at a time. So each
 * binner of a group asks for its share of the next tile, which may be the next block's: some of the
 * rows where those are long, and its own column where the rows lie in columns. */
INLINE void prefetch_share(const struct block *block, const struct binner *group, size_t n_binners,
                           size_t tile, size_t member)
{
    enum { SHARE = TILE_ROWS / BINNER_GROUP, CACHE_LINE = 64 };
    bool in_columns = block->column_bytes >= CACHE_LINE;
    if (block->count < BLOCK_ROWS || (!in_columns && block->row_bytes < CACHE_LINE))
        return;
    ptrdiff_t feature = (ptrdiff_t)group[in_columns ? member : n_binners - 1].feature;
    uintptr_t row_bytes = (uintptr_t)block->row_bytes;
    uintptr_t first = (uintptr_t)(block->rows + feature * block->column_bytes) +
                      (tile + TILE_ROWS + (in_columns ? 0 : member * SHARE)) * row_bytes;
    uintptr_t step = in_columns ? TILE_ROWS / SHARE * row_bytes : row_bytes;
    UNROLLED
    for (size_t i = 0; i < SHARE; i++)
        __builtin_prefetch((const void *)(first + i * step));
}

void bin_columns(const struct block *block, const struct binner *binners, size_t n_binners,
                 uint16_t *bins)
{
    for (size_t i = 0; block->count % 16 && i < n_binners; i++)
        *(sixteen_bins *)&bins[i * BLOCK_ROWS + block->count / 16 * 16] = (sixteen_bins){0};
    for (size_t row = 0, count; row < block->count; row += count) {
        count = at_most(block->count - row, TILE_ROWS);
        if (count > LANES)
            count -= count % LANES;
        PLAIN_LOOP
        for (size_t i = 0; i < n_binners; i++) {
            prefetch_share(block, binners, n_binners, row, i);
            bin_tile(block, &binners[i], row, count, bins + i * BLOCK_ROWS + row);
        }
    }
}
