#include "pack/readers/lightgbm/lightgbm.h"

#include <string.h>
#include <strings.h>

#include "pack/readers/common/iterations.h"
#include "pack/readers/common/known.h"
#include "pack/readers/common/labels.h"
#include "pack/readers/common/limits.h"
#include "pack/readers/common/members.h"
#include "pack/readers/common/object.h"
#include "pack/readers/lightgbm/columns.h"
#include "pack/readers/lightgbm/tree.h"

enum header_key {
    VERSION,
    NUM_CLASS,
    NUM_TREE_PER_ITERATION,
    MAX_FEATURE_IDX,
    OBJECTIVE,
    AVERAGE_OUTPUT,
    FEATURE_NAMES,
    FEATURE_INFOS,
    TREE_SIZES,
    N_HEADER_KEYS
};

static const char *const header_keys[N_HEADER_KEYS] = {
    "version",        "num_class",     "num_tree_per_iteration", "max_feature_idx", "objective",
    "average_output", "feature_names", "feature_infos",          "tree_sizes",
};

static const char ignored_header_keys[] = "tree label_index monotone_constraints";

enum { TAKES_SQRT = 1, NEEDS_SLOPE = 2, CLASSIFIES = 4 };

static const struct objective {
    const char *name;
    enum transform_kind transform;
    unsigned traits;
} objectives[] = {
    {"regression", TRANSFORM_NONE, TAKES_SQRT},
    {"regression_l1", TRANSFORM_NONE, TAKES_SQRT},
    {"fair", TRANSFORM_NONE, TAKES_SQRT},
    {"quantile", TRANSFORM_NONE, TAKES_SQRT},
    {"mape", TRANSFORM_NONE, TAKES_SQRT},
    {"huber", TRANSFORM_NONE, 0},
    {"lambdarank", TRANSFORM_NONE, 0},
    {"rank_xendcg", TRANSFORM_NONE, 0},
    {"custom", TRANSFORM_NONE, 0},
    {"poisson", TRANSFORM_EXP, 0},
    {"gamma", TRANSFORM_EXP, 0},
    {"tweedie", TRANSFORM_EXP, 0},
    {"binary", TRANSFORM_SIGMOID, NEEDS_SLOPE | CLASSIFIES},
    {"multiclassova", TRANSFORM_SIGMOID, NEEDS_SLOPE | CLASSIFIES},
    {"multiclass", TRANSFORM_SOFTMAX, CLASSIFIES},
    {"cross_entropy", TRANSFORM_SIGMOID, CLASSIFIES},
    {"xentropy", TRANSFORM_SIGMOID, CLASSIFIES},
    {"cross_entropy_lambda", TRANSFORM_SOFTPLUS, 0},
    {"xentlambda", TRANSFORM_SOFTPLUS, 0},
};

static const struct objective *find_objective(struct span name)
{
    for (size_t i = 0; i < sizeof objectives / sizeof *objectives; i++)
        if (span_is(name, objectives[i].name))
            return &objectives[i];
    return NULL;
}

static bool read_objective_options(struct span options, const struct objective *objective,
                                   struct forest *forest, struct error *error)
{
    double slope = 0;
    int64_t n_classes;
    for (struct span word; take_word(&options, ' ', &word);) {
        struct span value = word;
        bool understood = span_is(word, "sqrt");
        if (understood && objective->traits & TAKES_SQRT)
            forest->transform = TRANSFORM_SIGNED_SQUARE;
        else if (take_prefix(&value, "sigmoid:"))
            understood = span_to_double(value, &slope);
        else if (take_prefix(&value, "num_class:"))
            understood = span_to_integer(value, &n_classes) && n_classes == forest->n_outputs;
        if (!understood)
            return fail(error,
                        "the objective's option \"%.*s\" is unknown or does not fit the model",
                        quoted_length(word), word.start);
    }
    if (!(objective->traits & NEEDS_SLOPE))
        return true;
    forest->transform_factor = slope;
    return slope > 0 || fail(error, "objective %s needs a positive `sigmoid:`", objective->name);
}

static bool read_objective(const struct source *source, struct span line, struct forest *forest)
{
    struct signature *signature = &forest->signature;
    struct span name;
    signature->objective = "custom";
    if (!take_word(&line, ' ', &name))
        return true;
    const struct objective *objective = find_objective(name);
    if (!objective)
        return fail(source->error,
                    "unknown objective \"%.*s\". To pack the raw scores, delete this line",
                    quoted_length(name), name.start);
    signature->objective = objective->name;
    signature->gives_probabilities = objective->traits & CLASSIFIES;
    forest->transform = objective->transform;
    return read_objective_options(line, objective, forest, source->error) &&
           (!signature->gives_probabilities ||
            number_classes(source, forest->n_outputs, &signature->classes));
}

static bool read_header(const struct source *source, const struct field *header,
                        struct forest *forest)
{
    struct error *error = source->error;
    struct span version = header[VERSION].value;
    if (!require_field(&header[VERSION], error))
        return fail_in(error, "load this model in LightGBM and save it again: ");
    if (!span_is(version, "v2") && !span_is(version, "v3") && !span_is(version, "v4"))
        return fail(error, "line %zu: LightGBM file version \"%.*s\" is unknown; v2 to v4 are read",
                    header[VERSION].line, quoted_length(version), version.start);
    enum header_key outputs =
        header[NUM_TREE_PER_ITERATION].value.start ? NUM_TREE_PER_ITERATION : NUM_CLASS;
    int64_t n_outputs, last_feature;
    if (!field_integer(&header[outputs], 1, FOREST_MAX_OUTPUTS, &n_outputs, error) ||
        !field_integer(&header[MAX_FEATURE_IDX], 0, FOREST_MAX_FEATURES - 1, &last_feature, error))
        return false;
    forest->n_outputs = (int32_t)n_outputs;
    forest->n_features = (int32_t)last_feature + 1;
    return read_objective(source, header[OBJECTIVE].value, forest) ||
           fail_in(error, "line %zu: ", header[OBJECTIVE].line);
}

/* Counts trees and nodes before any is stored. Nodes that --iterations drops do not count. */
static bool check_limits(const struct source *source, struct lines lines, int32_t n_outputs)
{
    int64_t n_trees = 0, n_nodes = 0, n_leaves;
    for (; lines.current.start && !lightgbm_ends_trees(lines.current); next_line(&lines)) {
        struct span line = lines.current;
        n_trees += lightgbm_starts_tree(line);
        bool kept = source->iterations <= 0 || (n_trees - 1) / n_outputs < source->iterations;
        /* A count that no tree may have is left to the tree's reader, which gives its line. */
        if (kept && take_prefix(&line, "num_leaves=") && span_to_integer(line, &n_leaves) &&
            n_leaves > 0 && n_leaves <= FOREST_MAX_NODES / 2)
            n_nodes += 2 * n_leaves - 1;
        if (!forest_within_limits(n_trees, n_nodes, source->error))
            return false;
    }
    return true;
}

static bool read_trees(const struct source *source, struct lines *lines, struct forest *forest)
{
    size_t capacity = 0;
    while (lightgbm_starts_tree(lines->current)) {
        int32_t t = forest->n_trees++;
        forest->trees =
            arena_grow(source->arena, forest->trees, (size_t)t, &capacity, sizeof *forest->trees);
        if (!forest->trees)
            return fail_memory(source->error);
        forest->trees[t].first_output = t % forest->n_outputs;
        if (!lightgbm_read_tree(source, lines, &forest->trees[t]))
            return fail_in(source->error, "tree %d: ", t);
    }
    return true;
}

static bool keep_rounds(const struct source *source, const struct field *header,
                        struct forest *forest)
{
    /* The sizes themselves count bytes, so they are wrong after a change of line ends. */
    size_t n_listed = count_words(header[TREE_SIZES].value);
    if (header[TREE_SIZES].value.start && n_listed != (size_t)forest->n_trees)
        return fail(source->error, "line %zu: `tree_sizes` lists %zu trees, but the file has %d",
                    header[TREE_SIZES].line, n_listed, forest->n_trees);
    if (forest->n_trees % forest->n_outputs != 0)
        return fail(source->error, "%d trees do not make whole iterations of %d", forest->n_trees,
                    forest->n_outputs);
    int64_t n_rounds = forest->n_trees / forest->n_outputs;
    if (!choose_iterations(source, NO_BEST_ITERATION, &n_rounds))
        return false;
    forest->n_trees = (int32_t)n_rounds * forest->n_outputs;
    if (header[AVERAGE_OUTPUT].value.start)
        forest->divisor = (double)n_rounds;
    else
        forest->margin_use = MARGIN_ADDS_TO_RAW;
    return true;
}

/* From release 4.0 the scikit-learn classes hand their parameters to `predict`. Only this one
 * changes its answers, and only for these objectives. */
static bool check_early_stop(const struct source *source, const struct forest *forest)
{
    static const char stopping[] = "binary multiclass multiclassova lambdarank rank_xendcg";
    const char *objective = forest->signature.objective;
    const char *setting =
        json_object_get_string(object_attribute(source->object, "pred_early_stop"));
    json_object *period = object_attribute(source->object, "pred_early_stop_freq");
    int first_check = period ? json_object_get_int(period) : 10; /* LightGBM's default */
    if (!setting || strcasecmp(setting, "false") == 0 || strcmp(setting, "-") == 0 ||
        parse_release(member_text(source->object, "version")) < RELEASE(4, 0, 0) ||
        !is_listed(stopping, objective, strlen(objective)) ||
        forest->n_trees / forest->n_outputs <= first_check)
        return true;
    return fail(source->error,
                "pred_early_stop makes `predict` leave out trees for some rows, which an archive "
                "cannot do. Pack model.booster_, which uses every tree");
}

/* Only spaces part the names, so a tab at the end of the line belongs to the last. */
static void keep_last_tabs(struct span *names)
{
    while (names->start && *names->end == '\t')
        names->end++;
}

bool read_lightgbm(const struct source *source, struct forest *forest)
{
    const char *text = (const char *)source->bytes.data;
    struct lines lines = {.next = text, .end = text + source->bytes.size};
    struct field header[N_HEADER_KEYS] = {0};
    for (size_t i = 0; i < N_HEADER_KEYS; i++)
        header[i].key = header_keys[i];
    bool known = true; /* told last, as a file that is cut short may end in half a key */
    for (next_line(&lines);
         !lightgbm_starts_tree(lines.current) && !lightgbm_ends_trees(lines.current);
         next_line(&lines)) {
        if (!lines.current.start)
            return fail(source->error, "the file is truncated: it stops before its first tree");
        known &= match_field(&lines, header, N_HEADER_KEYS, ignored_header_keys, source->error);
        known |= span_is(lines.current, "tree"); /* what stands above this line is a title */
    }
    keep_last_tabs(&header[FEATURE_NAMES].value);
    forest->signature.library = "LightGBM";
    forest->signature.row_traits |= FM_TRAIT_ARRAYS_AS_FLOAT32 | FM_TRAIT_SPLITS_ON_CODES;
    /* The scikit-learn classes pass an array through scikit-learn's check_array first. */
    if (source->object && strcmp(member_text(source->object, "class"), "Booster") != 0)
        forest->signature.row_traits |= FM_TRAIT_OBJECTS_AS_FLOAT64;
    forest->linear_zero_band = LIGHTGBM_ZERO_BAND;
    return read_header(source, header, forest) && known &&
           check_limits(source, lines, forest->n_outputs) && read_trees(source, &lines, forest) &&
           keep_rounds(source, header, forest) && check_early_stop(source, forest) &&
           lightgbm_read_columns(source, &header[FEATURE_NAMES], &header[FEATURE_INFOS], &lines,
                                 forest);
}
