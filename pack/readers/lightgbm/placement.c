#include "pack/readers/lightgbm/placement.h"

#include <string.h>

#include "dispatch/rows/text.h"

/* Lists of labels times columns, which is the bytes that placing them takes, twice. */
enum { MAX_PLACEMENT_CELLS = 1 << 26 };

/* What is assumed beyond the evidence. An assumption never removes a column's choice, so rows that
 * it could make wrong are still refused. */
enum assumption {
    NOTHING,
    CATEGORICAL_HAS_LIST, /* as with categorical_feature="auto" */
    EVERY_LABEL_WAS_SEEN,
};

struct placement {
    struct evidence evidence;
    enum assumption assumption;
    bool *completes; /* [column][list]: the lists from here on fit the columns from here on */
};

static bool *completes(const struct placement *p, size_t column, size_t list)
{
    return &p->completes[column * (p->evidence.n_lists + 1) + list];
}

static bool can_take(const struct placement *p, size_t column, size_t list)
{
    const struct evidence *e = &p->evidence;
    return list < e->n_lists && *allows(e, column, list) && *completes(p, column + 1, list + 1) &&
           (p->assumption != EVERY_LABEL_WAS_SEEN ||
            e->columns->labels_needed[column] == (double)e->lists[list].count);
}

static bool can_skip(const struct placement *p, size_t column, size_t list)
{
    const struct evidence *e = &p->evidence;
    return *allows(e, column, e->n_lists) && *completes(p, column + 1, list) &&
           !(p->assumption == CATEGORICAL_HAS_LIST && e->columns->items[column].categorical);
}

static bool has_assignment(struct placement *p, enum assumption assumption)
{
    size_t n_columns = p->evidence.columns->count;
    p->assumption = assumption;
    *completes(p, n_columns, p->evidence.n_lists) = true;
    for (size_t column = n_columns; column-- > 0;)
        for (size_t list = 0; list <= p->evidence.n_lists; list++)
            *completes(p, column, list) = can_take(p, column, list) || can_skip(p, column, list);
    return *completes(p, 0, 0);
}

static void record_choice(const struct placement *p, size_t column, size_t late, size_t early)
{
    fm_label_choice *choice = &p->evidence.columns->items[column].choice;
    for (size_t list = late; list <= early; list++)
        if (can_take(p, column, list)) {
            if (choice->n_lists == 0)
                choice->first_list = (uint32_t)list;
            choice->n_lists = (uint32_t)list + 1 - choice->first_list;
            choice->n_codes = (uint32_t)p->evidence.columns->labels_needed[column];
        }
}

/* Every assignment lies between the earliest and the latest. Returns the number placed. */
static size_t place_where_all_agree(const struct placement *p)
{
    size_t early = 0, late = 0, n_placed = 0;
    for (size_t column = 0; column < p->evidence.columns->count; column++) {
        bool early_takes = can_take(p, column, early), late_takes = !can_skip(p, column, late);
        if (early_takes && late_takes && early == late) {
            p->evidence.columns->items[column].labels = p->evidence.lists[early];
            n_placed++;
        } else if (p->assumption == NOTHING) {
            record_choice(p, column, late, early);
        }
        early += early_takes;
        late += late_takes;
    }
    return n_placed;
}

/* Text shows in the rows which column it is in, but a number does not. */
static bool doubts_numbers(const struct columns *columns)
{
    for (const struct column *c = columns->items; c < columns->items + columns->count; c++)
        for (size_t code = 0; c->choice.n_lists > 0 && code < c->labels.count; code++) {
            fm_value label = fmr_read_text(fmr_string(c->labels.text[code]));
            if (fmr_is_number(&label))
                return true;
        }
    return false;
}

/* As many features that are known to be categories as there are lists settle everything. */
static void weigh_feature_types(const char *types, const struct evidence *e)
{
    size_t n_categories = 0;
    for (const char *type = types; *type; type++)
        n_categories += *type == 'c';
    if (n_categories != e->n_lists || strlen(types) != e->columns->count)
        return;
    for (size_t column = 0; column < e->columns->count; column++)
        *allows(e, column, e->n_lists) = types[column] != 'c';
}

/* A presumed list of text stands: were it wrong, rows would be refused for the types they hold. */
static bool close_choices(const struct source *source, const struct columns *columns, bool in_doubt)
{
    if (in_doubt)
        return fail(
            source->error,
            "the model does not record which of its columns were categories. Show that "
            "with example_rows from the training frame, or encode them with an OrdinalEncoder");
    for (size_t column = 0; column < columns->count; column++)
        columns->items[column].choice = (fm_label_choice){0};
    return true;
}

static void note_doubt(const struct source *source)
{
    (void)fprintf(source->notes,
                  "%s: note: the file does not say which columns its lists of pandas "
                  "categories belong to, so rows that depend on that are refused. %s with "
                  "example_rows or --example-rows, or give those columns a category type in a "
                  "frame\n",
                  source->path,
                  source->example_rows ? "Give more rows" : "Give some training rows");
}

static bool place(const struct source *source, struct placement *p)
{
    const struct evidence *e = &p->evidence;
    for (size_t column = 0; column < e->columns->count; column++)
        for (size_t list = 0; list <= e->n_lists; list++)
            *allows(e, column, list) = list == e->n_lists || e->columns->labels_needed[column] <=
                                                                 (double)e->lists[list].count;
    if (source->example_rows && !lightgbm_weigh_examples(source, e))
        return false;
    if (source->feature_types)
        weigh_feature_types(source->feature_types, e);
    size_t n_placed = 0;
    if (has_assignment(p, NOTHING)) {
        n_placed = place_where_all_agree(p);
        if (has_assignment(p, CATEGORICAL_HAS_LIST) || has_assignment(p, EVERY_LABEL_WAS_SEEN))
            n_placed = place_where_all_agree(p);
    } else if (source->example_rows) {
        return fail(source->error,
                    "the example rows do not fit the model's %zu lists of categories; give rows "
                    "that it was trained on",
                    e->n_lists);
    }
    bool in_doubt = n_placed < e->n_lists || doubts_numbers(e->columns);
    if (source->feature_types)
        return close_choices(source, e->columns, in_doubt);
    if (in_doubt && source->notes)
        note_doubt(source);
    return true;
}

bool lightgbm_place_lists(const struct source *source, const struct columns *columns,
                          const struct signature *signature)
{
    size_t n_lists = signature->n_frame_categories;
    if (n_lists > MAX_PLACEMENT_CELLS / columns->count)
        return fail(source->error, "its columns times its lists of categories exceed %d, the limit",
                    MAX_PLACEMENT_CELLS);
    struct arena scratch = {0};
    struct placement p = {
        .evidence = {columns, n_lists, signature->frame_categories,
                     arena_array(&scratch, columns->count, n_lists + 1)},
        .completes = arena_array(&scratch, columns->count + 1, n_lists + 1),
    };
    bool ok = p.evidence.allows && p.completes ? place(source, &p) : fail_memory(source->error);
    arena_release(&scratch);
    return ok;
}
