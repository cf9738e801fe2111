/* ONNX files, from their bytes to the tensor IR. */
#include <stdlib.h>
#include <string.h>

#include "pack/readers/onnx/reader.h"
#include "pack/readers/onnx_file/decode.h"
#include "tests/support/random.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

/* Changing bytes mostly breaks the encoding, so half the mutations change one field instead. */
struct choice {
    struct random random;
    size_t n_fields, n_strings;
    ProtobufCMessage *message;
    const ProtobufCFieldDescriptor *field;
    char *string; /* any one of the file's */
};

static size_t *count_of(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
    return field->label == PROTOBUF_C_LABEL_REPEATED
               ? (size_t *)((char *)message + field->quantifier_offset)
               : NULL;
}

static void *items_of(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
    void *member = (char *)message + field->offset;
    return count_of(message, field) ? *(void **)member : member;
}

static bool is_present(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
    const uint32_t *quantifier = (const uint32_t *)((char *)message + field->quantifier_offset);
    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
        return *quantifier == field->id;
    if (field->quantifier_offset)
        return *quantifier;
    return field->type == PROTOBUF_C_TYPE_STRING ? **(char **)items_of(message, field)
                                                 : *(void **)items_of(message, field) != NULL;
}

static void choose_field(struct choice *choice, ProtobufCMessage *message)
{
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        if (!is_present(message, field))
            continue;
        size_t count = count_of(message, field) ? *count_of(message, field) : 1;
        if (!random_below(&choice->random, ++choice->n_fields))
            choice->message = message, choice->field = field;
        if (field->type == PROTOBUF_C_TYPE_STRING &&
            !random_below(&choice->random, ++choice->n_strings))
            choice->string = *(char **)items_of(message, field);
        for (size_t k = 0; field->type == PROTOBUF_C_TYPE_MESSAGE && k < count; k++)
            choose_field(choice, ((ProtobufCMessage **)items_of(message, field))[k]);
    }
}

static void change_field(struct choice *choice)
{
    static const int64_t numbers[] = {0,
                                      0,
                                      1,
                                      1,
                                      2,
                                      3,
                                      4,
                                      7,
                                      9,
                                      10,
                                      12,
                                      13,
                                      -1,
                                      -2,
                                      -5,
                                      65536,
                                      INT32_MAX,
                                      -INT32_MAX,
                                      INT64_C(1) << 40,
                                      INT64_MAX,
                                      INT64_MIN};
    struct random *random = &choice->random;
    int64_t number = numbers[random_below(random, sizeof numbers / sizeof *numbers)];
    size_t *count = count_of(choice->message, choice->field),
           at = count ? random_below(random, *count) : 0;
    void *items = items_of(choice->message, choice->field);
    ProtobufCType type = choice->field->type;
    ProtobufCBinaryData *bytes =
        type == PROTOBUF_C_TYPE_BYTES ? (ProtobufCBinaryData *)items + at : NULL;
    if (count && (type == PROTOBUF_C_TYPE_MESSAGE || !random_below(random, 4)))
        --*count;
    else if (type == PROTOBUF_C_TYPE_INT64)
        ((int64_t *)items)[at] = number;
    else if (type == PROTOBUF_C_TYPE_INT32)
        ((int32_t *)items)[at] = (int32_t)number;
    else if (type == PROTOBUF_C_TYPE_FLOAT)
        ((float *)items)[at] = random_awkward_float(random);
    else if (type == PROTOBUF_C_TYPE_STRING)
        ((char **)items)[at] = random_below(random, 4) ? choice->string : "";
    else if (bytes && bytes->len >= sizeof number)
        memcpy(bytes->data + random_below(random, bytes->len / sizeof number) * sizeof number,
               &number, sizeof number);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    struct arena arena = {0};
    struct error error;
    struct source source = {.bytes = {data, size}, .arena = &arena, .error = &error};
    Onnx__ModelProto *model = seed % 2 ? (Onnx__ModelProto *)onnx_decode(&source) : NULL;
    struct choice choice = {.random = {seed}};
    if (model) {
        choose_field(&choice, &model->base);
        change_field(&choice);
    }
    bool fits = model && onnx__model_proto__get_packed_size(model) <= max_size;
    size = fits ? onnx__model_proto__pack(model, data) : LLVMFuzzerMutate(data, size, max_size);
    arena_release(&arena);
    return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    struct error error = {0};
    /* No such folder exists, so no external data is read. */
    struct source source = {
        .path = "/nonexistent/model.onnx", .bytes = {data, size}, .arena = &arena, .error = &error};
    struct tensor_model model;
    struct builder *builder = tensor_builder(&arena, &error);
    bool read = read_onnx(&source, &model) && model.build(builder, 7, model.context);
    if (!read && !error.message[0])
        abort();
    arena_release(&arena);
    return 0;
}
