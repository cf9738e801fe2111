#include "dispatch/python/native/native.h"

PyTypeObject *model_type, *ndarray_type;
static PyObject *numpy_empty;

PyObject *text_or_none(const char *text)
{
    return text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace")
                : Py_NewRef(Py_None);
}

PyObject *raise_status(fm_status status, const char *message)
{
    PyObject *errors = PyImport_ImportModule("fatmodel._errors");
    PyObject *exception =
        errors ? PyObject_CallMethod(errors, "from_status", "iN", status, text_or_none(message))
               : NULL;
    if (exception)
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_XDECREF(exception);
    Py_XDECREF(errors);
    return NULL;
}

void free_instance(PyObject *object)
{
    PyTypeObject *type = Py_TYPE(object);
    PyObject_Free(object);
    Py_DECREF((PyObject *)type);
}

PyObject *make_tuple(size_t count, PyObject *(*item)(const void *context, size_t i),
                     const void *context)
{
    PyObject *tuple = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; tuple && i < count; i++) {
        PyObject *value = item(context, i);
        if (!value || PyTuple_SetItem(tuple, (Py_ssize_t)i, value) != 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

struct sized_shape {
    const int64_t *shape, *sizes;
};

static PyObject *size_of_axis(const void *context, size_t axis)
{
    const struct sized_shape *sized = context;
    return PyLong_FromLongLong(sized->sizes ? fms_size_at(sized->shape[axis], sized->sizes)
                                            : sized->shape[axis]);
}

PyObject *shape_tuple(const fm_tensor_info *info, const int64_t *sizes)
{
    return make_tuple(info->rank, size_of_axis, &(struct sized_shape){info->shape, sizes});
}

PyObject *describe_tensor_info(const fm_tensor_info *info)
{
    return Py_BuildValue("NsN", text_or_none(info->name), fm_dtype_name(info->dtype),
                         shape_tuple(info, NULL));
}

PyObject *new_array(PyObject *shape, PyObject *dtype, void **values)
{
    PyObject *array = PyObject_CallFunctionObjArgs(numpy_empty, shape, dtype, NULL);
    Py_buffer view;
    if (!array || PyObject_GetBuffer(array, &view, PyBUF_WRITABLE) != 0) {
        Py_XDECREF(array);
        return NULL;
    }
    *values = view.buf; /* nobody else has the array yet, so it cannot move */
    PyBuffer_Release(&view);
    return array;
}

fm_dtype buffer_dtype(const Py_buffer *view)
{
    /* NumPy puts a byte-order character first if the values are swapped or misaligned. */
    const char *format = view->format;
    if (!format || !format[0] || format[1])
        return 0;
    int size_class = __builtin_ctzll((unsigned long long)view->itemsize | 8);
    if (strchr("bhilq", *format))
        return (fm_dtype)(FM_I8 + size_class);
    if (strchr("BHILQ", *format))
        return (fm_dtype)(FM_U8 + size_class);
    switch (*format) {
    case '?':
        return FM_BOOL;
    case 'e':
        return FM_F16;
    case 'f':
        return FM_F32;
    case 'd':
        return FM_F64;
    default:
        return 0;
    }
}

static PyObject *feature_name(const void *context, size_t index)
{
    uint64_t features = *(const uint64_t *)context;
    for (size_t skipped = 0; skipped < index; skipped++)
        features &= features - 1;
    return text_or_none(fm_cpu_feature_name((size_t)__builtin_ctzll(features)));
}

static PyObject *describe_host(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    fm_host host = {.size = sizeof host};
    fm_error error = {.size = sizeof error};
    fm_host_detect(&host);
    if (fm_host_disable(&host, NULL, &error) != FM_OK)
        return raise_status(error.status, error.message);
    size_t n_features = (size_t)__builtin_popcountll(host.features);
    return Py_BuildValue("sNK", fm_arch_name(host.arch),
                         make_tuple(n_features, feature_name, &host.features),
                         (unsigned long long)fm_host_fingerprint(&host));
}

static bool import_numpy(void)
{
    PyObject *numpy = PyImport_ImportModule("numpy");
    numpy_empty = numpy ? PyObject_GetAttrString(numpy, "empty") : NULL;
    ndarray_type = numpy_empty ? (PyTypeObject *)PyObject_GetAttrString(numpy, "ndarray") : NULL;
    Py_XDECREF(numpy);
    return ndarray_type != NULL;
}

static PyTypeObject *add_type(PyObject *module, PyType_Spec *spec)
{
    PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(spec);
    return type && PyModule_AddType(module, type) == 0 ? type : NULL;
}

PyMODINIT_FUNC PyInit__native(void);
PyMODINIT_FUNC PyInit__native(void)
{
    static PyMethodDef functions[] = {
        {"describe_host", describe_host, METH_NOARGS, NULL},
        {0},
    };
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "fatmodel._native",
                                     .m_size = -1, .m_methods = functions};
    PyObject *module = import_numpy() ? PyModule_Create(&definition) : NULL;
    if (module &&
        (!(model_type = add_type(module, &model_spec)) || !add_type(module, &binding_spec) ||
         PyModule_AddStringConstant(module, "version", fm_version()) != 0))
        Py_CLEAR(module);
    return module;
}
