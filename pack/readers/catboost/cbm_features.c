/* The features and counters of a .cbm file. */
#include <stdlib.h>
#include <string.h>

#include "pack/readers/catboost/cbm.h"

enum { NAN_AS_IS, NAN_AS_FALSE, NAN_AS_TRUE };

static struct borders read_borders(struct fb_table table, size_t field)
{
    struct borders borders;
    borders.at = fb_array(table, field, sizeof *borders.at, &borders.count);
    return borders;
}

static struct catboost_features read_numbers(struct fb_list list)
{
    struct catboost_feature *features = fb_allocate(list.reader, &list.count, sizeof *features);
    for (size_t i = 0; i < list.count && !list.reader->failed; i++) {
        struct fb_table table = fb_table_in(list, i, NUMBER_FIELDS);
        uint8_t treatment = fb_byte(table, NUMBER_NAN_TREATMENT);
        if (treatment > NAN_AS_TRUE)
            fb_fail(list.reader, table.at, "a feature treats NaN in an unknown way");
        features[i].index = fb_int32(table, NUMBER_INDEX, -1);
        features[i].column = fb_int32(table, NUMBER_COLUMN, -1);
        features[i].name = fb_text(table, NUMBER_NAME);
        features[i].nan_is_above = treatment == NAN_AS_TRUE && fb_byte(table, NUMBER_HAS_NANS);
        features[i].borders = read_borders(table, NUMBER_BORDERS);
    }
    return (struct catboost_features){list.count, features};
}

static struct catboost_features read_labels(struct fb_list list)
{
    struct catboost_feature *features = fb_allocate(list.reader, &list.count, sizeof *features);
    for (size_t i = 0; i < list.count && !list.reader->failed; i++) {
        struct fb_table table = fb_table_in(list, i, LABEL_FIELDS);
        features[i].index = fb_int32(table, LABEL_INDEX, -1);
        features[i].column = fb_int32(table, LABEL_COLUMN, -1);
        features[i].name = fb_text(table, LABEL_NAME);
    }
    return (struct catboost_features){list.count, features};
}

/* They must come in the features' order, since that numbers the splits. */
static bool read_one_hots(struct fb_list list, struct catboost_features labels)
{
    struct error *error = list.reader->source->error;
    const struct catboost_feature *previous = NULL;
    for (size_t i = 0; i < list.count; i++) {
        struct fb_table table = fb_table_in(list, i, ONE_HOT_FIELDS);
        int32_t index = fb_int32(table, ONE_HOT_INDEX, -1);
        if (list.reader->failed)
            return false;
        struct catboost_feature *feature = catboost_feature(labels, index, error);
        if (!feature)
            return fail_in(error, "one-hot feature %zu: ", i);
        if (previous && feature <= previous)
            return fb_fail(list.reader, table.at, "the one-hot features are out of order");
        feature->values = fb_array(table, ONE_HOT_VALUES, sizeof(int32_t), &feature->n_values);
        previous = feature;
    }
    return !list.reader->failed;
}

/* Each item is a feature's index and, unless it is a plain label, a border or a hash. */
static struct combination read_combination(struct fb_table table)
{
    static const enum key_part_kind kinds[] = {PART_LABEL, PART_ABOVE, PART_IS_LABEL};
    struct fb_list lists[COMBINED_FIELDS];
    struct combination combination = {0};
    for (size_t k = 0; k < COMBINED_FIELDS; k++) {
        lists[k] = fb_list(table, k, (k == COMBINED_LABELS ? 1 : 2) * sizeof(int32_t));
        combination.n_parts += lists[k].count;
    }
    struct key_part *part = combination.parts =
        fb_allocate(table.reader, &combination.n_parts, sizeof *part);
    for (size_t k = 0; part && k < COMBINED_FIELDS; k++) {
        for (size_t i = 0; i < lists[k].count; i++) {
            int32_t item[2] = {0};
            size_t size = k == COMBINED_LABELS ? sizeof *item : sizeof item;
            fb_read(table.reader, lists[k].at + i * size, item, size);
            *part++ = (struct key_part){0, kinds[k], (uint32_t)item[0], .label = item[1]};
        }
    }
    return combination;
}

/* What ties a counter to its table. */
struct base {
    struct combination combination;
    uint8_t type;
    int32_t target; /* which target, or which way to cut it into classes */
};

struct table {
    struct base base;
    struct counts counts;
};

static struct base read_base(struct fb_table parent, size_t field)
{
    struct fb_table table = fb_table(parent, field, BASE_FIELDS);
    struct base base = {.type = fb_byte(table, BASE_TYPE)};
    base.target = fb_int32(table, BASE_TARGET, 0);
    base.combination = read_combination(fb_table(table, BASE_COMBINATION, COMBINED_FIELDS));
    if (base.type >= N_COUNTER_TYPES)
        fb_fail(parent.reader, table.at, "a counter is of an unknown type");
    return base;
}

static int compare_bases(const void *a, const void *b)
{
    const struct base *x = a, *y = b;
    if (x->type != y->type)
        return x->type - y->type;
    if (x->target != y->target)
        return x->target < y->target ? -1 : 1;
    return catboost_compare_combinations(&x->combination, &y->combination);
}

/* Counts are int32, but for the sum that comes first in a mean's pair. */
static void read_listed(const struct counts *counts, const unsigned char *from, double *listed)
{
    for (size_t i = 0; i < counts->n_listed; i++) {
        union {
            int32_t count;
            float sum;
        } number;
        memcpy(&number, from + i * sizeof number, sizeof number);
        listed[i] =
            i == 0 && catboost_counts_mean(counts->type) ? (double)number.sum : number.count;
    }
}

/* A slot of CatBoost's hash table is a key and the position of its numbers; a free one is all ones.
 */
static bool read_counts(struct fb_table table, struct counts *counts)
{
    enum { SLOT_BYTES = sizeof(uint64_t) + sizeof(uint32_t) };
    struct fb_reader *reader = table.reader;
    struct fb_list slots = fb_list(table, TABLE_SLOTS, 1);
    struct fb_list numbers = fb_list(table, TABLE_COUNTS, 1);
    counts->denominator = fb_int32(table, TABLE_DENOMINATOR, 0);
    counts->n_listed = catboost_counts_by_class(counts->type)
                           ? (size_t)fb_int32(table, TABLE_N_CLASSES, 0)
                           : 1 + (size_t)catboost_counts_mean(counts->type);
    size_t stride = counts->n_listed * sizeof(int32_t), room = stride ? numbers.count / stride : 0;
    if (reader->failed)
        return false;
    if (!catboost_start_counts(reader->source, counts, room))
        return fail_in(reader->source->error, "byte %zu: a counter's table: ", table.at);
    size_t n_listed = room ? counts->n_listed : 0;
    double *listed = fb_allocate(reader, &n_listed, sizeof *listed);
    for (size_t at = slots.at; at + SLOT_BYTES <= slots.at + slots.count; at += SLOT_BYTES) {
        uint64_t key = 0;
        uint32_t position = 0;
        if (!fb_read(reader, at, &key, sizeof key) ||
            !fb_read(reader, at + sizeof key, &position, sizeof position))
            return false;
        if (key == UINT64_MAX)
            continue;
        if (position >= room || counts->n_keys == room)
            return fb_fail(reader, at, "a key of a counter's table has no counts of its own");
        read_listed(counts, reader->source->bytes.data + numbers.at + position * stride, listed);
        catboost_add_count(counts, key, listed);
    }
    return !reader->failed;
}

/* Sorted by their bases; NULL after an error. */
static struct table *read_tables(struct fb_reader *reader, size_t at, size_t *count)
{
    *count = at ? cbm_read_size(reader, &at) : 0;
    if (*count > FOREST_MAX_FEATURES) {
        fb_fail(reader, at, "there are more tables than the limit of counters");
        return NULL;
    }
    struct table *tables = fb_allocate(reader, count, sizeof *tables);
    for (size_t i = 0; i < *count; i++) {
        size_t size = cbm_read_size(reader, &at);
        struct fb_table table = fb_root(reader, at, TABLE_FIELDS);
        tables[i].base = read_base(table, TABLE_BASE);
        tables[i].counts.type = tables[i].base.type;
        if (!read_counts(table, &tables[i].counts))
            return NULL;
        at += size;
    }
    if (reader->failed)
        return NULL;
    qsort(tables, *count, sizeof *tables, compare_bases);
    return tables;
}

static bool read_counters(struct fb_list list, size_t tables_at, struct catboost_model *model)
{
    size_t n_tables;
    const struct table *tables = read_tables(list.reader, tables_at, &n_tables);
    if (!tables)
        return false;
    model->counters = fb_allocate(list.reader, &list.count, sizeof *model->counters);
    model->n_counters = list.count;
    for (size_t i = 0; i < list.count && !list.reader->failed; i++) {
        struct fb_table binned = fb_table_in(list, i, BINNED_FIELDS);
        struct fb_table ctr = fb_table(binned, BINNED_COUNTER, CTR_FIELDS);
        struct base base = read_base(ctr, CTR_BASE);
        const struct table *table = bsearch(&base, tables, n_tables, sizeof *table, compare_bases);
        if (!table)
            return fb_fail(list.reader, ctr.at, "the file lacks this counter's table");
        struct counter *counter = &model->counters[i];
        *counter = (struct counter){.combination = base.combination, .counts = &table->counts};
        counter->target_border = fb_int32(ctr, CTR_TARGET_BORDER, 0);
        counter->prior_count = fb_float(ctr, CTR_PRIOR_COUNT, 0);
        counter->prior_total = fb_float(ctr, CTR_PRIOR_TOTAL, 1);
        counter->shift = fb_float(ctr, CTR_SHIFT, 0);
        counter->scale = fb_float(ctr, CTR_SCALE, 1);
        counter->borders = read_borders(binned, BINNED_BORDERS);
    }
    return !list.reader->failed;
}

bool cbm_read_features(struct fb_table trees, size_t tables, struct catboost_model *model)
{
    model->numbers = read_numbers(fb_list(trees, TREES_NUMBERS, FB_OFFSET_BYTES));
    model->labels = read_labels(fb_list(trees, TREES_LABELS, FB_OFFSET_BYTES));
    return read_one_hots(fb_list(trees, TREES_ONE_HOTS, FB_OFFSET_BYTES), model->labels) &&
           read_counters(fb_list(trees, TREES_COUNTERS, FB_OFFSET_BYTES), tables, model);
}
