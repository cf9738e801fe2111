/* One column in the layout of the Arrow C data interface. */
#include <math.h>
#include <stdlib.h>

#include "dispatch/rows/columns.h"

enum layout { UNKNOWN, NULLS, BITS, NUMBERS, DECIMALS, TEXT_32, TEXT_64, TEXT_VIEWS };

/* A view is a length, and then up to 12 bytes of text, or a prefix, a buffer and an offset. */
enum { VIEW_BYTES = 16, VIEW_INLINE_BYTES = 12 };

struct arrow_type {
    enum layout layout;
    fm_dtype dtype; /* of NUMBERS and BITS */
    size_t width;   /* bytes, of NUMBERS and DECIMALS */
    long scale;     /* of DECIMALS */
};

struct arrow_column {
    struct arrow_type type;
    const struct ArrowArray *array;
    size_t offset;
    const uint8_t *valid; /* NULL if all are */
};

/* "d:precision,scale" or "d:precision,scale,bits". */
static struct arrow_type decimal_type(const char *format)
{
    const char *comma = strchr(format, ',');
    char *end = NULL;
    long scale = comma ? strtol(comma + 1, &end, 10) : 0;
    long bits = end && *end == ',' ? strtol(end + 1, NULL, 10) : 128;
    bool is_known = comma && (bits == 32 || bits == 64 || bits == 128 || bits == 256);
    return (struct arrow_type){is_known ? DECIMALS : UNKNOWN, 0, (size_t)bits / 8, scale};
}

static struct arrow_type type_of(const char *format)
{
    static const struct {
        const char *format;
        struct arrow_type type;
    } types[] = {
        {"g", {NUMBERS, FM_F64, 8, 0}},    {"f", {NUMBERS, FM_F32, 4, 0}},
        {"e", {NUMBERS, FM_F16, 2, 0}},    {"l", {NUMBERS, FM_I64, 8, 0}},
        {"i", {NUMBERS, FM_I32, 4, 0}},    {"s", {NUMBERS, FM_I16, 2, 0}},
        {"c", {NUMBERS, FM_I8, 1, 0}},     {"L", {NUMBERS, FM_U64, 8, 0}},
        {"I", {NUMBERS, FM_U32, 4, 0}},    {"S", {NUMBERS, FM_U16, 2, 0}},
        {"C", {NUMBERS, FM_U8, 1, 0}},     {"u", {.layout = TEXT_32}},
        {"U", {.layout = TEXT_64}},        {"vu", {.layout = TEXT_VIEWS}},
        {"b", {BITS, FM_BOOL, 0, 0}},      {"n", {.layout = NULLS}},
        {"_pli128", {DECIMALS, 0, 16, 0}}, /* Polars' Int128 */
    };
    for (size_t i = 0; i < sizeof types / sizeof *types; i++)
        if (strcmp(format, types[i].format) == 0)
            return types[i].type;
    return strncmp(format, "d:", 2) == 0 ? decimal_type(format) : (struct arrow_type){0};
}

fm_dtype fmr_arrow_dtype(const struct ArrowSchema *schema)
{
    return schema->dictionary ? 0 : type_of(schema->format).dtype;
}

fm_status fmr_arrow_holds(const fm_encoder *encoder, size_t feature,
                          const struct ArrowSchema *schema, enum holds *holds, fm_error *error)
{
    const struct ArrowSchema *values = schema->dictionary ? schema->dictionary : schema;
    enum layout layout = type_of(values->format).layout;
    struct arrow_type own = type_of(schema->format);
    if (layout == UNKNOWN || (schema->dictionary && (values->dictionary || own.layout != NUMBERS ||
                                                     own.dtype >= FM_F16))) {
        struct quoted_text name = fmr_column_name(encoder, feature);
        return fm_fail(error, FM_ERR_UNSUPPORTED,
                       "column %s has %sthe Arrow format '%.40s'; make it a number or text",
                       name.text, *values->format == 't' ? "dates or times, in " : "",
                       values->format);
    }
    *holds = schema->dictionary  ? HOLDS_CATEGORIES
             : layout >= TEXT_32 ? HOLDS_TEXT
             : layout == NULLS   ? HOLDS_NOTHING
                                 : HOLDS_NUMBERS;
    return FM_OK;
}

static struct arrow_column column_of(const struct ArrowSchema *schema,
                                     const struct ArrowArray *array, size_t first)
{
    struct arrow_column column = {type_of(schema->format), array, (size_t)array->offset + first,
                                  NULL};
    if (column.type.layout != NULLS && array->null_count != 0)
        column.valid = array->buffers[0];
    return column;
}

static bool bit_at(const uint8_t *bits, size_t index)
{
    return bits[index / 8] >> index % 8 & 1;
}

static bool is_null(const struct arrow_column *column, size_t row)
{
    return column->valid && !bit_at(column->valid, column->offset + row);
}

static struct number_column numbers_of(const struct arrow_column *column)
{
    const char *values = column->array->buffers[1];
    return (struct number_column){values + column->offset * column->type.width, column->type.dtype,
                                  (ptrdiff_t)column->type.width};
}

/* Divides in place, and returns the remainder. */
static char divide_by_ten(uint32_t *words, size_t count)
{
    uint64_t rest = 0;
    while (count-- > 0) {
        rest = rest << 32 | words[count];
        words[count] = (uint32_t)(rest / 10);
        rest %= 10;
    }
    return (char)rest;
}

/* By way of its digits, since dividing by a power of ten would round twice. */
static fm_value decimal_at(const struct arrow_column *column, size_t row)
{
    enum { MOST_WORDS = 8, DIGITS_A_WORD = 10 };
    uint32_t words[MOST_WORDS] = {0};
    size_t width = column->type.width, n_words = width / 4, n_digits = n_words * DIGITS_A_WORD;
    memcpy(words, numbers_of(column).values + row * width, width);
    bool is_negative = words[n_words - 1] >> 31;
    for (size_t i = 0, carry = 1; is_negative && i < n_words; i++) {
        words[i] = ~words[i] + (uint32_t)carry;
        carry &= words[i] == 0;
    }
    char text[MOST_WORDS * DIGITS_A_WORD + 32] = {is_negative ? '-' : '+'};
    for (size_t i = n_digits; i > 0; i--)
        text[i] = (char)('0' + divide_by_ten(words, n_words));
    if (column->type.scale != 0)
        (void)snprintf(text + 1 + n_digits, sizeof text - 1 - n_digits, "e%ld",
                       -column->type.scale);
    return fmr_read_text(fmr_string(text));
}

/* A column of text, from its first row on. Locals of this type stay in registers. */
struct texts {
    const char *places;      /* offsets or views */
    const char *bytes, *end; /* of the offsets' text; for views, the end of the views */
    const void *const *buffers;
};

static inline int64_t offset_at(const char *offsets, enum layout layout, size_t row)
{
    return layout == TEXT_32 ? ((const int32_t *)offsets)[row] : ((const int64_t *)offsets)[row];
}

static inline struct texts texts_of(const struct arrow_column *column, enum layout layout,
                                    size_t count)
{
    size_t width = layout == TEXT_32 ? 4 : layout == TEXT_64 ? 8 : VIEW_BYTES;
    const void *const *buffers = column->array->buffers;
    const char *places = (const char *)buffers[1] + column->offset * width;
    if (layout == TEXT_VIEWS)
        return (struct texts){places, NULL, places + count * VIEW_BYTES, buffers};
    const char *bytes = buffers[2];
    return (struct texts){places, bytes, bytes + offset_at(places, layout, count), buffers};
}

/* *end is where the bytes that may be read after the text's start end. */
static inline fm_string text_at(struct texts texts, enum layout layout, size_t row,
                                const char **end)
{
    *end = texts.end;
    if (layout != TEXT_VIEWS) {
        int64_t start = offset_at(texts.places, layout, row);
        return (fm_string){texts.bytes + start,
                           (size_t)(offset_at(texts.places, layout, row + 1) - start)};
    }
    uint32_t view[4];
    memcpy(view, texts.places + row * VIEW_BYTES, VIEW_BYTES);
    if (view[0] <= VIEW_INLINE_BYTES)
        return (fm_string){texts.places + row * VIEW_BYTES + sizeof *view, view[0]};
    const char *bytes = (const char *)texts.buffers[2 + view[2]] + view[3];
    *end = bytes + view[0];
    return (fm_string){bytes, view[0]};
}

static fm_value value_at(const struct arrow_column *column, size_t row)
{
    enum layout layout = column->type.layout;
    size_t index = column->offset + row;
    if (layout == NULLS || is_null(column, row))
        return (fm_value){.kind = FM_VALUE_MISSING};
    if (layout == BITS)
        return (fm_value){.kind = FM_VALUE_BOOLEAN,
                          .integer = bit_at(column->array->buffers[1], index)};
    if (layout == DECIMALS)
        return decimal_at(column, row);
    if (layout == NUMBERS) {
        struct number_column numbers = numbers_of(column);
        return fmr_number_at(&numbers, row);
    }
    const char *end = NULL;
    return (fm_value){.kind = FM_VALUE_TEXT,
                      .text = text_at(texts_of(column, layout, row + 1), layout, row, &end)};
}

/* The inner loop for text: takes rows from `row` on while they hold known, short labels. */
static inline __attribute__((always_inline)) size_t
put_short_labels(struct column_sink *sink, const struct arrow_column *column, enum layout layout,
                 bool has_nulls, size_t row, size_t count)
{
    const struct label_table labels = *sink->rule->labels;
    const struct texts texts = texts_of(column, layout, count);
    double *out = sink->out;
    size_t stride = sink->stride, first = row;
    for (; row < count && !(has_nulls && is_null(column, row)); row++, out += stride) {
        const char *end = NULL;
        fm_string text = text_at(texts, layout, row, &end);
        if (text.length > KEY_BYTES || end - text.start < KEY_BYTES)
            break;
        int32_t code = fmr_labels_find_short(&labels, text.start, text.length);
        if (code == NO_LABEL)
            break;
        *out = code;
    }
    sink->out = out;
    sink->row += row - first;
    return row;
}

/* Apart, so that its loops have the registers to themselves. */
static __attribute__((noinline)) size_t put_run(struct column_sink *sink,
                                                const struct arrow_column *column, size_t row,
                                                size_t count)
{
#define FOR_LAYOUT(layout)                                                                         \
    case layout:                                                                                   \
        return column->valid ? put_short_labels(sink, column, layout, true, row, count)            \
                             : put_short_labels(sink, column, layout, false, row, count)
    switch (sink->rule->labels ? column->type.layout : UNKNOWN) {
        FOR_LAYOUT(TEXT_32);
        FOR_LAYOUT(TEXT_64);
        FOR_LAYOUT(TEXT_VIEWS);
    default:
        return row;
    }
}

/* What lies under a null may be anything, so only plain numbers can be copied and then mended. */
static void put_plain_numbers(struct column_sink *sink, const struct arrow_column *column,
                              size_t count)
{
    double *out = sink->out;
    struct number_column numbers = numbers_of(column);
    fmr_put_numbers(sink, &numbers, count);
    for (size_t row = 0; column->valid && row < count; row++)
        if (is_null(column, row))
            out[row * sink->stride] = NAN;
}

struct coded_column {
    struct arrow_column positions, entries;
};

static size_t position_at(const void *context, size_t row)
{
    fm_value position = value_at(&((const struct coded_column *)context)->positions, row);
    return position.kind == FM_VALUE_MISSING ? SIZE_MAX : (size_t)position.unsigned_integer;
}

static fm_value entry_at(const void *context, size_t position)
{
    return value_at(&((const struct coded_column *)context)->entries, position);
}

bool fmr_put_arrow(struct column_sink *sink, const struct ArrowSchema *schema,
                   const struct ArrowArray *array, size_t first, size_t count)
{
    if (count == 0)
        return true;
    struct arrow_column column = column_of(schema, array, first);
    if (schema->dictionary) {
        struct coded_column coded = {column, column_of(schema->dictionary, array->dictionary, 0)};
        struct dictionary_column dictionary = {&coded, (size_t)array->dictionary->length,
                                               position_at, entry_at};
        return fmr_put_dictionary(sink, &dictionary, count);
    }
    if (column.type.layout == NUMBERS && fmr_is_plain(sink->rule) && !sink->judges_numbers) {
        put_plain_numbers(sink, &column, count);
        return true;
    }
    for (size_t row = 0; (row = put_run(sink, &column, row, count)) < count; row++) {
        fm_value value = value_at(&column, row);
        if (!fmr_put_value(sink, &value))
            return false;
    }
    return true;
}
