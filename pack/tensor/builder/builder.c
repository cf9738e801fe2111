/* The builder's state, its checks, constants and regions. */
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "pack/tensor/builder/internal.h"
#include "pack/tensor/scalar.h"

enum { CONTENTS_BUDGET = 1 << 25 };

struct builder *tensor_builder(struct arena *arena, struct error *error)
{
    struct builder *b = arena_array(arena, 1, sizeof *b);
    if (!b)
        return NULL;
    b->arena = b->evaluator.arena = arena;
    b->error = error;
    b->body.open = true;
    b->graph.body = b->region = &b->body;
    b->harmless = (struct value){.type = {.dtype = FM_F32}, .region = &b->body};
    return b;
}

bool tensor_ok(const struct builder *b)
{
    return !b->failed;
}

struct value *tensor_fail(struct builder *b, const char *format, ...)
{
    if (!b->failed) {
        char cause[sizeof b->error->message];
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(cause, sizeof cause, format, arguments);
        va_end(arguments);
        error_set(b->error, "%s", cause);
        if (b->place)
            error_prefix(b->error, "%s: ", b->place);
        b->failed = true;
    }
    return &b->harmless;
}

void tensor_place(struct builder *b, const char *place)
{
    b->place = place;
}

bool check_values(struct builder *b, size_t count, struct value *const *values)
{
    for (size_t i = 0; i < count; i++)
        if (!require(b, values[i], "an operand is missing") ||
            !require(b, values[i]->region->open, "a value is used outside its region"))
            return false;
    return !b->failed;
}

bool check_type(struct builder *b, struct type type)
{
    if (!require(b, fm_dtype_size(type.dtype), "the element type is not supported") ||
        !require(b, type.shape.count >= 0 && type.shape.count <= TENSOR_MAX_RANK,
                 "this needs more than the limit of %d axes", TENSOR_MAX_RANK))
        return false;
    int64_t elements = 1;
    for (int i = 0; i < type.shape.count; i++) {
        int64_t size = type.shape.at[i], least = size_least(size);
        if (!size_is_valid(size))
            return tensor_is_fixed(b, size);
        size = size_is_open(size) ? least : size_most(size);
        if (!require(b, least >= 0, "%s %s a negative size", type_text(type).text,
                     dims_vary(type.shape) ? "can have, within the bounds of --dim," : "has") ||
            !require(b, size <= TENSOR_MAX_SIZE / elements, "%s is too large",
                     type_text(type).text))
            return false;
        elements *= size ? size : 1;
    }
    return true;
}

bool check_same_type(struct builder *b, struct type expected, const struct value *x)
{
    note_mismatches(b, expected.shape, x->type.shape);
    return require(b, type_equal(expected, x->type), "expected %s, not %s",
                   type_text(expected).text, type_text(x->type).text);
}

bool check_same_shapes(struct builder *b, size_t count, struct value *const *values)
{
    if (!require(b, count > 0, "there are no operands") || !check_values(b, count, values))
        return false;
    for (size_t i = 1; i < count; i++)
        check_same_type(b, (struct type){values[i]->type.dtype, values[0]->type.shape}, values[i]);
    return !b->failed;
}

bool check_axis(struct builder *b, int64_t axis, int rank)
{
    return require(b, axis >= 0 && axis < rank, "there is no axis %" PRId64 " at rank %d", axis,
                   rank);
}

bool check_axes(struct builder *b, const char *what, struct dims axes, int rank)
{
    if (!require(b, rank <= TENSOR_MAX_RANK, "this needs more than the limit of %d axes",
                 TENSOR_MAX_RANK) ||
        !require(b, axes.count >= 0 && axes.count <= rank, "%s: too many for rank %d", what, rank))
        return false;
    for (int i = 0; i < axes.count; i++)
        if (!require(b, axes.at[i] >= 0 && axes.at[i] < rank,
                     "%s: there is no axis %" PRId64 " at rank %d", what, axes.at[i], rank) ||
            !require(b, dims_find(axes, axes.at[i]) == i, "%s: axis %" PRId64 " is repeated", what,
                     axes.at[i]))
            return false;
    return true;
}

bool check_list(struct builder *b, const char *what, struct dims *list, int rank, int64_t least,
                int64_t usual)
{
    if (list->count == 0)
        *list = dims_repeat(rank, usual);
    if (!require(b, list->count == rank, "%s: expected %d numbers, not %d", what, rank,
                 list->count))
        return false;
    for (int i = 0; i < rank; i++)
        if (!require(b,
                     size_least(list->at[i]) >= least && size_most(list->at[i]) <= TENSOR_MAX_SIZE,
                     "%s: %s is out of range", what, size_text(list->at[i]).text))
            return false;
    return true;
}

bool check_region(struct builder *b, const struct region *region, size_t n_parameters,
                  size_t n_results)
{
    return require(b, region && !region->open && !region->taken && region->parent == b->region,
                   "a region is missing or misplaced") &&
           require(b, region->n_parameters == n_parameters && region->n_results == n_results,
                   "a region has %zu parameters and %zu results; expected %zu and %zu",
                   region->n_parameters, region->n_results, n_parameters, n_results);
}

bool check_combiner(struct builder *b, const struct region *region, size_t count,
                    struct value *const *xs)
{
    if (!check_region(b, region, 2 * count, count))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct type type = {.dtype = xs[i]->type.dtype};
        check_same_type(b, type, region->parameters[i]);
        check_same_type(b, type, region->parameters[count + i]);
        check_same_type(b, type, region->results[i]);
    }
    return !b->failed;
}

void *builder_array(struct builder *b, size_t count, size_t size)
{
    void *items = b->failed ? NULL : arena_array(b->arena, count ? count : 1, size);
    if (!items)
        tensor_fail(b, "out of memory");
    return items;
}

void *builder_copy(struct builder *b, const void *item, size_t size)
{
    void *copy = builder_array(b, size, 1);
    return copy && size ? memcpy(copy, item, size) : copy;
}

struct value **builder_values(struct builder *b, size_t count)
{
    return builder_array(b, count, sizeof(struct value *));
}

void fill_harmless(struct builder *b, size_t count, struct value **results)
{
    for (size_t i = 0; i < count; i++)
        results[i] = &b->harmless;
}

static struct value *new_value(struct builder *b, struct type type, struct op *op)
{
    struct value *value = check_type(b, type) ? builder_array(b, 1, sizeof *value) : NULL;
    if (!value)
        return &b->harmless;
    *value = (struct value){type, op, b->region, b->graph.n_values++};
    return value;
}

void add_op(struct builder *b, struct op op, const struct type *types, struct value **results)
{
    if (++b->n_ops > TENSOR_MAX_OPS)
        tensor_fail(b, "the program has more than the limit of %d ops", TENSOR_MAX_OPS);
    op.place = b->place;
    op.operands = builder_copy(b, op.operands, op.n_operands * sizeof(struct value *));
    op.regions = builder_copy(b, op.regions, op.n_regions * sizeof(struct region *));
    op.results = builder_values(b, op.n_results);
    struct op *added = builder_copy(b, &op, sizeof op);
    for (size_t i = 0; added && i < op.n_results; i++)
        results[i] = op.results[i] = new_value(b, types[i], added);
    if (!added || b->failed) {
        fill_harmless(b, op.n_results, results);
        return;
    }
    for (size_t i = 0; i < op.n_regions; i++)
        op.regions[i]->taken = true;
    *(b->region->last ? &b->region->last->next : &b->region->first) = added;
    b->region->last = added;
}

struct value *add_simple_op(struct builder *b, struct op op, struct type type)
{
    op.n_results = 1;
    struct value *result = fold_sizes(b, &op, type);
    if (!result)
        add_op(b, op, &type, &result);
    return result;
}

void add_op_with_shape(struct builder *b, struct op op, struct dims shape, struct value **results)
{
    struct type *types = builder_array(b, op.n_results, sizeof *types);
    for (size_t i = 0; types && i < op.n_results; i++)
        types[i] = (struct type){op.operands[i]->type.dtype, shape};
    add_op(b, op, types, results);
}

static void push_value(struct builder *b, struct value_list *list, struct value *value)
{
    if (b->failed)
        return;
    list->values =
        arena_grow(b->arena, list->values, list->count, &list->capacity, sizeof(struct value *));
    if (require(b, list->values, "out of memory"))
        list->values[list->count++] = value;
}

static void push_name(struct builder *b, struct name_list *list, const char *name)
{
    const char *copy = name ? builder_copy(b, name, strlen(name) + 1) : "";
    if (b->failed)
        return;
    list->names = arena_grow(b->arena, list->names, list->count, &list->capacity, sizeof name);
    if (require(b, list->names, "out of memory"))
        list->names[list->count++] = copy;
}

static struct value *add_parameter(struct builder *b, struct type type)
{
    struct value *value = new_value(b, type, NULL);
    struct value_list *list = &b->parameters[b->region->depth];
    push_value(b, list, value);
    b->region->parameters = list->values;
    b->region->n_parameters = list->count;
    return value;
}

struct value *tensor_input(struct builder *b, const char *name, struct type type)
{
    if (!require(b, b->region == &b->body, "an input is inside a region"))
        return &b->harmless;
    push_name(b, &b->input_names, name);
    return add_parameter(b, type);
}

void tensor_output(struct builder *b, const char *name, struct value *x)
{
    if (!check_operands(b, x) || !require(b, b->region == &b->body, "an output is inside a region"))
        return;
    push_name(b, &b->output_names, name);
    push_value(b, &b->outputs, x);
    b->body.results = b->outputs.values;
    b->body.n_results = b->outputs.count;
}

struct value *tensor_constant(struct builder *b, struct type type, const void *contents)
{
    if (dims_vary(type.shape))
        return tensor_fail(b, "%s is too large", type_text(type).text);
    if (!contents && check_type(b, type) && type_elements(type) > 0)
        return tensor_fail(b, "a constant has no contents");
    return add_simple_op(b, (struct op){OP_CONSTANT, .contents = contents ? contents : ""}, type);
}

static struct value *scalar_constant(struct builder *b, fm_dtype dtype, fm_dtype from, scalar x)
{
    struct type type = {.dtype = dtype};
    if (!check_type(b, type))
        return &b->harmless;
    x = scalar_convert(from, dtype, x);
    return tensor_constant(b, type, builder_copy(b, &x, sizeof x));
}

struct value *tensor_float(struct builder *b, fm_dtype dtype, double number)
{
    if (number > 0 && number < 0x1p63 && !tensor_is_fixed(b, (int64_t)number))
        return &b->harmless;
    return scalar_constant(b, dtype, FM_F64, scalar_from_double(FM_F64, number));
}

struct value *tensor_int(struct builder *b, fm_dtype dtype, int64_t number)
{
    if (size_varies(number))
        return tensor_convert(b, tensor_reshape(b, tensor_sizes(b, DIMS(number)), NO_DIMS), dtype);
    return scalar_constant(b, dtype, FM_I64, (scalar)number);
}

struct value *tensor_iota(struct builder *b, struct type type, int64_t axis)
{
    if (!check_type(b, type) || !check_axis(b, axis, type.shape.count))
        return &b->harmless;
    return add_simple_op(b, (struct op){OP_IOTA, .axis = (int)axis}, type);
}

struct value *tensor_barrier(struct builder *b, struct value *x)
{
    if (!check_operands(b, x))
        return &b->harmless;
    return add_simple_op(b, (struct op){OP_BARRIER, .n_operands = 1, .operands = &x}, x->type);
}

const void *tensor_contents(struct builder *b, struct value *x)
{
    return check_operands(b, x) ? evaluate(&b->evaluator, &b->graph, x, CONTENTS_BUDGET) : NULL;
}

static const void *converted_contents(struct builder *b, struct value *x, fm_dtype dtype)
{
    const void *contents = tensor_contents(b, x);
    int64_t count = contents ? type_elements(x->type) : 0;
    void *numbers = contents ? builder_array(b, (size_t)count, fm_dtype_size(dtype)) : NULL;
    for (int64_t i = 0; numbers && i < count; i++)
        scalar_store(dtype, numbers, i,
                     scalar_convert(x->type.dtype, dtype, scalar_load(x->type.dtype, contents, i)));
    return numbers;
}

const int64_t *tensor_ints(struct builder *b, struct value *x)
{
    return converted_contents(b, x, FM_I64);
}

const double *tensor_floats(struct builder *b, struct value *x)
{
    return converted_contents(b, x, FM_F64);
}

void reopen_region(struct builder *b, struct region *region)
{
    region->open = true;
    b->region = region;
    b->parameters[region->depth] = (struct value_list){0};
}

void tensor_region_begin(struct builder *b)
{
    struct region *region = builder_array(b, 1, sizeof *region);
    if (!region || !require(b, b->region->depth < TENSOR_MAX_NESTING,
                            "regions are nested deeper than the limit of %d", TENSOR_MAX_NESTING))
        return;
    *region = (struct region){.parent = b->region, .depth = b->region->depth + 1};
    reopen_region(b, region);
}

struct value *tensor_parameter(struct builder *b, struct type type)
{
    if (!require(b, b->region != &b->body, "a parameter is outside any region"))
        return &b->harmless;
    return add_parameter(b, type);
}

struct region *tensor_region_end(struct builder *b, size_t count, struct value *const *results)
{
    struct region *region = b->region;
    if (!check_values(b, count, results) || !require(b, region != &b->body, "no region is open"))
        return &b->harmless_region;
    region->results = builder_copy(b, results, count * sizeof(struct value *));
    region->n_results = count;
    region->open = false;
    b->region = region->parent;
    return region;
}

struct region *tensor_binary_region(struct builder *b, enum opcode code, fm_dtype dtype)
{
    tensor_region_begin(b);
    struct value *x = tensor_parameter(b, (struct type){.dtype = dtype});
    struct value *y = tensor_parameter(b, (struct type){.dtype = dtype});
    struct value *result = tensor_binary(b, code, x, y);
    return tensor_region_end(b, 1, &result);
}
