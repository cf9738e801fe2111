/* The reach table. A split that sends a bin right rules out the leaves on its
 * left; the leftmost leaf that no split rules out is the row's. */
#include <math.h>
#include <string.h>

#include "pack/forest/plan/planner.h"

/* Beyond this the table misses the caches and slows down opening. */
enum { MOST_TABLE_BYTES = 4 << 20, MOST_BINNER_CUTS = UINT16_MAX - 1 };
/* Rows of up to this many chunks are not padded, as a chunk more would add a quarter or more. */
enum { SHORT_ROW_CHUNKS = 4 };

/* Bytes for each tree, or 0 if one has too many leaves. */
static size_t lane_bytes(const struct flat_forest *flat)
{
    bool symmetric = true;
    size_t most_leaves = 0;
    for (const struct flat_tree *tree = flat->trees; tree < flat->trees + flat->n_trees; tree++) {
        symmetric &= tree->n_leaves == UINT32_C(1) << tree->symmetric_depth;
        most_leaves = tree->n_leaves > most_leaves ? tree->n_leaves : most_leaves;
    }
    if (symmetric && most_leaves <= 256)
        return 1;
    if (most_leaves <= 32)
        return 4;
    return most_leaves <= 64 ? 8 : 0;
}

static size_t row_bytes(const struct flat_forest *flat)
{
    size_t chunks = (flat->n_trees * lane_bytes(flat) + REACH_CHUNK_BYTES - 1) / REACH_CHUNK_BYTES;
    /* An odd count keeps the rows out of each other's cache sets. */
    return (chunks > SHORT_ROW_CHUNKS ? chunks | 1 : chunks) * REACH_CHUNK_BYTES;
}

/* Each feature has a bin more than it has cuts, and then one for NaN. */
static size_t first_row(const struct flat_forest *flat, size_t feature)
{
    return 2 * feature +
           (feature < flat->n_features ? flat->features[feature].first_cut : flat->n_cuts);
}

double reach_cost(const struct flat_forest *flat)
{
    size_t table_bytes = first_row(flat, flat->n_features) * row_bytes(flat);
    _Static_assert(MOST_TABLE_BYTES / REACH_CHUNK_BYTES <= MOST_BINNER_CUTS, "bins are 16 bits");
    if (!flat->n_features || !lane_bytes(flat) || table_bytes > MOST_TABLE_BYTES)
        return INFINITY;
    double bytes_a_cycle =
        table_bytes > REACH_CACHE_BYTES ? REACH_UNCACHED_BYTES_A_CYCLE : REACH_BYTES_A_CYCLE;
    return (double)flat->n_features *
           (REACH_BINNER_CYCLES + (double)row_bytes(flat) / bytes_a_cycle);
}

static void clear_bits(unsigned char *lane, size_t bytes, uint64_t bits)
{
    for (size_t i = 0; i < bytes; i++)
        lane[i] &= (unsigned char)~(bits >> 8 * i);
}

/* Clears `bits` of one lane in the rows of the bins that take the given side. */
static void clear_side(const struct flat_forest *flat, const struct condition *condition,
                       bool right, uint64_t bits, unsigned char *lane, size_t bytes, size_t stride)
{
    const struct used_feature *feature = &flat->features[condition->feature];
    lane += first_row(flat, condition->feature) * stride;
    size_t below = 0;
    for (size_t bin = 0; bin <= feature->n_cuts; bin++, lane += stride) {
        if (below < condition->n_cuts && condition->cut_ids[below] < feature->first_cut + bin)
            below++;
        if ((below & 1) == right)
            clear_bits(lane, bytes, bits);
    }
    if (condition->nan_right == right)
        clear_bits(lane, bytes, bits);
}

static void fill_lane(const struct flat_forest *flat, const struct flat_tree *tree,
                      unsigned char *lane, size_t bytes, size_t stride)
{
    if (bytes > 1) {
        for (size_t i = 0; i + 1 < tree->n_leaves; i++) {
            const struct flat_split *split = &flat->splits[tree->first_split + i];
            uint64_t left = (UINT64_C(1) << split->middle) - (UINT64_C(1) << split->low);
            clear_side(flat, &flat->conditions[split->condition], true, left, lane, bytes, stride);
        }
        return;
    }
    for (size_t row = 0; row < first_row(flat, flat->n_features); row++)
        lane[row * stride] = (unsigned char)(tree->n_leaves - 1);
    for (uint32_t level = 0; level < tree->symmetric_depth; level++)
        clear_side(flat, &flat->conditions[level_condition(flat, tree, level)], false,
                   tree->n_leaves >> (level + 1), lane, bytes, stride);
}

void plan_reach(struct planner *planner)
{
    const struct flat_forest *flat = &planner->flat;
    struct forest_tables *header = &planner->header;
    size_t bytes = lane_bytes(flat), stride = row_bytes(flat);
    size_t table_bytes = first_row(flat, flat->n_features) * stride;
    unsigned char *table = working_array(planner, table_bytes, 1);
    struct binning *binnings = working_array(planner, flat->n_features, sizeof *binnings);
    if (!table || !binnings)
        return;
    memset(table, 0xff, table_bytes);
    for (size_t i = 0; i < flat->n_trees; i++)
        fill_lane(flat, &flat->trees[i], table + i * bytes, bytes, stride);

    for (size_t i = 0; i < flat->n_features; i++) {
        const struct used_feature *feature = &flat->features[i];
        binnings[i] = (struct binning){feature->column, flat->cuts + feature->first_cut,
                                       feature->n_cuts, feature->n_cuts + 1};
    }
    plan_row_binners(planner, binnings, flat->n_features);
    header->reach = put_table(planner, table, table_bytes);
    header->reach_row_bytes = (uint32_t)stride;
    header->abilities |= bytes == 1 ? CAN_REACH_8 : 0;
    header->abilities |= bytes == 4 ? CAN_REACH_32 : 0;
    header->abilities |= bytes == 8 ? CAN_REACH_64 : 0;
}
