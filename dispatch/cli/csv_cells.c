#include "dispatch/cli/csv_cells.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "dispatch/support/utf8.h"

#define DIGITS "0123456789"

struct label {
    struct span text;
    double number;
    size_t code;
};

struct span span_of(const char *text)
{
    return (struct span){text, strlen(text)};
}

struct span span_trimmed(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    struct span span = span_of(text);
    while (span.length > 0 && isspace((unsigned char)text[span.length - 1]))
        span.length--;
    return span;
}

static bool is_word(struct span span, const char *word)
{
    return span.length == strlen(word) && strncasecmp(span.start, word, span.length) == 0;
}

struct cell parse_cell(char *text)
{
    struct span span = span_trimmed(text);
    if (span.length == 0)
        return (struct cell){CELL_EMPTY, NAN, 0};
    if (is_word(span, "NA"))
        return (struct cell){CELL_MISSING, NAN, 0};
    if (is_word(span, "true") || is_word(span, "false"))
        return (struct cell){CELL_NUMBER, is_word(span, "true"), 0};

    char *mark = text + strcspn(text, ".,");
    char decimal_mark = *mark;
    char *end = NULL;
    *mark = decimal_mark ? '.' : '\0';
    double value = strtod(text, &end);
    *mark = decimal_mark;
    /* strtod also takes 0x1F and nan(1), which in a table are not numbers. */
    if (end != span.start + span.length || strpbrk(text, "xX("))
        return (struct cell){CELL_TEXT, NAN, 0};
    return (struct cell){isnan(value) ? CELL_MISSING : CELL_NUMBER, value, decimal_mark};
}

bool could_be_thousands(const char *text)
{
    struct span span = span_trimmed(text);
    const char *digits = span.start + strspn(span.start, "+-");
    size_t before = strspn(digits, DIGITS);
    return before >= 1 && before <= 3 && *digits != '0' &&
           digits + before + 4 == span.start + span.length &&
           strspn(digits + before + 1, DIGITS) == 3;
}

static int compare_text(const void *left, const void *right)
{
    struct span a = ((const struct label *)left)->text;
    struct span b = ((const struct label *)right)->text;
    return a.length != b.length ? (a.length < b.length ? -1 : 1)
                                : memcmp(a.start, b.start, a.length);
}

static int compare_number(const void *left, const void *right)
{
    double a = ((const struct label *)left)->number;
    double b = ((const struct label *)right)->number;
    return (a > b) - (a < b);
}

/* Beyond 2^53 distinct integers share a double, so only their text tells them apart. */
static bool has_exact_numbers(const struct label_table *table)
{
    for (size_t i = 0; i < table->count; i++)
        if (!(fabs(table->sorted[i].number) < 0x1p53))
            return false;
    return true;
}

static bool fill_table(struct label_table *table, const fm_model *model, size_t list,
                       const char *(*label)(const fm_model *, size_t, size_t), unsigned flags)
{
    if (table->count == 0)
        return true;
    table->sorted = calloc(table->count, sizeof *table->sorted);
    if (!table->sorted)
        return false;
    bool are_truth_values = true;
    for (size_t code = 0; code < table->count; code++) {
        struct span text = span_of(label(model, list, code));
        double number = is_word(text, "true") ? 1 : strtod(text.start, NULL);
        are_truth_values &= is_word(text, "true") || is_word(text, "false");
        table->sorted[code] = (struct label){text, number, code};
    }
    bool were_numbers = flags & FM_COLUMN_NUMERIC_LABELS;
    /* Programs spell a truth value as True, true or TRUE. */
    bool is_boolean = are_truth_values &&
                      (table->count == 1 ||
                       (table->count == 2 && table->sorted[0].number != table->sorted[1].number));
    table->numeric = is_boolean || (were_numbers && has_exact_numbers(table));
    qsort(table->sorted, table->count, sizeof *table->sorted,
          table->numeric ? compare_number : compare_text);
    return true;
}

bool feature_label_table(struct label_table *table, const fm_model *model, size_t feature)
{
    *table = (struct label_table){.count = fm_n_labels(model, feature)};
    return fill_table(table, model, feature, fm_label, fm_feature_flags(model, feature));
}

bool frame_label_table(struct label_table *table, const fm_model *model, size_t frame_column)
{
    *table = (struct label_table){.count = fm_n_frame_labels(model, frame_column)};
    return fill_table(table, model, frame_column, fm_frame_label,
                      fm_frame_column_flags(model, frame_column));
}

static double find_code(const struct label_table *table, struct label key)
{
    const struct label *found = bsearch(&key, table->sorted, table->count, sizeof key,
                                        table->numeric ? compare_number : compare_text);
    return found ? (double)found->code : NAN;
}

double code_of_text(const struct label_table *table, const char *text)
{
    double code = find_code(table, (struct label){.text = span_of(text)});
    return isnan(code) ? find_code(table, (struct label){.text = span_trimmed(text)}) : code;
}

double code_of_number(const struct label_table *table, double value)
{
    return find_code(table, (struct label){.number = value});
}

struct quoted quote(const char *text)
{
    enum { MOST_BYTES = 70 };
    struct quoted result = {"\""};
    char *to = result.text + 1;
    bool valid = fms_is_utf8(text);
    size_t i = 0;
    for (; text[i]; i++) {
        unsigned char byte = (unsigned char)text[i];
        bool continues_character = valid && (byte & 0xc0) == 0x80 && i < MOST_BYTES + 4;
        if (i >= MOST_BYTES && !continues_character)
            break;
        bool shows = byte < 0x80 ? isprint(byte) : valid;
        to += sprintf(to, shows ? "%c" : "\\x%02x", byte);
    }
    sprintf(to, "%s\"", text[i] ? "..." : "");
    return result;
}
