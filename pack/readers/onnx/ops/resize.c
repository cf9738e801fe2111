/* Resize, one axis at a time: each result is a weighted sum of a few inputs, its taps. */
#include <math.h>

#include "pack/readers/onnx/compose.h"
#include "pack/readers/onnx/lower.h"

enum mode { NEAREST, LINEAR, CUBIC };
enum mapping {
    HALF_PIXEL,
    SYMMETRIC,
    PYTORCH_HALF_PIXEL,
    ALIGN_CORNERS,
    ASYMMETRIC,
    TF_HALF_PIXEL,
    CROP
};
enum rounding { PREFER_FLOOR, PREFER_CEIL, FLOOR, CEIL };
enum { MAX_TAPS = 256 };

struct method {
    enum mode mode;
    enum mapping mapping;
    enum rounding rounding;
    bool antialias, exclude_outside;
    double cubic_a;
};

struct axis_plan {
    int axis;
    int64_t from, to; /* sizes */
    double scale, crop_start, crop_end;
};

/* In float, as ONNX Runtime and PyTorch compute it: the rounding decides which input is nearest. */
static float source_position(const struct method *method, const struct axis_plan *plan, int64_t i)
{
    float x = (float)i, scale = (float)plan->scale, last = (float)(plan->from - 1);
    float start = (float)plan->crop_start, span = (float)plan->crop_end - start;
    switch (method->mapping) {
    case SYMMETRIC:
        return (float)plan->from / 2 * (1 - (float)plan->to / (scale * (float)plan->from)) +
               (x + 0.5f) / scale - 0.5f;
    case PYTORCH_HALF_PIXEL:
        return plan->to > 1 ? (x + 0.5f) / scale - 0.5f : 0;
    case ALIGN_CORNERS:
        return plan->to > 1 ? x * last / (float)(plan->to - 1) : 0;
    case ASYMMETRIC:
        return x / scale;
    case TF_HALF_PIXEL:
        return (x + 0.5f) / scale;
    case CROP:
        return start * last +
               (plan->to > 1 ? x * span * last / (float)(plan->to - 1) : span * last / 2);
    default:
        return (x + 0.5f) / scale - 0.5f;
    }
}

static double nearest(enum rounding rounding, double x)
{
    switch (rounding) {
    case PREFER_FLOOR:
        return ceil(x - 0.5);
    case PREFER_CEIL:
        return floor(x + 0.5);
    default:
        return rounding == FLOOR ? floor(x) : ceil(x);
    }
}

static double filter(const struct method *method, double distance)
{
    double x = fabs(distance), a = method->cubic_a;
    if (method->mode == LINEAR)
        return x < 1 ? 1 - x : 0;
    if (x <= 1)
        return ((a + 2) * x - (a + 3)) * x * x + 1;
    return x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

struct taps {
    int64_t count, outputs;
    int64_t *sources; /* [count, outputs] */
    double *weights;
    bool *outside; /* [outputs] */
};

static void fill_taps(const struct method *method, const struct axis_plan *plan, double narrowing,
                      struct taps *taps)
{
    double last = (double)(plan->from - 1);
    for (int64_t i = 0; i < plan->to; i++) {
        double x = source_position(method, plan, i), total = 0;
        int64_t before = taps->count / 2 - 1;
        double first =
            method->mode == NEAREST ? nearest(method->rounding, x) : floor(x) - (double)before;
        taps->outside[i] = x < 0 || x > last;
        for (int64_t k = 0; k < taps->count; k++) {
            double at = first + (double)k, inside = fmin(fmax(at, 0), last);
            double weight =
                method->exclude_outside && at != inside ? 0 : filter(method, (at - x) * narrowing);
            taps->sources[k * plan->to + i] = (int64_t)inside;
            total += taps->weights[k * plan->to + i] = weight;
        }
        for (int64_t k = 0; k < taps->count; k++)
            taps->weights[k * plan->to + i] /= total;
    }
}

static bool plan_taps(struct call *c, const struct method *method, const struct axis_plan *plan,
                      struct taps *taps)
{
    double narrowing = method->antialias ? fmin(plan->scale, 1) : 1;
    double count =
        method->mode == NEAREST ? 1 : 2 * ceil((method->mode == LINEAR ? 1 : 2) / narrowing);
    if (count > MAX_TAPS || count * (double)plan->to > ONNX_MAX_TABLE) {
        refuse(c, "scaling axis %d by %g is past the limit", plan->axis, plan->scale);
        return false;
    }
    taps->count = (int64_t)count;
    taps->outputs = plan->to;
    taps->sources = onnx_allocate(c->reader, (size_t)(taps->count * plan->to), sizeof(int64_t));
    taps->weights = onnx_allocate(c->reader, (size_t)(taps->count * plan->to), sizeof(double));
    taps->outside = onnx_allocate(c->reader, (size_t)plan->to, sizeof(bool));
    if (tensor_ok(c->b))
        fill_taps(method, plan, narrowing, taps);
    return tensor_ok(c->b);
}

static bool only_repeats(const struct axis_plan *plan, const struct taps *taps)
{
    bool repeats = taps->count == 1 && plan->from && plan->to && plan->to % plan->from == 0;
    for (int64_t i = 0; repeats && i < plan->to; i++)
        repeats = taps->sources[i] == i / (plan->to / plan->from);
    return repeats;
}

static struct value *first_of(struct builder *b, int64_t wanted, struct type type,
                              const void *table)
{
    return tensor_slice_axis(b, tensor_constant(b, type, table), 0, 0, wanted);
}

static struct value *weighted_taps(struct builder *b, struct value *x, const struct axis_plan *plan,
                                   const struct taps *taps)
{
    struct value *sum = NULL;
    for (int64_t k = 0; k < taps->count; k++) {
        struct value *sources = first_of(b, plan->to, (struct type){FM_I64, DIMS(taps->outputs)},
                                         taps->sources + k * taps->outputs);
        struct value *weights = first_of(b, plan->to, (struct type){FM_F64, DIMS(taps->outputs)},
                                         taps->weights + k * taps->outputs);
        struct value *term = take(b, x, sources, plan->axis);
        if (taps->count > 1)
            term = multiply(b, term,
                            along_axis(b, convert_like(b, weights, x), plan->axis, rank_of(x)));
        sum = sum ? add(b, sum, term) : term;
    }
    return sum;
}

/* An axis that varies uses the first taps of its greatest size, and take() clamps them. */
static struct axis_plan at_greatest_size(struct axis_plan plan)
{
    if (size_varies(plan.from)) {
        plan.from = size_most(plan.from);
        plan.to = plan.from * (int64_t)plan.scale;
    }
    return plan;
}

static struct value *resize_axis(struct call *c, const struct method *method,
                                 const struct axis_plan *plan, struct value *x)
{
    struct builder *b = c->b;
    struct taps taps;
    struct axis_plan greatest = at_greatest_size(*plan);
    if ((plan->scale == 1 && plan->crop_start == 0 && plan->crop_end == 1) ||
        !plan_taps(c, method, &greatest, &taps))
        return x;
    x = only_repeats(&greatest, &taps) ? repeated(b, x, plan->axis, greatest.to / greatest.from)
                                       : weighted_taps(b, x, plan, &taps);
    if (method->mapping != CROP)
        return x;
    struct value *outside =
        tensor_constant(b, (struct type){FM_BOOL, DIMS(plan->to)}, taps.outside);
    return tensor_select(b, along_axis(b, outside, plan->axis, rank_of(x)),
                         scalar_attribute(c, "extrapolation_value", 0, x), x);
}

static struct method method_of(struct call *c)
{
    static const enum mode modes[] = {NEAREST, LINEAR, LINEAR, CUBIC};
    struct method method = {
        .mode = modes[CHOICE(c, "mode", "nearest", "linear", "bilinear", "cubic")],
        .mapping =
            (enum mapping)CHOICE(c, "coordinate_transformation_mode", "half_pixel",
                                 "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                 "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"),
        .rounding = (enum rounding)CHOICE(c, "nearest_mode", "round_prefer_floor",
                                          "round_prefer_ceil", "floor", "ceil"),
        .antialias = int_attribute(c, "antialias", 0),
        .exclude_outside = int_attribute(c, "exclude_outside", 0),
        .cubic_a = onnx_float(c->node, "cubic_coeff_a", -0.75f),
    };
    if (c->opset < 11) {
        method.mapping = ASYMMETRIC;
        method.rounding = FLOOR;
    }
    return method;
}

/* By which one size that varies is a multiple of another, or 0. */
static int64_t whole_factor(int64_t from, int64_t to)
{
    if (!size_varies(from) || !size_varies(to))
        return 0;
    int64_t factor = size_most(from) > 0 ? size_most(to) / size_most(from) : 0;
    return factor > 0 && size_multiply(from, factor) == to ? factor : 0;
}

/* The axis stays as it is, or grows by a whole factor with taps that do not depend on its size. */
static bool may_vary(const struct method *method, const struct axis_plan *plan)
{
    if (plan->scale == 1)
        return plan->crop_start == 0 && plan->crop_end == 1;
    return plan->scale > 1 && plan->scale == floor(plan->scale) && !size_is_open(plan->from) &&
           plan->scale * (double)size_most(plan->from) <= INT32_MAX && !method->exclude_outside &&
           method->mapping != SYMMETRIC && method->mapping != ALIGN_CORNERS &&
           method->mapping != CROP;
}

/* From input `sizes`, which may ask for one scale on all axes. */
static void plan_by_sizes(struct call *c, struct dims sizes, struct axis_plan *plans)
{
    enum { STRETCH, NOT_LARGER, NOT_SMALLER };
    int policy = CHOICE(c, "keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller");
    double common = NAN;
    for (int i = 0; i < sizes.count; i++) {
        int64_t factor = policy == STRETCH ? whole_factor(plans[i].from, sizes.at[i]) : 0;
        plans[i].scale = factor ? (double)factor : 1;
        if (factor || !tensor_is_fixed(c->b, sizes.at[i]) || !tensor_is_fixed(c->b, plans[i].from))
            continue;
        plans[i].scale = (double)sizes.at[i] / (double)plans[i].from;
        common = policy == NOT_LARGER ? fmin(common, plans[i].scale) : fmax(common, plans[i].scale);
    }
    for (int i = 0; i < sizes.count && policy != STRETCH; i++)
        plans[i].scale = common;
}

static bool plan_axes(struct call *c, const struct method *method, struct dims axes,
                      struct axis_plan *plans)
{
    size_t count = (size_t)axes.count;
    struct dims sizes = shape_argument(c, 3, NULL);
    struct onnx_doubles scales = floats_argument(c, c->opset < 11 ? 1 : 2, "scales");
    struct onnx_doubles crop =
        method->mapping == CROP ? floats_argument(c, 1, NULL) : (struct onnx_doubles){0};
    if ((sizes.count ? (size_t)sizes.count : scales.count) != count ||
        (crop.count && crop.count != 2 * count))
        refuse(c, "scales, sizes or roi do not fit %zu axes", count);
    if (!tensor_ok(c->b))
        return false;
    for (size_t i = 0; i < count; i++)
        plans[i] = (struct axis_plan){
            .axis = (int)axes.at[i],
            .from = size_of(c->in[0], (int)axes.at[i]),
            .scale = sizes.count ? 1 : scales.items[i],
            .crop_start = crop.count ? crop.items[i] : 0,
            .crop_end = crop.count ? crop.items[count + i] : 1,
        };
    plan_by_sizes(c, sizes, plans);
    for (size_t i = 0; i < count && tensor_ok(c->b); i++) {
        double size = plans[i].scale * (double)plans[i].from;
        if (size_varies(plans[i].from) && may_vary(method, &plans[i]))
            plans[i].to = size_multiply(plans[i].from, (int64_t)plans[i].scale);
        else if (tensor_is_fixed(c->b, plans[i].from) && plans[i].scale > 0 && size <= INT32_MAX)
            plans[i].to = (int64_t)(sizes.count ? round(size) : (float)size);
        else
            refuse(c, "axis %d cannot be scaled by %g", plans[i].axis, plans[i].scale);
    }
    return tensor_ok(c->b);
}

static void resize(struct call *c)
{
    struct value *x = c->in[0];
    struct method method = method_of(c);
    struct dims axes =
        checked_axes(c, ints_attribute(c, "axes", dims_range(0, rank_of(x))), rank_of(x));
    struct axis_plan plans[TENSOR_MAX_RANK];
    if (method.mode != NEAREST && !fm_dtype_is_float(x->type.dtype))
        refuse(c, "interpolating %s is not supported", dtype_name(x->type.dtype));
    if (!plan_axes(c, &method, axes, plans))
        return;
    /* The last axis goes first, while the tensor is small: only its taps are not contiguous. */
    for (int i = axes.count - 1; i >= 0; i--) {
        if (c->opset < 11 && plans[i].scale < 1)
            method.rounding = CEIL;
        else if (c->opset < 11)
            method.rounding = FLOOR;
        x = resize_axis(c, &method, &plans[i], x);
    }
    c->out[0] = x;
}

const struct onnx_op onnx_resize_ops[] = {
    {"Resize", resize, 1, 4,
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
     "extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
     IN_FLOAT32, 0},
    {"Upsample", resize, 1, 2, "mode scales", IN_FLOAT32, 0},
    {0},
};
