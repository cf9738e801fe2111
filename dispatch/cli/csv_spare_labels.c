#include "dispatch/cli/csv_spare_labels.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Whether a frame column's labels are the `count` that `label` gives for `list`. */
static bool same_labels(const fm_model *model, size_t frame_column, size_t count, size_t list,
                        const char *(*label)(const fm_model *, size_t, size_t))
{
    if (fm_n_frame_labels(model, frame_column) != count)
        return false;
    for (size_t code = 0; code < count; code++)
        if (strcmp(fm_frame_label(model, frame_column, code), label(model, list, code)) != 0)
            return false;
    return true;
}

static const char *find_misleading(const fm_model *model, size_t frame_column)
{
    for (size_t code = 0; code < fm_n_frame_labels(model, frame_column); code++) {
        const char *label = fm_frame_label(model, frame_column, code);
        struct cell cell = parse_cell(span_of(label));
        if (cell.kind != CELL_TEXT && cell.kind != CELL_EMPTY && cell.value != (double)code)
            return label;
    }
    return NULL;
}

bool spare_labels_find(struct spare_labels *spare, const fm_model *model)
{
    size_t n_lists = fm_n_frame_columns(model);
    *spare = (struct spare_labels){.lists = calloc(n_lists + 1, sizeof *spare->lists)};
    if (!spare->lists)
        return false;
    /* The lists that were placed are in the features' order. */
    size_t feature = 0;
    for (size_t column = 0; column < n_lists; column++) {
        while (feature < fm_n_features(model) && fm_n_labels(model, feature) == 0)
            feature++;
        if (feature < fm_n_features(model) &&
            same_labels(model, column, fm_n_labels(model, feature), feature, fm_label)) {
            feature++;
            continue;
        }
        struct spare_list *list = &spare->lists[spare->count++];
        list->frame_column = column;
        if (!frame_label_table(&list->table, model, column))
            return false;
        if (!spare->misleading)
            spare->misleading = find_misleading(model, column);
    }
    return true;
}

const struct label_table *spare_labels_holding(const struct spare_labels *spare,
                                               const fm_model *model, const char *text)
{
    const struct spare_list *found = NULL;
    for (const struct spare_list *list = spare->lists; list < spare->lists + spare->count; list++) {
        if (list->table.count == 0 || list->table.numeric ||
            isnan(code_of_text(&list->table, text)))
            continue;
        if (found && !same_labels(model, found->frame_column, list->table.count, list->frame_column,
                                  fm_frame_label))
            return NULL;
        found = list;
    }
    return found ? &found->table : NULL;
}

void spare_labels_release(struct spare_labels *spare)
{
    for (size_t i = 0; i < spare->count; i++)
        free(spare->lists[i].table.sorted);
    free(spare->lists);
}
