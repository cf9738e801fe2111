#include "dispatch/support/spelling.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>

/* "Sandy Bridge" and "sandy_bridge" are "sandybridge". */
static void simplify(const char *name, char simple[static MAX_NAME])
{
    size_t length = 0;
    for (; *name && length < MAX_NAME - 1; name++)
        if (!strchr(" -_", *name))
            simple[length++] = (char)tolower((unsigned char)*name);
    simple[length] = '\0';
}

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static size_t edit_distance(const char *a, const char *b)
{
    size_t row[MAX_NAME], length = strlen(b);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replace = diagonal + (*a != b[j - 1]);
            diagonal = row[j];
            row[j] = smaller(replace, smaller(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

size_t typos(const char *given, const char *known)
{
    char a[MAX_NAME], b[MAX_NAME];
    simplify(given, a);
    simplify(known, b);
    return smaller(edit_distance(a, b), strlen(a) > 1 && strstr(b, a) ? MAX_TYPOS : SIZE_MAX);
}
