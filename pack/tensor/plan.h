/* All that code generation needs to know of a tensor program. */
#ifndef PACK_TENSOR_PLAN_H
#define PACK_TENSOR_PLAN_H

#include "pack/program.h"
#include "pack/tensor/schedule.h"

enum { MAX_SCHEDULES = 3 };

/* One of a call's sizes. The symbols come first, and then the formulas in inputs and outputs. */
struct call_size {
    int64_t formula, least, most;
    bool is_free; /* the formula is its own symbol */
    /* A symbol that no input shows, as b in 2*b + 1, is (sizes[shown] - rest) / factor. */
    size_t shown;
    int64_t factor, rest; /* the factor is 0 for any other */
};

struct tensor_plan {
    bool relaxed;
    /* By falling number of rows. With a batch, each runs while that many rows are left. */
    size_t n_schedules;
    struct schedule schedules[MAX_SCHEDULES];
    bool has_batch;
    size_t n_symbols, n_sizes; /* 0 if only an open batch varies */
    struct call_size sizes[FM_MAX_SIZES];
    /* The words of variants/tensor/predict.h; none if the program cannot predict rows. */
    size_t n_predict_words;
    const uint64_t *predict_words;
};

extern const char tensor_passes[];
LLVMModuleRef tensor_emit(const struct program *program, const struct target *target,
                          LLVMContextRef context, struct error *error);

#endif
