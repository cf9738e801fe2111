/* scikit-learn's trees, in the JSON form that the Python package writes; see docs/readers.md. */
#ifndef PACK_READERS_SKLEARN_SKLEARN_H
#define PACK_READERS_SKLEARN_SKLEARN_H

#include "pack/readers/common/document.h"

bool is_sklearn(const struct document *document);
/* Fills an empty forest, which has yet to be validated. */
bool read_sklearn(const struct document *document, struct forest *forest);

#endif
