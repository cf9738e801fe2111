#ifndef DISPATCH_CLI_CSV_ROWS_H
#define DISPATCH_CLI_CSV_ROWS_H

#include "dispatch/cli/scorer.h"

struct csv_options {
    enum { HEADER_DETECT, HEADER_PRESENT, HEADER_ABSENT } header;
    bool skip_empty_rows;
    size_t n_kept;
    const char **kept; /* the headings that --keep names */
};

/* Starts the scorer and feeds it a CSV file's rows, in constant memory. Reports a failure. */
bool score_csv_rows(FILE *file, const char *name, const struct csv_options *options,
                    struct scorer *scorer);

#endif
