/* Encoding a table a column at a time. */
#ifndef DISPATCH_ROWS_COLUMNS_H
#define DISPATCH_ROWS_COLUMNS_H

#include "dispatch/rows/encoder.h"

/* What a column's type says of it, from the strongest sign of labels to the weakest. */
enum holds { HOLDS_CATEGORIES, HOLDS_TEXT, HOLDS_NOTHING, HOLDS_NUMBERS };

/* Stores each feature's rule for a table whose columns hold these. */
fm_status fmr_table_rules(const fm_encoder *encoder, const enum holds *holds, struct rule *rules,
                          fm_error *error);

/* Where one column's values go. */
struct column_sink {
    const fm_encoder *encoder;
    const struct rule *rule;
    size_t feature;
    size_t row; /* of the next value, for notices */
    double *out;
    size_t stride;
    const fm_listener *listener;
    fm_error *error;
    bool has_warned;
    bool judges_numbers; /* an Arrow column's are not copied unseen, as some may be refused */
};

static inline void fmr_put_code(struct column_sink *sink, double code)
{
    *sink->out = code;
    sink->out += sink->stride;
    sink->row++;
}

/* Each of these appends to the sink, and returns false if a value is refused. */
bool fmr_put_value(struct column_sink *sink, const fm_value *value);

/* Values that lie `step` bytes apart, in any alignment. */
struct number_column {
    const char *values;
    fm_dtype dtype;
    ptrdiff_t step;
};

fm_value fmr_number_at(const struct number_column *column, size_t index);
bool fmr_put_numbers(struct column_sink *sink, const struct number_column *column, size_t count);

/* Rows that are positions among some entries. An entry is translated once, if a row uses it. */
struct dictionary_column {
    const void *context;
    size_t n_entries;
    size_t (*position)(const void *context, size_t row); /* missing if it is no entry's */
    fm_value (*entry)(const void *context, size_t position);
};

bool fmr_put_dictionary(struct column_sink *sink, const struct dictionary_column *column,
                        size_t count);

/* FM_ERR_UNSUPPORTED if it is of a type that no model takes. */
fm_status fmr_arrow_holds(const fm_encoder *encoder, size_t feature,
                          const struct ArrowSchema *schema, enum holds *holds, fm_error *error);
/* 0 unless it holds plain numbers or booleans. */
fm_dtype fmr_arrow_dtype(const struct ArrowSchema *schema);
/* The schema has passed fmr_arrow_holds. */
bool fmr_put_arrow(struct column_sink *sink, const struct ArrowSchema *schema,
                   const struct ArrowArray *array, size_t first, size_t count);

#endif
