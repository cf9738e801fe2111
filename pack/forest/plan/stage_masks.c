#include "pack/forest/plan/stage_masks.h"

#include <math.h>
#include <stdlib.h>

enum { NO_BIN = -1 };
/* One feature's table of sets is read at random, so lookup_cost() holds only while it is cached. */
enum { MOST_SET_TABLE_BYTES = 1 << 20 };

bool stage_masks_start(struct planner *planner, struct stage_masks *masks)
{
    size_t n_conditions = planner->flat.n_conditions, n_cuts = planner->flat.n_cuts;
    *masks = (struct stage_masks){
        .stage = 1,
        .condition_stage = working_array(planner, n_conditions, sizeof(uint32_t)),
        .condition_mask = working_array(planner, n_conditions, sizeof(uint16_t)),
        .conditions = working_array(planner, n_conditions, sizeof(uint32_t)),
        .cut_stage = working_array(planner, n_cuts, sizeof(uint32_t)),
        .cut_mask = working_array(planner, n_cuts, sizeof(uint16_t)),
        .cuts = working_array(planner, n_cuts, sizeof(uint32_t)),
    };
    return !planner->tables.failed;
}

/* At worst a condition needs its own mask, one for NaN, and one for each cut. */
size_t most_masks_of(const struct flat_forest *flat, const struct condition *condition)
{
    (void)flat;
    return 2 + (size_t)condition->n_cuts;
}

void stage_masks_add(const struct flat_forest *flat, struct stage_masks *masks, uint32_t condition)
{
    if (masks->condition_stage[condition] == masks->stage)
        return;
    masks->condition_stage[condition] = masks->stage;
    masks->conditions[masks->n_conditions++] = condition;
    masks->most_masks += 2;
    for (size_t i = 0; i < flat->conditions[condition].n_cuts; i++) {
        uint32_t cut = flat->conditions[condition].cut_ids[i];
        if (masks->cut_stage[cut] == masks->stage)
            continue;
        masks->cut_stage[cut] = masks->stage;
        masks->cuts[masks->n_cuts++] = cut;
        masks->most_masks++;
    }
}

/* One feature's share of the stage. */
struct feature_masks {
    uint32_t column;
    const uint32_t *conditions, *cuts;
    size_t n_conditions, n_cuts;
    bool looked_up;    /* in a table of sets, rather than derived from `bin >= b` */
    uint16_t nan_mask; /* MASK_NONE if NaN can pass for a number */
};

static bool bin_suits_nan(const struct flat_forest *flat, const struct feature_masks *feature,
                          size_t bin)
{
    for (size_t i = 0; i < feature->n_conditions; i++) {
        const struct condition *condition = &flat->conditions[feature->conditions[i]];
        size_t below = 0;
        while (bin && below < condition->n_cuts &&
               condition->cut_ids[below] <= feature->cuts[bin - 1])
            below++;
        if ((below & 1) != condition->nan_right)
            return false;
    }
    return true;
}

/* A bin of numbers that every condition treats as it does NaN, or NO_BIN. Only the lowest bin that
 * the plain thresholds allow is tried, and that of zero. */
static ptrdiff_t bin_like_nan(const struct flat_forest *flat, const struct feature_masks *feature)
{
    size_t lowest = 0, zero = 0;
    for (size_t i = 0; i < feature->n_conditions; i++) {
        const struct condition *condition = &flat->conditions[feature->conditions[i]];
        while (condition->n_cuts == 1 && condition->nan_right && lowest < feature->n_cuts &&
               feature->cuts[lowest] <= condition->cut_ids[0])
            lowest++;
    }
    if (bin_suits_nan(flat, feature, lowest))
        return (ptrdiff_t)lowest;
    while (zero < feature->n_cuts && flat->cuts[feature->cuts[zero]] < 0)
        zero++;
    return bin_suits_nan(flat, feature, zero) ? (ptrdiff_t)zero : NO_BIN;
}

/* If no bin suits NaN, it counts as above every cut, and has a bin of its own in the last binner.
 */
static void plan_binners(struct planner *planner, struct stage_masks *masks,
                         struct feature_masks *feature, struct buffer *binners, size_t *n_masks)
{
    ptrdiff_t like_nan = bin_like_nan(&planner->flat, feature);
    size_t nan_bin = like_nan == NO_BIN ? feature->n_cuts + 1 : (size_t)like_nan;
    if (!feature->n_cuts && !nan_bin)
        return;
    size_t first = 0;
    do {
        double cuts[BINNER_CUTS];
        size_t count = 0;
        for (; count < BINNER_CUTS && first + count < feature->n_cuts; count++) {
            cuts[count] = planner->flat.cuts[feature->cuts[first + count]];
            masks->cut_mask[feature->cuts[first + count]] = (uint16_t)(*n_masks + count);
        }
        size_t own_bin = nan_bin > first ? nan_bin - first : 0;
        first += count;
        if (own_bin > count && first < feature->n_cuts)
            own_bin = count;
        struct binner binner =
            plan_binner(planner, &(struct binning){feature->column, cuts, count, own_bin});
        buffer_add(binners, &binner, sizeof binner);
        *n_masks += binner.n_bins - 1;
    } while (first < feature->n_cuts);
    feature->nan_mask = like_nan == NO_BIN ? (uint16_t)(*n_masks - 1) : MASK_NONE;
}

/* In cycles for each row of a full block. */
static double lookup_cost(const struct feature_masks *feature)
{
    size_t chunks = (feature->n_conditions + SET_CHUNK - 1) / SET_CHUNK;
    if (chunks * (feature->n_cuts + 2) * (SET_CHUNK / 8) > MOST_SET_TABLE_BYTES)
        return INFINITY;
    return MASK_BINNING_CYCLES + LOOKUP_CHUNK_CYCLES * (double)chunks +
           LOOKUP_CONDITION_CYCLES * (double)feature->n_conditions;
}

static double derivation_cost(const struct flat_forest *flat, const struct feature_masks *feature)
{
    double terms = 0;
    for (size_t i = 0; i < feature->n_conditions; i++) {
        size_t n_cuts = flat->conditions[feature->conditions[i]].n_cuts;
        terms += n_cuts > 1 ? DERIVE_START_TERMS + (double)n_cuts : 0;
    }
    return MASK_BINNING_CYCLES + DERIVE_CUT_CYCLES * (double)feature->n_cuts +
           DERIVE_TERM_CYCLES * terms;
}

static void plan_set_lookup(struct planner *planner, struct stage_masks *masks,
                            const struct feature_masks *feature, struct buffer *binners,
                            size_t *n_masks)
{
    size_t n_bins = feature->n_cuts + 2, entry_bytes = SET_CHUNK / 8;
    size_t size = (feature->n_conditions + SET_CHUNK - 1) / SET_CHUNK * n_bins * entry_bytes;
    double *cuts = working_array(planner, feature->n_cuts, sizeof *cuts);
    uint8_t *table = working_array(planner, size, 1);
    if (!cuts || !table)
        return;
    for (size_t i = 0; i < feature->n_cuts; i++)
        cuts[i] = planner->flat.cuts[feature->cuts[i]];
    for (size_t set = 0; set < feature->n_conditions; set++) {
        const struct condition *condition = &planner->flat.conditions[feature->conditions[set]];
        uint8_t *column = table + set / SET_CHUNK * n_bins * entry_bytes + set % SET_CHUNK / 8;
        size_t below = 0;
        for (size_t bin = 1; bin <= feature->n_cuts; bin++) {
            below +=
                below < condition->n_cuts && condition->cut_ids[below] == feature->cuts[bin - 1];
            column[bin * entry_bytes] |= (uint8_t)((below & 1) << set % 8);
        }
        column[(n_bins - 1) * entry_bytes] |= (uint8_t)(condition->nan_right << set % 8);
        masks->condition_mask[feature->conditions[set]] = (uint16_t)(*n_masks)++;
    }
    struct binner binner =
        plan_binner(planner, &(struct binning){feature->column, cuts, feature->n_cuts, n_bins - 1});
    binner.n_sets = (uint32_t)feature->n_conditions;
    binner.sets = put_table(planner, table, size);
    buffer_add(binners, &binner, sizeof binner);
    planner->header.abilities |= CAN_LOOK_UP_SETS;
}

/* Masks that are the XOR of others: sets of categories, and thresholds with NaN on the odd side. */
struct derivation {
    struct buffer list; /* as struct stage has it */
    size_t first_mask, count;
    size_t n_terms; /* in all */
};

/* Gives the number of a mask that is the XOR of `terms`. */
static uint16_t derive_mask(struct derivation *derivation, const uint16_t *terms, size_t n_terms)
{
    if (n_terms <= 1)
        return n_terms ? terms[0] : MASK_NONE;
    BUFFER_ADD(&derivation->list, uint16_t, (uint16_t)((n_terms + 1) / 2));
    buffer_add(&derivation->list, terms, n_terms * sizeof *terms);
    if (n_terms % 2)
        BUFFER_ADD(&derivation->list, uint16_t, MASK_NONE);
    derivation->n_terms += n_terms;
    return (uint16_t)(derivation->first_mask + derivation->count++);
}

static void derive_conditions(struct planner *planner, struct stage_masks *masks,
                              const struct feature_masks *feature, struct derivation *derivation)
{
    uint16_t *terms = working_array(planner, feature->n_cuts + 1, sizeof *terms);
    for (size_t i = 0; terms && i < feature->n_conditions; i++) {
        const struct condition *condition = &planner->flat.conditions[feature->conditions[i]];
        size_t n_terms = 0;
        for (; n_terms < condition->n_cuts; n_terms++)
            terms[n_terms] = masks->cut_mask[condition->cut_ids[n_terms]];
        if (feature->nan_mask != MASK_NONE && (n_terms & 1) != condition->nan_right)
            terms[n_terms++] = feature->nan_mask;
        masks->condition_mask[feature->conditions[i]] = derive_mask(derivation, terms, n_terms);
    }
}

static int compare_numbers(const void *a, const void *b)
{
    uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;
    return (x > y) - (x < y);
}

/* By feature, then by length, which keeps the loop that derives masks predictable. */
static int compare_conditions(const void *a, const void *b, void *conditions)
{
    const struct condition *x = (const struct condition *)conditions + *(const uint32_t *)a;
    const struct condition *y = (const struct condition *)conditions + *(const uint32_t *)b;
    if (x->feature != y->feature)
        return x->feature < y->feature ? -1 : 1;
    if (x->n_cuts != y->n_cuts)
        return x->n_cuts < y->n_cuts ? -1 : 1;
    return compare_numbers(a, b);
}

static size_t split_by_feature(const struct flat_forest *flat, struct stage_masks *masks,
                               struct feature_masks *features)
{
    qsort(masks->cuts, masks->n_cuts, sizeof *masks->cuts, compare_numbers);
    qsort_r(masks->conditions, masks->n_conditions, sizeof *masks->conditions, compare_conditions,
            flat->conditions);
    size_t count = 0;
    for (size_t condition = 0, cut = 0; condition < masks->n_conditions; count++) {
        uint32_t index = flat->conditions[masks->conditions[condition]].feature;
        const struct used_feature *used = &flat->features[index];
        struct feature_masks *feature = &features[count];
        *feature = (struct feature_masks){.column = used->column,
                                          .conditions = masks->conditions + condition,
                                          .cuts = masks->cuts + cut};
        for (; condition < masks->n_conditions &&
               flat->conditions[masks->conditions[condition]].feature == index;
             condition++)
            feature->n_conditions++;
        for (; cut < masks->n_cuts && masks->cuts[cut] < used->first_cut + used->n_cuts; cut++)
            feature->n_cuts++;
    }
    return count;
}

void stage_masks_finish(struct planner *planner, struct stage_masks *masks, struct stage *stage,
                        struct mask_cost *cost)
{
    struct feature_masks *features = working_array(planner, masks->n_conditions, sizeof *features);
    size_t n_features = features ? split_by_feature(&planner->flat, masks, features) : 0;

    struct buffer binners = {0};
    struct derivation derivation = {.first_mask = FIRST_MASK};
    for (struct feature_masks *feature = features; feature < features + n_features; feature++) {
        double looking_up = lookup_cost(feature),
               deriving = derivation_cost(&planner->flat, feature);
        feature->looked_up = looking_up < deriving;
        if (feature->looked_up)
            plan_set_lookup(planner, masks, feature, &binners, &derivation.first_mask);
        else
            plan_binners(planner, masks, feature, &binners, &derivation.first_mask);
        cost->per_row += feature->looked_up ? looking_up : MASK_BINNING_CYCLES;
    }
    for (size_t i = 0; i < n_features; i++)
        if (!features[i].looked_up)
            derive_conditions(planner, masks, &features[i], &derivation);
    stage->n_binners = (uint32_t)(binners.size / sizeof(struct binner));
    stage->binners = put_buffer(planner, &binners);
    stage->n_derived = (uint32_t)derivation.count;
    stage->derived = put_buffer(planner, &derivation.list);

    size_t n_masks = derivation.first_mask + derivation.count;
    planner->most_masks = n_masks > planner->most_masks ? n_masks : planner->most_masks;
    cost->per_block += BLOCK_BINNER_CYCLES * stage->n_binners +
                       BLOCK_MASK_CYCLES * (double)n_masks +
                       BLOCK_TERM_CYCLES * (double)derivation.n_terms;

    masks->stage++;
    masks->n_conditions = masks->n_cuts = masks->most_masks = 0;
}
