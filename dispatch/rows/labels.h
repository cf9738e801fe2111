/* One column's labels in a hash table. They compare as in Python, and so in pandas: 1, 1.0 and True
 * are one label, and "1" is another. */
#ifndef DISPATCH_ROWS_LABELS_H
#define DISPATCH_ROWS_LABELS_H

#include "dispatch/rows/text.h"

enum { NO_LABEL = -1, AMBIGUOUS_LABEL = -2, KEY_BYTES = 16 };

/* Text of up to KEY_BYTES is its own key, padded with zeros. Longer text has its hash here. */
struct label_slot {
    uint64_t words[2];
    uint32_t length;
    int32_t code; /* NO_LABEL in a free slot */
};

struct label_table {
    size_t count, mask;
    int shift; /* leaves as many of 64 bits as the mask has */
    struct label_slot *slots;
    fm_string *texts;
    bool has_text, has_numbers, has_float32;
    bool may_be_cut; /* a label may have been an integer of more than 64 bits */
};

/* False when memory runs out; release the table either way. */
bool fmr_labels_start(struct label_table *table, size_t count);
/* Keeps a pointer to the text. A label of FM_LABEL_UNKNOWN answers both as text and as the number
 * that Python prints so. */
void fmr_labels_add(struct label_table *table, size_t code, const char *text, fm_label_kind kind);
void fmr_labels_release(struct label_table *table);

/* The code of a value of any kind, or NO_LABEL. Only a cell can be AMBIGUOUS_LABEL. */
int32_t fmr_labels_find(const struct label_table *table, const fm_value *value);

/* The multipliers are 2^64 over the golden ratio, and one of xxHash's primes. Only a product's top
 * bits depend on all of the key. Labels that count up then collide less than random ones would. */
static inline size_t fmr_first_slot(const struct label_table *table, uint64_t low, uint64_t high)
{
    return (size_t)((low * 0x9e3779b97f4a7c15U + high * 0xc2b2ae3d27d4eb4fU) >> table->shift);
}

/* For text of up to KEY_BYTES, where that many bytes can be read. Branches on the length would be
 * mispredicted, so the rest is masked off. */
static inline int32_t fmr_labels_find_short(const struct label_table *table, const char *text,
                                            size_t length)
{
    static const uint64_t ones_then_zeros[4] = {UINT64_MAX, UINT64_MAX, 0, 0};
    uint64_t words[2], masks[2];
    memcpy(words, text, KEY_BYTES);
    memcpy(masks, (const char *)ones_then_zeros + KEY_BYTES - length, KEY_BYTES);
    uint64_t low = words[0] & masks[0], high = words[1] & masks[1];
    const struct label_slot *slot = &table->slots[fmr_first_slot(table, low, high)];
    while (
        __builtin_expect(
            ((slot->words[0] ^ low) | (slot->words[1] ^ high) | (slot->length ^ length)) != 0, 0) &&
        slot->code != NO_LABEL)
        slot = slot == &table->slots[table->mask] ? table->slots : slot + 1;
    return slot->code;
}

#endif
