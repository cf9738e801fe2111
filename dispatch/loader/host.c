/* What the host can run. Only the processor and the auxiliary vector are asked: /proc and /sys may
 * be missing, and under an emulator they describe another machine. */
#include "dispatch/loader/host.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include "dispatch/loader/hash.h"
#include "dispatch/loader/status.h"

#define EXTENDED_LEAVES 0x80000000U
#define OSXSAVE_BIT (1U << 27)

#define FEATURE_ROW(id, name, word, bits, llvm) {name, llvm, word, bits},
static const struct {
    char name[12], llvm_name[12];
    enum feature_word word;
    uint32_t bits;
} feature_rows[] = {FEATURE_TABLE(FEATURE_ROW)};

static uint64_t decode_words(const uint64_t words[FEATURE_WORDS])
{
    uint64_t features = 0;
    for (int i = 0; i < FEATURE_COUNT; i++)
        if ((words[feature_rows[i].word] & feature_rows[i].bits) == feature_rows[i].bits)
            features |= UINT64_C(1) << i;
    return features;
}

uint64_t fmi_decode_cpuid(const struct cpuid_answers *answers)
{
    uint64_t words[FEATURE_WORDS] = {0};
    /* A leaf above the highest echoes another one, whose bits would read as features. */
    if (answers->leaf_0.eax >= 1) {
        words[WORD_CPUID_1_ECX] = answers->leaf_1.ecx;
        words[WORD_CPUID_1_EDX] = answers->leaf_1.edx;
    }
    if (answers->leaf_0.eax >= 7)
        words[WORD_CPUID_7_EBX] = answers->leaf_7.ebx;
    if (answers->extended_0.eax > EXTENDED_LEAVES) {
        words[WORD_CPUID_EXT_ECX] = answers->extended_1.ecx;
        words[WORD_CPUID_EXT_EDX] = answers->extended_1.edx;
    }
    if (words[WORD_CPUID_1_ECX] & OSXSAVE_BIT)
        words[WORD_XCR0] = answers->xcr0;
    return decode_words(words);
}

#if defined(__x86_64__)
static struct cpuid_leaf ask(uint32_t leaf)
{
    struct cpuid_leaf answer;
    __cpuid_count(leaf, 0, answer.eax, answer.ebx, answer.ecx, answer.edx);
    return answer;
}

static void detect(fm_host *host)
{
    struct cpuid_answers answers = {
        ask(0), ask(1), ask(7), ask(EXTENDED_LEAVES), ask(EXTENDED_LEAVES + 1), 0};
    /* XGETBV is itself illegal unless the system has turned it on. */
    if (answers.leaf_1.ecx & OSXSAVE_BIT) {
        uint32_t low, high;
        __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
        answers.xcr0 = (uint64_t)high << 32 | low;
    }
    host->arch = FM_ARCH_X86_64;
    host->features = fmi_decode_cpuid(&answers);
}
#elif defined(__aarch64__)
static void detect(fm_host *host)
{
    const uint64_t words[FEATURE_WORDS] = {[WORD_HWCAP] = getauxval(AT_HWCAP)};
    host->arch = FM_ARCH_AARCH64;
    host->features = decode_words(words);
}
#else
static void detect(fm_host *host)
{
    host->arch = FM_ARCH_OTHER;
    host->features = 0;
}
#endif

fm_status fm_host_detect(fm_host *host)
{
    if (!fmi_has(host, features))
        return FM_ERR_ARGUMENT;
    detect(host);
    return FM_OK;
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
    const uint64_t xsave = NEED(XSAVE) | NEED(OSXSAVE);
    const uint64_t avx = xsave | NEED(AVX) | NEED(YMM);
    const uint64_t avx512 = avx | NEED(AVX512F) | NEED(ZMM);
    if ((features & xsave) != xsave)
        features &= ~xsave;
    if ((features & avx) != avx)
        features &= ~(NEED(AVX) | NEED(YMM) | NEED(FMA) | NEED(F16C) | NEED(AVX2));
    if ((features & avx512) != avx512)
        features &= ~(NEEDS_X86_V4 & ~NEEDS_X86_V3);
    return features & KNOWN_FEATURES;
}

uint64_t fm_host_fingerprint(const fm_host *host)
{
    char text[64];
    int length = snprintf(text, sizeof text, "linux %s %016llx", fm_arch_name(host->arch),
                          (unsigned long long)usable_features(host->features));
    return fmi_hash(text, (size_t)length);
}

const char *fm_arch_name(fm_arch arch)
{
    if (arch == FM_ARCH_X86_64)
        return "x86_64";
    return arch == FM_ARCH_AARCH64 ? "aarch64" : "other";
}
