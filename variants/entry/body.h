/* What a program's module defines, so that code generation gives it the entry of the same name.
 * The entries check the call and take it apart; the bodies are inlined into them. */
#ifndef VARIANTS_ENTRY_BODY_H
#define VARIANTS_ENTRY_BODY_H

#include "fatmodel_abi.h"

typedef void predict_body(const void *data, const struct fm_rows *rows, double *out, unsigned flags,
                          void *scratch);
#define PREDICT_BODY_SYMBOL "fm_predict_body"

/* NULL if there is none. Only an entry sets the flag, and its rows lie within the call, so a body
 * needs no argument that every other call would pay for. */
static inline const double *base_margin_of(const struct fm_rows *rows, unsigned flags)
{
    if (!(flags & FM_CALL_BASE_MARGIN))
        return NULL;
    const void *call = (const char *)rows - offsetof(struct fm_call, rows);
    return ((const struct fm_call *)call)->base_margin;
}

typedef void run_body(const void *data, const void *const *inputs, void *const *outputs,
                      const int64_t *sizes, void *scratch, struct fm_team *team);
#define RUN_BODY_SYMBOL "fm_run_body"

/* Fills in the sizes that follow from others, and returns whether all are good. */
typedef int32_t sizes_body(int64_t *sizes);
#define SIZES_BODY_SYMBOL "fm_sizes_body"

#endif
