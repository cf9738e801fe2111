#include "pack/readers/pipeline/sets.h"

#include <math.h>
#include <stdlib.h>

#include "pack/forest/split.h"

struct stair {
    double value;
    size_t index;
};

static struct range *new_ranges(struct set_maker s, size_t count)
{
    return must_have(s.m, arena_array(s.arena, count, sizeof(struct range)));
}

struct number_set set_of_split(struct set_maker s, const struct node *node)
{
    struct number_set set = {.has_nan = node->nan_left};
    set.count = split_ranges(node, new_ranges(s, 1), &set.ranges);
    return set;
}

struct number_set set_of(struct set_maker s, struct range *ranges, size_t count, bool has_nan)
{
    struct node node = {.nan_left = has_nan};
    insist(s.m, split_on_ranges(&node, ranges, count, s.arena) || fail_memory(s.m->error));
    return set_of_split(s, &node);
}

bool set_is_everything(struct number_set set)
{
    return set.has_nan && set.count == 1 && set.ranges[0].low == -INFINITY &&
           set.ranges[0].high == INFINITY;
}

static struct number_set complement(struct set_maker s, struct number_set set)
{
    struct range *gaps = new_ranges(s, set.count + 1);
    size_t count = 0;
    for (size_t i = 0; i <= set.count; i++) {
        if ((i > 0 && set.ranges[i - 1].high == INFINITY) ||
            (i < set.count && set.ranges[i].low == -INFINITY))
            continue;
        gaps[count++] = (struct range){i > 0 ? next_above(set.ranges[i - 1].high) : -INFINITY,
                                       i < set.count ? next_below(set.ranges[i].low) : INFINITY};
    }
    return (struct number_set){count, gaps, !set.has_nan};
}

static struct number_set set_union(struct set_maker s, struct number_set a, struct number_set b)
{
    struct range *both = new_ranges(s, a.count + b.count);
    for (size_t i = 0; i < a.count + b.count; i++)
        both[i] = i < a.count ? a.ranges[i] : b.ranges[i - a.count];
    return set_of(s, both, a.count + b.count, a.has_nan || b.has_nan);
}

struct number_set set_intersection(struct set_maker s, struct number_set a, struct number_set b)
{
    return complement(s, set_union(s, complement(s, a), complement(s, b)));
}

/* Puts a range into the set, or takes it out. A range of NaN stands for NaN. */
static struct number_set assigned(struct set_maker s, struct number_set set, struct range range,
                                  bool inside)
{
    struct number_set part = {!isnan(range.low), &range, isnan(range.low)};
    return inside ? set_union(s, set, part) : set_intersection(s, set, complement(s, part));
}

static bool gives_member(const struct term *term, double x, struct number_set set)
{
    return set_has(set, term_value(term, term->base, x));
}

static double from_point_up(double x, const void *context)
{
    const struct term *term = context;
    return term_value(term, term->base, fmax(x, term->point));
}

static struct number_set before_monotone(struct set_maker s, const struct term *term,
                                         struct number_set set)
{
    struct node node = {NODE_IN_RANGES, gives_member(term, NAN, set),
                        .n_ranges = (int32_t)set.count, .ranges = set.ranges};
    insist(s.m, split_through(&node, (struct monotone_map){from_point_up, term}, s.arena) ||
                    fail_memory(s.m->error));
    struct number_set before = set_of_split(s, &node);
    if (term->point == -INFINITY)
        return before;
    return assigned(s, before, (struct range){-INFINITY, next_below(term->point)},
                    term->dependence == MONOTONE && set.has_nan);
}

static struct number_set mirrored(struct set_maker s, struct number_set set)
{
    struct range *ranges = new_ranges(s, set.count);
    for (size_t i = 0; i < set.count; i++)
        ranges[i] = (struct range){-set.ranges[i].high, -set.ranges[i].low};
    return set_union(s, set, (struct number_set){set.count, ranges, false});
}

/* NaN comes last. */
static int compare_stairs(const void *a, const void *b)
{
    double x = ((const struct stair *)a)->value, y = ((const struct stair *)b)->value;
    return isnan(x) || isnan(y) ? !isnan(y) - !isnan(x) : (x > y) - (x < y);
}

static void sort_stairs(struct maker *m, struct stairs *stairs)
{
    stairs->by_value = NEW(m, stairs->n_knots + 1, struct stair);
    for (size_t i = 0; i <= stairs->n_knots; i++)
        stairs->by_value[i] = (struct stair){stairs->values[i], i};
    qsort(stairs->by_value, stairs->n_knots + 1, sizeof *stairs->by_value, compare_stairs);
}

static size_t count_stairs_up_to(const struct stairs *stairs, double value)
{
    size_t below = 0;
    for (size_t end = stairs->n_knots + 1; below < end;) {
        size_t middle = below + (end - below) / 2;
        if (stairs->by_value[middle].value <= value)
            below = middle + 1;
        else
            end = middle;
    }
    return below;
}

/* Counts the stairs whose values are in the set, and stores their ranges unless `out` is NULL. */
static size_t find_stairs(const struct stairs *stairs, struct number_set set, struct range *out)
{
    size_t count = 0;
    for (size_t i = 0; i < set.count + set.has_nan; i++) {
        double low = i < set.count ? set.ranges[i].low : NAN;
        size_t first = low == -INFINITY
                           ? 0
                           : count_stairs_up_to(stairs, isnan(low) ? INFINITY : next_below(low));
        size_t end =
            isnan(low) ? stairs->n_knots + 1 : count_stairs_up_to(stairs, set.ranges[i].high);
        for (size_t k = first; out && k < end; k++) {
            size_t at = stairs->by_value[k].index;
            out[count + k - first] =
                (struct range){at > 0 ? stairs->knots[at - 1] : -INFINITY,
                               at < stairs->n_knots ? next_below(stairs->knots[at]) : INFINITY};
        }
        count += end - first;
    }
    return count;
}

/* Works on the smaller side, so that a split on one of many labels takes no longer for the rest. */
static struct number_set before_stairs(struct set_maker s, struct stairs *stairs,
                                       struct number_set set)
{
    if (!stairs->by_value)
        sort_stairs(s.m, stairs);
    size_t count = find_stairs(stairs, set, NULL);
    if (2 * count > stairs->n_knots + 1)
        return complement(s, before_stairs(s, stairs, complement(s, set)));
    struct range *ranges = new_ranges(s, count);
    find_stairs(stairs, set, ranges);
    return set_of(s, ranges, count, set_has(set, stairs->at_nan));
}

struct number_set set_before(struct set_maker s, const struct term *term, struct number_set set)
{
    const struct number_set nothing = {0};
    struct range point = {term->point, term->point};
    switch (term->dependence) {
    case EVEN:
        return mirrored(s, before_monotone(s, term, set));
    case REPLACES:
        return assigned(s, set, point, gives_member(term, term->point, set));
    case SINGLES_OUT:
        return assigned(s, set_has(set, 0) ? complement(s, nothing) : nothing, point,
                        set_has(set, 1));
    case BY_STAIRS:
        return before_stairs(s, term->stairs, set);
    default:
        return before_monotone(s, term, set);
    }
}
