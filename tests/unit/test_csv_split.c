/* Splitting CSV, however the text is cut into pieces. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dispatch/support/csv_split.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

static bool describe_record(void *stream, const struct csv_record *record)
{
    fprintf(stream, "%zu", record->line);
    for (size_t i = 0; i < record->n_cells; i++) {
        CHECK(strlen(csv_cell(record, i)) == csv_cell_length(record, i), "cell %zu", i);
        fprintf(stream, record->is_quoted[i] ? "<%s>" : "[%s]", csv_cell(record, i));
    }
    return true;
}

/* Each record as LINE[CELL]<QUOTED CELL>, then any problem. For free(). */
static char *split(const char *text, size_t size, char separator, size_t piece)
{
    char *result = NULL;
    size_t result_size = 0;
    FILE *stream = open_memstream(&result, &result_size);
    struct csv_splitter splitter;
    csv_split_start(&splitter, separator, describe_record, stream);
    for (size_t at = 0; at < size; at += piece)
        csv_split_feed(&splitter, text + at, size - at < piece ? size - at : piece);
    if (!csv_split_finish(&splitter))
        fprintf(stream, "%zu %.15s", splitter.record.line, splitter.problem);
    csv_split_release(&splitter);
    fclose(stream);
    return result;
}

TEST(quotes_and_line_ends_are_understood)
{
    static const char *const cases[][2] = {
        {"a, b ,\r\n\r\n \t\nc\rd", "1[a][ b ][]4[c]5[d]"},
        {"\"a,\"\"b\"\"\n\",\"\"\n\"\"\n,", "1<a,\"b\"\n><>3<>4[][]"},
        {"5\" disk,\"a \"b\" c\",\"d\"", "1[5\" disk]<a \"b\" c><d>"},
        {"a\n\"b,c\nd", "1[a]2 a quote is neve"},
        {"1,\"a\" \n2,\"b\"\n", "1 text follows a "},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char *got = split(cases[i][0], strlen(cases[i][0]), ',', 100);
        CHECK(strcmp(got, cases[i][1]) == 0, "case %zu gives %s", i, got);
        free(got);
    }
}

/* Pieces of one byte never take the path that reads blocks. */
TEST(blocks_split_as_single_bytes_do)
{
    static const char special[] = ",,,;;\t\t\n\r\"\" \x01\x0e!#+-\xac\xa2\x8a\xff";
    struct random random = {test_seed()};
    for (int i = 0; i < 10000; i++) {
        char text[300];
        size_t size = 1 + random_below(&random, sizeof text);
        size_t choices = (sizeof special - 1) * (1 + random_below(&random, 4));
        for (size_t at = 0; at < size; at++) {
            size_t choice = random_below(&random, choices);
            text[at] = *(choice < sizeof special - (i % 8 > 0) ? special + choice : "x");
        }
        char *want = split(text, size, ",;\t"[i % 3], 1);
        char *got = split(text, size, ",;\t"[i % 3], 64 + random_below(&random, size));
        CHECK(strcmp(got, want) == 0, "text %d gives %s, not %s", i, got, want);
        free(want);
        free(got);
    }
}

TEST(a_row_past_the_limits_is_refused)
{
    size_t size = CSV_MAX_RECORD_BYTES + 1;
    char *text = malloc(size);
    static const char *const wanted[] = {"1 the row is long", "1 the row has mor"};
    for (size_t i = 0; i < 2; i++) {
        char *got = split(memset(text, "x,"[i], size), size, ',', size);
        CHECK(strcmp(got, wanted[i]) == 0, "%.40s", got);
        free(got);
    }
    free(text);
}
