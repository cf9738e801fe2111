/* Works out from the first lines of a CSV file where each feature is. */
#ifndef DISPATCH_CLI_CSV_LAYOUT_H
#define DISPATCH_CLI_CSV_LAYOUT_H

#include "dispatch/cli/csv_rows.h"
#include "fatmodel_rows.h"

/* The header must be among this many rows. */
enum { CSV_HEAD_ROWS = 100 };

struct csv_head {
    const char *name; /* of the file */
    const char *bytes;
    size_t size;
    bool is_whole_file;
};

struct csv_layout {
    char separator;
    bool has_header;
    size_t first_line; /* rows start here or later */
    size_t n_cells;    /* in each row */
    size_t *columns;   /* of each feature; the caller provides the room */
    size_t *kept;      /* the same for each column of --keep */
};

/* Reports a failure. */
bool csv_find_layout(const struct csv_head *head, const struct csv_options *options,
                     const fm_model *model, const fm_encoder *encoder, struct csv_layout *layout);

#endif
