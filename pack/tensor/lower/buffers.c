/* Buffers, the steps that keep them alive, and their places in scratch. */
#include <stdlib.h>

#include "pack/tensor/lower/internal.h"

/* Registers that run out are spilled to the stack, and a frame is limited. Buffers in
 * registers may take this many bytes of it at a time, with each element counted as the widest. */
enum { STACK_BUDGET = 12 * 1024, SPILLED_BYTES = 8 };

struct buffer *buffer_new(struct lowering *l, enum storage storage, fm_dtype dtype,
                          int64_t elements)
{
    int64_t count = size_most(elements);
    if (count > MAX_BUFFER_BYTES / (int64_t)fm_dtype_size(dtype))
        lower_fail(l, "a tensor is larger than the limit of %d GiB", (int)(MAX_BUFFER_BYTES >> 30));
    struct buffer *buffer = lower_array(l, 1, sizeof *buffer);
    *buffer = (struct buffer){storage,
                              dtype,
                              count,
                              l->schedule->n_buffers++,
                              .elements = elements,
                              .owner = l->scope.region,
                              .next = l->schedule->buffers};
    return l->schedule->buffers = buffer;
}

struct access new_place(struct lowering *l, struct type type, struct dims order)
{
    struct access place = dense_access(type.shape, order);
    place.buffer = buffer_new(l, IN_SCRATCH, type.dtype, type_elements(type));
    return place;
}

static void touch(struct lowering *l, struct buffer *buffer, bool looped_over, bool indexed)
{
    if (!buffer->first_step) {
        buffer->first_step = l->n_steps;
        if (buffer->storage == IN_DATA)
            pool_place(l, buffer);
    }
    buffer->last_step = l->n_steps;
    buffer->looped_over |= looped_over;
    buffer->indexed |= indexed;
}

/* A nest is often made when a later op needs its result. */
static const char *origin_of(const struct lowering *l, const struct nest *nest)
{
    if (nest && nest->n_carried && nest->next)
        return nest->next[0]->origin;
    bool computes = nest && nest->n_stores && nest->stores->value->kind == EXPR_APPLY;
    return computes ? nest->stores->value->origin : l->place;
}

struct step *add_step(struct lowering *l, struct step step)
{
    step.origin = origin_of(l, step.nest);
    l->n_steps++;
    bool looped_over = step.kind == STEP_SORT || step.kind == STEP_FOREST;
    for (size_t i = 0; i < step.n_arguments; i++)
        touch(l, step.arguments[i].buffer, looped_over, step.kind == STEP_CALL);
    for (size_t i = 0; step.nest && i < step.nest->n_exprs; i++) {
        const struct expr *expr = step.nest->exprs[i];
        if (expr->kind == EXPR_LOAD)
            touch(l, expr->access->buffer, looped_over || !step.nest->unrolled,
                  expr->n_operands || access_varies(expr->access));
    }
    struct block *block = l->scope.block;
    struct step *added = lower_copy(l, &step, sizeof step);
    *(block->last ? &block->last->next : &block->first) = added;
    return block->last = added;
}

/* What a loop uses from before it must last until its end. */
void keep_through_loop(struct lowering *l, size_t first_step)
{
    for (struct buffer *buffer = l->schedule->buffers; buffer; buffer = buffer->next)
        if (buffer->first_step && buffer->first_step < first_step &&
            buffer->last_step >= first_step)
            buffer->last_step = l->n_steps;
}

static int64_t buffer_bytes(const struct buffer *buffer)
{
    return buffer->count * (int64_t)fm_dtype_size(buffer->dtype);
}

static int by_first_step(const void *left, const void *right)
{
    const struct buffer *a = *(struct buffer *const *)left, *b = *(struct buffer *const *)right;
    if (a->first_step != b->first_step)
        return a->first_step < b->first_step ? -1 : 1;
    return a->id < b->id ? -1 : 1;
}

/* Puts the buffer in the first gap among `live`, which is in order of offset, and drops the dead.
 */
static size_t place_in_gap(struct buffer *buffer, struct buffer **live, size_t n_live)
{
    size_t kept = 0, at = 0;
    for (size_t i = 0; i < n_live; i++)
        if (live[i]->last_step >= buffer->first_step)
            live[kept++] = live[i];
    for (; at < kept && buffer->offset + buffer_bytes(buffer) > live[at]->offset; at++)
        buffer->offset = divide_up(live[at]->offset + buffer_bytes(live[at]), BUFFER_ALIGNMENT) *
                         BUFFER_ALIGNMENT;
    for (size_t i = kept; i > at; i--)
        live[i] = live[i - 1];
    live[at] = buffer;
    return kept + 1;
}

/* Takes out of the list, which is in order of first use, the buffers that may be in registers. */
static size_t choose_registers(struct lowering *l, struct buffer **buffers, size_t count)
{
    int64_t *released = lower_array(l, l->n_steps + 2, sizeof *released), held = 0;
    size_t kept = 0, step = 0;
    for (size_t i = 0; i < count; i++) {
        struct buffer *buffer = buffers[i];
        for (; step < buffer->first_step; step++)
            held -= released[step];
        int64_t bytes = buffer->count * SPILLED_BYTES;
        if (buffer->looped_over || buffer->count > TINY_ELEMENTS || held + bytes > STACK_BUDGET) {
            buffers[kept++] = buffer;
            continue;
        }
        buffer->storage = IN_REGISTERS;
        held += bytes;
        /* One that is indexed at run time, or passed to a kernel, may keep a slot of its own. */
        released[buffer->last_step] += buffer->indexed ? 0 : bytes;
    }
    return kept;
}

void place_buffers(struct lowering *l)
{
    struct schedule *schedule = l->schedule;
    struct buffer **waiting = lower_array(l, schedule->n_buffers, sizeof(struct buffer *));
    struct buffer **live = lower_array(l, schedule->n_buffers, sizeof(struct buffer *));
    size_t n_waiting = 0, n_live = 0;
    for (struct buffer *buffer = schedule->buffers; buffer; buffer = buffer->next)
        if (buffer->storage == IN_SCRATCH && buffer->first_step)
            waiting[n_waiting++] = buffer;
    qsort(waiting, n_waiting, sizeof(struct buffer *), by_first_step);
    n_waiting = choose_registers(l, waiting, n_waiting);
    for (size_t i = 0; i < n_waiting; i++) {
        n_live = place_in_gap(waiting[i], live, n_live);
        if (schedule->scratch_size < waiting[i]->offset + buffer_bytes(waiting[i]))
            schedule->scratch_size = waiting[i]->offset + buffer_bytes(waiting[i]);
    }
}
