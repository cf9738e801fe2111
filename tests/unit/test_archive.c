/* The writer and the loader together, on a toy archive. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xmmintrin.h>

#include "fatmodel_abi.h"
#include "tests/support/test.h"
#include "tests/support/toy_archive.h"

/* Any host that runs the tests has x86-64-v2; a third variant would differ between hosts. */
enum { TWO_VARIANTS = 2, ALL_VARIANTS = 7 };

static fm_model *model;
static fm_error error = {.size = sizeof error};

static fm_status open_with(struct toy toy, fm_options options)
{
    options.size = sizeof options;
    fm_close(model);
    return fm_open_memory(toy.bytes, toy.size, &options, &model, &error);
}

static fm_status open_toy(struct toy toy)
{
    return open_with(toy, (fm_options){0});
}

static bool runs(const char *variant)
{
    return model && strcmp(fm_variant(model), variant) == 0 && toy_answers(model);
}

static bool says(const char *text, const char *words)
{
    return text && strstr(text, words);
}

static void finish(struct toy toy)
{
    fm_close(model);
    model = NULL;
    free(toy.bytes);
}

TEST(the_signature_reads_back)
{
    struct toy toy = toy_archive(TWO_VARIANTS);
    fm_tensor_info tensor = {.size = sizeof tensor};
    uint64_t value = 0;
    REQUIRE(open_toy(toy) == FM_OK, "%s", error.message);
    CU_ASSERT(fm_traits(model) ==
              (FM_TRAIT_SAME_BITS | FM_TRAIT_ABSENT_IS_MISSING | FM_TRAIT_NUMERIC_CLASSES));
    CU_ASSERT(strcmp(fm_library(model), "toy") == 0 && !fm_objective(model));
    CU_ASSERT(fm_scratch_size(model) == 128 && fm_n_features(model) == 2);
    CU_ASSERT(fm_n_outputs(model, FM_PREDICT_RAW) == 1 &&
              fm_n_outputs(model, FM_PREDICT_LEAF) == 0);
    CU_ASSERT(strcmp(fm_feature_name(model, 1), "colour") == 0 && !fm_feature_name(model, 2));
    CU_ASSERT(fm_feature_flags(model, 0) == 0 &&
              fm_feature_flags(model, 1) == (FM_COLUMN_CATEGORICAL | FM_COLUMN_UNSEEN_CODE));
    CU_ASSERT(fm_n_labels(model, 0) == 0 && fm_n_labels(model, 1) == 3 && !fm_label(model, 1, 3));
    CU_ASSERT(!*fm_label(model, 1, 1) && strcmp(fm_label(model, 1, 2), "gr\xc3\xbcn") == 0);
    CU_ASSERT(fm_n_frame_columns(model) == 2 && fm_n_frame_labels(model, 1) == 2);
    CU_ASSERT(fm_frame_column_flags(model, 1) & FM_COLUMN_NUMERIC_LABELS);
    CU_ASSERT(strcmp(fm_frame_label(model, 0, 0), "red") == 0);
    CU_ASSERT(fm_n_classes(model) == 2 && strcmp(fm_class(model, 1), "1") == 0);
    CU_ASSERT(says(fm_fact(model, 1, &value), "leaves") && value == UINT64_C(1) << 40);
    CU_ASSERT(!fm_fact(model, 2, &value));
    CU_ASSERT(fm_input_tensor(model, 0, &tensor) == FM_OK && says(tensor.name, "rows"));
    CU_ASSERT(tensor.dtype == FM_F64 && tensor.rank == 2 && tensor.shape[0] == FM_BATCH &&
              tensor.shape[1] == 2);
    CU_ASSERT(fm_output_tensor(model, 1, &tensor) == FM_ERR_ARGUMENT);
    finish(toy);
}

TEST(labels_keep_their_kinds_and_unseen_is_not_missing)
{
    struct toy toy = toy_archive(TWO_VARIANTS);
    REQUIRE(open_toy(toy) == FM_OK, "%s", error.message);
    CU_ASSERT(fm_feature_label_kind(model, 1, 2) == FM_LABEL_TEXT);
    CU_ASSERT(fm_frame_label_kind(model, 1, 0) == FM_LABEL_INTEGER);
    CU_ASSERT(fm_frame_label_kind(model, 1, 1) == FM_LABEL_FLOAT32);
    CU_ASSERT(fm_class_kind(model, 1) == FM_LABEL_INTEGER);
    CU_ASSERT(!fm_feature_label_kind(model, 1, 3) && !fm_feature_label_kind(model, 2, 0) &&
              !fm_class_kind(model, 2));
    CU_ASSERT(fm_unseen_code(model, 1) == 3 && isnan(fm_unseen_code(model, 0)));
    finish(toy);
}

TEST(only_flagged_code_fits_other_systems)
{
    struct toy toy = toy_archive(TWO_VARIANTS);
    toy_variant(toy, "x86-64-v2")->flags = 0;
    toy_rehash(toy);
    REQUIRE(open_toy(toy) == FM_OK && runs("x86-64-v2"), "%s", error.message);
    fm_host host = {sizeof host, FM_ARCH_X86_64, UINT64_MAX, FM_SYSTEM_WINDOWS};
    size_t chosen = 9;
    CU_ASSERT(fm_select(model, &host, NULL, &chosen, &error) == FM_OK && chosen == 0);
    CU_ASSERT(fm_select(model, &host, "x86-64-v2", &chosen, &error) == FM_ERR_NO_VARIANT &&
              says(error.message, "Linux only"));
    host.size = offsetof(fm_host, system); /* as the first release's programs pass it */
    CU_ASSERT(fm_select(model, &host, NULL, &chosen, &error) == FM_OK && chosen == 1);
    CU_ASSERT(fm_host_detect(&host) == FM_OK && host.system == FM_SYSTEM_WINDOWS);
    finish(toy);
}

TEST(an_error_is_written_within_its_size)
{
    const size_t message_at = offsetof(fm_error, message);
    for (size_t size = 0; size <= sizeof(fm_error) + 8; size++) {
        union {
            fm_error error;
            unsigned char bytes[sizeof(fm_error) + 8];
        } room;
        memset(&room, 0xa5, sizeof room);
        room.error.size = size;
        fm_model *none;
        CU_ASSERT(fm_open("/no/such/archive", NULL, &none, &room.error) == FM_ERR_IO);
        size_t end = size && size < sizeof(fm_error) ? size : sizeof(fm_error);
        for (size_t i = end < sizeof size ? sizeof size : end; i < sizeof room; i++)
            REQUIRE(room.bytes[i] == 0xa5, "size %zu, byte %zu", size, i);
        CHECK(end < message_at || room.error.status == FM_ERR_IO, "size %zu", size);
        char want[sizeof room.error.message];
        if (end > message_at) {
            snprintf(want, end - message_at, "/no/such/archive: %s", strerror(ENOENT));
            CHECK(!strcmp(room.error.message, want), "size %zu", size);
        }
    }
}

TEST(the_layout_is_aligned_and_reproducible)
{
    struct toy toy = toy_archive(ALL_VARIANTS), again = toy_archive(ALL_VARIANTS);
    CU_ASSERT(toy.size == again.size && memcmp(toy.bytes, again.bytes, toy.size) == 0);
    CU_ASSERT(toy_index(toy)->file_size == toy.size);
    CU_ASSERT(toy_member(toy, "data")->offset % 4096 == 0);
    CU_ASSERT(toy_member(toy, "x86-64-v3.so")->offset % 4096 == 0);
    CU_ASSERT(toy_member(toy, "armv8.so")->offset % 65536 == 0);
    CU_ASSERT(toy_member(toy, "armv8.2.so")->offset % 65536 == 0);
    free(again.bytes);
    finish(toy);
}

TEST(records_keep_their_released_sizes)
{
    CU_ASSERT(sizeof(struct fm_call) == 120 && offsetof(struct fm_call, rows) == 32 &&
              offsetof(struct fm_call, inputs) == 72);
    CU_ASSERT(sizeof(struct fm_index_header) == 48 && sizeof(struct fm_index_member) == 64);
    CU_ASSERT(sizeof(struct fm_index_variant) == 128 && sizeof(struct fm_signature_header) == 176);
    CU_ASSERT(sizeof(struct fm_signature_tensor) == 16 && sizeof(struct fm_signature_column) == 16);
    CU_ASSERT(sizeof(struct fm_signature_fact) == 16 &&
              offsetof(struct fm_check_header, variants) == 32);
}

TEST(every_cut_gives_the_answer_or_says_so)
{
    struct toy toy = toy_archive(TWO_VARIANTS);
    const struct fm_index_member *baseline = toy_member(toy, "x86-64.so");
    for (size_t size = 0; size < toy.size; size++) {
        fm_status status = open_toy((struct toy){toy.bytes, size});
        if (size >= baseline->offset + baseline->size)
            REQUIRE(status == FM_OK && toy_answers(model), "at %zu: %s", size, error.message);
        else
            REQUIRE(status != FM_OK && !model &&
                        (size < sizeof FM_INDEX_NAME || says(error.message, "cut short")),
                    "at %zu: %s", size, error.message);
    }
    finish(toy);
}

static bool in_member(struct toy toy, const char *name, size_t offset)
{
    return offset - toy_member(toy, name)->offset < toy_member(toy, name)->size;
}

TEST(every_flipped_bit_gives_the_answer_or_an_error)
{
    struct toy toy = toy_archive(TWO_VARIANTS);
    for (size_t at = 0; at < toy.size; at++) {
        bool fatal = at - FM_TAR_BLOCK < toy_index(toy)->size || in_member(toy, "signature", at) ||
                     in_member(toy, "data", at);
        bool falls_back = in_member(toy, "x86-64-v2.so", at);
        for (unsigned bit = 0; bit < (fatal || falls_back ? 8 : 1); bit++) {
            toy.bytes[at] ^= 1U << (at + bit) % 8;
            fm_status status = open_toy(toy);
            toy.bytes[at] ^= 1U << (at + bit) % 8;
            REQUIRE(fatal ? status == FM_ERR_DAMAGED && !model
                          : runs(falls_back ? "x86-64" : "x86-64-v2"),
                    "byte %zu: %s", at, error.message);
        }
    }
    finish(toy);
}

TEST(a_damaged_variant_is_skipped_unless_strict_or_forced)
{
    struct toy toy = toy_archive(TWO_VARIANTS);
    CU_ASSERT(open_toy(toy) == FM_OK && !fm_fallback_reason(model));
    toy.bytes[toy_member(toy, "x86-64-v2.so")->offset] ^= 1;
    REQUIRE(open_toy(toy) == FM_OK && runs("x86-64"), "%s", error.message);
    CU_ASSERT(says(fm_fallback_reason(model), "'x86-64-v2.so' is damaged"));
    CU_ASSERT(open_with(toy, (fm_options){.strict = 1}) == FM_ERR_DAMAGED);
    CU_ASSERT(open_with(toy, (fm_options){.variant = "x86-64-v2"}) == FM_ERR_DAMAGED);
    CU_ASSERT(open_with(toy, (fm_options){.strict = 1, .disable = "popcnt"}) == FM_OK);
    toy.bytes[toy_member(toy, "x86-64.so")->offset] ^= 1;
    CU_ASSERT(open_toy(toy) == FM_ERR_DAMAGED && says(error.message, "'x86-64.so' is damaged"));
    finish(toy);
}

TEST(an_unknown_need_is_skipped)
{
    for (int word = 0; word < 2; word++) {
        struct toy toy = toy_archive(TWO_VARIANTS);
        struct fm_index_variant *v2 = toy_variant(toy, "x86-64-v2");
        *(word ? &v2->more_needs : &v2->needs) |= UINT64_C(1) << 63;
        toy_rehash(toy);
        REQUIRE(open_toy(toy) == FM_OK && runs("x86-64"), "%s", error.message);
        CU_ASSERT(says(fm_fallback_reason(model), "newer loader"));
        CU_ASSERT(open_with(toy, (fm_options){.strict = 1}) == FM_ERR_VERSION);
        CU_ASSERT(open_with(toy, (fm_options){.variant = "x86-64-v2"}) == FM_ERR_NO_VARIANT);
        finish(toy);
    }
}

TEST(a_newer_format_loads_unless_it_asks_for_a_newer_reader)
{
    struct toy toy = toy_archive(TWO_VARIANTS);
    struct fm_index_header *index = toy_index(toy);
    char *records = (char *)(index + 1);
    memmove(records + 8, records, index->size - sizeof *index);
    index->header_size += 8;
    index->size += 8;
    index->format_version++;
    toy_rehash(toy);
    CU_ASSERT(open_toy(toy) == FM_OK && runs("x86-64-v2"));
    index->min_reader++;
    toy_rehash(toy);
    CU_ASSERT(open_toy(toy) == FM_ERR_VERSION && says(error.message, "newer format"));
    index->min_reader--;
    index->abi_version++;
    toy_rehash(toy);
    CU_ASSERT(open_toy(toy) == FM_ERR_VERSION);
    finish(toy);
}

TEST(options_and_the_environment_only_lower_the_choice)
{
    struct toy toy = toy_archive(ALL_VARIANTS);
    CU_ASSERT(open_with(toy, (fm_options){.disable = " AVX2, sse4.2"}) == FM_OK && runs("x86-64"));
    CU_ASSERT(open_with(toy, (fm_options){.disable = "avx3"}) == FM_ERR_ARGUMENT &&
              says(error.message, "'avx3'"));
    CU_ASSERT(open_with(toy, (fm_options){.disable = "sse2"}) == FM_ERR_NO_VARIANT &&
              says(error.message, "sse2"));
    CU_ASSERT(open_with(toy, (fm_options){.variant = "armv8"}) == FM_ERR_NO_VARIANT &&
              says(error.message, "aarch64"));
    CU_ASSERT(open_with(toy, (fm_options){.variant = "v9"}) == FM_ERR_NO_VARIANT &&
              says(error.message, "armv8.2"));
    setenv("FATMODEL_DISABLE", "fma", 1);
    CU_ASSERT(open_toy(toy) == FM_OK && runs("x86-64-v2"));
    CU_ASSERT(open_with(toy, (fm_options){.variant = "x86-64-v3"}) == FM_ERR_NO_VARIANT &&
              says(error.message, "fma"));
    setenv("FATMODEL_VARIANT", "x86-64", 1);
    CU_ASSERT(open_toy(toy) == FM_OK && runs("x86-64"));
    CU_ASSERT(open_with(toy, (fm_options){.variant = "x86-64-v2"}) == FM_OK && runs("x86-64-v2"));
    setenv("FATMODEL_VARIANT", "", 1);
    CU_ASSERT(open_toy(toy) == FM_OK && runs("x86-64-v2"));
    unsetenv("FATMODEL_VARIANT");
    unsetenv("FATMODEL_DISABLE");
    finish(toy);
}

TEST(a_kept_snapshot_outlives_its_file)
{
    struct toy toy = toy_archive(ALL_VARIANTS);
    char path[] = "/tmp/fatmodel-test-XXXXXX";
    int fd = mkstemp(path);
    REQUIRE(write(fd, toy.bytes, toy.size) == (ssize_t)toy.size, "cannot write %s", path);
    fm_options options = {.size = sizeof options, .mode = FM_MAP_SHARED};
    CU_ASSERT(fm_open(path, &options, &model, &error) == FM_OK && toy_answers(model));
    CU_ASSERT(!fm_archive_bytes(model, NULL) && fm_check_member(model, 0, NULL) == FM_ERR_ARGUMENT);
    fm_close(model);
    options = (fm_options){.size = sizeof options, .keep_archive = 1};
    REQUIRE(fm_open(path, &options, &model, &error) == FM_OK, "%s", error.message);
    CU_ASSERT(ftruncate(fd, 0) == 0 && unlink(path) == 0 && close(fd) == 0);
    size_t size = 0;
    const void *kept = fm_archive_bytes(model, &size);
    CU_ASSERT(size == toy.size && memcmp(kept, toy.bytes, size) == 0);
    CU_ASSERT(fm_mode(model) == FM_MAP_SNAPSHOT && toy_answers(model));
    finish(toy);
}

TEST(wrong_calls_are_refused_and_write_nothing)
{
    struct toy toy = toy_archive(TWO_VARIANTS);
    _Alignas(64) char scratch[256];
    const double row[] = {3, 1};
    double out = -1;
    REQUIRE(open_toy(toy) == FM_OK, "%s", error.message);
    CU_ASSERT(fm_predict_f64(model, row, 1, &out, 0, scratch, 127) == FM_ERR_SCRATCH);
    for (size_t offset = 1; offset < 64; offset++)
        CU_ASSERT(fm_predict_f64(model, row, 1, &out, 0, scratch + offset, 128) == FM_ERR_SCRATCH);
    CU_ASSERT(fm_predict_f64(model, row, 1, &out, 0, NULL, 128) == FM_ERR_SCRATCH);
    CU_ASSERT(fm_predict_f64(model, NULL, 1, &out, 0, scratch, 128) == FM_ERR_ARGUMENT);
    CU_ASSERT(fm_predict_f64(NULL, row, 1, &out, 0, scratch, 128) == FM_ERR_ARGUMENT);
    for (unsigned flags = FM_PREDICT_LEAF; flags < 70; flags++)
        CU_ASSERT(fm_predict_f64(model, row, 1, &out, flags, scratch, 128) == FM_ERR_UNSUPPORTED);
    CU_ASSERT(fm_predict_strided(model, row, FM_I64, 1, 2, 1, &out, 0, scratch, 128) ==
              FM_ERR_ARGUMENT);
    CU_ASSERT(fm_predict_f64(model, NULL, 0, NULL, 0, scratch, 128) == FM_OK);
    CU_ASSERT(out == -1);
    CU_ASSERT(fm_run(model, (const void *[]){row}, (void *[]){&out}, 1, scratch, 128) == FM_OK);
    CU_ASSERT(out == 3 * TOY_SCALE + 1);

    fm_model *other = model;
    CU_ASSERT(fm_open(NULL, NULL, &other, NULL) == FM_ERR_ARGUMENT && !other);
    CU_ASSERT(fm_open("/", NULL, &other, &error) == FM_ERR_IO && says(error.message, "directory"));
    CU_ASSERT(fm_open_memory(toy.bytes, toy.size, NULL, NULL, NULL) == FM_ERR_ARGUMENT);
    finish(toy);
}

TEST(the_callers_floating_point_mode_is_set_aside_and_put_back)
{
    struct toy toy = toy_archive(TWO_VARIANTS);
    _Alignas(64) char scratch[128];
    const double rows[] = {1e-308, 0, 1e-310, 1e-310, 3, 0, -3, 0, 1e308, 1.79e308};
    double want[5], got[5];
    REQUIRE(open_toy(toy) == FM_OK, "%s", error.message);
    fm_predict_f64(model, rows, 5, want, 0, scratch, sizeof scratch);
    CU_ASSERT(want[0] > 0 && want[1] > 0);
    /* Flush to zero, denormals are zero, three rounding modes, and all traps on. */
    const unsigned modes[] = {0x9f80, 0x1fc0, 0x3f80, 0x5f80, 0x7f80, 0}, before = _mm_getcsr();
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
        _mm_setcsr(modes[i]);
        fm_predict_f64(model, rows, 5, got, 0, scratch, sizeof scratch);
        unsigned after = _mm_getcsr();
        _mm_setcsr(before);
        CHECK(after == modes[i] && memcmp((void *)got, (void *)want, sizeof got) == 0, "MXCSR %x",
              modes[i]);
    }
    finish(toy);
}
