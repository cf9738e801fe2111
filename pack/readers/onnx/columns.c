#include "pack/readers/onnx/columns.h"

#include <math.h>
#include <string.h>

#include "pack/forest/split.h"
#include "pack/readers/onnx/compose.h"
#include "pack/readers/onnx/text.h"

#define LARGEST_EXACT (0x1p53 - 1) /* of the integers that a row holds as a double */

/* The columns whose values a tensor still holds. */
struct origin {
    size_t count;
    const int32_t *columns;
    bool is_text;
    bool is_in_order; /* the tensor is [rows, count]; otherwise any element may be any column's */
};

struct findings {
    struct onnx_table codes; /* of its labels so far */
    const char **texts;
    size_t capacity;
    bool refuses_unseen, refuses_gaps;
    const Onnx__AttributeProto *numbers; /* if not NULL, the only ones that it may hold */
};

struct tracer {
    const struct source *source;
    struct onnx_columns *columns;
    struct findings *findings;
    struct onnx_table constants, read; /* by name */
    bool has_subgraphs;
    size_t n_steps;
};

static bool put(struct tracer *t, struct onnx_table *table, const char *name, const void *value)
{
    return (value && onnx_table_put(table, t->source->arena, name, strlen(name), value)) ||
           fail_memory(t->source->error);
}

static const void *get(const struct onnx_table *table, const char *name)
{
    return onnx_table_get(table, name, strlen(name));
}

static bool spend(struct tracer *t, size_t n_steps)
{
    return (t->n_steps += n_steps) <= ONNX_MAX_TABLE ||
           fail(t->source->error, "the columns have more labels and uses than the limit of %d",
                ONNX_MAX_TABLE);
}

/* Numbers are followed only while it is certain where they are. */
static bool set_origin(struct tracer *t, const char *name, struct origin origin)
{
    return (!origin.is_text && !origin.is_in_order) ||
           put(t, &t->columns->origins, name,
               arena_copy(t->source->arena, &origin, 1, sizeof origin));
}

static const struct origin *origin_of(const struct tracer *t, const Onnx__NodeProto *node, size_t i)
{
    return i < node->n_input ? get(&t->columns->origins, node->input[i]) : NULL;
}

/* Input 1, if it is a constant vector. */
static struct onnx_doubles constant_vector(const struct tracer *t, const Onnx__NodeProto *node)
{
    const Onnx__TensorProto *tensor = node->n_input > 1 ? get(&t->constants, node->input[1]) : NULL;
    struct onnx_doubles values;
    bool found = tensor && (tensor->n_dims == 1 || strcmp(node->op_type, "Gather") != 0) &&
                 onnx_tensor_doubles(t->source, tensor, &values);
    return found ? values : (struct onnx_doubles){0};
}

static bool is_across_columns(const Onnx__NodeProto *node, int64_t default_axis)
{
    int64_t axis = onnx_int(node, "axis", default_axis);
    return axis == 1 || axis == -1;
}

static bool pick(struct tracer *t, struct onnx_doubles indices, struct origin *origin)
{
    for (size_t i = 0; i < indices.count; i++)
        origin->is_in_order &= indices.items[i] >= 0 && indices.items[i] < (double)origin->count;
    if (!(origin->is_in_order &= indices.count > 0))
        return true;
    int32_t *picked = arena_array(t->source->arena, indices.count, sizeof *picked);
    if (!picked)
        return fail_memory(t->source->error);
    for (size_t i = 0; i < indices.count; i++)
        picked[i] = origin->columns[(size_t)indices.items[i]];
    origin->columns = picked;
    origin->count = indices.count;
    return spend(t, indices.count);
}

/* All the columns of the node's inputs from `first` on, one after another. */
static bool join(struct tracer *t, const Onnx__NodeProto *node, size_t first, struct origin *all)
{
    *all = (struct origin){.is_in_order = true};
    for (size_t i = first; i < node->n_input; i++) {
        const struct origin *part = origin_of(t, node, i);
        all->count += part ? part->count : 0;
        all->is_text |= part && part->is_text;
        all->is_in_order &= part && part->is_in_order;
    }
    if (!spend(t, all->count))
        return false;
    int32_t *next = arena_array(t->source->arena, all->count, sizeof *next);
    all->columns = next;
    for (size_t i = first; next && i < node->n_input; i++) {
        const struct origin *part = origin_of(t, node, i);
        if (part)
            next = mempcpy(next, part->columns, part->count * sizeof *next);
    }
    return next || fail_memory(t->source->error);
}

/* Where the values of a node's outputs come from, if it only moves them. */
static bool follow(struct tracer *t, const Onnx__NodeProto *node, struct origin *origin)
{
    const char *op = node->op_type;
    bool is_where = strcmp(op, "Where") == 0;
    if (is_where || strcmp(op, "Concat") == 0) {
        if (!join(t, node, is_where, origin))
            return false;
        const struct origin *one = origin_of(t, node, origin_of(t, node, 1) ? 1 : 2);
        origin->is_in_order =
            is_where ? one && one->is_text && one->is_in_order && one->count == origin->count
                     : origin->is_in_order && is_across_columns(node, 1);
        return true;
    }
    if (!origin_of(t, node, 0) || !onnx_has_word(ONNX_MOVING_OPS, op))
        return true;
    *origin = *origin_of(t, node, 0);
    struct onnx_doubles vector = constant_vector(t, node);
    if (strcmp(op, "ArrayFeatureExtractor") == 0 ||
        (strcmp(op, "Gather") == 0 && is_across_columns(node, 0)))
        return pick(t, vector, origin);
    fm_dtype to = onnx_dtype(onnx_int(node, "to", 0));
    if (strcmp(op, "Cast") == 0)
        origin->is_in_order &= origin->is_text || to == FM_I64 || to == FM_F32 || to == FM_F64;
    else if (strcmp(op, "Reshape") == 0)
        origin->is_in_order &= vector.count == 2 && vector.items[1] == (double)origin->count;
    else
        origin->is_in_order &= strcmp(op, "Identity") == 0;
    return true;
}

static bool add_label(struct tracer *t, size_t column, ProtobufCBinaryData key)
{
    struct findings *f = &t->findings[column];
    struct labels *labels = &t->columns->at[column].labels;
    struct arena *arena = t->source->arena;
    const char *text = arena_string(arena, key.len ? (const char *)key.data : "", key.len);
    if (text && strlen(text) != key.len)
        return fail(t->source->error, "a label holds a NUL character");
    if (text && get(&f->codes, text))
        return true;
    f->texts = (const char **)arena_grow(arena, (void *)f->texts, labels->count, &f->capacity,
                                         sizeof *f->texts);
    if (!text || !f->texts)
        return fail_memory(t->source->error);
    f->texts[labels->count++] = text;
    labels->text = f->texts;
    return put(t, &f->codes, text, text);
}

/* With zeros=0, a value of no category is an error. A gap that is cast to an integer becomes 0. */
static bool note_tests(struct tracer *t, const Onnx__NodeProto *node, const struct origin *origin)
{
    const Onnx__AttributeProto *numbers = onnx_attribute(node, "cats_int64s");
    bool is_one_hot = strcmp(node->op_type, "OneHotEncoder") == 0;
    bool is_strict = is_one_hot && onnx_int(node, "zeros", 1) == 0;
    struct onnx_keys keys = origin->is_text ? onnx_text_keys(node) : (struct onnx_keys){0};
    if (!spend(t, origin->count * (keys.count + (numbers ? numbers->n_ints : 0))))
        return false;
    for (size_t i = 0; (is_one_hot || keys.count) && i < origin->count; i++) {
        struct findings *f = &t->findings[origin->columns[i]];
        f->refuses_unseen |= is_strict;
        f->numbers = is_strict && !origin->is_text ? numbers : f->numbers;
        for (size_t k = 0; numbers && k < numbers->n_ints; k++)
            f->refuses_gaps |= numbers->ints[k] == 0;
        for (size_t k = 0; k < keys.count; k++)
            if (!add_label(t, (size_t)origin->columns[i], keys.at[k]))
                return false;
    }
    return true;
}

static bool trace_node(struct tracer *t, const Onnx__NodeProto *node)
{
    for (size_t i = 0; i < node->n_input; i++)
        if (!put(t, &t->read, node->input[i], node))
            return false;
    for (size_t i = 0; i < node->n_attribute; i++)
        t->has_subgraphs |= node->attribute[i]->g != NULL;
    if (!onnx_find_op(node))
        return true;
    const Onnx__AttributeProto *value = onnx_attribute(node, "value");
    if (strcmp(node->op_type, "Constant") == 0 && value && value->t && node->n_output == 1)
        return put(t, &t->constants, node->output[0], value->t);
    struct origin origin = {0};
    if ((origin_of(t, node, 0) && !note_tests(t, node, origin_of(t, node, 0))) ||
        !follow(t, node, &origin))
        return false;
    for (size_t i = 0; origin.count > 0 && i < node->n_output; i++)
        if (!set_origin(t, node->output[i], origin))
            return false;
    return true;
}

static size_t width_of(const struct onnx_input *input)
{
    int64_t width = input->type.shape.count == 2 ? input->type.shape.at[1] : 1;
    bool fits = input->type.shape.count == 1 || input->type.shape.count == 2;
    return fits && width > 0 && width <= ONNX_MAX_COLUMNS ? (size_t)width : 0;
}

static bool start_columns(struct tracer *t, const struct onnx_input *input, bool is_named)
{
    size_t width = width_of(input);
    int32_t *numbers = arena_array(t->source->arena, width, sizeof *numbers);
    if (!numbers)
        return fail_memory(t->source->error);
    for (size_t i = 0; i < width; i++) {
        numbers[i] = (int32_t)(input->first_column + i);
        t->columns->at[numbers[i]] = (struct column){.name = is_named ? input->name : NULL,
                                                     .categorical = input->is_text,
                                                     .has_unseen_code = input->is_text,
                                                     .labels.kind = FM_LABEL_TEXT};
        t->findings[numbers[i]].refuses_gaps = !fm_dtype_is_float(input->type.dtype);
    }
    return set_origin(
        t, input->name,
        (struct origin){width, numbers, input->is_text, input->type.shape.count == 2});
}

static size_t count_gap_labels(const struct findings *f)
{
    return (size_t)(get(&f->codes, "nan") != NULL) + (get(&f->codes, "None") != NULL);
}

/* A gap is refused where it could be either of two labels, or where the graph expects gaps to come
 * as the empty text. */
static bool limit_text(struct tracer *t, const struct findings *f, struct column *column)
{
    size_t n_gaps = count_gap_labels(f);
    bool takes_gaps = n_gaps == 1 || (n_gaps == 0 && !f->refuses_unseen && !get(&f->codes, ""));
    if (takes_gaps && !f->refuses_unseen)
        return true;
    struct range codes = {0, (double)column->labels.count - f->refuses_unseen};
    struct number_set set = {1, arena_copy(t->source->arena, &codes, 1, sizeof codes), takes_gaps};
    column->domain = arena_copy(t->source->arena, &set, 1, sizeof set);
    return (set.ranges && column->domain) || fail_memory(t->source->error);
}

/* What a cast makes this integer of. It is empty if a row cannot tell it from its neighbours. */
static struct range cut_to(int64_t integer)
{
    if (fabs((double)integer) > LARGEST_EXACT)
        return (struct range){NAN, NAN};
    struct range range = category_range(integer < 0 ? -integer : integer, true);
    return integer < 0 ? (struct range){-range.high, -range.low} : range;
}

static bool limit_numbers(struct tracer *t, const struct findings *f, struct column *column)
{
    static const struct range exact = {-LARGEST_EXACT, LARGEST_EXACT};
    struct arena *arena = t->source->arena;
    struct number_set set = {1, &exact, false};
    if (!f->numbers && !f->refuses_gaps)
        return true;
    if (f->numbers) {
        struct range *ranges = arena_array(arena, f->numbers->n_ints, sizeof *ranges);
        struct range *spare = arena_array(arena, 1, sizeof *spare);
        struct node test = {0};
        for (size_t i = 0; ranges && i < f->numbers->n_ints; i++)
            ranges[i] = cut_to(f->numbers->ints[i]);
        if (!ranges || !spare || !split_on_ranges(&test, ranges, f->numbers->n_ints, arena))
            return fail_memory(t->source->error);
        set.count = split_ranges(&test, spare, &set.ranges);
    }
    column->domain = arena_copy(arena, &set, 1, sizeof set);
    return column->domain || fail_memory(t->source->error);
}

static bool trace(struct tracer *t, const Onnx__GraphProto *graph, const struct onnx_input *inputs,
                  size_t n_inputs)
{
    bool ok = true;
    for (size_t i = 0; ok && i < graph->n_initializer; i++)
        ok = put(t, &t->constants, graph->initializer[i]->name, graph->initializer[i]);
    for (size_t i = 0; ok && i < n_inputs; i++)
        ok = start_columns(t, &inputs[i], t->columns->count == n_inputs);
    for (size_t i = 0; ok && i < graph->n_node; i++)
        ok = trace_node(t, graph->node[i]);
    for (size_t i = 0; ok && i < graph->n_output; i++)
        ok = put(t, &t->read, graph->output[i]->name, graph);
    for (size_t i = 0; ok && i < n_inputs; i++) {
        for (size_t k = 0; ok && k < width_of(&inputs[i]); k++) {
            size_t at = inputs[i].first_column + k;
            struct column *column = &t->columns->at[at];
            column->is_dropped = inputs[i].is_text
                                     ? column->labels.count == 0
                                     : !t->has_subgraphs && !get(&t->read, inputs[i].name);
            ok = column->is_dropped ||
                 (inputs[i].is_text ? limit_text : limit_numbers)(t, &t->findings[at], column);
        }
    }
    return ok;
}

bool onnx_find_columns(struct onnx_reader *reader, struct onnx_input *inputs, size_t n_inputs,
                       struct onnx_columns *columns)
{
    const struct source *source = reader->source;
    bool has_text = false, fits = true;
    for (size_t i = 0; i < n_inputs; i++) {
        inputs[i].first_column = columns->count;
        columns->count += width_of(&inputs[i]);
        has_text |= inputs[i].is_text;
        fits &= width_of(&inputs[i]) > 0 && columns->count <= ONNX_MAX_COLUMNS;
    }
    if (has_text && !fits)
        return fail(source->error,
                    "in a graph that takes text, each input must be [rows] or [rows, a fixed "
                    "number], with at most %d columns in all",
                    ONNX_MAX_COLUMNS);
    if (!has_text && (!fits || n_inputs < 2 || columns->count != n_inputs))
        return true;
    struct tracer t = {source, .columns = columns};
    columns->at = arena_array(source->arena, columns->count, sizeof *columns->at);
    t.findings = arena_array(source->arena, columns->count, sizeof *t.findings);
    return (columns->at && t.findings) ? trace(&t, reader->model->graph, inputs, n_inputs)
                                       : fail_memory(source->error);
}

static bool was_followed(const struct operand *operand, const struct origin *origin)
{
    if (!operand || !onnx_is_from_rows(operand->labels))
        return true;
    return origin &&
           (!origin->is_in_order || (rank_of(operand->tensor) == 2 &&
                                     size_of(operand->tensor, 1) == (int64_t)origin->count));
}

void onnx_check_columns(struct onnx_reader *reader, const struct onnx_columns *columns,
                        const struct scope *scope)
{
    const Onnx__GraphProto *graph = reader->model->graph;
    for (size_t i = 0; columns->at && i < graph->n_node && tensor_ok(reader->b); i++) {
        for (size_t k = 0; k < graph->node[i]->n_output; k++) {
            const char *name = graph->node[i]->output[k];
            if (!was_followed(get(&scope->names, name), get(&columns->origins, name)))
                tensor_fail(reader->b,
                            "'%s' holds an input's text, which cannot be broadcast or pass through "
                            "a subgraph or a function",
                            name);
        }
    }
}
