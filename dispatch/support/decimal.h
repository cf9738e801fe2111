/* Decimal text to float64 and back: correctly rounded, and the same in every locale.
 *
 * strtod and printf alone take most of the time of scoring a CSV file. The faster libraries
 * (fast_float, double-conversion, Dragonbox) are C++, which the musl and plain C builds cannot
 * compile, and Dragonbox prints the shortest digits where we print 17. So numbers of ordinary size
 * are converted here, in exact integer arithmetic, and the rest by the C library. */
#ifndef DISPATCH_SUPPORT_DECIMAL_H
#define DISPATCH_SUPPORT_DECIMAL_H

#include <stdbool.h>
#include <stddef.h>

/* Whether all of the text is a number such as -12, 1.5, ,5 or 2E-3. If so, stores the nearest
 * float64, and the decimal mark: '.', ',' or 0. */
bool fms_decimal_parse(const char *text, size_t length, double *value, char *mark);
/* The same, but quicker, for text whose only NUL is at its end, and after which 7 more bytes can be
 * read. */
bool fms_decimal_parse_padded(const char *text, size_t length, double *value, char *mark);

enum { DECIMAL_PRINT_ROOM = 40 };

/* Writes what "%.17g" does, which reads back exactly, and returns its end. It adds no NUL, and may
 * change DECIMAL_PRINT_ROOM bytes. Every NaN is "nan", since its sign differs between hosts. */
char *fms_decimal_print(char *to, double value);

#endif
