/* The packer defines the constants, and gives each function its exported name. */
#ifndef VARIANTS_EXPORT_MODEL_H
#define VARIANTS_EXPORT_MODEL_H

#include "fatmodel.h"
#include "fatmodel_abi.h"
#include "variants/export/layout.h"

struct export_variant {
    uint64_t needs;
    const char *name;
    fm_entry *entries[FM_N_ENTRIES]; /* NULL for those that it lacks */
};

extern const struct export_facts fm_export_facts;
extern const struct export_variant fm_export_variants[];
extern const unsigned char fm_export_data[];
extern const struct export_tensor fm_export_probe[];

const struct export_variant *export_choice(void);

/* Callers' scratch has room for this step, so it needs no alignment. */
static inline unsigned char *aligned_scratch(void *scratch)
{
    return (unsigned char *)scratch + -(uintptr_t)scratch % EXPORT_ALIGNMENT;
}

int fm_export_run(const void *const *inputs, void *const *outputs, size_t batch, void *scratch);
int fm_export_complete_sizes(int64_t *sizes);
int fm_export_run_sized(const void *const *inputs, void *const *outputs, const int64_t *sizes,
                        void *scratch);
int fm_export_predict_f64(const double *rows, size_t n_rows, double *out, unsigned flags,
                          void *scratch);
int fm_export_predict_f32(const float *rows, size_t n_rows, double *out, unsigned flags,
                          void *scratch);
int fm_export_predict_with_margin_f64(const double *rows, size_t n_rows, const double *base_margin,
                                      double *out, unsigned flags, void *scratch);
int fm_export_predict_with_margin_f32(const float *rows, size_t n_rows, const double *base_margin,
                                      double *out, unsigned flags, void *scratch);
int fm_export_self_test(void *scratch);
double fm_export_hashed_label(const char *text, size_t length);
const char *fm_export_variant(void);

#endif
