/* What the loader does around a call, for a model that is linked in. */
#include "fatmodel_float_mode.h"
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
    if (flags > FM_PREDICT_LEAF || !(fm_export_facts.predict_flags >> flags & 1) ||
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

int fm_export_run(const void *const *inputs, void *const *outputs, size_t batch, void *scratch)
{
    if (!outputs || (!inputs && fm_export_facts.n_inputs) ||
        (batch != 1 && !fm_export_facts.is_batched))
        return FM_ERR_ARGUMENT;
    if (!fm_export_variants[0].entries[FM_ENTRY_RUN])
        return fm_export_predict_f64(inputs[0], batch, outputs[0], 0, scratch);
    if (!scratch)
        return FM_ERR_SCRATCH;
    if (!batch)
        return fm_export_facts.needs_a_row ? FM_ERR_ARGUMENT : FM_OK;
    const int64_t sizes[] = {(int64_t)batch};
    struct fm_call call = {.inputs = inputs, .outputs = outputs, .sizes = sizes};
    return call_entry(FM_ENTRY_RUN, &call, scratch);
}
