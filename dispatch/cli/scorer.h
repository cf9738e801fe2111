/* Scores blocks of rows as they are read and writes the results. Failures are reported. */
#ifndef DISPATCH_CLI_SCORER_H
#define DISPATCH_CLI_SCORER_H

#include "dispatch/cli/classes.h"
#include "dispatch/cli/csv_writer.h"
#include "dispatch/cli/kept_cells.h"
#include "dispatch/cli/margins.h"
#include "dispatch/support/output_file.h"
#include "dispatch/support/parallel.h"

enum result_format { FORMAT_CSV, FORMAT_NPY };

#define UNKNOWN_ROW_COUNT SIZE_MAX

/* Set the members above the gap and zero the rest. */
struct scorer {
    const fm_model *model;
    unsigned flags;
    struct margins margins;
    bool gives_classes;     /* in place of the predictions that they are chosen by */
    bool exact_text;        /* also where a spreadsheet would take it for a formula */
    struct kept_cells kept; /* the reader adds the header, and then each row before scorer_add */
    size_t max_threads;
    enum result_format format;
    const char *output_path;
    /* If set, this gets the rows instead, and nothing is scored or written. */
    bool (*take_rows)(const struct scorer *scorer, const struct rows *rows);
    void *context;

    size_t block_rows; /* the most that scorer_add takes */
    size_t width, n_scored;
    bool count_unknown;
    double *results;
    size_t *chosen; /* each row's class */
    struct class_elements classes;
    void *scratch;
    struct output_file output;
    fm_error output_error;
    struct csv_writer csv;
    FILE *spool; /* holds .npy values for a pipe until their count is known */
};

/* n_rows may be UNKNOWN_ROW_COUNT. */
bool scorer_start(struct scorer *scorer, size_t n_rows);
bool scorer_add(struct scorer *scorer, const struct rows *rows);
bool scorer_finish(struct scorer *scorer);
/* Always call this last. Without scorer_finish, an existing output file stays as it was. */
void scorer_release(struct scorer *scorer);

#endif
