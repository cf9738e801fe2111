#include "pack/codegen/compile.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Target.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <stdio.h>
#include <stdlib.h>
#include <threads.h>

#include "pack/codegen/library.h"
#include "pack/codegen/llvm.h"
#include "variants/entry/body.h"

#define REGISTER_BACK_END(name)                                                                    \
    (LLVMInitialize##name##TargetInfo(), LLVMInitialize##name##Target(),                           \
     LLVMInitialize##name##TargetMC(), LLVMInitialize##name##AsmPrinter(),                         \
     LLVMInitialize##name##AsmParser(), LLVMInitialize##name##Disassembler())

static void register_back_ends(void)
{
    REGISTER_BACK_END(X86);
    REGISTER_BACK_END(AArch64);
    REGISTER_BACK_END(ARM);
}

void llvm_initialize(void)
{
    static once_flag once = ONCE_FLAG_INIT;
    call_once(&once, register_back_ends);
}

/* Without a handler LLVM prints and exits. An oversized frame is only a warning to it. */
static void record_complaint(LLVMDiagnosticInfoRef info, void *context)
{
    struct error *complaint = context;
    LLVMDiagnosticSeverity severity = LLVMGetDiagInfoSeverity(info);
    if (*complaint->message || (severity != LLVMDSError && severity != LLVMDSWarning))
        return;
    char *text = LLVMGetDiagInfoDescription(info);
    const char *frame = strstr(text, "stack frame size");
    if (severity == LLVMDSError || frame)
        error_set(complaint, "%s", frame ? frame : text);
    LLVMDisposeMessage(text);
}

static bool fail_with(char *message, const char *step, struct error *error)
{
    error_set(error, "%s: %s", step, message);
    LLVMDisposeMessage(message);
    return false;
}

bool compilation_begin(struct compilation *c, const struct target *target, struct error *error)
{
    llvm_initialize();
    *c = (struct compilation){.target = target, .context = LLVMContextCreate()};
    LLVMContextSetDiagnosticHandler(c->context, record_complaint, &c->complaint);
    LLVMTargetRef back_end;
    char *message;
    if (LLVMGetTargetFromTriple(target->triple, &back_end, &message))
        return fail_with(message, target->triple, error);
    /* Bare metal has no loader to fill in a table of addresses. */
    LLVMRelocMode model = strstr(target->triple, "-none-") ? LLVMRelocStatic : LLVMRelocPIC;
    c->machine = LLVMCreateTargetMachine(back_end, target->triple, target->cpu,
                                         target_feature_string(target).text,
                                         LLVMCodeGenLevelDefault, model, LLVMCodeModelDefault);
    return c->machine || fail(error, "LLVM cannot generate code for %s", target->triple);
}

void compilation_end(struct compilation *c)
{
    if (c->machine)
        LLVMDisposeTargetMachine(c->machine);
    LLVMContextDispose(c->context);
}

static void set_attribute(LLVMValueRef function, const char *name, const char *value)
{
    LLVMAddTargetDependentFunctionAttr(function, name, value);
}

static void set_number(LLVMValueRef function, const char *name, unsigned value)
{
    char text[16];
    snprintf(text, sizeof text, "%u", value);
    set_attribute(function, name, text);
}

static void conform_function(LLVMValueRef function, const struct compilation *c)
{
    /* A function's own CPU and features would override those that the loader checks. */
    static const char *const foreign[] = {"target-cpu",    "target-features",
                                          "tune-cpu",      "min-legal-vector-width",
                                          "uwtable",       "ssp",
                                          "sspstrong",     "sspreq",
                                          "probe-stack",   "stack-probe-size",
                                          "use-soft-float"};
    for (size_t i = 0; i < sizeof foreign / sizeof *foreign; i++)
        remove_attribute(function, foreign[i]);
    if (LLVMIsDeclaration(function))
        return;
    const struct target *target = c->target;
    enum target_arch arch = target_arch(target);
    set_flag(function, "nounwind");
    /* Or LLVM would fold calls with the build host's libm, and invent calls to it. */
    set_attribute(function, "no-builtins", "");
    set_attribute(function, "frame-pointer", arch == TARGET_X86_64 ? "all" : "non-leaf");
    set_number(function, "warn-stack-size", MAX_FRAME_BYTES);
    /* Windows overwrites what lies below the stack pointer, and grows a stack a page at a time. */
    if (arch != TARGET_ARM32) {
        set_flag(function, "noredzone");
        set_attribute(function, "probe-stack", "inline-asm");
    }
    if (target->tune)
        set_attribute(function, "tune-cpu", target->tune);
    if (arch == TARGET_X86_64)
        set_number(function, "prefer-vector-width", 8 * target->vector_bytes);
    if (arch == TARGET_AARCH64)
        set_attribute(function, "branch-target-enforcement", "");
}

static void set_module_flag(LLVMModuleRef module, const char *name)
{
    if (LLVMGetModuleFlag(module, name, strlen(name)))
        return;
    LLVMValueRef one = LLVMConstInt(LLVMInt32TypeInContext(LLVMGetModuleContext(module)), 1, false);
    LLVMAddModuleFlag(module, LLVMModuleFlagBehaviorOverride, name, strlen(name),
                      LLVMValueAsMetadata(one));
}

/* The C API cannot remove a flag, but can give it a name that nothing reads. */
void disable_module_flag(LLVMModuleRef module, const char *name)
{
    enum { MAX_FLAGS = 256 };
    LLVMValueRef flags[MAX_FLAGS], parts[3];
    unsigned count = LLVMGetNamedMetadataNumOperands(module, "llvm.module.flags");
    if (count > MAX_FLAGS)
        return;
    LLVMGetNamedMetadataOperands(module, "llvm.module.flags", flags);
    for (unsigned i = 0, length; i < count; i++) {
        LLVMGetMDNodeOperands(flags[i], parts);
        const char *key = LLVMGetMDString(parts[1], &length);
        if (name && (length != strlen(name) || memcmp(key, name, length) != 0))
            continue;
        char unread[128];
        snprintf(unread, sizeof unread, "unread %.*s", (int)length, key);
        LLVMReplaceMDNodeOperandWith(
            flags[i], 1,
            LLVMMDStringInContext2(LLVMGetModuleContext(module), unread, strlen(unread)));
    }
}

static void set_machine(LLVMModuleRef module, const struct compilation *c)
{
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(c->machine);
    LLVMSetModuleDataLayout(module, layout);
    LLVMDisposeTargetData(layout);
    LLVMSetTarget(module, c->target->triple);
}

void conform_module(LLVMModuleRef module, const struct compilation *c)
{
    set_machine(module, c);
    LLVMSetSourceFileName(module, SOURCE_FILE_NAME, strlen(SOURCE_FILE_NAME));
    FOR_EACH_FUNCTION (function, module)
        if (!LLVMGetIntrinsicID(function))
            conform_function(function, c);
    /* A linker protects a program only if all of its objects are marked fit for that: here for
     * checked indirect branches, and for a shadow stack. */
    if (target_arch(c->target) == TARGET_X86_64) {
        set_module_flag(module, "cf-protection-branch");
        set_module_flag(module, "cf-protection-return");
    }
    if (target_arch(c->target) == TARGET_AARCH64) {
        set_module_flag(module, "branch-target-enforcement");
        set_module_flag(module, "guarded-control-stack");
    }
}

#define ENTRY_ROW(id, symbol) {symbol, id##_BODY_SYMBOL},
static const struct {
    const char *symbol, *body;
} entries[] = {FM_ENTRY_TABLE(ENTRY_ROW)};

const char *entry_symbol(enum fm_entry_id entry)
{
    return entries[entry].symbol;
}

/* Linking the kernel libraries then brings in their definitions. */
static void declare_entries(LLVMModuleRef module)
{
    LLVMContextRef context = LLVMGetModuleContext(module);
    LLVMTypeRef call = LLVMPointerTypeInContext(context, 0);
    for (size_t i = 0; i < FM_N_ENTRIES; i++) {
        LLVMValueRef body = LLVMGetNamedFunction(module, entries[i].body);
        if (!body)
            continue;
        LLVMSetLinkage(body, LLVMExternalLinkage);
        LLVMAddFunction(module, entries[i].symbol,
                        LLVMFunctionType(LLVMInt32TypeInContext(context), &call, 1, false));
    }
}

static bool is_entry(const char *name)
{
    for (size_t i = 0; i < FM_N_ENTRIES; i++)
        if (!strcmp(name, entries[i].symbol))
            return true;
    return false;
}

static void hide(LLVMValueRef value)
{
    const char *name = value_name(value);
    if (LLVMIsDeclaration(value) || !strncmp(name, "llvm.", 5))
        return;
    LLVMSetVisibility(value, LLVMDefaultVisibility);
    if (is_entry(name))
        LLVMSetLinkage(value, LLVMExternalLinkage);
    else if (LLVMGetLinkage(value) != LLVMPrivateLinkage)
        LLVMSetLinkage(value, LLVMInternalLinkage);
}

static void hide_all_but_entries(LLVMModuleRef module)
{
    FOR_EACH_FUNCTION (function, module)
        hide(function);
    FOR_EACH_GLOBAL (global, module)
        hide(global);
    FOR_EACH_ALIAS (alias, module)
        hide(alias);
}

bool verify_module(LLVMModuleRef module, struct error *error)
{
    char *message;
    if (LLVMVerifyModule(module, LLVMReturnStatusAction, &message))
        return fail_with(message, "invalid LLVM IR", error);
    LLVMDisposeMessage(message);
    return true;
}

bool run_passes(struct compilation *c, const char *passes, struct error *error)
{
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMPassBuilderOptionsSetLoopVectorization(options, c->target->vector_bytes != 0);
    LLVMPassBuilderOptionsSetSLPVectorization(options, c->target->vector_bytes != 0);
    LLVMErrorRef failure = LLVMRunPasses(c->module, passes, c->machine, options);
    LLVMDisposePassBuilderOptions(options);
    if (!failure)
        return true;
    char *message = LLVMGetErrorMessage(failure);
    error_set(error, "LLVM's passes: %s", message);
    LLVMDisposeErrorMessage(message);
    return false;
}

/* For those who work on kernels: FATMODEL_DUMP_LLVM=DIR keeps each target's optimised module. */
static bool dump(const struct compilation *c, struct error *error)
{
    const char *folder = getenv("FATMODEL_DUMP_LLVM");
    if (!folder)
        return true;
    char path[4096], *message;
    snprintf(path, sizeof path, "%s/%s.ll", folder, c->target->name);
    return !LLVMPrintModuleToFile(c->module, path, &message) || fail_with(message, path, error);
}

bool compile_module(struct compilation *c, const struct program *program, struct error *error)
{
    if (!(c->module = program->emit(program, c->target, c->context, error)))
        return false;
    set_machine(c->module, c);
    declare_entries(c->module);
    if (!library_link_kernels(c->module, c->target, error))
        return fail_in(error, "%s: ", c->complaint.message);
    hide_all_but_entries(c->module);
    conform_module(c->module, c);
    return verify_module(c->module, error) &&
           run_passes(c, program->passes ? program->passes : "default<O2>", error) &&
           dump(c, error);
}

/* LLVM's own count of a frame leaves out what a function allocates as it runs. */
static bool check_frames_are_fixed(LLVMModuleRef module, struct error *error)
{
    FOR_EACH_FUNCTION (function, module)
        for (LLVMValueRef i = NULL; (i = next_instruction(function, i));)
            if (LLVMIsAAllocaInst(i) &&
                (!LLVMIsAConstantInt(LLVMGetOperand(i, 0)) ||
                 LLVMGetInstructionParent(i) != LLVMGetEntryBasicBlock(function)))
                return fail(error, "function '%s' has a stack frame of no fixed size",
                            value_name(function));
    return true;
}

bool emit_object(struct compilation *c, LLVMModuleRef module, struct arena *arena,
                 struct bytes *object, struct error *error)
{
    if (!check_frames_are_fixed(module, error))
        return false;
    LLVMMemoryBufferRef buffer;
    char *message;
    if (LLVMTargetMachineEmitToMemoryBuffer(c->machine, module, LLVMObjectFile, &message, &buffer))
        return fail_with(message, "code generation", error);
    object->size = LLVMGetBufferSize(buffer);
    object->data = arena_copy(arena, LLVMGetBufferStart(buffer), object->size, 1);
    LLVMDisposeMemoryBuffer(buffer);
    if (*c->complaint.message)
        return fail(error, "%s", c->complaint.message);
    return object->data || fail_memory(error);
}
