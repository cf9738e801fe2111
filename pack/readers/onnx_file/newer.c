#include "pack/readers/onnx_file/newer.h"

#include <string.h>

enum { NODE_OVERLOAD = 8, NODE_METADATA = 9, FUNCTION_DEFAULTS = 11, FUNCTION_OVERLOAD = 13 };

#define FIELDS(first, last) ((UINT64_C(2) << (last)) - (UINT64_C(1) << (first)))

bool onnx_knows_field(const ProtobufCMessageDescriptor *type, uint64_t number)
{
    /* The numbers that are in use or retired in IR version 14, for the messages that compute. */
    static const struct {
        const ProtobufCMessageDescriptor *type;
        uint64_t numbers;
    } known[] = {
        {&onnx__model_proto__descriptor,
         FIELDS(1, 8) | FIELDS(14, 14) | FIELDS(20, 20) | FIELDS(25, 26)},
        {&onnx__graph_proto__descriptor, FIELDS(1, 16)},
        {&onnx__node_proto__descriptor, FIELDS(1, 10)},
        {&onnx__function_proto__descriptor, FIELDS(1, 14)},
        {&onnx__attribute_proto__descriptor, FIELDS(1, 23)},
        {&onnx__tensor_proto__descriptor, FIELDS(1, 14) | FIELDS(16, 16)},
        {&onnx__sparse_tensor_proto__descriptor, FIELDS(1, 3)},
        {&onnx__operator_set_id_proto__descriptor, FIELDS(1, 2)},
    };
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (known[i].type == type)
            return number < 64 && known[i].numbers >> number & 1;
    return true;
}

/* The content of an undecoded field, after its length. `data` is NULL if it is another field. */
static struct bytes payload(const ProtobufCMessageUnknownField *field, unsigned number)
{
    if (field->tag != number || field->wire_type != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
        return (struct bytes){0};
    size_t prefix = 1;
    while (field->data[prefix - 1] & 0x80)
        prefix++;
    return (struct bytes){field->data + prefix, field->len - prefix};
}

/* The member for a field, and in *count how many it lists. NULL if the schema lacks it. */
static const void *member(const ProtobufCMessage *message, unsigned number, size_t *count)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field(message->descriptor, number);
    if (field && count)
        memcpy(count, (const char *)message + field->quantifier_offset, sizeof *count);
    return field ? (const char *)message + field->offset : NULL;
}

static struct bytes bytes_of(const char *text)
{
    return (struct bytes){(const unsigned char *)text, strlen(text)};
}

static struct bytes text_field(const ProtobufCMessage *message, unsigned number)
{
    const char *const *decoded = member(message, number, NULL);
    struct bytes text = bytes_of(decoded ? *decoded : "");
    for (unsigned i = 0; i < message->n_unknown_fields; i++)
        if (payload(&message->unknown_fields[i], number).data)
            text = payload(&message->unknown_fields[i], number);
    return text;
}

struct bytes onnx_node_overload(const Onnx__NodeProto *node)
{
    return text_field(&node->base, NODE_OVERLOAD);
}

struct bytes onnx_function_overload(const Onnx__FunctionProto *function)
{
    return text_field(&function->base, FUNCTION_OVERLOAD);
}

struct bytes onnx_node_metadata(const Onnx__NodeProto *node, size_t i)
{
    size_t count = node->base.n_unknown_fields;
    Onnx__StringStringEntryProto **const *decoded = member(&node->base, NODE_METADATA, &count);
    if (i >= count)
        return (struct bytes){0};
    if (decoded)
        return bytes_of((*decoded)[i]->value);
    struct bytes entry = payload(&node->base.unknown_fields[i], NODE_METADATA);
    return entry.data ? entry : bytes_of("");
}

const Onnx__NodeProto *onnx_function_defaults(const struct source *source,
                                              const Onnx__FunctionProto *function)
{
    const ProtobufCMessage *message = &function->base;
    Onnx__NodeProto *node = arena_array(source->arena, 1, sizeof *node);
    Onnx__AttributeProto **list =
        arena_array(source->arena, message->n_unknown_fields, sizeof *list);
    if (!node || !list) {
        error_set(source->error, "out of memory");
        return NULL;
    }
    Onnx__AttributeProto **const *decoded = member(message, FUNCTION_DEFAULTS, &node->n_attribute);
    node->attribute = decoded ? *decoded : list;
    for (unsigned i = 0; !decoded && i < message->n_unknown_fields; i++) {
        struct bytes bytes = payload(&message->unknown_fields[i], FUNCTION_DEFAULTS);
        if (bytes.data && !(list[node->n_attribute++] =
                                onnx_unpack(source, &onnx__attribute_proto__descriptor, bytes)))
            return NULL;
    }
    return node;
}
