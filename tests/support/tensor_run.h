/* Runs a tensor program in every form of code that this host can, against the interpreter. */
#ifndef TESTS_SUPPORT_TENSOR_RUN_H
#define TESTS_SUPPORT_TENSOR_RUN_H

#include "pack/tensor/program.h"
#include "tests/support/packed.h"

/* A variant; or, with an `emit` of its own, another target's tiling built for this variant. */
struct code_form {
    const char *name;
    size_t row;
    LLVMModuleRef (*emit)(const struct program *, const struct target *, LLVMContextRef,
                          struct error *);
};

struct code_forms {
    size_t count;
    struct code_form at[8 * sizeof(variant_set) + 2];
};

/* The host's first variant with FMA, or else its baseline. */
struct code_form usual_form(void);
/* The usual form, then the host's other variants, then AVX-512's tiles and a microcontroller's
 * scalar code. Variants that the host cannot run are reported as skipped. */
struct code_forms forms_to_test(void);
/* If this returns false, it has failed the test. */
bool open_form(const struct program *program, struct code_form form, struct arena *arena,
               struct packed *packed);
/* Whether fm_run gives the interpreter's bits, any NaN for a NaN, and writes nothing else. */
bool runs_like_interpreter(const struct packed *packed, const void *const *inputs, size_t batch,
                           struct builder *reference, size_t n_outputs,
                           struct value *const *outputs, struct arena *arena);

struct tensor_call {
    const void *const *inputs;
    const int64_t *sizes;
    fm_team *team;
};
bool call_is_like_interpreter(const struct packed *packed, const struct tensor_call *call,
                              struct builder *reference, size_t n_outputs,
                              struct value *const *outputs, struct arena *arena);

#endif
