#include "dispatch/rows/names.h"

#include <stdlib.h>

enum likeness { EXACT, BUT_FOR_SPACES, BUT_FOR_CASE, UNLIKE };

/* While headings are tried at one likeness, these bits mark the features that they have claimed. */
#define CLAIMED ((size_t)1 << (8 * sizeof(size_t) - 2))
#define CONTESTED (CLAIMED >> 1)

static int folded(char byte, enum likeness likeness)
{
    if (byte == ' ')
        return '_';
    return likeness == BUT_FOR_CASE ? fmr_lower(byte) : byte;
}

/* FNV-1a of what no forgiven spelling changes. */
static size_t hash_of(fm_string name)
{
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < name.length; i++)
        if (name.start[i] != '_' && !fmr_is_space(name.start[i]))
            hash = (hash ^ (uint8_t)fmr_lower(name.start[i])) * 16777619U;
    return hash ^ hash >> 16;
}

static bool same_folded(fm_string a, fm_string b, enum likeness likeness)
{
    if (a.length != b.length)
        return false;
    for (size_t i = 0; i < a.length; i++)
        if (folded(a.start[i], likeness) != folded(b.start[i], likeness))
            return false;
    return true;
}

/* Untrimmed too, since LightGBM stores the column " a" as "_a". */
static enum likeness likeness_of(fm_string heading, fm_string name)
{
    if (fmr_same(heading, name))
        return EXACT;
    enum likeness likeness = BUT_FOR_SPACES;
    while (likeness < UNLIKE && !same_folded(heading, name, likeness) &&
           !same_folded(fmr_trimmed(heading), fmr_trimmed(name), likeness))
        likeness++;
    return likeness;
}

bool fmr_names_index(struct name_index *index, size_t count,
                     const char *(*name)(const void *context, size_t position), const void *context)
{
    size_t n_chains = 1;
    while (n_chains < 4 * count)
        n_chains *= 2;
    *index = (struct name_index){.count = count, .mask = n_chains - 1};
    index->names = calloc(count + 1, sizeof *index->names);
    index->first = calloc(n_chains + count, sizeof *index->first);
    index->is_dropped = calloc(count + 1, sizeof *index->is_dropped);
    if (!index->names || !index->first || !index->is_dropped)
        return false;
    index->next = index->first + n_chains;
    for (size_t i = 0; i < count; i++) {
        index->names[i] = fmr_string(name(context, i));
        uint32_t *first = &index->first[hash_of(index->names[i]) & index->mask];
        for (uint32_t link = *first; link && !index->has_repeats; link = index->next[link - 1])
            index->has_repeats = fmr_same(index->names[link - 1], index->names[i]);
        index->next[i] = *first;
        *first = (uint32_t)i + 1;
    }
    return true;
}

void fmr_names_release(struct name_index *index)
{
    free(index->names);
    free(index->first);
    free(index->is_dropped);
}

static bool is_open(size_t column)
{
    return column == FM_NO_COLUMN || (column != FM_AMBIGUOUS_COLUMN && column & CLAIMED);
}

/* A heading serves only the names that it is most like. */
static void claim(const struct name_index *index, fm_string heading, size_t position,
                  enum likeness likeness, fmr_column *columns)
{
    uint32_t first = index->first[hash_of(heading) & index->mask];
    size_t n_takers = 0;
    for (uint32_t link = first; link; link = index->next[link - 1]) {
        enum likeness found = likeness_of(heading, index->names[link - 1]);
        if (found < likeness)
            return;
        n_takers += found == likeness && is_open(columns[link - 1]);
    }
    for (uint32_t link = first; link && n_takers > 0; link = index->next[link - 1]) {
        fmr_column *column = &columns[link - 1];
        if (is_open(*column) && likeness_of(heading, index->names[link - 1]) == likeness)
            *column = CLAIMED | (n_takers == 1 && *column == FM_NO_COLUMN ? position : CONTESTED);
    }
}

static bool are_the_names_in_order(const struct name_index *index, struct headings headings)
{
    if (headings.count != index->count || index->has_repeats)
        return false;
    for (size_t i = 0; i < index->count; i++)
        if (!fmr_same(fmr_heading(headings, i), index->names[i]))
            return false;
    return true;
}

/* Any value serves a feature that the model has dropped, so it borrows another's column. Its own
 * may be absent, or of a type that no model takes. */
static size_t fill_dropped(const struct name_index *index, fmr_column *columns)
{
    size_t lender = 0, n_filled = 0;
    while (lender < index->count && (index->is_dropped[lender] || columns[lender] == FM_NO_COLUMN))
        lender++;
    for (size_t i = 0; lender < index->count && i < index->count; i++)
        if (index->is_dropped[i]) {
            n_filled += columns[i] == FM_NO_COLUMN;
            columns[i] = columns[lender];
        }
    return n_filled;
}

size_t fmr_names_find(const struct name_index *index, struct headings headings, fmr_column *columns)
{
    bool in_order = are_the_names_in_order(index, headings);
    for (size_t i = 0; i < index->count; i++)
        columns[i] = in_order ? i : FM_NO_COLUMN;
    size_t n_found = in_order ? index->count : 0;
    for (enum likeness likeness = EXACT; likeness < UNLIKE && n_found < index->count; likeness++) {
        for (size_t i = 0; i < headings.count; i++)
            claim(index, fmr_heading(headings, i), i, likeness, columns);
        for (size_t i = 0; i < index->count; i++)
            if (columns[i] != FM_NO_COLUMN && is_open(columns[i])) {
                columns[i] = columns[i] & CONTESTED ? FM_AMBIGUOUS_COLUMN : columns[i] & ~CLAIMED;
                n_found++;
            }
    }
    return index->has_dropped ? n_found + fill_dropped(index, columns) : n_found;
}
