/* Sequences inside a graph. Their lengths are known at pack time, so they cost nothing. */
#include <inttypes.h>

#include "pack/readers/onnx/compose.h"
#include "pack/readers/onnx/lower.h"

enum { MAX_ITEMS = 4096 };

static struct operand sequence_input(struct call *c)
{
    if (!c->operands[0].is_sequence)
        refuse(c, "'%s' is not a sequence", c->node->input[0]);
    return c->operands[0];
}

/* The items of the result, to be filled in; NULL after an error. */
static struct value **sequence_output(struct call *c, size_t count)
{
    if (count > MAX_ITEMS)
        refuse(c, "the sequence is longer than the limit of %d", MAX_ITEMS);
    struct value **items = tensor_ok(c->b) ? onnx_allocate(c->reader, count, sizeof *items) : NULL;
    c->results[0] = (struct operand){.is_sequence = true, .n_items = count, .items = items};
    return items;
}

/* Input i, from -length to `last`. */
static size_t position_argument(struct call *c, size_t i, size_t length, int64_t last)
{
    int64_t given = int_argument(c, i, NULL, last),
            position = given < 0 ? given + (int64_t)length : given;
    if (position < 0 || position > last)
        refuse(c, "position %" PRId64 " is outside a sequence of %zu", given, length);
    return (size_t)position;
}

static void construct(struct call *c)
{
    struct value **items = sequence_output(c, c->node->n_input);
    for (size_t i = 0; items && i < c->node->n_input; i++)
        items[i] = c->in[i];
}

static void insert(struct call *c)
{
    struct operand old = sequence_input(c);
    size_t at = position_argument(c, 2, old.n_items, (int64_t)old.n_items);
    if (!c->in[1] || c->operands[1].labels)
        refuse(c, "'%s' is not a tensor of numbers", c->node->input[1]);
    struct value **items = sequence_output(c, old.n_items + 1);
    for (size_t i = 0; items && i <= old.n_items; i++)
        items[i] = i == at ? c->in[1] : old.items[i - (i > at)];
}

static void erase(struct call *c)
{
    struct operand old = sequence_input(c);
    size_t at = position_argument(c, 1, old.n_items, (int64_t)old.n_items - 1);
    struct value **items = sequence_output(c, old.n_items - 1);
    for (size_t i = 0; items && i + 1 < old.n_items; i++)
        items[i] = old.items[i + (i >= at)];
}

static void item_at(struct call *c)
{
    struct operand sequence = sequence_input(c);
    size_t at = position_argument(c, 1, sequence.n_items, (int64_t)sequence.n_items - 1);
    if (tensor_ok(c->b))
        c->out[0] = sequence.items[at];
}

static void length(struct call *c)
{
    c->out[0] = tensor_int(c->b, FM_I64, (int64_t)sequence_input(c).n_items);
}

static void concat_from_sequence(struct call *c)
{
    struct operand sequence = sequence_input(c);
    struct value **parts = onnx_allocate(c->reader, sequence.n_items, sizeof *parts);
    if (!sequence.n_items)
        refuse(c, "the sequence is empty");
    if (!tensor_ok(c->b))
        return;
    bool stack = int_attribute(c, "new_axis", 0);
    int axis = checked_axis(c, int_attribute(c, "axis", 0), rank_of(sequence.items[0]) + stack);
    for (size_t i = 0; i < sequence.n_items; i++)
        parts[i] = stack ? with_axis(c->b, sequence.items[i], axis) : sequence.items[i];
    c->out[0] = tensor_concat(c->b, sequence.n_items, parts, axis);
}

/* Input 1 is a list of sizes, or one size for all parts. */
static void split_to_sequence(struct call *c)
{
    int axis = axis_attribute(c, 0);
    bool listed = c->in[1] && rank_of(c->in[1]);
    struct ints sizes = ints_argument(c, 1, NULL);
    if (!tensor_is_fixed(c->b, size_of(c->in[0], axis)))
        return;
    int64_t size = size_of(c->in[0], axis), each = listed ? 1 : int_argument(c, 1, NULL, 1),
            start = 0;
    if (each < 1) {
        refuse(c, "the size of the parts must be positive");
        return;
    }
    size_t count = listed ? sizes.count : (size_t)divide_up(size, each);
    struct value **items = sequence_output(c, count);
    for (size_t i = 0; i < count && tensor_ok(c->b); i++) {
        int64_t part = listed ? sizes.at[i] : each, end = part < size - start ? start + part : size;
        if (listed && (part < 0 || part > size - start || (i + 1 == count && end < size)))
            refuse(c, "the sizes do not add up to that of axis %d", axis);
        items[i] = tensor_slice_axis(c->b, c->in[0], axis, start, end);
        if (!c->in[1] && !int_attribute(c, "keepdims", 1))
            items[i] = without_axis(c->b, items[i], axis);
        start = end;
    }
}

const struct onnx_op onnx_sequence_ops[] = {
    {"ConcatFromSequence", concat_from_sequence, 1, 1, "axis new_axis", ANY_OPERANDS, 0},
    {"SequenceAt", item_at, 2, 2, "", ANY_OPERANDS, 0},
    {"SequenceConstruct", construct, 1, ONNX_ANY, "", 0, 0},
    {"SequenceEmpty", construct, 0, 0, "dtype", 0, 0},
    {"SequenceErase", erase, 1, 2, "", ANY_OPERANDS, 0},
    {"SequenceInsert", insert, 2, 3, "", ANY_OPERANDS, 0},
    {"SequenceLength", length, 1, 1, "", ANY_OPERANDS, 0},
    {"SplitToSequence", split_to_sequence, 1, 2, "axis keepdims", 0, 0},
    {0},
};
