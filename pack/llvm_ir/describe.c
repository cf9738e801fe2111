/* What follows from the signature file alone: rows, scratch and the probe. */
#include "pack/llvm_ir/steps.h"

enum { ALIGNMENT = 64, PROBE_ROWS = 5, MAX_PROBE_BYTES = 1 << 20 };

static size_t aligned(size_t size)
{
    return round_up(size, ALIGNMENT);
}

static bool can_predict(const struct signature *signature)
{
    const struct tensor_spec *input = signature->inputs;
    fm_dtype last = signature->outputs[signature->n_outputs - 1].dtype;
    return signature->n_inputs == 1 && input->rank == 2 && input->shape[0] == FM_BATCH &&
           input->dtype >= FM_F32 && (last >= FM_F32 || last == FM_I32 || last == FM_I64);
}

static void offer_predict(struct ir_facts *facts, struct program *program)
{
    struct signature *signature = &program->signature;
    const struct tensor_spec *last = &signature->outputs[signature->n_outputs - 1];
    facts->n_features = signature->n_features = tensor_spec_count(signature->inputs, 1);
    facts->width = signature->predict_width = tensor_spec_count(last, 1);
    facts->input_dtype = signature->inputs->dtype;
    facts->last_dtype = last->dtype;
    facts->n_outputs = signature->n_outputs;
    for (size_t i = 0; i < signature->n_outputs; i++)
        if (facts->output_stride < aligned(tensor_spec_bytes(&signature->outputs[i], 1)))
            facts->output_stride = aligned(tensor_spec_bytes(&signature->outputs[i], 1));
    facts->input_at = aligned(program->scratch_size);
    facts->pointers_at = facts->input_at + aligned(tensor_spec_bytes(signature->inputs, 1));
    facts->outputs_at = facts->pointers_at + aligned(signature->n_outputs * sizeof(uint64_t));
    program->scratch_size = facts->outputs_at + signature->n_outputs * facts->output_stride;
}

/* Nothing is known of the function's domain, so these are the tamest values: floats between 0
 * and 1, and integers, which may be indices, of 0. */
static void fill_tame(const struct tensor_spec *spec, void *values, size_t count, uint32_t *state)
{
    for (size_t i = 0; i < count; i++) {
        *state = *state * 1664525 + 1013904223;
        double fraction = (*state + 0.5) * 0x1p-32;
        if (spec->dtype == FM_F64)
            ((double *)values)[i] = fraction;
        else if (spec->dtype == FM_F32)
            ((float *)values)[i] = (float)fraction;
        else if (spec->dtype >= FM_F16)
            ((uint16_t *)values)[i] = (uint16_t)(0x3800 | *state >> 22);
    }
}

static bool make_probe(const struct signature_file *file, struct arena *arena, struct probe *probe)
{
    size_t batch = file->is_batched ? PROBE_ROWS : 1, size = 0;
    for (size_t i = 0; i < file->n_inputs + file->n_outputs; i++)
        size += tensor_spec_bytes(&file->tensors[i], batch);
    batch = size > MAX_PROBE_BYTES ? 1 : batch;
    struct bytes *inputs = arena_array(arena, file->n_inputs, sizeof *inputs);
    uint32_t state = 1;
    for (size_t i = 0; inputs && i < file->n_inputs; i++) {
        const struct tensor_spec *spec = &file->tensors[i];
        void *values = arena_array(arena, tensor_spec_bytes(spec, batch), 1);
        if (!values)
            return false;
        fill_tame(spec, values, tensor_spec_count(spec, batch), &state);
        inputs[i] = (struct bytes){values, tensor_spec_bytes(spec, batch)};
    }
    *probe = (struct probe){.batch = batch, .inputs = inputs};
    return inputs;
}

bool describe_program(const struct signature_file *file, struct arena *arena,
                      struct ir_facts *facts, struct program *program)
{
    program->signature = (struct signature){.n_inputs = file->n_inputs,
                                            .inputs = file->tensors,
                                            .n_outputs = file->n_outputs,
                                            .outputs = file->tensors + file->n_inputs,
                                            .library = "LLVM IR"};
    program->scratch_size = file->scratch_size;
    *facts = (struct ir_facts){.takes_batch = takes_batch(file)};
    if (can_predict(&program->signature))
        offer_predict(facts, program);
    return !file->wants_probe || make_probe(file, arena, &program->probe);
}
