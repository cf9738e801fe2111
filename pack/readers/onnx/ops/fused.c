/* com.microsoft: the activations, products and normalisations that ONNX Runtime's transformer
 * optimiser fuses. They are written out again, since the tensor compiler does its own fusing. */
#include "pack/readers/onnx/compose.h"
#include "pack/readers/onnx/lower.h"

enum { EXACT, WITH_TANH };
enum { CENTRED, UNCENTRED };

static struct value *plus_input(struct call *c, struct value *x, size_t i)
{
    return c->in[i] ? add(c->b, x, c->in[i]) : x;
}

static void biased_gelu(struct call *c)
{
    c->out[0] = gelu_of(c->b, plus_input(c, c->in[0], 1), c->variant == WITH_TANH);
}

static void quick_gelu(struct call *c)
{
    c->out[0] = swish_of(c->b, c->in[0], onnx_float(c->node, "alpha", 1.702f));
}

static struct value *matrix_operand(struct call *c, size_t i, const char *batch_is_inside,
                                    const char *is_transposed)
{
    struct value *x = c->in[i];
    int rank = rank_of(x);
    if (rank > 2 && int_attribute(c, batch_is_inside, 0))
        x = moved_axis(c->b, x, 0, rank - 2);
    return rank > 1 && int_attribute(c, is_transposed, 0) ? moved_axis(c->b, x, rank - 1, rank - 2)
                                                          : x;
}

static void fused_matmul(struct call *c)
{
    struct value *x = matrix_operand(c, 0, "transBatchA", "transA");
    struct value *y = matrix_operand(c, 1, "transBatchB", "transB");
    c->out[0] = times(c->b, matmul(c->b, x, y), onnx_float(c->node, "alpha", 1));
}

/* Over the last axis, and then times `gamma`. */
static struct value *normalized(struct call *c, struct value *x, struct value *gamma)
{
    struct builder *b = c->b;
    if (!check_rank(c, x, 2, 3))
        return x;
    struct dims last = DIMS(rank_of(x) - 1);
    x = c->variant == CENTRED ? subtract(b, x, mean_keeping(b, x, last)) : x;
    struct value *power =
        add(b, mean_keeping(b, multiply(b, x, x), last), scalar_attribute(c, "epsilon", 1e-12f, x));
    return multiply(b, multiply(b, x, tensor_unary(b, OP_RSQRT, power)), gamma);
}

/* The inputs are x, skip, gamma, beta and bias. The uncentred form has no beta. */
static void skip_normalization(struct call *c)
{
    bool has_beta = c->variant == CENTRED;
    c->out[3] = add(c->b, plus_input(c, c->in[0], has_beta ? 4 : 3), c->in[1]);
    struct value *y = normalized(c, c->out[3], c->in[2]);
    c->out[0] = has_beta ? plus_input(c, y, 3) : y;
}

static void embed_normalization(struct call *c)
{
    enum { IDS, SEGMENT_IDS, WORDS, PLACES, SEGMENTS, GAMMA, BETA, MASK, PLACE_IDS };
    struct builder *b = c->b;
    struct value **in = c->in;
    if (!in[WORDS] || !in[PLACES] || !in[GAMMA] || !in[SEGMENT_IDS] != !in[SEGMENTS])
        refuse(c, "an embedding, its indices or gamma is missing");
    if (!check_rank(c, in[IDS], 2, 2))
        return;
    struct value *places = in[PLACE_IDS]
                               ? take(b, in[PLACES], in[PLACE_IDS], 0)
                               : tensor_slice_axis(b, in[PLACES], 0, 0, size_of(in[IDS], 1));
    struct value *sum = add(b, take(b, in[WORDS], in[IDS], 0), places);
    if (in[SEGMENTS])
        sum = add(b, sum, take(b, in[SEGMENTS], in[SEGMENT_IDS], 0));
    struct value *y = plus_input(c, normalized(c, sum, in[GAMMA]), BETA);
    struct value *kept = in[MASK] ? equal(b, in[MASK], like(b, in[MASK], 1))
                                  : filled(b, tensor_int(b, FM_BOOL, 0), in[IDS]->type.shape);
    c->out[0] = convert_like(b, y, c->operands[WORDS].tensor);
    c->out[1] = tensor_reduce_with(b, OP_ADD, tensor_convert(b, kept, FM_I32), DIMS(1));
    c->out[2] = convert_like(b, sum, c->operands[WORDS].tensor);
}

const struct onnx_op onnx_fused_ops[] = {
    {"BiasGelu", biased_gelu, 2, 2, "", IN_FLOAT32, EXACT},
    {"EmbedLayerNormalization", embed_normalization, 1, 9, "epsilon mask_index_type", IN_FLOAT32,
     CENTRED},
    {"FastGelu", biased_gelu, 1, 2, "", IN_FLOAT32, WITH_TANH},
    {"FusedMatMul", fused_matmul, 2, 2, "alpha transA transB transBatchA transBatchB", IN_FLOAT32,
     0},
    {"Gelu", biased_gelu, 1, 1, "", IN_FLOAT32, EXACT},
    {"QuickGelu", quick_gelu, 1, 1, "alpha", IN_FLOAT32, 0},
    {"SkipLayerNormalization", skip_normalization, 3, 5, "epsilon", IN_FLOAT32, CENTRED},
    {"SkipSimplifiedLayerNormalization", skip_normalization, 3, 4, "epsilon", IN_FLOAT32,
     UNCENTRED},
    {0},
};
