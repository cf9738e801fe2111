/* Symbols, and small tensors whose elements are sizes. An op on those is worked out at once, so
 * that a shape which a model computes comes to sizes again, and what does not vary to a constant.
 */
#include <string.h>

#include "pack/tensor/builder/internal.h"
#include "pack/tensor/scalar.h"

enum { MAX_SIZE_ELEMENTS = 64 };

int64_t tensor_symbol(struct builder *b, const char *name, int64_t least, int64_t most)
{
    struct symbols *symbols = &b->symbols;
    int slot = 0;
    if (least == most)
        return least;
    while (slot < symbols->count && strcmp(symbols->at[slot].name, name) != 0)
        slot++;
    if (!require(b, slot < SIZE_MAX_SYMBOLS, "more sizes vary than the limit of %d",
                 SIZE_MAX_SYMBOLS))
        return 1;
    if (slot == symbols->count) {
        int64_t size = size_symbol(slot, name, least, most);
        symbols->at[symbols->count++] = (struct symbol){name, least, most, size, false};
    }
    return symbols->at[slot].size;
}

/* Two lengths that must be equal, such as that of a mask and past + seq, define one symbol by the
 * others. The one that comes to the smallest sum is taken, so that no difference goes negative. */
void note_mismatch(struct builder *b, int64_t x, int64_t y)
{
    int64_t difference = size_subtract(x, y), factor, rest;
    if (b->failed || b->has_new_tie || !size_varies(x) || !size_varies(y) ||
        size_is_open(difference))
        return;
    for (int slot = b->symbols.count - 1; slot >= 0; slot--) {
        struct symbol *symbol = &b->symbols.at[slot];
        if (symbol->tied || !size_split(difference, symbol->size, &factor, &rest) ||
            (factor != 1 && factor != -1))
            continue;
        int64_t meaning = size_multiply(rest, -factor);
        if (size_least(meaning) < 0 || size_least(meaning) > symbol->most ||
            size_most(meaning) < symbol->least)
            continue;
        for (int other = 0; other < b->symbols.count; other++)
            if (b->symbols.at[other].tied && size_slots(b->symbols.at[other].size) >> slot & 1)
                return;
        symbol->size = meaning;
        symbol->tied = b->has_new_tie = true;
        return;
    }
}

void note_mismatches(struct builder *b, struct dims x, struct dims y)
{
    for (int i = 0; x.count == y.count && i < x.count && i < TENSOR_MAX_RANK; i++)
        note_mismatch(b, x.at[i], y.at[i]);
}

bool tensor_is_fixed(struct builder *b, int64_t size)
{
    if (!size_varies(size) || b->failed)
        return !b->failed;
    unsigned slots = size_slots(size);
    if (!slots) {
        tensor_fail(b, "it cannot take a size that varies: fix the sizes with --dim NAME=N");
        return false;
    }
    const char *name = b->symbols.at[__builtin_ctz(slots)].name;
    tensor_fail(b, "it needs to know the size '%s', which must be fixed: give --dim %s=N", name,
                name);
    return false;
}

/* Whether the type holds every value exactly. Blocks of an open batch are small. */
static bool holds(fm_dtype dtype, int64_t size)
{
    if (size_is_open(size) && fm_dtype_size(dtype) >= 4)
        return size_least(size) >= 0 || dtype_is_signed(dtype);
    int bits = dtype == FM_BOOL ? 1 : 8 * (int)fm_dtype_size(dtype) - dtype_is_signed(dtype);
    if (fm_dtype_is_float(dtype))
        bits = dtype == FM_F64 ? 53 : dtype == FM_F32 ? 24 : 0;
    int64_t limit = INT64_C(1) << (bits < 59 ? bits : 59);
    return size_is_valid(size) && size_most(size) < limit &&
           size_least(size) >= (dtype_is_signed(dtype) ? -limit : 0);
}

/* Each element is a code, or else the bits of a plain scalar. NULL if a size does not fit. */
static struct value *from_elements(struct builder *b, struct type type, const int64_t *elements)
{
    int64_t count = type_elements(type);
    void *plain = builder_array(b, (size_t)count, fm_dtype_size(type.dtype));
    bool varies = false;
    for (int64_t i = 0; plain && i < count; i++) {
        if (size_varies(elements[i]) && !holds(type.dtype, elements[i]))
            return NULL;
        varies |= size_varies(elements[i]);
        scalar_store(type.dtype, plain, i, (scalar)elements[i]);
    }
    if (!varies)
        return tensor_constant(b, type, plain);
    struct op op = {OP_SIZES, .sizes = builder_copy(b, elements, (size_t)count * sizeof *elements)};
    return add_simple_op(b, op, type);
}

struct value *tensor_sizes(struct builder *b, struct dims sizes)
{
    struct value *list = check_type(b, (struct type){FM_I64, dims_repeat(sizes.count, 1)})
                             ? from_elements(b, (struct type){FM_I64, DIMS(sizes.count)}, sizes.at)
                             : NULL;
    return list ? list : tensor_fail(b, "a size is too large, or its formula too long");
}

bool holds_sizes(const struct value *x)
{
    return x->op && x->op->code == OP_SIZES;
}

static bool is_short(struct type type)
{
    return !dims_vary(type.shape) && type_elements(type) <= MAX_SIZE_ELEMENTS;
}

static const int64_t *elements_of(struct builder *b, struct value *x)
{
    if (holds_sizes(x))
        return x->op->sizes;
    const void *contents = is_short(x->type) ? tensor_contents(b, x) : NULL;
    int64_t *elements = contents ? builder_array(b, MAX_SIZE_ELEMENTS, sizeof *elements) : NULL;
    for (int64_t i = 0; elements && i < type_elements(x->type); i++)
        if (size_varies(elements[i] = (int64_t)scalar_load(x->type.dtype, contents, i)))
            return NULL;
    return elements;
}

static bool as_size(fm_dtype dtype, int64_t element, int64_t *size)
{
    *size =
        size_varies(element) ? element : (int64_t)scalar_convert(dtype, FM_I64, (scalar)element);
    return size_varies(element) ||
           (scalar_convert(FM_I64, dtype, (scalar)*size) == (scalar)element &&
            (*size >= 0 || dtype_is_signed(dtype)));
}

const int64_t *tensor_known_sizes(struct builder *b, struct value *x)
{
    if (!check_operands(b, x) || !holds_sizes(x))
        return tensor_ints(b, x);
    int64_t *sizes = builder_array(b, MAX_SIZE_ELEMENTS, sizeof *sizes);
    for (int64_t i = 0; sizes && i < type_elements(x->type); i++)
        as_size(x->type.dtype, x->op->sizes[i], &sizes[i]);
    return sizes;
}

int64_t tensor_varying_size(const struct value *x)
{
    for (int64_t i = 0; holds_sizes(x) && i < type_elements(x->type); i++)
        if (size_varies(x->op->sizes[i]))
            return x->op->sizes[i];
    return 0;
}

static int64_t compare_sizes(enum comparison direction, int64_t x, int64_t y)
{
    if (direction == COMPARE_GE || direction == COMPARE_LE)
        return direction == COMPARE_GE ? size_at_least(x, y) : size_at_least(y, x);
    int64_t below = size_subtract(1, size_at_least(x, y));
    int64_t above = size_subtract(1, size_at_least(y, x)), differ = size_add(below, above);
    return direction == COMPARE_LT   ? below
           : direction == COMPARE_GT ? above
           : direction == COMPARE_NE ? differ
                                     : size_subtract(1, differ);
}

/* Integer division truncates, so it is the quotient of the magnitudes, with the sign. */
static int64_t truncated_quotient(int64_t x, int64_t y)
{
    return size_subtract(size_divide(size_max(x, 0), y),
                         size_divide(size_subtract(0, size_min(x, 0)), y));
}

static bool apply_to_sizes(const struct op *op, fm_dtype dtype, const int64_t *x, int64_t *y)
{
    bool divisible =
        size_least(x[1]) >= 1 && (!fm_dtype_is_float(dtype) || size_divides(x[1], x[0]));
    switch (op->code) {
        // clang-format off
    case OP_ADD: *y = size_add(x[0], x[1]); return true;
    case OP_SUB: *y = size_subtract(x[0], x[1]); return true;
    case OP_MUL: *y = size_multiply(x[0], x[1]); return true;
    case OP_MIN: *y = size_min(x[0], x[1]); return true;
    case OP_MAX: *y = size_max(x[0], x[1]); return true;
    case OP_AND: *y = size_min(x[0], x[1]); return dtype == FM_BOOL;
    case OP_OR: *y = size_max(x[0], x[1]); return dtype == FM_BOOL;
    case OP_XOR: *y = compare_sizes(COMPARE_NE, x[0], x[1]); return dtype == FM_BOOL;
    case OP_NOT: *y = size_subtract(1, x[0]); return dtype == FM_BOOL;
    case OP_NEG: *y = size_subtract(0, x[0]); return true;
    case OP_ABS: *y = size_max(x[0], size_subtract(0, x[0])); return true;
    case OP_CONVERT: case OP_FLOOR: case OP_CEIL: *y = x[0]; return true;
    case OP_COMPARE: *y = compare_sizes(op->direction, x[0], x[1]); return true;
    case OP_DIV: *y = truncated_quotient(x[0], x[1]); return divisible;
        // clang-format on
    case OP_REM:
        *y = size_subtract(x[0], size_multiply(truncated_quotient(x[0], x[1]), x[1]));
        return divisible;
    case OP_SELECT:
        *y = size_add(x[2], size_multiply(x[0], size_subtract(x[1], x[2])));
        return true;
    default:
        return false;
    }
}

static bool apply_to_elements(const struct op *op, fm_dtype to, const int64_t *x, int64_t *y)
{
    fm_dtype from = op->operands[0]->type.dtype;
    if (op->code == OP_SELECT && !size_varies(x[0])) {
        *y = x[x[0] ? 1 : 2];
        return true;
    }
    if (op->code != OP_SELECT && !size_varies(x[0]) && !size_varies(x[1])) {
        *y = (int64_t)scalar_of_op(op, to, (scalar)x[0], (scalar)x[1]);
        return !size_varies(*y);
    }
    int64_t sizes[3] = {0};
    for (size_t i = 0; i < op->n_operands; i++)
        if (!as_size(op->operands[i]->type.dtype, x[i], &sizes[i]))
            return false;
    if (!apply_to_sizes(op, from, sizes, y) || !holds(to, *y))
        return false;
    *y = size_varies(*y) ? *y : (int64_t)scalar_convert(FM_I64, to, (scalar)*y);
    return true;
}

static struct value *compute_elements(struct builder *b, const struct op *op, struct type type)
{
    const int64_t *operands[3];
    int64_t elements[MAX_SIZE_ELEMENTS];
    for (size_t i = 0; i < op->n_operands; i++)
        if (!(operands[i] = elements_of(b, op->operands[i])))
            return NULL;
    for (int64_t k = 0; k < type_elements(type); k++) {
        int64_t x[3] = {0};
        for (size_t i = 0; i < op->n_operands; i++)
            x[i] = operands[i][k];
        if (!apply_to_elements(op, type.dtype, x, &elements[k]))
            return NULL;
    }
    return from_elements(b, type, elements);
}

/* The interpreter moves the elements, as plain 64-bit numbers. */
static struct value *move_elements(struct builder *b, struct op op, struct type type)
{
    size_t n_moved = op.code == OP_GATHER ? 1 : op.n_operands;
    op.operands = builder_copy(b, op.operands, op.n_operands * sizeof(struct value *));
    for (size_t i = 0; op.operands && i < n_moved; i++) {
        const int64_t *elements = elements_of(b, op.operands[i]);
        if (!elements)
            return NULL;
        op.operands[i] =
            tensor_constant(b, (struct type){FM_I64, op.operands[i]->type.shape}, elements);
    }
    struct value *moved;
    add_op(b, op, &(struct type){FM_I64, type.shape}, &moved);
    const int64_t *elements = tensor_ints(b, moved);
    return elements ? from_elements(b, type, elements) : NULL;
}

struct value *fold_sizes(struct builder *b, const struct op *op, struct type type)
{
    bool any = false;
    for (size_t i = 0; i < op->n_operands; i++)
        any |= holds_sizes(op->operands[i]);
    if (!any || !check_type(b, type) || !is_short(type))
        return NULL;
    if (opcode_is_elementwise(op->code))
        return compute_elements(b, op, type);
    bool moves = op->code == OP_VIEW || op->code == OP_RESHAPE || op->code == OP_CONCAT ||
                 op->code == OP_GATHER || op->code == OP_PAD;
    return moves ? move_elements(b, *op, type) : NULL;
}

struct value *choose_by_size(struct builder *b, int64_t index, int count, size_branch *branch,
                             const void *context)
{
    if (!size_varies(index))
        return branch(b, (int)index, context);
    struct region *regions[MAX_SIZE_BRANCHES];
    int first = (int)size_max(size_least(index), 0),
        last = (int)size_min(size_most(index), count - 1);
    struct value *result = &b->harmless;
    for (int i = first; i <= last; i++) {
        tensor_region_begin(b);
        result = branch(b, i, context);
        regions[i - first] = tensor_region_end(b, 1, &result);
    }
    tensor_case(b, tensor_int(b, FM_I32, size_subtract(index, first)), (size_t)(last - first) + 1,
                regions, 1, &result);
    return result;
}
