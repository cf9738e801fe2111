/* Constants. A rearranged one is only a recipe until the pool is written, so that weights are in
 * memory twice at most: as the reader has them, and as the archive will. */
#include <string.h>

#include "pack/tensor/lower/internal.h"

struct pool_entry {
    struct recipe {
        const void *source;
        int64_t element_size, count, source_count;
        int64_t rank, sizes[TENSOR_MAX_RANK];
        struct access from, to; /* without buffers */
    } recipe;
    int64_t offset; /* -1 until a step uses it */
    struct pool_entry *next;
    enum sharing { UNSHARED, LENDS_PANELS, READ_IN_PLACE } sharing;
};

/* Smaller weights are not worth a slower gather, or a product without panels. */
enum { SHARED_TABLE_BYTES = 16 << 10, IN_PLACE_BYTES = 1 << 20 };

static struct pool_entry *find_entry(struct lowering *l, const struct recipe *recipe)
{
    for (struct pool_entry *entry = l->pool->entries; entry; entry = entry->next)
        if (entry->recipe.source == recipe->source &&
            !memcmp(&entry->recipe, recipe, sizeof *recipe))
            return entry;
    struct pool_entry entry = {*recipe, -1, l->pool->entries, UNSHARED};
    return l->pool->entries = lower_copy(l, &entry, sizeof entry);
}

struct buffer *constant_buffer(struct lowering *l, fm_dtype dtype, int64_t count,
                               const void *contents)
{
    struct buffer *buffer = buffer_new(l, IN_DATA, dtype, count);
    buffer->contents = contents;
    return buffer;
}

void copy_constant(struct lowering *l, struct dims shape, const struct access *from,
                   struct access *to, int64_t count)
{
    const struct buffer *source = from->buffer;
    struct recipe recipe = {source->contents, (int64_t)fm_dtype_size(source->dtype), count,
                            .source_count = source->count};
    recipe.from.offset = from->offset;
    recipe.to.panel_stride = to->panel_stride;
    for (int i = 0; i < shape.count; i++) {
        if (to->strides[i] == 0)
            continue;
        recipe.sizes[recipe.rank] = shape.at[i];
        recipe.from.strides[recipe.rank] = from->strides[i];
        recipe.to.strides[recipe.rank++] = to->strides[i];
    }
    to->buffer = buffer_new(l, IN_DATA, source->dtype, count);
    to->buffer->entry = find_entry(l, &recipe);
}

void pool_place(struct lowering *l, struct buffer *buffer)
{
    struct recipe whole = {buffer->contents, (int64_t)fm_dtype_size(buffer->dtype), buffer->count,
                           buffer->count, .rank = -1};
    struct pool_entry *entry = buffer->entry ? buffer->entry : find_entry(l, &whole);
    if (entry->offset < 0) {
        int64_t size = entry->recipe.count * entry->recipe.element_size;
        int64_t alignment = size < BUFFER_ALIGNMENT ? 8 : BUFFER_ALIGNMENT;
        entry->offset = divide_up(l->pool->size, alignment) * alignment;
        l->pool->size = entry->offset + size;
    }
    buffer->offset = entry->offset;
}

static bool is_stored_twice(const struct pool *pool, const struct recipe *recipe)
{
    int64_t stored = 0, copies = 0;
    for (const struct pool_entry *entry = pool->entries; entry; entry = entry->next) {
        if (entry->offset >= 0 && entry->recipe.source == recipe->source) {
            stored += entry->recipe.count;
            copies++;
        }
    }
    return copies > 1 && 2 * stored > 3 * recipe->source_count;
}

bool pool_plan_sharing(struct pool *pool)
{
    bool changed = false;
    for (struct pool_entry *entry = pool->entries; entry; entry = entry->next) {
        const struct recipe *recipe = &entry->recipe;
        int64_t least = entry->sharing == UNSHARED ? SHARED_TABLE_BYTES : IN_PLACE_BYTES;
        if (entry->offset >= 0 && recipe->rank >= 0 && entry->sharing != READ_IN_PLACE &&
            recipe->source_count * recipe->element_size >= least && is_stored_twice(pool, recipe)) {
            entry->sharing++;
            changed = true;
        }
    }
    for (struct pool_entry *entry = pool->entries; changed && entry; entry = entry->next)
        entry->offset = -1;
    pool->size = changed ? 0 : pool->size;
    return changed;
}

bool pool_reads_in_place(const struct lowering *l, const struct buffer *buffer)
{
    for (const struct pool_entry *entry = l->pool->entries; entry; entry = entry->next)
        if (entry->sharing == READ_IN_PLACE && entry->recipe.source == buffer->contents)
            return true;
    return false;
}

bool pool_find_panels(struct lowering *l, struct access *matrix, struct dims shape, int axis)
{
    if (!matrix->buffer->contents || pool_reads_in_place(l, matrix->buffer))
        return false;
    for (struct pool_entry *entry = l->pool->entries; entry; entry = entry->next) {
        const struct recipe *r = &entry->recipe;
        int columns = r->to.strides[1] == 1;
        bool same = entry->sharing == LENDS_PANELS && r->source == matrix->buffer->contents &&
                    r->rank == 2 && r->to.panel_stride && r->from.offset == matrix->offset &&
                    r->element_size == (int64_t)fm_dtype_size(matrix->buffer->dtype);
        for (int i = 0; i < 2; i++)
            same = same && r->sizes[columns ^ i] == shape.at[axis ^ i] &&
                   r->from.strides[columns ^ i] == matrix->strides[axis ^ i];
        if (!same)
            continue;
        *matrix = (struct access){buffer_new(l, IN_DATA, matrix->buffer->dtype, r->count),
                                  .panel_stride = r->to.panel_stride};
        matrix->buffer->entry = entry;
        matrix->strides[!axis] = r->to.strides[!columns];
        return true;
    }
    return false;
}

bool pool_find_panels_to_sum(struct lowering *l, struct access *matrix, struct dims shape, int axis)
{
    const struct pool_entry *oldest = NULL;
    for (const struct pool_entry *entry = l->pool->entries; entry; entry = entry->next) {
        const struct recipe *r = &entry->recipe;
        if (entry->sharing == LENDS_PANELS && r->source == matrix->buffer->contents &&
            r->sizes[r->to.strides[1] == 1] % PANEL_COLUMNS == 0 &&
            r->source_count * r->element_size >= IN_PLACE_BYTES)
            oldest = entry;
    }
    return oldest && pool_find_panels(l, matrix, shape, axis) && matrix->buffer->entry == oldest;
}

static void follow(const struct recipe *recipe, int axis, int64_t from, int64_t to, char *out)
{
    if (axis == recipe->rank) {
        size_t size = (size_t)recipe->element_size;
        memcpy(out + (size_t)to * size, (const char *)recipe->source + (size_t)from * size, size);
        return;
    }
    int64_t stride = recipe->to.strides[axis], panel = stride == 1 ? recipe->to.panel_stride : 0;
    for (int64_t i = 0; i < recipe->sizes[axis]; i++)
        follow(recipe, axis + 1, from + i * recipe->from.strides[axis],
               to + (panel ? i / PANEL_COLUMNS * panel + i % PANEL_COLUMNS : i * stride), out);
}

struct bytes pool_contents(const struct pool *pool, struct arena *arena)
{
    char *data = arena_array(arena, (size_t)pool->size + 1, 1);
    for (const struct pool_entry *entry = pool->entries; data && entry; entry = entry->next) {
        const struct recipe *recipe = &entry->recipe;
        if (entry->offset >= 0 && recipe->rank < 0)
            memcpy(data + entry->offset, recipe->source,
                   (size_t)(recipe->count * recipe->element_size));
        else if (entry->offset >= 0)
            follow(recipe, 0, recipe->from.offset, 0, data + entry->offset);
    }
    return (struct bytes){(unsigned char *)data, (size_t)pool->size};
}
