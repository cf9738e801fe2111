#include "dispatch/cli/scorer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "dispatch/cli/cli.h"
#include "dispatch/cli/contributions.h"
#include "dispatch/cli/csv_cells.h"
#include "dispatch/support/npy_write.h"
#include "fatmodel_rows.h"

/* Threads need a block that pays for starting them. One does better within its own cache. */
enum { SHARED_BLOCK_BYTES = 8 << 20, LONE_BLOCK_BYTES = 256 << 10, KERNEL_BLOCK_ROWS = 512 };

static size_t rows_in_a_block(size_t values_per_row, size_t max_threads)
{
    size_t rows = SHARED_BLOCK_BYTES / sizeof(double) / values_per_row;
    size_t lone_rows = LONE_BLOCK_BYTES / sizeof(double) / values_per_row + KERNEL_BLOCK_ROWS;
    if (max_threads == 1 && lone_rows < rows)
        rows = lone_rows;
    return rows < KERNEL_BLOCK_ROWS ? rows + 1 : rows - rows % KERNEL_BLOCK_ROWS;
}

static size_t n_columns(const struct scorer *scorer)
{
    return scorer->gives_classes ? 1 : scorer->width;
}

static fm_dtype npy_type(const struct scorer *scorer)
{
    return scorer->gives_classes ? scorer->classes.dtype : FM_F64;
}

static void write_npy_header(const struct scorer *scorer, size_t n_rows)
{
    int64_t shape[3] = {(int64_t)n_rows, (int64_t)n_columns(scorer)};
    size_t rank = n_columns(scorer) == 1 && !(scorer->flags & FM_PREDICT_LEAF) ? 1 : 2;
    if (scorer->flags & FM_PREDICT_CONTRIBUTIONS)
        rank = 1 + contributions_row_shape(scorer->model, shape + 1);
    fms_npy_write_header(scorer->output.stream, npy_type(scorer), rank, shape);
}

static bool is_joined_from(const char *text, const char *const *parts, size_t count)
{
    for (size_t i = 0; i < count; text += strlen(parts[i++]))
        if (strncmp(text, parts[i], strlen(parts[i])) != 0)
            return false;
    return !*text;
}

static void put_parts(struct scorer *scorer, const char *const *parts, size_t count)
{
    const char *heading = NULL;
    for (size_t i = 0; i < scorer->kept.n_columns; i++) {
        heading = kept_cells_next_heading(&scorer->kept, heading);
        if (is_joined_from(heading, parts, count))
            cli_warn("the results have two columns %s: the first is the kept one",
                     quote(heading).text);
    }
    csv_write_parts(&scorer->csv, parts, count);
}

static void put_heading(struct scorer *scorer, const char *stem, const char *rest)
{
    put_parts(scorer, (const char *[]){stem, rest}, 2);
}

static void put_contribution_heading(struct scorer *scorer, size_t column)
{
    struct contribution_heading heading;
    name_contribution(scorer->model, column, scorer->exact_text, &heading);
    put_parts(scorer, heading.parts, sizeof heading.parts / sizeof *heading.parts);
}

static void write_heading(struct scorer *scorer, size_t column)
{
    const char *stem = scorer->flags & FM_PREDICT_RAW ? "raw_score" : "prediction";
    char number[24];
    snprintf(number, sizeof number, "_%zu", column);
    if (scorer->gives_classes)
        put_heading(scorer, "class", "");
    else if (scorer->flags & FM_PREDICT_LEAF)
        put_heading(scorer, "tree", number);
    else if (scorer->flags & FM_PREDICT_CONTRIBUTIONS)
        put_contribution_heading(scorer, column);
    else if (scorer->width == 1)
        put_heading(scorer, stem, "");
    else if (fm_n_classes(scorer->model) == scorer->width)
        /* The prefix keeps a spreadsheet from taking a name for a formula. */
        put_heading(scorer, "class_", fm_class(scorer->model, column));
    else
        put_heading(scorer, stem, number);
}

static void write_csv_results(struct scorer *scorer, size_t row)
{
    if (scorer->gives_classes) {
        const char *text = fm_class(scorer->model, scorer->chosen[row]);
        csv_write_text(&scorer->csv, !scorer->exact_text && looks_like_formula(text) ? "'" : "",
                       text);
        return;
    }
    for (size_t column = 0; column < scorer->width; column++)
        csv_write_number(&scorer->csv, scorer->results[row * scorer->width + column]);
}

/* The header waits for the first results, so that bad input leaves nothing on standard output. */
static void write_csv(struct scorer *scorer, size_t n_rows)
{
    if (scorer->n_scored == 0) {
        kept_cells_write_row(&scorer->kept, &scorer->csv);
        for (size_t column = 0; column < n_columns(scorer); column++)
            write_heading(scorer, column);
        csv_end_row(&scorer->csv);
    }
    for (size_t row = 0; row < n_rows; row++) {
        kept_cells_write_row(&scorer->kept, &scorer->csv);
        write_csv_results(scorer, row);
        csv_end_row(&scorer->csv);
    }
    csv_flush(&scorer->csv);
}

static bool refuse_spool(void)
{
    cli_error("cannot use a temporary file: %s", strerror(errno));
    return false;
}

static bool refuse_output(const struct scorer *scorer)
{
    cli_report(&scorer->output_error);
    return false;
}

static bool start_classes(struct scorer *scorer)
{
    if (scorer->format == FORMAT_NPY)
        return class_elements_make(&scorer->classes, scorer->model);
    if (!scorer->exact_text)
        warn_of_formula_classes(scorer->model);
    return true;
}

bool scorer_start(struct scorer *scorer, size_t n_rows)
{
    scorer->width = fm_n_outputs(scorer->model, scorer->flags);
    scorer->block_rows =
        rows_in_a_block(fm_n_features(scorer->model) + scorer->width, scorer->max_threads);
    if (scorer->take_rows)
        return true;
    scorer->count_unknown = n_rows == UNKNOWN_ROW_COUNT;
    scorer->results = malloc(scorer->block_rows * scorer->width * sizeof(double));
    scorer->scratch = cli_aligned(fm_scratch_size(scorer->model));
    scorer->chosen = malloc(scorer->block_rows * sizeof *scorer->chosen);
    if (!scorer->results || !scorer->scratch || !scorer->chosen) {
        cli_error("out of memory");
        return false;
    }
    if (scorer->gives_classes && !start_classes(scorer))
        return false;
    scorer->output_error = (fm_error){.size = sizeof scorer->output_error};
    if (!output_open(&scorer->output, scorer->output_path, OUTPUT_RESULTS, &scorer->output_error))
        return refuse_output(scorer);
    scorer->csv.stream = scorer->output.stream;
    if (scorer->format == FORMAT_CSV)
        return true;
    if (scorer->count_unknown && !scorer->output.temporary)
        return (scorer->spool = tmpfile()) || refuse_spool();
    write_npy_header(scorer, scorer->count_unknown ? 0 : n_rows);
    return true;
}

static bool choose_classes(struct scorer *scorer, size_t n_rows)
{
    fm_error error = {.size = sizeof error};
    if (fm_choose_classes(scorer->model, scorer->results, n_rows, scorer->chosen, &error) !=
        FM_OK) {
        cli_report(&error);
        return false;
    }
    if (scorer->format == FORMAT_NPY)
        class_elements_store(&scorer->classes, scorer->chosen, n_rows, scorer->results);
    return true;
}

static bool write_npy(const struct scorer *scorer, size_t n_rows)
{
    size_t size = n_rows * n_columns(scorer) * fm_dtype_size(npy_type(scorer));
    if (scorer->spool)
        return fwrite(scorer->results, 1, size, scorer->spool) == size || refuse_spool();
    fwrite(scorer->results, 1, size, scorer->output.stream);
    return true;
}

static bool check_answers(const struct scorer *scorer, const struct rows *rows)
{
    fm_error error = {.size = sizeof error};
    size_t row = 0;
    if (fm_check_answers(scorer->model, rows->values, rows->dtype, rows->count, rows->row_stride,
                         rows->column_stride, scorer->results, scorer->flags, &row,
                         &error) == FM_OK)
        return true;
    cli_error("row %zu: %s", scorer->n_scored + row + 1, error.message);
    return false;
}

bool scorer_add(struct scorer *scorer, const struct rows *rows)
{
    if (scorer->take_rows)
        return scorer->take_rows(scorer, rows);
    const struct margins *margins = &scorer->margins;
    if (!margins_cover(margins, scorer->n_scored + rows->count, false))
        return false;
    struct rows block = *rows;
    if (margins->values)
        block.base_margin = margins->values + scorer->n_scored * margins->width;
    fm_status status = predict_in_parallel(scorer->model, &block, scorer->results, scorer->flags,
                                           scorer->scratch, scorer->max_threads);
    if (status != FM_OK) {
        cli_error("cannot predict: %s", fm_status_text(status));
        return false;
    }
    if (!check_answers(scorer, rows) ||
        (scorer->gives_classes && !choose_classes(scorer, rows->count)))
        return false;
    if (scorer->format == FORMAT_CSV)
        write_csv(scorer, rows->count);
    else if (!write_npy(scorer, rows->count))
        return false;
    scorer->n_scored += rows->count;
    return output_check(&scorer->output, &scorer->output_error) || refuse_output(scorer);
}

static bool copy_spool(const struct scorer *scorer)
{
    if (fseek(scorer->spool, 0, SEEK_SET) != 0)
        return refuse_spool();
    write_npy_header(scorer, scorer->n_scored);
    while (!feof(scorer->spool)) {
        size_t count =
            fread(scorer->results, 1, scorer->block_rows * sizeof(double), scorer->spool);
        if (ferror(scorer->spool))
            return refuse_spool();
        fwrite(scorer->results, 1, count, scorer->output.stream);
    }
    return true;
}

static bool complete_header(struct scorer *scorer)
{
    if (scorer->spool)
        return copy_spool(scorer);
    if (scorer->format == FORMAT_CSV && scorer->n_scored == 0)
        write_csv(scorer, 0);
    if (scorer->format == FORMAT_NPY && scorer->count_unknown) {
        if (fseek(scorer->output.stream, 0, SEEK_SET) != 0) {
            cli_error("cannot write %s: %s", scorer->output.name, strerror(errno));
            return false;
        }
        write_npy_header(scorer, scorer->n_scored);
    }
    return true;
}

bool scorer_finish(struct scorer *scorer)
{
    if (!margins_cover(&scorer->margins, scorer->n_scored, true) || !complete_header(scorer))
        return false;
    return (output_finish(&scorer->output, &scorer->output_error) &&
            output_publish(&scorer->output, 1, &scorer->output_error)) ||
           refuse_output(scorer);
}

void scorer_release(struct scorer *scorer)
{
    if (scorer->spool)
        fclose(scorer->spool);
    output_release(&scorer->output);
    free(scorer->results);
    free(scorer->chosen);
    free(scorer->kept.text);
    free(scorer->classes.bits);
    free(scorer->scratch);
}
