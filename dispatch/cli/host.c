/* fatmodel host */
#include <inttypes.h>
#include <stdio.h>

#ifndef CLI_MINIMAL
#include <cpuinfo.h>
#include <unistd.h>
#endif

#include "dispatch/cli/cli.h"
#include "dispatch/cli/host_description.h"
#include "variants/table.h"

enum {
    OPTION_HOST = CLI_FIRST_OPTION,
    OPTION_CPU,
    OPTION_OS,
    OPTION_JSON,
    OPTION_LIST,
    N_CACHES = 4
};

static const char *const cache_names[N_CACHES] = {"l1i", "l1d", "l2", "l3"};

/* For people only: selection uses none of this. */
struct processor {
    const char *name;
    uint32_t cores, threads;
    uint32_t cache_bytes[N_CACHES];
};

static bool describe_processor(struct processor *processor)
{
#ifdef CLI_MINIMAL
    (void)processor;
    return false;
#else
    /* Without these, cpuinfo prints errors of its own, and some versions abort. */
    if (access("/sys/devices/system/cpu/possible", R_OK) != 0 ||
        access("/sys/devices/system/cpu/present", R_OK) != 0 ||
        access("/proc/cpuinfo", R_OK) != 0 || !cpuinfo_initialize())
        return false;
    const struct cpuinfo_cache *caches[N_CACHES] = {
        cpuinfo_get_l1i_cache(0), cpuinfo_get_l1d_cache(0), cpuinfo_get_l2_cache(0),
        cpuinfo_get_l3_cache(0)};
    processor->name = cpuinfo_get_package(0)->name;
    processor->cores = cpuinfo_get_cores_count();
    processor->threads = cpuinfo_get_processors_count();
    for (size_t i = 0; i < N_CACHES; i++)
        processor->cache_bytes[i] = caches[i] ? caches[i]->size : 0;
    return true;
#endif
}

/* The best variant for the host among those that any model gets, or NULL. */
static const char *level_of(const fm_host *host)
{
#define VARIANT_ROW(name, arch, needs, tune, bytes, kernels, errata, packed_for)                   \
    {name, FM_ARCH_##arch, packed_for, needs},
    static const struct {
        const char *name;
        fm_arch arch;
        enum packed_for packed_for;
        uint64_t needs;
    } variants[] = {VARIANT_TABLE(VARIANT_ROW)};
    for (size_t i = sizeof variants / sizeof *variants; i-- > 0;)
        if (variants[i].arch == host->arch && variants[i].packed_for == ANY_MODEL &&
            !(variants[i].needs & ~host->features))
            return variants[i].name;
    return NULL;
}

static void print_json(const fm_host *host, const struct processor *processor)
{
    struct json json = {0};
    json_open(&json, NULL, '{');
    json_hash(&json, "fingerprint", fm_host_fingerprint(host));
    json_text(&json, "os", fm_system_name(host->system));
    json_text(&json, "arch", fm_arch_name(host->arch));
    json_text(&json, "level", level_of(host));
    json_features(&json, "features", host->features);
    if (processor) {
        json_text(&json, "processor", processor->name);
        json_count(&json, "cores", processor->cores);
        json_count(&json, "threads", processor->threads);
        json_open(&json, "caches", '{');
        for (size_t i = 0; i < N_CACHES; i++)
            if (processor->cache_bytes[i])
                json_count(&json, cache_names[i], processor->cache_bytes[i]);
        json_close(&json, '}');
    }
    json_close(&json, '}');
}

static void print_text(const fm_host *host, const struct processor *processor)
{
    const char *level = level_of(host);
    printf("fingerprint  %016" PRIx64 "\n", fm_host_fingerprint(host));
    printf("system       %s %s\n", fm_system_name(host->system), fm_arch_name(host->arch));
    printf("level        %s\n", level ? level : "none");
    printf("features     ");
    print_features(host->features, false, " ");
    putchar('\n');
    if (!processor)
        return;
    printf("processor    %s\n", processor->name);
    printf("cores        %" PRIu32 " (%" PRIu32 " threads)\n", processor->cores,
           processor->threads);
    printf("caches     ");
    for (size_t i = 0; i < N_CACHES; i++)
        if (processor->cache_bytes[i])
            printf("  %s %" PRIu32 " KiB", cache_names[i], processor->cache_bytes[i] >> 10);
    putchar('\n');
}

static int run_host(int argc, char **argv)
{
    static const struct option names[] = {
        {"host", required_argument, NULL, OPTION_HOST},
        {"cpu", required_argument, NULL, OPTION_CPU},
        {"os", required_argument, NULL, OPTION_OS},
        {"disable", required_argument, NULL, CLI_DISABLE},
        {"json", no_argument, NULL, OPTION_JSON},
        {"list-cpus", no_argument, NULL, OPTION_LIST},
        {0},
    };
    struct described_host described = {.origin = HOST_LIVE};
    fm_options options = {.size = sizeof options};
    bool as_json = false;
    for (int option;
         (option = cli_next_option(&host_command, argc, argv, "", names, &options)) != -1;) {
        if (option == '?')
            return CLI_USAGE;
        if (option == OPTION_LIST) {
            print_cpu_names();
            return CLI_DONE;
        }
        if (option == OPTION_JSON)
            as_json = true;
        else if (option == OPTION_OS)
            described.os = optarg;
        else if (described.origin != HOST_LIVE)
            return cli_usage(&host_command, "host describes one host; `select` takes several");
        else
            described =
                (struct described_host){.origin = option == OPTION_HOST ? HOST_FILE : HOST_CPU_NAME,
                                        .name = optarg,
                                        .os = described.os};
    }
    if (optind != argc)
        return cli_usage(&host_command, "unexpected argument '%s'", argv[optind]);
    int status = host_describe(&described, &options);
    if (status != CLI_DONE)
        return status;
    struct processor processor;
    bool known = described.origin == HOST_LIVE && describe_processor(&processor);
    (as_json ? print_json : print_text)(&described.host, known ? &processor : NULL);
    return CLI_DONE;
}

const struct command host_command = {
    .name = "host",
    .summary = "describe this host as the loader sees it",
    .arguments = "[--host FILE | --cpu NAME] [OPTION]...",
    .help = "Prints the host's fingerprint and the features that decide its variant. Hosts with\n"
            "equal fingerprints choose alike.\n"
            "\n"
            "  --host FILE      describe another host, from its `fatmodel host --json`, its\n"
            "                   /proc/cpuinfo or a CPUID dump; - is standard input\n"
            "  --cpu NAME       describe a processor, such as haswell or graviton2\n"
            "  --os NAME        take its system for linux, windows or macos\n"
            "  --list-cpus      list the names that --cpu takes\n"
            "  --disable A,B    hide these processor features\n"
            "  --json           print JSON, which --host reads back\n",
    .run = run_host,
};
