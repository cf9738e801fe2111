#ifndef DISPATCH_SUPPORT_SPELLING_H
#define DISPATCH_SUPPORT_SPELLING_H

#include <stddef.h>

enum { MAX_NAME = 32, MAX_TYPOS = 2 };

/* How far a name is from a known one, whatever their letter case and separators. A part of a name,
 * such as "neoverse", counts as the most typos that are forgiven. */
size_t typos(const char *given, const char *known);

#endif
