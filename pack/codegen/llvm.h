/* Shorthands for LLVM's C API. */
#ifndef PACK_CODEGEN_LLVM_H
#define PACK_CODEGEN_LLVM_H

#include <llvm-c/Core.h>
#include <string.h>

#include "pack/base/bytes.h"

#define FOR_EACH_FUNCTION(v, module)                                                               \
    for (LLVMValueRef v = LLVMGetFirstFunction(module); (v); (v) = LLVMGetNextFunction(v))
#define FOR_EACH_GLOBAL(v, module)                                                                 \
    for (LLVMValueRef v = LLVMGetFirstGlobal(module); (v); (v) = LLVMGetNextGlobal(v))
#define FOR_EACH_ALIAS(v, module)                                                                  \
    for (LLVMValueRef v = LLVMGetFirstGlobalAlias(module); (v); (v) = LLVMGetNextGlobalAlias(v))

#define FUNCTION_INDEX ((LLVMAttributeIndex)LLVMAttributeFunctionIndex)

static inline const char *value_name(LLVMValueRef value)
{
    size_t length;
    const char *name = LLVMGetValueName2(value, &length);
    return length ? name : "";
}

static inline unsigned attribute_kind(const char *name)
{
    return LLVMGetEnumAttributeKindForName(name, strlen(name));
}

static inline void set_flag(LLVMValueRef function, const char *name)
{
    LLVMContextRef context = LLVMGetModuleContext(LLVMGetGlobalParent(function));
    LLVMAddAttributeAtIndex(function, FUNCTION_INDEX,
                            LLVMCreateEnumAttribute(context, attribute_kind(name), 0));
}

static inline void remove_attribute(LLVMValueRef function, const char *name)
{
    if (attribute_kind(name))
        LLVMRemoveEnumAttributeAtIndex(function, FUNCTION_INDEX, attribute_kind(name));
    else
        LLVMRemoveStringAttributeAtIndex(function, FUNCTION_INDEX, name, (unsigned)strlen(name));
}

/* The instruction after `previous` in the whole function; the first one if `previous` is NULL. */
static inline LLVMValueRef next_instruction(LLVMValueRef function, LLVMValueRef previous)
{
    if (previous && LLVMGetNextInstruction(previous))
        return LLVMGetNextInstruction(previous);
    LLVMBasicBlockRef block = previous ? LLVMGetNextBasicBlock(LLVMGetInstructionParent(previous))
                                       : LLVMGetFirstBasicBlock(function);
    return block ? LLVMGetFirstInstruction(block) : NULL;
}

/* A name is cut at 255 bytes. The arguments may include the old one. */
void rename_value(LLVMValueRef value, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

LLVMValueRef add_constant(LLVMModuleRef module, LLVMValueRef value, unsigned alignment);
/* Each puts a local constant in the place of a declared global. NULL if there is no such global. */
LLVMValueRef replace_declaration(LLVMModuleRef module, const char *name, LLVMValueRef value,
                                 unsigned alignment);
LLVMValueRef define_constant(LLVMModuleRef module, const char *name, struct bytes bytes,
                             unsigned alignment);

#endif
