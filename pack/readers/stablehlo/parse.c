/* The structure of a file: aliases, regions, and ops in their generic form.
 *
 *   op     = [results "="] (generic | pretty) [location]
 *   generic = string "(" operands ")" ["<" dict ">"] ["(" regions ")"] [dict] ":" types "->" types
 *   region = "{" ["^" label [parameters] ":"] op* "}"
 */
#include <string.h>

#include "pack/readers/stablehlo/parser.h"

bool hlo_add_operand(struct hlo_parser *parser, struct hlo_draft *draft, hlo_slot slot)
{
    struct hlo_op *op = draft->op;
    op->operands = arena_grow(parser->arena, op->operands, op->n_operands, &draft->operand_capacity,
                              sizeof slot);
    if (!op->operands)
        return fail_memory(parser->error);
    op->operands[op->n_operands++] = slot;
    return true;
}

bool hlo_parse_operand(struct hlo_parser *parser, struct hlo_draft *draft)
{
    hlo_slot slot;
    return hlo_parse_use(parser, &slot) && hlo_add_operand(parser, draft, slot);
}

struct hlo_parameter *hlo_add_parameter(struct hlo_parser *parser, struct hlo_parameters *list)
{
    list->items =
        arena_grow(parser->arena, list->items, list->count, &list->capacity, sizeof *list->items);
    if (list->items)
        return &list->items[list->count++];
    (void)fail_memory(parser->error);
    return NULL;
}

bool hlo_parse_parameters(struct hlo_parser *parser, struct hlo_parameters *list,
                          struct hlo_attribute *dicts)
{
    if (!hlo_expect(parser, "("))
        return false;
    if (hlo_accept(parser, ")"))
        return true;
    do {
        struct hlo_parameter *parameter = hlo_add_parameter(parser, list);
        if (!parameter || !hlo_scan_value_name(parser, &parameter->name) ||
            !hlo_expect(parser, ":") || !hlo_parse_type(parser, &parameter->type))
            return false;
        if (dicts) {
            struct hlo_attribute *dict = hlo_append(parser, dicts, hlo_text_of(""), HLO_DICT);
            if (!dict || (hlo_peek(parser) == '{' && !hlo_parse_dict(parser, dict)))
                return false;
        }
        if (!hlo_scan_location(parser, &parameter->location))
            return false;
    } while (hlo_accept(parser, ","));
    return hlo_expect(parser, ")");
}

static bool add_definition(struct hlo_parser *parser, struct hlo_definitions *table,
                           struct hlo_definition definition)
{
    table->items =
        arena_grow(parser->arena, table->items, table->count, &table->capacity, sizeof definition);
    if (!table->items)
        return fail_memory(parser->error);
    table->items[table->count++] = definition;
    return true;
}

static bool parse_generic(struct hlo_parser *parser, struct hlo_draft *draft)
{
    struct hlo_op *op = draft->op;
    if (!hlo_expect(parser, "("))
        return false;
    if (hlo_peek(parser) != ')') {
        do {
            if (!hlo_parse_operand(parser, draft))
                return false;
        } while (hlo_accept(parser, ","));
    }
    if (!hlo_expect(parser, ")"))
        return false;
    if (hlo_accept(parser, "<") &&
        !(hlo_parse_dict(parser, &op->attributes) && hlo_expect(parser, ">")))
        return false;
    if (hlo_accept(parser, "(")) {
        do {
            if (!hlo_parse_region(parser, draft, NULL))
                return false;
        } while (hlo_accept(parser, ","));
        if (!hlo_expect(parser, ")"))
            return false;
    }
    if (hlo_peek(parser) == '{' && !hlo_parse_dict(parser, &op->attributes))
        return false;
    return hlo_expect(parser, ":") && hlo_skip_brackets(parser, NULL) && hlo_expect(parser, "->") &&
           hlo_parse_result_types(parser, &op->results);
}

/* %a, %b:2 = . It is read twice: to count, and after the op's regions, which may use the same
 * names, to define. */
static bool parse_results(struct hlo_parser *parser, bool define, size_t *total)
{
    *total = 0;
    if (hlo_peek(parser) != '%')
        return true;
    do {
        struct hlo_text name;
        int64_t count = 1;
        if (!hlo_scan_value_name(parser, &name) ||
            (hlo_accept(parser, ":") && !hlo_scan_integer(parser, &count)))
            return false;
        if (count < 1 || count > HLO_MAX_OPS)
            return fail(parser->error, "an op cannot have %lld results", (long long)count);
        if (define && !hlo_define(parser, name, (size_t)count))
            return false;
        *total += (size_t)count;
    } while (hlo_accept(parser, ","));
    return hlo_expect(parser, "=");
}

static bool define_results(struct hlo_parser *parser, struct hlo_draft *draft, const char *names)
{
    struct hlo_op *op = draft->op;
    const char *resume = parser->at;
    size_t line = parser->line;
    parser->at = names;
    parser->line = op->line;
    op->first_result = (hlo_slot)parser->module->n_slots;
    if (draft->n_results && draft->n_results != op->results.count)
        return fail(parser->error, "%zu results have names, but %zu have types", draft->n_results,
                    op->results.count);
    if (!parse_results(parser, true, &draft->n_results))
        return false;
    if (!draft->n_results) /* unused results need no names */
        parser->module->n_slots += op->results.count;
    parser->at = resume;
    parser->line = line;
    return true;
}

static bool register_function(struct hlo_parser *parser, const struct hlo_op *op)
{
    const struct hlo_attribute *name = hlo_field(&op->attributes, "sym_name");
    if (!name || name->kind != HLO_WORD || op->n_regions != 1)
        return fail(parser->error, "a function needs a name and a body");
    return add_definition(parser, &parser->module->functions,
                          (struct hlo_definition){.name = name->text, .op = op});
}

static bool check_op_count(size_t n_ops, struct error *error)
{
    return n_ops <= HLO_MAX_OPS || fail(error, "more than %d ops, which is the limit", HLO_MAX_OPS);
}

/* Printers start a line with each op's results, as in `%7 = ` or `%7:2 = `. Counting those lines
 * finds a file past the limit before its syntax tree, at 600 bytes an op, has filled the memory. */
static bool check_printed_ops(const char *text, struct error *error)
{
    size_t n_ops = 0, line = 1;
    for (const char *at = text; *at; at += *at == '\n', line++) {
        at += strspn(at, " \t");
        n_ops += *at == '%' && !strncmp(at + strcspn(at, " \n"), " = ", 3);
        if (!check_op_count(n_ops, error))
            return fail_in(error, "line %zu: ", line);
        at = strchrnul(at, '\n');
    }
    return true;
}

static bool parse_op(struct hlo_parser *parser, struct hlo_op **link)
{
    const struct hlo_op *outer = parser->op;
    struct hlo_draft draft = {.op = arena_array(parser->arena, 1, sizeof *draft.op)};
    struct hlo_op *op = *link = draft.op;
    if (!op)
        return fail_memory(parser->error);
    if (!check_op_count(++parser->n_ops, parser->error))
        return false;
    hlo_peek(parser);
    const char *names = parser->at;
    op->line = parser->line;
    parser->op = NULL;
    if (!parse_results(parser, false, &draft.n_results))
        return false;
    bool generic = hlo_peek(parser) == '"';
    if (generic ? !hlo_scan_name(parser, &op->name) : !(op->name = hlo_scan_word(parser)).length)
        return generic ? false : hlo_expected(parser, outer ? "an op or `}`" : "an op");
    parser->op = op;
    if (!(generic ? parse_generic(parser, &draft) : hlo_parse_pretty(parser, &draft)) ||
        !hlo_scan_location(parser, &op->location) || !define_results(parser, &draft, names))
        return false;
    if (hlo_is(op->name, "func.func") && !register_function(parser, op))
        return false;
    parser->op = outer;
    return true;
}

struct hlo_region *hlo_add_region(struct hlo_parser *parser, struct hlo_draft *draft)
{
    struct hlo_op *op = draft->op;
    op->regions = arena_grow(parser->arena, op->regions, op->n_regions, &draft->region_capacity,
                             sizeof *op->regions);
    if (op->regions)
        return &op->regions[op->n_regions++];
    (void)fail_memory(parser->error);
    return NULL;
}

static bool define_arguments(struct hlo_parser *parser, const struct hlo_parameters *parameters,
                             struct hlo_region *region)
{
    region->n_arguments = parameters->count;
    region->arguments = arena_array(parser->arena, parameters->count, sizeof *region->arguments);
    if (!region->arguments)
        return fail_memory(parser->error);
    for (size_t i = 0; i < parameters->count; i++) {
        const struct hlo_parameter *parameter = &parameters->items[i];
        region->arguments[i] = (struct hlo_argument){(hlo_slot)parser->module->n_slots,
                                                     parameter->type, parameter->location};
        if (!hlo_define(parser, parameter->name, 1))
            return false;
    }
    return true;
}

bool hlo_parse_region(struct hlo_parser *parser, struct hlo_draft *draft,
                      const struct hlo_parameters *parameters)
{
    size_t mark = parser->n_scope;
    struct hlo_parameters own = {0};
    struct hlo_region *region = hlo_add_region(parser, draft);
    if (!region || !hlo_descend(parser) || !hlo_expect(parser, "{"))
        return false;
    if (!parameters && hlo_accept(parser, "^")) {
        hlo_scan_word(parser);
        if ((hlo_peek(parser) == '(' && !hlo_parse_parameters(parser, &own, NULL)) ||
            !hlo_expect(parser, ":"))
            return false;
    }
    if (!define_arguments(parser, parameters ? parameters : &own, region))
        return false;
    for (struct hlo_op **link = &region->first; !hlo_accept(parser, "}"); link = &(*link)->next)
        if (!parse_op(parser, link))
            return false;
    hlo_close_scope(parser, mark);
    parser->depth--;
    return true;
}

/* What follows #: loc7 = loc(...), or another attribute's alias. */
static bool parse_alias(struct hlo_parser *parser)
{
    struct hlo_definition alias = {.name = hlo_scan_word(parser)};
    struct hlo_attribute ignored = {0};
    if (!hlo_expect(parser, "="))
        return false;
    if (!hlo_accept_word(parser, "loc"))
        return hlo_parse_bare_attribute(parser, &ignored);
    return hlo_skip_brackets(parser, &alias.text) &&
           add_definition(parser, &parser->module->locations, alias);
}

/* What follows {-#: nested entries such as dialect_resources: { builtin: { name: "0x..." } }. */
static bool parse_resources(struct hlo_parser *parser)
{
    while (!hlo_accept(parser, "#-}")) {
        struct hlo_definition entry = {0};
        if (hlo_accept(parser, "}") || hlo_accept(parser, ","))
            continue;
        if (!hlo_scan_name(parser, &entry.name) || !hlo_expect(parser, ":"))
            return false;
        if (!hlo_accept(parser, "{") &&
            !(hlo_scan_name(parser, &entry.text) &&
              add_definition(parser, &parser->module->resources, entry)))
            return false;
    }
    return true;
}

static bool parse_file(struct hlo_parser *parser)
{
    hlo_accept(parser, "\xEF\xBB\xBF");
    while (hlo_peek(parser) || parser->at != parser->end) {
        struct hlo_op *op;
        if (!(hlo_accept(parser, "#")     ? parse_alias(parser)
              : hlo_accept(parser, "{-#") ? parse_resources(parser)
                                          : parse_op(parser, &op)))
            return false;
    }
    return true;
}

static bool check_function_names(const struct hlo_definitions *functions, struct error *error)
{
    for (size_t i = 1; i < functions->count; i++) {
        const struct hlo_definition *one = &functions->items[i - 1], *other = one + 1;
        if (hlo_same(one->name, other->name))
            return fail(error, "line %zu: @%.*s is also defined on line %zu", other->op->line,
                        HLO_SHOWN(one->name), one->op->line);
    }
    return true;
}

bool hlo_parse(struct bytes text, struct arena *arena, struct hlo_module *module,
               struct error *error)
{
    if (!check_printed_ops((const char *)text.data, error))
        return false;
    const char *start = (const char *)text.data;
    struct hlo_parser parser = {.at = start,
                                .end = start + text.size,
                                .line = 1,
                                .arena = arena,
                                .error = error,
                                .module = module};
    *module = (struct hlo_module){0};
    if (!parse_file(&parser)) {
        if (parser.op)
            error_prefix(error, "%.*s: ", HLO_SHOWN(parser.op->name));
        return fail_in(error, "line %zu: ", parser.line);
    }
    hlo_sort_definitions(&module->functions);
    hlo_sort_definitions(&module->locations);
    hlo_sort_definitions(&module->resources);
    return check_function_names(&module->functions, error);
}
