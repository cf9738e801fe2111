/* The call between the loader and a variant. Archives depend on it: append, never change.
 *
 * The same code runs on every operating system, so the convention is fixed for each architecture:
 * System V on x86-64, also on Windows, and AAPCS64 on Arm. The code uses neither x18 nor a red
 * zone, and touches each 4 KiB of a large frame in turn, as Windows needs. */
#ifndef FATMODEL_ABI_H
#define FATMODEL_ABI_H

#include <stddef.h>
#include <stdint.h>

#define FM_ABI_VERSION 2

struct fm_team;

#if defined(__x86_64__) && defined(_WIN32)
#define FM_CONVENTION __attribute__((sysv_abi))
#else
#define FM_CONVENTION
#endif

/* X(id, symbol): a variant's table of entries. It need not have them all. */
#define FM_ENTRY_TABLE(X)                                                                          \
    X(PREDICT, "fm_variant_predict") /* scores rows */                                             \
    X(RUN, "fm_variant_run")         /* runs a tensor program; a forest has only the first */      \
    X(SIZES, "fm_variant_sizes")     /* checks and completes bounded sizes */

#define FM_ENTRY_ID(id, symbol) FM_ENTRY_##id,
enum fm_entry_id { FM_ENTRY_TABLE(FM_ENTRY_ID) FM_N_ENTRIES };

enum fm_call_flag {
    FM_CALL_RAW = 1,  /* FM_PREDICT_RAW */
    FM_CALL_LEAF = 2, /* FM_PREDICT_LEAF */
    FM_CALL_F32 = 4,  /* the rows are float, not double */
    /* `base_margin` is set. Only for a model with FM_TRAIT_BASE_MARGIN: others ignore the flag. */
    FM_CALL_BASE_MARGIN = 8,
    FM_CALL_CONTRIBUTIONS = 16, /* FM_PREDICT_CONTRIBUTIONS */
};

/* Strides count values. */
struct fm_rows {
    const void *values;
    size_t count;
    ptrdiff_t row_stride, column_stride;
};

/* All that an entry is given. The caller has set the default floating-point mode, checked the flags
 * and the sizes, and passes at least one row. */
struct fm_call {
    /* The caller's sizeof. An entry reads nothing past it, and fails if it needs more. */
    uint32_t size;
    uint32_t flags;
    const void *data; /* the member that all variants share; aligned to 64 bytes, as is scratch */
    void *scratch;
    /* Share 0 does the work. With any other, FM_ENTRY_RUN helps the calls of `team` for a while,
     * and returns FM_OK if it found something to do; the other entries do nothing. */
    uint32_t share, n_shares;

    /* For FM_ENTRY_PREDICT. */
    struct fm_rows rows;
    double *out;

    /* For FM_ENTRY_RUN. */
    const void *const *inputs;
    void *const *outputs;
    const int64_t *sizes; /* the value of each symbolic size; the first is the batch */

    /* With FM_CALL_BASE_MARGIN: an offset for each raw score of each row. */
    const double *base_margin;

    struct fm_team *team; /* for FM_ENTRY_RUN; may be NULL */
    int64_t *open_sizes;  /* for FM_ENTRY_SIZES, as fm_complete_sizes takes them */
};

/* Returns an fm_status. */
typedef int32_t FM_CONVENTION fm_entry(const struct fm_call *call);

/* The entries of call ABI 1, which archives of format 1 have. */
typedef void FM_CONVENTION fm_abi_1_predict(const void *data, const struct fm_rows *rows,
                                            double *out, unsigned flags, void *scratch);
typedef void FM_CONVENTION fm_abi_1_run(const void *data, const void *const *inputs,
                                        void *const *outputs, size_t batch, void *scratch);

#endif
