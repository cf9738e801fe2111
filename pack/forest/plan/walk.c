/* The tables of the walk. Split n of the flat forest is node n. */
#include <math.h>

#include "pack/forest/plan/planner.h"

/* A set's bitmap only saves a search, so its length is a budget of space, in bits. */
enum {
    BITMAP_FREE_BITS = 1024,    /* allowed to any set */
    BITMAP_BITS_A_CUT = 64,     /* and as many more as its cuts take themselves */
    BITMAP_SPARE_BITS = 64,     /* past twice the last member */
    MOST_BITMAP_BITS = 1 << 24, /* up to here a float holds every whole number */
};

walk_place place_of(const struct flat_forest *flat, int32_t next)
{
    return next < 0 ? ~next
                    : (next - (int32_t)flat->n_splits) *
                          (int32_t)(sizeof(struct walk_node) / sizeof(double));
}

double walk_step_cost(const struct flat_forest *flat)
{
    return flat->n_splits * sizeof(struct walk_node) > WALK_CACHE_BYTES ? WALK_UNCACHED_STEP_CYCLES
                                                                        : WALK_STEP_CYCLES;
}

double walk_cost(const struct flat_forest *flat)
{
    double steps = 0;
    for (size_t i = 0; i < flat->n_trees; i++)
        steps += WALK_START_STEPS +
                 steps_under(flat, root_of(&flat->trees[i])) / flat->trees[i].n_leaves;
    return WALK_FIXED_CYCLES + steps * walk_step_cost(flat);
}

/* How many whole numbers from 0 a bitmap can answer for, if the set treats all of each [k, k + 1)
 * alike, as a set of categories does. */
static size_t bitmap_length(const struct forest *forest, const struct condition *condition)
{
    double longest = BITMAP_FREE_BITS + (double)BITMAP_BITS_A_CUT * condition->n_cuts, length = 0;
    for (size_t i = 0; i < condition->n_cuts; i++) {
        double last = condition->cuts[i], next = nextafter(last, INFINITY);
        if (forest->rounds_input) {
            last = (float)last;
            next = (float)next;
        }
        if (last >= 0 && floor(last) == floor(next))
            return 0;
        length = fmax(length, next + 1);
    }
    /* Values beyond the last member are common, so cover some of them too. */
    return (size_t)fmin(fmin(2 * length + BITMAP_SPARE_BITS, longest), MOST_BITMAP_BITS);
}

uint32_t plan_set(struct planner *planner, const struct condition *condition)
{
    struct walk_set set = {
        .n_cuts = condition->n_cuts,
        .cuts = put_table(planner, condition->cuts, condition->n_cuts * sizeof(double)),
        .n_bits = (uint32_t)bitmap_length(planner->flat.source, condition),
    };
    struct buffer bits = {0};
    size_t below = 0;
    for (uint32_t first = 0; first < set.n_bits; first += 8) {
        unsigned byte = 0;
        for (unsigned bit = 0; bit < 8; bit++) {
            while (below < condition->n_cuts && condition->cuts[below] < first + bit)
                below++;
            byte |= (below & 1) << bit;
        }
        BUFFER_ADD(&bits, uint8_t, (uint8_t)byte);
    }
    set.bits = put_buffer(planner, &bits);
    return put_table(planner, &set, sizeof set);
}

void plan_walk(struct planner *planner)
{
    const struct flat_forest *flat = &planner->flat;
    uint32_t *sets = working_array(planner, flat->n_conditions, sizeof *sets);
    struct walk_node *nodes = working_array(planner, flat->n_splits, sizeof *nodes);
    if (!sets || !nodes)
        return;
    for (size_t i = 0; i < flat->n_splits; i++) {
        const struct flat_split *split = &flat->splits[i];
        const struct condition *condition = &flat->conditions[split->condition];
        nodes[i].feature = flat->features[condition->feature].column;
        nodes[i].next[SIDE_LEFT] = place_of(flat, split->next[0]);
        nodes[i].next[SIDE_RIGHT] = place_of(flat, split->next[1]);
        nodes[i].next[SIDE_NAN] = place_of(flat, split->next[condition->nan_right]);
        if (condition->n_cuts <= 1) {
            nodes[i].threshold = condition->n_cuts ? condition->cuts[0] : INFINITY;
            continue;
        }
        if (!sets[split->condition])
            sets[split->condition] = plan_set(planner, condition);
        nodes[i].set = sets[split->condition];
        nodes[i].feature |= WALK_SET;
        planner->header.abilities |= CAN_TEST_SETS;
    }
    put_table(planner, nodes, flat->n_splits * sizeof *nodes);
    planner->header.nodes_end = (uint32_t)planner->tables.size;

    struct buffer roots = {0};
    for (const struct flat_tree *tree = flat->trees; tree < flat->trees + flat->n_trees; tree++)
        BUFFER_ADD(&roots, walk_place, place_of(flat, root_of(tree)));
    planner->header.roots = put_buffer(planner, &roots);
}

static bool has_plain_levels(const struct flat_forest *flat)
{
    bool is_plain = flat->n_splits > 0;
    for (size_t i = 0; i < flat->n_conditions; i++)
        is_plain &= flat->conditions[i].n_cuts <= 1;
    for (size_t i = 0; i < flat->n_trees; i++)
        is_plain &= flat->trees[i].n_leaves == UINT32_C(1) << flat->trees[i].symmetric_depth;
    return is_plain;
}

void plan_levels(struct planner *planner)
{
    const struct flat_forest *flat = &planner->flat;
    if (!has_plain_levels(flat))
        return;
    struct buffer levels = {0}, firsts = {0};
    uint32_t count = 0;
    for (const struct flat_tree *tree = flat->trees; tree < flat->trees + flat->n_trees; tree++) {
        BUFFER_ADD(&firsts, uint32_t, count);
        for (uint32_t level = 0; level < tree->symmetric_depth; level++, count++) {
            const struct condition *test = &flat->conditions[level_condition(flat, tree, level)];
            BUFFER_ADD(&levels, struct walk_level, test->n_cuts ? test->cuts[0] : INFINITY,
                       flat->features[test->feature].column, test->nan_right);
        }
    }
    BUFFER_ADD(&firsts, uint32_t, count);
    planner->header.levels = put_buffer(planner, &levels);
    planner->header.first_levels = put_buffer(planner, &firsts);
    planner->header.abilities |= CAN_WALK_LEVELS;
}
