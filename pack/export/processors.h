/* What LLVM knows of processors. Its C API has no call for any of this, and only warns of a name
 * that it does not know. */
#ifndef PACK_EXPORT_PROCESSORS_H
#define PACK_EXPORT_PROCESSORS_H

#include "pack/base/names.h"
#include "variants/target.h"

/* Adds LLVM's names for the triple to both lists. */
bool llvm_names(const char *triple, struct arena *arena, struct names *cpus, struct names *features,
                struct error *error);

/* The best variant of the architecture whose features the target has, or NULL. */
const struct variant *level_of(const struct target *target, struct error *error);

#endif
