#include "pack/readers/lightgbm/columns.h"

#include <math.h>

#include "pack/readers/common/labels.h"
#include "pack/readers/lightgbm/placement.h"

/* An entry of feature_infos is `none`, `[min:max]`, or the categories seen, as `-1:4:0`. */
static void read_info(struct span info, struct column *column, double *labels_needed)
{
    if (span_is(info, "none"))
        return;
    column->categorical = !take_prefix(&info, "[");
    if (!column->categorical && info.start != info.end)
        info.end--;
    double lowest = column->categorical ? -1 : 0;
    for (struct span word; take_word(&info, ':', &word);) {
        double value;
        bool is_code = span_to_double(word, &value) && value >= lowest && value == floor(value);
        *labels_needed = fmax(*labels_needed, is_code ? value + 1 : INFINITY);
    }
}

static bool read_names_and_infos(const struct source *source, struct span names, struct span infos,
                                 struct columns *columns)
{
    struct span word;
    for (size_t i = 0; take_word(&names, ' ', &word); i++) {
        char *name = arena_string(source->arena, word.start, (size_t)(word.end - word.start));
        if (!name)
            return fail_memory(source->error);
        columns->items[i].name = name;
    }
    drop_made_up_names(columns->items, columns->count, "Column_");
    for (size_t i = 0; take_word(&infos, ' ', &word); i++)
        read_info(word, &columns->items[i], &columns->labels_needed[i]);
    return true;
}

/* Only this parameter reveals a categorical column that training found no use for. */
static void read_categorical_parameter(struct span list, struct columns *columns)
{
    struct span indices, word;
    int64_t index;
    take_word(&list, ']', &indices);
    while (take_word(&indices, ',', &word))
        if (span_to_integer(word, &index) && index >= 0 && (size_t)index < columns->count)
            columns->items[index].categorical = true;
}

static bool copy_label_lists(const struct source *source, json_object *lists,
                             struct signature *signature)
{
    if (!json_object_is_type(lists, json_type_array))
        return fail(source->error, "it is not a JSON list; the file may be truncated");
    size_t count = json_object_array_length(lists);
    struct labels *labels = arena_array(source->arena, count, sizeof *labels);
    if (!labels)
        return fail_memory(source->error);
    for (size_t i = 0; i < count; i++)
        if (!labels_from_json(source, json_object_array_get_idx(lists, i), &labels[i]))
            return false;
    signature->n_frame_categories = count;
    signature->frame_categories = labels;
    return true;
}

static bool read_label_lists(const struct source *source, struct span json,
                             struct signature *signature)
{
    if (span_is(json, "null")) {
        signature->row_traits |= FM_TRAIT_OWN_CODES;
        return true;
    }
    json_object *lists = json_tokener_parse(json.start);
    bool ok = copy_label_lists(source, lists, signature);
    json_object_put(lists);
    return ok;
}

/* LightGBM's classifier keeps its labels outside the model, so the Python package adds a line. */
static bool read_classes(const struct source *source, struct span json, struct signature *signature)
{
    struct labels classes = {0};
    json_object *list = json_tokener_parse(json.start);
    bool ok = labels_from_json(source, list, &classes);
    json_object_put(list);
    if (ok && classes.count == signature->classes.count)
        signature->classes = classes;
    return ok;
}

static bool read_footer(const struct source *source, struct lines *lines, struct columns *columns,
                        struct signature *signature)
{
    bool in_parameters = false;
    for (; lines->current.start; next_line(lines)) {
        struct span line = lines->current;
        if (span_is(line, "parameters:") || span_is(line, "end of parameters"))
            in_parameters = span_is(line, "parameters:");
        else if (take_prefix(&line, "[categorical_feature: "))
            read_categorical_parameter(line, columns);
        else if (take_prefix(&line, "fatmodel_classes:") && !read_classes(source, line, signature))
            return fail_in(source->error, "line %zu: fatmodel_classes: ", lines->number);
        else if (take_prefix(&line, "pandas_categorical:"))
            return read_label_lists(source, line, signature) ||
                   fail_in(source->error, "line %zu: pandas_categorical: ", lines->number);
    }
    if (in_parameters)
        return fail(source->error,
                    "the file is truncated: it stops at line %zu with no `end of parameters`, so "
                    "any category labels are lost",
                    lines->number);
    signature->row_traits |= FM_TRAIT_OWN_CODES; /* to LightGBM, no line is the same as null */
    return true;
}

bool lightgbm_read_columns(const struct source *source, const struct field *names,
                           const struct field *infos, struct lines *footer, struct forest *forest)
{
    struct columns columns = {.count = (size_t)forest->n_features};
    struct list_size size = {columns.count, "max_feature_idx", forest->n_features - 1};
    if (!check_list_size(names, size, source->error) ||
        !check_list_size(infos, size, source->error))
        return false;
    columns.items = arena_array(source->arena, columns.count, sizeof *columns.items);
    columns.labels_needed = arena_array(source->arena, columns.count, sizeof(double));
    if (!columns.items || !columns.labels_needed)
        return fail_memory(source->error);
    if (!read_names_and_infos(source, names->value, infos->value, &columns) ||
        !read_footer(source, footer, &columns, &forest->signature))
        return false;
    forest->signature.columns = columns.items;
    return forest->signature.n_frame_categories == 0 ||
           lightgbm_place_lists(source, &columns, &forest->signature);
}
