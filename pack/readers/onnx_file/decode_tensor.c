/* A TensorProto keeps its elements as raw bytes, in one of five lists, or in another file. */
#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "pack/readers/onnx_file/decode.h"
#include "pack/tensor/type.h"

#define TYPE(name) ONNX__TENSOR_PROTO__DATA_TYPE__##name

/* By TensorProto.data_type: our dtype, or else the type's name. */
static const struct {
    fm_dtype dtype;
    const char *name;
} types[] = {
    {0, "undefined"},      {FM_F32, NULL},      {FM_U8, NULL},         {FM_I8, NULL},
    {FM_U16, NULL},        {FM_I16, NULL},      {FM_I32, NULL},        {FM_I64, NULL},
    {0, "string"},         {FM_BOOL, NULL},     {FM_F16, NULL},        {FM_F64, NULL},
    {FM_U32, NULL},        {FM_U64, NULL},      {0, "complex64"},      {0, "complex128"},
    {FM_BF16, NULL},       {0, "float8e4m3fn"}, {0, "float8e4m3fnuz"}, {0, "float8e5m2"},
    {0, "float8e5m2fnuz"}, {0, "uint4"},        {0, "int4"},           {0, "float4e2m1"},
    {0, "float8e8m0"},     {0, "uint2"},        {0, "int2"},           {0, "float6e2m3"},
    {0, "float6e3m2"},
};

fm_dtype onnx_dtype(int64_t data_type)
{
    return (uint64_t)data_type < sizeof types / sizeof *types ? types[data_type].dtype : 0;
}

const char *onnx_type_name(int64_t data_type)
{
    bool foreign = (uint64_t)data_type < sizeof types / sizeof *types && types[data_type].name;
    return foreign ? types[data_type].name : fm_dtype_name(onnx_dtype(data_type));
}

static const char *external_entry(const Onnx__TensorProto *tensor, const char *key,
                                  const char *absent)
{
    for (size_t i = 0; i < tensor->n_external_data; i++)
        if (strcmp(tensor->external_data[i]->key, key) == 0)
            return tensor->external_data[i]->value;
    return absent;
}

static bool external_number(const struct source *source, const Onnx__TensorProto *tensor,
                            const char *key, uint64_t *number)
{
    const char *text = external_entry(tensor, key, NULL);
    if (!text)
        return true;
    char *end;
    *number = strtoull(text, &end, 10);
    if (end == text || *end || *number > INT64_MAX)
        return fail(source->error, "the %s of its external data, '%s', is not a size", key, text);
    return true;
}

static bool is_inside(const char *path, const char *folder)
{
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, length) == 0 && path[length] == '/';
}

/* A model must not be able to copy any file of this machine into an archive. Download caches
 * link both model and weights into one store, so the folder behind the model's link counts too. */
static bool resolve_location(const struct source *source, const char *location, char path[PATH_MAX])
{
    char folder[PATH_MAX], real_model[PATH_MAX];
    if (!*location || *location == '/' || strstr(location, "../"))
        return fail(source->error, "external data '%s' is outside the model's folder", location);
    char *model = arena_string(source->arena, source->path, strlen(source->path));
    if (!model)
        return fail_memory(source->error);
    if (!realpath(model, real_model) || !realpath(dirname(model), folder))
        return fail(source->error, "cannot find the model's folder: %s", strerror(errno));
    const char *joined = arena_format(source->arena, "%s/%s", folder, location);
    if (!joined)
        return fail_memory(source->error);
    if (!realpath(joined, path))
        return fail(source->error, "cannot open external data '%s' beside the model: %s", location,
                    strerror(errno));
    if (!is_inside(path, folder) && !is_inside(path, dirname(real_model)))
        return fail(source->error, "external data '%s' is outside the model's folder", location);
    return true;
}

static bool read_external(const struct source *source, const Onnx__TensorProto *tensor,
                          struct bytes *out)
{
    const char *location = external_entry(tensor, "location", "");
    uint64_t offset = 0, length = out->size;
    char path[PATH_MAX];
    if (!external_number(source, tensor, "offset", &offset) ||
        !external_number(source, tensor, "length", &length) ||
        !resolve_location(source, location, path))
        return false;
    if (length != out->size)
        return fail(source->error,
                    "it has %" PRIu64 " bytes of external data, but its shape needs %zu", length,
                    out->size);
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return fail(source->error, "external data '%s' is not a regular file", location);
    if (offset + length > (uint64_t)status.st_size)
        return fail(source->error, "external data '%s' is cut short: it has %jd bytes of %" PRIu64,
                    location, (intmax_t)status.st_size, offset + length);
    unsigned char *data = arena_array(source->arena, length, 1);
    const char *key = arena_format(source->arena, "source_sha256:%s", location);
    if (!data || !key)
        return fail_memory(source->error);
    FILE *file = fopen(path, "rbe");
    bool ok = file && fseeko(file, (off_t)offset, SEEK_SET) == 0 &&
              fread(data, 1, length, file) == length &&
              metadata_set_file_sha256(source->metadata, key, path);
    if (!ok)
        error_set(source->error, "cannot read external data '%s': %s", location, strerror(errno));
    if (file)
        (void)fclose(file);
    out->data = data;
    return ok;
}

struct list {
    const void *items;
    size_t count, item_size;
};

static struct list typed_list(const Onnx__TensorProto *tensor)
{
    switch (tensor->data_type) {
    case TYPE(FLOAT):
        return (struct list){tensor->float_data, tensor->n_float_data, 4};
    case TYPE(DOUBLE):
        return (struct list){tensor->double_data, tensor->n_double_data, 8};
    case TYPE(INT64):
        return (struct list){tensor->int64_data, tensor->n_int64_data, 8};
    case TYPE(UINT32):
    case TYPE(UINT64):
        return (struct list){tensor->uint64_data, tensor->n_uint64_data, 8};
    default:
        return (struct list){tensor->int32_data, tensor->n_int32_data, 4};
    }
}

static bool read_list(const struct source *source, const Onnx__TensorProto *tensor,
                      struct bytes *out)
{
    struct list list = typed_list(tensor);
    size_t size = fm_dtype_size(onnx_dtype(tensor->data_type));
    if (list.count != out->size / size)
        return fail(source->error, "it has %zu elements, but its shape needs %zu", list.count,
                    out->size / size);
    if (list.count && list.item_size == size) {
        out->data = list.items;
        return true;
    }
    unsigned char *data = arena_array(source->arena, list.count, size);
    if (!data)
        return fail_memory(source->error);
    for (size_t i = 0; i < list.count; i++)
        memcpy(data + i * size, (const char *)list.items + i * list.item_size, size);
    out->data = data;
    return true;
}

static bool read_bytes(const struct source *source, const Onnx__TensorProto *tensor,
                       struct bytes *out)
{
    *out = (struct bytes){.size = fm_dtype_size(onnx_dtype(tensor->data_type))};
    if (!out->size)
        return fail(source->error, "type %s is not supported", onnx_type_name(tensor->data_type));
    for (size_t i = 0; i < tensor->n_dims; i++) {
        if (tensor->dims[i] < 0)
            return fail(source->error, "its shape has a negative size");
        if (__builtin_mul_overflow(out->size, tensor->dims[i], &out->size) ||
            out->size > ONNX_MAX_TENSOR_BYTES)
            return fail(source->error, "it is larger than the limit of 2 GiB");
    }
    if (tensor->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL)
        return read_external(source, tensor, out);
    if (!tensor->raw_data.len)
        return read_list(source, tensor, out);
    if (tensor->raw_data.len != out->size)
        return fail(source->error, "it has %zu bytes, but its shape needs %zu",
                    tensor->raw_data.len, out->size);
    out->data = tensor->raw_data.data;
    return true;
}

bool onnx_tensor_bytes(const struct source *source, const Onnx__TensorProto *tensor,
                       struct bytes *out)
{
    return read_bytes(source, tensor, out) || fail_in(source->error, "tensor '%s': ", tensor->name);
}

bool onnx_tensor_doubles(const struct source *source, const Onnx__TensorProto *tensor,
                         struct onnx_doubles *out)
{
    fm_dtype dtype = onnx_dtype(tensor->data_type);
    if (!dtype || dtype_is_half(dtype))
        return fail(source->error, "tensor '%s': type %s is not supported here", tensor->name,
                    onnx_type_name(tensor->data_type));
    struct bytes bytes;
    if (!onnx_tensor_bytes(source, tensor, &bytes))
        return false;
    size_t count = bytes.size / fm_dtype_size(dtype);
    double *items = arena_array(source->arena, count, sizeof *items);
    if (!items)
        return fail_memory(source->error);
    for (size_t i = 0; i < count; i++)
        items[i] = fm_element_value(dtype, bytes.data, (ptrdiff_t)i);
    *out = (struct onnx_doubles){count, items};
    return true;
}
