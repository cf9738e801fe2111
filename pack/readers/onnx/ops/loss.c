/* The two loss ops, which language models use to score a text. */
#include "pack/readers/onnx/compose.h"
#include "pack/readers/onnx/lower.h"

static struct value *loss(struct call *c, struct value *log_probabilities)
{
    enum { MEAN, SUM, NONE };
    struct builder *b = c->b;
    int reduction = CHOICE(c, "reduction", "mean", "sum", "none");
    struct value *target = tensor_convert(b, c->in[1], FM_I64),
                 *zero = like(b, log_probabilities, 0);
    struct value *picked =
        without_axis(b, take_along_axis(b, log_probabilities, with_axis(b, target, 1), 1), 1);
    struct value *weight =
        c->in[2] ? take(b, c->in[2], target, 0) : filled(b, like(b, zero, 1), target->type.shape);
    struct value *each = tensor_unary(b, OP_NEG, multiply(b, picked, weight));
    if (onnx_attribute(c->node, "ignore_index")) {
        struct value *ignored =
            equal(b, target, tensor_int(b, FM_I64, onnx_int(c->node, "ignore_index", 0)));
        each = tensor_select(b, ignored, zero, each);
        weight = tensor_select(b, ignored, zero, weight);
    }
    if (reduction == NONE)
        return each;
    struct dims all = dims_range(0, rank_of(each));
    struct value *sum = tensor_reduce_with(b, OP_ADD, each, all);
    return reduction == SUM ? sum : divide(b, sum, tensor_reduce_with(b, OP_ADD, weight, all));
}

static void negative_log_likelihood(struct call *c)
{
    if (check_rank(c, c->in[0], 2, TENSOR_MAX_RANK))
        c->out[0] = loss(c, c->in[0]);
}

/* The best class's exp(0) stays out of the sum, where it would round a small loss to 0. */
static struct value *log_probabilities(struct builder *b, struct value *x)
{
    x = subtract(b, x, reduce_keeping(b, OP_MAX, x, DIMS(1)));
    struct value *is_best = convert_like(b, equal(b, x, like(b, x, 0)), x);
    struct value *ties = subtract(b, reduce_keeping(b, OP_ADD, is_best, DIMS(1)), like(b, x, 1));
    struct value *others = subtract(b, tensor_unary(b, OP_EXP, x), is_best);
    others = add(b, reduce_keeping(b, OP_ADD, others, DIMS(1)), ties);
    return subtract(b, x, tensor_unary(b, OP_LOG1P, others));
}

static void softmax_cross_entropy(struct call *c)
{
    if (!check_rank(c, c->in[0], 2, TENSOR_MAX_RANK))
        return;
    c->out[1] = log_probabilities(c->b, c->in[0]);
    c->out[0] = loss(c, c->out[1]);
}

const struct onnx_op onnx_loss_ops[] = {
    {"NegativeLogLikelihoodLoss", negative_log_likelihood, 2, 3, "ignore_index reduction",
     IN_FLOAT32, 0},
    {"SoftmaxCrossEntropyLoss", softmax_cross_entropy, 2, 3, "ignore_index reduction", IN_FLOAT32,
     0},
    {0},
};
