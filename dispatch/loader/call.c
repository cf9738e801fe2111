/* The calls into a variant. One row takes about 100 ns, so these do very little. */
#include <string.h>

#include "dispatch/loader/model.h"
#include "fatmodel_float_mode.h"

enum { SCRATCH_ALIGNMENT = 64 };

_Static_assert((int)FM_PREDICT_RAW == FM_CALL_RAW && (int)FM_PREDICT_LEAF == FM_CALL_LEAF &&
                   (int)FM_PREDICT_CONTRIBUTIONS == FM_CALL_CONTRIBUTIONS,
               "flags are passed on as they are");

/* Variants are not instrumented, so they lack the type signature that this sanitizer reads. */
#ifdef __clang__
#define CALLS_VARIANT __attribute__((no_sanitize("function")))
#else
#define CALLS_VARIANT
#endif

#define INLINE static inline __attribute__((always_inline))

static inline bool scratch_fits(const fm_model *model, const void *scratch, size_t size)
{
    return scratch && size >= model->scratch_size && (uintptr_t)scratch % SCRATCH_ALIGNMENT == 0;
}

CALLS_VARIANT static __attribute__((noinline)) fm_status call_abi_1(const fm_model *model,
                                                                    enum fm_entry_id entry,
                                                                    const struct fm_call *call)
{
    if (entry == FM_ENTRY_PREDICT)
        ((fm_abi_1_predict *)model->entries[entry])(call->data, &call->rows, call->out, call->flags,
                                                    call->scratch);
    else
        ((fm_abi_1_run *)model->entries[entry])(call->data, call->inputs, call->outputs,
                                                (size_t)call->sizes[0], call->scratch);
    return FM_OK;
}

CALLS_VARIANT INLINE fm_status call_entry(const fm_model *model, enum fm_entry_id entry,
                                          struct fm_call *call)
{
    call->size = sizeof *call;
    call->data = model->data;
    call->n_shares = 1;
    uint64_t mode = enter_default_float_mode();
    fm_status status = model->has_abi_1 ? call_abi_1(model, entry, call)
                                        : (fm_status)((fm_entry *)model->entries[entry])(call);
    leave_default_float_mode(mode);
    return status;
}

INLINE fm_status predict(const fm_model *model, const struct fm_rows *rows, unsigned type_flag,
                         const double *base_margin, double *out, unsigned flags, void *scratch,
                         size_t scratch_size)
{
    if (flags > FM_PREDICT_CONTRIBUTIONS || !(model->predict_flags >> flags & 1))
        return FM_ERR_UNSUPPORTED;
    if (!scratch_fits(model, scratch, scratch_size))
        return FM_ERR_SCRATCH;
    if (rows->count == 0)
        return FM_OK;
    if (!rows->values || !out)
        return FM_ERR_ARGUMENT;
    /* Member by member: gcc would clear the whole struct with a slow `rep stos` first. */
    struct fm_call call;
    call.flags = flags | type_flag;
    call.scratch = scratch;
    call.share = 0;
    call.rows = *rows;
    call.out = out;
    if (base_margin) {
        call.flags |= FM_CALL_BASE_MARGIN;
        call.base_margin = base_margin;
    }
    return call_entry(model, FM_ENTRY_PREDICT, &call);
}

fm_status fm_predict_f64(const fm_model *model, const double *rows, size_t n_rows, double *out,
                         unsigned flags, void *scratch, size_t scratch_size)
{
    if (!model)
        return FM_ERR_ARGUMENT;
    const struct fm_rows dense = {rows, n_rows, (ptrdiff_t)model->n_features, 1};
    return predict(model, &dense, 0, NULL, out, flags, scratch, scratch_size);
}

fm_status fm_predict_f32(const fm_model *model, const float *rows, size_t n_rows, double *out,
                         unsigned flags, void *scratch, size_t scratch_size)
{
    if (!model)
        return FM_ERR_ARGUMENT;
    const struct fm_rows dense = {rows, n_rows, (ptrdiff_t)model->n_features, 1};
    return predict(model, &dense, FM_CALL_F32, NULL, out, flags, scratch, scratch_size);
}

fm_status fm_predict_strided(const fm_model *model, const void *rows, fm_dtype dtype, size_t n_rows,
                             ptrdiff_t row_stride, ptrdiff_t column_stride, double *out,
                             unsigned flags, void *scratch, size_t scratch_size)
{
    if (!model || (dtype != FM_F32 && dtype != FM_F64))
        return FM_ERR_ARGUMENT;
    const struct fm_rows strided = {rows, n_rows, row_stride, column_stride};
    return predict(model, &strided, dtype == FM_F32 ? FM_CALL_F32 : 0, NULL, out, flags, scratch,
                   scratch_size);
}

fm_status fm_predict_with_margin(const fm_model *model, const void *rows, fm_dtype dtype,
                                 size_t n_rows, ptrdiff_t row_stride, ptrdiff_t column_stride,
                                 const double *base_margin, double *out, unsigned flags,
                                 void *scratch, size_t scratch_size)
{
    if (!model || (dtype != FM_F32 && dtype != FM_F64))
        return FM_ERR_ARGUMENT;
    if (base_margin && !(model->header.traits & FM_TRAIT_BASE_MARGIN))
        return FM_ERR_UNSUPPORTED;
    const struct fm_rows strided = {rows, n_rows, row_stride, column_stride};
    return predict(model, &strided, dtype == FM_F32 ? FM_CALL_F32 : 0, base_margin, out, flags,
                   scratch, scratch_size);
}

/* A variant needs a row to run, so without one it cannot write an output of fixed shape. */
static bool outputs_are_batched(const fm_model *model)
{
    fm_tensor_info info = {.size = sizeof info};
    for (size_t i = 0; fm_output_tensor(model, i, &info) == FM_OK; i++)
        if (info.rank == 0 || info.shape[0] != FM_BATCH)
            return false;
    return true;
}

/* Not inlined: these calls are longer than a prediction, and the loader is small. */
static __attribute__((noinline)) fm_status call_tensor_entry(const fm_model *model,
                                                             enum fm_entry_id entry,
                                                             struct fm_call *call, uint32_t share)
{
    call->flags = 0;
    call->share = share;
    return model->entries[entry] ? call_entry(model, entry, call) : FM_ERR_UNSUPPORTED;
}

__attribute__((noinline)) fm_status fm_complete_sizes(const fm_model *model, int64_t *sizes)
{
    if (!model || !sizes)
        return FM_ERR_ARGUMENT;
    if (!model->n_sizes)
        return *sizes == 1 || (model->batched && *sizes >= 0) ? FM_OK : FM_ERR_ARGUMENT;
    struct fm_call call;
    call.open_sizes = sizes;
    return call_tensor_entry(model, FM_ENTRY_SIZES, &call, 0);
}

static __attribute__((noinline)) fm_status complete_copy(const fm_model *model,
                                                         const int64_t *sizes, int64_t *copy)
{
    if (!model || !sizes)
        return FM_ERR_ARGUMENT;
    *copy = *sizes;
    if (model->n_sizes)
        memcpy(copy, sizes, model->n_sizes * sizeof *sizes);
    return fm_complete_sizes(model, copy);
}

__attribute__((cold)) fm_status fm_output_shape(const fm_model *model, const int64_t *sizes,
                                                size_t index, int64_t *shape)
{
    int64_t all[FM_MAX_SIZES];
    fm_tensor_info info = {.size = sizeof info};
    fm_status status = complete_copy(model, sizes, all);
    if (status == FM_OK)
        status = fm_output_tensor(model, index, &info);
    for (size_t axis = 0; axis < info.rank; axis++) {
        uint64_t which = FM_SIZE_INDEX(info.shape[axis]);
        shape[axis] = which < FM_MAX_SIZES ? all[which] : info.shape[axis];
    }
    return status;
}

__attribute__((noinline)) fm_status fm_run_sized(const fm_model *model, const void *const *inputs,
                                                 void *const *outputs, const int64_t *sizes,
                                                 void *scratch, size_t scratch_size, fm_team *team)
{
    int64_t all[FM_MAX_SIZES];
    fm_status status = complete_copy(model, sizes, all);
    if (!model || !sizes || !outputs || (!inputs && fm_n_input_tensors(model) > 0))
        return FM_ERR_ARGUMENT;
    if (!model->entries[FM_ENTRY_RUN])
        return inputs ? fm_predict_f64(model, inputs[0], (size_t)*sizes, outputs[0], 0, scratch,
                                       scratch_size)
                      : FM_ERR_UNSUPPORTED;
    if (!scratch_fits(model, scratch, scratch_size))
        return FM_ERR_SCRATCH;
    if (status != FM_OK)
        return status;
    if (*all == 0 && !model->n_sizes)
        return outputs_are_batched(model) ? FM_OK : FM_ERR_ARGUMENT;
    struct fm_call call;
    call.scratch = scratch;
    call.inputs = inputs;
    call.outputs = outputs;
    call.sizes = all;
    call.team = team;
    return call_tensor_entry(model, FM_ENTRY_RUN, &call, 0);
}

fm_status fm_run(const fm_model *model, const void *const *inputs, void *const *outputs,
                 size_t batch, void *scratch, size_t scratch_size)
{
    if (model && model->n_sizes > 1)
        return FM_ERR_ARGUMENT;
    return fm_run_sized(model, inputs, outputs, &(int64_t){(int64_t)batch}, scratch, scratch_size,
                        NULL);
}

int fm_help(const fm_model *model, fm_team *team)
{
    struct fm_call call;
    call.team = team;
    return !model->has_abi_1 && call_tensor_entry(model, FM_ENTRY_RUN, &call, 1) == FM_OK;
}
