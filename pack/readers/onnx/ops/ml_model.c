/* ai.onnx.ml: linear models, support vector machines and tree ensembles. */
#include <inttypes.h>
#include <math.h>

#include "pack/readers/onnx/compose.h"
#include "pack/readers/onnx/lower.h"
#include "pack/readers/onnx_forest/onnx_forest.h"

static struct value *rows_input(struct call *c)
{
    struct value *x = c->in[0];
    check_rank(c, x, 1, 2);
    x = as_matrix(c->b, x, rank_of(x) - 1);
    return x->type.dtype == FM_F64 ? x : tensor_convert(c->b, x, FM_F32);
}

/* An attribute as a matrix of x's type with this many columns. */
static struct value *matrix_attribute(struct call *c, const char *name, int64_t columns,
                                      const struct value *x)
{
    struct value *list = vector_attribute(c, name);
    if (!list || !columns || size_of(list, 0) % columns)
        return tensor_fail(c->b, "%s must hold rows of %" PRId64 " numbers", name, columns);
    return convert_like(c->b, tensor_reshape(c->b, list, DIMS(size_of(list, 0) / columns, columns)),
                        x);
}

static struct value *plus_attribute(struct call *c, struct value *x, const char *name)
{
    struct value *term = vector_attribute(c, name);
    return term ? add(c->b, x, convert_like(c->b, term, x)) : x;
}

static struct value *transformed(struct call *c, struct value *scores)
{
    enum { NONE, SOFTMAX, LOGISTIC, PROBIT };
    struct builder *b = c->b;
    int kind = CHOICE(c, "post_transform", "NONE", "SOFTMAX", "LOGISTIC", "PROBIT");
    if (kind == SOFTMAX)
        scores = softmax(b, scores, 1);
    else if (kind == LOGISTIC)
        scores = tensor_unary(b, OP_LOGISTIC, scores);
    else if (kind == PROBIT)
        scores = times(b, tensor_unary(b, OP_ERFINV, plus(b, times(b, scores, 2), -1)), M_SQRT2);
    return tensor_convert(b, scores, FM_F32);
}

/* Output 0 is the label of the first largest score. */
static void choose_label(struct call *c, const char *ints_name, struct value *scores)
{
    struct builder *b = c->b;
    c->results[0] = onnx_classes(c, ints_name);
    if (size_of(c->results[0].tensor, 0) != size_of(scores, 1))
        refuse(c, "it has %" PRId64 " labels, but scores %" PRId64 " classes",
               size_of(c->results[0].tensor, 0), size_of(scores, 1));
    c->out[0] = take(b, c->results[0].tensor,
                     without_axis(b, arg_extreme(b, OP_MAX, scores, 1, false), 1), 0);
}

static struct value *linear_scores(struct call *c)
{
    struct value *x = rows_input(c);
    return plus_attribute(c, dense(c->b, x, matrix_attribute(c, "coefficients", size_of(x, 1), x)),
                          "intercepts");
}

static void linear_regressor(struct call *c)
{
    c->out[0] = transformed(c, linear_scores(c));
}

/* The scores of two classes, given the second's: a probability, or a margin around 0. */
static struct value *both_classes(struct builder *b, struct value *second, bool is_probability)
{
    return joined(b, subtract(b, like(b, second, is_probability), second), second, 1);
}

/* One row of coefficients for two classes gives the second's margin. */
static void linear_classifier(struct call *c)
{
    enum { NONE, SOFTMAX, LOGISTIC };
    int kind = CHOICE(c, "post_transform", "NONE", "SOFTMAX", "LOGISTIC", "PROBIT");
    struct value *scores = linear_scores(c), *shown = scores;
    if (size_of(scores, 1) == 1 && size_of(onnx_classes(c, "classlabels_ints").tensor, 0) == 2) {
        if (kind != NONE && kind != LOGISTIC)
            refuse(c, "with one row of coefficients, post_transform must be NONE or LOGISTIC");
        shown = both_classes(c->b, scores, kind == NONE); /* 1 - s, as in ONNX Runtime */
        scores = both_classes(c->b, scores, false);
    }
    choose_label(c, "classlabels_ints", scores);
    c->out[1] = transformed(c, shown);
    c->reader->raw_scores = kind == NONE;
}

/* [rows, support vectors] */
static struct value *kernel_values(struct call *c, struct value *x)
{
    enum { LINEAR, POLY, RBF, SIGMOID };
    struct builder *b = c->b;
    int kind = CHOICE(c, "kernel_type", "LINEAR", "POLY", "RBF", "SIGMOID");
    struct onnx_doubles given = floats_argument(c, 1, "kernel_params");
    const double *parameters = given.count >= 3 ? given.items : (const double[3]){0};
    double gamma = parameters[0], offset = parameters[1], degree = parameters[2];
    struct value *vectors = matrix_attribute(c, "support_vectors", size_of(x, 1), x);
    if (kind == RBF) {
        struct value *gap = subtract(b, with_axis(b, x, 1), vectors);
        return tensor_unary(
            b, OP_EXP,
            times(b, tensor_reduce_with(b, OP_ADD, multiply(b, gap, gap), DIMS(2)), -gamma));
    }
    struct value *product = dense(b, x, vectors),
                 *scaled = plus(b, times(b, product, gamma), offset);
    if (kind == POLY)
        return tensor_binary(b, OP_POW, scaled, like(b, x, degree));
    return kind == SIGMOID ? tensor_unary(b, OP_TANH, scaled) : product;
}

static void svm_regressor(struct call *c)
{
    struct builder *b = c->b;
    struct value *x =
        int_attribute(c, "n_supports", 0) ? kernel_values(c, rows_input(c)) : rows_input(c);
    struct value *y = plus_attribute(
        c, dense(b, x, matrix_attribute(c, "coefficients", size_of(x, 1), x)), "rho");
    if (int_attribute(c, "one_class", 0))
        y = tensor_select(b, less(b, like(b, y, 0), y), like(b, y, 1), like(b, y, -1));
    c->out[0] = transformed(c, y);
}

/* Each pair of classes has a score, and a positive one is a vote for the first. Row j of the
 * coefficients weighs each class's support vectors against the j-th of the other classes. */
static struct value *pair_scores(struct call *c, struct ints counts, struct value **votes)
{
    struct builder *b = c->b;
    size_t n = counts.count, n_pairs = 0;
    struct value *kernels = kernel_values(c, rows_input(c));
    struct value *weights = matrix_attribute(c, "coefficients", size_of(kernels, 1), kernels);
    struct value **shares = onnx_allocate(c->reader, n, sizeof *shares);
    struct value **pairs = onnx_allocate(c->reader, n * n, sizeof *pairs);
    float *gains = onnx_allocate(c->reader, n * n * n, sizeof *gains);
    int64_t start = 0;
    for (size_t i = 0; i < n && tensor_ok(b); start += counts.at[i++]) {
        if (counts.at[i] < 0 || counts.at[i] > size_of(kernels, 1))
            return *votes = tensor_fail(b, "vectors_per_class does not fit the support vectors");
        shares[i] = dense(b, tensor_slice_axis(b, kernels, 1, start, start + counts.at[i]),
                          tensor_slice_axis(b, weights, 1, start, start + counts.at[i]));
    }
    for (int64_t i = 0; i < (int64_t)n; i++)
        for (int64_t j = i + 1; j < (int64_t)n && tensor_ok(b); j++) {
            gains[n_pairs * n + (size_t)i] = 1;
            gains[n_pairs * n + (size_t)j] = -1;
            pairs[n_pairs++] = add(b, tensor_slice_axis(b, shares[i], 1, j - 1, j),
                                   tensor_slice_axis(b, shares[j], 1, i, i + 1));
        }
    struct value *scores = plus_attribute(c, tensor_concat(b, n_pairs, pairs, 1), "rho");
    struct value *won = tensor_select(b, less(b, like(b, scores, 0), scores),
                                      tensor_float(b, FM_F32, 1), tensor_float(b, FM_F32, -1));
    *votes = matmul(
        b, won,
        tensor_constant(b, (struct type){FM_F32, DIMS((int64_t)n_pairs, (int64_t)n)}, gains));
    return scores;
}

static void svm_classifier(struct call *c)
{
    enum { MAX_CLASSES = 128 };
    struct ints counts = ints_argument(c, 1, "vectors_per_class");
    if (vector_attribute(c, "prob_a"))
        refuse(c, "Platt probabilities are not supported: train with probability=False");
    if (counts.count < 2 || counts.count > MAX_CLASSES)
        refuse(c, "vectors_per_class must list 2 to %d classes", MAX_CLASSES);
    if (!tensor_ok(c->b))
        return;
    struct value *votes, *scores = pair_scores(c, counts, &votes);
    choose_label(c, "classlabels_ints", votes);
    c->reader->raw_scores = true;
    c->out[1] = transformed(c, counts.count == 2 ? joined(c->b, times(c->b, scores, -1), scores, 1)
                                                 : scores);
}

struct known_forest {
    struct type rows;
    struct forest forest;
};

static const struct forest *forest_of(struct call *c, struct type rows)
{
    const struct known_forest *known = onnx_recall(c->reader, c->node);
    if (known && known->rows.dtype == rows.dtype && known->rows.shape.at[1] == rows.shape.at[1])
        return &known->forest;
    struct known_forest *read = onnx_allocate(c->reader, 1, sizeof *read);
    struct onnx_ensemble_use use = {.n_features = rows.shape.at[1],
                                    .double_input = rows.dtype == FM_F64};
    if (!read || !onnx_read_ensemble(c->reader->source, c->node, use, &read->forest)) {
        onnx_adopt_error(c->reader);
        return NULL;
    }
    read->rows = rows;
    onnx_remember(c->reader, c->node, read);
    return &read->forest;
}

static struct value *forest_scores(struct call *c)
{
    struct value *x = rows_input(c);
    if (!size_of(x, 1))
        refuse(c, "its input has no columns");
    const struct forest *forest = tensor_ok(c->b) ? forest_of(c, x->type) : NULL;
    return forest ? tensor_forest(c->b, forest, x) : x;
}

static void tree_ensemble(struct call *c)
{
    c->out[0] = convert_like(c->b, forest_scores(c), c->in[0]);
}

static void tree_regressor(struct call *c)
{
    c->out[0] = tensor_convert(c->b, forest_scores(c), FM_F32);
}

static bool weighs_first_class(const struct call *c)
{
    const Onnx__AttributeProto *ids = onnx_attribute(c->node, "class_ids");
    for (size_t i = 0; ids && i < ids->n_ints; i++)
        if (ids->ints[i] == 0)
            return true;
    return false;
}

/* A forest for two classes may score only the second, under either class's number. */
static void tree_classifier(struct call *c)
{
    struct builder *b = c->b;
    struct value *scores = tensor_convert(b, forest_scores(c), FM_F32);
    const struct known_forest *known = onnx_recall(c->reader, c->node);
    if (!tensor_ok(b))
        return;
    bool is_probability = known->forest.signature.gives_probabilities;
    c->out[1] = scores = size_of(scores, 1) == 1 ? both_classes(b, scores, is_probability) : scores;
    if (size_of(scores, 1) == 2 && !weighs_first_class(c))
        scores = both_classes(b, tensor_slice_axis(b, scores, 1, 1, 2), is_probability);
    choose_label(c, "classlabels_int64s", scores);
    c->reader->raw_scores = !is_probability;
}

#define SVM_ATTRIBUTES "coefficients kernel_params kernel_type post_transform rho support_vectors"
#define NODE_ATTRIBUTES                                                                            \
    "nodes_falsenodeids nodes_featureids nodes_hitrates nodes_missing_value_tracks_true "          \
    "nodes_modes nodes_truenodeids post_transform"
#define KEYED_ATTRIBUTES                                                                           \
    NODE_ATTRIBUTES " base_values base_values_as_tensor nodes_hitrates_as_tensor "                 \
                    "nodes_nodeids nodes_treeids nodes_values nodes_values_as_tensor"

const struct onnx_op onnx_ml_model_ops[] = {
    {"LinearClassifier", linear_classifier, 1, 1,
     "classlabels_ints classlabels_strings coefficients intercepts multi_class post_transform", 0,
     0},
    {"LinearRegressor", linear_regressor, 1, 1, "coefficients intercepts post_transform targets", 0,
     0},
    {"SVMClassifier", svm_classifier, 1, 1,
     SVM_ATTRIBUTES " classlabels_ints classlabels_strings prob_a prob_b vectors_per_class", 0, 0},
    {"SVMRegressor", svm_regressor, 1, 1, SVM_ATTRIBUTES " n_supports one_class", 0, 0},
    {"TreeEnsemble", tree_ensemble, 1, 1,
     NODE_ATTRIBUTES " aggregate_function leaf_targetids leaf_weights membership_values n_targets "
                     "nodes_falseleafs nodes_splits nodes_trueleafs tree_roots",
     0, 0},
    {"TreeEnsembleClassifier", tree_classifier, 1, 1,
     KEYED_ATTRIBUTES " class_ids class_nodeids class_treeids class_weights "
                      "class_weights_as_tensor classlabels_int64s classlabels_strings",
     0, 0},
    {"TreeEnsembleRegressor", tree_regressor, 1, 1,
     KEYED_ATTRIBUTES " aggregate_function n_targets target_ids target_nodeids "
                      "target_treeids target_weights target_weights_as_tensor",
     0, 0},
    {0},
};
