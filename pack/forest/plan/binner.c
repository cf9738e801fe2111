/* Fits a binner's buckets to its cuts. A high floor spaces the buckets evenly, and a low one
 * logarithmically. Any fit gives right bins; a good one leaves the search a single step. */
#include <math.h>

#include "pack/forest/plan/planner.h"

#define BUCKET_LANES 1
#include "variants/forest/buckets_template.h"

/* These bound the search for a fit. To judge other values, compare the first_step that they reach
 * on real forests with the size of the tables and the time to pack. */
enum {
    MOST_BUCKET_BITS = 12, /* 4,096 buckets, whose starts take 8 KiB */
    SPARE_BUCKET_BITS = 3, /* from the fewest that give a bucket a cut, try up to 8 times as many */
    MARGIN_BITS = 4,       /* the buckets reach 1/16 of the span past the last cut */
    SKEW_STEP = 2,         /* octaves between the fits that are tried */
    FLOAT_FRACTION_BITS = 23,
};
/* A span within these keeps the floor and the ceiling normal, finite floats at any skew. */
#define LEAST_SPAN 0x1p-80
#define GREATEST_SPAN 0x1p100

/* x is not NaN. */
static uint32_t binner_bucket(const struct binner *binner, double x)
{
    bucket_doubles offset = {x - binner->origin};
    bucket_floats floor = {binner->floor}, ceiling = {binner->ceiling};
    bucket_ints shift = {(int32_t)binner->shift}, nan_bucket = {0};
    return (uint32_t)find_buckets(offset, floor, ceiling, &shift, &nan_bucket)[0];
}

static uint32_t last_bucket(const struct binner *binner)
{
    return binner_bucket(binner, INFINITY);
}

/* The search covers fewer than 2 * first_step cuts from a bucket's start. */
static uint32_t first_step(const struct binner *binner, const double *cuts, size_t n_cuts)
{
    uint32_t most = 0, same = 0, previous = 0;
    for (size_t i = 0; i < n_cuts; i++) {
        uint32_t bucket = binner_bucket(binner, cuts[i]);
        same = bucket == previous ? same + 1 : 1;
        most = same > most ? same : most;
        previous = bucket;
    }
    return most ? UINT32_C(1) << (31 - __builtin_clz(most)) : 0;
}

/* At most 2^bits buckets over [low, high] and a margin, the first of them `skew` octaves finer. */
static struct binner spread_buckets(double low, double high, int skew, int bits)
{
    double span = fmin(fmax(high - low, LEAST_SPAN), GREATEST_SPAN);
    double margin = ldexp(span, -skew - MARGIN_BITS);
    struct binner binner = {.origin = low - margin};
    span += margin + span / (1 << MARGIN_BITS);
    binner.floor = ldexpf(1, ilogb(span) + 1 - skew);
    binner.ceiling = binner.floor + (float)span;
    while (last_bucket(&binner) >> bits)
        binner.shift++;
    return binner;
}

static struct binner fit_buckets(const double *cuts, size_t n_cuts)
{
    struct binner best = {.floor = 1, .ceiling = 1};
    best.first_step = first_step(&best, cuts, n_cuts);
    int least_bits = n_cuts ? 64 - __builtin_clzll(n_cuts) : 0;
    least_bits = least_bits < MOST_BUCKET_BITS ? least_bits : MOST_BUCKET_BITS;
    for (int bits = least_bits; bits <= least_bits + SPARE_BUCKET_BITS && bits <= MOST_BUCKET_BITS;
         bits++) {
        /* The outermost cuts may be far out, as 1e300 is in a split on NaN alone. */
        for (size_t trim = 0; trim < 2 && 2 * trim < n_cuts; trim++) {
            double low = cuts[trim], high = cuts[n_cuts - 1 - trim];
            for (int skew = 0; skew < FLOAT_FRACTION_BITS && isfinite(low); skew += SKEW_STEP) {
                if (best.first_step <= 1)
                    return best;
                struct binner binner = spread_buckets(low, high, skew, bits);
                binner.first_step = first_step(&binner, cuts, n_cuts);
                if (binner.first_step < best.first_step)
                    best = binner;
            }
        }
    }
    return best;
}

/* All but the table of cuts. */
static struct binner plan_buckets(struct planner *planner, const struct binning *binning)
{
    struct binner binner = fit_buckets(binning->cuts, binning->n_cuts);
    binner.feature = binning->column;
    binner.n_bins =
        (uint32_t)(binning->nan_bin > binning->n_cuts ? binning->nan_bin : binning->n_cuts) + 1;
    binner.nan_bucket = last_bucket(&binner) + 1;

    struct buffer starts = {0};
    size_t below = 0;
    for (uint32_t bucket = 0; bucket < binner.nan_bucket; bucket++) {
        while (below < binning->n_cuts && binner_bucket(&binner, binning->cuts[below]) < bucket)
            below++;
        BUFFER_ADD(&starts, uint16_t, (uint16_t)below);
    }
    BUFFER_ADD(&starts, uint16_t, (uint16_t)binning->nan_bin);
    binner.starts = put_buffer(planner, &starts);
    return binner;
}

/* `count` cuts as doubles, the last ones infinite. */
static uint32_t put_cuts(struct planner *planner, const struct binning *binning, size_t count)
{
    struct buffer cuts = {0};
    for (size_t i = 0; i < count; i++)
        BUFFER_ADD(&cuts, double, i < binning->n_cuts ? binning->cuts[i] : INFINITY);
    return put_buffer(planner, &cuts);
}

struct binner plan_binner(struct planner *planner, const struct binning *binning)
{
    struct binner binner = plan_buckets(planner, binning);
    if (binner.n_bins <= MAX_FEW_CUTS + 1) {
        binner.few_cuts = put_cuts(planner, binning, binner.n_bins - 1);
        return binner;
    }
    struct buffer cuts = {0};
    for (size_t i = 0; i < binner.n_bins + 2 * (size_t)binner.first_step; i++)
        BUFFER_ADD(&cuts, uint64_t,
                   i < binning->n_cuts ? ordered_bits(binning->cuts[i]) : UINT64_MAX);
    binner.cuts = put_buffer(planner, &cuts);
    return binner;
}

static struct row_binners plan_side_by_side(struct planner *planner, const struct binning *binnings,
                                            size_t count, uint32_t *next_row)
{
    struct row_binners group = {.first_step = 1};
    struct binning padded[ROW_BINNERS];
    for (size_t i = 0; i < ROW_BINNERS; i++) {
        padded[i] = i < count ? binnings[i] : (struct binning){.column = binnings->column};
        struct binner binner = plan_buckets(planner, &padded[i]);
        group.origin[i] = binner.origin;
        group.floor[i] = binner.floor;
        group.ceiling[i] = binner.ceiling;
        group.shift[i] = binner.shift;
        group.nan_bucket[i] = binner.nan_bucket;
        group.feature[i] = binner.feature;
        group.starts[i] = binner.starts;
        group.first_row[i] = *next_row;
        group.first_step =
            binner.first_step > group.first_step ? binner.first_step : group.first_step;
        *next_row += binner.n_bins;
    }
    for (size_t i = 0; i < ROW_BINNERS; i++)
        group.cuts[i] = put_cuts(planner, &padded[i], padded[i].n_cuts + 1 + 2 * group.first_step);
    return group;
}

void plan_row_binners(struct planner *planner, const struct binning *binnings, size_t count)
{
    struct buffer groups = {0};
    uint32_t next_row = 0;
    for (size_t first = 0; first < count; first += ROW_BINNERS) {
        struct row_binners group =
            plan_side_by_side(planner, binnings + first, count - first, &next_row);
        buffer_add(&groups, &group, sizeof group);
    }
    planner->header.row_binners = put_buffer(planner, &groups);
    planner->header.n_row_binners = (uint32_t)count;
}
