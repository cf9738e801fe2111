/* The tables of the kernels for contributions. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pack/forest/plan/planner.h"
#include "pack/forest/plan/quadrature.h"
#include "pack/forest/plan/shares.h"

enum {
    MOST_PATH_FEATURES = 1024,
    MOST_SCRATCH_BYTES = 16 << 20,
    GROVE_SPLITS = 128,       /* whose scratch about fills a first-level cache */
    MOST_BLOCK_ROWS = 256,    /* enough tiles to repay fetching a tree and learning its shape */
    CACHED_BYTES = 512 << 10, /* of a block's values and totals: half a second-level cache */
    FEWEST_TILE_ROWS = 6,     /* a tile takes about as long as the row kernel does for so many */
};

struct ranked_tree {
    const struct flat_tree *flat;
    uint32_t n_points;
};

/* A split of the grove in hand. */
struct member {
    uint32_t index;      /* in the flat forest */
    uint32_t first_turn; /* of its tree, in the grove */
    const struct flat_tree *tree;
};

struct explainer {
    struct planner *planner;
    const struct flat_forest *flat;
    bool small_scratch;
    const struct weighing *weighings;
    struct ranked_tree *trees; /* those that have splits */
    size_t n_trees;
    uint32_t *numbers;                          /* for each split, in its grove */
    uint32_t *sets;                             /* for each condition: its table, or 0 */
    uint32_t rules[MOST_PATH_FEATURES / 2 + 1]; /* by their number of points */
    struct buffer *groves;                      /* for each output */
    double *means;                              /* for each output, of its trees together */
    size_t row_bytes, level_bytes;              /* the most scratch that each kernel needs */

    /* Of the grove in hand. */
    struct member *members;
    struct weighed_split *splits;
    struct addend *addends;
    double *values;
};

static int compare_kinds(const struct ranked_tree *a, const struct ranked_tree *b)
{
    const struct tree *x = a->flat->source, *y = b->flat->source;
    if (x->first_output != y->first_output)
        return x->first_output - y->first_output;
    return x->n_values != y->n_values ? x->n_values - y->n_values
                                      : (int)a->n_points - (int)b->n_points;
}

static int compare_trees(const void *first, const void *second)
{
    const struct ranked_tree *a = first, *b = second;
    return compare_kinds(a, b) ? compare_kinds(a, b) : (a->flat > b->flat) - (a->flat < b->flat);
}

/* A leaf with d features on its path gives a polynomial of degree d - 1. */
static bool rank_trees(struct explainer *e, struct error *error)
{
    const struct flat_forest *flat = e->flat;
    for (const struct flat_tree *tree = flat->trees; tree < flat->trees + flat->n_trees; tree++) {
        size_t n_features = 0;
        for (size_t i = 0; i + 1 < tree->n_leaves; i++)
            n_features = larger(n_features, e->weighings[tree->first_split + i].n_path_features);
        if (n_features > MOST_PATH_FEATURES)
            return fail(error,
                        "--contributions: tree %td: a path tests %zu features; the limit is %d",
                        tree->source - flat->source->trees, n_features, MOST_PATH_FEATURES);
        if (n_features > 0)
            e->trees[e->n_trees++] = (struct ranked_tree){tree, (uint32_t)(n_features + 1) / 2};
        for (int32_t k = 0; n_features == 0 && k < tree->source->n_values; k++)
            e->means[tree->source->first_output + k] += tree->source->nodes->values[k];
    }
    qsort(e->trees, e->n_trees, sizeof *e->trees, compare_trees);
    return true;
}

static uint32_t rule_with(struct explainer *e, size_t n_points)
{
    struct buffer quads = {0};
    if (e->rules[n_points])
        return e->rules[n_points];
    for (size_t i = 0; i * QUAD_POINTS < n_points; i++) {
        struct quad quad = gauss_legendre_quad(n_points, i);
        buffer_add(&quads, &quad, sizeof quad);
    }
    return e->rules[n_points] = put_buffer(e->planner, &quads);
}

/* Takes trees from `first` on, and makes their roots the first members. */
static struct grove start_grove(struct explainer *e, size_t first)
{
    struct grove grove = {.n_points = e->trees[first].n_points};
    size_t most_splits = e->small_scratch ? 0 : GROVE_SPLITS;
    for (size_t t = first; t < e->n_trees && !compare_kinds(&e->trees[first], &e->trees[t]); t++) {
        const struct flat_tree *tree = e->trees[t].flat;
        if (t > first && grove.n_splits + tree->n_leaves - 1 > most_splits)
            break;
        e->members[++grove.n_trees] = (struct member){tree->first_split, grove.n_splits, tree};
        e->splits[grove.n_trees] = (struct weighed_split){0};
        grove.n_splits += tree->n_leaves - 1;
    }
    return grove;
}

/* The members are their own queue. */
static void number_by_level(struct explainer *e, uint32_t n_roots)
{
    for (uint32_t number = 1, last = n_roots; number <= last; number++) {
        struct member member = e->members[number];
        e->numbers[member.index] = number;
        for (uint32_t side = 0; side < 2; side++) {
            int32_t next = e->flat->splits[member.index].next[side];
            if (next < 0)
                continue;
            e->splits[number].children[side] = ++last;
            e->splits[last] = (struct weighed_split){.edge = 2 * number + side};
            e->members[last] = (struct member){(uint32_t)next, member.first_turn, member.tree};
        }
    }
}

static void set_condition(struct explainer *e, uint32_t index, struct weighed_split *split)
{
    const struct condition *condition = &e->flat->conditions[index];
    split->feature = condition->feature;
    split->right_sides = (uint8_t)(1 << SIDE_RIGHT | condition->nan_right << SIDE_NAN);
    split->is_set = condition->n_cuts > 1;
    if (split->is_set && !e->sets[index])
        e->sets[index] = plan_set(e->planner, condition);
    if (split->is_set)
        split->set = e->sets[index];
    else
        split->threshold = condition->n_cuts ? condition->cuts[0] : INFINITY;
}

static void fill_split(struct explainer *e, uint32_t number)
{
    struct member member = e->members[number];
    const struct weighing *weighing = &e->weighings[member.index];
    struct weighed_split *split = &e->splits[number];
    set_condition(e, e->flat->splits[member.index].condition, split);
    split->right_share = weighing->shares[1];
    split->earlier_share = weighing->earlier_share;
    split->level = (uint16_t)weighing->level; /* a deeper tree has no room for tiles */
    if (weighing->earlier)
        split->earlier = 2 * e->numbers[weighing->earlier - 1] + weighing->earlier_side;
    e->addends[member.first_turn + weighing->turn] =
        (struct addend){number, e->flat->features[split->feature].column};
}

/* All but the values. */
static void put_grove(struct explainer *e, struct grove *grove)
{
    struct buffer sets = {0};
    size_t count = (size_t)grove->n_splits + 1;
    number_by_level(e, grove->n_trees);
    for (uint32_t number = 1; number <= grove->n_splits; number++) {
        fill_split(e, number);
        if (e->splits[number].is_set)
            BUFFER_ADD(&sets, uint32_t, number);
    }
    grove->n_sets = (uint32_t)(sets.size / sizeof(uint32_t));
    grove->quads = rule_with(e, grove->n_points);
    grove->sets = put_buffer(e->planner, &sets);
    grove->splits = put_table(e->planner, e->splits, count * sizeof *e->splits);
    grove->addends = put_table(e->planner, e->addends, grove->n_splits * sizeof *e->addends);
    size_t depth = e->weighings[e->members[grove->n_splits].index].level;
    size_t a_level = LEVEL_BYTES + round_up(grove->n_points, QUAD_POINTS) * LEVEL_POINT_BYTES;
    e->level_bytes = larger(e->level_bytes, (depth + 1) * a_level);
    e->row_bytes = larger(e->row_bytes, count * ROW_STEP_BYTES);
}

static double scaled(const struct forest *forest, double total)
{
    return total / forest->raw_divisor * forest->scale;
}

/* Adds the grove for one of its leaves' values, unless that is 0 in all of them. */
static void add_to_output(struct explainer *e, struct grove grove, int32_t value)
{
    int32_t output = e->members[1].tree->source->first_output + value;
    double mean = 0;
    bool is_needed = false;
    for (size_t edge = 2; edge / 2 <= grove.n_splits; edge++) {
        struct member member = e->members[edge / 2];
        int32_t next = e->flat->splits[member.index].next[edge % 2];
        double leaf = next < 0 ? e->flat->leaves[~next]->values[value] : 0;
        e->values[edge] = scaled(e->flat->source, leaf);
        is_needed |= leaf != 0;
        if (next < 0)
            mean += leaf_cover(e->flat, member.tree, next) /
                    e->weighings[member.tree->first_split].cover * leaf;
    }
    if (!is_needed)
        return;
    e->means[output] += mean;
    grove.values = put_table(e->planner, e->values, 2 * sizeof(double) * (grove.n_splits + 1));
    buffer_add(&e->groves[output], &grove, sizeof grove);
}

static uint32_t put_outputs(struct explainer *e)
{
    const struct forest *forest = e->flat->source;
    for (size_t first = 0; first < e->n_trees && !e->planner->tables.failed;) {
        struct grove grove = start_grove(e, first);
        put_grove(e, &grove);
        for (int32_t value = 0; value < e->trees[first].flat->source->n_values; value++)
            add_to_output(e, grove, value);
        first += grove.n_trees;
    }
    struct buffer outputs = {0};
    for (int32_t k = 0; k < forest->n_outputs; k++) {
        double of_trees = scaled(forest, e->means[k]) + (forest->bias ? forest->bias[k] : 0);
        double bias = of_trees + (forest->initial ? scaled(forest, forest->initial[k]) : 0);
        uint32_t count = (uint32_t)(e->groves[k].size / sizeof(struct grove));
        uint32_t groves = put_buffer(e->planner, &e->groves[k]);
        BUFFER_ADD(&outputs, struct explained_output, bias,
                   forest->margin_use == MARGIN_REPLACES_INITIAL ? of_trees : bias, count, groves);
    }
    return put_buffer(e->planner, &outputs);
}

static uint32_t put_columns(struct planner *planner)
{
    struct buffer columns = {0};
    for (size_t i = 0; i < planner->flat.n_features; i++)
        BUFFER_ADD(&columns, uint32_t, planner->flat.features[i].column);
    return put_buffer(planner, &columns);
}

/* Where one kernel would need too much scratch, the other takes all rows. Returns the bytes. */
static size_t choose_kernels(const struct explainer *e, struct contribution_tables *header)
{
    size_t a_row = 2 * sizeof(double) * e->flat->n_features, rows = MOST_BLOCK_ROWS;
    while (rows > MOST_TILE_ROWS && rows * a_row > CACHED_BYTES)
        rows /= 2;
    size_t tile_bytes = rows * a_row + e->level_bytes;
    if (e->small_scratch || tile_bytes > MOST_SCRATCH_BYTES)
        return e->row_bytes;
    header->block_rows = (uint32_t)rows;
    if (e->row_bytes > MOST_SCRATCH_BYTES)
        return tile_bytes;
    header->fewest_tile_rows = FEWEST_TILE_ROWS;
    return larger(tile_bytes, e->row_bytes);
}

static bool start_explainer(struct explainer *e)
{
    const struct flat_forest *flat = e->flat;
    struct planner *planner = e->planner;
    size_t room = GROVE_SPLITS + 1, n_outputs = (size_t)flat->source->n_outputs;
    for (size_t t = 0; t < flat->n_trees; t++)
        room = larger(room, flat->trees[t].n_leaves);
    planner->tables.failed |= !(e->weighings = weigh_splits(flat, &planner->arena));
    e->trees = working_array(planner, flat->n_trees, sizeof *e->trees);
    e->numbers = working_array(planner, flat->n_splits, sizeof *e->numbers);
    e->sets = working_array(planner, flat->n_conditions, sizeof *e->sets);
    e->groves = working_array(planner, n_outputs, sizeof *e->groves);
    e->means = working_array(planner, n_outputs, sizeof *e->means);
    e->members = working_array(planner, room, sizeof *e->members);
    e->splits = working_array(planner, room, sizeof *e->splits);
    e->addends = working_array(planner, room, sizeof *e->addends);
    e->values = working_array(planner, 2 * room, sizeof *e->values);
    return !planner->tables.failed;
}

bool plan_contributions(struct planner *planner, bool small_scratch, struct forest_plan *plan,
                        struct error *error)
{
    struct explainer e = {planner, &planner->flat, .small_scratch = small_scratch};
    if (!start_explainer(&e))
        return true;
    if (!rank_trees(&e, error))
        return false;
    struct contribution_tables header = {.n_columns = (uint32_t)e.flat->source->n_features,
                                         .n_features = (uint32_t)e.flat->n_features};
    uint32_t place = (uint32_t)planner->tables.size;
    buffer_add(&planner->tables, &header, sizeof header);
    header.outputs = put_outputs(&e);
    header.columns = put_columns(planner);
    plan->scratch_size = round_up(choose_kernels(&e, &header), MAX_MASK_BYTES);
    plan->contributions = true;
    if (!planner->tables.failed)
        memcpy(planner->tables.bytes + place, &header, sizeof header);
    return true;
}
