/* The parts of the XGBoost reader. The forest's sizes are known by the time each is called. */
#ifndef PACK_READERS_XGBOOST_PARTS_H
#define PACK_READERS_XGBOOST_PARTS_H

#include "pack/readers/common/document.h"

struct xgboost_booster {
    const struct source *source;
    int32_t n_outputs;
    const int32_t *tree_outputs;
    const double *tree_weights; /* dart's; NULL if there are none */
};

/* The context is a struct xgboost_booster. */
bool xgboost_read_tree(const struct tree_source *from, struct tree *tree);

/* The transform, the base margin and the classes. */
bool xgboost_read_objective(const struct source *source, json_object *learner, int release,
                            struct forest *forest);

/* Names, types and category labels. */
bool xgboost_read_columns(const struct source *source, json_object *learner, json_object *model,
                          int release, struct forest *forest);

/* One feature's entry of `enc`. Adds to *n_lost the labels that the file has damaged. */
bool xgboost_read_text_labels(const struct source *source, json_object *entry,
                              bool may_count_characters, struct labels *labels, size_t *n_lost);

/* Takes the labels in `given` if they are what the entry was cut from. */
bool xgboost_restore_labels(const struct source *source, json_object *entry, json_object *given,
                            struct labels *labels, size_t *n_lost);

/* `missing` and the classes, once the trees are read. */
bool xgboost_read_wrapper(const struct source *source, json_object *learner, int release,
                          struct forest *forest);

/* These refuse keys that no known release writes. */
bool xgboost_check_keys(json_object *learner, json_object *model, struct error *error);
bool xgboost_check_tree_keys(json_object *tree, struct error *error);

#endif
