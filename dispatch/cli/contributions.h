/* How the results of `predict --contributions` are laid out and named. */
#ifndef DISPATCH_CLI_CONTRIBUTIONS_H
#define DISPATCH_CLI_CONTRIBUTIONS_H

#include <stdbool.h>

#include "fatmodel.h"

/* Stores the one or two sizes of a row, as the training library has them, and returns how many. */
size_t contributions_row_shape(const fm_model *model, int64_t shape[2]);

/* Such as `age` or `(bias)`; with several scores, `class_cat:age` or `raw_score_2:age`. */
struct contribution_heading {
    const char *parts[4]; /* to be joined; they may point to the numbers */
    char score_number[24], numbered_feature[32];
};

void name_contribution(const fm_model *model, size_t column, bool exact_text,
                       struct contribution_heading *heading);

#endif
