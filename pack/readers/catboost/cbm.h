/* The .cbm format: its magic, the size of a FlatBuffer with the features and trees, that buffer,
 * and then the parts that it names. These are the fields of CatBoost's schema, in their order. */
#ifndef PACK_READERS_CATBOOST_CBM_H
#define PACK_READERS_CATBOOST_CBM_H

#include "pack/readers/catboost/flatbuffer.h"
#include "pack/readers/catboost/parts.h"

enum { CORE_VERSION, CORE_TREES, CORE_INFO, CORE_PART_NAMES, CORE_FIELDS };
enum { PAIR_KEY, PAIR_VALUE, PAIR_FIELDS };
enum {
    TREES_DIMENSION,
    TREES_SPLITS,
    TREES_SIZES,
    TREES_STARTS,
    TREES_LABELS,
    TREES_NUMBERS,
    TREES_ONE_HOTS,
    TREES_COUNTERS,
    TREES_LEAF_VALUES,
    TREES_LEAF_WEIGHTS,
    TREES_STEPS,
    TREES_NODE_VALUES,
    TREES_TEXTS,
    TREES_ESTIMATED,
    TREES_SCALE,
    TREES_BIAS,
    TREES_BIASES,
    TREES_REPACKED_SPLITS, /* the splits again, as CatBoost's evaluator likes them */
    TREES_EMBEDDINGS,
    TREES_FIELDS
};
enum {
    NUMBER_HAS_NANS,
    NUMBER_INDEX,
    NUMBER_COLUMN,
    NUMBER_BORDERS,
    NUMBER_NAME,
    NUMBER_NAN_TREATMENT,
    NUMBER_FIELDS
};
enum { LABEL_INDEX, LABEL_COLUMN, LABEL_NAME, LABEL_IS_USED, LABEL_FIELDS };
enum { ONE_HOT_INDEX, ONE_HOT_VALUES, ONE_HOT_TEXTS, ONE_HOT_FIELDS };
enum { BINNED_COUNTER, BINNED_BORDERS, BINNED_FIELDS };
enum {
    CTR_BASE,
    CTR_TARGET_BORDER,
    CTR_PRIOR_COUNT,
    CTR_PRIOR_TOTAL,
    CTR_SHIFT,
    CTR_SCALE,
    CTR_FIELDS
};
enum { BASE_COMBINATION, BASE_TYPE, BASE_TARGET, BASE_FIELDS };
enum { COMBINED_LABELS, COMBINED_NUMBERS, COMBINED_ONE_HOTS, COMBINED_FIELDS };
enum { TABLE_BASE, TABLE_SLOTS, TABLE_COUNTS, TABLE_DENOMINATOR, TABLE_N_CLASSES, TABLE_FIELDS };

/* Reads a size or a count at *at, and moves past it. There must be as many bytes after it. */
size_t cbm_read_size(struct fb_reader *reader, size_t *at);

/* `tables` is where the counters' tables start, or 0 if the file has none. */
bool cbm_read_features(struct fb_table trees, size_t tables, struct catboost_model *model);
bool cbm_read_trees(struct fb_table trees, size_t n_trees, const struct catboost_model *model,
                    struct forest *forest);

#endif
