/* A convolution becomes a dot of its kernel with a view that slides over its input. Within this
 * file, input, kernel and result all have their features last. */
#include <inttypes.h>

#include "pack/tensor/builder/internal.h"

enum { MAX_PHASES = 16 };

/* Puts the second of the named axes, the features, last. */
static struct dims features_last(struct dims axes)
{
    struct dims order = dims_joined(DIMS(0), dims_range(2, axes.count));
    return dims_picked(axes, dims_joined(order, DIMS(1)));
}

/* The window over [batch, spatial..., feature]. */
static struct window widen_window(struct window w)
{
    struct dims *lists[] = {&w.pad_low, &w.pad_high,      &w.size,
                            &w.stride,  &w.base_dilation, &w.window_dilation};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        *lists[i] = dims_joined(dims_joined(DIMS(i >= 2), *lists[i]), DIMS(i >= 2));
    return w;
}

static bool check_convolution(struct builder *b, const struct value *x, const struct value *kernel,
                              struct convolution *c)
{
    int rank = x->type.shape.count;
    c->window.size = NO_DIMS;
    c->feature_groups += c->feature_groups == 0;
    c->batch_groups += c->batch_groups == 0;
    if (!require(b,
                 rank >= 2 && kernel->type.shape.count == rank && c->input_axes.count == rank &&
                     c->kernel_axes.count == rank && c->output_axes.count == rank,
                 "the ranks of the input, the kernel and their layouts differ") ||
        !require(b, 2 * rank <= TENSOR_MAX_RANK, "there are more than the limit of %d spatial axes",
                 TENSOR_MAX_RANK / 2 - 2) ||
        !check_axes(b, "the input's layout", c->input_axes, rank) ||
        !check_axes(b, "the kernel's layout", c->kernel_axes, rank) ||
        !check_axes(b, "the output's layout", c->output_axes, rank) ||
        !check_window(b, &c->window, rank - 2) ||
        !check_list(b, "the window's reversal", &c->reversed, rank - 2, 0, 0) ||
        !require(b,
                 c->feature_groups > 0 && c->batch_groups > 0 &&
                     (c->feature_groups == 1 || c->batch_groups == 1),
                 "the group counts are invalid"))
        return false;
    struct dims input = dims_picked(x->type.shape, c->input_axes);
    struct dims weights = dims_picked(kernel->type.shape, c->kernel_axes);
    int64_t groups = c->feature_groups * c->batch_groups;
    c->window.size = dims_picked(weights, dims_range(2, rank));
    return tensor_is_fixed(b, input.at[1]) && tensor_is_fixed(b, dims_product(weights)) &&
           require(
               b,
               size_divides(c->batch_groups, input.at[0]) && input.at[1] % c->feature_groups == 0 &&
                   input.at[1] / c->feature_groups == weights.at[1] && weights.at[0] % groups == 0,
               "the kernel %s does not fit the input %s in %" PRId64 " groups",
               type_text(kernel->type).text, type_text(x->type).text, groups);
}

/* [batch, position..., group, output feature, tap..., input feature] */
static struct value *input_view(struct builder *b, struct value *x, const struct convolution *c,
                                int64_t n_outputs)
{
    int spatial = c->window.size.count, feature = spatial + 1;
    struct dims taps = dims_range(1, feature);
    x = add_windows(b, x, tensor_int(b, x->type.dtype, 0), widen_window(c->window), taps);
    struct dims shape = x->type.shape;
    int64_t batch = size_divide(shape.at[0], c->batch_groups),
            n_inputs = shape.at[feature] / c->feature_groups;
    bool by_batch = c->batch_groups > 1;

    struct index_map map = identity_map(2 * spatial + 4);
    map.start = dims_repeat(shape.count, 0);
    map.axis = dims_joined(dims_range(0, feature), DIMS(by_batch ? 0 : feature, -1));
    map.axis =
        dims_joined(dims_joined(map.axis, dims_range(feature + 1, shape.count)), DIMS(feature));
    map.step.at[feature] = by_batch ? batch : n_inputs;
    shape.at[0] = batch;
    shape.count = feature;
    shape = dims_joined(shape, DIMS(c->feature_groups * c->batch_groups, n_outputs));
    return add_view(b, x, map, dims_joined(dims_joined(shape, c->window.size), DIMS(n_inputs)));
}

static struct value *kernel_view(struct builder *b, struct value *kernel, int spatial,
                                 struct dims shape)
{
    struct index_map map = identity_map(shape.count);
    map.start = dims_repeat(spatial + 2, 0);
    map.axis =
        dims_joined(dims_joined(dims_repeat(spatial + 1, -1), DIMS(0)), dims_range(0, spatial + 2));
    map.step.at[spatial + 1] = shape.at[spatial + 2];
    return add_view(b, kernel, map, shape);
}

static struct value *convolve_directly(struct builder *b, struct value *x, struct value *kernel,
                                       const struct convolution *c)
{
    int rank = x->type.shape.count;
    int64_t features = kernel->type.shape.at[0];
    x = input_view(b, x, c, features / (c->feature_groups * c->batch_groups));
    kernel = kernel_view(b, kernel, rank - 2, x->type.shape);
    struct value *sum = add_dot(b, x, kernel, (struct reduction){.n_axes = rank - 1});
    struct dims shape = sum->type.shape;
    shape.count = rank;
    shape.at[rank - 1] = features;
    return tensor_reshape(b, sum, shape);
}

/* The output's size along a spatial axis that is worth splitting into phases; otherwise 0. */
static int64_t phased_size(const struct value *x, const struct window *w, int i, int64_t room)
{
    int64_t phases = w->base_dilation.at[i], size = x->type.shape.at[1 + i];
    if (phases == 1 || phases > room || w->size.at[i] < phases || size == 0 ||
        size_varies(w->pad_low.at[i]) || w->stride.at[i] != 1 || w->window_dilation.at[i] != 1)
        return 0;
    int64_t padding = size_add(w->pad_low.at[i], w->pad_high.at[i]);
    return size_add(size_add(size_multiply(size, phases), padding), 2 - phases - w->size.at[i]);
}

/* In a transposed convolution, most taps fall between the inputs. The outputs of each phase use
 * the same few, so they are a plain convolution; the phases are then interleaved. */
static struct value *convolve(struct builder *b, struct value *x, struct value *kernel,
                              struct convolution c, int64_t room)
{
    const struct window w = c.window;
    int i = 0, rank = x->type.shape.count;
    while (i < w.size.count && size_most(phased_size(x, &w, i, room)) <= 0)
        i++;
    if (b->failed)
        return &b->harmless;
    if (i == w.size.count)
        return convolve_directly(b, x, kernel, &c);
    int64_t size = phased_size(x, &w, i, room), phases = w.base_dilation.at[i];
    int64_t each = size_divide_up(size, phases);
    struct value *parts[MAX_PHASES];
    struct dims start = dims_repeat(rank, 0), stride = dims_repeat(rank, 1), shape = NO_DIMS;
    stride.at[1 + i] = phases;
    c.window.base_dilation.at[i] = 1;
    for (int64_t phase = 0; phase < phases; phase++) {
        int64_t first_tap = start.at[1 + i] =
            ((w.pad_low.at[i] - phase) % phases + phases) % phases;
        int64_t taps = c.window.size.at[i] = divide_up(w.size.at[i] - first_tap, phases);
        int64_t low = c.window.pad_low.at[i] = (w.pad_low.at[i] - phase - first_tap) / phases;
        c.window.pad_high.at[i] =
            size_subtract(size_add(each, taps - 1 - low), x->type.shape.at[1 + i]);
        struct value *part = convolve(
            b, x, tensor_slice(b, kernel, start, kernel->type.shape, stride), c, room / phases);
        shape = part->type.shape;
        struct dims stacked = dims_joined(dims_picked(shape, dims_range(0, 2 + i)), DIMS(1));
        parts[phase] = tensor_reshape(
            b, part, dims_joined(stacked, dims_picked(shape, dims_range(2 + i, rank))));
    }
    shape.at[1 + i] = size_multiply(each, phases);
    x = tensor_reshape(b, tensor_concat(b, (size_t)phases, parts, 2 + i), shape);
    return tensor_slice_axis(b, x, 1 + i, 0, size);
}

/* Each group's features fill whole words. */
static struct value *words_by_group(struct builder *b, struct value *x, int64_t groups)
{
    if (b->failed)
        return &b->harmless;
    struct dims shape = x->type.shape, outer = dims_part(shape, 0, shape.count - 1);
    int64_t each = shape.at[outer.count] / groups;
    x = to_words(b, tensor_reshape(b, x, dims_joined(outer, DIMS(groups, each))));
    return tensor_reshape(b, x, dims_joined(outer, DIMS(groups * divide_up(each, WORD_BYTES))));
}

/* The padding is the zero point. Bytes that are a word each are widened first, to save a copy. */
static struct value *padded_words(struct builder *b, struct byte_factor x, struct convolution *c)
{
    struct window w = widen_window(c->window);
    c->window.pad_low = c->window.pad_high = dims_repeat(c->window.size.count, 0);
    struct value *zero = tensor_convert(b, x.zero, FM_U8);
    if (x.bytes->type.shape.at[w.size.count - 1] == c->feature_groups)
        return tensor_pad(b, tensor_convert(b, x.bytes, FM_U32), tensor_convert(b, zero, FM_U32),
                          w.pad_low, w.pad_high, NO_DIMS);
    return words_by_group(b, tensor_pad(b, x.bytes, zero, w.pad_low, w.pad_high, NO_DIMS),
                          c->feature_groups);
}

/* From one number for each group to one for each of its features. */
static struct value *for_each_feature(struct builder *b, struct value *x, int64_t features)
{
    struct dims shape = x->type.shape;
    int last = shape.count - 1;
    if (b->failed || shape.at[last] == 1)
        return x;
    x = tensor_broadcast(b, x, dims_joined(shape, DIMS(features / shape.at[last])),
                         dims_range(0, shape.count));
    shape.at[last] = features;
    return tensor_reshape(b, x, shape);
}

static struct value *convolve_bytes(struct builder *b, struct byte_factor x,
                                    struct byte_factor kernel, struct convolution c)
{
    struct dims shape = kernel.bytes->type.shape, one_a_group = shape;
    one_a_group.at[0] = c.feature_groups;
    struct value *words = padded_words(b, x, &c), *weights = to_words(b, kernel.bytes);
    struct value *ones = words_of_ones(b, FM_I8, one_a_group);
    if (b->failed)
        return &b->harmless;
    struct byte_sums sums = {.count = dims_product(dims_part(shape, 1, shape.count))};
    sums.weights = add_dot(b, words_of_ones(b, FM_U8, shape), weights,
                           (struct reduction){.n_axes = shape.count - 1});
    sums.activations = for_each_feature(b, convolve_directly(b, words, ones, &c), shape.at[0]);
    sums.products = convolve_directly(b, words, weights, &c);
    return without_zero_points(b, sums, x.zero, kernel.zero);
}

/* These three move the features to the last axis, and back. */
static struct value *input_in_order(struct builder *b, struct value *x, const struct convolution *c)
{
    return tensor_transpose(b, x, features_last(c->input_axes));
}

static struct value *kernel_in_order(struct builder *b, struct value *kernel,
                                     const struct convolution *c)
{
    struct dims reversed = NO_DIMS;
    for (int i = 0; i < c->reversed.count; i++)
        if (c->reversed.at[i])
            dims_push(&reversed, c->kernel_axes.at[2 + i]);
    return tensor_transpose(b, tensor_reverse(b, kernel, reversed), features_last(c->kernel_axes));
}

static struct value *result_in_order(struct builder *b, struct value *x,
                                     const struct convolution *c)
{
    struct dims axes = features_last(c->output_axes), shape = axes;
    for (int i = 0; i < axes.count; i++)
        shape.at[axes.at[i]] = x->type.shape.at[i];
    return tensor_broadcast(b, x, shape, axes);
}

struct value *tensor_quantized_convolution(struct builder *b, struct quantized x,
                                           struct quantized kernel,
                                           const struct convolution *convolution)
{
    struct convolution c = *convolution;
    if (!check_operands(b, x.x, kernel.x) || !check_convolution(b, x.x, kernel.x, &c))
        return &b->harmless;
    int rank = c.input_axes.count;
    int64_t features = kernel.x->type.shape.at[c.kernel_axes.at[0]];
    int64_t n_zeros = kernel.zero ? type_elements(kernel.zero->type) : 1;
    if (!require(b, !x.zero || type_elements(x.zero->type) == 1,
                 "the input must have one zero point") ||
        !require(b, n_zeros == 1 || n_zeros == features,
                 "the kernel must have one zero point, or one for each output"))
        return &b->harmless;
    x = (struct quantized){input_in_order(b, x.x, &c),
                           x.zero ? tensor_reshape(b, x.zero, NO_DIMS) : NULL};
    kernel.x = kernel_in_order(b, kernel.x, &c);
    bool in_bytes = are_bytes(x.x, kernel.x) && c.batch_groups == 1 &&
                    (!x.zero || x.zero->type.dtype == x.x->type.dtype) &&
                    dims_equal(c.window.base_dilation, dims_repeat(rank - 2, 1));
    if (kernel.zero)
        kernel.zero = tensor_reshape(
            b, kernel.zero, dims_joined(DIMS(n_zeros), dims_repeat(in_bytes ? 0 : rank - 1, 1)));
    if (!in_bytes) {
        x.x = tensor_centred(b, x);
        return result_in_order(b, convolve(b, x.x, tensor_centred(b, kernel), c, MAX_PHASES), &c);
    }
    struct byte_factor activations = as_activations(b, x), weights = as_weights(b, kernel);
    return b->failed ? &b->harmless
                     : result_in_order(b, convolve_bytes(b, activations, weights, c), &c);
}

struct value *tensor_convolution(struct builder *b, struct value *x, struct value *kernel,
                                 const struct convolution *convolution, fm_dtype dtype)
{
    struct convolution c = *convolution;
    if (!check_operands(b, x, kernel) || !check_convolution(b, x, kernel, &c))
        return &b->harmless;
    if (dtype == FM_I32 && are_bytes(x, kernel))
        return tensor_quantized_convolution(b, (struct quantized){.x = x},
                                            (struct quantized){.x = kernel}, convolution);
    x = input_in_order(b, to_factor(b, x, dtype), &c);
    x = convolve(b, x, kernel_in_order(b, to_factor(b, kernel, dtype), &c), c, MAX_PHASES);
    return tensor_convert(b, result_in_order(b, x, &c), dtype);
}
