/* How the signature's tensors reach the user's function. */
#include <stdlib.h>

#include "pack/llvm_ir/steps.h"

static bool is_value_of(LLVMTypeRef type, const struct tensor_spec *spec)
{
    static const LLVMTypeKind floats[] = {[FM_F16] = LLVMHalfTypeKind,
                                          [FM_BF16] = LLVMBFloatTypeKind,
                                          [FM_F32] = LLVMFloatTypeKind,
                                          [FM_F64] = LLVMDoubleTypeKind};
    if (tensor_spec_count(spec, 1) != 1)
        return false;
    if (spec->dtype >= FM_F16)
        return LLVMGetTypeKind(type) == floats[spec->dtype];
    return LLVMGetTypeKind(type) == LLVMIntegerTypeKind &&
           (LLVMGetIntTypeWidth(type) == 8 * fm_dtype_size(spec->dtype) ||
            (spec->dtype == FM_BOOL && LLVMGetIntTypeWidth(type) == 1));
}

static LLVMTypeRef result_type(LLVMValueRef entry)
{
    LLVMTypeRef type = LLVMGetReturnType(LLVMGlobalGetValueType(entry));
    return LLVMGetTypeKind(type) == LLVMVoidTypeKind ? NULL : type;
}

static bool has_argument(const struct signature_file *signature, int argument)
{
    for (size_t i = 0; i < signature->n_arguments; i++)
        if (signature->arguments[i] == argument)
            return true;
    return false;
}

bool takes_batch(const struct signature_file *signature)
{
    return has_argument(signature, ARGUMENT_BATCH);
}

/* One value may stand for a tensor only where a call sees one row of it. */
static bool passes_as_value(const struct signature_file *signature, size_t tensor, LLVMTypeRef type)
{
    const struct tensor_spec *spec = &signature->tensors[tensor];
    return is_value_of(type, spec) &&
           !(takes_batch(signature) && spec->rank && spec->shape[0] == FM_BATCH);
}

static bool mismatch(const char *what, LLVMTypeRef type, const char *wanted, struct error *error)
{
    char *text = LLVMPrintTypeToString(type);
    error_set(error, "%s is %s, but the signature needs %s", what, text, wanted);
    LLVMDisposeMessage(text);
    return false;
}

static bool match_parameter(LLVMValueRef entry, unsigned index,
                            const struct signature_file *signature, struct error *error)
{
    LLVMTypeRef type = LLVMTypeOf(LLVMGetParam(entry, index));
    int argument = signature->arguments[index];
    char what[32];
    snprintf(what, sizeof what, "parameter %u", index + 1);
    if (argument == ARGUMENT_BATCH)
        return (LLVMGetTypeKind(type) == LLVMIntegerTypeKind && LLVMGetIntTypeWidth(type) >= 32) ||
               mismatch(what, type, "i32 or i64 for the batch", error);
    if (LLVMGetEnumAttributeAtIndex(entry, index + 1, attribute_kind("byval")))
        return fail(error, "%s is a struct passed by value; pass a pointer", what);
    if (type == LLVMPointerTypeInContext(LLVMGetTypeContext(type), 0))
        return true;
    if (argument == ARGUMENT_SCRATCH || (size_t)argument >= signature->n_inputs)
        return mismatch(what, type, "a pointer", error);
    return passes_as_value(signature, (size_t)argument, type) ||
           mismatch(what, type, "a pointer, or the input's one value", error);
}

static bool list_default_arguments(struct signature_file *signature, size_t n_tensors,
                                   struct arena *arena)
{
    if (!(signature->arguments = arena_array(arena, n_tensors + 1, sizeof(int))))
        return false;
    for (size_t i = 0; i < n_tensors; i++)
        signature->arguments[signature->n_arguments++] = (int)i;
    if (signature->scratch_size)
        signature->arguments[signature->n_arguments++] = ARGUMENT_SCRATCH;
    return true;
}

bool match_entry(LLVMValueRef entry, struct signature_file *signature, struct arena *arena,
                 struct error *error)
{
    size_t last = signature->n_inputs + signature->n_outputs - 1;
    LLVMTypeRef result = result_type(entry);
    size_t n_passed = last + !result;
    if (!signature->arguments && !list_default_arguments(signature, n_passed, arena))
        return fail_memory(error);
    if (result && (has_argument(signature, (int)last) || !passes_as_value(signature, last, result)))
        return mismatch("its result", result, "none, or the last output's one value", error);
    if (LLVMCountParams(entry) != signature->n_arguments ||
        LLVMIsFunctionVarArg(LLVMGlobalGetValueType(entry)))
        return fail(error, "it has %u parameters, but the signature passes %zu arguments%s",
                    LLVMCountParams(entry), signature->n_arguments,
                    result ? " and takes the result as the last output" : "");
    for (size_t i = signature->n_inputs; i < n_passed; i++)
        if (!has_argument(signature, (int)i))
            return fail(error, "the signature's arguments leave out output %zu",
                        i - signature->n_inputs);
    if (has_argument(signature, ARGUMENT_SCRATCH) != (signature->scratch_size != 0))
        return fail(error,
                    "the signature needs both a scratch argument and a scratch_size, or neither");
    for (unsigned i = 0; i < signature->n_arguments; i++)
        if (!match_parameter(entry, i, signature, error))
            return false;
    return true;
}

enum { INPUTS, OUTPUTS, ROW, BATCH, SCRATCH, N_PARAMETERS };

struct caller {
    LLVMBuilderRef builder;
    const struct signature_file *signature;
    LLVMValueRef parameters[N_PARAMETERS];
    LLVMTypeRef pointer, size, byte;
};

static LLVMValueRef tensor_address(const struct caller *c, size_t tensor)
{
    const struct tensor_spec *spec = &c->signature->tensors[tensor];
    bool is_input = tensor < c->signature->n_inputs;
    LLVMValueRef index =
        LLVMConstInt(c->size, is_input ? tensor : tensor - c->signature->n_inputs, false);
    LLVMValueRef slot = LLVMBuildGEP2(c->builder, c->pointer,
                                      c->parameters[is_input ? INPUTS : OUTPUTS], &index, 1, "");
    LLVMValueRef start = LLVMBuildLoad2(c->builder, c->pointer, slot, "");
    if (!spec->rank || spec->shape[0] != FM_BATCH)
        return start;
    LLVMValueRef row_size =
        LLVMConstInt(c->size, tensor_spec_count(spec, 1) * fm_dtype_size(spec->dtype), false);
    LLVMValueRef offset = LLVMBuildMul(c->builder, c->parameters[ROW], row_size, "");
    return LLVMBuildGEP2(c->builder, c->byte, start, &offset, 1, "");
}

/* A bool is a byte in memory. */
static LLVMTypeRef stored_type(const struct caller *c, LLVMTypeRef type)
{
    return type == LLVMInt1TypeInContext(LLVMGetTypeContext(type)) ? c->byte : type;
}

static LLVMValueRef argument_value(const struct caller *c, int argument, LLVMTypeRef type)
{
    if (argument == ARGUMENT_SCRATCH)
        return c->parameters[SCRATCH];
    if (argument == ARGUMENT_BATCH)
        return LLVMBuildIntCast2(c->builder, c->parameters[BATCH], type, false, "");
    LLVMValueRef address = tensor_address(c, (size_t)argument);
    if (type == c->pointer)
        return address;
    return LLVMBuildTruncOrBitCast(
        c->builder, LLVMBuildLoad2(c->builder, stored_type(c, type), address, ""), type, "");
}

static void build_call(const struct caller *c, LLVMValueRef entry, LLVMValueRef *arguments)
{
    const struct signature_file *signature = c->signature;
    for (unsigned i = 0; i < signature->n_arguments; i++)
        arguments[i] =
            argument_value(c, signature->arguments[i], LLVMTypeOf(LLVMGetParam(entry, i)));
    LLVMValueRef result = LLVMBuildCall2(c->builder, LLVMGlobalGetValueType(entry), entry,
                                         arguments, (unsigned)signature->n_arguments, "");
    LLVMSetInstructionCallConv(result, LLVMGetFunctionCallConv(entry));
    if (result_type(entry))
        LLVMBuildStore(
            c->builder,
            LLVMBuildZExtOrBitCast(c->builder, result, stored_type(c, LLVMTypeOf(result)), ""),
            tensor_address(c, signature->n_inputs + signature->n_outputs - 1));
    LLVMBuildRetVoid(c->builder);
}

bool add_call(LLVMModuleRef module, const struct signature_file *signature,
              const struct target *target)
{
    LLVMValueRef *arguments = calloc(signature->n_arguments + 1, sizeof *arguments);
    if (!arguments)
        return false;
    LLVMContextRef context = LLVMGetModuleContext(module);
    struct caller c = {LLVMCreateBuilderInContext(context), signature,
                       .pointer = LLVMPointerTypeInContext(context, 0),
                       .size = LLVMIntTypeInContext(context, 8 * target->pointer_bytes),
                       .byte = LLVMInt8TypeInContext(context)};
    LLVMTypeRef types[N_PARAMETERS] = {c.pointer, c.pointer, c.size, c.size, c.pointer};
    LLVMValueRef function = LLVMAddFunction(
        module, IR_CALL_SYMBOL,
        LLVMFunctionType(LLVMVoidTypeInContext(context), types, N_PARAMETERS, false));
    LLVMGetParams(function, c.parameters);
    LLVMPositionBuilderAtEnd(c.builder, LLVMAppendBasicBlockInContext(context, function, ""));
    LLVMValueRef entry = LLVMGetNamedFunction(module, signature->entry);
    build_call(&c, entry, arguments);
    LLVMSetLinkage(entry, LLVMInternalLinkage);
    LLVMDisposeBuilder(c.builder);
    free(arguments);
    return true;
}
