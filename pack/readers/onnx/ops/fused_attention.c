/* com.microsoft: Attention and MultiHeadAttention, as ONNX Runtime computes them on a CPU. */
#include <float.h>
#include <math.h>

#include "pack/readers/onnx/compose.h"
#include "pack/readers/onnx/ops/attention.h"

enum { QUERY, KEY, VALUE, N_PARTS };

struct heads {
    struct value *parts[N_PARTS]; /* [batch, heads, positions, head size] */
    struct value *past[N_PARTS];  /* of keys and values, or NULL */
    struct value *mask, *bias;    /* or NULL */
};

/* A mask marks each key, for all queries or for each. Or it lists where each row's keys end, and
 * then perhaps where they start. */
static struct value *visible_keys(struct call *c, struct value *mask, const struct value *scores)
{
    struct builder *b = c->b;
    if (!check_rank(c, mask, 1, 3))
        return mask;
    mask = tensor_convert(b, mask, FM_I64);
    if (rank_of(mask) > 1) {
        mask = with_axis(b, less(b, like(b, mask, 0), mask), 1);
        return rank_of(mask) == 3 ? with_axis(b, mask, 1) : mask;
    }
    int64_t batch = size_of(scores, 0);
    struct value *key = positions(b, size_of(scores, 3));
    if (size_of(mask, 0) == batch)
        return less(b, key, along_axis(b, mask, 0, 4));
    mask = tensor_reshape(b, mask, DIMS(2, batch, 1, 1, 1));
    struct value *within = both(b, less(b, key, tensor_slice_axis(b, mask, 0, 0, 1)),
                                at_most(b, tensor_slice_axis(b, mask, 0, 1, 2), key));
    return without_axis(b, within, 0);
}

/* Leaves the keys and values in h->parts, with their past in front. */
static struct value *attend(struct call *c, struct heads *h)
{
    struct builder *b = c->b;
    for (int i = KEY; i <= VALUE; i++)
        h->parts[i] = h->past[i] ? joined(b, h->past[i], h->parts[i], 2) : h->parts[i];
    struct value *query = h->parts[QUERY];
    double scale = onnx_float(c->node, "scale", 0);
    struct value *scores = times(b, matmul(b, query, moved_axis(b, h->parts[KEY], 3, 2)),
                                 scale != 0 ? scale : 1 / sqrt((double)size_of(query, 3)));
    if (h->bias)
        scores = add(b, scores, h->bias);
    if (h->mask)
        scores = add(b, scores,
                     tensor_select(b, visible_keys(c, h->mask, scores), like(b, scores, 0),
                                   scalar_attribute(c, "mask_filter_value", -10000, scores)));
    if (int_attribute(c, "unidirectional", 0) && size_of(query, 2) != 1) {
        struct value *alone = tensor_int(b, FM_BOOL, size_at_least(1, size_of(query, 2)));
        scores = tensor_select(b, either(b, alone, causal_mask(b, scores, h->past[KEY])), scores,
                               like(b, scores, -FLT_MAX));
    }
    return merge_heads(c, matmul(b, softmax(b, scores, 3), h->parts[VALUE]));
}

/* One matrix holds the weights of queries, keys and values side by side. */
static void projecting_attention(struct call *c)
{
    enum { INPUT, WEIGHTS, BIAS, MASK, PAST, SCORE_BIAS };
    struct builder *b = c->b;
    struct heads h = {.mask = c->in[MASK], .bias = c->in[SCORE_BIAS]};
    struct dims widths = ints_attribute(c, "qkv_hidden_sizes",
                                        dims_repeat(N_PARTS, size_of(c->in[WEIGHTS], 1) / N_PARTS));
    if (int_attribute(c, "do_rotary", 0) || int_attribute(c, "past_present_share_buffer", 0))
        refuse(c, "do_rotary and past_present_share_buffer are not supported");
    if (widths.count != N_PARTS)
        refuse(c, "qkv_hidden_sizes must be three numbers");
    if (!check_rank(c, c->in[INPUT], 3, 3) || !check_rank(c, c->in[WEIGHTS], 2, 2))
        return;
    struct value *all = matmul(b, c->in[INPUT], c->in[WEIGHTS]);
    all = c->in[BIAS] ? add(b, all, c->in[BIAS]) : all;
    for (int64_t i = 0, at = 0; i < N_PARTS; at += widths.at[i++]) {
        h.parts[i] =
            split_heads(c, tensor_slice_axis(b, all, 2, at, at + widths.at[i]), "num_heads");
        if (i != QUERY && c->in[PAST])
            h.past[i] = without_axis(b, tensor_slice_axis(b, c->in[PAST], 0, i - 1, i), 0);
    }
    c->out[0] = attend(c, &h);
    if (wants_output(c, 1))
        c->out[1] = joined(b, with_axis(b, h.parts[KEY], 0), with_axis(b, h.parts[VALUE], 0), 0);
}

/* Keys and values that come with their heads split have had their bias. */
static void multi_head_attention(struct call *c)
{
    enum { BIAS = N_PARTS, MASK, SCORE_BIAS, PAST_KEY, PAST_VALUE, SHARED_LENGTH, BEAMS };
    struct builder *b = c->b;
    struct value **in = c->in;
    struct heads h = {
        .past = {NULL, in[PAST_KEY], in[PAST_VALUE]}, .mask = in[MASK], .bias = in[SCORE_BIAS]};
    if (in[SHARED_LENGTH] || in[BEAMS])
        refuse(c, "past_sequence_length and cache_indirection are not supported");
    if (!check_rank(c, in[QUERY], 3, 3))
        return;
    int64_t width = size_of(in[QUERY], 2);
    for (int i = 0; i < N_PARTS; i++) {
        struct value *x = in[i];
        if (in[BIAS] && rank_of(x) == 3)
            x = add(b, x, tensor_slice_axis(b, in[BIAS], 0, i * width, i * width + size_of(x, 2)));
        h.parts[i] = split_heads(c, x, "num_heads");
    }
    c->out[0] = attend(c, &h);
    c->out[1] = h.parts[KEY];
    c->out[2] = h.parts[VALUE];
}

#define SHARED_ATTRIBUTES "mask_filter_value num_heads scale unidirectional"

const struct onnx_op onnx_fused_attention_ops[] = {
    {"Attention", projecting_attention, 2, 7,
     SHARED_ATTRIBUTES " do_rotary past_present_share_buffer qkv_hidden_sizes rotary_embedding_dim",
     IN_FLOAT32, 0},
    {"MultiHeadAttention", multi_head_attention, 3, 10, SHARED_ATTRIBUTES, IN_FLOAT32, 0},
    {0},
};
