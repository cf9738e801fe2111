#include "dispatch/support/csv_split.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* Room is made, and limits are checked, once for this many bytes. */
enum { PIECE_BYTES = 1 << 14 };

typedef unsigned char lanes __attribute__((vector_size(16)));

static bool stop(struct csv_splitter *splitter, const char *problem)
{
    splitter->problem = problem;
    splitter->stopped = true;
    return false;
}

static bool check_limits(struct csv_splitter *splitter)
{
    if (splitter->text_size > CSV_MAX_RECORD_BYTES)
        return stop(splitter, "the row is longer than 64 MiB; is a closing quote missing?");
    return splitter->record.n_cells <= CSV_MAX_CELLS ||
           stop(splitter, "the row has more than 16,777,216 cells");
}

/* A byte adds at most one cell and one byte of text, beside a quote that was held back. */
static bool make_room(struct csv_splitter *splitter, size_t n_bytes)
{
    struct csv_record *record = &splitter->record;
    size_t text_size = splitter->text_size + n_bytes + 1 + CSV_PADDING;
    if (text_size > splitter->text_capacity) {
        char *text = realloc(record->text, 2 * text_size);
        if (!text)
            return stop(splitter, "out of memory");
        memset(text + splitter->text_capacity, 0, 2 * text_size - splitter->text_capacity);
        record->text = text;
        splitter->text_capacity = 2 * text_size;
    }
    size_t n_starts = record->n_cells + n_bytes + 1;
    if (n_starts > splitter->starts_capacity) {
        size_t *starts = realloc(record->starts, 2 * n_starts * sizeof *starts);
        record->starts = starts ? starts : record->starts;
        bool *is_quoted = starts ? realloc(record->is_quoted, 2 * n_starts) : NULL;
        if (!is_quoted)
            return stop(splitter, "out of memory");
        starts[0] = 0;
        memset(is_quoted + splitter->starts_capacity, 0, 2 * n_starts - splitter->starts_capacity);
        record->is_quoted = is_quoted;
        splitter->starts_capacity = 2 * n_starts;
    }
    return true;
}

static void add_byte(struct csv_splitter *splitter, char byte)
{
    splitter->record.text[splitter->text_size++] = byte;
}

static void end_cell(struct csv_splitter *splitter)
{
    add_byte(splitter, '\0');
    splitter->record.starts[++splitter->record.n_cells] = splitter->text_size;
}

static bool end_line(struct csv_splitter *splitter, char ending)
{
    struct csv_record *record = &splitter->record;
    /* A line of "" is not empty: it is how pandas writes a lone missing value. */
    bool is_empty = splitter->text_size == 0 && splitter->state == CSV_UNQUOTED;
    end_cell(splitter);
    size_t length = csv_cell_length(record, 0);
    bool is_spaces = record->n_cells == 1 && length > 0 && strspn(record->text, " \t") == length;
    if (!check_limits(splitter))
        return false;
    if (!is_empty && !is_spaces && !splitter->take(splitter->context, record))
        return stop(splitter, NULL);
    bool completes_crlf = is_empty && ending == '\n' && splitter->after_return;
    record->line += splitter->inner_lines + !completes_crlf;
    memset(record->is_quoted, 0, record->n_cells);
    record->n_cells = splitter->text_size = splitter->inner_lines = 0;
    splitter->after_return = ending == '\r';
    splitter->state = CSV_UNQUOTED;
    return true;
}

static bool is_line_end(char byte)
{
    return byte == '\n' || byte == '\r';
}

static bool take_quoted_byte(struct csv_splitter *splitter, char byte)
{
    if (splitter->state == CSV_AFTER_QUOTE) {
        splitter->state = CSV_QUOTED;
        add_byte(splitter, '"');
        if (byte == '"')
            return true;
        splitter->has_stray_quote = true;
    } else if (byte == '"') {
        splitter->state = CSV_AFTER_QUOTE;
        return true;
    }
    /* If the stray quote was meant to close the cell, the next row would vanish into it. */
    if (is_line_end(byte) && splitter->has_stray_quote)
        return stop(splitter, "text follows a closing quote; double a quote that is inside a cell");
    splitter->inner_lines += byte == '\n';
    add_byte(splitter, byte);
    return true;
}

static bool take_byte(struct csv_splitter *splitter, char byte)
{
    const struct csv_record *record = &splitter->record;
    if (byte == splitter->separator && splitter->state != CSV_QUOTED) {
        end_cell(splitter);
        splitter->state = CSV_UNQUOTED;
        return true;
    }
    if (is_line_end(byte) && splitter->state != CSV_QUOTED)
        return end_line(splitter, byte);
    if (byte == '\0')
        return stop(splitter, "there is a NUL byte; the file must be .npy, or CSV saved as UTF-8");
    if (splitter->state != CSV_UNQUOTED)
        return take_quoted_byte(splitter, byte);
    /* A quote that does not start its cell, as in 5" disk, is ordinary text. */
    if (byte == '"' && splitter->text_size == record->starts[record->n_cells]) {
        splitter->state = CSV_QUOTED;
        record->is_quoted[record->n_cells] = true;
        splitter->has_stray_quote = false;
    } else {
        add_byte(splitter, byte);
    }
    return true;
}

/* A bit for each lane of a comparison's result. Every supported host is little-endian. */
static uint64_t bits_of(lanes holds)
{
#ifdef __SSE2__
    return (uint64_t)_mm_movemask_epi8((__m128i)holds);
#else
    /* Each lane keeps a bit of its own, and a multiplication adds eight lanes up. */
    const uint64_t own_bits = 0x8040201008040201, each_byte = 0x0101010101010101;
    uint64_t halves[2];
    memcpy(halves, &holds, sizeof halves);
    return (halves[0] & own_bits) * each_byte >> 56 | (halves[1] & own_bits) * each_byte >> 56 << 8;
#endif
}

/* Does what take_byte would, 64 bytes at a time, until a quote or a control character up to CR
 * that is no separator. Returns where it stopped. */
static const char *take_blocks(struct csv_splitter *splitter, const char *at, const char *end)
{
    enum { BLOCK = 64 };
    char *text = splitter->record.text;
    size_t *starts = splitter->record.starts;
    size_t size = splitter->text_size, n_cells = splitter->record.n_cells;
    lanes separator = (lanes){0} + (unsigned char)splitter->separator;
    lanes may_separate = (lanes){0} + (unsigned char)(splitter->state == CSV_UNQUOTED ? 0xff : 0);
    for (uint64_t stops = 0; !stops && end - at >= BLOCK;) {
        uint64_t ends = 0;
#pragma GCC unroll 4
        for (size_t i = 0; i < BLOCK; i += sizeof(lanes)) {
            lanes bytes;
            memcpy(&bytes, at + i, sizeof bytes);
            lanes is_end = (lanes)(bytes == separator) & may_separate;
            ends |= bits_of(is_end) << i;
            stops |= bits_of((lanes)((bytes <= '\r') | (bytes == '"')) & ~is_end) << i;
            bytes &= ~is_end;
            memcpy(text + size + i, &bytes, sizeof bytes);
        }
        for (ends &= (stops - 1) & ~stops; ends; ends &= ends - 1)
            starts[++n_cells] = size + (size_t)__builtin_ctzll(ends) + 1;
        size_t taken = stops ? (size_t)__builtin_ctzll(stops) : BLOCK;
        size += taken;
        at += taken;
    }
    splitter->text_size = size;
    splitter->record.n_cells = n_cells;
    return at;
}

static bool take_piece(struct csv_splitter *splitter, const char *at, const char *end)
{
    while (at < end) {
        if (splitter->state != CSV_AFTER_QUOTE)
            at = take_blocks(splitter, at, end);
        if (at < end && !take_byte(splitter, *at++))
            return false;
    }
    return check_limits(splitter);
}

size_t csv_mark_size(const char *bytes, size_t size)
{
    return size >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

void csv_split_start(struct csv_splitter *splitter, char separator, csv_take_fn *take,
                     void *context)
{
    *splitter = (struct csv_splitter){
        .take = take, .context = context, .separator = separator, .record.line = 1};
}

bool csv_split_feed(struct csv_splitter *splitter, const char *bytes, size_t size)
{
    for (size_t at = 0; at < size && !splitter->stopped; at += PIECE_BYTES) {
        size_t piece = size - at < PIECE_BYTES ? size - at : PIECE_BYTES;
        if (!make_room(splitter, piece) || !take_piece(splitter, bytes + at, bytes + at + piece))
            return false;
    }
    return !splitter->stopped;
}

bool csv_split_finish(struct csv_splitter *splitter)
{
    if (splitter->stopped)
        return false;
    if (splitter->state == CSV_QUOTED)
        return stop(splitter, "a quote is never closed");
    return make_room(splitter, 1) && end_line(splitter, '\n');
}

void csv_split_release(struct csv_splitter *splitter)
{
    free(splitter->record.text);
    free(splitter->record.starts);
    free(splitter->record.is_quoted);
}
