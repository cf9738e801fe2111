#include "pack/readers/pipeline/integers.h"

#include <math.h>

#include "pack/forest/split.h"

/* The raw table counts as a frame only if its columns have names. */
static bool is_frame(struct part p, struct table x)
{
    return x.widths && p.reader->raw->column.name;
}

static bool may_be_integer_array(struct part p, struct table x)
{
    return !x.has_floats && !is_frame(p, x);
}

/* LightGBM, which keeps float64 as it is. */
static bool rounds_only_other_types(const struct forest *forest)
{
    return forest->signature.row_traits & FM_TRAIT_ARRAYS_AS_FLOAT32 &&
           !(forest->signature.row_traits & FM_TRAIT_COLUMNS_AS_FLOAT32);
}

/* The magnitude from which the forest tells an integer from the same value as float64. */
static double first_in_doubt(struct part p, struct table x, const struct forest *forest)
{
    bool is_array = may_be_integer_array(p, x);
    if (rounds_only_other_types(forest) && is_array)
        return 0x1p24;
    unsigned rounding = FM_TRAIT_COLUMNS_AS_FLOAT32 | FM_TRAIT_INTEGERS_AS_FLOAT32;
    return forest->signature.row_traits & rounding && (is_array || x.widths) ? 0x1p53 : INFINITY;
}

/* Larger bounds, such as those of a split on NaN alone, are beyond every integer. */
static bool splits_from(const struct node *node, double least)
{
    struct range spare;
    const struct range *ranges;
    for (size_t i = split_ranges(node, &spare, &ranges); i-- > 0;) {
        double low = fabs(ranges[i].low), high = fabs(ranges[i].high);
        if ((low >= least && low <= 0x1p64) || (high >= least && high <= 0x1p64))
            return true;
    }
    return false;
}

/* A column that the example rows show to be floats, and that makes an array floats; or NULL. */
static struct raw_column *float_in_array(struct part p, struct table x)
{
    for (size_t i = 0; may_be_integer_array(p, x) && i < x.terms.count; i++) {
        struct raw_column *raw = raw_behind(p.reader, x.terms.at[i]);
        if (raw && raw->is_float)
            return raw;
    }
    return NULL;
}

/* Rows must then have floats, in the column that is split or in its `neighbour`. */
static void demand_floats(struct part p, struct raw_column *raw, struct raw_column *neighbour,
                          double least)
{
    struct raw_column *floats = raw->is_float ? raw : neighbour;
    if (!floats)
        give_up(p.m,
                "it splits column %zu (%.80s) beyond 2^%d, where its library rounds "
                "integers otherwise than floats. %s",
                (size_t)(raw - p.reader->raw), raw->column.name ? raw->column.name : "unnamed",
                ilogb(least),
                raw->is_integer ? "Make that column float64, in training and in example_rows"
                                : "Show the columns' types with example_rows");
    floats->column.refused_types |= FM_COLUMN_NO_NARROW_INTEGERS | FM_COLUMN_NO_WIDE_INTEGERS;
}

void check_large_integers(struct part p, struct table x, const struct forest *forest)
{
    double least = first_in_doubt(p, x, forest);
    struct raw_column *neighbour = float_in_array(p, x);
    for (int32_t t = 0; least < INFINITY && t < forest->n_trees; t++) {
        for (int32_t i = 0; i < forest->trees[t].n_nodes; i++) {
            const struct node *node = &forest->trees[t].nodes[i];
            if (node->kind == NODE_LEAF || (size_t)node->feature >= x.terms.count)
                continue;
            struct raw_column *raw = raw_behind(p.reader, x.terms.at[node->feature]);
            if (raw && raw->use == AS_NUMBERS && splits_from(node, least))
                demand_floats(p, raw, neighbour, least);
        }
    }
}
