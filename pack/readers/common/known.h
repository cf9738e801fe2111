/* Allow-lists. What a library adds in a later release must give an error, not wrong numbers.
 * A list is one string of names with spaces between them. */
#ifndef PACK_READERS_COMMON_KNOWN_H
#define PACK_READERS_COMMON_KNOWN_H

#include <json-c/json.h>

#include "pack/base/error.h"
#include "pack/base/metadata.h"

bool is_listed(const char *list, const char *name, size_t length);

/* Always false. `kind` says what the name is, as "key" or "parameter". */
bool refuse_unknown(const char *kind, const char *name, size_t length, struct error *error);

/* Refuses an object's other keys, unless they hold null or an empty list or object. Takes NULL. */
bool check_keys(json_object *object, const char *known, struct error *error);
/* Refuses the other entries of a JSON list of names. Takes NULL. */
bool check_names(json_object *names, const char *known, const char *kind, struct error *error);

/* Releases as numbers that compare in order. 0 is a release that is not stated. */
#define RELEASE(major, minor, patch) ((major) * 1000000 + (minor) * 1000 + (patch))

/* From text such as "1.10.0rc1", or "[ 3, 4, 1 ]". */
int parse_release(const char *text);

/* Keeps a release that a model file states as the metadata's `library_version`. */
void note_release(struct metadata *metadata, int release);

/* Refuses a minor release after the newest that the reader was tested with. The library is named as
 * its Python module is. */
bool check_release(const char *module, int release, struct error *error);

#endif
