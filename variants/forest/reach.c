/* The one-row kernel of the reach table. Each feature's bin selects a row of the table, which has a
 * bit for each leaf that is still possible. In the AND of those rows, a tree's lowest bit is its
 * leaf. A symmetric tree has one byte instead, and the AND is the leaf's number itself. */
#include "variants/forest/bins.h"
#include "variants/forest/chain.h"

enum { PIECE_BYTES = NATIVE_BYTES < MOST_ROW_VECTOR_BYTES ? NATIVE_BYTES : MOST_ROW_VECTOR_BYTES };
enum { PIECES = REACH_CHUNK_BYTES / PIECE_BYTES, WORDS = PIECE_BYTES / 4 };
typedef VECTOR(uint32_t, WORDS) __attribute__((aligned(16))) words;
typedef VECTOR(int32_t, WORDS) ints;
typedef VECTOR(float, WORDS) floats;

union chunk {
    words pieces[PIECES];
    uint64_t longs[REACH_CHUNK_BYTES / 8];
    uint8_t bytes[REACH_CHUNK_BYTES];
};

/* A power of two converts to float exactly, and the exponent is its position. */
INLINE words lowest_bits(words bits)
{
    floats lowest = __builtin_convertvector((ints)(bits & -bits), floats);
    return ((words)lowest >> 23 & 0xff) - 127;
}

/* Returns how many trees a chunk has. */
INLINE size_t decode_chunk(const struct forest_tables *tables, const union chunk *chunk,
                           const uint32_t *restrict first_leaves, uint32_t *restrict leaves)
{
    if (can(tables, CAN_REACH_32)) {
        UNROLLED
        for (size_t i = 0; i < PIECES; i++)
            ((words *)leaves)[i] = ((const words *)first_leaves)[i] + lowest_bits(chunk->pieces[i]);
        return REACH_CHUNK_BYTES / 4;
    }
    if (can(tables, CAN_REACH_64)) {
        UNROLLED
        for (size_t i = 0; i < REACH_CHUNK_BYTES / 8; i++)
            leaves[i] = first_leaves[i] + (uint32_t)__builtin_ctzll(chunk->longs[i]);
        return REACH_CHUNK_BYTES / 8;
    }
    if (can(tables, CAN_REACH_8)) {
        VECTOR_LOOP
        for (size_t i = 0; i < REACH_CHUNK_BYTES; i++)
            leaves[i] = first_leaves[i] + chunk->bytes[i];
    }
    return REACH_CHUNK_BYTES;
}

/* Writes the offsets of the table's rows for these values. */
INLINE void select_rows(const struct block *block, const char *values, uint32_t *selected)
{
    const struct forest_tables *tables = block->tables;
    const struct row_binners *binners = table_at(tables, tables->row_binners);
    PLAIN_LOOP
    for (size_t first = 0; first < tables->n_row_binners; first += ROW_BINNERS, binners++) {
        size_t bins[ROW_BINNERS];
        find_bins(block, binners, values, bins);
        UNROLLED
        for (size_t i = 0; i < ROW_BINNERS; i++) {
            /* Bin 0 of any feature rules out no leaf. Sharing one row for that saves cache. */
            uint32_t own = -(uint32_t)(bins[i] || can(tables, CAN_REACH_8));
            selected[first + i] =
                ((binners->first_row[i] & own) + (uint32_t)bins[i]) * tables->reach_row_bytes;
        }
    }
}

INLINE union chunk and_rows(const char *column, const uint32_t *selected, size_t n_selected)
{
    union chunk chunk;
    UNROLLED
    for (size_t part = 0; part < PIECES; part++)
        chunk.pieces[part] = ~(words){0};
#pragma clang loop unroll_count(2)
    for (size_t i = 0; i < n_selected; i++) {
        UNROLLED
        for (size_t part = 0; part < PIECES; part++)
            chunk.pieces[part] &= ((const words *)(column + selected[i]))[part];
    }
    return chunk;
}

void reach_row(const struct block *block, size_t row)
{
    const struct forest_tables *tables = block->tables;
    uint32_t *selected = (uint32_t *)(block->scratch + tables->scratch.row_bins);
    select_rows(block, block->rows + (ptrdiff_t)row * block->row_bytes, selected);

    const char *column = table_at(tables, tables->reach);
    const uint32_t *first_leaves = table_at(tables, tables->first_leaves);
    uint32_t *leaves = (uint32_t *)(block->scratch + tables->scratch.leaves);
    /* Additions stay one pass of this loop behind, so that their leaves are ready when their turn
     * comes. */
    uint32_t *earlier = leaves + tables->lanes;
    struct held_total total = hold_total(block, row);
    size_t n_trees = tables->n_trees, first = 0, n_earlier = 0;
    do {
        size_t wanted = at_most(n_trees - first, trees_at_a_time(tables, 1)), count = 0;
        for (; count < wanted; column += REACH_CHUNK_BYTES) {
            union chunk chunk = and_rows(column, selected, tables->n_row_binners);
            count += decode_chunk(tables, &chunk, first_leaves + first + count, leaves + count);
        }
        add_row_leaves(block, row, first - n_earlier, n_earlier, earlier, &total);
        uint32_t *spare = earlier;
        earlier = leaves;
        leaves = spare;
        n_earlier = at_most(count, n_trees - first);
        first += n_earlier;
    } while (n_earlier);
    release_total(block, row, total);
}
