#include "pack/readers/pipeline/fold.h"

#include <string.h>
#include <xxhash.h>

#include "pack/forest/split.h"
#include "pack/readers/pipeline/sets.h"

/* Boosters use few thresholds many times over. Each is moved once, and its ranges are shared. */
enum { MEMO_SIZE = 1 << 16 };

struct memo {
    const struct node *from, *to;
};

struct term *anchor_of(struct term *term)
{
    while (term->base)
        term = term->base;
    return term;
}

static const struct range *lasting_ranges(struct maker *m, struct number_set set)
{
    return must_have(m, arena_copy(m->arena, set.ranges, set.count, sizeof *set.ranges));
}

void limit_term(struct maker *m, struct term *term, struct number_set allowed,
                struct terms *limited)
{
    struct arena scratch = {0};
    struct set_maker s = {m, &scratch};
    for (; term->base && !set_is_everything(allowed); term = term->base)
        allowed = set_before(s, term, allowed);
    if (!set_is_everything(allowed) && term->kind != TERM_CONSTANT) {
        if (term->domain) {
            allowed = set_intersection(s, allowed, *term->domain);
        } else {
            term->domain = NEW(m, 1, struct number_set);
            push_term(m, limited, term);
        }
        *term->domain =
            (struct number_set){allowed.count, lasting_ranges(m, allowed), allowed.has_nan};
    }
    arena_release(&scratch);
}

bool can_fold(const struct forest *forest)
{
    for (int32_t t = 0; t < forest->n_trees; t++)
        if (forest->trees[t].linear)
            return false;
    return !forest->derived;
}

static bool is_at_its_slot(struct terms terms, const struct term *term)
{
    return term->slot < terms.count && terms.at[term->slot] == term;
}

struct terms forest_anchors(struct maker *m, const struct block *block)
{
    const struct forest *forest = block->forest;
    if (!can_fold(forest))
        return block->inputs;
    struct terms anchors = {0};
    for (int32_t t = 0; t < forest->n_trees; t++) {
        for (int32_t i = 0; i < forest->trees[t].n_nodes; i++) {
            const struct node *node = &forest->trees[t].nodes[i];
            if (node->kind == NODE_LEAF || (size_t)node->feature >= block->inputs.count)
                continue;
            struct term *anchor = anchor_of(block->inputs.at[node->feature]);
            if (is_at_its_slot(anchors, anchor))
                continue;
            anchor->slot = anchors.count;
            push_term(m, &anchors, anchor);
        }
    }
    if (anchors.count == 0)
        push_term(m, &anchors, anchor_of(block->inputs.at[0]));
    return anchors;
}

static void move_split(struct maker *m, const struct block *block, struct node *node)
{
    struct arena scratch = {0};
    struct set_maker s = {m, &scratch};
    struct term *term = block->inputs.at[node->feature];
    struct number_set left = set_of_split(s, node);
    for (; term->base; term = term->base)
        left = set_before(s, term, left);
    node->feature = (int32_t)term->slot;
    node->nan_left = left.has_nan;
    struct range *ranges = arena_copy(&scratch, left.ranges, left.count, sizeof *ranges);
    bool ok = ranges && split_on_ranges(node, ranges, left.count, m->arena);
    arena_release(&scratch);
    insist(m, ok || fail_memory(m->error));
}

static struct bytes bytes_of_set(const struct node *node)
{
    if (node->kind == NODE_LESS_EQUAL)
        return (struct bytes){(const unsigned char *)&node->threshold, sizeof node->threshold};
    return (struct bytes){(const unsigned char *)node->ranges,
                          (size_t)node->n_ranges * sizeof *node->ranges};
}

static bool same_split(const struct node *a, const struct node *b)
{
    struct bytes x = bytes_of_set(a), y = bytes_of_set(b);
    return a->feature == b->feature && a->nan_left == b->nan_left && x.size == y.size &&
           (x.size == 0 || memcmp(x.data, y.data, x.size) == 0);
}

static void copy_split(const struct node *from, struct node *to)
{
    to->kind = from->kind;
    to->feature = from->feature;
    to->nan_left = from->nan_left;
    if (from->kind == NODE_LESS_EQUAL) {
        to->threshold = from->threshold;
    } else {
        to->n_ranges = from->n_ranges;
        to->ranges = from->ranges;
    }
}

static void fold_tree(struct maker *m, const struct block *block, struct memo *memos,
                      struct tree *tree)
{
    const struct node *old = tree->nodes;
    tree->nodes = must_have(m, arena_copy(m->arena, old, (size_t)tree->n_nodes, sizeof *old));
    for (int32_t i = 0; i < tree->n_nodes; i++) {
        if (old[i].kind == NODE_LEAF || (size_t)old[i].feature >= block->inputs.count)
            continue;
        struct bytes set = bytes_of_set(&old[i]);
        uint64_t seed = 2 * (uint64_t)old[i].feature + old[i].nan_left;
        struct memo *memo = &memos[XXH3_64bits_withSeed(set.data, set.size, seed) % MEMO_SIZE];
        if (memo->from && same_split(memo->from, &old[i])) {
            copy_split(memo->to, &tree->nodes[i]);
        } else {
            move_split(m, block, &tree->nodes[i]);
            *memo = (struct memo){&old[i], &tree->nodes[i]};
        }
    }
}

struct forest *fold_forest(struct maker *m, const struct block *block, struct terms features)
{
    struct forest *forest = must_have(m, arena_copy(m->arena, block->forest, 1, sizeof *forest));
    forest->n_features = (int32_t)features.count;
    forest->signature.columns = NULL;
    if (!can_fold(forest))
        return forest;
    for (size_t i = 0; i < features.count; i++)
        features.at[i]->slot = i;
    struct memo *memos = NEW(m, MEMO_SIZE, struct memo);
    forest->trees = must_have(
        m, arena_copy(m->arena, forest->trees, (size_t)forest->n_trees, sizeof *forest->trees));
    for (int32_t t = 0; t < forest->n_trees; t++)
        fold_tree(m, block, memos, &forest->trees[t]);
    return forest;
}
