/* Processors by the names that compilers and clouds give them. A virtual machine may hide some of
 * a processor's features, so a host's own description says more. */
#include <stdio.h>
#include <string.h>

#include "dispatch/cli/host_description.h"
#include "dispatch/support/spelling.h"
#include "fatmodel_error.h"
#include "variants/table.h"

enum { MAX_SUGGESTIONS = 5 };

#define CORE2 (NEEDS_X86_64 | NEED(SSE3) | NEED(SSSE3) | NEED(CX16) | NEED(LAHF))
#define XSAVE (NEED(XSAVE) | NEED(OSXSAVE))
#define SANDY_BRIDGE (NEEDS_X86_V2 | XSAVE | NEED(AVX) | NEED(YMM))
#define BULLDOZER (SANDY_BRIDGE | NEED(LZCNT))
#define ARMV8_CRC (NEEDS_ARMV8 | NEED(CRC32))

#define VARIANT_ROW(name, arch, needs, ...) {needs, name},

static const struct family {
    uint64_t features;
    const char *names;
} families[] = {
    VARIANT_TABLE(VARIANT_ROW) /* each variant's name stands for the least host that runs it */
    {NEEDS_X86_64, "k8 opteron"},
    {NEEDS_X86_64 | NEED(SSE3) | NEED(CX16) | NEED(LAHF), "qemu64"},
    {NEEDS_X86_64 | NEED(SSE3) | NEED(CX16) | NEED(LAHF) | NEED(POPCNT) | NEED(LZCNT),
     "amdfam10 barcelona"},
    {CORE2, "core2"},
    {CORE2 | NEED(MOVBE), "bonnell"},
    {CORE2 | NEED(SSE4_1), "penryn"},
    {CORE2 | NEED(POPCNT) | NEED(LZCNT), "btver1"},
    {NEEDS_X86_V2, "nehalem westmere"},
    {NEEDS_X86_V2 | NEED(MOVBE), "silvermont"},
    {NEEDS_X86_V2 | NEED(MOVBE) | XSAVE, "goldmont goldmont-plus tremont"},
    {SANDY_BRIDGE, "sandybridge"},
    {SANDY_BRIDGE | NEED(F16C), "ivybridge"},
    {BULLDOZER, "bdver1 bulldozer"},
    {BULLDOZER | NEED(F16C) | NEED(BMI1) | NEED(MOVBE), "btver2 jaguar"},
    {BULLDOZER | NEED(F16C) | NEED(BMI1) | NEED(FMA), "bdver2 piledriver bdver3 steamroller"},
    {NEEDS_X86_V3, "haswell broadwell skylake kabylake coffeelake cometlake alderlake "
                   "raptorlake meteorlake arrowlake lunarlake gracemont sierraforest bdver4 "
                   "excavator znver1 znver2 znver3 zen zen1 zen2 zen3 naples rome milan"},
    {NEEDS_X86_V3 | NEED(AVX512F) | NEED(AVX512CD) | NEED(ZMM), "knl knm"},
    {NEEDS_X86_V4, "skylake-avx512 skylake-server cannonlake"},
    {NEEDS_X86_VNNI, "cascadelake cooperlake icelake icelake-client icelake-server tigerlake "
                     "rocketlake sapphirerapids emeraldrapids graniterapids znver4 znver5 zen4 "
                     "zen5 genoa turin"},
    {NEEDS_ARMV8, "xgene1"},
    {ARMV8_CRC, "cortex-a35 cortex-a53 cortex-a57 cortex-a72 cortex-a73 graviton graviton1"},
    {ARMV8_CRC | NEED(ATOMICS) | NEED(ASIMDRDM), "thunderx2 thunderx2t99"},
    {NEEDS_ARMV82 & ~NEED(ASIMDDP), "a64fx"},
    {NEEDS_ARMV82,
     "cortex-a55 cortex-a76 cortex-a77 cortex-a78 cortex-a510 cortex-a710 "
     "cortex-x1 cortex-x2 neoverse-n1 neoverse-n2 neoverse-n3 neoverse-v1 neoverse-v2 "
     "neoverse-v3 graviton2 graviton3 graviton4 altra ampere-altra ampere1 ampereone "
     "axion cobalt-100 grace tsv110 kunpeng-920 apple-m1 apple-m2 apple-m3 apple-m4"},
};

struct cursor {
    const struct family *family;
    const char *rest;
    char name[MAX_NAME];
};

static bool next_name(struct cursor *cursor)
{
    if (!cursor->family || !*cursor->rest) {
        cursor->family = cursor->family ? cursor->family + 1 : families;
        if (cursor->family == families + sizeof families / sizeof *families)
            return false;
        cursor->rest = cursor->family->names;
    }
    int length = (int)strcspn(cursor->rest, " ");
    snprintf(cursor->name, sizeof cursor->name, "%.*s", length, cursor->rest);
    cursor->rest += length + (cursor->rest[length] == ' ');
    return true;
}

static void suggest(const char *name, fm_error *error)
{
    char list[MAX_SUGGESTIONS * (MAX_NAME + 2)];
    size_t used = 0, count = 0;
    for (size_t allowed = 1; allowed <= MAX_TYPOS && count == 0; allowed++)
        for (struct cursor at = {0}; count < MAX_SUGGESTIONS && next_name(&at);)
            if (typos(name, at.name) == allowed)
                used += (size_t)snprintf(list + used, sizeof list - used, "%s%s",
                                         count++ ? ", " : "", at.name);
    if (count > 0)
        fm_set_error(error, FM_ERR_ARGUMENT, "unknown processor '%.60s'; did you mean %s?", name,
                     list);
    else
        fm_set_error(error, FM_ERR_ARGUMENT,
                     "unknown processor '%.60s'; `fatmodel host --list-cpus` lists the names",
                     name);
}

bool host_from_cpu_name(const char *name, fm_host *host, fm_error *error)
{
    for (struct cursor at = {0}; next_name(&at);) {
        if (typos(name, at.name) == 0) {
            host->features = at.family->features;
            host->arch = host->features & NEEDS_ARMV8 ? FM_ARCH_AARCH64 : FM_ARCH_X86_64;
            return true;
        }
    }
    suggest(name, error);
    return false;
}

void print_cpu_names(void)
{
    for (struct cursor at = {0}; next_name(&at);)
        puts(at.name);
}
