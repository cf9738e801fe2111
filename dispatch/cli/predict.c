#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "dispatch/cli/cli.h"
#include "dispatch/cli/csv_rows.h"
#include "dispatch/cli/npy_rows.h"
#include "dispatch/support/npy.h"
#include "fatmodel_rows.h"

enum {
    OPTION_RAW = CLI_FIRST_OPTION,
    OPTION_LEAF,
    OPTION_CONTRIBUTIONS,
    OPTION_BASE_MARGIN,
    OPTION_CLASS,
    OPTION_EXACT_TEXT,
    OPTION_THREADS,
    OPTION_FORMAT,
    OPTION_HEADER,
    OPTION_NO_HEADER,
    OPTION_SKIP_EMPTY,
    OPTION_KEEP,
};

struct request {
    const char *archive, *rows;
    const char *format; /* NULL: told from the output's name */
    fm_options open;
    struct csv_options csv;
    struct scorer scorer;
};

static int parse_threads(const char *text, size_t *threads)
{
    char *end = NULL;
    long count = strtol(text, &end, 10);
    if (*end || count < 1 || count > PARALLEL_MAX_THREADS)
        return cli_usage(&predict_command, "--threads takes a number from 1 to %d, not '%s'",
                         PARALLEL_MAX_THREADS, text);
    *threads = (size_t)count;
    return CLI_DONE;
}

static int take_kept(const char *name, struct csv_options *csv)
{
    for (size_t i = 0; i < csv->n_kept; i++)
        if (strcmp(csv->kept[i], name) == 0)
            return CLI_DONE;
    const char **kept = (const char **)realloc((void *)csv->kept, (csv->n_kept + 1) * sizeof *kept);
    if (!kept)
        return cli_fail("out of memory");
    kept[csv->n_kept++] = name;
    csv->kept = kept;
    return CLI_DONE;
}

static int take_option(int option, struct request *request)
{
    switch (option) {
    case 'o':
        request->scorer.output_path = optarg;
        return CLI_DONE;
    case OPTION_RAW:
    case OPTION_LEAF:
        request->scorer.flags |= option == OPTION_RAW ? FM_PREDICT_RAW : FM_PREDICT_LEAF;
        return CLI_DONE;
    case OPTION_CONTRIBUTIONS:
        request->scorer.flags |= FM_PREDICT_CONTRIBUTIONS;
        return CLI_DONE;
    case OPTION_BASE_MARGIN:
        request->scorer.margins.path = optarg;
        return CLI_DONE;
    case OPTION_CLASS:
        request->scorer.gives_classes = true;
        return CLI_DONE;
    case OPTION_EXACT_TEXT:
        request->scorer.exact_text = true;
        return CLI_DONE;
    case OPTION_THREADS:
        return parse_threads(optarg, &request->scorer.max_threads);
    case OPTION_FORMAT:
        request->format = optarg;
        if (strcasecmp(optarg, "npy") != 0 && strcasecmp(optarg, "csv") != 0)
            return cli_usage(&predict_command, "--format takes npy or csv, not '%s'", optarg);
        return CLI_DONE;
    case OPTION_HEADER:
    case OPTION_NO_HEADER:
        request->csv.header = option == OPTION_HEADER ? HEADER_PRESENT : HEADER_ABSENT;
        return CLI_DONE;
    case OPTION_KEEP:
        return take_kept(optarg, &request->csv);
    case OPTION_SKIP_EMPTY:
        request->csv.skip_empty_rows = true;
        return CLI_DONE;
    default:
        return CLI_USAGE;
    }
}

static int check_one_result(const struct scorer *scorer)
{
    if (scorer->flags & FM_PREDICT_CONTRIBUTIONS &&
        (scorer->flags != FM_PREDICT_CONTRIBUTIONS || scorer->gives_classes))
        return cli_usage(&predict_command, "--contributions excludes --raw, --leaf and --class");
    if (scorer->flags == (FM_PREDICT_RAW | FM_PREDICT_LEAF))
        return cli_usage(&predict_command, "--raw and --leaf exclude each other");
    if (scorer->flags && scorer->gives_classes)
        return cli_usage(&predict_command, "--class excludes --raw and --leaf");
    return CLI_DONE;
}

static const struct option option_names[] = {
    {"output", required_argument, NULL, 'o'},
    {"raw", no_argument, NULL, OPTION_RAW},
    {"leaf", no_argument, NULL, OPTION_LEAF},
    {"contributions", no_argument, NULL, OPTION_CONTRIBUTIONS},
    {"base-margin", required_argument, NULL, OPTION_BASE_MARGIN},
    {"class", no_argument, NULL, OPTION_CLASS},
    {"exact-text", no_argument, NULL, OPTION_EXACT_TEXT},
    {"threads", required_argument, NULL, OPTION_THREADS},
    {"format", required_argument, NULL, OPTION_FORMAT},
    {"header", no_argument, NULL, OPTION_HEADER},
    {"no-header", no_argument, NULL, OPTION_NO_HEADER},
    {"skip-empty-rows", no_argument, NULL, OPTION_SKIP_EMPTY},
    {"keep", required_argument, NULL, OPTION_KEEP},
    CLI_OPEN_OPTIONS,
    {0},
};

static int parse_arguments(int argc, char **argv, struct request *request)
{
    int option = 0;
    while ((option = cli_next_option(&predict_command, argc, argv, "o:", option_names,
                                     &request->open)) != -1)
        if (take_option(option, request) != CLI_DONE)
            return CLI_USAGE;
    if (check_one_result(&request->scorer) != CLI_DONE)
        return CLI_USAGE;
    if (request->csv.n_kept && request->csv.header == HEADER_ABSENT)
        return cli_usage(&predict_command, "--keep names a heading, so it excludes --no-header");
    if (argc - optind != 2)
        return cli_usage(&predict_command,
                         "predict takes an archive and a file of rows (- for standard input)");
    request->archive = argv[optind];
    request->rows = argv[optind + 1];
    const char *output = request->scorer.output_path, *margins = request->scorer.margins.path;
    bool rows_are_named = strcmp(request->rows, "-") != 0;
    if (output && (output_would_replace(output, request->archive) ||
                   (margins && output_would_replace(output, margins)) ||
                   (rows_are_named && output_would_replace(output, request->rows))))
        return cli_fail("%s is an input, and -o would replace it", output);
    return CLI_DONE;
}

static bool has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot + 1, extension) == 0;
}

static enum result_format choose_format(const struct request *request, enum result_format of_rows)
{
    const char *path = request->scorer.output_path;
    if (request->format)
        return strcasecmp(request->format, "npy") == 0 ? FORMAT_NPY : FORMAT_CSV;
    if (!path || strcmp(path, "-") == 0 || has_extension(path, "csv") || has_extension(path, "txt"))
        return FORMAT_CSV;
    return has_extension(path, "npy") ? FORMAT_NPY : of_rows;
}

static int check_offer(const struct request *request)
{
    const struct scorer *scorer = &request->scorer;
    if (fm_n_features(scorer->model) == 0)
        return cli_fail("%s: the model does not take one table of rows; use `fatmodel run`",
                        request->archive);
    if (scorer->flags & FM_PREDICT_CONTRIBUTIONS && !fm_n_outputs(scorer->model, scorer->flags))
        return cli_fail("%s: the archive has no contributions; if the model is a forest, pack it "
                        "again with --contributions",
                        request->archive);
    if (fm_n_outputs(scorer->model, scorer->flags) == 0)
        return cli_fail("%s: the model has no %s", request->archive,
                        scorer->flags & FM_PREDICT_LEAF ? "leaf indices (--leaf)"
                                                        : "raw scores (--raw)");
    fm_error error = {.size = sizeof error};
    if (scorer->gives_classes && fm_choose_classes(scorer->model, NULL, 0, NULL, &error) != FM_OK)
        return cli_fail("%s: %s (--class)", request->archive, error.message);
    return CLI_DONE;
}

static bool score_stream(FILE *file, const char *name, struct request *request)
{
    int first_byte = ungetc(getc(file), file);
    if (ferror(file)) {
        cli_error("%s: %s", name, strerror(errno));
        return false;
    }
    bool is_npy =
        first_byte == NPY_FIRST_BYTE || has_extension(name, "npy") || has_extension(name, "npz");
    request->scorer.format = choose_format(request, is_npy ? FORMAT_NPY : FORMAT_CSV);
    if (request->csv.n_kept && (is_npy || request->scorer.format == FORMAT_NPY)) {
        cli_error("--keep needs CSV for both rows and results, as .npy has no headings or text");
        return false;
    }
    request->scorer.kept = (struct kept_cells){.n_columns = request->csv.n_kept};
    if (is_npy)
        return score_npy_rows(file, name, &request->scorer);
    return score_csv_rows(file, name, &request->csv, &request->scorer);
}

static int score_file(struct request *request)
{
    bool is_stdin = strcmp(request->rows, "-") == 0;
    FILE *file = is_stdin ? stdin : fopen(request->rows, "rb");
    if (!file)
        return cli_fail("%s: %s", request->rows, strerror(errno));
    bool done = score_stream(file, is_stdin ? "standard input" : request->rows, request) &&
                scorer_finish(&request->scorer);
    scorer_release(&request->scorer);
    if (!is_stdin)
        fclose(file);
    return done ? CLI_DONE : CLI_FAILED;
}

static int predict(int argc, char **argv)
{
    struct request request = {.open = {.size = sizeof request.open}};
    fm_model *model = NULL;
    int status = parse_arguments(argc, argv, &request);
    if (status == CLI_DONE)
        status = cli_open(request.archive, &request.open, &model);
    request.scorer.model = model;
    if (status == CLI_DONE)
        status = check_offer(&request);
    if (status == CLI_DONE)
        status = margins_read(&request.scorer.margins, model) ? score_file(&request) : CLI_FAILED;
    free(request.scorer.margins.values);
    free((void *)request.csv.kept);
    fm_close(model);
    return status;
}

const struct command predict_command = {
    .name = "predict",
    .summary = "score the rows of a .npy or CSV file",
    .arguments = "ARCHIVE ROWS.npy|csv [-o OUT.npy|csv] [OPTION]...",
    .help =
        "Scores each row. ROWS may be - for standard input. Without -o, the results go to\n"
        "standard output as CSV. After an error, an existing OUT is as it was.\n"
        "\n"
        "  -o, --output OUT write the results here\n"
        "  --format FORMAT  npy or csv; by default from OUT's name, or else as ROWS\n"
        "  --keep COLUMN    copy this CSV column, such as an id, to the results; may be repeated\n"
        "  --raw            scores before the objective's transform\n"
        "  --leaf           each tree's leaf, numbered as the training library does\n"
        "  --contributions  each feature's SHAP contribution to the raw score, and the bias\n"
        "  --base-margin OFFSETS.npy\n"
        "                   for a boosted forest: an offset for each raw score of each row\n"
        "  --class          a classifier's label for each row\n"
        "  --exact-text     write a label such as =A1 to CSV without a ' in front\n"
        "  --threads N      use at most N threads; by default one for each processor\n"
        "  --header, --no-header\n"
        "                   say whether the CSV has a header, where that is ambiguous\n"
        "  --skip-empty-rows\n"
        "                   leave out CSV rows whose cells are all empty\n" CLI_OPEN_HELP,
    .run = predict,
};
