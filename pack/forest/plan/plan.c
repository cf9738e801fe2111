#include "pack/forest/plan/plan.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pack/forest/plan/planner.h"

enum {
    MOST_TOTALS_BYTES = 8 << 20, /* half of the 16 MiB that scratch is promised to stay under */
    SMALL_LANES = 16,            /* paths at a time, for a few hundred bytes of scratch */
    FEWEST_MASK_ROWS = 2,        /* a lone row never goes to the mask kernel */
};
_Static_assert((int)AGGREGATE_SUM == TOTAL_SUM && (int)AGGREGATE_MIN == TOTAL_MIN &&
                   (int)AGGREGATE_MAX == TOTAL_MAX,
               "the tables store enum aggregate");

static struct forest_tables start_header(const struct forest *forest,
                                         const struct plan_options *options)
{
    size_t block_rows = BLOCK_ROWS, row_bytes = (size_t)forest->n_outputs * sizeof(double);
    if (forest->derived)
        row_bytes += (forest->derived->n_features + forest->derived->n_labels) * sizeof(float);
    while (block_rows > 1 && block_rows * row_bytes > MOST_TOTALS_BYTES)
        block_rows /= 2;
    if (options->max_rows && options->max_rows < block_rows)
        block_rows = options->max_rows;
    return (struct forest_tables){
        .raw_divisor = forest->raw_divisor,
        .scale = forest->scale,
        .divisor = forest->divisor,
        .transform_factor = forest->transform_factor,
        .linear_zero_band = forest->linear_zero_band,
        .n_trees = (uint32_t)forest->n_trees,
        .n_outputs = (uint32_t)forest->n_outputs,
        .rounds_input = forest->rounds_input,
        .aggregate = forest->aggregate,
        .transform = forest->transform,
        .block_rows = options->small_scratch ? 1 : (uint32_t)block_rows,
        .lanes = options->small_scratch ? SMALL_LANES : BLOCK_ROWS,
    };
}

/* The fewest rows for which a block is cheaper than finding each row's leaves at `finding`. */
static uint32_t break_even(const struct planner *planner, struct mask_cost cost, double finding)
{
    double saving =
        ROW_FIXED_CYCLES + finding + ROW_ADD_CYCLES * (double)planner->flat.n_trees - cost.per_row;
    double rows = saving > 0 ? ceil(cost.per_block / saving) : INFINITY;
    if (rows > ROW_PADDING)
        rows *= BLOCK_WIDE_FACTOR;
    return (uint32_t)fmin(fmax(rows, FEWEST_MASK_ROWS), UINT32_MAX);
}

/* Keeps the mask kernel's tables if there is a block size at which it wins. */
static void try_masks(struct planner *planner, const struct plan_options *options, double finding)
{
    struct forest_tables *header = &planner->header, without = *header;
    size_t size_without = planner->tables.size;
    struct mask_cost cost = plan_masks(planner);
    header->min_mask_rows = header->min_mask_rows_no_scan = break_even(planner, cost, finding);
    if (header->abilities & CAN_SCAN)
        header->min_mask_rows_no_scan = break_even(planner, cost, walk_cost(&planner->flat));
    if (options->min_mask_rows)
        header->min_mask_rows = header->min_mask_rows_no_scan = options->min_mask_rows;
    if (header->min_mask_rows > header->block_rows ||
        ROW_PADDING * sizeof(double) * header->n_outputs > MOST_TOTALS_BYTES) {
        *header = without;
        planner->tables.size = size_without;
    }
}

/* Returns the cost of finding one row's leaves. */
static double plan_single_rows(struct planner *planner, const struct plan_options *options)
{
    enum row_kernel wanted = options->small_scratch ? ROW_WALK : options->row_kernel;
    double reaching =
        wanted == ROW_CHEAPEST || wanted == ROW_REACH ? reach_cost(&planner->flat) : INFINITY;
    struct scan_choice scan = {.cost = INFINITY};
    if (wanted == ROW_CHEAPEST || wanted == ROW_SCAN)
        scan = choose_scan(planner);
    double walking = walk_cost(&planner->flat), limit = wanted == ROW_CHEAPEST ? walking : INFINITY;
    if (reaching < fmin(scan.cost, limit)) {
        plan_reach(planner);
        return reaching;
    }
    /* A target with no byte shuffle walks instead of scanning. */
    planner->header.abilities |= CAN_WALK_ROW;
    if (scan.cost >= limit)
        return walking;
    plan_scan(planner, scan);
    return scan.cost;
}

static void plan_kernels(struct planner *planner, const struct plan_options *options)
{
    plan_leaves(planner);
    double finding = plan_single_rows(planner, options);
    if (planner->header.block_rows > 1)
        try_masks(planner, options, finding);
    if (planner->header.abilities & (CAN_WALK_ROW | CAN_MASK_DEEP))
        plan_walk(planner);
    if (planner->header.abilities & CAN_WALK_ROW && !options->small_scratch)
        plan_levels(planner);
    if (planner->flat.source->derived)
        plan_derived(planner, planner->flat.source->derived);
}

static void plan_domains(struct planner *planner, const struct forest *forest)
{
    static const struct range nothing = {INFINITY, -INFINITY};
    struct buffer domains = {0};
    for (int32_t i = 0; forest->signature.columns && i < forest->n_features; i++) {
        const struct number_set *set = forest->signature.columns[i].domain;
        if (!set)
            continue;
        size_t count = set->count ? set->count : 1;
        uint32_t ranges =
            put_table(planner, set->count ? set->ranges : &nothing, count * sizeof nothing);
        BUFFER_ADD(&domains, struct domain, (uint32_t)i, set->has_nan, (uint32_t)count, ranges);
        planner->header.n_domains++;
        planner->header.abilities |= CAN_CHECK_ROWS;
    }
    if (planner->header.n_domains > 0)
        planner->header.domains = put_buffer(planner, &domains);
}

static uint32_t reserve(size_t *used, size_t size)
{
    size_t offset = *used;
    *used += round_up(size, MAX_MASK_BYTES);
    return (uint32_t)offset;
}

static size_t lay_out_scratch(struct planner *planner)
{
    struct forest_tables *header = &planner->header;
    bool by_masks = header->abilities & CAN_MASK;
    bool walks = header->abilities & (CAN_WALK_ROW | CAN_MASK_DEEP);
    size_t rows = by_masks ? round_up(header->block_rows, ROW_PADDING) : header->block_rows,
           used = 0;
    header->scratch.totals = reserve(&used, rows * header->n_outputs * sizeof(double));
    header->scratch.leaves = reserve(&used, 2 * sizeof(uint32_t) * header->lanes);
    header->scratch.queues =
        reserve(&used, walks ? (header->lanes + WALK_BATCH) * sizeof(uint64_t) : 0);
    /* The scan loads a window of bins even if the forest has no split, and so no binner. */
    size_t n_bins = header->abilities & CAN_SCAN ? MAX_SCAN_BINNERS : header->n_row_binners;
    header->scratch.row_bins =
        reserve(&used, round_up(n_bins, MAX_SCAN_BINNERS) * sizeof(uint32_t));
    if (by_masks) {
        header->scratch.bins = reserve(&used, (size_t)BINNER_GROUP * BLOCK_ROWS * sizeof(uint16_t));
        header->scratch.exits = reserve(&used, longest_run(planner) * BLOCK_ROWS);
        /* Sets are written 8 masks at a time, so up to 7 past the last. */
        header->scratch.masks = reserve(&used, (planner->most_masks + 7) * MAX_MASK_BYTES);
    }
    const struct derived *derived = planner->flat.source->derived;
    if (derived) {
        rows = header->block_rows;
        header->scratch.features = reserve(&used, rows * derived->n_features * sizeof(float));
        header->scratch.labels = reserve(&used, rows * derived->n_labels * sizeof(int32_t));
        header->scratch.keys = reserve(&used, rows * sizeof(uint64_t));
        header->scratch.invalid = reserve(&used, rows * sizeof(bool));
    }
    return used;
}

bool plan_forest(const struct forest *forest, const struct plan_options *options,
                 struct arena *arena, struct forest_plan *plan, struct error *error)
{
    struct planner planner = {.header = start_header(forest, options), .results = arena};
    *plan = (struct forest_plan){0};
    if (options->contributions && !forest_check_explainable(forest, error))
        return false;
    put_table(&planner, &planner.header, sizeof planner.header);
    planner.tables.failed |= !flatten_forest(forest, &planner.arena, &planner.flat);
    bool is_within_limits = planner.tables.failed || !options->contributions ||
                            plan_contributions(&planner, options->small_scratch, plan, error);
    if (is_within_limits && !planner.tables.failed)
        plan_kernels(&planner, options);
    plan_domains(&planner, forest);
    arena_release(&planner.arena);
    if (is_within_limits && !planner.tables.failed) {
        if (forest->margin_use != MARGIN_REFUSED)
            planner.header.abilities |=
                forest->margin_use == MARGIN_ADDS_TO_RAW ? CAN_ADD_MARGIN : CAN_START_AT_MARGIN;
        plan->scratch_size = larger(plan->scratch_size, lay_out_scratch(&planner));
        plan->abilities = planner.header.abilities;
        plan->transforms = UINT32_C(1) << forest->transform;
        plan->n_leaves = planner.flat.n_leaves;
        if (plan->abilities & CAN_MASK && planner.straight_trees) {
            plan->straight_trees = planner.straight_trees;
            plan->n_straight_trees = planner.flat.n_trees;
        }
        memcpy(planner.tables.bytes, &planner.header, sizeof planner.header);
        plan->tables.data = arena_copy(arena, planner.tables.bytes, planner.tables.size, 1);
        plan->tables.size = planner.tables.size;
    }
    free(planner.tables.bytes);
    if (is_within_limits && !plan->tables.data)
        return fail(error, "the forest's tables need more than 4 GiB, or than there is memory");
    return is_within_limits;
}
