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
    type.dtype = x->type.dtype == y->type.dtype ? type.dtype : FM_I32;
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

static struct dims free_axes(int rank, struct dims batch, struct dims contract)
{
    return axes_except(rank, dims_joined(batch, contract));
}

/* x over the whole index space, given where its batch, free and contracted axes begin there. */
static struct value *spread(struct builder *b, struct value *x, struct dims shape,
                            struct dims batch, int free_from, struct dims contract)
{
    struct dims free = free_axes(x->type.shape.count, batch, contract);
    struct dims axes =
        dims_joined(dims_range(0, batch.count), dims_range(free_from, free_from + free.count));
    axes = dims_joined(axes, dims_range(shape.count - contract.count, shape.count));
    x = tensor_transpose(b, x, dims_joined(dims_joined(batch, free), contract));
    return tensor_broadcast(b, x, shape, axes);
}

static bool check_dot(struct builder *b, struct value *lhs, struct value *rhs,
                      const struct dot_dims *d)
{
    if (!check_operands(b, lhs, rhs))
        return false;
    struct dims left = lhs->type.shape, right = rhs->type.shape;
    struct dims left_used = dims_joined(d->lhs_batch, d->lhs_contract);
    struct dims right_used = dims_joined(d->rhs_batch, d->rhs_contract);
    if (!check_axes(b, "the left operand's axes", left_used, left.count) ||
        !check_axes(b, "the right operand's axes", right_used, right.count))
        return false;
    note_mismatches(b, dims_picked(left, left_used), dims_picked(right, right_used));
    return require(b,
                   d->lhs_batch.count == d->rhs_batch.count &&
                       dims_equal(dims_picked(left, left_used), dims_picked(right, right_used)),
                   "the batch or contracted sizes of %s and %s differ", type_text(lhs->type).text,
                   type_text(rhs->type).text);
}

/* The operands have been checked, and have the types to multiply in. */
static struct value *dot_of_factors(struct builder *b, struct value *lhs, struct value *rhs,
                                    const struct dot_dims *d)
{
    if (b->failed)
        return &b->harmless;
    struct dims left = lhs->type.shape, right = rhs->type.shape;
    struct dims rows = dims_picked(left, free_axes(left.count, d->lhs_batch, d->lhs_contract));
    struct dims columns = dims_picked(right, free_axes(right.count, d->rhs_batch, d->rhs_contract));
    struct dims shape = dims_joined(dims_joined(dims_picked(left, d->lhs_batch), rows), columns);
    shape = dims_joined(shape, dims_picked(left, d->lhs_contract));

    int n_batch = d->lhs_batch.count, n_axes = d->lhs_contract.count;
    lhs = spread(b, lhs, shape, d->lhs_batch, n_batch, d->lhs_contract);
    rhs = spread(b, rhs, shape, d->rhs_batch, n_batch + rows.count, d->rhs_contract);
    if (b->failed)
        return &b->harmless;
    int64_t as_tree = n_axes > 0 ? sums_as_tree(shape, dims_product(columns)) : 0;
    return choose_by_size(b, as_tree, 2, dot_in_order, &(struct factors){lhs, rhs, n_axes});
}

/* One operand of a dot of bytes, with its axes in the order batch, free, contracted. */
struct byte_operand {
    struct value *words, *zero, *sums;
    struct dims contracted; /* the sizes, in bytes */
};

static struct dims with_leading_ones(struct dims shape, int rank)
{
    return dims_joined(dims_repeat(rank - shape.count, 1), shape);
}

static bool is_one_zero_for_each_sum(struct quantized q, struct dims contract)
{
    struct dims whole = q.x->type.shape, own = q.zero ? q.zero->type.shape : NO_DIMS;
    if (own.count > whole.count)
        return false;
    own = with_leading_ones(own, whole.count);
    for (int i = 0; i < own.count; i++)
        if (own.at[i] != 1 && (own.at[i] != whole.at[i] || dims_find(contract, i) >= 0))
            return false;
    return true;
}

static struct value *dot_over_last_axes(struct builder *b, struct value *x, struct value *y,
                                        int n_batch, int n_axes)
{
    int x_rank = x->type.shape.count, y_rank = y->type.shape.count;
    return dot_of_factors(b, x, y,
                          &(struct dot_dims){dims_range(0, n_batch), dims_range(0, n_batch),
                                             dims_range(x_rank - n_axes, x_rank),
                                             dims_range(y_rank - n_axes, y_rank)});
}

static struct byte_operand arrange_bytes(struct builder *b, struct byte_factor factor,
                                         struct dims batch, struct dims contract)
{
    struct dims shape = factor.bytes->type.shape;
    struct dims kept = dims_joined(batch, free_axes(shape.count, batch, contract));
    struct dims order = dims_joined(kept, contract);
    struct dims zero_shape = with_leading_ones(factor.zero->type.shape, shape.count);
    struct value *zero = tensor_transpose(b, tensor_reshape(b, factor.zero, zero_shape), order);
    struct byte_operand operand = {to_words(b, tensor_transpose(b, factor.bytes, order)),
                                   tensor_reshape(b, zero, dims_picked(zero_shape, kept)),
                                   .contracted = dims_picked(shape, contract)};
    fm_dtype other = factor.bytes->type.dtype == FM_U8 ? FM_I8 : FM_U8;
    operand.sums = dot_over_last_axes(b, operand.words, words_of_ones(b, other, operand.contracted),
                                      0, contract.count);
    return operand;
}

static struct value *with_unit_axes(struct builder *b, struct value *x, int at, int count)
{
    return tensor_reshape(b, x, dims_spliced(x->type.shape, at, at, dims_repeat(count, 1)));
}

static struct value *dot_of_bytes(struct builder *b, struct quantized lhs, struct quantized rhs,
                                  const struct dot_dims *d)
{
    int weights = !constant_behind(lhs.x) || constant_behind(rhs.x);
    struct byte_factor left = (weights ? as_activations : as_weights)(b, lhs);
    struct byte_factor right = (weights ? as_weights : as_activations)(b, rhs);
    if (b->failed)
        return &b->harmless;
    struct byte_operand sides[] = {arrange_bytes(b, left, d->lhs_batch, d->lhs_contract),
                                   arrange_bytes(b, right, d->rhs_batch, d->rhs_contract)};
    int n_batch = d->lhs_batch.count, n_axes = d->lhs_contract.count;
    struct value *products = dot_over_last_axes(b, sides[0].words, sides[1].words, n_batch, n_axes);
    int n_rows = lhs.x->type.shape.count - n_batch - n_axes;
    int n_columns = rhs.x->type.shape.count - n_batch - n_axes;
    for (int i = 0; i < 2 && !b->failed; i++) {
        int at = i ? n_batch : n_batch + n_rows, count = i ? n_rows : n_columns;
        sides[i].zero = with_unit_axes(b, sides[i].zero, at, count);
        sides[i].sums = with_unit_axes(b, sides[i].sums, at, count);
    }
    struct byte_sums sums = {products, sides[!weights].sums, sides[weights].sums,
                             dims_product(sides[0].contracted)};
    return without_zero_points(b, sums, sides[!weights].zero, sides[weights].zero);
}

struct value *tensor_quantized_dot(struct builder *b, struct quantized lhs, struct quantized rhs,
                                   const struct dot_dims *d)
{
    if (!check_dot(b, lhs.x, rhs.x, d))
        return &b->harmless;
    if (are_bytes(lhs.x, rhs.x) && d->lhs_contract.count > 0 &&
        is_one_zero_for_each_sum(lhs, d->lhs_contract) &&
        is_one_zero_for_each_sum(rhs, d->rhs_contract))
        return dot_of_bytes(b, lhs, rhs, d);
    struct value *left = tensor_centred(b, lhs);
    return tensor_dot(b, left, tensor_centred(b, rhs), d, FM_I32);
}

struct value *tensor_dot(struct builder *b, struct value *lhs, struct value *rhs,
                         const struct dot_dims *d, fm_dtype dtype)
{
    if (!check_dot(b, lhs, rhs, d))
        return &b->harmless;
    if (dtype == FM_I32 && are_bytes(lhs, rhs))
        return tensor_quantized_dot(b, (struct quantized){.x = lhs}, (struct quantized){.x = rhs},
                                    d);
    lhs = to_factor(b, lhs, dtype);
    return tensor_convert(b, dot_of_factors(b, lhs, to_factor(b, rhs, dtype), d), dtype);
}
