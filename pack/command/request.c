#include "pack/command/request.h"

#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "dispatch/support/output_file.h"
#include "pack/command/provenance.h"

// clang-format off
enum {
    DIM = 256, ITERATIONS, SIGNATURE, OBJECT, RELAXED, PRINT_IR, CONTRIBUTIONS, TOLERANCE,
    VARIANTS, NO_BASELINE, CHECK, RTOL, ATOL, STAMP, META,
    EXAMPLE_ROWS, EXAMPLE_TYPES,
    TARGET, CPU, FEATURES, NAME, LIST_TARGETS,
};

#define COMMON_OPTIONS \
    {"help", no_argument, NULL, 'h'}, \
    {"output", required_argument, NULL, 'o'}, \
    {"dim", required_argument, NULL, DIM}, \
    {"iterations", required_argument, NULL, ITERATIONS}, \
    {"signature", required_argument, NULL, SIGNATURE}, \
    {"object", required_argument, NULL, OBJECT}, /* for the Python package */ \
    {"example-rows", required_argument, NULL, EXAMPLE_ROWS}, \
    {"contributions", no_argument, NULL, CONTRIBUTIONS}, \
    {"tolerance", required_argument, NULL, TOLERANCE}, \
    {"relaxed", no_argument, NULL, RELAXED}, \
    {"print-ir", no_argument, NULL, PRINT_IR}
// clang-format on

static const struct option pack_options[] = {
    COMMON_OPTIONS,
    {"variants", required_argument, NULL, VARIANTS},
    {"no-baseline", no_argument, NULL, NO_BASELINE}, /* saves time in test harnesses */
    {"check", required_argument, NULL, CHECK},
    {"rtol", required_argument, NULL, RTOL},
    {"atol", required_argument, NULL, ATOL},
    {"example-types", required_argument, NULL, EXAMPLE_TYPES}, /* for the Python package */
    {"stamp", required_argument, NULL, STAMP},
    {"meta", required_argument, NULL, META},
    {0},
};

static const struct option export_options[] = {
    COMMON_OPTIONS,
    {"target", required_argument, NULL, TARGET},
    {"cpu", required_argument, NULL, CPU},
    {"features", required_argument, NULL, FEATURES},
    {"name", required_argument, NULL, NAME},
    {"list-targets", no_argument, NULL, LIST_TARGETS},
    {0},
};

bool parse_count(const char *text, int64_t least, int64_t *count)
{
    char *end;
    errno = 0;
    *count = strtoll(text, &end, 10);
    return end != text && !*end && !errno && *count >= least;
}

static bool parse_bounds(char *text, struct dim_option *dim)
{
    char *dots = strstr(text, "..");
    if (!dots)
        return parse_count(text, 0, &dim->least) && parse_count(text, 0, &dim->most);
    *dots = '\0';
    bool good = parse_count(text, 0, &dim->least) && parse_count(dots + 2, dim->least, &dim->most);
    *dots = '.';
    return good && dim->most <= INT32_MAX;
}

static bool parse_dim(char *text, struct dim_option *dims, struct source *source)
{
    struct dim_option dim = {.name = text};
    char *equals = strrchr(text, '=');
    if (!equals || equals == text || !parse_bounds(equals + 1, &dim))
        return fail(source->error,
                    "--dim takes NAME=N with a whole number N, or NAME=MIN..MAX with 0 <= MIN <= "
                    "MAX < 2^31, not '%s'",
                    text);
    *equals = '\0';
    for (size_t i = 0; i < source->n_dims; i++)
        if (!strcmp(dims[i].name, dim.name))
            return (dims[i].least == dim.least && dims[i].most == dim.most) ||
                   fail(source->error, "--dim gives two sizes for '%s'", dim.name);
    dims[source->n_dims++] = dim;
    return true;
}

static bool parse_iterations(const char *text, struct source *source)
{
    source->iterations = strcasecmp(text, "best") ? ITERATIONS_ALL : ITERATIONS_BEST;
    return !strcasecmp(text, "best") || !strcasecmp(text, "all") ||
           parse_count(text, 1, &source->iterations) ||
           fail(source->error, "--iterations takes a number from 1, all or best, not '%s'", text);
}

static bool parse_tolerance(const char *text, double *tolerance, struct error *error)
{
    char *end;
    *tolerance = strtod(text, &end);
    return (end != text && !*end && isfinite(*tolerance) && *tolerance >= 0) ||
           fail(error, "a tolerance is a number from 0, such as 1e-5, not '%s'", text);
}

static bool unknown_variant(const char *name, struct error *error)
{
    error_set(error, "%s", variant_at(variant_count() - 1)->target.name);
    for (size_t row = variant_count() - 1; row-- > 0;)
        error_prefix(error, "%s, ", variant_at(row)->target.name);
    return fail_in(error, "unknown variant '%s'; the variants are ", name);
}

static bool parse_variants(char *text, variant_set *set, struct error *error)
{
    char *rest, *name = strtok_r(text, ", ", &rest);
    if (!name)
        return unknown_variant("", error);
    for (; name; name = strtok_r(NULL, ", ", &rest)) {
        const struct variant *variant = variant_find(name);
        if (!variant)
            return unknown_variant(name, error);
        *set |= 1U << (variant - variant_at(0));
    }
    return true;
}

static const char **text_of(int option, struct request *request)
{
    switch (option) {
    case 'o':
        return &request->output;
    case SIGNATURE:
        return &request->source.signature_path;
    case OBJECT:
        return &request->source.object_path;
    case EXAMPLE_ROWS:
        return &request->source.example_rows;
    case EXAMPLE_TYPES:
        return &request->source.example_types;
    case CHECK:
        return &request->checks[request->n_checks++];
    case TARGET:
        return &request->target;
    case CPU:
        return &request->cpu;
    case FEATURES:
        return &request->features;
    default:
        return &request->name;
    }
}

static bool take_option(int option, struct dim_option *dims, struct request *request)
{
    struct source *source = &request->source;
    switch (option) {
    case 'h':
        return request->wants_help = true;
    case LIST_TARGETS:
        return request->lists_targets = true;
    case RELAXED:
        return request->build.relaxed = true;
    case CONTRIBUTIONS:
        return request->build.contributions = source->needs_covers = true;
    case TOLERANCE:
        request->build.has_tolerance = true;
        return parse_tolerance(optarg, &request->build.tolerance, source->error);
    case NO_BASELINE:
        return request->no_baseline = true;
    case PRINT_IR:
        source->print_ir = stdout;
        return true;
    case DIM:
        return parse_dim(optarg, dims, source);
    case ITERATIONS:
        return parse_iterations(optarg, source);
    case VARIANTS:
        return parse_variants(optarg, &request->variants, source->error);
    case STAMP:
        request->stamp = optarg;
        return *optarg || fail(source->error, "--stamp takes text that is not empty");
    case META:
        return parse_meta(optarg, request);
    case RTOL:
    case ATOL:
        return parse_tolerance(optarg, option == RTOL ? &request->rtol : &request->atol,
                               source->error);
    default:
        *text_of(option, request) = optarg;
        return true;
    }
}

/* Paths stay out, and the order of different options too, so that they change no archive. */
static bool note_setting(const struct option *option, struct request *request)
{
    const int id = option->val;
    if (id == OBJECT || id == EXAMPLE_TYPES || id == PRINT_IR || id == STAMP || id == META ||
        id == VARIANTS || id == SIGNATURE)
        return true;
    const char *value = id == CHECK || id == EXAMPLE_ROWS ? "..." : optarg;
    if (value && !(value = arena_string(request->source.arena, value, strlen(value))))
        return fail_memory(request->source.error);
    size_t at = request->n_settings++;
    for (; at > 0 && strcmp(request->settings[at - 1].name, option->name) > 0; at--)
        request->settings[at] = request->settings[at - 1];
    request->settings[at] = (struct setting){option->name, value};
    return true;
}

static bool check_complete(int n_models, const struct request *request)
{
    struct error *error = request->source.error;
    if (n_models != 1)
        return fail(error, "give one model file, not %d", n_models);
    if (!request->output || !*request->output)
        return fail(error, "say where to write with -o");
    if (request->is_export && output_is_stdout(request->output))
        return fail(error, "export writes two files, so -o takes a folder, not standard output");
    if (request->source.print_ir && output_is_stdout(request->output))
        return fail(error, "--print-ir and -o %s would both write to standard output",
                    request->output);
    if (request->is_export && !request->target)
        return fail(error, "give a --target; --list-targets prints them");
    if (request->is_export && !request->name)
        return fail(error, "give the model a --name");
    return true;
}

bool parse_request(int argc, char **argv, struct request *request)
{
    struct source *source = &request->source;
    struct dim_option *dims = arena_array(source->arena, (size_t)argc, sizeof *dims);
    source->dims = dims;
    request->checks = arena_array(source->arena, (size_t)argc, sizeof *request->checks);
    request->settings = arena_array(source->arena, (size_t)argc, sizeof *request->settings);
    request->user_metadata.arena = source->arena;
    if (!dims || !request->checks || !request->settings)
        return fail_memory(source->error);
    request->rtol = 1e-4;
    request->atol = -1;
    const struct option *options = request->is_export ? export_options : pack_options;
    for (int option, row = 0; (option = getopt_long(argc, argv, ":ho:", options, &row)) != -1;) {
        if (option == ':')
            return fail(source->error, "%s needs a value", argv[optind - 1]);
        if (option == '?' && optopt && optopt < DIM)
            return fail(source->error, "unknown option -%c", optopt);
        if (option == '?')
            return fail(source->error, "unknown option %s", argv[optind - 1]);
        if ((option >= DIM && !note_setting(&options[row], request)) ||
            !take_option(option, dims, request))
            return false;
    }
    if (request->stamp && !add_user_entry("stamp", request->stamp, request))
        return false;
    source->path = argv[optind];
    return request->wants_help || request->lists_targets || check_complete(argc - optind, request);
}
