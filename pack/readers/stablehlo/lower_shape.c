/* Constants, and ops that move elements. A dynamic_ op is its plain one with the sizes in an
 * operand, which must be known by now. */
#include "pack/readers/stablehlo/complex.h"

void hlo_lower_constant(struct hlo_step *step)
{
    struct hlo_lowering *lowering = step->lowering;
    const struct hlo_attribute *value = hlo_attribute(step, "value");
    struct hlo_literal *literal = &lowering->slots[step->op->first_result].literal, decoded;
    struct error error;
    if (!value) {
        tensor_fail(step->b, "the attribute value is missing");
        return;
    }
    if (!literal->contents) {
        if (!hlo_decode(lowering->module, value, lowering->arena, &decoded, &error)) {
            tensor_fail(step->b, "%s", error.message);
            return;
        }
        *literal = decoded;
    }
    struct type type = hlo_tensor_type(step->b, value->type);
    struct type stored = {type.dtype, literal->splat ? NO_DIMS : type.shape};
    if (!hlo_check_counts(step, 0, 1 + literal->is_complex))
        return;
    if (literal->is_complex)
        dims_push(&stored.shape, 2);
    step->y[0] = tensor_constant(step->b, stored, literal->contents);
    if (literal->is_complex)
        hlo_set_pair(step->y, pair_from_last_axis(step->b, step->y[0]));
    for (size_t i = 0; i < step->n_y; i++)
        step->y[i] = tensor_broadcast_to(step->b, step->y[i], type.shape);
}

/* The detail is the operand that holds the result's shape, or HLO_ANY if it is declared. */
static struct dims result_shape(struct hlo_step *step)
{
    return step->detail == HLO_ANY ? hlo_result_type(step, 0).shape
                                   : hlo_known(step, step->x[step->detail]);
}

static void lower_iota(struct hlo_step *step)
{
    struct type type = {hlo_result_type(step, 0).dtype, result_shape(step)};
    step->y[0] = tensor_iota(step->b, type, hlo_integer(step, "iota_dimension"));
}

static void lower_broadcast_in_dim(struct hlo_step *step)
{
    struct dims shape = result_shape(step);
    step->y[0] =
        tensor_broadcast(step->b, step->x[0], shape, hlo_dims(step, "broadcast_dimensions"));
}

static void lower_broadcast(struct hlo_step *step)
{
    struct dims shape = dims_joined(hlo_dims(step, "broadcast_sizes"), step->x[0]->type.shape);
    step->y[0] = tensor_broadcast_to(step->b, step->x[0], shape);
}

static void lower_reshape(struct hlo_step *step)
{
    step->y[0] = tensor_reshape(step->b, step->x[0], result_shape(step));
}

static void lower_transpose(struct hlo_step *step)
{
    step->y[0] = tensor_transpose(step->b, step->x[0], hlo_dims(step, "permutation"));
}

static void lower_reverse(struct hlo_step *step)
{
    step->y[0] = tensor_reverse(step->b, step->x[0], hlo_dims(step, "dimensions"));
}

static void lower_slice(struct hlo_step *step)
{
    step->y[0] = tensor_slice(step->b, step->x[0], hlo_dims(step, "start_indices"),
                              hlo_dims(step, "limit_indices"), hlo_dims(step, "strides"));
}

/* If the limit is written as start + sizes, the sizes. */
static struct value *sizes_added_to_start(const struct hlo_step *step)
{
    const struct hlo_meaning *slots = step->lowering->slots;
    const struct hlo_op *op = step->op,
                        *sum = op->n_operands == 4 ? slots[op->operands[2]].op : NULL;
    if (!sum || !hlo_is(sum->name, "stablehlo.add") || sum->n_operands != 2 ||
        sum->operands[0] != op->operands[1] || slots[sum->operands[1]].values.count != 1)
        return NULL;
    return slots[sum->operands[1]].values.at[0];
}

/* JAX writes a dynamic_slice of symbolic size in this form, with a start known at run time only. */
static void lower_real_dynamic_slice(struct hlo_step *step)
{
    struct builder *b = step->b;
    struct value *sizes = sizes_added_to_start(step), *starts[TENSOR_MAX_RANK];
    struct dims strides = hlo_known(step, step->x[3]);
    if (!sizes || !dims_equal(strides, dims_repeat(strides.count, 1))) {
        struct dims start = hlo_known(step, step->x[1]), limit = hlo_known(step, step->x[2]);
        step->y[0] = tensor_slice(b, step->x[0], start, limit, strides);
        return;
    }
    struct dims shape = hlo_known(step, sizes);
    for (int i = 0; i < strides.count; i++) {
        /* A constant start shows that the rows of a batch stay where they are. */
        bool whole = shape.at[i] == step->x[0]->type.shape.at[i];
        starts[i] = whole
                        ? tensor_int(b, step->x[1]->type.dtype, 0)
                        : tensor_reshape(b, tensor_slice_axis(b, step->x[1], 0, i, i + 1), NO_DIMS);
    }
    step->y[0] = tensor_dynamic_slice(b, step->x[0], strides.count, starts, shape);
}

static void lower_pad(struct hlo_step *step)
{
    step->y[0] =
        tensor_pad(step->b, step->x[0], step->x[1], hlo_dims(step, "edge_padding_low"),
                   hlo_dims(step, "edge_padding_high"), hlo_dims(step, "interior_padding"));
}

static void lower_dynamic_pad(struct hlo_step *step)
{
    step->y[0] = tensor_pad(step->b, step->x[0], step->x[1], hlo_known(step, step->x[2]),
                            hlo_known(step, step->x[3]), hlo_known(step, step->x[4]));
}

static void lower_concatenate(struct hlo_step *step)
{
    step->y[0] = tensor_concat(step->b, step->n_x, step->x, hlo_integer(step, "dimension"));
}

static void lower_dynamic_slice(struct hlo_step *step)
{
    if (step->n_x >= 1 || hlo_check_counts(step, 1, 1))
        step->y[0] = tensor_dynamic_slice(step->b, step->x[0], step->n_x - 1, step->x + 1,
                                          hlo_dims(step, "slice_sizes"));
}

static void lower_dynamic_update(struct hlo_step *step)
{
    if (step->n_x >= 2 || hlo_check_counts(step, 2, 1))
        step->y[0] =
            tensor_dynamic_update(step->b, step->x[0], step->x[1], step->n_x - 2, step->x + 2);
}

struct indexing hlo_indexing(struct hlo_step *step, bool scatter)
{
    return (struct indexing){
        .offset_dims = hlo_dims(step, scatter ? "update_window_dims" : "offset_dims"),
        .collapsed_dims = hlo_dims(step, scatter ? "inserted_window_dims" : "collapsed_slice_dims"),
        .operand_batching_dims =
            hlo_dims(step, scatter ? "input_batching_dims" : "operand_batching_dims"),
        .indices_batching_dims = hlo_dims(step, scatter ? "scatter_indices_batching_dims"
                                                        : "start_indices_batching_dims"),
        .index_map = hlo_dims(step, scatter ? "scatter_dims_to_operand_dims" : "start_index_map"),
        .index_vector_dim = hlo_integer_or(step, "index_vector_dim", 0),
    };
}

static void lower_gather(struct hlo_step *step)
{
    struct indexing indexing = hlo_indexing(step, false);
    indexing.slice_sizes =
        step->n_x == 3 ? hlo_known(step, step->x[2]) : hlo_dims(step, "slice_sizes");
    step->y[0] = tensor_gather(step->b, step->x[0], step->x[1], &indexing);
}

static void lower_dimension_size(struct hlo_step *step)
{
    int64_t axis = hlo_integer(step, "dimension");
    if (!hlo_check_axis(step, step->x[0], axis))
        return;
    int64_t size = step->x[0]->type.shape.at[axis];
    if (size_most(size) > INT32_MAX && !size_is_open(size))
        tensor_fail(step->b, "the size %s does not fit its i32 result", size_text(size).text);
    step->y[0] = tensor_int(step->b, FM_I32, size);
}

/* TensorFlow ends a sort with this, for the size that the axis has anyway. */
static void lower_set_dimension_size(struct hlo_step *step)
{
    int64_t axis = hlo_integer(step, "dimension");
    struct dims size = hlo_known(step, step->x[1]);
    if (hlo_check_axis(step, step->x[0], axis))
        step->y[0] = tensor_slice_axis(step->b, step->x[0], axis, 0, size.at[0]);
}

static void lower_tuple_element(struct hlo_step *step)
{
    const struct hlo_op *op = step->op;
    const struct hlo_type *tuple =
        op->n_operands == 1 ? step->lowering->slots[op->operands[0]].type : NULL;
    int64_t index = hlo_integer(step, "index");
    if (!tuple || tuple->kind != HLO_TUPLE || (uint64_t)index >= tuple->count) {
        tensor_fail(step->b, "the operand is not a tuple with an element %lld", (long long)index);
        return;
    }
    for (int64_t i = 0; i < index; i++)
        step->x += hlo_count_tensors(&tuple->elements[i]);
    step->n_x = hlo_count_tensors(&tuple->elements[index]);
    hlo_lower_identity(step);
}

static void lower_barrier(struct hlo_step *step)
{
    for (size_t i = 0; hlo_check_counts(step, step->n_x, step->n_x) && i < step->n_x; i++)
        step->y[i] = tensor_barrier(step->b, step->x[i]);
}

const struct hlo_rule hlo_shape_rules[] = {
    {"stablehlo.constant", hlo_lower_constant, 0, 1, 0, 0},
    {"stablehlo.broadcast_in_dim", lower_broadcast_in_dim, 1, 1, 0, HLO_ANY},
    {"stablehlo.reshape", lower_reshape, 1, 1, 0, HLO_ANY},
    {"stablehlo.slice", lower_slice, 1, 1, 0, 0},
    {"stablehlo.concatenate", lower_concatenate, HLO_ANY, 1, 0, 0},
    {"stablehlo.iota", lower_iota, 0, 1, 0, HLO_ANY},
    {"stablehlo.transpose", lower_transpose, 1, 1, 0, 0},
    {"stablehlo.reverse", lower_reverse, 1, 1, 0, 0},
    {"stablehlo.pad", lower_pad, 2, 1, 0, 0},
    {"stablehlo.gather", lower_gather, 2, 1, 0, 0},
    {"stablehlo.broadcast", lower_broadcast, 1, 1, 0, 0},
    {"stablehlo.dynamic_slice", lower_dynamic_slice, HLO_ANY, 1, 0, 0},
    {"stablehlo.dynamic_update_slice", lower_dynamic_update, HLO_ANY, 1, 0, 0},
    {"stablehlo.dynamic_broadcast_in_dim", lower_broadcast_in_dim, 2, 1, 0, 1},
    {"stablehlo.dynamic_reshape", lower_reshape, 2, 1, 0, 1},
    {"stablehlo.dynamic_iota", lower_iota, 1, 1, 0, 0},
    {"stablehlo.dynamic_pad", lower_dynamic_pad, 5, 1, 0, 0},
    {"stablehlo.dynamic_gather", lower_gather, 3, 1, 0, 0},
    {"stablehlo.real_dynamic_slice", lower_real_dynamic_slice, 4, 1, 0, 0},
    {"stablehlo.get_dimension_size", lower_dimension_size, 1, 1, 0, 0},
    {"stablehlo.set_dimension_size", lower_set_dimension_size, 2, 1, 0, 0},
    {"stablehlo.get_tuple_element", lower_tuple_element, HLO_ANY, HLO_ANY, 0, 0},
    {"stablehlo.tuple", hlo_lower_identity, HLO_ANY, HLO_ANY, 0, 0},
    {"stablehlo.optimization_barrier", lower_barrier, HLO_ANY, HLO_ANY, 0, 0},
    {"stablehlo.create_token", hlo_lower_identity, 0, 0, 0, 0},
    {"stablehlo.after_all", hlo_lower_identity, 0, 0, 0, 0},
    {"chlo.constant", hlo_lower_constant, 0, 1, 0, 0},
    /* Placement and layout do not change values. */
    {"sdy.sharding_constraint", hlo_lower_identity, 1, 1, 0, 0},
    {"sdy.reshard", hlo_lower_identity, 1, 1, 0, 0},
    {"@Sharding", hlo_lower_identity, 1, 1, 0, 0},
    {"@LayoutConstraint", hlo_lower_identity, 1, 1, 0, 0},
    {"@annotate_device_placement", hlo_lower_identity, 1, 1, 0, 0},
    {"@xla.sdy.FuncResultSharding", hlo_lower_identity, 1, 1, 0, 0},
    {0},
};
