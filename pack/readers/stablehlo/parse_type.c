/* Types. One that we cannot compute with is still read, and refused where an op needs it. */
#include <ctype.h>

#include "pack/readers/stablehlo/parser.h"

static const struct {
    const char *name;
    fm_dtype dtype;
} element_types[] = {
    {"f32", FM_F32},  {"i32", FM_I32}, {"i1", FM_BOOL},   {"f64", FM_F64},   {"i64", FM_I64},
    {"ui32", FM_U32}, {"i8", FM_I8},   {"i16", FM_I16},   {"ui8", FM_U8},    {"ui16", FM_U16},
    {"ui64", FM_U64}, {"f16", FM_F16}, {"bf16", FM_BF16}, {"index", FM_I64},
};

static bool parse_shape(struct hlo_parser *parser, struct hlo_type *type)
{
    int64_t shape[HLO_MAX_NESTING];
    for (char c; (c = hlo_peek(parser)) == '?' || isdigit((unsigned char)c); type->count++) {
        if (type->count == HLO_MAX_NESTING)
            return fail(parser->error, "a tensor has more than %d axes", HLO_MAX_NESTING);
        shape[type->count] = HLO_DYNAMIC;
        if (!hlo_accept(parser, "?") && !hlo_scan_integer(parser, &shape[type->count]))
            return false;
        if (!hlo_expect(parser, "x"))
            return false;
    }
    type->shape = arena_copy(parser->arena, shape, type->count, sizeof *shape);
    return type->shape || fail_memory(parser->error);
}

static bool parse_tensor(struct hlo_parser *parser, struct hlo_type *type)
{
    struct hlo_parser start = *parser;
    if (!hlo_expect(parser, "<") || !parse_shape(parser, type))
        return false;
    struct hlo_text element = hlo_scan_word(parser);
    type->is_complex = hlo_is(element, "complex") && hlo_accept(parser, "<");
    if (type->is_complex)
        element = hlo_scan_word(parser);
    for (size_t i = 0; i < sizeof element_types / sizeof *element_types; i++) {
        if (hlo_is(element, element_types[i].name)) {
            type->kind = HLO_TENSOR;
            type->dtype = element_types[i].dtype;
            break;
        }
    }
    bool has_parts = type->dtype == FM_F32 || type->dtype == FM_F64;
    if ((!type->is_complex || (has_parts && hlo_accept(parser, ">"))) && hlo_accept(parser, ">"))
        return true;
    /* Bounds, or an element type with parameters. */
    *parser = start;
    type->is_complex = false;
    type->kind = HLO_UNSUPPORTED_TYPE;
    return hlo_skip_brackets(parser, NULL);
}

static bool parse_enclosed_types(struct hlo_parser *parser, const char *close,
                                 struct hlo_types *types)
{
    *types = (struct hlo_types){0};
    return hlo_accept(parser, close) ||
           (hlo_parse_types(parser, types) && hlo_expect(parser, close));
}

static bool parse_tuple(struct hlo_parser *parser, struct hlo_type *type)
{
    struct hlo_types elements;
    if (!hlo_descend(parser) || !hlo_expect(parser, "<") ||
        !parse_enclosed_types(parser, ">", &elements))
        return false;
    parser->depth--;
    type->kind = HLO_TUPLE;
    type->count = elements.count;
    type->elements = elements.items;
    return true;
}

bool hlo_parse_type(struct hlo_parser *parser, struct hlo_type *type)
{
    hlo_peek(parser);
    *type = (struct hlo_type){.kind = HLO_UNSUPPORTED_TYPE, .text.start = parser->at};
    hlo_accept(parser, "!");
    struct hlo_text word = hlo_scan_word(parser);
    bool ok = true;
    if (hlo_is(word, "tensor"))
        ok = parse_tensor(parser, type);
    else if (hlo_is(word, "tuple"))
        ok = parse_tuple(parser, type);
    else if (hlo_is(word, "stablehlo.token"))
        type->kind = HLO_TOKEN;
    else if (!word.length)
        ok = hlo_expected(parser, "a type");
    else if (*parser->at == '<')
        ok = hlo_skip_brackets(parser, NULL);
    type->text.length = (size_t)(parser->at - type->text.start);
    return ok;
}

bool hlo_parse_types(struct hlo_parser *parser, struct hlo_types *types)
{
    /* Most lists have one type, and get no more room than that. */
    size_t capacity = 1;
    *types = (struct hlo_types){0, arena_array(parser->arena, 1, sizeof *types->items)};
    do {
        if (types->items)
            types->items = arena_grow(parser->arena, types->items, types->count, &capacity,
                                      sizeof *types->items);
        if (!types->items)
            return fail_memory(parser->error);
        if (!hlo_parse_type(parser, &types->items[types->count++]))
            return false;
    } while (hlo_accept(parser, ","));
    return true;
}

bool hlo_parse_result_types(struct hlo_parser *parser, struct hlo_types *types)
{
    if (hlo_accept(parser, "("))
        return parse_enclosed_types(parser, ")", types);
    *types = (struct hlo_types){1, arena_array(parser->arena, 1, sizeof *types->items)};
    return types->items ? hlo_parse_type(parser, types->items) : fail_memory(parser->error);
}
