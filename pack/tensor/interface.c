#include "pack/tensor/interface.h"

#include <string.h>
#include <xxhash.h>

#include "pack/tensor/passes/rows.h"
#include "variants/tensor/predict.h"

/* A probe is stored in the archive, so a program with larger inputs and outputs has none. */
enum { MAX_PROBE_BYTES = 1 << 20, SMALL_PROBE_BYTES = 1 << 16, PROBE_SIZE = 19 };

static size_t position_of_size(const struct tensor_plan *plan, int64_t size)
{
    size_t at = 0;
    while (at < plan->n_sizes && plan->sizes[at].formula != size)
        at++;
    return at;
}

/* What a shape holds for this size. */
static int64_t shape_entry(struct builder *b, struct tensor_plan *plan, int64_t size)
{
    if (!size_varies(size))
        return size;
    size_t at = position_of_size(plan, size);
    if (at == plan->n_sizes &&
        require(b, at < FM_MAX_SIZES,
                "inputs and outputs have more sizes that vary than the limit of %d", FM_MAX_SIZES))
        plan->sizes[plan->n_sizes++] =
            (struct call_size){size, size_least(size), .most = size_most(size)};
    return FM_SIZE(at);
}

static const struct tensor_spec *specs_of(struct builder *b, struct tensor_plan *plan, size_t count,
                                          struct value *const *values, const char *const *names)
{
    struct tensor_spec *specs = builder_array(b, count, sizeof *specs);
    for (size_t i = 0; specs && i < count; i++) {
        struct type type = values[i]->type;
        for (int axis = 0; axis < type.shape.count; axis++)
            type.shape.at[axis] = shape_entry(b, plan, type.shape.at[axis]);
        specs[i] = (struct tensor_spec){names[i], type.dtype, (size_t)type.shape.count,
                                        builder_copy(b, type.shape.at, sizeof type.shape.at)};
    }
    return specs;
}

/* Finds how each symbol follows from the inputs' shapes. */
static void solve_symbols(struct builder *b, struct tensor_plan *plan, const struct signature *s)
{
    uint64_t shown = 0;
    for (size_t i = 0; i < s->n_inputs; i++)
        for (size_t axis = 0; axis < s->inputs[i].rank; axis++)
            if (s->inputs[i].shape[axis] < 0)
                shown |= UINT64_C(1) << FM_SIZE_INDEX(s->inputs[i].shape[axis]);
    for (uint64_t slot = 0, known = shown; slot < plan->n_symbols; known |= UINT64_C(1) << slot++) {
        struct call_size *symbol = &plan->sizes[slot];
        for (size_t at = 0; symbol->is_free && !(known >> slot & 1) && !symbol->factor; at++) {
            int64_t factor, rest;
            if (!require(b, at < plan->n_sizes,
                         "the size '%s' does not follow from the inputs' shapes, so it must be "
                         "fixed: give --dim %s=N",
                         b->symbols.at[slot].name, b->symbols.at[slot].name))
                return;
            if (shown >> at & 1 &&
                size_split(plan->sizes[at].formula, symbol->formula, &factor, &rest) &&
                !size_varies(factor) && factor > 0 && !(size_slots(rest) & ~known))
                *symbol = (struct call_size){symbol->formula, symbol->least, symbol->most, true, at,
                                             factor,          rest};
        }
    }
}

static void describe_sizes(struct builder *b, struct tensor_plan *plan, struct signature *s)
{
    struct size_spec *specs = builder_array(b, plan->n_sizes, sizeof *specs);
    if (plan->has_batch) {
        bool batched = true;
        for (size_t i = 0; i < s->n_outputs; i++)
            batched &= s->outputs[i].rank > 0 && s->outputs[i].shape[0] == FM_BATCH;
        plan->sizes[0].least = !batched; /* without a row, nothing is written */
        plan->sizes[0].most = INT64_MAX;
    }
    for (size_t i = 0; specs && i < plan->n_sizes; i++) {
        struct size_text formula = size_text(plan->sizes[i].formula);
        const char *text = builder_copy(b, &formula, sizeof formula);
        specs[i] = (struct size_spec){i < plan->n_symbols ? b->symbols.at[i].name : text,
                                      plan->sizes[i].is_free ? NULL : text, plan->sizes[i].least,
                                      plan->sizes[i].most};
    }
    s->n_sizes = plan->n_sizes;
    s->sizes = specs;
}

bool describe_tensors(struct builder *b, struct tensor_plan *plan, struct signature *s)
{
    plan->n_sizes = plan->n_symbols = (size_t)b->symbols.count;
    for (size_t i = 0; i < plan->n_symbols; i++) {
        const struct symbol *symbol = &b->symbols.at[i];
        plan->sizes[i] =
            (struct call_size){symbol->size, symbol->least, symbol->most, .is_free = !symbol->tied};
    }
    s->n_inputs = b->body.n_parameters;
    s->n_outputs = b->body.n_results;
    s->inputs = specs_of(b, plan, s->n_inputs, b->body.parameters, b->input_names.names);
    s->outputs = specs_of(b, plan, s->n_outputs, b->body.results, b->output_names.names);
    if (plan->n_sizes == plan->has_batch)
        plan->n_sizes = plan->n_symbols = 0;
    if (plan->n_sizes && tensor_ok(b)) {
        solve_symbols(b, plan, s);
        describe_sizes(b, plan, s);
    }
    return tensor_ok(b);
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

/* Several inputs make a row only if the reader has described them as columns. */
static bool inputs_make_rows(const struct signature *s)
{
    bool fit = s->n_inputs == 1 || (s->n_inputs > 1 && s->columns);
    for (const struct tensor_spec *input = s->inputs; input < s->inputs + s->n_inputs; input++)
        fit = fit && (input->rank == 2 || (input->rank == 1 && s->columns)) &&
              input->shape[0] == s->inputs->shape[0] && tensor_spec_bytes(input, 1);
    return fit;
}

static void describe_inputs(struct program *program, int64_t block, uint64_t *words)
{
    const struct signature *s = &program->signature;
    for (const struct tensor_spec *input = s->inputs; input < s->inputs + s->n_inputs; input++) {
        words[INPUT_DTYPE] = input->dtype;
        words[INPUT_WIDTH] = input->rank == 2 ? (uint64_t)input->shape[1] : 1;
        words[INPUT_OFFSET] = take_scratch(program, tensor_spec_bytes(input, block));
        words += INPUT_WORDS;
    }
}

static bool can_predict(const struct builder *b, const struct signature *s)
{
    const struct tensor_spec *input = s->inputs, *last = &s->outputs[s->n_outputs - 1];
    if (s->n_sizes || !inputs_make_rows(s) || !tensor_spec_bytes(last, 1))
        return false;
    int64_t count = input->shape[0];
    return count == 1 || (last->rank > 0 && last->shape[0] == count &&
                          (count == FM_BATCH || fixed_rows_are_independent(b, count)));
}

/* Returns how many words that takes. `words` may be NULL. */
static size_t describe_domains(const struct signature *s, uint64_t *words)
{
    size_t count = 0;
    for (size_t i = 0; s->columns && i < s->n_features; i++) {
        const struct number_set *domain = s->columns[i].domain;
        if (domain && words) {
            words[count + DOMAIN_COLUMN] = i;
            words[count + DOMAIN_HAS_NAN] = domain->has_nan;
            words[count + DOMAIN_N_RANGES] = domain->count;
            for (size_t k = 0; k < domain->count; k++)
                memcpy(words + count + DOMAIN_RANGES + 2 * k, &domain->ranges[k],
                       sizeof(struct range));
        }
        count += domain ? DOMAIN_RANGES + 2 * domain->count : 0;
    }
    return count;
}

bool offer_prediction(const struct builder *b, bool tests_domains, struct tensor_plan *plan,
                      struct program *program)
{
    struct signature *s = &program->signature;
    if (!can_predict(b, s))
        return true;
    const struct tensor_spec *input = s->inputs, *last = &s->outputs[s->n_outputs - 1];
    int64_t block = plan->has_batch ? plan->schedules[0].rows : input->shape[0];
    s->predict_width = tensor_spec_bytes(last, block) / fm_dtype_size(last->dtype) / (size_t)block;
    bool binary = s->classes.count == 2 && s->predict_width == 2;
    s->predict_width -= binary;

    s->n_features = 0;
    for (size_t i = 0; i < s->n_inputs; i++)
        s->n_features += s->inputs[i].rank == 2 ? (size_t)s->inputs[i].shape[1] : 1;
    size_t domains = PREDICT_OUTPUT_OFFSETS + s->n_outputs + s->n_inputs * INPUT_WORDS;
    plan->n_predict_words = domains + (tests_domains ? describe_domains(s, NULL) : 0);
    uint64_t *words = arena_array(b->arena, plan->n_predict_words, sizeof *words);
    if (!words)
        return false;
    words[PREDICT_BLOCK] = (uint64_t)block;
    words[PREDICT_FIXED] = !plan->has_batch;
    words[PREDICT_WIDTH] = s->predict_width;
    words[PREDICT_RAW_WIDTH] = s->raw_width;
    words[PREDICT_BINARY] = binary;
    words[PREDICT_OUTPUT_DTYPE] = last->dtype;
    describe_inputs(program, block, words + PREDICT_OUTPUT_OFFSETS + s->n_outputs);
    words[PREDICT_POINTERS_OFFSET] =
        take_scratch(program, (s->n_outputs + s->n_inputs) * sizeof(uint64_t));
    words[PREDICT_N_INPUTS] = s->n_inputs;
    words[PREDICT_N_OUTPUTS] = s->n_outputs;
    for (size_t i = 0; i < s->n_outputs; i++)
        words[PREDICT_OUTPUT_OFFSETS + i] =
            take_scratch(program, tensor_spec_bytes(&s->outputs[i], block));
    words[PREDICT_DOMAIN_WORDS] = tests_domains ? describe_domains(s, words + domains) : 0;
    plan->predict_words = words;
    return true;
}

static size_t probe_bytes(const struct signature *s, const int64_t *sizes)
{
    size_t size = 0;
    for (size_t i = 0; i < s->n_inputs + s->n_outputs; i++)
        size += tensor_spec_bytes_at(i < s->n_inputs ? &s->inputs[i] : &s->outputs[i - s->n_inputs],
                                     sizes);
    return size;
}

/* Each symbol as near to `wanted` as it may be. False if a tied one is then out of its bounds. */
static bool try_sizes(const struct tensor_plan *plan, int64_t wanted, int64_t *sizes)
{
    bool fits = true;
    for (size_t i = 0; i < plan->n_symbols; i++)
        sizes[i] = i == 0 && plan->has_batch
                       ? 1
                       : size_clamp(wanted, plan->sizes[i].least, plan->sizes[i].most);
    for (size_t i = 0; i < plan->n_sizes; i++) {
        sizes[i] = size_value(plan->sizes[i].formula, sizes);
        fits &= sizes[i] >= plan->sizes[i].least && sizes[i] <= plan->sizes[i].most;
    }
    return fits;
}

/* Enough rows to reach each schedule, and sizes that need several tiles, while that stays small. */
static bool choose_probe_sizes(const struct tensor_plan *plan, const struct signature *s,
                               int64_t *sizes)
{
    int64_t wanted = PROBE_SIZE;
    sizes[0] = 1;
    while (wanted > 1 &&
           (!try_sizes(plan, wanted, sizes) || probe_bytes(s, sizes) > SMALL_PROBE_BYTES))
        wanted--;
    if (!try_sizes(plan, wanted, sizes))
        return false;
    for (size_t i = plan->n_schedules - 1; i-- > 0;) {
        sizes[0] += plan->schedules[i].rows;
        if (probe_bytes(s, sizes) > SMALL_PROBE_BYTES)
            sizes[0] -= plan->schedules[i].rows;
    }
    return probe_bytes(s, sizes) <= MAX_PROBE_BYTES;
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
    struct probe probe = {0};
    if (!choose_probe_sizes(plan, s, probe.sizes))
        return true;
    struct bytes *inputs = arena_array(arena, s->n_inputs + 1, sizeof *inputs);
    for (size_t i = 0; inputs && i < s->n_inputs; i++) {
        fm_dtype dtype = s->inputs[i].dtype;
        size_t size = tensor_spec_bytes_at(&s->inputs[i], probe.sizes);
        unsigned char *data = arena_array(arena, size + 1, 1);
        if (!data)
            return false;
        for (size_t k = 0; k < size / fm_dtype_size(dtype); k++)
            scalar_store(dtype, data, (int64_t)k, probe_element(dtype, i, k));
        inputs[i] = (struct bytes){data, size};
    }
    probe.batch = s->n_sizes ? 1 : (size_t)probe.sizes[0];
    probe.inputs = inputs;
    program->probe = probe;
    return inputs;
}
