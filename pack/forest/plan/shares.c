#include "pack/forest/plan/shares.h"

/* Below a node that no training row reached, either side is as likely. */
static void find_shares(const struct flat_forest *flat, const struct flat_tree *tree,
                        struct weighing *all)
{
    for (size_t i = tree->first_split + tree->n_leaves - 1; i-- > tree->first_split;) {
        double covers[2];
        for (size_t side = 0; side < 2; side++) {
            int32_t next = flat->splits[i].next[side];
            covers[side] = next < 0 ? leaf_cover(flat, tree, next) : all[next].cover;
        }
        all[i] = (struct weighing){covers[0] + covers[1], .earlier_share = 1, .level = 1,
                                   .turn = tree->n_leaves - 2};
        for (size_t side = 0; side < 2; side++)
            all[i].shares[side] = all[i].cover > 0 ? covers[side] / all[i].cover : 0.5;
    }
}

/* `earlier` is 1 + the latest split with this feature, or 0. Splits come parents first, so that one
 * is above this one unless its leaves end before. */
static void link_to_earlier(const struct flat_split *splits, uint32_t index, uint32_t earlier,
                            struct weighing *all)
{
    while (earlier && splits[earlier - 1].high <= splits[index].low)
        earlier = all[earlier - 1].earlier;
    all[index].earlier = earlier;
    all[index].n_path_features += !earlier;
    if (!earlier)
        return;
    const struct weighing *above = &all[earlier - 1];
    all[index].earlier_side = splits[index].low >= splits[earlier - 1].middle;
    all[index].earlier_share = above->earlier_share * above->shares[all[index].earlier_side];
}

static void pass_down(const struct flat_split *split, const struct weighing *parent,
                      struct weighing *all)
{
    for (size_t side = 0; side < 2; side++) {
        if (split->next[side] < 0)
            continue;
        struct weighing *child = &all[split->next[side]];
        child->turn = parent->turn - (side ? 1 : split->high - split->middle);
        child->level = parent->level + 1;
        child->n_path_features = parent->n_path_features;
    }
}

const struct weighing *weigh_splits(const struct flat_forest *flat, struct arena *arena)
{
    struct weighing *all = arena_array(arena, flat->n_splits, sizeof *all);
    uint32_t *latest = arena_array(arena, flat->n_features, sizeof *latest);
    if (!all || !latest)
        return NULL;
    for (const struct flat_tree *tree = flat->trees; tree < flat->trees + flat->n_trees; tree++) {
        find_shares(flat, tree, all);
        for (uint32_t i = tree->first_split; i < tree->first_split + tree->n_leaves - 1; i++) {
            uint32_t *last = &latest[flat->conditions[flat->splits[i].condition].feature];
            link_to_earlier(flat->splits, i, *last > tree->first_split ? *last : 0, all);
            pass_down(&flat->splits[i], &all[i], all);
            *last = i + 1;
        }
    }
    return all;
}
