/* A classifier's answers, as positions among its classes. */
#include "dispatch/python/native/native.h"

/* choose_classes(a C-ordered array that predict gave) */
PyObject *model_choose_classes(PyObject *object, PyObject *predictions)
{
    const fm_model *model = ((struct model *)object)->model;
    Py_buffer view;
    if (PyObject_GetBuffer(predictions, &view, PyBUF_SIMPLE) != 0)
        return NULL;
    size_t row_bytes = fm_n_outputs(model, 0) * sizeof(double);
    size_t n_rows = row_bytes ? (size_t)view.len / row_bytes : 0;
    void *classes = NULL;
    PyObject *shape = PyLong_FromSize_t(n_rows), *dtype = PyUnicode_FromString("intp");
    PyObject *result = shape && dtype ? new_array(shape, dtype, &classes) : NULL;
    fm_error error = {.size = sizeof error};
    if (result && fm_choose_classes(model, view.buf, n_rows, classes, &error) != FM_OK) {
        Py_CLEAR(result);
        raise_status(error.status, error.message);
    }
    Py_XDECREF(shape);
    Py_XDECREF(dtype);
    PyBuffer_Release(&view);
    return result;
}
