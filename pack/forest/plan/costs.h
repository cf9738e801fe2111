/* The planner's cost model. It chooses among kernels that give the same bits, so a wrong figure
 * costs time and never an answer. Only ratios matter.
 *
 * A name that ends in _CYCLES is in processor cycles of the x86-64-v3 variant. The figures are
 * rough, and the measurements behind them are not recorded. To measure one:
 *  1. Force its kernel, by setting row_kernel or min_mask_rows in forest_program()'s plan_options.
 *  2. Pack forests that differ only in the count that its comment names.
 *  3. Time them with `fatmodel bench ARCHIVE ROWS.npy --variant x86-64-v3`, which reports single
 *     rows and all rows at once. Under perf, --perf-map divides the time among the kernel's steps.
 *  4. The slope of time against the count, times the clock rate, is the figure. A _FIXED_ one is
 *     what is left at a count of 0. A _CACHE_ size is where the slope changes.
 * Then check the choices with `make bench-forests bench-shapes`. */
#ifndef PACK_FOREST_PLAN_COSTS_H
#define PACK_FOREST_PLAN_COSTS_H

/* ---- Any kernel for one row: what a row costs besides finding its leaves ---- */

#define ROW_FIXED_CYCLES 40.0
#define ROW_ADD_CYCLES 2.0 /* a tree, to add its leaf */

/* ---- The walk, for one row ---- */

#define WALK_FIXED_CYCLES 100.0
#define WALK_STEP_CYCLES 7.0 /* a node on a path */
/* The same once the nodes take more than WALK_CACHE_BYTES. */
#define WALK_UNCACHED_STEP_CYCLES 9.0
#define WALK_CACHE_BYTES (1 << 20)
#define WALK_START_STEPS 0.5 /* a tree, to start its path, as a share of a step */
#define WALK_BIN_STEPS 0.85  /* a step on a struct bin_node, as a share of one on a value */

/* ---- The reach table, for one row ---- */

#define REACH_BINNER_CYCLES 8.0 /* a feature, to find its bin and its row of the table */
/* How fast the rows are ANDed, while the table is within REACH_CACHE_BYTES and beyond. Vary the
 * trees for the length of a row, and the cuts for the size of the table. */
#define REACH_BYTES_A_CYCLE 32.0
#define REACH_UNCACHED_BYTES_A_CYCLE 10.0
#define REACH_CACHE_BYTES (1 << 19)

/* ---- The scan, for one row. A step is one split of SCAN_LANES trees. ---- */

#define SCAN_BINNER_CYCLES 10.0 /* a binner */
#define SCAN_STEP_CYCLES 2.5    /* a step, without its shuffles */
#define SCAN_WINDOW_CYCLES 0.8  /* a step, for each shuffle of SCAN_WINDOW binners */
/* More steps than SCAN_CACHE_STEPS, at 128 bytes each, are taken to miss the first-level cache. A
 * step then costs at least its loads, and those of its turns if it has them. */
#define SCAN_CACHE_STEPS 128
#define SCAN_UNCACHED_STEP_CYCLES 4.5
#define SCAN_UNCACHED_TURN_CYCLES 1.0
#define SCAN_EXIT_CYCLES 4.0 /* a tree, to hand its exit to the walk */

/* ---- The mask kernel, for a block of up to ROW_PADDING rows, however many it has.
 * Time two such blocks, and take away what grows with the rows. ---- */

#define BLOCK_FIXED_CYCLES 200.0
#define BLOCK_BINNER_CYCLES 120.0 /* a binner, to turn its bins into bits */
#define BLOCK_MASK_CYCLES 2.0     /* a mask that is made */
#define BLOCK_TERM_CYCLES 1.0     /* a mask that is XORed into a derived one */
#define BLOCK_SLOT_CYCLES 2.5     /* an exit, with its share of the slots */
#define BLOCK_TREE_CYCLES 60.0    /* a tree, to turn its exits into bytes */
/* How many times all that a larger block costs, with its wider masks. */
#define BLOCK_WIDE_FACTOR 2.0

/* ---- The mask kernel, for each row of a full block ---- */

#define MASK_BINNING_CYCLES 3.0 /* a feature, to find the bin */
#define MASK_ADD_CYCLES 1.0     /* a tree, to look its leaf up and add it */

/* A feature's conditions are either looked up in a table of sets or derived from `bin >= b`. To
 * time one way, force `looked_up` in stage_masks_finish(). */
#define LOOKUP_CHUNK_CYCLES 2.5       /* each SET_CHUNK conditions, in look_up_sets() */
#define LOOKUP_CONDITION_CYCLES 0.015 /* a condition, to transpose its bits */
#define DERIVE_CUT_CYCLES 0.018       /* a cut, to make `bin >= b` */
#define DERIVE_TERM_CYCLES 0.003      /* a cut of a set, to XOR its mask in */
#define DERIVE_START_TERMS 3.0        /* a set, to start and store its mask, in such terms */

#endif
