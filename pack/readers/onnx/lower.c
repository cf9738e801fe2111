/* Walks graphs and functions node by node, and hands each node to its op's lowering. */
#include "pack/readers/onnx/lower.h"

#include <inttypes.h>
#include <string.h>

#include "pack/readers/onnx/compose.h"
#include "pack/readers/onnx/order.h"
#include "pack/readers/onnx/origin.h"
#include "pack/readers/onnx/scaled.h"
#include "pack/readers/onnx/text.h"
#include "pack/readers/onnx_file/newer.h"

enum { SPARE_OPERANDS = 12 }; /* more than any op has optional inputs or outputs */

void onnx_bind(struct onnx_reader *reader, struct scope *scope, const char *name,
               struct operand operand)
{
    struct arena *arena = reader->source->arena;
    const struct operand *copy = arena_copy(arena, &operand, 1, sizeof operand);
    if (!copy || !onnx_table_put(&scope->names, arena, name, strlen(name), copy))
        tensor_fail(reader->b, "out of memory");
}

const struct operand *onnx_find_name(const struct scope *scope, const char *name)
{
    const struct operand *found = NULL;
    for (; scope && !found; scope = scope->outer)
        found = onnx_table_get(&scope->names, name, strlen(name));
    return found;
}

static struct operand look_up(struct onnx_reader *reader, const struct scope *scope,
                              const char *name)
{
    const struct operand *found = onnx_find_name(scope, name);
    if (found)
        return *found;
    tensor_fail(reader->b, "'%s' is not an input, an initializer or the output of an earlier node",
                name);
    return (struct operand){0};
}

bool onnx_has_word(const char *words, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = words; length && (at = strstr(at, word)); at++)
        if ((at == words || at[-1] == ' ') && (!at[length] || at[length] == ' '))
            return true;
    return false;
}

static void check_call(struct call *c, const struct onnx_op *op)
{
    const Onnx__NodeProto *node = c->node;
    int newest = onnx_find_domain(node)->newest_opset;
    if (c->opset < 1)
        refuse(c, "the model imports no opset for its domain");
    if (c->opset > newest)
        refuse(c, "opset %" PRId64 " is not supported: export with opset %d or older", c->opset,
               newest);
    if (node->n_input > (size_t)op->max_inputs)
        refuse(c, "it has %zu inputs, and takes at most %d", node->n_input, op->max_inputs);
    bool all_needed = op->max_inputs == ONNX_ANY && !(op->flags & ANY_OPERANDS);
    for (size_t i = 0; i < node->n_input || i < (size_t)op->min_inputs; i++) {
        const struct operand *operand = &c->operands[i];
        if (!operand->tensor && !operand->is_sequence && (all_needed || i < (size_t)op->min_inputs))
            refuse(c, "input %zu is missing", i);
        if (op->flags & ANY_OPERANDS)
            continue;
        if (operand->is_sequence || (operand->labels && (i || !(op->flags & MOVES_LABELS))))
            refuse(c, "'%s' is %s, which is not supported here", node->input[i],
                   operand->is_sequence ? "a sequence" : "text");
    }
    for (size_t i = 0; i < node->n_attribute; i++)
        if (!onnx_has_word(op->attributes, node->attribute[i]->name) &&
            strcmp(node->attribute[i]->name, "consumed_inputs") != 0) /* a hint of opset 1 */
            refuse(c, "attribute '%s' is not supported", node->attribute[i]->name);
}

static bool is_half(const struct value *x)
{
    return x && dtype_is_half(x->type.dtype);
}

static bool is_elementwise(const struct onnx_op *op)
{
    const struct onnx_op *row = onnx_elementwise_ops;
    while (row->name && row != op)
        row++;
    return row->name;
}

static void lower_op(struct call *c, const struct onnx_op *op)
{
    const struct labels *labels = onnx_prepare_text(c);
    check_call(c, op);
    onnx_check_sizes(c, is_elementwise(op));
    for (size_t i = 0; i < c->node->n_input; i++) {
        struct value *x = c->operands[i].tensor;
        c->in[i] = op->flags & IN_FLOAT32 && is_half(x) ? tensor_convert(c->b, x, FM_F32) : x;
    }
    if (!tensor_ok(c->b))
        return;
    c->variant = op->variant;
    onnx_lower_keeping_scale(c, op);
    bool narrow = op->flags & IN_FLOAT32 && is_half(c->operands[0].tensor);
    for (size_t i = 0; i < c->node->n_output; i++) {
        struct value *y = c->out[i];
        if (y)
            c->results[i].tensor = narrow && y->type.dtype == FM_F32
                                       ? convert_like(c->b, y, c->operands[0].tensor)
                                       : y;
        if (labels || op->flags & MOVES_LABELS)
            c->results[i].labels = labels ? labels : c->operands[0].labels;
    }
}

static void lower_nodes(struct onnx_reader *reader, struct scope *scope, size_t count,
                        Onnx__NodeProto *const *nodes);

static void inline_function(struct call *c, const Onnx__FunctionProto *function)
{
    struct scope scope = {
        .function = function, .caller = c->node, .place = c->place, .depth = c->scope->depth + 1};
    if (c->node->n_input > function->n_input || c->node->n_output > function->n_output)
        refuse(c, "it has more inputs or outputs than its function");
    for (size_t i = 0; i < function->n_input; i++)
        onnx_bind(c->reader, &scope, function->input[i],
                  i < c->node->n_input ? c->operands[i] : (struct operand){0});
    lower_nodes(c->reader, &scope, function->n_node, function->node);
    tensor_place(c->b, c->place);
    for (size_t i = 0; i < c->node->n_output && tensor_ok(c->b); i++)
        c->results[i] = look_up(c->reader, &scope, function->output[i]);
}

static const Onnx__AttributeProto *passed_attribute(struct call *c, const char *name)
{
    const Onnx__FunctionProto *function = c->scope->function;
    const Onnx__AttributeProto *given = onnx_attribute(c->scope->caller, name);
    if (given)
        return given;
    const Onnx__NodeProto *defaults = onnx_recall(c->reader, function);
    if (!defaults && !(defaults = onnx_function_defaults(c->reader->source, function))) {
        onnx_adopt_error(c->reader);
        return NULL;
    }
    onnx_remember(c->reader, function, defaults);
    return onnx_attribute(defaults, name);
}

/* In a function, an attribute may stand for one of the caller's, or for its default. */
static void resolve_attributes(struct call *c)
{
    size_t count = c->node->n_attribute;
    Onnx__NodeProto *node = onnx_allocate(c->reader, 1, sizeof *node);
    Onnx__AttributeProto **list = onnx_allocate(c->reader, count, sizeof *list);
    Onnx__AttributeProto *copies = onnx_allocate(c->reader, count, sizeof *copies);
    if (!tensor_ok(c->b))
        return;
    *node = *c->node;
    node->attribute = list;
    node->n_attribute = 0;
    for (size_t i = 0; i < count; i++) {
        const Onnx__AttributeProto *own = c->node->attribute[i];
        const Onnx__AttributeProto *meant =
            *own->ref_attr_name ? passed_attribute(c, own->ref_attr_name) : own;
        if (meant) {
            copies[i] = *meant;
            copies[i].name = own->name;
            list[node->n_attribute++] = &copies[i];
        }
    }
    c->node = node;
}

static int64_t opset_of(const struct call *c)
{
    const Onnx__FunctionProto *function = c->scope->function;
    for (size_t i = 0; function && i < function->n_opset_import; i++)
        if (onnx_same_domain(function->opset_import[i]->domain, c->node->domain))
            return function->opset_import[i]->version;
    return onnx_opset(c->reader->model, c->node->domain);
}

static void lower_node(struct call *c, struct scope *scope)
{
    const Onnx__NodeProto *node = c->node;
    size_t n_in = node->n_input + SPARE_OPERANDS, n_out = node->n_output + SPARE_OPERANDS;
    c->in = onnx_allocate(c->reader, n_in, sizeof *c->in);
    c->out = onnx_allocate(c->reader, n_out, sizeof *c->out);
    c->operands = onnx_allocate(c->reader, n_in, sizeof *c->operands);
    c->results = onnx_allocate(c->reader, n_out, sizeof *c->results);
    c->opset = opset_of(c);
    const struct onnx_op *op = onnx_find_op(node);
    /* A model's own function goes before our reading of a vendor's op. */
    bool is_standard = op && strcmp(node->domain, "com.microsoft") != 0;
    const Onnx__FunctionProto *function = is_standard ? NULL : onnx_find_function(c->reader, node);
    if (!op && !function)
        onnx_refuse_op(c);
    for (size_t i = 0; i < node->n_input && tensor_ok(c->b); i++)
        if (*node->input[i])
            c->operands[i] = look_up(c->reader, scope, node->input[i]);
    if (scope->function)
        resolve_attributes(c);
    if (!tensor_ok(c->b))
        return;
    if (function)
        inline_function(c, function);
    else if (op)
        lower_op(c, op);
    for (size_t i = 0; i < node->n_output; i++) {
        if (!wants_output(c, i))
            continue;
        if (!c->results[i].tensor && !c->results[i].is_sequence)
            refuse(c, "output %zu, '%s', is not supported", i, node->output[i]);
        onnx_bind(c->reader, scope, node->output[i], c->results[i]);
    }
}

static void lower_nodes(struct onnx_reader *reader, struct scope *scope, size_t count,
                        Onnx__NodeProto *const *nodes)
{
    if (scope->depth > ONNX_MAX_GRAPH_DEPTH)
        tensor_fail(reader->b, "subgraphs and functions nest deeper than the limit of %d",
                    ONNX_MAX_GRAPH_DEPTH);
    const size_t *order = onnx_node_order(reader, scope, count, nodes);
    for (size_t done = 0; done < count && tensor_ok(reader->b); done++) {
        size_t i = order[done];
        struct call call = {.reader = reader, .b = reader->b, .scope = scope, .node = nodes[i]};
        call.place = onnx_node_place(reader->source->arena, nodes[i], i, scope->place);
        tensor_place(reader->b, call.place);
        if (++reader->n_nodes > ONNX_MAX_NODES)
            refuse(&call, "the model has more nodes than the limit of %d", ONNX_MAX_NODES);
        lower_node(&call, scope);
    }
}

struct operand *onnx_lower_graph(struct onnx_reader *reader, struct scope *scope,
                                 const Onnx__GraphProto *graph)
{
    for (size_t i = 0; i < graph->n_initializer && tensor_ok(reader->b); i++)
        onnx_bind(reader, scope, graph->initializer[i]->name,
                  onnx_constant(reader, graph->initializer[i]));
    for (size_t i = 0; i < graph->n_sparse_initializer; i++) {
        struct operand sparse = onnx_sparse_constant(reader, graph->sparse_initializer[i]);
        if (tensor_ok(reader->b))
            onnx_bind(reader, scope, graph->sparse_initializer[i]->values->name, sparse);
    }
    lower_nodes(reader, scope, graph->n_node, graph->node);
    tensor_place(reader->b, scope->place);
    struct operand *outputs = onnx_allocate(reader, graph->n_output, sizeof *outputs);
    for (size_t i = 0; i < graph->n_output && tensor_ok(reader->b); i++) {
        outputs[i] = look_up(reader, scope, graph->output[i]->name);
        if (!outputs[i].tensor && !outputs[i].is_sequence)
            tensor_fail(reader->b, "output '%s' is an omitted input", graph->output[i]->name);
    }
    return tensor_ok(reader->b) ? outputs : NULL;
}

struct operand *onnx_lower_subgraph(struct call *c, const char *name, size_t n_inputs,
                                    const struct operand *inputs, size_t n_outputs)
{
    const Onnx__AttributeProto *attribute = onnx_attribute(c->node, name);
    const Onnx__GraphProto *graph = attribute ? attribute->g : NULL;
    if (!graph || graph->n_input != n_inputs || graph->n_output != n_outputs) {
        refuse(c, "%s must be a graph with %zu inputs and %zu outputs", name, n_inputs, n_outputs);
        return NULL;
    }
    struct scope scope = {.outer = c->scope,
                          .function = c->scope->function,
                          .caller = c->scope->caller,
                          .place = c->place,
                          .depth = c->scope->depth + 1};
    for (size_t i = 0; i < n_inputs && tensor_ok(c->b); i++)
        onnx_bind(c->reader, &scope, graph->input[i]->name, inputs[i]);
    return onnx_lower_graph(c->reader, &scope, graph);
}
