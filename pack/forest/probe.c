#include "pack/forest/probe.h"

#include <math.h>
#include <xxhash.h>

#include "fatmodel_label_hash.h"
#include "pack/forest/reference.h"
#include "pack/forest/split.h"

enum { MOST_ROWS = 96, PATHS_A_ROW = 24 };

static uint64_t pick(uint64_t *counter, uint64_t choices)
{
    ++*counter;
    return XXH3_64bits(counter, sizeof *counter) % choices;
}

/* A value on an edge of the split or next to it, or now and then an odd one. */
static double awkward_value(const struct node *node, uint64_t *counter)
{
    static const double odd[] = {NAN, NAN, 0.0, -0.0, INFINITY, -INFINITY, 1e-40, -1e300};
    if (pick(counter, 10) == 0 || (node->kind == NODE_IN_RANGES && !node->n_ranges))
        return odd[pick(counter, sizeof odd / sizeof *odd)];
    double edge = node->threshold;
    if (node->kind == NODE_IN_RANGES) {
        struct range range = node->ranges[pick(counter, (uint64_t)node->n_ranges)];
        edge = pick(counter, 2) ? range.low : range.high;
    }
    const double near[] = {edge, nextafter(edge, INFINITY), nextafter(edge, -INFINITY),
                           nextafterf((float)edge, INFINITY)};
    return near[pick(counter, sizeof near / sizeof *near)];
}

/* Mostly a label that the model knows, and else an integer. */
static double some_label(const struct column *column, uint64_t *counter)
{
    if (column->n_hashes == 0 || pick(counter, 8) == 0)
        return (double)pick(counter, 100) - 10;
    return fm_value_of_hash(column->hashes[pick(counter, column->n_hashes)]);
}

/* Puts the row on the split's edge, if one of its numbers can do that. Gives the tested value. */
static double approach(const struct forest *forest, const struct node *node, double *row,
                       uint64_t *counter)
{
    const struct derived *derived = forest->derived;
    if (!derived)
        return row[node->feature] = awkward_value(node, counter);
    if ((size_t)node->feature < derived->n_numbers)
        row[derived->numbers[node->feature]] = awkward_value(node, counter);
    return derived_feature(derived, row, (size_t)node->feature);
}

/* Follows some trees down, and puts the row on the edge of splits that it meets. */
static void fill_row(const struct forest *forest, double *row, uint64_t *counter)
{
    for (size_t i = 0; forest->derived && i < forest->derived->n_labels; i++) {
        uint32_t column = forest->derived->labels[i];
        row[column] = some_label(&forest->signature.columns[column], counter);
    }
    for (int i = 0; i < PATHS_A_ROW && forest->n_trees; i++) {
        const struct tree *tree = &forest->trees[pick(counter, (uint64_t)forest->n_trees)];
        for (const struct node *node = tree->nodes; node->kind != NODE_LEAF;) {
            double x = approach(forest, node, row, counter);
            node = &tree->nodes[node_goes_left(node, x) ? node->left : node->right];
        }
    }
    /* Most rows get answers, since NaN would check nothing else. */
    for (int32_t i = 0; forest->signature.columns && i < forest->n_features; i++) {
        const struct number_set *domain = forest->signature.columns[i].domain;
        if (domain && domain->count && !set_has(*domain, row[i]) &&
            pick(counter, 8 * (uint64_t)forest->n_features))
            row[i] = domain->ranges[pick(counter, domain->count)].low;
    }
}

bool forest_probe(const struct forest *forest, size_t most_bytes, struct arena *arena,
                  struct probe *probe)
{
    size_t n_features = (size_t)forest->n_features, width = forest_width(forest, 0);
    size_t n_rows = 1 + most_bytes / ((n_features + width) * sizeof(double));
    n_rows = n_rows < MOST_ROWS ? n_rows : MOST_ROWS;
    double *rows = arena_array(arena, n_rows * n_features, sizeof *rows);
    double *answers =
        arena_array(arena, n_rows * width + (size_t)forest->n_outputs, sizeof *answers);
    struct bytes *tensors = arena_array(arena, 2, sizeof *tensors);
    if (!rows || !answers || !tensors)
        return false;
    uint64_t counter = 0;
    for (size_t i = 0; i < n_rows; i++) {
        fill_row(forest, rows + i * n_features, &counter);
        forest_reference(forest, rows + i * n_features, 0, answers + i * width);
    }
    /* A NaN's sign and payload depend on the machine, and archives must not. */
    for (size_t i = 0; i < n_rows * width; i++)
        answers[i] = isnan(answers[i]) ? NAN : answers[i];
    tensors[0] = (struct bytes){(const unsigned char *)rows, n_rows * n_features * sizeof *rows};
    tensors[1] = (struct bytes){(const unsigned char *)answers, n_rows * width * sizeof *answers};
    *probe = (struct probe){.batch = n_rows, .inputs = &tensors[0], .outputs = &tensors[1]};
    return true;
}
