/* Loops, branches, sorting and calls of kernel libraries. */
#include "pack/forest/forest.h"
#include "pack/tensor/builder/internal.h"

static const struct type flag = {.dtype = FM_BOOL};

static struct type *types_of(struct builder *b, size_t count, struct value *const *values)
{
    struct type *types = builder_array(b, count, sizeof *types);
    for (size_t i = 0; types && i < count; i++)
        types[i] = values[i]->type;
    return types;
}

static void check_types(struct builder *b, size_t count, struct value *const *expected,
                        struct value *const *values)
{
    for (size_t i = 0; i < count; i++)
        check_same_type(b, expected[i]->type, values[i]);
}

void tensor_sort(struct builder *b, size_t count, struct value *const *xs, int64_t axis,
                 struct region *less, struct value **results)
{
    struct value **moved = builder_values(b, count);
    if (!moved || !check_same_shapes(b, count, xs) ||
        !check_axis(b, axis, xs[0]->type.shape.count) || !check_region(b, less, 2 * count, 1) ||
        !check_same_type(b, flag, less->results[0])) {
        fill_harmless(b, count, results);
        return;
    }
    struct dims shape = xs[0]->type.shape;
    struct dims order = dims_joined(axes_except(shape.count, DIMS(axis)), DIMS(axis));
    for (size_t i = 0; i < 2 * count; i++)
        check_same_type(b, (struct type){.dtype = xs[i / 2]->type.dtype}, less->parameters[i]);
    for (size_t i = 0; i < count; i++)
        moved[i] = tensor_transpose(b, xs[i], order);
    struct op op = {OP_SORT,        .n_operands = count, .n_results = count,
                    .n_regions = 1, .operands = moved,   .regions = &less};
    add_op_with_shape(b, op, moved[0]->type.shape, results);
    for (size_t i = 0; i < count; i++)
        results[i] = tensor_broadcast(b, results[i], shape, order);
}

void tensor_while(struct builder *b, size_t count, struct value *const *initial,
                  struct region *condition, struct region *body, struct value **results)
{
    if (check_values(b, count, initial) && check_region(b, condition, count, 1) &&
        check_region(b, body, count, count) &&
        require(b, condition != body, "a region is used twice") &&
        check_same_type(b, flag, condition->results[0])) {
        check_types(b, count, initial, condition->parameters);
        check_types(b, count, initial, body->parameters);
        check_types(b, count, initial, body->results);
    }
    struct op op = {OP_WHILE,
                    .n_operands = count,
                    .n_results = count,
                    .n_regions = 2,
                    .operands = (struct value **)initial,
                    .regions = (struct region *[]){condition, body}};
    add_op(b, op, types_of(b, count, initial), results);
}

void tensor_case(struct builder *b, struct value *index, size_t n_branches,
                 struct region *const *branches, size_t count, struct value **results)
{
    if (check_operands(b, index) && require(b, n_branches > 0, "there are no branches"))
        check_same_type(b, (struct type){.dtype = FM_I32}, index);
    for (size_t i = 0; i < n_branches && check_region(b, branches[i], 0, count); i++) {
        branches[i]->taken = true;
        check_types(b, count, branches[0]->results, branches[i]->results);
    }
    struct op op = {OP_CASE,
                    .n_operands = 1,
                    .n_results = count,
                    .n_regions = n_branches,
                    .operands = &index,
                    .regions = (struct region **)branches};
    add_op(b, op, b->failed ? NULL : types_of(b, count, branches[0]->results), results);
}

static void check_batch(struct builder *b, int batch_rank, struct type first, struct type type)
{
    struct dims batch = dims_range(0, batch_rank);
    if (require(b, batch_rank >= 0 && batch_rank <= type.shape.count,
                "%s has fewer than %d batch axes", type_text(type).text, batch_rank) &&
        !dims_equal(dims_picked(first.shape, batch), dims_picked(type.shape, batch)))
        tensor_fail(b, "the batch sizes of %s and %s differ", type_text(first).text,
                    type_text(type).text);
}

void tensor_call(struct builder *b, const struct kernel_call *call, size_t n_operands,
                 struct value *const *operands, size_t n_results, const struct type *types,
                 struct value **results)
{
    if (check_values(b, n_operands, operands) &&
        require(b, n_results > 0, "a call has no result")) {
        for (size_t i = 0; i < n_results && check_type(b, types[i]); i++)
            check_batch(b, call->batch_rank, types[0], types[i]);
        for (size_t i = 0; i < n_operands; i++)
            check_batch(b, call->batch_rank, types[0], operands[i]->type);
    }
    for (int i = 0; i < call->parameters.count && i < TENSOR_MAX_RANK; i++)
        tensor_is_fixed(b, call->parameters.at[i]);
    bool fits = call->scratch_size <= TENSOR_MAX_SIZE && call->parameters.count <= TENSOR_MAX_RANK;
    for (int i = 0; fits && i < call->parameters.count; i++)
        fits = call->parameters.at[i] >= INT32_MIN && call->parameters.at[i] <= INT32_MAX;
    if (!fits)
        tensor_fail(b, "the operands are too large for %s", call->symbol);
    struct op op = {OP_CALL, .n_operands = n_operands, .n_results = n_results,
                    .operands = (struct value **)operands,
                    .call = builder_copy(b, call, sizeof *call)};
    add_op(b, op, types, results);
}

struct value *tensor_forest(struct builder *b, const struct forest *forest, struct value *rows)
{
    if (!check_operands(b, rows) ||
        !require(b,
                 rows->type.shape.count == 2 &&
                     (rows->type.dtype == FM_F32 || rows->type.dtype == FM_F64),
                 "a forest takes a matrix of f32 or f64, not %s", type_text(rows->type).text))
        return &b->harmless;
    tensor_is_fixed(b, rows->type.shape.at[1]);
    struct op op = {OP_FOREST, .n_operands = 1, .operands = &rows, .forest = forest};
    struct dims shape = DIMS(rows->type.shape.at[0], forest->n_outputs);
    return add_simple_op(b, op, (struct type){FM_F64, shape});
}
