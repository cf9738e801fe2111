#include "pack/readers/catboost/flatbuffer.h"

#include <string.h>

/* CatBoost's counters share their combinations, but that comes to far less. */
enum { READS_A_BYTE = 8, SPARE_BUDGET = 1 << 20 };

struct fb_reader fb_start(const struct source *source)
{
    return (struct fb_reader){source, READS_A_BYTE * source->bytes.size + SPARE_BUDGET, false};
}

bool fb_fail(struct fb_reader *reader, size_t at, const char *cause)
{
    if (!reader->failed)
        error_set(reader->source->error, "byte %zu: %s", at, cause);
    reader->failed = true;
    return false;
}

static bool claim(struct fb_reader *reader, size_t at, size_t size)
{
    size_t end = reader->source->bytes.size;
    if (at > end || size > end - at)
        return fb_fail(reader, at, "this runs past the end: the file is truncated or damaged");
    if (size > reader->budget)
        return fb_fail(reader, at, "the file's parts refer to over 8 times its size, the limit");
    reader->budget -= size;
    return !reader->failed;
}

bool fb_read(struct fb_reader *reader, size_t at, void *value, size_t size)
{
    if (!claim(reader, at, size))
        return false;
    memcpy(value, reader->source->bytes.data + at, size);
    return true;
}

/* Where the offset at `at` leads. 0 stands for nothing, in both. */
static size_t follow(struct fb_reader *reader, size_t at)
{
    uint32_t offset = 0;
    return at && fb_read(reader, at, &offset, sizeof offset) ? at + offset : 0;
}

static size_t place_of(struct fb_table table, size_t field)
{
    uint16_t offset = 0;
    if (field < table.n_fields)
        fb_read(table.reader, table.fields + field * sizeof offset, &offset, sizeof offset);
    return offset ? table.at + offset : 0;
}

/* A table starts with the distance back to its layout: two sizes, then an offset for each field. */
struct fb_table fb_root(struct fb_reader *reader, size_t at, size_t n_known)
{
    struct fb_table table = {reader, .at = follow(reader, at)};
    int32_t distance = 0;
    uint16_t sizes[2] = {0};
    if (!table.at || !fb_read(reader, table.at, &distance, sizeof distance) ||
        !fb_read(reader, table.at - (size_t)distance, sizes, sizeof sizes))
        return table;
    table.fields = table.at - (size_t)distance + sizeof sizes;
    table.n_fields = sizes[0] > sizeof sizes ? (sizes[0] - sizeof sizes) / sizeof *sizes : 0;
    for (size_t field = n_known; field < table.n_fields && !reader->failed; field++)
        if (place_of(table, field))
            fb_fail(reader, table.at,
                    "a field is unknown, and may change the answers. If a newer release of "
                    "CatBoost wrote it, use a newer fatmodel");
    return table;
}

struct fb_table fb_table(struct fb_table parent, size_t field, size_t n_known)
{
    return fb_root(parent.reader, place_of(parent, field), n_known);
}

struct fb_table fb_table_in(struct fb_list list, size_t index, size_t n_known)
{
    return fb_root(list.reader, list.at + index * FB_OFFSET_BYTES, n_known);
}

void fb_scalar(struct fb_table table, size_t field, void *value, size_t size)
{
    size_t at = place_of(table, field);
    if (at)
        fb_read(table.reader, at, value, size);
}

int32_t fb_int32(struct fb_table table, size_t field, int32_t absent)
{
    fb_scalar(table, field, &absent, sizeof absent);
    return absent;
}

float fb_float(struct fb_table table, size_t field, float absent)
{
    fb_scalar(table, field, &absent, sizeof absent);
    return absent;
}

uint8_t fb_byte(struct fb_table table, size_t field)
{
    uint8_t value = 0;
    fb_scalar(table, field, &value, sizeof value);
    return value;
}

static struct fb_list list_from(struct fb_reader *reader, size_t place, size_t item_size)
{
    size_t at = follow(reader, place);
    uint32_t count = 0;
    if (at && fb_read(reader, at, &count, sizeof count) &&
        claim(reader, at + sizeof count, count * item_size))
        return (struct fb_list){reader, at + sizeof count, count};
    return (struct fb_list){.reader = reader};
}

struct fb_list fb_list(struct fb_table table, size_t field, size_t item_size)
{
    return list_from(table.reader, place_of(table, field), item_size);
}

void *fb_allocate(struct fb_reader *reader, size_t *count, size_t item_size)
{
    void *items = arena_array(reader->source->arena, *count, item_size);
    if (!items) {
        reader->failed = !fail_memory(reader->source->error);
        *count = 0;
    }
    return items;
}

const void *fb_array(struct fb_table table, size_t field, size_t item_size, size_t *count)
{
    struct fb_list list = fb_list(table, field, item_size);
    void *items = fb_allocate(table.reader, &list.count, item_size);
    if (items)
        memcpy(items, table.reader->source->bytes.data + list.at, list.count * item_size);
    *count = list.count;
    return items;
}

static const char *text_from(struct fb_reader *reader, size_t place)
{
    struct fb_list list = list_from(reader, place, 1);
    size_t size = list.count + 1;
    char *text = fb_allocate(reader, &size, 1);
    return text ? memcpy(text, reader->source->bytes.data + list.at, list.count) : "";
}

const char *fb_text(struct fb_table table, size_t field)
{
    return text_from(table.reader, place_of(table, field));
}

const char *fb_text_in(struct fb_list list, size_t index)
{
    return text_from(list.reader, list.at + index * FB_OFFSET_BYTES);
}
