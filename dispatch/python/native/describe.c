/* A model's signature as Python values. */
#include "dispatch/python/native/native.h"

#include "dispatch/rows/text.h"

/* In the type that it had in training. Format 1 only says whether all were numbers. */
static PyObject *typed_label(const char *text, fm_label_kind kind, bool all_are_numbers)
{
    fm_value value = fmr_read_text(fmr_string(text));
    if (kind == FM_LABEL_TEXT || (kind == FM_LABEL_UNKNOWN && !all_are_numbers) ||
        !fmr_is_number(&value))
        return text_or_none(text);
    if (kind >= FM_LABEL_FLOAT16 || value.kind == FM_VALUE_NUMBER)
        return PyFloat_FromDouble(fmr_number(&value));
    if (value.kind == FM_VALUE_BOOLEAN)
        return PyBool_FromLong((long)value.integer);
    return value.kind == FM_VALUE_INTEGER ? PyLong_FromLongLong(value.integer)
                                          : PyLong_FromUnsignedLongLong(value.unsigned_integer);
}

struct feature {
    const fm_model *model;
    size_t index;
};

static PyObject *label_item(const void *context, size_t code)
{
    const struct feature *f = context;
    return typed_label(fm_label(f->model, f->index, code),
                       fm_feature_label_kind(f->model, f->index, code),
                       fm_feature_flags(f->model, f->index) & FM_COLUMN_NUMERIC_LABELS);
}

static PyObject *feature_labels(const void *model, size_t index)
{
    return make_tuple(fm_n_labels(model, index), label_item, &(struct feature){model, index});
}

static PyObject *feature_name(const void *model, size_t feature)
{
    return text_or_none(fm_feature_name(model, feature));
}

/* These two are apart from model_describe, since there may be millions and arrays need none. */
PyObject *model_names(PyObject *object, PyObject *unused)
{
    (void)unused;
    const fm_model *model = ((struct model *)object)->model;
    return make_tuple(fm_n_features(model), feature_name, model);
}

PyObject *model_labels(PyObject *object, PyObject *unused)
{
    (void)unused;
    const fm_model *model = ((struct model *)object)->model;
    return make_tuple(fm_n_features(model), feature_labels, model);
}

static bool hashes_labels(const fm_model *model)
{
    bool found = false;
    for (size_t feature = 0; !found && feature < fm_n_features(model); feature++)
        found = fm_feature_flags(model, feature) & FM_COLUMN_HASHED;
    return found;
}

static bool has_labels(const fm_model *model)
{
    bool found = fm_n_frame_columns(model) > 0 || hashes_labels(model);
    for (size_t feature = 0; !found && feature < fm_n_features(model); feature++)
        found = fm_n_labels(model, feature) > 0;
    return found;
}

static PyObject *class_name(const void *model, size_t index)
{
    return typed_label(fm_class(model, index), fm_class_kind(model, index),
                       fm_traits(model) & FM_TRAIT_NUMERIC_CLASSES);
}

static PyObject *fact_item(const void *model, size_t index)
{
    uint64_t value = 0;
    const char *name = fm_fact(model, index, &value);
    return Py_BuildValue("NK", text_or_none(name), (unsigned long long)value);
}

static PyObject *facts(const fm_model *model)
{
    size_t count = 0;
    for (uint64_t value; fm_fact(model, count, &value);)
        count++;
    return make_tuple(count, fact_item, model);
}

static PyObject *metadata_item(const void *model, size_t index)
{
    const char *key = fm_metadata_key(model, index);
    return Py_BuildValue("NN", text_or_none(key), text_or_none(fm_metadata(model, key)));
}

PyObject *model_metadata(PyObject *object, PyObject *unused)
{
    (void)unused;
    const fm_model *model = ((struct model *)object)->model;
    size_t count = 0;
    while (fm_metadata_key(model, count))
        count++;
    return make_tuple(count, metadata_item, model);
}

static PyObject *tensor_item(const void *tensors, size_t index)
{
    return describe_tensor_info(&((const struct tensor *)tensors)[index].info);
}

PyObject *model_describe(PyObject *object, PyObject *unused)
{
    (void)unused;
    const struct model *self = (struct model *)object;
    const fm_model *model = self->model;
    // clang-format off
    return Py_BuildValue("{sI sN sN sN sN sN sN sI sn s(nnn) sN sN sN sN}",
        "column_flags", self->column_flags,
        "has_labels", PyBool_FromLong(has_labels(model)),
        "hashes_labels", PyBool_FromLong(hashes_labels(model)),
        "variant", text_or_none(fm_variant(model)),
        "fallback_reason", text_or_none(fm_fallback_reason(model)),
        "library", text_or_none(fm_library(model)),
        "objective", text_or_none(fm_objective(model)),
        "traits", fm_row_traits(model),
        "n_features", (Py_ssize_t)fm_n_features(model),
        "widths", (Py_ssize_t)fm_n_outputs(model, 0),
                  (Py_ssize_t)fm_n_outputs(model, FM_PREDICT_RAW),
                  (Py_ssize_t)fm_n_outputs(model, FM_PREDICT_LEAF),
        "counts", facts(model),
        "classes", make_tuple(fm_n_classes(model), class_name, model),
        "inputs", make_tuple(self->n_inputs, tensor_item, self->tensors),
        "outputs", make_tuple(self->n_outputs, tensor_item, self->tensors + self->n_inputs));
    // clang-format on
}
