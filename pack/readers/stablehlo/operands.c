/* What a rule reads from its op: attributes, declared types and operands known at pack time. */
#include "pack/readers/stablehlo/lower.h"
#include "pack/tensor/scalar.h"

/* Room for a low and a high padding of each axis. */
struct numbers {
    int count;
    int64_t at[2 * TENSOR_MAX_RANK];
};

const struct hlo_attribute *hlo_attribute(const struct hlo_step *step, const char *name)
{
    const struct hlo_attribute *own = &step->op->attributes, *found = hlo_field(own, name);
    static const char *const holders[] = {"mhlo.backend_config", "backend_config",
                                          "composite_attributes", "mhlo.attributes"};
    for (size_t i = 0; !found && i < sizeof holders / sizeof *holders; i++)
        found = hlo_field(hlo_field(own, holders[i]), name);
    return found;
}

int64_t hlo_integer(struct hlo_step *step, const char *name)
{
    const struct hlo_attribute *attribute = hlo_attribute(step, name);
    if (attribute && attribute->kind == HLO_INTEGER)
        return attribute->integer;
    tensor_fail(step->b, "the attribute %s is %s", name, attribute ? "not an integer" : "missing");
    return 0;
}

int64_t hlo_integer_or(struct hlo_step *step, const char *name, int64_t absent)
{
    return hlo_attribute(step, name) ? hlo_integer(step, name) : absent;
}

int hlo_choice(struct hlo_step *step, const char *name, const char *const *words)
{
    const struct hlo_attribute *attribute = hlo_attribute(step, name);
    for (int i = 0; attribute && words[i]; i++)
        if (hlo_is(attribute->text, words[i]))
            return i;
    tensor_fail(step->b, "the attribute %s is missing or has an unknown value", name);
    return 0;
}

static bool push(struct numbers *numbers, int64_t number)
{
    if (numbers->count == 2 * TENSOR_MAX_RANK)
        return false;
    numbers->at[numbers->count++] = number;
    return true;
}

static bool collect_dense(struct hlo_step *step, const struct hlo_attribute *attribute,
                          struct numbers *numbers)
{
    struct hlo_literal literal;
    struct error ignored;
    fm_dtype dtype = attribute->type->dtype;
    if ((dtype != FM_I64 && dtype != FM_BOOL) ||
        !hlo_decode(step->lowering->module, attribute, step->lowering->arena, &literal, &ignored))
        return false;
    for (size_t i = 0; i < literal.count; i++) {
        size_t index = literal.splat ? 0 : i;
        if (!push(numbers, (int64_t)scalar_load(dtype, literal.contents, (int64_t)index)))
            return false;
    }
    return true;
}

/* Lists may nest, and older files write them as dense<...>. */
static bool collect(struct hlo_step *step, const struct hlo_attribute *attribute,
                    struct numbers *numbers)
{
    if (attribute->kind == HLO_INTEGER)
        return push(numbers, attribute->integer);
    if (attribute->kind == HLO_DENSE)
        return collect_dense(step, attribute, numbers);
    for (const struct hlo_attribute *item = attribute->first; item; item = item->next)
        if (!collect(step, item, numbers))
            return false;
    return attribute->kind == HLO_LIST;
}

static struct numbers numbers_of(struct hlo_step *step, const char *name)
{
    const struct hlo_attribute *attribute = hlo_attribute(step, name);
    struct numbers numbers = {0};
    if (attribute && !collect(step, attribute, &numbers))
        tensor_fail(step->b, "the attribute %s is not a short list of integers", name);
    return numbers;
}

static struct numbers known_numbers(struct hlo_step *step, struct value *x)
{
    struct numbers numbers = {0};
    if (fm_dtype_is_float(x->type.dtype) || type_elements(x->type) > 2 * TENSOR_MAX_RANK)
        tensor_fail(step->b, "%s is not a short list of sizes", type_text(x->type).text);
    const int64_t *known = tensor_ok(step->b) ? tensor_known_sizes(step->b, x) : NULL;
    if (!known)
        tensor_fail(step->b, "a size here depends on the values of the inputs, but every shape "
                             "must be known when packing");
    for (int64_t i = 0; known && i < type_elements(x->type); i++)
        push(&numbers, known[i]);
    return numbers;
}

static struct dims every(struct hlo_step *step, const struct numbers *numbers, int from, int stride)
{
    struct dims dims = {0};
    for (int i = from; i < numbers->count; i += stride) {
        if (dims.count < TENSOR_MAX_RANK)
            dims.at[dims.count++] = numbers->at[i];
        else
            tensor_fail(step->b, "more than %d axes, which is the limit", TENSOR_MAX_RANK);
    }
    return dims;
}

struct dims hlo_dims(struct hlo_step *step, const char *name)
{
    struct numbers numbers = numbers_of(step, name);
    return every(step, &numbers, 0, 1);
}

struct dims hlo_known(struct hlo_step *step, struct value *x)
{
    struct numbers numbers = known_numbers(step, x);
    return every(step, &numbers, 0, 1);
}

void hlo_padding(struct hlo_step *step, struct value *pairs, struct window *window)
{
    struct numbers numbers = pairs ? known_numbers(step, pairs) : numbers_of(step, "padding");
    if (numbers.count % 2)
        tensor_fail(step->b, "the padding needs two numbers for each axis");
    window->pad_low = every(step, &numbers, 0, 2);
    window->pad_high = every(step, &numbers, 1, 2);
}

struct type hlo_tensor_type(struct builder *b, const struct hlo_type *type)
{
    if (hlo_check_type(b, type) && type->kind != HLO_TENSOR)
        tensor_fail(b, "expected a tensor, found %.*s", HLO_SHOWN(type->text));
    if (!tensor_ok(b))
        return (struct type){.dtype = FM_F32};
    return (struct type){type->dtype, dims_from(type->count, type->shape)};
}

struct type hlo_result_type(struct hlo_step *step, size_t index)
{
    const struct hlo_types *results = &step->op->results;
    if (index < results->count)
        return hlo_tensor_type(step->b, &results->items[index]);
    return tensor_fail(step->b, "its results must be tensors")->type;
}

bool hlo_check_axis(struct hlo_step *step, const struct value *x, int64_t axis)
{
    if (axis < 0 || axis >= x->type.shape.count)
        tensor_fail(step->b, "%s has no axis %lld", type_text(x->type).text, (long long)axis);
    return tensor_ok(step->b);
}

bool hlo_check_counts(struct hlo_step *step, size_t n_operands, size_t n_results)
{
    if (step->n_x != n_operands)
        tensor_fail(step->b, "it has %zu operands, but needs %zu", step->n_x, n_operands);
    if (step->n_y != n_results)
        tensor_fail(step->b, "it has %zu results, but needs %zu", step->n_y, n_results);
    return tensor_ok(step->b);
}
