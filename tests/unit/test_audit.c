/* Plants instructions and other faults in variants that are compiled and linked as any other. */
#include "fatmodel_abi.h"
#include "pack/audit/audit.h"
#include "pack/codegen/llvm.h"
#include "pack/driver/pack.h"
#include "pack/export/export.h"
#include "tests/support/test.h"

/* The plan is assembly, which goes after the entry's return. */
static LLVMModuleRef emit_planted(const struct program *program, const struct target *target,
                                  LLVMContextRef context, struct error *error)
{
    (void)error;
    char text[512];
    int length = snprintf(text, sizeof text,
                          ".text\n.globl fm_variant_run\nfm_variant_run:\n%s\nret\n%s\n"
                          ".size fm_variant_run, 64\n",
                          target_arch(target) == TARGET_X86_64 ? "xor %eax, %eax" : "",
                          (const char *)program->plan);
    LLVMModuleRef module = LLVMModuleCreateWithNameInContext("", context);
    LLVMSetModuleInlineAsm2(module, text, (size_t)length);
    return module;
}

static variant_set only(const char *name)
{
    return 1U << (variant_find(name) - variant_at(0));
}

static void expect_refusal(const char *variant, const char *assembly, const char *words)
{
    struct program program = {.emit = emit_planted, .plan = assembly};
    struct arena arena = {0};
    struct bytes archive;
    struct error error = {""};
    CHECK(!pack_program(&program, &(struct pack_options){.variants = only(variant)}, &arena,
                        &archive, &error) &&
              strstr(error.message, words),
          "%s: %s", assembly, error.message);
    arena_release(&arena);
}

TEST(the_packer_refuses_a_planted_instruction)
{
    expect_refusal("x86-64-v3", "vaddps %zmm0, %zmm1, %zmm2", "in fm_variant_run, at 0x");
    expect_refusal("x86-64-v4", "vpermb %zmm0, %zmm1, %zmm2", "vpermb (AVX512_VBMI_512)");
    expect_refusal("x86-64", ".section .other,\"axR\"\nlzcnt %eax, %eax\n.text", "lzcnt");
    expect_refusal("armv8", ".inst 0x4e829420", "sdot (0x4e829420) is not allowed in armv8");
}

TEST(the_packer_refuses_imports_relocations_and_writable_memory)
{
    expect_refusal("x86-64", "call puts", "undefined symbol 'puts'");
    expect_refusal("x86-64", ".weak maybe\nmov maybe@GOTPCREL(%rip), %rax", "imports maybe");
    expect_refusal("armv8", ".section .table,\"awR\"\n.quad fm_variant_run\n.text", "relocations");
    expect_refusal("x86-64", ".section .state,\"awR\"\n.quad 1\n.text", "writable data");
    expect_refusal("x86-64", ".section .both,\"awxR\"\nret\n.text", "writable and executable");
}

/* The command line cannot show this: there, the audit of the variants refuses assembly first. */
static void expect_export_refusal(const char *triple, const char *assembly, const char *words)
{
    struct arena arena = {0};
    struct error error = {""};
    struct export_system system;
    REQUIRE(
        resolve_system(&(struct export_choice){.triple = triple}, stderr, &arena, &system, &error),
        "%s", error.message);
    system.n_machines = 1; /* or the planted entry would be defined twice */
    struct program program = {
        .emit = emit_planted,
        .plan = arena_format(&arena, ".pushsection \".text.%s\",\"ax\"\n%s\n.popsection",
                             system.machines[0].target.name, assembly)};
    struct export_plan plan = {.program = &program, .system = &system, .name = "planted"};
    struct bytes object;
    CHECK(!export_object(&plan, &arena, &object, &error) && strstr(error.message, words), "%s: %s",
          assembly, error.message);
    arena_release(&arena);
}

TEST(export_refuses_a_planted_instruction)
{
    expect_export_refusal("x86_64-linux-gnu", "lzcnt %eax, %eax", "is not allowed in x86-64");
}

/* Each instruction must be refused below its first variant, and allowed from there on. */
struct sample {
    const char *name, *first_variant; /* NULL: none */
    struct bytes code;
};
#define CODE(text) {(const unsigned char *)(text), sizeof(text) - 1}

static void check_samples(enum target_arch arch, const struct sample *samples, size_t count)
{
    for (const struct sample *sample = samples; sample < samples + count; sample++)
        for (size_t row = 0; row < variant_count(); row++) {
            const struct variant *variant = variant_at(row);
            if (variant->arch != arch)
                continue;
            REQUIRE(!sample->first_variant || variant_find(sample->first_variant),
                    "%s: no variant is called %s", sample->name, sample->first_variant);
            bool allowed = sample->first_variant && variant >= variant_find(sample->first_variant);
            struct findings found = {0};
            struct error error;
            CHECK((arch == TARGET_X86_64 ? audit_x86 : audit_arm)(variant, sample->code, &found,
                                                                  &error) == allowed,
                  "%s on %s", sample->name, variant->target.name);
        }
}

TEST(each_x86_instruction_has_its_level)
{
    static const struct sample samples[] = {
        {"endbr64", "x86-64", CODE("\xf3\x0f\x1e\xfa")},
        {"long nop", "x86-64", CODE("\x66\x0f\x1f\x44\x00\x00")},
        {"rep bsf", "x86-64", CODE("\xf3\x0f\xbc\xc0")},
        {"prefetcht0", "x86-64", CODE("\x0f\x18\x08")},
        {"haddps", "x86-64-v2", CODE("\xf2\x0f\x7c\xc0")},
        {"pshufb", "x86-64-v2", CODE("\x66\x0f\x38\x00\xc0")},
        {"roundsd", "x86-64-v2", CODE("\x66\x0f\x3a\x0b\xc0\x00")},
        {"pextrw to memory", "x86-64-v2", CODE("\x66\x0f\x3a\x15\x00\x00")},
        {"pcmpgtq", "x86-64-v2", CODE("\x66\x0f\x38\x37\xc0")},
        {"popcnt", "x86-64-v2", CODE("\xf3\x0f\xb8\xc0")},
        {"fisttp", "x86-64-v2", CODE("\xdb\x08")},
        {"lahf", "x86-64-v2", CODE("\x9f")},
        {"cmpxchg16b", "x86-64-v2", CODE("\x48\x0f\xc7\x08")},
        {"lzcnt", "x86-64-v3", CODE("\xf3\x0f\xbd\xc0")},
        {"movbe", "x86-64-v3", CODE("\x0f\x38\xf0\x00")},
        {"andn", "x86-64-v3", CODE("\xc4\xe2\x78\xf2\xc0")},
        {"shlx", "x86-64-v3", CODE("\xc4\xe2\x79\xf7\xc0")},
        {"vzeroupper", "x86-64-v3", CODE("\xc5\xf8\x77")},
        {"vfmadd132ps", "x86-64-v3", CODE("\xc4\xe2\x79\x98\xc0")},
        {"vcvtph2ps", "x86-64-v3", CODE("\xc4\xe2\x79\x13\xc0")},
        {"vaddps on xmm16", "x86-64-v4", CODE("\x62\xe1\x7c\x08\x58\xc0")},
        {"kmovw", "x86-64-v4", CODE("\xc5\xf8\x90\xc1")},
        {"vpopcntd", NULL, CODE("\x62\xf2\x7d\x48\x55\xc0")},
        {"vpdpbusd on zmm", "x86-64-v4-vnni", CODE("\x62\xf2\x7d\x48\x50\xc0")},
        {"vpdpbusd on xmm", "x86-64-v4-vnni", CODE("\x62\xf2\x7d\x08\x50\xc0")},
        {"AVX-VNNI's vpdpbusd", NULL, CODE("\xc4\xe2\x79\x50\xc0")},
        {"gf2p8mulb", NULL, CODE("\x66\x0f\x38\xcf\xc0")},
        {"aesenc", NULL, CODE("\x66\x0f\x38\xdc\xc0")},
        {"adcx", NULL, CODE("\x66\x0f\x38\xf6\xc0")},
        {"extrq", NULL, CODE("\x66\x0f\x79\xc0")},
        {"syscall", NULL, CODE("\x0f\x05")},
        {"hlt", NULL, CODE("\xf4")},
        {"half an instruction", NULL, CODE("\x90\x0f")},
    };
    check_samples(TARGET_X86_64, samples, sizeof samples / sizeof *samples);
}

TEST(each_arm_instruction_has_its_level)
{
#define WORD(word) {(const unsigned char *)&(const uint32_t){word}, 4}
    const struct sample samples[] = {
        {"bti c", "armv8", WORD(0xd503245f)},     {"fmla", "armv8", WORD(0x4e22cc20)},
        {"dmb ish", "armv8", WORD(0xd5033bbf)},   {"mrs nzcv", "armv8", WORD(0xd53b4200)},
        {"brk", "armv8", WORD(0xd4200020)},       {"sdot", "armv8.2", WORD(0x4e829420)},
        {"ldadd", "armv8.2", WORD(0xb8200041)},   {"crc32b", "armv8.2", WORD(0x1ac24020)},
        {"fadd h0", "armv8.2", WORD(0x1ee22820)}, {"sqrdmlah", "armv8.2", WORD(0x6e828420)},
        {"ldapr", NULL, WORD(0xb8bfc020)},        {"ptrue", NULL, WORD(0x2518e3e0)},
        {"aese", NULL, WORD(0x4e284820)},         {"bfcvt", NULL, WORD(0x1e634020)},
        {"retaa", NULL, WORD(0xd65f0bff)},        {"dc cvadp", NULL, WORD(0xd50b7d20)},
        {"mrs rndr", NULL, WORD(0xd53b2400)},     {"sb", NULL, WORD(0xd50330ff)},
        {"svc", NULL, WORD(0xd4000001)},
    };
    check_samples(TARGET_AARCH64, samples, sizeof samples / sizeof *samples);
}

/* A run entry that does nothing, for a program whose probe says otherwise. */
TEST(a_variant_that_gives_another_answer_is_not_written)
{
    static const double one = 1;
    struct program program = {
        .signature = {.n_outputs = 1, .outputs = &(struct tensor_spec){"y", FM_F64, 0, NULL}},
        .probe = {1, .outputs = &(struct bytes){(const unsigned char *)&one, sizeof one}},
        .same_bits = true,
        .emit = emit_planted,
        .plan = ""};
    variant_set host = variants_of_host();
    struct arena arena = {0};
    struct bytes archive;
    struct error error = {""};
    CU_ASSERT_FALSE(pack_program(&program, &(struct pack_options){.variants = host & -host}, &arena,
                                 &archive, &error));
    CHECK(strstr(error.message, "value 0 is 0, expected 1"), "%s", error.message);
    arena_release(&arena);
}

TEST(code_that_breaks_the_rules_of_other_systems_is_noticed)
{
    static const struct {
        const char *variant;
        bool needs_linux;
        struct bytes code;
    } samples[] = {
        {"x86-64", true, CODE("\x48\x89\x44\x24\xf8")},      /* mov [rsp-8], rax */
        {"x86-64", false, CODE("\x48\x89\x44\x24\x08\x50")}, /* mov [rsp+8], rax; push rax */
        {"x86-64", true, CODE("\x64\x48\x8b\x00")},          /* mov rax, fs:[rax] */
        {"armv8", true, CODE("\xf2\x03\x00\xaa")},           /* mov x18, x0 */
        {"armv8", true, CODE("\x40\x02\x40\xb9")},           /* ldr w0, [x18] */
        {"armv8", false, CODE("\x00\x04\x7d\x92")},          /* and x0, x0, #0x18 */
    };
    for (size_t i = 0; i < sizeof samples / sizeof *samples; i++) {
        const struct variant *variant = variant_find(samples[i].variant);
        struct findings found = {0};
        struct error error;
        CHECK((variant->arch == TARGET_X86_64 ? audit_x86 : audit_arm)(variant, samples[i].code,
                                                                       &found, &error) &&
                  found.needs_linux == samples[i].needs_linux,
              "sample %zu", i);
    }
}
