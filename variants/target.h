/* A machine that code is generated for: a variant of an archive, or a target of export. */
#ifndef VARIANTS_TARGET_H
#define VARIANTS_TARGET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct target {
    const char *name;
    const char *triple, *cpu, *tune;
    const char *features;  /* LLVM's feature string for the instructions that it has */
    const char *errata;    /* the same for faults to work around; may be NULL */
    const char *kernels;   /* which build of the kernel libraries it links */
    unsigned vector_bytes; /* 0: no vector unit that keeps the same bits */
    unsigned pointer_bytes;
    uint64_t needs; /* NEED() bits of the features that it is sure to have; 0 if 32-bit */
    bool has_fma;
};

enum target_arch { TARGET_X86_64, TARGET_AARCH64, TARGET_ARM32 };

/* A row of variants/table.h. */
struct variant {
    struct target target;
    enum target_arch arch;
    bool is_for_byte_products; /* other models gain nothing from it */
};

/* A set of rows: bit i stands for variant_at(i). */
typedef uint32_t variant_set;

size_t variant_count(void);
const struct variant *variant_at(size_t row);
const struct variant *variant_find(const char *name); /* NULL if there is none */
variant_set variants_all(void);
variant_set variants_unasked(bool has_byte_products); /* that a model gets by default */
variant_set variants_baselines(void);
variant_set variants_of_arch(enum target_arch arch);
/* Adds the baseline of each architecture that has a variant in the set. */
variant_set variants_with_baselines(variant_set set);

enum target_arch target_arch(const struct target *target);

/* All that code generation is told: the features, the errata and the rules of fatmodel_abi.h. */
struct feature_string {
    char text[4096];
};
struct feature_string target_feature_string(const struct target *target);

#endif
