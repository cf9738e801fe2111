#include "pack/forest/plan/conditions.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

/* The largest double that rounds to a float no greater than `limit`, which is below infinity. */
static double last_rounding_to(double limit)
{
    float below = (float)limit;
    if (below > limit)
        below = nextafterf(below, -INFINITY);
    double overflow = ldexp(1, FLT_MAX_EXP);
    double middle = (fmax(below, -overflow) + fmin(nextafterf(below, INFINITY), overflow)) / 2;
    return (float)middle <= limit ? middle : nextafter(middle, -INFINITY);
}

/* Notes that the side changes between `last` and the number after it. */
static void add_cut(struct condition_set *set, struct condition *condition, double last)
{
    if (last == INFINITY)
        return;
    double cut = (set->flat->source->rounds_input ? last_rounding_to(last) : last) + 0.0;
    if (condition->n_cuts && set->cuts[condition->n_cuts - 1] == cut)
        condition->n_cuts--;
    else
        set->cuts[condition->n_cuts++] = cut;
}

static bool describe(struct condition_set *set, const struct node *node,
                     struct condition *condition, bool *swapped)
{
    size_t most_cuts = node->kind == NODE_IN_RANGES ? 2 * (size_t)node->n_ranges + 1 : 1;
    if (most_cuts > set->cut_capacity) {
        set->cut_capacity = 2 * most_cuts;
        if (!(set->cuts = arena_array(set->arena, set->cut_capacity, sizeof *set->cuts)))
            return false;
    }
    *condition = (struct condition){.feature = (uint32_t)node->feature, .cuts = set->cuts};
    *swapped = node->kind == NODE_IN_RANGES;
    if (node->kind == NODE_LESS_EQUAL)
        add_cut(set, condition, node->threshold);
    for (int32_t i = 0; node->kind == NODE_IN_RANGES && i < node->n_ranges; i++) {
        if (node->ranges[i].low == -INFINITY)
            *swapped = false;
        else
            add_cut(set, condition, nextafter(node->ranges[i].low, -INFINITY));
        add_cut(set, condition, node->ranges[i].high);
    }
    condition->nan_right = node->nan_left == *swapped;
    return true;
}

static bool same_condition(const struct condition *a, const struct condition *b)
{
    if (a->feature != b->feature || a->nan_right != b->nan_right || a->n_cuts != b->n_cuts)
        return false;
    for (size_t i = 0; i < a->n_cuts; i++)
        if (a->cuts[i] != b->cuts[i])
            return false;
    return true;
}

bool conditions_start(struct condition_set *set, size_t most_splits)
{
    set->n_slots = 2 * most_splits + 1;
    set->slots = arena_array(set->arena, set->n_slots, sizeof *set->slots);
    set->flat->conditions = arena_array(set->arena, most_splits, sizeof *set->flat->conditions);
    return set->slots && set->flat->conditions;
}

bool conditions_add(struct condition_set *set, const struct node *node, uint32_t *condition,
                    bool *swapped)
{
    struct flat_forest *flat = set->flat;
    struct condition wanted;
    if (!describe(set, node, &wanted, swapped))
        return false;
    uint64_t seed = 2 * (uint64_t)wanted.feature + wanted.nan_right;
    size_t slot = XXH64(wanted.cuts, wanted.n_cuts * sizeof(double), seed) % set->n_slots;
    while (set->slots[slot] && !same_condition(&flat->conditions[set->slots[slot] - 1], &wanted))
        slot = (slot + 1) % set->n_slots;
    if (!set->slots[slot]) {
        if (!(wanted.cuts = arena_copy(set->arena, wanted.cuts, wanted.n_cuts, sizeof(double))))
            return false;
        flat->conditions[flat->n_conditions++] = wanted;
        set->slots[slot] = (uint32_t)flat->n_conditions;
    }
    *condition = set->slots[slot] - 1;
    return true;
}

/* How many of the ascending cuts lie below x. */
static size_t count_cuts_below(const double *cuts, size_t n_cuts, double x)
{
    size_t below = 0;
    while (below < n_cuts) {
        size_t middle = below + (n_cuts - below) / 2;
        if (cuts[middle] < x)
            below = middle + 1;
        else
            n_cuts = middle;
    }
    return below;
}

static int compare_doubles(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

/* Renumbers the conditions' features, and gives each feature room for its cuts with repeats. */
static bool list_features(struct flat_forest *flat, struct arena *arena)
{
    size_t n_columns = (size_t)forest_split_features(flat->source), room = 0;
    uint32_t *numbers = arena_array(arena, n_columns, sizeof *numbers);
    flat->features = arena_array(arena, flat->n_conditions, sizeof *flat->features);
    if (!numbers || !flat->features)
        return false;
    for (size_t i = 0; i < flat->n_conditions; i++)
        numbers[flat->conditions[i].feature] += flat->conditions[i].n_cuts + 1;
    for (size_t column = 0; column < n_columns; column++) {
        if (!numbers[column])
            continue;
        flat->features[flat->n_features] =
            (struct used_feature){(uint32_t)column, (uint32_t)room, 0};
        room += numbers[column];
        numbers[column] = (uint32_t)flat->n_features++;
    }
    for (size_t i = 0; i < flat->n_conditions; i++)
        flat->conditions[i].feature = numbers[flat->conditions[i].feature];
    flat->cuts = arena_array(arena, room, sizeof *flat->cuts);
    return flat->cuts && room <= UINT32_MAX;
}

static void list_cuts(struct flat_forest *flat)
{
    for (size_t i = 0; i < flat->n_conditions; i++) {
        const struct condition *condition = &flat->conditions[i];
        struct used_feature *feature = &flat->features[condition->feature];
        for (size_t j = 0; j < condition->n_cuts; j++)
            flat->cuts[feature->first_cut + feature->n_cuts++] = condition->cuts[j];
    }
    for (size_t i = 0; i < flat->n_features; i++) {
        struct used_feature *feature = &flat->features[i];
        double *repeated = flat->cuts + feature->first_cut;
        qsort(repeated, feature->n_cuts, sizeof *repeated, compare_doubles);
        feature->first_cut = (uint32_t)flat->n_cuts;
        for (size_t j = 0; j < feature->n_cuts; j++)
            if (j == 0 || repeated[j] != flat->cuts[flat->n_cuts - 1])
                flat->cuts[flat->n_cuts++] = repeated[j];
        feature->n_cuts = (uint32_t)flat->n_cuts - feature->first_cut;
    }
}

bool conditions_finish(struct condition_set *set)
{
    struct flat_forest *flat = set->flat;
    if (!list_features(flat, set->arena))
        return false;
    list_cuts(flat);
    for (size_t i = 0; i < flat->n_conditions; i++) {
        struct condition *condition = &flat->conditions[i];
        const struct used_feature *feature = &flat->features[condition->feature];
        uint32_t *ids = arena_array(set->arena, condition->n_cuts, sizeof *ids);
        if (!ids)
            return false;
        for (size_t j = 0; j < condition->n_cuts; j++)
            ids[j] = feature->first_cut +
                     (uint32_t)count_cuts_below(flat->cuts + feature->first_cut, feature->n_cuts,
                                                condition->cuts[j]);
        condition->cut_ids = ids;
    }
    return true;
}
