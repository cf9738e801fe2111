/* Binding rules, on models made of plain C functions. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fatmodel_bind.h"
#include "tests/support/test.h"

#define SHAPE(...)                                                                                 \
    sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), (const int64_t[])                          \
    {                                                                                              \
        __VA_ARGS__                                                                                \
    }
#define TENSOR(name, dtype, ...) {sizeof(fm_tensor_info), name, dtype, SHAPE(__VA_ARGS__)}
#define CHECK_REFUSED(call, words)                                                                 \
    do {                                                                                           \
        error.message[0] = '\0';                                                                   \
        fm_status status = call;                                                                   \
        CHECK(status != FM_OK && error.status == status && strstr(error.message, words),           \
              "status %d, '%s'", status, error.message);                                           \
    } while (0)

static fm_error error = {.size = sizeof error};

static int subtract(const void *const *inputs, void *const *outputs, size_t batch, void *scratch)
{
    const int64_t *a = inputs[0], *b = inputs[1];
    memset(scratch, 0, 100);
    for (size_t i = 0; i < batch; i++)
        ((int64_t *)outputs[0])[i] = a[i] - b[i];
    return (uintptr_t)scratch % 64 != 0;
}

static fm_status bind_subtract(fm_binding *binding, const char *a, const char *b)
{
    const fm_tensor_info inputs[] = {TENSOR(a, FM_I64, FM_BATCH), TENSOR(b, FM_I64, FM_BATCH)};
    const fm_tensor_info output = TENSOR("difference", FM_I64, FM_BATCH);
    fm_linked_model model = {sizeof model, 2, inputs, 1, &output, 0, NULL, 100, subtract};
    return fm_bind_linked(binding, &model, &error);
}

static int copy_rows(const void *const *inputs, void *const *outputs, size_t batch, void *scratch)
{
    (void)scratch;
    memcpy(outputs[0], inputs[0], batch * 2 * sizeof(double));
    return 0;
}

static fm_status bind_columns(fm_binding *binding, const char *first, const char *second)
{
    const fm_tensor_info rows = TENSOR("rows", FM_F64, FM_BATCH, 2);
    const char *columns[] = {first, second};
    fm_linked_model model = {sizeof model, 1, &rows, 1, &rows, 2, columns, 0, copy_rows};
    return fm_bind_linked(binding, &model, &error);
}

static void *offer(fm_binding *binding, const char *name, fm_dtype dtype, size_t rank,
                   const int64_t *shape)
{
    void *buffer = NULL;
    CHECK(fm_bind_offer(binding, name, dtype, rank, shape, &buffer, &error) == FM_OK, "%s",
          error.message);
    return buffer;
}

/* Offers each name of a list that NULL ends as one int64, with the values 1, 10, 100... */
static fm_binding *host_of(const char *const *names)
{
    fm_binding *binding = fm_bind_new();
    for (int64_t value = 1; *names; names++, value *= 10)
        *(int64_t *)offer(binding, *names, FM_I64, SHAPE(1)) = value;
    return binding;
}
#define HOST(...) host_of((const char *const[]){__VA_ARGS__, NULL})

static int64_t difference(fm_binding *binding)
{
    CHECK(fm_bind_run(binding) == FM_OK, "the run failed");
    return *(const int64_t *)fm_bind_output_buffer(binding, 0);
}

TEST(unknown_features_anywhere_get_buffers_and_are_ignored)
{
    fm_binding *binding = HOST("new_first", "b", "new_middle", "a", "new_last");
    REQUIRE(bind_subtract(binding, "a", "b") == FM_OK, "%s", error.message);
    CHECK(difference(binding) == 990, "a is 1000 and b is 10");
    for (size_t i = 0; i < 5; i++) {
        CHECK(fm_bind_is_ignored(binding, i) == (i % 2 == 0), "feature %zu", i);
        void *buffer = fm_bind_buffer(binding, i);
        CHECK(buffer && (uintptr_t)buffer % 64 == 0 && fm_bind_buffer_size(binding, i) == 8,
              "feature %zu", i);
    }
    CHECK(!fm_bind_buffer(binding, 5) && !fm_bind_output_buffer(binding, 1), "past the end");
    fm_bind_free(binding);
}

TEST(buffers_stay_through_more_offers_and_swaps_of_the_model)
{
    fm_binding *binding = HOST("a", "b", "c");
    void *first = fm_bind_buffer(binding, 0);
    for (int i = 0; i < 1000; i++) {
        char name[16];
        snprintf(name, sizeof name, "f%d", i);
        offer(binding, name, FM_F32, SHAPE(i));
    }
    CHECK(fm_bind_find(binding, "f500") == 503 && fm_bind_find(binding, "f") == -1, "find");
    REQUIRE(bind_subtract(binding, "b", "a") == FM_OK, "%s", error.message);
    CHECK_REFUSED(bind_subtract(binding, "c", "d"), "needs 'd'");
    CHECK(difference(binding) == 9, "a failed swap keeps the old model");
    REQUIRE(bind_subtract(binding, "c", "a") == FM_OK, "%s", error.message);
    CHECK(difference(binding) == 99 && fm_bind_is_ignored(binding, 1), "the new model");
    CHECK(fm_bind_buffer(binding, 0) == first, "the buffer moved");
    CHECK_REFUSED(fm_bind_offer(binding, "late", FM_I8, 0, NULL, NULL, &error), "before binding");
    fm_bind_free(binding);
}

TEST(inputs_answer_to_short_names)
{
    const char *const pairs[][2] = {{"features['b.c']", "features[\"a\"]"},
                                    {"x['y']['b.c']", "state.inner.a"},
                                    {"b.c", ""},
                                    {"x.y['b.c']", "x['y'].a"}};
    fm_binding *binding = HOST("a", "b.c", "input_1");
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++) {
        REQUIRE(bind_subtract(binding, pairs[i][0], pairs[i][1]) == FM_OK, "%s", error.message);
        CHECK(difference(binding) == (*pairs[i][1] ? 9 : -90), "pair %zu", i);
    }
    fm_bind_free(binding);
}

TEST(an_ambiguous_short_name_is_refused)
{
    fm_binding *binding = HOST("n", "new['m']", "old['m']", "m");
    CHECK_REFUSED(bind_subtract(binding, "old['n']", "new['n']"), "old['n'] or its new['n']");
    CHECK_REFUSED(bind_subtract(binding, "n", "new['n']"), "offer the full name");
    CHECK_REFUSED(bind_subtract(binding, "old['k']", "new['k']"), "'old['k']', 'new['k']'");
    REQUIRE(bind_subtract(binding, "old['m']", "new['m']") == FM_OK, "%s", error.message);
    CHECK(difference(binding) == 90 && fm_bind_is_ignored(binding, 3), "full names win");
    fm_bind_free(binding);
}

TEST(wrong_types_and_shapes_are_named)
{
    fm_binding *binding = HOST("a");
    offer(binding, "narrow", FM_I32, SHAPE(1));
    offer(binding, "matrix", FM_I64, SHAPE(1, 2));
    offer(binding, "long", FM_I64, SHAPE(3));
    CHECK_REFUSED(bind_subtract(binding, "a", "narrow"),
                  "'narrow' is int32[1], but the model needs int64[batch]");
    CHECK_REFUSED(bind_subtract(binding, "a", "matrix"), "'matrix' is int64[1, 2]");
    CHECK_REFUSED(bind_subtract(binding, "a", "long"), "'long' has 3 rows, but 'a' has 1");
    CHECK_REFUSED(bind_columns(binding, "a", "matrix"), "a column takes one value a row");
    CHECK_REFUSED(bind_columns(binding, "a", "long"), "'long' has 3 rows");
    CHECK_REFUSED(bind_columns(binding, "x", "y"), "needs 'x', 'y'");
    CHECK(fm_bind_run(binding) == FM_ERR_ARGUMENT, "nothing is bound");
    fm_bind_free(binding);
}

TEST(bad_offers_are_refused)
{
    fm_binding *binding = HOST("a");
    static char long_name[FM_BIND_MAX_NAME + 2];
    memset(long_name, 'n', FM_BIND_MAX_NAME + 1);
    CHECK_REFUSED(fm_bind_offer(binding, "a", FM_I8, SHAPE(1), NULL, &error),
                  "'a' is offered twice");
    CHECK_REFUSED(fm_bind_offer(binding, "", FM_I8, SHAPE(1), NULL, &error), "no name");
    CHECK_REFUSED(fm_bind_offer(binding, long_name, FM_I8, SHAPE(1), NULL, &error), "4096 bytes");
    CHECK_REFUSED(fm_bind_offer(binding, "b", 0, SHAPE(1), NULL, &error), "not an fm_dtype");
    CHECK_REFUSED(fm_bind_offer(binding, "b", FM_I8, SHAPE(-1), NULL, &error), "negative");
    CHECK_REFUSED(fm_bind_offer(binding, "b", FM_I8, 1, NULL, NULL, &error), "shape");
    CHECK_REFUSED(fm_bind_offer(binding, "b", FM_I8, SHAPE(INT64_MAX, 4), NULL, &error), "memory");
    CHECK(fm_bind_n_features(binding) == 1, "a refused offer stayed");
    fm_bind_free(binding);
}

TEST(columns_take_every_type)
{
    const struct {
        fm_dtype dtype;
        uint64_t bits;
        double value;
    } cases[] = {{FM_BOOL, 1, 1},
                 {FM_I8, 0xfe, -2},
                 {FM_U8, 0xfe, 254},
                 {FM_I16, 0xfffe, -2},
                 {FM_U16, 0xfffe, 65534},
                 {FM_I32, 0xfffffffe, -2},
                 {FM_U32, 0xfffffffe, 4294967294.0},
                 {FM_I64, UINT64_MAX, -1},
                 {FM_U64, UINT64_MAX, 0x1p64},
                 {FM_F16, 0xc100, -2.5},
                 {FM_F16, 0x0003, 0x3p-24},
                 {FM_F16, 0x7c00, INFINITY},
                 {FM_BF16, 0x3fc0, 1.5},
                 {FM_F32, 0x3e800000, 0.25},
                 {FM_F64, 0x4008000000000000, 3}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        fm_binding *binding = fm_bind_new();
        size_t size = fm_dtype_size(cases[i].dtype);
        memcpy((char *)offer(binding, "a b", cases[i].dtype, SHAPE(2)) + size, &cases[i].bits,
               size);
        *(int8_t *)offer(binding, "c", FM_I8, SHAPE(2, 1)) = 7;
        REQUIRE(bind_columns(binding, "c", "a_b") == FM_OK && fm_bind_run(binding) == FM_OK, "%s",
                error.message);
        const double *rows = fm_bind_output_buffer(binding, 0);
        CHECK(rows[0] == 7 && rows[1] == 0 && rows[2] == 0 && rows[3] == cases[i].value,
              "case %zu gives %g", i, rows[3]);
        fm_bind_free(binding);
    }
}

TEST(a_whole_matrix_replaces_the_columns)
{
    fm_binding *binding = fm_bind_new();
    ((double *)offer(binding, "rows", FM_F64, SHAPE(3, 2)))[5] = 4;
    REQUIRE(bind_columns(binding, "a", "b") == FM_OK && fm_bind_run(binding) == FM_OK, "%s",
            error.message);
    fm_tensor_info output = {.size = sizeof output};
    CHECK(fm_bind_output(binding, 0, &output) == FM_OK && output.shape[0] == 3 &&
              fm_bind_output_size(binding, 0) == 48,
          "the output has the batch's size");
    CHECK(((const double *)fm_bind_output_buffer(binding, 0))[5] == 4, "the last value");
    fm_bind_free(binding);
}

static fm_status offer_json(fm_binding *binding, const char *json)
{
    return fm_bind_offer_json(binding, json, strlen(json), &error);
}

#define SPEC(name, type, shape) "{\"name\":\"" name "\",\"type\":\"" type "\",\"shape\":" shape "}"

TEST(tensor_specs_are_read_in_each_form)
{
    fm_binding *binding = fm_bind_new();
    const char *const forms[] = {
        SPEC("a", "int64_t", "[1]"),
        "\xef\xbb\xbf [" SPEC("b", "float", "[2,3]") ",\r\n" SPEC("c", "uint8", "[]") "]\r\n",
        "{\"features\":[" SPEC("d", "double", "[4]") "],\"advice\":" SPEC("e", "float",
                                                                          "[1]") "}\n"};
    for (size_t i = 0; i < 3; i++)
        CHECK(offer_json(binding, forms[i]) == FM_OK, "%s", error.message);
    const size_t sizes[] = {8, 24, 1, 32, 0};
    for (size_t i = 0; i < 5; i++)
        CHECK(fm_bind_buffer_size(binding, i) == sizes[i], "feature %zu", i);
    fm_tensor_info info = {.size = sizeof info};
    CHECK(fm_bind_feature(binding, 1, &info) == FM_OK && strcmp(info.name, "b") == 0 &&
              info.dtype == FM_F32 && info.rank == 2 && info.shape[1] == 3,
          "feature b");
    fm_bind_free(binding);
}

TEST(bad_tensor_specs_offer_nothing)
{
#define AFTER_GOOD(spec) "[" SPEC("good", "float", "[1]") "," spec "]"
    const char *const cases[][2] = {
        {"", "byte 0: unexpected end"},
        {"[{\"name\"", "byte 8: unexpected end"},
        {"[] []", "byte 3"},
        {AFTER_GOOD("7"), "tensor spec 1 needs a \"name\""},
        {AFTER_GOOD(SPEC("a\\u0000b", "float", "[1]")), "tensor spec 1 needs a \"name\""},
        {AFTER_GOOD(SPEC("a", "string", "[1]")), "'a': \"type\" is string"},
        {AFTER_GOOD(SPEC("a", "float", "1")), "'a': \"shape\""},
        {AFTER_GOOD(SPEC("a", "float", "[1.5]")), "'a': \"shape\""},
        {AFTER_GOOD(SPEC("good", "float", "[1]")), "'good' is offered twice"}};
    fm_binding *binding = HOST("kept");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        CHECK_REFUSED(offer_json(binding, cases[i][0]), cases[i][1]);
        CHECK(fm_bind_n_features(binding) == 1 && fm_bind_find(binding, "good") < 0, "case %zu", i);
    }
    fm_bind_free(binding);
}

TEST(a_trace_fixes_the_features_and_the_model)
{
    char path[] = "/tmp/fatmodel-trace-XXXXXX";
    close(mkstemp(path));
    fm_binding *binding = HOST("a", "b");
    CHECK_REFUSED(fm_bind_begin_trace(binding, "/dev/full", &error), "/dev/full: cannot write");
    REQUIRE(fm_bind_begin_trace(binding, path, &error) == FM_OK, "%s", error.message);
    CHECK_REFUSED(fm_bind_begin_trace(binding, path, &error), "end the trace");
    CHECK_REFUSED(bind_subtract(binding, "a", "b"), "end the trace");
    CHECK_REFUSED(fm_bind_offer(binding, "c", FM_I8, 0, NULL, NULL, &error), "tracing");
    for (int i = 0; i < 10000; i++)
        CHECK(fm_bind_run(binding) == FM_OK, "a trace needs no model");
    CHECK(fm_bind_end_trace(binding, &error) == FM_OK, "%s", error.message);
    struct stat file;
    CHECK(stat(path, &file) == 0 && file.st_size == 192 + 10000 * 16, "%ld", (long)file.st_size);
    CHECK(bind_subtract(binding, "a", "b") == FM_OK, "%s", error.message);
    fm_bind_free(binding);
    unlink(path);
}

TEST(names_that_numpy_could_not_load_are_refused)
{
    fm_binding *binding = HOST("a", "tr\xe4m");
    CHECK_REFUSED(fm_bind_begin_trace(binding, "/dev/null", &error), "feature 1 is not UTF-8");
    CHECK_REFUSED(offer_json(binding, "{\"name\": \"\xed\xa0\x80\"}"), "byte 10: the text is not");
    fm_bind_free(binding);
}

static fm_status refused_call(int which, fm_binding *binding, fm_error *into)
{
    switch (which) {
    case 0:
        return fm_bind_offer(binding, "", FM_I8, 0, NULL, NULL, into);
    case 1:
        return fm_bind_offer_json(binding, "[", 1, into);
    case 2:
        return fm_bind_model(binding, NULL, into);
    case 3:
        return fm_bind_linked(binding, NULL, into);
    default:
        return fm_bind_begin_trace(binding, "/dev/full", into);
    }
}

TEST(no_call_writes_past_the_size_of_an_error)
{
    enum { N_CALLS = 5, ROOM = 8, UNTOUCHED = 0x5a };
    const size_t message_at = offsetof(fm_error, message);
    fm_binding *binding = fm_bind_new();
    for (int which = 0; which < N_CALLS; which++) {
        for (size_t size = sizeof(size_t); size <= message_at + ROOM; size++) {
            fm_error small;
            memset(&small, UNTOUCHED, sizeof small);
            small.size = size;
            fm_status status = refused_call(which, binding, &small);
            size_t end = size;
            while (end < sizeof small && ((unsigned char *)&small)[end] == UNTOUCHED)
                end++;
            CHECK(status != FM_OK && end == sizeof small, "call %d, size %zu", which, size);
            if (size > message_at)
                CHECK(small.status == status && strlen(small.message) == size - message_at - 1,
                      "call %d, size %zu", which, size);
        }
    }
    fm_bind_free(binding);
}
