/* From an ensemble's graph of nodes to trees, in which nothing is shared. */
#include <math.h>

#include "pack/forest/split.h"
#include "pack/readers/onnx_forest/ensemble.h"

/* A small file must not become a huge forest: work is limited to a multiple of the file's nodes and
 * weights, plus an allowance. */
enum { GROWTH_LIMIT = 64, GROWTH_ALLOWANCE = 1 << 20 };

enum coverage { NEVER_SCORED, SOMETIMES_SCORED, ALWAYS_SCORED };

struct unfolder {
    struct ensemble *e;
    struct forest *forest;
    struct error *error;
    size_t budget;
    int32_t *order;    /* parents first */
    size_t *sizes;     /* of each node's tree; 0 if no root reaches it */
    uint8_t *coverage; /* of each output */
};

static bool spend(struct unfolder *u, size_t amount)
{
    if (amount > u->budget)
        return fail(u->error,
                    "shared nodes and scattered weights make the trees over %d times as large as "
                    "the file, the limit",
                    GROWTH_LIMIT);
    u->budget -= amount;
    return true;
}

static bool sort_parents_first(struct unfolder *u)
{
    const struct ensemble *e = u->e;
    size_t *n_parents = u->sizes, n_sorted = 0;
    for (size_t i = 0; i < e->n_nodes; i++) {
        if (e->nodes[i].kind != NODE_LEAF) {
            n_parents[e->nodes[i].left]++;
            n_parents[e->nodes[i].right]++;
        }
    }
    for (size_t i = 0; i < e->n_nodes; i++)
        if (n_parents[i] == 0)
            u->order[n_sorted++] = (int32_t)i;
    for (size_t next = 0; next < n_sorted; next++) {
        const struct node *node = &e->nodes[u->order[next]];
        if (node->kind != NODE_LEAF && --n_parents[node->left] == 0)
            u->order[n_sorted++] = node->left;
        if (node->kind != NODE_LEAF && --n_parents[node->right] == 0)
            u->order[n_sorted++] = node->right;
    }
    for (size_t i = 0; i < e->n_nodes; i++)
        if (n_parents[i] > 0)
            return fail(u->error, "the nodes make a cycle, at or above entry %zu of their lists",
                        i);
    return true;
}

static bool continues_chain(const struct node *first, const struct node *node)
{
    return node->kind != NODE_LEAF && node->feature == first->feature && node->left == first->left;
}

/* Converters write a set of categories as a chain of `==` with one true child. Unfolding that would
 * copy the child for each link, so the chain becomes one split again. */
static bool absorb_chain(struct unfolder *u, struct node *first)
{
    const struct node *nodes = u->e->nodes, *link;
    if (!continues_chain(first, &nodes[first->right]))
        return true;
    struct range spare;
    const struct range *ranges;
    size_t count = 0;
    for (link = first; continues_chain(first, link); link = &nodes[link->right])
        count += 1 + split_ranges(link, &spare, &ranges);
    if (!spend(u, count))
        return false;
    struct range *all = arena_array(&u->e->scratch, count, sizeof *all);
    if (!all)
        return fail_memory(u->error);
    count = 0;
    for (link = first; continues_chain(first, link); link = &nodes[link->right]) {
        for (size_t i = split_ranges(link, &spare, &ranges); i-- > 0;)
            all[count++] = ranges[i];
        first->nan_left |= link->nan_left;
    }
    first->right = (int32_t)(link - nodes);
    return split_on_ranges(first, all, count, u->e->source->arena) || fail_memory(u->error);
}

static bool measure_trees(struct unfolder *u)
{
    struct ensemble *e = u->e;
    for (size_t t = 0; t < e->n_roots; t++)
        u->sizes[e->roots[t]] = 1;
    for (size_t i = 0; i < e->n_nodes; i++) {
        struct node *node = &e->nodes[u->order[i]];
        if (u->sizes[u->order[i]] == 0 || node->kind == NODE_LEAF)
            continue;
        if (!absorb_chain(u, node))
            return false;
        u->sizes[node->left] = u->sizes[node->right] = 1;
    }
    for (size_t i = e->n_nodes; i-- > 0;) {
        const struct node *node = &e->nodes[u->order[i]];
        size_t *size = &u->sizes[u->order[i]];
        if (*size && node->kind != NODE_LEAF)
            *size += u->sizes[node->left] + u->sizes[node->right];
        if (*size > FOREST_MAX_NODES)
            return spend(u, SIZE_MAX);
    }
    return true;
}

/* Copies breadth first. origins[i] is the ensemble's node that the tree's node i came from. */
static void copy_nodes(const struct ensemble *e, int32_t root, struct tree *tree, int32_t *origins)
{
    int32_t n_placed = 1;
    origins[0] = root;
    for (int32_t i = 0; i < n_placed; i++) {
        struct node *node = &tree->nodes[i];
        *node = e->nodes[origins[i]];
        if (node->kind == NODE_LEAF)
            continue;
        origins[n_placed] = node->left;
        origins[n_placed + 1] = node->right;
        node->left = n_placed++;
        node->right = n_placed++;
    }
}

static bool find_outputs(struct unfolder *u, struct tree *tree, const int32_t *origins)
{
    int32_t first = INT32_MAX, last = 0;
    for (int32_t i = 0; i < tree->n_nodes; i++) {
        const struct weight *w =
            tree->nodes[i].kind == NODE_LEAF ? u->e->weights[origins[i]] : NULL;
        for (; w; w = w->next) {
            if (!spend(u, 1))
                return false;
            first = w->output < first ? w->output : first;
            last = w->output > last ? w->output : last;
        }
    }
    tree->first_output = first < last ? first : last;
    tree->n_values = last - tree->first_output + 1;
    return true;
}

static double aggregated(const struct forest *forest, double total, double value)
{
    if (forest->aggregate != AGGREGATE_SUM)
        return forest->aggregate == AGGREGATE_MIN ? fmin(total, value) : fmax(total, value);
    return in_sum_type(forest, total + value);
}

/* What a leaf holds for an output for which it has no weight. */
static double neutral_value(const struct forest *forest)
{
    if (forest->aggregate == AGGREGATE_SUM)
        return 0;
    return forest->aggregate == AGGREGATE_MIN ? INFINITY : -INFINITY;
}

static void note_coverage(struct unfolder *u, const struct tree *tree, const double *values,
                          size_t n_leaves)
{
    for (int32_t k = 0; k < tree->n_values; k++) {
        size_t n_scored = 0;
        for (size_t leaf = 0; leaf < n_leaves; leaf++)
            n_scored +=
                values[leaf * (size_t)tree->n_values + (size_t)k] != neutral_value(u->forest);
        uint8_t coverage = n_scored == n_leaves ? ALWAYS_SCORED : n_scored > 0;
        if (coverage > u->coverage[tree->first_output + k])
            u->coverage[tree->first_output + k] = coverage;
    }
}

static bool fill_leaves(struct unfolder *u, struct tree *tree, const int32_t *origins)
{
    size_t n_leaves = ((size_t)tree->n_nodes + 1) / 2, count = n_leaves * (size_t)tree->n_values;
    if (!spend(u, count))
        return false;
    double *values = arena_array(u->e->source->arena, count, sizeof *values), *next = values;
    if (!values)
        return fail_memory(u->error);
    for (size_t i = 0; i < count; i++)
        values[i] = neutral_value(u->forest);
    for (int32_t i = 0; i < tree->n_nodes; i++) {
        if (tree->nodes[i].kind != NODE_LEAF)
            continue;
        for (const struct weight *w = u->e->weights[origins[i]]; w; w = w->next) {
            double *value = &next[w->output - tree->first_output];
            *value = aggregated(u->forest, *value, in_sum_type(u->forest, w->value));
        }
        tree->nodes[i].values = next;
        next += tree->n_values;
    }
    note_coverage(u, tree, values, n_leaves);
    return true;
}

static bool unfold_tree(struct unfolder *u, int32_t root, struct tree *tree)
{
    size_t size = u->sizes[root];
    if (!spend(u, size))
        return false;
    int32_t *origins = arena_array(&u->e->scratch, size, sizeof *origins);
    tree->n_nodes = (int32_t)size;
    if (!origins || !(tree->nodes = arena_array(u->e->source->arena, size, sizeof *tree->nodes)))
        return fail_memory(u->error);
    copy_nodes(u->e, root, tree, origins);
    return find_outputs(u, tree, origins) && fill_leaves(u, tree, origins);
}

/* The least or greatest of no weights is 0. */
static bool start_extremes(const struct unfolder *u)
{
    struct forest *forest = u->forest;
    double *initial = arena_array(u->e->source->arena, (size_t)forest->n_outputs, sizeof *initial);
    if (!(forest->initial = initial))
        return fail_memory(u->error);
    for (int32_t k = 0; k < forest->n_outputs; k++) {
        if (u->coverage[k] == SOMETIMES_SCORED)
            return fail(u->error,
                        "MIN or MAX of output %d is not supported, because some rows may get no "
                        "weight for it. Give every leaf of one tree a weight for that output",
                        k);
        initial[k] = u->coverage[k] == ALWAYS_SCORED ? neutral_value(forest) : 0;
    }
    return true;
}

bool ensemble_to_trees(struct ensemble *e, struct forest *forest)
{
    struct unfolder u = {
        .e = e,
        .forest = forest,
        .error = e->source->error,
        .budget = GROWTH_LIMIT * (e->n_nodes + e->n_weights) + GROWTH_ALLOWANCE,
        .order = arena_array(&e->scratch, e->n_nodes, sizeof *u.order),
        .sizes = arena_array(&e->scratch, e->n_nodes, sizeof *u.sizes),
        .coverage = arena_array(&e->scratch, (size_t)forest->n_outputs, sizeof *u.coverage),
    };
    if (e->n_roots > FOREST_MAX_TREES)
        return fail(u.error, "the model has %zu trees; the limit is %d", e->n_roots,
                    FOREST_MAX_TREES);
    forest->n_trees = (int32_t)e->n_roots;
    forest->trees = arena_array(e->source->arena, e->n_roots, sizeof *forest->trees);
    if (!u.order || !u.sizes || !u.coverage || !forest->trees)
        return fail_memory(u.error);
    if (!sort_parents_first(&u) || !measure_trees(&u))
        return false;
    for (size_t t = 0; t < e->n_roots; t++)
        if (!unfold_tree(&u, e->roots[t], &forest->trees[t]))
            return false;
    return forest->aggregate == AGGREGATE_SUM || start_extremes(&u);
}
