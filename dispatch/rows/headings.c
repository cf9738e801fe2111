/* Whether a table's columns go by name or by position, and why they do not fit. */
#include "dispatch/rows/encoder.h"

enum { MISSING_NAMES_SHOWN = 8 };

static bool is_numbered(fm_string text, const char *prefix, size_t position)
{
    char numbered[32];
    (void)snprintf(numbered, sizeof numbered, "%s%llu", prefix, (unsigned long long)position);
    return fmr_same(text, fmr_string(numbered));
}

static bool are_numbered(const fm_string *texts, size_t count, const char *prefix)
{
    for (size_t i = 0; i < count; i++)
        if (!is_numbered(texts[i], prefix, i))
            return false;
    return true;
}

size_t fm_find_columns(const fm_encoder *encoder, const fm_string *headings, size_t n_headings,
                       size_t *columns)
{
    for (size_t feature = encoder->names.count; feature < encoder->n_features; feature++)
        columns[feature] = FM_NO_COLUMN;
    return fmr_names_find(&encoder->names,
                          (struct headings){headings, n_headings, sizeof *headings}, columns);
}

static fm_status refuse_missing(const fm_encoder *encoder, const fmr_column *columns,
                                const char *whole, fm_error *error)
{
    char list[MISSING_NAMES_SHOWN * (sizeof(struct quoted_text) + 2)] = "";
    size_t n_missing = 0;
    for (size_t feature = 0; feature < encoder->n_features; feature++)
        if (columns[feature] == FM_NO_COLUMN && n_missing++ < MISSING_NAMES_SHOWN) {
            struct quoted_text name = fmr_column_name(encoder, feature);
            (void)snprintf(list + strlen(list), sizeof list - strlen(list), "%s%s",
                           *list ? ", " : "", name.text);
        }
    return fm_fail(error, FM_ERR_ARGUMENT, "the %s lacks %llu of the model's columns: %s%s", whole,
                   (unsigned long long)n_missing, list,
                   n_missing > MISSING_NAMES_SHOWN ? ", ..." : "");
}

fm_status fmr_check_columns(const fm_encoder *encoder, const fmr_column *columns, const char *whole,
                            fm_error *error)
{
    for (size_t feature = 0; feature < encoder->n_features; feature++) {
        if (columns[feature] == FM_NO_COLUMN)
            return refuse_missing(encoder, columns, whole, error);
        if (columns[feature] == FM_AMBIGUOUS_COLUMN) {
            struct quoted_text name = fmr_column_name(encoder, feature);
            return fm_fail(error, FM_ERR_ARGUMENT,
                           "it is ambiguous which column is %s; give exactly one that name",
                           name.text);
        }
    }
    return FM_OK;
}

/* pandas and Polars number the columns of a bare array, and XGBoost calls them f0, f1, ... */
static bool go_by_name(const fm_encoder *encoder, const fm_string *headings, size_t n_headings,
                       size_t n_found)
{
    if (n_found == encoder->n_features)
        return true;
    if (encoder->names.count == 0 || encoder->numbers || are_numbered(headings, n_headings, "") ||
        are_numbered(headings, n_headings, "column_"))
        return false;
    return n_found > 0 || !are_numbered(encoder->names.names, encoder->names.count, "f");
}

fm_status fm_match_columns(const fm_encoder *encoder, const fm_string *headings, size_t n_headings,
                           size_t *columns, fm_error *error)
{
    size_t n_found = fm_find_columns(encoder, headings, n_headings, columns);
    if (go_by_name(encoder, headings, n_headings, n_found))
        return fmr_check_columns(encoder, columns, "frame", error);
    if (n_headings != encoder->n_features)
        return fm_fail(error, FM_ERR_ARGUMENT,
                       "the frame has %llu columns, but the model has %llu features, and they are "
                       "matched by position",
                       (unsigned long long)n_headings, (unsigned long long)encoder->n_features);
    for (size_t feature = 0; feature < n_headings; feature++)
        columns[feature] = feature;
    return FM_OK;
}
