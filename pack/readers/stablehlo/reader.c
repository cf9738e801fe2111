/* The entry function: its inputs, its outputs and their names. */
#include "pack/readers/stablehlo/reader.h"

#include "pack/readers/stablehlo/complex.h"
#include "pack/readers/stablehlo/sizes.h"

struct reader {
    struct error *error;
    struct hlo_module module;
    const struct hlo_op *entry;
    const struct hlo_op *wrapped_call; /* with symbolic sizes, the call to the user's function */
    struct hlo_sizes sizes;
    struct hlo_lowering lowering;
    bool has_platform_index; /* the first argument chooses among the platforms of an export */
    int64_t platform;
};

static const char WRAPPED[] = "_wrapped_jax_export_main";

static const char *name_or_none(struct reader *reader, struct hlo_text name)
{
    return name.length ? hlo_unescape(name, reader->lowering.arena) : NULL;
}

static const char *argument_name(struct reader *reader, const struct hlo_argument *argument)
{
    const struct hlo_op *call = reader->wrapped_call;
    const struct hlo_definition *callee = hlo_find(&reader->module.functions, hlo_text_of(WRAPPED));
    if (call && callee && call->n_operands == callee->op->regions->n_arguments) {
        /* The sizes come first, so the entry's arguments are the call's last. */
        const struct hlo_region *entry = reader->entry->regions;
        size_t from_end = entry->n_arguments - (size_t)(argument - entry->arguments);
        size_t index = call->n_operands - from_end;
        if (from_end <= call->n_operands && call->operands[index] == argument->slot)
            argument = &callee->op->regions->arguments[index];
    }
    struct hlo_text name = hlo_place_of(&reader->module, argument->location).name;
    return hlo_is(name, "XLA_Args") ? NULL : name_or_none(reader, name); /* TensorFlow has none */
}

struct inputs {
    struct hlo_values values;
    size_t used, sizes_used;
};

static void add_input(struct reader *reader, const struct hlo_type *declared, const char *name,
                      struct inputs *inputs)
{
    struct hlo_lowering *lowering = &reader->lowering;
    for (size_t i = 0; declared->kind == HLO_TUPLE && i < declared->count; i++) {
        if (declared->elements[i].kind == HLO_TENSOR)
            for (size_t axis = 0; axis < declared->elements[i].count; axis++)
                if (declared->elements[i].shape[axis] == HLO_DYNAMIC)
                    tensor_fail(lowering->b, "a tuple argument cannot have symbolic sizes");
        add_input(reader, &declared->elements[i], NULL, inputs);
    }
    if (!hlo_check_type(lowering->b, declared) || declared->kind != HLO_TENSOR)
        return;
    struct type type = hlo_tensor_type(lowering->b, declared);
    for (int axis = 0; axis < type.shape.count; axis++) {
        if (type.shape.at[axis] != HLO_DYNAMIC)
            continue;
        size_t index = inputs->sizes_used++;
        type.shape.at[axis] = hlo_size(&reader->sizes, index, lowering->b, lowering->batch);
        if (type.shape.at[axis] < 0)
            tensor_fail(lowering->b, "the size %.*s does not come to a number from 0 to %d",
                        HLO_SHOWN(reader->sizes.expressions[index]), INT32_MAX);
    }
    if (declared->is_complex)
        dims_push(&type.shape, 2);
    struct value *x = inputs->values.at[inputs->used] = tensor_input(lowering->b, name, type);
    if (declared->is_complex)
        hlo_set_pair(inputs->values.at + inputs->used, pair_from_last_axis(lowering->b, x));
    inputs->used += hlo_count_tensors(declared);
}

static struct hlo_values add_inputs(struct reader *reader)
{
    const struct hlo_region *entry = reader->entry->regions;
    struct builder *b = reader->lowering.b;
    size_t count = 0;
    for (size_t i = 0; i < entry->n_arguments; i++)
        count += hlo_count_tensors(&entry->arguments[i].type);
    struct inputs inputs = {.values = hlo_new_values(&reader->lowering, count)};
    for (size_t i = 0; i < entry->n_arguments && tensor_ok(b); i++) {
        const struct hlo_argument *argument = &entry->arguments[i];
        if (i == 0 && reader->has_platform_index)
            inputs.values.at[inputs.used++] = tensor_int(b, argument->type.dtype, reader->platform);
        else
            add_input(reader, &argument->type, argument_name(reader, argument), &inputs);
    }
    return inputs.values;
}

static void add_outputs(struct reader *reader, struct hlo_values results)
{
    const struct hlo_attribute *list = hlo_field(&reader->entry->attributes, "res_attrs");
    const struct hlo_attribute *dict = list && list->count == results.count ? list->first : NULL;
    for (size_t i = 0; i < results.count; i++, dict = dict ? dict->next : NULL) {
        const struct hlo_attribute *name = hlo_field(dict, "jax.result_info");
        tensor_output(reader->lowering.b, name ? name_or_none(reader, name->text) : NULL,
                      results.at[i]);
    }
}

static bool build(struct builder *b, int64_t batch, void *context)
{
    struct reader *reader = context;
    struct hlo_lowering *lowering = &reader->lowering;
    struct hlo_step entry = {
        .lowering = lowering, .op = reader->entry, .inlined = reader->entry->regions};
    lowering->b = b;
    lowering->batch = batch;
    lowering->n_ops = 0;
    lowering->unsupported = NULL;
    entry.place = arena_format(lowering->arena, "line %zu: @main", reader->entry->line);
    tensor_place(b, entry.place);
    struct hlo_values inputs = add_inputs(reader);
    lowering->step = &entry;
    if (tensor_ok(b))
        add_outputs(reader, hlo_join_results(lowering, entry.inlined,
                                             hlo_inline(lowering, entry.inlined, inputs)));
    if (lowering->unsupported)
        hlo_list_unsupported(&reader->module, lowering->unsupported, reader->error);
    lowering->step = NULL;
    return tensor_ok(b);
}

/* The text does not say which platform an index stands for, so this takes the first whose ops we
 * support. If there is none, the first one's refusal is the one that the user sees. */
static void choose_platform(struct reader *reader, const struct source *source)
{
    enum { MOST_PLATFORMS = 4, TRIAL_BATCH = 1009 };
    const struct dim_option *option = hlo_dim_option(source, hlo_text_of(HLO_PLATFORM_INDEX));
    for (reader->platform = 0; !option && reader->platform < MOST_PLATFORMS; reader->platform++) {
        struct arena trial = {0};
        struct error ignored;
        struct builder *b = tensor_builder(&trial, &ignored);
        bool supported = b && build(b, TRIAL_BATCH, reader);
        arena_release(&trial);
        if (supported)
            return;
    }
    reader->platform = option ? option->least : 0;
}

static bool find_entry(struct reader *reader, struct error *error)
{
    const struct hlo_definitions *functions = &reader->module.functions;
    const struct hlo_definition *entry = hlo_find(functions, hlo_text_of("main"));
    if (!entry && functions->count != 1)
        return fail(error, "there is no function @main");
    reader->entry = entry ? entry->op : functions->items[0].op;
    const struct hlo_region *body = reader->entry->regions;
    for (const struct hlo_op *op = body->first; op; op = op->next) {
        const struct hlo_attribute *callee = hlo_field(&op->attributes, "callee");
        if (callee && hlo_is(callee->text, WRAPPED))
            reader->wrapped_call = op;
    }
    const struct hlo_attribute *first =
        hlo_item(hlo_field(&reader->entry->attributes, "arg_attrs"), 0);
    const struct hlo_attribute *constant = hlo_field(first, "jax.global_constant");
    reader->has_platform_index = constant && hlo_is(constant->text, HLO_PLATFORM_INDEX) &&
                                 body->n_arguments && body->arguments->type.kind == HLO_TENSOR &&
                                 !body->arguments->type.count;
    return true;
}

bool read_stablehlo(const struct source *source, struct tensor_model *model)
{
    struct reader *reader = arena_array(source->arena, 1, sizeof *reader);
    if (!reader)
        return fail_memory(source->error);
    reader->error = source->error;
    if (!hlo_parse(source->bytes, source->arena, &reader->module, source->error) ||
        !find_entry(reader, source->error) ||
        !hlo_read_sizes(reader->entry->regions, source, reader->has_platform_index, &reader->sizes))
        return false;
    reader->lowering = (struct hlo_lowering){
        .module = &reader->module,
        .arena = source->arena,
        .slots = arena_array(source->arena, reader->module.n_slots, sizeof(struct hlo_meaning))};
    if (!reader->lowering.slots)
        return fail_memory(source->error);
    if (reader->has_platform_index)
        choose_platform(reader, source);
    *model = (struct tensor_model){.build = build,
                                   .context = reader,
                                   .batch_name = reader->sizes.batch_name,
                                   .library = "StableHLO"};
    return true;
}
