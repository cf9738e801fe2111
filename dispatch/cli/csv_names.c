#include "dispatch/cli/csv_names.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dispatch/cli/csv_cells.h"

#define UNCLAIMED SIZE_MAX

struct heading {
    struct span text;
    size_t column;
};

struct matching {
    const fm_model *model;
    size_t n_headings;
    struct heading *headings; /* sorted so that those that differ only in spelling are together */
    size_t *columns;
    struct claim {
        size_t feature;
        bool exact;
    } *claims; /* for each column */
};

bool has_feature_names(const fm_model *model)
{
    for (size_t feature = 0; feature < fm_n_features(model); feature++)
        if (!fm_feature_name(model, feature))
            return false;
    return true;
}

bool names_are_positions(const fm_model *model)
{
    for (size_t feature = 0; feature < fm_n_features(model); feature++) {
        char position[24];
        snprintf(position, sizeof position, "f%zu", feature);
        const char *name = fm_feature_name(model, feature);
        if (!name || strcmp(name, position) != 0)
            return false;
    }
    return true;
}

static int fold(char byte)
{
    return byte == ' ' ? '_' : tolower((unsigned char)byte);
}

static int compare_folded(struct span a, struct span b)
{
    if (a.length != b.length)
        return a.length < b.length ? -1 : 1;
    for (size_t i = 0; i < a.length; i++)
        if (fold(a.start[i]) != fold(b.start[i]))
            return fold(a.start[i]) - fold(b.start[i]);
    return 0;
}

static int compare_headings(const void *left, const void *right)
{
    return compare_folded(((const struct heading *)left)->text,
                          ((const struct heading *)right)->text);
}

static void list_headings(struct matching *matching, const struct csv_record *header)
{
    for (size_t column = 0; column < header->n_cells; column++) {
        const char *text = csv_cell(header, column);
        /* numpy.savetxt starts its header with "# ". */
        struct span bare =
            span_trimmed(span_of(text + (column == 0 && strncmp(text, "# ", 2) == 0)));
        matching->headings[matching->n_headings++] = (struct heading){span_of(text), column};
        if (bare.length != strlen(text))
            matching->headings[matching->n_headings++] = (struct heading){bare, column};
        matching->claims[column].feature = UNCLAIMED;
    }
    qsort(matching->headings, matching->n_headings, sizeof(struct heading), compare_headings);
}

static size_t first_heading_like(const struct matching *matching, struct span name)
{
    size_t low = 0;
    for (size_t high = matching->n_headings; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_folded(matching->headings[middle].text, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void claim_columns(struct matching *matching, size_t feature, bool exact)
{
    struct span name = span_of(fm_feature_name(matching->model, feature));
    size_t *column = &matching->columns[feature];
    for (size_t i = first_heading_like(matching, name); i < matching->n_headings; i++) {
        const struct heading *heading = &matching->headings[i];
        struct claim *claim = &matching->claims[heading->column];
        if (compare_folded(heading->text, name) != 0)
            break;
        if (exact ? memcmp(heading->text.start, name.start, name.length) != 0 : claim->exact)
            continue;
        *column = *column == NO_COLUMN ? heading->column : AMBIGUOUS_COLUMN;
        if (claim->feature != UNCLAIMED)
            *column = matching->columns[claim->feature] = AMBIGUOUS_COLUMN;
        *claim = (struct claim){feature, exact};
    }
}

bool match_names(const fm_model *model, const struct csv_record *header, size_t *columns)
{
    struct matching matching = {
        .model = model,
        .headings = calloc(2 * header->n_cells, sizeof *matching.headings),
        .columns = columns,
        .claims = calloc(header->n_cells, sizeof *matching.claims),
    };
    bool has_memory = matching.headings && matching.claims;
    if (has_memory) {
        size_t n_features = fm_n_features(model);
        list_headings(&matching, header);
        for (size_t feature = 0; feature < n_features; feature++)
            columns[feature] = NO_COLUMN;
        for (size_t feature = 0; feature < n_features; feature++)
            claim_columns(&matching, feature, true);
        for (size_t feature = 0; feature < n_features; feature++)
            if (columns[feature] == NO_COLUMN)
                claim_columns(&matching, feature, false);
    }
    free(matching.headings);
    free(matching.claims);
    return has_memory;
}
