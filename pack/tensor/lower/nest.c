/* Turns a draft, whose expressions are shared and whose axes are a tensor's, into finished nests.
 */
#include "pack/tensor/lower/internal.h"

#define FOR_EACH_ACCESS(a, nest)                                                                   \
    for (size_t i_ = 0; i_ < (nest)->n_exprs; i_++)                                                \
        for (struct access * (a) = (nest)->exprs[i_]->access; (a); (a) = NULL)

struct nest nest_over(struct dims shape)
{
    struct nest nest = {.n_axes = shape.count, .tree_axis = -1};
    for (int i = 0; i < shape.count; i++)
        nest.sizes[i] = shape.at[i];
    return nest;
}

struct adoption {
    struct lowering *l;
    struct nest *nest;
    size_t capacity;
};

static bool same_load(const struct expr *a, const struct expr *b)
{
    return expr_is_plain(a) && expr_is_plain(b) && a->dtype == b->dtype &&
           access_equal(a->access, b->access);
}

/* The nest's own copy of an expression. A reduction in it becomes the carried value. */
static struct expr *adopt(struct adoption *a, struct expr *expr)
{
    struct lowering *l = a->l;
    struct nest *nest = a->nest;
    if (expr->epoch == l->epoch)
        return expr->image;
    struct expr copy = *expr;
    if (expr->kind == EXPR_REDUCE)
        copy = (struct expr){EXPR_CARRIED, expr->dtype, .number = 0};
    for (int i = 0; i < copy.n_operands; i++)
        copy.operands[i] = adopt(a, copy.operands[i]);
    expr->epoch = l->epoch;
    for (size_t i = 0; copy.kind == EXPR_LOAD && i < nest->n_exprs; i++)
        if (same_load(nest->exprs[i], &copy))
            return expr->image = nest->exprs[i];
    if (copy.access)
        copy.access = lower_copy(l, copy.access, sizeof *copy.access);
    copy.index = nest->n_exprs;
    nest->exprs =
        arena_grow(l->arena, nest->exprs, nest->n_exprs, &a->capacity, sizeof(struct expr *));
    if (!nest->exprs)
        lower_fail(l, "out of memory");
    return nest->exprs[nest->n_exprs++] = expr->image = lower_copy(l, &copy, sizeof copy);
}

static struct expr **adopt_all(struct adoption *a, size_t count, struct expr *const *exprs)
{
    struct expr **copies = lower_array(a->l, count, sizeof(struct expr *));
    for (size_t i = 0; i < count; i++)
        copies[i] = adopt(a, exprs[i]);
    return copies;
}

static struct nest own_copy(struct lowering *l, const struct nest *draft)
{
    struct nest nest = *draft;
    struct adoption adoption = {l, &nest, 0};
    nest.exprs = NULL;
    nest.n_exprs = 0;
    l->epoch++;
    nest.next = adopt_all(&adoption, draft->n_carried, draft->next);
    for (size_t i = 0; i < nest.n_exprs; i++)
        nest.exprs[i]->repeated = true;
    nest.initial = adopt_all(&adoption, draft->n_carried, draft->initial);
    nest.guard = draft->guard ? adopt(&adoption, draft->guard) : NULL;
    nest.stores = lower_array(l, draft->n_stores, sizeof *nest.stores);
    for (size_t i = 0; i < draft->n_stores; i++) {
        nest.stores[i].value = adopt(&adoption, draft->stores[i].value);
        nest.stores[i].place = adopt(&adoption, draft->stores[i].place);
    }
    return nest;
}

/* Keeps the listed axes, in that order. */
static void permute_axes(struct nest *nest, int count, const int *axes)
{
    struct nest old = *nest;
    for (int i = 0; i < count; i++)
        nest->sizes[i] = old.sizes[axes[i]];
    nest->n_axes = count;
    FOR_EACH_ACCESS(access, nest)
    {
        struct access before = *access;
        for (int i = 0; i < NEST_MAX_AXES; i++)
            access->strides[i] = i < count ? before.strides[axes[i]] : 0;
    }
}

/* The extent of an operand of a dot along the axes that the other one lacks. */
static int64_t free_extent(const struct nest *nest, const struct access *own,
                           const struct access *other)
{
    int64_t extent = 1;
    for (int i = 0; i < nest->n_axes; i++)
        extent *= own->strides[i] && !other->strides[i] ? size_typical(nest->sizes[i]) : 1;
    return extent;
}

/* Loops follow the stores. In a product, the larger operand is read once, and the smaller one
 * again and again from the cache. */
static int loop_rank(const struct nest *nest, int axis)
{
    const struct expr *product = nest->n_carried ? nest->next[0] : NULL;
    if (!product || product->kind != EXPR_APPLY || product->code != OP_DOT)
        return 0;
    const struct access *x = expr_stored(product->operands[1])->access;
    const struct access *y = expr_stored(product->operands[2])->access;
    if (!x || !y)
        return 0;
    if (x->strides[axis] && y->strides[axis])
        return typical_stride(x, axis) <= PANEL_COLUMNS || typical_stride(y, axis) <= PANEL_COLUMNS
                   ? 3
                   : 0;
    bool x_larger = free_extent(nest, x, y) > free_extent(nest, y, x);
    return (x->strides[axis] != 0) == x_larger ? 1 : 2;
}

static bool loops_outside(const struct nest *nest, int axis, int other)
{
    if (axis < nest->n_ordered || other < nest->n_ordered || nest->n_stores == 0)
        return false;
    if (loop_rank(nest, axis) != loop_rank(nest, other))
        return loop_rank(nest, axis) < loop_rank(nest, other);
    const struct access *place = nest->stores[0].place->access;
    return typical_stride(place, axis) > typical_stride(place, other);
}

static void order_axes(struct nest *nest)
{
    int axes[NEST_MAX_AXES], count = 0, n_ordered = 0;
    for (int axis = 0; axis < nest->n_axes; axis++) {
        if (nest->sizes[axis] == 1)
            continue;
        int at = count++;
        for (; at > 0 && loops_outside(nest, axis, axes[at - 1]); at--)
            axes[at] = axes[at - 1];
        axes[at] = axis;
        n_ordered += axis < nest->n_ordered;
    }
    permute_axes(nest, count, axes);
    nest->n_ordered = n_ordered;
}

static void merge_axes(struct nest *nest)
{
    int axes[NEST_MAX_AXES], count = 0;
    for (int i = 0; i < nest->n_axes; i++) {
        bool merges = i >= nest->n_ordered && i + 1 < nest->n_axes;
        FOR_EACH_ACCESS(access, nest)
        merges = merges &&
                 access->strides[i] == size_multiply(access->strides[i + 1], nest->sizes[i + 1]);
        if (merges)
            nest->sizes[i + 1] = size_multiply(nest->sizes[i + 1], nest->sizes[i]);
        else
            axes[count++] = i;
    }
    permute_axes(nest, count, axes);
}

static void merge_inner_axes(struct nest *nest)
{
    int count = 0;
    for (int i = 0; i < nest->n_inner; i++) {
        int64_t size = nest->inner_sizes[i];
        if (size == 1)
            continue;
        bool merges = count > 0;
        FOR_EACH_ACCESS(access, nest)
        merges = merges && access->inner[count - 1] == size_multiply(access->inner[i], size);
        count += !merges;
        nest->inner_sizes[count - 1] =
            merges ? size_multiply(nest->inner_sizes[count - 1], size) : size;
        FOR_EACH_ACCESS(access, nest)
        access->inner[count - 1] = access->inner[i];
    }
    nest->n_inner = count;
}

/* A tree's partial results are independent, so its axis is an outer one. */
static void move_tree_outward(struct nest *nest, int inner)
{
    nest->tree_axis = nest->n_axes++;
    nest->sizes[nest->tree_axis] = nest->inner_sizes[inner];
    FOR_EACH_ACCESS(access, nest)
    access->strides[nest->tree_axis] = access->inner[inner];
}

static void find_variation(struct nest *nest)
{
    for (size_t i = 0; i < nest->n_exprs; i++) {
        struct expr *expr = nest->exprs[i];
        expr->varies = expr->kind == EXPR_CARRIED ? (1U << nest->n_axes) - 1 : 0;
        for (int axis = 0; expr->access && axis < nest->n_axes; axis++)
            expr->varies |= (unsigned)(expr->access->strides[axis] != 0) << axis;
        for (int k = 0; k < expr->n_operands; k++)
            expr->varies |= expr->operands[k]->varies;
    }
}

static bool reads_own_store(const struct nest *nest, const struct expr *expr)
{
    for (size_t i = 0; expr->kind == EXPR_LOAD && i < nest->n_stores; i++)
        if (expr->access->buffer == nest->stores[i].place->access->buffer)
            return true;
    return false;
}

static bool is_repeatable(const struct nest *nest)
{
    bool reads = false;
    for (size_t i = 0; i < nest->n_exprs; i++)
        for (int k = 0; k < nest->exprs[i]->n_operands; k++)
            reads |= reads_own_store(nest, nest->exprs[i]->operands[k]);
    for (size_t i = 0; i < nest->n_carried; i++)
        reads |= reads_own_store(nest, nest->initial[i]) || reads_own_store(nest, nest->next[i]);
    for (size_t i = 0; i < nest->n_stores; i++)
        reads |= reads_own_store(nest, nest->stores[i].value);
    return !reads && !nest->guard && nest->n_ordered == 0;
}

static const struct nest *tidy(struct lowering *l, struct nest *nest)
{
    int64_t elements = 1, repeats = 1;
    for (int i = 0; i < nest->n_axes; i++)
        elements = size_multiply(elements, nest->sizes[i]);
    for (int i = 0; i < nest->n_inner; i++)
        repeats = size_multiply(repeats, nest->inner_sizes[i]);
    nest->unrolled = !size_varies(elements) && !size_varies(repeats) &&
                     elements <= l->tiny_elements && elements * repeats <= l->tiny_work;
    for (size_t i = 0; nest->unrolled && i < nest->n_exprs; i++)
        if (nest->exprs[i]->kind == EXPR_APPLY)
            l->unrolled_ops += nest->exprs[i]->repeated ? elements * repeats : elements;
    if (!nest->unrolled && nest->n_carried && expr_is_byte_dot(nest->next[0]))
        l->schedule->loops_over_byte_dots = true;

    bool has_tree = nest->tree_axis >= 0;
    nest->n_inner -= has_tree;
    order_axes(nest);
    merge_axes(nest);
    if (has_tree)
        move_tree_outward(nest, nest->n_inner);
    merge_inner_axes(nest);
    find_variation(nest);
    nest->repeatable = is_repeatable(nest);
    return lower_copy(l, nest, sizeof *nest);
}

const struct nest *nest_finish(struct lowering *l, struct nest draft)
{
    struct nest nest = own_copy(l, &draft);
    return tidy(l, &nest);
}

/* The axis that runs in panels, or -1. */
static int panel_axis(const struct nest *nest)
{
    FOR_EACH_ACCESS(access, nest)
    for (int axis = 0; access->panel_stride && axis < nest->n_axes; axis++)
        if (access->strides[axis] == 1)
            return axis;
    return -1;
}

/* Narrows the axis to `width` columns, and adds one for `count` panels from the `first` on. */
static void take_panels(struct nest *nest, int axis, int64_t first, int64_t count, int64_t width)
{
    nest->sizes[axis] = width;
    nest->sizes[nest->n_axes] = count;
    FOR_EACH_ACCESS(access, nest)
    {
        int64_t stride = access->panel_stride ? access->panel_stride
                                              : size_multiply(access->strides[axis], PANEL_COLUMNS);
        access_advance(access, first, stride);
        access->strides[nest->n_axes] = stride;
        access->panel_stride = 0;
    }
    nest->n_axes++;
}

void add_nest(struct lowering *l, struct nest draft)
{
    for (int i = 0; i < draft.n_axes; i++)
        if (draft.sizes[i] == 0)
            return;
    struct nest nest = own_copy(l, &draft);
    int axis = panel_axis(&nest);
    int64_t columns = axis >= 0 ? nest.sizes[axis] : 0;
    if (axis >= 0)
        take_panels(&nest, axis, 0, columns / PANEL_COLUMNS, PANEL_COLUMNS);
    add_step(l, (struct step){STEP_NEST, .nest = tidy(l, &nest)});
    if (columns % PANEL_COLUMNS) {
        nest = own_copy(l, &draft);
        take_panels(&nest, axis, columns / PANEL_COLUMNS, 1, columns % PANEL_COLUMNS);
        add_step(l, (struct step){STEP_NEST, .nest = tidy(l, &nest)});
    }
}

void store_expr(struct lowering *l, struct dims shape, struct access place, struct expr *expr)
{
    struct nest nest = nest_over(shape);
    nest.n_stores = 1;
    nest.stores = &(struct store){expr_load(l, place, NULL), expr};
    struct expr *reduction = expr->reduction;
    if (reduction) {
        nest.n_carried = 1;
        nest.initial = &reduction->operands[0];
        nest.next = &reduction->operands[1];
        nest.n_inner = reduction->inner_sizes->count;
        for (int i = 0; i < nest.n_inner; i++)
            nest.inner_sizes[i] = reduction->inner_sizes->at[i];
        nest.fold = reduction->code;
        nest.tree_axis = nest.fold == OPCODE_COUNT ? -1 : 0; /* tidy() numbers it */
    }
    add_nest(l, nest);
}
