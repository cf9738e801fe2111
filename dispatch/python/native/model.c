/* The life of a model: opening, scratch and closing. */
#include "dispatch/python/native/native.h"

void *take_scratch(struct model *self)
{
    void *scratch = self->spare_scratch;
    self->spare_scratch = NULL;
    if (!scratch && posix_memalign(&scratch, 64, fm_scratch_size(self->model) + 1) != 0)
        return PyErr_NoMemory();
    return scratch;
}

void return_scratch(struct model *self, void *scratch)
{
    if (self->spare_scratch)
        free(scratch);
    else
        self->spare_scratch = scratch;
}

static bool read_tensors(struct model *self)
{
    size_t n_inputs = fm_n_input_tensors(self->model);
    size_t n_outputs = fm_n_output_tensors(self->model);
    self->tensors = PyMem_Calloc(n_inputs + n_outputs + 1, sizeof *self->tensors);
    if (!self->tensors) {
        PyErr_NoMemory();
        return false;
    }
    self->n_inputs = n_inputs;
    self->n_outputs = n_outputs;
    for (size_t i = 0; i < n_inputs + n_outputs; i++) {
        fm_tensor_info *info = &self->tensors[i].info;
        info->size = sizeof *info;
        if (i < n_inputs)
            fm_input_tensor(self->model, i, info);
        else
            fm_output_tensor(self->model, i - n_inputs, info);
    }
    return true;
}

/* Model(source, is_path, variant, disable, shared, strict), where source is bytes. */
static PyObject *model_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    (void)keywords;
    fm_options options = {.size = sizeof options, .keep_archive = 1};
    PyObject *source = NULL;
    int is_path = 0;
    int shared = 0;
    char *bytes = NULL;
    Py_ssize_t size = 0;
    if (!PyArg_ParseTuple(arguments, "Spzzpp", &source, &is_path, &options.variant,
                          &options.disable, &shared, &options.strict) ||
        PyBytes_AsStringAndSize(source, &bytes, is_path ? NULL : &size) != 0)
        return NULL;
    options.mode = shared ? FM_MAP_SHARED : FM_MAP_SNAPSHOT;

    struct model *self = (struct model *)PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    /* With the GIL, since the loader reads the environment and other threads may be changing it. */
    fm_error error = {.size = sizeof error};
    fm_status status = is_path
                           ? fm_open(bytes, &options, &self->model, &error)
                           : fm_open_memory(bytes, (size_t)size, &options, &self->model, &error);
    for (size_t i = 0; status == FM_OK && i < fm_n_features(self->model); i++)
        self->column_flags |= fm_feature_flags(self->model, i);
    if (status == FM_OK && read_tensors(self))
        return &self->base;
    Py_DECREF(&self->base);
    return status == FM_OK ? NULL : raise_status(status, error.message);
}

static void model_dealloc(PyObject *object)
{
    struct model *self = (struct model *)object;
    for (size_t i = 0; i < self->n_inputs + self->n_outputs; i++) {
        Py_XDECREF(self->tensors[i].dtype);
        Py_XDECREF(self->tensors[i].shape);
    }
    PyMem_Free(self->tensors);
    free(self->spare_scratch);
    free(self->warned);
    fm_encoder_free(self->encoder);
    crew_free(self->crew);
    fm_close(self->model);
    free_instance(object);
}

static PyObject *model_archive(PyObject *object, PyObject *unused)
{
    (void)unused;
    size_t size = 0;
    const char *bytes = fm_archive_bytes(((struct model *)object)->model, &size);
    return PyBytes_FromStringAndSize(bytes, (Py_ssize_t)size);
}

static PyMethodDef methods[] = {
    {"archive", model_archive, METH_NOARGS, NULL},
    {"describe", model_describe, METH_NOARGS, NULL},
    {"match", model_match, METH_O, NULL},
    {"encode_columns", model_encode_columns, METH_VARARGS, NULL},
    {"encode_records", model_encode_records, METH_VARARGS, NULL},
    {"has_doubt", model_has_doubt, METH_NOARGS, NULL},
    {"warn_of_codes", model_warn_of_codes, METH_O, NULL},
    {"choose_classes", model_choose_classes, METH_O, NULL},
    {"check_types", model_check_types, METH_O, NULL},
    {"names", model_names, METH_NOARGS, NULL},
    {"labels", model_labels, METH_NOARGS, NULL},
    {"metadata", model_metadata, METH_NOARGS, NULL},
    {"predict", (PyCFunction)(void (*)(void))model_predict, METH_FASTCALL, NULL},
    {"run", model_run, METH_O, NULL},
    {"set_threads", model_set_threads, METH_O, NULL},
    {"sizes", model_sizes, METH_NOARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, (void *)model_new},
    {Py_tp_dealloc, (void *)model_dealloc},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec model_spec = {
    .name = "fatmodel._native.Model",
    .basicsize = sizeof(struct model),
    .flags = Py_TPFLAGS_DEFAULT,
    .slots = slots,
};
