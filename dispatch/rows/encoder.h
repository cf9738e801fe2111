/* What the files of libfatmodel-rows share, with each other and with the Python extension. */
#ifndef DISPATCH_ROWS_ENCODER_H
#define DISPATCH_ROWS_ENCODER_H

#include "dispatch/rows/labels.h"
#include "dispatch/rows/names.h"
#include "fatmodel_error.h"

/* How one feature's values are read. Whatever differs between models is decided here, from the
 * archive's traits and flags, so that the code that reads values knows no library. */
struct rule {
    const struct label_table *labels; /* NULL for plain numbers */
    double unseen_code;
    fm_verdict if_unseen;
    unsigned flags;
    bool is_category;       /* the rows declare it one, so a label of another type is only unseen */
    fm_label_choice choice; /* n_lists is 0 unless it is in doubt which labels it has */
    bool is_hashed;         /* it has no `labels` then */
    size_t feature;
};

/* Whether a number stands for itself. */
static inline bool fmr_is_plain(const struct rule *rule)
{
    return !rule->labels && rule->choice.n_lists == 0 && !rule->is_hashed;
}

struct frame_list {
    struct label_table table;
    bool is_placed; /* some feature has these labels, if only presumably */
};

struct fm_encoder {
    const fm_model *model;
    unsigned traits;
    unsigned all_flags; /* those that any feature has */
    bool has_doubt;     /* about some feature's labels */
    size_t n_features, n_lists;
    struct rule *rules;
    struct label_table *tables; /* for each feature */
    struct frame_list *lists;
    struct name_index names; /* empty if a feature has no name */
    char (*numbers)[12];     /* the names, under FM_TRAIT_NUMBERS_ARE_NAMES */
};

static inline float fmr_integer_as_float32(const fm_value *value)
{
    return value->kind == FM_VALUE_UNSIGNED ? (float)value->unsigned_integer
                                            : (float)value->integer;
}

/* An integer that is rounded to float64 first can land on a tie between two float32 values. */
static inline double fmr_plain_number(const fm_encoder *encoder, const fm_value *value)
{
    double number = fmr_number(value);
    if (value->kind == FM_VALUE_NUMBER || (number < 0x1p53 && number > -0x1p53) ||
        !(encoder->traits & FM_TRAIT_COLUMNS_AS_FLOAT32))
        return number;
    return fmr_integer_as_float32(value);
}

fm_verdict fmr_encode(const fm_encoder *encoder, const struct rule *rule, const fm_value *value,
                      double *out);

fm_verdict fmr_encode_hashed(const fm_encoder *encoder, const struct rule *rule,
                             const fm_value *value, double *out);

/* Whether the library takes a row that holds this number: as a verdict, and as a report. */
fm_verdict fmr_judge_held(const fm_model *model, size_t feature, double held);
fm_status fmr_check_held(const fm_encoder *encoder, size_t feature, size_t row, double held,
                         const fm_listener *listener, fm_error *error);

/* A feature with one of these flags does not take columns of this type. */
static inline unsigned fmr_flags_against(fm_dtype dtype)
{
    switch (dtype) {
    case FM_F64:
        return FM_COLUMN_NO_FLOAT64;
    case FM_F32:
        return FM_COLUMN_NO_FLOAT32;
    case FM_F16:
    case FM_BF16:
        return FM_COLUMN_NO_FLOAT64 | FM_COLUMN_NO_FLOAT32;
    case FM_I32:
    case FM_I64:
    case FM_U32:
    case FM_U64:
        return FM_COLUMN_NO_WIDE_INTEGERS;
    default:
        return dtype ? FM_COLUMN_NO_NARROW_INTEGERS : 0;
    }
}

/* FM_ERR_ARGUMENT unless each feature has one column. `whole` is "frame" or "record". */
fm_status fmr_check_columns(const fm_encoder *encoder, const fmr_column *columns, const char *whole,
                            fm_error *error);

/* Passes on a verdict other than FM_TAKEN. Returns FM_ERR_ARGUMENT for a refusal. */
fm_status fmr_report(const fm_encoder *encoder, const fm_notice *notice,
                     const fm_listener *listener, fm_error *error);

/* fm_verdict_text, as it applies to this feature. */
const char *fmr_verdict_text(const fm_model *model, size_t feature, fm_verdict verdict);

struct quoted_text {
    char text[96];
};

/* In quotes and cut short, with ? for a control character. */
struct quoted_text fmr_quote(fm_string text);
/* The feature's name in quotes, or its position. */
struct quoted_text fmr_column_name(const fm_encoder *encoder, size_t feature);

#endif
