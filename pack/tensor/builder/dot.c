/* A dot becomes views of its operands over one index space, and a sum. */
#include "pack/tensor/builder/internal.h"

/* Halves are summed as f32, and bools are counted. */
static fm_dtype sum_dtype(fm_dtype dtype)
{
    return dtype == FM_BOOL ? FM_I64 : dtype_widened(dtype);
}

struct value *to_factor(struct builder *b, struct value *x, fm_dtype dtype)
{
    if (!fm_dtype_is_float(dtype))
        x = tensor_convert(b, x, dtype);
    return tensor_convert(b, x, sum_dtype(dtype));
}

struct value *add_dot(struct builder *b, struct value *x, struct value *y,
                      struct reduction reduction)
{
    struct type type = x->type;
    type.shape.count -= reduction.n_axes;
    struct op op = {OP_DOT, .n_operands = 2, .operands = (struct value *[]){x, y},
                    .reduction = reduction};
    return add_simple_op(b, op, type);
}

struct factors {
    struct value *x, *y;
    int n_axes;
};

static struct value *dot_of_kind(struct builder *b, int kind, const void *context)
{
    const struct factors *factors = context;
    struct value *x = factors->x, *y = factors->y;
    int n_axes = factors->n_axes;
    int64_t width = tree_widths[kind];
    if (!width)
        return add_dot(b, x, y, (struct reduction){.n_axes = n_axes});
    struct value *part = tree_part(b, x, width), *rest = tree_rest(b, x, width);
    part = add_dot(b, part, tree_part(b, y, width), (struct reduction){n_axes + 1, true, OP_ADD});
    if (type_elements(rest->type) == 0 || b->failed)
        return part;
    int64_t has_rest = size_at_least(rest->type.shape.at[rest->type.shape.count - 1], 1);
    rest = add_dot(b, rest, tree_rest(b, y, width), (struct reduction){.n_axes = n_axes});
    rest = tensor_binary(b, OP_ADD, part, rest);
    /* Adding an empty sum would lose the sign of a zero. */
    return has_rest == 1 ? rest : tensor_select(b, tensor_int(b, FM_BOOL, has_rest), rest, part);
}

static struct value *dot_in_order(struct builder *b, int as_tree, const void *context)
{
    const struct factors *factors = context;
    return choose_by_size(b, as_tree ? tree_kind(factors->x->type.shape) : 0, TREE_KINDS,
                          dot_of_kind, context);
}

/* With one column there may be nothing to vectorise across but the sum itself. A row of an open
 * batch has the same bits in any batch, so those never count as one column. */
static int64_t sums_as_tree(struct dims shape, int64_t columns)
{
    if (columns == 0 || size_is_open(columns) || tree_kind(shape) == 0)
        return 0;
    return size_at_least(1, columns);
}

/* x over the whole index space, given where its batch, free and contracted axes begin there. */
static struct value *spread(struct builder *b, struct value *x, struct dims shape,
                            struct dims batch, int free_from, struct dims contract)
{
    struct dims free = axes_except(x->type.shape.count, dims_joined(batch, contract));
    struct dims axes =
        dims_joined(dims_range(0, batch.count), dims_range(free_from, free_from + free.count));
    axes = dims_joined(axes, dims_range(shape.count - contract.count, shape.count));
    x = tensor_transpose(b, x, dims_joined(dims_joined(batch, free), contract));
    return tensor_broadcast(b, x, shape, axes);
}

struct value *tensor_dot(struct builder *b, struct value *lhs, struct value *rhs,
                         const struct dot_dims *d, fm_dtype dtype)
{
    if (!check_operands(b, lhs, rhs))
        return &b->harmless;
    struct dims left = lhs->type.shape, right = rhs->type.shape;
    struct dims left_used = dims_joined(d->lhs_batch, d->lhs_contract);
    struct dims right_used = dims_joined(d->rhs_batch, d->rhs_contract);
    if (!check_axes(b, "the left operand's axes", left_used, left.count) ||
        !check_axes(b, "the right operand's axes", right_used, right.count))
        return &b->harmless;
    note_mismatches(b, dims_picked(left, left_used), dims_picked(right, right_used));
    if (!require(b,
                 d->lhs_batch.count == d->rhs_batch.count &&
                     dims_equal(dims_picked(left, left_used), dims_picked(right, right_used)),
                 "the batch or contracted sizes of %s and %s differ", type_text(lhs->type).text,
                 type_text(rhs->type).text))
        return &b->harmless;
    struct dims rows = dims_picked(left, axes_except(left.count, left_used));
    struct dims columns = dims_picked(right, axes_except(right.count, right_used));
    struct dims shape = dims_joined(dims_joined(dims_picked(left, d->lhs_batch), rows), columns);
    shape = dims_joined(shape, dims_picked(left, d->lhs_contract));

    int n_batch = d->lhs_batch.count, n_axes = d->lhs_contract.count;
    lhs = spread(b, to_factor(b, lhs, dtype), shape, d->lhs_batch, n_batch, d->lhs_contract);
    rhs = spread(b, to_factor(b, rhs, dtype), shape, d->rhs_batch, n_batch + rows.count,
                 d->rhs_contract);
    if (b->failed)
        return &b->harmless;
    int64_t as_tree = n_axes > 0 ? sums_as_tree(shape, dims_product(columns)) : 0;
    return tensor_convert(
        b, choose_by_size(b, as_tree, 2, dot_in_order, &(struct factors){lhs, rhs, n_axes}), dtype);
}
