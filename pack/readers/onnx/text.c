#include "pack/readers/onnx/text.h"

#include <string.h>

#include "pack/readers/onnx/compose.h"

struct onnx_keys onnx_attribute_texts(const Onnx__NodeProto *node, const char *name)
{
    const Onnx__AttributeProto *list = onnx_attribute(node, name);
    if (list && list->t)
        return (struct onnx_keys){list->t->n_string_data, list->t->string_data};
    return list ? (struct onnx_keys){list->n_strings, list->strings} : (struct onnx_keys){0};
}

struct onnx_keys onnx_text_keys(const Onnx__NodeProto *node)
{
    if (strcmp(node->op_type, "OneHotEncoder") == 0)
        return onnx_attribute_texts(node, "cats_strings");
    if (strcmp(node->op_type, "LabelEncoder") != 0)
        return (struct onnx_keys){0};
    struct onnx_keys keys = onnx_attribute_texts(node, "keys_tensor");
    return keys.count ? keys : onnx_attribute_texts(node, "keys_strings");
}

/* Converters, and ONNX Runtime's Python, spell a gap as Python prints it. */
size_t onnx_gap_code(const struct labels *labels)
{
    size_t code = 0;
    while (code < labels->count && strcmp(labels->text[code], "nan") != 0 &&
           strcmp(labels->text[code], "None") != 0)
        code++;
    return code;
}

bool onnx_is_from_rows(const struct labels *labels)
{
    for (size_t i = 0; labels && i < labels->count; i++)
        if (!labels->text[i])
            return true;
    return false;
}

/* A list of this many NULL labels; *texts is NULL after an error. */
static struct labels *new_labels(struct onnx_reader *reader, size_t count, const char ***texts)
{
    if (count > ONNX_MAX_TABLE)
        tensor_fail(reader->b, "its text has more labels than the limit of %d", ONNX_MAX_TABLE);
    struct labels *labels = onnx_allocate(reader, 1, sizeof *labels);
    *texts = tensor_ok(reader->b) ? onnx_allocate(reader, count, sizeof **texts) : NULL;
    if (*texts)
        *labels = (struct labels){.count = count, .text = *texts, .kind = FM_LABEL_TEXT};
    return *texts ? labels : NULL;
}

struct operand onnx_text_input(struct onnx_reader *reader, struct value *codes,
                               const struct column *columns, size_t count)
{
    enum { FIRST, UNSEEN, GAP, N_FACTS };
    struct builder *b = reader->b;
    size_t total = count, first = 0;
    for (size_t i = 0; i < count; i++)
        total += columns[i].labels.count;
    const char **texts;
    const struct labels *all = new_labels(reader, total, &texts);
    double *facts = onnx_allocate(reader, N_FACTS * count, sizeof *facts);
    if (!all || !facts)
        return (struct operand){.tensor = codes};
    for (size_t i = 0; i < count; first += columns[i++].labels.count + 1) {
        const struct labels *labels = &columns[i].labels;
        for (size_t k = 0; k < labels->count; k++)
            texts[first + k] = labels->text[k];
        facts[FIRST * count + i] = (double)first;
        facts[UNSEEN * count + i] = (double)labels->count;
        facts[GAP * count + i] = (double)onnx_gap_code(labels);
    }
    struct value *fact[N_FACTS];
    for (size_t i = 0; i < N_FACTS; i++)
        fact[i] =
            tensor_constant(b, (struct type){FM_F64, DIMS((int64_t)count)}, facts + i * count);
    struct value *is_code =
        both(b, at_most(b, like(b, codes, 0), codes), less(b, codes, fact[UNSEEN]));
    struct value *other = tensor_select(b, equal(b, codes, codes), fact[UNSEEN], fact[GAP]);
    codes = add(b, tensor_select(b, is_code, codes, other), fact[FIRST]);
    return (struct operand){.tensor = tensor_convert(b, codes, FM_I64), .labels = all};
}

/* Puts the lists of the operands from `first` on one after another. */
static const struct labels *join_lists(struct call *c, size_t first)
{
    size_t total = 0, next = 0;
    for (size_t i = first; i < c->node->n_input; i++) {
        if (!c->operands[i].labels)
            return NULL;
        total += c->operands[i].labels->count;
    }
    const char **texts;
    const struct labels *all = total ? new_labels(c->reader, total, &texts) : NULL;
    for (size_t i = first; all && i < c->node->n_input; i++) {
        struct operand *operand = &c->operands[i];
        operand->tensor = add(c->b, operand->tensor, tensor_int(c->b, FM_I64, (int64_t)next));
        for (size_t k = 0; k < operand->labels->count; k++)
            texts[next++] = operand->labels->text[k];
        operand->labels = NULL;
    }
    return all;
}

/* Of a repeated key, ONNX Runtime's LabelEncoder takes the first, and its OneHotEncoder the last.
 */
static void list_positions(struct call *c, struct onnx_keys keys, const struct labels *labels,
                           int32_t *positions)
{
    struct onnx_table table = {0};
    struct arena work = {0};
    bool first_wins = strcmp(c->node->op_type, "LabelEncoder") == 0;
    for (size_t i = 0; i < keys.count; i++) {
        const ProtobufCBinaryData *key = &keys.at[first_wins ? keys.count - 1 - i : i];
        if (!onnx_table_put(&table, &work, key->len ? (const char *)key->data : "", key->len, key))
            refuse(c, "out of memory");
    }
    for (size_t i = 0; i < labels->count; i++) {
        const char *text = labels->text[i];
        const ProtobufCBinaryData *key = text ? onnx_table_get(&table, text, strlen(text)) : NULL;
        positions[i] = (int32_t)(key ? (size_t)(key - keys.at) : keys.count);
    }
    arena_release(&work);
}

/* The list may be that of many columns, so the table is cut to the part that has keys and one
 * entry at each end, to which `take` clamps the rest. */
static struct value *find_texts(struct call *c, struct operand text, struct onnx_keys keys)
{
    struct arena work = {0};
    size_t first = 0, end = text.labels->count;
    int32_t *all = arena_array(&work, end, sizeof *all), *table = NULL;
    if (all) {
        list_positions(c, keys, text.labels, all);
        while (first + 1 < end && (size_t)all[first] == keys.count && all[first + 1] == all[first])
            first++;
        while (first + 1 < end && (size_t)all[end - 1] == keys.count &&
               all[end - 2] == all[end - 1])
            end--;
        table = arena_copy(c->reader->source->arena, all + first, end - first, sizeof *all);
    }
    arena_release(&work);
    if (!table)
        return tensor_fail(c->b, "out of memory");
    struct type type = {FM_I32, DIMS((int64_t)(end - first))};
    return take(c->b, tensor_constant(c->b, type, table),
                subtract(c->b, text.tensor, tensor_int(c->b, FM_I64, (int64_t)first)), 0);
}

const struct labels *onnx_prepare_text(struct call *c)
{
    const char *op = c->node->op_type;
    struct operand *operand = &c->operands[0];
    const struct labels *labels = operand->labels;
    if (strcmp(op, "Concat") == 0 || strcmp(op, "Where") == 0)
        return join_lists(c, strcmp(op, "Where") == 0);
    struct onnx_keys keys = onnx_text_keys(c->node);
    if (keys.count && !labels)
        refuse(c, "its keys are text, but its input is not");
    else if (keys.count && c->scope->depth > 0 && onnx_is_from_rows(labels))
        refuse(c, "an input's text is not supported in a subgraph or a function");
    else if (keys.count)
        *operand = (struct operand){.tensor = find_texts(c, *operand, keys)};
    if (!labels || !onnx_has_word("Shape Slice Split Transpose", op))
        return NULL;
    operand->labels = NULL;
    return strcmp(op, "Shape") == 0 ? NULL : labels;
}
