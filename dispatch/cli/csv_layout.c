#include "dispatch/cli/csv_layout.h"

#include <stdlib.h>
#include <string.h>

#include "dispatch/cli/cli.h"
#include "dispatch/cli/csv_cells.h"
#include "dispatch/support/utf8.h"

#define refuse(search, line, format, ...)                                                          \
    (cli_error("%s: line %zu: " format, (search)->head->name, line, __VA_ARGS__), false)

/* How the head reads with one separator. */
struct survey {
    char separator;
    bool splits;
    size_t n_numbers;
    size_t most_names, names_line; /* the row that names the most features */
};

struct search {
    const struct csv_head *head;
    const struct csv_options *options;
    const fm_model *model;
    const fm_encoder *encoder;
    size_t n_features;
    bool by_name;
    struct csv_layout *layout;

    struct survey survey;
    size_t n_rows_seen;
    size_t last_text_line, last_text_width;
    bool decided, failed, lacks_memory;
};

struct census {
    size_t n_numbers, n_missing, n_texts;
};

static struct census take_census(const struct csv_record *record)
{
    struct census census = {0};
    for (size_t i = 0; i < record->n_cells; i++) {
        fm_value value = fmr_read_text(cell_text(record, i));
        census.n_numbers += fmr_is_number(&value);
        census.n_missing += fmr_is_missing(&value) && fmr_trimmed(cell_text(record, i)).length > 0;
        census.n_texts += value.kind == FM_VALUE_TEXT;
    }
    return census;
}

/* Returns the splitter's complaint, and its line in *line. */
static const char *scan_head(struct search *search, char separator, csv_take_fn *take, size_t *line)
{
    struct csv_splitter splitter;
    csv_split_start(&splitter, separator, take, search);
    search->n_rows_seen = 0;
    if (csv_split_feed(&splitter, search->head->bytes, search->head->size) &&
        search->head->is_whole_file)
        csv_split_finish(&splitter);
    *line = splitter.record.line;
    csv_split_release(&splitter);
    return splitter.problem;
}

/* Stores each feature's column, and returns how many have one. */
static size_t find_names(struct search *search, const struct csv_record *record)
{
    fm_string *headings = calloc(record->n_cells, sizeof *headings);
    if (!headings) {
        search->lacks_memory = true;
        return 0;
    }
    for (size_t i = 0; i < record->n_cells; i++)
        headings[i] = cell_text(record, i);
    size_t *columns = search->layout->columns;
    size_t n_found = fm_find_columns(search->encoder, headings, record->n_cells, columns);
    /* numpy.savetxt starts its header with "# ". */
    if (n_found < search->n_features && strncmp(headings[0].start, "# ", 2) == 0) {
        headings[0] = fmr_string(headings[0].start + 2);
        n_found = fm_find_columns(search->encoder, headings, record->n_cells, columns);
    }
    free(headings);
    return n_found;
}

/* Whether the model takes headings that are none of its names by position. */
static bool takes_any_headings(struct search *search)
{
    fm_string *headings = calloc(search->n_features, sizeof *headings);
    search->lacks_memory |= !headings;
    for (size_t i = 0; headings && i < search->n_features; i++)
        headings[i] = fmr_string("\n");
    bool takes = headings && fm_match_columns(search->encoder, headings, search->n_features,
                                              search->layout->columns, NULL) == FM_OK;
    free(headings);
    return takes;
}

static size_t count_names(struct search *search, const struct csv_record *record)
{
    size_t n_found = find_names(search, record);
    /* Features called 0, 1 and so on are also found in rows of values. */
    if (n_found == 0 || n_found == search->n_features)
        return n_found;
    size_t n_words = 0;
    for (size_t feature = 0; feature < search->n_features; feature++) {
        size_t column = search->layout->columns[feature];
        n_words += column < record->n_cells &&
                   fmr_read_text(cell_text(record, column)).kind == FM_VALUE_TEXT;
    }
    return n_words;
}

static bool survey_row(void *context, const struct csv_record *record)
{
    struct search *search = context;
    struct survey *survey = &search->survey;
    size_t n_numbers = take_census(record).n_numbers;
    survey->splits |= record->n_cells > 1;
    if (search->by_name && survey->most_names < search->n_features) {
        size_t n_names = count_names(search, record);
        bool is_among_values = n_numbers >= n_names && survey->n_numbers >= search->n_features;
        if (n_names > survey->most_names && !is_among_values) {
            survey->most_names = n_names;
            survey->names_line = record->line;
        }
    }
    survey->n_numbers += n_numbers;
    return ++search->n_rows_seen < CSV_HEAD_ROWS;
}

/* The separator that uncovers the most names, and then the most numbers. A comma loses ties,
 * since 1,5;2,5 holds two numbers either way. */
static struct survey choose_separator(struct search *search)
{
    struct survey best = {0};
    for (const char *separator = ",;\t"; *separator; separator++) {
        size_t line = 0;
        search->survey = (struct survey){.separator = *separator};
        scan_head(search, *separator, survey_row, &line);
        const struct survey *next = &search->survey;
        bool is_better = next->most_names != best.most_names ? next->most_names > best.most_names
                                                             : next->n_numbers >= best.n_numbers;
        if (*separator == ',' || (next->splits && is_better))
            best = *next;
    }
    return best;
}

static bool refuse_missing(const struct search *search, const struct csv_record *header)
{
    enum { MOST_LISTED = 8 };
    char list[MOST_LISTED * (sizeof(struct quoted) + 2)] = "";
    char *end = list;
    size_t n_missing = 0;
    for (size_t feature = 0; feature < search->n_features; feature++)
        if (search->layout->columns[feature] == FM_NO_COLUMN && n_missing++ < MOST_LISTED)
            end += sprintf(end, "%s%s", n_missing > 1 ? ", " : "",
                           quote(fm_feature_name(search->model, feature)).text);
    const char *hint = "";
    for (size_t i = 0; i < header->n_cells; i++)
        if (!fms_is_utf8(csv_cell(header, i)))
            hint = "; the header is not UTF-8, so save the file as that";
    if (header->n_cells == 1 && search->n_features > 1)
        hint = "; cells must be separated by commas, semicolons or tabs";
    if (n_missing == 1)
        return refuse(search, header->line, "the header has no column %s%s", list, hint);
    return refuse(search, header->line, "the header lacks %zu columns: %s%s%s", n_missing, list,
                  n_missing > MOST_LISTED ? ", ..." : "", hint);
}

static bool place_by_name(struct search *search, const struct csv_record *header)
{
    size_t *columns = search->layout->columns;
    find_names(search, header);
    for (size_t feature = 0; feature < search->n_features; feature++) {
        if (columns[feature] == FM_NO_COLUMN)
            return refuse_missing(search, header);
        if (columns[feature] == FM_AMBIGUOUS_COLUMN)
            return refuse(search, header->line,
                          "it is ambiguous which column is %s; give exactly one that name",
                          quote(fm_feature_name(search->model, feature)).text);
    }
    return true;
}

/* pandas and R write the row's index first, under an empty heading. */
static bool starts_with_index(const struct search *search, const struct csv_record *header)
{
    const char *first = csv_cell(header, 0);
    return header->n_cells > search->n_features && (!*first || strcmp(first, "Unnamed: 0") == 0);
}

static bool place_by_position(struct search *search, const struct csv_record *record,
                              bool is_header)
{
    size_t first = is_header && starts_with_index(search, record);
    size_t width = record->n_cells;
    while (width > first + search->n_features && !*csv_cell(record, width - 1))
        width--;
    if (width - first != search->n_features)
        return refuse(search, record->line,
                      "there are %zu columns, but the model has %zu features; %s", width - first,
                      search->n_features,
                      fm_feature_name(search->model, 0)
                          ? "with no header that names them, columns are matched by position"
                          : "it has no names for them, so columns are matched by position");
    for (size_t feature = 0; feature < search->n_features; feature++)
        search->layout->columns[feature] = first + feature;
    return true;
}

static bool is_all_utf8(const struct csv_record *record)
{
    for (size_t i = 0; i < record->n_cells; i++)
        if (!fms_is_utf8(csv_cell(record, i)))
            return false;
    return true;
}

static bool place_kept(struct search *search, const struct csv_record *record, bool is_header)
{
    for (size_t i = 0; i < search->options->n_kept; i++) {
        const char *name = search->options->kept[i];
        size_t column = is_header ? find_heading(record, name) : FM_NO_COLUMN;
        if (column == FM_NO_COLUMN)
            return refuse(search, record->line, "%s column %s to keep%s",
                          is_header ? "the header has no" : "there is no header with a",
                          quote(name).text, is_all_utf8(record) ? "" : "; save the file as UTF-8");
        if (column == FM_AMBIGUOUS_COLUMN)
            return refuse(search, record->line,
                          "it is ambiguous which column is %s; give exactly one that name",
                          quote(name).text);
        search->layout->kept[i] = column;
    }
    return true;
}

static bool is_kept(const struct search *search, size_t column)
{
    for (size_t i = 0; i < search->options->n_kept; i++)
        if (search->layout->kept[i] == column)
            return true;
    return false;
}

/* With no names to go by, a kept column is never a feature: an id could hide that one is absent. */
static bool place_around_kept(struct search *search, const struct csv_record *header)
{
    size_t width = header->n_cells, n_others = 0;
    while (width > search->n_features && !*csv_cell(header, width - 1))
        width--;
    for (size_t column = 0; column < width; column++)
        n_others += !is_kept(search, column);
    size_t first =
        n_others > search->n_features && starts_with_index(search, header) && !is_kept(search, 0);
    if (n_others - first != search->n_features)
        return refuse(search, header->line,
                      "there are %zu columns besides the kept ones, but the model has %zu "
                      "features, which are matched by position",
                      n_others - first, search->n_features);
    for (size_t column = first, feature = 0; column < width; column++)
        if (!is_kept(search, column))
            search->layout->columns[feature++] = column;
    return true;
}

static bool place_features(struct search *search, const struct csv_record *record, bool is_header)
{
    if (is_header && search->by_name)
        return place_by_name(search, record);
    return search->options->n_kept ? place_around_kept(search, record)
                                   : place_by_position(search, record, is_header);
}

/* Always returns false, to end the scan. */
static bool decide(struct search *search, const struct csv_record *record, bool is_header)
{
    struct csv_layout *layout = search->layout;
    layout->has_header = is_header;
    layout->first_line = record->line + is_header;
    layout->n_cells = is_header ? record->n_cells : search->n_features;
    search->decided = true;
    search->failed =
        !place_kept(search, record, is_header) || !place_features(search, record, is_header);
    return false;
}

/* 0,1,2,...: what pandas writes above a frame whose columns have no names. */
static bool counts_up(const struct search *search, const struct csv_record *record)
{
    size_t first = starts_with_index(search, record);
    for (size_t i = first; i < record->n_cells; i++) {
        char number[24];
        snprintf(number, sizeof number, "%zu", i - first);
        if (strcmp(csv_cell(record, i), number) != 0)
            return false;
    }
    return record->n_cells - first == search->n_features;
}

static bool decide_on_counting_row(struct search *search, const struct csv_record *record)
{
    enum { TOO_MANY_FOR_CHANCE = 3 };
    if (starts_with_index(search, record))
        return decide(search, record, true);
    if (search->n_features < TOO_MANY_FOR_CHANCE || search->by_name) {
        search->failed = true;
        return refuse(search, record->line, "%s",
                      "this could be values, or the numbers of the columns; "
                      "say which with --no-header or --header");
    }
    cli_warn("%s: line %zu only numbers the columns, so it is taken as the header; "
             "say --no-header if it is values, or --header if not",
             search->head->name, record->line);
    return decide(search, record, true);
}

/* 2,0,1: the header of a frame whose numbered columns were moved, for a model that follows them. */
static bool holds_numbered_names(struct search *search, const struct csv_record *record)
{
    return fm_row_traits(search->model) & FM_TRAIT_NUMBERS_ARE_NAMES &&
           !counts_up(search, record) && find_names(search, record) == search->n_features;
}

static bool decide_on_numbered_names(struct search *search, const struct csv_record *record)
{
    search->by_name = true;
    return search->options->header == HEADER_PRESENT ? decide(search, record, true)
                                                     : decide_on_counting_row(search, record);
}

static bool holds_a_label(const struct search *search, const struct csv_record *record)
{
    for (size_t i = 0; i < record->n_cells && i < search->n_features; i++) {
        fm_value text = {.kind = FM_VALUE_TEXT, .text = cell_text(record, i)};
        double code = 0;
        if (fm_feature_takes(search->encoder, i) & FM_TAKES_TEXT && text.text.length > 0 &&
            fm_encode_value(search->encoder, i, &text, &code) == FM_TAKEN)
            return true;
    }
    return false;
}

/* A row with a heading to keep is the header, even if its other cells are numbers. */
static bool holds_kept_heading(const struct search *search, const struct csv_record *record)
{
    if (!search->options->n_kept || find_heading(record, search->options->kept[0]) == FM_NO_COLUMN)
        return false;
    struct census census = take_census(record);
    return census.n_numbers + census.n_missing + census.n_texts >= search->n_features;
}

static bool decide_on_kept_heading(struct search *search, const struct csv_record *header)
{
    search->by_name |= holds_numbered_names(search, header);
    return decide(search, header, true);
}

/* With no names to go by, a header is a full row of text, and shorter text is a title. A row with
 * any number in it is never passed over, lest a mistake in the first row lose it. */
static bool find_table(void *context, const struct csv_record *record)
{
    struct search *search = context;
    if (search->survey.most_names > 0)
        return record->line < search->survey.names_line || decide(search, record, true);
    if (search->options->header == HEADER_ABSENT)
        return decide(search, record, false);
    if (holds_kept_heading(search, record))
        return decide_on_kept_heading(search, record);
    if (holds_numbered_names(search, record))
        return decide_on_numbered_names(search, record);

    struct census census = take_census(record);
    size_t n_filled = census.n_numbers + census.n_missing + census.n_texts;
    if (search->options->header == HEADER_PRESENT) {
        if (n_filled >= search->n_features) {
            search->by_name &= !counts_up(search, record);
            return decide(search, record, true);
        }
    } else if (counts_up(search, record)) {
        return decide_on_counting_row(search, record);
    } else if (census.n_texts == 0 ? n_filled > 0 || !search->last_text_line
                                   : census.n_numbers > 0 || holds_a_label(search, record)) {
        return decide(search, record, false);
    } else if (census.n_texts >= search->n_features) {
        return decide(search, record, true);
    }
    search->last_text_line = record->line;
    search->last_text_width = n_filled;
    return ++search->n_rows_seen < CSV_HEAD_ROWS;
}

bool csv_find_layout(const struct csv_head *head, const struct csv_options *options,
                     const fm_model *model, const fm_encoder *encoder, struct csv_layout *layout)
{
    struct search search = {
        .head = head,
        .options = options,
        .model = model,
        .encoder = encoder,
        .n_features = fm_n_features(model),
        .by_name = options->header != HEADER_ABSENT &&
                   !(fm_row_traits(model) & FM_TRAIT_NUMBERS_ARE_NAMES),
        .layout = layout,
    };
    search.survey = choose_separator(&search);
    layout->separator = search.survey.separator;
    if (search.survey.most_names == 0 && takes_any_headings(&search))
        search.by_name = false;

    size_t line = 0;
    const char *problem = scan_head(&search, layout->separator, find_table, &line);
    if (search.lacks_memory)
        problem = "out of memory";
    if (problem)
        return refuse(&search, line, "%s", problem);
    if (search.decided || search.failed)
        return !search.failed;
    if (search.last_text_line)
        return refuse(&search, search.last_text_line,
                      "found %zu of the model's %zu columns here, and no header or values "
                      "before; cells must be separated by commas, semicolons or tabs",
                      search.last_text_width, search.n_features);
    cli_error("%s: %s", head->name,
              head->is_whole_file ? "the file is empty" : "no row ends in the first 16 MiB");
    return false;
}
