/* What dots and convolutions of 8-bit integers share. They multiply the bytes as they are stored,
 * four to a word, and then correct the sums for the zero points. Every step is exact modulo 2^32.
 *
 * x86 multiplies unsigned by signed bytes, and Arm signed by signed ones. The weights are stored
 * once for both, so they are the signed factor, and OP_NATIVE_BYTES adapts the activations. */
#include "pack/tensor/builder/internal.h"

enum { SIGN_BIT = 128 };

bool are_bytes(const struct value *x, const struct value *y)
{
    return dtype_is_byte(x->type.dtype) && dtype_is_byte(y->type.dtype);
}

struct value *tensor_centred(struct builder *b, struct quantized q)
{
    struct value *x = tensor_convert(b, q.x, FM_I32);
    return q.zero ? tensor_binary(b, OP_SUB, x, tensor_convert(b, q.zero, FM_I32)) : x;
}

static struct byte_factor as_type(struct builder *b, struct quantized q, fm_dtype byte)
{
    struct value *zero = q.zero ? tensor_convert(b, q.zero, FM_I32) : tensor_int(b, FM_I32, 0);
    if (q.x->type.dtype == byte)
        return (struct byte_factor){q.x, zero};
    return (struct byte_factor){
        tensor_binary(b, OP_XOR, tensor_bitcast(b, q.x, byte), tensor_int(b, byte, SIGN_BIT)),
        tensor_binary(b, byte == FM_U8 ? OP_ADD : OP_SUB, zero, tensor_int(b, FM_I32, SIGN_BIT))};
}

static struct value *native_bytes(struct builder *b, struct value *x)
{
    struct op op = {OP_NATIVE_BYTES, .n_operands = 1, .n_results = 1, .operands = &x};
    struct value *result;
    add_op(b, op, &x->type, &result);
    return result;
}

struct byte_factor as_activations(struct builder *b, struct quantized q)
{
    struct byte_factor factor = as_type(b, q, FM_U8);
    struct value *shift = tensor_convert(b, native_bytes(b, tensor_int(b, FM_U8, 0)), FM_I32);
    return (struct byte_factor){native_bytes(b, factor.bytes),
                                tensor_binary(b, OP_SUB, factor.zero, shift)};
}

struct byte_factor as_weights(struct builder *b, struct quantized q)
{
    return as_type(b, q, FM_I8);
}

struct value *to_words(struct builder *b, struct value *bytes)
{
    if (b->failed)
        return &b->harmless;
    struct type type = {bytes->type.dtype == FM_U8 ? FM_U32 : FM_I32, bytes->type.shape};
    int64_t *length = &type.shape.at[type.shape.count - 1];
    /* As a conversion, a depthwise kernel keeps its size. */
    if (*length == 1)
        return tensor_convert(b, tensor_bitcast(b, bytes, FM_U8), type.dtype);
    *length = size_divide_up(*length, WORD_BYTES);
    return add_simple_op(b, (struct op){OP_WORDS, .n_operands = 1, .operands = &bytes}, type);
}

/* One is the same byte whether it is read with a sign or not. */
struct value *words_of_ones(struct builder *b, fm_dtype byte, struct dims shape)
{
    struct dims row = dims_part(shape, shape.count - 1, shape.count);
    struct value *words = to_words(b, tensor_broadcast_to(b, tensor_int(b, byte, 1), row));
    shape.at[shape.count - 1] = words->type.shape.at[0];
    return tensor_broadcast_to(b, words, shape);
}

static bool is_all_zero(struct builder *b, struct value *x)
{
    const int64_t *numbers = tensor_ints(b, x);
    int64_t count = 0;
    while (numbers && count < type_elements(x->type) && numbers[count] == 0)
        count++;
    return numbers && count == type_elements(x->type);
}

/* The sum of (a - p)(w - q) is that of a w, less p times that of (w - q), less q times that of a.
 */
struct value *without_zero_points(struct builder *b, struct byte_sums sums,
                                  struct value *activations_zero, struct value *weights_zero)
{
    if (!is_all_zero(b, weights_zero)) {
        struct value *count = tensor_int(b, FM_I32, sums.count);
        sums.weights =
            tensor_binary(b, OP_SUB, sums.weights, tensor_binary(b, OP_MUL, weights_zero, count));
        sums.products = tensor_binary(b, OP_SUB, sums.products,
                                      tensor_binary(b, OP_MUL, weights_zero, sums.activations));
    }
    return tensor_binary(b, OP_SUB, sums.products,
                         tensor_binary(b, OP_MUL, activations_zero, sums.weights));
}
