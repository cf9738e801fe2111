/* What one value becomes in a row. */
#include <math.h>

#include "dispatch/rows/encoder.h"

static fm_value typed(const fm_value *value)
{
    return fmr_is_cell(value) ? fmr_read_text(value->text) : *value;
}

/* scikit-learn goes by way of float64 if the table holds a float anywhere, which a value cannot
 * show. That matters for one in 2^29 of the integers beyond 2^53. */
static bool rounds_two_ways(const fm_encoder *encoder, const fm_value *value)
{
    return encoder->traits & FM_TRAIT_INTEGERS_AS_FLOAT32 &&
           (value->kind == FM_VALUE_INTEGER || value->kind == FM_VALUE_UNSIGNED) &&
           fmr_integer_as_float32(value) != (float)fmr_number(value);
}

static fm_verdict encode_number(const fm_encoder *encoder, const fm_value *given, double *out)
{
    fm_value value = typed(given);
    if (value.kind != FM_VALUE_MISSING && !fmr_is_number(&value))
        return FM_REFUSED;
    if (rounds_two_ways(encoder, &value))
        return FM_REFUSED_TIE;
    *out = value.kind == FM_VALUE_MISSING ? NAN : fmr_plain_number(encoder, &value);
    return FM_TAKEN;
}

static fm_verdict judge_unknown_cell(const struct rule *rule, const fm_value *cell)
{
    const struct label_table *labels = rule->labels;
    if (cell->text.length == 0) {
        fm_value empty = {.kind = FM_VALUE_TEXT, .text = cell->text};
        return fmr_labels_find(labels, &empty) == NO_LABEL ? FM_TAKEN : FM_WARN_EMPTY;
    }
    if (labels->has_text)
        return fmr_trimmed(cell->text).length == 0 ? FM_TAKEN : rule->if_unseen;
    fm_value value = fmr_read_text(cell->text);
    if (value.kind == FM_VALUE_TEXT)
        return FM_REFUSED;
    return value.kind == FM_VALUE_MISSING ? FM_TAKEN : rule->if_unseen;
}

/* For a value that is none of the labels. FM_TAKEN stands for a missing one. */
static fm_verdict judge_unknown(const struct rule *rule, const fm_value *value)
{
    if (fmr_is_missing(value))
        return FM_TAKEN;
    if (fmr_is_cell(value))
        return judge_unknown_cell(rule, value);
    if (rule->is_category || rule->labels->count == 0)
        return rule->if_unseen;
    /* Every such value would count as missing, and the answers would be quietly wrong. */
    if (value->kind == FM_VALUE_TEXT)
        return rule->labels->has_text ? rule->if_unseen : FM_REFUSED_TEXT;
    if (!rule->labels->has_numbers)
        return FM_REFUSED_NOT_TEXT;
    return fmr_is_number(value) ? rule->if_unseen : FM_REFUSED;
}

static bool is_beyond_64_bits(const fm_value *given)
{
    fm_value value = typed(given);
    return value.kind == FM_VALUE_NUMBER && (value.number >= 0x1p64 || value.number <= -0x1p63);
}

static fm_verdict encode_label(const struct rule *rule, const fm_value *value, double *out)
{
    if (rule->labels->may_be_cut && is_beyond_64_bits(value))
        return FM_REFUSED_TOO_LARGE;
    /* Where nothing may be missing, an empty cell can only be the empty label. */
    bool is_empty_label =
        rule->flags & FM_COLUMN_NO_GAPS && value->kind == FM_VALUE_CELL && value->text.length == 0;
    int32_t code = fmr_labels_find(
        rule->labels, is_empty_label ? &(fm_value){FM_VALUE_TEXT, .text = value->text} : value);
    if (code == AMBIGUOUS_LABEL)
        return FM_REFUSED_AMBIGUOUS;
    if (code != NO_LABEL) {
        *out = code;
        return FM_TAKEN;
    }
    fm_verdict verdict = judge_unknown(rule, value);
    if (verdict < FM_REFUSED)
        *out = verdict == FM_WARN_UNSEEN ? rule->unseen_code : NAN;
    return verdict;
}

/* ---- A column for which LightGBM's file leaves open which list of labels it has, if any ---- */

/* The list, if the column could have it. It must have a label for each code that training saw. */
static const struct frame_list *candidate(const fm_encoder *encoder, const struct rule *rule,
                                          size_t index)
{
    const struct frame_list *list = &encoder->lists[rule->choice.first_list + index];
    if (rule->choice.n_codes == UINT32_MAX)
        return list->is_placed ? NULL : list;
    return list->table.count >= rule->choice.n_codes ? list : NULL;
}

struct readings {
    int32_t code;         /* in the lists that hold the value; AMBIGUOUS_LABEL if they differ */
    bool could_be_unseen; /* a list of numbers that has no column lacks it */
    bool has_unplaced_list;
};

static struct readings read_as_label(const fm_encoder *encoder, const struct rule *rule,
                                     const fm_value *value, bool placed_too)
{
    struct readings readings = {.code = NO_LABEL};
    for (size_t i = 0; i < rule->choice.n_lists; i++) {
        const struct frame_list *list = candidate(encoder, rule, i);
        if (!list || (list->is_placed && !placed_too))
            continue;
        int32_t code = fmr_labels_find(&list->table, value);
        readings.has_unplaced_list |= !list->is_placed;
        readings.could_be_unseen |= code == NO_LABEL && !list->is_placed && list->table.has_numbers;
        if (code != NO_LABEL)
            readings.code =
                readings.code == NO_LABEL || readings.code == code ? code : AMBIGUOUS_LABEL;
    }
    return readings;
}

/* Text shows that its column has labels. A presumed list stands: were it wrong, another column of
 * the row would hold text in place of a number, or the reverse, and be refused. */
static fm_verdict encode_text_in_doubt(const fm_encoder *encoder, const struct rule *rule,
                                       const fm_value *value, double *out)
{
    bool is_missing_word = typed(value).kind == FM_VALUE_MISSING;
    fm_verdict verdict = rule->labels ? encode_label(rule, value, out) : FM_REFUSED;
    if (rule->labels && (verdict < FM_REFUSED || verdict == FM_REFUSED_AMBIGUOUS))
        return verdict;
    struct readings readings = read_as_label(encoder, rule, value, false);
    if (readings.code >= 0 && !rule->labels) {
        *out = readings.code;
        return is_missing_word ? FM_WARN_MISSING_WORD : FM_TAKEN;
    }
    if (is_missing_word && readings.code == NO_LABEL)
        return encode_number(encoder, value, out);
    bool could_be_label =
        readings.has_unplaced_list || read_as_label(encoder, rule, value, true).code != NO_LABEL;
    return could_be_label ? FM_REFUSED_UNPLACED : verdict;
}

/* A number is refused if training saw it under another placement too, with another meaning. */
static fm_verdict encode_number_in_doubt(const fm_encoder *encoder, const struct rule *rule,
                                         const fm_value *value, double number, double *out)
{
    double code = number;
    fm_verdict verdict = rule->labels ? encode_label(rule, value, &code) : FM_TAKEN;
    struct readings readings = read_as_label(encoder, rule, value, true);
    uint32_t n_codes = rule->choice.n_codes;
    bool seen_as_plain = n_codes == UINT32_MAX ||
                         (number >= 0 && number < n_codes && (double)(uint32_t)number == number);
    bool differs = (seen_as_plain && code != number) ||
                   (readings.code != NO_LABEL && (readings.code < 0 || readings.code != code)) ||
                   (!seen_as_plain && !rule->labels && readings.could_be_unseen);
    if (differs && n_codes > 0) /* no tree reads a column that had no values in training */
        return FM_REFUSED_UNPLACED;
    if (verdict < FM_REFUSED)
        *out = code;
    return verdict;
}

static fm_verdict encode(const fm_encoder *encoder, const struct rule *rule, const fm_value *value,
                         double *out)
{
    if (rule->is_hashed)
        return fmr_encode_hashed(encoder, rule, value, out);
    if (rule->choice.n_lists == 0 || fmr_is_missing(value))
        return rule->labels ? encode_label(rule, value, out) : encode_number(encoder, value, out);
    fm_value reading = typed(value);
    return fmr_is_number(&reading)
               ? encode_number_in_doubt(encoder, rule, value, fmr_number(&reading), out)
               : encode_text_in_doubt(encoder, rule, value, out);
}

fm_verdict fmr_encode(const fm_encoder *encoder, const struct rule *rule, const fm_value *value,
                      double *out)
{
    if (rule->flags & FM_COLUMN_DROPPED) {
        *out = 0;
        return FM_TAKEN;
    }
    fm_verdict verdict = encode(encoder, rule, value, out);
    /* A pipeline may fill the gaps of a hashed column. If not, its domain says so. */
    if (verdict == FM_REFUSED_MISSING && encoder->traits & FM_TRAIT_CHECKS_ROWS) {
        *out = NAN;
        verdict = FM_TAKEN;
    }
    if (!(rule->flags & FM_COLUMN_RESTRICTED) || verdict >= FM_REFUSED)
        return verdict;
    fm_verdict refusal = fmr_judge_held(encoder->model, rule->feature, *out);
    return refusal == FM_TAKEN ? verdict : refusal;
}

fm_verdict fm_encode_value(const fm_encoder *encoder, size_t feature, const fm_value *value,
                           double *out)
{
    if (feature >= encoder->n_features)
        return FM_REFUSED;
    return fmr_encode(encoder, &encoder->rules[feature], value, out);
}

unsigned fm_feature_takes(const fm_encoder *encoder, size_t feature)
{
    if (feature >= encoder->n_features)
        return 0;
    const struct rule *rule = &encoder->rules[feature];
    if (rule->is_hashed)
        return FM_TAKES_LABELS | FM_TAKES_TEXT;
    if (rule->flags & FM_COLUMN_DROPPED)
        return FM_TAKES_LABELS | FM_TAKES_TEXT;
    if (rule->labels)
        return FM_TAKES_LABELS | (rule->labels->has_text ? FM_TAKES_TEXT : 0) |
               (rule->labels->has_numbers ? FM_TAKES_NUMBERS : 0);
    return FM_TAKES_NUMBERS | (rule->choice.n_lists > 0 ? FM_TAKES_LABELS | FM_TAKES_TEXT : 0);
}
