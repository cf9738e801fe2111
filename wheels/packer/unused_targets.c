/* lld sets up every target of LLVM, for link-time optimisation, which the packer never asks for.
 * Defining those that fatmodel does not compile for keeps their code out of the wheel. */
#include <stdlib.h>

#define NOTHING(function)                                                                          \
    void function(void);                                                                           \
    void function(void)                                                                            \
    {                                                                                              \
    }

#define UNUSED(target)                                                                             \
    NOTHING(LLVMInitialize##target##TargetInfo)                                                    \
    NOTHING(LLVMInitialize##target##Target)                                                        \
    NOTHING(LLVMInitialize##target##TargetMC)                                                      \
    NOTHING(LLVMInitialize##target##AsmPrinter)                                                    \
    NOTHING(LLVMInitialize##target##AsmParser)

// clang-format off
UNUSED(AMDGPU) UNUSED(AVR) UNUSED(BPF) UNUSED(Hexagon) UNUSED(Lanai) UNUSED(LoongArch) UNUSED(M68k)
UNUSED(Mips) UNUSED(MSP430) UNUSED(NVPTX) UNUSED(PowerPC) UNUSED(RISCV) UNUSED(Sparc) UNUSED(SystemZ)
UNUSED(VE) UNUSED(WebAssembly) UNUSED(XCore) UNUSED(Xtensa)
    // clang-format on

    /* The same goes for the loop optimiser Polly. */
    void polly_plugin(void) __asm__("_Z18getPollyPluginInfov");
void polly_plugin(void)
{
    abort();
}
