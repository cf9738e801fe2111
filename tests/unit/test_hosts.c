/* Feature decoding, selection and fingerprints. */
#include <cpuinfo.h>
#include <stdlib.h>

#include "tests/support/test.h"
#include "tests/support/toy_archive.h"
#include "variants/table.h"

#define BIT(n) (UINT32_C(1) << (n))

static fm_model *open_all_variants(void)
{
    struct toy toy = toy_archive(7);
    fm_model *model = NULL;
    fm_open_memory(toy.bytes, toy.size, NULL, &model, NULL);
    free(toy.bytes);
    return model;
}

/* The variant's position, or -1. */
static int choice(const fm_model *model, fm_arch arch, uint64_t features)
{
    size_t variant;
    const fm_host host = {sizeof host, arch, features, FM_SYSTEM_LINUX};
    return fm_select(model, &host, NULL, &variant, NULL) == FM_OK ? (int)variant : -1;
}

static const struct cpuid_answers everything = {
    .leaf_0 = {.eax = 7},
    .leaf_1 = {.ecx = ~0U, .edx = ~0U},
    .leaf_7 = {.ebx = ~0U, .ecx = ~0U},
    .extended_0 = {.eax = 0x80000001},
    .extended_1 = {.ecx = ~0U, .edx = ~0U},
    .xcr0 = 0xff,
};

TEST(hiding_any_one_bit_lowers_the_level_that_needs_it)
{
    /* The x86-64 psABI's levels and then VNNI, written apart from the variant table. */
    static const struct {
        size_t offset;
        uint32_t needed_by[5];
    } registers[] = {
        {offsetof(struct cpuid_answers, leaf_1.edx),
         {BIT(0) | BIT(8) | BIT(15) | BIT(23) | BIT(24) | BIT(25) | BIT(26)}},
        {offsetof(struct cpuid_answers, leaf_1.ecx),
         {0, BIT(0) | BIT(9) | BIT(13) | BIT(19) | BIT(20) | BIT(23),
          BIT(12) | BIT(22) | BIT(26) | BIT(27) | BIT(28) | BIT(29)}},
        {offsetof(struct cpuid_answers, leaf_7.ebx),
         {0, 0, BIT(3) | BIT(5) | BIT(8), BIT(16) | BIT(17) | BIT(28) | BIT(30) | BIT(31)}},
        {offsetof(struct cpuid_answers, leaf_7.ecx), {0, 0, 0, 0, BIT(11)}},
        {offsetof(struct cpuid_answers, extended_1.edx), {BIT(29)}},
        {offsetof(struct cpuid_answers, extended_1.ecx), {0, BIT(0), BIT(5)}},
        {offsetof(struct cpuid_answers, xcr0), {0, 0, 0x06, 0xe0}},
    };
    fm_model *model = open_all_variants();
    for (size_t r = 0; r < sizeof registers / sizeof *registers; r++) {
        for (int bit = 0; bit < 32; bit++) {
            struct cpuid_answers answers = everything;
            ((unsigned char *)&answers)[registers[r].offset + bit / 8] &= ~(1U << bit % 8);
            int want = -1;
            while (want < 4 && !(registers[r].needed_by[want + 1] & BIT(bit)))
                want++;
            int got = choice(model, FM_ARCH_X86_64, features_of_cpuid(&answers));
            CHECK(got == want, "register %zu, bit %d: level %d, not %d", r, bit, got, want);
        }
    }
    for (int feature = FEATURE_FP; feature <= FEATURE_ASIMDDP; feature++)
        CU_ASSERT(choice(model, FM_ARCH_AARCH64, ~(UINT64_C(1) << feature)) ==
                  (feature <= FEATURE_ASIMD ? -1 : 5));
    CU_ASSERT(choice(model, FM_ARCH_AARCH64, UINT64_MAX) == 6);
    CU_ASSERT(choice(model, FM_ARCH_OTHER, UINT64_MAX) == -1);
    fm_close(model);
}

TEST(leaves_above_the_highest_are_ignored)
{
    struct cpuid_answers answers = everything;
    answers.leaf_0.eax = 6;
    CU_ASSERT(!(features_of_cpuid(&answers) &
                (NEED(AVX2) | NEED(BMI1) | NEED(AVX512F) | NEED(AVX512VNNI))));
    answers.extended_0.eax = 0x80000000;
    CU_ASSERT(!(features_of_cpuid(&answers) & (NEED(LM) | NEED(LZCNT))));
}

TEST(an_arm_host_that_reports_nothing_gets_the_baseline)
{
    CU_ASSERT(features_of_hwcap(0) == NEEDS_ARMV8);
    CU_ASSERT(features_of_hwcap(UINT64_MAX) == ARM_FEATURES);
}

static uint64_t random_x86_feature(struct random *random)
{
    uint64_t feature = 0;
    while (!feature)
        feature = UINT64_C(1) << random_below(random, FEATURE_COUNT) & X86_FEATURES;
    return feature;
}

TEST(hosts_with_equal_fingerprints_choose_alike)
{
    struct random random = {test_seed()};
    fm_model *model = open_all_variants();
    size_t n_equal = 0;
    for (int round = 0; round < 20000; round++) {
        fm_host a = {sizeof a, FM_ARCH_X86_64, NEEDS_X86_VNNI, FM_SYSTEM_LINUX};
        for (uint64_t n = random_below(&random, 4); n > 0; n--)
            a.features &= ~random_x86_feature(&random);
        fm_host b = a;
        b.features ^= random_x86_feature(&random);
        if (fm_host_fingerprint(&a) != fm_host_fingerprint(&b))
            continue;
        n_equal++;
        CU_ASSERT(choice(model, a.arch, a.features) == choice(model, b.arch, b.features));
    }
    CU_ASSERT(n_equal > 100);
    fm_close(model);
}

TEST(the_live_features_agree_with_cpuinfo)
{
    fm_host host = {.size = sizeof host};
    REQUIRE(fm_host_detect(&host) == FM_OK && cpuinfo_initialize(), "no host");
    const struct {
        uint64_t ours;
        bool theirs;
    } pairs[] = {
        {NEED(SSE3), cpuinfo_has_x86_sse3()},
        {NEED(SSSE3), cpuinfo_has_x86_ssse3()},
        {NEED(CX16), cpuinfo_has_x86_cmpxchg16b()},
        {NEED(SSE4_1), cpuinfo_has_x86_sse4_1()},
        {NEED(SSE4_2), cpuinfo_has_x86_sse4_2()},
        {NEED(POPCNT), cpuinfo_has_x86_popcnt()},
        {NEED(LAHF), cpuinfo_has_x86_lahf_sahf()},
        {NEED(MOVBE), cpuinfo_has_x86_movbe()},
        {NEED(XSAVE), cpuinfo_has_x86_xsave()},
        {NEED(BMI1), cpuinfo_has_x86_bmi()},
        {NEED(BMI2), cpuinfo_has_x86_bmi2()},
        {NEED(LZCNT), cpuinfo_has_x86_lzcnt()},
        {NEED(YMM) | NEED(AVX), cpuinfo_has_x86_avx()},
        {NEED(YMM) | NEED(FMA), cpuinfo_has_x86_fma3()},
        {NEED(YMM) | NEED(F16C), cpuinfo_has_x86_f16c()},
        {NEED(YMM) | NEED(AVX2), cpuinfo_has_x86_avx2()},
        {NEED(ZMM) | NEED(AVX512F), cpuinfo_has_x86_avx512f()},
        {NEED(ZMM) | NEED(AVX512DQ), cpuinfo_has_x86_avx512dq()},
        {NEED(ZMM) | NEED(AVX512CD), cpuinfo_has_x86_avx512cd()},
        {NEED(ZMM) | NEED(AVX512BW), cpuinfo_has_x86_avx512bw()},
        {NEED(ZMM) | NEED(AVX512VL), cpuinfo_has_x86_avx512vl()},
        {NEED(ZMM) | NEED(AVX512VNNI), cpuinfo_has_x86_avx512vnni()},
    };
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++)
        CHECK(((host.features & pairs[i].ours) == pairs[i].ours) == pairs[i].theirs, "pair %zu", i);
}
