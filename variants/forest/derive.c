/* Derives the features that the trees test from a block's rows, a column at a time. */
#include "fatmodel_label_hash.h"
#include "variants/forest/derive_layout.h"
#include "variants/forest/kernels.h"

/* In scratch. Each column has `count` values. */
struct columns {
    size_t count;
    float *features; /* the numbers come first */
    int32_t *labels;
    uint64_t *keys;
    bool *is_invalid;
};

INLINE void copy_numbers(const struct block *block, struct columns to, bool is_float)
{
    const uint32_t *columns = table_at(block->tables, block->tables->derive.numbers);
    ptrdiff_t row_bytes = block->row_bytes;
    PLAIN_LOOP
    for (size_t i = 0; i < block->tables->derive.n_numbers; i++) {
        const char *from = block->rows + (ptrdiff_t)columns[i] * block->column_bytes;
        PLAIN_LOOP
        for (size_t row = 0; row < to.count; row++, from += row_bytes)
            to.features[i * to.count + row] = (float)read_value(from, is_float);
    }
}

/* Out of line, as the rows library has hashed most labels already. */
static __attribute__((noinline)) int32_t hash_of_any(double value, bool *is_invalid)
{
    uint32_t hash;
    *is_invalid |= !fm_hash_of_value(value, &hash);
    return (int32_t)hash;
}

INLINE void copy_labels(const struct block *block, struct columns to)
{
    const uint32_t *columns = table_at(block->tables, block->tables->derive.labels);
    PLAIN_LOOP
    for (size_t row = 0; row < to.count; row++)
        to.is_invalid[row] = false;
    PLAIN_LOOP
    for (size_t i = 0; i < block->tables->derive.n_labels; i++) {
        const char *from = block->rows + (ptrdiff_t)columns[i] * block->column_bytes;
        PLAIN_LOOP
        for (size_t row = 0; row < to.count; row++, from += block->row_bytes) {
            double value = read_value(from, block->float_rows);
            uint64_t bits = __builtin_bit_cast(uint64_t, value);
            to.labels[i * to.count + row] = bits >> 32 == FM_HASH_MARK
                                                ? (int32_t)bits
                                                : hash_of_any(value, &to.is_invalid[row]);
        }
    }
}

#define ADD_TO_KEYS(term)                                                                          \
    VECTOR_LOOP                                                                                    \
    for (size_t row = 0; row < count; row++)                                                       \
    keys[row] += (term)

INLINE void add_part(struct key_part part, const float *restrict numbers,
                     const int32_t *restrict labels, size_t count, uint64_t *restrict keys)
{
    size_t first = part.source * count;
    if (part.kind == PART_LABEL)
        ADD_TO_KEYS(part.weight * (uint64_t)labels[first + row]);
    else if (part.kind == PART_IS_LABEL)
        ADD_TO_KEYS(part.weight & -(uint64_t)(labels[first + row] == part.label));
    else if (part.kind == PART_ABOVE)
        ADD_TO_KEYS(part.weight & -(uint64_t)(numbers[first + row] > part.border));
    else
        ADD_TO_KEYS(part.weight & -(uint64_t)!(numbers[first + row] <= part.border));
}

/* Replaces each key with the position of its entry. */
INLINE void find_entries(const struct forest_tables *tables, struct keyed_table table, size_t count,
                         uint64_t *restrict keys)
{
    const uint32_t *salts = table_at(tables, table.salts);
    const uint64_t *known = table_at(tables, table.keys);
    PLAIN_LOOP
    for (size_t row = 0; row < count; row++) {
        uint64_t key = keys[row];
        uint32_t slot = salted_slot(key, salts[scaled_to(key, table.n_buckets)], table.n_slots);
        slot = __builtin_unpredictable(known[slot] == key) ? slot : table.n_slots;
        keys[row] = (uint64_t)slot * table.width;
    }
}

INLINE void look_up(const struct forest_tables *tables, struct keyed_table table, struct columns in,
                    float *restrict out)
{
    const struct key_part *parts = table_at(tables, table.parts);
    const uint16_t *entries = table_at(tables, table.entries);
    VECTOR_LOOP
    for (size_t row = 0; row < in.count; row++)
        in.keys[row] = 0;
    PLAIN_LOOP
    for (size_t i = 0; i < table.n_parts; i++)
        add_part(parts[i], in.features, in.labels, in.count, in.keys);
    find_entries(tables, table, in.count, in.keys);
    PLAIN_LOOP
    for (size_t i = 0; i < table.width; i++) {
        PLAIN_LOOP
        for (size_t row = 0; row < in.count; row++)
            out[i * in.count + row] = entries[in.keys[row] + i];
    }
}

/* One row has no other rows to overlap its cache misses with, so tables go through each step in
 * batches instead. */
enum { TABLES_A_BATCH = 64 };

INLINE float *look_up_batch(const struct forest_tables *tables, const struct keyed_table *keyed,
                            size_t n_tables, struct columns in, float *restrict out)
{
    uint64_t keys[TABLES_A_BATCH];
    PLAIN_LOOP
    for (size_t t = 0; t < n_tables; t++) {
        const struct key_part *parts = table_at(tables, keyed[t].parts);
        uint64_t key = 0;
        PLAIN_LOOP
        for (size_t i = 0; i < keyed[t].n_parts; i++)
            add_part(parts[i], in.features, in.labels, 1, &key);
        keys[t] = key;
    }
    PLAIN_LOOP
    for (size_t t = 0; t < n_tables; t++) {
        find_entries(tables, keyed[t], 1, &keys[t]);
        __builtin_prefetch((const uint16_t *)table_at(tables, keyed[t].entries) + keys[t]);
    }
    PLAIN_LOOP
    for (size_t t = 0; t < n_tables; t++) {
        const uint16_t *entries = table_at(tables, keyed[t].entries);
        PLAIN_LOOP
        for (size_t i = 0; i < keyed[t].width; i++)
            *out++ = entries[keys[t] + i];
    }
    return out;
}

INLINE void look_up_all(const struct forest_tables *tables, struct columns in, bool is_lone_row)
{
    const struct keyed_table *keyed = table_at(tables, tables->derive.tables);
    size_t n_tables = tables->derive.n_tables;
    float *out = in.features + tables->derive.n_numbers * in.count;
    if (is_lone_row) {
        PLAIN_LOOP
        for (size_t i = 0; i < n_tables; i += TABLES_A_BATCH)
            out = look_up_batch(tables, keyed + i, at_most(n_tables - i, TABLES_A_BATCH), in, out);
    } else {
        PLAIN_LOOP
        for (size_t i = 0; i < n_tables; out += keyed[i++].width * in.count)
            look_up(tables, keyed[i], in, out);
    }
}

INLINE void derive(struct block *block, size_t count)
{
    const struct forest_tables *tables = block->tables;
    struct columns columns = {count, (float *)(block->scratch + tables->scratch.features),
                              (int32_t *)(block->scratch + tables->scratch.labels),
                              (uint64_t *)(block->scratch + tables->scratch.keys),
                              (bool *)(block->scratch + tables->scratch.invalid)};
    if (block->float_rows)
        copy_numbers(block, columns, true);
    else
        copy_numbers(block, columns, false);
    copy_labels(block, columns);
    look_up_all(tables, columns, count == 1);
    block->rows = (const char *)columns.features;
    block->float_rows = true;
    block->row_bytes = sizeof(float);
    block->column_bytes = (ptrdiff_t)(count * sizeof(float));
}

void derive_features(struct block *block)
{
    if (block->count == 1)
        derive(block, 1);
    else
        derive(block, block->count);
}

void void_invalid_rows(const struct block *block, double *out, const double *end)
{
    const bool *is_invalid = (const bool *)(block->scratch + block->tables->scratch.invalid);
    PLAIN_LOOP
    for (size_t row = 0; row < block->count; row++) {
        if (!is_invalid[row])
            continue;
        size_t width = (size_t)(end - out) / block->count;
        PLAIN_LOOP
        for (size_t i = 0; i < width; i++)
            out[row * width + i] = __builtin_nan("");
    }
}
