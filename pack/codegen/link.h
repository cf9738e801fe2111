#ifndef PACK_CODEGEN_LINK_H
#define PACK_CODEGEN_LINK_H

#include "pack/base/arena.h"
#include "pack/base/bytes.h"
#include "pack/base/error.h"
#include "variants/target.h"

/* Links a variant's object and the runtime helpers into a shared object that imports nothing. */
bool link_variant(const struct target *target, struct bytes object, struct arena *arena,
                  struct bytes *linked, struct error *error);

#endif
