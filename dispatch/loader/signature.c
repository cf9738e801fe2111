/* Questions that the signature answers. It is read in place, and each offset is checked where it
 * is used, so that opening costs nothing for each label. */
#include <math.h>
#include <string.h>

#include "dispatch/loader/model.h"
#include "dispatch/loader/status.h"

#define COUNT(model, list, type) count(model, list, sizeof(type))
#define ITEM(model, list, index, type) ((const type *)item(model, list, index, sizeof(type)))

static size_t count(const fm_model *model, struct fm_list list, size_t item_size)
{
    bool fits = list.offset % 8 == 0 &&
                fmi_within(list.offset, (uint64_t)list.count * item_size, model->signature_size);
    return fits ? list.count : 0;
}

static const void *item(const fm_model *model, struct fm_list list, size_t index, size_t item_size)
{
    if (index >= count(model, list, item_size))
        return NULL;
    return model->signature + list.offset + index * item_size;
}

static const char *optional_text(const fm_model *model, fm_text offset)
{
    return offset && offset < model->signature_size ? model->signature + offset : NULL;
}

static const char *text(const fm_model *model, fm_text offset)
{
    const char *found = optional_text(model, offset);
    return found ? found : "";
}

static const char *label(const fm_model *model, struct fm_list labels, size_t code)
{
    const fm_text *offset = ITEM(model, labels, code, fm_text);
    return offset ? text(model, *offset) : NULL;
}

static fm_label_kind kind(const fm_model *model, struct fm_list kinds, size_t code)
{
    const uint8_t *found = ITEM(model, kinds, code, uint8_t);
    return found ? (fm_label_kind)*found : FM_LABEL_UNKNOWN;
}

static fm_label_kind kind_in(const fm_model *model, struct fm_list lists, size_t column,
                             size_t code)
{
    const struct fm_list *kinds = ITEM(model, lists, column, struct fm_list);
    return kinds ? kind(model, *kinds, code) : FM_LABEL_UNKNOWN;
}

static struct fm_signature_column column_in(const fm_model *model, struct fm_list list,
                                            size_t index)
{
    const struct fm_signature_column *found = ITEM(model, list, index, struct fm_signature_column);
    return found ? *found : (struct fm_signature_column){0};
}

static fm_status tensor(const fm_model *model, struct fm_list list, size_t index,
                        fm_tensor_info *info)
{
    const struct fm_signature_tensor *found = ITEM(model, list, index, struct fm_signature_tensor);
    if (!found || !fmi_has(info, shape))
        return FM_ERR_ARGUMENT;
    info->name = text(model, found->name);
    info->dtype = (fm_dtype)found->dtype;
    info->rank = COUNT(model, found->shape, int64_t);
    info->shape = ITEM(model, found->shape, 0, int64_t);
    return FM_OK;
}

fm_status fmi_accept_signature(fm_model *model, fm_error *error)
{
    const size_t least = offsetof(struct fm_signature_header, column_kinds); /* format 1's */
    uint32_t size = 0;
    /* The last NUL ends any text, wherever it starts. */
    if (model->signature_size > least && !model->signature[model->signature_size - 1])
        memcpy(&size, model->signature, sizeof size);
    if (size < model->signature_size)
        memcpy(&model->header, model->signature,
               size < sizeof model->header ? size : sizeof model->header);
    model->n_sizes = COUNT(model, model->header.sizes, struct fm_signature_size);
    if (model->header.header_size < least || model->n_sizes > FM_MAX_SIZES ||
        model->header.n_features > INT32_MAX)
        return fm_fail(error, FM_ERR_FORMAT, "the signature is malformed");
    model->scratch_size = model->header.scratch_size;
    model->n_features = model->header.n_features;
    fm_tensor_info input = {.size = sizeof input};
    for (size_t i = 0; fm_input_tensor(model, i, &input) == FM_OK; i++)
        model->batched |= input.rank > 0 && input.shape[0] == FM_BATCH;
    return FM_OK;
}

size_t fm_scratch_size(const fm_model *model)
{
    return model->scratch_size;
}

unsigned fm_traits(const fm_model *model)
{
    return model->header.traits;
}

const char *fm_library(const fm_model *model)
{
    return optional_text(model, model->header.library);
}

const char *fm_objective(const fm_model *model)
{
    return optional_text(model, model->header.objective);
}

size_t fm_n_classes(const fm_model *model)
{
    return COUNT(model, model->header.classes, fm_text);
}

const char *fm_class(const fm_model *model, size_t index)
{
    return label(model, model->header.classes, index);
}

fm_label_kind fm_class_kind(const fm_model *model, size_t index)
{
    return kind(model, model->header.class_kinds, index);
}

const char *fm_fact(const fm_model *model, size_t index, uint64_t *value)
{
    const struct fm_signature_fact *fact =
        ITEM(model, model->header.facts, index, struct fm_signature_fact);
    if (!fact)
        return NULL;
    *value = fact->value;
    return text(model, fact->name);
}

const char *fm_metadata_key(const fm_model *model, size_t index)
{
    return index < model->header.metadata.count ? label(model, model->header.metadata, 2 * index)
                                                : NULL;
}

const char *fm_metadata(const fm_model *model, const char *key)
{
    const char *found;
    for (size_t i = 0; key && (found = fm_metadata_key(model, i)); i++)
        if (strcmp(found, key) == 0)
            return label(model, model->header.metadata, 2 * i + 1);
    return NULL;
}

size_t fm_n_features(const fm_model *model)
{
    return model->n_features;
}

size_t fm_n_outputs(const fm_model *model, unsigned flags)
{
    switch (flags) {
    case 0:
        return model->header.predict_width;
    case FM_PREDICT_RAW:
        return model->header.raw_width;
    case FM_PREDICT_LEAF:
        return model->header.leaf_width;
    case FM_PREDICT_CONTRIBUTIONS:
        return fm_traits(model) & FM_TRAIT_CONTRIBUTIONS
                   ? model->header.raw_width * (model->n_features + 1)
                   : 0;
    default:
        return 0;
    }
}

const char *fm_feature_name(const fm_model *model, size_t feature)
{
    return optional_text(model, column_in(model, model->header.columns, feature).name);
}

unsigned fm_feature_flags(const fm_model *model, size_t feature)
{
    return column_in(model, model->header.columns, feature).flags;
}

int fm_feature_allows(const fm_model *model, size_t feature, double value)
{
    unsigned flags = fm_feature_flags(model, feature);
    const struct fm_list *list = ITEM(model, model->header.domains, feature, struct fm_list);
    if (!list || !(flags & FM_COLUMN_RESTRICTED) || isnan(value))
        return !(flags & FM_COLUMN_NO_GAPS);
    const double *range = item(model, *list, 0, 2 * sizeof(double));
    if (!range)
        return 0;
    for (size_t left = list->count; left > 1; left -= left / 2)
        range += range[left / 2 * 2] <= value ? left / 2 * 2 : 0;
    return range[0] <= value && value <= range[1];
}

double fm_class_threshold(const fm_model *model)
{
    return fm_traits(model) & FM_TRAIT_STATES_THRESHOLD ? model->header.class_threshold : 0.5;
}

size_t fm_n_labels(const fm_model *model, size_t feature)
{
    return COUNT(model, column_in(model, model->header.columns, feature).labels, fm_text);
}

const char *fm_label(const fm_model *model, size_t feature, size_t code)
{
    return label(model, column_in(model, model->header.columns, feature).labels, code);
}

fm_label_kind fm_feature_label_kind(const fm_model *model, size_t feature, size_t code)
{
    return kind_in(model, model->header.column_kinds, feature, code);
}

double fm_unseen_code(const fm_model *model, size_t feature)
{
    return fm_feature_flags(model, feature) & FM_COLUMN_UNSEEN_CODE
               ? (double)fm_n_labels(model, feature)
               : NAN;
}

int fm_knows_label_hash(const fm_model *model, size_t feature, uint32_t hash)
{
    const struct fm_list *list = ITEM(model, model->header.label_hashes, feature, struct fm_list);
    const uint32_t *hashes = list ? ITEM(model, *list, 0, uint32_t) : NULL;
    if (!hashes)
        return 0;
    for (size_t left = list->count; left > 1; left -= left / 2)
        hashes += hashes[left / 2] <= hash ? left / 2 : 0;
    return *hashes == hash;
}

size_t fm_n_frame_columns(const fm_model *model)
{
    return COUNT(model, model->header.frame_columns, struct fm_signature_column);
}

unsigned fm_frame_column_flags(const fm_model *model, size_t column)
{
    return column_in(model, model->header.frame_columns, column).flags;
}

size_t fm_n_frame_labels(const fm_model *model, size_t column)
{
    return COUNT(model, column_in(model, model->header.frame_columns, column).labels, fm_text);
}

const char *fm_frame_label(const fm_model *model, size_t column, size_t code)
{
    return label(model, column_in(model, model->header.frame_columns, column).labels, code);
}

fm_label_kind fm_frame_label_kind(const fm_model *model, size_t column, size_t code)
{
    return kind_in(model, model->header.frame_column_kinds, column, code);
}

fm_label_choice fm_feature_label_choice(const fm_model *model, size_t feature)
{
    const fm_label_choice *found =
        ITEM(model, model->header.label_choices, feature, fm_label_choice);
    return found ? *found : (fm_label_choice){0};
}

size_t fm_n_input_tensors(const fm_model *model)
{
    return COUNT(model, model->header.inputs, struct fm_signature_tensor);
}

size_t fm_n_output_tensors(const fm_model *model)
{
    return COUNT(model, model->header.outputs, struct fm_signature_tensor);
}

fm_status fm_input_tensor(const fm_model *model, size_t index, fm_tensor_info *info)
{
    return tensor(model, model->header.inputs, index, info);
}

fm_status fm_output_tensor(const fm_model *model, size_t index, fm_tensor_info *info)
{
    return tensor(model, model->header.outputs, index, info);
}

size_t fm_n_sizes(const fm_model *model)
{
    return model->n_sizes;
}

fm_status fm_size(const fm_model *model, size_t index, fm_size_info *info)
{
    const struct fm_signature_size *found =
        ITEM(model, model->header.sizes, index, struct fm_signature_size);
    if (!found || !fmi_has(info, most))
        return FM_ERR_ARGUMENT;
    *info = (fm_size_info){info->size, text(model, found->name),
                           optional_text(model, found->formula), found->least, found->most};
    return FM_OK;
}
