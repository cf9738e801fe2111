#include "pack/readers/sklearn/categories.h"

#include "pack/forest/split.h"

enum { WORD_BITS = 32 };

/* The lowbias32 hash, with which extra trees draw a side for each category. */
static uint32_t mix(uint32_t x)
{
    x = (x ^ x >> 16) * UINT32_C(0x7feb352d);
    x = (x ^ x >> 15) * UINT32_C(0x846ca68b);
    return x ^ x >> 16;
}

static uint32_t word_at(const double *words, size_t index)
{
    return words[index] >= 0 && words[index] <= UINT32_MAX ? (uint32_t)words[index] : 0;
}

static bool goes_left(int32_t kind, const double *words, uint32_t code)
{
    if (kind == SKLEARN_HASH)
        return mix(word_at(words, 0) ^ code) & 1;
    return word_at(words, code / WORD_BITS % SKLEARN_BITSET_WORDS) >> code % WORD_BITS & 1;
}

/* An unknown category goes where NaN does, so the set holds those that go the other way. */
bool sklearn_split_on_categories(struct node *node, int32_t kind, const double *words,
                                 struct categories categories, struct arena *scratch,
                                 struct arena *arena)
{
    struct range *ranges = arena_array(scratch, categories.count, sizeof *ranges);
    size_t n_ranges = 0;
    for (uint32_t code = 0; ranges && code < categories.count; code++)
        if (goes_left(kind, words, code) != node->nan_left)
            ranges[n_ranges++] = (struct range){categories.inputs[code], categories.inputs[code]};
    if (node->nan_left)
        *node = (struct node){.feature = node->feature, .left = node->right, .right = node->left};
    return ranges && split_on_ranges(node, ranges, n_ranges, arena);
}

static double to_float(double x, const void *context)
{
    (void)context;
    return (float)x;
}

bool sklearn_round_in_thresholds(struct node *node, struct arena *arena)
{
    return split_through(node, (struct monotone_map){to_float, NULL}, arena);
}
