#include "dispatch/cli/csv_rows.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "dispatch/cli/cli.h"
#include "dispatch/cli/csv_cells.h"
#include "dispatch/cli/csv_layout.h"
#include "dispatch/cli/csv_values.h"

enum { CHUNK_BYTES = 1 << 16, MAX_HEAD_BYTES = 16 << 20, MAX_KEPT_BYTES = 8 << 20 };

struct reader {
    const char *name;
    const struct csv_options *options;
    struct scorer *scorer;
    size_t n_features;
    struct csv_layout layout;
    struct csv_values values;

    double *rows;
    size_t n_rows;
    size_t n_empty_rows, first_empty_line;
};

static bool refuse_memory(void)
{
    cli_error("out of memory");
    return false;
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
    while (width > 0 && fmr_trimmed(cell_text(record, width - 1)).length == 0)
        width--;
    return width;
}

static bool keep_cells(struct reader *reader, const struct csv_record *record)
{
    return kept_cells_add(&reader->scorer->kept, record, reader->layout.kept) || refuse_memory();
}

static bool take_row(void *context, const struct csv_record *record)
{
    struct reader *reader = context;
    const struct csv_layout *layout = &reader->layout;
    if (record->line < layout->first_line)
        return record->line + 1 < layout->first_line || keep_cells(reader, record);
    size_t width = filled_width(record);
    if (width == 0) {
        /* A spreadsheet writes an empty row just as pandas writes a row of missing values. */
        if (reader->options->skip_empty_rows || record->n_cells < layout->n_cells)
            return true;
        if (reader->n_empty_rows++ == 0)
            reader->first_empty_line = record->line;
    }
    if (record->n_cells < layout->n_cells || width > layout->n_cells) {
        cli_error("%s: line %zu: the row has %zu cells, but the %s %zu", reader->name, record->line,
                  record->n_cells, layout->has_header ? "header has" : "model takes",
                  layout->n_cells);
        return false;
    }
    double *row = reader->rows + reader->n_rows * reader->n_features;
    if (!csv_values_read(&reader->values, record, row) || !keep_cells(reader, record))
        return false;
    const struct scorer *scorer = reader->scorer;
    return (++reader->n_rows < scorer->block_rows && scorer->kept.size < MAX_KEPT_BYTES) ||
           score_rows(reader);
}

static void report_warnings(const struct reader *reader)
{
    if (reader->n_empty_rows > 0)
        cli_warn("%s: line %zu: a row of empty cells is scored as all missing (%zu in the file); "
                 "--skip-empty-rows leaves such rows out",
                 reader->name, reader->first_empty_line, reader->n_empty_rows);
    if (reader->scorer->kept.has_formula && !reader->scorer->exact_text)
        cli_warn("%s: a kept cell starts with =, +, - or @ and is copied as it is, so a "
                 "spreadsheet would take it for a formula; --exact-text silences this",
                 reader->name);
    csv_values_warn(&reader->values);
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

static bool check_not_parquet(const struct csv_head *head)
{
    /* A CSV heading could also start with Parquet's mark, but text has no NUL. */
    if (head->size < 4 || memcmp(head->bytes, "PAR1", 4) != 0 ||
        !memchr(head->bytes, 0, head->size))
        return true;
    cli_error("%s: this is a Parquet file, but rows must be CSV or .npy. Score it in Python:\n"
              "    import fatmodel, polars\n"
              "    rows = polars.read_parquet(\"rows.parquet\")\n"
              "    scores = fatmodel.load(\"model.fatm\").predict(rows)",
              head->name);
    return false;
}

static bool read_file(struct reader *reader, FILE *file, char *buffer)
{
    struct scorer *scorer = reader->scorer;
    struct csv_head head = read_head(reader, file, buffer);
    if (!check_stream(reader, file) || !check_not_parquet(&head) ||
        !csv_find_layout(&head, reader->options, scorer->model, reader->values.encoder,
                         &reader->layout) ||
        !scorer_start(scorer, UNKNOWN_ROW_COUNT))
        return false;
    reader->rows = malloc(scorer->block_rows * reader->n_features * sizeof *reader->rows);
    return reader->rows ? read_rows(reader, file, &head, buffer) : refuse_memory();
}

bool score_csv_rows(FILE *file, const char *name, const struct csv_options *options,
                    struct scorer *scorer)
{
    size_t n_features = fm_n_features(scorer->model);
    fm_encoder *encoder = NULL;
    fm_error error = {.size = sizeof error};
    if (fm_encoder_new(scorer->model, &encoder, &error) != FM_OK) {
        cli_report(&error);
        return false;
    }
    struct reader reader = {
        .name = name,
        .options = options,
        .scorer = scorer,
        .n_features = n_features,
        .layout.columns = calloc(n_features, sizeof *reader.layout.columns),
        .layout.kept = calloc(options->n_kept + 1, sizeof *reader.layout.kept),
        .values = {.name = name, .model = scorer->model, .encoder = encoder},
    };
    reader.values.layout = &reader.layout;
    char *buffer = malloc(MAX_HEAD_BYTES);
    bool done =
        buffer && reader.layout.columns && reader.layout.kept && csv_values_start(&reader.values)
            ? read_file(&reader, file, buffer)
            : refuse_memory();
    if (done)
        report_warnings(&reader);
    csv_values_release(&reader.values);
    fm_encoder_free(encoder);
    free(reader.layout.columns);
    free(reader.layout.kept);
    free(reader.rows);
    free(buffer);
    return done;
}
