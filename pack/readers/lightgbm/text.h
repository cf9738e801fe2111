/* The lines, `key=value` fields and lists of numbers that a LightGBM file is made of. */
#ifndef PACK_READERS_LIGHTGBM_TEXT_H
#define PACK_READERS_LIGHTGBM_TEXT_H

#include <stdint.h>

#include "pack/base/arena.h"
#include "pack/base/error.h"

/* Part of one line of a NUL-terminated file. */
struct span {
    const char *start, *end;
};

struct lines {
    struct span current; /* without blanks at either end; start is NULL past the last line */
    size_t number;
    const char *next, *end;
};

struct field {
    const char *key;
    struct span value; /* start is NULL if the file lacks the field */
    size_t line;
};

void next_line(struct lines *lines);

bool span_is(struct span span, const char *text);
/* If the span starts with the prefix, drops it. */
bool take_prefix(struct span *span, const char *prefix);
/* Takes the next run of characters other than the separator. False if none is left. */
bool take_word(struct span *span, char separator, struct span *word);
size_t count_words(struct span span);
bool span_to_double(struct span span, double *value);
bool span_to_integer(struct span span, int64_t *value);
/* The precision for "%.*s" that quotes the span in a message. */
int quoted_length(struct span span);

/* If the current line is one of these fields, records it. Refuses any other line but a blank one,
 * a comment, or one whose key is in the list `ignored`. */
bool match_field(const struct lines *lines, struct field *fields, size_t n_fields,
                 const char *ignored, struct error *error);

bool require_field(const struct field *field, struct error *error);
bool field_integer(const struct field *field, int64_t low, int64_t high, int64_t *value,
                   struct error *error);

/* How many entries a list must have, and which field says so. */
struct list_size {
    size_t count;
    const char *because;
    int64_t its_value;
};

bool check_list_size(const struct field *field, struct list_size size, struct error *error);
/* These return NULL after an error. Integers are of 32 bits, with or without a sign. */
double *field_doubles(const struct field *field, struct list_size size, struct arena *arena,
                      struct error *error);
int64_t *field_integers(const struct field *field, struct list_size size, struct arena *arena,
                        struct error *error);

#endif
