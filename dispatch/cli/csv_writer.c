#include "dispatch/cli/csv_writer.h"

#include <string.h>

#include "dispatch/support/decimal.h"

void csv_flush(struct csv_writer *writer)
{
    fwrite(writer->bytes, 1, writer->size, writer->stream);
    writer->size = 0;
}

static char *room_for(struct csv_writer *writer, size_t size)
{
    if (writer->size + size > sizeof writer->bytes)
        csv_flush(writer);
    return writer->bytes + writer->size;
}

static void put(struct csv_writer *writer, char byte)
{
    *room_for(writer, 1) = byte;
    writer->size++;
}

static void start_cell(struct csv_writer *writer)
{
    if (writer->is_in_row)
        put(writer, ',');
    writer->is_in_row = true;
}

void csv_write_number(struct csv_writer *writer, double value)
{
    start_cell(writer);
    const char *end = fms_decimal_print(room_for(writer, DECIMAL_PRINT_ROOM), value);
    writer->size = (size_t)(end - writer->bytes);
}

static void write_cell(struct csv_writer *writer, const char *const *parts, size_t count,
                       bool needs_quotes)
{
    for (size_t i = 0; i < count; i++)
        needs_quotes |= strpbrk(parts[i], ",\"\r\n") != NULL;
    start_cell(writer);
    if (needs_quotes)
        put(writer, '"');
    for (size_t i = 0; i < count; i++) {
        for (const char *text = parts[i]; *text; text++) {
            if (*text == '"')
                put(writer, '"');
            put(writer, *text);
        }
    }
    if (needs_quotes)
        put(writer, '"');
}

void csv_write_parts(struct csv_writer *writer, const char *const *parts, size_t count)
{
    /* Alone on its line and unquoted, a blank cell would be skipped as a blank line. */
    bool is_blank = true;
    for (size_t i = 0; i < count; i++)
        is_blank &= !parts[i][strspn(parts[i], " \t")];
    write_cell(writer, parts, count, is_blank);
}

void csv_write_text(struct csv_writer *writer, const char *prefix, const char *text)
{
    csv_write_parts(writer, (const char *[]){prefix, text}, 2);
}

void csv_write_copy(struct csv_writer *writer, const char *text, bool had_quotes)
{
    write_cell(writer, &text, 1, had_quotes);
}

void csv_end_row(struct csv_writer *writer)
{
    put(writer, '\n');
    writer->is_in_row = false;
}
