#include "pack/readers/signature_file.h"

#include <json-c/json.h>
#include <string.h>
#include <unistd.h>

#include "dispatch/support/utf8.h"
#include "pack/base/file.h"
#include "pack/base/names.h"

enum { MAX_FILE_BYTES = 1 << 20, MAX_TENSORS = 1024, MAX_RANK = 12 };
#define MAX_TENSOR_BYTES ((int64_t)1 << 32)

#define EXAMPLE                                                                                    \
    "{\"entry\": \"score\", \"inputs\": [{\"name\": \"x\", \"dtype\": \"float64\", \"shape\": "    \
    "[\"batch\", 4]}], \"outputs\": [{\"name\": \"y\", \"dtype\": \"float64\", \"shape\": "        \
    "[\"batch\"]}]}"

struct reader {
    struct arena *arena;
    struct error *error;
    struct signature_file *signature;
};

struct key {
    const char *name;
    json_type type;
    bool required;
};

static bool check_keys(json_object *object, const struct key *keys, size_t n_keys,
                       struct error *error)
{
    if (!json_object_is_type(object, json_type_object))
        return fail(error, "expected an object in braces");
    const char *names[8];
    for (size_t i = 0; i < n_keys; i++)
        names[i] = keys[i].name;
    json_object_iter member;
    json_object_object_foreachC(object, member)
    {
        const char *known = names_find(&(struct names){n_keys, n_keys, names}, member.key, "key",
                                       "a signature is like " EXAMPLE, error);
        if (!known)
            return false;
        if (strcmp(known, member.key) != 0)
            return fail(error, "unknown key '%s'; did you mean %s?", member.key, known);
    }
    for (size_t i = 0; i < n_keys; i++) {
        json_object *value;
        bool present = json_object_object_get_ex(object, keys[i].name, &value);
        if (!present && keys[i].required)
            return fail(error, "\"%s\" is missing", keys[i].name);
        if (present && !json_object_is_type(value, keys[i].type))
            return fail(error, "\"%s\" must be of type %s", keys[i].name,
                        json_type_to_name(keys[i].type));
    }
    return true;
}

static bool read_text(const struct reader *r, json_object *value, const char **text)
{
    const char *given = value ? json_object_get_string(value) : "";
    *text = arena_string(r->arena, given, strlen(given));
    return *text || fail_memory(r->error);
}

static bool read_dtype(const struct reader *r, const char *text, fm_dtype *dtype)
{
    const char *names[FM_F64];
    for (fm_dtype each = FM_BOOL; each <= FM_F64; each++)
        names[each - FM_BOOL] = fm_dtype_name(each);
    const char *name =
        names_find(&(struct names){FM_F64, FM_F64, names}, text, "dtype",
                   "use NumPy's names, such as float32, float64 and int32", r->error);
    for (*dtype = FM_BOOL; name && name != names[*dtype - FM_BOOL];)
        ++*dtype;
    return name;
}

static bool read_shape(const struct reader *r, json_object *list, struct tensor_spec *spec)
{
    if ((spec->rank = json_object_array_length(list)) > MAX_RANK)
        return fail(r->error, "a shape has at most %d sizes", MAX_RANK);
    int64_t *shape = arena_array(r->arena, spec->rank, sizeof *shape);
    if (!(spec->shape = shape))
        return fail_memory(r->error);
    int64_t bytes = (int64_t)fm_dtype_size(spec->dtype);
    for (size_t axis = 0; axis < spec->rank; axis++) {
        json_object *size = json_object_array_get_idx(list, axis);
        const char *text = size ? json_object_get_string(size) : "null";
        if (!axis && (!size || !strcasecmp(text, "batch") || !strcmp(text, "-1"))) {
            shape[axis] = FM_BATCH;
            r->signature->is_batched = true;
            continue;
        }
        if (!json_object_is_type(size, json_type_int) ||
            (shape[axis] = json_object_get_int64(size)) < 1)
            return fail(r->error,
                        "a size is a whole number from 1, or \"batch\" in first place, not %s",
                        text);
        if (__builtin_mul_overflow(bytes, shape[axis], &bytes) || bytes > MAX_TENSOR_BYTES)
            return fail(r->error, "the tensor is larger than the limit of 4 GiB");
    }
    return true;
}

static int find_tensor(const struct signature_file *signature, size_t count, const char *name)
{
    for (size_t i = 0; *name && i < count; i++)
        if (!strcmp(signature->tensors[i].name, name))
            return (int)i;
    return -1;
}

static bool read_tensor(const struct reader *r, json_object *object, size_t index)
{
    static const struct key keys[] = {{"name", json_type_string, false},
                                      {"dtype", json_type_string, true},
                                      {"shape", json_type_array, true}};
    struct tensor_spec *spec = &r->signature->tensors[index];
    if (!check_keys(object, keys, sizeof keys / sizeof *keys, r->error) ||
        !read_text(r, json_object_object_get(object, "name"), &spec->name))
        return false;
    if (find_tensor(r->signature, index, spec->name) >= 0)
        return fail(r->error, "another tensor is named '%s' too", spec->name);
    return read_dtype(r, json_object_get_string(json_object_object_get(object, "dtype")),
                      &spec->dtype) &&
           read_shape(r, json_object_object_get(object, "shape"), spec);
}

static bool read_tensors(const struct reader *r, json_object *inputs, json_object *outputs)
{
    struct signature_file *signature = r->signature;
    size_t n_inputs = signature->n_inputs = json_object_array_length(inputs);
    size_t count = n_inputs + (signature->n_outputs = json_object_array_length(outputs));
    if (!signature->n_outputs || count > MAX_TENSORS)
        return fail(r->error, "a model has at least one output, and at most %d tensors",
                    MAX_TENSORS);
    if (!(signature->tensors = arena_array(r->arena, count, sizeof *signature->tensors)))
        return fail_memory(r->error);
    for (size_t i = 0; i < count; i++) {
        size_t place = i < n_inputs ? i : i - n_inputs;
        if (!read_tensor(r, json_object_array_get_idx(i < n_inputs ? inputs : outputs, place), i))
            return fail_in(r->error, "%s[%zu]: ", i < n_inputs ? "inputs" : "outputs", place);
    }
    bool input_has_batch = false;
    for (size_t i = 0; signature->is_batched && i < count; i++) {
        bool has_batch = signature->tensors[i].rank && signature->tensors[i].shape[0] == FM_BATCH;
        input_has_batch |= has_batch && i < n_inputs;
        if (i >= n_inputs && !(has_batch && input_has_batch))
            return fail(
                r->error,
                "\"batch\" must start the shape of an input and of every output, or of none");
    }
    return true;
}

static bool read_arguments(const struct reader *r, json_object *list)
{
    struct signature_file *signature = r->signature;
    signature->n_arguments = json_object_array_length(list);
    if (!(signature->arguments = arena_array(r->arena, signature->n_arguments, sizeof(int))))
        return fail_memory(r->error);
    for (size_t i = 0; i < signature->n_arguments; i++) {
        const char *name;
        if (!read_text(r, json_object_array_get_idx(list, i), &name))
            return false;
        int tensor = find_tensor(signature, signature->n_inputs + signature->n_outputs, name);
        if (tensor < 0 && strcmp(name, "batch") != 0 && strcmp(name, "scratch") != 0)
            return fail(r->error, "arguments[%zu]: '%s' is not a tensor's name, batch or scratch",
                        i, name);
        signature->arguments[i] = tensor >= 0    ? tensor
                                  : *name == 'b' ? ARGUMENT_BATCH
                                                 : ARGUMENT_SCRATCH;
    }
    return true;
}

static bool read_root(const struct reader *r, json_object *root)
{
    static const struct key keys[] = {
        {"entry", json_type_string, true},      {"inputs", json_type_array, true},
        {"outputs", json_type_array, true},     {"arguments", json_type_array, false},
        {"scratch_size", json_type_int, false}, {"probe", json_type_boolean, false}};
    if (!check_keys(root, keys, sizeof keys / sizeof *keys, r->error))
        return false;
    int64_t scratch_size = json_object_get_int64(json_object_object_get(root, "scratch_size"));
    if (scratch_size < 0 || scratch_size > MAX_TENSOR_BYTES)
        return fail(r->error, "\"scratch_size\" is a number of bytes up to 4 GiB");
    json_object *probe = json_object_object_get(root, "probe");
    json_object *arguments = json_object_object_get(root, "arguments");
    *r->signature =
        (struct signature_file){.scratch_size = (size_t)scratch_size,
                                .wants_probe = !probe || json_object_get_boolean(probe)};
    return read_text(r, json_object_object_get(root, "entry"), &r->signature->entry) &&
           read_tensors(r, json_object_object_get(root, "inputs"),
                        json_object_object_get(root, "outputs")) &&
           (!arguments || read_arguments(r, arguments));
}

static bool parse(const struct reader *r, struct bytes file)
{
    const char *text = (const char *)file.data;
    if (!strncmp(text, "\xef\xbb\xbf", 3))
        text += 3;
    if (strlen((const char *)file.data) != file.size || !fms_is_utf8(text))
        return fail(r->error, "this is not UTF-8 text");
    json_tokener *tokener = json_tokener_new();
    if (!tokener)
        return fail_memory(r->error);
    json_object *root = json_tokener_parse_ex(tokener, text, (int)strlen(text) + 1);
    enum json_tokener_error cause = json_tokener_get_error(tokener);
    size_t end = json_tokener_get_parse_end(tokener), line = 1;
    for (size_t i = 0; i < end; i++)
        line += text[i] == '\n';
    bool read = cause == json_tokener_success && end >= strlen(text)
                    ? read_root(r, root)
                    : fail(r->error, "line %zu: not JSON: %s", line,
                           cause ? json_tokener_error_desc(cause) : "text after the end");
    json_object_put(root);
    json_tokener_free(tokener);
    return read;
}

static struct file_limit signature_file_limit(struct bytes head)
{
    (void)head;
    return (struct file_limit){.bytes = MAX_FILE_BYTES};
}

bool read_signature_file(const struct source *source, struct signature_file *signature)
{
    const char *path = source->signature_path;
    if (!path) {
        const char *dot = strrchr(basename(source->path), '.');
        int stem = (int)(dot ? (size_t)(dot - source->path) : strlen(source->path));
        if (!(path = arena_format(source->arena, "%.*s.json", stem, source->path)))
            return fail_memory(source->error);
        if (access(path, F_OK))
            return fail(
                source->error,
                "LLVM IR needs a signature, in %s or given by --signature, such as " EXAMPLE, path);
    }
    struct bytes file;
    struct reader r = {source->arena, source->error, signature};
    if (!read_file(path, signature_file_limit, source->arena, &file, source->error) ||
        !parse(&r, file))
        return fail_in(source->error, "%s: ", path);
    metadata_set_sha256(source->metadata, "signature_sha256", file);
    return true;
}
