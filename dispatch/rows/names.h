/* Which heading is which feature: the one implementation, for tables, records and bindings. */
#ifndef DISPATCH_ROWS_NAMES_H
#define DISPATCH_ROWS_NAMES_H

#include "dispatch/rows/text.h"

/* May alias, so that a record can keep its columns in the row that it is about to fill. */
typedef size_t __attribute__((may_alias)) fmr_column;

struct name_index {
    size_t count, mask;
    fm_string *names;
    uint32_t *first, *next; /* chains of names that hash alike: a position plus 1, or 0 */
    bool has_repeats;
    bool *is_dropped; /* for each name; all false at first */
    bool has_dropped;
};

/* `stride` bytes apart, so that they can be members of larger records. */
struct headings {
    const fm_string *first;
    size_t count, stride;
};

static inline fm_string fmr_heading(struct headings headings, size_t index)
{
    return *(const fm_string *)((const char *)headings.first + index * headings.stride);
}

/* Copies no text. False when memory runs out; release the index either way. */
bool fmr_names_index(struct name_index *index, size_t count,
                     const char *(*name)(const void *context, size_t position),
                     const void *context);
void fmr_names_release(struct name_index *index);

/* As fm_find_columns. */
size_t fmr_names_find(const struct name_index *index, struct headings headings,
                      fmr_column *columns);

#endif
