#include <Zydis/Zydis.h>
#include <string.h>

#include "pack/audit/audit.h"
#include "variants/table.h"

#define SET(name) [ZYDIS_ISA_SET_##name]
#define VEX STATE_AVX
#define EVEX STATE_AVX512
#define AVX512_VECTORS(name) AVX512_SET(name, name)
#define AVX512_SET(name, feature)                                                                  \
    SET(name##_128) = EVEX | NEED(feature) | NEED(AVX512VL),                                       \
    SET(name##_256) = EVEX | NEED(feature) | NEED(AVX512VL),                                       \
    SET(name##_512) = EVEX | NEED(feature)
#define AVX512_OTHERS(name)                                                                        \
    SET(name##_128N) = EVEX | NEED(name), SET(name##_KOP) = EVEX | NEED(name)

/* What each of Zydis's instruction sets needs. One that is not listed is refused everywhere. */
static const uint64_t set_needs[ZYDIS_ISA_SET_MAX_VALUE + 1] = {
    SET(I86) = NEED(LM),
    SET(I186) = NEED(LM),
    SET(I386) = NEED(LM),
    SET(I486) = NEED(LM),
    SET(I486REAL) = NEED(LM),
    SET(PENTIUMREAL) = NEED(CX8),
    SET(PPRO) = NEED(CMOV),
    SET(LONGMODE) = NEED(LM),
    SET(FAT_NOP) = NEED(LM),
    SET(PAUSE) = NEED(LM),
    SET(X87) = NEED(FPU),
    SET(CMOV) = NEED(CMOV),
    SET(FCMOV) = NEED(CMOV) | NEED(FPU),
    SET(PENTIUMMMX) = NEED(MMX),
    SET(SSE) = NEED(SSE),
    SET(SSEMXCSR) = NEED(SSE),
    SET(SSE_PREFETCH) = NEED(SSE),
    SET(SSE2) = NEED(SSE2),
    SET(SSE2MMX) = NEED(SSE2),
    SET(SSE3) = NEED(SSE3),
    SET(SSE3X87) = NEED(SSE3),
    SET(SSSE3) = NEED(SSSE3),
    SET(SSSE3MMX) = NEED(SSSE3),
    SET(SSE4) = NEED(SSE4_1),
    SET(SSE42) = NEED(SSE4_2),
    SET(POPCNT) = NEED(POPCNT),
    SET(LAHF) = NEED(LAHF),
    SET(CMPXCHG16B) = NEED(CX16),
    SET(MOVBE) = NEED(MOVBE),
    SET(LZCNT) = NEED(LZCNT),
    SET(BMI1) = NEED(BMI1),
    SET(BMI2) = NEED(BMI2),
    SET(AVX) = VEX,
    SET(AVX2) = VEX | NEED(AVX2),
    SET(AVX2GATHER) = VEX | NEED(AVX2),
    SET(FMA) = VEX | NEED(FMA),
    SET(F16C) = VEX | NEED(F16C),
    AVX512_VECTORS(AVX512F),
    AVX512_OTHERS(AVX512F),
    SET(AVX512F_SCALAR) = EVEX,
    AVX512_VECTORS(AVX512BW),
    AVX512_OTHERS(AVX512BW),
    AVX512_VECTORS(AVX512DQ),
    AVX512_OTHERS(AVX512DQ),
    SET(AVX512DQ_SCALAR) = EVEX | NEED(AVX512DQ),
    AVX512_VECTORS(AVX512CD),
    AVX512_SET(AVX512_VNNI, AVX512VNNI),
};

static bool is_allowed(const ZydisDecodedInstruction *instruction, uint64_t features)
{
    /* Older processors run these as a NOP and as bsf, which LLVM counts on. */
    if (instruction->mnemonic == ZYDIS_MNEMONIC_ENDBR64 ||
        instruction->mnemonic == ZYDIS_MNEMONIC_TZCNT)
        return true;
    /* A call enters no kernel, and these would fault outside one. */
    if (instruction->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED ||
        instruction->meta.category == ZYDIS_CATEGORY_SYSCALL ||
        instruction->meta.category == ZYDIS_CATEGORY_IO ||
        instruction->mnemonic == ZYDIS_MNEMONIC_INT)
        return false;
    uint64_t needs = set_needs[instruction->meta.isa_set];
    return needs && !(needs & ~features);
}

static bool needs_linux(const ZydisDecodedInstruction *instruction,
                        const ZydisDecodedOperand *operands)
{
    for (const ZydisDecodedOperand *o = operands; o < operands + instruction->operand_count_visible;
         o++)
        if (o->type == ZYDIS_OPERAND_TYPE_MEMORY && o->mem.type == ZYDIS_MEMOP_TYPE_MEM &&
            (o->mem.segment == ZYDIS_REGISTER_FS || o->mem.segment == ZYDIS_REGISTER_GS ||
             (o->mem.base == ZYDIS_REGISTER_RSP && !o->mem.index && o->mem.disp.value < 0)))
            return true;
    return false;
}

bool audit_x86(const struct variant *variant, struct bytes text, struct findings *found,
               struct error *error)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    for (found->offset = 0; found->offset < text.size; found->offset += instruction.length) {
        if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, text.data + found->offset,
                                               text.size - found->offset, &instruction, operands)))
            return fail(error, "bytes that are no instruction");
        if (!is_allowed(&instruction, variant->target.needs))
            return fail(error, "the instruction %s (%s) is not allowed in %s",
                        ZydisMnemonicGetString(instruction.mnemonic),
                        ZydisISASetGetString(instruction.meta.isa_set), variant->target.name);
        found->needs_linux |= needs_linux(&instruction, operands);
    }
    return true;
}
