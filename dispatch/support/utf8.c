#include "dispatch/support/utf8.h"

/* ICU's U8_NEXT is a macro that needs no library or locale, so static builds have it too. */
#include <unicode/utf8.h>

size_t fms_utf8_span(const char *text, size_t length)
{
    const uint8_t *bytes = (const uint8_t *)text;
    size_t valid = 0;
    for (size_t next = 0; next < length; valid = next) {
        UChar32 character;
        U8_NEXT(bytes, next, length, character);
        if (character < 0)
            break;
    }
    return valid;
}
