/* Calls, control flow, and ops that take a function of scalars. */
#include "pack/readers/stablehlo/lower.h"

static void lower_call(struct hlo_step *step)
{
    const struct hlo_region *body = hlo_callee(step, hlo_attribute(step, "callee"));
    if (body)
        hlo_continue_in(step, body);
}

/* Our own special functions are closer and faster than the expansions that JAX supplies. */
static void lower_composite(struct hlo_step *step)
{
    const struct hlo_attribute *name = hlo_attribute(step, "name");
    struct hlo_text rest = name ? name->text : hlo_text_of("");
    if (hlo_strip(&rest, "chlo.") && hlo_apply(step, name->text))
        return;
    const struct hlo_region *body = hlo_callee(step, hlo_attribute(step, "decomposition"));
    if (body)
        hlo_continue_in(step, body);
}

/* A sort's comparison takes its operands' elements two by two, so there the parts of complex ones
 * come as left real, right real, left imaginary, right imaginary. */
static struct hlo_values declared_parameters(struct hlo_step *step, const struct hlo_region *region)
{
    struct hlo_values all = hlo_new_values(step->lowering, 2 * region->n_arguments);
    size_t count = 0;
    for (size_t i = 0; i < region->n_arguments && tensor_ok(step->b); i++) {
        const struct hlo_type *type = &region->arguments[i].type;
        for (int part = 0; part <= type->is_complex; part++)
            all.at[count++] = tensor_parameter(step->b, hlo_tensor_type(step->b, type));
        if (type->is_complex && i % 2 && hlo_is(step->op->name, "stablehlo.sort")) {
            struct value *right_real = all.at[count - 3];
            all.at[count - 3] = all.at[count - 2];
            all.at[count - 2] = right_real;
        }
    }
    return (struct hlo_values){count, all.at};
}

/* Its parameters have the types of `like`, or if that is NULL it is a combiner, with those
 * declared. */
static struct region *build_region(struct hlo_step *step, const struct hlo_region *region,
                                   const struct hlo_values *like)
{
    struct builder *b = step->b;
    tensor_region_begin(b);
    struct hlo_values parameters =
        like ? hlo_new_values(step->lowering, like->count) : declared_parameters(step, region);
    for (size_t i = 0; like && i < parameters.count; i++)
        parameters.at[i] = tensor_parameter(b, like->at[i]->type);
    bool was_in_combiner = step->lowering->in_combiner;
    step->lowering->in_combiner |= !like;
    struct hlo_values results = hlo_inline(step->lowering, region, parameters);
    step->lowering->in_combiner = was_in_combiner;
    return tensor_region_end(b, results.count, results.at);
}

static void lower_while(struct hlo_step *step)
{
    struct hlo_values initial = {step->n_x, step->x};
    if (!hlo_check_counts(step, step->n_x, step->n_x))
        return;
    struct region *condition = build_region(step, &step->op->regions[0], &initial);
    struct region *body = build_region(step, &step->op->regions[1], &initial);
    tensor_while(step->b, step->n_x, step->x, condition, body, step->y);
}

/* Computes every branch. The last is also taken for an index out of range. */
static void select_among_branches(struct hlo_step *step, struct value *index)
{
    struct builder *b = step->b;
    for (size_t i = step->op->n_regions; i-- > 0;) {
        struct hlo_values results =
            hlo_inline(step->lowering, &step->op->regions[i], (struct hlo_values){0});
        struct value *taken =
            tensor_compare(b, COMPARE_EQ, false, index, tensor_int(b, FM_I32, (int64_t)i));
        for (size_t j = 0; hlo_check_counts(step, step->n_x, results.count) && j < step->n_y; j++)
            step->y[j] =
                step->y[j] ? tensor_select(b, taken, results.at[j], step->y[j]) : results.at[j];
    }
}

static void choose_branch(struct hlo_step *step, struct value *index)
{
    const struct hlo_op *op = step->op;
    struct region **branches = arena_array(step->lowering->arena, op->n_regions, sizeof *branches);
    if (!branches || !op->n_regions || !type_equal(index->type, (struct type){.dtype = FM_I32})) {
        tensor_fail(step->b, "it needs a branch, and a scalar i32 to choose it");
        return;
    }
    /* Other branches may be for other platforms, with calls that we would refuse. */
    const int64_t *known = tensor_ints(step->b, index);
    if (known) {
        size_t chosen = (uint64_t)*known < op->n_regions ? (size_t)*known : op->n_regions - 1;
        step->n_x = 0;
        hlo_continue_in(step, &op->regions[chosen]);
        return;
    }
    if (step->lowering->in_combiner) {
        select_among_branches(step, index);
        return;
    }
    for (size_t i = 0; i < op->n_regions; i++)
        branches[i] = build_region(step, &op->regions[i], &(struct hlo_values){0});
    tensor_case(step->b, index, op->n_regions, branches, step->n_y, step->y);
}

static void lower_case(struct hlo_step *step)
{
    choose_branch(step, step->x[0]);
}

static void lower_if(struct hlo_step *step)
{
    struct builder *b = step->b;
    choose_branch(step,
                  tensor_select(b, step->x[0], tensor_int(b, FM_I32, 0), tensor_int(b, FM_I32, 1)));
}

/* A loop over the flattened elements, which carries the position and the result. */
static void lower_map(struct hlo_step *step)
{
    struct builder *b = step->b;
    struct hlo_values elements = hlo_new_values(step->lowering, step->n_x);
    if (!elements.count && !hlo_check_counts(step, 1, 1))
        return;
    struct dims shape = step->x[0]->type.shape, flat = DIMS(dims_product(shape));
    struct value *zero = tensor_int(b, hlo_result_type(step, 0).dtype, 0);
    struct value *state[2] = {tensor_int(b, FM_I64, 0), tensor_broadcast_to(b, zero, flat)};
    if (flat.at[0]) {
        tensor_region_begin(b);
        struct value *at = tensor_parameter(b, state[0]->type);
        tensor_parameter(b, state[1]->type);
        struct value *more =
            tensor_compare(b, COMPARE_LT, false, at, tensor_int(b, FM_I64, flat.at[0]));
        struct region *condition = tensor_region_end(b, 1, &more);

        tensor_region_begin(b);
        at = tensor_parameter(b, state[0]->type);
        struct value *result = tensor_parameter(b, state[1]->type);
        for (size_t i = 0; i < elements.count; i++) {
            struct value *row = tensor_reshape(b, step->x[i], flat);
            elements.at[i] =
                tensor_reshape(b, tensor_dynamic_slice(b, row, 1, &at, DIMS(1)), NO_DIMS);
        }
        struct hlo_values mapped = hlo_inline(step->lowering, step->op->regions, elements);
        if (!hlo_check_counts(step, step->n_x, mapped.count))
            return;
        struct value *next[2] = {
            tensor_binary(b, OP_ADD, at, tensor_int(b, FM_I64, 1)),
            tensor_dynamic_update(b, result, tensor_reshape(b, mapped.at[0], DIMS(1)), 1, &at)};
        struct value *initial[2] = {state[0], state[1]};
        tensor_while(b, 2, initial, condition, tensor_region_end(b, 2, next), state);
    }
    step->y[0] = tensor_reshape(b, state[1], shape);
}

/* A combiner may work in a wider type than the operands': x[0..count) are converted to it. */
static void promote(struct hlo_step *step, const struct hlo_region *combiner, struct value **x,
                    size_t count)
{
    for (size_t i = 0;
         i < count && i < combiner->n_arguments && !combiner->arguments[i].type.is_complex; i++)
        x[i] = tensor_convert(step->b, x[i],
                              hlo_tensor_type(step->b, &combiner->arguments[i].type).dtype);
}

/* For operands that are n_y tensors, then `between` others, then n_y more. */
static struct region *build_combiner(struct hlo_step *step, const struct hlo_region *combiner,
                                     size_t between)
{
    promote(step, combiner, step->x, step->n_y);
    promote(step, combiner, step->x + step->n_y + between, step->n_y);
    return build_region(step, combiner, NULL);
}

static void lower_reduce(struct hlo_step *step)
{
    size_t n = step->n_y;
    if (!hlo_check_counts(step, 2 * n, n))
        return;
    struct region *combiner = build_combiner(step, step->op->regions, 0);
    tensor_reduce(step->b, n, step->x, step->x + n, hlo_dims(step, "dimensions"), combiner,
                  step->y);
}

static struct window window_of(struct hlo_step *step)
{
    struct window window = {.size = hlo_dims(step, "window_dimensions"),
                            .stride = hlo_dims(step, "window_strides"),
                            .base_dilation = hlo_dims(step, "base_dilations"),
                            .window_dilation = hlo_dims(step, "window_dilations")};
    hlo_padding(step, NULL, &window);
    return window;
}

static void lower_reduce_window(struct hlo_step *step)
{
    size_t n = step->n_y;
    if (!hlo_check_counts(step, 2 * n, n))
        return;
    struct window window = window_of(step);
    struct region *combiner = build_combiner(step, step->op->regions, 0);
    tensor_reduce_window(step->b, n, step->x, step->x + n, &window, combiner, step->y);
}

static const struct hlo_region *called_computation(struct hlo_step *step)
{
    return hlo_callee(step, hlo_item(hlo_attribute(step, "called_computations"), 0));
}

static void lower_dynamic_reduce_window(struct hlo_step *step)
{
    size_t n = step->n_y;
    const struct hlo_region *function = called_computation(step);
    if (!hlo_check_counts(step, 2 * n + 5, n))
        return;
    struct value **sizes = step->x + 2 * n;
    struct window window = {.size = hlo_known(step, sizes[0]),
                            .stride = hlo_known(step, sizes[1]),
                            .base_dilation = hlo_known(step, sizes[2]),
                            .window_dilation = hlo_known(step, sizes[3])};
    hlo_padding(step, sizes[4], &window);
    struct region *combiner = build_combiner(step, function, 0);
    tensor_reduce_window(step->b, n, step->x, step->x + n, &window, combiner, step->y);
}

static void lower_select_and_scatter(struct hlo_step *step)
{
    struct window window = window_of(step);
    struct region *select = build_region(step, &step->op->regions[0], NULL);
    promote(step, &step->op->regions[1], step->x + 1, 2);
    struct region *combiner = build_region(step, &step->op->regions[1], NULL);
    step->y[0] = tensor_select_and_scatter(step->b, step->x[0], step->x[1], step->x[2], &window,
                                           select, combiner);
}

static void lower_scatter(struct hlo_step *step)
{
    size_t n = step->n_y;
    if (!hlo_check_counts(step, 2 * n + 1, n))
        return;
    struct indexing indexing = hlo_indexing(step, true);
    struct region *combiner = build_combiner(step, step->op->regions, 1);
    tensor_scatter(step->b, n, step->x, step->x[n], step->x + n + 1, &indexing, combiner, step->y);
}

static void lower_sort(struct hlo_step *step)
{
    if (!hlo_check_counts(step, step->n_y ? step->n_y : 1, step->n_x))
        return;
    int64_t axis = hlo_integer_or(step, "dimension", -1);
    if (axis < 0)
        axis += step->x[0]->type.shape.count;
    struct region *less = build_region(step, step->op->regions, NULL);
    tensor_sort(step->b, step->n_x, step->x, axis, less, step->y);
}

static void keep_first(struct hlo_step *step, int64_t axis, int64_t k)
{
    for (size_t i = 0; i < step->n_y; i++)
        step->y[i] = tensor_slice_axis(step->b, step->y[i], axis, 0, k);
}

static void lower_top_k(struct hlo_step *step)
{
    struct builder *b = step->b;
    struct type type = step->x[0]->type;
    int axis = type.shape.count - 1;
    int64_t k = step->n_x == 2 ? hlo_known(step, step->x[1]).at[0] : hlo_integer(step, "k");
    struct value *columns[2] = {step->x[0],
                                tensor_iota(b, (struct type){FM_I32, type.shape}, axis)};
    tensor_region_begin(b);
    struct value *parameters[4];
    for (int i = 0; i < 4; i++)
        parameters[i] = tensor_parameter(b, (struct type){.dtype = i < 2 ? type.dtype : FM_I32});
    enum comparison direction = hlo_integer_or(step, "largest", true) ? COMPARE_GT : COMPARE_LT;
    struct value *before =
        tensor_compare(b, direction, fm_dtype_is_float(type.dtype), parameters[0], parameters[1]);
    tensor_sort(b, 2, columns, axis, tensor_region_end(b, 1, &before), step->y);
    keep_first(step, axis, k);
}

/* Exact, as on XLA's CPU. */
static void lower_approximate_top_k(struct hlo_step *step)
{
    const struct hlo_region *function = called_computation(step);
    int64_t axis = hlo_integer(step, "reduction_dim");
    int64_t k = step->n_x == 5 ? hlo_known(step, step->x[4]).at[0] : hlo_integer(step, "top_k");
    if (!hlo_check_axis(step, step->x[0], axis))
        return;
    if (!hlo_integer_or(step, "aggregate_to_topk", true))
        k = hlo_result_type(step, 0).shape.at[axis];
    tensor_sort(step->b, 2, step->x, axis, build_region(step, function, NULL), step->y);
    keep_first(step, axis, k);
}

const struct hlo_rule hlo_region_rules[] = {
    {"func.call", lower_call, HLO_ANY, HLO_ANY, 0, 0},
    {"stablehlo.composite", lower_composite, HLO_ANY, HLO_ANY, 0, 0},
    {"stablehlo.custom_call", hlo_lower_custom_call, HLO_ANY, HLO_ANY, 0, 0},
    {"stablehlo.while", lower_while, HLO_ANY, HLO_ANY, 2, 0},
    {"stablehlo.case", lower_case, 1, HLO_ANY, HLO_ANY, 0},
    {"stablehlo.if", lower_if, 1, HLO_ANY, 2, 0},
    {"stablehlo.map", lower_map, HLO_ANY, 1, 1, 0},
    {"stablehlo.reduce", lower_reduce, HLO_ANY, HLO_ANY, 1, 0},
    {"stablehlo.reduce_window", lower_reduce_window, HLO_ANY, HLO_ANY, 1, 0},
    {"stablehlo.select_and_scatter", lower_select_and_scatter, 3, 1, 2, 0},
    {"stablehlo.scatter", lower_scatter, HLO_ANY, HLO_ANY, 1, 0},
    {"stablehlo.sort", lower_sort, HLO_ANY, HLO_ANY, 1, 0},
    {"chlo.top_k", lower_top_k, 1, 2, 0, 0},
    {"@mhlo.topk", lower_top_k, 1, 2, 0, 0},
    {"@stablehlo.dynamic_top_k", lower_top_k, 2, 2, 0, 0},
    {"@ApproxTopK", lower_approximate_top_k, 4, 2, 0, 0},
    {"@stablehlo.dynamic_approx_top_k", lower_approximate_top_k, 5, 2, 0, 0},
    {"@stablehlo.dynamic_reduce_window", lower_dynamic_reduce_window, HLO_ANY, HLO_ANY, 0, 0},
    {0},
};
