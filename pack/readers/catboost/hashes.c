/* A model does not list its labels' hashes, but a key of one label is its hash times an odd weight,
 * and that can be undone. A label that only combinations use stays hidden. */
#include <stdlib.h>

#include "pack/readers/catboost/parts.h"

/* Modulo 2^64, by Newton's method: an odd number is its own inverse in 3 bits, and each step
 * doubles those. */
static uint64_t inverse_of(uint64_t odd)
{
    uint64_t inverse = odd;
    for (int bits = 3; bits < 64; bits *= 2)
        inverse *= 2 - odd * inverse;
    return inverse;
}

static int compare_hashes(const void *a, const void *b)
{
    uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;
    return (x > y) - (x < y);
}

static bool add_hashes(struct arena *arena, const struct lookup *lookup, struct column *column)
{
    size_t count = column->n_hashes + lookup->n_keys;
    uint32_t *hashes = arena_array(arena, count, sizeof *hashes);
    if (!hashes)
        return false;
    uint64_t inverse = inverse_of(lookup->parts->weight);
    for (size_t i = 0; i < count; i++)
        hashes[i] = i < lookup->n_keys ? (uint32_t)(lookup->keys[i] * inverse)
                                       : column->hashes[i - lookup->n_keys];
    qsort(hashes, count, sizeof *hashes, compare_hashes);
    column->hashes = hashes;
    column->n_hashes = 0;
    for (size_t i = 0; i < count; i++)
        if (i == 0 || hashes[i] != hashes[column->n_hashes - 1])
            hashes[column->n_hashes++] = hashes[i];
    return true;
}

bool catboost_list_hashes(const struct source *source, const struct derived *derived,
                          struct column *columns)
{
    for (size_t i = 0; i < derived->n_lookups; i++) {
        const struct lookup *lookup = &derived->lookups[i];
        if (lookup->n_parts == 1 && lookup->parts->kind == PART_LABEL &&
            !add_hashes(source->arena, lookup, &columns[derived->labels[lookup->parts->source]]))
            return fail_memory(source->error);
    }
    return true;
}
