#include "dispatch/python/native/encoding.h"

const fm_encoder *model_encoder(struct model *self)
{
    if (self->encoder)
        return self->encoder;
    fm_error error = {.size = sizeof error};
    if (!self->warned && !(self->warned = calloc(fm_n_features(self->model) + 1, 1)))
        PyErr_NoMemory();
    else if (fm_encoder_new(self->model, &self->encoder, &error) != FM_OK)
        raise_status(error.status, error.message);
    return self->encoder;
}

/* has_doubt(): whether it is open which labels some column has. */
PyObject *model_has_doubt(PyObject *object, PyObject *unused)
{
    (void)unused;
    struct model *self = (struct model *)object;
    if (fm_n_frame_columns(self->model) == 0)
        Py_RETURN_FALSE;
    return model_encoder(self) ? PyBool_FromLong(self->encoder->has_doubt) : NULL;
}

static void keep_warning(struct encoding *encoding, size_t feature, const char *message)
{
    if (!encoding->warnings)
        encoding->warnings = PyDict_New();
    PyObject *key = PyLong_FromSize_t(feature), *text = text_or_none(message);
    if (encoding->warnings && key && text && PyDict_Contains(encoding->warnings, key) == 0)
        PyDict_SetItem(encoding->warnings, key, text);
    Py_XDECREF(key);
    Py_XDECREF(text);
}

static void hear(void *context, const fm_notice *notice)
{
    struct encoding *encoding = context;
    if (notice->verdict >= FM_REFUSED) {
        encoding->refusal = notice->verdict;
    } else if (!(encoding->model->warned[notice->feature] & WARNED_OF_LABEL)) {
        fm_error message = {.size = sizeof message};
        fm_describe_notice(encoding->encoder, notice, &message);
        keep_warning(encoding, notice->feature, message.message);
    }
}

bool encoding_start(struct encoding *encoding, struct model *model)
{
    /* Member by member, since clearing the error's message would show in the time of one row. */
    encoding->model = model;
    encoding->listener = (fm_listener){hear, encoding};
    encoding->error.size = sizeof encoding->error;
    encoding->error.status = FM_OK;
    encoding->refusal = FM_TAKEN;
    encoding->has_raised = false;
    encoding->warnings = encoding->kept = NULL;
    encoding->encoder = model_encoder(model);
    return encoding->encoder != NULL;
}

static PyObject *call_helper(const char *module_name, const char *function, PyObject *argument)
{
    PyObject *module = PyImport_ImportModule(module_name);
    PyObject *result = module ? PyObject_CallMethod(module, function, "(O)", argument) : NULL;
    Py_XDECREF(module);
    return result;
}

/* A warning that a filter turns into an error is raised every time. */
static bool give_warnings(const struct encoding *encoding, unsigned char topic)
{
    PyObject *feature = NULL, *message = NULL;
    for (Py_ssize_t at = 0;
         encoding->warnings && PyDict_Next(encoding->warnings, &at, &feature, &message);) {
        PyObject *result = call_helper("fatmodel._errors", "warn", message);
        if (!result)
            return false;
        Py_DECREF(result);
        encoding->model->warned[PyLong_AsSize_t(feature)] |= topic;
    }
    return true;
}

static void raise_refusal(const struct encoding *encoding)
{
    fm_verdict refusal = encoding->refusal;
    if (encoding->error.status != FM_ERR_UNSUPPORTED && refusal != FM_REFUSED &&
        refusal != FM_REFUSED_TEXT && refusal != FM_REFUSED_NOT_TEXT) {
        raise_status(encoding->error.status, encoding->error.message);
        return;
    }
    PyObject *message = text_or_none(encoding->error.message);
    if (message)
        PyErr_SetObject(PyExc_TypeError, message);
    Py_XDECREF(message);
}

bool encoding_finish(struct encoding *encoding, bool succeeded)
{
    if (!succeeded && !PyErr_Occurred())
        raise_refusal(encoding);
    succeeded = !PyErr_Occurred() && give_warnings(encoding, WARNED_OF_LABEL);
    Py_XDECREF(encoding->warnings);
    Py_XDECREF(encoding->kept);
    return succeeded;
}

/* warn_of_codes(keywords of a call) */
PyObject *model_warn_of_codes(PyObject *object, PyObject *keywords)
{
    struct encoding encoding;
    PyObject *columns = find_columns(object, keywords, false);
    bool ok = columns && encoding_start(&encoding, (struct model *)object);
    for (size_t feature = 0; ok && feature < encoding.encoder->n_features; feature++) {
        const struct label_table *labels = encoding.encoder->rules[feature].labels;
        if (!labels || !labels->has_numbers || encoding.model->warned[feature] & WARNED_OF_CODE ||
            PyLong_AsSsize_t(PyTuple_GetItem(columns, (Py_ssize_t)feature)) < 0)
            continue;
        struct quoted_text name = fmr_column_name(encoding.encoder, feature);
        fm_set_error(&encoding.error, FM_OK,
                     "column %s has numbers for labels, but a keyword gives a label's code; pass "
                     "a dict to predict to give the label itself",
                     name.text);
        keep_warning(&encoding, feature, encoding.error.message);
    }
    if (ok) {
        ok = !PyErr_Occurred() && give_warnings(&encoding, WARNED_OF_CODE);
        Py_XDECREF(encoding.warnings);
    }
    Py_XDECREF(columns);
    return ok ? Py_NewRef(Py_None) : NULL;
}

bool read_string(PyObject *text, fm_string *string)
{
    Py_ssize_t length = 0;
    string->start = PyUnicode_AsUTF8AndSize(text, &length);
    string->length = (size_t)length;
    return string->start != NULL;
}

static bool read_integer(PyObject *object, fm_value *value)
{
    int overflow = 0;
    value->kind = PyBool_Check(object) ? FM_VALUE_BOOLEAN : FM_VALUE_INTEGER;
    value->integer = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (!overflow)
        return true;
    value->kind = FM_VALUE_UNSIGNED;
    value->unsigned_integer = PyLong_AsUnsignedLongLong(object);
    if (!PyErr_Occurred())
        return true;
    PyErr_Clear();
    *value = (fm_value){.kind = FM_VALUE_NUMBER, .number = PyLong_AsDouble(object)};
    return !PyErr_Occurred();
}

/* False, perhaps with no exception, unless it is of one of Python's own types. */
static bool read_builtin(PyObject *object, fm_value *value)
{
    if (PyFloat_CheckExact(object) || (!PyUnicode_CheckExact(object) && PyFloat_Check(object))) {
        *value = (fm_value){.kind = FM_VALUE_NUMBER, .number = PyFloat_AsDouble(object)};
        return true;
    }
    value->kind = object == Py_None ? FM_VALUE_MISSING : FM_VALUE_TEXT;
    if (PyUnicode_CheckExact(object) || PyUnicode_Check(object))
        return read_string(object, &value->text);
    return object == Py_None || (PyLong_Check(object) && read_integer(object, value));
}

bool read_value(struct encoding *encoding, PyObject *object, fm_value *value)
{
    if (read_builtin(object, value))
        return true;
    PyObject *plain = PyErr_Occurred() ? NULL : call_helper("fatmodel._rows", "plain", object);
    bool ok = plain && read_builtin(plain, value);
    if (ok && value->kind == FM_VALUE_TEXT) {
        value->kind = FM_VALUE_OTHER;
        if (!encoding->kept)
            encoding->kept = PyList_New(0);
        ok = encoding->kept && PyList_Append(encoding->kept, plain) == 0;
    }
    Py_XDECREF(plain);
    return ok;
}

bool view_matrix(const struct model *self, PyObject *matrix, int flags, Py_buffer *view)
{
    if (PyObject_GetBuffer(matrix, view, flags | PyBUF_FORMAT | PyBUF_WRITABLE) != 0)
        return false;
    if (buffer_dtype(view) == FM_F64 && view->ndim == 2 &&
        (size_t)view->shape[1] == fm_n_features(self->model))
        return true;
    PyBuffer_Release(view);
    PyErr_SetString(PyExc_ValueError, "the matrix must have a float64 for each feature");
    return false;
}
