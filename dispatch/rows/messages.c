/* Verdicts in words. */
#include "dispatch/rows/encoder.h"

#define ADVICE "pack the model with example_rows or --example-rows"

const char *fm_verdict_text(fm_verdict verdict)
{
    switch (verdict) {
    case FM_TAKEN:
        return "is taken";
    case FM_WARN_UNSEEN:
        return "is not a category that the model knows, and counts as missing";
    case FM_WARN_EMPTY:
        return "counts as missing, though the empty text is a category; write that one in quotes";
    case FM_WARN_MISSING_WORD:
        return "counts as a category, but could be a missing number, since the model does not "
               "record which column has that category; " ADVICE;
    case FM_WARN_RESPELLED:
        return "counts as the integer that it spells, a category that the model knows";
    case FM_REFUSED_MISSING:
        return "is a missing value, and the model takes none in this column; fill it as in "
               "training";
    case FM_REFUSED_NOT_LABEL:
        return "is neither text nor of an integer type, as this column's categories must be";
    case FM_REFUSED_VALUE:
        return "is not among the categories or within the range that the model takes";
    case FM_REFUSED_UNSEEN:
        return "is not a category that the model knows";
    case FM_REFUSED_NOT_TEXT:
        return "is not text, but the column's labels in training were text";
    case FM_REFUSED_TOO_LARGE:
        return "has more than the 64 bits that a label can have; train on such labels as text";
    case FM_REFUSED_TIE:
        return "is rounded one way in a table of integers, and another way beside floats; "
               "pass it as a float, or in an array or a frame";
    case FM_REFUSED_TEXT:
        return "is text, but the column's labels in training were numbers";
    case FM_REFUSED_AMBIGUOUS:
        return "is two of the column's categories, a number and a text; pass values that have "
               "types";
    case FM_REFUSED_UNPLACED:
        return "cannot be read, since the model does not record which column each list of "
               "categories belongs to; " ADVICE;
    default:
        return "is not a number";
    }
}

const char *fmr_verdict_text(const fm_model *model, size_t feature, fm_verdict verdict)
{
    if (verdict == FM_WARN_UNSEEN && fm_feature_flags(model, feature) & FM_COLUMN_UNSEEN_CODE)
        return "is not a category that the model knows, and gets its answer for unknown ones";
    return fm_verdict_text(verdict);
}

struct quoted_text fmr_quote(fm_string text)
{
    struct quoted_text quoted = {"'"};
    size_t length = text.length, most = sizeof quoted.text - sizeof "'...'";
    if (length > most)
        for (length = most; length > 0 && (text.start[length] & 0xc0) == 0x80;)
            length--;
    for (size_t i = 0; i < length; i++)
        quoted.text[i + 1] = (char)((uint8_t)text.start[i] < ' ' ? '?' : text.start[i]);
    (void)snprintf(quoted.text + 1 + length, sizeof quoted.text - 1 - length, "%s'",
                   length < text.length ? "..." : "");
    return quoted;
}

struct quoted_text fmr_column_name(const fm_encoder *encoder, size_t feature)
{
    const char *name = fm_feature_name(encoder->model, feature);
    struct quoted_text position;
    (void)snprintf(position.text, sizeof position.text, "%llu", (unsigned long long)feature);
    return name ? fmr_quote(fmr_string(name)) : position;
}

static struct quoted_text shown(const fm_value *value)
{
    struct quoted_text s = {"nothing"};
    if (value->kind == FM_VALUE_NUMBER)
        (void)snprintf(s.text, sizeof s.text, "%.15g", value->number);
    else if (value->kind == FM_VALUE_INTEGER)
        (void)snprintf(s.text, sizeof s.text, "%lld", (long long)value->integer);
    else if (value->kind == FM_VALUE_UNSIGNED)
        (void)snprintf(s.text, sizeof s.text, "%llu", (unsigned long long)value->unsigned_integer);
    else if (value->kind == FM_VALUE_BOOLEAN)
        (void)snprintf(s.text, sizeof s.text, "%s", value->integer ? "True" : "False");
    else if (value->kind != FM_VALUE_MISSING)
        s = fmr_quote(value->text);
    return s;
}

void fm_describe_notice(const fm_encoder *encoder, const fm_notice *notice, fm_error *message)
{
    struct quoted_text column = fmr_column_name(encoder, notice->feature);
    struct quoted_text value = shown(notice->value);
    fm_set_error(message, notice->verdict < FM_REFUSED ? FM_OK : FM_ERR_ARGUMENT,
                 "column %s holds %s%s, which %s", column.text,
                 notice->value->kind == FM_VALUE_OTHER ? "the object " : "", value.text,
                 fmr_verdict_text(encoder->model, notice->feature, notice->verdict));
}

fm_status fmr_report(const fm_encoder *encoder, const fm_notice *notice,
                     const fm_listener *listener, fm_error *error)
{
    if (listener && listener->hear)
        listener->hear(listener->context, notice);
    if (notice->verdict < FM_REFUSED)
        return FM_OK;
    fm_describe_notice(encoder, notice, error);
    return FM_ERR_ARGUMENT;
}
