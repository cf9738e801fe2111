#include "dispatch/support/npy.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "fatmodel_error.h"

enum { MAGIC_SIZE = sizeof NPY_MAGIC - 1, MAX_HEADER_READ = 10000 };

__attribute__((format(printf, 3, 4))) static bool refuse(fm_error *error, const char *name,
                                                         const char *format, ...)
{
    char cause[200];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    fm_set_error(error, FM_ERR_IO, "%s: %s", name, cause);
    return false;
}

static bool refuse_short_read(FILE *file, const char *name, fm_error *error)
{
    return refuse(error, name, "%s", ferror(file) ? strerror(errno) : "the file is cut short");
}

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

/* The header is a Python dictionary with three known keys. Returns "" if this one is absent. */
static const char *find_value(const char *header, const char *key)
{
    const char *at = strstr(header, key);
    if (!at || !at[strlen(key)])
        return "";
    at = skip_spaces(at + strlen(key) + 1);
    return *at == ':' ? skip_spaces(at + 1) : "";
}

static bool parse_type(const char *value, struct npy_array *array)
{
    if (*value != '\'' && *value != '"')
        return false;
    const char *code = value + 1;
    array->swapped = *code == '>';
    if (*code && strchr("<>|=", *code))
        code++;
    for (fm_dtype dtype = FM_BOOL; dtype <= FM_F64; dtype++) {
        if (strncmp(code, fms_npy_type_code(dtype), 2) == 0 && code[2] == *value) {
            array->dtype = dtype;
            return true;
        }
    }
    return false;
}

static bool parse_shape(const char *value, struct npy_array *array)
{
    if (*value != '(')
        return false;
    for (const char *at = skip_spaces(value + 1); *at != ')'; at = skip_spaces(at)) {
        if (*at < '0' || *at > '9' || array->rank == NPY_MAX_RANK)
            return false;
        char *end = NULL;
        array->shape[array->rank++] = strtoll(at, &end, 10);
        at = skip_spaces(end + (*end == 'L')); /* Python 2 wrote long integers so */
        if (*at == ',')
            at++;
        else if (*at != ')')
            return false;
    }
    return true;
}

static bool count_values(struct npy_array *array)
{
    int64_t bytes = (int64_t)fm_dtype_size(array->dtype);
    array->count = 1;
    for (size_t axis = 0; axis < array->rank; axis++) {
        int64_t size = array->shape[axis];
        if (__builtin_mul_overflow(bytes, size ? size : 1, &bytes))
            return false;
        array->count *= (size_t)size;
    }
    return true;
}

static bool parse_header(const char *header, const char *name, struct npy_array *array,
                         fm_error *error)
{
    const char *type = find_value(header, "descr");
    const char *order = find_value(header, "fortran_order");
    array->fortran_order = strncmp(order, "True", 4) == 0;
    if (!*type || (!array->fortran_order && strncmp(order, "False", 5) != 0) ||
        !parse_shape(find_value(header, "shape"), array))
        return refuse(error, name, "the .npy header is damaged");
    if (*type == '[')
        return refuse(error, name, "it holds records; save a plain array of numbers");
    if (!parse_type(type, array))
        return refuse(error, name,
                      "values of type %.*s are not supported; convert them with "
                      "astype(float) before saving",
                      (int)strcspn(type, ",}\n"), type);
    if (!count_values(array))
        return refuse(error, name, "the shape in the .npy header is too large");
    return true;
}

/* So that a damaged shape is refused before anything is allocated or written for it. */
static bool check_length(FILE *file, const char *name, const struct npy_array *array,
                         fm_error *error)
{
    struct stat status;
    if (fstat(fileno(file), &status) != 0 || !S_ISREG(status.st_mode))
        return true;
    size_t present = (size_t)(status.st_size - ftello(file));
    size_t needed = array->count * fm_dtype_size(array->dtype);
    if (present < needed)
        return refuse(error, name, "the file is cut short: it has %zu of %zu bytes of values",
                      present, needed);
    return true;
}

bool npy_read_header(FILE *file, const char *name, struct npy_array *array, fm_error *error)
{
    *array = (struct npy_array){0};
    unsigned char start[MAGIC_SIZE + 2] = {0};
    if (fread(start, 1, sizeof start, file) != sizeof start && ferror(file))
        return refuse_short_read(file, name, error);
    if (memcmp(start, "PK\3\4", 4) == 0)
        return refuse(error, name, "it is a zip or .npz file; save one array with numpy.save");
    if (memcmp(start, NPY_MAGIC, MAGIC_SIZE) != 0)
        return refuse(error, name, "not a .npy file");
    if (feof(file))
        return refuse_short_read(file, name, error);
    unsigned version = start[MAGIC_SIZE];
    if (version < 1 || version > 3)
        return refuse(error, name, "version %u of the .npy format is not supported", version);

    uint32_t length = 0; /* little-endian, like every host */
    if (fread(&length, version == 1 ? 2 : 4, 1, file) != 1)
        return refuse_short_read(file, name, error);
    if (length > MAX_HEADER_READ)
        return refuse(error, name, "the .npy header is longer than %d bytes", MAX_HEADER_READ);
    char header[MAX_HEADER_READ + 1] = {0};
    if (fread(header, 1, length, file) != length)
        return refuse_short_read(file, name, error);
    return parse_header(header, name, array, error) && check_length(file, name, array, error);
}

static void swap_bytes(unsigned char *value, size_t size)
{
    for (size_t i = 0; i < size / 2; i++) {
        unsigned char first = value[i];
        value[i] = value[size - 1 - i];
        value[size - 1 - i] = first;
    }
}

bool npy_read_values(FILE *file, const char *name, const struct npy_array *array, void *values,
                     size_t count, fm_error *error)
{
    size_t size = fm_dtype_size(array->dtype);
    if (fread(values, size, count, file) != count)
        return refuse_short_read(file, name, error);
    unsigned char *bytes = values;
    if (array->swapped)
        for (size_t i = 0; i < count; i++)
            swap_bytes(bytes + i * size, size);
    if (array->dtype == FM_BOOL)
        for (size_t i = 0; i < count; i++)
            bytes[i] = bytes[i] != 0;
    return true;
}

static void copy_to_row_major(const struct npy_array *array, const char *from, char *to)
{
    size_t size = fm_dtype_size(array->dtype);
    size_t strides[NPY_MAX_RANK];
    int64_t index[NPY_MAX_RANK] = {0};
    for (size_t axis = 0; axis < array->rank; axis++)
        strides[axis] = axis ? strides[axis - 1] * (size_t)array->shape[axis - 1] : size;

    size_t offset = 0;
    for (size_t i = 0; i < array->count; i++) {
        memcpy(to + i * size, from + offset, size);
        for (size_t axis = array->rank; axis-- > 0;) {
            offset += strides[axis];
            if (++index[axis] < array->shape[axis])
                break;
            offset -= strides[axis] * (size_t)index[axis];
            index[axis] = 0;
        }
    }
}

bool npy_read_data(FILE *file, const char *name, struct npy_array *array, fm_error *error)
{
    size_t bytes = array->count * fm_dtype_size(array->dtype);
    char *data = malloc(bytes + 1);
    char *as_saved = array->fortran_order ? malloc(bytes + 1) : data;
    bool done = data && as_saved ? npy_read_values(file, name, array, as_saved, array->count, error)
                                 : refuse(error, name, "no memory for its %zu bytes", bytes);
    if (as_saved != data) {
        if (done && data && as_saved)
            copy_to_row_major(array, as_saved, data);
        free(as_saved);
    }
    if (done)
        array->data = data;
    else
        free(data);
    return done;
}

bool npy_read(const char *path, struct npy_array *array, fm_error *error)
{
    *array = (struct npy_array){0};
    FILE *file = fopen(path, "rb");
    if (!file)
        return refuse(error, path, "%s", strerror(errno));
    bool done =
        npy_read_header(file, path, array, error) && npy_read_data(file, path, array, error);
    fclose(file);
    return done;
}
