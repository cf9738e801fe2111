/* fatmodel select */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dispatch/cli/cli.h"
#include "dispatch/cli/host_description.h"

enum { OPTION_HOST = CLI_FIRST_OPTION, OPTION_CPU, OPTION_OS, OPTION_EXPLAIN, OPTION_JSON };

struct choice {
    struct described_host described;
    uint64_t fingerprint;
    const char *variant; /* NULL if none fits */
    size_t position;
};

struct request {
    const char *path, *os;
    fm_options options;
    bool explain, as_json;
    size_t n_choices;
    struct choice *choices;
    fm_model *model;
};

static fm_variant_info explain(const struct request *request, const struct choice *choice,
                               size_t variant)
{
    fm_variant_info info = {.size = sizeof info};
    fm_explain(request->model, &choice->described.host, variant, &info);
    return info;
}

static const char *skip_reason(fm_fit fit)
{
    if (fit == FM_FIT_UNKNOWN_NEED)
        return "needs a feature that only a newer loader can check";
    if (fit == FM_FIT_LINUX_ONLY)
        return "runs on Linux only";
    return fit == FM_FIT_DAMAGED ? "is damaged or missing" : NULL;
}

static int check_fallback(const struct request *request, const struct choice *choice)
{
    for (size_t i = fm_n_variants(request->model) - 1; i > choice->position; i--) {
        fm_variant_info info = explain(request, choice, i);
        if (!skip_reason(info.fit))
            continue;
        if (request->options.strict)
            return cli_fail("%s: %s %s", request->path, info.name, skip_reason(info.fit));
        cli_warn("%s: %s %s; %s falls back to %s", request->path, info.name, skip_reason(info.fit),
                 choice->described.name, choice->variant);
    }
    return CLI_DONE;
}

static int choose(const struct request *request, struct choice *choice)
{
    const char *forced = request->options.variant;
    fm_error error = {.size = sizeof error};
    choice->fingerprint = fm_host_fingerprint(&choice->described.host);
    if (fm_select(request->model, &choice->described.host, forced, &choice->position, &error) !=
        FM_OK) {
        cli_error("%s: %s",
                  choice->described.origin == HOST_LIVE ? request->path : choice->described.name,
                  error.message);
        return error.status == FM_ERR_DAMAGED ? CLI_FAILED : CLI_NO_VARIANT;
    }
    choice->variant = explain(request, choice, choice->position).name;
    return forced ? CLI_DONE : check_fallback(request, choice);
}

static void print_explanation(const struct request *request, const struct choice *choice)
{
    for (size_t i = fm_n_variants(request->model); i-- > 0;) {
        fm_variant_info info = explain(request, choice, i);
        printf("  %-*s", cli_variant_width(request->model), info.name);
        if (info.fit == FM_FITS) {
            printf("%s", choice->variant && i == choice->position ? "chosen" : "fits");
        } else if (info.fit == FM_FIT_OTHER_ARCH) {
            printf("is for %s", fm_arch_name(info.arch));
        } else if (info.fit == FM_FIT_LACKS_FEATURES) {
            printf("lacks ");
            print_features(info.lacks, choice->described.linux_names, ", ");
        } else {
            printf("%s", skip_reason(info.fit));
        }
        putchar('\n');
    }
}

static bool starts_group(const struct request *request, size_t choice)
{
    for (size_t i = 0; i < choice; i++)
        if (request->choices[i].fingerprint == request->choices[choice].fingerprint)
            return false;
    return true;
}

static void print_table(const struct request *request)
{
    int width = cli_variant_width(request->model);
    printf("%-18s%-*s%s\n", "FINGERPRINT", width, "VARIANT", "HOSTS");
    for (size_t i = 0; i < request->n_choices; i++) {
        const struct choice *first = &request->choices[i];
        if (!starts_group(request, i))
            continue;
        printf("%016" PRIx64 "  %-*s", first->fingerprint, width,
               first->variant ? first->variant : "none");
        for (size_t j = i; j < request->n_choices; j++)
            if (request->choices[j].fingerprint == first->fingerprint)
                printf("%s%s", j == i ? "" : ", ", request->choices[j].described.name);
        putchar('\n');
    }
    /* Hosts of one group may lack different things: one AVX-512 itself, another only its state. */
    for (size_t i = 0; request->explain && i < request->n_choices; i++) {
        printf("\n%s\n", request->choices[i].described.name);
        print_explanation(request, &request->choices[i]);
    }
}

static void print_single(const struct request *request)
{
    if (request->choices->variant)
        puts(request->choices->variant);
    if (request->explain)
        print_explanation(request, request->choices);
}

static void print_json_choice(struct json *json, const struct request *request,
                              const struct choice *choice)
{
    static const char *const fits[] = {"fits",         "other-arch", "lacks-features",
                                       "unknown-need", "damaged",    "linux-only"};
    json_open(json, NULL, '{');
    json_text(json, "host", choice->described.name);
    json_hash(json, "fingerprint", choice->fingerprint);
    json_text(json, "arch", fm_arch_name(choice->described.host.arch));
    json_text(json, "variant", choice->variant);
    if (request->explain) {
        json_open(json, "variants", '[');
        for (size_t i = fm_n_variants(request->model); i-- > 0;) {
            fm_variant_info info = explain(request, choice, i);
            json_open(json, NULL, '{');
            json_text(json, "name", info.name);
            json_text(json, "fit", fits[info.fit]);
            json_features(json, "lacks", info.fit == FM_FIT_LACKS_FEATURES ? info.lacks : 0);
            json_close(json, '}');
        }
        json_close(json, ']');
    }
    json_close(json, '}');
}

static void print_json(const struct request *request)
{
    struct json json = {0};
    json_open(&json, NULL, '{');
    json_text(&json, "archive", request->path);
    json_open(&json, "hosts", '[');
    for (size_t i = 0; i < request->n_choices; i++)
        print_json_choice(&json, request, &request->choices[i]);
    json_close(&json, ']');
    json_close(&json, '}');
}

static void add_host(struct request *request, enum host_origin origin, const char *name)
{
    request->choices[request->n_choices++].described =
        (struct described_host){.origin = origin, .name = name};
}

static int parse_arguments(int argc, char **argv, struct request *request)
{
    static const struct option names[] = {
        {"host", required_argument, NULL, OPTION_HOST},
        {"cpu", required_argument, NULL, OPTION_CPU},
        {"os", required_argument, NULL, OPTION_OS},
        {"explain", no_argument, NULL, OPTION_EXPLAIN},
        {"json", no_argument, NULL, OPTION_JSON},
        {"variant", required_argument, NULL, CLI_VARIANT},
        {"disable", required_argument, NULL, CLI_DISABLE},
        {"strict", no_argument, NULL, CLI_STRICT},
        {0},
    };
    bool has_files = false;
    for (int option; (option = cli_next_option(&select_command, argc, argv, "", names,
                                               &request->options)) != -1;) {
        if (option == '?')
            return CLI_USAGE;
        if (option == OPTION_HOST)
            add_host(request, HOST_FILE, optarg);
        for (char *names_left = option == OPTION_CPU ? optarg : NULL; names_left;)
            add_host(request, HOST_CPU_NAME, strsep(&names_left, ","));
        request->os = option == OPTION_OS ? optarg : request->os;
        has_files |= option == OPTION_HOST;
        request->explain |= option == OPTION_EXPLAIN;
        request->as_json |= option == OPTION_JSON;
    }
    if (optind == argc || (optind + 1 < argc && !has_files))
        return cli_usage(&select_command, "select takes one archive");
    request->path = argv[optind];
    for (int i = optind + 1; i < argc; i++) /* the shell expanded a pattern after --host */
        add_host(request, HOST_FILE, argv[i]);
    if (request->n_choices == 0)
        add_host(request, HOST_LIVE, "this host");
    if (!request->options.variant || !*request->options.variant)
        request->options.variant = getenv("FATMODEL_VARIANT");
    if (request->options.variant && !*request->options.variant)
        request->options.variant = NULL;
    return CLI_DONE;
}

/* With damaged data no host would run anything. */
static int check_data(const struct request *request)
{
    fm_member_info member = {.size = sizeof member};
    fm_error error = {.size = sizeof error};
    for (size_t i = 0; fm_member(request->model, i, &member) == FM_OK; i++)
        if (member.kind == FM_MEMBER_DATA && fm_check_member(request->model, i, &error) != FM_OK)
            return cli_fail("%s: %s", request->path, error.message);
    return CLI_DONE;
}

static int answer(struct request *request)
{
    int status = cli_inspect(request->path, &request->model);
    if (status == CLI_DONE)
        status = check_data(request);
    for (size_t i = 0; status == CLI_DONE && i < request->n_choices; i++) {
        request->choices[i].described.os = request->os;
        status = host_describe(&request->choices[i].described, &request->options);
    }
    if (status != CLI_DONE)
        return status;
    for (size_t i = 0; i < request->n_choices; i++) {
        int own = choose(request, &request->choices[i]);
        status = own > status ? own : status;
    }
    (request->as_json ? print_json : request->n_choices > 1 ? print_table : print_single)(request);
    return status;
}

static size_t most_hosts(int argc, char **argv)
{
    size_t count = (size_t)argc;
    for (int i = 0; i < argc; i++)
        for (const char *at = argv[i]; *at; at++)
            count += *at == ',';
    return count;
}

static int run_select(int argc, char **argv)
{
    struct request request = {.options = {.size = sizeof request.options},
                              .choices = calloc(most_hosts(argc, argv), sizeof *request.choices)};
    int status =
        request.choices ? parse_arguments(argc, argv, &request) : cli_fail("out of memory");
    if (status == CLI_DONE)
        status = answer(&request);
    fm_close(request.model);
    free(request.choices);
    return status;
}

const struct command select_command = {
    .name = "select",
    .summary = "say which variant a host would run, and why",
    .arguments = "ARCHIVE [--host FILE...]... [--cpu NAME]... [OPTION]...",
    .help =
        "Prints the variant that the loader would choose, without running it. Several hosts give\n"
        "a table, grouped by fingerprint. Exits with 3 if any host has no variant.\n"
        "\n"
        "  --host FILE...   ask about other hosts, from their `fatmodel host --json`, their\n"
        "                   /proc/cpuinfo or a CPUID dump; - is standard input\n"
        "  --cpu NAME       ask about processors, such as haswell or znver3,graviton2\n"
        "  --os NAME        take the hosts' system for linux, windows or macos\n"
        "  --explain        name what each rejected variant lacks\n"
        "  --json           print JSON\n"
        "  --variant NAME   ask whether the hosts can run this variant\n"
        "  --disable A,B    hide these processor features\n"
        "  --strict         fail rather than fall back from a damaged variant\n",
    .run = run_select,
};
