#include "dispatch/cli/scorer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "dispatch/cli/cli.h"
#include "dispatch/support/decimal.h"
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

/* The prefix keeps a spreadsheet from taking a name for a formula. */
static void write_class_heading(FILE *stream, const char *name)
{
    const char *quote = strpbrk(name, ",\"\r\n") ? "\"" : "";
    fprintf(stream, "%sclass_", quote);
    for (; *name; name++) {
        if (*name == '"')
            putc('"', stream);
        putc(*name, stream);
    }
    fputs(quote, stream);
}

static void write_csv_header(const struct scorer *scorer)
{
    FILE *stream = scorer->output.stream;
    const char *heading = scorer->flags & FM_PREDICT_RAW ? "raw_score" : "prediction";
    for (size_t i = 0; i < scorer->width; i++) {
        if (scorer->flags & FM_PREDICT_LEAF)
            fprintf(stream, "tree_%zu", i);
        else if (scorer->width == 1)
            fputs(heading, stream);
        else if (fm_n_classes(scorer->model) == scorer->width)
            write_class_heading(stream, fm_class(scorer->model, i));
        else
            fprintf(stream, "%s_%zu", heading, i);
        putc(i + 1 < scorer->width ? ',' : '\n', stream);
    }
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
    if (scorer->format == FORMAT_CSV)
        return true;
    if (scorer->count_unknown && !scorer->output.temporary)
        return (scorer->spool = tmpfile()) || refuse_spool();
    write_npy_header(scorer, scorer->count_unknown ? 0 : n_rows);
    return true;
}

static void write_csv_values(const struct scorer *scorer, size_t count)
{
    /* Not before the first results, so that bad input leaves nothing on standard output. */
    if (scorer->n_scored == 0)
        write_csv_header(scorer);
    for (size_t i = 0; i < count; i++) {
        char text[DECIMAL_PRINT_ROOM + 1];
        char *end = decimal_print(text, scorer->results[i]);
        *end++ = (i + 1) % scorer->width ? ',' : '\n';
        fwrite(text, 1, (size_t)(end - text), scorer->output.stream);
    }
}

bool scorer_add(struct scorer *scorer, const struct rows *rows)
{
    if (scorer->take_rows)
        return scorer->take_rows(scorer, rows);
    fm_status status = predict_in_parallel(scorer->model, rows, scorer->results, scorer->flags,
                                           scorer->scratch, scorer->max_threads);
    if (status != FM_OK) {
        cli_error("cannot predict: %s", fm_status_text(status));
        return false;
    }
    size_t count = rows->count * scorer->width;
    if (scorer->format == FORMAT_CSV)
        write_csv_values(scorer, count);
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

static bool complete_header(const struct scorer *scorer)
{
    if (scorer->spool)
        return copy_spool(scorer);
    if (scorer->format == FORMAT_CSV && scorer->n_scored == 0)
        write_csv_header(scorer);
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
    if (!complete_header(scorer))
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
