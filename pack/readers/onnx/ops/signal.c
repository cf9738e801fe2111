/* Fourier transforms and their windows. A signal's last axis has size 1 if it is real, else 2. */
#include <math.h>

#include "pack/readers/common/fourier.h"
#include "pack/readers/onnx/compose.h"
#include "pack/readers/onnx/lower.h"

static struct pair signal_parts(struct call *c, struct value *x)
{
    if (size_of(x, -1) == 2)
        return pair_from_last_axis(c->b, x);
    if (size_of(x, -1) != 1)
        refuse(c, "the last size of %s must be 1 for real numbers or 2 for complex ones",
               type_text(x->type).text);
    return (struct pair){without_axis(c->b, x, rank_of(x) - 1), NULL};
}

static struct value *spectrum(struct call *c, struct pair z, int axis, bool inverse, bool one_sided)
{
    if (one_sided && z.im)
        refuse(c, "onesided needs a real signal");
    z = fourier(c->b, c->reader->source->arena, z, axis, inverse);
    return pair_to_last_axis(c->b, one_sided ? fourier_half(c->b, z, axis) : z);
}

static void dft(struct call *c)
{
    struct builder *b = c->b;
    struct value *x = c->in[0];
    bool inverse = int_attribute(c, "inverse", 0), one_sided = int_attribute(c, "onesided", 0);
    bool to_real = inverse && one_sided;
    int axis = checked_axis(c, int_argument(c, 2, "axis", c->opset < 20 ? 1 : -2), rank_of(x));
    if (axis == rank_of(x) - 1)
        refuse(c, "the last axis holds the parts of a number, and cannot be transformed");
    int64_t size = size_of(x, axis);
    if (!c->in[1] && !tensor_is_fixed(b, size))
        return;
    int64_t n = int_argument(c, 1, NULL, to_real ? 2 * (size - 1) : size);
    if (n < 1)
        refuse(c, "the length must be positive");
    x = padded_axis(b, x, like(b, x, 0), axis, 0, size_subtract(to_real ? n / 2 + 1 : n, size));
    if (!tensor_ok(b))
        return;
    struct pair z = signal_parts(c, x);
    if (!to_real) {
        c->out[0] = spectrum(c, z, axis, inverse, one_sided);
        return;
    }
    x = fourier_to_real(b, c->reader->source->arena, z.im ? z : pair_from_real(b, z.re), axis, n);
    c->out[0] = with_axis(b, x, rank_of(x));
}

static void stft(struct call *c)
{
    struct builder *b = c->b;
    struct value *x = c->in[0], *window = c->in[2];
    if (!check_rank(c, x, 2, 3) || (window && !check_rank(c, window, 1, 1)))
        return;
    x = rank_of(x) == 2 ? with_axis(b, x, 2) : x; /* as PyTorch exports a real signal */
    int64_t step = int_argument(c, 1, NULL, 1), size = size_of(x, 1);
    int64_t length = int_argument(c, 3, NULL, window ? size_of(window, 0) : size);
    if (tensor_is_fixed(b, length) && (step < 1 || length < 1 || !size_never_above(length, size)))
        refuse(c, "frame_step must be positive, and a frame must fit in the shortest signal");
    if (window && size_of(window, 0) != length)
        refuse(c, "the window's length is not frame_length");
    if (!tensor_ok(b))
        return;
    int64_t n_frames = size_add(size_divide(size_subtract(size, length), step), 1);
    struct value *starts = times(b, positions(b, n_frames), (double)step);
    x = take(b, x, add(b, with_axis(b, starts, 1), positions(b, length)), 1);
    x = window ? multiply(b, x, with_axis(b, window, 1)) : x;
    if (tensor_ok(b))
        c->out[0] = spectrum(c, signal_parts(c, x), 2, false, int_attribute(c, "onesided", 1));
}

/* a0 - a1 cos(angle) + a2 cos(2 angle), over one turn. */
static void cosine_window(struct call *c, double a0, double a1, double a2)
{
    struct builder *b = c->b;
    int64_t n = int_argument(c, 0, NULL, 0), period = n - !int_attribute(c, "periodic", 1);
    struct value *angle =
        times(b, tensor_convert(b, positions(b, n), FM_F64), 2 * M_PI / (double)period);
    struct value *first = times(b, tensor_unary(b, OP_COS, angle), -a1);
    struct value *second = times(b, tensor_unary(b, OP_COS, times(b, angle, 2)), a2);
    c->out[0] = tensor_convert(b, add(b, plus(b, first, a0), second),
                               dtype_attribute(c, "output_datatype", FM_F32));
}

static void hann_window(struct call *c)
{
    cosine_window(c, 0.5, 0.5, 0);
}

static void hamming_window(struct call *c)
{
    if (c->opset < 29)
        cosine_window(c, 25.0 / 46, 21.0 / 46, 0);
    else
        cosine_window(c, onnx_float(c->node, "alpha", 0.54f), onnx_float(c->node, "beta", 0.46f),
                      0);
}

static void blackman_window(struct call *c)
{
    cosine_window(c, 0.42, 0.5, 0.08);
}

const struct onnx_op onnx_signal_ops[] = {
    {"BlackmanWindow", blackman_window, 1, 1, "output_datatype periodic", 0, 0},
    {"DFT", dft, 1, 3, "axis inverse onesided", IN_FLOAT32, 0},
    {"HammingWindow", hamming_window, 1, 1, "alpha beta output_datatype periodic", 0, 0},
    {"HannWindow", hann_window, 1, 1, "output_datatype periodic", 0, 0},
    {"STFT", stft, 2, 4, "onesided", IN_FLOAT32, 0},
    {0},
};
