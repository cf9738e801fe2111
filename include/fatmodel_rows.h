/* libfatmodel-rows: turns named values, text labels among them, into the rows that fm_predict_f64
 * takes, by the rules of the library that trained the model.
 *
 * An encoder never changes once it is made, so threads may share it. Text is UTF-8, has a length
 * and needs no NUL. Every `error` and `listener` may be NULL. */
#ifndef FATMODEL_ROWS_H
#define FATMODEL_ROWS_H

#include "fatmodel.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct fm_encoder fm_encoder;

/* Indexes the model's names and labels. The model must stay open for as long as the encoder. */
FM_API fm_status fm_encoder_new(const fm_model *model, fm_encoder **encoder, fm_error *error);
FM_API void fm_encoder_free(fm_encoder *encoder);

/* fm_traits, with those that an archive of format 1 implies but does not record. */
FM_API unsigned fm_row_traits(const fm_model *model);

/* ---- Values ---- */

typedef struct fm_string {
    const char *start;
    size_t length;
} fm_string;

typedef enum fm_value_kind {
    FM_VALUE_MISSING = 0,
    FM_VALUE_NUMBER = 1, /* NaN is missing too */
    FM_VALUE_INTEGER = 2,
    FM_VALUE_UNSIGNED = 3,
    FM_VALUE_BOOLEAN = 4, /* `integer` is 0 or 1 */
    FM_VALUE_TEXT = 5,
    /* Text that has no type, as in CSV: a label of any kind, a number with either decimal mark,
     * True or False, or a missing value. Quotes only tell the empty label from a missing one. */
    FM_VALUE_CELL = 6,
    FM_VALUE_QUOTED_CELL = 7,
    FM_VALUE_OTHER = 8, /* such as a date: `text` is how it prints, and only a label can be that */
} fm_value_kind;

typedef struct fm_value {
    fm_value_kind kind;
    union {
        double number;
        int64_t integer;
        uint64_t unsigned_integer;
        fm_string text;
    };
} fm_value;

/* A later version may add warnings below FM_REFUSED, and refusals above it. */
typedef enum fm_verdict {
    FM_TAKEN = 0,
    FM_WARN_UNSEEN = 1, /* a label that training never saw */
    FM_WARN_EMPTY = 2,  /* an empty cell is taken as missing, though "" is a label */
    FM_WARN_MISSING_WORD =
        3,                 /* a cell such as NA is taken as a label that may be another column's */
    FM_WARN_RESPELLED = 4, /* the cell 007 or 7.0 is taken as the hashed label 7 */
    FM_REFUSED = 32,       /* no number, in a column of numbers */
    FM_REFUSED_UNSEEN = 33,
    FM_REFUSED_NOT_TEXT = 34,  /* the labels were text */
    FM_REFUSED_TEXT = 35,      /* the labels were numbers */
    FM_REFUSED_AMBIGUOUS = 36, /* the cell 1, where both 1 and "1" are labels */
    FM_REFUSED_UNPLACED = 37,  /* it depends on which column a list of labels belongs to */
    FM_REFUSED_MISSING = 38,   /* the column must have a value */
    FM_REFUSED_NOT_LABEL = 39, /* a hashed label is text or an integer, never a float */
    FM_REFUSED_TOO_LARGE = 48, /* a label that is an integer of more than 64 bits */
    FM_REFUSED_TIE = 49, /* an integer that the library rounds as the table's other types decide */
    FM_REFUSED_VALUE = 56, /* the library raises an error for this number */
} fm_verdict;

/* Stores what a row holds for this value, unless it is refused. Allocates nothing. */
FM_API fm_verdict fm_encode_value(const fm_encoder *encoder, size_t feature, const fm_value *value,
                                  double *out);
/* Completes a sentence that starts with the value: "is not a number". */
FM_API const char *fm_verdict_text(fm_verdict verdict);

enum { FM_TAKES_NUMBERS = 1, FM_TAKES_TEXT = 2, FM_TAKES_LABELS = 4 };

/* What a feature's values can be. Without FM_TAKES_LABELS a number stands for itself, so a client
 * may store it without asking. */
FM_API unsigned fm_feature_takes(const fm_encoder *encoder, size_t feature);

typedef struct fm_notice {
    size_t feature, row;
    fm_verdict verdict;
    const fm_value *value;
} fm_notice;

/* Hears a call's first warning for each column, and the refusal of a value that ends a call. */
typedef struct fm_listener {
    void (*hear)(void *context, const fm_notice *notice);
    void *context;
} fm_listener;

/* Writes "column 'city' holds 'Oslo', which ..." to message->message. */
FM_API void fm_describe_notice(const fm_encoder *encoder, const fm_notice *notice,
                               fm_error *message);

/* ---- Names ----
 *
 * An exact name comes first. Then outer spaces and a space for an underscore are forgiven, and then
 * ASCII case. Nothing here allocates. `columns` has fm_n_features entries. */

#define FM_NO_COLUMN SIZE_MAX
#define FM_AMBIGUOUS_COLUMN (SIZE_MAX - 1)

/* Stores each feature's position among the headings, or one of the two values above. Returns how
 * many features have a heading, ambiguous ones included: 0 for a model without names. */
FM_API size_t fm_find_columns(const fm_encoder *encoder, const fm_string *headings,
                              size_t n_headings, size_t *columns);
/* Decides a table's columns: by name, or by position where one side has no names or merely numbers
 * its columns. A missing or ambiguous column is FM_ERR_ARGUMENT. */
FM_API fm_status fm_match_columns(const fm_encoder *encoder, const fm_string *headings,
                                  size_t n_headings, size_t *columns, fm_error *error);

/* ---- Records ---- */

typedef struct fm_field {
    fm_string name;
    fm_value value;
} fm_field;

/* Fills a row of fm_n_features values. Each feature needs a field, and other fields are ignored.
 * Allocates nothing. After FM_ERR_ARGUMENT the row holds nothing of use. */
FM_API fm_status fm_encode_record(const fm_encoder *encoder, const fm_field *fields,
                                  size_t n_fields, double *row, const fm_listener *listener,
                                  fm_error *error);

/* ---- Columns, in the Arrow C data interface ---- */

#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

struct ArrowSchema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct ArrowSchema **children, *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct ArrowArray **children, *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};

#endif

/* Encodes `count` rows of a record batch (a struct array), from row `first`, into as many rows of
 * fm_n_features values. Columns hold numbers, decimals, booleans, text or nulls, plain or with a
 * dictionary. Releases neither schema nor batch. */
FM_API fm_status fm_encode_arrow(const fm_encoder *encoder, const struct ArrowSchema *schema,
                                 const struct ArrowArray *batch, size_t first, size_t count,
                                 double *rows, const fm_listener *listener, fm_error *error);

/* ---- Rows that the library would refuse ---- */

/* FM_ERR_UNSUPPORTED if the library would round a column of this type otherwise than the model. */
FM_API fm_status fm_check_column_type(const fm_model *model, size_t feature, fm_dtype dtype,
                                      fm_error *error);

/* A model with FM_TRAIT_CHECKS_ROWS answers NaN for such a row. Takes the arguments and the results
 * of fm_predict_strided. For the first such row, stores its position and returns FM_ERR_ARGUMENT.
 */
FM_API fm_status fm_check_answers(const fm_model *model, const void *rows, fm_dtype dtype,
                                  size_t n_rows, ptrdiff_t row_stride, ptrdiff_t column_stride,
                                  const double *answers, unsigned flags, size_t *row,
                                  fm_error *error);

/* ---- Classes ---- */

/* For each row of predictions (flags 0), stores the position for fm_class of the class that the
 * library would answer. FM_ERR_UNSUPPORTED if the model has no such answer, also for 0 rows. */
FM_API fm_status fm_choose_classes(const fm_model *model, const double *predictions, size_t n_rows,
                                   size_t *classes, fm_error *error);

#ifdef __cplusplus
}
#endif
#endif
