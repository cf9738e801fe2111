/* Strides: how views change them, and which ones a new buffer should have.
 * An axis of size 1 always has stride 0. */
#include <stdlib.h>
#include <string.h>

#include "pack/tensor/lower/internal.h"

/* The fewest consecutive elements that are worth vectorising along. */
enum { SHORTEST_RUN = 8 };

struct access dense_access(struct dims shape, struct dims order)
{
    struct access access = {0};
    int64_t stride = 1;
    for (int i = order.count - 1; i >= 0; i--) {
        int64_t size = shape.at[order.at[i]];
        access.strides[order.at[i]] = size == 1 ? 0 : stride;
        stride = size_multiply(stride, size);
    }
    return access;
}

bool access_varies(const struct access *access)
{
    bool varies = size_varies(access->offset);
    for (int i = 0; i < NEST_MAX_AXES; i++)
        varies |= size_varies(access->strides[i]) ||
                  (i < TENSOR_MAX_RANK && size_varies(access->inner[i]));
    return varies;
}

void access_advance(struct access *access, int64_t count, int64_t stride)
{
    access->offset = size_add(access->offset, size_multiply(count, stride));
}

int64_t typical_stride(const struct access *access, int64_t axis)
{
    return llabs(size_typical(access->strides[axis]));
}

struct access mapped_access(struct access access, const struct index_map *map)
{
    struct access mapped = access;
    memset(mapped.strides, 0, sizeof mapped.strides);
    for (int i = 0; i < map->start.count; i++)
        access_advance(&mapped, map->start.at[i], access.strides[i]);
    for (int i = 0; i < map->axis.count; i++)
        if (map->axis.at[i] >= 0)
            mapped.strides[i] = size_multiply(map->step.at[i], access.strides[map->axis.at[i]]);
    return mapped;
}

bool access_equal(const struct access *a, const struct access *b)
{
    return !memcmp(a, b, sizeof *a);
}

bool access_is_row_major(const struct access *access, struct dims shape)
{
    struct access dense = dense_access(shape, dims_range(0, shape.count));
    for (int i = 0; i < shape.count; i++)
        if (shape.at[i] > 1 && access->strides[i] != dense.strides[i])
            return false;
    return true;
}

/* Axes by falling stride. Those of size 1 keep their places. */
static struct dims order_of(const struct access *access, struct dims shape)
{
    struct dims order = dims_range(0, shape.count);
    for (int i = 0; i < shape.count; i++) {
        for (int j = shape.count - 1; j > i && shape.at[i] > 1; j--) {
            int64_t outer = order.at[i], inner = order.at[j];
            if (shape.at[j] > 1 && typical_stride(access, outer) < typical_stride(access, inner)) {
                order.at[i] = inner;
                order.at[j] = outer;
            }
        }
    }
    return order;
}

bool access_fills_buffer(const struct access *access, struct dims shape)
{
    struct access dense = dense_access(shape, order_of(access, shape));
    dense.buffer = access->buffer;
    return dims_product(shape) == access->buffer->elements && access_equal(access, &dense);
}

static bool apply_view(struct access *access, const void *map)
{
    *access = mapped_access(*access, map);
    return true;
}

struct expr *expr_view(struct lowering *l, struct expr *expr, const struct index_map *map)
{
    return expr_map(l, expr, apply_view, map);
}

static bool apply_reshape(struct access *access, const void *context)
{
    const struct dims *from = context, *to = from + 1;
    int64_t strides[NEST_MAX_AXES] = {0};
    /* `left` elements, `stride` apart, remain of the old axes taken so far. */
    int64_t left = 1, stride = 0;
    for (int i = to->count - 1, old = from->count - 1; i >= 0; i--) {
        for (; !size_divides(to->at[i], left); left = size_multiply(left, from->at[old--])) {
            if (old < 0)
                return false;
            if (left == 1)
                stride = access->strides[old];
            else if (from->at[old] > 1 && access->strides[old] != size_multiply(stride, left))
                return false;
        }
        strides[i] = to->at[i] == 1 ? 0 : stride;
        stride = size_multiply(stride, to->at[i]);
        left = size_divide(left, to->at[i]);
    }
    memcpy(access->strides, strides, sizeof strides);
    return access->panel_stride == 0;
}

struct expr *expr_reshape(struct lowering *l, struct expr *expr, struct dims from, struct dims to)
{
    return expr_map(l, expr, apply_reshape, (struct dims[]){from, to});
}

static bool move_inward(struct access *access, const void *context)
{
    const struct dims *axes = context;
    for (int i = 0; i < axes->count; i++) {
        access->inner[i] = access->strides[axes->at[i]];
        access->strides[axes->at[i]] = 0;
    }
    return true;
}

struct expr *expr_last_axes_inward(struct lowering *l, struct expr *expr, int rank, int n_axes)
{
    struct dims axes = dims_range(rank - n_axes, rank);
    return expr_map(l, expr, move_inward, &axes);
}

struct survey {
    struct dims shape, order;
    const struct access *model; /* an operand that has all of the axes */
    int run_from;               /* from here on in `order`, every operand's axes merge */
};

static void find_model(struct expr *expr, void *context)
{
    struct survey *survey = context;
    if (expr->kind != EXPR_LOAD)
        return;
    for (int i = 0; i < survey->shape.count; i++)
        if (survey->shape.at[i] > 1 && expr->access->strides[i] == 0)
            return;
    if (!survey->model || survey->model->buffer->storage == IN_DATA)
        survey->model = expr->access;
}

static void shorten_run(struct expr *expr, void *context)
{
    struct survey *survey = context;
    int64_t inner = -1;
    for (int i = survey->order.count - 1; expr->access && i >= survey->run_from; i--) {
        int64_t axis = survey->order.at[i];
        const int64_t *strides = expr->access->strides;
        if (survey->shape.at[axis] == 1)
            continue;
        if (inner >= 0 && strides[axis] != size_multiply(strides[inner], survey->shape.at[inner]))
            survey->run_from = i + 1;
        inner = axis;
    }
}

struct dims choose_order(struct lowering *l, struct expr *expr, struct dims part, struct dims whole)
{
    if (expr->reduction && expr->reduction->access)
        return order_of(expr->reduction->access, part);
    struct survey survey = {part, dims_range(0, part.count), NULL, 0};
    expr_visit(l, expr, find_model, &survey);
    if (survey.model)
        survey.order = order_of(survey.model, part);
    expr_visit(l, expr, shorten_run, &survey);

    /* If that leaves too little to vectorise along, the longest axis goes innermost. */
    struct dims order = survey.order;
    part = dims_typical(part);
    whole = dims_typical(whole);
    int64_t run = 1;
    for (int i = order.count - 1; i >= survey.run_from; i--) {
        run *= part.at[order.at[i]];
        if (part.at[order.at[i]] != whole.at[order.at[i]])
            break;
    }
    int longest = 0;
    for (int i = 0; i < order.count; i++)
        if (part.at[order.at[i]] >= part.at[order.at[longest]])
            longest = i;
    if (order.count == 0 || run >= SHORTEST_RUN || part.at[order.at[longest]] < SHORTEST_RUN)
        return order;
    for (int i = longest; i < order.count; i++)
        order.at[i] = survey.order.at[i + 1 < order.count ? i + 1 : longest];
    return order;
}
