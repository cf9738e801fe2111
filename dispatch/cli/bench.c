/* fatmodel bench */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "dispatch/cli/cli.h"
#include "dispatch/cli/host_description.h"
#include "dispatch/cli/perf_map.h"
#include "dispatch/cli/turns.h"
#include "dispatch/cli/workload.h"

enum { OPTION_JSON = CLI_FIRST_OPTION, OPTION_SECONDS, OPTION_PERF_MAP };
#define DEFAULT_SECONDS 0.4
#define MAX_SECONDS 3600

struct request {
    const char *path;
    fm_options options;
    double seconds;
    bool as_json, perf_map;
    char **files;
    size_t n_files;
};

struct trial {
    fm_model *model;
    const struct workload *work;
    const struct run_buffers *buffers; /* all variants share these, and the predictions */
    double *predictions;
};

struct timing {
    const char *variant;
    double whole, single; /* seconds for all rows in one call, and in a call each; or 0 */
};

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static fm_status predict_rows(const struct trial *t, size_t step)
{
    const size_t width = fm_n_features(t->model), scratch_size = fm_scratch_size(t->model);
    const size_t row_bytes = width * fm_dtype_size(t->work->row_type);
    fm_status status = FM_OK;
    for (size_t row = 0; status == FM_OK && row < t->work->batch; row += step)
        status = fm_predict_strided(t->model, (const char *)t->work->rows + row * row_bytes,
                                    t->work->row_type, step, (ptrdiff_t)width, 1, t->predictions, 0,
                                    t->buffers->scratch, scratch_size);
    return status;
}

static fm_status call_whole(const struct trial *t)
{
    if (t->work->rows)
        return predict_rows(t, t->work->batch);
    return fm_run_sized(t->model, t->work->tensors, t->buffers->outputs, t->buffers->sizes,
                        t->buffers->scratch, fm_scratch_size(t->model), NULL);
}

static void time_whole(const void *trial)
{
    call_whole(trial);
}

static void time_singly(const void *trial)
{
    predict_rows(trial, 1);
}

static void measure(const struct trial *trials, size_t count, double seconds,
                    struct timing *timings)
{
    struct contender contenders[2 * FM_MAX_VARIANTS];
    size_t ways = trials->work->rows ? 2 : 1;
    for (size_t i = 0; i < ways * count; i++)
        contenders[i] = (struct contender){.call = i < count ? time_whole : time_singly,
                                           .context = &trials[i % count]};
    take_turns(contenders, ways * count, seconds / (double)ways, now);
    for (size_t i = 0; i < count; i++)
        timings[i] = (struct timing){fm_variant(trials[i].model), contenders[i].best,
                                     ways == 2 ? contenders[count + i].best : 0};
}

static void print_timing(const struct timing *timing, const struct timing *first, int width,
                         const struct workload *work)
{
    double rows = (double)work->batch, speedup = first->whole / timing->whole;
    if (timing == first && work->rows)
        printf("%-*s%16s%10s%16s   (%zu rows, one thread)\n", width, "VARIANT", "NS A ROW",
               "SPEED-UP", "NS FOR ONE ROW", work->batch);
    else if (timing == first)
        printf("%-*s%16s%10s   (batch %zu, one thread)\n", width, "VARIANT", "US A CALL",
               "SPEED-UP", work->batch);
    if (work->rows)
        printf("%-*s%16.1f%9.2fx%16.1f\n", width, timing->variant, timing->whole / rows * 1e9,
               speedup, timing->single / rows * 1e9);
    else
        printf("%-*s%16.3f%9.2fx\n", width, timing->variant, timing->whole * 1e6, speedup);
}

static void print_json(const struct timing *timings, size_t count, const struct workload *work)
{
    struct json json = {0};
    json_open(&json, NULL, '{');
    json_count(&json, "batch", work->batch);
    json_open(&json, "variants", '[');
    for (const struct timing *timing = timings; timing < timings + count; timing++) {
        json_open(&json, NULL, '{');
        json_text(&json, "name", timing->variant);
        json_plain(&json, "ns_per_call", "%.1f", timing->whole * 1e9);
        json_plain(&json, "ns_per_row", "%.2f", timing->whole * 1e9 / (double)work->batch);
        if (work->rows)
            json_plain(&json, "ns_one_row", "%.2f", timing->single * 1e9 / (double)work->batch);
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_close(&json, '}');
}

static int time_trials(const struct request *request, struct trial *trials, size_t count)
{
    const struct workload *work = trials->work;
    struct run_buffers buffers;
    double *predictions = NULL;
    int status = allocate_buffers(trials->model, work->sizes, &buffers) ? CLI_DONE : CLI_FAILED;
    if (status == CLI_DONE && work->rows &&
        !(predictions = calloc(work->batch, fm_n_outputs(trials->model, 0) * sizeof(double))))
        status = cli_fail("out of memory");
    for (size_t i = 0; status == CLI_DONE && i < count; i++) {
        trials[i].buffers = &buffers;
        trials[i].predictions = predictions;
        fm_status first = call_whole(&trials[i]);
        if (first != FM_OK)
            status = cli_fail("%s: %s", request->path, fm_status_text(first));
    }
    if (status == CLI_DONE) {
        struct timing timings[FM_MAX_VARIANTS];
        measure(trials, count, request->seconds, timings);
        if (request->as_json)
            print_json(timings, count, work);
        for (size_t i = 0; !request->as_json && i < count; i++)
            print_timing(&timings[i], timings, cli_variant_width(trials->model), work);
    }
    free(predictions);
    release_buffers(&buffers);
    return status;
}

/* Opens the variants to time, in the archive's order. Close the first *count either way. */
static int open_variants(const struct request *request, const fm_model *archive,
                         struct trial *trials, size_t *count)
{
    struct described_host live = {.origin = HOST_LIVE};
    fm_options options = request->options;
    fm_model *best = NULL;
    int status = host_describe(&live, &options);
    if (status == CLI_DONE) /* reports a fallback or a refusal as any other command does */
        status = cli_open(request->path, &options, &best);
    const char *forced = getenv("FATMODEL_VARIANT");
    bool only_best = request->perf_map || options.variant || (forced && *forced);
    fm_variant_info info = {.size = sizeof info};
    for (size_t i = 0; status == CLI_DONE && fm_explain(archive, &live.host, i, &info) == FM_OK;
         i++) {
        options.variant = info.name;
        if (strcmp(info.name, fm_variant(best)) == 0)
            break;
        if (info.fit == FM_FITS && !only_best)
            status = cli_open(request->path, &options, &trials[(*count)++].model);
    }
    trials[(*count)++].model = best;
    return status;
}

static int time_variants(const struct request *request, const fm_model *archive,
                         const struct workload *work)
{
    struct trial trials[FM_MAX_VARIANTS] = {0};
    size_t count = 0;
    int status = open_variants(request, archive, trials, &count);
    for (size_t i = 0; i < count; i++)
        trials[i].work = work;
    if (status == CLI_DONE && request->perf_map && !write_perf_map(trials->model))
        status = CLI_FAILED;
    if (status == CLI_DONE)
        status = time_trials(request, trials, count);
    for (size_t i = 0; i < count; i++)
        fm_close(trials[i].model);
    return status;
}

static int parse_arguments(int argc, char **argv, struct request *request)
{
    static const struct option names[] = {
        {"json", no_argument, NULL, OPTION_JSON},
        {"seconds", required_argument, NULL, OPTION_SECONDS},
        {"perf-map", no_argument, NULL, OPTION_PERF_MAP},
        CLI_OPEN_OPTIONS,
        {0},
    };
    for (int option; (option = cli_next_option(&bench_command, argc, argv, "", names,
                                               &request->options)) != -1;) {
        char *end = NULL;
        if (option == '?')
            return CLI_USAGE;
        request->as_json |= option == OPTION_JSON;
        request->perf_map |= option == OPTION_PERF_MAP;
        if (option != OPTION_SECONDS)
            continue;
        request->seconds = strtod(optarg, &end);
        if (*end || !(request->seconds > 0 && request->seconds <= MAX_SECONDS))
            return cli_usage(&bench_command,
                             "--seconds takes a number above 0 and up to %d, not '%s'", MAX_SECONDS,
                             optarg);
    }
    if (optind == argc)
        return cli_usage(&bench_command, "bench takes an archive");
    request->path = argv[optind];
    request->files = argv + optind + 1;
    request->n_files = (size_t)(argc - optind - 1);
    return CLI_DONE;
}

static int run_bench(int argc, char **argv)
{
    struct request request = {.options = {.size = sizeof request.options},
                              .seconds = DEFAULT_SECONDS};
    struct workload work = {0};
    fm_model *archive = NULL;
    int status = parse_arguments(argc, argv, &request);
    if (status == CLI_DONE)
        status = cli_inspect_to_run(request.path, &request.options, &archive);
    if (status == CLI_DONE)
        status = workload_load(&work, archive, request.files, request.n_files);
    if (status == CLI_DONE)
        status = time_variants(&request, archive, &work);
    workload_release(&work);
    fm_close(archive);
    return status;
}

const struct command bench_command = {
    .name = "bench",
    .summary = "time each variant that this host can run",
    .arguments = "ARCHIVE [ROWS.npy|csv | INPUT.npy...] [OPTION]...",
    .help =
        "Times the variants in short turns on one thread, and prints each one's best sample. A\n"
        "forest takes one file of rows, and is timed on all of them at once and one at a time.\n"
        "Without INPUT it uses the inputs stored at pack time, which are awkward rather than\n"
        "typical.\n"
        "\n"
        "  --seconds S      time each variant for this long; 0.4 by default\n"
        "  --json           print JSON\n"
        "  --perf-map       time only the chosen variant, and name its functions for "
        "perf\n" CLI_OPEN_HELP,
    .run = run_bench,
};
