/* Turns the cells of a CSV record into a row, and says where in the file anything is amiss. */
#ifndef DISPATCH_CLI_CSV_VALUES_H
#define DISPATCH_CLI_CSV_VALUES_H

#include "dispatch/cli/csv_layout.h"
#include "dispatch/support/csv_split.h"

/* Set the members above the gap and zero the rest. */
struct csv_values {
    const char *name; /* of the file */
    const fm_model *model;
    const fm_encoder *encoder;
    const struct csv_layout *layout;

    size_t n_features;
    unsigned *takes; /* fm_feature_takes of each */
    struct warning *warnings;
    size_t point_line, comma_line; /* the first with each decimal mark; 0 if none */
};

/* False when memory runs out. Release it either way. */
bool csv_values_start(struct csv_values *values);
/* Reports a failure. */
bool csv_values_read(struct csv_values *values, const struct csv_record *record, double *row);
/* Reports what was legal but suspicious, once for each column. */
void csv_values_warn(const struct csv_values *values);
void csv_values_release(struct csv_values *values);

#endif
