/* Writes CSV a cell at a time. Check ferror() on the stream after csv_flush. */
#ifndef DISPATCH_CLI_CSV_WRITER_H
#define DISPATCH_CLI_CSV_WRITER_H

#include <stdbool.h>
#include <stdio.h>

/* Set the stream and zero the rest. It has its own buffer, as stdio locks for every call. */
struct csv_writer {
    FILE *stream;
    bool is_in_row;
    size_t size;
    char bytes[1 << 15];
};

void csv_write_number(struct csv_writer *writer, double value);
/* Each writes one cell, of texts that it joins. */
void csv_write_parts(struct csv_writer *writer, const char *const *parts, size_t count);
void csv_write_text(struct csv_writer *writer, const char *prefix, const char *text);
/* A cell of another file. It keeps its quotes, and gains them only if it needs them. */
void csv_write_copy(struct csv_writer *writer, const char *text, bool had_quotes);
void csv_end_row(struct csv_writer *writer);
void csv_flush(struct csv_writer *writer);

#endif
