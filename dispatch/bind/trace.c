/* The trace is a .npy file of records: {"features": {NAME: ...}, "outputs": {"output_0": ...}}.
 * Its header counts a record only once that is written, so the file loads even after a crash. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "binding.h"
#include "dispatch/support/npy_write.h"
#include "dispatch/support/utf8.h"

enum {
    BUFFER_SIZE = 64 * 1024,
    MAX_RECORD_SIZE = INT32_MAX, /* NumPy's limit */
};

struct trace {
    int file;
    int failure; /* errno of the first failed write */
    char *path;
    size_t header_size, record_size;
    uint64_t n_written;
    size_t n_buffered, capacity; /* records */
    char records[];
};

static void describe_record(struct npy_header *header, const fm_binding *binding)
{
    fms_npy_begin_records(header);
    fms_npy_begin_group(header, "features");
    for (size_t i = 0; i < binding->n_features; i++)
        fms_npy_add_field(header, &binding->features[i]->info);
    fms_npy_end_group(header);
    fms_npy_begin_group(header, "outputs");
    for (size_t i = 0; i < fm_bind_n_outputs(binding); i++) {
        char name[32];
        snprintf(name, sizeof name, "output_%zu", i);
        fm_tensor_info output = binding->model->outputs[i]->info;
        output.name = name;
        fms_npy_add_field(header, &output);
    }
    fms_npy_end_group(header);
    fms_npy_end_records(header);
}

/* NULL when memory runs out. */
static char *make_header(const fm_binding *binding, size_t *size)
{
    struct npy_header measured = {0};
    describe_record(&measured, binding);
    *size = measured.size;
    struct npy_header header = {.bytes = malloc(*size + 1), .room = *size + 1};
    if (header.bytes)
        describe_record(&header, binding);
    return header.bytes;
}

static void write_at(struct trace *trace, const char *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size && !trace->failure;) {
        ssize_t written = pwrite(trace->file, bytes + done, size - done, (off_t)(offset + done));
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            trace->failure = errno;
    }
}

static uint64_t file_size(const struct trace *trace)
{
    return trace->header_size + trace->n_written * trace->record_size;
}

static void flush(struct trace *trace)
{
    uint64_t total = trace->n_written + trace->n_buffered;
    write_at(trace, trace->records, trace->n_buffered * trace->record_size, file_size(trace));
    write_at(trace, fms_npy_count(total).text, NPY_COUNT_WIDTH, NPY_COUNT_OFFSET);
    if (!trace->failure)
        trace->n_written = total;
    trace->n_buffered = 0;
}

static char *copy_values(char *record, struct buffer *const *buffers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        memcpy(record, buffers[i]->values, buffers[i]->bytes);
        record += buffers[i]->bytes;
    }
    return record;
}

void fmb_trace_record(const fm_binding *binding)
{
    struct trace *trace = binding->trace;
    char *record = trace->records + trace->n_buffered * trace->record_size;
    record = copy_values(record, binding->features, binding->n_features);
    if (binding->model)
        copy_values(record, binding->model->outputs, binding->model->n_outputs);
    if (++trace->n_buffered == trace->capacity)
        flush(trace);
}

static uint64_t record_size(const fm_binding *binding)
{
    uint64_t size = 0;
    for (size_t i = 0; i < binding->n_features; i++)
        size += binding->features[i]->bytes;
    for (size_t i = 0; i < fm_bind_n_outputs(binding); i++)
        size += binding->model->outputs[i]->bytes;
    return size;
}

static struct trace *trace_new(const char *path, size_t size)
{
    size_t capacity = size && size < BUFFER_SIZE ? BUFFER_SIZE / size : 1;
    size_t path_size = strlen(path) + 1;
    struct trace *trace = calloc(1, sizeof *trace + capacity * size + path_size);
    if (!trace)
        return NULL;
    trace->path = memcpy(trace->records + capacity * size, path, path_size);
    trace->record_size = size;
    trace->capacity = capacity;
    return trace;
}

static fm_status close_trace(struct trace *trace, fm_error *error)
{
    if (trace->file >= 0 && close(trace->file) != 0 && !trace->failure)
        trace->failure = errno;
    fm_status status = FM_OK;
    if (trace->failure)
        status = fm_fail(error, FM_ERR_IO, "%s: cannot write the trace: %s", trace->path,
                         strerror(trace->failure));
    free(trace);
    return status;
}

fm_status fm_bind_begin_trace(fm_binding *binding, const char *path, fm_error *error)
{
    if (!path)
        return fm_fail(error, FM_ERR_ARGUMENT, "the trace's path is NULL");
    if (binding->trace)
        return fm_fail(error, FM_ERR_ARGUMENT, "%s: end the trace %s first", path,
                       binding->trace->path);
    for (size_t i = 0; i < binding->n_features; i++)
        if (!fms_is_utf8(binding->features[i]->info.name))
            return fm_fail(
                error, FM_ERR_ARGUMENT,
                "%s: the name of feature %zu is not UTF-8, so NumPy could not load the trace", path,
                i);
    uint64_t size = record_size(binding);
    if (size > MAX_RECORD_SIZE)
        return fm_fail(error, FM_ERR_ARGUMENT, "%s: a trace's record must be under 2 GiB", path);
    struct trace *trace = trace_new(path, (size_t)size);
    char *header = trace ? make_header(binding, &trace->header_size) : NULL;
    if (!header) {
        free(trace);
        return fm_fail_memory(error);
    }
    trace->file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (trace->file < 0)
        trace->failure = errno;
    write_at(trace, header, trace->header_size, 0);
    free(header);
    if (trace->failure)
        return close_trace(trace, error);
    binding->trace = trace;
    return FM_OK;
}

fm_status fm_bind_end_trace(fm_binding *binding, fm_error *error)
{
    struct trace *trace = binding->trace;
    if (!trace)
        return FM_OK;
    binding->trace = NULL;
    flush(trace);
    if (trace->failure && ftruncate(trace->file, (off_t)file_size(trace)) != 0)
        trace->failure = errno;
    return close_trace(trace, error);
}
