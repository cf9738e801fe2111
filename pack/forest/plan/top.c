#include "pack/forest/plan/top.h"

#include <stdlib.h>
#include <string.h>

static uint32_t leaves_under(const struct flat_forest *flat, int32_t exit)
{
    return exit < 0 ? 1 : flat->splits[exit].high - flat->splits[exit].low;
}

static size_t price_of(const struct flat_forest *flat, const struct top_limits *limits,
                       int32_t split)
{
    return limits->price(flat, &flat->conditions[flat->splits[split].condition]);
}

static bool take_symmetric(const struct flat_forest *flat, const struct flat_tree *tree,
                           const struct top_limits *limits, struct top *top)
{
    if (!tree->symmetric_depth || tree->symmetric_depth > MAX_SYMMETRIC_DEPTH)
        return false;
    size_t price = 0;
    for (uint32_t level = 0; level < tree->symmetric_depth; level++) {
        top->splits[level] = (struct top_split){.condition = level_condition(flat, tree, level)};
        price += price_of(flat, limits, (int32_t)(tree->first_split + level));
    }
    top->kind = TOP_SYMMETRIC;
    top->n_splits = tree->symmetric_depth;
    return price <= limits->budget;
}

/* The exit with the most leaves under it, which most rows are likely to take. */
static size_t largest_exit(const uint32_t *sizes, size_t n_exits)
{
    uint32_t most = 0;
    for (size_t i = 0; i < n_exits; i++)
        most = sizes[i] > most ? sizes[i] : most;
    size_t exit = 0;
    while (sizes[exit] != most)
        exit++;
    return exit;
}

/* Opens exits until a limit is met, and lists their splits. */
static void open_exits(const struct flat_forest *flat, const struct top_limits *limits,
                       struct top *top, const struct flat_split **opened)
{
    uint16_t depths[MAX_EXITS] = {0};
    uint32_t sizes[MAX_EXITS] = {leaves_under(flat, top->exits[0])}; /* 1 if it stays closed */
    for (size_t room = limits->budget; top->n_splits + 1 < limits->most_exits;) {
        size_t exit = largest_exit(sizes, top->n_splits + 1), moved = top->n_splits + 1 - exit;
        if (sizes[exit] == 1)
            return;
        size_t price = price_of(flat, limits, top->exits[exit]);
        if (price > room) {
            sizes[exit] = 1;
            continue;
        }
        room -= price;
        const struct flat_split *split = opened[top->n_splits] = &flat->splits[top->exits[exit]];
        top->splits[top->n_splits++] =
            (struct top_split){.condition = split->condition, .depth = depths[exit]++};
        memmove(&depths[exit + 1], &depths[exit], moved * sizeof *depths);
        memmove(&sizes[exit + 1], &sizes[exit], moved * sizeof *sizes);
        memmove(&top->exits[exit + 1], &top->exits[exit], moved * sizeof *top->exits);
        for (size_t side = 0; side < 2; side++) {
            top->exits[exit + side] = split->next[side];
            sizes[exit + side] = leaves_under(flat, split->next[side]);
        }
    }
}

/* The exit that holds a leaf, or the count of exits for the leaf after the last. */
static uint16_t exit_of(const uint32_t *first_leaves, size_t n_exits, uint32_t leaf)
{
    size_t below = 0;
    for (size_t step = MAX_EXITS; step; step /= 2)
        if (below + step <= n_exits && first_leaves[below + step] <= leaf)
            below += step;
    return (uint16_t)below;
}

void choose_top(const struct flat_forest *flat, const struct flat_tree *tree,
                const struct top_limits *limits, struct top *top)
{
    top->steps_below = 0;
    if (limits->takes_symmetric && take_symmetric(flat, tree, limits, top))
        return;
    const struct flat_split *opened[MAX_EXITS - 1];
    top->n_splits = 0;
    top->exits[0] = root_of(tree);
    open_exits(flat, limits, top, opened);

    size_t n_exits = top->n_splits + 1;
    uint32_t first_leaves[MAX_EXITS + 1] = {0};
    for (size_t i = 0; i < n_exits; i++) {
        first_leaves[i + 1] = first_leaves[i] + leaves_under(flat, top->exits[i]);
        top->steps_below += steps_under(flat, top->exits[i]) / tree->n_leaves;
        top->exits[i] = place_of(flat, top->exits[i]);
    }
    for (size_t i = 0; i < top->n_splits; i++) {
        top->splits[i].low = exit_of(first_leaves, n_exits, opened[i]->low);
        top->splits[i].middle = exit_of(first_leaves, n_exits, opened[i]->middle);
        top->splits[i].high = exit_of(first_leaves, n_exits, opened[i]->high);
    }
    top->kind = n_exits == tree->n_leaves ? TOP_WHOLE : TOP_PARTIAL;
}

static int compare_preorder(const void *a, const void *b)
{
    const struct top_split *x = a, *y = b;
    return x->low != y->low ? x->low - y->low : x->depth - y->depth;
}

void sort_splits(struct top *top)
{
    qsort(top->splits, top->n_splits, sizeof *top->splits, compare_preorder);
}
