/* What the loader does around a call, for a model that is linked in. */
#include "fatmodel_float_mode.h"
#include "fatmodel_label_hash.h"
#include "variants/export/model.h"

static int call_entry(enum fm_entry_id entry, struct fm_call *call, void *scratch)
{
    call->size = sizeof *call;
    call->data = fm_export_data;
    call->scratch = aligned_scratch(scratch);
    call->n_shares = 1;
    uint64_t mode = enter_default_float_mode();
    int status = export_choice()->entries[entry](call);
    leave_default_float_mode(mode);
    return status;
}

static int predict(const void *values, size_t n_rows, const double *base_margin, double *out,
                   unsigned flags, unsigned type_flag, void *scratch)
{
    if (flags > FM_PREDICT_CONTRIBUTIONS || !(fm_export_facts.predict_flags >> flags & 1) ||
        (base_margin && !fm_export_facts.takes_base_margin))
        return FM_ERR_UNSUPPORTED;
    if (!scratch)
        return FM_ERR_SCRATCH;
    if (!n_rows)
        return FM_OK;
    if (!values || !out)
        return FM_ERR_ARGUMENT;
    struct fm_call call = {.flags = flags | type_flag | (base_margin ? FM_CALL_BASE_MARGIN : 0),
                           .rows = {values, n_rows, (ptrdiff_t)fm_export_facts.n_features, 1},
                           .out = out,
                           .base_margin = base_margin};
    return call_entry(FM_ENTRY_PREDICT, &call, scratch);
}

int fm_export_predict_f64(const double *rows, size_t n_rows, double *out, unsigned flags,
                          void *scratch)
{
    return predict(rows, n_rows, NULL, out, flags, 0, scratch);
}

int fm_export_predict_f32(const float *rows, size_t n_rows, double *out, unsigned flags,
                          void *scratch)
{
    return predict(rows, n_rows, NULL, out, flags, FM_CALL_F32, scratch);
}

int fm_export_predict_with_margin_f64(const double *rows, size_t n_rows, const double *base_margin,
                                      double *out, unsigned flags, void *scratch)
{
    return predict(rows, n_rows, base_margin, out, flags, 0, scratch);
}

int fm_export_predict_with_margin_f32(const float *rows, size_t n_rows, const double *base_margin,
                                      double *out, unsigned flags, void *scratch)
{
    return predict(rows, n_rows, base_margin, out, flags, FM_CALL_F32, scratch);
}

double fm_export_hashed_label(const char *text, size_t length)
{
    return fm_value_of_hash(fm_hash_text(text, length));
}

int fm_export_complete_sizes(int64_t *sizes)
{
    struct fm_call call = {0};
    call.open_sizes = sizes;
    return sizes ? call_entry(FM_ENTRY_SIZES, &call, NULL) : FM_ERR_ARGUMENT;
}

int fm_export_run_sized(const void *const *inputs, void *const *outputs, const int64_t *sizes,
                        void *scratch)
{
    int64_t all[FM_MAX_SIZES];
    if (!inputs || !outputs || !sizes)
        return FM_ERR_ARGUMENT;
    if (!scratch)
        return FM_ERR_SCRATCH;
    for (size_t i = 0; i < fm_export_facts.n_sizes; i++)
        all[i] = sizes[i];
    struct fm_call call = {.inputs = inputs, .outputs = outputs, .sizes = all};
    int status = fm_export_complete_sizes(all);
    return status == FM_OK ? call_entry(FM_ENTRY_RUN, &call, scratch) : status;
}

int fm_export_run(const void *const *inputs, void *const *outputs, size_t batch, void *scratch)
{
    const int64_t sizes[] = {(int64_t)batch};
    if (fm_export_facts.n_sizes)
        return fm_export_facts.n_sizes == 1 ? fm_export_run_sized(inputs, outputs, sizes, scratch)
                                            : FM_ERR_ARGUMENT;
    if (!outputs || (!inputs && fm_export_facts.n_inputs) ||
        (batch != 1 && !fm_export_facts.is_batched))
        return FM_ERR_ARGUMENT;
    if (!fm_export_variants[0].entries[FM_ENTRY_RUN])
        return fm_export_predict_f64(inputs[0], batch, outputs[0], 0, scratch);
    if (!scratch)
        return FM_ERR_SCRATCH;
    if (!batch)
        return fm_export_facts.needs_a_row ? FM_ERR_ARGUMENT : FM_OK;
    struct fm_call call = {.inputs = inputs, .outputs = outputs, .sizes = sizes};
    return call_entry(FM_ENTRY_RUN, &call, scratch);
}
