/* Reads what `fatmodel host --json` writes. jsmn is a header, so that every build has it. */
#define JSMN_STATIC
#define JSMN_STRICT
#define JSMN_PARENT_LINKS
#include <jsmn.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "dispatch/cli/host_description.h"
#include "fatmodel_error.h"

#define fail(error, ...) (fm_set_error(error, FM_ERR_FORMAT, __VA_ARGS__), false)

enum { MAX_TOKENS = 4096 }; /* a description has about 60 */

struct document {
    char *text;
    jsmntok_t *tokens;
    int count;
};

/* NULL unless the token is a string. Its closing quote becomes its end. */
static const char *string_of(const struct document *json, const jsmntok_t *token)
{
    if (!token || token->type != JSMN_STRING)
        return NULL;
    json->text[token->end] = '\0';
    return json->text + token->start;
}

static const jsmntok_t *member(const struct document *json, const char *name)
{
    for (const jsmntok_t *key = json->tokens; key < json->tokens + json->count; key++) {
        const char *text = key->parent == 0 && key->size > 0 ? string_of(json, key) : NULL;
        if (text && strcmp(text, name) == 0)
            return key + 1;
    }
    return NULL;
}

static bool take_features(const struct document *json, const jsmntok_t *list, fm_host *host,
                          fm_error *error)
{
    for (int i = 1; i <= list->size; i++) {
        const char *name = string_of(json, list + i);
        if (!name || list[i].size > 0) /* jsmn takes "a": "b" in a list */
            return fail(error, "item %d of \"features\" is not a string", i);
        if (strchr(name, '\\'))
            return fail(error, "item %d of \"features\" has an escape; write its name plainly", i);
        host->features |= fm_cpu_feature(name); /* a newer loader may know more */
    }
    return true;
}

static bool take_host(const struct document *json, fm_host *host, fm_error *error)
{
    const char *os = string_of(json, member(json, "os"));
    const char *arch = string_of(json, member(json, "arch"));
    const jsmntok_t *features = member(json, "features");
    if (!arch || !features || features->type != JSMN_ARRAY)
        return fail(error,
                    "expected \"arch\" and a list \"features\", as `fatmodel host --json` writes");
    if (os && !system_named(os, &host->system))
        return fail(error, "\"os\" is \"%.40s\", not linux, windows or macos", os);
    if (strcasecmp(arch, "x86_64") == 0)
        host->arch = FM_ARCH_X86_64;
    else if (strcasecmp(arch, "aarch64") == 0)
        host->arch = FM_ARCH_AARCH64;
    else if (strcasecmp(arch, "other") != 0)
        return fail(error, "\"arch\" is \"%.40s\", not x86_64, aarch64 or other", arch);
    return take_features(json, features, host, error);
}

static bool tokenize(struct document *json, fm_error *error)
{
    jsmn_parser parser;
    jsmn_init(&parser);
    json->count = jsmn_parse(&parser, json->text, strlen(json->text), json->tokens, MAX_TOKENS);
    int end = json->tokens->end;
    if (end > 0 && json->text[end + strspn(json->text + end, " \t\r\n")])
        return fail(error, "text follows the JSON at byte %d; give each host its own file", end);
    if (json->count == JSMN_ERROR_NOMEM)
        return fail(error, "the JSON may hold at most %d values", MAX_TOKENS);
    return json->count > 0 || fail(error, "invalid JSON at byte %u: unexpected %s", parser.pos,
                                   json->count == JSMN_ERROR_PART ? "end of data" : "character");
}

bool host_parse_json(char *text, fm_host *host, fm_error *error)
{
    struct document json = {.tokens = calloc(MAX_TOKENS, sizeof *json.tokens)};
    json.text = text;
    bool ok = json.tokens ? tokenize(&json, error) && take_host(&json, host, error)
                          : fail(error, "out of memory");
    free(json.tokens);
    return ok;
}
