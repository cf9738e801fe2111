/* Contributions against Shapley's definition, and both kernels of each variant against each other.
 */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "pack/driver/variants.h"
#include "pack/forest/plan/quadrature.h"
#include "pack/forest/program.h"
#include "pack/forest/reference.h"
#include "tests/support/guarded.h"
#include "tests/support/packed.h"
#include "tests/support/random_forest.h"
#include "tests/support/test.h"
#include "tests/support/variants.h"
#include "variants/contributions/kernels.h"

enum { N_ROWS = 37, MOST_ENUMERATED = 7, MOST_FEATURES = 128 };

struct sample {
    struct arena arena;
    const char *name;
    struct forest forest;
    bool floats;
    size_t n_rows, width;
    double *rows, *answers;
};

/* Children come after their parent. A fifth of the leaves are empty, and some hold most rows. */
static void add_covers(struct tree *tree, struct random *random, struct arena *arena)
{
    tree->covers = arena_array(arena, (size_t)tree->n_nodes, sizeof(double));
    for (int32_t i = tree->n_nodes; i-- > 0;) {
        const struct node *node = &tree->nodes[i];
        if (node->kind != NODE_LEAF)
            tree->covers[i] = tree->covers[node->left] + tree->covers[node->right];
        else if (i == tree->n_nodes - 1 || random_below(random, 5))
            tree->covers[i] = ceil(pow(1e7, pow(random_between(random, 0, 1), 3)));
    }
}

static void make_sample(struct sample *s, const struct forest_shape *shape, size_t n_rows,
                        struct random *random)
{
    *s = (struct sample){.name = shape->name, .floats = random_below(random, 2), .n_rows = n_rows};
    s->forest = random_forest(shape, random, &s->arena);
    s->forest.aggregate = AGGREGATE_SUM;
    s->forest.sums_in_float = false;
    for (int32_t t = 0; t < shape->n_trees; t++)
        add_covers(&s->forest.trees[t], random, &s->arena);
    size_t n_features = (size_t)shape->n_features;
    s->width = (n_features + 1) * (size_t)shape->n_outputs;
    s->rows = arena_array(&s->arena, n_rows * n_features, sizeof(double));
    s->answers = arena_array(&s->arena, n_rows * s->width, sizeof(double));
    for (size_t row = 0; row < n_rows; row++)
        random_forest_row(&s->forest, s->floats, random, s->rows + row * n_features);
}

/* One value of one tree, for one row. */
struct game {
    const struct forest *forest;
    const struct tree *tree;
    const double *row;
    int32_t value;
};

static int32_t taken_child(const struct game *game, const struct node *node)
{
    double x = game->row[node->feature];
    return node_goes_left(node, game->forest->rounds_input ? (float)x : x) ? node->left
                                                                           : node->right;
}

static double share_of(const struct tree *tree, int32_t parent, int32_t child)
{
    return tree->covers[parent] > 0 ? tree->covers[child] / tree->covers[parent] : 0.5;
}

/* The expected value if the features in the bit set `known` are those of the row. */
static double expected(const struct game *game, int32_t index, unsigned known)
{
    const struct node *node = &game->tree->nodes[index];
    if (node->kind == NODE_LEAF)
        return node->values[game->value];
    if (node->feature < MOST_ENUMERATED && known >> node->feature & 1)
        return expected(game, taken_child(game, node), known);
    return share_of(game->tree, index, node->left) * expected(game, node->left, known) +
           share_of(game->tree, index, node->right) * expected(game, node->right, known);
}

/* The chance that just `before` given others, of n features, come before one in a random order. */
static double order_weight(int before, int n)
{
    return tgamma(before + 1) * tgamma(n - before) / tgamma(n + 1);
}

static void add_by_enumeration(const struct game *game, double *out)
{
    int n = game->forest->n_features;
    double worth[1 << MOST_ENUMERATED];
    for (unsigned known = 0; known < 1U << n; known++)
        worth[known] = expected(game, 0, known);
    for (unsigned known = 0; known < 1U << n; known++)
        for (int i = 0; i < n; i++)
            if (!(known >> i & 1))
                out[i] += order_weight(__builtin_popcount(known), n) *
                          (worth[known | 1U << i] - worth[known]);
}

/* A leaf's chance is a product over its path's features, of one of these two for each. */
struct path {
    int count;
    struct factor {
        int32_t feature;
        double if_known, if_unknown;
    } factors[MOST_FEATURES];
};

/* The same sum for one leaf, with the sets of each size gathered as a polynomial's coefficient. */
static void add_leaf(const struct path *path, double value, double *out)
{
    const struct factor *factors = path->factors;
    for (int i = 0; i < path->count; i++) {
        double by_size[MOST_FEATURES + 1] = {1}, sum = 0;
        for (int j = 0; j < path->count; j++)
            for (int size = j + 1; j != i && size >= 0; size--)
                by_size[size] = by_size[size] * factors[j].if_unknown +
                                (size ? by_size[size - 1] * factors[j].if_known : 0);
        for (int size = 0; size < path->count; size++)
            sum += by_size[size] * order_weight(size, path->count);
        out[factors[i].feature] += value * (factors[i].if_known - factors[i].if_unknown) * sum;
    }
}

static void add_by_leaves(const struct game *game, int32_t index, struct path *path, double *out)
{
    const struct node *node = &game->tree->nodes[index];
    if (node->kind == NODE_LEAF) {
        add_leaf(path, node->values[game->value], out);
        return;
    }
    int count = path->count, i = 0;
    while (i < count && path->factors[i].feature != node->feature)
        i++;
    struct factor before = i < count ? path->factors[i] : (struct factor){node->feature, 1, 1};
    path->count += i == count;
    for (int side = 0; side < 2; side++) {
        int32_t child = side ? node->right : node->left;
        path->factors[i].feature = node->feature;
        path->factors[i].if_known = child == taken_child(game, node) ? before.if_known : 0;
        path->factors[i].if_unknown = before.if_unknown * share_of(game->tree, index, child);
        add_by_leaves(game, child, path, out);
    }
    path->factors[i] = before;
    path->count = count;
}

static void shapley_values(const struct forest *forest, const double *row, double *out)
{
    size_t n = (size_t)forest->n_features;
    for (const struct tree *tree = forest->trees; tree < forest->trees + forest->n_trees; tree++) {
        for (struct game game = {forest, tree, row, 0}; game.value < tree->n_values; game.value++) {
            double *part = out + (size_t)(tree->first_output + game.value) * (n + 1);
            if (n <= MOST_ENUMERATED)
                add_by_enumeration(&game, part);
            else
                add_by_leaves(&game, 0, &(struct path){0}, part);
            part[n] += expected(&game, 0, 0);
        }
    }
    for (int32_t k = 0; k < forest->n_outputs; k++, out += n + 1) {
        out[n] += forest->initial ? forest->initial[k] : 0;
        for (size_t i = 0; i <= n; i++)
            out[i] *= forest->scale / forest->raw_divisor;
        out[n] += forest->bias ? forest->bias[k] : 0;
    }
}

static void check_values(struct sample *s, size_t row)
{
    double *want = arena_array(&s->arena, s->width, sizeof *want);
    const double *got = s->answers + row * s->width;
    shapley_values(&s->forest, s->rows + row * (size_t)s->forest.n_features, want);
    for (size_t i = 0; i < s->width; i++)
        REQUIRE(fabs(got[i] - want[i]) <= 1e-12 * (1 + fabs(want[i])),
                "%s, seed %" PRIu64 ", row %zu: value %zu is %.17g, not %.17g", s->name,
                test_seed(), row, i, got[i], want[i]);
}

static void check_sums(struct sample *s)
{
    size_t n = (size_t)s->forest.n_features;
    double *raw = arena_array(&s->arena, (size_t)s->forest.n_outputs, sizeof *raw);
    const double *got = s->answers;
    for (size_t row = 0; row < s->n_rows; row++) {
        forest_reference(&s->forest, s->rows + row * n, FM_PREDICT_RAW, raw);
        for (int32_t k = 0; k < s->forest.n_outputs; k++) {
            double sum = 0;
            for (size_t i = 0; i <= n; i++)
                sum += *got++;
            REQUIRE(fabs(sum - raw[k]) <= 1e-11 * (1 + fabs(raw[k])),
                    "%s, row %zu: the sum is %.17g, not %.17g", s->name, row, sum, raw[k]);
        }
    }
}

/* Calls a packed model or, without one, the kernels that are linked into this test. */
static void explain(const struct sample *s, const struct program *program, const fm_model *model,
                    size_t count, double *answers)
{
    size_t n = (size_t)s->forest.n_features, size = count * s->width * sizeof(double);
    struct guarded in = guard(count * n * (s->floats ? sizeof(float) : sizeof(double)));
    struct guarded out = guard(size), scratch = guard(program->scratch_size);
    struct fm_rows rows = {in.bytes, count, count % 2 ? 1 : (ptrdiff_t)n,
                           count % 2 ? (ptrdiff_t)count : 1};
    for (size_t i = 0; i < count * n; i++) {
        size_t place = i / n * (size_t)rows.row_stride + i % n * (size_t)rows.column_stride;
        if (s->floats)
            ((float *)in.bytes)[place] = (float)s->rows[i];
        else
            ((double *)in.bytes)[place] = s->rows[i];
    }
    memset(scratch.bytes, 0xff, program->scratch_size);
    memset(out.bytes, 0xff, size);
    if (model) {
        CU_ASSERT_EQUAL(fm_predict_strided(model, in.bytes, s->floats ? FM_F32 : FM_F64, count,
                                           rows.row_stride, rows.column_stride, (double *)out.bytes,
                                           FM_PREDICT_CONTRIBUTIONS, scratch.bytes,
                                           program->scratch_size),
                        FM_OK);
    } else {
        struct guarded tables = guard((program->data.size + 63) / 64 * 64);
        memcpy(tables.bytes, program->data.data, program->data.size);
        fm_contributions_predict(tables.bytes, &rows, (double *)out.bytes,
                                 FM_CALL_CONTRIBUTIONS | (s->floats ? FM_CALL_F32 : 0),
                                 scratch.bytes);
        unguard(tables);
    }
    memcpy(answers, out.bytes, size);
    unguard(in);
    unguard(out);
    unguard(scratch);
}

static void check_same_bits(struct sample *s, const struct program *program, const fm_model *model)
{
    const size_t counts[] = {1, 4, 7, s->n_rows - 1};
    double *got = arena_array(&s->arena, s->n_rows * s->width, sizeof *got);
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        explain(s, program, model, counts[i], got);
        CHECK(!memcmp(got, s->answers, counts[i] * s->width * sizeof *got),
              "%s on %s, seed %" PRIu64 ": %zu rows give other bits", s->name,
              model ? fm_variant(model) : "64-byte vectors", test_seed(), counts[i]);
    }
}

/* With no ability to predict but for several outputs, one quick compilation serves all forests. */
static const struct built_variants *general_code(const struct program *any)
{
    static struct built_variants built;
    static struct arena arena;
    struct error error;
    struct program program = *any;
    program.plan = &(struct forest_plan){.abilities = CAN_MANY_OUTPUTS, .contributions = true};
    if (!built.set)
        CHECK(build_variants(&program, variants_of_host(), NULL, &arena, &built, &error), "%s",
              error.message);
    return &built;
}

static void check_sample(struct sample *s, size_t n_exact_rows, bool small_scratch)
{
    struct plan_options options = {.contributions = true, .small_scratch = small_scratch};
    struct program program;
    struct error error;
    struct bytes archive;
    REQUIRE(forest_program_with(&s->forest, &options, &s->arena, &program, &error), "%s",
            error.message);
    CU_ASSERT(program.scratch_size <= 16 << 20);
    explain(s, &program, NULL, s->n_rows, s->answers);
    for (size_t row = 0; row < n_exact_rows; row++)
        check_values(s, row);
    check_sums(s);
    check_same_bits(s, &program, NULL);
    const struct built_variants *built = general_code(&program);
    REQUIRE(archive_of(&program, built, built->set, NULL, 0, &s->arena, &archive, &error), "%s",
            error.message);
    for (variant_set set = variants_to_test(); set; set &= set - 1) {
        struct packed packed;
        packed_open(archive, (size_t)__builtin_ctz(set), &packed);
        check_same_bits(s, &program, packed.model);
        packed_close(&packed);
    }
    arena_release(&s->arena);
}

TEST(small_trees_against_every_set_of_features)
{
    static const struct forest_shape shapes[] = {
        {"boosted", 9, 31, 7, 1, .n_thresholds = 10},
        {"classes", 12, 9, 5, 3, .n_thresholds = 9},
        {"stumps", 140, 2, 2, 1, .n_thresholds = 20},
        {"one feature", 3, 12, 1, 1, .n_thresholds = 20},
        {"single leaves", 3, 1, 2, 2, .n_thresholds = 1},
        {"categories", 6, 20, 6, 1, .n_thresholds = 20, .n_categories = 30},
        {"wide categories", 4, 16, 4, 1, .n_thresholds = 5, .n_categories = 1500},
        {"chains", 3, 50, 6, 1, .n_thresholds = 50, .chains = true},
        {"symmetric", 5, 32, 4, 2, .n_thresholds = 5, .symmetric = true},
        {"vector leaves", 6, 14, 4, 4, .n_thresholds = 30, .vector_leaves = true},
    };
    enum { N_SHAPES = sizeof shapes / sizeof *shapes };
    struct random random = {test_seed()};
    for (size_t i = 0; i < (size_t)3 * N_SHAPES; i++) {
        struct sample sample;
        make_sample(&sample, &shapes[i % N_SHAPES], i < N_SHAPES ? 290 : N_ROWS, &random);
        check_sample(&sample, 12, i >= (size_t)2 * N_SHAPES);
    }
}

TEST(deep_trees_against_the_sum_over_leaves)
{
    static const struct forest_shape shapes[] = {
        {"bushy", 4, 200, 30, 2, .n_thresholds = 30, .n_categories = 12},
        {"depth 40", 6, 41, MOST_FEATURES, 1, .n_thresholds = 50, .chains = true},
        {"depth 100", 2, 101, 60, 1, .n_thresholds = 50, .chains = true},
    };
    struct random random = {test_seed()};
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        struct sample sample;
        make_sample(&sample, &shapes[i], N_ROWS, &random);
        check_sample(&sample, 2, false);
    }
}

/* Each has too much for one of the kernels, unless its tree happens to be small. */
TEST(forests_that_leave_one_kernel)
{
    static const struct forest_shape shapes[] = {
        {"large tree", 2, 60000, 4, 1, .n_thresholds = 300},
        {"long chain", 2, 6000, 4, 1, .n_thresholds = 300, .chains = true},
    };
    struct random random = {test_seed()};
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        struct sample sample;
        make_sample(&sample, &shapes[i], 8, &random);
        check_sample(&sample, 1, false);
    }
}

TEST(each_rule_is_exact_up_to_its_degree)
{
    static const size_t counts[] = {1, 2, 3, 4, 5, 8, 13, 20, 101, 512};
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        double degree = 2 * (double)counts[i] - 1, whole = 0, highest = 0;
        for (size_t index = 0; index * QUAD_POINTS < counts[i]; index++) {
            struct quad quad = gauss_legendre_quad(counts[i], index);
            for (size_t k = 0; k < QUAD_POINTS; k++) {
                whole += quad.weight[k];
                highest += quad.weight[k] * pow(quad.t[k], degree);
            }
        }
        CHECK(fabs(whole - 1) < 1e-13 && fabs(highest * (degree + 1) - 1) < 1e-11,
              "%zu points give %.17g and %.17g", counts[i], whole, highest * (degree + 1));
    }
}

static void check_refusal(const struct forest *forest, const char *words)
{
    struct arena arena = {0};
    struct forest_plan plan;
    struct error error = {0};
    bool ok =
        plan_forest(forest, &(struct plan_options){.contributions = true}, &arena, &plan, &error);
    CHECK(!ok && strstr(error.message, words), "\"%s\" lacks \"%s\"", error.message, words);
    arena_release(&arena);
}

TEST(refusals)
{
    enum { N_SPLITS = 1025 };
    static struct node nodes[2 * N_SPLITS + 1];
    static double covers[2 * N_SPLITS + 1];
    double value = 1;
    for (int32_t i = 0; i <= 2 * N_SPLITS; i++) {
        bool is_split = i % 2 == 0 && i < 2 * N_SPLITS;
        nodes[i] = is_split ? (struct node){NODE_LESS_EQUAL, false, i / 2, i + 1, i + 2, {0}}
                            : (struct node){NODE_LEAF, .values = &value};
        covers[i] = is_split ? N_SPLITS + 1 - (i >> 1) : 1;
    }
    struct tree tree = {2 * N_SPLITS + 1, nodes, .n_values = 1, .covers = covers};
    struct forest forest = forest_empty();
    forest.n_features = N_SPLITS;
    forest.n_outputs = forest.n_trees = 1;
    forest.trees = &tree;
    check_refusal(&forest, "tree 0: a path tests 1025 features; the limit is 1024");
    value = INFINITY;
    check_refusal(&forest, "has the value inf");
    covers[1] = 2;
    check_refusal(&forest, "node 0 has the cover 1026, but its children have 1027");
    covers[0] = NAN;
    check_refusal(&forest, "node 0 has the cover nan");
    value = 1;
    memset(covers, 0, sizeof covers);
    check_refusal(&forest, "no covers");
    tree.covers = NULL;
    check_refusal(&forest, "no covers");
    forest.n_outputs = FOREST_MAX_OUTPUTS;
    forest.n_features = 8192;
    check_refusal(&forest, "a row would have over 134217728");
}
