/* The ends of the main graph: its inputs, their symbolic sizes, and its outputs. */
#include "pack/readers/onnx/reader.h"

#include <inttypes.h>
#include <string.h>

#include "pack/readers/onnx/columns.h"
#include "pack/readers/onnx/text.h"

struct onnx_graph {
    struct onnx_reader reader;
    size_t n_inputs;
    struct onnx_input *inputs;
    struct onnx_columns columns;
    struct signature rows;
    const char *batch_name;    /* NULL if every size has bounds */
    struct onnx_table symbols; /* every name that --dim could fix */
    const char *unfixed;       /* the options that the user must add, or NULL */
    struct tensor_classes classes;
};

/* The name by which --dim knows a size, or NULL if the size is a number. */
static const char *symbol_of(struct arena *arena, const Onnx__ValueInfoProto *input, size_t axis)
{
    const Onnx__TensorShapeProto__Dimension *dim = input->type->tensor_type->shape->dim[axis];
    if (dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE &&
        dim->dim_value >= 0)
        return NULL;
    if (dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM &&
        *dim->dim_param && strcmp(dim->dim_param, "?") != 0)
        return dim->dim_param;
    const char *name = axis ? arena_format(arena, "%s_%zu", input->name, axis) : NULL;
    return name ? name : "batch";
}

static bool symbol_size(struct onnx_graph *g, const char *symbol, bool leading,
                        const struct dim_option **option)
{
    const struct source *source = g->reader.source;
    static const char as_batch, as_needed; /* what became of a symbol */
    const void *before = onnx_table_get(&g->symbols, symbol, strlen(symbol));
    if (before != &as_needed && !onnx_table_put(&g->symbols, source->arena, symbol, strlen(symbol),
                                                leading ? &as_batch : &as_needed))
        return fail_memory(source->error);
    for (size_t i = 0; i < source->n_dims; i++)
        if (strcmp(source->dims[i].name, symbol) == 0)
            *option = &source->dims[i];
    if (*option || before == &as_needed)
        return true;
    if (leading) {
        /* Exporters often invent a name for each input's batch. */
        g->batch_name = g->batch_name ? g->batch_name : symbol;
        return true;
    }
    g->unfixed =
        arena_format(source->arena, "%.600s --dim %s=N", g->unfixed ? g->unfixed : "", symbol);
    return g->unfixed || fail_memory(source->error);
}

static bool read_input(struct onnx_graph *g, const Onnx__ValueInfoProto *input,
                       struct onnx_input *read)
{
    const struct source *source = g->reader.source;
    struct type *type = &read->type;
    if (!input->type || input->type->value_case != ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE)
        return fail(source->error, "only tensors are supported, not sequences, maps or optionals");
    const Onnx__TypeProto__Tensor *tensor = input->type->tensor_type;
    read->is_text = tensor->elem_type == ONNX__TENSOR_PROTO__DATA_TYPE__STRING;
    if (!(type->dtype = read->is_text ? FM_F64 : onnx_dtype(tensor->elem_type)))
        return fail(source->error, "type %s is not supported", onnx_type_name(tensor->elem_type));
    if (!tensor->shape)
        return fail(source->error, "it has no shape: export the model with one");
    if (tensor->shape->n_dim > TENSOR_MAX_RANK)
        return fail(source->error, "it has more axes than the limit of %d", TENSOR_MAX_RANK);
    for (size_t axis = 0; axis < tensor->shape->n_dim; axis++) {
        const char *symbol = symbol_of(source->arena, input, axis);
        int64_t size = symbol ? FM_BATCH : tensor->shape->dim[axis]->dim_value;
        if (symbol && !symbol_size(g, symbol, axis == 0, &read->options[axis]))
            return false;
        dims_push(&type->shape, size);
    }
    return true;
}

/* Older files list the initializers among the inputs. */
static bool read_inputs(struct onnx_graph *g, const Onnx__GraphProto *graph)
{
    const struct source *source = g->reader.source;
    struct onnx_table initialized = {0};
    for (size_t i = 0; i < graph->n_initializer; i++) {
        const char *name = graph->initializer[i]->name;
        if (!onnx_table_put(&initialized, source->arena, name, strlen(name), name))
            return fail_memory(source->error);
    }
    if (!(g->inputs = arena_array(source->arena, graph->n_input, sizeof *g->inputs)))
        return fail_memory(source->error);
    for (size_t i = 0; i < graph->n_input; i++) {
        const char *name = graph->input[i]->name;
        if (onnx_table_get(&initialized, name, strlen(name)))
            continue;
        g->inputs[g->n_inputs].name = name;
        if (!read_input(g, graph->input[i], &g->inputs[g->n_inputs++]))
            return fail_in(source->error, "input '%s': ", name);
    }
    return true;
}

static bool check_dims(const struct onnx_graph *g)
{
    const struct source *source = g->reader.source;
    for (size_t i = 0; i < source->n_dims; i++) {
        const char *name = source->dims[i].name;
        if (!onnx_table_get(&g->symbols, name, strlen(name)))
            return fail(source->error,
                        "--dim %s: no input has a symbolic size of that name%s%s%s%s", name,
                        g->batch_name ? ". The batch is " : "", g->batch_name ? g->batch_name : "",
                        g->unfixed ? ". The model needs" : "", g->unfixed ? g->unfixed : "");
    }
    return !g->unfixed || fail(source->error,
                               "only the batch, the leading size of the inputs, needs no bounds. "
                               "Pack with%s, where each N is a size, or bounds such as 1..512",
                               g->unfixed);
}

/* Labels met on the way are the model's if an output is text, or has a column for each. */
static void settle_classes(struct onnx_graph *g, const struct operand *outputs, size_t count)
{
    struct type last = outputs[count - 1].tensor->type;
    const struct labels *text = NULL;
    for (size_t i = 0; i < count; i++)
        text = outputs[i].labels ? outputs[i].labels : text;
    struct labels classes = text ? *text : g->reader.classes;
    bool scored = fm_dtype_is_float(last.dtype) && last.shape.count == 2 && classes.count > 1 &&
                  (size_t)last.shape.at[1] == classes.count;
    g->classes.labels = text || scored ? classes : (struct labels){0};
    g->classes.gives_probabilities = scored && !g->reader.raw_scores;
}

static struct operand make_input(struct onnx_graph *g, struct onnx_input input, int64_t batch)
{
    struct builder *b = g->reader.b;
    for (int axis = 0; axis < input.type.shape.count; axis++) {
        const struct dim_option *option = input.options[axis];
        if (input.type.shape.at[axis] == FM_BATCH)
            input.type.shape.at[axis] =
                option ? tensor_symbol(b, option->name, option->least, option->most) : batch;
    }
    tensor_place(b, arena_format(g->reader.source->arena, "input '%s'", input.name));
    struct value *x = tensor_input(b, input.name, input.type);
    if (!input.is_text)
        return (struct operand){.tensor = x};
    return onnx_text_input(&g->reader, x, g->columns.at + input.first_column,
                           input.type.shape.count == 2 ? (size_t)input.type.shape.at[1] : 1);
}

static bool build(struct builder *b, int64_t batch, void *context)
{
    struct onnx_graph *g = context;
    const Onnx__GraphProto *graph = g->reader.model->graph;
    struct scope scope = {0};
    g->reader.b = b;
    g->reader.n_nodes = 0;
    for (size_t i = 0; i < g->n_inputs; i++)
        onnx_bind(&g->reader, &scope, g->inputs[i].name, make_input(g, g->inputs[i], batch));
    tensor_place(b, NULL);
    const struct operand *outputs = onnx_lower_graph(&g->reader, &scope, graph);
    onnx_check_columns(&g->reader, &g->columns, &scope);
    if (!graph->n_output)
        tensor_fail(b, "the graph has no outputs");
    for (size_t i = 0; i < graph->n_output && tensor_ok(b); i++) {
        if (outputs[i].is_sequence)
            tensor_fail(b, "output '%s' is a sequence, and only tensors are supported",
                        graph->output[i]->name);
        else if (onnx_is_from_rows(outputs[i].labels))
            tensor_fail(b, "output '%s' is an input's text, which is not supported",
                        graph->output[i]->name);
        else
            tensor_output(b, graph->output[i]->name, outputs[i].tensor);
    }
    if (tensor_ok(b))
        settle_classes(g, outputs, graph->n_output);
    return tensor_ok(b);
}

bool read_onnx(const struct source *source, struct tensor_model *model)
{
    const Onnx__ModelProto *proto = onnx_decode(source);
    if (!proto)
        return false;
    struct onnx_graph *g = arena_array(source->arena, 1, sizeof *g);
    const char *library = arena_format(source->arena, "ONNX from %s %s", proto->producer_name,
                                       proto->producer_version);
    if (!g || !library)
        return fail_memory(source->error);
    g->reader = (struct onnx_reader){.source = source, .model = proto};
    if (!read_inputs(g, proto->graph) || !check_dims(g) ||
        !onnx_find_columns(&g->reader, g->inputs, g->n_inputs, &g->columns))
        return false;
    g->rows.columns = g->columns.at;
    for (size_t i = 0; g->columns.at && i < g->columns.count; i++)
        g->rows.row_traits |= g->columns.at[i].domain ? FM_TRAIT_CHECKS_ROWS : 0;
    *model = (struct tensor_model){.build = build,
                                   .context = g,
                                   .batch_name = g->batch_name,
                                   .classes = &g->classes,
                                   .rows = &g->rows,
                                   .leaves_domains_to_predict = true,
                                   .library = *proto->producer_name ? library : "ONNX"};
    return true;
}
