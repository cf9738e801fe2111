/* The kernel for one row. Lanes are points, and a grove is a few loops over its splits, with no
 * branch on its shape or on the row. Neighbouring splits seldom wait for each other. */
#include "variants/contributions/kernels.h"

struct lean {
    /* The chance of going right is known + pull * unknown. */
    double known, pull;
};

/* Split 0 is above the roots, and stands for every leaf. */
struct pass {
    const struct weighed_split *restrict splits;
    const double *restrict values;
    size_t n_splits;
    /* In scratch, for each split or edge. Points have an entry for each quad in hand. */
    points *restrict reaches; /* the chance of an edge, times the point's weight */
    /* Going down: the chance of going right. Going up: the subtree's expected value. */
    points *restrict means;
    points *restrict gains; /* the chance of getting to a split, times the slope */
    struct lean *restrict leans;
    double *restrict sums;
    uint8_t *restrict follows; /* whether the row takes an edge, and all of its feature's above */
};
_Static_assert(4 * MOST_QUADS * sizeof(points) + sizeof(struct lean) + sizeof(double) + 2 <=
                   ROW_STEP_BYTES,
               "the planner sizes scratch by it");

INLINE struct pass start_pass(const struct block *block, const struct grove *grove)
{
    size_t count = grove->n_splits + 1;
    size_t n_vectors = grove->n_points > QUAD_POINTS ? MOST_QUADS * count : count;
    struct pass pass = {table_at(block->tables, grove->splits),
                        table_at(block->tables, grove->values), grove->n_splits,
                        .reaches = (points *)block->scratch};
    pass.means = pass.reaches + 2 * n_vectors;
    pass.gains = pass.means + n_vectors;
    pass.leans = (struct lean *)(pass.gains + n_vectors);
    pass.sums = (double *)(pass.leans + count);
    pass.follows = (uint8_t *)(pass.sums + count);
    return pass;
}

INLINE double value_for(const struct block *block, const uint32_t *columns,
                        const struct weighed_split *split, bool is_float)
{
    return read_value(block->rows + (ptrdiff_t)columns[split->feature] * block->column_bytes,
                      is_float);
}

/* Leaves each set's side where decide() finds it. */
INLINE void test_sets(struct block block, const struct grove *grove, struct pass pass,
                      bool is_float, bool rounds)
{
    const uint32_t *columns = table_at(block.tables, contributions_of(&block)->columns);
    const uint32_t *sets = table_at(block.tables, grove->sets), *end = sets + grove->n_sets;
    PLAIN_LOOP
    for (const uint32_t *i = sets; i < end; i++) {
        double x = value_for(&block, columns, &pass.splits[*i], is_float);
        const struct walk_set *set = table_at(block.tables, pass.splits[*i].set);
        pass.follows[2 * (size_t)*i] = (uint8_t)set_side(block.tables, set, x, rounds);
    }
}

INLINE void decide(struct block block, struct pass pass, bool is_float, bool has_sets)
{
    static const double numbers[2] = {0, 1};
    const uint32_t *columns = table_at(block.tables, contributions_of(&block)->columns);
    pass.follows[0] = 1;
    PLAIN_LOOP
    for (size_t i = 1; i <= pass.n_splits; i++) {
        const struct weighed_split *split = &pass.splits[i];
        size_t side = threshold_side(value_for(&block, columns, split, is_float), split->threshold);
        if (has_sets)
            side ^= (side ^ pass.follows[2 * i]) & opaque(-(size_t)split->is_set);
        size_t so_far = pass.follows[split->earlier], right = so_far & split->right_sides >> side;
        double whole = split->right_share, share = numbers[so_far] * whole;
        pass.follows[2 * i] = (uint8_t)(so_far ^ right);
        pass.follows[2 * i + 1] = (uint8_t)right;
        pass.leans[i] = (struct lean){numbers[right] + (whole - share), share - numbers[right]};
    }
}

INLINE void go_down(struct pass pass, const struct quad *given, size_t n_quads)
{
    struct quad quads[MOST_QUADS];
    UNROLLED
    for (size_t k = 0; k < n_quads; k++) {
        quads[k] = given[k];
        pass.reaches[k] = *(const points *)given[k].weight;
        pass.means[k] = (points){0};
    }
    PLAIN_LOOP
    for (size_t i = 1; i <= pass.n_splits; i++) {
        const struct weighed_split split = pass.splits[i];
        const struct lean lean = pass.leans[i];
        UNROLLED
        for (size_t k = 0; k < n_quads; k++) {
            struct chance chance = chance_at(&quads[k], split.earlier_share);
            points reach = pass.reaches[split.edge * n_quads + k];
            points right = pass.means[i * n_quads + k] = lean.known + lean.pull * chance.unknown;
            pass.reaches[2 * i * n_quads + k] = reach - reach * right;
            pass.reaches[(2 * i + 1) * n_quads + k] = reach * right;
            pass.gains[i * n_quads + k] = chance.slope * reach;
        }
    }
}

/* A split's sum goes through all the points in order. */
INLINE void go_up(struct pass pass, size_t n_quads, bool is_first)
{
    PLAIN_LOOP
    for (size_t i = pass.n_splits; i > 0; i--) {
        const struct weighed_split split = pass.splits[i];
        double left_leaf = pass.values[2 * i], right_leaf = pass.values[2 * i + 1];
        double sum = is_first ? -0.0 : pass.sums[i];
        UNROLLED
        for (size_t k = 0; k < n_quads; k++) {
            points left = pass.means[split.children[0] * n_quads + k] + left_leaf;
            points gap = pass.means[split.children[1] * n_quads + k] + right_leaf - left;
            points terms = pass.gains[i * n_quads + k] * gap;
            pass.means[i * n_quads + k] = left + pass.means[i * n_quads + k] * gap;
            sum = sum + terms[0] + terms[1] + terms[2] + terms[3];
        }
        pass.sums[i] = sum;
    }
}

INLINE void take_points(struct pass pass, const struct quad *quads, size_t n_quads, bool is_first)
{
    go_down(pass, quads, n_quads);
    if (is_first)
        go_up(pass, n_quads, true);
    else
        go_up(pass, n_quads, false);
}

INLINE void decide_all(const struct block *block, const struct grove *grove, struct pass pass,
                       bool is_float)
{
    if (!is_float && block->tables->rounds_input)
        test_sets(*block, grove, pass, false, true);
    else
        test_sets(*block, grove, pass, is_float, false);
    if (grove->n_sets)
        decide(*block, pass, is_float, true);
    else
        decide(*block, pass, is_float, false);
}

STEP static void explain_grove(const struct block *block, const struct grove *grove,
                               double *restrict out)
{
    const struct quad *quads = table_at(block->tables, grove->quads);
    const struct addend *addends = table_at(block->tables, grove->addends);
    struct pass pass = start_pass(block, grove);
    if (block->float_rows)
        decide_all(block, grove, pass, true);
    else
        decide_all(block, grove, pass, false);
    size_t n_quads = (grove->n_points + QUAD_POINTS - 1) / QUAD_POINTS, done = 0;
    PLAIN_LOOP
    for (; done + MOST_QUADS <= n_quads; done += MOST_QUADS)
        take_points(pass, quads + done, MOST_QUADS, !done);
    if (done < n_quads)
        take_points(pass, quads + done, 1, !done);
    PLAIN_LOOP
    for (const struct addend *next = addends; next < addends + pass.n_splits; next++)
        out[next->column] += pass.leans[next->split].pull * pass.sums[next->split];
}

void explain_row(const struct block *block, double *out)
{
    const struct contribution_tables *all = contributions_of(block);
    const struct explained_output *output = table_at(block->tables, all->outputs);
    for (size_t k = 0; k < outputs_of(block->tables); k++, output++, out += all->n_columns + 1) {
        const struct grove *groves = table_at(block->tables, output->groves);
        for (size_t i = 0; i < output->n_groves; i++)
            explain_grove(block, &groves[i], out);
    }
}
