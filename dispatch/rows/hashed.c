/* A column whose labels the model knows by their hashes. Any text or integer is a label there, and
 * the model has its own answer for those that it never saw. */
#include "dispatch/rows/encoder.h"
#include "fatmodel_label_hash.h"

/* True is the label 1. */
static uint32_t hash_of_integer(const fm_value *value)
{
    bool is_negative = value->kind == FM_VALUE_INTEGER && value->integer < 0;
    return fm_hash_integer(is_negative ? -value->unsigned_integer : value->unsigned_integer,
                           is_negative);
}

static bool take_if_known(const fm_encoder *encoder, const struct rule *rule, uint32_t hash,
                          double *out)
{
    if (!fm_knows_label_hash(encoder->model, rule->feature, hash))
        return false;
    *out = fm_value_of_hash(hash);
    return true;
}

/* A cell is its text. Only if the model does not know that, but knows it without its outer spaces,
 * or knows the integer that True, 007 or 7.0 stands for, is it that label. */
static fm_verdict encode_cell(const fm_encoder *encoder, const struct rule *rule,
                              const fm_value *cell, double *out)
{
    uint32_t hash = fm_hash_text(cell->text.start, cell->text.length);
    fm_string bare = fmr_trimmed(cell->text);
    if (bare.length == 0 && cell->kind == FM_VALUE_CELL)
        return take_if_known(encoder, rule, hash, out) ? FM_TAKEN : FM_REFUSED_MISSING;
    *out = fm_value_of_hash(hash);
    fm_value value = fmr_read_text(bare);
    bool is_plain_text = value.kind == FM_VALUE_TEXT && bare.length == cell->text.length;
    if (is_plain_text || take_if_known(encoder, rule, hash, out) ||
        take_if_known(encoder, rule, fm_hash_text(bare.start, bare.length), out) ||
        !fmr_is_number(&value))
        return FM_TAKEN;
    if (value.kind == FM_VALUE_BOOLEAN) {
        fm_string word = fmr_string(value.integer ? "True" : "False");
        if (!take_if_known(encoder, rule, fm_hash_text(word.start, word.length), out))
            take_if_known(encoder, rule, hash_of_integer(&value), out);
        return FM_TAKEN;
    }
    if (value.kind != FM_VALUE_NUMBER)
        hash = hash_of_integer(&value);
    else if (!fm_hash_of_value(value.number, &hash))
        return FM_TAKEN;
    return take_if_known(encoder, rule, hash, out) ? FM_WARN_RESPELLED : FM_TAKEN;
}

fm_verdict fmr_encode_hashed(const fm_encoder *encoder, const struct rule *rule,
                             const fm_value *value, double *out)
{
    if (value->kind == FM_VALUE_TEXT) {
        *out = fm_value_of_hash(fm_hash_text(value->text.start, value->text.length));
        return FM_TAKEN;
    }
    if (fmr_is_cell(value))
        return encode_cell(encoder, rule, value, out);
    if (fmr_is_missing(value))
        return FM_REFUSED_MISSING;
    if (value->kind == FM_VALUE_NUMBER || !fmr_is_number(value))
        return FM_REFUSED_NOT_LABEL;
    *out = fm_value_of_hash(hash_of_integer(value));
    return FM_TAKEN;
}
