/* Python's values, records and columns, on their way through libfatmodel-rows. */
#ifndef DISPATCH_PYTHON_ENCODING_H
#define DISPATCH_PYTHON_ENCODING_H

#include "dispatch/python/native/native.h"

#include "dispatch/rows/columns.h"

/* What a model has warned of, for each column. */
enum { WARNED_OF_LABEL = 1, WARNED_OF_CODE = 2 };

/* One call's state. Warnings wait for its end, since they run Python code and can raise. */
struct encoding {
    struct model *model;
    const fm_encoder *encoder;
    fm_listener listener;
    fm_error error;
    fm_verdict refusal;
    bool has_raised;
    PyObject *warnings; /* a dict of messages by feature, or NULL */
    PyObject *kept;     /* a list of what values point into, or NULL */
};

/* Made at the first use, so that arrays never pay for the labels. NULL with an exception. */
const fm_encoder *model_encoder(struct model *self);

/* Both return false with an exception. A failure that set none takes it from encoding->error. */
bool encoding_start(struct encoding *encoding, struct model *model);
bool encoding_finish(struct encoding *encoding, bool succeeded);

/* The value lasts as long as the object and the encoding. False with an exception. */
bool read_value(struct encoding *encoding, PyObject *object, fm_value *value);
bool read_string(PyObject *text, fm_string *string);
/* A matrix of float64 with a column for each feature, in the order that `flags` asks for. */
bool view_matrix(const struct model *self, PyObject *matrix, int flags, Py_buffer *view);

bool encode_record(struct encoding *encoding, PyObject *record, double *row);

#endif
