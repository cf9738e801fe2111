#include "dispatch/cli/contributions.h"

#include <stdio.h>
#include <string.h>

#include "dispatch/cli/classes.h"

size_t contributions_row_shape(const fm_model *model, int64_t shape[2])
{
    size_t n_scores = fm_n_outputs(model, FM_PREDICT_RAW);
    bool is_flat = n_scores == 1 || (fm_library(model) && !strcmp(fm_library(model), "LightGBM"));
    shape[0] = (int64_t)(is_flat ? fm_n_outputs(model, FM_PREDICT_CONTRIBUTIONS) : n_scores);
    shape[1] = (int64_t)fm_n_features(model) + 1;
    return is_flat ? 1 : 2;
}

void name_contribution(const fm_model *model, size_t column, bool exact_text,
                       struct contribution_heading *heading)
{
    size_t n_features = fm_n_features(model), n_scores = fm_n_outputs(model, FM_PREDICT_RAW);
    size_t score = column / (n_features + 1), feature = column % (n_features + 1);
    const char *name = feature == n_features ? "(bias)" : fm_feature_name(model, feature);
    *heading = (struct contribution_heading){.parts = {"raw_score_", heading->score_number, ":",
                                                       name ? name : heading->numbered_feature}};
    snprintf(heading->score_number, sizeof heading->score_number, "%zu", score);
    snprintf(heading->numbered_feature, sizeof heading->numbered_feature, "feature_%zu", feature);
    if (n_scores == 1) {
        heading->parts[0] = name && !exact_text && looks_like_formula(name) ? "'" : "";
        heading->parts[1] = heading->parts[2] = "";
    } else if (fm_n_classes(model) == n_scores) {
        heading->parts[0] = "class_";
        heading->parts[1] = fm_class(model, score);
    }
}
