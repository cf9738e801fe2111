/* The class that a classifier's own `predict` answers. */
#include <stdbool.h>

#include <math.h>

#include "fatmodel_error.h"
#include "fatmodel_rows.h"

static const char *reason_against(const fm_model *model, unsigned traits)
{
    size_t n_classes = fm_n_classes(model), width = fm_n_outputs(model, 0);
    if (traits & FM_TRAIT_MULTILABEL)
        return "can give a row several classes";
    if (n_classes == 0)
        return "is not a classifier";
    if (traits & FM_TRAIT_STATES_THRESHOLD && width == 1 && n_classes == 2)
        return NULL;
    if (traits & FM_TRAIT_OWN_THRESHOLD)
        return "chooses its class by a threshold of its own";
    if (traits & FM_TRAIT_PREDICTS_CLASS ? width == 1 : width == n_classes)
        return NULL;
    if (width == 1 && n_classes == 2 && traits & FM_TRAIT_PROBABILITIES)
        return NULL;
    return "does not give a score for each class";
}

/* The first wins a tie, as in numpy.argmax. */
static size_t highest(const double *scores, size_t count)
{
    size_t best = 0;
    for (size_t i = 1; i < count; i++)
        if (scores[i] > scores[best])
            best = i;
    return best;
}

/* Such a model answers NaN for a row that holds no label where one belongs. */
static bool hashes_labels(const fm_model *model)
{
    for (size_t feature = 0; feature < fm_n_features(model); feature++)
        if (fm_feature_flags(model, feature) & FM_COLUMN_HASHED)
            return true;
    return false;
}

fm_status fm_choose_classes(const fm_model *model, const double *predictions, size_t n_rows,
                            size_t *classes, fm_error *error)
{
    unsigned traits = fm_row_traits(model);
    const char *reason = reason_against(model, traits);
    if (reason)
        return fm_fail(error, FM_ERR_UNSUPPORTED, "this model %s, so there is no class to answer",
                       reason);
    size_t n_classes = fm_n_classes(model), width = fm_n_outputs(model, 0);
    double threshold = fm_class_threshold(model);
    for (size_t row = 0; row < n_rows; row++) {
        const double *scores = predictions + row * width;
        if (traits & FM_TRAIT_CHECKS_ROWS && isnan(*scores))
            return fm_fail(error, FM_ERR_ARGUMENT,
                           "the model has refused a row, which has no class");
        if (*scores != *scores && hashes_labels(model))
            return fm_fail(error, FM_ERR_ARGUMENT,
                           "row %llu has no class, since one of its categories is not an integer",
                           (unsigned long long)row);
        if (!(traits & FM_TRAIT_PREDICTS_CLASS))
            classes[row] = width == n_classes ? highest(scores, width) : *scores > threshold;
        else if (*scores >= 0 && *scores < (double)n_classes)
            classes[row] = (size_t)*scores;
        else
            return fm_fail(error, FM_ERR_ARGUMENT, "%g is not one of this model's predictions",
                           *scores);
    }
    return FM_OK;
}
