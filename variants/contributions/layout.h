/* The tables of the kernels for contributions. They lie among the forest's own, and offsets count
 * from the start of those. docs/forest-kernels.md derives the method and its words. */
#ifndef VARIANTS_CONTRIBUTIONS_LAYOUT_H
#define VARIANTS_CONTRIBUTIONS_LAYOUT_H

#include <stdint.h>

#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wpadded"

/* Takes the place of the forest's predict_body, to which it passes all other calls. */
#define CONTRIBUTIONS_KERNEL_SYMBOL "fm_contributions_predict"

enum {
    QUAD_POINTS = 4,
    MOST_QUADS = 2,      /* that the row kernel takes through a tree together */
    MOST_TILE_ROWS = 32, /* four of the widest vectors */
    /* Bounds on what the kernels keep in scratch, for the planner. */
    ROW_STEP_BYTES = 4 * MOST_QUADS * QUAD_POINTS * 8 + 32, /* for each split of one grove */
    LEVEL_BYTES = 4 * MOST_TILE_ROWS * 8,                   /* for each level of one tree */
    LEVEL_POINT_BYTES = 2 * MOST_TILE_ROWS * 8 + 64,        /* and each point of that level */
};

/* Four points t of a Gauss-Legendre rule on [0, 1]. Spare places have the weight 0. */
struct quad {
    double t[QUAD_POINTS], rest[QUAD_POINTS]; /* rest is 1 - t */
    double weight[QUAD_POINTS];
};

/* A grove's splits are numbered from 1, level by level, so its roots come first. Split n has the
 * edges 2n and 2n + 1, and edge 0 leads to every root. */
struct weighed_split {
    union {
        double threshold; /* right if x is greater */
        uint32_t set;     /* a struct walk_set */
    };
    double right_share;   /* of the cover */
    double earlier_share; /* the product of the shares of this feature's edges above */
    uint32_t feature;     /* among those that the forest uses */
    uint32_t edge;        /* that leads here */
    uint32_t earlier;     /* the nearest of this feature's edges above, or 0 */
    uint32_t children[2]; /* 0 for a leaf */
    uint16_t level;       /* 1 for the root; only the tile kernel reads it */
    uint8_t right_sides;  /* a bit for SIDE_RIGHT, and one for SIDE_NAN if that goes right */
    uint8_t is_set;
};

/* A split's part of a contribution. They are added tree by tree, the left side before the right and
 * children before their parent. */
struct addend {
    uint32_t split, column;
};

/* Trees with the same points, which the row kernel interleaves. Trees with vector leaves have one
 * of these for each output. Trees of one leaf have none. */
struct grove {
    uint32_t n_trees, n_splits;
    uint32_t splits;       /* the first is a blank for number 0 */
    uint32_t addends;      /* one for each split */
    uint32_t values;       /* double for each edge: its leaf's, or 0 */
    uint32_t n_sets, sets; /* uint32_t: the splits that test a set */
    uint32_t n_points, quads;
};

struct explained_output {
    double bias;
    double margin_bias; /* what a base margin is added to instead */
    uint32_t n_groves, groves;
};

/* It comes right after the struct forest_tables. */
struct contribution_tables {
    uint32_t n_columns, outputs;
    uint32_t n_features, columns; /* uint32_t: where each used feature is in a row */
    uint32_t block_rows;          /* of the tile kernel: a multiple of MOST_TILE_ROWS, or 0 */
    uint32_t fewest_tile_rows;    /* fewer go to the row kernel */
};

#pragma GCC diagnostic pop

#endif
