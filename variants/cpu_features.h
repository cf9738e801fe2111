/* The processor features that a variant can need, and how a host reports them. The loader and
 * exported models both choose by this file, so it is freestanding. Decoding is apart from reading,
 * so that recorded processors decode alike. */
#ifndef VARIANTS_CPU_FEATURES_H
#define VARIANTS_CPU_FEATURES_H

#include <stdint.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

/* Where a host reports a feature. */
enum feature_word {
    WORD_CPUID_1_EDX,
    WORD_CPUID_1_ECX,
    WORD_CPUID_7_EBX,
    WORD_CPUID_7_ECX,
    WORD_CPUID_EXT_EDX,
    WORD_CPUID_EXT_ECX,
    WORD_XCR0,
    WORD_HWCAP,
    FEATURE_WORDS,
};

/* X(id, name, word, bits that must all be set, LLVM's name or "", features without which it is of
 * no use). Archives and fingerprints store a feature as its position: append only. */
// clang-format off
#define FEATURE_TABLE(X) \
    X(LM,       "lm",       WORD_CPUID_EXT_EDX, 1U << 29, "64bit",    STATE_NONE) \
    X(FPU,      "fpu",      WORD_CPUID_1_EDX,   1U << 0,  "x87",      STATE_NONE) \
    X(CX8,      "cx8",      WORD_CPUID_1_EDX,   1U << 8,  "cx8",      STATE_NONE) \
    X(CMOV,     "cmov",     WORD_CPUID_1_EDX,   1U << 15, "cmov",     STATE_NONE) \
    X(MMX,      "mmx",      WORD_CPUID_1_EDX,   1U << 23, "mmx",      STATE_NONE) \
    X(FXSR,     "fxsr",     WORD_CPUID_1_EDX,   1U << 24, "fxsr",     STATE_NONE) \
    X(SSE,      "sse",      WORD_CPUID_1_EDX,   1U << 25, "sse",      STATE_NONE) \
    X(SSE2,     "sse2",     WORD_CPUID_1_EDX,   1U << 26, "sse2",     STATE_NONE) \
    X(SSE3,     "sse3",     WORD_CPUID_1_ECX,   1U << 0,  "sse3",     STATE_NONE) \
    X(SSSE3,    "ssse3",    WORD_CPUID_1_ECX,   1U << 9,  "ssse3",    STATE_NONE) \
    X(CX16,     "cx16",     WORD_CPUID_1_ECX,   1U << 13, "cx16",     STATE_NONE) \
    X(SSE4_1,   "sse4_1",   WORD_CPUID_1_ECX,   1U << 19, "sse4.1",   STATE_NONE) \
    X(SSE4_2,   "sse4_2",   WORD_CPUID_1_ECX,   1U << 20, "sse4.2",   STATE_NONE) \
    X(POPCNT,   "popcnt",   WORD_CPUID_1_ECX,   1U << 23, "popcnt",   STATE_NONE) \
    X(LAHF,     "lahf_lm",  WORD_CPUID_EXT_ECX, 1U << 0,  "sahf",     STATE_NONE) \
    X(FMA,      "fma",      WORD_CPUID_1_ECX,   1U << 12, "fma",      STATE_AVX) \
    X(MOVBE,    "movbe",    WORD_CPUID_1_ECX,   1U << 22, "movbe",    STATE_NONE) \
    X(XSAVE,    "xsave",    WORD_CPUID_1_ECX,   1U << 26, "xsave",    STATE_XSAVE) \
    X(OSXSAVE,  "osxsave",  WORD_CPUID_1_ECX,   1U << 27, "",         STATE_XSAVE) \
    X(AVX,      "avx",      WORD_CPUID_1_ECX,   1U << 28, "avx",      STATE_AVX) \
    X(F16C,     "f16c",     WORD_CPUID_1_ECX,   1U << 29, "f16c",     STATE_AVX) \
    X(BMI1,     "bmi1",     WORD_CPUID_7_EBX,   1U << 3,  "bmi",      STATE_NONE) \
    X(AVX2,     "avx2",     WORD_CPUID_7_EBX,   1U << 5,  "avx2",     STATE_AVX) \
    X(BMI2,     "bmi2",     WORD_CPUID_7_EBX,   1U << 8,  "bmi2",     STATE_NONE) \
    X(LZCNT,    "lzcnt",    WORD_CPUID_EXT_ECX, 1U << 5,  "lzcnt",    STATE_NONE) \
    X(YMM,      "xcr0.ymm", WORD_XCR0,          0x06,     "",         STATE_AVX) \
    X(AVX512F,  "avx512f",  WORD_CPUID_7_EBX,   1U << 16, "avx512f",  STATE_AVX512) \
    X(AVX512DQ, "avx512dq", WORD_CPUID_7_EBX,   1U << 17, "avx512dq", STATE_AVX512) \
    X(AVX512CD, "avx512cd", WORD_CPUID_7_EBX,   1U << 28, "avx512cd", STATE_AVX512) \
    X(AVX512BW, "avx512bw", WORD_CPUID_7_EBX,   1U << 30, "avx512bw", STATE_AVX512) \
    X(AVX512VL, "avx512vl", WORD_CPUID_7_EBX,   1U << 31, "avx512vl", STATE_AVX512) \
    X(ZMM,      "xcr0.zmm", WORD_XCR0,          0xe6,     "evex512",  STATE_AVX512) \
    X(FP,       "fp",       WORD_HWCAP,         1U << 0,  "fp-armv8", STATE_NONE) \
    X(ASIMD,    "asimd",    WORD_HWCAP,         1U << 1,  "neon",     STATE_NONE) \
    X(CRC32,    "crc32",    WORD_HWCAP,         1U << 7,  "crc",      STATE_NONE) \
    X(ATOMICS,  "atomics",  WORD_HWCAP,         1U << 8,  "lse",      STATE_NONE) \
    X(FPHP,     "fphp",     WORD_HWCAP,         1U << 9,  "",         STATE_NONE) \
    X(ASIMDHP,  "asimdhp",  WORD_HWCAP,         1U << 10, "fullfp16", STATE_NONE) \
    X(ASIMDRDM, "asimdrdm", WORD_HWCAP,         1U << 12, "rdm",      STATE_NONE) \
    X(DCPOP,    "dcpop",    WORD_HWCAP,         1U << 16, "ccpp",     STATE_NONE) \
    X(ASIMDDP,  "asimddp",  WORD_HWCAP,         1U << 20, "dotprod",  STATE_NONE) \
    X(AVX512VNNI, "avx512_vnni", WORD_CPUID_7_ECX, 1U << 11, "avx512vnni", STATE_AVX512)

#define STATE_NONE   0
#define STATE_XSAVE  (NEED(XSAVE) | NEED(OSXSAVE))
#define STATE_AVX    (STATE_XSAVE | NEED(AVX) | NEED(YMM))
#define STATE_AVX512 (STATE_AVX | NEED(AVX512F) | NEED(ZMM))
// clang-format on

#define FEATURE_ID(id, ...) FEATURE_##id,
enum feature { FEATURE_TABLE(FEATURE_ID) FEATURE_COUNT };
#define NEED(id) (UINT64_C(1) << FEATURE_##id)

#define KNOWN_FEATURES (UINT64_MAX >> (64 - FEATURE_COUNT))
#define IF_OF_ARM(id, name, word, ...) | (uint64_t)((word) == WORD_HWCAP) << FEATURE_##id
#define ARM_FEATURES (0 FEATURE_TABLE(IF_OF_ARM))
#define X86_FEATURES (KNOWN_FEATURES & ~ARM_FEATURES)

static inline uint64_t features_of_words(const uint64_t words[FEATURE_WORDS])
{
#define IF_REPORTED(id, name, word, bits, ...)                                                     \
    | (uint64_t)((words[word] & (bits)) == (bits)) << FEATURE_##id
    return 0 FEATURE_TABLE(IF_REPORTED);
}

/* Every system's ABI for 64-bit Arm includes floating point and Advanced SIMD, but WSL 1 and some
 * sandboxes give an AT_HWCAP of 0. */
static inline uint64_t features_of_hwcap(uint64_t hwcap)
{
    const uint64_t words[FEATURE_WORDS] = {[WORD_HWCAP] = hwcap};
    return features_of_words(words) | NEED(FP) | NEED(ASIMD);
}

#define CPUID_EXTENDED_LEAVES 0x80000000U
#define CPUID_OSXSAVE_BIT (1U << 27)

struct cpuid_leaf {
    uint32_t eax, ebx, ecx, edx;
};

/* What the processor answered for subleaf 0, even to a leaf that it does not have. */
struct cpuid_answers {
    struct cpuid_leaf leaf_0, leaf_1, leaf_7, extended_0, extended_1;
    uint64_t xcr0;
};

static inline uint64_t features_of_cpuid(const struct cpuid_answers *answers)
{
    uint64_t words[FEATURE_WORDS] = {0};
    /* A leaf above the highest echoes another one, whose bits would read as features. */
    if (answers->leaf_0.eax >= 1) {
        words[WORD_CPUID_1_ECX] = answers->leaf_1.ecx;
        words[WORD_CPUID_1_EDX] = answers->leaf_1.edx;
    }
    if (answers->leaf_0.eax >= 7) {
        words[WORD_CPUID_7_EBX] = answers->leaf_7.ebx;
        words[WORD_CPUID_7_ECX] = answers->leaf_7.ecx;
    }
    if (answers->extended_0.eax > CPUID_EXTENDED_LEAVES) {
        words[WORD_CPUID_EXT_ECX] = answers->extended_1.ecx;
        words[WORD_CPUID_EXT_EDX] = answers->extended_1.edx;
    }
    if (words[WORD_CPUID_1_ECX] & CPUID_OSXSAVE_BIT)
        words[WORD_XCR0] = answers->xcr0;
    return features_of_words(words);
}

#if defined(__x86_64__)
static inline struct cpuid_leaf read_cpuid_leaf(uint32_t leaf)
{
    struct cpuid_leaf answer;
    __cpuid_count(leaf, 0, answer.eax, answer.ebx, answer.ecx, answer.edx);
    return answer;
}

static inline struct cpuid_answers read_cpuid(void)
{
    struct cpuid_answers answers = {read_cpuid_leaf(0),
                                    read_cpuid_leaf(1),
                                    read_cpuid_leaf(7),
                                    read_cpuid_leaf(CPUID_EXTENDED_LEAVES),
                                    read_cpuid_leaf(CPUID_EXTENDED_LEAVES + 1),
                                    0};
    /* XGETBV is itself illegal unless the system has turned it on. */
    if (answers.leaf_1.ecx & CPUID_OSXSAVE_BIT) {
        uint32_t low, high;
        __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
        answers.xcr0 = (uint64_t)high << 32 | low;
    }
    return answers;
}
#endif

#if defined(__linux__)
/* Only the processor and the auxiliary vector are asked: /proc and /sys may be missing, and under
 * an emulator they describe another machine. */
static inline uint64_t read_linux_features(void)
{
#if defined(__x86_64__)
    const struct cpuid_answers answers = read_cpuid();
    return features_of_cpuid(&answers);
#elif defined(__aarch64__)
    extern unsigned long getauxval(unsigned long type);
    enum { HWCAP_ENTRY = 16 }; /* AT_HWCAP, which a freestanding build has no header for */
    return features_of_hwcap(getauxval(HWCAP_ENTRY));
#else
    return 0;
#endif
}
#endif

#endif
