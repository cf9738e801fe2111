#include "pack/readers/pipeline/table.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "pack/readers/common/labels.h"
#include "pack/readers/pipeline/fold.h"
#include "pack/readers/pipeline/sets.h"

enum width width_of_type(struct maker *m, const char *name)
{
    if (strcmp(name, "float16") == 0)
        give_up(m, "float16 columns are not supported: use float32 or float64");
    if (is_listed("bool int8 int16 uint8 uint16", name, strlen(name)))
        return WIDTH_SMALL;
    return strcmp(name, "float32") == 0 ? WIDTH_FLOAT32 : WIDTH_FLOAT64;
}

bool is_float_type(const char *name)
{
    return strncmp(name, "float", strlen("float")) == 0;
}

struct table read_raw_columns(struct part root)
{
    struct reader *r = root.reader;
    json_object *columns = member(root.json, "columns");
    size_t count = list_length(columns);
    if (count < 1 || count > FOREST_MAX_FEATURES)
        give_up(root.m, "`columns` must list 1 to %d features", FOREST_MAX_FEATURES);
    r->raw = NEW(root.m, count, struct raw_column);
    r->hashed = r->hashed ? r->hashed : NEW(root.m, count, bool);
    r->limited = (struct terms){0};
    r->rows = NEW(root.m, 1, struct block);
    *r->rows = (struct block){BLOCK_ROWS, .n_outputs = count};
    enum width *widths = NEW(root.m, count, enum width);
    struct table table = {block_outputs(root.m, r->rows), .widths = widths};
    for (size_t i = 0; i < count; i++) {
        const char *name = member_text(entry(columns, i), "name");
        if (member(entry(columns, i), "name"))
            r->raw[i].column.name =
                must_have(root.m, arena_string(root.m->arena, name, strlen(name)));
        r->raw[i].term = table.terms.at[i];
        r->raw[i].use = r->hashed[i] ? AS_HASHES : UNREAD;
        const char *type = member_text(entry(columns, i), "type");
        r->raw[i].is_float = is_float_type(type);
        r->raw[i].is_integer = strstr(type, "int") || strcmp(type, "bool") == 0;
        r->raw[i].is_category = strcmp(type, "category") == 0;
        r->raw[i].width = widths[i] = width_of_type(root.m, type);
        table.width = widths[i] > table.width ? widths[i] : table.width;
        if (widths[i] == WIDTH_FLOAT32)
            table.terms.at[i] = as_float(root.m, table.terms.at[i]);
    }
    return table;
}

static bool computes_in_float32(const struct reader *r)
{
    for (size_t i = 0; i < r->rows->n_outputs; i++)
        if (r->raw[i].width_matters && r->raw[i].width == WIDTH_FLOAT32)
            return true;
    return false;
}

/* Beside float32, even the size of an integer decides which type a step computes in. */
static unsigned types_of_other_widths(const struct raw_column *raw, bool beside_float32)
{
    static const unsigned others[] = {
        [WIDTH_SMALL] = FM_COLUMN_NO_FLOAT64 | FM_COLUMN_NO_FLOAT32 | FM_COLUMN_NO_WIDE_INTEGERS,
        [WIDTH_FLOAT32] =
            FM_COLUMN_NO_FLOAT64 | FM_COLUMN_NO_NARROW_INTEGERS | FM_COLUMN_NO_WIDE_INTEGERS,
        [WIDTH_FLOAT64] = FM_COLUMN_NO_FLOAT32 | FM_COLUMN_NO_NARROW_INTEGERS,
    };
    if (!raw->width_matters)
        return 0;
    return beside_float32 ? others[raw->width] : FM_COLUMN_NO_FLOAT32;
}

struct column *describe_raw_columns(struct reader *r)
{
    struct column *columns = NEW(&r->maker, r->rows->n_outputs, struct column);
    bool has_float32 = computes_in_float32(r);
    for (size_t i = 0; i < r->rows->n_outputs; i++) {
        const struct raw_column *raw = &r->raw[i];
        columns[i] = raw->column;
        columns[i].domain = raw->term->domain;
        columns[i].is_dropped = raw->use == UNREAD;
        columns[i].refused_types |= types_of_other_widths(raw, has_float32);
        if (raw->use != AS_LABELS)
            continue;
        columns[i].categorical = columns[i].has_unseen_code = true;
        insist(&r->maker, labels_from_json(r->source, raw->labels, &columns[i].labels));
    }
    drop_made_up_names(columns, r->rows->n_outputs, "Column_");
    return columns;
}

void release_raw_columns(struct reader *r)
{
    for (size_t i = 0; r->rows && i < r->rows->n_outputs; i++) {
        json_object_put(r->raw[i].labels);
        json_object_put(r->raw[i].codes);
        r->raw[i].labels = r->raw[i].codes = NULL;
    }
}

struct raw_column *raw_behind(struct reader *r, const struct term *term)
{
    while (term->dependence == REPLACES || term->kind == TERM_ROUND)
        term = term->base;
    return term->block == r->rows ? &r->raw[term->index] : NULL;
}

void use_column(struct reader *r, const struct term *term, int use)
{
    struct raw_column *raw = raw_behind(r, term);
    if (!raw && use > AS_NUMBERS)
        give_up(&r->maker, "it has labels for a column that an earlier step computes");
    if (!raw || (use == ONLY_CHECKED && raw->use != UNREAD))
        return;
    if (raw->use > ONLY_CHECKED && (int)raw->use != use)
        give_up(&r->maker,
                "the steps read column %zu (%.80s) in two ways, such as numbers and labels. Give "
                "each of them a copy of the column",
                (size_t)(raw - r->raw), raw->column.name ? raw->column.name : "unnamed");
    raw->use = use;
}

void use_hashes(struct reader *r, struct raw_column *raw, const struct column *column)
{
    r->hashed[raw - r->raw] = true;
    r->must_reread |= raw->use > ONLY_CHECKED && raw->use != AS_HASHES;
    raw->use = AS_HASHES;
    raw->column.is_hashed = raw->column.categorical = true;
    raw->column.n_hashes = column->n_hashes;
    raw->column.hashes = column->hashes;
}

size_t code_of_label(struct reader *r, const struct term *term, json_object *label)
{
    use_column(r, term, AS_LABELS);
    struct raw_column *raw = raw_behind(r, term);
    if (!raw->labels) {
        raw->labels = must_have(&r->maker, json_object_new_array());
        raw->codes = must_have(&r->maker, json_object_new_object());
    }
    const char *spelling = must_have(&r->maker, (void *)json_object_to_json_string(label));
    json_object *code = member(raw->codes, spelling);
    if (!code) {
        code = must_have(&r->maker, json_object_new_uint64(list_length(raw->labels)));
        if (json_object_object_add(raw->codes, spelling, code) != 0 ||
            json_object_array_add(raw->labels, json_object_get(label)) != 0)
            give_up(&r->maker, "out of memory");
    }
    return (size_t)json_object_get_uint64(code);
}

/* Marks the raw columns from which the term is computed. */
static void trace(struct reader *r, struct term *term)
{
    if (term->is_traced)
        return;
    term->is_traced = true;
    if (term->block == r->rows)
        r->raw[term->index].width_matters = r->raw[term->index].use == AS_NUMBERS;
    for (size_t i = 0; i < 3 && term->operands[i]; i++)
        trace(r, term->operands[i]);
    if (term->block && term->block->kind == BLOCK_LAYER && !term->block->is_traced) {
        term->block->is_traced = true;
        for (size_t i = 0; i < term->block->inputs.count; i++)
            trace(r, term->block->inputs.at[i]);
    }
}

void note_jump(struct reader *r, struct term *term, bool is_comparison)
{
    while (term->dependence > EVEN || term->kind == TERM_ROUND) /* these do no arithmetic */
        term = term->base;
    if (is_comparison || term->block != r->rows || r->raw[term->index].width == WIDTH_FLOAT32)
        trace(r, term);
}

struct table picked(struct maker *m, struct table table, json_object *positions)
{
    struct table part = table;
    enum width *widths = NEW(m, list_length(positions), enum width);
    part.terms = (struct terms){0};
    if (table.widths) {
        part.widths = widths;
        part.width = WIDTH_SMALL;
        part.has_floats = false;
    }
    for (size_t i = 0; i < list_length(positions); i++) {
        size_t at = position_in(m, entry(positions, i), table.terms.count);
        push_term(m, &part.terms, table.terms.at[at]);
        widths[i] = table.widths ? table.widths[at] : table.width;
        part.width = widths[i] > part.width ? widths[i] : part.width;
    }
    return part;
}

void limit_to_range(struct reader *r, struct term *term, struct range range, bool takes_nan)
{
    limit_term(&r->maker, term, (struct number_set){1, &range, takes_nan}, &r->limited);
}

struct table as_numbers(struct part p, struct table table, enum takes takes)
{
    json_object *expected = attribute(p, "n_features_in_");
    if (table.terms.count == 0 ||
        (expected && number_in(p.m, expected) != (double)table.terms.count))
        give_up(p.m, "it is given %zu columns, but was fitted for another number",
                table.terms.count);
    for (size_t i = 0; i < table.terms.count; i++) {
        use_column(p.reader, table.terms.at[i], AS_NUMBERS);
        if (takes != TAKES_ANYTHING)
            limit_to_range(p.reader, table.terms.at[i], (struct range){-DBL_MAX, DBL_MAX},
                           takes == TAKES_GAPS);
    }
    struct terms copy = {0};
    push_terms(p.m, &copy, table.terms);
    table.terms = copy;
    table.widths = NULL;
    table.has_floats |= takes != TAKES_ANYTHING;
    table.width = table.width == WIDTH_FLOAT32 ? WIDTH_FLOAT32 : WIDTH_FLOAT64;
    return table;
}

struct term *rounded(struct maker *m, struct table table, struct term *term)
{
    return table.width == WIDTH_FLOAT32 ? as_float(m, term) : term;
}
