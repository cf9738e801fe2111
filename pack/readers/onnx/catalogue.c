/* What a node's name stands for: one of our ops, one of the model's functions, or nothing. */
#include <string.h>

#include "pack/readers/common/unsupported.h"
#include "pack/readers/onnx/lower.h"
#include "pack/readers/onnx_file/newer.h"

static const struct onnx_op *const standard_tables[] = {
    onnx_elementwise_ops,
    onnx_shape_ops,
    onnx_generator_ops,
    onnx_slicing_ops,
    onnx_indexing_ops,
    onnx_product_ops,
    onnx_reduction_ops,
    onnx_normalization_ops,
    onnx_window_ops,
    onnx_resize_ops,
    onnx_sampling_ops,
    onnx_quantization_ops,
    onnx_attention_ops,
    onnx_recurrent_ops,
    onnx_control_ops,
    onnx_sequence_ops,
    onnx_loss_ops,
    onnx_signal_ops,
    NULL,
};
static const struct onnx_op *const ml_tables[] = {onnx_ml_feature_ops, onnx_ml_model_ops, NULL};
static const struct onnx_op *const microsoft_tables[] = {onnx_fused_ops, onnx_fused_attention_ops,
                                                         onnx_fused_quantization_ops, NULL};

const struct onnx_domain *onnx_find_domain(const Onnx__NodeProto *node)
{
    static const struct onnx_domain domains[] = {{"", 29, standard_tables},
                                                 {"ai.onnx.ml", 5, ml_tables},
                                                 {"com.microsoft", 1, microsoft_tables}};
    for (size_t i = 0; i < sizeof domains / sizeof *domains; i++)
        if (onnx_same_domain(node->domain, domains[i].name))
            return &domains[i];
    return NULL;
}

const struct onnx_op *onnx_find_op(const Onnx__NodeProto *node)
{
    const struct onnx_domain *domain = onnx_find_domain(node);
    for (size_t i = 0; domain && domain->tables[i]; i++)
        for (const struct onnx_op *op = domain->tables[i]; op->name; op++)
            if (strcmp(op->name, node->op_type) == 0)
                return op;
    return NULL;
}

const Onnx__FunctionProto *onnx_find_function(struct onnx_reader *reader,
                                              const Onnx__NodeProto *node)
{
    const Onnx__FunctionProto *found = NULL;
    struct bytes wanted = onnx_node_overload(node);
    for (size_t i = 0; i < reader->model->n_functions; i++) {
        const Onnx__FunctionProto *function = reader->model->functions[i];
        if (strcmp(function->name, node->op_type) != 0 ||
            !onnx_same_domain(function->domain, node->domain))
            continue;
        struct bytes overload = onnx_function_overload(function);
        if (overload.size != wanted.size || memcmp(overload.data, wanted.data, wanted.size) != 0)
            continue;
        if (found)
            tensor_fail(reader->b, "the model defines this function twice");
        found = function;
    }
    return found;
}

struct survey {
    struct onnx_reader *reader;
    struct onnx_table entered; /* functions, by their bytes */
    struct unsupported missing;
};

static void note_missing(struct survey *survey, const Onnx__NodeProto *node)
{
    unsupported_add(&survey->missing, "%.60s%s%.50s", node->domain, *node->domain ? "." : "",
                    node->op_type);
}

static bool enters(struct survey *survey, const Onnx__FunctionProto *function)
{
    return !onnx_table_get(&survey->entered, function, sizeof *function) &&
           onnx_table_put(&survey->entered, survey->reader->source->arena, function,
                          sizeof *function, function);
}

static void survey_nodes(struct survey *survey, size_t count, Onnx__NodeProto *const *nodes,
                         int depth)
{
    for (size_t i = 0; i < count && depth <= ONNX_MAX_GRAPH_DEPTH; i++) {
        const Onnx__NodeProto *node = nodes[i];
        for (size_t k = 0; k < node->n_attribute; k++) {
            const Onnx__GraphProto *graph = node->attribute[k]->g;
            if (graph)
                survey_nodes(survey, graph->n_node, graph->node, depth + 1);
        }
        if (onnx_find_op(node))
            continue;
        const Onnx__FunctionProto *function = onnx_find_function(survey->reader, node);
        if (!function)
            note_missing(survey, node);
        else if (enters(survey, function))
            survey_nodes(survey, function->n_node, function->node, depth + 1);
    }
}

void onnx_refuse_op(struct call *c)
{
    if (!tensor_ok(c->b))
        return;
    const Onnx__GraphProto *graph = c->reader->model->graph;
    struct survey survey = {.reader = c->reader};
    refuse(c, "this op%s%s is not supported", *c->node->domain ? " of " : "", c->node->domain);
    note_missing(&survey, c->node);
    survey_nodes(&survey, graph->n_node, graph->node, 0);
    unsupported_report(&survey.missing, c->reader->source->error);
}
