#include "dispatch/rows/labels.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#define NUMBER_KEY UINT32_MAX /* in place of a length */

/* A collision costs a mispredicted branch, so a table that fits the cache anyway is kept sparse. */
enum { FEW_LABELS = 2048, SLOTS_FOR_FEW = 8, SLOTS_FOR_MANY = 2 };
enum number_form { WHOLE, NEGATIVE_WHOLE, FLOAT_BITS };

/* Little-endian and padded with zeros; two loads that overlap are quicker than a loop. */
static uint64_t word_of(const char *bytes, size_t length)
{
    uint64_t word = 0;
    if (length >= 8) {
        memcpy(&word, bytes, 8);
    } else if (length >= 4) {
        uint32_t head, tail;
        memcpy(&head, bytes, 4);
        memcpy(&tail, bytes + length - 4, 4);
        word = head | (uint64_t)tail << 8 * (length - 4);
    } else if (length > 0) {
        word = (uint8_t)bytes[0] | (uint64_t)(uint8_t)bytes[length / 2] << 8 * (length / 2) |
               (uint64_t)(uint8_t)bytes[length - 1] << 8 * (length - 1);
    }
    return word;
}

static struct label_slot text_key(fm_string text)
{
    struct label_slot key = {.words = {word_of(text.start, text.length)},
                             .length =
                                 text.length < NUMBER_KEY ? (uint32_t)text.length : NUMBER_KEY - 1};
    for (size_t at = 8; at < text.length; at += 8) {
        uint64_t mixed = key.words[1] * 0x9e3779b97f4a7c15U;
        key.words[1] = (mixed ^ mixed >> 29) + word_of(text.start + at, text.length - at);
    }
    return key;
}

/* Whole numbers are exact to 64 bits, whichever type holds them. */
static struct label_slot exact_key(const fm_value *value)
{
    struct label_slot key = {.words = {value->unsigned_integer, WHOLE}, .length = NUMBER_KEY};
    if (value->kind != FM_VALUE_NUMBER) {
        if (value->kind == FM_VALUE_INTEGER && value->integer < 0)
            key.words[1] = NEGATIVE_WHOLE;
        return key;
    }
    double number = value->number;
    if (number >= 0 && number < 0x1p64 && (double)(uint64_t)number == number) {
        key.words[0] = (uint64_t)number;
    } else if (number < 0 && number >= -0x1p63 && (double)(int64_t)number == number) {
        key.words[0] = (uint64_t)(int64_t)number;
        key.words[1] = NEGATIVE_WHOLE;
    } else {
        key.words[1] = FLOAT_BITS;
    }
    return key;
}

/* Numbers in even steps, such as days in nanoseconds, could crowd under a hash that only
 * multiplies. This mixing can be undone, so unequal numbers stay unequal. */
static struct label_slot number_key(const fm_value *value)
{
    struct label_slot key = exact_key(value);
    key.words[0] *= 0x9e3779b97f4a7c15U;
    key.words[0] ^= key.words[0] >> 32;
    return key;
}

/* The key's slot, or the free one where it would go. */
static struct label_slot *slot_of(const struct label_table *table, struct label_slot key,
                                  fm_string text)
{
    for (size_t i = fmr_first_slot(table, key.words[0], key.words[1]);; i = (i + 1) & table->mask) {
        struct label_slot *slot = &table->slots[i];
        if (slot->code == NO_LABEL ||
            (slot->words[0] == key.words[0] && slot->words[1] == key.words[1] &&
             slot->length == key.length &&
             (text.length <= KEY_BYTES || fmr_same(text, table->texts[slot->code]))))
            return slot;
    }
}

bool fmr_labels_start(struct label_table *table, size_t count)
{
    /* More than 2 a label, since one of an unknown kind takes two, and one must stay free. */
    size_t n_slots = 2;
    while (n_slots <= count * (count <= FEW_LABELS ? SLOTS_FOR_FEW : SLOTS_FOR_MANY))
        n_slots *= 2;
    *table = (struct label_table){
        .count = count, .mask = n_slots - 1, .shift = __builtin_clzll(n_slots - 1)};
    table->slots = calloc(n_slots, sizeof *table->slots);
    table->texts = calloc(count + 1, sizeof *table->texts);
    for (size_t i = 0; table->slots && i < n_slots; i++)
        table->slots[i].code = NO_LABEL;
    return table->slots && table->texts;
}

static void insert(struct label_table *table, struct label_slot key, fm_string text, size_t code)
{
    key.code = (int32_t)code;
    *slot_of(table, key, text) = key;
}

static fm_value as_float32(fm_value value)
{
    if (value.kind == FM_VALUE_NUMBER && fabs(value.number) <= FLT_MAX)
        value.number = (float)value.number;
    return value;
}

/* Whether Python prints some number or boolean so: 7 and True, but not 007 or true. */
static bool is_spelled_as_number(const char *text)
{
    const char *digits = text + (*text == '-');
    return strcmp(text, "True") == 0 || strcmp(text, "False") == 0 ||
           (strspn(digits, "0123456789.e+-") == strlen(digits) &&
            (*digits > '0' || (*digits == '0' && (!digits[1] || digits[1] == '.'))));
}

void fmr_labels_add(struct label_table *table, size_t code, const char *text, fm_label_kind kind)
{
    fm_string string = table->texts[code] = fmr_string(text);
    bool is_text = kind == FM_LABEL_TEXT || kind == FM_LABEL_UNKNOWN;
    if (is_text)
        insert(table, text_key(string), string, code);
    table->has_text |= is_text;
    if (kind == FM_LABEL_TEXT || (is_text && !is_spelled_as_number(text)))
        return;
    fm_value number = fmr_read_text(string);
    if (kind == FM_LABEL_FLOAT32)
        number = as_float32(number);
    if (fmr_is_number(&number))
        insert(table, number_key(&number), (fm_string){0}, code);
    table->has_numbers |= !is_text;
    /* The packer's JSON parser turns a longer integer into the nearest of 64 bits. */
    table->may_be_cut |= kind == FM_LABEL_INTEGER && (strcmp(text, "18446744073709551615") == 0 ||
                                                      strcmp(text, "-9223372036854775808") == 0);
    table->has_float32 |= kind == FM_LABEL_FLOAT32;
}

void fmr_labels_release(struct label_table *table)
{
    free(table->slots);
    free(table->texts);
}

static int32_t find_text(const struct label_table *table, fm_string text)
{
    return slot_of(table, text_key(text), text)->code;
}

static int32_t find_number(const struct label_table *table, const fm_value *value)
{
    return fmr_is_number(value) ? slot_of(table, number_key(value), (fm_string){0})->code
                                : NO_LABEL;
}

/* For text that may be how an object prints. */
static int32_t find_printed(const struct label_table *table, fm_string text)
{
    int32_t code = find_text(table, text);
    char room[RESPELLING_BYTES];
    if (code != NO_LABEL || (text = fmr_respell(text, room)).length == 0)
        return code;
    return find_text(table, text);
}

/* Spreadsheets respell the texts True and False as they do truth values. */
static int32_t find_respelled(const struct label_table *table, fm_string text)
{
    fm_value value = fmr_read_text(text);
    if (table->count > 2 || value.kind != FM_VALUE_BOOLEAN)
        return NO_LABEL;
    for (size_t code = 0; code < table->count; code++) {
        fm_value label = fmr_read_text(table->texts[code]);
        if (label.kind == FM_VALUE_BOOLEAN && label.integer == value.integer)
            return (int32_t)code;
    }
    return NO_LABEL;
}

static int32_t find_cell(const struct label_table *table, const fm_value *cell)
{
    int32_t as_text = NO_LABEL;
    if (table->has_text && (cell->text.length > 0 || cell->kind == FM_VALUE_QUOTED_CELL))
        as_text = find_text(table, cell->text);
    if (table->has_text && as_text == NO_LABEL && fmr_trimmed(cell->text).length > 0)
        as_text = find_printed(table, fmr_trimmed(cell->text));
    if (!table->has_numbers)
        return as_text == NO_LABEL ? find_respelled(table, cell->text) : as_text;
    fm_value number = fmr_read_text(cell->text);
    int32_t as_number = find_number(table, &number);
    /* A float32 is written with the few digits that tell it from other float32 values. */
    if (as_number == NO_LABEL && table->has_float32) {
        number = as_float32(number);
        as_number = find_number(table, &number);
    }
    if (as_text == NO_LABEL || as_number == NO_LABEL)
        return as_text == NO_LABEL ? as_number : as_text;
    return AMBIGUOUS_LABEL;
}

int32_t fmr_labels_find(const struct label_table *table, const fm_value *value)
{
    if (value->kind == FM_VALUE_TEXT)
        return find_text(table, value->text);
    if (value->kind == FM_VALUE_OTHER)
        return find_printed(table, value->text);
    return fmr_is_cell(value) ? find_cell(table, value) : find_number(table, value);
}
