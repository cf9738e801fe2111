/* Attention and RotaryEmbedding, on tensors of [batch, heads, positions, head size]. */
#include "pack/readers/onnx/ops/attention.h"

#include <math.h>

#include "pack/readers/onnx/compose.h"

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, LENGTHS };

struct value *split_heads(struct call *c, struct value *x, const char *attribute)
{
    int64_t heads = int_attribute(c, attribute, 0);
    if (!check_rank(c, x, 3, 4) || !tensor_is_fixed(c->b, size_of(x, -1)) ||
        (rank_of(x) == 4 && !tensor_is_fixed(c->b, size_of(x, 1))) || rank_of(x) == 4)
        return x;
    if (heads < 1)
        return tensor_fail(c->b, "%s must be given for an input with three axes", attribute);
    x = tensor_reshape(c->b, x, DIMS(size_of(x, 0), size_of(x, 1), heads, size_of(x, 2) / heads));
    return moved_axis(c->b, x, 2, 1);
}

struct value *merge_heads(struct call *c, struct value *y)
{
    if (rank_of(c->in[0]) == 4)
        return y;
    y = moved_axis(c->b, y, 1, 2);
    return tensor_reshape(c->b, y,
                          DIMS(size_of(y, 0), size_of(y, 1), size_of(y, 2) * size_of(y, 3)));
}

static struct value *with_past(struct call *c, int current, int past)
{
    struct value *x = split_heads(c, c->in[current], "kv_num_heads");
    return c->in[past] ? joined(c->b, c->in[past], x, 2) : x;
}

/* Several query heads may share a head of keys and values. */
static struct value *for_each_query_head(struct builder *b, struct value *x,
                                         const struct value *query)
{
    return size_of(x, 1) ? repeated(b, x, 1, size_of(query, 1) / size_of(x, 1)) : x;
}

struct value *causal_mask(struct builder *b, const struct value *scores, const struct value *past)
{
    struct value *query = with_axis(b, positions(b, size_of(scores, 2)), 1);
    query = add(b, query, tensor_int(b, FM_I64, past ? size_of(past, 2) : 0));
    return at_most(b, positions(b, size_of(scores, 3)), query);
}

/* In a padded cache, the last query belongs to the last real key. */
static struct value *causal_in_cache(struct builder *b, const struct value *scores,
                                     struct value *lengths)
{
    struct value *later = tensor_reverse(b, positions(b, size_of(scores, 2)), DIMS(0));
    return less(b, add(b, positions(b, size_of(scores, 3)), with_axis(b, later, 1)), lengths);
}

/* A query that sees no key gives zeros. */
static struct value *weights_of(struct call *c, struct value *scores)
{
    struct builder *b = c->b;
    struct value *weights = softmax(b, scores, 3);
    if (!c->in[MASK] && !c->in[LENGTHS])
        return weights;
    struct value *top = reduce_keeping(b, OP_MAX, scores, DIMS(3));
    return tensor_select(b, equal(b, top, like(b, top, -INFINITY)), like(b, top, 0), weights);
}

static struct value *masked(struct call *c, struct value *scores)
{
    struct builder *b = c->b;
    struct value *mask = c->in[MASK], *never = like(b, scores, -INFINITY),
                 *key = positions(b, size_of(scores, 3));
    if (mask) {
        mask = mask->type.dtype == FM_BOOL ? tensor_select(b, mask, like(b, scores, 0), never)
                                           : convert_like(b, mask, scores);
        /* A mask of fixed length is padded. One that varies must have the length of the keys. */
        int64_t mask_length =
            size_varies(size_of(mask, -1)) ? size_of(scores, 3) : size_of(mask, -1);
        scores = add(b, scores,
                     padded_axis(b, mask, never, rank_of(mask) - 1, 0,
                                 size_subtract(size_of(scores, 3), mask_length)));
    }
    struct value *lengths = c->in[LENGTHS] ? along_axis(b, c->in[LENGTHS], 0, 4) : NULL;
    if (int_attribute(c, "is_causal", 0)) {
        struct value *seen = lengths && !c->in[PAST_KEY] ? causal_in_cache(b, scores, lengths)
                                                         : causal_mask(b, scores, c->in[PAST_KEY]);
        scores = tensor_select(b, seen, scores, never);
    }
    if (lengths)
        scores = tensor_select(b, less(b, key, lengths), scores, never);
    return scores;
}

static void attention(struct call *c)
{
    struct builder *b = c->b;
    struct value *query = split_heads(c, c->in[QUERY], "q_num_heads"), *stages[4];
    struct value *key = c->out[1] = with_past(c, KEY, PAST_KEY);
    struct value *value = c->out[2] = with_past(c, VALUE, PAST_VALUE);
    double scale = onnx_attribute(c->node, "scale") ? onnx_float(c->node, "scale", 0)
                                                    : 1 / sqrt((double)size_of(query, 3));
    double cap = onnx_float(c->node, "softcap", 0);
    stages[0] = stages[1] =
        times(b, matmul(b, query, moved_axis(b, for_each_query_head(b, key, query), 3, 2)), scale);
    if (cap > 0)
        stages[1] = times(b, tensor_unary(b, OP_TANH, times(b, stages[0], 1 / cap)), cap);
    stages[2] = masked(c, stages[1]);
    fm_dtype precision =
        dtype_attribute(c, "softmax_precision", FM_F32) == FM_F64 ? FM_F64 : query->type.dtype;
    stages[3] = convert_like(b, weights_of(c, tensor_convert(b, stages[2], precision)), query);
    c->out[0] = merge_heads(c, matmul(b, stages[3], for_each_query_head(b, value, query)));
    int64_t shown = int_attribute(c, "qk_matmul_output_mode", 0);
    if (shown >= 0 && shown < 4)
        c->out[3] = stages[shown];
}

/* The cosines or sines of input i, as [batch, 1, positions, pairs]. */
static struct value *angles(struct call *c, size_t i)
{
    return with_axis(c->b, c->in[3] ? take(c->b, c->in[i], c->in[3], 0) : c->in[i], 1);
}

static void rotary_embedding(struct call *c)
{
    struct builder *b = c->b;
    struct value *x = split_heads(c, c->in[0], "num_heads"), *cosine = angles(c, 1),
                 *sine = angles(c, 2);
    int64_t size = size_of(x, 3), turned = int_attribute(c, "rotary_embedding_dim", 0);
    turned = turned ? turned : size;
    int pair_axis = int_attribute(c, "interleaved", 0) ? 4 : 3;
    struct value *head = tensor_slice_axis(b, x, 3, 0, turned);
    struct value *pairs =
        tensor_reshape(b, head,
                       dims_spliced(x->type.shape, 3, 4,
                                    pair_axis == 4 ? DIMS(turned / 2, 2) : DIMS(2, turned / 2)));
    struct value *first = tensor_slice_axis(b, pairs, pair_axis, 0, 1),
                 *second = tensor_slice_axis(b, pairs, pair_axis, 1, 2);
    cosine = with_axis(b, cosine, pair_axis);
    sine = with_axis(b, sine, pair_axis);
    pairs = joined(b, subtract(b, multiply(b, cosine, first), multiply(b, sine, second)),
                   add(b, multiply(b, sine, first), multiply(b, cosine, second)), pair_axis);
    head = tensor_reshape(b, pairs, head->type.shape);
    c->out[0] = merge_heads(
        c, turned == size ? head : joined(b, head, tensor_slice_axis(b, x, 3, turned, size), 3));
}

const struct onnx_op onnx_attention_ops[] = {
    {"Attention", attention, 3, 7,
     "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap softmax_precision",
     IN_FLOAT32, 0},
    {"RotaryEmbedding", rotary_embedding, 3, 4, "interleaved num_heads rotary_embedding_dim",
     IN_FLOAT32, 0},
    {0},
};
