/* Types, addresses, calls and loops. */
#include "pack/tensor/emit/emit.h"

void *emit_array(struct emitter *e, size_t count, size_t size)
{
    void *items = arena_array(&e->arena, count ? count : 1, size);
    if (!items) {
        error_set(e->error, "out of memory");
        longjmp(e->escape, 1);
    }
    return items;
}

LLVMTypeRef integer_type(const struct emitter *e, unsigned bits)
{
    return LLVMIntTypeInContext(e->context, bits);
}

LLVMTypeRef memory_type(const struct emitter *e, fm_dtype dtype)
{
    if (dtype == FM_F32)
        return LLVMFloatTypeInContext(e->context);
    if (dtype == FM_F64)
        return LLVMDoubleTypeInContext(e->context);
    return integer_type(e, 8 * (unsigned)fm_dtype_size(dtype));
}

LLVMTypeRef register_type(const struct emitter *e, fm_dtype dtype)
{
    return dtype == FM_BOOL ? integer_type(e, 1) : memory_type(e, dtype);
}

unsigned lanes_of(LLVMValueRef value)
{
    LLVMTypeRef type = LLVMTypeOf(value);
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMGetVectorSize(type) : 1;
}

LLVMTypeRef with_lanes(LLVMTypeRef element, unsigned lanes)
{
    return lanes > 1 ? LLVMVectorType(element, lanes) : element;
}

LLVMValueRef splat(struct emitter *e, LLVMValueRef value, unsigned lanes)
{
    if (lanes_of(value) == lanes)
        return value;
    LLVMValueRef empty = LLVMGetPoison(with_lanes(LLVMTypeOf(value), lanes));
    LLVMValueRef first = LLVMBuildInsertElement(e->builder, empty, value, size_constant(e, 0), "");
    return LLVMBuildShuffleVector(e->builder, first, empty,
                                  LLVMConstNull(with_lanes(integer_type(e, 32), lanes)), "");
}

LLVMValueRef pick_lanes(struct emitter *e, LLVMValueRef x, LLVMValueRef y, unsigned first,
                        unsigned count)
{
    LLVMTypeRef word = integer_type(e, 32);
    LLVMValueRef *picks = emit_array(e, count, sizeof(LLVMValueRef));
    for (unsigned i = 0; i < count; i++)
        picks[i] = LLVMConstInt(word, first + i, false);
    return LLVMBuildShuffleVector(e->builder, x, y, LLVMConstVector(picks, count), "");
}

LLVMValueRef size_constant(const struct emitter *e, int64_t number)
{
    return LLVMConstInt(e->size_type, (unsigned long long)number, true);
}

LLVMValueRef element_at(struct emitter *e, fm_dtype dtype, LLVMValueRef base, LLVMValueRef position)
{
    if (LLVMIsConstant(position) && LLVMIsNull(position))
        return base;
    return LLVMBuildGEP2(e->builder, memory_type(e, dtype), base, &position, 1, "");
}

LLVMValueRef load_elements(struct emitter *e, fm_dtype dtype, LLVMValueRef address, unsigned lanes)
{
    LLVMTypeRef type = with_lanes(memory_type(e, dtype), lanes);
    LLVMValueRef value = LLVMBuildLoad2(e->builder, type, address, "");
    LLVMSetAlignment(value, (unsigned)fm_dtype_size(dtype));
    return dtype == FM_BOOL ? LLVMBuildIsNotNull(e->builder, value, "") : value;
}

void store_elements(struct emitter *e, fm_dtype dtype, LLVMValueRef address, LLVMValueRef value)
{
    if (dtype == FM_BOOL)
        value = LLVMBuildZExt(e->builder, value, with_lanes(memory_type(e, dtype), lanes_of(value)),
                              "");
    LLVMSetAlignment(LLVMBuildStore(e->builder, value, address), (unsigned)fm_dtype_size(dtype));
}

LLVMValueRef address_of(struct emitter *e, const struct access *access)
{
    return element_at(e, access->buffer->dtype, e->bases[access->buffer->id],
                      emit_size(e, access->offset));
}

void add_attribute(struct emitter *e, LLVMValueRef function_or_call, LLVMAttributeIndex where,
                   const char *name)
{
    LLVMAttributeRef attribute = LLVMCreateEnumAttribute(e->context, attribute_kind(name), 0);
    if (LLVMIsAFunction(function_or_call))
        LLVMAddAttributeAtIndex(function_or_call, where, attribute);
    else
        LLVMAddCallSiteAttribute(function_or_call, where, attribute);
}

/* Moves the builder into it. */
LLVMValueRef new_function(struct emitter *e, const char *name, LLVMTypeRef type)
{
    LLVMValueRef function = LLVMAddFunction(e->module, name, type);
    LLVMSetUnnamedAddress(function, LLVMGlobalUnnamedAddr);
    LLVMPositionBuilderAtEnd(e->builder, LLVMAppendBasicBlockInContext(e->context, function, ""));
    return function;
}

static LLVMValueRef current_function(const struct emitter *e)
{
    return LLVMGetBasicBlockParent(LLVMGetInsertBlock(e->builder));
}

LLVMBasicBlockRef new_block(struct emitter *e)
{
    return LLVMAppendBasicBlockInContext(e->context, current_function(e), "");
}

LLVMValueRef new_variable(struct emitter *e, LLVMTypeRef type)
{
    LLVMBasicBlockRef here = LLVMGetInsertBlock(e->builder);
    LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(current_function(e));
    LLVMPositionBuilder(e->builder, entry, LLVMGetFirstInstruction(entry));
    LLVMValueRef variable = LLVMBuildAlloca(e->builder, type, "");
    LLVMSetAlignment(variable, 8);
    LLVMPositionBuilderAtEnd(e->builder, here);
    return variable;
}

LLVMValueRef call_function(struct emitter *e, LLVMValueRef function, LLVMValueRef *arguments)
{
    return LLVMBuildCall2(e->builder, LLVMGlobalGetValueType(function), function, arguments,
                          LLVMCountParams(function), "");
}

LLVMValueRef call_named(struct emitter *e, const char *name, LLVMTypeRef result,
                        LLVMValueRef *arguments, unsigned count)
{
    LLVMValueRef function = LLVMGetNamedFunction(e->module, name);
    if (!function) {
        LLVMTypeRef *types = emit_array(e, count, sizeof(LLVMTypeRef));
        for (unsigned i = 0; i < count; i++)
            types[i] = LLVMTypeOf(arguments[i]);
        function = LLVMAddFunction(e->module, name, LLVMFunctionType(result, types, count, false));
    }
    return call_function(e, function, arguments);
}

/* For those that are overloaded on their first argument's type alone. */
LLVMValueRef call_intrinsic(struct emitter *e, const char *name, LLVMValueRef *arguments)
{
    LLVMTypeRef type = LLVMTypeOf(arguments[0]);
    unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
    return call_function(e, LLVMGetIntrinsicDeclaration(e->module, id, &type, 1), arguments);
}

LLVMValueRef emit_loop_from(struct emitter *e, LLVMValueRef start)
{
    LLVMBasicBlockRef before = LLVMGetInsertBlock(e->builder), body = new_block(e);
    LLVMBuildBr(e->builder, body);
    LLVMPositionBuilderAtEnd(e->builder, body);
    LLVMValueRef counter = LLVMBuildPhi(e->builder, e->size_type, "");
    LLVMAddIncoming(counter, &start, &before, 1);
    return counter;
}

LLVMValueRef emit_loop_begin(struct emitter *e)
{
    return emit_loop_from(e, size_constant(e, 0));
}

/* Must come straight after emit_loop_begin. */
LLVMValueRef loop_carry(struct emitter *e, LLVMValueRef counter, LLVMValueRef initial)
{
    LLVMBasicBlockRef before = LLVMGetIncomingBlock(counter, 0);
    LLVMValueRef carried = LLVMBuildPhi(e->builder, LLVMTypeOf(initial), "");
    LLVMAddIncoming(carried, &initial, &before, 1);
    return carried;
}

/* Must come straight before emit_loop_end. */
void loop_carry_on(struct emitter *e, LLVMValueRef carried, LLVMValueRef next)
{
    LLVMBasicBlockRef here = LLVMGetInsertBlock(e->builder);
    LLVMAddIncoming(carried, &next, &here, 1);
}

void emit_loop_end(struct emitter *e, LLVMValueRef counter, int64_t step, int64_t limit)
{
    LLVMValueRef next = LLVMBuildNUWAdd(e->builder, counter, size_constant(e, step), "");
    loop_carry_on(e, counter, next);
    LLVMBasicBlockRef after = new_block(e);
    LLVMBuildCondBr(e->builder, LLVMBuildICmp(e->builder, LLVMIntNE, next, emit_size(e, limit), ""),
                    LLVMGetInstructionParent(counter), after);
    LLVMPositionBuilderAtEnd(e->builder, after);
}

LLVMBasicBlockRef emit_loop_test(struct emitter *e, LLVMValueRef condition)
{
    LLVMBasicBlockRef body = new_block(e), after = new_block(e);
    LLVMBuildCondBr(e->builder, condition, body, after);
    LLVMPositionBuilderAtEnd(e->builder, body);
    return after;
}

void emit_loop_repeat(struct emitter *e, LLVMValueRef counter, LLVMValueRef next,
                      LLVMBasicBlockRef after)
{
    loop_carry_on(e, counter, next);
    LLVMBuildBr(e->builder, LLVMGetInstructionParent(counter));
    LLVMPositionBuilderAtEnd(e->builder, after);
}

LLVMValueRef emit_below(struct emitter *e, LLVMValueRef x, LLVMValueRef y)
{
    return LLVMBuildICmp(e->builder, LLVMIntULT, x, y, "");
}

LLVMValueRef emit_smaller(struct emitter *e, LLVMValueRef x, LLVMValueRef y)
{
    return call_intrinsic(e, "llvm.umin", (LLVMValueRef[]){x, y});
}
