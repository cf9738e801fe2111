/* Puts every machine's code, the entries, the data and the runtime helpers into one module.
 * No pass runs on the whole of it, so code of one variant never moves into another. */
#include <llvm-c/BitReader.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/Linker.h>
#include <llvm-c/Object.h>

#include "fatmodel_abi.h"
#include "pack/audit/audit.h"
#include "pack/codegen/compile.h"
#include "pack/codegen/library.h"
#include "pack/codegen/llvm.h"
#include "pack/export/export.h"

#define ENTRY_PREFIX "fm_export_"

static const char *const entries[] = {
    "run",       "predict_f64", "predict_f32", "predict_with_margin_f64", "predict_with_margin_f32",
    "self_test", "variant",     "run_sized",   "complete_sizes",          "hashed_label"};

struct assembly {
    const struct export_plan *plan;
    struct compilation whole; /* for the first machine */
    struct arena *arena;
    struct error *error;
};

struct text {
    char at[256];
};

static struct text joined(const char *first, const char *separator, const char *second)
{
    struct text text;
    snprintf(text.at, sizeof text.at, "%s%s%s", first, separator, second);
    return text;
}

static bool is_offered(const struct export_facts *facts, const char *entry)
{
    if (strstr(entry, "size"))
        return facts->n_sizes;
    if (strstr(entry, "hashed"))
        return facts->hashes_labels;
    if (strstr(entry, "margin"))
        return facts->takes_base_margin;
    return facts->n_features || !strstr(entry, "predict");
}

/* A section each lets the user's linker drop what is unused. */
static void give_section(const struct assembly *a, LLVMValueRef value, const char *kind)
{
    if (!a->plan->system->is_mach_o)
        LLVMSetSection(value, joined(kind, ".", value_name(value)).at);
}

/* Compiles in a context of its own, and returns a copy in the whole module's. */
static LLVMModuleRef compile_machine(const struct assembly *a, const struct target *target)
{
    struct compilation c;
    LLVMModuleRef copy = NULL;
    if (compilation_begin(&c, target, a->error) && compile_module(&c, a->plan->program, a->error)) {
        FOR_EACH_FUNCTION (function, c.module) {
            if (LLVMIsDeclaration(function))
                continue;
            LLVMAddTargetDependentFunctionAttr(function, "target-cpu", target->cpu);
            LLVMAddTargetDependentFunctionAttr(function, "target-features",
                                               target_feature_string(target).text);
            rename_value(function, "%s.%s", value_name(function), target->name);
            if (!a->plan->system->is_mach_o)
                LLVMSetSection(function, joined(".text", ".", target->name).at);
        }
        LLVMMemoryBufferRef bitcode = LLVMWriteBitcodeToMemoryBuffer(c.module);
        if (LLVMParseBitcodeInContext2(a->whole.context, bitcode, &copy))
            error_set(a->error, "%s", a->whole.complaint.message);
        LLVMDisposeMemoryBuffer(bitcode);
    }
    compilation_end(&c);
    return copy;
}

static void define_bytes(const struct assembly *a, const char *name, struct bytes bytes)
{
    LLVMValueRef global = define_constant(a->whole.module, joined(ENTRY_PREFIX, "", name).at, bytes,
                                          EXPORT_ALIGNMENT);
    if (!global)
        return;
    rename_value(global, "%s.%s", a->plan->name, name);
    give_section(a, global, ".rodata");
}

static LLVMValueRef declare_entry(const struct assembly *a, LLVMModuleRef code, const char *symbol,
                                  const struct target *target)
{
    struct text name = joined(symbol, ".", target->name);
    LLVMValueRef defined = LLVMGetNamedFunction(code, name.at);
    if (!defined)
        return LLVMConstNull(LLVMPointerTypeInContext(a->whole.context, 0));
    LLVMValueRef declared =
        LLVMAddFunction(a->whole.module, name.at, LLVMGlobalGetValueType(defined));
    LLVMSetVisibility(declared, LLVMHiddenVisibility);
    return declared;
}

/* The rows are struct export_variant. */
static void define_variants(const struct assembly *a, const LLVMModuleRef *codes)
{
    const struct export_system *system = a->plan->system;
    LLVMContextRef context = a->whole.context;
    LLVMValueRef rows[sizeof system->machines / sizeof *system->machines];
    for (size_t i = 0; i < system->n_machines; i++) {
        const struct export_machine *machine = &system->machines[i];
        const char *name = machine->target.name;
        LLVMValueRef members[2 + FM_N_ENTRIES] = {
            LLVMConstInt(LLVMInt64TypeInContext(context), machine->target.needs, false),
            add_constant(a->whole.module,
                         LLVMConstStringInContext2(context, name, strlen(name), false), 1),
        };
        for (enum fm_entry_id entry = 0; entry < FM_N_ENTRIES; entry++)
            members[2 + entry] = declare_entry(a, codes[i], entry_symbol(entry), &machine->target);
        rows[i] =
            LLVMConstStructInContext(context, members, sizeof members / sizeof *members, false);
    }
    replace_declaration(a->whole.module, ENTRY_PREFIX "variants",
                        LLVMConstArray2(LLVMTypeOf(rows[0]), rows, system->n_machines), 8);
}

static bool is_exported(const struct assembly *a, LLVMValueRef function)
{
    for (size_t i = 0; i < sizeof entries / sizeof *entries; i++)
        if (!strcmp(value_name(function), joined(a->plan->name, "_", entries[i]).at))
            return true;
    return false;
}

static void hide_all_but_exports(const struct assembly *a)
{
    FOR_EACH_FUNCTION (function, a->whole.module) {
        LLVMSetVisibility(function, LLVMDefaultVisibility);
        if (!LLVMIsDeclaration(function) && !is_exported(a, function))
            LLVMSetLinkage(function, LLVMInternalLinkage);
    }
}

/* The entries shrink to what this model and these machines need. */
static bool specialise_entries(struct assembly *a, const LLVMModuleRef *codes)
{
    const struct export_plan *plan = a->plan;
    if (!(a->whole.module = library_load("export", a->whole.target, a->whole.context, a->error)))
        return false;
    for (size_t i = 0; i < sizeof entries / sizeof *entries; i++)
        if (is_offered(&plan->facts, entries[i]))
            rename_value(
                LLVMGetNamedFunction(a->whole.module, joined(ENTRY_PREFIX, "", entries[i]).at),
                "%s_%s", plan->name, entries[i]);
    hide_all_but_exports(a);
    define_bytes(a, "facts", (struct bytes){(const void *)&plan->facts, sizeof plan->facts});
    define_variants(a, codes);
    conform_module(a->whole.module, &a->whole);
    if (!run_passes(&a->whole, "default<Os>", a->error))
        return false;
    define_bytes(a, "data", plan->program->data);
    define_bytes(a, "probe", plan->probe);
    return true;
}

static bool link_in(const struct assembly *a, LLVMModuleRef module)
{
    return !LLVMLinkModules2(a->whole.module, module) ||
           fail(a->error, "%s", a->whole.complaint.message);
}

/* Only code generation knows which helpers it will call, so all are there, under local names. */
static bool link_helpers(const struct assembly *a)
{
    LLVMModuleRef helpers = library_load("runtime", a->whole.target, a->whole.context, a->error);
    if (!helpers)
        return false;
    conform_module(helpers, &a->whole);
    return link_in(a, helpers);
}

static bool assemble(struct assembly *a)
{
    const struct export_system *system = a->plan->system;
    LLVMModuleRef codes[sizeof system->machines / sizeof *system->machines];
    for (size_t i = 0; i < system->n_machines; i++)
        if (!(codes[i] = compile_machine(a, &system->machines[i].target)))
            return false;
    if (!specialise_entries(a, codes))
        return false;
    for (size_t i = 0; i < system->n_machines; i++)
        if (!link_in(a, codes[i]))
            return false;
    if (!link_helpers(a))
        return false;
    hide_all_but_exports(a);
    FOR_EACH_FUNCTION (function, a->whole.module)
        if (!LLVMIsDeclaration(function) && !LLVMGetSection(function))
            give_section(a, function, ".text");
    /* The interface has neither, and a linker warns where objects differ in them. */
    disable_module_flag(a->whole.module, "min_enum_size");
    disable_module_flag(a->whole.module, "wchar_size");
    return true;
}

static bool check_imports(const struct assembly *a, LLVMBinaryRef binary)
{
    LLVMSectionIteratorRef section = LLVMObjectFileCopySectionIterator(binary);
    LLVMSymbolIteratorRef symbol = LLVMObjectFileCopySymbolIterator(binary);
    bool closed = true;
    for (; closed && !LLVMObjectFileIsSymbolIteratorAtEnd(binary, symbol);
         LLVMMoveToNextSymbol(symbol)) {
        const char *name = LLVMGetSymbolName(symbol);
        LLVMMoveToContainingSection(section, symbol);
        if (LLVMObjectFileIsSectionIteratorAtEnd(binary, section) &&
            strcmp(name, SOURCE_FILE_NAME) != 0 &&
            !(a->plan->system->n_machines > 1 && !strcmp(name, "getauxval")))
            closed = fail(a->error, "its code for %s needs %s, which fatmodel does not supply",
                          a->whole.target->name, name);
    }
    LLVMDisposeSymbolIterator(symbol);
    LLVMDisposeSectionIterator(section);
    return closed;
}

static bool check_object(const struct assembly *a, struct bytes object)
{
    LLVMMemoryBufferRef buffer =
        LLVMCreateMemoryBufferWithMemoryRange((const char *)object.data, object.size, "", false);
    char *message = NULL;
    LLVMBinaryRef binary = LLVMCreateBinary(buffer, a->whole.context, &message);
    bool closed = binary ? check_imports(a, binary) : fail(a->error, "%s", message);
    LLVMDisposeMessage(message);
    LLVMDisposeBinary(binary);
    LLVMDisposeMemoryBuffer(buffer);

    const struct export_system *system = a->plan->system;
    for (size_t i = 0; closed && !system->is_mach_o && i < system->n_machines; i++) {
        const struct export_machine *machine = &system->machines[i];
        if (machine->is_exactly_level &&
            !audit_section(machine->level, object, joined(".text", ".", machine->target.name).at,
                           a->error))
            return fail_in(a->error, "the audit refuses the code: ");
    }
    return closed;
}

bool export_object(const struct export_plan *plan, struct arena *arena, struct bytes *object,
                   struct error *error)
{
    struct assembly a = {plan, .arena = arena, .error = error};
    bool done = compilation_begin(&a.whole, &plan->system->machines[0].target, error) &&
                assemble(&a) && emit_object(&a.whole, a.whole.module, arena, object, error) &&
                check_object(&a, *object);
    compilation_end(&a.whole);
    return done;
}
