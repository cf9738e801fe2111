#include "pack/command/provenance.h"

#include <stdlib.h>

#include "dispatch/support/utf8.h"

/* Every load reads the metadata, so it stays small. */
enum { MAX_KEY_BYTES = 256, MAX_USER_BYTES = 64 << 10 };

#define SAFE_IN_A_SHELL "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.,=+/"

/* `library` and `library_version` are not among them, since many model files do not tell. */
static bool is_reserved(const char *key)
{
    return strstr(key, "source_sha256") == key || !strcmp(key, "signature_sha256") ||
           !strcmp(key, "fatmodel_version") || !strcmp(key, "pack_options") ||
           !strcmp(key, "error_bound");
}

bool add_user_entry(const char *key, const char *value, struct request *request)
{
    struct metadata *user = &request->user_metadata;
    struct error *error = request->source.error;
    const char *earlier = metadata_get(user, key);
    if (strlen(key) > MAX_KEY_BYTES || !fms_is_utf8(key))
        return fail(error, "a metadata key is UTF-8 text of at most %d bytes", MAX_KEY_BYTES);
    if (!fms_is_utf8(value))
        return fail(error, "the value of the metadata key '%s' is not UTF-8", key);
    if (is_reserved(key))
        return fail(error, "the metadata key '%s' is the packer's own; choose another", key);
    if (earlier && strcmp(earlier, value) != 0)
        return fail(error, "the metadata key '%s' is given two values", key);
    metadata_set(user, key, value);
    size_t size = 0;
    for (size_t i = 0; i < user->count; i++)
        size += strlen(user->entries[i].key) + strlen(user->entries[i].value);
    return size <= MAX_USER_BYTES ||
           fail(error, "with '%s', the metadata takes more than %d KiB", key, MAX_USER_BYTES >> 10);
}

bool parse_meta(char *text, struct request *request)
{
    char *equals = strchr(text, '=');
    if (!equals || equals == text)
        return fail(request->source.error, "--meta takes KEY=VALUE, not '%s'", text);
    *equals = '\0';
    return add_user_entry(text, equals + 1, request);
}

static void put_shell_word(FILE *out, const char *word)
{
    const char *quote = word[strspn(word, SAFE_IN_A_SHELL)] ? "'" : "";
    fputs(quote, out);
    for (; *word; word++)
        if (*word == '\'')
            fputs("'\\''", out);
        else
            fputc(*word, out);
    fputs(quote, out);
}

/* In the table's order, since Python may pass them as a set. */
static void put_variants(FILE *out, variant_set set)
{
    for (const char *before = " --variants "; set; set &= set - 1, before = ",")
        fprintf(out, "%s%s", before, variant_at((size_t)__builtin_ctz(set))->target.name);
}

static bool set_options(const struct request *request, struct metadata *metadata)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return false;
    for (size_t i = 0; i < request->n_settings; i++) {
        fprintf(out, " --%s%s", request->settings[i].name, request->settings[i].value ? " " : "");
        if (request->settings[i].value)
            put_shell_word(out, request->settings[i].value);
    }
    put_variants(out, request->variants);
    bool is_whole = fclose(out) == 0;
    if (is_whole)
        metadata_set(metadata, "pack_options", text + (size > 0));
    free(text);
    return is_whole;
}

/* Stamps were once only numbers, which programs read as a fact. */
static bool add_stamp_fact(const char *stamp, struct arena *arena, struct program *program)
{
    int64_t number;
    return !stamp || !parse_count(stamp, 0, &number) ||
           add_fact(program, "stamp", (uint64_t)number, arena);
}

bool add_provenance(const struct request *request, struct program *program)
{
    const struct source *source = &request->source;
    const struct metadata *user = &request->user_metadata;
    struct metadata *all = source->metadata;
    metadata_set(all, "fatmodel_version", FM_VERSION);
    metadata_set_sha256(all, "source_sha256", source->bytes);
    if (program->error_bound)
        metadata_set(all, "error_bound", program->error_bound);
    if (!metadata_get(all, "library") && program->signature.library)
        metadata_set(all, "library", program->signature.library);
    for (size_t i = 0; i < user->count; i++)
        metadata_set(all, user->entries[i].key, user->entries[i].value);
    bool is_whole = set_options(request, all) && !all->lacks_memory && !user->lacks_memory &&
                    add_stamp_fact(metadata_get(user, "stamp"), source->arena, program);
    program->metadata = *all;
    return is_whole || fail_memory(source->error);
}
