#include "pack/forest/derived.h"

#include <math.h>

#include "fatmodel_label_hash.h"

bool derived_row_is_valid(const struct derived *derived, const double *row)
{
    uint32_t hash;
    for (size_t i = 0; i < derived->n_labels; i++)
        if (!fm_hash_of_value(row[derived->labels[i]], &hash))
            return false;
    return true;
}

static int64_t value_of_part(const struct derived *derived, const struct key_part *part,
                             const double *row)
{
    if (part->kind == PART_ABOVE || part->kind == PART_ABOVE_OR_NAN) {
        float x = (float)row[derived->numbers[part->source]];
        return isnan(x) ? part->kind == PART_ABOVE_OR_NAN : x > part->border;
    }
    uint32_t hash;
    fm_hash_of_value(row[derived->labels[part->source]], &hash);
    return part->kind == PART_LABEL ? (int32_t)hash : (int32_t)hash == part->label;
}

size_t lookup_position(const struct lookup *lookup, uint64_t key)
{
    size_t low = 0;
    for (size_t left = lookup->n_keys; left > 1; left -= left / 2)
        low += lookup->keys[low + left / 2] <= key ? left / 2 : 0;
    return lookup->n_keys && lookup->keys[low] == key ? low : lookup->n_keys;
}

double derived_feature(const struct derived *derived, const double *row, size_t feature)
{
    if (feature < derived->n_numbers)
        return (float)row[derived->numbers[feature]];
    const struct lookup *lookup = derived->lookups;
    for (size_t left = derived->n_lookups; left > 1; left -= left / 2)
        lookup += lookup[left / 2].first_feature <= feature ? left / 2 : 0;
    uint64_t key = 0;
    for (const struct key_part *part = lookup->parts; part < lookup->parts + lookup->n_parts;
         part++)
        key += part->weight * (uint64_t)value_of_part(derived, part, row);
    size_t first = lookup_position(lookup, key) * lookup->width;
    return lookup->entries[first + feature - lookup->first_feature];
}
