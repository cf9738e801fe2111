/* Walks regions, finds each op's rule, and holds what it builds to the types in the text. */
#include "pack/readers/stablehlo/lower.h"

#include <string.h>

#include "pack/readers/stablehlo/complex.h"

static const char EXPANDED_BY_EXPORT[] = "Export the function with jax.export, which expands it";
static const char ONE_DEVICE[] = "A packed program runs on one device";

/* What to do about ops that users will meet. A name is a prefix. */
static const struct {
    const char *name, *advice;
} advice[] = {
    {"chlo.", EXPANDED_BY_EXPORT},
    {"stablehlo.all_", ONE_DEVICE},
    {"stablehlo.collective_", ONE_DEVICE},
    {"stablehlo.reduce_scatter", ONE_DEVICE},
    {"sdy.", ONE_DEVICE},
    {"stablehlo.rng", "It has hidden state. Use a stateless generator with a key or seed"},
    {"mhlo.", "This is MHLO. Print the program as StableHLO"},
    {"tf.", "This is TensorFlow's own dialect. See docs/stablehlo.md for how to export"},
};

static void refuse_op(struct hlo_step *step, struct hlo_text name)
{
    struct builder *b = step->b;
    step->lowering->unsupported = step->op;
    if (hlo_meets_complex(step) && hlo_real_rule(name) && strncmp(name.start, "chlo.", 5) != 0)
        tensor_fail(b, "this op is not supported for complex numbers");
    for (size_t i = 0; i < sizeof advice / sizeof *advice; i++) {
        struct hlo_text rest = name;
        if (hlo_strip(&rest, advice[i].name))
            tensor_fail(b, "this op is not supported. %s", advice[i].advice);
    }
    tensor_fail(b, "this op is not supported");
}

/* "line 12: stablehlo.add (f.py:3)" */
static const char *describe(struct hlo_lowering *lowering, const struct hlo_op *op)
{
    struct hlo_place place = hlo_place_of(lowering->module, op->location);
    /* A shared function's ops often have no file, but the call to it has. */
    for (const struct hlo_step *step = lowering->step; step && !place.file.length;
         step = step->outer) {
        struct hlo_place outer = hlo_place_of(lowering->module, step->op->location);
        if (outer.file.length)
            place = outer;
    }
    struct arena *arena = lowering->arena;
    if (place.file.length)
        return arena_format(arena, "line %zu: %.*s (%.*s:%ld)", op->line, HLO_SHOWN(op->name),
                            HLO_SHOWN(place.file), place.line);
    if (place.name.length)
        return arena_format(arena, "line %zu: %.*s (%.*s)", op->line, HLO_SHOWN(op->name),
                            HLO_SHOWN(place.name));
    return arena_format(arena, "line %zu: %.*s", op->line, HLO_SHOWN(op->name));
}

struct hlo_values hlo_new_values(struct hlo_lowering *lowering, size_t count)
{
    struct hlo_values values = {count, arena_array(lowering->arena, count, sizeof *values.at)};
    if (!values.at) {
        tensor_fail(lowering->b, "out of memory");
        values.count = 0;
    }
    return values;
}

size_t hlo_count_tensors(const struct hlo_type *type)
{
    size_t count = type->kind == HLO_TENSOR ? 1 + type->is_complex : 0;
    for (size_t i = 0; type->kind == HLO_TUPLE && i < type->count; i++)
        count += hlo_count_tensors(&type->elements[i]);
    return count;
}

bool hlo_check_type(struct builder *b, const struct hlo_type *type)
{
    if (type->kind == HLO_UNSUPPORTED_TYPE)
        tensor_fail(b,
                    "the type %.*s is not supported. Elements may be booleans, integers of 8 to "
                    "64 bits, f16, bf16, f32, f64, or complex numbers of those two",
                    HLO_SHOWN(type->text));
    if (type->kind == HLO_TENSOR && type->count > TENSOR_MAX_RANK)
        tensor_fail(b, "%.*s has more than %d axes, which is the limit", HLO_SHOWN(type->text),
                    TENSOR_MAX_RANK);
    for (size_t i = 0; type->kind == HLO_TUPLE && i < type->count; i++)
        hlo_check_type(b, &type->elements[i]);
    return tensor_ok(b);
}

static void match_tensor(struct builder *b, const struct hlo_type *type, struct hlo_values *rest)
{
    if (!tensor_ok(b))
        return;
    if (!rest->count) {
        tensor_fail(b, "there is no value for %.*s", HLO_SHOWN(type->text));
        return;
    }
    struct type found = (*rest->at++)->type;
    rest->count--;
    bool same = found.dtype == type->dtype && (size_t)found.shape.count == type->count;
    for (size_t i = 0; same && i < type->count; i++)
        same = type->shape[i] == HLO_DYNAMIC || type->shape[i] == found.shape.at[i];
    if (!same)
        tensor_fail(b, "a value of type %s is declared as %.*s", type_text(found).text,
                    HLO_SHOWN(type->text));
}

/* Takes the type's tensors from the front of `rest`. */
static void match_type(struct builder *b, const struct hlo_type *type, struct hlo_values *rest)
{
    for (size_t i = 0; type->kind == HLO_TUPLE && i < type->count; i++)
        match_type(b, &type->elements[i], rest);
    for (size_t i = 0; type->kind == HLO_TENSOR && i < hlo_count_tensors(type); i++)
        match_tensor(b, type, rest);
    struct value **parts = type->is_complex && tensor_ok(b) ? rest->at - 2 : NULL;
    if (parts && !type_equal(parts[0]->type, parts[1]->type))
        tensor_fail(b, "the real and imaginary parts differ in shape");
}

static struct hlo_meaning *bind_slot(struct hlo_lowering *lowering, hlo_slot slot,
                                     const struct hlo_type *type, struct hlo_values *rest)
{
    struct hlo_meaning *meaning = &lowering->slots[slot];
    struct hlo_values before = *rest;
    if (hlo_check_type(lowering->b, type))
        match_type(lowering->b, type, rest);
    *meaning = (struct hlo_meaning){.values = {before.count - rest->count, before.at},
                                    .type = type,
                                    .literal = meaning->literal};
    return meaning;
}

static struct hlo_values operands_of(struct hlo_lowering *lowering, const struct hlo_op *op)
{
    size_t count = 0;
    for (size_t i = 0; i < op->n_operands; i++)
        count += lowering->slots[op->operands[i]].values.count;
    /* Operands count as work too, or a short file could ask for any amount of memory. */
    lowering->n_ops += count / 16;
    struct hlo_values all = hlo_new_values(lowering, lowering->n_ops > HLO_MAX_OPS ? 0 : count);
    for (size_t i = 0, used = 0; all.count && i < op->n_operands; i++) {
        struct hlo_values part = lowering->slots[op->operands[i]].values;
        for (size_t j = 0; j < part.count; j++)
            all.at[used++] = part.at[j];
    }
    if (++lowering->n_ops > HLO_MAX_OPS)
        tensor_fail(lowering->b, "more than %d ops once calls are inlined, which is the limit",
                    HLO_MAX_OPS);
    return all;
}

bool hlo_apply(struct hlo_step *step, struct hlo_text name)
{
    const struct hlo_rule *rule =
        hlo_meets_complex(step) ? hlo_complex_rule(name) : hlo_real_rule(name);
    if (rule)
        hlo_apply_rule(step, rule);
    return rule;
}

void hlo_apply_rule(struct hlo_step *step, const struct hlo_rule *rule)
{
    /* What is called makes a better message than the call's type. */
    bool calls = !strcmp(rule->name, "func.call") || !strcmp(rule->name, "stablehlo.custom_call");
    for (size_t i = 0; i < step->op->results.count && !calls; i++)
        hlo_check_type(step->b, &step->op->results.items[i]);
    hlo_check_counts(step, rule->n_operands == HLO_ANY ? step->n_x : (size_t)rule->n_operands,
                     rule->n_results == HLO_ANY ? step->n_y : (size_t)rule->n_results);
    if (rule->n_regions != HLO_ANY && step->op->n_regions != (size_t)rule->n_regions)
        tensor_fail(step->b, "it has %zu regions, but needs %d", step->op->n_regions,
                    rule->n_regions);
    step->detail = rule->detail;
    if (tensor_ok(step->b))
        rule->lower(step);
}

static void bind_results(struct hlo_step *step)
{
    struct hlo_lowering *lowering = step->lowering;
    const struct hlo_op *op = step->op;
    struct hlo_values rest = {step->n_y, step->y};
    for (size_t i = 0; i < op->results.count && tensor_ok(step->b); i++) {
        struct hlo_meaning *meaning =
            bind_slot(lowering, op->first_result + (hlo_slot)i, &op->results.items[i], &rest);
        meaning->op = op;
    }
}

static void lower_op(struct hlo_lowering *lowering, const struct hlo_op *op)
{
    struct hlo_step step = {.lowering = lowering,
                            .b = lowering->b,
                            .op = op,
                            .outer = lowering->step,
                            .place = describe(lowering, op)};
    tensor_place(step.b, step.place);
    for (size_t i = 0; i < op->results.count; i++)
        step.n_y += hlo_count_tensors(&op->results.items[i]);

    struct hlo_values operands = operands_of(lowering, op);
    step.n_x = operands.count;
    step.x = operands.at;
    step.y = hlo_new_values(lowering, step.n_y).at;
    lowering->step = &step;
    if (tensor_ok(step.b) && (*op->name.start == '@' || !hlo_apply(&step, op->name)))
        refuse_op(&step, op->name);
    lowering->step = step.outer;
    bind_results(&step);
}

static void bind_arguments(struct hlo_lowering *lowering, const struct hlo_region *region,
                           struct hlo_values arguments)
{
    for (size_t i = 0; i < region->n_arguments; i++)
        bind_slot(lowering, region->arguments[i].slot, &region->arguments[i].type, &arguments);
    if (arguments.count)
        tensor_fail(lowering->b, "a region or function is given %zu values too many",
                    arguments.count);
}

/* Returns the region's return op, or NULL after an error. */
static const struct hlo_op *lower_ops(struct hlo_lowering *lowering,
                                      const struct hlo_region *region)
{
    const struct hlo_op *op = region->first;
    if (++lowering->depth > HLO_MAX_NESTING)
        tensor_fail(lowering->b, "calls and regions nest more than %d deep, which is the limit",
                    HLO_MAX_NESTING);
    for (; op && tensor_ok(lowering->b); op = op->next) {
        if (hlo_is(op->name, "func.return") || hlo_is(op->name, "stablehlo.return"))
            break;
        lower_op(lowering, op);
    }
    lowering->depth--;
    if (lowering->step)
        tensor_place(lowering->b, lowering->step->place);
    if (!op || op->next)
        tensor_fail(lowering->b, "a region or function does not end with its return");
    return tensor_ok(lowering->b) ? op : NULL;
}

struct hlo_values hlo_inline(struct hlo_lowering *lowering, const struct hlo_region *region,
                             struct hlo_values arguments)
{
    bind_arguments(lowering, region, arguments);
    const struct hlo_op *end = lower_ops(lowering, region);
    if (!end)
        return (struct hlo_values){0};
    return operands_of(lowering, end);
}

void hlo_continue_in(struct hlo_step *step, const struct hlo_region *region)
{
    struct hlo_lowering *lowering = step->lowering;
    bind_arguments(lowering, region,
                   (struct hlo_values){region->n_arguments ? step->n_x : 0, step->x});
    const struct hlo_op *end = lower_ops(lowering, region);
    if (!end)
        return;
    struct hlo_values results = operands_of(lowering, end);
    if (hlo_check_counts(step, step->n_x, results.count))
        step->y = results.at;
}

const struct hlo_region *hlo_callee(struct hlo_step *step, const struct hlo_attribute *symbol)
{
    struct hlo_lowering *lowering = step->lowering;
    struct hlo_text name = symbol && symbol->kind == HLO_WORD ? symbol->text : hlo_text_of("");
    const struct hlo_definition *function = hlo_find(&lowering->module->functions, name);
    if (!function) {
        tensor_fail(step->b, "the function @%.*s is not defined", HLO_SHOWN(name));
        return NULL;
    }
    for (const struct hlo_step *outer = step->outer; outer; outer = outer->outer)
        if (outer->inlined == function->op->regions)
            tensor_fail(step->b, "@%.*s calls itself, which is not supported", HLO_SHOWN(name));
    step->inlined = function->op->regions;
    return tensor_ok(step->b) ? step->inlined : NULL;
}
