/* The transform is written in the tensor IR, which gives it every variant's vectors and the same
 * bits on each. A length with small factors takes Stockham's form of Cooley and Tukey's algorithm:
 * one small matrix product for each factor. Any other becomes a convolution, by Bluestein's. */
#include "pack/readers/common/fourier.h"

#include <inttypes.h>
#include <math.h>

#include "pack/readers/common/shorthand.h"
#include "pack/tensor/scalar.h"

/* A factor of 16 fills the widest vector. A product costs a row of its matrix for each element, so
 * past 64 the three transforms of a convolution are cheaper. */
enum { BEST_RADIX = 16, LARGEST_RADIX = 64 };

struct transform {
    struct builder *b;
    struct arena *arena;
    fm_dtype dtype;
    int sign; /* of the exponent */
};

static int last_axis(const struct value *x)
{
    return x->type.shape.count - 1;
}

struct pair pair_from_last_axis(struct builder *b, struct value *x)
{
    int axis = last_axis(x);
    struct dims shape = dims_part(x->type.shape, 0, axis);
    return (struct pair){tensor_reshape(b, tensor_slice_axis(b, x, axis, 0, 1), shape),
                         tensor_reshape(b, tensor_slice_axis(b, x, axis, 1, 2), shape)};
}

struct value *pair_to_last_axis(struct builder *b, struct pair z)
{
    struct dims shape = dims_joined(z.re->type.shape, DIMS(1));
    struct value *parts[] = {tensor_reshape(b, z.re, shape), tensor_reshape(b, z.im, shape)};
    return tensor_concat(b, 2, parts, shape.count - 1);
}

struct pair pair_from_real(struct builder *b, struct value *x)
{
    return (struct pair){x, tensor_broadcast_to(b, tensor_int(b, x->type.dtype, 0), x->type.shape)};
}

typedef struct value *real_product(struct builder *b, struct value *x, struct value *y);

/* [..., r, m] and [r, k] give [..., m, k]. */
static struct value *by_matrix(struct builder *b, struct value *x, struct value *y)
{
    struct dot_dims dims = {.lhs_contract = DIMS(last_axis(x) - 1), .rhs_contract = DIMS(0)};
    return tensor_dot(b, x, y, &dims, x->type.dtype);
}

static struct pair product(struct builder *b, real_product *real, struct pair z, struct pair w)
{
    struct pair y = {real(b, z.re, w.re), real(b, z.re, w.im)};
    if (!z.im)
        return y;
    return (struct pair){subtract(b, y.re, real(b, z.im, w.im)), add(b, y.im, real(b, z.im, w.re))};
}

struct pair pair_multiply(struct builder *b, struct pair z, struct pair w)
{
    return product(b, multiply, z, w);
}

static struct pair reshaped(struct builder *b, struct pair z, struct dims shape)
{
    return (struct pair){tensor_reshape(b, z.re, shape),
                         z.im ? tensor_reshape(b, z.im, shape) : NULL};
}

static struct pair moved(struct builder *b, struct pair z, int from, int to)
{
    struct dims order =
        dims_spliced(axes_except(z.re->type.shape.count, DIMS(from)), to, to, DIMS(from));
    return (struct pair){tensor_transpose(b, z.re, order),
                         z.im ? tensor_transpose(b, z.im, order) : NULL};
}

static struct pair sliced(struct builder *b, struct pair z, int axis, int64_t start, int64_t limit)
{
    return (struct pair){tensor_slice_axis(b, z.re, axis, start, limit),
                         tensor_slice_axis(b, z.im, axis, start, limit)};
}

static struct pair divided(struct builder *b, struct pair z, int64_t n)
{
    struct value *divisor = tensor_int(b, z.re->type.dtype, n);
    return (struct pair){divide(b, z.re, divisor), divide(b, z.im, divisor)};
}

/* With our own sine and cosine, so that an archive does not depend on the packer's libm. */
static double circular(enum opcode code, double angle)
{
    return scalar_to_double(FM_F64,
                            scalar_apply(code, FM_F64, scalar_from_double(FM_F64, angle), 0));
}

/* Stores exp(sign 2 pi i k / n). Whole quarter turns are taken out first, so they are exact. */
static void store_root(const struct transform *t, void *const parts[2], int64_t at, int64_t k,
                       int64_t n)
{
    k %= n;
    int64_t quarters = (8 * k + n) / (2 * n);
    double angle = M_PI_2 * (double)(4 * k - quarters * n) / (double)n;
    double cosine = circular(OP_COS, angle), sine = circular(OP_SIN, angle);
    double turned[] = {cosine, -sine, -cosine, sine};
    scalar_store(t->dtype, parts[0], at, scalar_from_double(t->dtype, turned[quarters % 4]));
    scalar_store(t->dtype, parts[1], at,
                 scalar_from_double(t->dtype, t->sign * turned[(quarters + 3) % 4]));
}

/* Makes a constant that the caller then fills through `parts`, if the builder is still well. */
static struct pair new_table(const struct transform *t, struct dims shape, void *parts[2])
{
    struct type type = {t->dtype, shape};
    for (int i = 0; i < 2; i++)
        if (!(parts[i] = arena_array(t->arena, (size_t)type_bytes(type), 1)))
            tensor_fail(t->b, "out of memory");
    return (struct pair){tensor_constant(t->b, type, parts[0]),
                         tensor_constant(t->b, type, parts[1])};
}

/* The n-th root of unity to the power row * column. */
static struct pair roots(const struct transform *t, int64_t rows, int64_t columns, int64_t n)
{
    void *parts[2];
    struct pair table = new_table(t, DIMS(rows, columns), parts);
    for (int64_t i = 0; i < rows * columns && tensor_ok(t->b); i++)
        store_root(t, parts, i, i / columns * (i % columns), n);
    return table;
}

/* The next factor to take out of n, or 0 if all are too large. */
static int64_t radix_of(int64_t n)
{
    if (n <= 2 * BEST_RADIX)
        return n;
    for (int64_t radix = BEST_RADIX; radix > 1; radix--)
        if (n % radix == 0)
            return radix;
    for (int64_t radix = BEST_RADIX; radix <= LARGEST_RADIX; radix++)
        if (n % radix == 0)
            return radix;
    return 0;
}

static bool has_small_factors(int64_t n)
{
    while (n > 1 && radix_of(n))
        n /= radix_of(n);
    return n == 1;
}

/* Along the last axis, seen as [done, rest]: `done` transforms of length `rest` are still to do. */
static struct pair by_factors(const struct transform *t, struct pair z)
{
    struct builder *b = t->b;
    int axis = last_axis(z.re);
    struct dims shape = z.re->type.shape;
    for (int64_t done = 1, rest = axis < 0 ? 1 : shape.at[axis]; rest > 1 && tensor_ok(b);) {
        int64_t radix = radix_of(rest), next = rest / radix;
        z = reshaped(b, z, dims_spliced(shape, axis, axis + 1, DIMS(done, radix, next)));
        z = product(b, by_matrix, z, roots(t, radix, radix, radix));
        if (next > 1)
            z = pair_multiply(b, z, roots(t, next, radix, rest));
        z = moved(b, z, axis + 2, axis);
        done *= radix;
        rest = next;
    }
    return reshaped(b, z.im ? z : pair_from_real(b, z.re), shape);
}

/* exp(sign pi i k^2 / n) for `count` values of k, which wrap to negative ones from n on. */
static struct pair chirp(const struct transform *t, int64_t n, int64_t count)
{
    void *parts[2];
    struct pair table = new_table(t, DIMS(count), parts);
    for (int64_t i = 0; i < count && tensor_ok(t->b); i++) {
        int64_t k = i < n ? i : count - i;
        store_root(t, parts, i, k * k, 2 * n);
    }
    return table;
}

/* j k = (j^2 + k^2 - (k - j)^2) / 2, so the transform is a convolution between two chirps. */
static struct pair by_convolution(const struct transform *t, struct pair z)
{
    struct builder *b = t->b;
    struct transform back = {b, t->arena, t->dtype, -t->sign};
    int axis = last_axis(z.re);
    int64_t n = z.re->type.shape.at[axis], length = 1;
    while (length < 2 * n - 1)
        length *= 2;
    struct pair weights = chirp(t, n, n);
    struct pair filter = divided(b, by_factors(t, chirp(&back, n, length)), length);
    struct dims high = dims_joined(dims_repeat(axis, 0), DIMS(length - n));
    struct value *zero = tensor_int(b, t->dtype, 0);
    z = pair_multiply(b, z, weights);
    z = (struct pair){tensor_pad(b, z.re, zero, NO_DIMS, high, NO_DIMS),
                      tensor_pad(b, z.im, zero, NO_DIMS, high, NO_DIMS)};
    z = by_factors(&back, pair_multiply(b, by_factors(t, z), filter));
    return pair_multiply(b, sliced(b, z, axis, 0, n), weights);
}

struct pair fourier(struct builder *b, struct arena *arena, struct pair z, int axis, bool inverse)
{
    struct transform t = {b, arena, z.re->type.dtype, inverse ? 1 : -1};
    int last = last_axis(z.re);
    int64_t n = axis >= 0 && axis <= last ? z.re->type.shape.at[axis] : 0;
    if (t.dtype != FM_F32 && t.dtype != FM_F64)
        tensor_fail(b, "a Fourier transform does not take %s", dtype_name(t.dtype));
    if (tensor_is_fixed(b, n) && (n < 1 || n > FOURIER_MAX_LENGTH))
        tensor_fail(b, "a Fourier transform's length must be 1 to %d, not %" PRId64,
                    FOURIER_MAX_LENGTH, n);
    if (!tensor_ok(b))
        return pair_from_real(b, z.re);
    z = moved(b, z, axis, last);
    if (tensor_ok(b))
        z = has_small_factors(n) ? by_factors(&t, z) : by_convolution(&t, z);
    return moved(b, inverse ? divided(b, z, n) : z, last, axis);
}

struct pair fourier_half(struct builder *b, struct pair spectrum, int axis)
{
    return sliced(b, spectrum, axis, 0, spectrum.re->type.shape.at[axis] / 2 + 1);
}

struct value *fourier_to_real(struct builder *b, struct arena *arena, struct pair half, int axis,
                              int64_t n)
{
    struct pair mirror = sliced(b, half, axis, 1, (n + 1) / 2);
    half = sliced(b, half, axis, 0, n / 2 + 1);
    struct value *re[] = {half.re, tensor_reverse(b, mirror.re, DIMS(axis))};
    struct value *im[] = {half.im,
                          tensor_unary(b, OP_NEG, tensor_reverse(b, mirror.im, DIMS(axis)))};
    struct pair whole = {tensor_concat(b, 2, re, axis), tensor_concat(b, 2, im, axis)};
    return fourier(b, arena, whole, axis, true).re;
}
