/* From a program to a relocatable object, through LLVM. */
#ifndef PACK_CODEGEN_COMPILE_H
#define PACK_CODEGEN_COMPILE_H

#include <llvm-c/TargetMachine.h>

#include "fatmodel_abi.h"
#include "pack/base/arena.h"
#include "pack/program.h"

/* A thread of musl has 128 KiB of stack in all. */
enum { MAX_FRAME_BYTES = 32 * 1024 };

/* What every object names as its source, so that it does not depend on a path. */
#define SOURCE_FILE_NAME "fatmodel"

/* One module on its way to one target. It must stay where it is, and belongs to one thread. */
struct compilation {
    const struct target *target;
    LLVMContextRef context;
    LLVMTargetMachineRef machine;
    LLVMModuleRef module;
    struct error complaint; /* LLVM's first, if any */
};

/* Registers LLVM's back ends. Any thread may call it, any number of times. */
void llvm_initialize(void);

const char *entry_symbol(enum fm_entry_id entry);

/* Call compilation_end whether or not this succeeds. */
bool compilation_begin(struct compilation *c, const struct target *target, struct error *error);
void compilation_end(struct compilation *c);

/* Makes c->module: the program with its kernels, optimised, with only the entries visible. */
bool compile_module(struct compilation *c, const struct program *program, struct error *error);
/* Gives the module, and each function in it, the target's settings in place of their own. */
void conform_module(LLVMModuleRef module, const struct compilation *c);
/* `name` is NULL for all flags. The module must be valid. */
void disable_module_flag(LLVMModuleRef module, const char *name);
bool verify_module(LLVMModuleRef module, struct error *error);
bool run_passes(struct compilation *c, const char *passes, struct error *error);
/* Generates machine code, which changes the module. Refuses a frame above MAX_FRAME_BYTES. */
bool emit_object(struct compilation *c, LLVMModuleRef module, struct arena *arena,
                 struct bytes *object, struct error *error);

#endif
