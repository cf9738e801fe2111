/* Splits CSV text into records of cells, as it arrives. libcsv is not used: the static builds and
 * the runtime wheels have no copy of it to link, and it takes a byte at a time. */
#ifndef DISPATCH_SUPPORT_CSV_SPLIT_H
#define DISPATCH_SUPPORT_CSV_SPLIT_H

#include <stdbool.h>
#include <stddef.h>

enum { CSV_MAX_RECORD_BYTES = 64 << 20, CSV_MAX_CELLS = 1 << 24 };
/* This many bytes can be read past the end of any cell. */
enum { CSV_PADDING = 16 };

struct csv_record {
    size_t line; /* where it starts, from 1 */
    size_t n_cells;
    size_t *starts;  /* of each cell in `text`, and then the end of the last */
    bool *is_quoted; /* for each cell */
    char *text;      /* the cells without their quotes, each ended by a NUL */
};

static inline const char *csv_cell(const struct csv_record *record, size_t index)
{
    return record->text + record->starts[index];
}

static inline size_t csv_cell_length(const struct csv_record *record, size_t index)
{
    return record->starts[index + 1] - record->starts[index] - 1;
}

/* Gets every record but blank lines. The record lasts for the call. Returns false to stop. */
typedef bool csv_take_fn(void *context, const struct csv_record *record);

struct csv_splitter {
    csv_take_fn *take;
    void *context;
    char separator;
    bool stopped;
    const char *problem; /* if the text is at fault: what is wrong with record.line */

    struct csv_record record;
    size_t text_size, text_capacity, starts_capacity;
    size_t inner_lines; /* line ends inside this record's quotes */
    enum { CSV_UNQUOTED, CSV_QUOTED, CSV_AFTER_QUOTE } state;
    bool has_stray_quote; /* in this quoted cell: one that is neither doubled nor its end */
    bool after_return;
};

/* The bytes of UTF-8's byte-order mark, which spreadsheets put first, or 0. Do not feed them. */
size_t csv_mark_size(const char *bytes, size_t size);

void csv_split_start(struct csv_splitter *splitter, char separator, csv_take_fn *take,
                     void *context);
/* Both return false once stopped. */
bool csv_split_feed(struct csv_splitter *splitter, const char *bytes, size_t size);
bool csv_split_finish(struct csv_splitter *splitter);
void csv_split_release(struct csv_splitter *splitter);

#endif
