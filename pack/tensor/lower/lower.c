#include <stdarg.h>
#include <string.h>

#include "pack/tensor/lower/internal.h"

/* The longest chain of ops that is fused into one loop. */
enum { MAX_FUSED_DEPTH = 100 };
/* From this many elements on, padding is written only round a tensor, rather than under it too. */
enum { LARGE_PAD = 2048 };
/* LLVM can take minutes on long straight code. With more unrolled ops than this, a program is
 * lowered again, with TINY_ELEMENTS and TINY_WORK divided by these. Judge them by pack time. */
enum { MAX_UNROLLED_OPS = 12000, TINY_ELEMENTS_DIVISOR = 3, TINY_WORK_DIVISOR = 5 };

void lower_fail(struct lowering *l, const char *format, ...)
{
    char cause[sizeof l->error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    error_set(l->error, "%s%s%s", l->place ? l->place : "", l->place ? ": " : "", cause);
    longjmp(l->escape, 1);
}

void *lower_array(struct lowering *l, size_t count, size_t size)
{
    void *items = arena_array(l->arena, count ? count : 1, size);
    if (!items)
        lower_fail(l, "out of memory");
    return items;
}

void *lower_copy(struct lowering *l, const void *item, size_t size)
{
    return memcpy(lower_array(l, 1, size), item, size);
}

void bind_expr(struct lowering *l, struct value *value, struct expr *expr)
{
    struct scope *scope = &l->scope;
    scope->live = arena_grow(l->arena, scope->live, scope->n_live, &scope->live_capacity,
                             sizeof(struct value *));
    if (!scope->live)
        lower_fail(l, "out of memory");
    scope->live[scope->n_live++] = value;
    l->exprs[value->id] = expr;
    const struct usage *usage = &l->usage[value->id];
    /* Math after a reduction would be copied for each cell of its tile, and have no registers. */
    bool ends_reduction = expr->reduction && typical_elements(value->type) > TINY_ELEMENTS &&
                          (usage->feeds_math || (usage->before_math && usage->n_uses > 1));
    if (!expr_is_cheap(expr) &&
        (usage->shared || usage->output || ends_reduction || expr->depth > MAX_FUSED_DEPTH))
        materialise(l, value);
}

void bind_place(struct lowering *l, struct value *value, struct access place)
{
    bind_expr(l, value, expr_load(l, place, NULL));
}

static struct access whole_buffer(struct buffer *buffer, struct dims shape)
{
    struct access access = dense_access(shape, dims_range(0, shape.count));
    access.buffer = buffer;
    return access;
}

struct access place_for(struct lowering *l, const struct value *value, struct dims order)
{
    struct usage *usage = &l->usage[value->id];
    if (!usage->output || value->region != l->scope.region)
        return new_place(l, value->type, order);
    struct access place = whole_buffer(usage->output, value->type.shape);
    usage->output = NULL;
    return place;
}

struct expr *stored_copy(struct lowering *l, struct type type, struct expr *expr)
{
    struct access place = new_place(l, type, choose_order(l, expr, type.shape, type.shape));
    store_expr(l, type.shape, place, expr);
    return expr_load(l, place, NULL);
}

static struct expr *store_value(struct lowering *l, const struct value *value, struct dims order)
{
    struct access place = place_for(l, value, order);
    store_expr(l, value->type.shape, place, l->exprs[value->id]);
    struct expr *stored = expr_load(l, place, NULL);
    /* An inner region may never run, so it keeps its copies to itself. */
    if (value->region == l->scope.region)
        l->exprs[value->id] = stored;
    return stored;
}

struct expr *materialise(struct lowering *l, const struct value *value)
{
    struct expr *expr = l->exprs[value->id];
    if (expr_is_plain(expr))
        return expr;
    return store_value(l, value, choose_order(l, expr, value->type.shape, value->type.shape));
}

struct expr *without_reduction(struct lowering *l, const struct value *value)
{
    return l->exprs[value->id]->reduction ? materialise(l, value) : l->exprs[value->id];
}

struct access row_major(struct lowering *l, const struct value *value)
{
    struct dims shape = value->type.shape, order = dims_range(0, shape.count);
    const struct expr *expr = l->exprs[value->id];
    if (expr_is_plain(expr) && access_is_row_major(expr->access, shape))
        return *expr->access;
    return *store_value(l, value, order)->access;
}

/* A nest has one reduction at most. */
struct expr *apply_op(struct lowering *l, const struct op *op)
{
    struct expr expr = {EXPR_APPLY, op->results[0]->type.dtype, op->code,
                        .n_operands = (int)op->n_operands};
    if (op->code == OP_COMPARE)
        expr.direction = op->direction;
    const struct expr *reduction = NULL;
    for (size_t i = 0; i < op->n_operands; i++) {
        struct expr *operand = l->exprs[op->operands[i]->id];
        if (reduction && operand->reduction && operand->reduction != reduction)
            operand = materialise(l, op->operands[i]);
        if (operand->reduction)
            reduction = operand->reduction;
        expr.operands[i] = operand;
    }
    return expr_new(l, expr);
}

static struct expr *lower_constant(struct lowering *l, const struct value *value)
{
    struct type type = value->type;
    if (value_splat(value))
        return expr_number(l, type.dtype, scalar_load(type.dtype, value->op->contents, 0));
    struct buffer *buffer =
        constant_buffer(l, type.dtype, type_elements(type), value->op->contents);
    return expr_load(l, whole_buffer(buffer, type.shape), NULL);
}

struct expr *size_element(struct lowering *l, fm_dtype dtype, int64_t element)
{
    if (!size_varies(element))
        return expr_number(l, dtype, (scalar)element);
    struct expr *size = expr_new(l, (struct expr){EXPR_SIZE, FM_I64, .number = (scalar)element});
    struct expr convert = {EXPR_APPLY, dtype, OP_CONVERT, .n_operands = 1, .operands = {size}};
    return dtype == FM_I64 ? size : expr_new(l, convert);
}

static struct expr *lower_sizes(struct lowering *l, const struct op *op)
{
    struct type type = op->results[0]->type;
    int64_t count = type_elements(type);
    if (!memcmp(op->sizes, op->sizes + 1, (size_t)(count - 1) * sizeof *op->sizes))
        return size_element(l, type.dtype, op->sizes[0]);
    struct access place = new_place(l, type, dims_range(0, type.shape.count));
    for (int64_t i = 0; i < count; i++)
        store_expr(l, NO_DIMS, (struct access){.buffer = place.buffer, .offset = i},
                   size_element(l, type.dtype, op->sizes[i]));
    return expr_load(l, place, NULL);
}

static struct expr *lower_iota(struct lowering *l, const struct op *op)
{
    struct type type = op->results[0]->type;
    struct access *access = lower_array(l, 1, sizeof *access);
    access->strides[op->axis] = type.shape.at[op->axis] > 1;
    struct expr *expr = expr_new(l, (struct expr){EXPR_INDEX, FM_I64, .access = access});
    struct expr convert = {EXPR_APPLY, FM_F32, OP_CONVERT, .n_operands = 1, .operands = {expr}};
    if (dtype_is_half(type.dtype))
        convert.operands[0] = expr_new(l, convert);
    convert.dtype = type.dtype;
    return type.dtype == FM_I64 ? expr : expr_new(l, convert);
}

/* Moves a constant to the data, where the optimiser cannot see it. */
static struct expr *lower_barrier(struct lowering *l, const struct value *x)
{
    if (!x->op || x->op->code != OP_CONSTANT)
        return l->exprs[x->id];
    struct buffer *buffer =
        constant_buffer(l, x->type.dtype, type_elements(x->type), x->op->contents);
    buffer->opaque = true;
    return expr_load(l, whole_buffer(buffer, x->type.shape), NULL);
}

static bool only_permutes(const struct op *view)
{
    struct dims from = view->operands[0]->type.shape, to = view->results[0]->type.shape;
    for (int i = 0; i < to.count; i++) {
        int64_t axis = view->map->axis.at[i];
        if (to.at[i] > 1 && (axis < 0 || view->map->step.at[i] != 1 || from.at[axis] != to.at[i]))
            return false;
    }
    return dims_product(from) == dims_product(to);
}

static struct expr *lower_view(struct lowering *l, const struct op *op)
{
    const struct value *x = op->operands[0];
    struct expr *expr = l->exprs[x->id];
    bool repeats = typical_elements(op->results[0]->type) > typical_elements(x->type);
    if (!expr_is_cheap(expr) && (repeats || (expr->reduction && !only_permutes(op))))
        expr = materialise(l, x);
    return expr_view(l, expr, op->map);
}

/* Narrow weights that no strides can reshape, as when each group has a scale, are widened now
 * rather than in every call. NULL for any other value. */
static const void *widened_weights(struct lowering *l, struct value *x)
{
    const struct expr *stored = expr_stored(l->exprs[x->id]);
    if (stored == l->exprs[x->id] || (l->in_rows && l->in_rows[x->id]) ||
        size_most(type_elements(x->type)) > stored->access->buffer->count)
        return NULL;
    l->pool->evaluator.arena = l->arena;
    return evaluate(&l->pool->evaluator, l->graph, x, INT64_MAX);
}

static struct expr *lower_reshape(struct lowering *l, const struct op *op)
{
    const struct value *x = op->operands[0];
    struct dims from = x->type.shape, to = op->results[0]->type.shape;
    struct expr *expr = l->exprs[x->id], *reshaped = expr_reshape(l, expr, from, to);
    if (reshaped)
        return reshaped;
    const void *widened = widened_weights(l, op->operands[0]);
    if (widened)
        return expr_load(
            l, whole_buffer(constant_buffer(l, x->type.dtype, dims_product(to), widened), to),
            NULL);
    struct access dense = dense_access(from, dims_range(0, from.count));
    if (expr_is_plain(expr) && expr->access->buffer->contents && !dims_vary(from) &&
        !access_varies(expr->access) && dims_product(from) <= expr->access->buffer->count)
        copy_constant(l, from, expr->access, &dense, dims_product(from));
    else
        dense = row_major(l, x);
    struct access place = whole_buffer(dense.buffer, to);
    place.offset = dense.offset;
    return expr_load(l, place, NULL);
}

/* A small tensor, or one with gaps inside, is filled whole; any other only round its edges. */
static void fill_padding(struct lowering *l, const struct op *op, struct access place)
{
    struct dims part = op->operands[0]->type.shape, slab = op->results[0]->type.shape;
    struct expr *padding = without_reduction(l, op->operands[1]);
    if (dims_product(dims_typical(part)) < LARGE_PAD ||
        !dims_equal(op->map->step, dims_repeat(part.count, 1))) {
        store_expr(l, slab, place, padding);
        return;
    }
    for (int axis = 0; axis < slab.count; axis++) {
        int64_t start = op->map->start.at[axis], end = size_add(start, part.at[axis]),
                size = slab.at[axis];
        struct access after = place;
        access_advance(&after, end, place.strides[axis]);
        slab.at[axis] = start;
        store_expr(l, slab, place, padding);
        slab.at[axis] = size_subtract(size, end);
        store_expr(l, slab, after, padding);
        slab.at[axis] = size;
    }
}

static void lower_pad(struct lowering *l, const struct op *op)
{
    struct dims part = op->operands[0]->type.shape, whole = op->results[0]->type.shape;
    struct expr *x = l->exprs[op->operands[0]->id];
    struct access place = place_for(l, op->results[0], choose_order(l, x, part, whole));
    fill_padding(l, op, place);
    store_expr(l, part, mapped_access(place, op->map), x);
    bind_place(l, op->results[0], place);
}

static void lower_concat(struct lowering *l, const struct op *op)
{
    const struct value *largest = op->operands[0];
    for (size_t i = 1; i < op->n_operands; i++)
        if (typical_elements(op->operands[i]->type) > typical_elements(largest->type))
            largest = op->operands[i];
    struct dims order =
        choose_order(l, l->exprs[largest->id], largest->type.shape, op->results[0]->type.shape);
    struct access place = place_for(l, op->results[0], order), part = place;
    for (size_t i = 0; i < op->n_operands; i++) {
        struct dims shape = op->operands[i]->type.shape;
        store_expr(l, shape, part, l->exprs[op->operands[i]->id]);
        access_advance(&part, shape.at[op->axis], place.strides[op->axis]);
    }
    bind_place(l, op->results[0], place);
}

static struct expr *lower_to_expr(struct lowering *l, const struct op *op)
{
    switch (op->code) {
    case OP_CONSTANT:
        return lower_constant(l, op->results[0]);
    case OP_SIZES:
        return lower_sizes(l, op);
    case OP_IOTA:
        return lower_iota(l, op);
    case OP_BARRIER:
        return lower_barrier(l, op->operands[0]);
    case OP_VIEW:
        return lower_view(l, op);
    case OP_RESHAPE:
        return lower_reshape(l, op);
    default:
        return apply_op(l, op);
    }
}

static void lower_op(struct lowering *l, const struct op *op)
{
    static void (*const lowerings[OPCODE_COUNT])(struct lowering *, const struct op *) = {
        [OP_PAD] = lower_pad,   [OP_CONCAT] = lower_concat,   [OP_GATHER] = lower_gather,
        [OP_SORT] = lower_sort, [OP_SCATTER] = lower_scatter, [OP_REDUCE] = lower_reduce,
        [OP_DOT] = lower_dot,   [OP_WHILE] = lower_while,     [OP_CASE] = lower_case,
        [OP_CALL] = lower_call, [OP_FOREST] = lower_forest,   [OP_WORDS] = lower_words,
    };
    bool empty = true;
    for (size_t i = 0; i < op->n_results; i++)
        empty &= type_elements(op->results[i]->type) == 0;
    if (empty)
        for (size_t i = 0; i < op->n_results; i++)
            bind_expr(l, op->results[i], expr_number(l, op->results[i]->type.dtype, 0));
    else if (lowerings[op->code])
        lowerings[op->code](l, op);
    else
        bind_expr(l, op->results[0], lower_to_expr(l, op));
}

void lower_ops(struct lowering *l, const struct region *region)
{
    for (const struct op *op = region->first; op; op = op->next) {
        l->scope.position++;
        l->place = op->place;
        lower_op(l, op);
    }
}

static struct buffer *end_buffer(struct lowering *l, enum storage storage, size_t which,
                                 const struct value *value)
{
    struct buffer *buffer = buffer_new(l, storage, value->type.dtype, type_elements(value->type));
    buffer->offset = (int64_t)which;
    if (l->in_rows && l->in_rows[value->id])
        buffer->row_bytes = size_divide(type_bytes(value->type), l->schedule->rows);
    return buffer;
}

static void lower_body(struct lowering *l)
{
    const struct graph *graph = l->graph;
    const struct region *body = graph->body;
    l->usage = lower_array(l, graph->n_values, sizeof *l->usage);
    l->exprs = lower_array(l, graph->n_values, sizeof(struct expr *));
    l->scope = (struct scope){.region = body, .block = &l->schedule->body};
    find_usage(l->usage, body);

    struct buffer **outputs = lower_array(l, body->n_results, sizeof(struct buffer *));
    for (size_t i = 0; i < body->n_results; i++)
        l->usage[body->results[i]->id].output = outputs[i] =
            end_buffer(l, IN_OUTPUT, i, body->results[i]);
    for (size_t i = 0; i < body->n_parameters; i++) {
        struct value *input = body->parameters[i];
        bind_place(l, input, whole_buffer(end_buffer(l, IN_INPUT, i, input), input->type.shape));
    }
    lower_ops(l, body);
    for (size_t i = 0; i < body->n_results; i++) {
        struct dims shape = body->results[i]->type.shape;
        if (!outputs[i]->first_step)
            store_expr(l, shape, whole_buffer(outputs[i], shape), l->exprs[body->results[i]->id]);
    }
    place_buffers(l);
}

bool lower_graph(const struct graph *graph, const bool *in_rows, int64_t rows, struct pool *pool,
                 struct arena *arena, struct schedule *schedule, struct error *error)
{
    struct lowering l = {.graph = graph,
                         .in_rows = in_rows,
                         .arena = arena,
                         .error = error,
                         .pool = pool,
                         .schedule = schedule};
    if (setjmp(l.escape))
        return false;
    /* LLVM is slow on long straight code, while loops that are alike share one function. */
    l.tiny_elements = TINY_ELEMENTS;
    l.tiny_work = TINY_WORK;
    do {
        do {
            *schedule = (struct schedule){.rows = rows};
            l.unrolled_ops = 0;
            lower_body(&l);
        } while (rows == 1 && pool_plan_sharing(pool));

        l.tiny_elements /= TINY_ELEMENTS_DIVISOR;
        l.tiny_work /= TINY_WORK_DIVISOR;
    } while (l.unrolled_ops > MAX_UNROLLED_OPS && l.tiny_elements > 0);
    return true;
}
