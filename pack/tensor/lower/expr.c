#include "pack/tensor/lower/internal.h"

static bool access_is_uniform(const struct access *access)
{
    struct access still = {.buffer = access->buffer, .offset = access->offset};
    return access_equal(access, &still);
}

struct expr *expr_new(struct lowering *l, struct expr expr)
{
    struct expr *made = lower_copy(l, &expr, sizeof expr);
    made->origin = expr.origin ? expr.origin : l->place;
    made->depth = 0;
    made->epoch = 0;
    made->reduction = expr.kind == EXPR_REDUCE ? made : NULL;
    made->uniform = expr.kind != EXPR_CARRIED && expr.kind != EXPR_REDUCE &&
                    (!expr.access || access_is_uniform(expr.access));
    for (int i = 0; i < expr.n_operands; i++) {
        const struct expr *operand = expr.operands[i];
        if (operand->depth >= made->depth)
            made->depth = operand->depth + 1;
        if (operand->reduction)
            made->reduction = operand->reduction;
        made->uniform &= operand->uniform;
    }
    return made;
}

struct expr *expr_number(struct lowering *l, fm_dtype dtype, scalar number)
{
    return expr_new(l, (struct expr){EXPR_NUMBER, dtype, .number = number});
}

struct expr *expr_load(struct lowering *l, struct access access, struct expr *shift)
{
    return expr_new(l, (struct expr){EXPR_LOAD, access.buffer->dtype, .n_operands = shift != NULL,
                                     .operands = {shift},
                                     .access = lower_copy(l, &access, sizeof access)});
}

struct expr *expr_binary(struct lowering *l, enum opcode code, struct expr *x, struct expr *y)
{
    return expr_new(l,
                    (struct expr){EXPR_APPLY, x->dtype, code, .n_operands = 2, .operands = {x, y}});
}

struct expr *expr_carried(struct lowering *l, fm_dtype dtype, size_t which)
{
    return expr_new(l, (struct expr){EXPR_CARRIED, dtype, .number = which});
}

bool expr_is_plain(const struct expr *expr)
{
    return expr->kind == EXPR_LOAD && expr->n_operands == 0;
}

bool expr_is_byte_dot(const struct expr *expr)
{
    return expr->kind == EXPR_APPLY && expr->code == OP_DOT &&
           expr->operands[1]->dtype != expr->operands[2]->dtype;
}

static bool is_constant_load(const struct expr *expr)
{
    return expr_is_plain(expr) && expr->access->buffer->storage == IN_DATA;
}

static bool adds_no_axis(const struct expr *scale, const struct expr *weights)
{
    if (!is_constant_load(scale))
        return scale->kind == EXPR_NUMBER;
    for (int i = 0; i < NEST_MAX_AXES; i++)
        if (scale->access->strides[i] && !weights->access->strides[i])
            return false;
    return true;
}

/* The load under the steps that simplify() has left unfolded, or NULL. */
static struct expr *narrow_weights(const struct expr *expr)
{
    if (expr->kind != EXPR_APPLY || expr->depth > MAX_WIDENING_STEPS)
        return NULL;
    struct expr *const *x = expr->operands;
    if (expr->code == OP_CONVERT)
        return is_constant_load(x[0]) && dtype_is_narrow(x[0]->dtype) ? x[0] : narrow_weights(x[0]);
    for (int i = 0; opcode_scales(expr->code) && i < 2; i++) {
        struct expr *weights = narrow_weights(x[i]);
        if (weights && adds_no_axis(x[!i], weights))
            return weights;
    }
    return NULL;
}

struct expr *expr_stored(struct expr *expr)
{
    struct expr *weights = narrow_weights(expr);
    return weights ? weights : expr;
}

bool expr_is_cheap(const struct expr *expr)
{
    if (narrow_weights(expr))
        return true;
    if (expr->kind == EXPR_LOAD)
        return expr->n_operands == 0 || expr->operands[0]->uniform;
    if (expr->kind == EXPR_APPLY)
        return expr->code == OP_CONVERT &&
               (expr->operands[0]->kind == EXPR_INDEX || expr->operands[0]->kind == EXPR_SIZE);
    return expr->kind != EXPR_REDUCE;
}

static void visit_new(struct expr *expr, size_t epoch, void (*visit)(struct expr *, void *),
                      void *context)
{
    if (expr->epoch == epoch)
        return;
    expr->epoch = epoch;
    for (int i = 0; i < expr->n_operands; i++)
        visit_new(expr->operands[i], epoch, visit, context);
    visit(expr, context);
}

void expr_visit(struct lowering *l, struct expr *expr, void (*visit)(struct expr *, void *),
                void *context)
{
    visit_new(expr, ++l->epoch, visit, context);
}

struct mapping {
    struct lowering *l;
    access_change *change;
    const void *context;
    bool refused;
};

static void map_one(struct expr *expr, void *context)
{
    struct mapping *mapping = context;
    struct expr copy = *expr;
    for (int i = 0; i < expr->n_operands; i++)
        copy.operands[i] = expr->operands[i]->image;
    if (expr->access && !expr->uniform) {
        copy.access = lower_copy(mapping->l, expr->access, sizeof *expr->access);
        mapping->refused |= !mapping->change(copy.access, mapping->context);
    }
    expr->image = expr->uniform ? expr : expr_new(mapping->l, copy);
}

struct expr *expr_map(struct lowering *l, struct expr *expr, access_change *change,
                      const void *context)
{
    struct mapping mapping = {l, change, context, false};
    expr_visit(l, expr, map_one, &mapping);
    return mapping.refused ? NULL : expr->image;
}

struct reading {
    const struct buffer *buffer;
    const struct access *except;
    bool found;
};

static void find_read(struct expr *expr, void *context)
{
    struct reading *reading = context;
    if (expr->kind == EXPR_LOAD && expr->access->buffer == reading->buffer)
        reading->found |= !reading->except || !expr_is_plain(expr) ||
                          !access_equal(expr->access, reading->except);
}

bool expr_reads(struct lowering *l, struct expr *expr, const struct buffer *buffer,
                const struct access *except)
{
    struct reading reading = {buffer, except, false};
    expr_visit(l, expr, find_read, &reading);
    return reading.found;
}
