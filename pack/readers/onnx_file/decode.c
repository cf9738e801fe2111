/* protobuf-c recurses without limit and does not say why it failed, so the wire format is walked
 * once before it is unpacked. That also finds a file past a limit before it has cost memory. */
#include "pack/readers/onnx_file/decode.h"

#include <string.h>

#include "pack/readers/onnx_file/newer.h"

struct scan {
    const unsigned char *file;
    size_t n_messages, n_nodes;
    struct error *error;
};

static bool read_varint(const unsigned char **at, const unsigned char *end, uint64_t *value)
{
    *value = 0;
    for (int shift = 0; shift < 64 && *at < end; shift += 7) {
        unsigned char byte = *(*at)++;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

/* Moves to a field's payload and gives its length, which is 0 for a varint. */
static bool read_payload(const unsigned char **at, const unsigned char *end, uint64_t wire_type,
                         uint64_t *length)
{
    uint64_t ignored;
    *length = 0;
    switch (wire_type) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
        return read_varint(at, end, &ignored);
    case PROTOBUF_C_WIRE_TYPE_64BIT:
        *length = 8;
        break;
    case PROTOBUF_C_WIRE_TYPE_32BIT:
        *length = 4;
        break;
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
        if (!read_varint(at, end, length))
            return false;
        break;
    default:
        return false;
    }
    return *length <= (size_t)(end - *at);
}

static bool scan_message(struct scan *scan, const ProtobufCMessageDescriptor *type,
                         const unsigned char *at, const unsigned char *end, int depth)
{
    if (depth > ONNX_MAX_NESTING)
        return fail(scan->error, "byte %td: messages nest deeper than the limit of %d",
                    at - scan->file, ONNX_MAX_NESTING);
    if (++scan->n_messages > ONNX_MAX_MESSAGES)
        return fail(scan->error, "byte %td: more messages than the limit of %d", at - scan->file,
                    ONNX_MAX_MESSAGES);
    if (type == &onnx__node_proto__descriptor && ++scan->n_nodes > ONNX_MAX_NODES)
        return fail(scan->error, "byte %td: the model has more nodes than the limit of %d",
                    at - scan->file, ONNX_MAX_NODES);
    uint64_t seen = 0;
    while (at < end) {
        ptrdiff_t place = at - scan->file;
        uint64_t tag, length;
        if (!read_varint(&at, end, &tag) || tag > UINT32_MAX ||
            !read_payload(&at, end, tag & 7, &length))
            return fail(scan->error, "byte %td: a field of %s is cut short or damaged", place,
                        type->short_name);
        if (!onnx_knows_field(type, tag >> 3))
            return fail(scan->error,
                        "byte %td: field %u of %s is damaged, or is from a newer ONNX and may "
                        "change the answers",
                        place, (unsigned)(tag >> 3), type->short_name);
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(type, (unsigned)(tag >> 3));
        if (field && field->type == PROTOBUF_C_TYPE_MESSAGE) {
            /* Merging repeats takes quadratic time, and no exporter writes them. */
            uint64_t bit = UINT64_C(1) << (field - type->fields) % 64;
            if (field->label != PROTOBUF_C_LABEL_REPEATED && (seen & bit))
                return fail(scan->error, "byte %td: %s has a second '%s'", place, type->short_name,
                            field->name);
            seen |= bit;
            if (!scan_message(scan, field->descriptor, at, at + length, depth + 1))
                return false;
        }
        at += length;
    }
    return true;
}

/* The unpacker's temporary tables, 32 bytes for each number of a tree ensemble, have sizes that
 * are powers of two. Reusing them keeps the arena near the size of the result. */
struct block {
    size_t size;
    struct block *next_spare;
};

struct pool {
    struct arena *arena;
    struct block *spare[64];
    bool exhausted;
};

static struct block **spare_list(struct pool *pool, size_t size)
{
    return size && !(size & (size - 1)) ? &pool->spare[__builtin_ctzll(size)] : NULL;
}

static void *pool_allocate(void *context, size_t size)
{
    struct pool *pool = context;
    struct block **list = spare_list(pool, size);
    struct block *block = list ? *list : NULL;
    if (block)
        *list = block->next_spare;
    else
        block = arena_array(pool->arena, 1, sizeof *block + size);
    if (!block) {
        pool->exhausted = true;
        return NULL;
    }
    block->size = size;
    return block + 1;
}

static void pool_free(void *context, void *memory)
{
    struct block *block = (struct block *)memory - 1;
    struct block **list = spare_list(context, block->size);
    if (list) {
        block->next_spare = *list;
        *list = block;
    }
}

static void fill_absent_strings(ProtobufCMessage *message)
{
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        void *member = (char *)message + field->offset;
        const void *quantifier = (char *)message + field->quantifier_offset;
        bool repeated = field->label == PROTOBUF_C_LABEL_REPEATED;
        if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF &&
            *(const uint32_t *)quantifier != field->id)
            continue;
        if (field->type == PROTOBUF_C_TYPE_STRING && !repeated && !*(char **)member)
            *(const char **)member = "";
        if (field->type != PROTOBUF_C_TYPE_MESSAGE)
            continue;
        ProtobufCMessage **children =
            repeated ? *(ProtobufCMessage ***)member : (ProtobufCMessage **)member;
        size_t count = repeated ? *(const size_t *)quantifier : *children != NULL;
        for (size_t k = 0; k < count; k++)
            fill_absent_strings(children[k]);
    }
}

void *onnx_unpack(const struct source *source, const ProtobufCMessageDescriptor *type,
                  struct bytes bytes)
{
    struct scan scan = {.file = bytes.data, .error = source->error};
    if (!scan_message(&scan, type, bytes.data, bytes.data + bytes.size, 0))
        return NULL;
    struct pool pool = {.arena = source->arena};
    ProtobufCAllocator allocator = {pool_allocate, pool_free, &pool};
    ProtobufCMessage *message = protobuf_c_message_unpack(type, &allocator, bytes.size, bytes.data);
    if (pool.exhausted || !message) {
        error_set(source->error, "%s",
                  pool.exhausted ? "out of memory"
                                 : "not an ONNX model: a field has the wrong type");
        return NULL;
    }
    fill_absent_strings(message);
    return message;
}

const Onnx__ModelProto *onnx_decode(const struct source *source)
{
    const Onnx__ModelProto *model =
        onnx_unpack(source, &onnx__model_proto__descriptor, source->bytes);
    if (model && *model->producer_name) {
        metadata_set(source->metadata, "library", model->producer_name);
        if (*model->producer_version)
            metadata_set(source->metadata, "library_version", model->producer_version);
    }
    if (!model || model->graph)
        return model;
    error_set(source->error, "the ONNX model has no graph");
    return NULL;
}

bool onnx_same_domain(const char *a, const char *b)
{
    return strcmp(*a ? a : "ai.onnx", *b ? b : "ai.onnx") == 0;
}

int64_t onnx_opset(const Onnx__ModelProto *model, const char *domain)
{
    int64_t version = 0;
    for (size_t i = 0; i < model->n_opset_import; i++) {
        const Onnx__OperatorSetIdProto *import = model->opset_import[i];
        if (onnx_same_domain(import->domain, domain) && import->version > version)
            version = import->version;
    }
    return version;
}
