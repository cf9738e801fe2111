/* Constants. A rearranged one is only a recipe until the pool is written, so that weights are in
 * memory twice at most: as the reader has them, and as the archive will. */
#include <string.h>

#include "pack/tensor/lower/internal.h"

struct pool_entry {
    struct recipe {
        const void *source;
        int64_t element_size, count;
        int64_t rank, sizes[TENSOR_MAX_RANK];
        struct access from, to; /* without buffers */
    } recipe;
    int64_t offset; /* -1 until a step uses it */
    struct pool_entry *next;
};

static struct pool_entry *find_entry(struct lowering *l, const struct recipe *recipe)
{
    for (struct pool_entry *entry = l->pool->entries; entry; entry = entry->next)
        if (entry->recipe.source == recipe->source &&
            !memcmp(&entry->recipe, recipe, sizeof *recipe))
            return entry;
    struct pool_entry entry = {*recipe, -1, l->pool->entries};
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
    struct recipe recipe = {source->contents, (int64_t)fm_dtype_size(source->dtype),
                            .count = count};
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
                           .rank = -1};
    struct pool_entry *entry = buffer->entry ? buffer->entry : find_entry(l, &whole);
    if (entry->offset < 0) {
        int64_t size = entry->recipe.count * entry->recipe.element_size;
        int64_t alignment = size < BUFFER_ALIGNMENT ? 8 : BUFFER_ALIGNMENT;
        entry->offset = divide_up(l->pool->size, alignment) * alignment;
        l->pool->size = entry->offset + size;
    }
    buffer->offset = entry->offset;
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
