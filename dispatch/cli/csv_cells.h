/* What the text of one CSV cell means: a number, a missing value or a category's label. */
#ifndef DISPATCH_CLI_CSV_CELLS_H
#define DISPATCH_CLI_CSV_CELLS_H

#include <stdbool.h>

#include "dispatch/support/csv_split.h"
#include "fatmodel.h"

struct span {
    const char *start;
    size_t length;
};

struct span span_of(const char *text);
struct span span_of_cell(const struct csv_record *record, size_t column);
struct span span_trimmed(struct span span);

struct cell {
    enum { CELL_EMPTY, CELL_MISSING, CELL_NUMBER, CELL_TEXT } kind;
    char decimal_mark; /* '.', ',' or 0 */
    double value;      /* NaN unless it is a number */
};

/* Takes either decimal mark, and True and False. */
struct cell parse_cell(struct span text);
/* Whether a number's mark could also separate thousands, as in 1,234. */
bool could_be_thousands(const char *text);

struct label_table {
    size_t count; /* 0 for a plain number */
    bool numeric;
    struct label *sorted;
};

/* Both return false when memory runs out. Release `sorted` with free(). */
bool feature_label_table(struct label_table *table, const fm_model *model, size_t feature);
bool frame_label_table(struct label_table *table, const fm_model *model, size_t frame_column);
/* The label's code, or NaN if training never saw it. */
double code_of_text(const struct label_table *table, const char *text);
double code_of_number(const struct label_table *table, double value);

/* A cell or name in quotes, cut short, with escapes for what a terminal cannot show. */
struct quoted {
    char text[320];
};
struct quoted quote(const char *text);

#endif
