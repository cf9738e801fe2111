/* Offers the features that LLVM's tensor-spec JSON lists. Only this file needs json-c. */
#include <json-c/json.h>
#include <limits.h>
#include <string.h>

#include "binding.h"
#include "dispatch/support/utf8.h"

static const char *const LLVM_TYPE_NAMES[] = {
    [FM_BOOL] = "bool",    [FM_I8] = "int8_t",  [FM_I16] = "int16_t",  [FM_I32] = "int32_t",
    [FM_I64] = "int64_t",  [FM_U8] = "uint8_t", [FM_U16] = "uint16_t", [FM_U32] = "uint32_t",
    [FM_U64] = "uint64_t", [FM_F16] = "half",   [FM_BF16] = "bfloat",  [FM_F32] = "float",
    [FM_F64] = "double",
};

static bool find_dtype(const char *name, fm_dtype *dtype)
{
    for (*dtype = FM_BOOL; *dtype <= FM_F64; ++*dtype)
        if (strcmp(name, LLVM_TYPE_NAMES[*dtype]) == 0 || strcmp(name, fm_dtype_name(*dtype)) == 0)
            return true;
    return false;
}

static json_object *member(json_object *object, const char *key, json_type type)
{
    json_object *value = NULL;
    json_object_object_get_ex(object, key, &value);
    return json_object_is_type(value, type) ? value : NULL;
}

static const char *text_member(json_object *object, const char *key)
{
    json_object *value = member(object, key, json_type_string);
    const char *text = json_object_get_string(value);
    bool holds_nul = text && strlen(text) != (size_t)json_object_get_string_len(value);
    return holds_nul ? NULL : text;
}

static bool read_shape(json_object *sizes, int64_t *shape, size_t *rank)
{
    if (!sizes || json_object_array_length(sizes) > FM_BIND_MAX_RANK)
        return false;
    *rank = json_object_array_length(sizes);
    for (size_t axis = 0; axis < *rank; axis++) {
        json_object *size = json_object_array_get_idx(sizes, axis);
        if (!json_object_is_type(size, json_type_int))
            return false;
        shape[axis] = json_object_get_int64(size);
    }
    return true;
}

static fm_status offer_spec(fm_binding *binding, json_object *spec, size_t position,
                            fm_error *error)
{
    const char *name = text_member(spec, "name");
    if (!name)
        return fm_fail(error, FM_ERR_ARGUMENT, "tensor spec %zu needs a \"name\" that is text",
                       position);
    const char *type = text_member(spec, "type");
    fm_dtype dtype;
    if (!type || !find_dtype(type, &dtype))
        return fm_fail(error, FM_ERR_ARGUMENT,
                       "feature '%s': \"type\" is %s, not one such as int64_t or float", name,
                       type ? type : "missing");
    int64_t shape[FM_BIND_MAX_RANK];
    size_t rank;
    if (!read_shape(member(spec, "shape", json_type_array), shape, &rank))
        return fm_fail(error, FM_ERR_ARGUMENT,
                       "feature '%s': \"shape\" must be a list of at most %d integers", name,
                       FM_BIND_MAX_RANK);
    return fm_bind_offer(binding, name, dtype, rank, shape, NULL, error);
}

static fm_status offer_specs(fm_binding *binding, json_object *root, fm_error *error)
{
    json_object *list = json_object_is_type(root, json_type_array)
                            ? root
                            : member(root, "features", json_type_array);
    if (!list)
        return offer_spec(binding, root, 0, error);
    fm_status status = FM_OK;
    for (size_t i = 0; status == FM_OK && i < json_object_array_length(list); i++)
        status = offer_spec(binding, json_object_array_get_idx(list, i), i, error);
    return status;
}

static fm_status parse(const char *json, size_t length, json_object **root, fm_error *error)
{
    static const char BYTE_ORDER_MARK[3] = {'\xef', '\xbb', '\xbf'};
    if (!json || length > INT_MAX)
        return fm_fail(error, FM_ERR_ARGUMENT, "tensor specs must be JSON of less than 2 GiB");
    size_t valid = fms_utf8_span(json, length);
    if (valid < length)
        return fm_fail(error, FM_ERR_ARGUMENT, "tensor specs, byte %zu: the text is not UTF-8",
                       valid);
    size_t start = length >= 3 && memcmp(json, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;

    json_tokener *tokener = json_tokener_new();
    if (!tokener)
        return fm_fail_memory(error);
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    *root = json_tokener_parse_ex(tokener, json + start, (int)(length - start));
    enum json_tokener_error fault = json_tokener_get_error(tokener);
    size_t place = start + json_tokener_get_parse_end(tokener);
    json_tokener_free(tokener);
    if (fault == json_tokener_success)
        return FM_OK;
    if (fault == json_tokener_continue)
        fault = json_tokener_error_parse_eof;
    return fm_fail(error, FM_ERR_ARGUMENT, "tensor specs, byte %zu: %s", place,
                   json_tokener_error_desc(fault));
}

fm_status fm_bind_offer_json(fm_binding *binding, const char *json, size_t length, fm_error *error)
{
    size_t offered_before = binding->n_features;
    json_object *root = NULL;
    fm_status status = parse(json, length, &root, error);
    if (status == FM_OK)
        status = offer_specs(binding, root, error);
    if (status != FM_OK)
        fmb_keep_features(binding, offered_before);
    json_object_put(root);
    return status;
}
