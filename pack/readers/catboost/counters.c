/* One-hot features and counters, as lookups. A counter's value is only ever compared with its
 * borders, so a lookup holds how many of them lie below it, and no arithmetic is left to run. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pack/forest/split.h"
#include "pack/readers/catboost/parts.h"

enum {
    MAX_KEYS = 1 << 26,    /* of one combination */
    MAX_ENTRIES = 1 << 30, /* keys times counters, in the whole model */
    MAX_BORDERS = UINT16_MAX,
};

/* CatBoost takes each part into a key by key = M * (key + M * value). */
#define KEY_MULTIPLIER UINT64_C(0x4906ba494954cb65)
#define FREE_SLOT_KEY UINT64_MAX

bool catboost_counts_by_class(enum counter_type type)
{
    return type == COUNTER_BORDERS || type == COUNTER_BUCKETS;
}

bool catboost_counts_mean(enum counter_type type)
{
    return type == COUNTER_BINARIZED_MEAN || type == COUNTER_FLOAT_MEAN;
}

bool catboost_start_counts(const struct source *source, struct counts *counts, size_t most_keys)
{
    bool by_class = catboost_counts_by_class(counts->type);
    size_t least = counts->type == COUNTER_BORDERS || catboost_counts_mean(counts->type) ? 2 : 1;
    if (counts->n_listed < least || counts->n_listed > (by_class ? FOREST_MAX_OUTPUTS : least))
        return fail(source->error, "%zu numbers for each key do not fit its type",
                    counts->n_listed);
    counts->width = by_class ? counts->n_listed - (counts->type == COUNTER_BORDERS) : 1;
    counts->keys = arena_array(source->arena, most_keys, sizeof *counts->keys);
    counts->in_class = arena_array(source->arena, most_keys, counts->width * sizeof(float));
    counts->totals = arena_array(source->arena, most_keys, sizeof *counts->totals);
    return (counts->keys && counts->in_class && counts->totals) || fail_memory(source->error);
}

/* Borders counts the classes above a border of the target, and Buckets the class itself. */
void catboost_add_count(struct counts *counts, uint64_t key, const double *listed)
{
    if (key == FREE_SLOT_KEY)
        return;
    float *in_class = counts->in_class + counts->n_keys * counts->width;
    double total = 0;
    if (catboost_counts_by_class(counts->type)) {
        for (size_t i = counts->n_listed; i-- > 0;) {
            if (i < counts->width)
                in_class[i] = (float)(counts->type == COUNTER_BORDERS ? total : listed[i]);
            total += listed[i];
        }
    } else {
        *in_class = (float)listed[0];
        total = catboost_counts_mean(counts->type) ? listed[1] : counts->denominator;
    }
    counts->totals[counts->n_keys] = (float)total;
    counts->keys[counts->n_keys++] = key;
}

int catboost_compare_combinations(const struct combination *a, const struct combination *b)
{
    if (a->n_parts != b->n_parts)
        return a->n_parts < b->n_parts ? -1 : 1;
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): borders are to compare by their bits
    return a->n_parts ? memcmp(a->parts, b->parts, a->n_parts * sizeof *a->parts) : 0;
}

struct deriving {
    struct catboost_model *model;
    struct arena *arena;
    struct error *error;
    struct derived *derived;
    struct lookup *lookups;
    uint32_t *label_columns;
    size_t n_entries;
};

static bool place_part(struct deriving *d, struct key_part *part)
{
    bool is_number = part->kind == PART_ABOVE;
    struct catboost_feature *feature =
        catboost_feature(is_number ? d->model->numbers : d->model->labels, part->source, d->error);
    if (!feature)
        return false;
    if (feature->slot == NO_SLOT && is_number)
        return fail(d->error, "it uses feature %d, which has no borders", feature->index);
    if (feature->slot == NO_SLOT) {
        feature->slot = (int32_t)d->derived->n_labels;
        d->label_columns[d->derived->n_labels++] = (uint32_t)feature->column;
    }
    part->source = (uint32_t)feature->slot;
    part->kind = is_number && feature->nan_is_above ? PART_ABOVE_OR_NAN : part->kind;
    return true;
}

/* NULL after an error. */
static struct lookup *add_lookup(struct deriving *d, struct combination combination, size_t width)
{
    struct key_part *parts =
        arena_copy(d->arena, combination.parts, combination.n_parts, sizeof *parts);
    bool ok = parts || fail_memory(d->error);
    uint64_t weight = KEY_MULTIPLIER;
    for (size_t i = combination.n_parts; ok && i-- > 0;) {
        parts[i].weight = weight *= KEY_MULTIPLIER;
        ok = place_part(d, &parts[i]);
    }
    struct lookup *lookup = &d->lookups[d->derived->n_lookups++];
    *lookup = (struct lookup){combination.n_parts, parts, d->derived->n_features, .width = width};
    d->derived->n_features += width;
    return ok ? lookup : NULL;
}

static int compare_keys(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

/* Takes keys in any order, with repeats. Returns the entries, zeroed, or NULL after an error. */
static uint16_t *set_keys(struct deriving *d, struct lookup *lookup, uint64_t *keys, size_t count)
{
    qsort(keys, count, sizeof *keys, compare_keys);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || keys[i] != keys[lookup->n_keys - 1])
            keys[lookup->n_keys++] = keys[i];
    d->n_entries += (lookup->n_keys + 1) * lookup->width;
    if (lookup->n_keys > MAX_KEYS || d->n_entries > MAX_ENTRIES) {
        error_set(d->error, "the limits are %d keys for a combination, and %d values of counters",
                  MAX_KEYS, MAX_ENTRIES);
        return NULL;
    }
    uint16_t *entries = arena_array(d->arena, lookup->n_keys + 1, lookup->width * sizeof *entries);
    lookup->keys = keys;
    lookup->entries = entries;
    if (!entries)
        (void)fail_memory(d->error);
    return entries;
}

/* The feature is 0 for other labels. A split is true, and so goes right, for its own. */
static bool add_one_hot(struct deriving *d, const struct catboost_feature *feature)
{
    if (feature->n_values > MAX_BORDERS)
        return fail(d->error, "it has over %d one-hot values, the limit", MAX_BORDERS);
    struct key_part part = {.kind = PART_LABEL, .source = (uint32_t)feature->index};
    struct lookup *lookup = add_lookup(d, (struct combination){1, &part}, 1);
    uint64_t *keys = arena_array(d->arena, feature->n_values, sizeof *keys);
    if (!lookup || !keys)
        return lookup && fail_memory(d->error);
    for (size_t i = 0; i < feature->n_values; i++)
        keys[i] = lookup->parts->weight * (uint64_t)feature->values[i];
    uint16_t *entries = set_keys(d, lookup, keys, feature->n_values);
    for (size_t i = 0; entries && i < feature->n_values; i++) {
        size_t at = lookup_position(lookup, lookup->parts->weight * (uint64_t)feature->values[i]);
        double code = entries[at] = (uint16_t)(at + 1);
        struct catboost_split *split = &d->model->splits[d->model->n_splits++];
        *split = (struct catboost_split){
            SPLIT_ONE_HOT, feature->values[i], {.feature = (int32_t)lookup->first_feature}};
        struct range others[] = {{-INFINITY, code - 0.5}, {code + 0.5, INFINITY}};
        if (!split_on_ranges(&split->node, others, 2, d->arena))
            return fail_memory(d->error);
    }
    return entries;
}

static uint16_t bin_of(const struct counter *counter, float in_class, float total)
{
    float ratio = (in_class + counter->prior_count) / (total + counter->prior_total);
    float value = (ratio + counter->shift) * counter->scale;
    size_t low = 0, high = counter->borders.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (value > counter->borders.at[middle])
            low = middle + 1;
        else
            high = middle;
    }
    return (uint16_t)low;
}

/* `entries` is the counter's first, and `positions` are those of its counts' keys. */
static bool add_counter(struct deriving *d, const struct counter *counter,
                        const struct lookup *lookup, const uint32_t *positions, uint16_t *entries)
{
    const struct counts *counts = counter->counts;
    bool by_class = catboost_counts_by_class(counts->type);
    size_t target = by_class ? (size_t)counter->target_border : 0;
    if (target >= counts->width)
        return fail(d->error, "its target has no border %d", counter->target_border);
    if (counter->borders.count > MAX_BORDERS)
        return fail(d->error, "it has over %d borders, the limit", MAX_BORDERS);
    bool is_share = !by_class && !catboost_counts_mean(counts->type);
    uint16_t unseen = bin_of(counter, 0, is_share ? (float)counts->denominator : 0);
    for (size_t i = 0; i <= lookup->n_keys; i++)
        entries[i * lookup->width] = unseen;
    for (size_t i = 0; i < counts->n_keys; i++)
        entries[positions[i] * lookup->width] =
            bin_of(counter, counts->in_class[i * counts->width + target], counts->totals[i]);
    for (size_t i = 0; i < counter->borders.count; i++) {
        struct catboost_split *split = &d->model->splits[d->model->n_splits++];
        int32_t feature = (int32_t)(lookup->first_feature + (size_t)(entries - lookup->entries));
        *split = (struct catboost_split){
            SPLIT_COUNTER, counter->borders.at[i], {.feature = feature, .nan_left = true}};
        split_at_most(&split->node, (double)i + 0.5);
    }
    return true;
}

static bool has_new_counts(const struct counter *counters, size_t i)
{
    return i == 0 || counters[i].counts != counters[i - 1].counts;
}

/* Counters of one combination share one lookup, which has the keys of all their counts. */
static bool add_counters(struct deriving *d, const struct counter *counters, size_t count,
                         struct arena *work)
{
    size_t n_keys = 0;
    for (size_t i = 0; i < count; i++)
        n_keys += has_new_counts(counters, i) ? counters[i].counts->n_keys : 0;
    if (n_keys > MAX_ENTRIES)
        return fail(d->error, "its combination has over %d counts, the limit", MAX_ENTRIES);
    struct lookup *lookup = add_lookup(d, counters->combination, count);
    uint64_t *keys = arena_array(d->arena, n_keys, sizeof *keys), *next = keys;
    uint32_t *positions = arena_array(work, n_keys, sizeof *positions);
    if (!lookup || !keys || !positions)
        return lookup && fail_memory(d->error);
    for (size_t i = 0; i < count; i++)
        if (has_new_counts(counters, i))
            next =
                mempcpy(next, counters[i].counts->keys, counters[i].counts->n_keys * sizeof *keys);
    uint16_t *entries = set_keys(d, lookup, keys, n_keys);
    for (size_t i = 0; entries && i < count; i++) {
        for (size_t k = 0; has_new_counts(counters, i) && k < counters[i].counts->n_keys; k++)
            positions[k] = (uint32_t)lookup_position(lookup, counters[i].counts->keys[k]);
        if (!add_counter(d, &counters[i], lookup, positions, entries + i))
            return false;
    }
    return entries;
}

static bool add_all_counters(struct deriving *d)
{
    const struct counter *counters = d->model->counters;
    for (size_t first = 0, end = 0; first < d->model->n_counters; first = end) {
        while (end < d->model->n_counters &&
               !catboost_compare_combinations(&counters[first].combination,
                                              &counters[end].combination))
            end++;
        struct arena work = {0};
        bool ok = add_counters(d, counters + first, end - first, &work);
        arena_release(&work);
        if (!ok)
            return fail_in(d->error, "counters %zu to %zu: ", first, end - 1);
    }
    return true;
}

bool catboost_derive(struct catboost_model *model, struct derived *derived)
{
    struct deriving d = {model, model->source->arena, model->source->error, .derived = derived};
    struct catboost_features labels = model->labels;
    derived->lookups = d.lookups =
        arena_array(d.arena, labels.count + model->n_counters, sizeof *d.lookups);
    derived->labels = d.label_columns = arena_array(d.arena, labels.count, sizeof(uint32_t));
    if (!d.lookups || !d.label_columns)
        return fail_memory(d.error);
    derived->n_features = derived->n_numbers;
    for (size_t i = 0; i < labels.count; i++)
        labels.at[i].slot = NO_SLOT;
    for (size_t i = 0; i < labels.count; i++)
        if (labels.at[i].n_values > 0 && !add_one_hot(&d, &labels.at[i]))
            return fail_in(d.error, "categorical feature %zu: ", i);
    return add_all_counters(&d) &&
           (derived->n_features <= FOREST_MAX_FEATURES ||
            fail(d.error, "the model has over %d counters, the limit", FOREST_MAX_FEATURES));
}
