/* Complex tensors: making them, the ops that reduce to real ones, and the Fourier transform. */
#include "pack/readers/common/shorthand.h"
#include "pack/readers/stablehlo/complex.h"

static const struct hlo_type *operand_type(const struct hlo_step *step, size_t i)
{
    return step->lowering->slots[step->op->operands[i]].type;
}

bool hlo_meets_complex(const struct hlo_step *step)
{
    bool found = false;
    for (size_t i = 0; i < step->op->n_operands; i++)
        found |= operand_type(step, i)->is_complex;
    for (size_t i = 0; i < step->op->results.count; i++)
        found |= step->op->results.items[i].is_complex;
    return found;
}

static void join(struct builder *b, const struct hlo_type *type, struct value ***rest,
                 struct hlo_values *joined)
{
    for (size_t i = 0; type->kind == HLO_TUPLE && i < type->count; i++)
        join(b, &type->elements[i], rest, joined);
    if (type->kind != HLO_TENSOR)
        return;
    struct value **parts = *rest;
    *rest += hlo_count_tensors(type);
    joined->at[joined->count++] =
        type->is_complex ? pair_to_last_axis(b, (struct pair){parts[0], parts[1]}) : parts[0];
}

struct hlo_values hlo_join_results(struct hlo_lowering *lowering, const struct hlo_region *entry,
                                   struct hlo_values results)
{
    const struct hlo_op *end = entry->first;
    struct hlo_values joined = {0, results.at};
    if (!tensor_ok(lowering->b))
        return joined;
    while (end->next)
        end = end->next;
    for (size_t i = 0; i < end->n_operands; i++)
        join(lowering->b, lowering->slots[end->operands[i]].type, &results.at, &joined);
    return joined;
}

/* Loops, calls and reductions only see more operands. */
static void lower_flattened(struct hlo_step *step)
{
    hlo_apply_rule(step, hlo_real_rule(step->op->name));
}

enum part { RE, IM };

/* The op's rule for real numbers, on one part of its first complex operand and of the others. */
static struct value *on_parts(struct hlo_step *step, enum part first, enum part others)
{
    struct hlo_step whole = *step;
    struct hlo_values chosen = hlo_new_values(step->lowering, step->op->n_operands);
    struct value *y = NULL;
    for (size_t i = 0, at = 0; i < chosen.count; i++) {
        const struct hlo_type *type = operand_type(step, i);
        if (type->kind != HLO_TENSOR)
            return tensor_fail(step->b, "its operands must be tensors");
        chosen.at[i] = whole.x[at + (type->is_complex ? first : RE)];
        first = type->is_complex ? others : first;
        at += hlo_count_tensors(type);
    }
    step->n_x = chosen.count;
    step->x = chosen.at;
    step->n_y = 1;
    step->y = &y;
    lower_flattened(step);
    step->n_x = whole.n_x;
    step->x = whole.x;
    step->n_y = whole.n_y;
    step->y = whole.y;
    return y ? y : tensor_fail(step->b, "it has no result");
}

static void lower_each_part(struct hlo_step *step)
{
    step->y[0] = on_parts(step, RE, RE);
    if (step->n_y == 2)
        step->y[1] = on_parts(step, IM, IM);
}

static void lower_bilinear(struct hlo_step *step)
{
    struct value *products[2][2];
    for (enum part left = RE; left <= IM; left++)
        for (enum part right = RE; right <= IM; right++)
            products[left][right] = on_parts(step, left, right);
    step->y[0] = subtract(step->b, products[RE][RE], products[IM][IM]);
    step->y[1] = add(step->b, products[RE][IM], products[IM][RE]);
}

static void lower_iota(struct hlo_step *step)
{
    hlo_set_pair(step->y, pair_from_real(step->b, on_parts(step, RE, RE)));
}

/* The detail is the part. */
static void lower_part(struct hlo_step *step)
{
    step->y[0] = step->x[step->detail];
}

/* To a real type, the imaginary part is dropped. */
static void lower_convert(struct hlo_step *step)
{
    if (!hlo_check_counts(step, step->n_x == 1 ? 1 : 2, step->n_x != 1 && step->n_y == 1 ? 1 : 2))
        return;
    if (step->n_x == 1)
        hlo_set_pair(step->y, pair_from_real(step->b, on_parts(step, RE, RE)));
    else
        lower_each_part(step);
}

/* The axes are the last ones, and only the very last is real or halved. */
static void lower_fft(struct hlo_step *step)
{
    enum { FFT, IFFT, RFFT, IRFFT };
    struct builder *b = step->b;
    struct arena *arena = step->lowering->arena;
    int kind =
        hlo_choice(step, "fft_type", (const char *const[]){"FFT", "IFFT", "RFFT", "IRFFT", NULL});
    struct dims lengths = hlo_dims(step, "fft_length");
    if (!hlo_check_counts(step, kind == RFFT ? 1 : 2, kind == IRFFT ? 1 : 2))
        return;
    struct pair z = {step->x[0], kind == RFFT ? NULL : step->x[1]};
    int last = z.re->type.shape.count - 1, first = last + 1 - lengths.count;
    if (first < 0 || first > last) {
        tensor_fail(b, "fft_length does not fit %s", type_text(z.re->type).text);
        return;
    }
    if (kind != IRFFT)
        z = fourier(b, arena, z, last, kind == IFFT);
    if (kind == RFFT)
        z = fourier_half(b, z, last);
    for (int axis = first; axis < last; axis++)
        z = fourier(b, arena, z, axis, kind == IFFT || kind == IRFFT);
    if (kind == IRFFT)
        step->y[0] = fourier_to_real(b, arena, z, last, lengths.at[lengths.count - 1]);
    else
        hlo_set_pair(step->y, z);
}

#define FLATTENED(name) {name, lower_flattened, HLO_ANY, HLO_ANY, HLO_ANY, 0}
#define EACH_PART(name) {"stablehlo." name, lower_each_part, HLO_ANY, 2, 0, 0}
#define UNCHANGED(name) {name, hlo_lower_identity, 2, 2, 0, 0}

const struct hlo_rule hlo_complex_rules[] = {
    FLATTENED("func.call"),
    FLATTENED("stablehlo.case"),
    FLATTENED("stablehlo.composite"),
    FLATTENED("stablehlo.custom_call"),
    FLATTENED("stablehlo.get_tuple_element"),
    FLATTENED("stablehlo.if"),
    FLATTENED("stablehlo.optimization_barrier"),
    FLATTENED("stablehlo.reduce"),
    FLATTENED("stablehlo.reduce_window"),
    FLATTENED("stablehlo.scatter"),
    FLATTENED("stablehlo.sort"),
    FLATTENED("stablehlo.tuple"),
    FLATTENED("stablehlo.while"),
    EACH_PART("add"),
    EACH_PART("broadcast"),
    EACH_PART("broadcast_in_dim"),
    EACH_PART("concatenate"),
    EACH_PART("dynamic_broadcast_in_dim"),
    EACH_PART("dynamic_gather"),
    EACH_PART("dynamic_pad"),
    EACH_PART("dynamic_reshape"),
    EACH_PART("dynamic_slice"),
    EACH_PART("dynamic_update_slice"),
    EACH_PART("gather"),
    EACH_PART("negate"),
    EACH_PART("pad"),
    EACH_PART("real_dynamic_slice"),
    EACH_PART("reshape"),
    EACH_PART("reverse"),
    EACH_PART("select"),
    EACH_PART("slice"),
    EACH_PART("subtract"),
    EACH_PART("transpose"),
    UNCHANGED("stablehlo.complex"),
    UNCHANGED("sdy.sharding_constraint"),
    UNCHANGED("@Sharding"),
    {"stablehlo.constant", hlo_lower_constant, 0, 2, 0, 0},
    {"stablehlo.convert", lower_convert, HLO_ANY, HLO_ANY, 0, 0},
    {"stablehlo.convolution", lower_bilinear, 4, 2, 0, 0},
    {"stablehlo.dot", lower_bilinear, 4, 2, 0, 0},
    {"stablehlo.dot_general", lower_bilinear, 4, 2, 0, 0},
    {"stablehlo.dynamic_conv", lower_bilinear, 5, 2, 0, 0},
    {"stablehlo.dynamic_iota", lower_iota, 1, 2, 0, 0},
    {"stablehlo.fft", lower_fft, HLO_ANY, HLO_ANY, 0, 0},
    {"stablehlo.get_dimension_size", lower_each_part, 2, 1, 0, 0},
    {"stablehlo.imag", lower_part, 2, 1, 0, IM},
    {"stablehlo.iota", lower_iota, 0, 2, 0, 0},
    {"stablehlo.real", lower_part, 2, 1, 0, RE},
    {0},
};
