/* Control flow, and calls of the kernel libraries. */
#include <inttypes.h>
#include <string.h>

#include "fatmodel_abi.h"
#include "pack/tensor/emit/emit.h"
#include "pack/tensor/origin.h"

/* A kernel on matrices this small is compiled for their sizes. */
enum { SPECIALISED_ELEMENTS = 36, INLINED_ELEMENTS = 16 };

static LLVMValueRef first_argument(struct emitter *e, const struct step *step)
{
    return load_elements(e, step->arguments->buffer->dtype, address_of(e, step->arguments), 1);
}

static void emit_while(struct emitter *e, const struct step *step)
{
    LLVMBasicBlockRef condition = new_block(e);
    LLVMBuildBr(e->builder, condition);
    LLVMPositionBuilderAtEnd(e->builder, condition);
    emit_block(e, &step->blocks[0]);
    LLVMBasicBlockRef body = new_block(e), after = new_block(e);
    LLVMBuildCondBr(e->builder, first_argument(e, step), body, after);
    LLVMPositionBuilderAtEnd(e->builder, body);
    emit_block(e, &step->blocks[1]);
    LLVMBuildBr(e->builder, condition);
    LLVMPositionBuilderAtEnd(e->builder, after);
}

static void emit_case(struct emitter *e, const struct step *step)
{
    LLVMBasicBlockRef otherwise = new_block(e), after = new_block(e);
    LLVMValueRef choice = LLVMBuildSwitch(e->builder, first_argument(e, step), otherwise, 0);
    for (size_t i = 0; i < step->n_blocks; i++) {
        LLVMBasicBlockRef branch = i + 1 < step->n_blocks ? new_block(e) : otherwise;
        if (branch != otherwise)
            LLVMAddCase(choice, LLVMConstInt(integer_type(e, 32), i, false), branch);
        LLVMPositionBuilderAtEnd(e->builder, branch);
        emit_block(e, &step->blocks[i]);
        LLVMBuildBr(e->builder, after);
    }
    LLVMPositionBuilderAtEnd(e->builder, after);
}

/* The kernel with its parameters filled in, so that LLVM specialises it once for all callers. */
static LLVMValueRef bound_kernel(struct emitter *e, const struct step *step)
{
    struct dims parameters = step->call->parameters;
    char name[256];
    int length = snprintf(name, sizeof name, "%.64s_for", step->call->symbol);
    for (int i = 0; i < parameters.count; i++)
        length +=
            snprintf(name + length, sizeof name - (size_t)length, "_%" PRId64, parameters.at[i]);
    LLVMValueRef function = LLVMGetNamedFunction(e->module, name);
    if (function)
        return function;

    unsigned n_pointers = (unsigned)step->n_arguments,
             count = n_pointers + (unsigned)parameters.count;
    LLVMTypeRef *types = emit_array(e, n_pointers, sizeof(LLVMTypeRef));
    LLVMValueRef *arguments = emit_array(e, count, sizeof(LLVMValueRef));
    for (unsigned i = 0; i < n_pointers; i++)
        types[i] = e->pointer_type;
    LLVMBasicBlockRef caller = LLVMGetInsertBlock(e->builder);
    function = new_function(e, name, LLVMFunctionType(e->void_type, types, n_pointers, false));
    LLVMGetParams(function, arguments);
    for (int i = 0; i < parameters.count; i++)
        arguments[n_pointers + (unsigned)i] =
            LLVMConstInt(integer_type(e, 32), (unsigned long long)parameters.at[i], true);
    LLVMValueRef call = call_named(e, step->call->symbol, e->void_type, arguments, count);
    add_attribute(e, call, FUNCTION_INDEX,
                  step->length <= SPECIALISED_ELEMENTS ? "alwaysinline" : "noinline");
    add_attribute(e, function, FUNCTION_INDEX,
                  step->length <= INLINED_ELEMENTS ? "alwaysinline" : "noinline");
    LLVMBuildRetVoid(e->builder);
    LLVMPositionBuilderAtEnd(e->builder, caller);
    return function;
}

static void emit_call(struct emitter *e, const struct step *step)
{
    LLVMValueRef *arguments = emit_array(e, step->n_arguments, sizeof(LLVMValueRef));
    LLVMValueRef counter = step->repeats != 1 ? emit_loop_begin(e) : size_constant(e, 0);
    for (size_t i = 0; i < step->n_arguments; i++) {
        const struct access *access = &step->arguments[i];
        LLVMValueRef skipped =
            LLVMBuildMul(e->builder, counter, emit_size(e, access->strides[0]), "");
        arguments[i] = element_at(e, access->buffer->dtype, address_of(e, access), skipped);
    }
    call_function(e, bound_kernel(e, step), arguments);
    if (step->repeats != 1)
        emit_loop_end(e, counter, 1, step->repeats);
}

static void emit_forest(struct emitter *e, const struct step *step)
{
    LLVMValueRef fields[] = {address_of(e, &step->arguments[1]), emit_size(e, step->repeats),
                             size_constant(e, step->length), size_constant(e, 1)};
    LLVMTypeRef types[] = {e->pointer_type, e->size_type, e->size_type, e->size_type};
    LLVMTypeRef rows_type = LLVMStructTypeInContext(e->context, types, 4, false);
    LLVMValueRef rows = new_variable(e, rows_type);
    for (unsigned i = 0; i < 4; i++)
        LLVMBuildStore(e->builder, fields[i],
                       LLVMBuildStructGEP2(e->builder, rows_type, rows, i, ""));
    unsigned flags =
        step->forest->flags | (step->arguments[1].buffer->dtype == FM_F32 ? FM_CALL_F32 : 0);
    LLVMValueRef arguments[] = {
        address_of(e, &step->arguments[0]), rows, address_of(e, &step->arguments[2]),
        LLVMConstInt(integer_type(e, 32), flags, false), address_of(e, &step->arguments[3])};
    add_attribute(e, call_named(e, step->forest->symbol, e->void_type, arguments, 5),
                  FUNCTION_INDEX, "noinline");
}

/* So that a profile shows the model's own nodes. LLVM numbers names that are taken. */
static void emit_named_nest(struct emitter *e, const struct step *step)
{
    LLVMValueRef function = LLVMGetLastFunction(e->module);
    emit_nest(e, step->nest);
    const char *kind = step->nest->n_carried ? "fm_reduce" : "fm_map";
    while (step->origin && (function = LLVMGetNextFunction(function))) {
        size_t length;
        char name[sizeof(struct origin_label) + 16];
        if (strncmp(LLVMGetValueName2(function, &length), kind, strlen(kind)) != 0)
            continue;
        (void)snprintf(name, sizeof name, "%s:%s", kind, origin_label(step->origin).text);
        LLVMSetValueName2(function, name, strlen(name));
    }
}

void emit_block(struct emitter *e, const struct block *block)
{
    static void (*const emitters[])(struct emitter *, const struct step *) = {
        [STEP_SORT] = emit_sort, [STEP_WHILE] = emit_while,   [STEP_CASE] = emit_case,
        [STEP_CALL] = emit_call, [STEP_FOREST] = emit_forest,
    };
    for (const struct step *step = block->first; step; step = step->next) {
        reload_ends(e, step);
        LLVMBasicBlockRef after = begin_unless_zero(e, step->repeats);
        if (step->kind == STEP_NEST)
            emit_named_nest(e, step);
        else
            emitters[step->kind](e, step);
        end_unless_zero(e, after);
    }
}
