#include "dispatch/cli/classes.h"

#include <stdlib.h>

#include "dispatch/cli/cli.h"
#include "dispatch/cli/csv_cells.h"

static fm_value class_value(const fm_model *model, size_t index)
{
    fm_label_kind kind = fm_class_kind(model, index);
    fm_string text = fmr_string(fm_class(model, index));
    bool is_text = kind == FM_LABEL_UNKNOWN ? !(fm_traits(model) & FM_TRAIT_NUMERIC_CLASSES)
                                            : kind == FM_LABEL_TEXT;
    fm_value value =
        is_text ? (fm_value){.kind = FM_VALUE_TEXT, .text = text} : fmr_read_text(text);
    if (kind == FM_LABEL_FLOAT32 && value.kind == FM_VALUE_NUMBER)
        value.number = (float)value.number;
    return value;
}

/* False if a class is no number. */
static bool find_common_type(const fm_model *model, fm_dtype *dtype)
{
    bool all_boolean = true, any_float = false, any_negative = false, any_huge = false;
    for (size_t i = 0; i < fm_n_classes(model); i++) {
        fm_value value = class_value(model, i);
        if (!fmr_is_number(&value))
            return false;
        all_boolean &= value.kind == FM_VALUE_BOOLEAN;
        any_float |= value.kind == FM_VALUE_NUMBER;
        any_negative |= fmr_number(&value) < 0;
        any_huge |= value.kind == FM_VALUE_UNSIGNED && value.unsigned_integer > INT64_MAX;
    }
    if (any_float || (any_negative && any_huge))
        *dtype = FM_F64;
    else if (all_boolean)
        *dtype = FM_BOOL;
    else
        *dtype = any_huge ? FM_U64 : FM_I64;
    return true;
}

bool class_elements_make(struct class_elements *elements, const fm_model *model)
{
    if (!find_common_type(model, &elements->dtype)) {
        cli_error("the model's classes are text, which is not written as .npy; use --format csv");
        return false;
    }
    elements->bits = calloc(fm_n_classes(model), sizeof *elements->bits);
    if (!elements->bits) {
        cli_error("out of memory");
        return false;
    }
    for (size_t i = 0; i < fm_n_classes(model); i++) {
        fm_value value = class_value(model, i);
        if (elements->dtype == FM_F64)
            value.number = fmr_number(&value);
        elements->bits[i] = value.unsigned_integer;
    }
    return true;
}

void class_elements_store(const struct class_elements *elements, const size_t *chosen, size_t count,
                          void *out)
{
    size_t size = fm_dtype_size(elements->dtype);
    for (size_t row = 0; row < count; row++)
        memcpy((char *)out + row * size, &elements->bits[chosen[row]], size);
}

bool looks_like_formula(const char *text)
{
    return *text && text[1] && strchr("=+-@\t\r", *text) &&
           fmr_read_text(fmr_string(text)).kind == FM_VALUE_TEXT;
}

void warn_of_formula_classes(const fm_model *model)
{
    for (size_t i = 0; i < fm_n_classes(model); i++)
        if (looks_like_formula(fm_class(model, i))) {
            cli_warn("a spreadsheet would take the class %s for a formula, so it is written with ' "
                     "in front; --exact-text leaves that out",
                     quote(fm_class(model, i)).text);
            return;
        }
}
