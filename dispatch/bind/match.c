/* Decides which offered feature feeds each input or column of a model, or says why none can. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "binding.h"
#include "dispatch/rows/names.h"

enum { MISSING_NAMES_SHOWN = 6 };

struct name {
    char text[FM_BIND_MAX_NAME + 2]; /* a name cut to fit is still too long to match a feature */
};

struct text {
    char chars[320];
};

struct matcher {
    const fm_binding *binding;
    const fm_linked_model *model;
    struct match *match;
    fm_error *error;
    const struct buffer *sets_batch; /* the first feature that gave a number of rows */
    size_t n_missing;
    struct text missing;
};

#define APPEND(text, ...)                                                                          \
    snprintf((text)->chars + strlen((text)->chars), sizeof(text)->chars - strlen((text)->chars),   \
             __VA_ARGS__)

static struct tensor_text type_text(const fm_tensor_info *info)
{
    return fms_describe_tensor(info->dtype, info->rank, info->shape);
}

static const struct buffer *offered(const struct matcher *m, const char *name)
{
    ptrdiff_t feature = fm_bind_find(m->binding, name);
    return feature < 0 ? NULL : m->binding->features[feature];
}

static void note_missing(struct matcher *m, const char *name)
{
    if (m->n_missing < MISSING_NAMES_SHOWN)
        APPEND(&m->missing, "%s'%s'", m->n_missing ? ", " : "", name);
    m->n_missing++;
}

static fm_status agree_on_batch(struct matcher *m, const struct buffer *feature, size_t rows)
{
    if (!m->sets_batch) {
        m->sets_batch = feature;
        m->match->batch = rows;
    }
    if (rows == m->match->batch)
        return FM_OK;
    return fm_fail(m->error, FM_ERR_ARGUMENT, "feature '%s' has %zu rows, but '%s' has %zu",
                   feature->info.name, rows, m->sets_batch->info.name, m->match->batch);
}

/* The n of features['n'] or state.n, input_0 for no name, and otherwise the name itself. */
static void short_name(const fm_linked_model *model, size_t input, struct name *name)
{
    const char *start = model->inputs[input].name;
    size_t length = strlen(start);
    if (length == 0) {
        snprintf(name->text, sizeof name->text, "input_%zu", input);
        return;
    }
    const char *end = start + length;
    const char *dot = strrchr(start, '.');
    if (length >= 4 && end[-1] == ']' && (end[-2] == '\'' || end[-2] == '"')) {
        for (const char *key = end - 2; key >= start + 2; key--)
            if (key[-2] == '[' && key[-1] == end[-2]) {
                start = key;
                end -= 2;
                break;
            }
    } else if (dot && dot[1] && !strchr(dot, ']')) {
        start = dot + 1;
    }
    snprintf(name->text, sizeof name->text, "%.*s", (int)(end - start), start);
}

/* Another input that answers to `name`, or NULL. */
static const char *rival_for(const fm_linked_model *model, size_t input, const char *name)
{
    struct name other_name;
    for (size_t other = 0; other < model->n_inputs; other++) {
        short_name(model, other, &other_name);
        const char *full_name = model->inputs[other].name;
        if (other != input && (strcmp(other_name.text, name) == 0 || strcmp(full_name, name) == 0))
            return full_name;
    }
    return NULL;
}

static fm_status check_tensor(struct matcher *m, const struct buffer *feature,
                              const fm_tensor_info *input)
{
    const fm_tensor_info *offer = &feature->info;
    bool fits = offer->dtype == input->dtype && offer->rank == input->rank;
    for (size_t axis = 0; fits && axis < input->rank; axis++)
        fits = input->shape[axis] == FM_BATCH || input->shape[axis] == offer->shape[axis];
    if (!fits) {
        struct tensor_text given = type_text(offer), needed = type_text(input);
        return fm_fail(m->error, FM_ERR_ARGUMENT, "feature '%s' is %s, but the model needs %s",
                       offer->name, given.text, needed.text);
    }
    if (input->rank && input->shape[0] == FM_BATCH)
        return agree_on_batch(m, feature, (size_t)offer->shape[0]);
    return FM_OK;
}

static fm_status match_tensor(struct matcher *m, size_t input)
{
    const fm_tensor_info *info = &m->model->inputs[input];
    const struct buffer *feature = offered(m, info->name);
    if (!feature) {
        struct name name;
        short_name(m->model, input, &name);
        feature = offered(m, name.text);
        const char *rival = rival_for(m->model, input, name.text);
        if (feature && rival)
            return fm_fail(m->error, FM_ERR_ARGUMENT,
                           "feature '%s' could be the model's %s or its %s: offer the full name",
                           name.text, info->name, rival);
        if (!feature) {
            note_missing(m, rival ? info->name : name.text);
            return FM_OK;
        }
    }
    m->match->sources[input] = feature;
    return check_tensor(m, feature, info);
}

static fm_status match_column(struct matcher *m, size_t column, size_t position)
{
    const char *name = m->model->columns[column];
    if (position == FM_AMBIGUOUS_COLUMN)
        return fm_fail(m->error, FM_ERR_ARGUMENT,
                       "it is ambiguous which feature is '%s'; offer exactly one of that name",
                       name);
    const struct buffer *feature = position == FM_NO_COLUMN ? NULL : m->binding->features[position];
    if (!feature) {
        note_missing(m, name);
        return FM_OK;
    }
    m->match->sources[column] = feature;

    const fm_tensor_info *offer = &feature->info;
    int64_t rows = offer->rank ? offer->shape[0] : 1, model_rows = m->model->inputs->shape[0];
    if (offer->rank > 2 || (offer->rank == 2 && offer->shape[1] != 1)) {
        struct tensor_text given = type_text(offer);
        return fm_fail(m->error, FM_ERR_ARGUMENT,
                       "feature '%s' is %s, but a column takes one value a row", offer->name,
                       given.text);
    }
    if (model_rows == FM_BATCH)
        return agree_on_batch(m, feature, (size_t)rows);
    if (rows != model_rows)
        return fm_fail(m->error, FM_ERR_ARGUMENT,
                       "feature '%s' has %" PRId64 " rows, but the model takes %" PRId64,
                       offer->name, rows, model_rows);
    return FM_OK;
}

static const char *column_name(const void *model, size_t column)
{
    return ((const fm_linked_model *)model)->columns[column];
}

static fm_status match_columns(struct matcher *m)
{
    size_t n_offers = m->binding->n_features, n_columns = m->model->n_columns;
    fm_string *offers = calloc(n_offers + 1, sizeof *offers);
    size_t *positions = calloc(n_columns + 1, sizeof *positions);
    struct name_index index;
    fm_status status = FM_OK;
    if (fmr_names_index(&index, n_columns, column_name, m->model) && offers && positions) {
        for (size_t i = 0; i < n_offers; i++)
            offers[i] = fmr_string(m->binding->features[i]->info.name);
        fmr_names_find(&index, (struct headings){offers, n_offers, sizeof *offers}, positions);
        for (size_t column = 0; status == FM_OK && column < n_columns; column++)
            status = match_column(m, column, positions[column]);
    } else {
        status = fm_fail_memory(m->error);
    }
    fmr_names_release(&index);
    free(offers);
    free(positions);
    return status;
}

/* A host may also offer the whole matrix, under the input's name. */
static bool binds_by_column(const struct matcher *m)
{
    const fm_linked_model *model = m->model;
    const fm_tensor_info *rows = model->inputs;
    if (!model->n_columns || model->n_inputs != 1 || rows->rank != 2 ||
        rows->shape[1] != (int64_t)model->n_columns ||
        (rows->dtype != FM_F32 && rows->dtype != FM_F64))
        return false;
    const char *name = *rows->name ? rows->name : "input_0";
    const struct buffer *matrix = offered(m, name);
    if (!matrix || matrix->info.rank != 2)
        return true;
    for (size_t column = 0; column < model->n_columns; column++)
        if (strcmp(model->columns[column], name) == 0)
            return true;
    return false;
}

fm_status fmb_match(const fm_binding *binding, const fm_linked_model *model, struct match *match,
                    fm_error *error)
{
    struct matcher m = {.binding = binding, .model = model, .match = match, .error = error};
    match->by_column = binds_by_column(&m);
    match->count = match->by_column ? model->n_columns : model->n_inputs;
    match->batch = 1;
    match->sources = calloc(match->count + 1, sizeof(struct buffer *));
    if (!match->sources)
        return fm_fail_memory(error);

    fm_status status = match->by_column ? match_columns(&m) : FM_OK;
    for (size_t i = 0; status == FM_OK && !match->by_column && i < match->count; i++)
        status = match_tensor(&m, i);
    if (status != FM_OK)
        return status;
    if (m.n_missing > MISSING_NAMES_SHOWN)
        APPEND(&m.missing, " and %zu more", m.n_missing - MISSING_NAMES_SHOWN);
    if (m.n_missing)
        return fm_fail(error, FM_ERR_ARGUMENT, "the model needs %s, which the host does not offer",
                       m.missing.chars);
    return FM_OK;
}
