/* The kernel for many rows. Lanes are rows, and each tile of rows goes through a tree depth first,
 * so that it keeps only the levels of one path. */
#include "variants/contributions/kernels.h"

/* Comparing a vector with so many cuts costs about as much as looking up each of its lanes. */
enum { MOST_COMPARED_CUTS = 16 };

typedef VECTOR(double, TILE_LANES) lanes;
typedef VECTOR(int64_t, TILE_LANES) lane_masks;

#define EACH_VECTOR(v) UNROLLED for (size_t v = 0; (v) < TILE_VECTORS; (v)++)

union tile {
    lanes vectors[TILE_VECTORS];
    double rows[TILE_ROWS];
};

struct feature {
    union tile values, totals;
};

struct point {
    /* Going down: the chance of each edge, times the point's weight. Going up: the expected value
     * of the subtree below it. */
    union tile edges[2];
    _Alignas(NATIVE_BYTES) double unknown;
    double slope;
};

struct level {
    /* The rows that take each edge, and all of its feature's above. */
    lane_masks follows[2][TILE_VECTORS];
    /* The chance of going right is known + pull * unknown. */
    union tile known, pull;
    struct point points[];
};
_Static_assert(sizeof(struct level) <= LEVEL_BYTES && sizeof(struct point) <= LEVEL_POINT_BYTES &&
                   MOST_TILE_ROWS % TILE_ROWS == 0,
               "the planner sizes scratch by these");

struct descent {
    const struct forest_tables *tables;
    const struct weighed_split *splits;
    const double *values;
    const struct quad *quads;
    size_t n_points, level_bytes;
    unsigned char *levels;
    struct feature *features;
};

INLINE struct level *level_at(const struct descent *d, size_t level)
{
    return (struct level *)(d->levels + level * d->level_bytes);
}

INLINE lane_masks masked(lane_masks mask, double x)
{
    return mask & (lane_masks)(x - (lanes){0});
}

INLINE void look_up_rows(const struct forest_tables *tables, struct walk_set set,
                         const union tile *x, bool rounds, lane_masks *right)
{
    int64_t sides[TILE_ROWS];
    PLAIN_LOOP
    for (size_t row = 0; row < TILE_ROWS; row++)
        sides[row] = (int64_t)set_side(tables, &set, x->rows[row], rounds);
    EACH_VECTOR (v)
        right[v] = ((const lane_masks *)sides)[v] == SIDE_RIGHT;
}

/* The lanes of NaN come out empty. */
INLINE void test_set(const struct forest_tables *tables, uint32_t offset, const union tile *x,
                     lane_masks *right)
{
    const struct walk_set *set = table_at(tables, offset);
    const double *cuts = table_at(tables, set->cuts);
    if (set->n_cuts > MOST_COMPARED_CUTS) {
        if (tables->rounds_input)
            look_up_rows(tables, *set, x, true, right);
        else
            look_up_rows(tables, *set, x, false, right);
        return;
    }
    PLAIN_LOOP
    for (size_t i = 0; i < set->n_cuts; i++)
        EACH_VECTOR (v)
            right[v] ^= x->vectors[v] > cuts[i];
}

INLINE void decide(const struct descent *d, const struct weighed_split *split, struct level *level)
{
    const union tile *x = &d->features[split->feature].values;
    const lane_masks *follows =
        level_at(d, d->splits[split->earlier / 2].level)->follows[split->earlier % 2];
    lane_masks right[TILE_VECTORS] = {0};
    if (split->is_set)
        test_set(d->tables, split->set, x, right);
    else
        EACH_VECTOR (v)
            right[v] = x->vectors[v] > split->threshold;
    int64_t nan_right = -(int64_t)(split->right_sides >> SIDE_NAN);
    double share = split->right_share;
    EACH_VECTOR (v) {
        lane_masks so_far = follows[v];
        lane_masks to_right = so_far & (right[v] | (NAN_LANES(x->vectors[v]) & nan_right));
        level->follows[0][v] = so_far ^ to_right;
        level->follows[1][v] = to_right;
        level->known.vectors[v] = (lanes)(masked(to_right, 1) | masked(~so_far, share));
        level->pull.vectors[v] = (lanes)masked(so_far, share) - (lanes)masked(to_right, 1);
    }
}

/* A level has room for whole quads. */
INLINE void find_chances(const struct descent *d, double earlier_share, struct level *level)
{
    PLAIN_LOOP
    for (size_t first = 0; first < d->n_points; first += QUAD_POINTS) {
        struct chance chance = chance_at(&d->quads[first / QUAD_POINTS], earlier_share);
        UNROLLED
        for (size_t k = 0; k < QUAD_POINTS; k++) {
            level->points[first + k].unknown = chance.unknown[k];
            level->points[first + k].slope = chance.slope[k];
        }
    }
}

INLINE void go_down(const struct descent *d, const struct weighed_split *split, bool to_left,
                    bool to_right)
{
    struct level *level = level_at(d, split->level);
    const struct point *above = level_at(d, split->level - 1U)->points;
    const union tile known = level->known, pull = level->pull;
    size_t side = split->edge % 2;
    PLAIN_LOOP
    for (struct point *at = level->points; at < level->points + d->n_points; at++, above++) {
        double unknown = at->unknown;
        EACH_VECTOR (v) {
            lanes reach = above->edges[side].vectors[v];
            lanes right = reach * (known.vectors[v] + pull.vectors[v] * unknown);
            if (to_left)
                at->edges[0].vectors[v] = reach - right;
            if (to_right)
                at->edges[1].vectors[v] = right;
        }
    }
}

INLINE void go_up(const struct descent *d, size_t number, bool from_left, bool from_right)
{
    const struct weighed_split *split = &d->splits[number];
    const struct level *level = level_at(d, split->level);
    struct point *above = level_at(d, split->level - 1U)->points;
    const union tile known = level->known, pull = level->pull;
    lanes left_leaf = d->values[2 * number] - (lanes){0};
    lanes right_leaf = d->values[2 * number + 1] - (lanes){0}, sums[TILE_VECTORS] = {0};
    union tile *totals = &d->features[split->feature].totals;
    size_t side = split->edge % 2;
    PLAIN_LOOP
    for (const struct point *at = level->points; at < level->points + d->n_points; at++, above++) {
        double unknown = at->unknown, slope = at->slope;
        EACH_VECTOR (v) {
            lanes *edge = &above->edges[side].vectors[v];
            lanes left = from_left ? at->edges[0].vectors[v] : left_leaf;
            lanes gap = (from_right ? at->edges[1].vectors[v] : right_leaf) - left;
            sums[v] += slope * *edge * gap;
            *edge = left + (known.vectors[v] + pull.vectors[v] * unknown) * gap;
        }
    }
    EACH_VECTOR (v)
        totals->vectors[v] += pull.vectors[v] * sums[v];
}

/* Goes down from a split until both children are leaves, and returns that split. */
INLINE size_t descend(const struct descent *d, size_t number)
{
    for (;;) {
        const struct weighed_split *split = &d->splits[number];
        decide(d, split, level_at(d, split->level));
        find_chances(d, split->earlier_share, level_at(d, split->level));
        uint32_t left = split->children[0], right = split->children[1];
        if (left && right)
            go_down(d, split, true, true);
        else if (left)
            go_down(d, split, true, false);
        else if (right)
            go_down(d, split, false, true);
        else
            return number;
        number = left ? left : right;
    }
}

/* Goes up from there until a right side is still to do, and returns that, or 0 at the end. */
INLINE size_t ascend(const struct descent *d, size_t number)
{
    go_up(d, number, false, false);
    for (size_t edge; (edge = d->splits[number].edge);) {
        const uint32_t *children = d->splits[number = edge / 2].children;
        if (edge % 2 == 0 && children[1])
            return children[1];
        if (edge % 2 == 0)
            go_up(d, number, true, false);
        else if (children[0])
            go_up(d, number, true, true);
        else
            go_up(d, number, false, true);
    }
    return 0;
}

/* One tree takes all the tiles in turn, so that the processor learns the branches of its shape. */
INLINE void explain_tree(const struct block *block, const struct grove *grove, size_t root,
                         size_t n_tiles)
{
    const struct forest_tables *tables = block->tables;
    size_t n_features = contributions_of(block)->n_features;
    size_t room = (grove->n_points + QUAD_POINTS - 1) & -QUAD_POINTS;
    struct feature *features = (struct feature *)block->scratch;
    struct descent d = {.tables = tables,
                        .splits = table_at(tables, grove->splits),
                        .values = table_at(tables, grove->values),
                        .quads = table_at(tables, grove->quads),
                        .n_points = grove->n_points,
                        .level_bytes = sizeof(struct level) + room * sizeof(struct point),
                        .levels = (unsigned char *)(features + n_tiles * n_features)};
    struct level *top = level_at(&d, 0);
    EACH_VECTOR (v)
        top->follows[0][v] = ~(lane_masks){0};
    for (size_t tile = 0; tile < n_tiles; tile++) {
        d.features = features + tile * n_features;
        PLAIN_LOOP
        for (size_t k = 0; k < d.n_points; k++)
            EACH_VECTOR (v)
                top->points[k].edges[0].vectors[v] =
                    d.quads[k / QUAD_POINTS].weight[k % QUAD_POINTS] - (lanes){0};
        for (size_t number = root; number;)
            number = ascend(&d, descend(&d, number));
    }
}

INLINE struct feature *features_of_row(const struct block *block, size_t row)
{
    return (struct feature *)block->scratch + row / TILE_ROWS * contributions_of(block)->n_features;
}

/* The spare lanes of the last tile repeat the last row. */
INLINE void load_tiles(const struct block *block, size_t n_tiles)
{
    const struct contribution_tables *all = contributions_of(block);
    const uint32_t *columns = table_at(block->tables, all->columns);
    for (size_t row = 0; row < n_tiles * TILE_ROWS; row++) {
        const char *values =
            block->rows + (ptrdiff_t)at_most(row, block->count - 1) * block->row_bytes;
        struct feature *features = features_of_row(block, row);
        PLAIN_LOOP
        for (size_t i = 0; i < all->n_features; i++) {
            features[i].values.rows[row % TILE_ROWS] =
                read_value(values + (ptrdiff_t)columns[i] * block->column_bytes, block->float_rows);
            features[i].totals.rows[row % TILE_ROWS] = 0;
        }
    }
}

/* Also clears them for the next output. */
INLINE void store_totals(const struct block *block, double *out)
{
    const struct contribution_tables *all = contributions_of(block);
    const uint32_t *columns = table_at(block->tables, all->columns);
    for (size_t row = 0; row < block->count; row++, out += contributions_width(block)) {
        struct feature *features = features_of_row(block, row);
        PLAIN_LOOP
        for (size_t i = 0; i < all->n_features; i++) {
            out[columns[i]] = features[i].totals.rows[row % TILE_ROWS];
            features[i].totals.rows[row % TILE_ROWS] = 0;
        }
    }
}

void explain_tiles(const struct block *block, double *out)
{
    const struct contribution_tables *all = contributions_of(block);
    const struct explained_output *output = table_at(block->tables, all->outputs);
    size_t n_tiles = (block->count + TILE_ROWS - 1) / TILE_ROWS;
    load_tiles(block, n_tiles);
    for (size_t k = 0; k < outputs_of(block->tables); k++, output++, out += all->n_columns + 1) {
        const struct grove *groves = table_at(block->tables, output->groves);
        for (const struct grove *grove = groves; grove < groves + output->n_groves; grove++)
            for (size_t root = 1; root <= grove->n_trees; root++)
                explain_tree(block, grove, root, n_tiles);
        store_totals(block, out);
    }
}
