/* The variants. One row gives both LLVM's feature string and what the loader checks, so generated
 * code can use nothing that the loader has not seen on the host. */
#ifndef VARIANTS_TABLE_H
#define VARIANTS_TABLE_H

#include "variants/cpu_features.h"

// clang-format off
#define NEEDS_X86_64 (NEED(LM) | NEED(FPU) | NEED(CX8) | NEED(CMOV) | NEED(MMX) | NEED(FXSR) | \
                      NEED(SSE) | NEED(SSE2))
#define NEEDS_X86_V2 (NEEDS_X86_64 | NEED(SSE3) | NEED(SSSE3) | NEED(CX16) | NEED(SSE4_1) | \
                      NEED(SSE4_2) | NEED(POPCNT) | NEED(LAHF))
#define NEEDS_X86_V3 (NEEDS_X86_V2 | NEED(FMA) | NEED(MOVBE) | NEED(XSAVE) | NEED(OSXSAVE) | \
                      NEED(AVX) | NEED(F16C) | NEED(BMI1) | NEED(AVX2) | NEED(BMI2) | \
                      NEED(LZCNT) | NEED(YMM))
#define NEEDS_X86_V4 (NEEDS_X86_V3 | NEED(AVX512F) | NEED(AVX512DQ) | NEED(AVX512CD) | \
                      NEED(AVX512BW) | NEED(AVX512VL) | NEED(ZMM))
#define NEEDS_X86_VNNI (NEEDS_X86_V4 | NEED(AVX512VNNI))
#define NEEDS_ARMV8  (NEED(FP) | NEED(ASIMD))
#define NEEDS_ARMV82 (NEEDS_ARMV8 | NEED(CRC32) | NEED(ATOMICS) | NEED(FPHP) | NEED(ASIMDHP) | \
                      NEED(ASIMDRDM) | NEED(DCPOP) | NEED(ASIMDDP))

/* A multiply-accumulate after a load or store can give a wrong result on an early Cortex-A53. */
#define A53_ERRATUM "+fix-cortex-a53-835769"

/* The models that get a variant without asking for it. */
enum packed_for { ANY_MODEL, BYTE_PRODUCTS };

/* X(name, architecture, needs, core to tune for, vector bytes, kernels, errata, packed for), a row
 * to a line.
 *
 * Tuning enables no instruction. `kernels` names the row whose build of the kernel libraries this
 * one links: itself, or an earlier one if no kernel's source tells them apart. `errata` are LLVM's
 * features that work around faults of processors which get this variant.
 * An architecture's first row is its baseline, and a later row is preferred to an earlier one. */
#define VARIANT_TABLE(X) \
    X("x86-64",         X86_64,  NEEDS_X86_64,   "generic",        16, "x86-64",    "",          ANY_MODEL) \
    X("x86-64-v2",      X86_64,  NEEDS_X86_V2,   "generic",        16, "x86-64-v2", "",          ANY_MODEL) \
    X("x86-64-v3",      X86_64,  NEEDS_X86_V3,   "generic",        32, "x86-64-v3", "",          ANY_MODEL) \
    X("x86-64-v4",      X86_64,  NEEDS_X86_V4,   "skylake-avx512", 64, "x86-64-v4", "",          ANY_MODEL) \
    X("x86-64-v4-vnni", X86_64,  NEEDS_X86_VNNI, "skylake-avx512", 64, "x86-64-v4", "",          BYTE_PRODUCTS) \
    X("armv8",          AARCH64, NEEDS_ARMV8,    "cortex-a72",     16, "armv8",     A53_ERRATUM, ANY_MODEL) \
    X("armv8.2",        AARCH64, NEEDS_ARMV82,   "neoverse-n1",    16, "armv8",     "",          ANY_MODEL)
// clang-format on

#endif
