/* Dot products, convolutions and batch normalisation. */
#include <stdlib.h>

#include "pack/readers/stablehlo/lower.h"

/* A result that is narrower than its operands is rounded once, at the end. */
static fm_dtype working_type(struct hlo_step *step)
{
    fm_dtype dtype = hlo_result_type(step, 0).dtype;
    for (int i = 0; i < 2; i++) {
        fm_dtype operand = step->x[i]->type.dtype;
        if (fm_dtype_is_float(operand) && operand != dtype &&
            fm_dtype_size(operand) >= fm_dtype_size(dtype))
            dtype = operand == FM_F64 ? FM_F64 : FM_F32;
    }
    return dtype;
}

static void finish_dot(struct hlo_step *step, const struct dot_dims *dims)
{
    struct value *sum = tensor_dot(step->b, step->x[0], step->x[1], dims, working_type(step));
    step->y[0] = tensor_convert(step->b, sum, hlo_result_type(step, 0).dtype);
}

static void lower_dot_general(struct hlo_step *step)
{
    struct dot_dims dims = {.lhs_batch = hlo_dims(step, "lhs_batching_dimensions"),
                            .rhs_batch = hlo_dims(step, "rhs_batching_dimensions"),
                            .lhs_contract = hlo_dims(step, "lhs_contracting_dimensions"),
                            .rhs_contract = hlo_dims(step, "rhs_contracting_dimensions")};
    finish_dot(step, &dims);
}

static void lower_dot(struct hlo_step *step)
{
    struct dot_dims dims = {.lhs_contract = DIMS(step->x[0]->type.shape.count - 1),
                            .rhs_contract = DIMS(0)};
    finish_dot(step, &dims);
}

static struct dims layout_of(struct hlo_step *step, const char *first, const char *second,
                             const char *spatial)
{
    struct dims rest = hlo_dims(step, spatial);
    return dims_joined(DIMS(hlo_integer_or(step, first, 0), hlo_integer_or(step, second, 0)), rest);
}

static void lower_convolution(struct hlo_step *step)
{
    struct convolution convolution = {
        .input_axes = layout_of(step, "input_batch_dimension", "input_feature_dimension",
                                "input_spatial_dimensions"),
        .kernel_axes = layout_of(step, "kernel_output_feature_dimension",
                                 "kernel_input_feature_dimension", "kernel_spatial_dimensions"),
        .output_axes = layout_of(step, "output_batch_dimension", "output_feature_dimension",
                                 "output_spatial_dimensions"),
        .window = {.stride = hlo_dims(step, "window_strides"),
                   .base_dilation = hlo_dims(step, "lhs_dilation"),
                   .window_dilation = hlo_dims(step, "rhs_dilation")},
        .reversed = hlo_dims(step, "window_reversal"),
        .feature_groups = hlo_integer_or(step, "feature_group_count", 1),
        .batch_groups = hlo_integer_or(step, "batch_group_count", 1),
    };
    hlo_padding(step, step->n_x == 3 ? step->x[2] : NULL, &convolution.window);
    struct value *sum =
        tensor_convolution(step->b, step->x[0], step->x[1], &convolution, working_type(step));
    step->y[0] = tensor_convert(step->b, sum, hlo_result_type(step, 0).dtype);
}

/* The axes of a batch normalisation's first operand. */
struct features {
    struct builder *b;
    struct type type;
    int64_t axis;
    struct dims others;
    struct value *count, *epsilon;
};

static bool read_features(struct hlo_step *step, struct features *features)
{
    const struct hlo_attribute *epsilon = hlo_attribute(step, "epsilon");
    struct type type = step->x[0]->type;
    *features = (struct features){.b = step->b, .type = type};
    features->axis = hlo_integer(step, "feature_index");
    if (!epsilon || epsilon->kind != HLO_FLOAT)
        tensor_fail(step->b, "the attribute epsilon is missing or not a float");
    if (!hlo_check_axis(step, step->x[0], features->axis))
        return false;
    int64_t count = 1;
    for (int i = 0; i < type.shape.count; i++) {
        if (i != features->axis) {
            dims_push(&features->others, i);
            count = size_multiply(count, type.shape.at[i]);
        }
    }
    features->count = tensor_int(step->b, type.dtype, count);
    features->epsilon = tensor_float(step->b, type.dtype, (float)strtod(epsilon->text.start, NULL));
    return true;
}

/* code(x, row), for a row with one number for each feature. */
static struct value *by_feature(const struct features *f, enum opcode code, struct value *x,
                                struct value *row)
{
    return tensor_binary(f->b, code, x, tensor_broadcast(f->b, row, f->type.shape, DIMS(f->axis)));
}

static struct value *sum_of(const struct features *f, struct value *x)
{
    return tensor_reduce_with(f->b, OP_ADD, x, f->others);
}

static struct value *per_element(const struct features *f, struct value *sum)
{
    return tensor_binary(f->b, OP_DIV, sum, f->count);
}

static struct value *deviation_of(const struct features *f, struct value *variance)
{
    return tensor_unary(f->b, OP_SQRT, tensor_binary(f->b, OP_ADD, variance, f->epsilon));
}

static struct value *standardise(const struct features *f, struct value *x, struct value *mean,
                                 struct value *variance)
{
    return by_feature(f, OP_DIV, by_feature(f, OP_SUB, x, mean), deviation_of(f, variance));
}

/* Inference is given the mean and variance; training finds and returns them. */
static void lower_batch_norm(struct hlo_step *step)
{
    struct features f;
    if (!read_features(step, &f))
        return;
    struct value *x = step->x[0], *mean, *variance;
    if (step->n_y == 3) {
        mean = step->y[1] = per_element(&f, sum_of(&f, x));
        struct value *centred = by_feature(&f, OP_SUB, x, mean);
        variance = step->y[2] =
            per_element(&f, sum_of(&f, tensor_binary(f.b, OP_MUL, centred, centred)));
    } else {
        mean = step->x[3];
        variance = step->x[4];
    }
    struct value *scaled = by_feature(&f, OP_MUL, standardise(&f, x, mean, variance), step->x[1]);
    step->y[0] = by_feature(&f, OP_ADD, scaled, step->x[2]);
}

static void lower_batch_norm_grad(struct hlo_step *step)
{
    struct features f;
    if (!read_features(step, &f))
        return;
    struct value *scale = step->x[1], *variance = step->x[3], *gradient = step->x[4];
    struct value *standard = standardise(&f, step->x[0], step->x[2], variance);
    step->y[1] = sum_of(&f, tensor_binary(f.b, OP_MUL, gradient, standard));
    step->y[2] = sum_of(&f, gradient);
    struct value *centred = by_feature(&f, OP_SUB, gradient, per_element(&f, step->y[2]));
    struct value *along = by_feature(&f, OP_MUL, standard, per_element(&f, step->y[1]));
    step->y[0] = by_feature(&f, OP_MUL, tensor_binary(f.b, OP_SUB, centred, along),
                            tensor_binary(f.b, OP_DIV, scale, deviation_of(&f, variance)));
}

const struct hlo_rule hlo_network_rules[] = {
    {"stablehlo.dot_general", lower_dot_general, 2, 1, 0, 0},
    {"stablehlo.dot", lower_dot, 2, 1, 0, 0},
    {"stablehlo.convolution", lower_convolution, 2, 1, 0, 0},
    {"stablehlo.dynamic_conv", lower_convolution, 3, 1, 0, 0},
    {"stablehlo.batch_norm_inference", lower_batch_norm, 5, 1, 0, 0},
    {"stablehlo.batch_norm_training", lower_batch_norm, 3, 3, 0, 0},
    {"stablehlo.batch_norm_grad", lower_batch_norm_grad, 5, 3, 0, 0},
    {0},
};
