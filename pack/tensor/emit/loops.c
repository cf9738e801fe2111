/* The loops that cover a nest with tiles, and the function that holds them. */
#include "pack/tensor/emit/tile.h"
#include "variants/soft_fma/products.h"

enum { HOT_WORK = 512, NARROW_VECTOR = 4, MAX_SHARED_BUFFERS = 31 };

static void emit_outer_loops(struct tile t, int axis);

static LLVMValueRef plus(struct emitter *e, LLVMValueRef x, int64_t number)
{
    return LLVMBuildAdd(e->builder, x, size_constant(e, number), "");
}

static LLVMValueRef times(struct emitter *e, LLVMValueRef x, int64_t size)
{
    return LLVMBuildMul(e->builder, x, emit_size(e, size), "");
}

static LLVMValueRef count_tiles(struct emitter *e, int64_t size, int64_t extent)
{
    return LLVMBuildUDiv(e->builder, plus(e, emit_size(e, size), extent - 1),
                         size_constant(e, extent), "");
}

/* Spreads the next tile's weights over all turns of the loops inside axis 0. */
static LLVMValueRef prefetch_step(const struct tile *t)
{
    struct emitter *e = t->e;
    const struct nest *nest = t->nest;
    const struct expr *weights = t->tiling.streamed;
    LLVMValueRef most = size_constant(e, t->tiling.prefetch_step), turns = size_constant(e, 1);
    if (!weights || !nest_varies(nest))
        return most;
    for (int axis = 1; axis < nest->n_axes; axis++)
        turns = LLVMBuildMul(e->builder, turns,
                             count_tiles(e, nest->sizes[axis], t->tiling.extents[axis]), "");
    for (int i = 0; i < nest->n_inner; i++)
        turns = LLVMBuildMul(e->builder, turns,
                             count_tiles(e, nest->inner_sizes[i], t->tiling.inner_unroll[i]), "");
    int64_t bytes =
        weights->access->strides[0] * t->tiling.extents[0] * (int64_t)fm_dtype_size(weights->dtype);
    LLVMValueRef step = LLVMBuildUDiv(e->builder, size_constant(e, bytes), plus(e, turns, 1), "");
    /* With less reuse than that, the processor's own prefetching does better. */
    return LLVMBuildSelect(e->builder, emit_below(e, step, most), plus(e, step, 1),
                           size_constant(e, 0), "");
}

static void begin_prefetch(struct tile *t)
{
    struct emitter *e = t->e;
    const struct access *access = t->tiling.streamed->access;
    LLVMValueRef next = size_constant(e, t->at[0].offset + t->tiling.extents[0]);
    if (t->at[0].counter)
        next = LLVMBuildAdd(e->builder, t->at[0].counter, next, "");
    next = times(e, next, access->strides[0]);
    t->ahead = new_variable(e, e->pointer_type);
    LLVMBuildStore(e->builder, element_at(e, access->buffer->dtype, address_of(e, access), next),
                   t->ahead);
}

static void emit_at(struct tile t, int axis, struct position at, int64_t extent)
{
    t.at[axis] = at;
    t.tiling.extents[axis] = extent;
    if (axis == 0 && t.tiling.streamed)
        begin_prefetch(&t);
    emit_outer_loops(t, axis + 1);
}

static void cover_whole_axis(struct tile t, int axis)
{
    struct cover cover = cover_axis(t.nest, &t.tiling, axis);
    int64_t done = 0;
    for (int i = 0; i < 2; i++) {
        int64_t extent = cover.extent[i], span = cover.count[i] * extent;
        LLVMValueRef counter =
            cover.count[i] > 1 && !t.nest->unrolled ? emit_loop_begin(t.e) : NULL;
        for (int64_t k = 0; k < (counter ? 1 : cover.count[i]); k++)
            emit_at(t, axis, (struct position){counter, done + k * extent}, extent);
        if (counter)
            emit_loop_end(t.e, counter, extent, span);
        done += span - cover.overlap;
    }
}

static void cover_share(struct tile t, int axis)
{
    struct emitter *e = t.e;
    struct cover cover = cover_axis(t.nest, &t.tiling, axis);
    LLVMValueRef tile = t.from;
    for (int i = 0; i < 2 && cover.count[i] > 0; i++) {
        LLVMValueRef end = i ? t.to : emit_smaller(e, t.to, size_constant(e, cover.count[0]));
        tile = emit_loop_from(e, tile);
        LLVMBasicBlockRef after = emit_loop_test(e, emit_below(e, tile, end));
        int64_t offset = cover.count[0] * (cover.extent[0] - cover.extent[i]) - i * cover.overlap;
        emit_at(t, axis, (struct position){times(e, tile, cover.extent[i]), offset},
                cover.extent[i]);
        emit_loop_repeat(e, tile, plus(e, tile, 1), after);
    }
}

/* An axis whose size varies has a loop for each of some extents, from the tiling's down to 1. */
struct ladder {
    LLVMValueRef begin, end, done;
    /* With every extent, the last two tiles are about equal. Otherwise the last tile steps back
     * over what is done, if the nest allows that, rather than leave much to narrower ones. */
    bool has_every_extent;
};

static int64_t next_extent(const struct tile *t, const struct ladder *ladder, int axis,
                           int64_t extent)
{
    if (ladder->has_every_extent || extent == 1)
        return extent - 1;
    int64_t half = INT64_C(1) << (63 - __builtin_clzll((uint64_t)extent - 1));
    return axis == t->tiling.lane_axis && half >= NARROW_VECTOR ? half : 1;
}

static LLVMValueRef takes_tile(const struct tile *t, const struct ladder *ladder, int64_t extent,
                               int64_t next)
{
    struct emitter *e = t->e;
    LLVMBuilderRef b = e->builder;
    LLVMValueRef left = LLVMBuildSub(b, ladder->end, ladder->done, "");
    if (ladder->has_every_extent)
        return LLVMBuildOr(b, LLVMBuildICmp(b, LLVMIntEQ, left, size_constant(e, extent), ""),
                           emit_below(e, size_constant(e, 2 * extent - 2), left), "");
    if (!t->nest->repeatable)
        return emit_below(e, size_constant(e, extent - 1), left);
    return LLVMBuildAnd(b, emit_below(e, size_constant(e, next), left),
                        emit_below(e, plus(e, ladder->begin, extent - 1), ladder->end), "");
}

static void cover_varying_axis(struct tile t, int axis)
{
    struct emitter *e = t.e;
    int lane_axis = t.tiling.lane_axis;
    int64_t widest = t.tiling.extents[axis];
    struct ladder ladder = {size_constant(e, 0), .end = emit_size(e, t.nest->sizes[axis])};
    if (axis == t.tiling.shared_axis) {
        ladder.begin = times(e, t.from, widest);
        ladder.end = emit_smaller(e, ladder.end, times(e, t.to, widest));
    }
    ladder.done = ladder.begin;
    ladder.has_every_extent = widest > 1 && axis != lane_axis && !t.has_every_extent &&
                              (lane_axis < 0 || !size_varies(t.nest->sizes[lane_axis]));
    t.has_every_extent |= ladder.has_every_extent;
    for (int64_t extent = widest, next; extent > 0; extent = next) {
        next = next_extent(&t, &ladder, axis, extent);
        LLVMValueRef at = ladder.done = emit_loop_from(e, ladder.done);
        LLVMBasicBlockRef after = emit_loop_test(e, takes_tile(&t, &ladder, extent, next));
        if (next < extent - 1 && t.nest->repeatable)
            at = emit_smaller(e, at, plus(e, ladder.end, -extent));
        emit_at(t, axis, (struct position){.counter = at}, extent);
        emit_loop_repeat(e, ladder.done, plus(e, at, extent), after);
    }
}

static void emit_outer_loops(struct tile t, int axis)
{
    if (axis == t.nest->n_axes)
        emit_tile(t);
    else if (size_varies(t.nest->sizes[axis]))
        cover_varying_axis(t, axis);
    else if (axis == t.tiling.shared_axis)
        cover_share(t, axis);
    else
        cover_whole_axis(t, axis);
}

/* The pointers that a nest's function takes: its buffers, then the sizes if any vary. A shared nest
 * also takes which share to do, and of how many. */
struct parameters {
    unsigned n_buffers, count;
    size_t *ids;
    LLVMValueRef *arguments;
};

static struct parameters parameters_of(struct emitter *e, const struct nest *nest)
{
    struct parameters p = {.ids = emit_array(e, nest->n_exprs, sizeof *p.ids),
                           .arguments = emit_array(e, nest->n_exprs + 1, sizeof(LLVMValueRef))};
    for (size_t i = 0; i < nest->n_exprs; i++) {
        const struct expr *expr = nest->exprs[i];
        if (expr->kind != EXPR_LOAD || !e->bases[expr->access->buffer->id])
            continue;
        size_t id = p.ids[p.n_buffers] = expr->access->buffer->id;
        p.arguments[p.n_buffers++] = e->bases[id];
        e->bases[id] = NULL;
    }
    p.arguments[p.n_buffers] = e->sizes;
    p.count = p.n_buffers + (e->n_symbols > 0);
    return p;
}

static LLVMTypeRef function_type(struct emitter *e, unsigned n_pointers, bool shared)
{
    LLVMTypeRef *types = emit_array(e, n_pointers + 2, sizeof(LLVMTypeRef));
    for (unsigned i = 0; i < n_pointers + 2; i++)
        types[i] = i < n_pointers ? e->pointer_type : e->size_type;
    return LLVMFunctionType(e->void_type, types, n_pointers + 2 * shared, false);
}

/* A nest with loops is a function of its buffers. That tells LLVM that they do not overlap, keeps
 * its work linear in the size of the program, and lets equal layers share their code. */
static LLVMValueRef emit_function(struct tile tile, const struct parameters *p)
{
    struct emitter *e = tile.e;
    int axis = tile.tiling.shared_axis;
    LLVMValueRef function = new_function(e, tile.nest->n_carried ? "fm_reduce" : "fm_map",
                                         function_type(e, p->count, axis >= 0));
    add_attribute(e, function, FUNCTION_INDEX, "noinline");
    for (unsigned i = 0; i < p->n_buffers; i++) {
        add_attribute(e, function, i + 1, "noalias");
        e->bases[p->ids[i]] = LLVMGetParam(function, i);
    }
    if (e->n_symbols)
        load_symbols(e, LLVMGetParam(function, p->n_buffers));
    for (int i = 0; axis >= 0 && i < 2; i++) {
        LLVMValueRef tiles = count_tiles(e, tile.nest->sizes[axis], tile.tiling.extents[axis]);
        tiles = LLVMBuildMul(e->builder, tiles, plus(e, LLVMGetParam(function, p->count), i), "");
        *(i ? &tile.to : &tile.from) =
            LLVMBuildUDiv(e->builder, tiles, LLVMGetParam(function, p->count + 1), "");
    }
    tile.prefetch_step = prefetch_step(&tile);
    if (tile.tiling.soft.across && tile.tiling.soft.across->kind != EXPR_LOAD)
        tile.widened = new_variable(
            e, LLVMArrayType2(memory_type(e, FM_F32), (uint64_t)WIDENED_STEPS * SOFT_COLUMNS));
    emit_outer_loops(tile, 0);
    LLVMBuildRetVoid(e->builder);
    return function;
}

static LLVMValueRef pointer_at(struct emitter *e, LLVMValueRef list, unsigned index)
{
    LLVMValueRef position = size_constant(e, index);
    return LLVMBuildGEP2(e->builder, e->pointer_type, list, &position, 1, "");
}

/* A team_task of variants/entry/team.h that calls the function. */
static LLVMValueRef emit_task(struct emitter *e, LLVMValueRef function, unsigned n_pointers)
{
    LLVMValueRef task = new_function(e, "fm_task", function_type(e, 1, true));
    LLVMValueRef *arguments = emit_array(e, n_pointers + 2, sizeof(LLVMValueRef));
    for (unsigned i = 0; i < n_pointers; i++)
        arguments[i] = LLVMBuildLoad2(e->builder, e->pointer_type,
                                      pointer_at(e, LLVMGetParam(task, 0), i), "");
    arguments[n_pointers] = LLVMGetParam(task, 1);
    arguments[n_pointers + 1] = LLVMGetParam(task, 2);
    call_function(e, function, arguments);
    LLVMBuildRetVoid(e->builder);
    return task;
}

static void call_shared(const struct tile *t, LLVMValueRef task, const struct parameters *p)
{
    struct emitter *e = t->e;
    const struct nest *nest = t->nest;
    int axis = t->tiling.shared_axis;
    if (!e->arguments)
        e->arguments = new_variable(e, LLVMArrayType2(e->pointer_type, MAX_SHARED_BUFFERS + 1));
    for (unsigned i = 0; i < p->count; i++)
        LLVMBuildStore(e->builder, p->arguments[i], pointer_at(e, e->arguments, i));
    LLVMValueRef work = size_constant(e, t->tiling.element_slots);
    for (int i = 0; i < nest->n_axes + nest->n_inner; i++)
        work =
            times(e, work, i < nest->n_axes ? nest->sizes[i] : nest->inner_sizes[i - nest->n_axes]);
    LLVMValueRef most =
        emit_smaller(e, LLVMBuildUDiv(e->builder, work, size_constant(e, SHARE_SLOTS), ""),
                     count_tiles(e, nest->sizes[axis], t->tiling.extents[axis]));
    LLVMValueRef call = call_named(e, "fm_team_run", e->void_type,
                                   (LLVMValueRef[]){e->team, task, e->arguments, most}, 4);
    add_attribute(e, call, FUNCTION_INDEX, "noinline");
}

static void emit_as_function(struct emitter *e, struct tile tile)
{
    struct parameters p = parameters_of(e, tile.nest);
    if (p.n_buffers > MAX_SHARED_BUFFERS)
        tile.tiling.shared_axis = -1;
    LLVMBasicBlockRef caller = LLVMGetInsertBlock(e->builder);
    LLVMValueRef symbols[SIZE_MAX_SYMBOLS];
    memcpy(symbols, e->symbols, sizeof symbols);
    LLVMValueRef function = emit_function(tile, &p);
    LLVMValueRef task = tile.tiling.shared_axis >= 0 ? emit_task(e, function, p.count) : NULL;

    LLVMPositionBuilderAtEnd(e->builder, caller);
    memcpy(e->symbols, symbols, sizeof symbols);
    for (unsigned i = 0; i < p.n_buffers; i++)
        e->bases[p.ids[i]] = p.arguments[i];
    if (task)
        call_shared(&tile, task, &p);
    else
        call_function(e, function, p.arguments);
}

void emit_nest(struct emitter *e, const struct nest *nest)
{
    struct tile tile = {e, nest, .tiling = choose_tiling(nest, e->target, e->relaxed)};
    e->hot = nest_work(nest) >= HOT_WORK;
    if (nest->unrolled)
        emit_outer_loops(tile, 0);
    else
        emit_as_function(e, tile);
}
