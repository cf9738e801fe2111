#include "dispatch/cli/json.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "dispatch/support/utf8.h"

static void put_string(const char *text)
{
    putchar('"');
    for (const char *end = text + strlen(text); text < end;) {
        for (size_t valid = fms_utf8_span(text, (size_t)(end - text)); valid; valid--, text++)
            if ((unsigned char)*text < ' ')
                printf("\\u%04x", *text);
            else
                printf("%s%c", *text == '"' || *text == '\\' ? "\\" : "", *text);
        if (text < end) {
            fputs("\\ufffd", stdout);
            text++;
        }
    }
    putchar('"');
}

static void start_item(struct json *json, const char *key, bool own_line)
{
    if (json->has_item)
        fputs(own_line ? "," : ", ", stdout);
    if (own_line && json->depth > 0)
        printf("\n%*s", 2 * json->depth, "");
    json->has_item = true;
    json->multiline |= own_line;
    if (key) {
        put_string(key);
        fputs(": ", stdout);
    }
}

void json_open(struct json *json, const char *key, char bracket)
{
    start_item(json, key, true);
    putchar(bracket);
    *json = (struct json){.depth = json->depth + 1};
}

void json_close(struct json *json, char bracket)
{
    if (json->multiline)
        printf("\n%*s", 2 * (json->depth - 1), "");
    putchar(bracket);
    *json = (struct json){.depth = json->depth - 1, .has_item = true, .multiline = true};
    if (json->depth == 0)
        putchar('\n');
}

void json_text(struct json *json, const char *key, const char *text)
{
    start_item(json, key, key != NULL);
    if (text)
        put_string(text);
    else
        fputs("null", stdout);
}

void json_plain(struct json *json, const char *key, const char *format, ...)
{
    va_list arguments;
    start_item(json, key, key != NULL);
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
}

void json_count(struct json *json, const char *key, uint64_t count)
{
    json_plain(json, key, "%" PRIu64, count);
}

void json_truth(struct json *json, const char *key, bool truth)
{
    json_plain(json, key, "%s", truth ? "true" : "false");
}

void json_hash(struct json *json, const char *key, uint64_t hash)
{
    json_plain(json, key, "\"%016" PRIx64 "\"", hash);
}
