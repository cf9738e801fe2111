/* stablehlo.rng_bit_generator. The generators are those of Salmon and others, "Parallel random
 * numbers: as easy as 1, 2, 3" (2011). The specification leaves the layout of state and output
 * open, and we follow XLA's on the CPU, so that a key gives the numbers that it gives in JAX. */
#include "pack/readers/stablehlo/lower.h"

/* A u64 as its low and high u32. */
static void split_words(struct builder *b, struct value *x, struct value **words)
{
    words[0] = tensor_convert(b, x, FM_U32);
    words[1] = tensor_convert(b, with_number(b, OP_SHR_LOGICAL, x, 32), FM_U32);
}

static struct value *join_words(struct builder *b, struct value *const *words)
{
    struct value *high = with_number(b, OP_SHL, tensor_convert(b, words[1], FM_U64), 32);
    return tensor_binary(b, OP_OR, tensor_convert(b, words[0], FM_U64), high);
}

/* Threefry-2x32 with 20 rounds. */
static void threefry(struct builder *b, struct value *key, struct value **x)
{
    static const int rotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
    struct value *keys[3];
    split_words(b, key, keys);
    keys[2] = with_number(b, OP_XOR, tensor_binary(b, OP_XOR, keys[0], keys[1]), 0x1BD11BDA);
    for (int round = 0;; round++) {
        if (round % 4 == 0) {
            int n = round / 4;
            x[0] = tensor_binary(b, OP_ADD, x[0], keys[n % 3]);
            x[1] = tensor_binary(b, OP_ADD, x[1], with_number(b, OP_ADD, keys[(n + 1) % 3], n));
        }
        if (round == 20)
            return;
        int distance = rotations[round % 8];
        struct value *left = with_number(b, OP_SHL, x[1], distance);
        struct value *right = with_number(b, OP_SHR_LOGICAL, x[1], 32 - distance);
        x[0] = tensor_binary(b, OP_ADD, x[0], x[1]);
        x[1] = tensor_binary(b, OP_XOR, x[0], tensor_binary(b, OP_OR, left, right));
    }
}

/* Philox-4x32 with 10 rounds. */
static void philox(struct builder *b, struct value *key, struct value **x)
{
    static const int64_t multipliers[] = {0xD2511F53, 0xCD9E8D57};
    static const int64_t increments[] = {0x9E3779B9, 0xBB67AE85};
    struct value *keys[2], *products[2][2];
    split_words(b, key, keys);
    for (int round = 0; round < 10; round++) {
        for (int i = 0; i < 2; i++)
            split_words(b,
                        with_number(b, OP_MUL, tensor_convert(b, x[2 * i], FM_U64), multipliers[i]),
                        products[i]);
        for (int i = 0; i < 2; i++) {
            struct value *mixed = tensor_binary(b, OP_XOR, products[1 - i][1], x[2 * i + 1]);
            x[2 * i] = tensor_binary(b, OP_XOR, mixed, keys[i]);
            x[2 * i + 1] = products[1 - i][0];
            keys[i] = with_number(b, OP_ADD, keys[i], increments[i]);
        }
    }
}

/* Deals the parts' elements out in turn along `axis`, and cuts that axis to `size`. */
static struct value *interleave(struct builder *b, struct value **parts, int count, int axis,
                                int64_t size)
{
    struct dims shape = parts[0]->type.shape;
    if (!tensor_ok(b))
        return parts[0];
    int64_t inner = 1, outer = 1;
    for (int i = 0; i < shape.count; i++)
        *(i > axis ? &inner : &outer) *= shape.at[i];
    for (int i = 0; i < count; i++)
        parts[i] = tensor_reshape(b, parts[i], DIMS(outer, 1, inner));
    shape.at[axis] *= count;
    struct value *all = tensor_reshape(b, tensor_concat(b, (size_t)count, parts, 1), shape);
    return tensor_slice_axis(b, all, axis, 0, size);
}

static struct value *counters_from(struct builder *b, struct value *start, int64_t count)
{
    return tensor_binary(b, OP_ADD, start, tensor_iota(b, (struct type){FM_U64, DIMS(count)}, 0));
}

/* The first even axis, or else the first of the longest. */
static int axis_to_halve(struct dims shape)
{
    int longest = 0;
    for (int i = 0; i < shape.count; i++) {
        if (shape.at[i] % 2 == 0)
            return i;
        if (shape.at[i] > shape.at[longest])
            longest = i;
    }
    return longest;
}

/* state is the key and the counter, which is advanced. */
static struct value *threefry_bits(struct builder *b, struct value **state, struct type type)
{
    bool wide = fm_dtype_size(type.dtype) == 8;
    struct dims shape = type.shape.count ? type.shape : DIMS(1), blocks = shape;
    int axis = axis_to_halve(shape);
    if (!wide)
        blocks.at[axis] = (blocks.at[axis] + 1) / 2;
    struct value *words[2];
    split_words(b, tensor_reshape(b, counters_from(b, state[1], dims_product(blocks)), blocks),
                words);
    threefry(b, state[0], words);
    state[1] = with_number(b, OP_ADD, state[1], dims_product(blocks));
    return wide ? join_words(b, words) : interleave(b, words, 2, axis, shape.at[axis]);
}

static struct value *carried(struct builder *b, struct value *high, struct value *low,
                             struct value *sum)
{
    struct value *carry = tensor_compare(b, COMPARE_LT, false, sum, low);
    return tensor_binary(b, OP_ADD, high, tensor_convert(b, carry, FM_U64));
}

/* state is the key and the counter's low and high halves, which are advanced. */
static struct value *philox_bits(struct builder *b, struct value **state, struct type type)
{
    int per_block = fm_dtype_size(type.dtype) == 8 ? 2 : 4;
    int64_t count = type_elements(type), n_blocks = divide_up(count, per_block);
    struct value *words[4], *low = counters_from(b, state[1], n_blocks);
    split_words(b, low, words);
    split_words(b, carried(b, state[2], state[1], low), words + 2);
    philox(b, state[0], words);
    low = with_number(b, OP_ADD, state[1], n_blocks);
    state[2] = carried(b, state[2], state[1], low);
    state[1] = low;
    if (per_block == 2) {
        words[0] = join_words(b, words);
        words[1] = join_words(b, words + 2);
    }
    return interleave(b, words, per_block, 0, count);
}

static void lower_bit_generator(struct hlo_step *step)
{
    static const char *const algorithms[] = {"THREE_FRY", "PHILOX", "DEFAULT", NULL};
    struct builder *b = step->b;
    bool is_philox = hlo_choice(step, "rng_algorithm", algorithms) != 0;
    struct type type = hlo_result_type(step, 1), given = step->x[0]->type;
    if (step->n_x == 2)
        type.shape = hlo_known(step, step->x[1]);
    /* Has the builder check the shape before it is multiplied out. */
    tensor_broadcast_to(b, tensor_int(b, FM_U64, 0), type.shape);
    tensor_is_fixed(b, type_elements(type));
    int64_t n_words = type_elements(given);
    if (given.dtype != FM_U64 || given.shape.count != 1 || n_words < 2 || n_words > 3)
        tensor_fail(b, "the state must be two or three u64, not %s", type_text(given).text);
    if (fm_dtype_is_float(type.dtype) || type.dtype == FM_BOOL)
        tensor_fail(b, "only integer results are supported");
    if (!tensor_ok(b))
        return;
    /* With two words, the key is also the counter's high half. */
    struct value *state[3];
    for (int64_t i = 0; i < 3; i++)
        state[i] = tensor_slice_axis(b, step->x[0], 0, i % n_words, i % n_words + 1);
    struct value *bits = is_philox ? philox_bits(b, state, type) : threefry_bits(b, state, type);
    step->y[0] = tensor_concat(b, (size_t)n_words, state, 0);
    step->y[1] = tensor_reshape(b, tensor_convert(b, bits, type.dtype), type.shape);
}

const struct hlo_rule hlo_random_rules[] = {
    {"stablehlo.rng_bit_generator", lower_bit_generator, 1, 2, 0, 0},
    {"@stablehlo.dynamic_rng_bit_generator", lower_bit_generator, 2, 2, 0, 0},
    {0},
};
