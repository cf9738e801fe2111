/* The tables from which features are derived before the trees see a row. pack/forest/derived.h says
 * what they mean. */
#ifndef VARIANTS_FOREST_DERIVE_LAYOUT_H
#define VARIANTS_FOREST_DERIVE_LAYOUT_H

#include <stdint.h>

enum key_part_kind { PART_LABEL, PART_IS_LABEL, PART_ABOVE, PART_ABOVE_OR_NAN };

/* A key is the sum of its parts' values times their weights, modulo 2^64. The value is a label's
 * hash as a signed number, or 1 if a test holds and else 0. */
struct key_part {
    uint64_t weight;
    uint64_t kind;
    uint32_t source; /* among the labels, or the numbers */
    union {
        int32_t label;
        float border;
    };
};

/* A perfect hash table, so that finding a key takes no branch: the key picks a bucket, whose salt
 * was chosen to give each of the bucket's keys a slot of its own. */
struct keyed_table {
    uint32_t n_parts, parts;
    uint32_t n_buckets, salts; /* uint32_t */
    uint32_t n_slots, keys;    /* uint64_t */
    uint32_t width, entries;   /* uint16_t: `width` for each slot, and then for an absent key */
};

static inline uint32_t scaled_to(uint64_t bits, uint32_t count)
{
    return (uint32_t)((bits >> 32) * count >> 32);
}

/* The multiplier is 2^64 over the golden ratio. */
static inline uint32_t salted_slot(uint64_t key, uint32_t salt, uint32_t n_slots)
{
    return scaled_to((key ^ salt) * UINT64_C(0x9e3779b97f4a7c15), n_slots);
}

#endif
