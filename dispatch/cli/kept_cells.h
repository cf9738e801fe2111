/* The cells that --keep copies from the rows to the results, held until their rows are scored. */
#ifndef DISPATCH_CLI_KEPT_CELLS_H
#define DISPATCH_CLI_KEPT_CELLS_H

#include "dispatch/cli/csv_writer.h"
#include "dispatch/support/csv_split.h"

/* Set the first member and zero the rest. Free `text` afterwards. */
struct kept_cells {
    size_t n_columns;

    char *text; /* for each cell: whether it had quotes, its bytes, and a NUL */
    size_t size, capacity, n_written;
    bool has_formula;
};

/* A heading's position: the exact one, or else one that differs in outer spaces or ASCII case.
 * Otherwise FM_NO_COLUMN or FM_AMBIGUOUS_COLUMN. */
size_t find_heading(const struct csv_record *header, const char *name);

/* False if memory runs out. */
bool kept_cells_add(struct kept_cells *kept, const struct csv_record *record,
                    const size_t *columns);
/* The cell after `cell` in the first row, or its first for NULL. It lasts until the next add. */
const char *kept_cells_next_heading(const struct kept_cells *kept, const char *cell);
/* Writes the oldest row's cells and drops them. */
void kept_cells_write_row(struct kept_cells *kept, struct csv_writer *writer);

#endif
