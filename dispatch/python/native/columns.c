/* Rows from a frame's columns. Each is a vector of numbers or objects, a pair of such categories
 * and their codes, or anything that exports Arrow's C data or stream interface. */
#include "dispatch/python/native/encoding.h"

/* As Arrow's C stream interface lays it out. */
struct arrow_stream {
    int (*get_schema)(struct arrow_stream *, struct ArrowSchema *);
    int (*get_next)(struct arrow_stream *, struct ArrowArray *);
    const char *(*get_last_error)(struct arrow_stream *);
    void (*release)(struct arrow_stream *);
    void *private_data;
};

struct source {
    struct encoding *encoding;
    Py_buffer values, codes;                          /* `obj` is NULL in one that is not used */
    struct number_column value_numbers, code_numbers; /* the type is 0 for objects */

    PyObject *capsules; /* they own the stream, or the schema and the array */
    struct arrow_stream *stream;
    struct ArrowSchema stream_schema, *schema;
    struct ArrowArray *array;
};

static bool view_vector(PyObject *vector, Py_buffer *view, struct number_column *numbers)
{
    if (PyObject_GetBuffer(vector, view, PyBUF_RECORDS_RO) != 0)
        return false;
    if (view->ndim != 1 || (!buffer_dtype(view) && strcmp(view->format, "O") != 0))
        return PyErr_Format(PyExc_TypeError, "a column must hold numbers or objects") != NULL;
    *numbers = (struct number_column){view->buf, buffer_dtype(view), view->strides[0]};
    return true;
}

static fm_value value_at(const void *context, size_t index)
{
    const struct source *source = context;
    const struct number_column *vector = &source->value_numbers;
    if (vector->dtype)
        return fmr_number_at(vector, index);
    PyObject *object = *(PyObject *const *)(vector->values + (ptrdiff_t)index * vector->step);
    fm_value value = {.kind = FM_VALUE_MISSING};
    /* The exception is raised at the end, and until then no more Python code may run. */
    if (object && (source->encoding->has_raised || !read_value(source->encoding, object, &value))) {
        source->encoding->has_raised = true;
        value.kind = FM_VALUE_MISSING;
    }
    return value;
}

static size_t code_at(const void *context, size_t row)
{
    return (size_t)fmr_number_at(&((const struct source *)context)->code_numbers, row).integer;
}

static enum holds objects_hold(const struct source *source)
{
    for (size_t i = 0; i < (size_t)source->values.shape[0]; i++) {
        fm_value value = value_at(source, i);
        if (!fmr_is_missing(&value))
            return fmr_is_number(&value) ? HOLDS_NUMBERS : HOLDS_TEXT;
    }
    return HOLDS_NOTHING;
}

static bool refuse_stream(struct arrow_stream *stream)
{
    const char *cause = stream->get_last_error(stream);
    PyErr_Format(PyExc_ValueError, "cannot read a column: %s", cause ? cause : "no cause given");
    return false;
}

static bool open_arrow(struct source *source, PyObject *column)
{
    if (PyObject_HasAttrString(column, "__arrow_c_stream__")) {
        source->capsules = PyObject_CallMethod(column, "__arrow_c_stream__", NULL);
        source->stream =
            source->capsules ? PyCapsule_GetPointer(source->capsules, "arrow_array_stream") : NULL;
        source->schema = &source->stream_schema;
        return source->stream && (source->stream->get_schema(source->stream, source->schema) == 0 ||
                                  refuse_stream(source->stream));
    }
    PyObject *schema = NULL, *array = NULL;
    source->capsules = PyObject_CallMethod(column, "__arrow_c_array__", NULL);
    if (!source->capsules || !PyArg_ParseTuple(source->capsules, "OO", &schema, &array))
        return false;
    source->schema = PyCapsule_GetPointer(schema, "arrow_schema");
    source->array = source->schema ? PyCapsule_GetPointer(array, "arrow_array") : NULL;
    return source->array != NULL;
}

static bool open_source(struct source *source, PyObject *column, size_t feature, enum holds *holds)
{
    struct encoding *encoding = source->encoding;
    if (PyTuple_Check(column)) {
        PyObject *categories = NULL, *codes = NULL;
        *holds = HOLDS_CATEGORIES;
        return PyArg_ParseTuple(column, "OO", &categories, &codes) &&
               view_vector(categories, &source->values, &source->value_numbers) &&
               view_vector(codes, &source->codes, &source->code_numbers);
    }
    if (!PyObject_TypeCheck(column, ndarray_type))
        return open_arrow(source, column) &&
               fmr_arrow_holds(encoding->encoder, feature, source->schema, holds,
                               &encoding->error) == FM_OK;
    if (!view_vector(column, &source->values, &source->value_numbers))
        return false;
    *holds = source->value_numbers.dtype ? HOLDS_NUMBERS : objects_hold(source);
    return !encoding->has_raised;
}

static void close_source(struct source *source)
{
    if (source->values.obj)
        PyBuffer_Release(&source->values);
    if (source->codes.obj)
        PyBuffer_Release(&source->codes);
    if (source->stream_schema.release)
        source->stream_schema.release(&source->stream_schema);
    Py_XDECREF(source->capsules);
}

static bool refuse_length(void)
{
    PyErr_SetString(PyExc_ValueError, "the frame's columns differ in length");
    return false;
}

static bool put_stream(struct column_sink *sink, const struct source *source, size_t count)
{
    bool ok = true;
    while (ok && sink->row < count) {
        struct ArrowArray chunk = {0};
        if (source->stream->get_next(source->stream, &chunk) != 0)
            return refuse_stream(source->stream);
        if (!chunk.release)
            return refuse_length();
        ok = (size_t)chunk.length <= count - sink->row
                 ? fmr_put_arrow(sink, source->schema, &chunk, 0, (size_t)chunk.length)
                 : refuse_length();
        chunk.release(&chunk);
    }
    return ok;
}

/* A column's equal strings are mostly one object, so recent objects are remembered by address. */
static bool put_objects(struct column_sink *sink, const struct source *source, size_t count)
{
    enum { REMEMBERED = 1024, OBJECT_ALIGNMENT = 16 };
    struct {
        const void *object;
        double code;
    } recent[REMEMBERED];
    size_t n_slots = count < REMEMBERED ? 1 : REMEMBERED;
    memset(recent, 0xff, n_slots * sizeof *recent);
    const struct number_column *vector = &source->value_numbers;
    for (size_t row = 0; row < count; row++) {
        const void *object = *(const void *const *)(vector->values + (ptrdiff_t)row * vector->step);
        size_t slot = (uintptr_t)object / OBJECT_ALIGNMENT * 0x9e3779b1U >> 16 & (n_slots - 1);
        if (recent[slot].object == object) {
            fmr_put_code(sink, recent[slot].code);
            continue;
        }
        fm_value value = value_at(source, row);
        const double *written = sink->out;
        if (!fmr_put_value(sink, &value))
            return false;
        recent[slot].object = object;
        recent[slot].code = *written;
    }
    return true;
}

static bool put_source(struct column_sink *sink, const struct source *source, size_t count)
{
    if (source->stream)
        return put_stream(sink, source, count);
    if (source->array)
        return (size_t)source->array->length == count
                   ? fmr_put_arrow(sink, source->schema, source->array, 0, count)
                   : refuse_length();
    if ((size_t)(source->codes.obj ? source->codes : source->values).shape[0] != count)
        return refuse_length();
    struct dictionary_column dictionary = {source, (size_t)source->values.shape[0], code_at,
                                           value_at};
    if (source->codes.obj)
        return fmr_put_dictionary(sink, &dictionary, count);
    return source->value_numbers.dtype ? fmr_put_numbers(sink, &source->value_numbers, count)
                                       : put_objects(sink, source, count);
}

static bool encode_columns(struct encoding *encoding, PyObject *columns, const Py_buffer *matrix)
{
    size_t count = (size_t)matrix->shape[0], n_features = (size_t)matrix->shape[1];
    struct source *sources = PyMem_Calloc(n_features, sizeof *sources);
    enum holds *holds = PyMem_Calloc(n_features, sizeof *holds);
    struct rule *rules = PyMem_Calloc(n_features, sizeof *rules);
    bool ok = sources && holds && rules;
    if (!ok)
        PyErr_NoMemory();
    for (size_t feature = 0; ok && feature < n_features; feature++) {
        PyObject *column = PyList_GetItem(columns, (Py_ssize_t)feature);
        sources[feature].encoding = encoding;
        ok = column && open_source(&sources[feature], column, feature, &holds[feature]);
    }
    ok = ok && fmr_table_rules(encoding->encoder, holds, rules, &encoding->error) == FM_OK;
    for (size_t feature = 0; ok && feature < n_features; feature++) {
        struct column_sink sink = {.encoder = encoding->encoder,
                                   .rule = &rules[feature],
                                   .feature = feature,
                                   .out = (double *)matrix->buf + feature * count,
                                   .stride = 1,
                                   .listener = &encoding->listener,
                                   .error = &encoding->error};
        ok = put_source(&sink, &sources[feature], count) && !encoding->has_raised;
    }
    for (size_t feature = 0; sources && feature < n_features; feature++)
        close_source(&sources[feature]);
    PyMem_Free(sources);
    PyMem_Free(holds);
    PyMem_Free(rules);
    return ok;
}

/* encode_columns(a list with a column for each feature, matrix) fills a Fortran-ordered matrix. */
PyObject *model_encode_columns(PyObject *object, PyObject *arguments)
{
    struct model *self = (struct model *)object;
    PyObject *columns = NULL, *matrix = NULL;
    Py_buffer view;
    struct encoding encoding;
    if (!PyArg_ParseTuple(arguments, "OO", &columns, &matrix) || !encoding_start(&encoding, self) ||
        !view_matrix(self, matrix, PyBUF_F_CONTIGUOUS, &view))
        return NULL;
    bool ok = encode_columns(&encoding, columns, &view);
    PyBuffer_Release(&view);
    return encoding_finish(&encoding, ok) ? Py_NewRef(matrix) : NULL;
}
