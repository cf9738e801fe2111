#include <llvm-c/Disassembler.h>
#include <string.h>

#include "pack/audit/audit.h"
#include "pack/codegen/compile.h"

enum { INSTRUCTION_BYTES = 4 };

/* The disassembler takes any system instruction or register, whatever the features. */
static bool is_forbidden_system_instruction(uint32_t word)
{
    bool is_exception = (word & 0xff000000) == 0xd4000000;
    bool is_breakpoint = (word & 0xffe0001f) == 0xd4200000;
    bool is_system = (word & 0xffc00000) == 0xd5000000;
    bool is_hint = (word & 0xfffff01f) == 0xd503201f;
    bool is_barrier = (word & 0xfffff09f) == 0xd503309f && (word & 0x60) != 0x60;
    bool ends_atomic = word == 0xd5033f5f; /* clrex, after a failed compare-and-swap */
    bool moves_flags = (word & 0xffdfffe0) == 0xd51b4200;
    return (is_exception && !is_breakpoint) ||
           (is_system && !is_hint && !is_barrier && !ends_atomic && !moves_flags);
}

/* Not the number 0x18. */
static bool names_x18(const char *line)
{
    for (const char *at = line; (at = strstr(at, "18")); at++)
        if (at - line >= 2 && strchr("xw", at[-1]) && strchr("\t [", at[-2]))
            return true;
    return false;
}

static LLVMDisasmContextRef disassembler_for(const struct target *target, const char *features)
{
    llvm_initialize();
    return LLVMCreateDisasmCPUFeatures(target->triple, target->cpu, features, NULL, 0, NULL, NULL);
}

static bool refuse(const struct variant *variant, uint32_t word, struct error *error)
{
    char text[128] = "";
    LLVMDisasmContextRef any = disassembler_for(&variant->target, "+all");
    LLVMDisasmInstruction(any, (uint8_t *)&word, sizeof word, 0, text, sizeof text);
    LLVMDisasmDispose(any);
    const char *mnemonic = text + strspn(text, "\t ");
    return fail(error, "the instruction %.*s (0x%08x) is not allowed in %s",
                (int)strcspn(mnemonic, "\t "), mnemonic, word, variant->target.name);
}

bool audit_arm(const struct variant *variant, struct bytes text, struct findings *found,
               struct error *error)
{
    LLVMDisasmContextRef limited = disassembler_for(&variant->target, variant->target.features);
    uint32_t word = 0;
    size_t at = 0;
    for (; at + INSTRUCTION_BYTES <= text.size; at += INSTRUCTION_BYTES) {
        char line[128];
        memcpy(&word, text.data + at, sizeof word);
        if (is_forbidden_system_instruction(word) ||
            !LLVMDisasmInstruction(limited, (uint8_t *)&word, sizeof word, 0, line, sizeof line))
            break;
        found->needs_linux |= names_x18(line);
    }
    LLVMDisasmDispose(limited);
    found->offset = at;
    return at == text.size || refuse(variant, word, error);
}
