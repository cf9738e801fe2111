/* Reads a node's attributes, and those of its inputs that must be known at pack time. */
#include <inttypes.h>

#include "pack/readers/onnx/compose.h"
#include "pack/readers/onnx/lower.h"

#define LARGEST_SIZE (INT64_C(1) << 58)

void *onnx_allocate(struct onnx_reader *reader, size_t count, size_t size)
{
    void *memory = arena_array(reader->source->arena, count, size);
    if (!memory)
        tensor_fail(reader->b, "out of memory");
    return memory;
}

bool wants_output(const struct call *c, size_t i)
{
    return i < c->node->n_output && *c->node->output[i];
}

static int64_t within(struct call *c, const char *name, int64_t number, int64_t most)
{
    if (size_least(number) >= -most && size_most(number) <= most)
        return number;
    refuse(c, "%s holds %" PRId64 ", which is too large", name, number);
    return 1;
}

static struct dims short_list(struct call *c, const char *name, struct ints list, int64_t most)
{
    struct dims dims = NO_DIMS;
    if (list.count > TENSOR_MAX_RANK)
        refuse(c, "%s has %zu numbers, and the limit is %d axes", name, list.count,
               TENSOR_MAX_RANK);
    for (size_t i = 0; i < list.count && tensor_ok(c->b); i++)
        dims_push(&dims, within(c, name, list.at[i], most));
    return dims;
}

int64_t int_attribute(struct call *c, const char *name, int64_t absent)
{
    return onnx_attribute(c->node, name) ? within(c, name, onnx_int(c->node, name, 0), INT32_MAX)
                                         : absent;
}

struct dims ints_attribute(struct call *c, const char *name, struct dims absent)
{
    const Onnx__AttributeProto *list = onnx_attribute(c->node, name);
    return list && list->n_ints
               ? short_list(c, name, (struct ints){list->n_ints, list->ints}, INT32_MAX)
               : absent;
}

struct dims dims_argument(struct call *c, size_t i, const char *name)
{
    return short_list(c, name ? name : "a list of sizes or axes", ints_argument(c, i, name),
                      LARGEST_SIZE);
}

int choice_attribute(struct call *c, const char *name, const char *const *choices)
{
    const Onnx__AttributeProto *attribute = onnx_attribute(c->node, name);
    if (!attribute || !attribute->s.len)
        return 0;
    for (int i = 0; choices[i]; i++)
        if (onnx_bytes_are(attribute->s, choices[i]))
            return i;
    refuse(c, "%s '%s' is not supported", name,
           onnx_string(c->reader->source->arena, c->node, name, ""));
    return 0;
}

fm_dtype dtype_attribute(struct call *c, const char *name, fm_dtype absent)
{
    int64_t data_type = onnx_int(c->node, name, 0);
    fm_dtype dtype = data_type ? onnx_dtype(data_type) : absent;
    if (!dtype)
        refuse(c, "%s: type %s is not supported", name, onnx_type_name(data_type));
    return dtype ? dtype : FM_F32;
}

struct value *scalar_attribute(struct call *c, const char *name, float absent, struct value *x)
{
    return like(c->b, x, onnx_float(c->node, name, absent));
}

struct value *vector_attribute(struct call *c, const char *name)
{
    const Onnx__AttributeProto *list = onnx_attribute(c->node, name);
    if (list && list->n_floats)
        return tensor_constant(c->b, (struct type){FM_F32, DIMS((int64_t)list->n_floats)},
                               list->floats);
    if (list && list->n_ints)
        return tensor_constant(c->b, (struct type){FM_I64, DIMS((int64_t)list->n_ints)},
                               list->ints);
    if (!list || !list->t)
        return NULL;
    struct operand tensor = onnx_constant(c->reader, list->t);
    if (tensor.labels)
        refuse(c, "%s: strings are not supported", name);
    return tensor_reshape(c->b, tensor.tensor, DIMS(type_elements(tensor.tensor->type)));
}

enum { MOST_SEARCHED_OPS = 200 };

/* A varying size from which x is computed, as floor(0.5 * n) is, with nothing but constants. */
static int64_t size_behind(struct builder *b, const struct value *x, int *budget)
{
    int64_t size = tensor_varying_size(x);
    for (size_t i = 0; x->op && i < x->op->n_operands && --*budget > 0; i++) {
        int64_t behind = size_behind(b, x->op->operands[i], budget);
        if (!behind && !tensor_contents(b, x->op->operands[i]))
            return 0;
        size = behind ? behind : size;
    }
    return size;
}

static size_t count_if_known(struct call *c, size_t i, const void *contents)
{
    if (contents)
        return (size_t)type_elements(c->in[i]->type);
    tensor_is_fixed(c->b, size_behind(c->b, c->in[i], &(int){MOST_SEARCHED_OPS}));
    refuse(c,
           "'%s' decides a shape, so it must be known at pack time, but it depends on the model's "
           "inputs",
           c->node->input[i]);
    return 0;
}

struct ints ints_argument(struct call *c, size_t i, const char *name)
{
    if (c->in[i]) {
        const int64_t *at = tensor_ints(c->b, c->in[i]);
        return (struct ints){count_if_known(c, i, at), at};
    }
    const Onnx__AttributeProto *list = name ? onnx_attribute(c->node, name) : NULL;
    return list ? (struct ints){list->n_ints, list->ints} : (struct ints){0};
}

struct ints sizes_argument(struct call *c, size_t i, const char *name)
{
    if (!c->in[i] || !tensor_varying_size(c->in[i]))
        return ints_argument(c, i, name);
    const int64_t *at = tensor_known_sizes(c->b, c->in[i]);
    return (struct ints){count_if_known(c, i, at), at};
}

struct dims shape_argument(struct call *c, size_t i, const char *name)
{
    return short_list(c, name ? name : "a list of sizes", sizes_argument(c, i, name), LARGEST_SIZE);
}

struct onnx_doubles floats_argument(struct call *c, size_t i, const char *name)
{
    struct onnx_doubles list = {0};
    if (c->in[i]) {
        list.items = tensor_floats(c->b, c->in[i]);
        list.count = count_if_known(c, i, list.items);
    } else if (name && !onnx_attribute_doubles(c->reader->source, c->node, name, &list)) {
        onnx_adopt_error(c->reader);
    }
    return list;
}

int64_t int_argument(struct call *c, size_t i, const char *name, int64_t absent)
{
    if (!c->in[i])
        return name ? int_attribute(c, name, absent) : absent;
    struct ints list = ints_argument(c, i, NULL);
    if (list.count == 1)
        return within(c, c->node->input[i], list.at[0], INT32_MAX);
    refuse(c, "'%s' must be one number, not %zu", c->node->input[i], list.count);
    return absent;
}

int checked_axis(struct call *c, int64_t axis, int rank)
{
    if (axis >= -rank && axis < rank)
        return (int)(axis < 0 ? axis + rank : axis);
    refuse(c, "axis %" PRId64 " is outside a tensor of rank %d", axis, rank);
    return 0;
}

struct dims checked_axes(struct call *c, struct dims axes, int rank)
{
    struct dims checked = NO_DIMS;
    if (axes.count > TENSOR_MAX_RANK)
        refuse(c, "more axes than the limit of %d", TENSOR_MAX_RANK);
    for (int i = 0; i < axes.count && tensor_ok(c->b); i++) {
        int axis = checked_axis(c, axes.at[i], rank);
        if (dims_find(checked, axis) >= 0)
            refuse(c, "axis %d is listed twice", axis);
        dims_push(&checked, axis);
    }
    return tensor_ok(c->b) ? checked : NO_DIMS;
}

int axis_attribute(struct call *c, int64_t absent)
{
    return checked_axis(c, int_attribute(c, "axis", absent), rank_of(c->in[0]));
}

bool check_rank(struct call *c, const struct value *x, int least, int most)
{
    if (rank_of(x) < least || rank_of(x) > most)
        refuse(c, "an input is %s, but needs at %s %d axes", type_text(x->type).text,
               rank_of(x) < least ? "least" : "most", rank_of(x) < least ? least : most);
    return tensor_ok(c->b);
}
