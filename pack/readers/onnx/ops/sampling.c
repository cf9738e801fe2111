/* GridSample and AffineGrid: reading an image at positions computed at run time. */
#include "pack/readers/onnx/compose.h"
#include "pack/readers/onnx/lower.h"

enum mode { LINEAR, NEAREST, CUBIC };
enum margin { ZEROS, BORDER, REFLECTION };
enum { MAX_SPATIAL_AXES = 3, MAX_TAPS = 4 };

struct sampler {
    struct builder *b;
    enum mode mode;
    enum margin margin;
    bool align_corners;
    struct value *pixels; /* [batch, channels, all positions] */
    int n_axes, n_taps;
    struct tap {
        struct value *index, *weight, *inside; /* [batch, 1, samples] */
    } taps[MAX_SPATIAL_AXES][MAX_TAPS];
};

static struct value *kept_inside(const struct sampler *s, struct value *x, double size)
{
    struct builder *b = s->b;
    double low = s->align_corners ? 0 : -0.5, span = s->align_corners ? size - 1 : size;
    if (s->margin == REFLECTION && span > 0) {
        struct value *period = like(b, x, 2 * span);
        x = tensor_binary(b, OP_REM, tensor_unary(b, OP_ABS, plus(b, x, -low)), period);
        x = plus(b, minimum(b, x, subtract(b, period, x)), low);
    }
    return s->margin == ZEROS ? x : tensor_clamp(b, like(b, x, 0), x, like(b, x, size - 1));
}

/* Keys's kernel with a = -3/4, for a distance up to 1, or from 1 to 2 if `outer`. */
static struct value *cubic_weight(struct builder *b, struct value *x, bool outer)
{
    if (outer)
        return times(b, plus(b, multiply(b, plus(b, multiply(b, plus(b, x, -5), x), 8), x), -4),
                     -0.75);
    return plus(b, multiply(b, multiply(b, plus(b, times(b, x, 1.25), -2.25), x), x), 1);
}

/* `unit` runs from -1 to 1 across the axis. */
static void plan_axis(const struct sampler *s, struct value *unit, double size, struct tap *taps)
{
    struct builder *b = s->b;
    struct value *x = plus(b, unit, 1);
    x = s->align_corners ? times(b, x, (size - 1) / 2) : plus(b, times(b, x, size / 2), -0.5);
    x = s->mode == CUBIC ? x : kept_inside(s, x, size);
    struct value *base = tensor_unary(b, s->mode == NEAREST ? OP_ROUND_EVEN : OP_FLOOR, x);
    for (int k = 0; k < s->n_taps; k++) {
        struct value *at = plus(b, base, k - (s->mode == CUBIC));
        struct value *distance = tensor_unary(b, OP_ABS, subtract(b, x, at));
        at = s->mode == CUBIC ? kept_inside(s, at, size) : at;
        taps[k].index = tensor_convert(b, at, FM_I64);
        taps[k].inside = both(b, at_most(b, like(b, x, 0), at), less(b, at, like(b, x, size)));
        taps[k].weight = s->mode == CUBIC ? cubic_weight(b, distance, k % 3 == 0)
                                          : subtract(b, like(b, x, 1), distance);
    }
}

/* Interpolates along `axis` and those after it; `index` is the flat position in those before. */
static struct value *interpolate(const struct sampler *s, const int64_t *sizes, int axis,
                                 struct value *index)
{
    struct builder *b = s->b;
    if (axis == s->n_axes) {
        struct dims shape = DIMS(size_of(s->pixels, 0), size_of(s->pixels, 1), size_of(index, 2));
        return take_along_axis(b, s->pixels, tensor_broadcast_to(b, index, shape), 2);
    }
    struct value *sum = NULL;
    for (const struct tap *tap = s->taps[axis]; tap < s->taps[axis] + s->n_taps; tap++) {
        struct value *next =
            index ? add(b, times(b, index, (double)sizes[axis]), tap->index) : tap->index;
        struct value *term = interpolate(s, sizes, axis + 1, next);
        term = tensor_select(b, tap->inside, term, like(b, term, 0));
        term = s->mode == NEAREST ? term : multiply(b, term, convert_like(b, tap->weight, term));
        sum = sum ? add(b, sum, term) : term;
    }
    return sum;
}

static void grid_sample(struct call *c)
{
    static const enum mode modes[] = {LINEAR, LINEAR, NEAREST, CUBIC, CUBIC};
    struct builder *b = c->b;
    struct value *x = c->in[0], *grid = c->in[1];
    struct sampler s = {
        .b = b,
        .mode = modes[CHOICE(c, "mode", "linear", "bilinear", "nearest", "cubic", "bicubic")],
        .margin = (enum margin)CHOICE(c, "padding_mode", "zeros", "border", "reflection"),
        .align_corners = int_attribute(c, "align_corners", 0),
        .n_axes = rank_of(x) - 2,
    };
    s.n_taps = s.mode == NEAREST ? 1 : s.mode == LINEAR ? 2 : MAX_TAPS;
    if (s.mode != NEAREST && !fm_dtype_is_float(x->type.dtype))
        refuse(c, "interpolating %s is not supported", dtype_name(x->type.dtype));
    if (!check_rank(c, x, 3, 2 + MAX_SPATIAL_AXES) || !check_rank(c, grid, rank_of(x), rank_of(x)))
        return;
    struct dims sizes = dims_part(x->type.shape, 2, rank_of(x)),
                samples = dims_part(grid->type.shape, 1, 1 + s.n_axes);
    s.pixels = tensor_reshape(b, x, DIMS(size_of(x, 0), size_of(x, 1), dims_product(sizes)));
    grid = tensor_reshape(b, grid, DIMS(size_of(x, 0), 1, dims_product(samples), s.n_axes));
    for (int axis = 0; axis < s.n_axes; axis++) {
        int column = s.n_axes - 1 - axis; /* the grid lists x before y */
        struct value *unit = without_axis(b, tensor_slice_axis(b, grid, 3, column, column + 1), 3);
        plan_axis(&s, unit, (double)sizes.at[axis], s.taps[axis]);
    }
    c->out[0] = tensor_reshape(b, interpolate(&s, sizes.at, 0, NULL),
                               dims_spliced(x->type.shape, 2, rank_of(x), samples));
}

static void affine_grid(struct call *c)
{
    struct builder *b = c->b;
    struct value *theta = c->in[0];
    struct dims sizes = dims_part(dims_argument(c, 1, NULL), 2, TENSOR_MAX_RANK);
    struct type column = {theta->type.dtype, dims_joined(sizes, DIMS(1))};
    struct value *points = filled(b, like(b, theta, 1), column.shape);
    for (int axis = 0; axis < sizes.count; axis++) {
        double size = (double)sizes.at[axis];
        struct value *x = tensor_iota(b, column, axis);
        if (int_attribute(c, "align_corners", 0))
            x = times(b, x, size > 1 ? 2 / (size - 1) : 0);
        else
            x = times(b, plus(b, x, 0.5), 2 / size);
        points = joined(b, plus(b, x, -1), points, sizes.count);
    }
    struct dot_dims dims = {.lhs_contract = DIMS(2), .rhs_contract = DIMS(sizes.count)};
    c->out[0] =
        moved_axis(b, tensor_dot(b, theta, points, &dims, column.dtype), 1, sizes.count + 1);
}

const struct onnx_op onnx_sampling_ops[] = {
    {"AffineGrid", affine_grid, 2, 2, "align_corners", IN_FLOAT32, 0},
    {"GridSample", grid_sample, 2, 2, "align_corners mode padding_mode", IN_FLOAT32, 0},
    {0},
};
