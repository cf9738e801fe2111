#include "dispatch/cli/scorer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "dispatch/cli/cli.h"
#include "dispatch/support/npy_write.h"

enum { BLOCK_BYTES = 8 << 20, KERNEL_BLOCK_ROWS = 512 };

static size_t rows_in_a_block(size_t values_per_row)
{
    size_t rows = BLOCK_BYTES / sizeof(double) / values_per_row;
    return rows < KERNEL_BLOCK_ROWS ? rows + 1 : rows - rows % KERNEL_BLOCK_ROWS;
}

static void write_npy_header(const struct scorer *scorer, size_t n_rows)
{
    int64_t shape[] = {(int64_t)n_rows, (int64_t)scorer->width};
    bool is_vector = scorer->width == 1 && !(scorer->flags & FM_PREDICT_LEAF);
    fms_npy_write_header(scorer->output.stream, FM_F64, is_vector ? 1 : 2, shape);
}

static void write_heading(struct scorer *scorer, size_t column)
{
    const char *stem = scorer->flags & FM_PREDICT_RAW ? "raw_score" : "prediction";
    char number[24];
    snprintf(number, sizeof number, "_%zu", column);
    if (scorer->flags & FM_PREDICT_LEAF)
        csv_write_text(&scorer->csv, "tree", number);
    else if (scorer->width == 1)
        csv_write_text(&scorer->csv, stem, "");
    else if (fm_n_classes(scorer->model) == scorer->width)
        /* The prefix keeps a spreadsheet from taking a name for a formula. */
        csv_write_text(&scorer->csv, "class_", fm_class(scorer->model, column));
    else
        csv_write_text(&scorer->csv, stem, number);
}

/* The header waits for the first results, so that bad input leaves nothing on standard output. */
static void write_csv(struct scorer *scorer, size_t n_rows)
{
    if (scorer->n_scored == 0) {
        for (size_t column = 0; column < scorer->width; column++)
            write_heading(scorer, column);
        csv_end_row(&scorer->csv);
    }
    for (size_t row = 0; row < n_rows; row++) {
        for (size_t column = 0; column < scorer->width; column++)
            csv_write_number(&scorer->csv, scorer->results[row * scorer->width + column]);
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

bool scorer_start(struct scorer *scorer, size_t n_rows)
{
    scorer->width = fm_n_outputs(scorer->model, scorer->flags);
    scorer->block_rows = rows_in_a_block(fm_n_features(scorer->model) + scorer->width);
    if (scorer->take_rows)
        return true;
    scorer->count_unknown = n_rows == UNKNOWN_ROW_COUNT;
    scorer->results = malloc(scorer->block_rows * scorer->width * sizeof(double));
    scorer->scratch = cli_aligned(fm_scratch_size(scorer->model));
    if (!scorer->results || !scorer->scratch) {
        cli_error("out of memory");
        return false;
    }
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
    size_t count = rows->count * scorer->width;
    if (scorer->format == FORMAT_CSV)
        write_csv(scorer, rows->count);
    else if (!scorer->spool)
        fwrite(scorer->results, sizeof(double), count, scorer->output.stream);
    else if (fwrite(scorer->results, sizeof(double), count, scorer->spool) != count)
        return refuse_spool();
    scorer->n_scored += rows->count;
    return output_check(&scorer->output, &scorer->output_error) || refuse_output(scorer);
}

static bool copy_spool(const struct scorer *scorer)
{
    if (fseek(scorer->spool, 0, SEEK_SET) != 0)
        return refuse_spool();
    write_npy_header(scorer, scorer->n_scored);
    while (!feof(scorer->spool)) {
        size_t count = fread(scorer->results, sizeof(double), scorer->block_rows, scorer->spool);
        if (ferror(scorer->spool))
            return refuse_spool();
        fwrite(scorer->results, sizeof(double), count, scorer->output.stream);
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
    free(scorer->scratch);
}
