/* Convolutions and pooling: a window that slides over the axes after batch and channel. */
#include "pack/readers/onnx/ops/window.h"
#include "pack/readers/onnx/compose.h"
#include "pack/readers/onnx/scaled.h"

enum auto_pad { EXPLICIT, SAME_UPPER, SAME_LOWER, VALID };

static enum auto_pad auto_pad_of(struct call *c)
{
    return (enum auto_pad)CHOICE(c, "auto_pad", "NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID");
}

static struct dims positive_list(struct call *c, const char *name, struct dims absent, int count)
{
    struct dims list = ints_attribute(c, name, absent);
    bool good = list.count == count;
    for (int i = 0; i < list.count; i++)
        good = good && list.at[i] > 0 && list.at[i] <= INT32_MAX;
    if (!good)
        refuse(c, "%s must be %d positive numbers", name, count);
    return good ? list : dims_repeat(count, 1);
}

/* The attributes as they stand, for the spatial axes. With no kernel, they give its size. */
static struct window window_attributes(struct call *c, const struct value *x,
                                       const struct value *kernel)
{
    int n = check_rank(c, x, 3, TENSOR_MAX_RANK / 2 + 2) ? rank_of(x) - 2 : 0;
    struct dims ones = dims_repeat(n, 1), pads = ints_attribute(c, "pads", dims_repeat(2 * n, 0));
    struct dims size = kernel ? dims_part(kernel->type.shape, 2, TENSOR_MAX_RANK) : NO_DIMS;
    if (pads.count != 2 * n)
        refuse(c, "pads must be %d numbers", 2 * n);
    if (auto_pad_of(c) != EXPLICIT || !tensor_ok(c->b))
        pads = dims_repeat(2 * n, 0);
    struct window window = {
        .size = positive_list(c, "kernel_shape", size, n),
        .stride = positive_list(c, "strides", ones, n),
        .window_dilation = positive_list(c, "dilations", ones, n),
        .pad_low = dims_part(pads, 0, n),
        .pad_high = dims_part(pads, n, 2 * n),
    };
    if (kernel && !dims_equal(window.size, size))
        refuse(c, "kernel_shape is not that of the weights, %s", type_text(kernel->type).text);
    return window;
}

static int64_t extent(const struct window *window, int i)
{
    return (window->size.at[i] - 1) * window->window_dilation.at[i] + 1;
}

static void share_padding(struct window *window, int i, int64_t total, bool more_at_end)
{
    int64_t half = size_divide(total, 2);
    window->pad_low.at[i] = more_at_end ? half : size_subtract(total, half);
    window->pad_high.at[i] = size_subtract(total, window->pad_low.at[i]);
}

static struct window sliding_window(struct call *c, const struct value *x,
                                    const struct value *kernel)
{
    struct window window = window_attributes(c, x, kernel);
    enum auto_pad mode = auto_pad_of(c);
    for (int i = 0; i < window.size.count && (mode == SAME_UPPER || mode == SAME_LOWER); i++) {
        int64_t size = size_of(x, 2 + i), stride = window.stride.at[i];
        int64_t total = size_subtract(extent(&window, i) - 1,
                                      size ? size_remainder(size_subtract(size, 1), stride) : -1);
        share_padding(&window, i, size_max(total, 0), mode == SAME_UPPER);
    }
    return window;
}

static struct convolution convolution_of(struct call *c, const struct value *x,
                                         struct window window)
{
    struct dims axes = dims_range(0, rank_of(x));
    return (struct convolution){axes, axes, axes, window,
                                .feature_groups = int_attribute(c, "group", 1)};
}

static struct value *convolve(struct call *c, struct value *x, struct value *kernel,
                              struct value *bias, struct window window)
{
    struct convolution convolution = convolution_of(c, x, window);
    struct value *y = tensor_convolution(c->b, x, kernel, &convolution, x->type.dtype);
    return bias ? add(c->b, y, along_axis(c->b, bias, 1, rank_of(y))) : y;
}

struct value *onnx_convolve_integers(struct call *c, struct quantized x, struct quantized kernel)
{
    struct convolution convolution = convolution_of(c, x.x, sliding_window(c, x.x, kernel.x));
    return tensor_quantized_convolution(c->b, x, kernel, &convolution);
}

static void conv(struct call *c)
{
    struct value *x = c->in[0], *kernel = c->in[1], *bias = c->in[2];
    int64_t terms = dims_product(dims_part(kernel->type.shape, 1, TENSOR_MAX_RANK));
    struct scaled_product product;
    if (!onnx_find_product(c, x, kernel, 0, terms, &product)) {
        c->out[0] = convolve(c, x, kernel, bias, sliding_window(c, x, kernel));
        return;
    }
    struct value *sums = onnx_convolve_integers(c, product.x, product.weights);
    c->out[0] = onnx_scale_product(c, &product, sums, 1,
                                   bias ? onnx_along_axis(c, bias, 1, rank_of(sums)) : NULL);
}

/* From [inputs, outputs / groups, ...] to [outputs, inputs / groups, ...]. */
static struct value *swap_channels(struct call *c, struct value *kernel)
{
    int64_t groups = int_attribute(c, "group", 1);
    if (groups < 1)
        return tensor_fail(c->b, "group must be positive");
    struct dims shape = kernel->type.shape;
    kernel = tensor_reshape(c->b, kernel,
                            dims_spliced(shape, 0, 1, DIMS(groups, size_of(kernel, 0) / groups)));
    kernel = moved_axis(c->b, kernel, 2, 1);
    return tensor_reshape(
        c->b, kernel,
        dims_spliced(shape, 0, 2, DIMS(groups * size_of(kernel, 1), size_of(kernel, 2))));
}

/* An ordinary convolution of the input spread out by the stride, with the kernel reversed. */
static void conv_transpose(struct call *c)
{
    struct value *x = c->in[0];
    struct window window = window_attributes(c, x, c->in[1]);
    int n = window.size.count;
    enum auto_pad mode = auto_pad_of(c);
    struct dims extra = ints_attribute(c, "output_padding", dims_repeat(n, 0));
    struct dims wanted = ints_attribute(c, "output_shape", NO_DIMS);
    if (extra.count != n || (wanted.count && wanted.count < n))
        refuse(c, "output_padding and output_shape must be %d numbers", n);
    for (int i = 0; i < n && tensor_ok(c->b); i++) {
        int64_t size = size_of(x, 2 + i), stride = window.stride.at[i];
        int64_t plain = size_multiply(size, stride),
                beyond = extent(&window, i) + extra.at[i] - stride;
        if (wanted.count && !tensor_is_fixed(c->b, size))
            return;
        if (wanted.count || mode == SAME_UPPER || mode == SAME_LOWER) {
            int64_t total = beyond + (wanted.count ? plain - wanted.at[wanted.count - n + i] : 0);
            share_padding(&window, i, total > 0 ? total : 0, mode == SAME_UPPER);
            window.pad_high.at[i] += total < 0 ? total : 0;
        }
        window.pad_low.at[i] = extent(&window, i) - 1 - window.pad_low.at[i];
        window.pad_high.at[i] = extent(&window, i) - 1 - window.pad_high.at[i] + extra.at[i];
    }
    window.base_dilation = window.stride;
    window.stride = NO_DIMS;
    struct value *kernel = tensor_reverse(c->b, swap_channels(c, c->in[1]), dims_range(2, 2 + n));
    c->out[0] = convolve(c, x, kernel, c->in[2], window);
}

/* With ceil_mode, a last window may overhang, provided that it starts before the padding. */
static int64_t overhang(struct call *c, const struct window *window, int i)
{
    if (!int_attribute(c, "ceil_mode", 0) || !tensor_is_fixed(c->b, size_of(c->in[0], 2 + i)))
        return 0;
    int64_t before_padding = size_of(c->in[0], 2 + i) + window->pad_low.at[i],
            stride = window->stride.at[i];
    int64_t room = before_padding + window->pad_high.at[i] - extent(window, i);
    if (room <= -stride)
        return 0;
    int64_t last_start = divide_up(room, stride) * stride;
    return last_start < before_padding ? last_start - room : 0;
}

/* Over all axes. `declared` gets the window without the overhang. */
static struct window pooling_window(struct call *c, struct window *declared)
{
    struct window spatial = sliding_window(c, c->in[0], NULL);
    struct window window = {
        .size = dims_joined(DIMS(1, 1), spatial.size),
        .stride = dims_joined(DIMS(1, 1), spatial.stride),
        .window_dilation = dims_joined(DIMS(1, 1), spatial.window_dilation),
        .pad_low = dims_joined(DIMS(0, 0), spatial.pad_low),
        .pad_high = dims_joined(DIMS(0, 0), spatial.pad_high),
    };
    if (declared)
        *declared = window;
    for (int i = 0; i < spatial.size.count; i++)
        window.pad_high.at[2 + i] = size_add(spatial.pad_high.at[i], overhang(c, &spatial, i));
    return window;
}

static struct value *pooled(struct builder *b, enum opcode code, struct value *x,
                            const struct window *window)
{
    struct value *identity = tensor_identity(b, code, x->type.dtype), *y;
    tensor_reduce_window(b, 1, &x, &identity, window, tensor_binary_region(b, code, x->type.dtype),
                         &y);
    return y;
}

static void average_pool(struct call *c)
{
    struct builder *b = c->b;
    struct value *x = c->in[0], *one = like(b, x, 1);
    struct window declared, window = pooling_window(c, &declared);
    struct value *sum = pooled(b, OP_ADD, x, &window);
    struct value *counted = filled(b, one, dims_spliced(x->type.shape, 0, 2, DIMS(1, 1)));
    if (int_attribute(c, "count_include_pad", 0)) {
        counted = tensor_pad(b, counted, one, declared.pad_low, declared.pad_high, NO_DIMS);
        for (int i = 0; i < window.size.count; i++) {
            window.pad_low.at[i] = 0;
            window.pad_high.at[i] = size_subtract(window.pad_high.at[i], declared.pad_high.at[i]);
        }
    }
    c->out[0] = divide(b, sum, pooled(b, OP_ADD, counted, &window));
}

static void lp_pool(struct call *c)
{
    struct builder *b = c->b;
    struct value *x = c->in[0];
    struct window window = pooling_window(c, NULL);
    double p = onnx_float(c->node, "p", 2);
    x = pooled(b, OP_ADD, tensor_binary(b, OP_POW, tensor_unary(b, OP_ABS, x), like(b, x, p)),
               &window);
    c->out[0] = tensor_binary(b, OP_POW, x, like(b, x, 1 / p));
}

/* Each element's position in the flattened tensor, with the spatial axes reversed if asked. */
static struct value *flat_positions(struct builder *b, struct dims shape, bool column_major)
{
    struct dims order = dims_range(0, shape.count), stored = shape;
    for (int i = 2; i < shape.count && column_major; i++) {
        order.at[i] = shape.count + 1 - i;
        stored.at[i] = shape.at[order.at[i]];
    }
    return tensor_transpose(b, tensor_reshape(b, positions(b, dims_product(shape)), stored), order);
}

static struct value *positions_of_maxima(struct call *c, const struct window *window)
{
    struct builder *b = c->b;
    struct value *x = nan_as_lowest(b, c->in[0]), *results[2];
    struct value *operands[] = {
        x, flat_positions(b, x->type.shape, int_attribute(c, "storage_order", 0))};
    struct value *initial[] = {tensor_identity(b, OP_MAX, x->type.dtype),
                               tensor_int(b, FM_I64, -1)};
    struct value *pairs[4];
    tensor_region_begin(b);
    for (int i = 0; i < 4; i++)
        pairs[i] = tensor_parameter(b, initial[i % 2]->type);
    struct value *better =
        either(b, less(b, pairs[0], pairs[2]), less(b, pairs[1], like(b, pairs[1], 0)));
    for (int i = 0; i < 2; i++)
        pairs[i] = tensor_select(b, better, pairs[2 + i], pairs[i]);
    tensor_reduce_window(b, 2, operands, initial, window, tensor_region_end(b, 2, pairs), results);
    return results[1];
}

static void max_pool(struct call *c)
{
    struct window window = pooling_window(c, NULL);
    c->out[0] = pooled(c->b, OP_MAX, nan_as_lowest(c->b, c->in[0]), &window);
    if (wants_output(c, 1))
        c->out[1] = positions_of_maxima(c, &window);
}

#define POOL_ATTRIBUTES "auto_pad ceil_mode dilations kernel_shape pads strides"

const struct onnx_op onnx_window_ops[] = {
    {"AveragePool", average_pool, 1, 1, POOL_ATTRIBUTES " count_include_pad", IN_FLOAT32, 0},
    {"Conv", conv, 2, 3, CONV_ATTRIBUTES, IN_FLOAT32, 0},
    {"ConvTranspose", conv_transpose, 2, 3, CONV_ATTRIBUTES " output_padding output_shape",
     IN_FLOAT32, 0},
    {"LpPool", lp_pool, 1, 1, POOL_ATTRIBUTES " p", IN_FLOAT32, 0},
    {"MaxPool", max_pool, 1, 1, POOL_ATTRIBUTES " storage_order", 0, 0},
    {0},
};
