/* The module's entries, and a function for each schedule. */
#include "pack/tensor/emit/emit.h"
#include "variants/entry/body.h"

#define CLEAN_UP "sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg"

/* The code is already tiled and vectorised. What is left is to put tiny tensors in registers, to
 * unroll the small loops of linear algebra and of the program, and to hoist addresses. */
const char tensor_passes[] =
    "mergefunc,globaldce,cgscc(inline,function(" CLEAN_UP ",loop-mssa(loop-rotate,licm),"
    "loop(indvars,loop-deletion,loop-unroll-full)," CLEAN_UP ",dse)),globaldce";

/* Those of run_body. A schedule's function also takes the first row to run. */
enum { DATA, INPUTS, OUTPUTS, SIZES, SCRATCH, TEAM, FIRST_ROW, N_PARAMETERS };

static LLVMTypeRef run_type(const struct emitter *e, unsigned n_parameters)
{
    LLVMTypeRef types[N_PARAMETERS] = {[FIRST_ROW] = e->size_type};
    for (int i = 0; i < FIRST_ROW; i++)
        types[i] = e->pointer_type;
    return LLVMFunctionType(e->void_type, types, n_parameters, false);
}

static LLVMValueRef base_of(struct emitter *e, const struct buffer *buffer, LLVMValueRef function)
{
    LLVMValueRef offset = size_constant(e, buffer->offset);
    if (buffer->storage == IN_REGISTERS)
        return new_variable(e,
                            LLVMArrayType2(memory_type(e, buffer->dtype), (uint64_t)buffer->count));
    if (buffer->storage == IN_DATA || buffer->storage == IN_SCRATCH)
        return element_at(
            e, FM_U8, LLVMGetParam(function, buffer->storage == IN_DATA ? DATA : SCRATCH), offset);
    LLVMValueRef list = LLVMGetParam(function, buffer->storage == IN_INPUT ? INPUTS : OUTPUTS);
    LLVMValueRef entry = LLVMBuildGEP2(e->builder, e->pointer_type, list, &offset, 1, "");
    LLVMValueRef start = LLVMBuildLoad2(e->builder, e->pointer_type, entry, "");
    LLVMSetAlignment(start, e->target->pointer_bytes);
    return element_at(e, FM_U8, start,
                      LLVMBuildMul(e->builder, LLVMGetParam(function, FIRST_ROW),
                                   emit_size(e, buffer->row_bytes), ""));
}

static bool is_end(const struct buffer *buffer)
{
    return buffer && (buffer->storage == IN_INPUT || buffer->storage == IN_OUTPUT);
}

/* LLVM takes quadratic time over addresses that all stay live. Past a few hundred inputs and
 * outputs, each step loads those that it needs. */
static bool has_many_ends(const struct schedule *schedule)
{
    enum { MOST_KEPT = 256 };
    size_t count = 0;
    for (const struct buffer *buffer = schedule->buffers; buffer; buffer = buffer->next)
        count += is_end(buffer);
    return count > MOST_KEPT;
}

static void reload_end(struct emitter *e, const struct access *access)
{
    LLVMValueRef function = LLVMGetBasicBlockParent(LLVMGetInsertBlock(e->builder));
    if (access && is_end(access->buffer))
        e->bases[access->buffer->id] = base_of(e, access->buffer, function);
}

void reload_ends(struct emitter *e, const struct step *step)
{
    for (size_t i = 0; e->has_many_ends && i < step->n_arguments; i++)
        reload_end(e, &step->arguments[i]);
    for (size_t i = 0; e->has_many_ends && step->nest && i < step->nest->n_exprs; i++)
        if (step->nest->exprs[i]->kind == EXPR_LOAD)
            reload_end(e, step->nest->exprs[i]->access);
}

static LLVMValueRef emit_schedule(struct emitter *e, const struct schedule *schedule)
{
    LLVMValueRef function = new_function(e, "fm_schedule", run_type(e, N_PARAMETERS));
    add_attribute(e, function, FUNCTION_INDEX, "noinline");
    add_attribute(e, function, 1 + DATA, "noalias");
    add_attribute(e, function, 1 + SCRATCH, "noalias");
    e->sizes = LLVMGetParam(function, SIZES);
    e->team = LLVMGetParam(function, TEAM);
    e->arguments = NULL;
    load_symbols(e, e->sizes);
    e->bases = emit_array(e, schedule->n_buffers, sizeof(LLVMValueRef));
    for (const struct buffer *buffer = schedule->buffers; buffer; buffer = buffer->next)
        if (buffer->first_step)
            e->bases[buffer->id] = base_of(e, buffer, function);
    e->has_many_ends = has_many_ends(schedule);
    emit_block(e, &schedule->body);
    LLVMBuildRetVoid(e->builder);
    return function;
}

/* Runs the schedule while enough rows are left. Returns the first row that it has not run. */
static LLVMValueRef emit_block_loop(struct emitter *e, LLVMValueRef run, LLVMValueRef schedule,
                                    int64_t rows, LLVMValueRef first)
{
    LLVMBuilderRef b = e->builder;
    LLVMBasicBlockRef before = LLVMGetInsertBlock(b), test = new_block(e), body = new_block(e);
    LLVMBasicBlockRef after = new_block(e);
    LLVMValueRef arguments[N_PARAMETERS];
    LLVMGetParams(run, arguments);
    LLVMBuildBr(b, test);
    LLVMPositionBuilderAtEnd(b, test);
    LLVMValueRef row = LLVMBuildPhi(b, e->size_type, "");
    LLVMValueRef batch = LLVMBuildIntCast2(b, load_elements(e, FM_I64, arguments[SIZES], 1),
                                           e->size_type, false, "");
    LLVMValueRef left = LLVMBuildSub(b, batch, row, "");
    LLVMBuildCondBr(b, LLVMBuildICmp(b, LLVMIntUGE, left, size_constant(e, rows), ""), body, after);

    LLVMPositionBuilderAtEnd(b, body);
    arguments[FIRST_ROW] = row;
    call_function(e, schedule, arguments);
    LLVMValueRef next = LLVMBuildAdd(b, row, size_constant(e, rows), "");
    LLVMBuildBr(b, test);
    LLVMAddIncoming(row, (LLVMValueRef[]){first, next}, (LLVMBasicBlockRef[]){before, body}, 2);
    LLVMPositionBuilderAtEnd(b, after);
    return row;
}

static LLVMValueRef emit_run(struct emitter *e, const struct tensor_plan *plan)
{
    LLVMValueRef schedules[MAX_SCHEDULES] = {0}, arguments[N_PARAMETERS];
    for (size_t i = 0; i < plan->n_schedules; i++)
        schedules[i] = emit_schedule(e, &plan->schedules[i]);
    LLVMValueRef run = new_function(e, RUN_BODY_SYMBOL, run_type(e, FIRST_ROW));
    LLVMGetParams(run, arguments);
    arguments[FIRST_ROW] = size_constant(e, 0);
    if (!plan->has_batch)
        call_function(e, schedules[0], arguments);
    for (size_t i = 0; plan->has_batch && i < plan->n_schedules; i++)
        arguments[FIRST_ROW] =
            emit_block_loop(e, run, schedules[i], plan->schedules[i].rows, arguments[FIRST_ROW]);
    LLVMBuildRetVoid(e->builder);
    return run;
}

static void emit_predict(struct emitter *e, const struct tensor_plan *plan, LLVMValueRef run)
{
    LLVMValueRef *words = emit_array(e, plan->n_predict_words, sizeof(LLVMValueRef));
    for (size_t i = 0; i < plan->n_predict_words; i++)
        words[i] = LLVMConstInt(integer_type(e, 64), plan->predict_words[i], false);
    LLVMValueRef contents = LLVMConstArray2(integer_type(e, 64), words, plan->n_predict_words);
    LLVMValueRef table = LLVMAddGlobal(e->module, LLVMTypeOf(contents), "fm_predict_words");
    LLVMSetInitializer(table, contents);
    LLVMSetGlobalConstant(table, true);

    LLVMTypeRef types[] = {e->pointer_type, e->pointer_type, e->pointer_type, integer_type(e, 32),
                           e->pointer_type};
    LLVMValueRef arguments[7] = {[5] = run, table};
    LLVMGetParams(
        new_function(e, PREDICT_BODY_SYMBOL, LLVMFunctionType(e->void_type, types, 5, false)),
        arguments);
    add_attribute(e, call_named(e, "fm_tensor_predict", e->void_type, arguments, 7), FUNCTION_INDEX,
                  "alwaysinline");
    LLVMBuildRetVoid(e->builder);
}

static bool emit_entries(struct emitter *e, const struct tensor_plan *plan)
{
    if (setjmp(e->escape))
        return false;
    LLVMValueRef run = emit_run(e, plan);
    if (plan->n_sizes)
        emit_sizes_body(e, plan);
    if (plan->n_predict_words)
        emit_predict(e, plan, run);
    return true;
}

LLVMModuleRef tensor_emit(const struct program *program, const struct target *target,
                          LLVMContextRef context, struct error *error)
{
    const struct tensor_plan *plan = program->plan;
    if (target->pointer_bytes == 4 && program->scratch_size + program->data.size > INT32_MAX) {
        error_set(error, "the program needs more memory than %s can address", target->name);
        return NULL;
    }
    struct emitter e = {.target = target,
                        .relaxed = plan->relaxed,
                        .n_symbols = plan->n_symbols,
                        .error = error,
                        .context = context,
                        .module = LLVMModuleCreateWithNameInContext("tensor", context),
                        .builder = LLVMCreateBuilderInContext(context),
                        .size_type = LLVMIntTypeInContext(context, 8 * target->pointer_bytes),
                        .pointer_type = LLVMPointerTypeInContext(context, 0),
                        .void_type = LLVMVoidTypeInContext(context)};
    bool done = emit_entries(&e, plan);
    for (int i = 0; i < LIBRARY_COUNT; i++)
        if (e.libraries[i])
            LLVMDisposeModule(e.libraries[i]);
    LLVMDisposeBuilder(e.builder);
    arena_release(&e.arena);
    if (!done)
        LLVMDisposeModule(e.module);
    return done ? e.module : NULL;
}
