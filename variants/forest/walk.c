/* Walks many paths at once, a level at a time and without branches, so that their loads overlap.
 * Each pass drops the paths that have reached a leaf. */
#include "variants/forest/chain.h"
#include "variants/forest/set_side.h"

struct path {
    _Alignas(8) walk_place place;
    uint32_t lane;
};

/* Notes where each path stands, and keeps those that go on. Hosts that guard against speculative
 * store bypass hold every load until earlier stores have addresses, so loads come in batches. */
static size_t keep_unfinished(struct path *paths, size_t count, uint32_t *leaves,
                              uint32_t spare_lane)
{
    UNROLLED
    for (size_t i = 0; i < WALK_BATCH; i++)
        paths[count + i] = (struct path){.lane = spare_lane};
    size_t n_kept = 0;
    PLAIN_LOOP
    for (size_t first = 0; first < count; first += WALK_BATCH) {
        uint64_t batch[WALK_BATCH];
        UNROLLED
        for (size_t i = 0; i < WALK_BATCH; i++)
            __builtin_memcpy(&batch[i], paths + first + i, sizeof *paths);
        UNROLLED
        for (size_t i = 0; i < WALK_BATCH; i++) {
            uint32_t place = (uint32_t)batch[i];
            __builtin_memcpy(paths + n_kept, &batch[i], sizeof *paths);
            leaves[batch[i] >> 32] = place;
            n_kept += place >> 31;
        }
    }
    return n_kept;
}

INLINE struct path *start_paths(const struct block *block, const uint32_t *starts, size_t count)
{
    struct path *paths = (struct path *)(block->scratch + block->tables->scratch.queues);
    /* As whole words, or LLVM would interleave the halves in vectors of twice the width. */
    VECTOR_LOOP
    for (size_t lane = 0; lane < count; lane++) {
        uint64_t path = starts[lane] | (uint64_t)lane << 32;
        __builtin_memcpy(&paths[lane], &path, sizeof path);
    }
    return paths;
}

INLINE void step_by_bins(const uint32_t *nodes_end, const uint8_t *bins, struct path *paths,
                         size_t count)
{
#pragma clang loop unroll_count(4) vectorize(disable)
    for (struct path *path = paths; path < paths + count; path++) {
        const struct bin_node *node = (const struct bin_node *)(nodes_end + path->place);
        uint8_t turn = forest_abilities & CAN_SCAN_INTERVALS ? node->turn : 0;
        path->place = node->next[(int8_t)(bins[node->binner] + turn) > node->bound];
    }
}

/* What the nodes test. The kind is a constant wherever walk() is inlined. */
struct walk_input {
    enum { WALK_FLOATS, WALK_DOUBLES, WALK_BINS } kind;
    const void *start;
    ptrdiff_t lane_bytes, column_bytes; /* of floats and doubles */
};

INLINE void step_by_values(const struct forest_tables *tables, const double *nodes_end,
                           struct walk_input input, struct path *paths, size_t count)
{
#pragma clang loop unroll_count(2)
    for (struct path *path = paths; path < paths + count; path++) {
        const struct walk_node *node = (const struct walk_node *)(nodes_end + path->place);
        bool is_set = (forest_abilities & CAN_TEST_SETS) && node->feature & WALK_SET;
        uint32_t feature =
            node->feature & (forest_abilities & CAN_TEST_SETS ? ~WALK_SET : UINT32_MAX);
        const char *row = (const char *)input.start + (ptrdiff_t)path->lane * input.lane_bytes;
        double x =
            read_value(row + (ptrdiff_t)feature * input.column_bytes, input.kind == WALK_FLOATS);
        path->place = node->next[is_set ? set_side(tables, table_at(tables, node->set), x,
                                                   tables->rounds_input)
                                        : threshold_side(x, node->threshold)];
    }
}

INLINE void walk(const struct block *block, struct walk_input input, const uint32_t *starts,
                 size_t count, uint32_t *leaves)
{
    const struct forest_tables *tables = block->tables;
    const void *nodes_end =
        table_at(tables, input.kind == WALK_BINS ? tables->bin_nodes_end : tables->nodes_end);
    struct path *paths = start_paths(block, starts, count);
    while ((count = keep_unfinished(paths, count, leaves, tables->lanes))) {
        if (input.kind == WALK_BINS)
            step_by_bins(nodes_end, input.start, paths, count);
        else
            step_by_values(tables, nodes_end, input, paths, count);
    }
}

INLINE void walk_values(const struct block *block, const char *rows, ptrdiff_t lane_bytes,
                        const uint32_t *starts, size_t count, uint32_t *leaves)
{
    if (block->float_rows)
        walk(block, (struct walk_input){WALK_FLOATS, rows, lane_bytes, block->column_bytes}, starts,
             count, leaves);
    else
        walk(block, (struct walk_input){WALK_DOUBLES, rows, lane_bytes, block->column_bytes},
             starts, count, leaves);
}

void walk_bins(const struct block *block, const uint8_t *bins, size_t count, uint32_t *leaves)
{
    walk(block, (struct walk_input){.kind = WALK_BINS, .start = bins}, leaves, count, leaves);
}

void walk_block(const struct block *block, uint32_t *leaves)
{
    walk_values(block, block->rows, block->row_bytes, leaves, block->count, leaves);
}

void walk_trees(const struct block *block, const char *row, const uint32_t *starts, size_t count,
                uint32_t *leaves)
{
    walk_values(block, row, 0, starts, count, leaves);
}

/* No test waits for another, and the table is read in order. */
INLINE void walk_levels(const struct block *block, const char *row, bool is_float, size_t first,
                        size_t count, uint32_t *leaves)
{
    const struct forest_tables *tables = block->tables;
    const struct walk_level *levels = table_at(tables, tables->levels);
    const uint32_t *first_levels = table_at(tables, tables->first_levels);
    const uint32_t *first_leaves = table_at(tables, tables->first_leaves);
    PLAIN_LOOP
    for (size_t tree = first; tree < first + count; tree++) {
        uint32_t leaf = 0;
        PLAIN_LOOP
        for (size_t i = first_levels[tree]; i < first_levels[tree + 1]; i++) {
            double x =
                read_value(row + (ptrdiff_t)levels[i].feature * block->column_bytes, is_float);
            leaf = 2 * leaf + ((x > levels[i].threshold) | (levels[i].nan_right & (x != x)));
        }
        leaves[tree - first] = first_leaves[tree] + leaf;
    }
}

void walk_row(const struct block *block, size_t row)
{
    const struct forest_tables *tables = block->tables;
    const uint32_t *roots = table_at(tables, tables->roots);
    const char *values = block->rows + (ptrdiff_t)row * block->row_bytes;
    uint32_t *leaves = (uint32_t *)(block->scratch + tables->scratch.leaves);
    struct held_total total = hold_total(block, row);
    for (size_t first = 0, count; first < tables->n_trees; first += count) {
        count = at_most(tables->n_trees - first, tables->lanes);
        if (!can(tables, CAN_WALK_LEVELS))
            walk_trees(block, values, roots + first, count, leaves);
        else if (block->float_rows)
            walk_levels(block, values, true, first, count, leaves);
        else
            walk_levels(block, values, false, first, count, leaves);
        add_row_leaves(block, row, first, count, leaves, &total);
    }
    release_total(block, row, total);
}
