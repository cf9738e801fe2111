/* Ops that make a tensor from attributes, shapes and positions. */
#include <math.h>
#include <string.h>

#include "pack/readers/onnx/compose.h"
#include "pack/readers/onnx/lower.h"

static void constant(struct call *c)
{
    const Onnx__AttributeProto *value = c->node->n_attribute == 1 ? c->node->attribute[0] : NULL;
    if (!value)
        refuse(c, "it must have exactly one attribute");
    else if (value->t)
        c->results[0] = onnx_constant(c->reader, value->t);
    else if (value->sparse_tensor)
        c->results[0] = onnx_sparse_constant(c->reader, value->sparse_tensor);
    else if (strcmp(value->name, "value_float") == 0)
        c->out[0] = tensor_float(c->b, FM_F32, value->f);
    else if (strcmp(value->name, "value_int") == 0)
        c->out[0] = tensor_int(c->b, FM_I64, value->i);
    else if (value->n_floats || value->n_ints)
        c->out[0] = vector_attribute(c, value->name);
    else if (strcmp(value->name, "value_floats") == 0 || strcmp(value->name, "value_ints") == 0)
        c->out[0] = tensor_convert(c->b, positions(c->b, 0),
                                   strstr(value->name, "float") ? FM_F32 : FM_I64);
    else
        refuse(c, "attribute '%s' is empty", value->name);
}

static void constant_of_shape(struct call *c)
{
    struct value *value = vector_attribute(c, "value");
    c->out[0] =
        filled(c->b, value ? value : tensor_float(c->b, FM_F32, 0), shape_argument(c, 0, NULL));
}

static int clamped_axis(int64_t axis, int rank)
{
    axis += axis < 0 ? rank : 0;
    return axis < 0 ? 0 : axis > rank ? rank : (int)axis;
}

static void shape(struct call *c)
{
    int rank = rank_of(c->in[0]);
    c->out[0] = tensor_sizes(c->b, dims_part(c->in[0]->type.shape,
                                             clamped_axis(onnx_int(c->node, "start", 0), rank),
                                             clamped_axis(onnx_int(c->node, "end", rank), rank)));
}

static void size(struct call *c)
{
    c->out[0] = tensor_int(c->b, FM_I64, type_elements(c->in[0]->type));
}

static double number_argument(struct call *c, size_t i)
{
    struct onnx_doubles list = floats_argument(c, i, NULL);
    if (list.count == 1)
        return list.items[0];
    refuse(c, "'%s' must be one number, not %zu", c->node->input[i], list.count);
    return 1;
}

static bool is_whole(struct call *c, size_t i)
{
    const double *known = tensor_floats(c->b, c->in[i]);
    return !known || *known == floor(*known);
}

static int64_t range_length(struct call *c)
{
    double step = number_argument(c, 2);
    if ((tensor_varying_size(c->in[0]) || tensor_varying_size(c->in[1])) &&
        step == (int32_t)fmax(fmin(step, INT32_MAX), -INT32_MAX) && step != 0) {
        struct ints start = sizes_argument(c, 0, NULL), limit = sizes_argument(c, 1, NULL);
        if (start.count == 1 && limit.count == 1 && is_whole(c, 0) && is_whole(c, 1)) {
            int64_t span = size_multiply(size_subtract(*limit.at, *start.at), step > 0 ? 1 : -1);
            return size_max(size_divide_up(span, (int64_t)fabs(step)), 0);
        }
    }
    double start = number_argument(c, 0), limit = number_argument(c, 1);
    double count = ceil((limit - start) / step);
    if (!(count <= INT32_MAX) || step == 0)
        refuse(c, "the range from %g to %g by %g is too long", start, limit, step);
    return count > 0 && tensor_ok(c->b) ? (int64_t)count : 0;
}

static void range(struct call *c)
{
    struct builder *b = c->b;
    struct value *y = tensor_iota(b, (struct type){c->in[0]->type.dtype, DIMS(range_length(c))}, 0);
    c->out[0] = add(b, multiply(b, y, tensor_reshape(b, c->in[2], NO_DIMS)),
                    tensor_reshape(b, c->in[0], NO_DIMS));
}

/* Column minus row, over the last two axes of x. */
static struct value *diagonal_numbers(struct builder *b, const struct value *x)
{
    return subtract(b, positions(b, size_of(x, -1)), with_axis(b, positions(b, size_of(x, -2)), 1));
}

static void eye_like(struct call *c)
{
    struct value *k = tensor_int(c->b, FM_I64, int_attribute(c, "k", 0));
    check_rank(c, c->in[0], 2, 2);
    c->out[0] = tensor_convert(c->b, equal(c->b, diagonal_numbers(c->b, c->in[0]), k),
                               dtype_attribute(c, "dtype", c->in[0]->type.dtype));
}

static void triangle(struct call *c)
{
    struct builder *b = c->b;
    struct value *x = c->in[0],
                 *k = c->in[1] ? tensor_reshape(b, c->in[1], NO_DIMS) : tensor_int(b, FM_I64, 0);
    enum comparison kept = int_attribute(c, "upper", 1) ? COMPARE_GE : COMPARE_LE;
    check_rank(c, x, 2, TENSOR_MAX_RANK);
    c->out[0] = tensor_select(b, tensor_compare(b, kept, false, diagonal_numbers(b, x), k), x,
                              like(b, x, 0));
}

static void one_hot(struct call *c)
{
    struct builder *b = c->b;
    int rank = rank_of(c->in[0]) + 1, axis = checked_axis(c, int_attribute(c, "axis", -1), rank);
    int64_t depth = int_argument(c, 1, NULL, 0);
    struct value *index =
        with_axis(b, wrapped_indices(b, c->in[0], tensor_int(b, FM_I64, depth)), axis);
    struct value *hot = equal(b, index, along_axis(b, positions(b, depth), axis, rank));
    c->out[0] = tensor_select(b, hot, tensor_slice_axis(b, c->in[2], 0, 1, 2),
                              tensor_slice_axis(b, c->in[2], 0, 0, 1));
}

const struct onnx_op onnx_generator_ops[] = {
    {"Constant", constant, 0, 0, "sparse_value value value_float value_floats value_int value_ints",
     0, 0},
    {"ConstantOfShape", constant_of_shape, 1, 1, "value", 0, 0},
    {"EyeLike", eye_like, 1, 1, "dtype k", 0, 0},
    {"OneHot", one_hot, 3, 3, "axis", 0, 0},
    {"Range", range, 3, 3, "stash_type", IN_FLOAT32, 0},
    {"Shape", shape, 1, 1, "end start", 0, 0},
    {"Size", size, 1, 1, "", 0, 0},
    {"Trilu", triangle, 1, 2, "upper", 0, 0},
    {0},
};
