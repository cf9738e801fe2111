/* A Python object knows things that its saved model does not. The Python package writes them down,
 * as docs/readers.md describes, and the readers judge them. */
#ifndef PACK_READERS_COMMON_OBJECT_H
#define PACK_READERS_COMMON_OBJECT_H

#include <json-c/json.h>

#include "pack/source.h"

/* Sets source->object from source->object_path, if there is one, for the caller to release. */
bool load_object(struct source *source);

/* Refuses an unknown release, and a subclass that predicts in its own way. Takes NULL. */
bool check_object(json_object *object, struct error *error);

/* NULL if there is no object, or it has no such attribute. */
json_object *object_attribute(json_object *object, const char *name);

#endif
