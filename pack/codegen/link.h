#ifndef PACK_CODEGEN_LINK_H
#define PACK_CODEGEN_LINK_H

#include "pack/base/arena.h"
#include "pack/base/bytes.h"
#include "pack/base/error.h"
#include "variants/target.h"

/* Links a variant's object and the runtime helpers into a shared object that imports nothing. */
bool link_variant(const struct target *target, struct bytes object, struct arena *arena,
                  struct bytes *linked, struct error *error);

/* The program to run: the system's lld. The wheels' packer has lld built in and names itself here.
 * It knows such a run by the first flag, and each input by this folder and a descriptor. */
const char *linker_program(void);
#define LINKER_FIRST_FLAG "-shared"
#define LINKER_INPUT_FOLDER "/dev/fd/"

#endif
