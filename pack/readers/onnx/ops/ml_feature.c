/* ai.onnx.ml: the ops that prepare features, and ZipMap. */
#include <math.h>
#include <string.h>

#include "pack/readers/onnx/compose.h"
#include "pack/readers/onnx/text.h"

enum { MOST_DENSE_KEYS = 1 << 16 };

static struct value *required_vector(struct call *c, const char *name, const char *other_name)
{
    struct value *vector = vector_attribute(c, name);
    vector = vector || !other_name ? vector : vector_attribute(c, other_name);
    return vector ? vector : tensor_fail(c->b, "attribute '%s' is missing", name);
}

/* Doubles keep their precision until the result is rounded. */
static struct value *as_real(struct builder *b, struct value *x)
{
    return x->type.dtype == FM_F64 ? x : tensor_convert(b, x, FM_F32);
}

static void scaler(struct call *c)
{
    struct builder *b = c->b;
    struct value *x = as_real(b, c->in[0]), *offset = vector_attribute(c, "offset"),
                 *scale = vector_attribute(c, "scale");
    x = offset ? subtract(b, x, convert_like(b, offset, x)) : x;
    c->out[0] = tensor_convert(b, scale ? multiply(b, x, convert_like(b, scale, x)) : x, FM_F32);
}

static struct value *same_or_both_nan(struct builder *b, struct value *x, struct value *y)
{
    return either(b, equal(b, x, y), both(b, unequal(b, x, x), unequal(b, y, y)));
}

static void imputer(struct call *c)
{
    struct builder *b = c->b;
    struct value *x = c->in[0],
                 *imputed = required_vector(c, "imputed_value_floats", "imputed_value_int64s");
    struct value *replaced =
        fm_dtype_is_float(x->type.dtype)
            ? scalar_attribute(c, "replaced_value_float", 0, x)
            : tensor_int(b, x->type.dtype, onnx_int(c->node, "replaced_value_int64", 0));
    c->out[0] = tensor_select(b, same_or_both_nan(b, x, replaced), convert_like(b, imputed, x), x);
}

static void normalizer(struct call *c)
{
    enum { MAX, L1, L2 };
    struct builder *b = c->b;
    struct value *x = tensor_convert(b, c->in[0], FM_F32);
    int norm = CHOICE(c, "norm", "MAX", "L1", "L2");
    struct value *size = norm == MAX  ? x
                         : norm == L1 ? tensor_unary(b, OP_ABS, x)
                                      : multiply(b, x, x);
    size = reduce_keeping(b, norm == MAX ? OP_MAX : OP_ADD, size,
                          DIMS(checked_axis(c, -1, rank_of(x))));
    size = norm == L2 ? tensor_unary(b, OP_SQRT, size) : size;
    c->out[0] = tensor_select(b, equal(b, size, like(b, x, 0)), x, divide(b, x, size));
}

static void binarizer(struct call *c)
{
    struct value *x = as_real(c->b, c->in[0]);
    c->out[0] = convert_like(c->b, less(c->b, scalar_attribute(c, "threshold", 0, x), x), c->in[0]);
}

static void array_feature_extractor(struct call *c)
{
    struct value *x = c->in[0],
                 *indices = tensor_reshape(c->b, c->in[1], DIMS(type_elements(c->in[1]->type)));
    struct value *y = take(c->b, x, indices, checked_axis(c, -1, rank_of(x)));
    c->out[0] = rank_of(x) == 1 ? with_axis(c->b, y, 0) : y;
    /* This is how converters turn the best score's position into a label. */
    bool may_be_classes =
        rank_of(x) == 1 && dtype_is_signed(x->type.dtype) && !c->operands[0].labels;
    const int64_t *classes = may_be_classes ? tensor_ints(c->b, x) : NULL;
    if (classes)
        onnx_note_classes(c, (struct ints){(size_t)size_of(x, 0), classes});
}

static void feature_vectorizer(struct call *c)
{
    struct builder *b = c->b;
    const Onnx__AttributeProto *widths = onnx_attribute(c->node, "inputdimensions");
    if (!widths || widths->n_ints != c->node->n_input) {
        refuse(c, "inputdimensions must have a number for each input");
        return;
    }
    for (size_t i = 0; i < c->node->n_input; i++) {
        struct value *x = as_matrix(b, tensor_convert(b, c->in[i], FM_F32), rank_of(c->in[i]) > 1);
        if (widths->ints[i] < 0)
            refuse(c, "inputdimensions has a negative number");
        else
            c->in[i] = padded_axis(b, x, like(b, x, 0), 1, 0, widths->ints[i] - size_of(x, 1));
    }
    c->out[0] = tensor_concat(b, c->node->n_input, c->in, 1);
}

/* A value of no category gives zeros, whatever `zeros` says: a call cannot fail. Text has
 * become positions among the categories. */
static void one_hot_encoder(struct call *c)
{
    struct builder *b = c->b;
    struct value *x = with_axis(b, tensor_convert(b, c->in[0], FM_I64), rank_of(c->in[0]));
    int64_t n_texts = (int64_t)onnx_text_keys(c->node).count;
    struct value *categories =
        n_texts ? positions(b, n_texts) : required_vector(c, "cats_int64s", NULL);
    c->out[0] = tensor_convert(b, equal(b, x, categories), FM_F32);
}

/* For integer keys in a short range, a table with a margin at each end; otherwise NULL. */
static struct value *find_in_table(struct call *c, struct value *x, struct value *keys)
{
    struct builder *b = c->b;
    const int64_t *known = fm_dtype_is_float(keys->type.dtype) ? NULL : tensor_ints(b, keys);
    int64_t count = size_of(keys, 0), low = INT32_MAX, high = INT32_MIN;
    for (int64_t i = 0; known && i < count; i++) {
        low = known[i] < low ? known[i] : low;
        high = known[i] > high ? known[i] : high;
    }
    if (low > high || low < INT32_MIN || high > INT32_MAX || high - low > MOST_DENSE_KEYS)
        return NULL;
    int32_t *table = onnx_allocate(c->reader, (size_t)(high - low + 3), sizeof *table);
    for (int64_t i = 0; table && i < high - low + 3; i++)
        table[i] = (int32_t)count;
    for (int64_t i = count - 1; table && i >= 0; i--)
        table[known[i] - low + 1] = (int32_t)i;
    /* What wraps round lands far outside, where take clamps it to a margin. */
    struct value *slot = subtract(b, tensor_convert(b, x, FM_I64), tensor_int(b, FM_I64, low - 1));
    return take(b, tensor_constant(b, (struct type){FM_I32, DIMS(high - low + 3)}, table), slot, 0);
}

/* The position of each element among the keys, or their number if it is not there. */
static struct value *find_keys(struct call *c, struct value *x, struct value *keys)
{
    struct builder *b = c->b;
    struct value *found = find_in_table(c, x, keys);
    if (found)
        return found;
    struct value *matches =
        same_or_both_nan(b, with_axis(b, x, rank_of(x)), convert_like(b, keys, x));
    found = tensor_select(b, matches, positions(b, size_of(keys, 0)),
                          tensor_int(b, FM_I64, size_of(keys, 0)));
    return tensor_reduce_with(b, OP_MIN, found, DIMS(rank_of(x)));
}

static struct value *either_vector(struct call *c, const char *tensor, const char *ints,
                                   const char *floats)
{
    struct value *vector = vector_attribute(c, tensor);
    return vector ? vector : required_vector(c, ints, floats);
}

/* These two give an encoder's values, and then its default. */
static struct value *numbers_to_give(struct call *c)
{
    struct builder *b = c->b;
    struct value *values = either_vector(c, "values_tensor", "values_int64s", "values_floats");
    struct value *absent = vector_attribute(c, "default_tensor");
    if (!absent)
        absent = fm_dtype_is_float(values->type.dtype)
                     ? scalar_attribute(c, "default_float", -0.0f, values)
                     : tensor_int(b, values->type.dtype, onnx_int(c->node, "default_int64", -1));
    return joined(b, values, tensor_reshape(b, absent, DIMS(1)), 0);
}

static struct operand texts_to_give(struct call *c, struct onnx_keys values)
{
    static uint8_t unused[] = "_Unused"; /* ONNX's default */
    const Onnx__AttributeProto *absent = onnx_attribute(c->node, "default_string");
    struct onnx_keys in_tensor = onnx_attribute_texts(c->node, "default_tensor");
    ProtobufCBinaryData *all = onnx_allocate(c->reader, values.count + 1, sizeof *all);
    if (!all)
        return (struct operand){.tensor = c->in[0]};
    memcpy(all, values.at, values.count * sizeof *all);
    all[values.count] = in_tensor.count ? *in_tensor.at
                        : absent        ? absent->s
                                        : (ProtobufCBinaryData){sizeof unused - 1, unused};
    return onnx_strings(c->reader, values.count + 1, all);
}

/* Text has become positions among the keys. */
static void label_encoder(struct call *c)
{
    struct onnx_keys texts = onnx_attribute_texts(c->node, "values_strings");
    texts = texts.count ? texts : onnx_attribute_texts(c->node, "values_tensor");
    struct operand values =
        texts.count ? texts_to_give(c, texts) : (struct operand){.tensor = numbers_to_give(c)};
    struct value *found = c->in[0];
    int64_t n_keys = (int64_t)onnx_text_keys(c->node).count;
    if (n_keys == 0) {
        struct value *keys = either_vector(c, "keys_tensor", "keys_int64s", "keys_floats");
        if (keys->type.dtype != found->type.dtype)
            refuse(c, "keys of %s do not fit the input", type_text(keys->type).text);
        n_keys = size_of(keys, 0);
        found = find_keys(c, found, keys);
    }
    if (n_keys + 1 != size_of(values.tensor, 0))
        refuse(c, "its keys do not fit the values");
    c->out[0] = take(c->b, values.tensor, found, 0);
    c->results[0].labels = values.labels;
}

/* The maps stay a matrix, with a column for each class. */
static void zip_map(struct call *c)
{
    c->out[0] = c->in[0];
    onnx_classes(c, "classlabels_int64s");
}

const struct onnx_op onnx_ml_feature_ops[] = {
    {"ArrayFeatureExtractor", array_feature_extractor, 2, 2, "", MOVES_LABELS, 0},
    {"Binarizer", binarizer, 1, 1, "threshold", 0, 0},
    {"FeatureVectorizer", feature_vectorizer, 1, ONNX_ANY, "inputdimensions", 0, 0},
    {"Imputer", imputer, 1, 1,
     "imputed_value_floats imputed_value_int64s replaced_value_float replaced_value_int64", 0, 0},
    {"LabelEncoder", label_encoder, 1, 1,
     "default_float default_int64 default_string default_tensor keys_floats keys_int64s "
     "keys_strings keys_tensor values_floats values_int64s values_strings values_tensor",
     0, 0},
    {"Normalizer", normalizer, 1, 1, "norm", 0, 0},
    {"OneHotEncoder", one_hot_encoder, 1, 1, "cats_int64s cats_strings zeros", 0, 0},
    {"Scaler", scaler, 1, 1, "offset scale", 0, 0},
    {"ZipMap", zip_map, 1, 1, "classlabels_int64s classlabels_strings", 0, 0},
    {0},
};
