#include "dispatch/cli/csv_cells.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dispatch/support/decimal.h"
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

struct span span_of_cell(const struct csv_record *record, size_t column)
{
    return (struct span){csv_cell(record, column), csv_cell_length(record, column)};
}

static bool is_space(char byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

struct span span_trimmed(struct span span)
{
    for (; span.length > 0 && is_space(*span.start); span.length--)
        span.start++;
    while (span.length > 0 && is_space(span.start[span.length - 1]))
        span.length--;
    return span;
}

/* `word` is lower-case letters, and the span may have them in either case. */
static bool is_word(struct span span, const char *word)
{
    size_t i = 0;
    while (i < span.length && (span.start[i] | ('a' - 'A')) == word[i])
        i++;
    return i == span.length && !word[i];
}

static struct cell parse_word(struct span span)
{
    if (span.length == 0)
        return (struct cell){CELL_EMPTY, 0, NAN};
    if (is_word(span, "true") || is_word(span, "false"))
        return (struct cell){CELL_NUMBER, 0, is_word(span, "true")};
    size_t sign = *span.start == '-' || *span.start == '+';
    struct span bare = {span.start + sign, span.length - sign};
    if (is_word(bare, "inf") || is_word(bare, "infinity"))
        return (struct cell){CELL_NUMBER, 0, *span.start == '-' ? -INFINITY : INFINITY};
    bool is_missing = is_word(span, "na") || is_word(bare, "nan");
    return (struct cell){is_missing ? CELL_MISSING : CELL_TEXT, 0, NAN};
}

struct cell parse_cell(struct span text)
{
    struct span span = span_trimmed(text);
    double value = 0;
    char mark = 0;
    return decimal_parse(span.start, span.length, &value, &mark)
               ? (struct cell){CELL_NUMBER, mark, value}
               : parse_word(span);
}

bool could_be_thousands(const char *text)
{
    struct span span = span_trimmed(span_of(text));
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
        double number = parse_cell(text).value;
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
    return isnan(code) ? find_code(table, (struct label){.text = span_trimmed(span_of(text))})
                       : code;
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
        bool shows = byte < 0x80 ? byte >= ' ' && byte <= '~' : valid;
        to += sprintf(to, shows ? "%c" : "\\x%02x", byte);
    }
    sprintf(to, "%s\"", text[i] ? "..." : "");
    return result;
}
