/* A graph that is only a forest: the steps before the ensemble are folded into its splits. */
#include <math.h>
#include <string.h>

#include "pack/forest/split.h"
#include "pack/readers/common/iterations.h"
#include "pack/readers/onnx_forest/onnx_forest.h"

/* A longer graph is left to the tensor reader. */
enum { MAX_GRAPH_NODES = 64 };
/* The last opset of ai.onnx.ml whose ensembles are known. */
enum { NEWEST_OPSET = 5 };
enum {
    FLOAT = ONNX__TENSOR_PROTO__DATA_TYPE__FLOAT,
    DOUBLE = ONNX__TENSOR_PROTO__DATA_TYPE__DOUBLE,
    INT32 = ONNX__TENSOR_PROTO__DATA_TYPE__INT32,
    INT64 = ONNX__TENSOR_PROTO__DATA_TYPE__INT64,
};

struct step {
    enum { STEP_NOTHING, STEP_NARROW, STEP_SCALE, STEP_IMPUTE } kind;
    bool takes_double;
    struct onnx_doubles offsets, scales, imputed; /* one for each feature, or one for all */
    double replaced;
};

struct pipeline {
    const struct source *source;
    const Onnx__GraphProto *graph;
    const Onnx__NodeProto *ensemble;
    int64_t n_features; /* 0 if the graph does not say */
    bool double_input, double_trees;
    size_t n_steps;
    struct step steps[MAX_GRAPH_NODES];
};

static bool is_op(const Onnx__NodeProto *node, const char *domain, const char *type)
{
    return onnx_same_domain(node->domain, domain) && strcmp(node->op_type, type) == 0;
}

/* Nodes are sorted, so a value comes from one before *position, which is then moved there. */
static const Onnx__NodeProto *producer(const Onnx__GraphProto *graph, const char *name,
                                       size_t *position)
{
    for (size_t i = *position; i-- > 0;) {
        for (size_t k = 0; k < graph->node[i]->n_output; k++) {
            if (strcmp(graph->node[i]->output[k], name) == 0) {
                *position = i;
                return graph->node[i];
            }
        }
    }
    return NULL;
}

static const Onnx__TensorProto *initializer(const Onnx__GraphProto *graph, const char *name)
{
    for (size_t i = 0; i < graph->n_initializer; i++)
        if (strcmp(graph->initializer[i]->name, name) == 0)
            return graph->initializer[i];
    return NULL;
}

/* Empty unless the value is a constant. */
static struct onnx_doubles constant(const struct pipeline *p, const char *name)
{
    struct onnx_doubles values;
    size_t position = p->graph->n_node;
    const Onnx__TensorProto *tensor = initializer(p->graph, name);
    const Onnx__NodeProto *node = producer(p->graph, name, &position);
    bool found = tensor ? onnx_tensor_doubles(p->source, tensor, &values)
                        : node && is_op(node, "", "Constant") &&
                              onnx_attribute_doubles(p->source, node, "value", &values);
    return found ? values : (struct onnx_doubles){0};
}

static bool is_one(const struct pipeline *p, const char *name)
{
    struct onnx_doubles values = constant(p, name);
    return values.count == 1 && values.items[0] == 1;
}

static bool keeps_shape(const struct pipeline *p, const char *shape_name)
{
    struct onnx_doubles shape = constant(p, shape_name);
    const Onnx__AttributeProto *numbers = onnx_attribute(p->ensemble, "classlabels_int64s");
    const Onnx__AttributeProto *names = onnx_attribute(p->ensemble, "classlabels_strings");
    size_t n_classes = (numbers ? numbers->n_ints : 0) + (names ? names->n_strings : 0);
    double width = n_classes ? (double)n_classes : (double)onnx_int(p->ensemble, "n_targets", 1);
    return shape.count == 2 && shape.items[0] == -1 && shape.items[1] == width;
}

/* The input whose numbers the node hands on as they are, or NULL. */
static const char *passed_input(const struct pipeline *p, const Onnx__NodeProto *node,
                                bool is_label)
{
    int64_t type = onnx_int(node, "to", 0);
    if (node->n_input == 1 &&
        (is_op(node, "", "Identity") || is_op(node, "ai.onnx.ml", "ZipMap") ||
         (is_op(node, "", "Cast") && (is_label || type == FLOAT || type == DOUBLE))))
        return node->input[0];
    if (node->n_input == 2 && is_op(node, "", "Reshape"))
        return is_label || keeps_shape(p, node->input[1]) ? node->input[0] : NULL;
    for (size_t i = 0; node->n_input == 2 && is_op(node, "", "Mul") && i < 2; i++)
        if (is_one(p, node->input[1 - i]))
            return node->input[i];
    return NULL;
}

static bool comes_from(const struct pipeline *p, const char *name, const char *origin,
                       bool is_label)
{
    size_t position = p->graph->n_node;
    while (name && strcmp(name, origin) != 0) {
        const Onnx__NodeProto *node = producer(p->graph, name, &position);
        name = node ? passed_input(p, node, is_label) : NULL;
    }
    return name != NULL;
}

/* The scores, after a classifier's label if the graph gives that too. */
static bool match_outputs(const struct pipeline *p)
{
    const Onnx__NodeProto *op = p->ensemble;
    size_t count = p->graph->n_output;
    if (op->n_output != (is_op(op, "ai.onnx.ml", "TreeEnsembleClassifier") ? 2 : 1) || count < 1 ||
        count > op->n_output)
        return false;
    return comes_from(p, p->graph->output[count - 1]->name, op->output[op->n_output - 1], false) &&
           (count == 1 || comes_from(p, p->graph->output[0]->name, op->output[0], true));
}

/* Also learns the number of features, where the input's shape leaves it open. */
static bool read_per_feature(struct pipeline *p, const Onnx__NodeProto *node, const char *name,
                             struct onnx_doubles *values)
{
    if (!onnx_attribute_doubles(p->source, node, name, values) || values->count == 0)
        return false;
    if (p->n_features == 0 && values->count > 1)
        p->n_features = (int64_t)values->count;
    return values->count == 1 || values->count == (size_t)p->n_features;
}

static bool all_finite(struct onnx_doubles values, bool may_be_zero)
{
    for (size_t i = 0; i < values.count; i++)
        if (!isfinite((float)values.items[i]) || ((float)values.items[i] == 0 && !may_be_zero))
            return false;
    return true;
}

/* p->double_trees follows the type of the rows from step to step. */
static bool match_step(struct pipeline *p, const Onnx__NodeProto *node, struct step *step)
{
    step->takes_double = p->double_trees;
    if (is_op(node, "", "Cast")) {
        int64_t type = onnx_int(node, "to", 0);
        step->kind = step->takes_double && type == FLOAT ? STEP_NARROW : STEP_NOTHING;
        p->double_trees = type == DOUBLE;
        return type == FLOAT || type == DOUBLE;
    }
    if (is_op(node, "ai.onnx.ml", "Scaler")) {
        step->kind = STEP_SCALE;
        p->double_trees = false;
        return read_per_feature(p, node, "offset", &step->offsets) &&
               read_per_feature(p, node, "scale", &step->scales) &&
               all_finite(step->offsets, true) && all_finite(step->scales, false);
    }
    if (is_op(node, "ai.onnx.ml", "Imputer")) {
        step->kind = STEP_IMPUTE;
        step->replaced = onnx_float(node, "replaced_value_float", 0);
        return read_per_feature(p, node, "imputed_value_floats", &step->imputed);
    }
    return is_op(node, "", "Identity");
}

static bool match_graph_input(struct pipeline *p, const char *name)
{
    const Onnx__TypeProto *type = NULL;
    for (size_t i = 0; i < p->graph->n_input; i++) {
        const Onnx__ValueInfoProto *input = p->graph->input[i];
        if (strcmp(input->name, name) == 0)
            type = input->type;
        else if (i >= MAX_GRAPH_NODES || !initializer(p->graph, input->name))
            return false;
    }
    if (!type || type->value_case != ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE)
        return false;
    const Onnx__TensorShapeProto *shape = type->tensor_type->shape;
    if (shape && shape->n_dim != 2)
        return false;
    const Onnx__TensorShapeProto__Dimension *width = shape ? shape->dim[1] : NULL;
    if (width && width->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE)
        p->n_features = width->dim_value > 0 ? width->dim_value : 0;
    for (size_t i = 0; width && i < p->source->n_dims; i++)
        if (width->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM &&
            strcmp(width->dim_param, p->source->dims[i].name) == 0)
            p->n_features =
                p->source->dims[i].least == p->source->dims[i].most ? p->source->dims[i].most : 0;
    /* An ensemble converts integers to float, but the other operators do not. */
    int32_t element = type->tensor_type->elem_type;
    p->double_input = p->double_trees = element == DOUBLE;
    return element == FLOAT || element == DOUBLE ||
           ((element == INT32 || element == INT64) && p->n_steps == 0);
}

static bool match_input(struct pipeline *p, size_t position)
{
    const Onnx__NodeProto *backwards[MAX_GRAPH_NODES], *node = p->ensemble;
    const char *name;
    do {
        if (node->n_input != 1)
            return false;
        name = node->input[0];
        if ((node = producer(p->graph, name, &position)))
            backwards[p->n_steps++] = node;
    } while (node);
    if (!match_graph_input(p, name))
        return false;
    for (size_t i = 0; i < p->n_steps; i++)
        if (!match_step(p, backwards[p->n_steps - 1 - i], &p->steps[i]))
            return false;
    return true;
}

static bool match_pipeline(const struct source *source, const Onnx__GraphProto *graph,
                           struct pipeline *p)
{
    *p = (struct pipeline){.source = source, .graph = graph};
    for (size_t i = 0; graph->n_node <= MAX_GRAPH_NODES && i < graph->n_node; i++) {
        if (onnx_is_ensemble(graph->node[i])) {
            p->ensemble = graph->node[i];
            return match_outputs(p) && match_input(p, i);
        }
    }
    return false;
}

bool onnx_is_forest(const struct source *source, const Onnx__ModelProto *model)
{
    struct pipeline pipeline;
    return match_pipeline(source, model->graph, &pipeline);
}

struct scaling {
    float offset, scale;
};

static double scale_float(double x, const void *context)
{
    const struct scaling *s = context;
    return ((float)x - s->offset) * s->scale;
}

static double scale_double(double x, const void *context)
{
    const struct scaling *s = context;
    return (float)((x - s->offset) * s->scale);
}

static double of_feature(struct onnx_doubles values, int32_t feature)
{
    return values.items[values.count == 1 ? 0 : feature];
}

/* Turns a split on a step's output into one on its input. */
static bool fold_step(const struct step *step, struct node *node, struct arena *arena)
{
    if (step->kind == STEP_IMPUTE) {
        double imputed = of_feature(step->imputed, node->feature);
        bool goes_left = isnan(imputed) ? node->nan_left : split_contains(node, imputed);
        if (!isnan(step->replaced))
            return split_assign(node, step->replaced, goes_left, arena);
        node->nan_left = goes_left;
        return true;
    }
    struct scaling scaling = {0, 1};
    if (step->kind == STEP_SCALE)
        scaling = (struct scaling){(float)of_feature(step->offsets, node->feature),
                                   (float)of_feature(step->scales, node->feature)};
    struct monotone_map map = {step->takes_double ? scale_double : scale_float, &scaling};
    return step->kind == STEP_NOTHING || split_through(node, map, arena);
}

static bool fold_steps(const struct pipeline *p, struct tree *tree)
{
    for (int32_t i = 0; i < tree->n_nodes; i++)
        for (size_t k = p->n_steps; tree->nodes[i].kind != NODE_LEAF && k-- > 0;)
            if (!fold_step(&p->steps[k], &tree->nodes[i], p->source->arena))
                return fail_memory(p->source->error);
    return true;
}

bool read_onnx_forest(const struct source *source, struct forest *forest)
{
    const Onnx__ModelProto *model = onnx_decode(source);
    struct pipeline p;
    if (!model || !refuse_iterations(source, "an ONNX model"))
        return false;
    if (!match_pipeline(source, model->graph, &p))
        return fail(source->error, "this ONNX graph is not a plain tree ensemble");
    if (onnx_opset(model, "ai.onnx.ml") > NEWEST_OPSET)
        return fail(source->error,
                    "ai.onnx.ml opset %lld is unknown: export with opset %d or older",
                    (long long)onnx_opset(model, "ai.onnx.ml"), NEWEST_OPSET);
    struct onnx_ensemble_use use = {p.n_features, p.double_trees, .second_class_only = true};
    if (!onnx_read_ensemble(source, p.ensemble, use, forest))
        return false;
    forest->rounds_input = !p.double_input;
    /* A graph does not say that it was boosted, but only boosting has a link or a starting score.
     */
    if (forest->aggregate == AGGREGATE_SUM && forest->raw_divisor == 1 &&
        (forest->transform != TRANSFORM_NONE || forest->bias))
        forest->margin_use = MARGIN_ADDS_TO_RAW;
    for (int32_t t = 0; t < forest->n_trees; t++)
        if (!fold_steps(&p, &forest->trees[t]))
            return false;
    if (p.n_features == 0 && source->notes)
        (void)fprintf(source->notes,
                      "%s: note: the graph does not give its input's width, so rows have the %d "
                      "columns up to the last that a split uses\n",
                      source->path, forest->n_features);
    return true;
}
