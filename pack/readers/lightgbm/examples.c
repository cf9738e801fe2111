/* What a CSV file of training rows says about which column has which list of labels. */
#include <errno.h>

#include "dispatch/rows/labels.h"
#include "dispatch/rows/names.h"
#include "dispatch/support/csv_split.h"
#include "pack/readers/lightgbm/placement.h"

enum { MAX_EXAMPLE_BYTES = 16 << 20 }; /* the rest of a longer file is not read */

struct examples {
    const struct evidence *evidence;
    const char *types; /* as source->example_types */
    struct name_index names;
    struct label_table *tables;
    size_t *positions;
    size_t n_cells; /* of the header; 0 until that is found */
    struct arena *arena;
};

static const char *name_of(const void *columns, size_t column)
{
    return ((const struct columns *)columns)->items[column].name;
}

static bool is_header(struct examples *x, const struct csv_record *record)
{
    const struct columns *columns = x->evidence->columns;
    if (record->n_cells < columns->count)
        return false;
    for (size_t column = 0; column < columns->count; column++)
        x->positions[column] = column;
    if (!columns->items[0].name)
        return record->n_cells == columns->count;
    fm_string *headings = arena_array(x->arena, record->n_cells, sizeof *headings);
    for (size_t i = 0; headings && i < record->n_cells; i++)
        headings[i] = fmr_string(csv_cell(record, i));
    fmr_names_find(&x->names,
                   (struct headings){headings, headings ? record->n_cells : 0, sizeof *headings},
                   x->positions);
    for (size_t column = 0; column < columns->count; column++)
        if (x->positions[column] >= record->n_cells)
            return false;
    return true;
}

/* A frame with as many category columns as there are lists settles everything. */
static bool weigh_types(const struct examples *x)
{
    const struct evidence *e = x->evidence;
    size_t n_categories = 0;
    if (!x->types || strlen(x->types) != x->n_cells)
        return false;
    for (size_t column = 0; column < e->columns->count; column++)
        n_categories += x->types[x->positions[column]] == 'c';
    for (size_t column = 0; n_categories == e->n_lists && column < e->columns->count; column++)
        *allows(e, column, e->n_lists) = x->types[x->positions[column]] != 'c';
    return n_categories == e->n_lists;
}

static void weigh_cell(const struct examples *x, size_t column, fm_string text)
{
    const struct evidence *e = x->evidence;
    fm_value cell = {.kind = FM_VALUE_CELL, .text = text}, value = fmr_read_text(text);
    bool is_label = false;
    if (value.kind == FM_VALUE_MISSING)
        return;
    for (size_t list = 0; list < e->n_lists; list++) {
        bool *allowed = allows(e, column, list);
        *allowed = *allowed && fmr_labels_find(&x->tables[list], &cell) != NO_LABEL;
        is_label |= *allowed;
    }
    double n_codes = e->columns->labels_needed[column];
    if (!fmr_is_number(&value) || (is_label && n_codes > 0 && fmr_number(&value) >= n_codes))
        *allows(e, column, e->n_lists) = false;
}

static bool take_record(void *context, const struct csv_record *record)
{
    struct examples *x = context;
    if (x->n_cells == 0) {
        x->n_cells = is_header(x, record) ? record->n_cells : 0;
        return x->n_cells == 0 || !weigh_types(x);
    }
    for (size_t column = 0; record->n_cells >= x->n_cells && column < x->evidence->columns->count;
         column++)
        weigh_cell(x, column, fmr_string(csv_cell(record, x->positions[column])));
    return true;
}

/* The separator is the first that uncovers a header. */
static bool weigh_text(const struct source *source, struct examples *x, const char *text,
                       size_t size)
{
    size_t mark = csv_mark_size(text, size);
    for (const char *separator = ",;\t"; *separator && x->n_cells == 0; separator++) {
        struct csv_splitter splitter;
        csv_split_start(&splitter, *separator, take_record, x);
        if (csv_split_feed(&splitter, text + mark, size - mark) && size < MAX_EXAMPLE_BYTES)
            csv_split_finish(&splitter);
        const char *problem = splitter.problem;
        size_t line = splitter.record.line;
        csv_split_release(&splitter);
        if (problem && x->n_cells > 0)
            return fail(source->error, "%s: line %zu: %s", source->example_rows, line, problem);
    }
    return x->n_cells > 0 ||
           fail(source->error, "the example rows have no header with each of the model's columns");
}

static bool weigh_file(const struct source *source, struct examples *x)
{
    char *text = arena_array(x->arena, MAX_EXAMPLE_BYTES, 1);
    if (!text)
        return fail_memory(source->error);
    FILE *file = fopen(source->example_rows, "rb");
    size_t size = file ? fread(text, 1, MAX_EXAMPLE_BYTES, file) : 0;
    bool ok = (file && !ferror(file)) ||
              fail(source->error, "%s: %s", source->example_rows, strerror(errno));
    if (file)
        (void)fclose(file);
    return ok && weigh_text(source, x, text, size);
}

bool lightgbm_weigh_examples(const struct source *source, const struct evidence *evidence)
{
    const struct columns *columns = evidence->columns;
    struct arena scratch = {0};
    struct examples x = {.evidence = evidence, .types = source->example_types, .arena = &scratch};
    x.tables = arena_array(&scratch, evidence->n_lists, sizeof *x.tables);
    x.positions = arena_array(&scratch, columns->count, sizeof *x.positions);
    bool ok =
        x.tables && x.positions && fmr_names_index(&x.names, columns->count, name_of, columns);
    for (size_t list = 0; ok && list < evidence->n_lists; list++) {
        const struct labels *labels = &evidence->lists[list];
        ok = fmr_labels_start(&x.tables[list], labels->count);
        for (size_t code = 0; ok && code < labels->count; code++)
            fmr_labels_add(&x.tables[list], code, labels->text[code], label_kind(labels, code));
    }
    ok = ok ? weigh_file(source, &x) : fail_memory(source->error);
    for (size_t list = 0; x.tables && list < evidence->n_lists; list++)
        fmr_labels_release(&x.tables[list]);
    fmr_names_release(&x.names);
    arena_release(&scratch);
    return ok;
}
