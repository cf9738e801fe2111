/* Every forest kernel against the reference walker, between guard pages. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "pack/driver/variants.h"
#include "pack/forest/fixed_point.h"
#include "pack/forest/program.h"
#include "pack/forest/reference.h"
#include "tests/support/guarded.h"
#include "tests/support/packed.h"
#include "tests/support/random_forest.h"
#include "tests/support/test.h"
#include "tests/support/variants.h"
#include "variants/forest/kernels.h"

enum { MOST_ROWS = BLOCK_ROWS + 40 };

static const struct forest_shape shapes[] = {
    {"boosted", 70, 31, 7, 1, .n_thresholds = 40},
    {"classes", 45, 64, 20, 5, .n_thresholds = 9},
    {"stumps", 600, 2, 4, 2, .n_thresholds = 200},
    {"single leaves", 3, 1, 2, 2, .n_thresholds = 1},
    {"no trees", 0, 1, 1, 1, .n_thresholds = 1},
    {"categories", 30, 20, 7, 1, .n_thresholds = 20, .n_categories = 30},
    {"wide categories", 12, 16, 4, 1, .n_thresholds = 5, .n_categories = 1500},
    {"many thresholds", 24, 256, 2, 1, .n_thresholds = 5000},
    {"many stages", 90, 256, 30, 3, .n_thresholds = 100000},
    {"deep", 5, 3000, 9, 2, .n_thresholds = 300, .n_categories = 12},
    {"deep with few cuts", 40, 500, 9, 1, .n_thresholds = 100},
    {"chains", 6, 400, 40, 1, .n_thresholds = 50, .chains = true},
    {"symmetric", 150, 64, 6, 1, .n_thresholds = 30, .symmetric = true},
    {"deep symmetric", 6, 2048, 9, 3, .n_thresholds = 30, .n_categories = 9, .symmetric = true},
    {"vector leaves", 20, 300, 5, 11, .n_thresholds = 30, .vector_leaves = true},
    {"linear leaves", 20, 12, 6, 2, .n_thresholds = 30, .linear_leaves = true},
};
#define N_SHAPES (sizeof shapes / sizeof *shapes)

static const struct plan_options plans[] = {
    {0},
    {.min_mask_rows = 1},
    {.min_mask_rows = UINT32_MAX, .row_kernel = ROW_REACH},
    {.min_mask_rows = UINT32_MAX, .row_kernel = ROW_SCAN},
    {.min_mask_rows = UINT32_MAX, .row_kernel = ROW_WALK},
    {.small_scratch = true},
};
#define N_PLANS (sizeof plans / sizeof *plans)

/* A forest with rows and their answers. */
struct sample {
    struct arena arena;
    const char *name;
    struct forest forest;
    bool floats;
    double *rows, *answers[FM_PREDICT_LEAF + 1];
};

static void add_rows(struct sample *sample, struct random *random)
{
    const struct forest *forest = &sample->forest;
    size_t n_features = (size_t)forest->n_features;
    sample->rows = arena_array(&sample->arena, MOST_ROWS * n_features, sizeof(double));
    for (size_t row = 0; row < MOST_ROWS; row++)
        random_forest_row(forest, sample->floats, random, sample->rows + row * n_features);
    for (unsigned flags = 0; flags <= FM_PREDICT_LEAF; flags++) {
        size_t width = forest_width(forest, flags);
        double *answers = arena_array(&sample->arena, MOST_ROWS * width + (size_t)forest->n_outputs,
                                      sizeof(double));
        for (size_t row = 0; row < MOST_ROWS; row++)
            forest_reference(forest, sample->rows + row * n_features, flags, answers + row * width);
        sample->answers[flags] = answers;
    }
}

static void make_sample(struct sample *sample, const struct forest_shape *shape,
                        struct random *random)
{
    *sample = (struct sample){.name = shape->name, .floats = random_below(random, 2)};
    sample->forest = random_forest(shape, random, &sample->arena);
    add_rows(sample, random);
}

static bool same_bits(double a, double b)
{
    return (a == b && signbit(a) == signbit(b)) || (isnan(a) && isnan(b));
}

/* Calls a packed model or, without one, the kernels that are linked into this test. */
static void check_call(const struct sample *sample, const struct program *program,
                       const fm_model *model, size_t count, unsigned flags, bool by_column)
{
    size_t n_features = (size_t)sample->forest.n_features;
    size_t n_answers = count * forest_width(&sample->forest, flags);
    if (!n_answers)
        return;
    struct guarded in =
        guard(count * n_features * (sample->floats ? sizeof(float) : sizeof(double)));
    struct guarded out = guard(n_answers * sizeof(double)), scratch = guard(program->scratch_size);
    struct fm_rows rows = {in.bytes, count, by_column ? 1 : (ptrdiff_t)n_features,
                           by_column ? (ptrdiff_t)count : 1};
    for (size_t i = 0; i < count * n_features; i++) {
        size_t place = by_column ? i % n_features * count + i / n_features : i;
        if (sample->floats)
            ((float *)in.bytes)[place] = (float)sample->rows[i];
        else
            ((double *)in.bytes)[place] = sample->rows[i];
    }
    memset(scratch.bytes, (int)(0xa5 + count), program->scratch_size);
    double *got = (double *)out.bytes;
    if (model) {
        CU_ASSERT_EQUAL(fm_predict_strided(model, rows.values, sample->floats ? FM_F32 : FM_F64,
                                           count, rows.row_stride, rows.column_stride, got, flags,
                                           scratch.bytes, program->scratch_size),
                        FM_OK);
    } else {
        struct guarded tables = guard((program->data.size + 63) / 64 * 64);
        memcpy(tables.bytes, program->data.data, program->data.size);
        fm_forest_predict(tables.bytes, &rows, got, flags | (sample->floats ? FM_CALL_F32 : 0),
                          scratch.bytes);
        unguard(tables);
    }
    size_t i = 0;
    while (i + 1 < n_answers && same_bits(got[i], sample->answers[flags][i]))
        i++;
    CHECK(same_bits(got[i], sample->answers[flags][i]),
          "%s on %s, %zu rows, flags %u, seed %" PRIu64 ": value %zu is %a, not %a", sample->name,
          model ? fm_variant(model) : "64-byte vectors", count, flags, test_seed(), i, got[i],
          sample->answers[flags][i]);
    unguard(in);
    unguard(out);
    unguard(scratch);
}

typedef void model_check(const struct sample *sample, const struct program *program,
                         const fm_model *model);

static void check_some_lengths(const struct sample *sample, const struct program *program,
                               const fm_model *model)
{
    static const size_t counts[] = {1, 3, 100, 200, MOST_ROWS};
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++)
        check_call(sample, program, model, counts[i], (unsigned)i % 3, i % 2);
    check_call(sample, program, model, MOST_ROWS - 1, 0, true);
}

static void check_lone_rows(const struct sample *sample, const struct program *program,
                            const fm_model *model)
{
    struct sample rest = *sample;
    for (size_t row = 0; row < 20; row++) {
        check_call(&rest, program, model, 1, row % 2, false);
        rest.rows += rest.forest.n_features;
        rest.answers[0]++;
        rest.answers[FM_PREDICT_RAW]++;
    }
}

static void check_every_length(const struct sample *sample, const struct program *program,
                               const fm_model *model)
{
    for (size_t count = 1; count <= MOST_ROWS; count++)
        check_call(sample, program, model, count, count % 3 == 0, count % 2);
}

static void check_variants(const struct sample *sample, const struct program *program,
                           struct bytes archive, variant_set variants, model_check *check)
{
    for (size_t row = 0; row < variant_count(); row++) {
        struct packed packed;
        if (variants >> row & 1) {
            packed_open(archive, row, &packed);
            check(sample, program, packed.model);
            packed_close(&packed);
        }
    }
}

/* The kernels with every ability, so that one compilation serves all forests. */
static const struct built_variants *general_code(const struct program *any)
{
    static struct built_variants built;
    static struct arena arena;
    struct error error;
    struct program program = *any;
    program.plan = &(struct forest_plan){.abilities = UINT32_MAX, .transforms = UINT32_MAX};
    if (!built.set)
        CHECK(build_variants(&program, variants_of_host(), NULL, &arena, &built, &error), "%s",
              error.message);
    return &built;
}

static void check_plan(const struct sample *sample, const struct plan_options *options,
                       model_check *check)
{
    struct arena arena = {0};
    struct program program;
    struct error error;
    struct bytes archive;
    REQUIRE(forest_program_with(&sample->forest, options, &arena, &program, &error), "%s",
            error.message);
    const struct built_variants *built = general_code(&program);
    REQUIRE(archive_of(&program, built, built->set, NULL, 0, &arena, &archive, &error), "%s",
            error.message);
    check_variants(sample, &program, archive, variants_to_test(), check);
    check(sample, &program, NULL);
    arena_release(&arena);
}

TEST(every_kernel_on_every_shape)
{
    struct random random = {test_seed()};
    for (size_t i = 0; i < 2 * N_SHAPES; i++) {
        struct sample sample;
        make_sample(&sample, &shapes[i % N_SHAPES], &random);
        for (size_t plan = 0; plan < N_PLANS; plan++)
            check_plan(&sample, &plans[plan], check_some_lengths);
        arena_release(&sample.arena);
    }
}

TEST(every_transform_and_type_of_sum)
{
    struct random random = {test_seed()};
    for (int32_t i = 0; i < 100; i++) {
        struct sample sample;
        make_sample(
            &sample,
            &(struct forest_shape){"small", 9, 2 << i % 7, 3, 1 + i % 4, .n_thresholds = 50},
            &random);
        check_plan(&sample, &plans[0], check_some_lengths);
        arena_release(&sample.arena);
    }
}

TEST(lone_rows_of_each_kernel_and_transform)
{
    static const enum transform_kind kinds[] = {TRANSFORM_NONE, TRANSFORM_EXP, TRANSFORM_SIGMOID,
                                                TRANSFORM_CAPPED_SIGMOID};
    struct random random = {test_seed()};
    for (size_t i = 0; i < 16; i++) {
        struct sample sample = {.name = "lone rows", .floats = i / 4 % 2};
        sample.forest = random_forest(
            &(struct forest_shape){"", 40, 20 + 100 * (i / 8), 5, 1, .n_thresholds = 30}, &random,
            &sample.arena);
        sample.forest.raw_divisor = sample.forest.scale = sample.forest.divisor = 1;
        sample.forest.bias = NULL;
        sample.forest.aggregate = AGGREGATE_SUM;
        sample.forest.transform = kinds[i % 4];
        add_rows(&sample, &random);
        for (size_t plan = 0; plan < N_PLANS; plan++)
            check_plan(&sample, &plans[plan], check_lone_rows);
        arena_release(&sample.arena);
    }
}

TEST(every_tail_length)
{
    static const struct forest_shape small[] = {
        {"whole", 5, 30, 3, 2, .n_thresholds = 20, .n_categories = 5},
        {"deep", 2, 300, 3, 1, .n_thresholds = 20},
    };
    struct random random = {test_seed()};
    for (size_t i = 0; i < sizeof small / sizeof *small; i++) {
        struct sample sample;
        make_sample(&sample, &small[i], &random);
        check_plan(&sample, &plans[1], check_every_length);
        arena_release(&sample.arena);
    }
}

/* Tolerances from 2^-3 to 2^-36 give leaves of one to six byte digits. */
TEST(leaves_in_fixed_point)
{
    static const struct forest_shape fixed[] = {
        {"long runs", 150, 31, 7, 1, .n_thresholds = 40},
        {"classes", 90, 64, 9, 3, .n_thresholds = 9, .n_categories = 5},
        {"too wide for digits", 12, 100, 5, 1, .n_thresholds = 30},
        {"symmetric", 70, 64, 6, 1, .n_thresholds = 30, .symmetric = true},
    };
    struct random random = {test_seed()};
    for (int i = 0; i < 12; i++) {
        struct sample sample = {.name = fixed[i % 4].name, .floats = random_below(&random, 2)};
        struct forest *forest = &sample.forest;
        *forest = random_forest(&fixed[i % 4], &random, &sample.arena);
        forest->aggregate = AGGREGATE_SUM;
        forest->initial = forest->bias = NULL;
        forest->sums_in_float = i < 3;
        struct fixed_point result;
        REQUIRE(round_to_fixed_point(forest, ldexp(1, -3 * (i + 1)), &sample.arena, &result) &&
                    !result.obstacle,
                "%s stays exact, seed %" PRIu64, sample.name, test_seed());
        add_rows(&sample, &random);
        for (size_t plan = 0; plan < N_PLANS; plan++)
            check_plan(&sample, &plans[plan], check_some_lengths);
        arena_release(&sample.arena);
    }
}

/* Returns how many trees have straight-line code. */
static size_t check_specialised(struct sample *sample, variant_set variants)
{
    struct program program;
    struct error error;
    struct bytes archive;
    bool is_packed = forest_program(&sample->forest, &(struct build_options){0}, &sample->arena,
                                    &program, &error) &&
                     pack_program(&program, &(struct pack_options){.variants = variants},
                                  &sample->arena, &archive, &error);
    CHECK(is_packed, "%s: %s", sample->name, error.message);
    if (!is_packed)
        return 0;
    check_variants(sample, &program, archive, variants, check_some_lengths);
    return ((const struct forest_plan *)program.plan)->n_straight_trees;
}

TEST(code_that_is_specialised_to_the_forest)
{
    struct random random = {test_seed() + 1};
    variant_set best = (variant_set)1 << (31 - __builtin_clz(variants_to_test()));
    for (size_t i = 0; i < N_SHAPES; i++) {
        struct sample sample;
        make_sample(&sample, &shapes[i], &random);
        check_specialised(&sample, best);
        arena_release(&sample.arena);
    }
}

TEST(straight_code_for_every_kind_of_top)
{
    static const struct forest_shape kinds[] = {
        {"widest", 4, MAX_EXITS, 6, 2, .n_thresholds = 300, .n_categories = 9},
        {"chains", 4, 70, 6, 2, .n_thresholds = 30, .chains = true},
        {"symmetric", 6, MAX_EXITS, 6, 2, .n_thresholds = 30, .symmetric = true},
        {"stumps and single leaves", 10, 2, 6, 2, .n_thresholds = 30},
    };
    struct random random = {test_seed()};
    struct sample sample = {.name = "straight code"};
    struct tree trees[24];
    int32_t n_trees = 0;
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        sample.forest = random_forest(&kinds[i], &random, &sample.arena);
        for (int32_t j = 0; j < kinds[i].n_trees; j++)
            trees[n_trees++] = sample.forest.trees[j];
    }
    sample.forest.trees = trees;
    sample.forest.n_trees = n_trees;
    sample.forest.sums_in_float = false;
    add_rows(&sample, &random);
    CU_ASSERT_EQUAL(check_specialised(&sample, variants_to_test()), (size_t)n_trees);
    arena_release(&sample.arena);
}
