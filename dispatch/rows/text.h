/* Text that stands for a value. Nothing here depends on the locale. The prefix fmr_ keeps these
 * names from clashing with a host's in a static link. */
#ifndef DISPATCH_ROWS_TEXT_H
#define DISPATCH_ROWS_TEXT_H

#include <stdbool.h>
#include <string.h>

#include "fatmodel_rows.h"

static inline fm_string fmr_string(const char *text)
{
    return (fm_string){text, text ? strlen(text) : 0};
}

static inline bool fmr_same(fm_string a, fm_string b)
{
    return a.length == b.length && (a.length == 0 || memcmp(a.start, b.start, a.length) == 0);
}

static inline bool fmr_is_space(char byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

static inline int fmr_lower(char byte)
{
    return byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte;
}

static inline bool fmr_is_number(const fm_value *value)
{
    return value->kind >= FM_VALUE_NUMBER && value->kind <= FM_VALUE_BOOLEAN;
}

static inline bool fmr_is_cell(const fm_value *value)
{
    return value->kind == FM_VALUE_CELL || value->kind == FM_VALUE_QUOTED_CELL;
}

static inline bool fmr_is_missing(const fm_value *value)
{
    return value->kind == FM_VALUE_MISSING ||
           (value->kind == FM_VALUE_NUMBER && value->number != value->number);
}

static inline double fmr_number(const fm_value *value)
{
    if (value->kind == FM_VALUE_NUMBER)
        return value->number;
    return value->kind == FM_VALUE_UNSIGNED ? (double)value->unsigned_integer
                                            : (double)value->integer;
}

fm_string fmr_trimmed(fm_string text);

/* The missing value, boolean, integer or nearest float64 that the text spells, or else the text. */
fm_value fmr_read_text(fm_string text);

enum { RESPELLING_BYTES = 64 };

/* pandas prints one object in two ways, by what else its column holds: the interval (0, 18] also as
 * (0.0, 18.0], and a midnight also without its time. Returns the other way, or empty text. */
fm_string fmr_respell(fm_string text, char room[static RESPELLING_BYTES]);

#endif
