#include <stdio.h>
#include <string.h>

#include "pack/readers/onnx_file/decode.h"

const Onnx__AttributeProto *onnx_attribute(const Onnx__NodeProto *node, const char *name)
{
    for (size_t i = 0; i < node->n_attribute; i++)
        if (strcmp(node->attribute[i]->name, name) == 0)
            return node->attribute[i];
    return NULL;
}

int64_t onnx_int(const Onnx__NodeProto *node, const char *name, int64_t absent)
{
    const Onnx__AttributeProto *attribute = onnx_attribute(node, name);
    return attribute ? attribute->i : absent;
}

float onnx_float(const Onnx__NodeProto *node, const char *name, float absent)
{
    const Onnx__AttributeProto *attribute = onnx_attribute(node, name);
    if (!attribute)
        return absent;
    return attribute->has_i && !attribute->has_f ? (float)attribute->i : attribute->f;
}

bool onnx_bytes_are(ProtobufCBinaryData bytes, const char *text)
{
    return bytes.len == strlen(text) && (!bytes.len || memcmp(bytes.data, text, bytes.len) == 0);
}

const char *onnx_string(struct arena *arena, const Onnx__NodeProto *node, const char *name,
                        const char *absent)
{
    const Onnx__AttributeProto *attribute = onnx_attribute(node, name);
    if (!attribute)
        return absent;
    if (!attribute->s.len)
        return "";
    const char *text = arena_string(arena, (const char *)attribute->s.data, attribute->s.len);
    return text ? text : "";
}

bool onnx_attribute_doubles(const struct source *source, const Onnx__NodeProto *node,
                            const char *name, struct onnx_doubles *out)
{
    char tensor_name[128];
    (void)snprintf(tensor_name, sizeof tensor_name, "%s_as_tensor", name);
    const Onnx__AttributeProto *attribute = onnx_attribute(node, tensor_name);
    if (!attribute)
        attribute = onnx_attribute(node, name);
    *out = (struct onnx_doubles){0};
    if (!attribute)
        return true;
    if (attribute->t)
        return onnx_tensor_doubles(source, attribute->t, out) ||
               fail_in(source->error, "attribute %s: ", attribute->name);
    size_t count = attribute->n_floats ? attribute->n_floats : attribute->n_ints;
    double *items = arena_array(source->arena, count, sizeof *items);
    if (!items)
        return fail_memory(source->error);
    for (size_t i = 0; i < count; i++)
        items[i] = attribute->n_floats ? (double)attribute->floats[i] : (double)attribute->ints[i];
    *out = (struct onnx_doubles){count, items};
    return true;
}
