#include "dispatch/cli/csv_rows.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "dispatch/cli/cli.h"
#include "dispatch/cli/csv_cells.h"
#include "dispatch/cli/csv_layout.h"
#include "dispatch/cli/csv_spare_labels.h"
#include "dispatch/support/csv_split.h"
#include "dispatch/support/utf8.h"

enum { CHUNK_BYTES = 1 << 16, MAX_HEAD_BYTES = 16 << 20 };

/* Something legal but suspicious, reported once at the end. */
struct tally {
    size_t count, first_line;
};

struct reader {
    const char *name;
    const struct csv_options *options;
    struct scorer *scorer;
    size_t n_features;
    struct csv_layout layout;
    struct column {
        struct label_table labels;
        const struct label_table *adopted; /* a spare list that it was found to use */
    } *columns;                            /* for each feature */
    struct spare_labels spare;

    double *rows;
    size_t n_rows;
    size_t point_line, comma_line; /* the first with each decimal mark; 0 if none */
    struct tally empty_rows, unseen_labels;
    struct quoted first_unseen;
    size_t first_unseen_feature;
};

static void count(struct tally *tally, size_t line)
{
    if (tally->count++ == 0)
        tally->first_line = line;
}

static bool refuse_cell(const struct reader *reader, const struct csv_record *record,
                        size_t feature, const char *cause)
{
    size_t column = reader->layout.columns[feature];
    const char *name = fm_feature_name(reader->scorer->model, feature);
    cli_error("%s: line %zu, column %zu%s%s%s: %s %s", reader->name, record->line, column + 1,
              name ? " (" : "", name ? name : "", name ? ")" : "",
              quote(csv_cell(record, column)).text, cause);
    return false;
}

/* One of the marks separates thousands if a file has both, and nothing says which. */
static bool check_decimal_mark(struct reader *reader, const struct csv_record *record,
                               size_t feature, char mark)
{
    size_t *first_line = mark == ',' ? &reader->comma_line : &reader->point_line;
    size_t other_line = mark == ',' ? reader->point_line : reader->comma_line;
    if (other_line) {
        char cause[160];
        snprintf(cause, sizeof cause,
                 "has a %s, but line %zu has a decimal %s; write numbers one way, with no "
                 "thousands separators",
                 mark == ',' ? "comma" : "point", other_line, mark == ',' ? "point" : "comma");
        return refuse_cell(reader, record, feature, cause);
    }
    if (*first_line)
        return true;
    if (mark == ',' && reader->layout.separator != ';' &&
        could_be_thousands(csv_cell(record, reader->layout.columns[feature])))
        return refuse_cell(reader, record, feature,
                           "is ambiguous; remove thousands separators, or separate cells with "
                           "semicolons if this is a decimal comma");
    *first_line = record->line;
    return true;
}

static bool take_unseen_label(struct reader *reader, const struct csv_record *record,
                              size_t feature)
{
    const char *text = csv_cell(record, reader->layout.columns[feature]);
    if (!fms_is_utf8(text))
        return refuse_cell(reader, record, feature, "is not UTF-8; save the file as that");
    if (fm_traits(reader->scorer->model) & FM_TRAIT_UNSEEN_LABEL_IS_ERROR)
        return refuse_cell(reader, record, feature, "is not a category that the model knows");
    if (reader->unseen_labels.count == 0) {
        reader->first_unseen = quote(text);
        reader->first_unseen_feature = feature;
    }
    count(&reader->unseen_labels, record->line);
    return true;
}

static bool read_value(struct reader *reader, const struct csv_record *record, size_t feature,
                       double *value)
{
    struct span span = span_of_cell(record, reader->layout.columns[feature]);
    const char *text = span.start;
    struct column *column = &reader->columns[feature];
    const struct label_table *labels = column->adopted ? column->adopted : &column->labels;
    if (labels->count > 0 && !labels->numeric) {
        *value = *text ? code_of_text(labels, text) : NAN;
        return !isnan(*value) || span_trimmed(span).length == 0 ||
               take_unseen_label(reader, record, feature);
    }
    struct cell cell = parse_cell(span);
    if (cell.kind == CELL_TEXT) {
        if (labels->count == 0)
            column->adopted = spare_labels_holding(&reader->spare, reader->scorer->model, text);
        if (!column->adopted)
            return refuse_cell(reader, record, feature, "is not a number");
        *value = code_of_text(column->adopted, text);
        return true;
    }
    if (cell.decimal_mark && !check_decimal_mark(reader, record, feature, cell.decimal_mark))
        return false;
    *value = cell.value;
    if (labels->count == 0 || cell.kind != CELL_NUMBER)
        return true;
    *value = code_of_number(labels, cell.value);
    return !isnan(*value) || take_unseen_label(reader, record, feature);
}

static bool score_rows(struct reader *reader)
{
    struct rows rows = {reader->rows, FM_F64, reader->n_rows, (ptrdiff_t)reader->n_features, 1,
                        NULL};
    reader->n_rows = 0;
    return rows.count == 0 || scorer_add(reader->scorer, &rows);
}

static size_t filled_width(const struct csv_record *record)
{
    size_t width = record->n_cells;
    while (width > 0 && span_trimmed(span_of_cell(record, width - 1)).length == 0)
        width--;
    return width;
}

static bool take_row(void *context, const struct csv_record *record)
{
    struct reader *reader = context;
    const struct csv_layout *layout = &reader->layout;
    if (record->line < layout->first_line)
        return true;
    size_t width = filled_width(record);
    if (width == 0) {
        /* A spreadsheet writes an empty row just as pandas writes a row of missing values. */
        if (reader->options->skip_empty_rows || record->n_cells < layout->n_cells)
            return true;
        count(&reader->empty_rows, record->line);
    }
    if (record->n_cells < layout->n_cells || width > layout->n_cells) {
        cli_error("%s: line %zu: the row has %zu cells, but the %s %zu", reader->name, record->line,
                  record->n_cells, layout->has_header ? "header has" : "model takes",
                  layout->n_cells);
        return false;
    }
    double *row = reader->rows + reader->n_rows * reader->n_features;
    for (size_t feature = 0; feature < reader->n_features; feature++)
        if (!read_value(reader, record, feature, &row[feature]))
            return false;
    return ++reader->n_rows < reader->scorer->block_rows || score_rows(reader);
}

static void report_tallies(const struct reader *reader)
{
    if (reader->empty_rows.count > 0)
        cli_warn("%s: line %zu: a row of empty cells is scored as all missing (%zu in the file); "
                 "--skip-empty-rows leaves such rows out",
                 reader->name, reader->empty_rows.first_line, reader->empty_rows.count);
    if (reader->unseen_labels.count > 0)
        cli_warn("%s: line %zu, column %zu: %s is not a category that the model knows, and counts "
                 "as missing (%zu such cells in the file)",
                 reader->name, reader->unseen_labels.first_line,
                 reader->layout.columns[reader->first_unseen_feature] + 1,
                 reader->first_unseen.text, reader->unseen_labels.count);
}

static bool check_stream(const struct reader *reader, FILE *file)
{
    if (ferror(file))
        cli_error("%s: %s", reader->name, strerror(errno));
    return !ferror(file);
}

static struct csv_head read_head(const struct reader *reader, FILE *file, char *buffer)
{
    size_t size = 0;
    for (size_t line_ends = 0; line_ends < 4 * CSV_HEAD_ROWS && size < MAX_HEAD_BYTES;) {
        size_t got = fread(buffer + size, 1, CHUNK_BYTES, file);
        for (size_t end = size + got; size < end; size++)
            line_ends += buffer[size] == '\n' || buffer[size] == '\r';
        if (got < CHUNK_BYTES)
            break;
    }
    size_t mark = csv_mark_size(buffer, size);
    return (struct csv_head){reader->name, buffer + mark, size - mark, feof(file)};
}

/* `buffer` holds the head at first. */
static bool read_rows(struct reader *reader, FILE *file, const struct csv_head *head, char *buffer)
{
    struct csv_splitter splitter;
    csv_split_start(&splitter, reader->layout.separator, take_row, reader);
    bool going = csv_split_feed(&splitter, head->bytes, head->size);
    while (going && !feof(file)) {
        size_t size = fread(buffer, 1, CHUNK_BYTES, file);
        going = check_stream(reader, file) && csv_split_feed(&splitter, buffer, size);
    }
    going = going && csv_split_finish(&splitter) && score_rows(reader);
    if (splitter.problem)
        cli_error("%s: line %zu: %s", reader->name, splitter.record.line, splitter.problem);
    csv_split_release(&splitter);
    return going;
}

static bool check_spare_labels(const struct reader *reader)
{
    if (reader->spare.misleading)
        cli_error("%s: the model does not record which column has the category %s, and in CSV that "
                  "looks like any number; predict from a data frame in Python, or from a .npy file "
                  "of codes",
                  reader->name, quote(reader->spare.misleading).text);
    return !reader->spare.misleading;
}

static bool refuse_memory(void)
{
    cli_error("out of memory");
    return false;
}

static bool read_file(struct reader *reader, FILE *file, char *buffer)
{
    struct scorer *scorer = reader->scorer;
    for (size_t feature = 0; feature < reader->n_features; feature++)
        if (!feature_label_table(&reader->columns[feature].labels, scorer->model, feature))
            return refuse_memory();
    if (!spare_labels_find(&reader->spare, scorer->model))
        return refuse_memory();
    struct csv_head head = read_head(reader, file, buffer);
    if (!check_stream(reader, file) || !check_spare_labels(reader) ||
        !csv_find_layout(&head, reader->options, scorer->model, &reader->layout) ||
        !scorer_start(scorer, UNKNOWN_ROW_COUNT))
        return false;
    reader->rows = malloc(scorer->block_rows * reader->n_features * sizeof *reader->rows);
    return reader->rows ? read_rows(reader, file, &head, buffer) : refuse_memory();
}

bool score_csv_rows(FILE *file, const char *name, const struct csv_options *options,
                    struct scorer *scorer)
{
    size_t n_features = fm_n_features(scorer->model);
    struct reader reader = {
        .name = name,
        .options = options,
        .scorer = scorer,
        .n_features = n_features,
        .layout.columns = calloc(n_features, sizeof *reader.layout.columns),
        .columns = calloc(n_features, sizeof *reader.columns),
    };
    char *buffer = malloc(MAX_HEAD_BYTES);
    bool done = buffer && reader.columns && reader.layout.columns ? read_file(&reader, file, buffer)
                                                                  : refuse_memory();
    if (done)
        report_tallies(&reader);
    for (size_t feature = 0; reader.columns && feature < n_features; feature++)
        free(reader.columns[feature].labels.sorted);
    free(reader.columns);
    spare_labels_release(&reader.spare);
    free(reader.layout.columns);
    free(reader.rows);
    free(buffer);
    return done;
}
