#include "pack/llvm_ir/program.h"

#include <llvm-c/BitReader.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/Linker.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "pack/base/isolate.h"
#include "pack/codegen/library.h"
#include "pack/llvm_ir/steps.h"
#include "variants/entry/body.h"

/* LLVM's bitcode reader allocates and loops by counts that it takes on trust. */
enum { PARSE_SECONDS = 60 };

struct ir_model {
    struct signature_file signature;
    struct ir_facts facts;
    struct bytes bitcode; /* after the steps */
    struct portability portability;
    bool has_triple;
    enum target_arch arch;
};

static unsigned pointer_bytes(enum target_arch arch)
{
    return arch == TARGET_ARM32 ? 4 : 8;
}

static bool check_target(const struct ir_model *model, const struct target *target,
                         struct error *error)
{
    if (*model->portability.tied.message && model->has_triple && model->arch != target_arch(target))
        return fail(error, "%s, so it cannot be built for %s", model->portability.tied.message,
                    target->triple);
    if (model->portability.holds_pointers && pointer_bytes(model->arch) != target->pointer_bytes)
        return fail(error, "it lays out memory for %u-bit pointers; compile it with --target=%s",
                    8 * pointer_bytes(model->arch), target->triple);
    return true;
}

static LLVMModuleRef emit_ir(const struct program *program, const struct target *target,
                             LLVMContextRef context, struct error *error)
{
    const struct ir_model *model = program->plan;
    LLVMModuleRef module, user = NULL;
    if (!check_target(model, target, error) ||
        !(module = library_load("llvm_ir", target, context, error)))
        return NULL;
    define_constant(module, "fm_ir_facts",
                    (struct bytes){(const void *)&model->facts, sizeof model->facts}, 8);
    rename_value(LLVMGetNamedFunction(module, "fm_ir_run"), RUN_BODY_SYMBOL);
    if (model->facts.n_features)
        rename_value(LLVMGetNamedFunction(module, "fm_ir_predict"), PREDICT_BODY_SYMBOL);

    LLVMMemoryBufferRef buffer = LLVMCreateMemoryBufferWithMemoryRange(
        (const char *)model->bitcode.data, model->bitcode.size, "", false);
    LLVMParseBitcodeInContext2(context, buffer, &user);
    LLVMDisposeMemoryBuffer(buffer);
    if (user) {
        LLVMSetTarget(user, LLVMGetTarget(module));
        LLVMSetDataLayout(user, LLVMGetDataLayoutStr(module));
    }
    if (user && add_call(user, &model->signature, target) && !LLVMLinkModules2(module, user))
        return module;
    error_set(error, "cannot link the module with its entries");
    return NULL;
}

static bool parse(const struct source *source, struct compilation *c, struct error *error)
{
    LLVMMemoryBufferRef buffer = LLVMCreateMemoryBufferWithMemoryRange(
        (const char *)source->bytes.data, source->bytes.size, "line", true);
    char *message;
    if (!LLVMParseIRInContext(c->context, buffer, &c->module, &message))
        return verify_module(c->module, error);
    /* The message starts with the buffer's name and, for text, a line and a column. */
    unsigned long line = strtoul(message + strlen("line:"), NULL, 10);
    const char *cause = strstr(message, "error: ");
    cause = cause ? cause + strlen("error: ") : message;
    error_set(error, "LLVM 19 cannot read it: %.*s", (int)strcspn(cause, "\n"), cause);
    if (line)
        error_prefix(error, "line %lu: ", line);
    LLVMDisposeMessage(message);
    return false;
}

/* LLVM may crash or exit on a damaged file, so a child process tries it first. */
static bool try_parsing(const void *source, struct error *error)
{
    setrlimit(RLIMIT_CPU, &(struct rlimit){PARSE_SECONDS, PARSE_SECONDS + 1});
    struct compilation c;
    return compilation_begin(&c, &variant_at(0)->target, error) && parse(source, &c, error);
}

static bool read_triple(const char *triple, struct ir_model *model, struct error *error)
{
    static const struct {
        const char *prefix;
        enum target_arch arch;
    } known[] = {{"x86_64-", TARGET_X86_64},
                 {"aarch64-", TARGET_AARCH64},
                 {"arm64-", TARGET_AARCH64},
                 {"armv", TARGET_ARM32},
                 {"thumbv", TARGET_ARM32}};
    model->has_triple = *triple;
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        model->arch = known[i].arch;
        if (!*triple || !strncmp(triple, known[i].prefix, strlen(known[i].prefix)))
            return true;
    }
    return fail(error,
                "it was compiled for %s, which lays out memory in its own way; compile it "
                "with --target=x86_64-linux-gnu",
                triple);
}

static LLVMValueRef find_entry(const struct source *source, LLVMModuleRef module, const char *name)
{
    LLVMValueRef entry = LLVMGetNamedFunction(module, name);
    if (entry && !LLVMIsDeclaration(entry))
        return entry;
    char defined[256] = "";
    size_t used = 0;
    FOR_EACH_FUNCTION (function, module)
        if (!LLVMIsDeclaration(function) && used < sizeof defined)
            used += (size_t)snprintf(defined + used, sizeof defined - used, "%s%s",
                                     used ? ", " : "", value_name(function));
    error_set(source->error,
              "the signature's entry '%s' is not among the functions that it defines: %s", name,
              defined);
    return NULL;
}

static bool prepare(const struct source *source, const struct build_options *options,
                    struct compilation *c, struct ir_model *model)
{
    struct error *error = source->error;
    struct signature_file *signature = &model->signature;
    LLVMValueRef entry;
    if (!parse(source, c, error) || !read_triple(LLVMGetTarget(c->module), model, error) ||
        !read_signature_file(source, signature) ||
        !(entry = find_entry(source, c->module, signature->entry)))
        return false;
    if (!match_entry(entry, signature, source->arena, error))
        return fail_in(error, "'%s': ", signature->entry);
    if (!tidy_module(c, entry, error) || !bind_functions(c->module, options->relaxed, error))
        return false;
    relax_alignment(c->module);
    judge_portability(c->module, &model->portability);
    if (source->print_ir) {
        char *text = LLVMPrintModuleToString(c->module);
        fputs(text, source->print_ir);
        LLVMDisposeMessage(text);
    }
    signature->entry = arena_format(source->arena, "%s", value_name(entry));
    LLVMMemoryBufferRef bitcode = LLVMWriteBitcodeToMemoryBuffer(c->module);
    model->bitcode.size = LLVMGetBufferSize(bitcode);
    model->bitcode.data =
        arena_copy(source->arena, LLVMGetBufferStart(bitcode), model->bitcode.size, 1);
    LLVMDisposeMemoryBuffer(bitcode);
    return (signature->entry && model->bitcode.data) || fail_memory(error);
}

/* The driver finds the rest, by trying to build them. */
static void mark_unfit_variants(const struct ir_model *model, struct program *program)
{
    if (*model->portability.tied.message)
        program->unfit_reason = model->portability.tied.message;
    else if (model->arch == TARGET_ARM32 && model->portability.holds_pointers)
        program->unfit_reason = "it lays out memory for 32-bit pointers";
    struct error ignored;
    for (size_t row = 0; program->unfit_reason && row < variant_count(); row++)
        if (!check_target(model, &variant_at(row)->target, &ignored))
            program->unfit_variants |= 1U << row;
}

bool llvm_ir_program(const struct source *source, const struct build_options *options,
                     struct program *program)
{
    struct ir_model *model = arena_array(source->arena, 1, sizeof *model);
    if (!model)
        return fail_memory(source->error);
    if (!run_isolated(try_parsing, source, source->arena, NULL, source->error))
        return false;
    struct compilation c;
    bool prepared = compilation_begin(&c, &variant_at(0)->target, source->error) &&
                    prepare(source, options, &c, model);
    compilation_end(&c);
    if (!prepared)
        return false;

    *program = (struct program){
        .same_bits = !*model->portability.loose.message, .emit = emit_ir, .plan = model};
    if (!describe_program(&model->signature, source->arena, &model->facts, program))
        return fail_memory(source->error);
    if (!program->same_bits && !options->relaxed && !*model->portability.tied.message &&
        source->notes)
        fprintf(source->notes, "fatmodel: variants may give different bits: %s\n",
                model->portability.loose.message);
    mark_unfit_variants(model, program);
    return true;
}
