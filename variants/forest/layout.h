/* A forest's tables, as the planner writes them and the kernels read them. They hold offsets from
 * their own start rather than pointers, and have the same layout on every target.
 * docs/forest-kernels.md explains the words that are used here, with an example. */
#ifndef VARIANTS_FOREST_LAYOUT_H
#define VARIANTS_FOREST_LAYOUT_H

#include <stdbool.h>
#include <stdint.h>

/* Padding would put stray bytes into archives. */
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wpadded"

enum {
    BLOCK_ROWS = 512,    /* rows in the widest mask */
    MAX_MASK_BYTES = 64, /* one bit a row */
    ROW_PADDING = 128,   /* rows in the narrowest mask; a column of totals is a multiple of it */
    MAX_EXITS = 256,     /* of a tree's top, so that an exit's number is a byte */
    MAX_SYMMETRIC_DEPTH = 16,
    MASK_SCALE = 8,          /* an op has a mask's number times this, which saves a shift */
    MAX_SLOTS = MAX_EXITS,   /* room for the largest top */
    RUN_TREES = 16,          /* trees in a struct run at most, unless it is in fixed point */
    BINNER_GROUP = 8,        /* binners that run together, to share cache lines of rows */
    REACH_CHUNK_BYTES = 128, /* a row of the reach table is a multiple of this */
    MAX_FEW_CUTS = 8,        /* comparing with each of so many is faster than a search */
    MOST_CHAINS = 3,         /* outputs of one row that are added side by side */
    ROW_BINNERS = 4,         /* binners that run side by side on one row */
    SET_CHUNK = 128,         /* conditions that are looked up together */
    SLOT_BATCH = 4,          /* a group's slots are padded to a multiple of this */
    EXIT_BATCH = 8,          /* and a tree's exits to a multiple of this */
    WALK_BATCH = 8,          /* queues of paths have this much spare room */
    SCAN_LANES = 32,         /* trees that are scanned together */
    SCAN_WINDOW = 16,        /* bins that one byte shuffle picks from */
    MAX_SCAN_BINNERS = 128,
    VALUE_PADDING = 64, /* values past the last leaf that a vector lookup may read */
    /* Single rows and walks are mostly scalar work. One 64-byte instruction among it lowers an
     * Intel core's clock, and closes one of its vector ports. */
    MOST_ROW_VECTOR_BYTES = 32,
};

/* What a forest needs of the kernels. The packer compiles these bits in as a constant, so that LLVM
 * drops unused code: without CAN_TEST_SETS, for example, the walk has no test for categories. */
enum ability {
    CAN_MASK = 1 << 0, /* the mask kernel */
    CAN_MASK_SYMMETRIC = 1 << 1,
    CAN_MASK_DEEP = 1 << 2, /* trees with more than MAX_EXITS leaves */
    CAN_REACH_8 = 1 << 3,   /* the reach table, by bits a tree */
    CAN_REACH_32 = 1 << 4,
    CAN_REACH_64 = 1 << 5,
    CAN_WALK_ROW = 1 << 6,
    CAN_TEST_SETS = 1 << 7, /* in the walk: conditions with several cuts */
    CAN_SUM_FLOAT = 1 << 8,
    CAN_SUM_DOUBLE = 1 << 9,
    CAN_VECTOR_LEAVES = 1 << 10,
    CAN_SPECIAL_LEAVES = 1 << 11, /* linear leaves, or a minimum or maximum in place of the sum */
    CAN_LOOK_UP_SETS = 1 << 12,   /* in the mask kernel: see struct binner */
    CAN_SCAN_16 = 1 << 13,        /* the scan, by how many binners it has */
    CAN_SCAN_32 = 1 << 14,
    CAN_SCAN_64 = 1 << 15,
    CAN_SCAN_128 = 1 << 16,
    CAN_SCAN_DEEP = 1 << 17,        /* a walk goes on below the tops */
    CAN_SCAN_INTERVALS = 1 << 18,   /* see struct scan_step */
    CAN_ADD_SIDE_BY_SIDE = 1 << 19, /* there are several outputs, each with as many trees */
    CAN_MANY_OUTPUTS = 1 << 20,
    CAN_WALK_BINS = 1 << 21, /* see struct bin_node */
    /* One plain total, unscaled, and at most a sigmoid or exp of it. */
    CAN_SCORE_LONE_ROWS = 1 << 22,
    CAN_START_AT_MARGIN = 1 << 23, /* a caller's base margin replaces `initial` */
    CAN_ADD_MARGIN = 1 << 24,      /* or it is added to the raw scores */
    CAN_DERIVE = 1 << 25,          /* the trees test derived features: see derive_layout.h */
    CAN_CHECK_ROWS = 1 << 26,      /* some columns have a struct domain */
    CAN_WALK_LEVELS = 1 << 27,     /* all trees are symmetric: see struct walk_level */
    CAN_REGROUP = 1 << 28,         /* the leaves are in fixed point, so every sum is exact */
    CAN_ADD_DIGITS = 1 << 29,      /* see struct fixed_run */
    CAN_REACH = CAN_REACH_8 | CAN_REACH_32 | CAN_REACH_64,
    CAN_SCAN = CAN_SCAN_16 | CAN_SCAN_32 | CAN_SCAN_64 | CAN_SCAN_128,
};
#define FOREST_ABILITIES_SYMBOL "forest_abilities"
/* A second such constant has a bit for each enum transform_kind that the forest needs. */
#define FOREST_TRANSFORMS_SYMBOL "forest_transforms"
/* A third says that the packer has written this function for the forest: see mask_steps.h. */
#define FOREST_STRAIGHT_SYMBOL "forest_has_straight_exits"
#define STRAIGHT_EXITS_SYMBOL "forest_straight_exits"

/* Turns one feature's value into its bin: the number of cuts below it. A monotonic function of the
 * value picks a bucket, which leaves so few cuts that `first_step` is usually 1. */
struct binner {
    double origin;
    float floor, ceiling; /* of (x - origin) + floor: see buckets_template.h */
    uint32_t shift;
    uint32_t nan_bucket;
    uint32_t first_step; /* of the binary search that follows; a power of two, or 0 */
    uint32_t feature;
    uint32_t n_bins;
    uint32_t starts; /* uint16_t: each bucket's lowest bin */
    uint32_t cuts;   /* uint64_t, as ordered_bits() gives them; padded for the search */
    /* double: the n_bins - 1 cuts again if there are MAX_FEW_CUTS at most, or 0 */
    uint32_t few_cuts;

    /* If n_sets is not 0, the mask kernel reads that many conditions from the table `sets`. For
     * each SET_CHUNK conditions it has an entry for each bin, with a bit for each condition.
     * Otherwise the kernel makes a mask for each bin, and there are at most 256 bins. */
    uint32_t n_sets, sets;
};

/* Binners of the one-row kernels, side by side. Unused places put every value into bin 0. */
struct row_binners {
    double origin[ROW_BINNERS];
    float floor[ROW_BINNERS], ceiling[ROW_BINNERS];
    uint32_t shift[ROW_BINNERS], nan_bucket[ROW_BINNERS], feature[ROW_BINNERS];
    uint32_t starts[ROW_BINNERS], cuts[ROW_BINNERS]; /* these cuts are double */
    uint32_t first_row[ROW_BINNERS];                 /* of the reach table */
    uint64_t first_step;
};

/* Trees are listed by output, and in model order within one. Leaves are numbered from left to
 * right, through all trees. */
struct tree_info {
    uint32_t position; /* in the model */
    uint32_t first_output, n_values;
    uint32_t output_end;  /* the first later tree with another output */
    uint32_t first_value; /* of its first leaf; first_leaf, unless there are vector leaves */
    uint32_t is_linear;
};

struct linear_info {
    double constant;
    uint32_t first_term, n_terms;
};

struct term_info {
    double coefficient;
    uint64_t feature;
};

/* ---- The walk ---- */

#define WALK_SET (UINT32_C(1) << 31)
enum { SIDE_LEFT, SIDE_RIGHT, SIDE_NAN };

/* Where a path stands: a leaf's number or, if negative, how many doubles before the end of the
 * nodes its node starts. */
typedef int32_t walk_place;

struct walk_node {
    union {
        double threshold; /* right if x is greater */
        uint32_t set;     /* a struct walk_set, if the feature has WALK_SET */
    };
    uint32_t feature;
    walk_place next[3]; /* by side */
};

/* The one test of a symmetric tree's level. Each gives a bit of the leaf's number, highest first.
 */
struct walk_level {
    double threshold; /* right if x is greater */
    uint32_t feature, nan_right;
};

/* Right if an odd number of cuts lie below x. */
struct walk_set {
    uint32_t n_cuts, cuts; /* double */
    uint32_t n_bits, bits; /* uint8_t: the same answer by trunc(x), where 0 <= x < n_bits */
};

/* ---- The scan ---- */

/* One split of each of SCAN_LANES trees. A lane goes right if its bin less 128 exceeds the bound.
 * With CAN_SCAN_INTERVALS a byte, the turn, is first added to the bin, so that one comparison tests
 * an interval: a turn of 250 moves bins 3 to 5 to 253 to 255, and wraps bin 6 round to 0. */
struct scan_step {
    uint8_t binner[SCAN_LANES];
    int8_t bound[SCAN_LANES];
    uint8_t low[SCAN_LANES], skip[SCAN_LANES]; /* the left side's first exit, and its count */
};

/* A walk_node that tests a bin as a scan_step does, for walking on below a scan whose binners have
 * all the cuts. It is half the size, so the same walk_place finds it by counting 4-byte words. */
struct bin_node {
    uint8_t binner, turn;
    int8_t bound;
    uint8_t unused;
    walk_place next[2];
};
_Static_assert(2 * sizeof(struct bin_node) == sizeof(struct walk_node), "places serve both");

/* ---- The mask kernel ---- */

/* The rows that are in both of two masks. Those that are open to an exit, by going right wherever
 * its path does, are such a pair: the condition of the path's last right turn, and the rows that
 * the turns before it let through. Where there are several of those, a slot holds their AND.
 * Exits are numbered from left to right, and a row takes the last one that is open to it. */
struct mask_op {
    uint32_t earlier, turn; /* times MASK_SCALE */
};
enum { MASK_NONE, MASK_ALL, FIRST_SLOT, FIRST_MASK = FIRST_SLOT + MAX_SLOTS };

/* How much of a tree its top covers. */
enum top_kind {
    TOP_WHOLE,     /* exits are leaves */
    TOP_PARTIAL,   /* a walk goes on from the exits */
    TOP_SYMMETRIC, /* each level has one condition, which is one bit of the leaf's number */
};

struct mask_tree {
    uint16_t kind;
    uint16_t n_exits; /* or the levels of a symmetric tree */
    /* The first tree of a group fills the slots of all, with a struct mask_op for each. */
    uint32_t n_slots, slots;
    /* struct mask_op for each exit, from the last. TOP_SYMMETRIC: uint16_t, each level's mask. */
    uint32_t exits;
    uint32_t below; /* TOP_PARTIAL: each exit's walk_place */
};

/* Trees whose exits are found first and then added together, with the totals in registers. */
struct run {
    uint16_t n_trees;
    uint16_t most_leaves; /* in one tree; 0 for a single tree that takes the general path */
    uint32_t fixed;       /* struct fixed_run, or 0 */
};

enum {
    FIXED_RUN_TREES = 64,   /* a long run spreads the cost of turning its sums into totals */
    WORD_DIGIT_BITS = 25,   /* so that the sum of a run's digits is an int32_t */
    MOST_FIXED_LEAVES = 64, /* beyond these, shuffles take longer than loads */
    MOST_FIXED_BITS = 48,   /* and likewise */
};

/* For each digit from the lowest, each tree and each of digits_a_tree() leaves. */
struct digits {
    uint32_t count, table;
};

/* A run's leaves in fixed point, as counts of steps above the lowest leaf of their tree. */
struct fixed_run {
    double step, lowest; /* the sum of the lowest leaves */
    struct digits bytes; /* uint8_t, for byte shuffles */
    struct digits words; /* uint32_t of WORD_DIGIT_BITS, for permutes */
};

static inline uint32_t digits_a_tree(struct run run)
{
    return run.most_leaves <= MOST_FIXED_LEAVES / 2 ? MOST_FIXED_LEAVES / 2 : MOST_FIXED_LEAVES;
}

/* Consecutive trees that share one set of masks. After the slots come each binner's masks, which
 * are its sets or `bin >= b` for b from 1 to n_bins - 1, and then the derived ones. */
struct stage {
    uint32_t n_binners, binners;
    uint32_t n_derived;
    uint32_t derived; /* uint16_t: for each mask a count of pairs, and the pairs of masks to XOR */
    uint32_t n_runs, runs;
};

/* ---- The whole ---- */

/* A row whose column holds another value has NaN for all its answers. */
struct domain {
    uint32_t feature, takes_nan;
    uint32_t n_ranges, ranges; /* double: both ends of each, ascending; one at least */
};

enum { TOTAL_SUM, TOTAL_MIN, TOTAL_MAX };

struct forest_tables {
    double raw_divisor, scale, divisor, transform_factor, linear_zero_band;
    uint32_t abilities;
    uint32_t n_trees, n_outputs, trees_an_output;
    uint32_t rounds_input, aggregate, transform;

    uint32_t trees;         /* struct tree_info */
    uint32_t first_leaves;  /* uint32_t for each tree */
    uint32_t values;        /* of the leaves, in the type of the sums */
    uint32_t leaf_ids;      /* int32_t */
    uint32_t linear, terms; /* struct linear_info for each leaf; struct term_info */
    uint32_t initial, bias; /* double for each output; bias is 0 if there is none */

    uint32_t n_domains, domains;

    uint32_t nodes_end, roots;     /* struct walk_node; a walk_place for each tree */
    uint32_t levels, first_levels; /* struct walk_level; uint32_t for each tree, and the end */

    /* For each bin of each binner and each tree: the leaves that such a row can still reach. */
    uint32_t reach, reach_row_bytes;
    uint32_t n_row_binners, row_binners; /* of the reach table or the scan */

    uint32_t scan_steps, scan_turns;
    uint32_t scan_groups; /* uint32_t: each group's first step, and the end */
    uint32_t bin_nodes_end;
    uint32_t scan_exits, scan_exits_a_tree; /* walk_place */

    uint32_t n_stages, stages;
    uint32_t mask_trees;
    uint32_t min_mask_rows;         /* fewer rows are faster one at a time */
    uint32_t min_mask_rows_no_scan; /* the same where a walk stands in for the scan */

    struct {
        uint32_t n_numbers, numbers, n_labels, labels; /* uint32_t: their columns */
        uint32_t n_tables, tables;                     /* struct keyed_table */
    } derive;

    uint32_t block_rows; /* at most BLOCK_ROWS */
    uint32_t lanes;      /* leaves in flight: rows of one tree, or trees for one row */
    struct {
        uint32_t totals, leaves, queues, row_bins, masks, bins, exits;
        uint32_t features, labels, keys, invalid; /* with CAN_DERIVE */
        uint32_t padding;
    } scratch;
};

#pragma GCC diagnostic pop

/* An integer that orders as x does. x is not NaN. */
static inline uint64_t ordered_bits(double x)
{
    union {
        double number;
        uint64_t bits;
    } same = {x};
    return (same.bits | UINT64_C(1) << 63) ^ -(uint64_t)(x < 0);
}

#endif
