/* What the loader makes of a Mac's answers. */
#include <string.h>

#include "dispatch/loader/system/macos_features.h"
#include "tests/support/test.h"
#include "variants/table.h"

static const char *set_names; /* each followed by a space */

static bool is_set(const char *name)
{
    const char *found = strstr(set_names, name);
    return found && found[strlen(name)] == ' ';
}

/* Leaves 1 and 7 and XCR0 are those of a Mac with a Xeon W, from google/highway's issue 2412. */
static const struct cpuid_answers xeon_w = {
    .leaf_0 = {.eax = 7},
    .leaf_1 = {0x00050657, 0x18200800, 0x7ffefbff, 0xbfebfbff},
    .leaf_7 = {0, 0xd39ff7eb, 0x00000808, 0xbc000400},
    .extended_0 = {.eax = 0x80000001},
    .extended_1 = {.ecx = 0x21, .edx = 1U << 29},
    .xcr0 = 7,
};

static bool meets(uint64_t features, uint64_t needs)
{
    return (features & needs) == needs;
}

TEST(avx512_counts_before_and_after_a_thread_has_used_it)
{
    set_names = "hw.optional.avx512f ";
    struct cpuid_answers promoted = xeon_w;
    promoted.xcr0 = 0xe7;
    uint64_t features = features_of_intel_mac(&xeon_w, "23.6.0", is_set);
    CHECK(!meets(features_of_cpuid(&xeon_w), NEEDS_X86_V4), "XCR0 alone");
    CHECK(meets(features, NEEDS_X86_V4), "before");
    CHECK(features_of_intel_mac(&promoted, "23.6.0", is_set) == features, "after");
    set_names = "";
    CHECK(!meets(features_of_intel_mac(&promoted, "23.6.0", is_set), NEEDS_X86_V4), "no sysctl");
}

TEST(avx512_waits_for_a_kernel_that_keeps_its_masks)
{
    static const struct {
        const char *release;
        bool has_v4;
    } cases[] = {{"", false},      {"20.6.0", false}, {"21", false},   {"21.2.0", false},
                 {"21.3.0", true}, {"21.10.0", true}, {"22.0.0", true}};
    set_names = "hw.optional.avx512f ";
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        uint64_t features = features_of_intel_mac(&xeon_w, cases[i].release, is_set);
        CHECK(meets(features, NEEDS_X86_V3) && meets(features, NEEDS_X86_V4) == cases[i].has_v4,
              "Darwin %s", cases[i].release);
    }
}

TEST(what_rosetta_hides_stays_hidden)
{
    /* Made up from Apple's description: SSE4.2, and neither XSAVE nor AVX. */
    struct cpuid_answers rosetta = xeon_w;
    rosetta.leaf_1.ecx = 0x00982201;
    rosetta.leaf_7.ebx = 0;
    set_names = "hw.optional.avx2_0 hw.optional.avx512f ";
    uint64_t features = features_of_intel_mac(&rosetta, "24.0.0", is_set);
    CHECK(meets(features, NEEDS_X86_V2), "v2");
    CHECK(!(features & (NEED(AVX) | NEED(AVX2) | NEED(YMM) | NEED(ZMM))), "no more");
}

TEST(apple_silicon_needs_each_name_for_armv82)
{
    /* Those that matter of the names that `sysctl hw.optional` shows as 1 on an M1. */
    static const char all[] =
        "hw.optional.armv8_crc32 hw.optional.arm.FEAT_LSE hw.optional.arm.FEAT_FP16 "
        "hw.optional.arm.FEAT_RDM hw.optional.arm.FEAT_DPB hw.optional.arm.FEAT_DotProd ";
    set_names = all;
    CHECK(features_of_arm_mac(is_set) == NEEDS_ARMV82, "all");
    for (const char *name = all; *name; name = strchr(name, ' ') + 1) {
        char others[sizeof all];
        set_names = memcpy(others, all, sizeof all);
        others[name - all] = '-';
        uint64_t features = features_of_arm_mac(is_set);
        CHECK(meets(features, NEEDS_ARMV8) && !meets(features, NEEDS_ARMV82), "without %s", name);
    }
}
