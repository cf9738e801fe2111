/* Decoding a processor's registers, apart from reading them, so that recorded ones decode alike. */
#ifndef DISPATCH_LOADER_HOST_H
#define DISPATCH_LOADER_HOST_H

#include "fatmodel.h"
#include "variants/table.h"

#define KNOWN_FEATURES (UINT64_MAX >> (64 - FEATURE_COUNT))

struct cpuid_leaf {
    uint32_t eax, ebx, ecx, edx;
};

/* What the processor answered for subleaf 0, even to a leaf that it does not have. */
struct cpuid_answers {
    struct cpuid_leaf leaf_0, leaf_1, leaf_7, extended_0, extended_1;
    uint64_t xcr0;
};

uint64_t fmi_decode_cpuid(const struct cpuid_answers *answers);
/* Writes the features' names as "avx2, fma". */
void fmi_name_features(uint64_t features, char *text, size_t size);

#endif
