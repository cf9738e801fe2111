/* JAX records which `?` is which size only in the message of its shape assertions:
 *     ... specifications: args[0].shape = (b, 12),args[2].shape = (2*b + 1,). Obtained ...
 * Without that, a leading `?` is called "batch" and any other "argN_AXIS". */
#include "pack/readers/stablehlo/sizes.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

const struct dim_option *hlo_dim_option(const struct source *source, struct hlo_text name)
{
    for (size_t i = source->n_dims; i-- > 0;)
        if (hlo_is(name, source->dims[i].name))
            return &source->dims[i];
    return NULL;
}

static struct hlo_text name_at(const char *at)
{
    struct hlo_text name = {at, 0};
    while (isalnum((unsigned char)at[name.length]) || at[name.length] == '_' ||
           at[name.length] & 0x80)
        name.length++;
    return name;
}

/*   sum    = ["-"] product (("+" | "-") product)*
 *   product = power ("*" power)*
 *   power  = (number | name | name "(" sum "," sum ")") ["^" number] */
struct evaluator {
    const struct hlo_sizes *sizes;
    int64_t batch;
    const char *at;
    int depth;
    struct builder *b;
    bool failed;
};

static bool take(struct evaluator *evaluator, char symbol)
{
    evaluator->at += strspn(evaluator->at, " ");
    bool found = *evaluator->at == symbol;
    evaluator->at += found;
    return found;
}

static int64_t evaluate_sum(struct evaluator *evaluator);

/* Sizes are i32 in the program. */
static int64_t checked(struct evaluator *evaluator, bool good, int64_t size)
{
    good = good &&
           (size_is_open(size) || (size_most(size) <= INT32_MAX && size_least(size) >= INT32_MIN));
    evaluator->failed |= !good;
    return good ? size : 1;
}

static int64_t evaluate_function(struct evaluator *evaluator, struct hlo_text name)
{
    if (++evaluator->depth > HLO_MAX_NESTING)
        return checked(evaluator, false, 0);
    int64_t x = evaluate_sum(evaluator);
    int64_t y = take(evaluator, ',') ? evaluate_sum(evaluator) : checked(evaluator, false, 0);
    evaluator->depth--;
    bool closed = take(evaluator, ')');
    if (hlo_is(name, "max") || hlo_is(name, "min"))
        return checked(evaluator, closed, hlo_is(name, "max") ? size_max(x, y) : size_min(x, y));
    return checked(evaluator,
                   closed && size_least(y) > 0 && (hlo_is(name, "mod") || hlo_is(name, "floordiv")),
                   hlo_is(name, "mod") ? size_remainder(x, y) : size_divide(x, y));
}

static int64_t evaluate_atom(struct evaluator *evaluator)
{
    struct hlo_text name = name_at(evaluator->at + strspn(evaluator->at, " "));
    const struct dim_option *option = hlo_dim_option(evaluator->sizes->source, name);
    evaluator->at = name.start + name.length;
    if (!name.length || isdigit((unsigned char)*name.start))
        return checked(evaluator, name.length && name.length <= 10, strtoll(name.start, NULL, 10));
    if (take(evaluator, '('))
        return evaluate_function(evaluator, name);
    return checked(evaluator, true,
                   option ? tensor_symbol(evaluator->b, option->name, option->least, option->most)
                          : evaluator->batch);
}

static int64_t evaluate_product(struct evaluator *evaluator)
{
    enum { HIGHEST_POWER = 31 };
    int64_t product = 1;
    do {
        int64_t factor = evaluate_atom(evaluator);
        int64_t power = take(evaluator, '^') ? evaluate_atom(evaluator) : 1;
        for (power = checked(evaluator, power <= HIGHEST_POWER, power); power > 0; power--)
            product = checked(evaluator, true, size_multiply(product, factor));
    } while (take(evaluator, '*'));
    return product;
}

static int64_t evaluate_sum(struct evaluator *evaluator)
{
    int64_t sum = 0;
    bool minus = take(evaluator, '-');
    do
        sum = checked(evaluator, true,
                      (minus ? size_subtract : size_add)(sum, evaluate_product(evaluator)));
    while ((minus = take(evaluator, '-')) || take(evaluator, '+'));
    return sum;
}

int64_t hlo_size(const struct hlo_sizes *sizes, size_t index, struct builder *b, int64_t batch)
{
    struct evaluator evaluator = {sizes, batch, sizes->expressions[index].start, .b = b};
    int64_t size = evaluate_sum(&evaluator);
    return evaluator.failed || size_least(size) < 0 ? -1 : size;
}

/* The list of shapes in the entry's first assertion, or NULL. */
static const char *find_specification(const struct hlo_region *entry, struct arena *arena)
{
    for (const struct hlo_op *op = entry->first; op; op = op->next) {
        const struct hlo_attribute *message = hlo_field(&op->attributes, "error_message");
        const char *text = message ? hlo_unescape(message->text, arena) : NULL;
        if (text && (text = strstr(text, "shapes specifications: ")))
            return text;
    }
    return NULL;
}

/* Up to the next comma or closing bracket of this level, which it passes. */
static struct hlo_text next_expression(const char **cursor)
{
    const char *start = *cursor + strspn(*cursor, " "), *at = start;
    for (size_t open = 0; *at && (open || (*at != ',' && *at != ')')); at++)
        open += (*at == '(') - (*at == ')');
    *cursor = at + (*at != '\0');
    return (struct hlo_text){start, (size_t)(at - start)};
}

static size_t count_dynamic(const struct hlo_type *type)
{
    size_t count = 0;
    for (size_t i = 0; type->kind == HLO_TENSOR && i < type->count; i++)
        count += type->shape[i] == HLO_DYNAMIC;
    return count;
}

/* Names the `?` of one argument. leading[i] says whether expression i is of a first axis. */
static bool name_sizes(const struct hlo_type *type, size_t argument, const char **specification,
                       struct hlo_sizes *sizes, bool *leading)
{
    static const char SHAPE[] = ".shape = (";
    if (*specification && (*specification = strstr(*specification, SHAPE)))
        *specification += strlen(SHAPE);
    for (size_t axis = 0; axis < type->count; axis++) {
        struct hlo_text expression =
            *specification ? next_expression(specification) : hlo_text_of("");
        if (type->shape[axis] != HLO_DYNAMIC)
            continue;
        if (!expression.length) {
            const char *own = arena_format(sizes->source->arena, "arg%zu_%zu", argument, axis);
            if (!own)
                return fail_memory(sizes->source->error);
            bool shared = axis == 0 && !hlo_dim_option(sizes->source, hlo_text_of(own));
            expression = hlo_text_of(shared ? "batch" : own);
        }
        leading[sizes->count] = axis == 0;
        sizes->expressions[sizes->count++] = expression;
    }
    return true;
}

enum { MOST_VARIABLES = 256 };

struct variables {
    size_t count;
    struct variable {
        struct hlo_text name;
        bool only_leading;
    } items[MOST_VARIABLES];
};

static struct variable *find_variable(struct variables *variables, struct hlo_text name)
{
    for (size_t i = 0; i < variables->count; i++)
        if (hlo_same(variables->items[i].name, name))
            return &variables->items[i];
    return NULL;
}

static bool add_variables(struct variables *variables, struct hlo_text expression, bool leading)
{
    for (const char *at = expression.start; at < expression.start + expression.length; at++) {
        struct hlo_text name = name_at(at);
        at += name.length;
        if (!name.length || isdigit((unsigned char)*name.start) || *at == '(')
            continue;
        struct variable *variable = find_variable(variables, name);
        if (!variable && variables->count == MOST_VARIABLES)
            return false;
        if (!variable)
            *(variable = &variables->items[variables->count++]) = (struct variable){name, true};
        variable->only_leading &= leading && name.length == expression.length;
    }
    return true;
}

static void append_name(struct error *list, const char *before, struct hlo_text name,
                        const char *after)
{
    size_t used = strlen(list->message);
    snprintf(list->message + used, sizeof list->message - used, "%s%.*s%s", before, HLO_SHOWN(name),
             after);
}

static bool check_options(const struct source *source, struct variables *variables,
                          bool has_platform_index)
{
    for (size_t i = 0; i < source->n_dims; i++) {
        const char *name = source->dims[i].name;
        if (find_variable(variables, hlo_text_of(name)) ||
            (has_platform_index && !strcmp(name, HLO_PLATFORM_INDEX)))
            continue;
        error_set(source->error, "--dim %s: the program has no such size. %s", name,
                  variables->count ? "It has" : "All of its shapes are fixed");
        for (size_t j = 0; j < variables->count; j++)
            append_name(source->error, j ? ", " : " ", variables->items[j].name, "");
        return false;
    }
    return true;
}

static bool choose_batch(struct hlo_sizes *sizes, const struct variables *variables)
{
    const struct source *source = sizes->source;
    struct error missing = {""};
    for (size_t i = 0; i < variables->count; i++) {
        struct hlo_text name = variables->items[i].name;
        if (hlo_dim_option(source, name))
            continue;
        if (sizes->batch_name || !variables->items[i].only_leading)
            append_name(&missing, " --dim ", name, "=N");
        else if (!(sizes->batch_name = arena_string(source->arena, name.start, name.length)))
            return fail_memory(source->error);
    }
    if (*missing.message)
        return fail(source->error,
                    "only one symbolic size can stay open, and only as the first axis of inputs. "
                    "Pack with%s, where each N is a size, or bounds such as 1..512",
                    missing.message);
    return true;
}

bool hlo_read_sizes(const struct hlo_region *entry, const struct source *source,
                    bool has_platform_index, struct hlo_sizes *sizes)
{
    size_t total = 0;
    for (size_t i = 0; i < entry->n_arguments; i++)
        total += count_dynamic(&entry->arguments[i].type);
    *sizes = (struct hlo_sizes){.source = source,
                                .expressions =
                                    arena_array(source->arena, total, sizeof(struct hlo_text))};
    bool *leading = arena_array(source->arena, total, sizeof *leading);
    if (!sizes->expressions || !leading)
        return fail_memory(source->error);
    const char *specification = find_specification(entry, source->arena);
    for (size_t i = 0; i < entry->n_arguments; i++) {
        const struct hlo_type *type = &entry->arguments[i].type;
        if (count_dynamic(type) && !name_sizes(type, i, &specification, sizes, leading))
            return false;
    }
    struct variables variables = {0};
    for (size_t i = 0; i < sizes->count; i++)
        if (!add_variables(&variables, sizes->expressions[i], leading[i]))
            return fail(source->error, "more than %d symbolic sizes, which is the limit",
                        MOST_VARIABLES);
    return check_options(source, &variables, has_platform_index) && choose_batch(sizes, &variables);
}
