/* Builds a node's set of numbers exactly. Its children and NaN's side are left alone. */
#ifndef PACK_FOREST_SPLIT_H
#define PACK_FOREST_SPLIT_H

#include <stddef.h>

#include "pack/forest/forest.h"

double next_below(double x);
double next_above(double x);

/* Left if x <= threshold, and if x < threshold. No number is below a NaN threshold. */
void split_at_most(struct node *node, double threshold);
void split_below(struct node *node, double threshold);

/* Left if x is in one of the ranges, which may be in any order, overlap, be empty or have NaN
 * ends. They are rearranged, and copied. This and what follows fail only for want of memory. */
bool split_on_ranges(struct node *node, struct range *ranges, size_t n_ranges, struct arena *arena);

/* Left if x is the category once its fraction is dropped. -0.5 is category 0 only with
 * `towards_zero`. */
struct range category_range(int64_t category, bool towards_zero);

/* A function of numbers that never falls, or never rises, and gives no NaN. */
struct monotone_map {
    double (*apply)(double x, const void *context);
    const void *context;
};

/* Turns a split on map(x) into one on x, by bisection: algebra would round differently. */
bool split_through(struct node *node, struct monotone_map map, struct arena *arena);

/* Adds one number to the split's set, or takes it out. */
bool split_assign(struct node *node, double x, bool inside, struct arena *arena);

/* The split's set as ranges. `spare` may come to hold the only one. */
size_t split_ranges(const struct node *node, struct range *spare, const struct range **ranges);

/* Whether the number x is in the split's set. */
bool split_contains(const struct node *node, double x);
bool set_has(struct number_set set, double x); /* which may be NaN */

#endif
