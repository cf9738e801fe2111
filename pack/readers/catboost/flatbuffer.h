/* Checked reading of FlatBuffers, by the numbers of a table's fields. The first error sticks, and
 * all reads then give what an absent field would, so a caller tests `failed` once for many. */
#ifndef PACK_READERS_CATBOOST_FLATBUFFER_H
#define PACK_READERS_CATBOOST_FLATBUFFER_H

#include "pack/source.h"

/* Positions count from the start of the source's bytes, which may hold several buffers. */
struct fb_reader {
    const struct source *source;
    size_t budget; /* bytes that may yet be read: many tables can point to one list */
    bool failed;
};

struct fb_table {
    struct fb_reader *reader;
    size_t at, fields, n_fields; /* an absent table has no fields */
};

struct fb_list {
    struct fb_reader *reader;
    size_t at, count;
};

struct fb_reader fb_start(const struct source *source);
/* Sets the error, unless there is one. Always false. */
bool fb_fail(struct fb_reader *reader, size_t at, const char *cause);
/* Leaves *value as it is, and fails, if the file is too short. */
bool fb_read(struct fb_reader *reader, size_t at, void *value, size_t size);

/* Each refuses a table that sets a field past the n_known first. */
struct fb_table fb_root(struct fb_reader *reader, size_t at, size_t n_known);
struct fb_table fb_table(struct fb_table parent, size_t field, size_t n_known);
struct fb_table fb_table_in(struct fb_list list, size_t index, size_t n_known);

/* Leaves *value, the field's default, as it is if the field is absent. */
void fb_scalar(struct fb_table table, size_t field, void *value, size_t size);
int32_t fb_int32(struct fb_table table, size_t field, int32_t absent);
float fb_float(struct fb_table table, size_t field, float absent);
uint8_t fb_byte(struct fb_table table, size_t field);

enum { FB_OFFSET_BYTES = 4 }; /* an item of a list of tables or texts */

struct fb_list fb_list(struct fb_table table, size_t field, size_t item_size);
/* An aligned copy in the source's arena. */
const void *fb_array(struct fb_table table, size_t field, size_t item_size, size_t *count);
/* Copies in the source's arena; "" if absent. */
const char *fb_text(struct fb_table table, size_t field);
const char *fb_text_in(struct fb_list list, size_t index);

/* Zeroed items in the source's arena. If memory runs out, it fails and sets *count to 0. */
void *fb_allocate(struct fb_reader *reader, size_t *count, size_t item_size);

#endif
