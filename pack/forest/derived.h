/* Features that are derived from a row before the trees see it, as CatBoost's counters are. */
#ifndef PACK_FOREST_DERIVED_H
#define PACK_FOREST_DERIVED_H

#include <stdbool.h>
#include <stddef.h>

#include "variants/forest/derive_layout.h"

/* Gives `width` features, from the entry for the key that the parts make. */
struct lookup {
    size_t n_parts;
    const struct key_part *parts;
    size_t first_feature, width;
    size_t n_keys;
    const uint64_t *keys;    /* distinct and ascending */
    const uint16_t *entries; /* `width` for each key, and then for any other key */
};

/* The first features are some of the row's numbers, rounded to float. Each lookup's follow. */
struct derived {
    size_t n_features, n_numbers, n_labels, n_lookups;
    const uint32_t *numbers, *labels; /* their columns in a row; the labels are hashed */
    const struct lookup *lookups;
};

/* The plain definitions. A row is valid if each of the labels' columns holds a label. */
bool derived_row_is_valid(const struct derived *derived, const double *row);
double derived_feature(const struct derived *derived, const double *row, size_t feature);

/* n_keys if it is not there. */
size_t lookup_position(const struct lookup *lookup, uint64_t key);

#endif
