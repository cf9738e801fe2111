/* If, Loop and Scan. */
#include "pack/readers/onnx/compose.h"
#include "pack/readers/onnx/lower.h"
#include "pack/readers/onnx/ops/loop.h"

enum { MOST_UNROLLED = 16, MOST_UNROLLED_FOR_SEQUENCES = 4096 };

static void identity(struct call *c)
{
    c->results[0] = c->operands[0];
}

static struct value *plain_tensor(struct call *c, struct operand operand)
{
    if (operand.tensor && !operand.labels)
        return operand.tensor;
    return tensor_fail(
        c->b, "only numbers can pass through a branch or loop that is decided at run time");
}

/* 0 or 1, or -1 if it is not known at pack time. */
static int known_truth(struct call *c, struct operand condition)
{
    const int64_t *known =
        tensor_ints(c->b, tensor_reshape(c->b, plain_tensor(c, condition), NO_DIMS));
    return known ? *known != 0 : -1;
}

static void branch(struct call *c)
{
    static const char *const names[] = {"else_branch", "then_branch"};
    size_t count = c->node->n_output;
    int known = known_truth(c, c->operands[0]);
    if (known >= 0) {
        const struct operand *outputs = onnx_lower_subgraph(c, names[known], 0, NULL, count);
        for (size_t i = 0; outputs && i < count; i++)
            c->results[i] = outputs[i];
        return;
    }
    struct value *index = tensor_convert(c->b, tensor_reshape(c->b, c->in[0], NO_DIMS), FM_I32);
    struct value **values = onnx_allocate(c->reader, count, sizeof *values);
    struct region *regions[2];
    for (int side = 0; side < 2; side++) {
        tensor_region_begin(c->b);
        const struct operand *outputs = onnx_lower_subgraph(c, names[side], 0, NULL, count);
        if (!outputs)
            return;
        for (size_t i = 0; i < count; i++)
            values[i] = plain_tensor(c, outputs[i]);
        regions[side] = tensor_region_end(c->b, count, values);
    }
    tensor_case(c->b, index, 2, regions, count, c->out);
}

/* Loop's body takes the step, the condition and the carried values. It gives the condition, the
 * carried values and the stacked ones. */
struct loop_node {
    size_t n_carried, n_stacked;
    bool has_condition;
    struct operand *inputs;
};

static const struct operand *run_body(struct call *c, const struct loop_node *node,
                                      struct value *step)
{
    node->inputs[0] = (struct operand){.tensor = step};
    node->inputs[1] = (struct operand){.tensor = tensor_int(c->b, FM_BOOL, 1)};
    return onnx_lower_subgraph(c, "body", 2 + node->n_carried, node->inputs,
                               1 + node->n_carried + node->n_stacked);
}

/* Unrolling lets shapes and sequences depend on the step. False if a condition is not known. */
static bool unroll(struct call *c, const struct loop_node *node, size_t most_steps)
{
    struct value **rows = onnx_allocate(c->reader, most_steps * node->n_stacked, sizeof *rows);
    size_t n_steps = 0;
    for (size_t i = 0; i < node->n_carried; i++)
        node->inputs[2 + i] = c->operands[2 + i];
    for (int proceed = 1; proceed && n_steps < most_steps; n_steps++) {
        const struct operand *outputs =
            run_body(c, node, tensor_int(c->b, FM_I64, (int64_t)n_steps));
        if (!outputs || (node->has_condition && (proceed = known_truth(c, outputs[0])) < 0))
            return false;
        for (size_t i = 0; i < node->n_carried; i++)
            node->inputs[2 + i] = outputs[1 + i];
        for (size_t i = 0; i < node->n_stacked; i++)
            rows[i * most_steps + n_steps] =
                with_axis(c->b, plain_tensor(c, outputs[1 + node->n_carried + i]), 0);
    }
    for (size_t i = 0; i < node->n_carried; i++)
        c->results[i] = node->inputs[2 + i];
    for (size_t i = 0; i < node->n_stacked; i++)
        c->out[node->n_carried + i] = tensor_concat(c->b, n_steps, rows + i * most_steps, 0);
    return true;
}

/* `length` is the number of steps, provided that the body never stops early; or -1. */
static void loop_at_run_time(struct call *c, const struct loop_node *node, int64_t length)
{
    struct builder *b = c->b;
    struct value *limit =
        c->in[0] ? tensor_reshape(b, c->in[0], NO_DIMS) : tensor_int(b, FM_I64, INT64_MAX);
    struct value *start = c->in[1] ? tensor_reshape(b, c->in[1], NO_DIMS) : NULL;
    struct loop loop;
    for (size_t i = 0; i < node->n_carried; i++)
        plain_tensor(c, c->operands[2 + i]);
    if (!loop_begin(c, &loop, node->n_carried, c->in + 2, node->n_stacked))
        return;
    for (size_t i = 0; i < node->n_carried; i++)
        node->inputs[2 + i] = (struct operand){.tensor = loop.carried[i]};
    const struct operand *outputs = run_body(c, node, loop.step);
    if (!outputs)
        return;
    if (node->n_stacked && (length < 0 || (node->has_condition && known_truth(c, outputs[0]) != 1)))
        refuse(c, "the number of steps decides a shape, so it must be known at pack time");
    if (node->has_condition)
        loop.proceed = plain_tensor(c, outputs[0]);
    for (size_t i = 0; i < node->n_carried + node->n_stacked; i++)
        loop.carried[i] = plain_tensor(c, outputs[1 + i]);
    loop_end(c, &loop, limit, start, length);
    for (size_t i = 0; i < c->node->n_output; i++)
        c->out[i] = loop.carried[i];
}

static void loop_op(struct call *c)
{
    size_t n_carried = c->node->n_input > 2 ? c->node->n_input - 2 : 0;
    struct loop_node node = {n_carried, c->node->n_output - n_carried, c->in[1] != NULL,
                             onnx_allocate(c->reader, 2 + n_carried, sizeof *node.inputs)};
    if (c->node->n_output < n_carried)
        refuse(c, "it has fewer outputs than carried values");
    if (!c->in[0] && !c->in[1])
        refuse(c, "it has neither a count nor a condition, so it never ends");
    const int64_t *count =
        c->in[0] ? tensor_known_sizes(c->b, tensor_reshape(c->b, c->in[0], NO_DIMS)) : NULL;
    bool starts = !node.has_condition || known_truth(c, c->operands[1]) == 1;
    int64_t length = count && starts ? size_max(*count, 0) : -1, most = MOST_UNROLLED;
    for (size_t i = 0; i < n_carried; i++)
        most = c->operands[2 + i].is_sequence ? MOST_UNROLLED_FOR_SEQUENCES : most;
    if (tensor_ok(c->b) && (length < 1 || length > most || !unroll(c, &node, (size_t)length)))
        loop_at_run_time(c, &node, length);
}

static int64_t list_entry(struct call *c, const char *name, size_t i)
{
    const Onnx__AttributeProto *list = onnx_attribute(c->node, name);
    return list && i < list->n_ints ? list->ints[i] : 0;
}

static struct value *scan_input(struct call *c, struct value *x, size_t i)
{
    x = moved_axis(c->b, x, checked_axis(c, list_entry(c, "scan_input_axes", i), rank_of(x)), 0);
    return list_entry(c, "scan_input_directions", i) ? tensor_reverse(c->b, x, DIMS(0)) : x;
}

static struct value *scan_output(struct call *c, struct value *y, size_t i)
{
    y = list_entry(c, "scan_output_directions", i) ? tensor_reverse(c->b, y, DIMS(0)) : y;
    return moved_axis(c->b, y, 0,
                      checked_axis(c, list_entry(c, "scan_output_axes", i), rank_of(y)));
}

static void scan(struct call *c)
{
    size_t n_inputs = c->node->n_input, n_outputs = c->node->n_output;
    size_t n_scanned = (size_t)int_attribute(c, "num_scan_inputs", 0),
           n_carried = n_inputs - n_scanned;
    struct operand *inputs = onnx_allocate(c->reader, n_inputs, sizeof *inputs);
    if (c->opset < 9)
        refuse(c, "the form of opset 8 is not supported");
    for (size_t i = 0; i < n_inputs; i++)
        plain_tensor(c, c->operands[i]);
    if (!n_scanned || n_scanned > n_inputs || n_carried > n_outputs)
        refuse(c, "num_scan_inputs does not fit its inputs and outputs");
    for (size_t i = n_carried; i < n_inputs && tensor_ok(c->b); i++) {
        c->in[i] = scan_input(c, c->in[i], i - n_carried);
        if (size_of(c->in[i], 0) != size_of(c->in[n_carried], 0))
            refuse(c, "the scanned inputs differ in length");
    }
    struct loop loop;
    if (!tensor_ok(c->b) || !loop_begin(c, &loop, n_carried, c->in, n_outputs - n_carried))
        return;
    for (size_t i = 0; i < n_inputs; i++)
        inputs[i].tensor =
            i < n_carried ? loop.carried[i] : loop_element(c->b, c->in[i], loop.step);
    const struct operand *outputs = onnx_lower_subgraph(c, "body", n_inputs, inputs, n_outputs);
    for (size_t i = 0; outputs && i < n_outputs; i++)
        loop.carried[i] = plain_tensor(c, outputs[i]);
    loop_end(c, &loop, NULL, NULL, size_of(c->in[n_carried], 0));
    for (size_t i = 0; i < n_outputs && tensor_ok(c->b); i++)
        c->out[i] =
            i < n_carried ? loop.carried[i] : scan_output(c, loop.carried[i], i - n_carried);
}

const struct onnx_op onnx_control_ops[] = {
    {"Identity", identity, 1, 1, "", ANY_OPERANDS, 0},
    {"If", branch, 1, 1, "else_branch then_branch", 0, 0},
    {"Loop", loop_op, 0, ONNX_ANY, "body", ANY_OPERANDS, 0},
    {"Scan", scan, 0, ONNX_ANY,
     "body directions num_scan_inputs scan_input_axes scan_input_directions "
     "scan_output_axes scan_output_directions",
     ANY_OPERANDS, 0},
    {0},
};
