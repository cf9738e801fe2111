/* What every kind of model becomes before code generation: pack and export take only this. */
#ifndef PACK_PROGRAM_H
#define PACK_PROGRAM_H

#include <llvm-c/Types.h>

#include "pack/base/bytes.h"
#include "pack/base/error.h"
#include "pack/base/metadata.h"
#include "pack/signature.h"
#include "variants/target.h"

struct build_options {
    bool relaxed;       /* --relaxed: targets without FMA may multiply and add */
    bool small_scratch; /* for a microcontroller: spend time rather than memory */
    bool contributions; /* --contributions */
    bool has_tolerance; /* --tolerance */
    double tolerance;
};

/* Inputs with the answers that every variant must give. They are stored for `verify`. */
struct probe {
    size_t batch;
    const struct bytes *inputs; /* one for each tensor of the signature */
    /* NULL if there is no reference: the variants' own answers are then recorded. */
    const struct bytes *outputs;
    int64_t sizes[FM_MAX_SIZES]; /* if the signature has any; `batch` is then 1 */
};

static inline size_t probe_bytes_of(const struct probe *probe, const struct signature *signature,
                                    const struct tensor_spec *spec)
{
    return signature->n_sizes ? tensor_spec_bytes_at(spec, probe->sizes)
                              : tensor_spec_bytes(spec, probe->batch);
}

/* How far variants may be apart on the probe when they do not promise the same bits. */
#define LOOSE_TOLERANCE 1e-3

struct program {
    struct signature signature;
    struct bytes data; /* tables and weights: one copy serves every target, 32-bit ones too */
    size_t scratch_size;
    struct probe probe;
    const char *error_bound; /* with --tolerance: a number, which no raw score moves by more than */
    bool same_bits;          /* every variant gives the same bits */
    /* Variants with equal has_fma give the same bits, and emit takes either value for any target.
     */
    bool only_fma_differs;
    bool has_byte_products;
    /* If not 0, a variant with wider vectors than these is slower, and gets an earlier one's code.
     */
    unsigned most_vector_bytes;
    /* Variants that cannot take LLVM IR that is not portable, and why not; NULL if it is. */
    variant_set unfit_variants;
    const char *unfit_reason;

    /* Counts that `inspect` shows, such as trees and leaves. */
    size_t n_facts;
    const struct fact {
        const char *name;
        uint64_t value;
    } *facts;
    struct metadata metadata;

    /* Returns a module that defines bodies of variants/entry/body.h, or NULL. It may declare
     * functions of the kernel libraries, which code generation links in. Several threads call
     * this at once, each with its own context, so it must not touch a shared arena. */
    LLVMModuleRef (*emit)(const struct program *program, const struct target *target,
                          LLVMContextRef context, struct error *error);
    const void *plan;   /* emit's own input */
    const char *passes; /* LLVM's pipeline for the linked module; NULL for default<O2> */
};

/* False if memory runs out. */
static inline bool add_fact(struct program *program, const char *name, uint64_t value,
                            struct arena *arena)
{
    struct fact *facts = arena_array(arena, program->n_facts + 1, sizeof *facts);
    if (!facts)
        return false;
    for (size_t i = 0; i < program->n_facts; i++)
        facts[i] = program->facts[i];
    facts[program->n_facts++] = (struct fact){name, value};
    program->facts = facts;
    return true;
}

#endif
