/* The kernel libraries: each folder of variants/, built to bitcode for each kind of target. */
#ifndef PACK_CODEGEN_LIBRARY_H
#define PACK_CODEGEN_LIBRARY_H

#include <llvm-c/Types.h>

#include "pack/base/bytes.h"
#include "pack/base/error.h"
#include "variants/target.h"

/* A new module with the whole of variants/<name>/, or NULL. */
LLVMModuleRef library_load(const char *name, const struct target *target, LLVMContextRef context,
                           struct error *error);

/* Copies in what the module declares and a library defines, and whatever that needs in turn.
 * The runtime library is left out. */
bool library_link_kernels(LLVMModuleRef module, const struct target *target, struct error *error);

/* variants/runtime/ as a relocatable ELF object. Only the variants of an archive have one. */
struct bytes library_runtime_object(const struct target *target);

#endif
