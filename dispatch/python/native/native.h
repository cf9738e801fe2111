/* fatmodel._native: the loader for Python. Arrays come through the buffer protocol, so one build
 * serves every Python from 3.11 and every NumPy. Each call takes the common case and returns None
 * for anything else, which the Python layer then converts or refuses. */
#ifndef DISPATCH_PYTHON_NATIVE_H
#define DISPATCH_PYTHON_NATIVE_H

#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "dispatch/support/crew.h"
#include "dispatch/support/sizes.h"
#include "fatmodel_rows.h"

struct model {
    PyObject base;
    fm_model *model;
    void *spare_scratch; /* guarded by the GIL; NULL while a call has it */
    fm_encoder *encoder;
    unsigned column_flags; /* those that any feature has */
    unsigned char *warned; /* for each feature */

    struct crew *crew; /* NULL for one thread */

    size_t n_inputs, n_outputs;
    struct tensor {
        fm_tensor_info info;
        PyObject *dtype, *shape; /* outputs only; shape is NULL if it depends on the call */
    } *tensors;                  /* inputs, then outputs */
};

extern PyTypeObject *model_type, *ndarray_type;
extern PyType_Spec model_spec, binding_spec;

/* Sets the exception for a status and returns NULL. */
PyObject *raise_status(fm_status status, const char *message);
/* The end of tp_dealloc. */
void free_instance(PyObject *object);
/* None for NULL. */
PyObject *text_or_none(const char *text);
/* A tuple of item(context, i) for i below count. */
PyObject *make_tuple(size_t count, PyObject *(*item)(const void *context, size_t i),
                     const void *context);
/* With a call's sizes in it, unless those are NULL. */
PyObject *shape_tuple(const fm_tensor_info *info, const int64_t *sizes);
/* (name, type's name, shape) */
PyObject *describe_tensor_info(const fm_tensor_info *info);
/* numpy.empty(shape, dtype), and the address of its values. dtype may be NULL for float64. */
PyObject *new_array(PyObject *shape, PyObject *dtype, void **values);
/* The type of a buffer's values, or 0 if they are of another type, swapped or misaligned. */
fm_dtype buffer_dtype(const Py_buffer *view);

void *take_scratch(struct model *self);
void return_scratch(struct model *self, void *scratch);

PyObject *model_describe(PyObject *object, PyObject *unused);
/* Each feature's position in a tuple of names. Without must_match, it is negative if it has none.
 */
PyObject *find_columns(PyObject *object, PyObject *names, bool must_match);

PyObject *model_match(PyObject *object, PyObject *headings);
PyObject *model_encode_columns(PyObject *object, PyObject *arguments);
PyObject *model_encode_records(PyObject *object, PyObject *arguments);
PyObject *model_has_doubt(PyObject *object, PyObject *unused);
PyObject *model_warn_of_codes(PyObject *object, PyObject *keywords);
PyObject *model_choose_classes(PyObject *object, PyObject *predictions);
PyObject *model_names(PyObject *object, PyObject *unused);
PyObject *model_labels(PyObject *object, PyObject *unused);
PyObject *model_metadata(PyObject *object, PyObject *unused);
PyObject *model_check_types(PyObject *object, PyObject *codes);
PyObject *model_predict(PyObject *object, PyObject *const *arguments, Py_ssize_t count);
PyObject *model_run(PyObject *object, PyObject *arrays);
PyObject *model_sizes(PyObject *object, PyObject *unused);
PyObject *model_set_threads(PyObject *object, PyObject *count);

#endif
