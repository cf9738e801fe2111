#include "pack/base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pack/base/bytes.h"

enum { ALIGNMENT = 16 };
/* A block for each array lets the sanitizer see an overrun. */
#ifdef ARENA_EXACT_BLOCKS
enum { SHARED_BLOCK_SIZE = 0 };
#else
enum { SHARED_BLOCK_SIZE = 1 << 18 };
#endif

struct arena_block {
    struct arena_block *next;
    size_t used, size;
    alignas(ALIGNMENT) unsigned char bytes[];
};

void *arena_array(struct arena *arena, size_t count, size_t size)
{
    size_t length;
    if (__builtin_mul_overflow(count, size, &length) || length > PTRDIFF_MAX / 4)
        return NULL;
    size_t padded = round_up(length, ALIGNMENT);
    struct arena_block *block = arena->blocks;
    if (!block || block->used + padded > block->size) {
        int alone = 4 * length + 1 > SHARED_BLOCK_SIZE;
        size_t room = alone ? length : SHARED_BLOCK_SIZE;
        struct arena_block **link = alone && block ? &block->next : &arena->blocks;
        if (!(block = calloc(1, sizeof *block + room)))
            return NULL;
        block->size = room;
        block->next = *link;
        *link = block;
    }
    block->used += padded;
    return block->bytes + (block->used - padded);
}

void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size)
{
    void *copy = arena_array(arena, count, size);
    return copy && count ? memcpy(copy, items, count * size) : copy;
}

void *arena_grow(struct arena *arena, void *items, size_t count, size_t *capacity, size_t size)
{
    if (count < *capacity)
        return items;
    size_t larger = count < 4 ? 8 : 2 * count;
    void *copy = arena_array(arena, larger, size);
    if (!copy)
        return NULL;
    *capacity = larger;
    return count ? memcpy(copy, items, count * size) : copy;
}

char *arena_string(struct arena *arena, const char *text, size_t length)
{
    char *copy = arena_array(arena, length + 1, 1);
    return copy && length ? memcpy(copy, text, length) : copy;
}

char *arena_format(struct arena *arena, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        return NULL;
    char *copy = arena_string(arena, text, (size_t)length);
    free(text);
    return copy;
}

void arena_release(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *next = arena->blocks->next;
        free(arena->blocks);
        arena->blocks = next;
    }
}
