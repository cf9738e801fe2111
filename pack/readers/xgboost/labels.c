/* Text labels are `values`, which are UTF-8 bytes written as numbers, cut at `offsets`.
 *
 * For a pandas frame, releases 3.1 to 3.3 counted the offsets in characters, and kept only that
 * many bytes. For Arrow data they counted bytes, and the file does not say which it was. So such
 * labels are read by characters, and one that is cut off, or that the other reading gives another
 * code, gets a name that no data will match. */
#include <string.h>

#include "pack/readers/common/labels.h"
#include "pack/readers/common/members.h"
#include "pack/readers/xgboost/parts.h"

struct packed_labels {
    struct arena *arena;
    size_t count, n_bytes;
    const int32_t *offsets;
    char *bytes; /* followed by a NUL */
    const char **texts;
};

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

static bool unpack(const struct source *source, json_object *entry, struct packed_labels *p)
{
    struct list_reader lists = {entry, source->arena, source->error};
    p->n_bytes = list_length(member(entry, "values"));
    const int32_t *values = member_integers(lists, "values", p->n_bytes);
    if (!values || !(p->offsets = member_integers(lists, "offsets", p->count + 1)))
        return false;
    p->bytes = arena_array(p->arena, p->n_bytes + 1, 1);
    if (!p->bytes || !(p->texts = arena_array(p->arena, p->count, sizeof *p->texts)))
        return fail_memory(source->error);
    for (size_t i = 0; i < p->n_bytes; i++)
        if (!(p->bytes[i] = (char)values[i]))
            return fail(source->error, "a label holds a NUL character");
    for (size_t i = 0; i < p->count; i++) {
        int32_t start = p->offsets[i], end = p->offsets[i + 1];
        if (start < 0 || start > end || (size_t)end > p->n_bytes)
            return fail(source->error, "label %zu lies outside `values`", i);
        if (!(p->texts[i] = arena_string(p->arena, p->bytes + start, (size_t)(end - start))))
            return fail_memory(source->error);
    }
    return true;
}

/* The bytes of the character that starts here, or 0 if the text ends first. */
static size_t character_size(const char *at)
{
    unsigned char lead = (unsigned char)*at;
    size_t size = lead < 0xc0 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    return strnlen(at, size) == size ? size : 0;
}

static bool cuts_a_character(const struct packed_labels *p)
{
    for (size_t i = 0; i < p->count; i++)
        if (continues_character(p->bytes[p->offsets[i]]))
            return true;
    const char *at = p->bytes;
    while (character_size(at))
        at += character_size(at);
    return *at != '\0';
}

/* Moves past that many characters, or to NULL if there are fewer. */
static const char *skip_characters(const char *at, int32_t count)
{
    for (; at && count > 0; count--)
        at = character_size(at) ? at + character_size(at) : NULL;
    return at;
}

/* codes_by_bytes maps each label of the other reading to its code; it may be empty. */
static bool recut_by_characters(struct packed_labels *p, json_object *codes_by_bytes,
                                size_t *n_lost)
{
    const char *start = skip_characters(p->bytes, p->offsets[0]);
    for (size_t i = 0; i < p->count; i++) {
        const char *end = skip_characters(start, p->offsets[i + 1] - p->offsets[i]);
        if (end && !(p->texts[i] = arena_string(p->arena, start, (size_t)(end - start))))
            return false;
        json_object *other_code = end ? member(codes_by_bytes, p->texts[i]) : NULL;
        if (!end || (other_code && json_object_get_uint64(other_code) != i)) {
            ++*n_lost;
            if (!(p->texts[i] = arena_format(p->arena, "(lost label %zu)", i)))
                return false;
        }
        start = end;
    }
    return true;
}

bool xgboost_read_text_labels(const struct source *source, json_object *entry,
                              bool may_count_characters, struct labels *labels, size_t *n_lost)
{
    size_t n_offsets = list_length(member(entry, "offsets"));
    if (n_offsets < 2)
        return true;
    struct packed_labels p = {.arena = source->arena, .count = n_offsets - 1};
    if (!unpack(source, entry, &p))
        return false;
    *labels = (struct labels){.count = p.count, .text = p.texts, .kind = FM_LABEL_TEXT};
    bool counts_characters = cuts_a_character(&p);
    if (!counts_characters && !may_count_characters)
        return true;
    json_object *codes = json_object_new_object();
    bool ok = codes != NULL;
    for (size_t i = 0; ok && !counts_characters && i < p.count; i++)
        ok = json_object_object_add(codes, p.texts[i], json_object_new_uint64(i)) == 0;
    ok = ok && recut_by_characters(&p, codes, n_lost);
    json_object_put(codes);
    return ok || fail_memory(source->error);
}

/* Whether the file's bytes begin these labels, and its offsets count their characters or bytes. */
static bool was_cut_from(const struct packed_labels *p, const struct labels *whole)
{
    size_t used = 0;
    for (size_t i = 0; i < p->count; i++) {
        const char *text = whole->text[i];
        size_t size = strlen(text), kept = size < p->n_bytes - used ? size : p->n_bytes - used;
        int32_t length = p->offsets[i + 1] - p->offsets[i];
        if (memcmp(text, p->bytes + used, kept) != 0 ||
            ((size_t)length != size && skip_characters(text, length) != text + size))
            return false;
        used += kept;
    }
    return true;
}

bool xgboost_restore_labels(const struct source *source, json_object *entry, json_object *given,
                            struct labels *labels, size_t *n_lost)
{
    struct packed_labels p = {.arena = source->arena, .count = labels->count};
    struct labels whole;
    if (list_length(given) != p.count)
        return true;
    if (!unpack(source, entry, &p) || !labels_from_json(source, given, &whole))
        return false;
    if (was_cut_from(&p, &whole)) {
        *labels = whole;
        *n_lost = 0;
    }
    return true;
}
