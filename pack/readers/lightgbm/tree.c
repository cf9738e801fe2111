/* One tree. Its splits keep their numbers as nodes, and its leaves follow them. */
#include "pack/readers/lightgbm/tree.h"

#include <math.h>
#include <string.h>

#include "pack/forest/split.h"

enum tree_key {
    NUM_LEAVES,
    NUM_CAT,
    SPLIT_FEATURE,
    THRESHOLD,
    DECISION_TYPE,
    LEFT_CHILD,
    RIGHT_CHILD,
    LEAF_VALUE,
    CAT_BOUNDARIES,
    CAT_THRESHOLD,
    IS_LINEAR,
    LEAF_CONST,
    NUM_FEATURES,
    LEAF_FEATURES,
    LEAF_COEFF,
    LEAF_COUNT,
    INTERNAL_COUNT,
    N_TREE_KEYS
};

static const char *const tree_keys[N_TREE_KEYS] = {
    "num_leaves", "num_cat",        "split_feature", "threshold",      "decision_type",
    "left_child", "right_child",    "leaf_value",    "cat_boundaries", "cat_threshold",
    "is_linear",  "leaf_const",     "num_features",  "leaf_features",  "leaf_coeff",
    "leaf_count", "internal_count",
};

/* Statistics of training. The shrinkage is already in the leaves. */
static const char ignored_keys[] =
    "split_gain leaf_weight internal_value internal_weight shrinkage";

/* The bits of decision_type. */
enum { CATEGORICAL = 1, DEFAULT_LEFT = 2, MISSING_SHIFT = 2 };
enum { MISSING_NONE, MISSING_ZERO, MISSING_NAN };
enum { WORD_BITS = 32 };

struct tree_reader {
    struct field fields[N_TREE_KEYS];
    struct arena *arena, scratch;
    struct error *error;
    struct tree *tree;
    int64_t n_leaves, n_splits, n_sets;
    struct node *sets; /* a split for each set of categories, for nodes to copy */
};

bool lightgbm_starts_tree(struct span line)
{
    return take_prefix(&line, "Tree=");
}

bool lightgbm_ends_trees(struct span line)
{
    return span_is(line, "end of trees") || span_is(line, "feature importances:");
}

static int64_t *integers(struct tree_reader *r, enum tree_key key, struct list_size size)
{
    return field_integers(&r->fields[key], size, &r->scratch, r->error);
}

static double *doubles(struct tree_reader *r, enum tree_key key, struct list_size size)
{
    return field_doubles(&r->fields[key], size, &r->scratch, r->error);
}

static struct list_size per_leaf(const struct tree_reader *r)
{
    return (struct list_size){(size_t)r->n_leaves, tree_keys[NUM_LEAVES], r->n_leaves};
}

static bool read_set(struct tree_reader *r, const int64_t *words, int64_t n_words, struct node *set)
{
    size_t n_members = 0;
    for (int64_t i = 0; i < n_words; i++)
        n_members += (size_t)__builtin_popcount((uint32_t)words[i]);
    struct range *ranges = arena_array(&r->scratch, n_members, sizeof *ranges), *next = ranges;
    if (!ranges)
        return fail_memory(r->error);
    for (int64_t i = 0; i < n_words; i++)
        for (uint32_t bits = (uint32_t)words[i]; bits; bits &= bits - 1)
            *next++ = category_range(i * WORD_BITS + __builtin_ctz(bits), true);
    return split_on_ranges(set, ranges, n_members, r->arena) || fail_memory(r->error);
}

static bool read_sets(struct tree_reader *r)
{
    if (!field_integer(&r->fields[NUM_CAT], 0, FOREST_MAX_NODES, &r->n_sets, r->error))
        return false;
    if (r->n_sets == 0)
        return true;
    const int64_t *bounds = integers(
        r, CAT_BOUNDARIES, (struct list_size){(size_t)r->n_sets + 1, "num_cat", r->n_sets});
    if (!bounds)
        return false;
    for (int64_t i = 0; i < r->n_sets; i++)
        if (bounds[i] < 0 || bounds[i] > bounds[i + 1])
            return fail(r->error, "line %zu: `cat_boundaries` does not ascend",
                        r->fields[CAT_BOUNDARIES].line);
    int64_t n_words = bounds[r->n_sets];
    const int64_t *words =
        integers(r, CAT_THRESHOLD, (struct list_size){(size_t)n_words, "cat_boundaries", n_words});
    if (!words)
        return false;
    if (!(r->sets = arena_array(&r->scratch, (size_t)r->n_sets, sizeof *r->sets)))
        return fail_memory(r->error);
    for (int64_t i = 0; i < r->n_sets; i++)
        if (!read_set(r, words + bounds[i], bounds[i + 1] - bounds[i], &r->sets[i]))
            return false;
    return true;
}

/* The whole band around zero takes one side: the default side if zero means missing, and
 * otherwise that of zero itself. So does NaN, unless it is the missing value. */
static bool split_on_number(struct tree_reader *r, struct node *node, double threshold,
                            int64_t decision)
{
    const double band = LIGHTGBM_ZERO_BAND;
    int64_t missing = decision >> MISSING_SHIFT;
    bool default_left = decision & DEFAULT_LEFT;
    bool zero_left = missing == MISSING_ZERO ? default_left : 0 <= threshold;
    struct range ranges[] = {
        {-INFINITY, threshold >= -band ? next_below(-band) : threshold},
        {next_above(band), threshold},
        {-band, band},
    };
    node->nan_left = missing == MISSING_NAN ? default_left : zero_left;
    return split_on_ranges(node, ranges, zero_left ? 3 : 2, r->arena) || fail_memory(r->error);
}

static bool read_condition(struct tree_reader *r, struct node *node, double threshold,
                           int64_t decision)
{
    if (decision < 0 || decision >> MISSING_SHIFT > MISSING_NAN)
        return fail(r->error, "unknown decision_type %lld", (long long)decision);
    if (!(decision & CATEGORICAL))
        return split_on_number(r, node, threshold, decision);
    if (!(threshold >= 0 && threshold < (double)r->n_sets))
        return fail(r->error, "category set %g is out of range (num_cat is %lld)", threshold,
                    (long long)r->n_sets);
    *node = r->sets[(size_t)threshold];
    return true;
}

static bool read_child(const struct tree_reader *r, int64_t child, int32_t *index)
{
    if (child >= r->n_splits || ~child >= r->n_leaves)
        return fail(r->error, "child index %lld is out of range (%lld splits, %lld leaves)",
                    (long long)child, (long long)r->n_splits, (long long)r->n_leaves);
    *index = (int32_t)(child < 0 ? r->n_splits + ~child : child);
    return true;
}

static bool read_splits(struct tree_reader *r)
{
    struct list_size size = {(size_t)r->n_splits, tree_keys[NUM_LEAVES], r->n_leaves};
    const int64_t *features = integers(r, SPLIT_FEATURE, size);
    const int64_t *decisions = features ? integers(r, DECISION_TYPE, size) : NULL;
    const int64_t *lefts = decisions ? integers(r, LEFT_CHILD, size) : NULL;
    const int64_t *rights = lefts ? integers(r, RIGHT_CHILD, size) : NULL;
    const double *thresholds = rights ? doubles(r, THRESHOLD, size) : NULL;
    if (!thresholds || !read_sets(r))
        return false;
    for (int64_t i = 0; i < r->n_splits; i++) {
        struct node *node = &r->tree->nodes[i];
        if (!read_condition(r, node, thresholds[i], decisions[i]) ||
            !read_child(r, lefts[i], &node->left) || !read_child(r, rights[i], &node->right))
            return fail_in(r->error, "node %lld: ", (long long)i);
        node->feature = (int32_t)features[i];
    }
    return true;
}

static bool read_linear_leaves(struct tree_reader *r)
{
    const double *constants = doubles(r, LEAF_CONST, per_leaf(r));
    const int64_t *counts = constants ? integers(r, NUM_FEATURES, per_leaf(r)) : NULL;
    if (!counts)
        return false;
    int64_t n_terms = 0;
    for (int64_t i = 0; i < r->n_leaves; i++) {
        if (counts[i] < 0 || counts[i] > FOREST_MAX_FEATURES)
            return fail(r->error, "line %zu: leaf %lld has %lld terms",
                        r->fields[NUM_FEATURES].line, (long long)i, (long long)counts[i]);
        n_terms += counts[i];
    }
    struct list_size size = {(size_t)n_terms, "sum(num_features)", n_terms};
    const int64_t *features = integers(r, LEAF_FEATURES, size);
    const double *coefficients = features ? doubles(r, LEAF_COEFF, size) : NULL;
    if (!coefficients)
        return false;
    struct linear_term *terms = arena_array(r->arena, size.count, sizeof *terms);
    struct linear_leaf *linear = arena_array(r->arena, (size_t)r->tree->n_nodes, sizeof *linear);
    if (!terms || !linear)
        return fail_memory(r->error);
    for (int64_t i = 0; i < n_terms; i++)
        terms[i] = (struct linear_term){(int32_t)features[i], coefficients[i]};
    for (int64_t i = 0; i < r->n_leaves; terms += counts[i++])
        linear[r->n_splits + i] = (struct linear_leaf){constants[i], (int32_t)counts[i], terms};
    r->tree->linear = linear;
    return true;
}

static bool build_tree(struct tree_reader *r)
{
    int64_t is_linear = 0;
    if (!field_integer(&r->fields[NUM_LEAVES], 1, FOREST_MAX_NODES / 2, &r->n_leaves, r->error) ||
        (r->fields[IS_LINEAR].value.start &&
         !field_integer(&r->fields[IS_LINEAR], 0, 1, &is_linear, r->error)))
        return false;
    const double *values = field_doubles(&r->fields[LEAF_VALUE], per_leaf(r), r->arena, r->error);
    if (!values)
        return false;
    struct tree *tree = r->tree;
    r->n_splits = r->n_leaves - 1;
    tree->n_values = 1;
    tree->n_nodes = (int32_t)(r->n_splits + r->n_leaves);
    if (!(tree->nodes = arena_array(r->arena, (size_t)tree->n_nodes, sizeof *tree->nodes)))
        return fail_memory(r->error);
    for (int32_t i = 0; i < r->n_leaves; i++)
        tree->nodes[r->n_splits + i] =
            (struct node){.kind = NODE_LEAF, .leaf_id = i, .values = &values[i]};
    return (r->n_splits == 0 || read_splits(r)) && (!is_linear || read_linear_leaves(r));
}

static bool read_covers(struct tree_reader *r)
{
    struct list_size per_split = {(size_t)r->n_splits, tree_keys[NUM_LEAVES], r->n_leaves};
    if (r->n_splits == 0 || !r->fields[LEAF_COUNT].value.start ||
        !r->fields[INTERNAL_COUNT].value.start)
        return true;
    const double *of_splits = doubles(r, INTERNAL_COUNT, per_split);
    const double *of_leaves = of_splits ? doubles(r, LEAF_COUNT, per_leaf(r)) : NULL;
    if (!of_leaves)
        return false;
    double *covers = arena_array(r->arena, (size_t)r->tree->n_nodes, sizeof *covers);
    if (!(r->tree->covers = covers))
        return fail_memory(r->error);
    memcpy(covers, of_splits, (size_t)r->n_splits * sizeof *covers);
    memcpy(covers + r->n_splits, of_leaves, (size_t)r->n_leaves * sizeof *covers);
    return true;
}

bool lightgbm_read_tree(const struct source *source, struct lines *lines, struct tree *tree)
{
    struct tree_reader r = {.arena = source->arena, .error = source->error, .tree = tree};
    for (size_t i = 0; i < N_TREE_KEYS; i++)
        r.fields[i].key = tree_keys[i];
    bool known = true; /* told last, as a file that is cut short may end in half a key */
    for (next_line(lines);
         !lightgbm_starts_tree(lines->current) && !lightgbm_ends_trees(lines->current);
         next_line(lines)) {
        if (!lines->current.start)
            return fail(
                r.error,
                "the file is truncated or damaged: it stops at line %zu with no `end of trees`",
                lines->number);
        known &= match_field(lines, r.fields, N_TREE_KEYS, ignored_keys, r.error);
    }
    bool ok = known && build_tree(&r) && (!source->needs_covers || read_covers(&r));
    arena_release(&r.scratch);
    return ok;
}
