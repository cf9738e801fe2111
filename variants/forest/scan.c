/* The scan: a one-row kernel for forests whose reach table would be too large. Each tree has one
 * byte of a vector, which holds the leftmost exit that the row can still take. Splits come parents
 * first and left side first, so a split is on the row's path just when its first exit is that one.
 * If the row then goes right, the byte skips the exits on the left. */
#include "variants/forest/bins.h"
#include "variants/forest/chain.h"

enum { PIECES = SCAN_LANES / SCAN_PIECE_BYTES, MOST_WINDOWS = MAX_SCAN_BINNERS / SCAN_WINDOW };
typedef VECTOR(int8_t, SCAN_PIECE_BYTES) signed_bytes;

enum { LEAF_LANES = MOST_ROW_VECTOR_BYTES / sizeof(uint32_t) };
typedef VECTOR(uint8_t, LEAF_LANES) some_exits;
typedef VECTOR(uint32_t, LEAF_LANES) some_leaves;

/* Each step waits for the last. So where a group fills just one register, two groups take turns. */
enum { GROUPS = PIECES == 1 ? 2 : 1, TOGETHER = GROUPS * SCAN_LANES };

INLINE void take_step(const struct forest_tables *tables, size_t index, const scan_bytes *windows,
                      size_t n_windows, scan_bytes exits[PIECES])
{
    const struct scan_step *step =
        (const struct scan_step *)table_at(tables, tables->scan_steps) + index;
    const scan_bytes *turns = table_at(tables, tables->scan_turns);
    UNROLLED
    for (size_t part = 0; part < PIECES; part++) {
        scan_bytes turned = pick_bins(windows, n_windows, ((const scan_bytes *)step->binner)[part]);
        if (can(tables, CAN_SCAN_INTERVALS))
            turned += turns[index * PIECES + part];
        scan_bytes right =
            (scan_bytes)((signed_bytes)turned > ((const signed_bytes *)step->bound)[part]);
        scan_bytes on_path = (scan_bytes)(exits[part] == ((const scan_bytes *)step->low)[part]);
        /* Opaque, so that only one AND and one addition wait for the last step's exits. */
        scan_bytes skip = opaque_bytes(right & ((const scan_bytes *)step->skip)[part]);
        exits[part] += on_path & skip;
    }
}

INLINE void scan_steps(const struct forest_tables *tables, const uint32_t *first_steps,
                       bool is_pair, const uint8_t *bins, size_t n_windows, uint8_t *out)
{
    scan_bytes windows[MOST_WINDOWS], exits[2][PIECES] = {{{0}}};
    UNROLLED
    for (size_t i = 0; i < n_windows; i++)
        windows[i] = load_window(bins, i);
    size_t one = first_steps[0], middle = first_steps[1], other = middle,
           end = first_steps[1 + is_pair];
    PLAIN_LOOP
    for (size_t n = at_most(middle - one, end - other); n; n--) {
        take_step(tables, one++, windows, n_windows, exits[0]);
        take_step(tables, other++, windows, n_windows, exits[1]);
    }
    PLAIN_LOOP
    while (one < middle)
        take_step(tables, one++, windows, n_windows, exits[0]);
    PLAIN_LOOP
    while (other < end)
        take_step(tables, other++, windows, n_windows, exits[1]);
    UNROLLED
    for (size_t i = 0; i < GROUPS * PIECES; i++)
        ((scan_bytes *)out)[i] = exits[i / PIECES][i % PIECES];
}

/* Scans the first TOGETHER of these trees. */
INLINE void scan_trees(const struct forest_tables *tables, size_t first_tree, size_t n_trees,
                       const uint8_t *bins, uint8_t *exits)
{
    const uint32_t *first_steps =
        (const uint32_t *)table_at(tables, tables->scan_groups) + first_tree / SCAN_LANES;
    bool is_pair = GROUPS == 2 && n_trees > SCAN_LANES;
    if (can(tables, CAN_SCAN_16))
        scan_steps(tables, first_steps, is_pair, bins, 1, exits);
    else if (can(tables, CAN_SCAN_32))
        scan_steps(tables, first_steps, is_pair, bins, 2, exits);
    else if (can(tables, CAN_SCAN_64))
        scan_steps(tables, first_steps, is_pair, bins, 4, exits);
    else if (can(tables, CAN_SCAN_128))
        scan_steps(tables, first_steps, is_pair, bins, MOST_WINDOWS, exits);
}

void scan_row(const struct block *block, size_t row)
{
    const struct forest_tables *tables = block->tables;

    const char *values = block->rows + (ptrdiff_t)row * block->row_bytes;
    uint8_t *bins = block->scratch + tables->scratch.row_bins, found_exits[TOGETHER];
    const struct row_binners *binners = table_at(tables, tables->row_binners);
    PLAIN_LOOP
    for (size_t first = 0; first < tables->n_row_binners; first += ROW_BINNERS) {
        size_t found[ROW_BINNERS];
        find_bins(block, binners++, values, found);
        UNROLLED
        for (size_t i = 0; i < ROW_BINNERS; i++)
            bins[first + i] = (uint8_t)(found[i] - 128);
    }

    const uint32_t *first_leaves = table_at(tables, tables->first_leaves);
    const uint32_t *below = table_at(tables, tables->scan_exits);
    uint32_t *restrict leaves = (uint32_t *)(block->scratch + tables->scratch.leaves);
    bool walks_on = can(tables, CAN_SCAN_DEEP);
    size_t stride = tables->scan_exits_a_tree;
    struct held_total total = hold_total(block, row);
    for (size_t first = 0, count; first < tables->n_trees; first += count) {
        count = at_most(tables->n_trees - first,
                        walks_on ? tables->lanes : trees_at_a_time(tables, TOGETHER));
        for (size_t done = 0; done < count; done += SCAN_LANES) {
            if (done % TOGETHER == 0)
                scan_trees(tables, first + done, count - done, bins, found_exits);
            const uint8_t *exits = found_exits + done % TOGETHER;
            if (walks_on) {
#pragma clang loop unroll_count(4) vectorize(disable)
                for (size_t i = 0; i < SCAN_LANES; i++, below += stride)
                    leaves[done + i] = below[exits[i]];
            } else {
                UNROLLED
                for (size_t i = 0; i < SCAN_LANES; i += LEAF_LANES)
                    *(some_leaves *)&leaves[done + i] =
                        *(const some_leaves *)&first_leaves[first + done + i] +
                        __builtin_convertvector(*(const some_exits *)&exits[i], some_leaves);
            }
        }
        if (can(tables, CAN_WALK_BINS))
            walk_bins(block, bins, count, leaves);
        else if (walks_on)
            walk_trees(block, values, leaves, count, leaves);
        add_row_leaves(block, row, first, count, leaves, &total);
    }
    release_total(block, row, total);
}
