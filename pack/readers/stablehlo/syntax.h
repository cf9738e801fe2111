/* StableHLO text as a tree. Pretty ops are stored as their generic form would be, so that the
 * lowering sees one spelling. The tree points into the text, which must outlive it. */
#ifndef PACK_READERS_STABLEHLO_SYNTAX_H
#define PACK_READERS_STABLEHLO_SYNTAX_H

#include <stdint.h>

#include "fatmodel.h"
#include "pack/base/arena.h"
#include "pack/base/bytes.h"
#include "pack/base/error.h"

enum {
    HLO_MAX_NESTING = 200, /* of regions, attributes, types and calls */
    HLO_MAX_OPS = 4000000, /* in the text, and again once calls are inlined */
    HLO_DYNAMIC = -1,      /* a size written as `?` */
};

struct hlo_text {
    const char *start;
    size_t length;
};

/* The arguments for "%.*s", cut to what a message can hold. */
#define HLO_SHOWN(text) (int)((text).length < 160 ? (text).length : 160), (text).start

enum hlo_type_kind { HLO_TENSOR, HLO_TUPLE, HLO_TOKEN, HLO_UNSUPPORTED_TYPE };

struct hlo_type {
    enum hlo_type_kind kind;
    struct hlo_text text;
    fm_dtype dtype; /* if it is complex, of each part */
    bool is_complex;
    size_t count; /* a tensor's rank, or a tuple's elements */
    const int64_t *shape;
    const struct hlo_type *elements;
};

struct hlo_types {
    size_t count;
    struct hlo_type *items;
};

enum hlo_attribute_kind {
    HLO_OPAQUE,  /* skipped: nothing here depends on it */
    HLO_INTEGER, /* also true and false */
    HLO_FLOAT,
    HLO_WORD,   /* a string (escapes left as they are), a symbol or a member of an enumeration */
    HLO_LIST,   /* also array<...> */
    HLO_DICT,   /* its items have names */
    HLO_FIELDS, /* dimension numbers: a dictionary whose items count as the op's own */
    HLO_DENSE,  /* text is what stands in dense<...>, not yet decoded */
    HLO_RESOURCE,
};

struct hlo_attribute {
    enum hlo_attribute_kind kind;
    struct hlo_text name, text;
    int64_t integer;
    const struct hlo_type *type; /* of HLO_DENSE and HLO_RESOURCE */
    size_t count;
    struct hlo_attribute *first, *last, *next; /* its items, and its next sibling */
};

/* Values are numbered through the whole module. */
typedef uint32_t hlo_slot;

struct hlo_argument {
    hlo_slot slot;
    struct hlo_type type;
    struct hlo_text location;
};

struct hlo_region {
    size_t n_arguments;
    struct hlo_argument *arguments;
    struct hlo_op *first;
};

/* Modules and functions are ops too. */
struct hlo_op {
    struct hlo_text name;
    struct hlo_text location; /* what stands in loc(...); may be empty */
    size_t line;
    size_t n_operands, n_regions;
    hlo_slot *operands;
    struct hlo_region *regions;
    struct hlo_types results;
    hlo_slot first_result;
    struct hlo_attribute attributes; /* a dictionary */
    struct hlo_op *next;
};

/* A sorted table of what the text defines by name. */
struct hlo_definitions {
    size_t count, capacity;
    struct hlo_definition {
        struct hlo_text name, text;
        const struct hlo_op *op;
    } *items;
};

struct hlo_module {
    size_t n_slots;
    struct hlo_definitions functions, locations, resources;
};

/* text is followed by a NUL. */
bool hlo_parse(struct bytes text, struct arena *arena, struct hlo_module *module,
               struct error *error);

struct hlo_text hlo_text_of(const char *string);
bool hlo_is(struct hlo_text text, const char *string);
bool hlo_same(struct hlo_text a, struct hlo_text b);
/* Removes the prefix if text starts with it. */
bool hlo_strip(struct hlo_text *text, const char *prefix);
/* A string's text with its escapes resolved, or NULL if memory runs out. */
char *hlo_unescape(struct hlo_text text, struct arena *arena);
/* The value of a hexadecimal digit, or -1. */
int hlo_hex_digit(char digit);

void hlo_sort_definitions(struct hlo_definitions *table);
/* These return NULL if there is none. dict and list may be NULL. */
const struct hlo_definition *hlo_find(const struct hlo_definitions *table, struct hlo_text name);
const struct hlo_attribute *hlo_field(const struct hlo_attribute *dict, const char *name);
const struct hlo_attribute *hlo_item(const struct hlo_attribute *list, size_t index);

/* What a location says for people. Parts that it lacks are empty. */
struct hlo_place {
    struct hlo_text name; /* the outermost name, such as an argument's */
    struct hlo_text file;
    long line;
};

struct hlo_place hlo_place_of(const struct hlo_module *module, struct hlo_text location);

#endif
