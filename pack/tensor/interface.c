#include "pack/tensor/interface.h"

#include <xxhash.h>

#include "pack/tensor/passes/rows.h"
#include "variants/tensor/predict.h"

/* A probe is stored in the archive, so a program with larger inputs and outputs has none. */
enum { MAX_PROBE_BYTES = 1 << 20, SMALL_PROBE_BYTES = 1 << 16 };

static const struct tensor_spec *specs_of(struct arena *arena, size_t count,
                                          struct value *const *values, const char *const *names,
                                          const bool *in_rows)
{
    struct tensor_spec *specs = arena_array(arena, count + 1, sizeof *specs);
    for (size_t i = 0; specs && i < count; i++) {
        struct type type = values[i]->type;
        if (in_rows && in_rows[values[i]->id])
            type.shape.at[0] = FM_BATCH;
        specs[i] = (struct tensor_spec){names[i], type.dtype, (size_t)type.shape.count,
                                        arena_copy(arena, type.shape.at, 1, sizeof type.shape.at)};
        if (!specs[i].shape)
            return NULL;
    }
    return specs;
}

bool describe_tensors(const struct builder *b, const bool *in_rows, struct program *program)
{
    struct signature *s = &program->signature;
    s->n_inputs = b->body.n_parameters;
    s->n_outputs = b->body.n_results;
    s->inputs = specs_of(b->arena, s->n_inputs, b->body.parameters, b->input_names.names, in_rows);
    s->outputs = specs_of(b->arena, s->n_outputs, b->body.results, b->output_names.names, in_rows);
    return s->inputs && s->outputs;
}

static size_t take_scratch(struct program *program, size_t size)
{
    size_t offset = program->scratch_size;
    program->scratch_size += round_up(size, BUFFER_ALIGNMENT);
    return offset;
}

/* A fixed number of rows serves any number, a group at a time, if they do not affect each other. */
static bool fixed_rows_are_independent(const struct builder *b, int64_t count)
{
    struct rows rows = {.count = count};
    rows.axes = arena_array(b->arena, b->graph.n_values, sizeof *rows.axes);
    return count == 1 || (rows.axes && find_rows(&b->graph, &rows));
}

static bool can_predict(const struct builder *b, const struct signature *s)
{
    const struct tensor_spec *input = s->inputs, *last = &s->outputs[s->n_outputs - 1];
    if (s->n_inputs != 1 || input->rank != 2 || !tensor_spec_bytes(input, 1) ||
        !tensor_spec_bytes(last, 1))
        return false;
    int64_t count = input->shape[0];
    return count == 1 || (last->rank > 0 && last->shape[0] == count &&
                          (count == FM_BATCH || fixed_rows_are_independent(b, count)));
}

bool offer_prediction(const struct builder *b, struct tensor_plan *plan, struct program *program)
{
    struct signature *s = &program->signature;
    if (!can_predict(b, s))
        return true;
    const struct tensor_spec *input = s->inputs, *last = &s->outputs[s->n_outputs - 1];
    int64_t block = plan->has_batch ? plan->schedules[0].rows : input->shape[0];
    s->n_features = (size_t)input->shape[1];
    s->predict_width = tensor_spec_bytes(last, block) / fm_dtype_size(last->dtype) / (size_t)block;
    bool binary = s->classes.count == 2 && s->predict_width == 2;
    s->predict_width -= binary;

    plan->n_predict_words = PREDICT_OUTPUT_OFFSETS + s->n_outputs;
    uint64_t *words = arena_array(b->arena, plan->n_predict_words, sizeof *words);
    if (!words)
        return false;
    words[PREDICT_BLOCK] = (uint64_t)block;
    words[PREDICT_FIXED] = !plan->has_batch;
    words[PREDICT_FEATURES] = s->n_features;
    words[PREDICT_WIDTH] = s->predict_width;
    words[PREDICT_BINARY] = binary;
    words[PREDICT_INPUT_DTYPE] = input->dtype;
    words[PREDICT_OUTPUT_DTYPE] = last->dtype;
    words[PREDICT_INPUT_OFFSET] = take_scratch(program, tensor_spec_bytes(input, block));
    words[PREDICT_POINTERS_OFFSET] = take_scratch(program, s->n_outputs * sizeof(uint64_t));
    words[PREDICT_N_OUTPUTS] = s->n_outputs;
    for (size_t i = 0; i < s->n_outputs; i++)
        words[PREDICT_OUTPUT_OFFSETS + i] =
            take_scratch(program, tensor_spec_bytes(&s->outputs[i], block));
    plan->predict_words = words;
    return true;
}

static size_t probe_bytes(const struct signature *s, int64_t rows)
{
    size_t size = 0;
    for (size_t i = 0; i < s->n_inputs + s->n_outputs; i++)
        size +=
            tensor_spec_bytes(i < s->n_inputs ? &s->inputs[i] : &s->outputs[i - s->n_inputs], rows);
    return size;
}

/* Floats between -1 and 1, and integers that can be indices, counts and divisors. */
static scalar probe_element(fm_dtype dtype, uint64_t input, uint64_t position)
{
    uint64_t bits = XXH3_64bits_withSeed(&position, sizeof position, input);
    if (fm_dtype_is_float(dtype))
        return scalar_from_double(dtype, (double)(bits >> 11) * 0x1p-52 - 1);
    return dtype == FM_BOOL ? bits % 2 : 1 + bits % 3;
}

bool make_probe(const struct tensor_plan *plan, struct arena *arena, struct program *program)
{
    const struct signature *s = &program->signature;
    /* Enough rows to reach each schedule, while that stays small. */
    int64_t rows = 1;
    for (size_t i = plan->n_schedules - 1; i-- > 0;)
        if (probe_bytes(s, rows + plan->schedules[i].rows) <= SMALL_PROBE_BYTES)
            rows += plan->schedules[i].rows;
    if (probe_bytes(s, rows) > MAX_PROBE_BYTES)
        return true;
    struct bytes *inputs = arena_array(arena, s->n_inputs + 1, sizeof *inputs);
    for (size_t i = 0; inputs && i < s->n_inputs; i++) {
        fm_dtype dtype = s->inputs[i].dtype;
        size_t size = tensor_spec_bytes(&s->inputs[i], rows);
        unsigned char *data = arena_array(arena, size + 1, 1);
        if (!data)
            return false;
        for (size_t k = 0; k < size / fm_dtype_size(dtype); k++)
            scalar_store(dtype, data, (int64_t)k, probe_element(dtype, i, k));
        inputs[i] = (struct bytes){data, size};
    }
    program->probe = (struct probe){.batch = (size_t)rows, .inputs = inputs};
    return inputs;
}
