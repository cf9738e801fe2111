/* Well-formed UTF-8: no overlong form, no surrogate, and nothing above U+10FFFF. */
#ifndef DISPATCH_SUPPORT_UTF8_H
#define DISPATCH_SUPPORT_UTF8_H

#include <stdbool.h>
#include <string.h>

/* The bytes that come before the first fault; `length` if there is none. */
size_t fms_utf8_span(const char *text, size_t length);

static inline bool fms_is_utf8(const char *text)
{
    return fms_utf8_span(text, strlen(text)) == strlen(text);
}

#endif
