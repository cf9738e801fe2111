#include "pack/readers/lightgbm/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "pack/readers/common/known.h"

enum { MAX_QUOTED_LENGTH = 60 };

void next_line(struct lines *lines)
{
    const char *start = lines->next, *end = start;
    if (start == lines->end) {
        lines->current = (struct span){NULL, NULL};
        return;
    }
    while (end < lines->end && *end != '\n' && *end != '\r')
        end++;
    lines->next = end + (end < lines->end) + (end[0] == '\r' && end[1] == '\n');
    lines->number++;
    while (start < end && isblank((unsigned char)*start))
        start++;
    while (start < end && isblank((unsigned char)end[-1]))
        end--;
    lines->current = (struct span){start, end};
}

bool take_prefix(struct span *span, const char *prefix)
{
    size_t length = strlen(prefix);
    if (!span->start || (size_t)(span->end - span->start) < length ||
        memcmp(span->start, prefix, length) != 0)
        return false;
    span->start += length;
    return true;
}

bool span_is(struct span span, const char *text)
{
    return take_prefix(&span, text) && span.start == span.end;
}

bool take_word(struct span *span, char separator, struct span *word)
{
    while (span->start != span->end && *span->start == separator)
        span->start++;
    word->start = span->start;
    while (span->start != span->end && *span->start != separator)
        span->start++;
    word->end = span->start;
    return word->start != word->end;
}

size_t count_words(struct span span)
{
    size_t count = 0;
    for (struct span word; take_word(&span, ' ', &word);)
        count++;
    return count;
}

bool span_to_double(struct span span, double *value)
{
    char *end = NULL;
    if (span.start != span.end)
        *value = strtod(span.start, &end);
    return end && end == span.end;
}

bool span_to_integer(struct span span, int64_t *value)
{
    char *end = NULL;
    errno = 0;
    if (span.start != span.end)
        *value = strtoll(span.start, &end, 10);
    return end && end == span.end && errno == 0;
}

int quoted_length(struct span span)
{
    return span.end - span.start < MAX_QUOTED_LENGTH ? (int)(span.end - span.start)
                                                     : MAX_QUOTED_LENGTH;
}

bool match_field(const struct lines *lines, struct field *fields, size_t n_fields,
                 const char *ignored, struct error *error)
{
    for (size_t i = 0; i < n_fields; i++) {
        struct span rest = lines->current;
        if (take_prefix(&rest, fields[i].key) &&
            (rest.start == rest.end || take_prefix(&rest, "="))) {
            fields[i].value = rest;
            fields[i].line = lines->number;
            return true;
        }
    }
    struct span rest = lines->current, key;
    if (!take_word(&rest, '=', &key) || *key.start == '#')
        return true;
    size_t length = (size_t)(key.end - key.start);
    return is_listed(ignored, key.start, length) ||
           refuse_unknown("key", key.start, length, error) ||
           fail_in(error, "line %zu: ", lines->number);
}

bool require_field(const struct field *field, struct error *error)
{
    return field->value.start || fail(error, "`%s` is missing", field->key);
}

bool field_integer(const struct field *field, int64_t low, int64_t high, int64_t *value,
                   struct error *error)
{
    if (!require_field(field, error))
        return false;
    if (!span_to_integer(field->value, value) || *value < low || *value > high)
        return fail(error, "line %zu: `%s` is \"%.*s\", not a whole number from %lld to %lld",
                    field->line, field->key, quoted_length(field->value), field->value.start,
                    (long long)low, (long long)high);
    return true;
}

bool check_list_size(const struct field *field, struct list_size size, struct error *error)
{
    if (size.count > 0 && !require_field(field, error))
        return false;
    size_t count = count_words(field->value);
    if (count != size.count)
        return fail(error, "line %zu: `%s` has %zu entries, but `%s` is %lld", field->line,
                    field->key, count, size.because, (long long)size.its_value);
    return true;
}

static bool parse_double(struct span word, void *values, size_t index)
{
    return span_to_double(word, (double *)values + index);
}

static bool parse_integer(struct span word, void *values, size_t index)
{
    int64_t *value = (int64_t *)values + index;
    return span_to_integer(word, value) && *value >= INT32_MIN && *value <= UINT32_MAX;
}

static void *field_list(const struct field *field, struct list_size size,
                        bool (*parse)(struct span word, void *values, size_t index),
                        struct arena *arena, struct error *error)
{
    _Static_assert(sizeof(double) == sizeof(int64_t), "one size serves both kinds of list");
    if (!check_list_size(field, size, error))
        return NULL;
    void *values = arena_array(arena, size.count, sizeof(double));
    if (!values) {
        (void)fail_memory(error);
        return NULL;
    }
    struct span rest = field->value, word;
    for (size_t i = 0; take_word(&rest, ' ', &word); i++) {
        if (!parse(word, values, i)) {
            error_set(error, "line %zu: entry %zu of `%s` is \"%.*s\", not a valid number",
                      field->line, i, field->key, quoted_length(word), word.start);
            return NULL;
        }
    }
    return values;
}

double *field_doubles(const struct field *field, struct list_size size, struct arena *arena,
                      struct error *error)
{
    return field_list(field, size, parse_double, arena, error);
}

int64_t *field_integers(const struct field *field, struct list_size size, struct arena *arena,
                        struct error *error)
{
    return field_list(field, size, parse_integer, arena, error);
}
