/* The code for one tile of a nest. A tile has a cell for each index along the unrolled axes; a
 * cell's value is a vector if it varies along the lane axis, and else a scalar. */
#include "pack/tensor/emit/tile.h"

enum { SMALL_CONSTANT = 32, MAX_LANES = 256 };

void forget_cells(struct tile *t)
{
    memset(t->known, 0, t->nest->n_exprs * t->n_cells * sizeof(LLVMValueRef));
    memset(t->origins, 0, t->nest->n_exprs * sizeof(LLVMValueRef));
}

static size_t cells_along(const struct tile *t, int axis)
{
    return axis == t->tiling.lane_axis ? 1 : (size_t)t->tiling.extents[axis];
}

/* The first cell that agrees with this one along the given axes. */
static size_t first_alike(const struct tile *t, size_t cell, unsigned axes)
{
    size_t first = 0, weight = 1;
    for (int axis = t->nest->n_axes - 1; axis >= 0; weight *= cells_along(t, axis--))
        if (axes >> axis & 1)
            first += cell / weight % cells_along(t, axis) * weight;
    return first;
}

/* Sums the plain terms of an offset here, and those that vary in the code. */
struct offset {
    int64_t plain;
    LLVMValueRef varying; /* or NULL */
};

static void advance(struct emitter *e, struct offset *offset, int64_t count, int64_t stride)
{
    if (!size_varies(stride)) {
        offset->plain += count * stride;
    } else if (count) {
        LLVMValueRef term =
            LLVMBuildMul(e->builder, emit_size(e, stride), size_constant(e, count), "");
        offset->varying =
            offset->varying ? LLVMBuildAdd(e->builder, offset->varying, term, "") : term;
    }
}

/* What no loop's counter adds to an access. */
static struct offset offset_of(const struct tile *t, const struct access *access, size_t cell,
                               unsigned lane)
{
    struct offset offset = {0};
    advance(t->e, &offset, 1, access->offset);
    for (int axis = t->nest->n_axes - 1; axis >= 0; cell /= cells_along(t, axis--)) {
        size_t within = axis == t->tiling.lane_axis ? lane : cell % cells_along(t, axis);
        advance(t->e, &offset, t->at[axis].offset + (int64_t)within, access->strides[axis]);
    }
    for (int i = 0; i < t->nest->n_inner; i++)
        advance(t->e, &offset, t->inner[i].offset, access->inner[i]);
    return offset;
}

/* Outer loops come first, so that their part can be hoisted. */
static LLVMValueRef origin_of(struct tile *t, const struct expr *expr)
{
    struct emitter *e = t->e;
    LLVMValueRef *origin = &t->origins[expr->index];
    if (*origin)
        return *origin;
    const struct access *access = expr->access;
    *origin = access->buffer ? e->bases[access->buffer->id] : size_constant(e, 0);
    for (int i = 0, n_axes = t->nest->n_axes; i < n_axes + t->nest->n_inner; i++) {
        LLVMValueRef counter = (i < n_axes ? t->at[i] : t->inner[i - n_axes]).counter;
        int64_t stride = i < n_axes ? access->strides[i] : access->inner[i - n_axes];
        if (!counter || !stride)
            continue;
        LLVMValueRef term = LLVMBuildMul(e->builder, counter, emit_size(e, stride), "");
        *origin = access->buffer ? element_at(e, expr->dtype, *origin, term)
                                 : LLVMBuildAdd(e->builder, *origin, term, "");
    }
    return *origin;
}

int64_t lane_stride(const struct tile *t, const struct access *access)
{
    return t->lanes > 1 ? access->strides[t->tiling.lane_axis] : 0;
}

static LLVMValueRef shift_of(struct tile *t, const struct expr *load, size_t cell)
{
    return load->n_operands ? cell_value(t, load->operands[0], cell) : NULL;
}

static LLVMValueRef lane_of(struct tile *t, LLVMValueRef value, unsigned lane)
{
    if (lanes_of(value) == 1)
        return value;
    return LLVMBuildExtractElement(t->e->builder, value, size_constant(t->e, lane), "");
}

LLVMValueRef lane_address(struct tile *t, const struct expr *load, size_t cell, unsigned lane)
{
    LLVMValueRef address = origin_of(t, load), shift = shift_of(t, load, cell);
    if (shift)
        address = element_at(t->e, load->dtype, address, lane_of(t, shift, lane));
    struct offset offset = offset_of(t, load->access, cell, lane);
    if (offset.varying)
        address = element_at(t->e, load->dtype, address, offset.varying);
    return element_at(t->e, load->dtype, address, size_constant(t->e, offset.plain));
}

static LLVMValueRef number_of(struct emitter *e, fm_dtype dtype, scalar number)
{
    unsigned bits = dtype == FM_BOOL ? 1 : 8 * (unsigned)fm_dtype_size(dtype);
    return LLVMConstBitCast(LLVMConstInt(integer_type(e, bits), number, false),
                            register_type(e, dtype));
}

/* Within each group of four lanes, takes those that `picks` names: 0 to 3 of x, 4 to 7 of y. */
static LLVMValueRef shuffle_quads(struct tile *t, LLVMValueRef x, LLVMValueRef y,
                                  const unsigned *picks)
{
    LLVMValueRef mask[MAX_LANES];
    for (unsigned lane = 0; lane < t->lanes; lane++) {
        unsigned pick = picks[lane % QUAD];
        mask[lane] = LLVMConstInt(integer_type(t->e, 32),
                                  pick / QUAD * t->lanes + lane - lane % QUAD + pick % QUAD, false);
    }
    return LLVMBuildShuffleVector(t->e->builder, x, y, LLVMConstVector(mask, t->lanes), "");
}

/* Four adjacent elements, from `back` before its own, for every fourth lane from `first` on. */
static LLVMValueRef load_quads(struct tile *t, const struct expr *load, size_t cell, int64_t back,
                               unsigned first, unsigned lanes)
{
    struct emitter *e = t->e;
    if (lanes == QUAD) {
        LLVMValueRef own = lane_address(t, load, cell, first);
        return load_elements(e, load->dtype,
                             element_at(e, load->dtype, own, size_constant(e, -back)), QUAD);
    }
    LLVMValueRef low = load_quads(t, load, cell, back, first, lanes / 2);
    LLVMValueRef high = load_quads(t, load, cell, back, first + lanes / 2, lanes / 2);
    return pick_lanes(e, low, high, 0, lanes);
}

/* One of four unrolled steps, from a transpose of 4 by 4 blocks. LLVM merges what they share. */
static LLVMValueRef load_transposed(struct tile *t, const struct expr *load, size_t cell)
{
    unsigned step = (unsigned)(t->inner[t->nest->n_inner - 1].offset % QUAD);
    unsigned half = step & 2, odd = 2 * (step & 1);
    LLVMValueRef pairs[2];
    for (unsigned i = 0; i < 2; i++) {
        LLVMValueRef even = load_quads(t, load, cell, step, 2 * i, t->lanes);
        pairs[i] = shuffle_quads(t, even, load_quads(t, load, cell, step, 2 * i + 1, t->lanes),
                                 (unsigned[]){half, half + QUAD, half + 1, half + QUAD + 1});
    }
    return shuffle_quads(t, pairs[0], pairs[1],
                         (unsigned[]){odd, odd + 1, odd + QUAD, odd + QUAD + 1});
}

static bool is_in_whole_quad(const struct tile *t)
{
    int last = t->nest->n_inner - 1;
    return (t->inner[last].offset / QUAD + 1) * QUAD <= t->tiling.inner_unroll[last];
}

static LLVMValueRef emit_load(struct tile *t, const struct expr *load, size_t cell)
{
    struct emitter *e = t->e;
    const struct buffer *buffer = load->access->buffer;
    LLVMValueRef shift = shift_of(t, load, cell);
    int64_t stride = lane_stride(t, load->access);
    /* Small tables are mostly indices and masks, which unrolled code can be specialised to. */
    if (t->nest->unrolled && !shift && !stride && buffer->contents && !buffer->opaque &&
        buffer->count <= SMALL_CONSTANT) {
        struct offset offset = offset_of(t, load->access, cell, 0);
        if (!offset.varying)
            return number_of(e, load->dtype,
                             scalar_load(load->dtype, buffer->contents, offset.plain));
    }
    if ((stride == 0 || stride == 1) && (!shift || lanes_of(shift) == 1))
        return load_elements(e, load->dtype, lane_address(t, load, cell, 0), stride ? t->lanes : 1);
    if (loads_transposed(t->nest, &t->tiling, load) && is_in_whole_quad(t))
        return load_transposed(t, load, cell);
    LLVMValueRef vector = LLVMGetPoison(with_lanes(register_type(e, load->dtype), t->lanes));
    for (unsigned lane = 0; lane < t->lanes; lane++) {
        LLVMValueRef element = load_elements(e, load->dtype, lane_address(t, load, cell, lane), 1);
        vector = LLVMBuildInsertElement(e->builder, vector, element, size_constant(e, lane), "");
    }
    return vector;
}

static LLVMValueRef emit_index(struct tile *t, const struct expr *index, size_t cell)
{
    struct emitter *e = t->e;
    LLVMTypeRef type = register_type(e, FM_I64);
    int64_t stride = lane_stride(t, index->access);
    struct offset first = offset_of(t, index->access, cell, 0);
    LLVMValueRef origin =
        LLVMBuildAdd(e->builder, origin_of(t, index), size_constant(e, first.plain), "");
    if (first.varying)
        origin = LLVMBuildAdd(e->builder, origin, first.varying, "");
    origin = LLVMBuildIntCast2(e->builder, origin, type, true, "");
    if (!stride)
        return origin;
    LLVMValueRef lanes[MAX_LANES];
    for (unsigned lane = 0; lane < t->lanes; lane++)
        lanes[lane] = LLVMConstInt(type, lane, false);
    LLVMValueRef steps = LLVMBuildMul(e->builder, LLVMConstVector(lanes, t->lanes),
                                      splat(e, emit_size_64(e, stride), t->lanes), "");
    return LLVMBuildAdd(e->builder, splat(e, origin, t->lanes), steps, "");
}

static LLVMValueRef emit_op(struct tile *t, const struct expr *expr, size_t cell)
{
    LLVMValueRef operands[3] = {0};
    unsigned lanes = 1;
    for (int i = 0; i < expr->n_operands; i++) {
        operands[i] = cell_value(t, expr->operands[i], cell);
        lanes = lanes_of(operands[i]) > 1 ? t->lanes : lanes;
    }
    for (int i = 0; i < expr->n_operands; i++)
        operands[i] = splat(t->e, operands[i], lanes);
    return emit_apply(t->e, expr, operands);
}

LLVMValueRef cell_value(struct tile *t, const struct expr *expr, size_t cell)
{
    if (expr->kind == EXPR_CARRIED)
        return t->carried[cell * t->nest->n_carried + expr->number];
    if (expr->kind == EXPR_SIZE)
        return emit_size_64(t->e, (int64_t)expr->number);
    if (expr->kind == EXPR_NUMBER)
        return number_of(t->e, expr->dtype, expr->number);
    LLVMValueRef *known = &t->known[expr->index * t->n_cells + first_alike(t, cell, expr->varies)];
    if (!*known)
        *known = expr->kind == EXPR_LOAD    ? emit_load(t, expr, cell)
                 : expr->kind == EXPR_INDEX ? emit_index(t, expr, cell)
                                            : emit_op(t, expr, cell);
    return *known;
}

/* Cells that share a dot's broadcast factor go together, so that one register serves for it. */
static unsigned grouping_axes(const struct tile *t, const struct expr *expr)
{
    if (expr->kind != EXPR_APPLY || expr->code != OP_DOT || t->tiling.lane_axis < 0)
        return 0;
    unsigned left = expr->operands[1]->varies;
    return left >> t->tiling.lane_axis & 1 ? expr->operands[2]->varies : left;
}

static void carry(struct tile *t, struct expr *const *exprs)
{
    size_t count = t->nest->n_carried;
    unsigned axes = grouping_axes(t, exprs[0]);
    LLVMValueRef *next = emit_array(t->e, t->n_cells * count, sizeof(LLVMValueRef));
    forget_cells(t);
    for (size_t first = 0; first < t->n_cells; first++)
        for (size_t cell = first; cell < t->n_cells && first_alike(t, first, axes) == first; cell++)
            for (size_t i = 0; i < count && first_alike(t, cell, axes) == first; i++)
                next[cell * count + i] = splat(t->e, cell_value(t, exprs[i], cell), t->lanes);
    t->carried = next;
}

static void prefetch(struct tile *t)
{
    struct emitter *e = t->e;
    LLVMTypeRef word = integer_type(e, 32);
    LLVMValueRef ahead = LLVMBuildLoad2(e->builder, e->pointer_type, t->ahead, "");
    /* For reading, into the second-level cache, as data. */
    LLVMValueRef arguments[] = {NULL, LLVMConstNull(word), LLVMConstInt(word, 2, false),
                                LLVMConstInt(word, 1, false)};
    for (int64_t offset = 0; offset < t->tiling.prefetch_step; offset += CACHE_LINE) {
        arguments[0] = element_at(e, FM_U8, ahead, size_constant(e, offset));
        call_intrinsic(e, "llvm.prefetch", arguments);
    }
    ahead = element_at(e, FM_U8, ahead, t->prefetch_step);
    LLVMBuildStore(e->builder, ahead, t->ahead);
}

static void emit_inner_loops(struct tile *t, int level);

static void emit_steps(struct tile *t, int level, LLVMValueRef counter, int64_t from, int64_t to)
{
    for (int64_t k = from; k < to; k++) {
        t->inner[level] = (struct position){counter, k};
        emit_inner_loops(t, level + 1);
    }
    t->inner[level] = (struct position){0};
}

static void emit_inner_loops(struct tile *t, int level)
{
    const struct nest *nest = t->nest;
    if (level == nest->n_inner) {
        carry(t, nest->next);
        return;
    }
    if (t->tiling.soft.down && level == nest->n_inner - 1) {
        emit_soft_products(t);
        return;
    }
    int64_t unroll = t->tiling.inner_unroll[level], size = nest->inner_sizes[level];
    LLVMValueRef counter = unroll != size ? emit_loop_begin(t->e) : NULL;
    LLVMValueRef *at_start = t->carried;
    size_t count = counter ? t->n_cells * nest->n_carried : 0;
    for (size_t i = 0; i < count; i++)
        at_start[i] = loop_carry(t->e, counter, at_start[i]);
    LLVMBasicBlockRef after =
        size_least(size) < 1
            ? emit_loop_test(t->e, emit_below(t->e, counter, emit_size(t->e, size)))
            : NULL;
    if (counter)
        t->carried = memcpy(emit_array(t->e, count, sizeof(LLVMValueRef)), at_start,
                            count * sizeof(LLVMValueRef));
    if (counter && t->ahead && level == nest->n_inner - 1)
        prefetch(t);
    emit_steps(t, level, counter, 0, unroll);
    for (size_t i = 0; i < count; i++)
        loop_carry_on(t->e, at_start[i], t->carried[i]);
    if (after) {
        emit_loop_repeat(t->e, counter,
                         LLVMBuildNUWAdd(t->e->builder, counter, size_constant(t->e, unroll), ""),
                         after);
        t->carried = at_start;
    } else if (counter) {
        emit_loop_end(t->e, counter, unroll, size - size % unroll);
        emit_steps(t, level, NULL, size - size % unroll, size);
    }
}

static LLVMValueRef lanes_from(struct tile *t, LLVMValueRef vector, unsigned first, unsigned count)
{
    return count == 1 ? lane_of(t, vector, first) : pick_lanes(t->e, vector, vector, first, count);
}

/* The tree's axis is the last, and all of it is in the tile: as lanes, or as adjacent cells. */
static void fold_tree(struct tile *t)
{
    const struct nest *nest = t->nest;
    fm_dtype dtype = nest->next[0]->dtype;
    size_t width = cells_along(t, nest->tree_axis);
    bool in_lanes = nest->tree_axis == t->tiling.lane_axis;
    t->n_cells /= width;
    for (size_t cell = 0; cell < t->n_cells; cell++) {
        LLVMValueRef *x = t->carried + cell * width;
        for (size_t half = width / 2; half > 0; half /= 2)
            for (size_t i = 0; i < half; i++)
                x[i] = emit_binary(t->e, nest->fold, dtype, x[i], x[i + half]);
        for (unsigned half = in_lanes ? t->lanes / 2 : 0; half > 0; half /= 2) {
            LLVMValueRef low = lanes_from(t, *x, 0, half);
            *x = emit_binary(t->e, nest->fold, dtype, low, lanes_from(t, *x, half, half));
        }
        t->carried[cell] = *x;
    }
    t->tiling.extents[nest->tree_axis] = 1;
    t->lanes = in_lanes ? 1 : t->lanes;
}

static void emit_store(struct tile *t, const struct expr *place, size_t cell, LLVMValueRef value)
{
    if (t->lanes == 1 || lane_stride(t, place->access) == 1)
        store_elements(t->e, place->dtype, lane_address(t, place, cell, 0),
                       splat(t->e, value, t->lanes));
    else
        for (unsigned lane = 0; lane < t->lanes; lane++)
            store_elements(t->e, place->dtype, lane_address(t, place, cell, lane),
                           lane_of(t, value, lane));
}

static void emit_stores(struct tile *t)
{
    const struct nest *nest = t->nest;
    LLVMValueRef *values = emit_array(t->e, nest->n_stores, sizeof(LLVMValueRef));
    for (size_t cell = 0; cell < t->n_cells; cell++) {
        for (size_t i = 0; i < nest->n_stores; i++)
            values[i] = cell_value(t, nest->stores[i].value, cell);
        for (size_t i = 0; i < nest->n_stores; i++)
            emit_store(t, nest->stores[i].place, cell, values[i]);
    }
}

static void begin_tile(struct tile *t)
{
    int lane_axis = t->tiling.lane_axis;
    t->lanes = lane_axis < 0 ? 1 : (unsigned)t->tiling.extents[lane_axis];
    t->n_cells = 1;
    for (int axis = 0; axis < t->nest->n_axes; axis++)
        t->n_cells *= cells_along(t, axis);
    t->known = emit_array(t->e, t->nest->n_exprs * t->n_cells, sizeof(LLVMValueRef));
    t->origins = emit_array(t->e, t->nest->n_exprs, sizeof(LLVMValueRef));
}

void emit_tile(struct tile tile)
{
    struct tile *t = &tile;
    LLVMBuilderRef b = t->e->builder;
    begin_tile(t);
    if (t->nest->n_carried) {
        carry(t, t->nest->initial);
        emit_inner_loops(t, 0);
        if (t->nest->tree_axis >= 0)
            fold_tree(t);
        forget_cells(t);
    }
    if (!t->nest->guard) {
        emit_stores(t);
        return;
    }
    LLVMBasicBlockRef guarded = new_block(t->e), after = new_block(t->e);
    LLVMBuildCondBr(b, cell_value(t, t->nest->guard, 0), guarded, after);
    LLVMPositionBuilderAtEnd(b, guarded);
    emit_stores(t);
    LLVMBuildBr(b, after);
    LLVMPositionBuilderAtEnd(b, after);
}

LLVMValueRef emit_guard(struct emitter *e, const struct nest *nest, LLVMValueRef *carried)
{
    struct tile tile = {e, nest, .tiling.lane_axis = -1, .carried = carried};
    e->hot = true;
    begin_tile(&tile);
    return cell_value(&tile, nest->guard, 0);
}
