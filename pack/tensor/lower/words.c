/* The words of a byte dot: bytes are stored as bytes, and loaded four at a time. */
#include <stdlib.h>

#include "pack/tensor/lower/internal.h"

/* Only scratch is sure to be aligned for words. */
static struct buffer *buffer_to_reuse(const struct expr *bytes, struct dims shape)
{
    bool fits = expr_is_plain(bytes) && bytes->access->buffer->storage == IN_SCRATCH &&
                bytes->access->offset == 0 && access_is_row_major(bytes->access, shape);
    return fits ? bytes->access->buffer : NULL;
}

static struct buffer *store_bytes(struct lowering *l, struct expr *bytes, struct dims shape,
                                  struct dims filled)
{
    struct access place =
        new_place(l, (struct type){bytes->dtype, filled}, dims_range(0, shape.count));
    if (!dims_equal(shape, filled))
        store_expr(l, filled, place, expr_number(l, bytes->dtype, 0));
    store_expr(l, shape, place, bytes);
    return place.buffer;
}

void lower_words(struct lowering *l, const struct op *op)
{
    struct type words = op->results[0]->type;
    struct dims shape = op->operands[0]->type.shape, filled = words.shape;
    filled.at[shape.count - 1] = size_multiply(filled.at[shape.count - 1], WORD_BYTES);
    struct expr *bytes = l->exprs[op->operands[0]->id];
    struct access place = dense_access(words.shape, dims_range(0, shape.count));
    place.buffer = dims_equal(shape, filled) ? buffer_to_reuse(bytes, shape) : NULL;
    if (!place.buffer)
        place.buffer = store_bytes(l, bytes, shape, filled);
    struct expr *load = expr_load(l, place, NULL);
    load->dtype = words.dtype;
    bind_expr(l, op->results[0], load);
}

/* The largest of |a|, |b| and |a + b|, over the pairs a, b. */
static int bound_pairs(const int8_t *bytes, int64_t count)
{
    int most = 0;
    for (int64_t i = 0; i < count; i += 2) {
        int sum = abs(bytes[i] + bytes[i + 1]);
        int larger = abs(bytes[i]) > abs(bytes[i + 1]) ? abs(bytes[i]) : abs(bytes[i + 1]);
        most = sum > most ? sum : most;
        most = larger > most ? larger : most;
    }
    return most;
}

scalar bound_byte_pairs(const struct expr *words)
{
    if (words->kind == EXPR_NUMBER)
        return (scalar)bound_pairs((const int8_t *)&words->number, WORD_BYTES);
    if (words->kind == EXPR_APPLY && words->code == OP_CONVERT &&
        words->operands[0]->dtype == FM_U8)
        return INT8_MAX + 1; /* one byte to a word */
    const struct buffer *buffer = words->kind == EXPR_LOAD ? words->access->buffer : NULL;
    if (!buffer || !buffer->contents)
        return 2 * (scalar)(INT8_MAX + 1);
    return (scalar)bound_pairs(buffer->contents, buffer->count * WORD_BYTES);
}
