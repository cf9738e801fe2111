/* Reads the three kinds of host description. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "dispatch/cli/host_description.h"
#include "fatmodel_error.h"
#include "variants/table.h"

#define fail(error, ...) (fm_set_error(error, FM_ERR_FORMAT, __VA_ARGS__), false)
#define SPACES " \t\r\n"

enum { CPUID_FIELDS = 6 };

/* What the lines have said so far. */
struct findings {
    bool has_cpuid, has_leaf_0;
    struct cpuid_answers answers;

    bool has_processor, has_x86_vendor, is_armv8, has_words, in_list;
    size_t n_lists;
    uint64_t list, common; /* the features of the current list, and of all before it */
};

static bool parse_numbers(const char *text, uint64_t *numbers, size_t count, uint64_t limit)
{
    for (size_t i = 0; i < count; i++) {
        char *end = NULL;
        text += strspn(text, SPACES);
        if (!isxdigit((unsigned char)*text))
            return false;
        numbers[i] = strtoull(text, &end, 16);
        if (numbers[i] > limit)
            return false;
        text = end;
    }
    text += strspn(text, SPACES);
    return *text == '\0' || *text == '#';
}

static struct cpuid_leaf *leaf_of(struct cpuid_answers *answers, uint64_t leaf)
{
    switch (leaf) {
    case 0:
        return &answers->leaf_0;
    case 1:
        return &answers->leaf_1;
    case 7:
        return &answers->leaf_7;
    case 0x80000000:
        return &answers->extended_0;
    case 0x80000001:
        return &answers->extended_1;
    default:
        return NULL;
    }
}

static bool take_cpuid(struct findings *found, const char *fields)
{
    uint64_t n[CPUID_FIELDS];
    if (!parse_numbers(fields, n, CPUID_FIELDS, UINT32_MAX))
        return false;
    struct cpuid_leaf *leaf = n[1] == 0 ? leaf_of(&found->answers, n[0]) : NULL;
    if (leaf)
        *leaf = (struct cpuid_leaf){(uint32_t)n[2], (uint32_t)n[3], (uint32_t)n[4], (uint32_t)n[5]};
    found->has_cpuid = true;
    found->has_leaf_0 |= leaf == &found->answers.leaf_0;
    return true;
}

static void take_words(struct findings *found, char *words)
{
    char *rest = NULL;
    for (char *word = strtok_r(words, SPACES, &rest); word; word = strtok_r(NULL, SPACES, &rest)) {
        found->has_words = true;
        if (strcasecmp(word, "neon") != 0) /* 32-bit Arm's word, though also LLVM's for asimd */
            found->list |= fm_cpu_feature(word);
    }
}

static bool starts_with_word(const char *line, const char *word)
{
    size_t length = strlen(word);
    return strncasecmp(line, word, length) == 0 && strchr(" \t:", line[length]);
}

static void take_cpuinfo_line(struct findings *found, char *line)
{
    char *colon = strchr(line, ':');
    if (!colon) {
        /* A terminal or lscpu may have wrapped the list. */
        found->in_list &= *line != '\0';
        if (found->in_list)
            take_words(found, line);
        return;
    }
    found->has_processor |= starts_with_word(line, "processor");
    found->has_x86_vendor |= starts_with_word(line, "vendor_id") && !strstr(colon, "IBM");
    found->is_armv8 |= starts_with_word(line, "CPU architecture") &&
                       (strtol(colon + 1, NULL, 10) >= 8 || strstr(colon, "AArch64"));
    found->in_list = starts_with_word(line, "flags") || starts_with_word(line, "features");
    if (found->in_list) {
        /* Code may run on any core, so only what all of them have counts. */
        found->common &= found->list;
        found->list = 0;
        found->n_lists++;
        take_words(found, colon + 1);
    }
}

static bool take_line(struct findings *found, char *line, size_t number, fm_error *error)
{
    line += strspn(line, SPACES);
    bool has_key = strcspn(line, ":") < strcspn(line, "#"); /* as "cpuid level : 13" */
    if (!has_key && !found->in_list && starts_with_word(line, "cpuid"))
        return take_cpuid(found, line + strlen("cpuid")) ||
               fail(error, "line %zu: expected `cpuid LEAF SUBLEAF EAX EBX ECX EDX` in hexadecimal",
                    number);
    if (!has_key && starts_with_word(line, "xcr0"))
        return parse_numbers(line + strlen("xcr0"), &found->answers.xcr0, 1, UINT64_MAX) ||
               fail(error, "line %zu: expected `xcr0 VALUE` in hexadecimal", number);
    if (*line != '#')
        take_cpuinfo_line(found, line);
    return true;
}

static void conclude_cpuinfo(uint64_t features, fm_host *host)
{
    if (features & NEEDS_ARMV8) {
        host->arch = FM_ARCH_AARCH64;
        host->features = features & ARM_FEATURES;
    } else if (features & NEEDS_X86_64 & ~NEED(FPU)) { /* LoongArch has "fpu" too */
        /* Linux lists a feature only if it has turned on that feature's state. */
        host->arch = FM_ARCH_X86_64;
        host->features = (features & X86_FEATURES) | (features & NEED(XSAVE) ? NEED(OSXSAVE) : 0) |
                         (features & NEED(AVX) ? NEED(YMM) : 0) |
                         (features & NEED(AVX512F) ? NEED(ZMM) : 0);
    }
}

static bool conclude(const struct findings *found, struct described_host *described,
                     fm_error *error)
{
    if (found->has_cpuid) {
        described->host.arch = FM_ARCH_X86_64;
        described->host.features = features_of_cpuid(&found->answers);
        return found->has_leaf_0 || fail(error, "the CPUID dump lacks leaf 0");
    }
    if (found->n_lists == 0 && found->has_x86_vendor)
        return fail(error, "this copy of /proc/cpuinfo lacks its `flags` line");
    if (found->n_lists == 0 && !found->has_processor)
        return fail(error, "not a host description: expected the output of `fatmodel host --json`, "
                           "a copy of /proc/cpuinfo or a CPUID dump");
    described->linux_names = true;
    if (found->is_armv8 && !found->has_words) /* as where AT_HWCAP is 0 */
        conclude_cpuinfo(features_of_hwcap(0), &described->host);
    else if (found->n_lists > 0)
        conclude_cpuinfo(found->common & found->list, &described->host);
    return true;
}

/* A copy that went through a web page or a ticket may have other spaces and line ends. */
static void make_spacing_plain(char *text)
{
    for (; *text; text++) {
        if (text[0] == '\r' && text[1] != '\n')
            text[0] = '\n';
        if (text[0] == '\xc2' && text[1] == '\xa0')
            text[0] = text[1] = ' ';
    }
}

bool host_parse(char *text, size_t size, struct described_host *described, fm_error *error)
{
    described->host = (fm_host){.size = sizeof described->host};
    if (strlen(text) != size)
        return fail(error, "the file is binary or UTF-16; a host description is UTF-8 text");
    if (strncmp(text, "\xef\xbb\xbf", 3) == 0)
        text += 3;
    make_spacing_plain(text);
    if (text[strspn(text, SPACES)] == '{')
        return host_parse_json(text, &described->host, error);
    struct findings found = {.list = UINT64_MAX, .common = UINT64_MAX};
    for (size_t number = 1; text; number++)
        if (!take_line(&found, strsep(&text, "\n"), number, error))
            return false;
    return conclude(&found, described, error);
}
