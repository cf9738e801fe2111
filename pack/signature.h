/* What callers can learn about a model without running it. Readers fill it in. */
#ifndef PACK_SIGNATURE_H
#define PACK_SIGNATURE_H

#include <stdbool.h>

#include "dispatch/support/shape.h"

struct tensor_spec {
    const char *name; /* "" if the model has none */
    fm_dtype dtype;
    size_t rank;
    const int64_t *shape; /* FM_BATCH or FM_SIZE(i) for a size that varies */
};

struct size_spec {
    const char *name, *formula; /* as in fm_size_info */
    int64_t least, most;
};

static inline size_t tensor_spec_count(const struct tensor_spec *spec, size_t batch)
{
    return fms_count_values(spec->rank, spec->shape, batch);
}

static inline size_t tensor_spec_bytes(const struct tensor_spec *spec, size_t batch)
{
    return tensor_spec_count(spec, batch) * fm_dtype_size(spec->dtype);
}

static inline size_t tensor_spec_bytes_at(const struct tensor_spec *spec, const int64_t *sizes)
{
    return fms_bytes_at(spec->dtype, spec->rank, spec->shape, sizes);
}

/* Labels as UTF-8 text. A label's code is its position. */
struct labels {
    size_t count;
    const char *const *text;
    fm_label_kind kind;   /* of them all, unless there are `kinds` */
    const uint8_t *kinds; /* an fm_label_kind for each; may be NULL */
};

static inline fm_label_kind label_kind(const struct labels *labels, size_t code)
{
    return labels->kinds ? (fm_label_kind)labels->kinds[code] : labels->kind;
}

/* Then 500 and 500.0 are one label. */
static inline bool labels_are_numbers(const struct labels *labels)
{
    for (size_t i = 0; i < labels->count; i++)
        if (label_kind(labels, i) != FM_LABEL_INTEGER && label_kind(labels, i) < FM_LABEL_FLOAT16)
            return false;
    return labels->count > 0;
}

/* The numbers low <= x <= high. Either end may be infinite. */
struct range {
    double low, high;
};

struct number_set {
    size_t count;
    const struct range *ranges; /* they ascend, and do not overlap */
    bool has_nan;
};

struct column {
    const char *name; /* NULL if the library made it up, as "Column_3" */
    bool categorical;
    bool is_dropped; /* it keeps its place in a row, but a table need not have it */
    struct labels labels;
    bool has_unseen_code;            /* labels.count stands for a label that training never saw */
    fm_label_choice choice;          /* among the signature's frame_categories */
    bool is_hashed;                  /* as FM_COLUMN_HASHED says; it has no labels then */
    size_t n_hashes;                 /* of those labels that the model shows */
    const uint32_t *hashes;          /* ascending */
    const struct number_set *domain; /* other values make the row's answers NaN; NULL for all */
    unsigned refused_types;          /* FM_COLUMN_NO_FLOAT64 and its kin */
};

struct signature {
    size_t n_inputs, n_outputs;
    const struct tensor_spec *inputs, *outputs;
    size_t n_sizes; /* 0 unless a size has bounds */
    const struct size_spec *sizes;

    /* Predicting rows; n_features is 0 if the model cannot. */
    size_t n_features;
    struct column *columns; /* n_features of them, or NULL if nothing is known */
    size_t predict_width, raw_width, leaf_width; /* values a row; 0 if not offered */
    bool unseen_label_is_error;                  /* otherwise it is a missing value */
    bool absent_is_missing;                      /* in a sparse matrix; otherwise it is zero */
    bool gives_probabilities;
    unsigned row_traits; /* the FM_TRAIT_ values that have no member of their own */
    bool takes_base_margin, has_contributions;
    struct labels classes;
    double class_threshold; /* with FM_TRAIT_STATES_THRESHOLD */
    /* LightGBM keeps a list for each category column of the training frame, but not which column
     * that was. Readers also put those that they can place into `columns`. */
    size_t n_frame_categories;
    const struct labels *frame_categories;

    /* For people. */
    const char *library, *objective; /* may be NULL */
};

static inline bool has_hashed_columns(const struct signature *signature)
{
    for (size_t i = 0; signature->columns && i < signature->n_features; i++)
        if (signature->columns[i].is_hashed)
            return true;
    return false;
}

static inline struct tensor_text describe_spec(const struct signature *signature,
                                               const struct tensor_spec *spec)
{
    const char *names[FM_MAX_SIZES] = {"batch"};
    for (size_t i = 0; i < signature->n_sizes; i++)
        names[i] = signature->sizes[i].name;
    return fms_describe_sized(spec->dtype, spec->rank, spec->shape, names);
}

#endif
