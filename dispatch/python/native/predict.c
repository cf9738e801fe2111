/* Scores a float32 or float64 array in place, or one dict. */
#include "dispatch/python/native/encoding.h"

#include "dispatch/support/parallel.h"

/* None or -1: every processor; -2: all but one, and so on, as in scikit-learn. */
static bool parse_n_jobs(PyObject *n_jobs, size_t *max_threads)
{
    Py_ssize_t count = n_jobs == Py_None ? -1 : PyNumber_AsSsize_t(n_jobs, NULL);
    if (count == -1 && PyErr_Occurred()) {
        PyErr_Format(PyExc_TypeError, "n_jobs must be an integer or None, not %R", n_jobs);
        return false;
    }
    if (count == 0) {
        PyErr_SetString(PyExc_ValueError, "n_jobs cannot be 0; None means every processor");
        return false;
    }
    if (count < -1) {
        count += (Py_ssize_t)available_processors() + 1;
        count = count < 1 ? 1 : count;
    }
    *max_threads = count == -1 ? 0 : (size_t)count;
    return true;
}

static bool view_as_rows(const Py_buffer *view, const fm_model *model, struct rows *rows)
{
    fm_dtype dtype = buffer_dtype(view);
    if ((dtype != FM_F32 && dtype != FM_F64) || view->ndim != 2 ||
        (size_t)view->shape[1] != fm_n_features(model))
        return false;
    *rows = (struct rows){view->buf,
                          dtype,
                          (size_t)view->shape[0],
                          view->strides[0] / view->itemsize,
                          view->strides[1] / view->itemsize,
                          NULL};
    return true;
}

/* Signal handlers run only with the GIL, so a long call takes it back now and then. */
static bool is_interrupted(void *thread_state)
{
    PyEval_RestoreThread(thread_state);
    bool raised = PyErr_CheckSignals() != 0;
    PyEval_SaveThread();
    return raised;
}

struct call {
    unsigned flags;
    size_t max_threads;
    size_t first_row; /* among the caller's, for messages */
};

static bool check_answers(const fm_model *model, const struct rows *rows, const double *out,
                          struct call call)
{
    fm_error error;
    error.size = sizeof error;
    size_t row = 0;
    if (fm_check_answers(model, rows->values, rows->dtype, rows->count, rows->row_stride,
                         rows->column_stride, out, call.flags, &row, &error) == FM_OK)
        return true;
    PyErr_Format(PyExc_ValueError, "row %zu: %s", call.first_row + row, error.message);
    return false;
}

static PyObject *predict_rows(struct model *self, const struct rows *rows, struct call call)
{
    unsigned flags = call.flags;
    Py_ssize_t width = (Py_ssize_t)fm_n_outputs(self->model, flags);
    PyObject *shape = width == 1 && !(flags & FM_PREDICT_LEAF)
                          ? PyLong_FromSize_t(rows->count)
                          : Py_BuildValue("nn", (Py_ssize_t)rows->count, width);
    void *out = NULL;
    PyObject *result = shape ? new_array(shape, NULL, &out) : NULL;
    Py_XDECREF(shape);
    void *scratch = result ? take_scratch(self) : NULL;
    if (!scratch) {
        Py_XDECREF(result);
        return NULL;
    }
    PyThreadState *thread = PyEval_SaveThread();
    struct stop stop = {.is_wanted = is_interrupted, .context = thread};
    fm_status status =
        predict_unless_stopped(self->model, rows, out, flags, scratch, call.max_threads, &stop);
    PyEval_RestoreThread(thread);
    return_scratch(self, scratch);
    if (status == FM_OK && !stop.has_happened && check_answers(self->model, rows, out, call))
        return result;
    Py_DECREF(result);
    return stop.has_happened || status == FM_OK ? NULL
                                                : raise_status(status, fm_status_text(status));
}

static PyObject *predict_record(struct model *self, PyObject *record, unsigned flags)
{
    enum { MOST_FEATURES = 512 };
    double row[MOST_FEATURES];
    size_t n_features = fm_n_features(self->model);
    if (n_features > MOST_FEATURES)
        return Py_NewRef(Py_None);
    struct encoding encoding;
    if (!encoding_start(&encoding, self) ||
        !encoding_finish(&encoding, encode_record(&encoding, record, row)))
        return NULL;
    struct rows rows = {.values = row,
                        .dtype = FM_F64,
                        .count = 1,
                        .row_stride = (ptrdiff_t)n_features,
                        .column_stride = 1};
    return predict_rows(self, &rows, (struct call){flags, 1, 0});
}

/* `margins` is None, or a dense float64 array with a value for each raw score. */
static PyObject *predict_with_margins(struct model *self, struct rows *rows, PyObject *margins,
                                      struct call call)
{
    Py_buffer view;
    if (margins == Py_None)
        return predict_rows(self, rows, call);
    if (PyObject_GetBuffer(margins, &view, PyBUF_SIMPLE) != 0)
        return NULL;
    rows->base_margin = view.buf;
    size_t size = rows->count * fm_n_outputs(self->model, FM_PREDICT_RAW) * sizeof(double);
    PyObject *result = (size_t)view.len == size
                           ? predict_rows(self, rows, call)
                           : PyErr_Format(PyExc_ValueError, "base_margin does not fit the rows");
    PyBuffer_Release(&view);
    return result;
}

/* check_types(a dtype's code for each feature) */
PyObject *model_check_types(PyObject *object, PyObject *codes)
{
    fm_error error = {.size = sizeof error};
    for (Py_ssize_t i = 0; i < PyTuple_Size(codes); i++)
        if (fm_check_column_type(((struct model *)object)->model, (size_t)i,
                                 (fm_dtype)PyLong_AsLong(PyTuple_GetItem(codes, i)),
                                 &error) != FM_OK)
            return PyErr_Format(PyExc_TypeError, "%s", error.message);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

/* predict(rows, flags, n_jobs, base_margin[, first_row]). With the last, the rows are a slab whose
 * types have been checked. */
PyObject *model_predict(PyObject *object, PyObject *const *arguments, Py_ssize_t count)
{
    struct model *self = (struct model *)object;
    if (count != 4 && count != 5)
        return PyErr_Format(PyExc_TypeError, "predict takes 4 or 5 arguments, not %zd", count);
    unsigned flags = (unsigned)PyLong_AsLong(arguments[1]);
    struct call call = {flags, 0, count == 5 ? PyLong_AsSize_t(arguments[4]) : 0};
    if (PyErr_Occurred() || !parse_n_jobs(arguments[2], &call.max_threads))
        return NULL;
    if (PyDict_CheckExact(arguments[0]) && arguments[3] == Py_None &&
        fm_n_outputs(self->model, flags) > 0)
        return predict_record(self, arguments[0], flags);
    /* Not a subclass: a masked array's buffer says nothing of its mask. */
    if (Py_TYPE(arguments[0]) != ndarray_type || fm_n_outputs(self->model, flags) == 0)
        return Py_NewRef(Py_None);

    Py_buffer view;
    if (PyObject_GetBuffer(arguments[0], &view, PyBUF_RECORDS_RO) != 0) {
        PyErr_Clear();
        return Py_NewRef(Py_None);
    }
    struct rows rows;
    PyObject *result = view_as_rows(&view, self->model, &rows) &&
                               (count == 5 || !(self->column_flags & fmr_flags_against(rows.dtype)))
                           ? predict_with_margins(self, &rows, arguments[3], call)
                           : Py_NewRef(Py_None);
    PyBuffer_Release(&view);
    return result;
}
