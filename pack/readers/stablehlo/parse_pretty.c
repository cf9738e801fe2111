/* Ops in their pretty form. Nearly all are a loose list of operands and `key = value` before a
 * colon, so one loop reads them, and also those that we refuse later, by name. */
#include <ctype.h>

#include "pack/readers/stablehlo/parser.h"

/* The generic form's name for what the pretty form calls `key`. "" stands for a bare word. */
static const struct {
    const char *op, *key, *name;
} generic_names[] = {
    {"stablehlo.broadcast_in_dim", "dims", "broadcast_dimensions"},
    {"stablehlo.dynamic_broadcast_in_dim", "dims", "broadcast_dimensions"},
    {"stablehlo.broadcast", "sizes", "broadcast_sizes"},
    {"stablehlo.transpose", "dims", "permutation"},
    {"stablehlo.reverse", "dims", "dimensions"},
    {"stablehlo.iota", "dim", "iota_dimension"},
    {"stablehlo.dynamic_iota", "dim", "iota_dimension"},
    {"stablehlo.concatenate", "dim", "dimension"},
    {"stablehlo.get_dimension_size", "dim", "dimension"},
    {"stablehlo.set_dimension_size", "dim", "dimension"},
    {"stablehlo.fft", "type", "fft_type"},
    {"stablehlo.fft", "length", "fft_length"},
    {"stablehlo.dynamic_slice", "sizes", "slice_sizes"},
    {"stablehlo.pad", "low", "edge_padding_low"},
    {"stablehlo.pad", "high", "edge_padding_high"},
    {"stablehlo.pad", "interior", "interior_padding"},
    {"stablehlo.convolution", "stride", "window_strides"},
    {"stablehlo.convolution", "pad", "padding"},
    {"stablehlo.convolution", "lhs_dilate", "lhs_dilation"},
    {"stablehlo.convolution", "rhs_dilate", "rhs_dilation"},
    {"stablehlo.convolution", "reverse", "window_reversal"},
    {"stablehlo.rng_bit_generator", "algorithm", "rng_algorithm"},
    {"stablehlo.custom_call", "", "call_target_name"},
    {"stablehlo.composite", "", "name"},
    {"stablehlo.compare", "", "comparison_direction"},
    {"stablehlo.constant", "", "value"},
    {"chlo.constant", "", "value"},
    {"func.call", "", "callee"},
};

static struct hlo_text generic_name(const struct hlo_op *op, struct hlo_text key)
{
    if (!key.length && hlo_field(&op->attributes, "comparison_direction"))
        return hlo_text_of("compare_type");
    for (size_t i = 0; i < sizeof generic_names / sizeof *generic_names; i++)
        if (hlo_is(key, generic_names[i].key) && hlo_is(op->name, generic_names[i].op))
            return hlo_text_of(generic_names[i].name);
    return key;
}

static bool parse_named(struct hlo_parser *parser, struct hlo_op *op, struct hlo_text name)
{
    struct hlo_attribute *attribute = hlo_append(parser, &op->attributes, name, HLO_OPAQUE);
    return attribute && hlo_parse_bare_attribute(parser, attribute);
}

static bool parse_dot_pair(struct hlo_parser *parser, struct hlo_op *op, const char *lhs,
                           const char *rhs)
{
    return parse_named(parser, op, hlo_text_of(lhs)) && hlo_expect(parser, "x") &&
           parse_named(parser, op, hlo_text_of(rhs));
}

static bool parse_window(struct hlo_parser *parser, struct hlo_op *op)
{
    struct hlo_attribute *window = hlo_append(parser, &op->attributes, hlo_text_of(""), HLO_DICT);
    if (!window || !hlo_parse_dict(parser, window))
        return false;
    window->kind = HLO_FIELDS;
    for (struct hlo_attribute *item = window->first; item; item = item->next)
        item->name = generic_name(op, item->name);
    return true;
}

/* e5m10 */
static bool parse_float_format(struct hlo_parser *parser, struct hlo_op *op)
{
    int64_t exponent, mantissa;
    return hlo_expect(parser, "e") && hlo_scan_integer(parser, &exponent) &&
           hlo_expect(parser, "m") && hlo_scan_integer(parser, &mantissa) &&
           hlo_append_integer(parser, &op->attributes, "exponent_bits", exponent) &&
           hlo_append_integer(parser, &op->attributes, "mantissa_bits", mantissa);
}

static bool parse_keyed(struct hlo_parser *parser, struct hlo_op *op, struct hlo_text key)
{
    if (hlo_is(key, "batching_dims"))
        return parse_dot_pair(parser, op, "lhs_batching_dimensions", "rhs_batching_dimensions");
    if (hlo_is(key, "contracting_dims"))
        return parse_dot_pair(parser, op, "lhs_contracting_dimensions",
                              "rhs_contracting_dimensions");
    if (hlo_is(key, "dim_numbers"))
        return hlo_parse_convolution_layout(parser, &op->attributes);
    if (hlo_is(key, "window"))
        return parse_window(parser, op);
    if (hlo_is(key, "format"))
        return parse_float_format(parser, op);
    return parse_named(parser, op, generic_name(op, key));
}

/* [0:4, 1:8:2] */
static bool parse_slice_ranges(struct hlo_parser *parser, struct hlo_op *op)
{
    static const char *const names[] = {"start_indices", "limit_indices", "strides"};
    struct hlo_attribute *lists[3];
    for (int i = 0; i < 3; i++)
        if (!(lists[i] = hlo_append(parser, &op->attributes, hlo_text_of(names[i]), HLO_LIST)))
            return false;
    if (hlo_accept(parser, "]"))
        return true;
    do {
        int64_t range[3] = {0, 0, 1};
        if (!hlo_scan_integer(parser, &range[0]) || !hlo_expect(parser, ":") ||
            !hlo_scan_integer(parser, &range[1]) ||
            (hlo_accept(parser, ":") && !hlo_scan_integer(parser, &range[2])))
            return false;
        for (int i = 0; i < 3; i++)
            if (!hlo_append_integer(parser, lists[i], "", range[i]))
                return false;
    } while (hlo_accept(parser, ","));
    return hlo_expect(parser, "]");
}

static bool parse_item(struct hlo_parser *parser, struct hlo_draft *draft)
{
    struct hlo_op *op = draft->op;
    char first = hlo_peek(parser);
    int64_t index;
    if (hlo_accept(parser, ",") || hlo_accept(parser, "(") || hlo_accept(parser, ")"))
        return true;
    if (first == '%')
        return hlo_parse_operand(parser, draft);
    if (first == '{')
        return hlo_parse_dict(parser, &op->attributes);
    if (hlo_is(op->name, "stablehlo.slice") && hlo_accept(parser, "["))
        return parse_slice_ranges(parser, op);
    if (hlo_is(op->name, "stablehlo.get_tuple_element") && hlo_accept(parser, "["))
        return hlo_scan_integer(parser, &index) && hlo_expect(parser, "]") &&
               hlo_append_integer(parser, &op->attributes, "index", index);
    if (isalpha((unsigned char)first)) {
        struct hlo_parser before = *parser;
        struct hlo_text key = hlo_scan_word(parser);
        if (hlo_accept(parser, "="))
            return parse_keyed(parser, op, key);
        *parser = before;
    }
    return parse_named(parser, op, generic_name(op, hlo_text_of("")));
}

/* (T, U) -> V, or T, U -> V, or a bare list that ends in the results' types. */
static bool parse_signature(struct hlo_parser *parser, struct hlo_draft *draft)
{
    struct hlo_types *results = &draft->op->results;
    if (hlo_peek(parser) == '(')
        return hlo_skip_brackets(parser, NULL) && hlo_expect(parser, "->") &&
               hlo_parse_result_types(parser, results);
    if (!hlo_parse_types(parser, results))
        return false;
    if (hlo_accept(parser, "->"))
        return hlo_parse_result_types(parser, results);
    if (results->count > draft->n_results) {
        results->items += results->count - draft->n_results;
        results->count = draft->n_results;
    }
    return true;
}

static bool parse_loose(struct hlo_parser *parser, struct hlo_draft *draft)
{
    enum { MOST_ATTRIBUTES = 1000 };
    struct hlo_op *op = draft->op;
    while (!hlo_accept(parser, ":")) {
        if (!parse_item(parser, draft))
            return false;
        if (op->attributes.count > MOST_ATTRIBUTES)
            return fail(parser->error, "more than %d attributes", MOST_ATTRIBUTES);
        const struct hlo_attribute *last = op->attributes.last;
        if (last && last->type && hlo_is(last->name, "value")) { /* a constant's type is its own */
            op->results.count = 1;
            op->results.items = arena_copy(parser->arena, last->type, 1, sizeof *last->type);
            return op->results.items || fail_memory(parser->error);
        }
    }
    return parse_signature(parser, draft);
}

static bool parse_keyword_dict(struct hlo_parser *parser, struct hlo_op *op)
{
    return !hlo_accept_word(parser, "attributes") || hlo_parse_dict(parser, &op->attributes);
}

static bool parse_module(struct hlo_parser *parser, struct hlo_draft *draft)
{
    return (hlo_peek(parser) != '@' || parse_named(parser, draft->op, hlo_text_of("sym_name"))) &&
           parse_keyword_dict(parser, draft->op) && hlo_parse_region(parser, draft, NULL);
}

/* Only the attributes are kept: the body's return says what the types are. */
static bool parse_function_results(struct hlo_parser *parser, struct hlo_op *op)
{
    struct hlo_type type;
    if (!hlo_accept(parser, "("))
        return hlo_parse_type(parser, &type);
    struct hlo_attribute *dicts =
        hlo_append(parser, &op->attributes, hlo_text_of("res_attrs"), HLO_LIST);
    if (!dicts || hlo_accept(parser, ")"))
        return dicts;
    do {
        struct hlo_attribute *dict = hlo_append(parser, dicts, hlo_text_of(""), HLO_DICT);
        if (!dict || !hlo_parse_type(parser, &type) ||
            (hlo_peek(parser) == '{' && !hlo_parse_dict(parser, dict)))
            return false;
    } while (hlo_accept(parser, ","));
    return hlo_expect(parser, ")");
}

static bool parse_function(struct hlo_parser *parser, struct hlo_draft *draft)
{
    struct hlo_op *op = draft->op;
    struct hlo_parameters parameters = {0};
    hlo_scan_word(parser); /* public or private */
    struct hlo_attribute *dicts =
        hlo_append(parser, &op->attributes, hlo_text_of("arg_attrs"), HLO_LIST);
    return dicts && parse_named(parser, op, hlo_text_of("sym_name")) &&
           hlo_parse_parameters(parser, &parameters, dicts) &&
           (!hlo_accept(parser, "->") || parse_function_results(parser, op)) &&
           parse_keyword_dict(parser, op) && hlo_parse_region(parser, draft, &parameters);
}

static bool parse_return(struct hlo_parser *parser, struct hlo_draft *draft)
{
    return hlo_peek(parser) != '%' || parse_loose(parser, draft);
}

/* @mesh = <["x"=2]> {attributes} */
static bool parse_mesh(struct hlo_parser *parser, struct hlo_draft *draft)
{
    return parse_named(parser, draft->op, hlo_text_of("sym_name")) && hlo_expect(parser, "=") &&
           hlo_skip_brackets(parser, NULL) &&
           (hlo_peek(parser) != '{' || hlo_skip_brackets(parser, NULL));
}

/* (%argument = %initial, ...) : types cond {...} do {...} */
static bool parse_while(struct hlo_parser *parser, struct hlo_draft *draft)
{
    struct hlo_op *op = draft->op;
    struct hlo_parameters parameters = {0};
    if (!hlo_expect(parser, "("))
        return false;
    while (!hlo_accept(parser, ")")) {
        struct hlo_parameter *parameter = hlo_add_parameter(parser, &parameters);
        if (!parameter || !hlo_scan_value_name(parser, &parameter->name) ||
            !hlo_expect(parser, "=") || !hlo_parse_operand(parser, draft))
            return false;
        hlo_accept(parser, ",");
    }
    if (parameters.count && !(hlo_expect(parser, ":") && hlo_parse_types(parser, &op->results)))
        return false;
    if (op->results.count != parameters.count)
        return fail(parser->error, "%zu values have %zu types", parameters.count,
                    op->results.count);
    for (size_t i = 0; i < parameters.count; i++)
        parameters.items[i].type = op->results.items[i];
    return parse_keyword_dict(parser, op) && hlo_expect(parser, "cond") &&
           hlo_parse_region(parser, draft, &parameters) && hlo_expect(parser, "do") &&
           hlo_parse_region(parser, draft, &parameters);
}

/* reducer(%a0, %b0) (%a1, %b1) {...} is the block (%a0, %a1, %b0, %b1). */
static bool parse_reducer(struct hlo_parser *parser, struct hlo_draft *draft)
{
    struct hlo_parameters paired = {0}, block = {0};
    size_t n = draft->op->n_operands / 2;
    if (!hlo_expect(parser, "reducer"))
        return false;
    for (size_t i = 0; i < n; i++)
        if (!hlo_parse_parameters(parser, &paired, NULL))
            return false;
    if (paired.count != 2 * n)
        return fail(parser->error, "the reducer needs two arguments for each operand");
    for (size_t i = 0; i < paired.count; i++) {
        struct hlo_parameter *parameter = hlo_add_parameter(parser, &block);
        if (!parameter)
            return false;
        *parameter = paired.items[2 * (i % n) + i / n];
    }
    return hlo_parse_region(parser, draft, &block);
}

/* The region that `applies NAME` stands for: return NAME(a, b). */
static bool add_applied_region(struct hlo_parser *parser, struct hlo_draft *draft,
                               struct hlo_text name)
{
    const struct hlo_op *op = draft->op;
    struct hlo_region *region = hlo_add_region(parser, draft);
    struct {
        struct hlo_argument arguments[2];
        struct hlo_type scalar;
        struct hlo_op apply, finish;
        hlo_slot slots[3];
    } *parts = arena_array(parser->arena, 1, sizeof *parts);
    if (!region || !parts)
        return fail_memory(parser->error);
    if (op->results.count != 1)
        return fail(parser->error, "`applies` needs exactly one result");
    parts->scalar = op->results.items[0];
    parts->scalar.count = 0;
    for (int i = 0; i < 3; i++)
        parts->slots[i] = (hlo_slot)parser->module->n_slots++;
    for (int i = 0; i < 2; i++)
        parts->arguments[i] = (struct hlo_argument){.slot = parts->slots[i], .type = parts->scalar};
    parts->apply = (struct hlo_op){.name = name,
                                   .line = op->line,
                                   .n_operands = 2,
                                   .operands = parts->slots,
                                   .results = {1, &parts->scalar},
                                   .first_result = parts->slots[2],
                                   .next = &parts->finish};
    parts->finish = (struct hlo_op){.name = hlo_text_of("stablehlo.return"),
                                    .line = op->line,
                                    .n_operands = 1,
                                    .operands = &parts->slots[2]};
    *region = (struct hlo_region){2, parts->arguments, &parts->apply};
    return true;
}

/* (%x init: %a), (%y init: %b) [applies NAME] across dimensions = [...] : types [reducer] */
static bool parse_reduce(struct hlo_parser *parser, struct hlo_draft *draft)
{
    struct hlo_op initial = {0};
    struct hlo_draft initials = {.op = &initial};
    struct hlo_text applied = {0};
    do {
        if (!hlo_expect(parser, "(") || !hlo_parse_operand(parser, draft) ||
            !hlo_expect(parser, "init") || !hlo_expect(parser, ":") ||
            !hlo_parse_operand(parser, &initials) || !hlo_expect(parser, ")"))
            return false;
    } while (hlo_accept(parser, ","));
    for (size_t i = 0; i < initial.n_operands; i++)
        if (!hlo_add_operand(parser, draft, initial.operands[i]))
            return false;
    if (hlo_accept_word(parser, "applies") && !hlo_scan_name(parser, &applied))
        return false;
    if (!hlo_expect(parser, "across") || !parse_loose(parser, draft))
        return false;
    return applied.length ? add_applied_region(parser, draft, applied)
                          : parse_reducer(parser, draft);
}

static bool parse_barrier(struct hlo_parser *parser, struct hlo_draft *draft)
{
    return hlo_accept(parser, "()") || parse_loose(parser, draft);
}

bool hlo_parse_pretty(struct hlo_parser *parser, struct hlo_draft *draft)
{
    static const struct {
        const char *name;
        bool (*parse)(struct hlo_parser *, struct hlo_draft *);
    } forms[] = {
        {"module", parse_module},           {"builtin.module", parse_module},
        {"func.func", parse_function},      {"func.return", parse_return},
        {"stablehlo.return", parse_return}, {"stablehlo.while", parse_while},
        {"stablehlo.reduce", parse_reduce}, {"stablehlo.optimization_barrier", parse_barrier},
        {"sdy.mesh", parse_mesh},
    };
    struct hlo_op *op = draft->op;
    if (hlo_is(op->name, "return"))
        op->name = hlo_text_of("func.return");
    else if (hlo_is(op->name, "call"))
        op->name = hlo_text_of("func.call");
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++)
        if (hlo_is(op->name, forms[i].name))
            return forms[i].parse(parser, draft);
    return parse_loose(parser, draft);
}
