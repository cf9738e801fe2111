/* RNN, GRU and LSTM. The input's share of every step is one product, made before the loop. */
#include <string.h>

#include "pack/readers/onnx/compose.h"
#include "pack/readers/onnx/lower.h"
#include "pack/readers/onnx/ops/loop.h"

enum cell_kind { RNN, GRU, LSTM };
enum { X, INPUT_WEIGHTS, STATE_WEIGHTS, BIAS, LENGTHS, INITIAL_H, INITIAL_C, PEEPHOLES };
enum { MOST_ACTIVATIONS = 3 };

static const struct {
    int n_gates, n_states, n_activations;
    enum opcode activations[MOST_ACTIVATIONS];
} kinds[] = {
    [RNN] = {1, 1, 1, {OP_TANH}},
    [GRU] = {3, 1, 2, {OP_LOGISTIC, OP_TANH}},
    [LSTM] = {4, 2, 3, {OP_LOGISTIC, OP_TANH, OP_TANH}},
};

/* One direction's parameters. */
struct cell {
    struct call *c;
    int64_t direction, hidden;
    struct value *weights, *bias, *peepholes; /* those applied to the state; the last may be NULL */
};

static struct value *activate(const struct cell *cell, int which, struct value *x)
{
    struct call *c = cell->c;
    const Onnx__AttributeProto *names = onnx_attribute(c->node, "activations");
    size_t i = (size_t)(cell->direction * kinds[c->variant].n_activations + which);
    if (!names || i >= names->n_strings)
        return tensor_unary(c->b, kinds[c->variant].activations[which], x);
    if (onnx_bytes_are(names->strings[i], "Relu"))
        return maximum(c->b, x, like(c->b, x, 0));
    if (onnx_bytes_are(names->strings[i], "Tanh"))
        return tensor_unary(c->b, OP_TANH, x);
    if (onnx_bytes_are(names->strings[i], "Sigmoid"))
        return tensor_unary(c->b, OP_LOGISTIC, x);
    return tensor_fail(c->b, "activation '%.*s' is not supported: only Relu, Sigmoid and Tanh are",
                       (int)names->strings[i].len,
                       names->strings[i].len ? (const char *)names->strings[i].data : "");
}

static struct value *gate(const struct cell *cell, int which, struct value *x)
{
    struct builder *b = cell->c->b;
    double limit = onnx_float(cell->c->node, "clip", 0);
    return activate(cell, which,
                    limit > 0 ? tensor_clamp(b, like(b, x, -limit), x, like(b, x, limit)) : x);
}

/* The parts of gates `first` up to `end` along an axis. */
static struct value *gates(const struct cell *cell, struct value *x, int axis, int first, int end)
{
    return tensor_slice_axis(cell->c->b, x, axis, first * cell->hidden, end * cell->hidden);
}

static struct value *from_state(const struct cell *cell, struct value *h, int first, int end)
{
    struct builder *b = cell->c->b;
    return add(b, dense(b, h, gates(cell, cell->weights, 0, first, end)),
               gates(cell, cell->bias, 0, first, end));
}

static void gru_step(const struct cell *cell, struct value *input, struct value **state)
{
    struct builder *b = cell->c->b;
    struct value *h = state[0];
    struct value *update_reset =
        gate(cell, 0, add(b, gates(cell, input, 1, 0, 2), from_state(cell, h, 0, 2)));
    struct value *update = gates(cell, update_reset, 1, 0, 1),
                 *reset = gates(cell, update_reset, 1, 1, 2);
    struct value *recalled = int_attribute(cell->c, "linear_before_reset", 0)
                                 ? multiply(b, reset, from_state(cell, h, 2, 3))
                                 : from_state(cell, multiply(b, reset, h), 2, 3);
    struct value *fresh = gate(cell, 1, add(b, gates(cell, input, 1, 2, 3), recalled));
    state[0] =
        add(b, multiply(b, subtract(b, like(b, h, 1), update), fresh), multiply(b, update, h));
}

static struct value *lstm_gate(const struct cell *cell, struct value *sums, int which,
                               struct value *memory)
{
    struct builder *b = cell->c->b;
    struct value *sum = gates(cell, sums, 1, which, which + 1);
    if (cell->peepholes)
        sum = add(b, sum, multiply(b, memory, gates(cell, cell->peepholes, 0, which, which + 1)));
    return gate(cell, 0, sum);
}

static void lstm_step(const struct cell *cell, struct value *input, struct value **state)
{
    enum { INPUT, OUTPUT, FORGET, CANDIDATE, END };
    struct builder *b = cell->c->b;
    struct value *sums = add(b, input, from_state(cell, state[0], INPUT, END));
    struct value *admit = lstm_gate(cell, sums, INPUT, state[1]);
    struct value *keep = int_attribute(cell->c, "input_forget", 0)
                             ? subtract(b, like(b, admit, 1), admit)
                             : lstm_gate(cell, sums, FORGET, state[1]);
    state[1] = add(b, multiply(b, keep, state[1]),
                   multiply(b, admit, gate(cell, 1, gates(cell, sums, 1, CANDIDATE, END))));
    state[0] = multiply(b, lstm_gate(cell, sums, OUTPUT, state[1]), activate(cell, 2, state[1]));
}

/* A row whose sequence has ended keeps its state and gives zeros. */
static void step(const struct cell *cell, struct loop *loop, struct value *inputs,
                 struct value *time)
{
    struct call *c = cell->c;
    struct builder *b = c->b;
    struct value *input = loop_element(b, inputs, time),
                 *state[] = {loop->carried[0], loop->carried[loop->n_carried - 1]};
    if (c->variant == RNN)
        state[0] = gate(cell, 0, add(b, input, from_state(cell, state[0], 0, 1)));
    else
        (c->variant == GRU ? gru_step : lstm_step)(cell, input, state);
    struct value *live =
        c->in[LENGTHS] ? less(b, time, with_axis(b, tensor_convert(b, c->in[LENGTHS], FM_I64), 1))
                       : NULL;
    loop->stacked[0] = live ? tensor_select(b, live, state[0], like(b, input, 0)) : state[0];
    for (size_t i = 0; i < loop->n_carried; i++)
        loop->carried[i] = live ? tensor_select(b, live, state[i], loop->carried[i]) : state[i];
}

/* This direction's part of input i, or zeros. */
static struct value *part_of(const struct cell *cell, size_t i, int axis, struct dims shape)
{
    struct call *c = cell->c;
    if (!c->in[i])
        return filled(c->b, like(c->b, c->in[X], 0), shape);
    return without_axis(
        c->b, tensor_slice_axis(c->b, c->in[i], axis, cell->direction, cell->direction + 1), axis);
}

/* Gives Y as [time, batch, hidden], then the states as [batch, hidden]. */
static bool run_direction(struct call *c, int64_t direction, bool backwards, struct value **results)
{
    struct builder *b = c->b;
    int batch_first = int_attribute(c, "layout", 0) != 0, n_gates = kinds[c->variant].n_gates;
    size_t n_states = (size_t)kinds[c->variant].n_states;
    struct cell cell = {.c = c, .direction = direction, .hidden = size_of(c->in[STATE_WEIGHTS], 2)};
    struct value *biases = part_of(&cell, BIAS, 0, DIMS(2 * n_gates * cell.hidden)), *initial[2];
    cell.weights = part_of(&cell, STATE_WEIGHTS, 0, NO_DIMS);
    cell.bias = gates(&cell, biases, 0, n_gates, 2 * n_gates);
    cell.peepholes = c->in[PEEPHOLES] ? part_of(&cell, PEEPHOLES, 0, NO_DIMS) : NULL;
    struct value *x = moved_axis(b, c->in[X], batch_first, 0);
    x = add(b, dense(b, x, part_of(&cell, INPUT_WEIGHTS, 0, NO_DIMS)),
            gates(&cell, biases, 0, 0, n_gates));
    for (size_t i = 0; i < n_states; i++)
        initial[i] = part_of(&cell, INITIAL_H + i, batch_first, DIMS(size_of(x, 1), cell.hidden));

    struct loop loop;
    if (!loop_begin(c, &loop, n_states, initial, 1))
        return false;
    step(&cell, &loop, x,
         backwards ? subtract(b, tensor_int(b, FM_I64, size_subtract(size_of(x, 0), 1)), loop.step)
                   : loop.step);
    loop_end(c, &loop, NULL, NULL, size_of(x, 0));
    results[0] = backwards ? tensor_reverse(b, loop.stacked[0], DIMS(0)) : loop.stacked[0];
    memcpy(results + 1, loop.carried, n_states * sizeof *results);
    return tensor_ok(b);
}

static void recurrent(struct call *c)
{
    enum { FORWARD, REVERSE, BIDIRECTIONAL };
    int mode = CHOICE(c, "direction", "forward", "reverse", "bidirectional");
    int n_outputs = 1 + kinds[c->variant].n_states;
    for (size_t i = X; i <= STATE_WEIGHTS; i++)
        check_rank(c, c->in[i], 3, 3);
    if (!tensor_is_fixed(c->b, size_of(c->in[STATE_WEIGHTS], 2)))
        return;
    for (int direction = 0; direction < (mode == BIDIRECTIONAL ? 2 : 1); direction++) {
        struct value *results[3];
        if (!run_direction(c, direction, direction || mode == REVERSE, results))
            return;
        for (int i = 0; i < n_outputs; i++) {
            struct value *part = with_axis(c->b, results[i], i == 0);
            c->out[i] = direction ? joined(c->b, c->out[i], part, i == 0) : part;
        }
    }
    for (int i = 0; i < n_outputs && int_attribute(c, "layout", 0); i++)
        c->out[i] = moved_axis(c->b, c->out[i], i ? 1 : 2, 0);
}

#define ATTRIBUTES                                                                                 \
    "activation_alpha activation_beta activations clip direction hidden_size layout "              \
    "output_sequence"

const struct onnx_op onnx_recurrent_ops[] = {
    {"GRU", recurrent, 3, 6, ATTRIBUTES " linear_before_reset", IN_FLOAT32, GRU},
    {"LSTM", recurrent, 3, 8, ATTRIBUTES " input_forget", IN_FLOAT32, LSTM},
    {"RNN", recurrent, 3, 6, ATTRIBUTES, IN_FLOAT32, RNN},
    {0},
};
