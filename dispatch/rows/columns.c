#include "dispatch/rows/columns.h"

#include <math.h>
#include <stdlib.h>

#include "fatmodel_element.h"

/* With more entries than this for each row, clearing a cache costs more than it saves. */
enum { CACHED_ENTRIES_A_ROW = 4 };

static bool shows_labels(const struct rule *rule, enum holds holds, enum holds weakest)
{
    if (holds == HOLDS_CATEGORIES || weakest == HOLDS_CATEGORIES)
        return holds == HOLDS_CATEGORIES;
    return rule->choice.n_lists > 0 ? holds <= weakest : rule->labels != NULL;
}

/* LightGBM gives its lists to a frame's category columns, in order. Failing that, columns of text
 * count as such, and so do those whose labels are certain. */
static bool place_by_types(const fm_encoder *encoder, const enum holds *holds, enum holds weakest,
                           struct rule *rules)
{
    size_t count = 0;
    for (size_t feature = 0; feature < encoder->n_features; feature++)
        count += shows_labels(&encoder->rules[feature], holds[feature], weakest);
    if (count != encoder->n_lists || (weakest != HOLDS_CATEGORIES && !encoder->has_doubt))
        return false;
    for (size_t feature = 0, list = 0; feature < encoder->n_features; feature++) {
        bool has_list = shows_labels(&encoder->rules[feature], holds[feature], weakest);
        rules[feature].labels = has_list ? &encoder->lists[list++].table : NULL;
        rules[feature].choice.n_lists = 0;
    }
    return true;
}

/* Otherwise each value is judged by itself, provided that enough columns can hold labels. */
static fm_status place_lists(const fm_encoder *encoder, const enum holds *holds, struct rule *rules,
                             fm_error *error)
{
    if (place_by_types(encoder, holds, HOLDS_CATEGORIES, rules) ||
        place_by_types(encoder, holds, HOLDS_TEXT, rules))
        return FM_OK;
    size_t needed = 0, offered = 0;
    for (size_t list = 0; list < encoder->n_lists; list++)
        needed += encoder->lists[list].table.count > 0;
    for (size_t feature = 0; feature < encoder->n_features; feature++)
        offered += holds[feature] != HOLDS_NUMBERS || rules[feature].labels;
    if (offered >= needed)
        return FM_OK;
    return fm_fail(error, FM_ERR_ARGUMENT,
                   "the model was trained on a frame with %llu category columns, but this one has "
                   "%llu; give those columns a category type, or pack the model with example_rows",
                   (unsigned long long)encoder->n_lists, (unsigned long long)offered);
}

fm_status fmr_table_rules(const fm_encoder *encoder, const enum holds *holds, struct rule *rules,
                          fm_error *error)
{
    memcpy(rules, encoder->rules, encoder->n_features * sizeof *rules);
    fm_status status = encoder->n_lists > 0 ? place_lists(encoder, holds, rules, error) : FM_OK;
    for (size_t feature = 0; status == FM_OK && feature < encoder->n_features; feature++) {
        struct rule *rule = &rules[feature];
        rule->is_category = holds[feature] == HOLDS_CATEGORIES;
        if (!rule->is_category || rule->labels || rule->choice.n_lists > 0 ||
            !(encoder->traits & FM_TRAIT_SPLITS_ON_CODES))
            continue;
        if (fm_feature_flags(encoder->model, feature) & FM_COLUMN_CATEGORICAL ||
            encoder->traits & (FM_TRAIT_OWN_CODES | FM_TRAIT_CATEGORY_NEEDS_LABELS)) {
            struct quoted_text name = fmr_column_name(encoder, feature);
            status = fm_fail(error, FM_ERR_UNSUPPORTED,
                             "column %s has a category type, but the model holds no labels for it; "
                             "pass the codes or values that it was trained on, as numbers",
                             name.text);
        }
    }
    return status;
}

bool fmr_put_value(struct column_sink *sink, const fm_value *value)
{
    double code = NAN;
    fm_verdict verdict = fmr_encode(sink->encoder, sink->rule, value, &code);
    if (verdict >= FM_REFUSED || (verdict != FM_TAKEN && !sink->has_warned)) {
        sink->has_warned = true;
        fm_notice notice = {sink->feature, sink->row, verdict, value};
        if (fmr_report(sink->encoder, &notice, sink->listener, sink->error) != FM_OK)
            return false;
    }
    fmr_put_code(sink, code);
    return true;
}

fm_value fmr_number_at(const struct number_column *column, size_t index)
{
    union {
        uint8_t u8;
        uint16_t u16;
        uint32_t u32;
        uint64_t u64;
        float f32;
        double f64;
    } aligned = {.u64 = 0};
    const char *at = column->values + (ptrdiff_t)index * column->step;
    fm_dtype dtype = column->dtype;
    if (dtype == FM_I64 || dtype == FM_U64 || dtype == FM_F64)
        memcpy(&aligned, at, 8);
    else if (dtype == FM_I32 || dtype == FM_U32 || dtype == FM_F32)
        memcpy(&aligned, at, 4);
    else if (dtype == FM_BOOL || dtype == FM_I8 || dtype == FM_U8)
        memcpy(&aligned, at, 1);
    else
        memcpy(&aligned, at, 2);
    if (dtype == FM_I64 || dtype == FM_U64)
        return (fm_value){.kind = dtype == FM_I64 ? FM_VALUE_INTEGER : FM_VALUE_UNSIGNED,
                          .unsigned_integer = aligned.u64};
    double number = fm_element_value(dtype, &aligned, 0);
    if (fm_dtype_is_float(dtype))
        return (fm_value){.kind = FM_VALUE_NUMBER, .number = number};
    return (fm_value){.kind = dtype == FM_BOOL ? FM_VALUE_BOOLEAN : FM_VALUE_INTEGER,
                      .integer = (int64_t)number};
}

#define COPY_AS(type)                                                                              \
    for (size_t i = 0; i < count; i++) {                                                           \
        type value;                                                                                \
        memcpy(&value, values + (ptrdiff_t)i * step, sizeof value);                                \
        out[i * stride] = (double)value;                                                           \
    }

/* The common types get a loop each. */
static bool copy_numbers(struct column_sink *sink, const struct number_column *column, size_t count)
{
    const char *values = column->values;
    ptrdiff_t step = column->step;
    double *out = sink->out;
    size_t stride = sink->stride;
    if (column->dtype == FM_F64 && step == sizeof(double) && stride == 1)
        memcpy(out, values, count * sizeof(double));
    else if (column->dtype == FM_F64)
        COPY_AS(double)
    else if (column->dtype == FM_F32)
        COPY_AS(float)
    else if (column->dtype == FM_I64 && !(sink->encoder->traits & FM_TRAIT_COLUMNS_AS_FLOAT32))
        COPY_AS(int64_t)
    else if (column->dtype == FM_I32)
        COPY_AS(int32_t)
    else
        return false;
    sink->out += count * stride;
    sink->row += count;
    return true;
}

bool fmr_put_numbers(struct column_sink *sink, const struct number_column *column, size_t count)
{
    bool is_plain = fmr_is_plain(sink->rule);
    if (count == 0 || (is_plain && copy_numbers(sink, column, count)))
        return true;
    for (size_t i = 0; i < count; i++) {
        fm_value value = fmr_number_at(column, i);
        if (is_plain)
            fmr_put_code(sink, fmr_plain_number(sink->encoder, &value));
        else if (!fmr_put_value(sink, &value))
            return false;
    }
    return true;
}

bool fmr_put_dictionary(struct column_sink *sink, const struct dictionary_column *column,
                        size_t count)
{
    /* Where each entry was first written. It only saves time, so it may be NULL. */
    const double **written = column->n_entries <= CACHED_ENTRIES_A_ROW * count
                                 ? (const double **)calloc(column->n_entries + 1, sizeof *written)
                                 : NULL;
    bool ok = true;
    for (size_t row = 0; ok && row < count; row++) {
        size_t position = column->position(column->context, row);
        if (position >= column->n_entries) {
            ok = fmr_put_value(sink, &(fm_value){.kind = FM_VALUE_MISSING});
        } else if (written && written[position]) {
            fmr_put_code(sink, *written[position]);
        } else {
            if (written)
                written[position] = sink->out;
            fm_value entry = column->entry(column->context, position);
            ok = fmr_put_value(sink, &entry);
        }
    }
    free((void *)written);
    return ok;
}
