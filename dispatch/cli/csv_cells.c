#include "dispatch/cli/csv_cells.h"

#include <stdio.h>

#include "dispatch/support/utf8.h"

#define DIGITS "0123456789"

bool could_be_thousands(fm_string text)
{
    fm_string span = fmr_trimmed(text);
    const char *digits = span.start + strspn(span.start, "+-");
    size_t before = strspn(digits, DIGITS);
    return before >= 1 && before <= 3 && *digits != '0' &&
           digits + before + 4 == span.start + span.length &&
           strspn(digits + before + 1, DIGITS) == 3;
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
