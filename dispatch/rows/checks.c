/* Rows for which the training library raises an error, or computes in another type. */
#include <math.h>

#include "dispatch/rows/encoder.h"
#include "fatmodel_element.h"

fm_verdict fmr_judge_held(const fm_model *model, size_t feature, double held)
{
    if (fm_feature_allows(model, feature, held))
        return FM_TAKEN;
    if (isnan(held))
        return FM_REFUSED_MISSING;
    return fm_n_labels(model, feature) > 0 ? FM_REFUSED_UNSEEN : FM_REFUSED_VALUE;
}

fm_status fmr_check_held(const fm_encoder *encoder, size_t feature, size_t row, double held,
                         const fm_listener *listener, fm_error *error)
{
    fm_notice notice = {
        feature, row, fmr_judge_held(encoder->model, feature, held),
        &(fm_value){.kind = isnan(held) ? FM_VALUE_MISSING : FM_VALUE_NUMBER, .number = held}};
    return notice.verdict == FM_TAKEN ? FM_OK : fmr_report(encoder, &notice, listener, error);
}

fm_status fm_check_answers(const fm_model *model, const void *rows, fm_dtype dtype, size_t n_rows,
                           ptrdiff_t row_stride, ptrdiff_t column_stride, const double *answers,
                           unsigned flags, size_t *row, fm_error *error)
{
    if (!(fm_traits(model) & FM_TRAIT_CHECKS_ROWS))
        return FM_OK;
    size_t width = fm_n_outputs(model, flags);
    for (*row = 0; *row < n_rows && !isnan(answers[*row * width]);)
        ++*row;
    if (*row == n_rows)
        return FM_OK;
    for (size_t feature = 0; feature < fm_n_features(model); feature++) {
        ptrdiff_t at = (ptrdiff_t)*row * row_stride + (ptrdiff_t)feature * column_stride;
        if (fmr_check_held(&(fm_encoder){.model = model}, feature, *row,
                           fm_element_value(dtype, rows, at), NULL, error) != FM_OK)
            return FM_ERR_ARGUMENT;
    }
    return fm_fail(error, FM_ERR_ARGUMENT,
                   "there is no answer, as a step of the model makes NaN or infinity of this row");
}

static const char *packed_type(unsigned flags)
{
    if (!(flags & FM_COLUMN_NO_FLOAT64))
        return "float64";
    return flags & FM_COLUMN_NO_FLOAT32 ? "int16" : "float32";
}

fm_status fm_check_column_type(const fm_model *model, size_t feature, fm_dtype dtype,
                               fm_error *error)
{
    unsigned flags = fm_feature_flags(model, feature);
    if (!(flags & fmr_flags_against(dtype)))
        return FM_OK;
    struct quoted_text name = fmr_column_name(&(fm_encoder){.model = model}, feature);
    return fm_fail(error, FM_ERR_UNSUPPORTED,
                   "column %s is %s, but the pipeline is packed for %s, and its steps round "
                   "differently in each. Convert the column to %s, or pack the pipeline with "
                   "example_rows of these types",
                   name.text, fm_dtype_name(dtype), packed_type(flags), packed_type(flags));
}
