/* json-c parses everything. This file only finds where each tree starts and ends. */
#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "pack/readers/common/document.h"
#include "pack/readers/common/limits.h"

struct parser {
    const char *text, *end;
    const char *fed; /* json-c has been given all before this */
    json_tokener *tokener;
    json_object *result;
    struct error *error;
};

static const char *skip_spaces(const char *at)
{
    while (isspace((unsigned char)*at))
        at++;
    return at;
}

/* These two start at the opening character and return what follows, or `end`. */
static const char *skip_string(const char *at, const char *end)
{
    for (at++; at < end; at++) {
        if (*at == '"')
            return at + 1;
        at += *at == '\\';
    }
    return end;
}

static const char *skip_object(const char *at, const char *end)
{
    size_t depth = 0;
    while ((at += strcspn(at, "\"{}")) < end && *at) {
        if (*at == '"')
            at = skip_string(at, end);
        else if (*at++ == '{')
            depth++;
        else if (depth-- <= 1)
            return at;
    }
    return end;
}

static bool fail_syntax(const struct parser *p, const char *at, const char *cause)
{
    if (at >= p->end)
        return fail(p->error, "the JSON ends early: the file is truncated");
    size_t line = 1, column = 1;
    for (const char *c = p->text; c < at; c++) {
        line += *c == '\n';
        column = *c == '\n' ? 1 : column + 1;
    }
    return fail(p->error, "line %zu, column %zu: invalid JSON: %s", line, column, cause);
}

/* Gives json-c the text up to `stop`, or up to the end of the value if that comes first. */
static bool feed(struct parser *p, const char *stop)
{
    while (!p->result && p->fed < stop) {
        int length = stop - p->fed < INT_MAX ? (int)(stop - p->fed) : INT_MAX;
        p->result = json_tokener_parse_ex(p->tokener, p->fed, length);
        enum json_tokener_error status = json_tokener_get_error(p->tokener);
        p->fed += json_tokener_get_parse_end(p->tokener);
        if (status == json_tokener_error_depth)
            return fail(p->error, "the JSON is nested over %d deep, the limit",
                        DOCUMENT_MAX_NESTING);
        if (!p->result && status != json_tokener_continue)
            return fail_syntax(p, p->fed, json_tokener_error_desc(status));
    }
    return true;
}

/* `at` follows the list's bracket. json-c is given each tree's offset in place of the tree. */
static bool feed_tree_list(struct parser *p, const char *at)
{
    int64_t n_trees = 0;
    for (at = skip_spaces(at); *at != ']'; at = skip_spaces(at + (*at == ','))) {
        if (!feed(p, at))
            return false;
        if (p->result)
            return true;
        if (*at != '{')
            return fail_syntax(p, at, "a tree must be an object");
        if (!forest_within_limits(++n_trees, 0, p->error))
            return false;
        char offset[32];
        int length = snprintf(offset, sizeof offset, "%td ", at - p->text);
        json_object_put(json_tokener_parse_ex(p->tokener, offset, length));
        if (json_tokener_get_error(p->tokener) != json_tokener_continue)
            return fail_syntax(p, at, "expected a comma");
        p->fed = at = skip_spaces(skip_object(at, p->end));
    }
    return true;
}

static bool feed_document(struct parser *p)
{
    const char *at = p->text;
    while (!p->result && (at = memchr(at, '"', (size_t)(p->end - at)))) {
        const char *key = at + 1, *colon = skip_spaces(at = skip_string(at, p->end));
        if (*colon != ':' || !is_tree_list_key(key, (size_t)(at - 1 - key)))
            continue;
        const char *bracket = skip_spaces(colon + 1);
        if (*bracket == '[' && !feed_tree_list(p, bracket + 1))
            return false;
        at = at > p->fed ? at : p->fed;
    }
    if (!feed(p, p->end))
        return false;
    return (p->result && skip_spaces(p->fed) == p->end) ||
           fail_syntax(p, skip_spaces(p->fed), "text after the end of the model");
}

static bool feed_tree(struct parser *p)
{
    return feed(p, p->end) && (p->result || fail_syntax(p, p->end, ""));
}

static json_object *parse(const struct source *source, size_t offset,
                          bool (*feed_all)(struct parser *p))
{
    const char *text = (const char *)source->bytes.data;
    struct parser p = {.text = text,
                       .end = text + source->bytes.size,
                       .fed = text + offset,
                       .tokener = json_tokener_new_ex(DOCUMENT_MAX_NESTING),
                       .error = source->error};
    if (!p.tokener) {
        (void)fail_memory(source->error);
        return NULL;
    }
    json_tokener_set_flags(p.tokener, JSON_TOKENER_STRICT | JSON_TOKENER_ALLOW_TRAILING_CHARS);
    bool ok = feed_all(&p);
    json_tokener_free(p.tokener);
    if (!ok)
        json_object_put(p.result);
    return ok ? p.result : NULL;
}

static json_object *parse_tree(const struct source *source, size_t offset)
{
    return parse(source, offset, feed_tree);
}

bool parse_json_document(const struct source *source, struct document *document)
{
    *document = (struct document){source, parse(source, 0, feed_document), parse_tree};
    return document->root != NULL;
}
