#include "dispatch/rows/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* A float64 has at most 767 significant digits, and 309 before the mark. */
enum { MAX_DIGITS = 1100, MAX_EXPONENT = 100000 };

struct decimal {
    char text[MAX_DIGITS + 16]; /* the digits alone */
    size_t n_digits;
    long exponent;
    bool is_negative, is_integer;
};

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

static bool take_one_of(fm_string *text, char a, char b)
{
    if (text->length == 0 || (*text->start != a && *text->start != b))
        return false;
    text->start++;
    text->length--;
    return true;
}

static bool take_minus(fm_string *text)
{
    return take_one_of(text, '+', '-') && text->start[-1] == '-';
}

static bool starts_with_digit(fm_string text)
{
    return text.length > 0 && *text.start >= '0' && *text.start <= '9';
}

static long take_digits(fm_string *text, struct decimal *decimal)
{
    long count = 0;
    for (; starts_with_digit(*text) && decimal->n_digits < MAX_DIGITS; text->length--, count++)
        decimal->text[decimal->n_digits++] = *text->start++;
    return count;
}

static bool take_exponent(fm_string *text, struct decimal *decimal)
{
    bool is_negative = take_minus(text), has_digits = starts_with_digit(*text);
    long exponent = 0;
    for (; starts_with_digit(*text); text->length--, text->start++)
        if (exponent < MAX_EXPONENT)
            exponent = 10 * exponent + (*text->start - '0');
    decimal->exponent += is_negative ? -exponent : exponent;
    decimal->is_integer = false;
    return has_digits;
}

static bool read_decimal(fm_string text, struct decimal *decimal)
{
    decimal->n_digits = 0;
    take_digits(&text, decimal);
    decimal->is_integer = !take_one_of(&text, '.', ',');
    decimal->exponent = -take_digits(&text, decimal);
    return decimal->n_digits > 0 &&
           (!take_one_of(&text, 'e', 'E') || take_exponent(&text, decimal)) && text.length == 0;
}

static fm_value value_of(struct decimal *decimal)
{
    uint64_t whole = 0;
    bool fits = decimal->is_integer;
    for (size_t i = 0; fits && i < decimal->n_digits; i++)
        fits = !__builtin_mul_overflow(whole, 10, &whole) &&
               !__builtin_add_overflow(whole, decimal->text[i] - '0', &whole);
    if (fits && !decimal->is_negative)
        return (fm_value){.kind = FM_VALUE_UNSIGNED, .unsigned_integer = whole};
    if (fits && whole - 1 <= INT64_MAX)
        return (fm_value){.kind = FM_VALUE_INTEGER, .integer = -(int64_t)(whole - 1) - 1};
    /* 1.25 is read as 125e-2, since strtod's decimal mark is the locale's. */
    (void)snprintf(decimal->text + decimal->n_digits, sizeof decimal->text - decimal->n_digits,
                   "e%ld", decimal->exponent);
    double number = strtod(decimal->text, NULL);
    return (fm_value){.kind = FM_VALUE_NUMBER, .number = decimal->is_negative ? -number : number};
}

fm_value fmr_read_text(fm_string text)
{
    fm_string bare = fmr_trimmed(text), magnitude = bare;
    struct decimal decimal;
    decimal.is_negative = take_minus(&magnitude);
    if (read_decimal(magnitude, &decimal))
        return value_of(&decimal);
    if (bare.length == 0 || is_word(bare, "na") || is_word(magnitude, "nan"))
        return (fm_value){.kind = FM_VALUE_MISSING};
    if (is_word(bare, "true") || is_word(bare, "false"))
        return (fm_value){.kind = FM_VALUE_BOOLEAN, .integer = is_word(bare, "true")};
    if (is_word(magnitude, "inf") || is_word(magnitude, "infinity"))
        return (fm_value){.kind = FM_VALUE_NUMBER,
                          .number = decimal.is_negative ? -INFINITY : INFINITY};
    return (fm_value){.kind = FM_VALUE_TEXT, .text = text};
}
