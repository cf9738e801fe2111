#include <glob.h>
#include <math.h>
#include <string.h>

#include "pack/base/file.h"
#include "pack/forest/reference.h"
#include "tests/support/read_forest.h"
#include "tests/support/test.h"

#define BYTES(text) text, sizeof(text) - 1
#define ZERO_BAND ((double)1e-35F)

/* A stump that gives 1 on its left and 2 on its right. */
static const char *lightgbm_stump(struct arena *arena, const char *split, const char *infos,
                                  const char *footer)
{
    return arena_format(
        arena,
        "tree\nversion=v4\nnum_class=1\nmax_feature_idx=2\nfeature_names=a b Column_2\n"
        "feature_infos=%s\n\nTree=0\nnum_leaves=2\nsplit_feature=0\n%s\n"
        "left_child=-1\nright_child=-2\nleaf_value=1 2\n\nend of trees\n%s",
        infos, split, footer);
}

static const char *xgboost_stump(struct arena *arena, const char *threshold, const char *more)
{
    return arena_format(
        arena,
        "{\"learner\":{\"objective\":{\"name\":\"reg:squarederror\"},\"learner_model_param\":{"
        "\"base_score\":\"0\",\"num_feature\":\"3\"},\"gradient_booster\":{\"name\":\"gbtree\","
        "\"model\":{\"tree_info\":[0],\"trees\":[{\"tree_param\":{\"num_nodes\":\"3\"},"
        "\"left_children\":[1,-1,-1],\"right_children\":[2,-1,-1],\"split_indices\":[0,0,0],"
        "\"default_left\":[true,false,false],\"split_conditions\":[%s,1,2]%s}]}}}}",
        threshold, more);
}

/* `sides` has an L or an R for each value. */
static void check_sides(const char *model, const double *values, const char *sides)
{
    struct reading reading;
    bool ok = read_forest_bytes(model, strlen(model), ITERATIONS_ALL, &reading);
    CHECK(ok, "%s", reading.error.message);
    for (size_t i = 0; ok && sides[i]; i++) {
        double row[3] = {values[i]}, out;
        forest_reference(&reading.forest, row, 0, &out);
        CHECK(out == (sides[i] == 'L' ? 1 : 2), "value %zu of %s in\n%s", i, sides, model);
    }
    arena_release(&reading.arena);
}

static void check_refused(const void *bytes, size_t size, const char *cause)
{
    struct reading reading;
    bool ok = read_forest_bytes(bytes, size, ITERATIONS_ALL, &reading);
    CHECK(!ok && strstr(reading.error.message, cause), "wanted \"%s\", got \"%s\"", cause,
          ok ? "a forest" : reading.error.message);
    arena_release(&reading.arena);
}

TEST(lightgbm_zero_band_and_missing_types)
{
    const double values[] = {NAN,   -1, nextafter(-ZERO_BAND, -1), -ZERO_BAND, 0, ZERO_BAND,
                             1e-34, 9};
    static const char *const cases[][2] = {
        {"threshold=-1.0000000180025095e-35\ndecision_type=2", "RLLRRRRR"},
        {"threshold=0\ndecision_type=0", "LLLLLLRR"},
        {"threshold=5\ndecision_type=4", "RLLRRRLR"},
        {"threshold=-0.5\ndecision_type=6", "LLRLLLRR"},
        {"threshold=inf\ndecision_type=8", "RLLLLLLL"},
        {"threshold=-5\ndecision_type=10", "LRRRRRRR"},
    };
    struct arena arena = {0};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const char *split = arena_format(&arena, "num_cat=0\n%s", cases[i][0]);
        check_sides(lightgbm_stump(&arena, split, "none none none", ""), values, cases[i][1]);
    }
    arena_release(&arena);
}

TEST(the_libraries_truncate_categories_differently)
{
    const double values[] = {NAN, -1, -0.5, -0.0, 0.9, 1, 33.5, 34, 0x1p32, INFINITY};
    struct arena arena = {0};
    const char *split =
        "num_cat=1\nthreshold=0\ndecision_type=11\ncat_boundaries=0 2\ncat_threshold=1 2";
    check_sides(lightgbm_stump(&arena, split, "none none none", ""), values, "RRLLLRLRRR");
    const char *set = ",\"split_type\":[1,0,0],\"categories\":[0,33],\"categories_nodes\":[0],"
                      "\"categories_segments\":[0],\"categories_sizes\":[2]";
    check_sides(xgboost_stump(&arena, "NaN", set), values, "LLLRRLRLLL");
    check_sides(xgboost_stump(&arena, "null", set), values, "LLLRRLRLLL");
    arena_release(&arena);
}

TEST(xgboost_thresholds_are_rounded_once)
{
    /* By way of a double, these digits become the next float. */
    const float threshold = 7.038531e-26F;
    const double values[] = {nextafterf(threshold, 0), threshold, nextafter(threshold, 0)};
    struct arena arena = {0};
    check_sides(xgboost_stump(&arena, "7.038531E-26", ""), values, "LRR");
    arena_release(&arena);
}

TEST(pandas_labels_are_placed_only_where_certain)
{
    static const struct {
        const char *infos, *lists;
        size_t counts[3];
    } cases[] = {
        {"[0:1] -1:0:2 0:1", "[[1,2,3],[\"x\",\"y\"]]", {0, 3, 2}},
        {"[0:2] [0.5:9] -1:0:1", "[[1,2,3],[\"x\",\"y\"]]", {3, 0, 2}}, /* an ordered category */
        {"[0:2] [0:1] -1:0:1", "[[1,2,3],[\"x\",\"y\"]]", {0, 0, 2}},
        {"0:1:7 [-1:1] 0:1",
         "[[\"x\",\"y\"]]",
         {0, 0, 2}}, /* plain integers, declared categorical */
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct arena arena = {0};
        struct reading reading;
        const char *model =
            lightgbm_stump(&arena, "num_cat=0\nthreshold=0\ndecision_type=0", cases[i].infos,
                           arena_format(&arena, "pandas_categorical:%s\n", cases[i].lists));
        REQUIRE(read_forest_bytes(model, strlen(model), 0, &reading), "%s", reading.error.message);
        const struct column *columns = reading.forest.signature.columns;
        for (size_t k = 0; k < 3; k++)
            CHECK(columns[k].labels.count == cases[i].counts[k], "case %zu, column %zu", i, k);
        CU_ASSERT(strcmp(columns[1].name, "b") == 0 && strcmp(columns[2].name, "Column_2") == 0);
        arena_release(&reading.arena);
        arena_release(&arena);
    }
}

TEST(other_formats_are_refused_by_name)
{
    static const struct {
        const char *bytes;
        size_t size;
        const char *cause;
    } files[] = {
        {BYTES(""), "empty"},
        {BYTES("\xef\xbb\xbf \r\n"), "empty"},
        {BYTES("\x80\x04\x95"), "pickle"},
        {BYTES("\x78\x9c\x01"), "joblib"},
        {BYTES("binf\0\0"), "old binary"},
        {BYTES("\0\0\0?\3\0\0\0reg:linear\6\0\0\0\0\0\0\0gbtree"), "old binary"},
        {BYTES("booster[0]:\n0:[f1<2]"), "dump_model"},
        {BYTES("[\n { \"nodeid\": 0 }]"), "dump_model"},
        {BYTES("{\"name\":\"tree\",\"tree_info\":[]}"), "LightGBM's dump_model"},
        {BYTES("{\"learner\":{\"learner_train_param\":{}}}"), "save_config"},
        {BYTES("{\"learner\":{\"gradient_booster\":{\"name\":\"gblinear\"}}}"), "gblinear"},
        {BYTES("{\"features_info\":{\"text_features\":[{}]}}"), "text features"},
        {BYTES("{\"fatmodel_sklearn\":2}"), "newer fatmodel"},
        {BYTES("{\"a\":1}"), "not an XGBoost or CatBoost model"},
        {BYTES("CBM1\0"), "truncated"},
        {BYTES("\x1f\x8b\x08"), "gzip"},
        {BYTES("PK\3\4"), "zip"},
        {BYTES("\x89HDF\r\n"), "Keras"},
        {BYTES("PK\3\4\0\0model.weights.h5"), "a Keras model. Convert it to StableHLO"},
        {BYTES("\x08\x01\x12\x05"), "SavedModel"},
        {BYTES("\n\x10\n\1x\x12\5Const*\5dtype"), "GraphDef"},
        {BYTES("fatmodel.index\0\0"), "already a fatmodel archive"},
        {BYTES("version https://git-lfs.github.com/spec/v1\n"), "git lfs pull"},
        {BYTES("a,b\n1,2\n"), "not a model"},
    };
    for (size_t i = 0; i < sizeof files / sizeof *files; i++)
        check_refused(files[i].bytes, files[i].size, files[i].cause);
}

TEST(syntax_errors_give_their_place)
{
    check_refused(BYTES("{\"trees\": [{}, {}],\n \"a\": ?}"), "line 2, column 7");
    check_refused(BYTES("{\"trees\": [{} {}]}"), "line 1, column 15");
    check_refused(BYTES("{\"trees\": [7]}"), "a tree must be an object");
    check_refused(BYTES("{\"a\": 1} x"), "after the end");
    check_refused(BYTES("{i\1a?"), "byte 5");
}

TEST(nesting_is_limited)
{
    char deep[1000];
    memset(deep, '[', sizeof deep);
    memcpy(deep, BYTES("{\"a\":"));
    check_refused(deep, sizeof deep, "JSON is nested over 256");
    memcpy(deep, BYTES("{i\2aa"));
    check_refused(deep, sizeof deep, "UBJSON is nested over 256");
}

/* A LightGBM file is whole once its trees have ended, so it is cut only before that. */
static void check_truncations(const char *path)
{
    struct arena arena = {0};
    struct error error;
    struct bytes file;
    REQUIRE(read_file(path, model_file_limit, &arena, &file, &error), "%s", error.message);
    const char *text = (const char *)file.data, *last_tree = strstr(text, "\nend of trees");
    size_t whole = last_tree ? (size_t)(last_tree - text) : file.size;
    for (size_t size = 64; size < whole; size += 7)
        check_refused(text, size, "truncated");
    arena_release(&arena);
}

TEST(a_truncated_file_is_called_truncated)
{
    glob_t found;
    REQUIRE(glob("tests/fixtures/forests/*/*.{txt,json,ubj,cbm}", GLOB_BRACE, NULL, &found) == 0,
            "run this from the project's root");
    for (size_t i = 0; i < found.gl_pathc; i++)
        check_truncations(found.gl_pathv[i]);
    globfree(&found);
}

TEST(validation_wants_a_tree)
{
    static const struct {
        int32_t left, right, feature;
        const char *cause;
    } cases[] = {
        {3, 4, 0, NULL},
        {3, 0, 0, "node 1 makes a cycle: it leads back to the root"},
        {1, 4, 0, "back to node 1"},
        {2, 4, 0, "shares its child with node 0"},
        {3, 5, 0, "child index 5"},
        {3, 4, 1, "uses feature 1"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const double value = 0;
        const struct node leaf = {.kind = NODE_LEAF, .values = &value};
        struct node nodes[] = {
            {.kind = NODE_LESS_EQUAL, .left = 1, .right = 2},
            {.kind = NODE_LESS_EQUAL,
             .feature = cases[i].feature,
             .left = cases[i].left,
             .right = cases[i].right},
            leaf,
            leaf,
            leaf,
        };
        struct tree tree = {.n_nodes = 5, .nodes = nodes, .n_values = 1};
        struct forest forest = {.n_features = 1, .n_outputs = 1, .n_trees = 1, .trees = &tree};
        struct error error = {""};
        CU_ASSERT_EQUAL(forest_validate(&forest, &error), cases[i].cause == NULL);
        CHECK(!cases[i].cause || strstr(error.message, cases[i].cause), "%s", error.message);
    }
}
