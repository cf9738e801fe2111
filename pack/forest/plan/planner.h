/* What the parts of the planner share. Each part writes the tables of one kernel. */
#ifndef PACK_FOREST_PLAN_PLANNER_H
#define PACK_FOREST_PLAN_PLANNER_H

#include "pack/forest/plan/costs.h"
#include "pack/forest/plan/flat.h"
#include "pack/forest/plan/plan.h"
#include "variants/forest/layout.h"

/* A growing array of bytes, to be freed. After a failure it ignores what is put into it. */
struct buffer {
    unsigned char *bytes;
    size_t size, capacity;
    bool failed;
};

void buffer_add(struct buffer *buffer, const void *items, size_t size);
#define BUFFER_ADD(buffer, type, ...) buffer_add(buffer, &(type){__VA_ARGS__}, sizeof(type))

struct planner {
    struct flat_forest flat;
    struct arena arena; /* for working memory */
    struct forest_tables header;
    struct buffer tables;
    size_t most_masks;                    /* in any stage */
    struct arena *results;                /* for what the plan points to */
    struct straight_tree *straight_trees; /* NULL if the forest gets no such code */
};

/* Appends to the tables, aligned for a vector if the items are that large, and gives the offset. */
uint32_t put_table(struct planner *planner, const void *items, size_t size);
/* The same, and empties the buffer. */
uint32_t put_buffer(struct planner *planner, struct buffer *buffer);
/* Zeroed working memory; NULL marks the tables as failed. */
void *working_array(struct planner *planner, size_t count, size_t size);

static inline size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

/* In trees. */
static inline size_t longest_run(const struct planner *planner)
{
    return planner->header.abilities & CAN_REGROUP ? FIXED_RUN_TREES : RUN_TREES;
}

/* Every cost is in the cycles of costs.h. */
struct mask_cost {
    double per_block; /* with the narrowest masks */
    double per_row;
};

/* Masks and the scan keep a bin in a byte: 254 cuts make 255 bins, and NaN may need one more.
 * A feature with more cuts has several binners. */
enum { BINNER_CUTS = 254 };

/* How a column is binned. Bins go up to n_cuts, or to nan_bin if that is one more. */
struct binning {
    uint32_t column;
    const double *cuts;
    size_t n_cuts, nan_bin;
};

struct binner plan_binner(struct planner *planner, const struct binning *binning);
/* The binners of a one-row kernel. Their bins are consecutive rows of the reach table. */
void plan_row_binners(struct planner *planner, const struct binning *binnings, size_t count);

void plan_leaves(struct planner *planner);
void plan_derived(struct planner *planner, const struct derived *derived);

/* For a split of the flat forest, or ~leaf. */
walk_place place_of(const struct flat_forest *flat, int32_t next);
double walk_step_cost(const struct flat_forest *flat);
double walk_cost(const struct flat_forest *flat);
void plan_walk(struct planner *planner);
/* Adds a quicker walk for single rows, if every tree is symmetric and tests thresholds alone. */
void plan_levels(struct planner *planner);
/* Writes a struct walk_set, and gives its offset. */
uint32_t plan_set(struct planner *planner, const struct condition *condition);

/* Infinite if the trees or the table would be too large. */
double reach_cost(const struct flat_forest *flat);
void plan_reach(struct planner *planner);

struct scan_choice {
    double cost; /* infinite if the forest cannot be scanned */
    size_t most_exits;
    bool walks_bins;
};
struct scan_choice choose_scan(struct planner *planner);
void plan_scan(struct planner *planner, struct scan_choice choice);

struct mask_cost plan_masks(struct planner *planner);
/* Writes a struct fixed_run, and gives its offset. */
uint32_t plan_digits(struct planner *planner, size_t first_tree, struct run run);

/* Comes first, as its header follows the forest's. Sets the plan's `contributions`, and the scratch
 * that they need. Fails only past a limit. */
bool plan_contributions(struct planner *planner, bool small_scratch, struct forest_plan *plan,
                        struct error *error);

#endif
