/* Lays out the self-test and the scratch of an exported model. */
#include <string.h>

#include "pack/export/export.h"

/* The self-test keeps as many rows as fit these, and at least one. */
enum { ANSWER_BYTES = 4096, SMALL_ANSWER_BYTES = 256 };

static size_t aligned(size_t size)
{
    return round_up(size, EXPORT_ALIGNMENT);
}

static bool has_batch(const struct tensor_spec *specs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (specs[i].rank && specs[i].shape[0] == FM_BATCH)
            return true;
    return false;
}

static bool has_fixed_output(const struct signature *signature)
{
    for (size_t i = 0; i < signature->n_outputs; i++)
        if (!has_batch(&signature->outputs[i], 1))
            return true;
    return false;
}

static size_t answer_bytes(const struct signature *signature, size_t batch)
{
    size_t size = 0;
    for (size_t i = 0; i < signature->n_outputs; i++)
        size += tensor_spec_count(&signature->outputs[i], batch) *
                fm_dtype_size(signature->outputs[i].dtype);
    return size;
}

/* Rows are independent, so the first few of a probe are a probe too. */
static size_t rows_to_keep(const struct export_plan *plan, size_t batch)
{
    const struct signature *signature = &plan->program->signature;
    if (signature->n_sizes || has_fixed_output(signature))
        return batch;
    size_t limit = plan->system->is_microcontroller ? SMALL_ANSWER_BYTES : ANSWER_BYTES;
    while (batch > 1 && answer_bytes(signature, batch) > limit)
        batch--;
    return batch;
}

/* Returns the size of the self-test's room, or 0 when memory runs out. */
static size_t lay_out_probe(struct export_plan *plan, const struct probe *probe,
                            struct arena *arena)
{
    const struct signature *signature = &plan->program->signature;
    size_t n_inputs = signature->n_inputs, count = n_inputs + signature->n_outputs;
    struct probe kept = *probe;
    kept.batch = plan->facts.probe_batch;
    struct export_tensor *tensors = arena_array(arena, count, sizeof *tensors);
    size_t size = aligned(count * sizeof *tensors), room = aligned(count * sizeof(uint64_t));
    for (size_t i = 0; tensors && i < count; i++) {
        const struct tensor_spec *spec =
            i < n_inputs ? &signature->inputs[i] : &signature->outputs[i - n_inputs];
        size_t width = fm_dtype_size(spec->dtype);
        tensors[i] = (struct export_tensor){
            spec->dtype, width, probe_bytes_of(&kept, signature, spec) / width, size, room};
        size_t length = aligned(tensors[i].count * tensors[i].element_size);
        size += length;
        room += i < n_inputs ? 0 : length;
    }
    unsigned char *bytes = arena_array(arena, size, 1);
    if (!tensors || !bytes)
        return 0;
    memcpy(bytes, tensors, count * sizeof *tensors);
    for (size_t i = 0; i < count; i++)
        if (tensors[i].count)
            memcpy(bytes + tensors[i].stored_at,
                   (i < n_inputs ? probe->inputs[i] : probe->outputs[i - n_inputs]).data,
                   tensors[i].count * tensors[i].element_size);
    plan->probe = (struct bytes){bytes, size};
    return room;
}

bool plan_export(struct export_plan *plan, const struct probe *probe, struct arena *arena,
                 struct error *error)
{
    const struct program *program = plan->program;
    const struct signature *signature = &program->signature;
    plan->facts = (struct export_facts){
        .n_variants = plan->system->n_machines,
        .is_batched = has_batch(signature->inputs, signature->n_inputs) ||
                      has_batch(signature->outputs, signature->n_outputs),
        .needs_a_row = has_fixed_output(signature),
        .n_features = signature->n_features,
        .takes_base_margin = signature->takes_base_margin,
        .hashes_labels = has_hashed_columns(signature),
        .predict_flags = (signature->predict_width != 0) |
                         (signature->raw_width != 0) << FM_PREDICT_RAW |
                         (signature->leaf_width != 0) << FM_PREDICT_LEAF |
                         signature->has_contributions << FM_PREDICT_CONTRIBUTIONS,
        .scratch_size = aligned(program->scratch_size),
        .n_inputs = signature->n_inputs,
        .n_outputs = signature->n_outputs,
        .n_sizes = signature->n_sizes,
        .probe_batch = rows_to_keep(plan, probe->batch),
        .tolerance = program->same_bits ? 0 : LOOSE_TOLERANCE,
    };
    memcpy(plan->facts.probe_sizes, probe->sizes, sizeof probe->sizes);
    size_t room = 0;
    if (probe->batch && !(room = lay_out_probe(plan, probe, arena)))
        return fail_memory(error);
    plan->scratch_size = EXPORT_ALIGNMENT + plan->facts.scratch_size + room;
    /* Code reaches its constants by 32-bit offsets on every target. */
    size_t constants = program->data.size + plan->probe.size;
    if (constants > INT32_MAX)
        return fail(error, "its %zu bytes of constants pass an object file's limit of 2 GiB",
                    constants);
    if (plan->system->machines[0].target.pointer_bytes == 4 &&
        constants + plan->scratch_size > INT32_MAX)
        return fail(error, "its %zu bytes of scratch are too many for a 32-bit target",
                    plan->scratch_size);
    return true;
}
