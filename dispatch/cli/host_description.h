/* Hosts that a user describes: by a file, by a processor's name, or by being on one. */
#ifndef DISPATCH_CLI_HOST_DESCRIPTION_H
#define DISPATCH_CLI_HOST_DESCRIPTION_H

#include <stdbool.h>

#include "dispatch/cli/json.h"
#include "fatmodel.h"

enum host_origin { HOST_LIVE, HOST_FILE, HOST_CPU_NAME };

struct described_host {
    enum host_origin origin;
    const char *name; /* the file's path, or the processor's name */
    const char *os;   /* replaces the system that the origin gives; may be NULL */
    fm_host host;
    bool linux_names; /* it came from /proc/cpuinfo, so speak of features in those words */
};

/* Fills in the rest from origin and name, and hides disabled features. Reports a failure and
 * returns an exit status. */
int host_describe(struct described_host *described, const fm_options *options);

/* Takes `fatmodel host --json`, /proc/cpuinfo or a CPUID dump. text[size] is NUL; text is changed.
 */
bool host_parse(char *text, size_t size, struct described_host *described, fm_error *error);
bool host_parse_json(char *text, fm_host *host, fm_error *error);
/* Takes what fm_system_name gives, in any letter case. */
bool system_named(const char *name, fm_system *system);
/* After a failure the message suggests names. */
bool host_from_cpu_name(const char *name, fm_host *host, fm_error *error);

void print_cpu_names(void);
void print_features(uint64_t features, bool linux_names, const char *separator);
void json_features(struct json *json, const char *key, uint64_t features);

#endif
