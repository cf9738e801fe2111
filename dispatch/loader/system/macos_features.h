/* What macOS's answers mean. Decoding is apart from asking, so that any system can test it. */
#ifndef DISPATCH_LOADER_SYSTEM_MACOS_FEATURES_H
#define DISPATCH_LOADER_SYSTEM_MACOS_FEATURES_H

#include <stdbool.h>
#include <stdlib.h>

#include "variants/cpu_features.h"

/* Whether a sysctl exists and is not 0. */
typedef bool sysctl_is_set(const char *name);

/* Before Darwin 21.3 (macOS 12.2) a signal could clear the mask registers: Go's issue 49233. */
static inline bool keeps_mask_registers(const char *release)
{
    char *rest = NULL;
    long major = strtol(release, &rest, 10);
    return major > 21 || (major == 21 && *rest == '.' && strtol(rest + 1, NULL, 10) >= 3);
}

/* XCR0 shows AVX-512 only once a thread has used it, so the sysctl decides (xnu's
 * osfmk/i386/fpu.c). What Rosetta leaves out of CPUID stays out, although it may translate it.
 * `release` is kern.osrelease. */
static inline uint64_t features_of_intel_mac(const struct cpuid_answers *answers,
                                             const char *release, sysctl_is_set *is_set)
{
    uint64_t features = features_of_cpuid(answers) & ~NEED(ZMM);
    bool has_state =
        features & NEED(YMM) && is_set("hw.optional.avx512f") && keeps_mask_registers(release);
    return has_state ? features | NEED(ZMM) : features;
}

/* The FEAT_ names came with macOS 12, so macOS 11 runs the baseline. */
static inline uint64_t features_of_arm_mac(sysctl_is_set *is_set)
{
    static const struct {
        char name[32];
        uint64_t features;
    } rows[] = {
        {"hw.optional.armv8_crc32", NEED(CRC32)},
        {"hw.optional.arm.FEAT_LSE", NEED(ATOMICS)},
        {"hw.optional.arm.FEAT_FP16", NEED(FPHP) | NEED(ASIMDHP)},
        {"hw.optional.arm.FEAT_RDM", NEED(ASIMDRDM)},
        {"hw.optional.arm.FEAT_DPB", NEED(DCPOP)},
        {"hw.optional.arm.FEAT_DotProd", NEED(ASIMDDP)},
    };
    uint64_t features = features_of_hwcap(0);
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        if (is_set(rows[i].name))
            features |= rows[i].features;
    return features;
}

#endif
