/* Ops that cut, join and pad at places known at pack time. */
#include <stdlib.h>

#include "pack/readers/onnx/compose.h"
#include "pack/readers/onnx/lower.h"

/* Exporters write "to the end" as this, as 10^9, or as the greatest integer. */
enum { BEYOND_ANY_BATCH = 999999999 };

/* Counted from the end if negative. Numbers beyond any size stand for the ends. */
static int64_t position_in(int64_t size, int64_t position)
{
    if (!size_varies(position))
        position = size_clamp(position, -(INT64_C(1) << 59), INT64_C(1) << 59);
    if (size_is_open(size) && !size_varies(position) && llabs(position) >= BEYOND_ANY_BATCH)
        return position < 0 ? -1 : size;
    return size_add(position, size_multiply(size_at_least(-1, position), size));
}

static struct value *slice_one_axis(struct builder *b, struct value *x, int axis, int64_t start,
                                    int64_t end, int64_t step)
{
    int64_t size = size_of(x, axis);
    if (!size)
        return x;
    if (step < 0 && (end == INT32_MAX || end == INT64_MAX)) /* "to the end", in ONNX Runtime */
        end = INT64_MIN;
    start = position_in(size, start);
    end = position_in(size, end);
    step = size_clamp(step, -size_most(size), size_most(size));
    if (step < 0) {
        int64_t last = size_subtract(size, 1);
        x = tensor_reverse(b, x, DIMS(axis));
        start = size_subtract(last, size_clamp(start, 0, last));
        end = size_subtract(last, size_clamp(end, -1, last));
        step = -step;
    }
    struct dims starts = dims_repeat(rank_of(x), 0), limits = x->type.shape,
                steps = dims_repeat(rank_of(x), 1);
    starts.at[axis] = size_clamp(start, 0, size);
    limits.at[axis] = size_clamp(end, starts.at[axis], size);
    steps.at[axis] = step;
    return tensor_slice(b, x, starts, limits, steps);
}

static void slice(struct call *c)
{
    struct value *x = c->in[0];
    struct ints starts = sizes_argument(c, 1, "starts"), ends = sizes_argument(c, 2, "ends");
    struct dims axes = dims_argument(c, 3, "axes");
    struct ints steps = ints_argument(c, 4, NULL);
    axes = checked_axes(c, axes.count ? axes : dims_range(0, (int64_t)starts.count), rank_of(x));
    if (ends.count != starts.count || (size_t)axes.count != starts.count ||
        (steps.count && steps.count != starts.count))
        refuse(c, "starts, ends, axes and steps differ in length");
    for (int i = 0; i < axes.count && tensor_ok(c->b); i++) {
        int64_t step = steps.count ? steps.at[i] : 1;
        if (!step)
            refuse(c, "a step is 0");
        x = slice_one_axis(c->b, x, (int)axes.at[i], starts.at[i], ends.at[i], step);
    }
    c->out[0] = x;
}

static void split(struct call *c)
{
    int axis = axis_attribute(c, 0);
    struct ints sizes = sizes_argument(c, 1, "split");
    int64_t size = size_of(c->in[0], axis), count = (int64_t)c->node->n_output, start = 0;
    if (sizes.count && sizes.count != c->node->n_output)
        refuse(c, "it has %zu sizes for %zu outputs", sizes.count, c->node->n_output);
    for (int64_t i = 0; i < count && tensor_ok(c->b); i++) {
        int64_t part = sizes.count
                           ? size_clamp(sizes.at[i], -1, size_add(size, 1))
                           : size_clamp(size_divide_up(size, count), 0, size_subtract(size, start));
        c->out[i] = tensor_slice_axis(c->b, c->in[0], axis, start, size_add(start, part));
        start = size_add(start, part);
    }
    if (start != size)
        refuse(c, "the sizes add up to %s, not %s", size_text(start).text, size_text(size).text);
}

static void concat(struct call *c)
{
    c->out[0] = tensor_concat(c->b, c->node->n_input, c->in, axis_attribute(c, 1));
}

enum padding { PAD_CONSTANT, PAD_REFLECT, PAD_EDGE, PAD_WRAP };

/* Where the elements at positions first, first + 1, ... outside 0 to size come from. */
static struct value *margin_sources(struct builder *b, enum padding mode, int64_t size,
                                    int64_t first, int64_t count)
{
    struct value *at = add(b, positions(b, count), tensor_int(b, FM_I64, first));
    if (mode == PAD_EDGE || size == 1)
        return at; /* take clamps */
    struct value *period = tensor_int(
        b, FM_I64, mode == PAD_WRAP ? size : size_max(size_subtract(size_multiply(2, size), 2), 1));
    at = wrapped_indices(b, tensor_binary(b, OP_REM, at, period), period);
    return mode == PAD_WRAP ? at : minimum(b, at, subtract(b, period, at));
}

static struct value *pad_from_itself(struct builder *b, struct value *x, enum padding mode,
                                     int axis, int64_t low, int64_t high)
{
    if (!tensor_is_fixed(b, low) || !tensor_is_fixed(b, high))
        return x;
    x = tensor_slice_axis(b, x, axis, low < 0 ? -low : 0,
                          size_add(size_of(x, axis), high < 0 ? high : 0));
    int64_t size = size_of(x, axis);
    struct value *y = x;
    if (low > 0)
        y = joined(b, take(b, x, margin_sources(b, mode, size, -low, low), axis), y, axis);
    if (high > 0)
        y = joined(b, y, take(b, x, margin_sources(b, mode, size, size, high), axis), axis);
    return y;
}

static void pad(struct call *c)
{
    struct builder *b = c->b;
    struct value *x = c->in[0];
    enum padding mode = (enum padding)CHOICE(c, "mode", "constant", "reflect", "edge", "wrap");
    struct ints pads = sizes_argument(c, 1, c->opset < 2 ? "paddings" : "pads");
    struct dims axes = checked_axes(
        c, c->in[3] ? dims_argument(c, 3, NULL) : dims_range(0, rank_of(x)), rank_of(x));
    struct dims low = dims_repeat(rank_of(x), 0), high = low;
    if (pads.count != 2 * (size_t)axes.count)
        refuse(c, "it has %zu pads for %d axes", pads.count, axes.count);
    for (int i = 0; i < axes.count && tensor_ok(b); i++) {
        int axis = (int)axes.at[i];
        low.at[axis] = size_clamp(pads.at[i], INT32_MIN, INT32_MAX);
        high.at[axis] = size_clamp(pads.at[axes.count + i], INT32_MIN, INT32_MAX);
        if (mode != PAD_CONSTANT && (low.at[axis] || high.at[axis]))
            x = pad_from_itself(b, x, mode, axis, low.at[axis], high.at[axis]);
    }
    struct value *value =
        c->in[2] ? tensor_reshape(b, c->in[2], NO_DIMS) : scalar_attribute(c, "value", 0, x);
    c->out[0] = mode == PAD_CONSTANT ? tensor_pad(b, x, value, low, high, NO_DIMS) : x;
}

static void center_crop_pad(struct call *c)
{
    struct value *x = c->in[0];
    struct dims sizes = dims_argument(c, 1, NULL);
    struct dims axes =
        checked_axes(c, ints_attribute(c, "axes", dims_range(0, rank_of(x))), rank_of(x));
    if (sizes.count != axes.count)
        refuse(c, "it has %d sizes for %d axes", sizes.count, axes.count);
    for (int i = 0; i < axes.count && tensor_ok(c->b); i++) {
        int64_t growth = sizes.at[i] - size_of(x, (int)axes.at[i]);
        x = padded_axis(c->b, x, like(c->b, x, 0), (int)axes.at[i], growth / 2,
                        growth - growth / 2);
    }
    c->out[0] = x;
}

const struct onnx_op onnx_slicing_ops[] = {
    {"CenterCropPad", center_crop_pad, 2, 2, "axes", 0, 0},
    {"Concat", concat, 1, ONNX_ANY, "axis", 0, 0},
    {"Pad", pad, 1, 4, "mode paddings pads value", 0, 0},
    {"Slice", slice, 1, 5, "axes ends starts", 0, 0},
    {"Split", split, 1, 2, "axis num_outputs split", 0, 0},
    {0},
};
