/* Runs the model on its stored inputs and compares with the answers of the build machine. */
#include "fatmodel_element.h"
#include "fatmodel_float_mode.h"
#include "variants/export/model.h"

static bool same_bytes(const unsigned char *got, const unsigned char *want, size_t size)
{
#pragma clang loop unroll(disable) vectorize(disable)
    for (size_t i = 0; i < size; i++)
        if (got[i] != want[i])
            return false;
    return true;
}

/* Out of line, as its switch would otherwise stand twice in a small device's flash. */
static __attribute__((noinline)) double value_of(fm_dtype dtype, const void *element)
{
    return fm_element_value(dtype, element, 0);
}

static __attribute__((noinline)) bool agree(const struct export_tensor *tensor,
                                            const unsigned char *got, const unsigned char *want)
{
    const fm_dtype dtype = (fm_dtype)tensor->dtype;
    const size_t size = (size_t)tensor->element_size;
    const double tolerance = fm_export_facts.tolerance;
    for (size_t i = 0; i < tensor->count; i++, got += size, want += size)
        if (!same_bytes(got, want, size) &&
            !(fm_dtype_is_float(dtype) &&
              fm_floats_agree(value_of(dtype, got), value_of(dtype, want), tolerance, tolerance)))
            return false;
    return true;
}

int fm_export_self_test(void *scratch)
{
    const struct export_facts *facts = &fm_export_facts;
    if (!facts->probe_batch)
        return FM_ERR_UNSUPPORTED;
    if (!scratch)
        return FM_ERR_SCRATCH;
    const unsigned char *stored = (const unsigned char *)fm_export_probe;
    unsigned char *room = aligned_scratch(scratch) + facts->scratch_size;
    const void **inputs = (const void **)room;
    void **outputs = (void **)room + facts->n_inputs;
    const struct export_tensor *wanted = fm_export_probe + facts->n_inputs;
#pragma clang loop unroll(disable) vectorize(disable)
    for (size_t i = 0; i < facts->n_inputs; i++)
        inputs[i] = stored + fm_export_probe[i].stored_at;
#pragma clang loop unroll(disable) vectorize(disable)
    for (size_t i = 0; i < facts->n_outputs; i++)
        outputs[i] = room + wanted[i].written_at;

    int status = facts->n_sizes
                     ? fm_export_run_sized(inputs, outputs, facts->probe_sizes, scratch)
                     : fm_export_run(inputs, outputs, (size_t)facts->probe_batch, scratch);
    uint64_t mode = enter_default_float_mode();
    for (size_t i = 0; status == FM_OK && i < facts->n_outputs; i++)
        if (!agree(&wanted[i], outputs[i], stored + wanted[i].stored_at))
            status = FM_ERR_DAMAGED;
    leave_default_float_mode(mode);
    return status;
}
