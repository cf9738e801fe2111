/* One row from named values. */
#include "dispatch/rows/encoder.h"

_Static_assert(sizeof(fmr_column) <= sizeof(double), "a row has room for its columns");

/* If as many fields hold text as the model has lists of text, they have those lists, in order. */
static bool text_settles_lists(const fm_encoder *encoder, const fm_field *fields,
                               const fmr_column *columns)
{
    size_t n_lists = 0, n_texts = 0;
    for (size_t list = 0; list < encoder->n_lists; list++)
        n_lists += encoder->lists[list].table.has_text;
    for (size_t feature = 0; n_lists > 0 && feature < encoder->n_features; feature++) {
        const struct rule *rule = &encoder->rules[feature];
        if (fields[columns[feature]].value.kind != FM_VALUE_TEXT)
            continue;
        if (rule->choice.n_lists == 0 && !(rule->labels && rule->labels->has_text))
            return false;
        n_texts++;
    }
    return n_texts == n_lists;
}

static const struct label_table *previous_text_list(const fm_encoder *encoder, size_t *list)
{
    while (!encoder->lists[--*list].table.has_text)
        continue;
    return &encoder->lists[*list].table;
}

fm_status fm_encode_record(const fm_encoder *encoder, const fm_field *fields, size_t n_fields,
                           double *row, const fm_listener *listener, fm_error *error)
{
    if (encoder->names.count == 0)
        return fm_fail(error, FM_ERR_ARGUMENT,
                       "the model has no column names, so it takes rows but not records");
    fmr_column *columns = (fmr_column *)row;
    struct headings names = {fields ? &fields->name : NULL, n_fields, sizeof *fields};
    fmr_names_find(&encoder->names, names, columns);
    fm_status status = fmr_check_columns(encoder, columns, "record", error);
    bool is_settled =
        status == FM_OK && encoder->has_doubt && text_settles_lists(encoder, fields, columns);
    /* Backwards, so that a value never overwrites a column that is yet to be read. */
    for (size_t feature = encoder->n_features, list = encoder->n_lists;
         status == FM_OK && feature-- > 0;) {
        fm_notice notice = {.feature = feature, .value = &fields[columns[feature]].value};
        struct rule rule = encoder->rules[feature];
        if (is_settled && notice.value->kind == FM_VALUE_TEXT) {
            rule.labels = previous_text_list(encoder, &list);
            rule.choice.n_lists = 0;
        }
        notice.verdict = fmr_encode(encoder, &rule, notice.value, &row[feature]);
        if (notice.verdict != FM_TAKEN)
            status = fmr_report(encoder, &notice, listener, error);
    }
    return status;
}
