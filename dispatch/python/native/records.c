/* Rows from dicts, and the matching of names. */
#include "dispatch/python/native/encoding.h"

enum { FIELDS_ON_STACK = 64 };

struct record {
    size_t count, capacity;
    fm_field *fields;
    PyObject **held; /* a key and a value for each field, since reading one can run Python code */
};

static bool read_fields(struct encoding *encoding, PyObject *dict, struct record *record)
{
    PyObject *key = NULL, *value = NULL;
    for (Py_ssize_t at = 0;
         record->count < record->capacity && PyDict_Next(dict, &at, &key, &value);
         record->count++) {
        record->held[2 * record->count] = Py_NewRef(key);
        record->held[2 * record->count + 1] = Py_NewRef(value);
    }
    for (size_t i = 0; i < record->count; i++) {
        PyObject **held = &record->held[2 * i];
        if (!PyUnicode_CheckExact(held[0])) {
            PyObject *text =
                PyUnicode_Check(held[0]) ? PyUnicode_FromObject(held[0]) : PyObject_Str(held[0]);
            if (!text)
                return false;
            Py_DECREF(held[0]);
            held[0] = text;
        }
        if (!read_string(held[0], &record->fields[i].name) ||
            !read_value(encoding, held[1], &record->fields[i].value))
            return false;
    }
    return true;
}

static void advise_on_columns(struct encoding *encoding, const struct record *record)
{
    for (size_t i = 0; i < record->count; i++) {
        PyObject *value = record->held[2 * i + 1];
        if (!PyList_Check(value) && !PyObject_TypeCheck(value, ndarray_type))
            return;
    }
    fm_error cause = encoding->error;
    fm_set_error(&encoding->error, cause.status,
                 "%s; a dict is one row, so pass a list of dicts or a frame", cause.message);
}

bool encode_record(struct encoding *encoding, PyObject *dict, double *row)
{
    fm_field fields[FIELDS_ON_STACK];
    PyObject *held[2 * FIELDS_ON_STACK];
    struct record record = {0, (size_t)PyDict_Size(dict), fields, held};
    if (record.capacity > FIELDS_ON_STACK) {
        record.fields = PyMem_Calloc(record.capacity, sizeof *fields + 2 * sizeof(PyObject *));
        if (!record.fields)
            return PyErr_NoMemory() != NULL;
        record.held = (PyObject **)(record.fields + record.capacity);
    }
    bool ok = read_fields(encoding, dict, &record) &&
              fm_encode_record(encoding->encoder, record.fields, record.count, row,
                               &encoding->listener, &encoding->error) == FM_OK;
    if (!ok && record.count > 0 && !PyErr_Occurred())
        advise_on_columns(encoding, &record);
    for (size_t i = 0; i < 2 * record.count; i++)
        Py_DECREF(record.held[i]);
    if (record.fields != fields)
        PyMem_Free(record.fields);
    return ok;
}

static bool encode_item(struct encoding *encoding, PyObject *records, Py_ssize_t index, double *row)
{
    PyObject *item = PySequence_GetItem(records, index), *dict = NULL;
    if (item && PyDict_Check(item))
        dict = Py_NewRef(item);
    else if (item && PyObject_HasAttrString(item, "keys"))
        dict = PyObject_CallFunctionObjArgs((PyObject *)&PyDict_Type, item, NULL);
    else if (item)
        PyErr_Format(PyExc_TypeError, "row %zd is not a dict, as the first is", index);
    bool ok = dict && encode_record(encoding, dict, row);
    if (!ok && !PyErr_Occurred()) {
        fm_error cause = encoding->error;
        fm_set_error(&encoding->error, cause.status, "row %lld: %s", (long long)index,
                     cause.message);
    }
    Py_XDECREF(dict);
    Py_XDECREF(item);
    return ok;
}

/* encode_records(records, start, matrix) fills a C-ordered matrix. */
PyObject *model_encode_records(PyObject *object, PyObject *arguments)
{
    struct model *self = (struct model *)object;
    PyObject *records = NULL, *matrix = NULL;
    Py_ssize_t start = 0;
    Py_buffer view;
    struct encoding encoding;
    if (!PyArg_ParseTuple(arguments, "OnO", &records, &start, &matrix) ||
        !encoding_start(&encoding, self) || !view_matrix(self, matrix, PyBUF_C_CONTIGUOUS, &view))
        return NULL;
    bool ok = true;
    for (Py_ssize_t row = 0; ok && row < view.shape[0]; row++)
        ok = encode_item(&encoding, records, start + row,
                         (double *)view.buf + row * view.shape[1]) &&
             PyErr_CheckSignals() == 0;
    PyBuffer_Release(&view);
    return encoding_finish(&encoding, ok) ? Py_NewRef(matrix) : NULL;
}

static PyObject *column_item(const void *columns, size_t feature)
{
    return PyLong_FromSsize_t((Py_ssize_t)((const size_t *)columns)[feature]);
}

PyObject *find_columns(PyObject *object, PyObject *names, bool must_match)
{
    const fm_encoder *encoder = model_encoder((struct model *)object);
    Py_ssize_t count = encoder ? PyTuple_Size(names) : -1;
    if (count < 0)
        return NULL;
    fm_string *headings = PyMem_Calloc((size_t)count + 1, sizeof *headings);
    size_t *columns = PyMem_Calloc(encoder->n_features, sizeof *columns);
    bool ok = (headings && columns) || PyErr_NoMemory();
    for (Py_ssize_t i = 0; ok && i < count; i++)
        ok = read_string(PyTuple_GetItem(names, i), &headings[i]);
    fm_error error = {.size = sizeof error};
    if (ok && !must_match)
        fm_find_columns(encoder, headings, (size_t)count, columns);
    else if (ok && fm_match_columns(encoder, headings, (size_t)count, columns, &error) != FM_OK)
        ok = raise_status(error.status, error.message) != NULL;
    PyObject *result = ok ? make_tuple(encoder->n_features, column_item, columns) : NULL;
    PyMem_Free(headings);
    PyMem_Free(columns);
    return result;
}

PyObject *model_match(PyObject *object, PyObject *headings)
{
    return find_columns(object, headings, true);
}
