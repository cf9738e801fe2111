/* Turns the tensors of a file into constants, decoding each once. */
#include <inttypes.h>

#include "pack/readers/onnx/compose.h"
#include "pack/readers/onnx/lower.h"

void onnx_adopt_error(struct onnx_reader *reader)
{
    struct error cause = *reader->source->error;
    tensor_fail(reader->b, "%s", cause.message);
}

const void *onnx_recall(const struct onnx_reader *reader, const void *message)
{
    return onnx_table_get(&reader->decoded, &message, sizeof message);
}

void onnx_remember(struct onnx_reader *reader, const void *message, const void *decoded)
{
    struct arena *arena = reader->source->arena;
    const void *key = arena_copy(arena, &message, 1, sizeof message);
    if (!key || !onnx_table_put(&reader->decoded, arena, key, sizeof message, decoded))
        tensor_fail(reader->b, "out of memory");
}

struct operand onnx_strings(struct onnx_reader *reader, size_t count,
                            const ProtobufCBinaryData *texts)
{
    struct labels *labels = onnx_allocate(reader, 1, sizeof *labels);
    const char **text = onnx_allocate(reader, count, sizeof *text);
    for (size_t i = 0; i < count && tensor_ok(reader->b); i++) {
        text[i] = texts[i].len ? arena_string(reader->source->arena, (const char *)texts[i].data,
                                              texts[i].len)
                               : "";
        if (!text[i])
            tensor_fail(reader->b, "out of memory");
    }
    if (labels)
        *labels = (struct labels){.count = count, .text = text, .kind = FM_LABEL_TEXT};
    return (struct operand){.tensor = positions(reader->b, (int64_t)count), .labels = labels};
}

static const void *contents_of(struct onnx_reader *reader, const Onnx__TensorProto *tensor)
{
    struct bytes bytes = {.data = onnx_recall(reader, tensor)};
    if (bytes.data || !tensor_ok(reader->b))
        return bytes.data;
    if (!onnx_tensor_bytes(reader->source, tensor, &bytes)) {
        onnx_adopt_error(reader);
        return NULL;
    }
    for (size_t i = 0; onnx_dtype(tensor->data_type) == FM_BOOL && i < bytes.size; i++)
        if (bytes.data[i] > 1)
            tensor_fail(reader->b, "tensor '%s': a boolean is neither 0 nor 1", tensor->name);
    onnx_remember(reader, tensor, bytes.data);
    return bytes.data;
}

struct operand onnx_constant(struct onnx_reader *reader, const Onnx__TensorProto *tensor)
{
    struct type type = {onnx_dtype(tensor->data_type), dims_from(tensor->n_dims, tensor->dims)};
    if (tensor->data_type != ONNX__TENSOR_PROTO__DATA_TYPE__STRING)
        return (struct operand){.tensor =
                                    tensor_constant(reader->b, type, contents_of(reader, tensor))};
    struct operand strings = onnx_strings(reader, tensor->n_string_data, tensor->string_data);
    strings.tensor = tensor_reshape(reader->b, strings.tensor, type.shape);
    return strings;
}

/* Indices are either positions in the flattened tensor or rows of coordinates. */
struct operand onnx_sparse_constant(struct onnx_reader *reader,
                                    const Onnx__SparseTensorProto *proto)
{
    struct builder *b = reader->b;
    if (!proto->values || !proto->indices || !onnx_dtype(proto->values->data_type))
        return (struct operand){.tensor =
                                    tensor_fail(b, "a sparse tensor lacks numbers or indices")};
    struct value *values = onnx_constant(reader, proto->values).tensor;
    struct value *indices = onnx_constant(reader, proto->indices).tensor;
    struct value *whole = filled(b, like(b, values, 0), dims_from(proto->n_dims, proto->dims));
    struct value *target =
        rank_of(indices) == 1 ? tensor_reshape(b, whole, DIMS(type_elements(whole->type))) : whole;
    struct dims axes = dims_range(0, rank_of(target));
    struct indexing indexing = {.collapsed_dims = axes, .index_map = axes, .index_vector_dim = 1};
    tensor_scatter(b, 1, &target, indices, &values, &indexing,
                   tensor_binary_region(b, OP_ADD, values->type.dtype), &target);
    return (struct operand){.tensor = tensor_reshape(b, target, whole->type.shape)};
}

void onnx_note_classes(struct call *c, struct ints numbers)
{
    struct onnx_reader *reader = c->reader;
    const char **text = onnx_allocate(reader, numbers.count, sizeof *text);
    for (size_t i = 0; i < numbers.count && tensor_ok(c->b); i++)
        if (!(text[i] = arena_format(reader->source->arena, "%" PRId64, numbers.at[i])))
            refuse(c, "out of memory");
    reader->classes =
        (struct labels){.count = numbers.count, .text = text, .kind = FM_LABEL_INTEGER};
}

struct operand onnx_classes(struct call *c, const char *ints_name)
{
    struct onnx_reader *reader = c->reader;
    const Onnx__AttributeProto *names = onnx_attribute(c->node, "classlabels_strings");
    if (names && names->n_strings) {
        struct operand strings = onnx_strings(reader, names->n_strings, names->strings);
        if (tensor_ok(c->b))
            reader->classes = *strings.labels;
        return strings;
    }
    struct ints numbers = ints_argument(c, 1, ints_name);
    if (!numbers.count)
        return (struct operand){.tensor = tensor_fail(c->b, "it has no class labels")};
    onnx_note_classes(c, numbers);
    return (struct operand){.tensor = vector_attribute(c, ints_name)};
}
