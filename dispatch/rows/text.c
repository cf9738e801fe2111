#include "dispatch/rows/text.h"

#include <math.h>
#include <stdio.h>

#include "dispatch/support/decimal.h"

fm_string fmr_trimmed(fm_string text)
{
    for (; text.length > 0 && fmr_is_space(*text.start); text.length--)
        text.start++;
    while (text.length > 0 && fmr_is_space(text.start[text.length - 1]))
        text.length--;
    return text;
}

static bool is_word(fm_string text, const char *word)
{
    size_t i = 0;
    while (i < text.length && word[i] && fmr_lower(text.start[i]) == word[i])
        i++;
    return i == text.length && !word[i];
}

/* Digits alone stay an integer while they fit, since a float64 cannot tell large labels apart. */
static fm_value exact_number(fm_string magnitude, bool is_negative, double nearest)
{
    uint64_t whole = 0;
    bool fits = true;
    for (const char *at = magnitude.start; fits && at < magnitude.start + magnitude.length; at++)
        fits = *at >= '0' && *at <= '9' && !__builtin_mul_overflow(whole, 10, &whole) &&
               !__builtin_add_overflow(whole, *at - '0', &whole);
    if (fits && !is_negative)
        return (fm_value){.kind = FM_VALUE_UNSIGNED, .unsigned_integer = whole};
    if (fits && whole - 1 <= INT64_MAX)
        return (fm_value){.kind = FM_VALUE_INTEGER, .integer = -(int64_t)(whole - 1) - 1};
    return (fm_value){.kind = FM_VALUE_NUMBER, .number = nearest};
}

fm_value fmr_read_text(fm_string text)
{
    fm_string bare = fmr_trimmed(text), magnitude = bare;
    bool is_negative = bare.length > 0 && *bare.start == '-';
    if (is_negative || (bare.length > 0 && *bare.start == '+'))
        magnitude = (fm_string){bare.start + 1, bare.length - 1};
    double number = 0;
    char mark = 0;
    if (fms_decimal_parse(bare.start, bare.length, &number, &mark))
        return exact_number(magnitude, is_negative, number);
    if (bare.length == 0 || is_word(bare, "na") || is_word(magnitude, "nan"))
        return (fm_value){.kind = FM_VALUE_MISSING};
    if (is_word(bare, "true") || is_word(bare, "false"))
        return (fm_value){.kind = FM_VALUE_BOOLEAN, .integer = is_word(bare, "true")};
    if (is_word(magnitude, "inf") || is_word(magnitude, "infinity"))
        return (fm_value){.kind = FM_VALUE_NUMBER, .number = is_negative ? -INFINITY : INFINITY};
    return (fm_value){.kind = FM_VALUE_TEXT, .text = text};
}

static bool respell_interval(const char *text, char *room)
{
    char opens[2], low[21], high[21], closes[2];
    int end = 0;
    const char *decimals = ".0";
    if (sscanf(text, "%1[[(]%20[0123456789-].0, %20[0123456789-].0%1[])]%n", opens, low, high,
               closes, &end) == 4)
        decimals = "";
    else if (sscanf(text, "%1[[(]%20[0123456789-], %20[0123456789-]%1[])]%n", opens, low, high,
                    closes, &end) != 4)
        return false;
    (void)snprintf(room, RESPELLING_BYTES, "%s%s%s, %s%s%s", opens, low, decimals, high, decimals,
                   closes);
    return text[end] == '\0';
}

fm_string fmr_respell(fm_string text, char room[static RESPELLING_BYTES])
{
    static const char midnight[] = " 00:00:00";
    char given[RESPELLING_BYTES - sizeof midnight] = "";
    if (text.length == 0 || text.length >= sizeof given)
        return (fm_string){0};
    memcpy(given, text.start, text.length);
    if (text.length == strlen("2020-01-01") && given[4] == '-' && given[7] == '-')
        (void)snprintf(room, RESPELLING_BYTES, "%s%s", given, midnight);
    else if ((*given != '(' && *given != '[') || !respell_interval(given, room))
        return (fm_string){0};
    return fmr_string(room);
}
