/* The tables of the scan, and how much of each tree it should take. */
#include <math.h>

#include "pack/forest/plan/top.h"

/* choose_scan() tries tops of this size, and of each double of it. */
enum { SMALLEST_TOP_EXITS = 8 };

/* The cuts that the tops use, in binners. */
struct scan_layout {
    struct top_limits limits;
    uint32_t *cut_bins;     /* by cut: binner * 256 + the first bin above it, or 0 if unused */
    uint32_t *last_binners; /* by feature: 1 + the binner, or 0 if unused */
    uint32_t binner_cuts[MAX_SCAN_BINNERS];
    size_t n_binners, n_steps;
    double steps_below;
    bool whole;
    /* By feature: NaN is above the cuts before the first, and below those from the second. */
    struct nan_place {
        uint32_t lowest, highest;
    } *nan_places;
    bool has_intervals; /* or else NaN passes for some number in each feature */
};

/* Free if the bins that go right are an interval of one binner. */
static size_t scan_price(const struct flat_forest *flat, const struct condition *condition)
{
    bool one_binner = flat->features[condition->feature].n_cuts <= BINNER_CUTS;
    return !(condition->n_cuts <= 1 ||
             (condition->n_cuts == 2 && !condition->nan_right && one_binner));
}

static void mark_condition(const struct condition *condition, struct scan_layout *layout)
{
    struct nan_place *nan = &layout->nan_places[condition->feature];
    if (!layout->last_binners[condition->feature])
        nan->highest = UINT32_MAX;
    layout->last_binners[condition->feature] = 1;
    for (size_t i = 0; i < condition->n_cuts; i++) {
        uint32_t cut = condition->cut_ids[i];
        layout->cut_bins[cut] = 1;
        if (condition->nan_right && cut >= nan->lowest)
            nan->lowest = cut + 1;
        else if (!condition->nan_right && cut < nan->highest)
            nan->highest = cut;
    }
    layout->has_intervals |= condition->n_cuts != 1 || nan->lowest > nan->highest;
}

static void mark_tops(const struct flat_forest *flat, struct scan_layout *layout)
{
    size_t group_steps = 0;
    for (size_t i = 0; i < flat->n_trees; i++) {
        struct top top;
        choose_top(flat, &flat->trees[i], &layout->limits, &top);
        for (size_t j = 0; j < top.n_splits; j++)
            mark_condition(&flat->conditions[top.splits[j].condition], layout);
        group_steps = i % SCAN_LANES ? group_steps : 0;
        for (; group_steps < top.n_splits; group_steps++)
            layout->n_steps++;
        layout->steps_below += top.steps_below;
        layout->whole &= top.kind == TOP_WHOLE;
    }
}

/* False if the forest does not allow the choice, or there is no memory. */
static bool lay_out(struct planner *planner, struct scan_choice choice, struct scan_layout *layout)
{
    const struct flat_forest *flat = &planner->flat;
    *layout = (struct scan_layout){
        .limits = {.most_exits = choice.most_exits, .price = scan_price},
        .cut_bins = working_array(planner, flat->n_cuts, sizeof *layout->cut_bins),
        .last_binners = working_array(planner, flat->n_features, sizeof *layout->last_binners),
        .nan_places = working_array(planner, flat->n_features, sizeof *layout->nan_places),
        .whole = true,
    };
    if (planner->tables.failed)
        return false;
    for (size_t i = 0; choice.walks_bins && i < flat->n_conditions; i++) {
        if (scan_price(flat, &flat->conditions[i]))
            return false;
        mark_condition(&flat->conditions[i], layout);
    }
    mark_tops(flat, layout);
    for (size_t i = 0; i < flat->n_features; i++) {
        if (!layout->last_binners[i])
            continue;
        uint32_t *bins = layout->cut_bins + flat->features[i].first_cut;
        if (++layout->n_binners > MAX_SCAN_BINNERS)
            return false;
        for (size_t j = 0; j < flat->features[i].n_cuts; j++) {
            if (!bins[j])
                continue;
            if (layout->binner_cuts[layout->n_binners - 1] == BINNER_CUTS &&
                ++layout->n_binners > MAX_SCAN_BINNERS)
                return false;
            bins[j] = (uint32_t)(layout->n_binners - 1) << 8 |
                      ++layout->binner_cuts[layout->n_binners - 1];
        }
        layout->last_binners[i] = (uint32_t)layout->n_binners;
    }
    return true;
}

/* The kernel comes for 1, 2, 4 and 8 windows of binners. */
static int window_bits(const struct scan_layout *layout)
{
    int bits = 0;
    while (layout->n_binners > (size_t)SCAN_WINDOW << bits)
        bits++;
    return bits;
}

static double scan_cost(const struct flat_forest *flat, const struct scan_layout *layout,
                        bool walks_bins)
{
    double loading = SCAN_UNCACHED_STEP_CYCLES + SCAN_UNCACHED_TURN_CYCLES * layout->has_intervals;
    double streaming = layout->n_steps > SCAN_CACHE_STEPS ? loading : 0;
    double step =
        fmax(SCAN_STEP_CYCLES + ldexp(SCAN_WINDOW_CYCLES, window_bits(layout)), streaming);
    double cost = SCAN_BINNER_CYCLES * (double)layout->n_binners + step * (double)layout->n_steps;
    if (layout->whole)
        return cost;
    double walking = layout->steps_below * walk_step_cost(flat) * (walks_bins ? WALK_BIN_STEPS : 1);
    return cost + WALK_FIXED_CYCLES + SCAN_EXIT_CYCLES * (double)flat->n_trees + walking;
}

struct scan_choice choose_scan(struct planner *planner)
{
    struct scan_choice best = {.cost = INFINITY};
    for (int walks_bins = 0; walks_bins < 2; walks_bins++) {
        struct scan_layout layout = {0};
        struct scan_choice choice = {.most_exits = SMALLEST_TOP_EXITS, .walks_bins = walks_bins};
        for (; choice.most_exits <= MAX_EXITS && !layout.whole && lay_out(planner, choice, &layout);
             choice.most_exits *= 2) {
            choice.cost = scan_cost(&planner->flat, &layout, walks_bins);
            if (choice.cost < best.cost)
                best = choice;
        }
    }
    return best;
}

static void plan_binners(struct planner *planner, const struct scan_layout *layout)
{
    const struct flat_forest *flat = &planner->flat;
    struct binning binnings[MAX_SCAN_BINNERS];
    double *cuts = working_array(planner, layout->n_binners * BINNER_CUTS, sizeof *cuts);
    if (!cuts)
        return;
    size_t next = 0;
    for (size_t i = 0; i < flat->n_features; i++) {
        for (size_t cut = flat->features[i].first_cut; next < layout->last_binners[i]; next++) {
            size_t count = layout->binner_cuts[next];
            binnings[next] = (struct binning){flat->features[i].column, cuts, count, 0};
            for (const double *end = cuts + count; cuts < end; cut++) {
                if (!layout->cut_bins[cut])
                    continue;
                *cuts++ = flat->cuts[cut];
                binnings[next].nan_bin += cut < layout->nan_places[i].lowest;
            }
            if (layout->has_intervals)
                binnings[next].nan_bin = count + 1;
        }
    }
    plan_row_binners(planner, binnings, next);
}

/* Without its `next`. */
static struct bin_node test_of(const struct scan_layout *layout, const struct condition *condition)
{
    uint32_t place = condition->n_cuts ? layout->cut_bins[condition->cut_ids[0]] : 0;
    uint32_t binner = place ? place >> 8 : layout->last_binners[condition->feature] - 1;
    uint32_t nan_bin = layout->binner_cuts[binner] + 1;
    uint32_t first = place ? place & 0xff : nan_bin, end = nan_bin + condition->nan_right;
    if (condition->n_cuts == 2)
        end = layout->cut_bins[condition->cut_ids[1]] & 0xff;
    if (!layout->has_intervals)
        end = 256;
    return (struct bin_node){.binner = (uint8_t)binner,
                             .turn = (uint8_t)(256 - end),
                             .bound = (int8_t)(INT8_MAX - (int)(end - first))};
}

static void plan_bin_nodes(struct planner *planner, const struct scan_layout *layout)
{
    const struct flat_forest *flat = &planner->flat;
    struct buffer nodes = {0};
    for (const struct flat_split *split = flat->splits; split < flat->splits + flat->n_splits;
         split++) {
        struct bin_node node = test_of(layout, &flat->conditions[split->condition]);
        node.next[0] = place_of(flat, split->next[0]);
        node.next[1] = place_of(flat, split->next[1]);
        buffer_add(&nodes, &node, sizeof node);
    }
    put_buffer(planner, &nodes);
    planner->header.bin_nodes_end = (uint32_t)planner->tables.size;
    planner->header.abilities |= CAN_WALK_BINS;
}

static void set_lane(struct scan_step *step, uint8_t *turns, size_t lane, struct bin_node test,
                     const struct top_split *split)
{
    step->binner[lane] = test.binner;
    step->bound[lane] = test.bound;
    step->low[lane] = (uint8_t)split->low;
    step->skip[lane] = (uint8_t)(split->middle - split->low);
    turns[lane] = test.turn;
}

void plan_scan(struct planner *planner, struct scan_choice choice)
{
    const struct flat_forest *flat = &planner->flat;
    struct forest_tables *header = &planner->header;
    struct scan_layout layout;
    if (!lay_out(planner, choice, &layout))
        return;
    size_t most_exits = choice.most_exits;
    size_t n_groups = (flat->n_trees + SCAN_LANES - 1) / SCAN_LANES;
    size_t n_exits = layout.whole ? 0 : n_groups * SCAN_LANES * most_exits;
    struct scan_step *steps = working_array(planner, layout.n_steps, sizeof *steps);
    uint8_t *turns = working_array(planner, layout.n_steps, SCAN_LANES);
    uint32_t *first_steps = working_array(planner, n_groups + 1, sizeof *first_steps);
    int32_t *exits = working_array(planner, n_exits, sizeof *exits);
    if (!steps || !turns || !first_steps || !exits)
        return;
    uint32_t end = 0;
    for (size_t i = 0; i < flat->n_trees; i++) {
        struct top top;
        choose_top(flat, &flat->trees[i], &layout.limits, &top);
        sort_splits(&top);
        uint32_t first = first_steps[i / SCAN_LANES];
        for (size_t j = 0; j < top.n_splits; j++)
            set_lane(&steps[first + j], turns + (first + j) * SCAN_LANES, i % SCAN_LANES,
                     test_of(&layout, &flat->conditions[top.splits[j].condition]), &top.splits[j]);
        for (size_t j = 0; n_exits && j <= top.n_splits; j++)
            exits[i * most_exits + j] = top.exits[j];
        end = first + top.n_splits > end ? first + (uint32_t)top.n_splits : end;
        first_steps[i / SCAN_LANES + 1] = end;
    }
    plan_binners(planner, &layout);
    if (choice.walks_bins && !layout.whole)
        plan_bin_nodes(planner, &layout);
    header->scan_steps = put_table(planner, steps, layout.n_steps * sizeof *steps);
    if (layout.has_intervals) {
        header->scan_turns = put_table(planner, turns, layout.n_steps * SCAN_LANES);
        header->abilities |= CAN_SCAN_INTERVALS;
    }
    header->scan_groups = put_table(planner, first_steps, (n_groups + 1) * sizeof *first_steps);
    header->scan_exits = put_table(planner, exits, n_exits * sizeof *exits);
    header->scan_exits_a_tree = (uint32_t)most_exits;
    header->abilities |=
        (uint32_t)CAN_SCAN_16 << window_bits(&layout) | (layout.whole ? 0 : CAN_SCAN_DEEP);
}
