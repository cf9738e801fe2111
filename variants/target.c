#include "variants/target.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <threads.h>

#include "variants/table.h"

#define TRIPLE_X86_64 "x86_64-unknown-linux-gnu"
#define TRIPLE_AARCH64 "aarch64-unknown-linux-gnu"
#define CPU_X86_64 "x86-64"
#define CPU_AARCH64 "generic"

#define ROW(NAME, ARCH, NEEDS, TUNE, VECTOR_BYTES, KERNELS, ERRATA, PACKED_FOR)                    \
    {.target = {.name = (NAME),                                                                    \
                .triple = TRIPLE_##ARCH,                                                           \
                .cpu = CPU_##ARCH,                                                                 \
                .tune = (TUNE),                                                                    \
                .errata = (ERRATA),                                                                \
                .kernels = (KERNELS),                                                              \
                .vector_bytes = (VECTOR_BYTES),                                                    \
                .pointer_bytes = 8,                                                                \
                .needs = (NEEDS),                                                                  \
                .has_fma = ((NEEDS) & (NEED(FMA) | NEED(ASIMD))) != 0},                            \
     .arch = TARGET_##ARCH,                                                                        \
     .is_for_byte_products = (PACKED_FOR) == BYTE_PRODUCTS},
static struct variant variants[] = {VARIANT_TABLE(ROW)};
enum { N_VARIANTS = sizeof variants / sizeof *variants };

#define LLVM_NAME(id, name, word, bits, llvm, state) llvm,
static const char *const llvm_names[] = {FEATURE_TABLE(LLVM_NAME)};

static void complete_rows(void)
{
    static char features[N_VARIANTS][FEATURE_COUNT * 16];
    for (size_t row = 0; row < N_VARIANTS; row++) {
        size_t used = 0;
        for (size_t feature = 0; feature < FEATURE_COUNT; feature++)
            if (variants[row].target.needs >> feature & 1 && *llvm_names[feature])
                used += (size_t)snprintf(features[row] + used, sizeof features[row] - used, "%s+%s",
                                         used ? "," : "", llvm_names[feature]);
        variants[row].target.features = features[row];
    }
}

size_t variant_count(void)
{
    return N_VARIANTS;
}

const struct variant *variant_at(size_t row)
{
    static once_flag once = ONCE_FLAG_INIT;
    call_once(&once, complete_rows);
    return &variants[row];
}

const struct variant *variant_find(const char *name)
{
    for (size_t row = 0; row < N_VARIANTS; row++)
        if (!strcasecmp(variants[row].target.name, name))
            return variant_at(row);
    return NULL;
}

variant_set variants_all(void)
{
    return (1U << N_VARIANTS) - 1;
}

variant_set variants_unasked(bool has_byte_products)
{
    variant_set set = 0;
    for (size_t row = 0; row < N_VARIANTS; row++)
        set |= (variant_set)(has_byte_products || !variants[row].is_for_byte_products) << row;
    return set;
}

variant_set variants_of_arch(enum target_arch arch)
{
    variant_set set = 0;
    for (size_t row = 0; row < N_VARIANTS; row++)
        set |= (variant_set)(variants[row].arch == arch) << row;
    return set;
}

variant_set variants_with_baselines(variant_set set)
{
    for (size_t row = 0; row < N_VARIANTS; row++) {
        variant_set family = variants_of_arch(variants[row].arch);
        if (set & family)
            set |= family & -family;
    }
    return set;
}

variant_set variants_baselines(void)
{
    variant_set set = 0;
    for (size_t row = 0; row < N_VARIANTS; row++)
        set |= variants_with_baselines(1U << row) == 1U << row ? 1U << row : 0;
    return set;
}

enum target_arch target_arch(const struct target *target)
{
    if (!strncmp(target->triple, "x86_64", 6))
        return TARGET_X86_64;
    return target->pointer_bytes == 8 ? TARGET_AARCH64 : TARGET_ARM32;
}

struct feature_string target_feature_string(const struct target *target)
{
    /* The user's features come last, where they override the others. */
    const char *parts[] = {target_arch(target) == TARGET_AARCH64 ? "+reserve-x18" : "",
                           target->errata ? target->errata : "", target->features};
    struct feature_string all = {""};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        size_t used = strlen(all.text);
        snprintf(all.text + used, sizeof all.text - used, "%s%s", used && *parts[i] ? "," : "",
                 parts[i]);
    }
    return all;
}
