#include "pack/forest/program.h"

#include <llvm-c/Linker.h>

#include "pack/codegen/library.h"
#include "pack/codegen/llvm.h"
#include "pack/forest/embed.h"
#include "pack/forest/probe.h"
#include "pack/forest/reference.h"
#include "pack/forest/straight.h"
#include "variants/contributions/layout.h"
#include "variants/entry/body.h"
#include "variants/forest/layout.h"

enum { PROBE_BYTES = 32 << 10, SMALL_PROBE_BYTES = 1 << 10 };
/* Each variant with such code adds to the time of packing, so it is for those where it was timed.
 */
enum { LEAST_STRAIGHT_VECTOR_BYTES = 32 };

/* What a program points to. */
struct forest_parts {
    struct forest_plan plan;
    int64_t input_shape[2], output_shape[2];
    struct tensor_spec input, output;
    struct fact facts[2];
};

static void set_constant(LLVMModuleRef module, const char *name, uint32_t value)
{
    LLVMValueRef global = LLVMGetNamedGlobal(module, name);
    LLVMSetInitializer(global, LLVMConstInt(LLVMGlobalGetValueType(global), value, 0));
    LLVMSetLinkage(global, LLVMInternalLinkage);
}

static bool add_contributions(LLVMModuleRef module, const struct target *target,
                              struct error *error)
{
    LLVMModuleRef more = library_load("contributions", target, LLVMGetModuleContext(module), error);
    return more && (!LLVMLinkModules2(module, more) ||
                    fail(error, "cannot link the kernels for contributions"));
}

/* Trees are data, so a variant is the kernel library less what this forest does not need. */
static LLVMModuleRef emit_forest(const struct program *program, const struct target *target,
                                 LLVMContextRef context, struct error *error)
{
    const struct forest_plan *plan = program->plan;
    LLVMModuleRef module = library_load("forest", target, context, error);
    if (!module)
        return NULL;
    if (plan->contributions && !add_contributions(module, target, error)) {
        LLVMDisposeModule(module);
        return NULL;
    }
    bool is_straight =
        plan->n_straight_trees && target->vector_bytes >= LEAST_STRAIGHT_VECTOR_BYTES;
    if (is_straight)
        emit_straight_exits(module, plan, target->vector_bytes);
    set_constant(module, FOREST_STRAIGHT_SYMBOL, is_straight);
    set_constant(module, FOREST_ABILITIES_SYMBOL, plan->abilities);
    set_constant(module, FOREST_TRANSFORMS_SYMBOL, plan->transforms);
    const char *body = plan->contributions ? CONTRIBUTIONS_KERNEL_SYMBOL : FOREST_KERNEL_SYMBOL;
    rename_value(LLVMGetNamedFunction(module, body), PREDICT_BODY_SYMBOL);
    return module;
}

static void describe_tensors(const struct forest *forest, struct forest_parts *parts,
                             struct signature *signature)
{
    signature->n_features = (size_t)forest->n_features;
    signature->predict_width = forest_width(forest, 0);
    signature->raw_width = forest_width(forest, FM_PREDICT_RAW);
    signature->leaf_width = forest_width(forest, FM_PREDICT_LEAF);
    signature->takes_base_margin = forest->margin_use != MARGIN_REFUSED;
    signature->has_contributions = parts->plan.contributions;
    parts->input_shape[0] = parts->output_shape[0] = FM_BATCH;
    parts->input_shape[1] = forest->n_features;
    parts->output_shape[1] = (int64_t)signature->predict_width;
    parts->input = (struct tensor_spec){"rows", FM_F64, 2, parts->input_shape};
    parts->output = (struct tensor_spec){"prediction", FM_F64, signature->predict_width > 1 ? 2 : 1,
                                         parts->output_shape};
    signature->n_inputs = signature->n_outputs = 1;
    signature->inputs = &parts->input;
    signature->outputs = &parts->output;
}

bool forest_program_with(const struct forest *forest, const struct plan_options *options,
                         struct arena *arena, struct program *program, struct error *error)
{
    struct forest_parts *parts = arena_array(arena, 1, sizeof *parts);
    if (!parts)
        return fail_memory(error);
    if (!plan_forest(forest, options, arena, &parts->plan, error))
        return false;
    parts->facts[0] = (struct fact){"trees", (uint64_t)forest->n_trees};
    parts->facts[1] = (struct fact){"leaves", parts->plan.n_leaves};
    bool mostly_walks = parts->plan.abilities & CAN_MASK_DEEP && !parts->plan.contributions;
    *program = (struct program){
        .signature = forest->signature,
        .data = parts->plan.tables,
        .scratch_size = parts->plan.scratch_size,
        .same_bits = true,
        .most_vector_bytes = mostly_walks ? MOST_ROW_VECTOR_BYTES : 0,
        .n_facts = sizeof parts->facts / sizeof *parts->facts,
        .facts = parts->facts,
        .emit = emit_forest,
        .plan = &parts->plan,
        /* The library was optimised when it was built. */
        .passes = "ipsccp,function(simplifycfg),globaldce,cgscc(inline),"
                  "function(sroa,instsimplify,simplifycfg,adce),globaldce",
    };
    describe_tensors(forest, parts, &program->signature);
    size_t probe_bytes = options->small_scratch ? SMALL_PROBE_BYTES : PROBE_BYTES;
    return forest_probe(forest, probe_bytes, arena, &program->probe) || fail_memory(error);
}

bool forest_program(const struct forest *forest, const struct build_options *options,
                    struct arena *arena, struct program *program, struct error *error)
{
    struct plan_options planning = {.small_scratch = options->small_scratch,
                                    .contributions = options->contributions};
    return forest_program_with(forest, &planning, arena, program, error);
}
