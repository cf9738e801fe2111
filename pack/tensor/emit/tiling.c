/* Chooses a nest's tiles for a target, from rough costs in issue slots. No choice made here can
 * change a result: each element is computed by the same ops in the same order. */
#include <math.h>

#include "pack/tensor/emit/emit.h"
#include "pack/tensor/emit/tiling_costs.h"
#include "variants/soft_fma/products.h"

struct machine {
    int64_t lanes; /* of one register, for this nest's elements */
    int64_t registers;
    bool has_fma, soft_fma;
    enum byte_method bytes; /* BY_QUADS, which is like any other op, if it has no byte dot */
};

static int64_t repeats_of(const struct nest *nest)
{
    int64_t repeats = 1;
    for (int i = 0; i < nest->n_inner; i++)
        repeats *= size_most(nest->inner_sizes[i]);
    return repeats;
}

int64_t nest_work(const struct nest *nest)
{
    int64_t work = repeats_of(nest);
    for (int i = 0; i < nest->n_axes; i++)
        work *= size_most(nest->sizes[i]);
    return work;
}

static int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static bool varies(const struct expr *expr, int axis)
{
    return axis >= 0 && expr->varies >> axis & 1;
}

static struct machine machine_for(const struct nest *nest, const struct target *target,
                                  bool relaxed)
{
    size_t widest = 1;
    bool f32_dot = false;
    enum byte_method bytes = BY_QUADS;
    for (size_t i = 0; i < nest->n_exprs; i++) {
        const struct expr *expr = nest->exprs[i];
        if (expr->varies && (expr->kind == EXPR_LOAD || fm_dtype_is_float(expr->dtype)) &&
            fm_dtype_size(expr->dtype) > widest)
            widest = fm_dtype_size(expr->dtype);
        f32_dot |= expr->kind == EXPR_APPLY && expr->code == OP_DOT && expr->dtype == FM_F32;
        bytes = expr_is_byte_dot(expr) ? choose_byte_method(target, expr) : bytes;
    }
    bool many = target->vector_bytes == 64 || target_arch(target) == TARGET_AARCH64;
    int64_t lanes = smaller((int64_t)(target->vector_bytes / widest), MAX_LANES);
    return (struct machine){
        lanes ? lanes : 1, many ? MANY_REGISTERS : FEW_REGISTERS, target->has_fma,
        f32_dot && !target->has_fma && !(relaxed && target->vector_bytes), bytes};
}

/* For one register's worth of elements along the axis. */
static double slots(const struct expr *expr, int axis, int64_t lanes)
{
    bool vector = varies(expr, axis);
    if (expr->kind == EXPR_LOAD) {
        bool scattered = vector && (expr->access->strides[axis] != 1 ||
                                    (expr->n_operands && varies(expr->operands[0], axis)));
        return scattered ? SCATTERED_LANE_SLOTS * (double)lanes : 1;
    }
    if (expr->kind != EXPR_APPLY)
        return 0;
    bool divides = expr->code == OP_DIV || expr->code == OP_REM || expr->code == OP_SQRT;
    if (divides && !fm_dtype_is_float(expr->dtype))
        return DIVIDE_SLOTS * (vector ? LANE_DIVIDE_FACTOR * (double)lanes : 1);
    if (opcode_is_math(expr->code) || expr->code == OP_POW || expr->code == OP_REM)
        return MATH_SLOTS;
    return divides ? DIVIDE_SLOTS : 1;
}

static double cost_along(const struct nest *nest, int axis, int64_t lanes)
{
    int64_t size = axis < 0 ? 1 : nest->sizes[axis];
    lanes = smaller(lanes, size);
    double cost = nest->unrolled ? 0 : 1;
    for (size_t i = 0; i < nest->n_exprs; i++)
        cost += slots(nest->exprs[i], axis, lanes) *
                (double)(nest->exprs[i]->repeated ? repeats_of(nest) : 1);
    return cost * ((double)divide_up(size, lanes) + RAGGED_END_SHARE * (size % lanes != 0)) /
           (double)size;
}

static int choose_lane_axis(const struct nest *nest, struct machine machine)
{
    int best = -1;
    double least = cost_along(nest, -1, 1) / (nest->unrolled ? UNROLLED_VECTOR_GAIN : VECTOR_GAIN);
    for (int axis = nest->n_axes - 1; machine.lanes > 1 && axis >= nest->n_ordered; axis--) {
        double cost = cost_along(nest, axis, machine.lanes);
        if (cost < least && (!nest->unrolled || nest->sizes[axis] >= FEWEST_UNROLLED_LANES)) {
            best = axis;
            least = cost;
        }
    }
    return best;
}

static int64_t copies(const struct nest *nest, const struct tiling *tiling, struct machine machine,
                      unsigned along)
{
    int64_t count = 1;
    for (int axis = 0; axis < nest->n_axes; axis++)
        if (along >> axis & 1)
            count *= axis == tiling->lane_axis ? divide_up(tiling->extents[axis], machine.lanes)
                                               : tiling->extents[axis];
    return count;
}

/* One step of a reduction on one tile: bound by arithmetic, by loads or by latency. */
static double step_cost(const struct nest *nest, const struct tiling *tiling,
                        struct machine machine)
{
    double arithmetic = 0, loads = 0, traffic = 0;
    int axis = tiling->lane_axis;
    int64_t carried = (int64_t)nest->n_carried * copies(nest, tiling, machine, ~0U), held = 0;
    for (size_t i = 0; i < nest->n_exprs && nest->exprs[i]->repeated; i++) {
        const struct expr *expr = nest->exprs[i];
        int64_t count = copies(nest, tiling, machine, expr->varies);
        double cost = (double)count * slots(expr, axis, machine.lanes);
        cost *= expr->code == OP_CONVERT && count < carried ? CONVERSION_SHARE : 1;
        *(expr->kind == EXPR_LOAD ? &loads : &arithmetic) += cost;
        if (expr->kind != EXPR_LOAD || !varies(expr, axis))
            continue;
        held += count < carried ? count : 0;
        int64_t bytes = tiling->extents[axis] * (int64_t)fm_dtype_size(expr->dtype);
        traffic += bytes < CACHE_LINE && tiling->extents[axis] < nest->sizes[axis]
                       ? PART_LINE_FACTOR * cost
                       : cost;
    }
    bool is_dot = nest->next[0]->kind == EXPR_APPLY && nest->next[0]->code == OP_DOT;

    if (machine.bytes != BY_QUADS) {
        bool widens = machine.bytes == BY_WIDENING;
        arithmetic = widens ? WIDENED_DOT_SLOTS * arithmetic + WIDENING_SLOTS * loads
                            : PAIRED_DOT_SLOTS * arithmetic;
        held = (widens ? 2 * held + 1 : held) + 1;
    }
    if (carried + held + SPARE_REGISTERS > machine.registers || (!is_dot && carried > MAX_PARTIALS))
        return INFINITY;
    return fmax(fmax(arithmetic, loads), LATENCY_SLOTS) + LOAD_SHARE * loads +
           TRAFFIC_SHARE * traffic + STEP_LOOP_SLOTS;
}

/* Unrolled axes end in tiles that are one smaller, if they can, rather than in one very small. */
struct cover cover_axis(const struct nest *nest, const struct tiling *tiling, int axis)
{
    int64_t size = nest->sizes[axis], extent = tiling->extents[axis];
    int64_t tiles = divide_up(size, extent), excess = tiles * extent - size;
    if (axis != tiling->lane_axis && excess < tiles)
        return (struct cover){{tiles - excess, excess}, {extent, extent - 1}, 0};
    /* LLVM takes a sum of several registers apart into scalars, unless they are a power of two. */
    int64_t rest = size % extent, last = rest;
    if (axis == tiling->lane_axis && nest->n_carried && nest->repeatable && !nest->unrolled &&
        rest > tiling->register_lanes)
        last = smaller(INT64_C(2) << (63 - __builtin_clzll((uint64_t)rest - 1)), extent);
    return (struct cover){{size / extent, excess > 0}, {extent, last}, last - rest};
}

static double total_cost(const struct nest *nest, struct tiling tiling, struct machine machine,
                         int axis)
{
    if (axis == nest->n_axes)
        return step_cost(nest, &tiling, machine);
    struct cover cover = cover_axis(nest, &tiling, axis);
    double cost = 0;
    for (int i = 0; i < 2 && cover.count[i] > 0; i++) {
        tiling.extents[axis] = cover.extent[i];
        cost += (double)cover.count[i] * total_cost(nest, tiling, machine, axis + 1);
    }
    return cover.count[1] ? SECOND_TILE_FACTOR * cost : cost;
}

struct search {
    const struct nest *nest;
    struct machine machine;
    struct tiling best;
    double least;
};

/* Tries unrolling up to `depth` more axes, from `first` on. */
static void try_unrolling(struct search *s, struct tiling tiling, int first, int depth)
{
    double cost = total_cost(s->nest, tiling, s->machine, 0);
    if (cost < s->least) {
        s->best = tiling;
        s->least = cost;
    }
    for (int axis = first; depth > 0 && axis >= 0 && isfinite(cost); axis--) {
        if (axis == tiling.lane_axis || axis == s->nest->tree_axis)
            continue;
        struct tiling wider = tiling;
        while (++wider.extents[axis] <= smaller(s->nest->sizes[axis], MAX_ROWS))
            try_unrolling(s, wider, axis - 1, depth - 1);
    }
}

static struct tiling block_reduction(const struct nest *nest, struct tiling tiling,
                                     struct machine machine)
{
    struct search search = {nest, machine, tiling, INFINITY};
    int axis = tiling.lane_axis;
    for (int64_t vectors = 1; vectors <= MAX_COLUMNS; vectors *= 2) {
        if (axis >= 0 && axis != nest->tree_axis)
            tiling.extents[axis] = smaller(vectors * machine.lanes, nest->sizes[axis]);
        try_unrolling(&search, tiling, nest->n_axes - 1, MAX_ROW_AXES);
        /* A few columns, such as ten classes, go in one tile even if they are no power of two. */
        if (axis < 0 || tiling.extents[axis] == nest->sizes[axis] ||
            (2 * tiling.extents[axis] > nest->sizes[axis] && nest->sizes[axis] > PANEL_COLUMNS))
            break;
    }
    return search.best;
}

bool loads_transposed(const struct nest *nest, const struct tiling *tiling, const struct expr *load)
{
    int axis = tiling->lane_axis;
    if (axis < 0 || nest->unrolled || nest->n_inner == 0 || load->kind != EXPR_LOAD ||
        load->n_operands || fm_dtype_size(load->dtype) != sizeof(float) ||
        load->access->inner[nest->n_inner - 1] != 1)
        return false;
    int64_t lanes = tiling->extents[axis], stride = load->access->strides[axis];
    return stride != 0 && stride != 1 && lanes >= QUAD && (lanes & (lanes - 1)) == 0;
}

/* The steps that are left over follow the loop. */
static void unroll_for_transposes(const struct nest *nest, struct tiling *tiling)
{
    int last = nest->n_inner - 1;
    for (size_t i = 0; i < nest->n_exprs; i++)
        if (loads_transposed(nest, tiling, nest->exprs[i]) &&
            nest->inner_sizes[last] >= FEWEST_TRANSPOSED_STEPS && tiling->inner_unroll[last] % QUAD)
            tiling->inner_unroll[last] = QUAD;
}

static void unroll_inner_axes(const struct nest *nest, struct tiling *tiling, int64_t room)
{
    for (int i = nest->n_inner - 1; i >= 0; i--) {
        int64_t size = nest->inner_sizes[i], factor = smaller(size, room);
        if (factor < size)
            factor = smaller(factor, MAX_UNROLL);
        while (factor > 1 && size % factor != 0)
            factor--;
        tiling->inner_unroll[i] = factor > 1 ? factor : 1;
        room = factor == size ? room / size : 1;
    }
}

static void plan_prefetch(const struct nest *nest, struct tiling *tiling)
{
    int64_t turns = 1;
    for (int axis = 1; axis < nest->n_axes; axis++)
        turns *= divide_up(nest->sizes[axis], tiling->extents[axis]);
    for (int i = 0; i < nest->n_inner; i++)
        turns *= nest->inner_sizes[i] / tiling->inner_unroll[i];
    for (size_t i = 0; i < nest->n_exprs && nest->exprs[i]->repeated; i++) {
        const struct expr *expr = nest->exprs[i];
        if (expr->kind != EXPR_LOAD || expr->access->buffer->storage != IN_DATA ||
            expr->access->strides[0] != PANEL_COLUMNS * repeats_of(nest))
            continue;
        int64_t panel = expr->access->strides[0] * (int64_t)fm_dtype_size(expr->dtype);
        tiling->prefetch_step = divide_up(panel * tiling->extents[0], turns);
        /* With less reuse than this, the processor's own prefetching keeps up. */
        if (panel * nest->sizes[0] >= STREAMED_BYTES &&
            tiling->prefetch_step <= MAX_PREFETCH_LINES * CACHE_LINE)
            tiling->streamed = expr;
    }
}

/* A long chain of ops is bound by its latency, unless several vectors go through it together. */
static int64_t interleaved_lanes(const struct nest *nest, int axis, struct machine machine)
{
    double chain = 0;
    for (size_t i = 0; i < nest->n_exprs; i++)
        chain += slots(nest->exprs[i], -1, 1);
    int64_t lanes = machine.lanes;
    if (nest->n_carried || chain < LONG_CHAIN || nest_work(nest) < INTERLEAVED_WORK ||
        !machine.has_fma)
        return lanes;
    for (int64_t size = nest->sizes[axis]; lanes < INTERLEAVED_VECTORS * machine.lanes; lanes *= 2)
        if (size % (2 * lanes) != 0 && size < INTERLEAVED_TILES * (2 * lanes))
            break;
    return lanes;
}

/* Gives a matrix product or a convolution to fm_soft_products(), if it has that shape. */
static void plan_soft_product(const struct nest *nest, struct tiling *tiling)
{
    const struct expr *dot = nest->next[0];
    int axis = tiling->lane_axis;
    if (dot->kind != EXPR_APPLY || dot->code != OP_DOT || nest->tree_axis >= 0 || axis < 0 ||
        nest->n_inner == 0 || nest->inner_sizes[nest->n_inner - 1] < FEWEST_SOFT_STEPS)
        return;
    int side = varies(dot->operands[2], axis);
    struct soft_product soft = {dot->operands[2 - side], dot->operands[1 + side], -1};
    const struct expr *stored = expr_stored(dot->operands[1 + side]);
    if (soft.down->kind != EXPR_LOAD || stored->kind != EXPR_LOAD || soft.down->n_operands ||
        stored->n_operands || varies(soft.down, axis))
        return;
    for (int i = nest->n_ordered; i < nest->n_axes; i++)
        if (varies(soft.down, i) && !varies(soft.across, i))
            soft.row_axis = i;
    tiling->soft = soft;
    tiling->extents[axis] = smaller(nest->sizes[axis], SOFT_COLUMNS);
    if (soft.row_axis >= 0)
        tiling->extents[soft.row_axis] = smaller(nest->sizes[soft.row_axis], SOFT_ROWS);
}

static struct tiling tile_fixed_nest(const struct nest *nest, const struct target *target,
                                     bool relaxed)
{
    struct machine machine = machine_for(nest, target, relaxed);
    struct tiling tiling = {.lane_axis = choose_lane_axis(nest, machine),
                            .register_lanes = machine.lanes};
    for (int axis = 0; axis < nest->n_axes; axis++) {
        int64_t size = nest->sizes[axis];
        tiling.extents[axis] = axis == nest->tree_axis ? size
                               : axis == tiling.lane_axis
                                   ? smaller(size, interleaved_lanes(nest, axis, machine))
                                   : 1;
    }
    bool is_large = nest->n_carried && nest_work(nest) >= SMALL_WORK;
    bool worth_code = is_large && !machine.soft_fma;
    if (is_large && machine.soft_fma && target_arch(target) == TARGET_X86_64)
        plan_soft_product(nest, &tiling);
    if (worth_code)
        tiling = block_reduction(nest, tiling, machine);
    int64_t ops = 0;
    for (size_t i = 0; i < nest->n_exprs; i++)
        if (nest->exprs[i]->repeated && nest->exprs[i]->kind == EXPR_APPLY)
            ops += copies(nest, &tiling, machine, ~0U) * (int64_t)slots(nest->exprs[i], -1, 1);
    /* LLVM regroups the additions of unrolled byte dots, and then runs out of registers. */
    int64_t room = machine.soft_fma || machine.bytes != BY_QUADS
                       ? 1
                       : (worth_code ? UNROLLED_OPS : MAX_UNROLL) / (ops ? ops : 1);
    unroll_inner_axes(nest, &tiling, nest->unrolled ? INT32_MAX : room);
    if (worth_code)
        unroll_for_transposes(nest, &tiling);
    if (worth_code && nest->n_axes > 0 && target->vector_bytes)
        plan_prefetch(nest, &tiling);
    return tiling;
}

bool nest_varies(const struct nest *nest)
{
    for (int i = 0; i < nest->n_axes; i++)
        if (size_varies(nest->sizes[i]))
            return true;
    return dims_vary(dims_from((size_t)nest->n_inner, nest->inner_sizes));
}

/* The outermost axis that has enough tiles, or else the one with the most. */
static void plan_sharing(const struct nest *nest, struct tiling *tiling)
{
    double cost = 0;
    for (size_t i = 0; i < nest->n_exprs; i++)
        if (nest->exprs[i]->repeated || !nest->n_carried)
            cost += slots(nest->exprs[i], -1, 1);
    tiling->element_slots = (int64_t)fmax(cost, 1);
    tiling->shared_axis = -1;
    for (int64_t axis = 0, most = 1; axis < nest->n_axes && most < ENOUGH_TILES; axis++) {
        int64_t tiles = divide_up(nest->sizes[axis], tiling->extents[axis]);
        if (tiles > most && nest->repeatable) {
            most = tiles;
            tiling->shared_axis = (int)axis;
        }
    }
}

/* The call decides how often a tile's weights are gone through. This is enough if that is twice. */
static int64_t widest_prefetch(const struct nest *nest, const struct tiling *tiling)
{
    int64_t bytes =
        PANEL_COLUMNS * tiling->extents[0] * (int64_t)fm_dtype_size(tiling->streamed->dtype);
    for (int i = 0; i < nest->n_inner; i++)
        bytes *= tiling->inner_unroll[i];
    return smaller(divide_up(bytes / 2, CACHE_LINE), 2 * MAX_PREFETCH_LINES) * CACHE_LINE;
}

static int64_t assumed(int64_t size)
{
    return size_varies(size) ? smaller(size_most(size), ASSUMED_SIZE) : size;
}

struct tiling choose_tiling(const struct nest *nest, const struct target *target, bool relaxed)
{
    struct nest fixed = *nest;
    for (int i = 0; i < nest->n_axes; i++)
        fixed.sizes[i] = assumed(nest->sizes[i]);
    for (int i = 0; i < nest->n_inner; i++)
        fixed.inner_sizes[i] = assumed(nest->inner_sizes[i]);
    struct tiling tiling = tile_fixed_nest(&fixed, target, relaxed);
    for (int i = 0; i < nest->n_inner; i++)
        if (size_varies(nest->inner_sizes[i]))
            tiling.inner_unroll[i] = 1;
    if (tiling.streamed && nest_varies(nest))
        tiling.prefetch_step = widest_prefetch(&fixed, &tiling);
    plan_sharing(&fixed, &tiling);
    /* The atomic operations that threads need are not on every 32-bit target. */
    if (target->pointer_bytes < 8 || nest_work(nest) < 2 * SHARE_SLOTS / tiling.element_slots)
        tiling.shared_axis = -1;
    return tiling;
}
