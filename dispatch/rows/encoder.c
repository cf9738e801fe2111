/* Turns a model's signature into rules and hash tables. */
#include "dispatch/rows/encoder.h"

#include <stdlib.h>

/* Format 1 recorded a library and an objective, and left it to clients to know their rules. */
static const struct {
    const char *library, *objective;
    unsigned traits;
} implied_by_format_1[] = {
    {"LightGBM", NULL, FM_TRAIT_ARRAYS_AS_FLOAT32 | FM_TRAIT_SPLITS_ON_CODES},
    {"XGBoost", NULL, FM_TRAIT_SPLITS_ON_CODES | FM_TRAIT_CATEGORY_NEEDS_LABELS},
    {"XGBoost", "multi:softmax", FM_TRAIT_PREDICTS_CLASS},
    {"XGBoost", "binary:hinge", FM_TRAIT_PREDICTS_CLASS},
    {"XGBoost", "binary:logistic", FM_TRAIT_MULTILABEL},
    {"CatBoost", "MultiLogloss", FM_TRAIT_MULTILABEL},
    {"CatBoost", "MultiCrossEntropy", FM_TRAIT_MULTILABEL},
};

unsigned fm_row_traits(const fm_model *model)
{
    unsigned traits = fm_traits(model);
    if (fm_format_version(model) > 1)
        return traits;
    for (size_t i = 0; i < sizeof implied_by_format_1 / sizeof *implied_by_format_1; i++) {
        const char *objective = implied_by_format_1[i].objective;
        if (fmr_same(fmr_string(fm_library(model)), fmr_string(implied_by_format_1[i].library)) &&
            (!objective || fmr_same(fmr_string(fm_objective(model)), fmr_string(objective))))
            traits |= implied_by_format_1[i].traits;
    }
    return fm_n_outputs(model, FM_PREDICT_RAW) > 1 ? traits : traits & ~FM_TRAIT_MULTILABEL;
}

/* The loader's two families of questions about labels. */
struct label_source {
    size_t (*count)(const fm_model *model, size_t index);
    unsigned (*flags)(const fm_model *model, size_t index);
    const char *(*text)(const fm_model *model, size_t index, size_t code);
    fm_label_kind (*kind)(const fm_model *model, size_t index, size_t code);
};

static const struct label_source of_feature = {fm_n_labels, fm_feature_flags, fm_label,
                                               fm_feature_label_kind};
static const struct label_source of_frame = {fm_n_frame_labels, fm_frame_column_flags,
                                             fm_frame_label, fm_frame_label_kind};

/* Format 1 has no kinds. It says whether all labels were numbers, and booleans were not. */
static fm_label_kind implied_kind(const fm_model *model, const struct label_source *source,
                                  size_t index)
{
    if (source->flags(model, index) & FM_COLUMN_NUMERIC_LABELS)
        return FM_LABEL_FLOAT64;
    return FM_LABEL_UNKNOWN;
}

static bool fill_table(struct label_table *table, const fm_model *model,
                       const struct label_source *source, size_t index)
{
    if (!fmr_labels_start(table, source->count(model, index)))
        return false;
    for (size_t code = 0; code < table->count; code++) {
        fm_label_kind kind = source->kind(model, index, code);
        fmr_labels_add(table, code, source->text(model, index, code),
                       kind == FM_LABEL_UNKNOWN ? implied_kind(model, source, index) : kind);
    }
    return true;
}

static bool make_rule(fm_encoder *encoder, size_t feature)
{
    struct rule *rule = &encoder->rules[feature];
    rule->feature = feature;
    rule->is_hashed = fm_feature_flags(encoder->model, feature) & FM_COLUMN_HASHED;
    rule->flags = fm_feature_flags(encoder->model, feature);
    encoder->all_flags |= rule->flags;
    rule->unseen_code = fm_unseen_code(encoder->model, feature);
    rule->if_unseen =
        encoder->traits & FM_TRAIT_UNSEEN_LABEL_IS_ERROR ? FM_REFUSED_UNSEEN : FM_WARN_UNSEEN;
    fm_label_choice choice = fm_feature_label_choice(encoder->model, feature);
    if ((uint64_t)choice.first_list + choice.n_lists <= encoder->n_lists)
        rule->choice = choice;
    if (fm_n_labels(encoder->model, feature) == 0)
        return true;
    rule->labels = &encoder->tables[feature];
    return fill_table(&encoder->tables[feature], encoder->model, &of_feature, feature);
}

static bool same_labels(const struct label_table *a, const struct label_table *b)
{
    bool same = a->count == b->count;
    for (size_t code = 0; same && code < a->count; code++)
        same = fmr_same(a->texts[code], b->texts[code]);
    return same;
}

/* The placed lists are in the features' order. Returns whether all are placed. */
static bool mark_placed_lists(fm_encoder *encoder)
{
    size_t feature = 0;
    bool all = true;
    for (struct frame_list *list = encoder->lists; list < encoder->lists + encoder->n_lists;
         list++) {
        while (feature < encoder->n_features && !encoder->rules[feature].labels)
            feature++;
        bool is_next =
            feature < encoder->n_features && same_labels(&list->table, &encoder->tables[feature]);
        feature += is_next;
        list->is_placed = is_next || list->table.count == 0;
        all &= list->is_placed;
    }
    return all;
}

static bool make_rules(fm_encoder *encoder)
{
    for (size_t list = 0; list < encoder->n_lists; list++)
        if (!fill_table(&encoder->lists[list].table, encoder->model, &of_frame, list))
            return false;
    for (size_t feature = 0; feature < encoder->n_features; feature++)
        if (!make_rule(encoder, feature))
            return false;
    /* Format 1 does not say which columns a list that was left over could belong to. */
    if (!mark_placed_lists(encoder) && fm_format_version(encoder->model) == 1)
        for (size_t feature = 0; feature < encoder->n_features; feature++)
            if (!encoder->rules[feature].labels)
                encoder->rules[feature].choice =
                    (fm_label_choice){0, (uint32_t)encoder->n_lists, UINT32_MAX};
    for (size_t feature = 0; feature < encoder->n_features; feature++)
        encoder->has_doubt |= encoder->rules[feature].choice.n_lists > 0;
    return true;
}

static const char *name_of(const void *context, size_t feature)
{
    const fm_encoder *encoder = context;
    return encoder->numbers ? encoder->numbers[feature] : fm_feature_name(encoder->model, feature);
}

static bool index_names(fm_encoder *encoder)
{
    size_t count = encoder->n_features;
    if (encoder->traits & FM_TRAIT_NUMBERS_ARE_NAMES) {
        if (!(encoder->numbers = calloc(count, sizeof *encoder->numbers)))
            return false;
        for (size_t feature = 0; feature < count; feature++)
            (void)snprintf(encoder->numbers[feature], sizeof *encoder->numbers, "%d", (int)feature);
    }
    for (size_t feature = 0; feature < count; feature++)
        if (!name_of(encoder, feature))
            count = 0;
    if (!fmr_names_index(&encoder->names, count, name_of, encoder))
        return false;
    for (size_t feature = 0; feature < count; feature++)
        encoder->names.is_dropped[feature] =
            fm_feature_flags(encoder->model, feature) & FM_COLUMN_DROPPED;
    encoder->names.has_dropped = encoder->all_flags & FM_COLUMN_DROPPED;
    return true;
}

fm_status fm_encoder_new(const fm_model *model, fm_encoder **encoder, fm_error *error)
{
    *encoder = NULL;
    if (!model || fm_n_features(model) == 0)
        return fm_fail(error, FM_ERR_UNSUPPORTED, "this model does not take rows");
    fm_encoder *made = calloc(1, sizeof *made);
    if (!made)
        return fm_fail_memory(error);
    made->model = model;
    made->traits = fm_row_traits(model);
    made->n_features = fm_n_features(model);
    made->n_lists = fm_n_frame_columns(model);
    made->rules = calloc(made->n_features, sizeof *made->rules);
    made->tables = calloc(made->n_features, sizeof *made->tables);
    made->lists = calloc(made->n_lists + 1, sizeof *made->lists);
    if (!made->rules || !made->tables || !made->lists || !make_rules(made) || !index_names(made)) {
        fm_encoder_free(made);
        return fm_fail_memory(error);
    }
    *encoder = made;
    return FM_OK;
}

void fm_encoder_free(fm_encoder *encoder)
{
    if (!encoder)
        return;
    for (size_t feature = 0; encoder->tables && feature < encoder->n_features; feature++)
        fmr_labels_release(&encoder->tables[feature]);
    for (size_t list = 0; encoder->lists && list < encoder->n_lists; list++)
        fmr_labels_release(&encoder->lists[list].table);
    fmr_names_release(&encoder->names);
    free(encoder->rules);
    free(encoder->tables);
    free(encoder->lists);
    free(encoder->numbers);
    free(encoder);
}
