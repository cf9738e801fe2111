#include "pack/readers/stablehlo/literal.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pack/tensor/scalar.h"

/* Returns the text after the element, or NULL. Hexadecimal gives the bits, even of a float. */
static const char *read_element(const char *at, fm_dtype dtype, uint64_t *bits)
{
    bool truth = !strncmp(at, "true", 4), negative = *at == '-';
    if (dtype == FM_BOOL && (truth || !strncmp(at, "false", 5))) {
        *bits = truth;
        return at + (truth ? 4 : 5);
    }
    const char *digits = at + negative;
    char *after;
    if (!isdigit((unsigned char)*digits))
        return NULL;
    bool hexadecimal = digits[1] == 'x';
    if (fm_dtype_is_float(dtype) && (!hexadecimal || negative)) {
        double number = strtod(at, &after);
        if (hexadecimal || !isfinite(number))
            return NULL;
        *bits = scalar_from_double(dtype, number);
        return after;
    }
    uint64_t most = dtype == FM_BOOL ? 1 : UINT64_MAX >> (64 - 8 * fm_dtype_size(dtype));
    errno = 0;
    uint64_t size = strtoull(digits, &after, hexadecimal ? 16 : 10);
    *bits = (negative ? -size : size) & most;
    return errno || size > (negative ? most / 2 + 1 : most) ? NULL : after;
}

static bool decode_list(struct hlo_text text, fm_dtype dtype, struct arena *arena,
                        struct hlo_literal *literal, struct error *error)
{
    size_t size = fm_dtype_size(dtype), found = 0;
    literal->splat = text.length && *text.start != '[';
    size_t wanted = (literal->splat ? 1 : literal->count) << literal->is_complex;
    const char *between = literal->is_complex ? "()[], \t\r\n" : "[], \t\r\n";
    size_t room = wanted < text.length ? wanted : text.length;
    unsigned char *out = arena_array(arena, room, size);
    if (!(literal->contents = out))
        return fail_memory(error);
    const char *at = text.start, *end = at + text.length;
    for (; (at += strspn(at, between)) < end; found++) {
        uint64_t bits;
        const char *after = read_element(at, dtype, &bits);
        if (!after || (!strchr(between, *after) && *after != '>')) {
            struct hlo_text element = {at, strcspn(at, "[], \t\r\n>")};
            return fail(error, "`%.*s` is not a value of type %s", HLO_SHOWN(element),
                        dtype_name(dtype));
        }
        if (found < room)
            memcpy(out + found * size, &bits, size);
        at = after;
    }
    if (found != wanted)
        return fail(error, "the constant has %zu values, but its type needs %zu", found,
                    literal->count << literal->is_complex);
    return true;
}

static bool decode_bytes(const char *digits, unsigned char *out, size_t count)
{
    unsigned char invalid = 0;
    for (size_t i = 0; i < count; i++) {
        unsigned char nibbles[2];
        for (int half = 0; half < 2; half++) { /* without branches, so that it is vectorised */
            unsigned char c = (unsigned char)digits[2 * i + half];
            invalid |= ((unsigned char)(c - '0') > 9) & ((unsigned char)((c | 0x20) - 'a') > 5);
            nibbles[half] = (unsigned char)((c & 15) + 9 * (c >> 6));
        }
        out[i] = (unsigned char)(nibbles[0] << 4 | nibbles[1]);
    }
    return !invalid;
}

static bool decode_blob(struct hlo_text digits, fm_dtype dtype, struct arena *arena,
                        struct hlo_literal *literal, struct error *error)
{
    size_t size = fm_dtype_size(dtype) << literal->is_complex;
    size_t count = literal->count, n_bytes = digits.length / 2;
    bool whole = n_bytes == count * size;
    /* TensorFlow packs booleans into bits, lowest first. */
    bool packed = !whole && dtype == FM_BOOL && n_bytes == (count + 7) / 8;
    literal->splat = !whole && !packed;
    if (digits.length % 2 || (literal->splat && n_bytes != size))
        return fail(error, "the constant has %zu hexadecimal digits, but its type needs %zu",
                    digits.length, 2 * count * size);
    size_t length = packed ? count : n_bytes;
    unsigned char *out = arena_array(arena, length, 1);
    if (!(literal->contents = out))
        return fail_memory(error);
    if (!decode_bytes(digits.start, out, n_bytes))
        return fail(error, "the constant has a character that is not a hexadecimal digit");
    for (size_t i = length; dtype == FM_BOOL && i-- > 0;)
        out[i] = packed ? out[i / 8] >> i % 8 & 1 : out[i] != 0;
    return true;
}

static struct hlo_text trimmed(struct hlo_text text)
{
    while (text.length && isspace((unsigned char)*text.start))
        text = (struct hlo_text){text.start + 1, text.length - 1};
    while (text.length && isspace((unsigned char)text.start[text.length - 1]))
        text.length--;
    return text;
}

static bool decode_resource(const struct hlo_module *module, const struct hlo_attribute *attribute,
                            struct arena *arena, struct hlo_literal *literal, struct error *error)
{
    enum { ALIGNMENT_DIGITS = 8 }; /* a resource starts with its alignment */
    struct hlo_text name = trimmed(attribute->text);
    if (name.length > 1 && *name.start == '"')
        name = (struct hlo_text){name.start + 1, name.length - 2};
    const struct hlo_definition *resource = hlo_find(&module->resources, name);
    struct hlo_text digits = resource ? resource->text : hlo_text_of("");
    if (!hlo_strip(&digits, "0x") || digits.length < ALIGNMENT_DIGITS)
        return fail(error,
                    "the values of dense_resource<%.*s> are not in the file. Print the module "
                    "again without eliding large constants (large_elements_limit)",
                    HLO_SHOWN(name));
    digits = (struct hlo_text){digits.start + ALIGNMENT_DIGITS, digits.length - ALIGNMENT_DIGITS};
    return decode_blob(digits, attribute->type->dtype, arena, literal, error);
}

bool hlo_decode(const struct hlo_module *module, const struct hlo_attribute *attribute,
                struct arena *arena, struct hlo_literal *literal, struct error *error)
{
    const struct hlo_type *type = attribute->type;
    if (!type || type->kind != HLO_TENSOR)
        return fail(error, "expected dense<...> of a supported type");
    *literal = (struct hlo_literal){.count = 1, .is_complex = type->is_complex};
    for (size_t i = 0; i < type->count; i++)
        if (type->shape[i] < 0 ||
            __builtin_mul_overflow(literal->count, type->shape[i], &literal->count) ||
            literal->count > SIZE_MAX / 32)
            return fail(error, "a constant cannot have the type %.*s", HLO_SHOWN(type->text));
    if (attribute->kind == HLO_RESOURCE)
        return decode_resource(module, attribute, arena, literal, error);
    struct hlo_text text = trimmed(attribute->text);
    if (!hlo_strip(&text, "\"0x"))
        return decode_list(text, type->dtype, arena, literal, error);
    text.length -= text.length > 0; /* the closing quote */
    return decode_blob(text, type->dtype, arena, literal, error);
}
