/* The results of `predict --class`: a classifier's labels, in the type that they had in training.
 */
#ifndef DISPATCH_CLI_CLASSES_H
#define DISPATCH_CLI_CLASSES_H

#include <stdbool.h>

#include "fatmodel.h"

struct class_elements {
    fm_dtype dtype;
    uint64_t *bits; /* of each class as an element of that type; for free() */
};

/* For a .npy file. Reports a failure, which classes that are text are. */
bool class_elements_make(struct class_elements *elements, const fm_model *model);
/* Stores the chosen classes in `out`, which has 8 bytes for each. */
void class_elements_store(const struct class_elements *elements, const size_t *chosen, size_t count,
                          void *out);

/* Whether a spreadsheet would evaluate this cell, unless an apostrophe stands before it. */
bool looks_like_formula(const char *text);
void warn_of_formula_classes(const fm_model *model);

#endif
