/* The parts of the CatBoost reader. JSON and .cbm each fill in a struct catboost_model, and the
 * rest is shared. */
#ifndef PACK_READERS_CATBOOST_PARTS_H
#define PACK_READERS_CATBOOST_PARTS_H

#include "pack/readers/common/document.h"

enum { CATBOOST_MAX_SYMMETRIC_DEPTH = 24, NO_SLOT = -1 };

struct borders {
    size_t count;
    const float *at;
};

/* CatBoost numbers its float features and its categorical ones apart. */
struct catboost_feature {
    int32_t index, column;
    const char *name; /* "" if it has none; lives in the source's arena */
    int32_t slot;     /* by which splits and keys know it, or NO_SLOT */

    bool nan_is_above;
    struct borders borders;

    size_t n_values; /* the hashes that one-hot splits test */
    const int32_t *values;
};

struct catboost_features {
    size_t count;
    struct catboost_feature *at;
};

/* In the order of the codes of .cbm. */
enum counter_type {
    COUNTER_BORDERS,
    COUNTER_BUCKETS,
    COUNTER_BINARIZED_MEAN,
    COUNTER_FLOAT_MEAN,
    COUNTER_COUNTER,
    COUNTER_FREQUENCY,
    N_COUNTER_TYPES
};

/* What training counted for each key. */
struct counts {
    enum counter_type type;
    size_t n_listed; /* numbers that the file has for a key */
    int32_t denominator;
    size_t n_keys, width;
    uint64_t *keys;
    float *in_class; /* `width` for each key, one for each border of the target */
    float *totals;
};

/* Labels come first, then tests of numbers, then tests of labels. A part's source is a feature's
 * index, and it has no weight yet. */
struct combination {
    size_t n_parts;
    struct key_part *parts;
};

/* Its value is ((in_class + prior_count) / (total + prior_total) + shift) * scale. */
struct counter {
    struct combination combination;
    const struct counts *counts;
    int32_t target_border;
    float prior_count, prior_total, shift, scale;
    struct borders borders;
};

struct catboost_model {
    const struct source *source;
    struct catboost_features numbers, labels;
    size_t n_counters;
    struct counter *counters;

    /* Files number every test: float borders, then one-hot values, then counters' borders. */
    size_t n_splits;
    struct catboost_split {
        enum split_type { SPLIT_FLOAT, SPLIT_ONE_HOT, SPLIT_COUNTER } type;
        double operand; /* the border or the hash */
        struct node node;
    } *splits;

    int32_t n_values;       /* in a leaf of the file */
    int32_t n_outputs;      /* more than that if training saw only some of the classes */
    const int32_t *outputs; /* for each value; NULL if it is the value's position */
};

/* ---- features.c ---- */

bool catboost_refuse_features(const char *kind, struct error *error);
/* Given the features and counters, makes the splits, the columns and the derived features. */
bool catboost_settle_features(struct catboost_model *model, struct forest *forest);
/* NULL after an error. */
struct catboost_feature *catboost_feature(struct catboost_features features, int64_t index,
                                          struct error *error);
struct node catboost_float_split(const struct catboost_feature *feature, double border);

/* ---- counters.c ---- */

bool catboost_counts_by_class(enum counter_type type);
bool catboost_counts_mean(enum counter_type type);
/* Given the type, n_listed and the denominator, makes room for this many keys. */
bool catboost_start_counts(const struct source *source, struct counts *counts, size_t most_keys);
void catboost_add_count(struct counts *counts, uint64_t key, const double *listed);
int catboost_compare_combinations(const struct combination *a, const struct combination *b);
/* Adds the lookups and the splits of the one-hot features and of the counters. */
bool catboost_derive(struct catboost_model *model, struct derived *derived);

/* ---- hashes.c: lists in each column the hashes of labels that the lookups show ---- */

bool catboost_list_hashes(const struct source *source, const struct derived *derived,
                          struct column *columns);

/* ---- json_features.c ---- */

bool catboost_read_json_features(json_object *root, struct catboost_model *model);

/* ---- loss.c. `info` is model_info. ---- */

bool catboost_check_release(json_object *info, const struct source *source);
/* All but the features and the trees, given n_values. Lowers *n_trees to --iterations. */
bool catboost_read_outputs(json_object *info, json_object *scale_and_bias,
                           struct catboost_model *model, struct forest *forest, int64_t *n_trees);

/* ---- tree.c ---- */

/* NULL after an error. */
const struct catboost_split *catboost_split(const struct catboost_model *model, int64_t index);
bool catboost_allocate_nodes(const struct catboost_model *model, size_t n_nodes, struct tree *tree);
bool catboost_make_leaf(const struct catboost_model *model, const double *listed, int32_t leaf_id,
                        struct node *node);
/* Gives each leaf the cover weights[leaf_id], if covers are needed and `weights` is not NULL. */
bool catboost_cover_leaves(const struct catboost_model *model, const double *weights,
                           struct tree *tree);
bool catboost_check_depth(size_t depth, struct error *error);
bool catboost_make_symmetric_tree(const struct catboost_model *model, size_t depth,
                                  const struct node *splits, const double *values,
                                  struct tree *tree);

/* ---- json_tree.c. The context is a struct catboost_model. ---- */

bool catboost_read_symmetric_tree(const struct tree_source *from, struct tree *tree);
bool catboost_read_nested_tree(const struct tree_source *from, struct tree *tree);

#endif
