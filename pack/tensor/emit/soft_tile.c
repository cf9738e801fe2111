/* A tile of a float32 product on x86 without FMA, as calls of fm_soft_products(). */
#include "pack/tensor/emit/tile.h"
#include "variants/soft_fma/products.h"

/* A factor of fm_soft_products(): its address, and its strides across and along the steps. */
struct soft_factor {
    LLVMValueRef address;
    int64_t stride, step_stride;
};

static void call_soft_products(struct tile *t, LLVMValueRef sums, LLVMValueRef n_steps,
                               struct soft_factor across)
{
    struct emitter *e = t->e;
    struct soft_product soft = t->tiling.soft;
    LLVMValueRef arguments[] = {
        sums,
        size_constant(e, (int64_t)t->n_cells),
        size_constant(e, t->lanes),
        n_steps,
        lane_address(t, soft.down, 0, 0),
        emit_size(e, soft.row_axis < 0 ? 0 : soft.down->access->strides[soft.row_axis]),
        emit_size(e, soft.down->access->inner[t->nest->n_inner - 1]),
        across.address,
        emit_size(e, across.stride),
        emit_size(e, across.step_stride),
    };
    LLVMValueRef call = call_named(e, "fm_soft_products", e->void_type, arguments,
                                   sizeof arguments / sizeof(LLVMValueRef));
    add_attribute(e, call, FUNCTION_INDEX, "noinline");
}

static void move_to_step(struct tile *t, LLVMValueRef step)
{
    t->inner[t->nest->n_inner - 1] = (struct position){.counter = step};
    forget_cells(t);
}

/* Narrow weights are widened on the stack, some steps at a time. */
static void widen_for_soft_products(struct tile *t, LLVMValueRef sums, LLVMValueRef n_steps)
{
    struct emitter *e = t->e;
    LLVMBuilderRef b = e->builder;
    LLVMValueRef first = emit_loop_begin(e);
    LLVMBasicBlockRef done = emit_loop_test(e, emit_below(e, first, n_steps));
    LLVMValueRef count =
        emit_smaller(e, LLVMBuildSub(b, n_steps, first, ""), size_constant(e, WIDENED_STEPS));
    LLVMValueRef step = emit_loop_begin(e);
    LLVMBasicBlockRef widened = emit_loop_test(e, emit_below(e, step, count));
    move_to_step(t, LLVMBuildAdd(b, first, step, ""));
    LLVMValueRef place = LLVMBuildMul(b, step, size_constant(e, SOFT_COLUMNS), "");
    store_elements(e, FM_F32, element_at(e, FM_F32, t->widened, place),
                   splat(e, cell_value(t, t->tiling.soft.across, 0), t->lanes));
    emit_loop_repeat(e, step, LLVMBuildAdd(b, step, size_constant(e, 1), ""), widened);
    move_to_step(t, first);
    call_soft_products(t, sums, count, (struct soft_factor){t->widened, 1, SOFT_COLUMNS});
    emit_loop_repeat(e, first, LLVMBuildAdd(b, first, count, ""), done);
    move_to_step(t, NULL);
}

/* The tile's cells are the calls' rows. */
void emit_soft_products(struct tile *t)
{
    struct emitter *e = t->e;
    const struct expr *across = t->tiling.soft.across;
    int last = t->nest->n_inner - 1;
    LLVMTypeRef row_type = with_lanes(memory_type(e, FM_F32), SOFT_COLUMNS);
    LLVMValueRef sums = new_variable(e, LLVMArrayType2(row_type, t->n_cells)), rows[SOFT_ROWS];
    for (size_t cell = 0; cell < t->n_cells; cell++) {
        rows[cell] = element_at(e, FM_F32, sums, size_constant(e, (int64_t)cell * SOFT_COLUMNS));
        store_elements(e, FM_F32, rows[cell], LLVMConstNull(row_type));
        store_elements(e, FM_F32, rows[cell], t->carried[cell]);
    }
    forget_cells(t);
    LLVMValueRef n_steps = emit_size(e, t->nest->inner_sizes[last]);
    if (t->widened)
        widen_for_soft_products(t, sums, n_steps);
    else
        call_soft_products(t, sums, n_steps,
                           (struct soft_factor){lane_address(t, across, 0, 0),
                                                lane_stride(t, across->access),
                                                across->access->inner[last]});
    t->carried = emit_array(e, t->n_cells, sizeof(LLVMValueRef));
    for (size_t cell = 0; cell < t->n_cells; cell++)
        t->carried[cell] = load_elements(e, FM_F32, rows[cell], t->lanes);
}
