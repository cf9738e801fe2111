/* The steps of mask_steps.h for masks of MASK_BYTES bytes. Row MASK_BYTES * j + k is bit j of byte
 * k, so bytes become bit planes and back by shifts alone, and the same code serves every vector
 * unit. */
#include "variants/forest/mask_steps.h"

#define PASTE(name, bytes) name##_##bytes
#define WITH_WIDTH(name, bytes) PASTE(name, bytes)

/* A piece is as much of a mask as fits in one register. */
enum { PIECE_BYTES = MASK_BYTES < NATIVE_BYTES ? MASK_BYTES : NATIVE_BYTES };
enum { PIECES = MASK_BYTES / PIECE_BYTES };
typedef VECTOR(uint64_t, MASK_BYTES / 8) __attribute__((aligned(16))) mask;
typedef VECTOR(uint64_t, PIECE_BYTES / 8) __attribute__((aligned(16))) piece;

typedef VECTOR(uint16_t, PIECE_BYTES) wide_bins;
typedef VECTOR(uint8_t, PIECE_BYTES) narrow_bins;

/* Transposes the 8 x 8 bits at each byte position. It is its own inverse. */
INLINE void transpose(piece bits[8])
{
    static const uint64_t lower[3] = {0x5555555555555555, 0x3333333333333333, 0x0f0f0f0f0f0f0f0f};
    UNROLLED
    for (int level = 0; level < 3; level++) {
        int distance = 1 << level;
        UNROLLED
        for (int i = 0; i < 8; i++) {
            if (i & distance)
                continue;
            piece a = bits[i], b = bits[i + distance];
            piece differing = (a >> distance ^ b) & lower[level];
            bits[i] = a ^ differing << distance;
            bits[i + distance] = b ^ differing;
        }
    }
}

INLINE void store_transposed(piece bits[8], piece *out)
{
    transpose(bits);
    UNROLLED
    for (size_t i = 0; i < 8; i++)
        out[i * PIECES] = bits[i];
}

/* at_least[b] = the rows in bin b or above, for b from 1. This is a search tree whose conditions
 * are the bins' bits, so each mask takes one step of struct split_op. */
static void make_cut_masks(const uint16_t *bins, size_t n_bins, mask *at_least)
{
    mask planes[8];
    PLAIN_LOOP
    for (size_t part = 0; part < PIECES; part++) {
        piece bits[8];
        UNROLLED
        for (size_t i = 0; i < 8; i++)
            bits[i] = (piece) __builtin_convertvector(((const wide_bins *)bins)[i * PIECES + part],
                                                      narrow_bins);
        store_transposed(bits, (piece *)planes + part);
    }
    PLAIN_LOOP
    for (int bit = 31 - __builtin_clz((unsigned)n_bins - 1); bit >= 0; bit--) {
        size_t step = (size_t)1 << bit;
        mask plane = planes[bit], low = ~(mask){0};
        size_t bin = step;
        PLAIN_LOOP
        for (; bin + step < n_bins; bin += 2 * step) {
            mask high = at_least[bin + step];
            at_least[bin] = high | (low & plane);
            low = high;
        }
        if (bin < n_bins)
            at_least[bin] = low & plane;
    }
}

/* Writes masks up to a multiple of 8. */
static void make_set_masks(const struct block *block, const struct binner *binner,
                           const uint16_t *bins, mask *next)
{
    const uint8_t *chunk = table_at(block->tables, binner->sets);
    uint8_t *columns = block->scratch + block->tables->scratch.exits;
    PLAIN_LOOP
    for (size_t set = 0; set < binner->n_sets; set += 8) {
        if (set % SET_CHUNK == 0)
            look_up_sets(chunk + set / 8 * binner->n_bins, bins, block->count, columns);
        const piece *column = (const piece *)(columns + set % SET_CHUNK / 8 * BLOCK_ROWS);
        PLAIN_LOOP
        for (size_t part = 0; part < PIECES; part++) {
            piece bits[8];
            UNROLLED
            for (size_t i = 0; i < 8; i++)
                bits[i] = column[i * PIECES + part];
            store_transposed(bits, (piece *)(next + set) + part);
        }
    }
}

static void derive_masks(const uint16_t *list, size_t count, const mask *masks, mask *next)
{
    PLAIN_LOOP
    for (const mask *end = next + count; next < end; next++) {
        size_t pairs = *list++;
        mask even = masks[list[0]], odd = masks[list[1]];
        PLAIN_LOOP
        for (list += 2; --pairs; list += 2) {
            even ^= masks[list[0]];
            odd ^= masks[list[1]];
        }
        *next = even ^ odd;
    }
}

void WITH_WIDTH(make_masks, MASK_BYTES)(const struct block *block, const struct stage *stage)
{
    const struct forest_tables *tables = block->tables;
    const struct binner *binners = table_at(tables, stage->binners);
    uint16_t *bins = (uint16_t *)(block->scratch + tables->scratch.bins);
    mask *masks = (mask *)(block->scratch + tables->scratch.masks);
    mask *slots = (mask *)(block->scratch + tables->scratch.slots);
    masks[MASK_NONE] = slots[SLOT_NONE] = (mask){0};
    masks[MASK_ALL] = slots[SLOT_ALL] = ~(mask){0};

    mask *next = masks + FIRST_MASK;
    PLAIN_LOOP
    for (size_t i = 0; i < stage->n_binners; i++) {
        size_t member = i % BINNER_GROUP;
        if (member == 0)
            bin_columns(block, binners + i, at_most(stage->n_binners - i, BINNER_GROUP), bins);
        if (can(tables, CAN_LOOK_UP_SETS) && binners[i].n_sets) {
            make_set_masks(block, &binners[i], bins + member * BLOCK_ROWS, next);
            next += binners[i].n_sets;
        } else {
            make_cut_masks(bins + member * BLOCK_ROWS, binners[i].n_bins, next - 1);
            next += binners[i].n_bins - 1;
        }
    }
    derive_masks(table_at(tables, stage->derived), stage->n_derived, masks, next);
}

INLINE mask *slot_at(mask *slots, size_t scaled)
{
    return (mask *)((char *)slots + scaled * (MASK_BYTES / SLOT_SCALE));
}

/* Loads are what limits this loop, so each op takes one. They come in batches, as in walk.c. */
INLINE void run_ops(const struct split_op *ops, size_t count, const mask *masks, mask *slots)
{
    PLAIN_LOOP
    for (const struct split_op *end = ops + count; ops < end; ops += OP_BATCH) {
        uint64_t batch[OP_BATCH];
        UNROLLED
        for (size_t i = 0; i < OP_BATCH; i++)
            batch[i] = ((const uint64_t *)ops)[i];
        UNROLLED
        for (size_t i = 0; i < OP_BATCH; i++) {
            struct split_op op;
            __builtin_memcpy(&op, &batch[i], sizeof op);
            *slot_at(slots, op.self) =
                *slot_at(slots, op.high) | (*slot_at(slots, op.low) & masks[op.goes_right]);
        }
    }
}

/* Going from exit k - 1 to exit k flips bit ctz(k) of the exit's Gray code, so each slot is XORed
 * into just one bit plane. slots[k * PIECES] is exit k's. */
INLINE void decode_slots(const piece *slots, size_t n_exits, piece bits[8])
{
    UNROLLED
    for (size_t bit = 0; bit < 8; bit++)
        bits[bit] = (piece){0};
    PLAIN_LOOP
    for (size_t first = 0; first < n_exits; first += 8) {
        UNROLLED
        for (size_t k = 1; k < 8; k++)
            bits[__builtin_ctzl(k)] ^= slots[(first + k) * PIECES];
    }
    UNROLLED
    for (size_t bit = 3; bit < 8; bit++) {
        PLAIN_LOOP
        for (size_t k = (size_t)1 << bit; k < n_exits; k += (size_t)2 << bit)
            bits[bit] ^= slots[k * PIECES];
    }
    UNROLLED
    for (size_t bit = 7; bit > 0; bit--)
        bits[bit - 1] ^= bits[bit];
}

void WITH_WIDTH(find_exits, MASK_BYTES)(const struct block *block, const struct mask_tree *tree,
                                        const struct split_op *ops, uint8_t *exits)
{
    const struct forest_tables *tables = block->tables;
    const mask *masks = (const mask *)(block->scratch + tables->scratch.masks);
    mask *slots = (mask *)(block->scratch + tables->scratch.slots);
    size_t n_exits = tree->n_exits;
    piece bits[8];
    if (can(tables, CAN_MASK_SYMMETRIC) && tree->kind == TOP_SYMMETRIC) {
        const uint16_t *levels = table_at(tables, tree->extra);
        PLAIN_LOOP
        for (size_t first = 0; first < n_exits; first += 8, exits += BLOCK_ROWS) {
            PLAIN_LOOP
            for (size_t part = 0; part < PIECES; part++) {
                UNROLLED
                for (size_t bit = 0; bit < 8; bit++)
                    bits[bit] = ((const piece *)&masks[levels[first + bit]])[part];
                store_transposed(bits, (piece *)exits + part);
            }
        }
        return;
    }
    run_ops(ops, tree->n_ops, masks, slots);
    const piece *tree_slots = (const piece *)&slots[tree->first_slot - 1];
    PLAIN_LOOP
    for (size_t part = 0; part < PIECES; part++) {
        decode_slots(tree_slots + part, n_exits, bits);
        store_transposed(bits, (piece *)exits + part);
    }
}
