#include "dispatch/cli/csv_values.h"

#include <math.h>
#include <stdlib.h>

#include "dispatch/cli/cli.h"
#include "dispatch/cli/csv_cells.h"
#include "dispatch/rows/encoder.h"
#include "dispatch/support/decimal.h"
#include "dispatch/support/utf8.h"

/* Each feature has one of each. */
enum warning_kind { UNSEEN_LABEL, TAKEN_AS_LABEL, OTHER_WARNING, N_WARNING_KINDS };

struct warning {
    size_t count, first_line;
    const char *cause;
    struct quoted first_cell;
};

bool csv_values_start(struct csv_values *values)
{
    values->n_features = fm_n_features(values->model);
    values->takes = calloc(values->n_features, sizeof *values->takes);
    values->warnings = calloc(values->n_features, N_WARNING_KINDS * sizeof *values->warnings);
    for (size_t feature = 0; values->takes && feature < values->n_features; feature++)
        values->takes[feature] = fm_feature_takes(values->encoder, feature);
    return values->takes && values->warnings;
}

static bool refuse_cell(const struct csv_values *values, const struct csv_record *record,
                        size_t feature, const char *cause)
{
    size_t column = values->layout->columns[feature];
    const char *name = fm_feature_name(values->model, feature);
    cli_error("%s: line %zu, column %zu%s%s%s: %s %s", values->name, record->line, column + 1,
              name ? " (" : "", name ? name : "", name ? ")" : "",
              quote(csv_cell(record, column)).text, cause);
    return false;
}

static void note_warning(struct csv_values *values, const struct csv_record *record, size_t feature,
                         enum warning_kind kind, const char *cause)
{
    struct warning *warning = &values->warnings[feature * N_WARNING_KINDS + kind];
    if (warning->count++ == 0)
        *warning = (struct warning){1, record->line, cause,
                                    quote(csv_cell(record, values->layout->columns[feature]))};
}

/* One of the marks separates thousands if a file has both, and nothing says which. */
static bool take_new_mark(struct csv_values *values, const struct csv_record *record,
                          size_t feature, char mark)
{
    size_t other_line = mark == ',' ? values->point_line : values->comma_line;
    if (other_line) {
        char cause[160];
        snprintf(cause, sizeof cause,
                 "has a %s, but line %zu has a decimal %s; write numbers one way, with no "
                 "thousands separators",
                 mark == ',' ? "comma" : "point", other_line, mark == ',' ? "point" : "comma");
        return refuse_cell(values, record, feature, cause);
    }
    if (mark == ',' && values->layout->separator != ';' &&
        could_be_thousands(cell_text(record, values->layout->columns[feature])))
        return refuse_cell(values, record, feature,
                           "is ambiguous; remove thousands separators, or separate cells with "
                           "semicolons if this is a decimal comma");
    *(mark == ',' ? &values->comma_line : &values->point_line) = record->line;
    return true;
}

static bool take_verdict(struct csv_values *values, const struct csv_record *record, size_t feature,
                         fm_verdict verdict)
{
    if (values->takes[feature] & FM_TAKES_TEXT &&
        !fms_is_utf8(csv_cell(record, values->layout->columns[feature])))
        return refuse_cell(values, record, feature, "is not UTF-8; save the file as that");
    if (verdict >= FM_REFUSED)
        return refuse_cell(values, record, feature, fm_verdict_text(verdict));
    note_warning(values, record, feature, verdict == FM_WARN_UNSEEN ? UNSEEN_LABEL : OTHER_WARNING,
                 fmr_verdict_text(values->encoder->model, feature, verdict));
    return true;
}

static bool encode_cell(struct csv_values *values, const struct csv_record *record, size_t feature,
                        double *value)
{
    size_t column = values->layout->columns[feature];
    fm_value cell = {.kind = record->is_quoted[column] ? FM_VALUE_QUOTED_CELL : FM_VALUE_CELL,
                     .text = cell_text(record, column)};
    fm_verdict verdict = fm_encode_value(values->encoder, feature, &cell, value);
    /* Any bytes have a hash, so another encoding would pass for labels that were never seen. */
    if (verdict != FM_TAKEN ||
        (values->encoder->rules[feature].is_hashed && !fms_is_utf8(csv_cell(record, column))))
        return take_verdict(values, record, feature, verdict);
    /* When pandas quotes all text, it writes a missing value so too. */
    if (cell.text.length == 0 && !isnan(*value))
        note_warning(values, record, feature, TAKEN_AS_LABEL,
                     "counts as the empty category; write a missing value without quotes");
    return true;
}

_Static_assert((int)CSV_PADDING >= KEY_BYTES, "a short label is read as a whole key");

/* The encoder's quick way to the usual cell of a column that holds only text. */
static bool is_short_label(const struct rule *rule, fm_string text, double *code)
{
    if (!rule->labels || rule->choice.n_lists > 0 || text.length == 0 || text.length > KEY_BYTES)
        return false;
    int32_t found = fmr_labels_find_short(rule->labels, text.start, text.length);
    *code = found;
    return found >= 0;
}

static bool read_value(struct csv_values *values, const struct csv_record *record, size_t feature,
                       double *value)
{
    unsigned takes = values->takes[feature];
    fm_string text = cell_text(record, values->layout->columns[feature]);
    if (!(takes & FM_TAKES_NUMBERS))
        return is_short_label(&values->encoder->rules[feature], text, value) ||
               encode_cell(values, record, feature, value);
    char mark = 0;
    if (!fms_decimal_parse_padded(text.start, text.length, value, &mark)) {
        text = fmr_trimmed(text);
        if (!fms_decimal_parse(text.start, text.length, value, &mark))
            return encode_cell(values, record, feature, value);
    }
    bool is_new_mark = mark && !(mark == ',' ? values->comma_line : values->point_line);
    if (is_new_mark && !take_new_mark(values, record, feature, mark))
        return false;
    /* The library may round a larger integer otherwise than to float64. */
    bool stands_for_itself = !(takes & FM_TAKES_LABELS) && fabs(*value) < 0x1p53;
    return stands_for_itself || encode_cell(values, record, feature, value);
}

bool csv_values_read(struct csv_values *values, const struct csv_record *record, double *row)
{
    for (size_t feature = 0; feature < values->n_features; feature++)
        if (!read_value(values, record, feature, &row[feature]))
            return false;
    return true;
}

void csv_values_warn(const struct csv_values *values)
{
    for (size_t i = 0; i < values->n_features * N_WARNING_KINDS; i++) {
        const struct warning *warning = &values->warnings[i];
        if (warning->count > 0)
            cli_warn("%s: line %zu, column %zu: %s %s (%zu such cells in the column)", values->name,
                     warning->first_line, values->layout->columns[i / N_WARNING_KINDS] + 1,
                     warning->first_cell.text, warning->cause, warning->count);
    }
}

void csv_values_release(struct csv_values *values)
{
    free(values->takes);
    free(values->warnings);
}
