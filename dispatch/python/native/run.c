/* A tensor program on arrays that are already as it takes them. */
#include "dispatch/python/native/native.h"

enum { TENSORS_ON_STACK = 64 };

struct call {
    struct model *self;
    Py_buffer *views; /* of the inputs */
    size_t n_views;
    void **values; /* inputs, then outputs */
    int64_t sizes[FM_MAX_SIZES];
};

static PyObject *numpy_dtype(fm_dtype dtype)
{
    PyObject *tensors = PyImport_ImportModule("fatmodel._tensors");
    PyObject *result =
        tensors ? PyObject_CallMethod(tensors, "numpy_dtype", "s", fm_dtype_name(dtype)) : NULL;
    Py_XDECREF(tensors);
    return result;
}

static bool has_shape(struct call *call, const Py_buffer *view, const fm_tensor_info *info)
{
    if ((size_t)view->ndim != info->rank)
        return false;
    for (size_t axis = 0; axis < info->rank; axis++) {
        int64_t size = view->shape[axis];
        if (!sizes_take(call->sizes, 1, &info->shape[axis], &size))
            return false;
    }
    return true;
}

/* The buffer protocol has no format for bfloat16. */
static bool is_bfloat16(PyObject *array, const Py_buffer *view)
{
    PyObject *dtype = PyObject_GetAttrString(array, "dtype");
    PyObject *wanted = dtype ? numpy_dtype(FM_BF16) : NULL;
    bool matches = wanted && PyObject_RichCompareBool(dtype, wanted, Py_EQ) == 1;
    Py_XDECREF(dtype);
    Py_XDECREF(wanted);
    return matches && (uintptr_t)view->buf % 2 == 0;
}

/* May leave an exception set. */
static bool view_inputs(struct call *call, PyObject *arrays)
{
    for (size_t i = 0; i < call->self->n_inputs; i++) {
        PyObject *array = PyTuple_GetItem(arrays, (Py_ssize_t)i);
        const fm_tensor_info *info = &call->self->tensors[i].info;
        Py_buffer *view = &call->views[i];
        int request = PyBUF_C_CONTIGUOUS | (info->dtype == FM_BF16 ? 0 : PyBUF_FORMAT);
        if (Py_TYPE(array) != ndarray_type || PyObject_GetBuffer(array, view, request) != 0)
            return false;
        call->n_views++;
        call->values[i] = view->buf;
        bool has_type =
            info->dtype == FM_BF16 ? is_bfloat16(array, view) : buffer_dtype(view) == info->dtype;
        if (!has_type || !has_shape(call, view, info))
            return false;
    }
    return true;
}

static bool depends_on_call(const fm_tensor_info *info)
{
    for (size_t axis = 0; axis < info->rank; axis++)
        if (info->shape[axis] < 0)
            return true;
    return false;
}

static PyObject *new_output(const void *context, size_t index)
{
    const struct call *call = context;
    size_t position = call->self->n_inputs + index;
    struct tensor *tensor = &call->self->tensors[position];
    if (!tensor->dtype && !(tensor->dtype = numpy_dtype(tensor->info.dtype)))
        return NULL;
    PyObject *shape =
        tensor->shape ? Py_NewRef(tensor->shape) : shape_tuple(&tensor->info, call->sizes);
    if (!shape)
        return NULL;
    if (!tensor->shape && !depends_on_call(&tensor->info))
        tensor->shape = Py_NewRef(shape);
    PyObject *array = new_array(shape, tensor->dtype, &call->values[position]);
    Py_DECREF(shape);
    return array;
}

static PyObject *compute(struct call *call)
{
    struct model *self = call->self;
    fm_error error;
    error.size = sizeof error;
    if (!sizes_complete(self->model, call->sizes, &error))
        return PyErr_Format(PyExc_ValueError, "%s", error.message);
    PyObject *outputs =
        self->n_outputs == 1 ? new_output(call, 0) : make_tuple(self->n_outputs, new_output, call);
    void *scratch = outputs ? take_scratch(self) : NULL;
    if (!scratch) {
        Py_XDECREF(outputs);
        return NULL;
    }
    fm_team *team = crew_begin(self->crew);
    PyThreadState *thread = PyEval_SaveThread();
    fm_status status =
        fm_run_sized(self->model, (const void *const *)call->values, call->values + self->n_inputs,
                     call->sizes, scratch, fm_scratch_size(self->model), team);
    crew_end(team);
    PyEval_RestoreThread(thread);
    return_scratch(self, scratch);
    if (status == FM_OK)
        return outputs;
    Py_DECREF(outputs);
    return raise_status(status, fm_status_text(status));
}

static PyObject *view_and_compute(struct call *call, PyObject *arrays)
{
    PyObject *result = NULL;
    sizes_omit(call->sizes);
    if (view_inputs(call, arrays)) {
        result = compute(call);
    } else {
        PyErr_Clear();
        result = Py_NewRef(Py_None);
    }
    for (size_t i = 0; i < call->n_views; i++)
        PyBuffer_Release(&call->views[i]);
    return result;
}

PyObject *model_run(PyObject *object, PyObject *arrays)
{
    struct model *self = (struct model *)object;
    if (!PyTuple_Check(arrays) || (size_t)PyTuple_Size(arrays) != self->n_inputs)
        return Py_NewRef(Py_None);
    size_t n_tensors = self->n_inputs + self->n_outputs;
    if (n_tensors <= TENSORS_ON_STACK) {
        Py_buffer views[TENSORS_ON_STACK];
        void *values[TENSORS_ON_STACK];
        return view_and_compute(&(struct call){self, views, .values = values}, arrays);
    }
    struct call call = {self, PyMem_Calloc(n_tensors, sizeof *call.views),
                        .values = (void **)PyMem_Calloc(n_tensors, sizeof *call.values)};
    PyObject *result =
        call.views && call.values ? view_and_compute(&call, arrays) : PyErr_NoMemory();
    PyMem_Free(call.views);
    PyMem_Free((void *)call.values);
    return result;
}

/* (name, least, most) */
static PyObject *size_item(const void *model, size_t index)
{
    fm_size_info info = {.size = sizeof info};
    fm_size(model, index, &info);
    return Py_BuildValue("NLL", text_or_none(info.name), (long long)info.least,
                         (long long)info.most);
}

PyObject *model_sizes(PyObject *object, PyObject *unused)
{
    (void)unused;
    const fm_model *model = ((struct model *)object)->model;
    return make_tuple(fm_n_sizes(model), size_item, model);
}

/* Only once, since a call may be using the crew. */
PyObject *model_set_threads(PyObject *object, PyObject *count)
{
    struct model *self = (struct model *)object;
    Py_ssize_t n_threads = PyNumber_AsSsize_t(count, NULL);
    if (n_threads == -1 && PyErr_Occurred())
        return NULL;
    if (n_threads < 1 || n_threads > CREW_MAX_THREADS)
        return PyErr_Format(PyExc_ValueError, "threads must be from 1 to %d", CREW_MAX_THREADS);
    if (n_threads > 1 && !self->crew && !(self->crew = crew_new(self->model, (size_t)n_threads)))
        return PyErr_NoMemory();
    return Py_NewRef(Py_None);
}
