/* What the three operators have in common once their attributes are read. */
#ifndef PACK_READERS_ONNX_FOREST_ENSEMBLE_H
#define PACK_READERS_ONNX_FOREST_ENSEMBLE_H

#include "pack/forest/forest.h"
#include "pack/readers/onnx_file/decode.h"

/* In the order of TreeEnsemble's codes. */
enum branch_mode {
    BRANCH_LEQ,
    BRANCH_LT,
    BRANCH_GTE,
    BRANCH_GT,
    BRANCH_EQ,
    BRANCH_NEQ,
    BRANCH_MEMBER
};

struct weight {
    int32_t output;
    double value;
    const struct weight *next; /* of the same leaf */
};

/* The nodes of all trees in one list. Converters let several splits share a child, so this is a
 * graph rather than trees. A split's true side is its left. */
struct ensemble {
    const struct source *source;
    const Onnx__NodeProto *op;
    struct arena scratch;
    size_t n_nodes, n_roots;
    struct node *nodes;            /* leaves have no values yet */
    const struct weight **weights; /* for each node */
    int32_t *roots;
    size_t n_weights;
    struct weight *all_weights;
};

/* Each fills in the nodes, roots and weights. */
bool read_keyed_nodes(struct ensemble *ensemble, bool is_classifier);
bool read_indexed_nodes(struct ensemble *ensemble);

bool ensemble_allocate(struct ensemble *ensemble, size_t n_nodes, size_t n_weights);
/* The integers of an attribute, which must have `count` of them; NULL after an error. */
const int64_t *ensemble_integers(const struct ensemble *ensemble, const char *name, size_t count);
size_t ensemble_count(const struct ensemble *ensemble, const char *name);
bool ensemble_numbers(const struct ensemble *ensemble, const char *name, size_t count,
                      const double **numbers);
bool ensemble_set_weight(struct ensemble *ensemble, size_t index, size_t leaf, int64_t output,
                         double value);
/* The split at `index`, but for its children. BRANCH_MEMBER gives an empty set. */
bool ensemble_set_split(struct ensemble *ensemble, size_t index, enum branch_mode mode,
                        int64_t feature, double threshold, bool nan_is_true);

/* Makes the forest's trees, given its outputs and how it aggregates them. */
bool ensemble_to_trees(struct ensemble *ensemble, struct forest *forest);

#endif
