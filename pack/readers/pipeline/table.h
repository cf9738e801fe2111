/* What passes from step to step, and what the steps learn about the raw columns. */
#ifndef PACK_READERS_PIPELINE_TABLE_H
#define PACK_READERS_PIPELINE_TABLE_H

#include "pack/readers/pipeline/part.h"

/* A column's NumPy type, as far as arithmetic can tell. Side by side, the later one wins. */
enum width {
    WIDTH_SMALL /* booleans, and integers of up to 16 bits */,
    WIDTH_FLOAT32,
    WIDTH_FLOAT64
};

struct table {
    struct terms terms;
    enum width width;
    const enum width *widths; /* in a frame, each column's own; otherwise NULL */
    bool is_sparse;           /* zeros are absent */
    bool has_stored_zeros;    /* but some may not be */
    bool has_floats;          /* if false, the table may be one of integers */
};

struct raw_column {
    enum { UNREAD, ONLY_CHECKED, AS_NUMBERS, AS_LABELS, AS_HASHES } use;
    struct column column;
    struct term *term;
    json_object *labels, *codes; /* a list, and from each label's spelling to its position */
    enum width width;
    bool width_matters;
    bool is_float, is_integer, is_category; /* as the example rows show; none without them */
};

struct table read_raw_columns(struct part root);
/* For the signature, once every step is read. */
struct column *describe_raw_columns(struct reader *r);
void release_raw_columns(struct reader *r);

/* The raw column whose values the term still holds, if with gaps filled; or NULL. */
struct raw_column *raw_behind(struct reader *r, const struct term *term);
void use_column(struct reader *r, const struct term *term, int use);
/* If a step has already read the column otherwise, all must be read again: see `hashed`. */
void use_hashes(struct reader *r, struct raw_column *raw, const struct column *column);
/* What a row holds for this label, in a column that so becomes one of labels. */
size_t code_of_label(struct reader *r, const struct term *term, json_object *label);
/* Notes that answers jump at some values of the term, so that arithmetic before it must round as
 * the library's does. `is_comparison` if the jump itself is computed in the term's type. */
void note_jump(struct reader *r, struct term *term, bool is_comparison);

enum width width_of_type(struct maker *m, const char *name);
bool is_float_type(const char *name);
struct table picked(struct maker *m, struct table table, json_object *positions);

enum takes { TAKES_FINITE, TAKES_GAPS /* NaN too */, TAKES_ANYTHING };

void limit_to_range(struct reader *r, struct term *term, struct range range, bool takes_nan);
/* As scikit-learn's check_array makes it: one type of float, and an error for other values. */
struct table as_numbers(struct part p, struct table table, enum takes takes);
/* The result of an operation on the table's type. */
struct term *rounded(struct maker *m, struct table table, struct term *term);

#endif
