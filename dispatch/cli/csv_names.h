/* Finds a model's features among the cells of a CSV header. */
#ifndef DISPATCH_CLI_CSV_NAMES_H
#define DISPATCH_CLI_CSV_NAMES_H

#include "dispatch/support/csv_split.h"
#include "fatmodel.h"

#define NO_COLUMN SIZE_MAX
#define AMBIGUOUS_COLUMN (SIZE_MAX - 1)

bool has_feature_names(const fm_model *model);
/* f0, f1 and so on, which may be the user's own names or may stand in for none. */
bool names_are_positions(const fm_model *model);

/* Stores each feature's column, or one of the values above. An exact name comes first; otherwise
 * ASCII case, outer spaces and space for underscore are forgiven. False when memory runs out. */
bool match_names(const fm_model *model, const struct csv_record *header, size_t *columns);

#endif
