#include "pack/forest/split.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

double next_below(double x)
{
    return nextafter(x, -INFINITY);
}

double next_above(double x)
{
    return nextafter(x, INFINITY);
}

static void split_on_nothing(struct node *node)
{
    node->kind = NODE_IN_RANGES;
    node->n_ranges = 0;
    node->ranges = NULL;
}

void split_at_most(struct node *node, double threshold)
{
    node->kind = NODE_LESS_EQUAL;
    node->threshold = threshold;
    if (isnan(threshold))
        split_on_nothing(node);
}

void split_below(struct node *node, double threshold)
{
    split_at_most(node, threshold == -INFINITY ? NAN : next_below(threshold));
}

static int compare_lows(const void *a, const void *b)
{
    double x = ((const struct range *)a)->low, y = ((const struct range *)b)->low;
    return (x > y) - (x < y);
}

/* Leaves the fewest ascending ranges that hold the same numbers, and returns their count. */
static size_t merge_ranges(struct range *ranges, size_t n_ranges)
{
    size_t n_kept = 0, n_merged = 0;
    for (size_t i = 0; i < n_ranges; i++)
        if (ranges[i].low <= ranges[i].high)
            ranges[n_kept++] = ranges[i];
    if (n_kept > 1)
        qsort(ranges, n_kept, sizeof *ranges, compare_lows);
    for (size_t i = 0; i < n_kept; i++) {
        if (n_merged == 0 || ranges[i].low > next_above(ranges[n_merged - 1].high))
            ranges[n_merged++] = ranges[i];
        else if (ranges[i].high > ranges[n_merged - 1].high)
            ranges[n_merged - 1].high = ranges[i].high;
    }
    return n_merged;
}

bool split_on_ranges(struct node *node, struct range *ranges, size_t n_ranges, struct arena *arena)
{
    n_ranges = merge_ranges(ranges, n_ranges);
    if (n_ranges == 1 && ranges[0].low == -INFINITY) {
        split_at_most(node, ranges[0].high);
        return true;
    }
    node->kind = NODE_IN_RANGES;
    node->n_ranges = (int32_t)n_ranges;
    node->ranges = arena_copy(arena, ranges, n_ranges, sizeof *ranges);
    return node->ranges && n_ranges <= INT32_MAX;
}

struct range category_range(int64_t category, bool towards_zero)
{
    double low = category == 0 && towards_zero ? next_above(-1) : (double)category;
    return (struct range){low, next_below((double)category + 1)};
}

bool split_contains(const struct node *node, double x)
{
    if (node->kind == NODE_LESS_EQUAL)
        return x <= node->threshold;
    for (int32_t i = 0; i < node->n_ranges; i++)
        if (node->ranges[i].low <= x && x <= node->ranges[i].high)
            return true;
    return false;
}

bool set_has(struct number_set set, double x)
{
    struct node node = {NODE_IN_RANGES, .n_ranges = (int32_t)set.count, .ranges = set.ranges};
    return isnan(x) ? set.has_nan : split_contains(&node, x);
}

size_t split_ranges(const struct node *node, struct range *spare, const struct range **ranges)
{
    if (node->kind == NODE_IN_RANGES) {
        *ranges = node->ranges;
        return (size_t)node->n_ranges;
    }
    *spare = (struct range){-INFINITY, node->threshold};
    *ranges = spare;
    return 1;
}

bool split_assign(struct node *node, double x, bool inside, struct arena *arena)
{
    if (split_contains(node, x) == inside)
        return true;
    struct range spare;
    const struct range *old;
    size_t n_old = split_ranges(node, &spare, &old), n_new = 0;
    struct range *ranges = arena_array(arena, n_old + 1, sizeof *ranges);
    if (!ranges)
        return false;
    for (size_t i = 0; i < n_old; i++) {
        if (old[i].low < x && x <= old[i].high)
            ranges[n_new++] = (struct range){old[i].low, next_below(x)};
        if (old[i].low <= x && x < old[i].high)
            ranges[n_new++] = (struct range){next_above(x), old[i].high};
        if (x < old[i].low || x > old[i].high)
            ranges[n_new++] = old[i];
    }
    if (inside)
        ranges[n_new++] = (struct range){x, x};
    return split_on_ranges(node, ranges, n_new, arena);
}

/* Doubles in ascending order are the ranks 0 to LAST_RANK. */
#define RANK_OF_ZERO UINT64_C(0x7ff0000000000000)
#define LAST_RANK (2 * RANK_OF_ZERO)

static double number_of_rank(uint64_t rank)
{
    uint64_t bits = rank < RANK_OF_ZERO ? RANK_OF_ZERO - rank : rank - RANK_OF_ZERO;
    double magnitude;
    memcpy(&magnitude, &bits, sizeof magnitude);
    return rank < RANK_OF_ZERO ? -magnitude : magnitude;
}

/* How many numbers have direction * map(x) < bound. They are the lowest ones. */
static uint64_t count_below(struct monotone_map map, double direction, double bound)
{
    uint64_t low = 0, high = bound == -INFINITY ? 0 : LAST_RANK + 1;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (direction * map.apply(number_of_rank(middle), map.context) < bound)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct range preimage(struct monotone_map map, struct range image)
{
    bool falls = map.apply(-INFINITY, map.context) > map.apply(INFINITY, map.context);
    double direction = falls ? -1 : 1;
    if (falls)
        image = (struct range){-image.high, -image.low};
    uint64_t first = count_below(map, direction, image.low);
    uint64_t end = image.high == INFINITY ? LAST_RANK + 1
                                          : count_below(map, direction, next_above(image.high));
    if (first >= end)
        return (struct range){NAN, NAN};
    return (struct range){number_of_rank(first), number_of_rank(end - 1)};
}

bool split_through(struct node *node, struct monotone_map map, struct arena *arena)
{
    struct range spare, only;
    const struct range *images;
    size_t n_ranges = split_ranges(node, &spare, &images);
    struct range *ranges = n_ranges > 1 ? arena_array(arena, n_ranges, sizeof *ranges) : &only;
    if (!ranges)
        return false;
    for (size_t i = 0; i < n_ranges; i++)
        ranges[i] = preimage(map, images[i]);
    return split_on_ranges(node, ranges, n_ranges, arena);
}
