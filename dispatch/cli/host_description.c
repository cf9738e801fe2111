#include "dispatch/cli/host_description.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "dispatch/cli/cli.h"
#include "variants/table.h"

/* /proc/cpuinfo takes about 3 KB for each processor. */
enum { MAX_FILE_MIB = 32, MAX_FILE_SIZE = MAX_FILE_MIB << 20 };

static int read_host_file(struct described_host *described)
{
    const char *path = described->name;
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
    if (!file)
        return cli_fail("%s: %s", path, strerror(errno));
    char *text = calloc(MAX_FILE_SIZE + 1, 1); /* only the pages that are read into cost anything */
    size_t size = text ? fread(text, 1, MAX_FILE_SIZE + 1, file) : 0;
    fm_error error = {.size = sizeof error};
    int status = CLI_DONE;
    if (!text || ferror(file))
        status = cli_fail("%s: %s", path, strerror(errno));
    else if (size > MAX_FILE_SIZE)
        status = cli_fail("%s: a host description may take at most %d MiB", path, MAX_FILE_MIB);
    else if (!host_parse(text, size, described, &error))
        status = cli_fail("%s: %s", path, error.message);
    free(text);
    if (file != stdin)
        fclose(file);
    return status;
}

bool system_named(const char *name, fm_system *system)
{
    for (*system = FM_SYSTEM_LINUX; *system <= FM_SYSTEM_MACOS; ++*system)
        if (strcasecmp(name, fm_system_name(*system)) == 0)
            return true;
    return false;
}

int host_describe(struct described_host *described, const fm_options *options)
{
    fm_error error = {.size = sizeof error};
    described->host = (fm_host){.size = sizeof described->host};
    if (described->origin == HOST_LIVE)
        fm_host_detect(&described->host);
    if (described->origin == HOST_FILE && read_host_file(described) != CLI_DONE)
        return CLI_FAILED;
    if (described->origin == HOST_CPU_NAME &&
        !host_from_cpu_name(described->name, &described->host, &error))
        return cli_report(&error);
    if (described->os && !system_named(described->os, &described->host.system)) {
        cli_error("--os takes linux, windows or macos, not '%s'", described->os);
        return CLI_USAGE;
    }
    if (fm_host_disable(&described->host, options, &error) != FM_OK)
        return cli_report(&error);
    return CLI_DONE;
}

/* NULL if /proc/cpuinfo has no word for it. */
static const char *linux_name(size_t feature)
{
    if (feature == FEATURE_OSXSAVE || feature == FEATURE_YMM || feature == FEATURE_ZMM)
        return NULL;
    if (feature == FEATURE_SSE3)
        return "pni";
    return feature == FEATURE_LZCNT ? "abm" : fm_cpu_feature_name(feature);
}

void print_features(uint64_t features, bool linux_names, const char *separator)
{
    /* The features without a Linux word can be all that is lacking, once they are disabled. */
    linux_names &= (features & ~(NEED(OSXSAVE) | NEED(YMM) | NEED(ZMM))) != 0;
    const char *before = "";
    for (size_t i = 0; i < FEATURE_COUNT; i++) {
        const char *name = linux_names ? linux_name(i) : fm_cpu_feature_name(i);
        if (name && features >> i & 1) {
            printf("%s%s", before, name);
            before = separator;
        }
    }
}

void json_features(struct json *json, const char *key, uint64_t features)
{
    json_open(json, key, '[');
    for (size_t i = 0; i < FEATURE_COUNT; i++)
        if (features >> i & 1)
            json_text(json, NULL, fm_cpu_feature_name(i));
    json_close(json, ']');
}
