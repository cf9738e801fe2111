/* The text of one CSV cell, to read or to show. */
#ifndef DISPATCH_CLI_CSV_CELLS_H
#define DISPATCH_CLI_CSV_CELLS_H

#include "dispatch/rows/text.h"
#include "dispatch/support/csv_split.h"

static inline fm_string cell_text(const struct csv_record *record, size_t column)
{
    return (fm_string){csv_cell(record, column), csv_cell_length(record, column)};
}

/* Whether a number's mark could also separate thousands, as in 1,234. */
bool could_be_thousands(fm_string text);

/* A cell or name in quotes, cut short, with escapes for what a terminal cannot show. */
struct quoted {
    char text[320];
};
struct quoted quote(const char *text);

#endif
