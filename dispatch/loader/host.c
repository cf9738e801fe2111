/* A host's description: detecting it, hiding features, and its fingerprint. */
#include "dispatch/loader/host.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dispatch/loader/hash.h"
#include "dispatch/loader/status.h"
#include "dispatch/loader/system.h"

#if defined(__x86_64__)
#define THIS_ARCH FM_ARCH_X86_64
#elif defined(__aarch64__)
#define THIS_ARCH FM_ARCH_AARCH64
#else
#define THIS_ARCH FM_ARCH_OTHER
#endif

#define FEATURE_ROW(id, name, word, bits, llvm, state) {name, llvm, state},
static const struct {
    char name[16], llvm_name[16];
    uint64_t state;
} feature_rows[] = {FEATURE_TABLE(FEATURE_ROW)};

fm_status fm_host_detect(fm_host *host)
{
    if (!fmi_has(host, features))
        return FM_ERR_ARGUMENT;
    host->arch = THIS_ARCH;
    host->features = fmi_read_features();
    if (fmi_has(host, system))
        host->system = fmi_this_system;
    return FM_OK;
}

fm_system fmi_system_of(const fm_host *host)
{
    return fmi_has(host, system) ? host->system : FM_SYSTEM_LINUX;
}

/* `name` is in lower case. strncasecmp would follow the locale. */
static bool is_named(const char *word, size_t length, const char *name)
{
    for (size_t i = 0; i < length; i++)
        if (name[i] != (word[i] >= 'A' && word[i] <= 'Z' ? word[i] - 'A' + 'a' : word[i]))
            return false;
    return length > 0 && name[length] == '\0';
}

/* Takes our names, Linux's and LLVM's. */
static uint64_t find_feature(const char *word, size_t length)
{
    for (int i = 0; i < FEATURE_COUNT; i++)
        if (is_named(word, length, feature_rows[i].name) ||
            is_named(word, length, feature_rows[i].llvm_name))
            return UINT64_C(1) << i;
    if (is_named(word, length, "pni"))
        return NEED(SSE3);
    return is_named(word, length, "abm") ? NEED(LZCNT) : 0;
}

uint64_t fm_cpu_feature(const char *name)
{
    return name ? find_feature(name, strlen(name)) : 0;
}

const char *fm_cpu_feature_name(size_t bit)
{
    return bit < FEATURE_COUNT ? feature_rows[bit].name : NULL;
}

void fmi_name_features(uint64_t features, char *text, size_t size)
{
    size_t used = 0;
    text[0] = '\0';
    for (int i = 0; i < FEATURE_COUNT && used < size; i++)
        if (features >> i & 1)
            used += (size_t)snprintf(text + used, size - used, "%s%s", used ? ", " : "",
                                     feature_rows[i].name);
}

static fm_status hide(fm_host *host, const char *list, const char *origin, fm_error *error)
{
    static const char separators[] = ",; \t\r\n";
    while (list && *(list += strspn(list, separators))) {
        size_t length = strcspn(list, separators);
        uint64_t feature = find_feature(list, length);
        if (!feature)
            return fm_fail(error, FM_ERR_ARGUMENT,
                           "%s: '%.*s' is not a feature that any variant needs; "
                           "`fatmodel host` lists this host's",
                           origin, (int)length, list);
        host->features &= ~feature;
        list += length;
    }
    return FM_OK;
}

fm_status fm_host_disable(fm_host *host, const fm_options *options, fm_error *error)
{
    if (!fmi_has(host, features))
        return fm_fail(error, FM_ERR_ARGUMENT, "set host.size to sizeof host");
    fm_status status = hide(host, getenv("FATMODEL_DISABLE"), "FATMODEL_DISABLE", error);
    if (status != FM_OK || !options)
        return status;
    return hide(host, options->disable, "option 'disable'", error);
}

/* The processor may list a feature that cannot be used, which /proc/cpuinfo then leaves out.
 * Every variant needs all of such a group or none of it. */
static uint64_t usable_features(uint64_t features)
{
    uint64_t usable = 0;
    for (int i = 0; i < FEATURE_COUNT; i++)
        if (!(feature_rows[i].state & ~features))
            usable |= features & UINT64_C(1) << i;
    return usable;
}

uint64_t fm_host_fingerprint(const fm_host *host)
{
    char text[64];
    int length =
        snprintf(text, sizeof text, "%s %s %016llx", fm_system_name(fmi_system_of(host)),
                 fm_arch_name(host->arch), (unsigned long long)usable_features(host->features));
    return fmi_hash(text, (size_t)length);
}

const char *fm_arch_name(fm_arch arch)
{
    if (arch == FM_ARCH_X86_64)
        return "x86_64";
    return arch == FM_ARCH_AARCH64 ? "aarch64" : "other";
}

const char *fm_system_name(fm_system system)
{
    if (system == FM_SYSTEM_LINUX)
        return "linux";
    return system == FM_SYSTEM_WINDOWS ? "windows" : system == FM_SYSTEM_MACOS ? "macos" : "other";
}
