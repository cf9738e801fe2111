/* Universal Binary JSON, draft 12, as far as JSON can hold it. Numbers are big-endian. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "pack/readers/common/document.h"
#include "pack/readers/common/limits.h"

struct decoder {
    const unsigned char *start, *at, *end;
    struct error *error;
    int depth;
    bool skims; /* a tree is being passed over, so its typed arrays need not be built */
};

/* What follows the opening bracket of an array or object. */
struct container {
    int type;      /* of every element; 0 if each has its own marker */
    int64_t count; /* -1 if a closing bracket ends it */
};

static bool decode(struct decoder *d, int marker, bool lists_trees, json_object **value);

static bool fail_at(const struct decoder *d, const char *cause)
{
    return fail(d->error, "byte %td: invalid UBJSON: %s", d->at - d->start, cause);
}

static bool need(const struct decoder *d, uint64_t count, size_t size)
{
    return count <= (size_t)(d->end - d->at) / size ||
           fail(d->error, "the UBJSON ends early: the file is truncated");
}

static bool take_if(struct decoder *d, int marker)
{
    bool found = d->at < d->end && *d->at == marker;
    d->at += found;
    return found;
}

static bool take_marker(struct decoder *d, int *marker)
{
    if (!need(d, 1, 1))
        return false;
    *marker = *d->at++;
    return true;
}

static size_t number_size(int marker)
{
    static const unsigned char sizes[UCHAR_MAX + 1] = {
        ['i'] = 1, ['U'] = 1, ['I'] = 2, ['l'] = 4, ['L'] = 8, ['d'] = 4, ['D'] = 8};
    return sizes[marker];
}

/* The bits of a number, with an integer's sign extended. */
static bool take_number(struct decoder *d, int marker, uint64_t *bits)
{
    if (!need(d, number_size(marker), 1))
        return false;
    *bits = marker != 'U' && *d->at > SCHAR_MAX ? UINT64_MAX : 0;
    for (size_t i = 0; i < number_size(marker); i++)
        *bits = *bits << CHAR_BIT | *d->at++;
    return true;
}

/* Whatever is counted takes a byte or more, so a length cannot exceed the rest of the file. */
static bool take_length(struct decoder *d, int64_t *length)
{
    int marker;
    uint64_t bits;
    if (!take_marker(d, &marker))
        return false;
    if (!number_size(marker) || marker == 'd' || marker == 'D')
        return fail_at(d, "expected a length");
    if (!take_number(d, marker, &bits) || !need(d, bits, 1))
        return false;
    *length = (int64_t)bits;
    return bits < INT_MAX || fail_at(d, "a length is over the limit of 2^31");
}

static json_object *new_number(int marker, uint64_t bits)
{
    union {
        uint32_t bits;
        float value;
    } narrow = {(uint32_t)bits};
    union {
        uint64_t bits;
        double value;
    } wide = {bits};
    if (marker == 'd' || marker == 'D')
        return json_object_new_double(marker == 'd' ? narrow.value : wide.value);
    return json_object_new_int64((int64_t)bits);
}

static bool open_container(struct decoder *d, struct container *container)
{
    *container = (struct container){.count = -1};
    if (take_if(d, '$')) {
        if (!take_marker(d, &container->type) || !need(d, 1, 1))
            return false;
        if (!number_size(container->type) || *d->at != '#')
            return fail_at(d, "a typed container must be a counted one of numbers");
    }
    return !take_if(d, '#') || take_length(d, &container->count);
}

static bool has_more(struct decoder *d, struct container *container, int closing)
{
    return container->count < 0 ? !take_if(d, closing) : container->count-- > 0;
}

static bool decode_element(struct decoder *d, const struct container *container, bool lists_trees,
                           json_object **value)
{
    int marker = container->type;
    return (marker || take_marker(d, &marker)) && decode(d, marker, lists_trees, value);
}

static bool decode_tree_offset(struct decoder *d, json_object **offset)
{
    if (!need(d, 1, 1))
        return false;
    if (!take_if(d, '{'))
        return fail_at(d, "a tree must be an object");
    ptrdiff_t start = d->at - 1 - d->start;
    bool skimmed = d->skims;
    json_object *tree = NULL;
    d->skims = true;
    bool ok = decode(d, '{', false, &tree);
    d->skims = skimmed;
    json_object_put(tree);
    return ok && ((*offset = json_object_new_int64(start)) || fail_memory(d->error));
}

static bool fill_array(struct decoder *d, bool lists_trees, json_object *array)
{
    struct container container;
    if (!open_container(d, &container))
        return false;
    if (container.type && d->skims) {
        if (!need(d, (uint64_t)container.count, number_size(container.type)))
            return false;
        d->at += (size_t)container.count * number_size(container.type);
        return true;
    }
    for (int64_t count = 1; has_more(d, &container, ']'); count++) {
        if (lists_trees && !forest_within_limits(count, 0, d->error))
            return false;
        json_object *element = NULL;
        bool ok = lists_trees ? decode_tree_offset(d, &element)
                              : decode_element(d, &container, false, &element);
        if (!ok || json_object_array_add(array, element) != 0) {
            json_object_put(element);
            return ok && fail_memory(d->error);
        }
    }
    return true;
}

static bool fill_object(struct decoder *d, json_object *object)
{
    struct container container;
    if (!open_container(d, &container))
        return false;
    while (has_more(d, &container, '}')) {
        int64_t length;
        if (!take_length(d, &length))
            return false;
        char *key = strndup((const char *)d->at, (size_t)length);
        json_object *value = NULL;
        d->at += length;
        bool ok = key ? decode_element(d, &container, is_tree_list_key(key, strlen(key)), &value)
                      : fail_memory(d->error);
        ok = ok && (json_object_object_add(object, key, value) == 0 || fail_memory(d->error));
        free(key);
        if (!ok) {
            json_object_put(value);
            return false;
        }
    }
    return true;
}

static bool decode_container(struct decoder *d, int marker, bool lists_trees, json_object **value)
{
    if (++d->depth > DOCUMENT_MAX_NESTING)
        return fail(d->error, "the UBJSON is nested over %d deep, the limit", DOCUMENT_MAX_NESTING);
    if (!(*value = marker == '[' ? json_object_new_array() : json_object_new_object()))
        return fail_memory(d->error);
    bool ok = marker == '[' ? fill_array(d, lists_trees, *value) : fill_object(d, *value);
    d->depth--;
    return ok;
}

/* The caller releases *value, even after an error. */
static bool decode(struct decoder *d, int marker, bool lists_trees, json_object **value)
{
    uint64_t bits;
    int64_t length = 1;
    if (marker == 'Z')
        return true;
    if (marker == '[' || marker == '{')
        return decode_container(d, marker, lists_trees, value);
    if (marker == 'T' || marker == 'F') {
        *value = json_object_new_boolean(marker == 'T');
    } else if (marker == 'S' || marker == 'C') {
        if (!(marker == 'S' ? take_length(d, &length) : need(d, 1, 1)))
            return false;
        *value = json_object_new_string_len((const char *)d->at, (int)length);
        d->at += length;
    } else if (number_size(marker)) {
        if (!take_number(d, marker, &bits))
            return false;
        *value = new_number(marker, bits);
    } else {
        return fail_at(d, "unknown type marker");
    }
    return *value || fail_memory(d->error);
}

static json_object *parse_object(const struct source *source, size_t offset)
{
    const unsigned char *start = source->bytes.data;
    struct decoder d = {start, start + offset, start + source->bytes.size, source->error, 0, false};
    json_object *object = NULL;
    bool ok =
        take_if(&d, '{') ? decode(&d, '{', false, &object) : fail_at(&d, "expected an object");
    if (ok && offset == 0 && d.at != d.end)
        ok = fail_at(&d, "bytes after the end of the model");
    if (!ok)
        json_object_put(object);
    return ok ? object : NULL;
}

bool parse_ubjson_document(const struct source *source, struct document *document)
{
    *document = (struct document){source, parse_object(source, 0), parse_object};
    return document->root != NULL;
}
