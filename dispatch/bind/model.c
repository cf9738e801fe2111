/* Binds a model, from an archive or linked in, and runs it. */
#include <stdlib.h>

#include "binding.h"

void fmb_model_free(struct bound_model *model)
{
    if (!model)
        return;
    for (size_t i = 0; i < model->n_outputs; i++)
        free(model->outputs[i]);
    free(model->outputs);
    free(model->output_values);
    free(model->input_values);
    free(model->scratch);
    free(model->rows);
    free(model->reads);
    free(model->match.sources);
    free(model);
}

static bool allocate_inputs(struct bound_model *bound, const fm_linked_model *model,
                            size_t n_features)
{
    const struct match *match = &bound->match;
    bound->reads = calloc(n_features + 1, sizeof *bound->reads);
    bound->input_values = calloc(match->count + 1, sizeof(void *));
    if (!bound->reads || !bound->input_values)
        return false;
    for (size_t i = 0; i < match->count; i++) {
        bound->reads[match->sources[i]->position] = true;
        bound->input_values[i] = match->sources[i]->values;
    }
    if (!match->by_column)
        return true;
    bound->rows = fmb_buffer_new(model->inputs, match->batch);
    if (bound->rows)
        bound->input_values[0] = bound->rows->values;
    return bound->rows;
}

static bool allocate_outputs(struct bound_model *bound, const fm_linked_model *model)
{
    bound->outputs = calloc(model->n_outputs + 1, sizeof(struct buffer *));
    bound->output_values = calloc(model->n_outputs + 1, sizeof(void *));
    if (!bound->outputs || !bound->output_values)
        return false;
    for (size_t i = 0; i < model->n_outputs; i++) {
        bound->outputs[i] = fmb_buffer_new(&model->outputs[i], bound->match.batch);
        if (!bound->outputs[i])
            return false;
        bound->output_values[i] = bound->outputs[i]->values;
        bound->n_outputs++;
    }
    return true;
}

static bool allocate_scratch(struct bound_model *bound, const fm_linked_model *model)
{
    int64_t bytes = (int64_t)model->scratch_size;
    bound->scratch = fmb_buffer_new(&(fm_tensor_info){0, "", FM_U8, 1, &bytes}, 0);
    return bound->scratch;
}

static fm_status bind(fm_binding *binding, const fm_linked_model *model, const fm_model *archive,
                      fm_error *error)
{
    if (binding->trace)
        return fm_fail(error, FM_ERR_ARGUMENT, "end the trace before binding a model");
    struct bound_model *bound = calloc(1, sizeof *bound);
    if (!bound)
        return fm_fail_memory(error);
    bound->archive = archive;
    bound->run = model->run;

    fm_status status = fmb_match(binding, model, &bound->match, error);
    if (status == FM_OK && !(allocate_inputs(bound, model, binding->n_features) &&
                             allocate_outputs(bound, model) && allocate_scratch(bound, model)))
        status = fm_fail_memory(error);
    if (status != FM_OK) {
        fmb_model_free(bound);
        return status;
    }
    fmb_model_free(binding->model);
    binding->model = bound;
    return FM_OK;
}

fm_status fm_bind_linked(fm_binding *binding, const fm_linked_model *model, fm_error *error)
{
    if (!model || model->size < sizeof *model || !model->run)
        return fm_fail(error, FM_ERR_ARGUMENT, "not a model from an exported header");
    return bind(binding, model, NULL, error);
}

/* Describes an archive as an exported header would, so that both bind by the same rules. */
static fm_linked_model describe(const fm_model *archive, fm_tensor_info *tensors,
                                const char **columns)
{
    fm_linked_model model = {.size = sizeof model,
                             .n_inputs = fm_n_input_tensors(archive),
                             .inputs = tensors,
                             .n_outputs = fm_n_output_tensors(archive),
                             .outputs = tensors + fm_n_input_tensors(archive),
                             .n_columns = fm_n_features(archive),
                             .columns = columns,
                             .scratch_size = fm_scratch_size(archive)};
    for (size_t i = 0; i < model.n_inputs + model.n_outputs; i++) {
        tensors[i].size = sizeof *tensors;
        if (i < model.n_inputs)
            fm_input_tensor(archive, i, &tensors[i]);
        else
            fm_output_tensor(archive, i - model.n_inputs, &tensors[i]);
    }
    for (size_t i = 0; i < model.n_columns; i++) {
        columns[i] = fm_feature_name(archive, i);
        if (!columns[i])
            model.n_columns = 0;
    }
    return model;
}

fm_status fm_bind_model(fm_binding *binding, const fm_model *model, fm_error *error)
{
    if (!model)
        return fm_fail(error, FM_ERR_ARGUMENT, "the model is NULL");
    if (fm_n_sizes(model) > 0)
        return fm_fail(error, FM_ERR_UNSUPPORTED,
                       "a binding needs fixed shapes, but this model was packed with bounds for a "
                       "size: give --dim NAME=N");
    size_t n_tensors = fm_n_input_tensors(model) + fm_n_output_tensors(model);
    fm_tensor_info *tensors = calloc(n_tensors + 1, sizeof *tensors);
    const char **columns = calloc(fm_n_features(model) + 1, sizeof(char *));
    fm_status status;
    if (tensors && columns) {
        fm_linked_model description = describe(model, tensors, columns);
        status = bind(binding, &description, model, error);
    } else {
        status = fm_fail_memory(error);
    }
    free(columns);
    free(tensors);
    return status;
}

int fm_bind_is_ignored(const fm_binding *binding, size_t feature)
{
    return !binding->model || feature >= binding->n_features || !binding->model->reads[feature];
}

size_t fm_bind_n_outputs(const fm_binding *binding)
{
    return binding->model ? binding->model->n_outputs : 0;
}

static const struct buffer *output_at(const fm_binding *binding, size_t output)
{
    return output < fm_bind_n_outputs(binding) ? binding->model->outputs[output] : NULL;
}

fm_status fm_bind_output(const fm_binding *binding, size_t output, fm_tensor_info *info)
{
    return fmb_buffer_describe(output_at(binding, output), info);
}

const void *fm_bind_output_buffer(const fm_binding *binding, size_t output)
{
    const struct buffer *buffer = output_at(binding, output);
    return buffer ? buffer->values : NULL;
}

size_t fm_bind_output_size(const fm_binding *binding, size_t output)
{
    const struct buffer *buffer = output_at(binding, output);
    return buffer ? buffer->bytes : 0;
}

static fm_status evaluate(const struct bound_model *model)
{
    if (model->rows)
        fmb_gather_columns(&model->match, model->rows);
    size_t batch = model->match.batch;
    void *scratch = model->scratch->values;
    if (model->archive)
        return fm_run(model->archive, model->input_values, model->output_values, batch, scratch,
                      model->scratch->bytes);
    bool failed = model->run(model->input_values, model->output_values, batch, scratch);
    return failed ? FM_ERR_ARGUMENT : FM_OK;
}

fm_status fm_bind_run(fm_binding *binding)
{
    if (!binding->model && !binding->trace)
        return FM_ERR_ARGUMENT;
    fm_status status = binding->model ? evaluate(binding->model) : FM_OK;
    if (status == FM_OK && binding->trace)
        fmb_trace_record(binding);
    return status;
}
