/* Forests within a pipeline. Each is a saved model, which goes through its library's own reader. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "pack/readers/detect.h"
#include "pack/readers/pipeline/fold.h"
#include "pack/readers/pipeline/integers.h"
#include "pack/readers/pipeline/steps.h"

bool is_forest_part(struct part p)
{
    return member(p.json, "saved") != NULL;
}

static int64_t iterations_of(struct part p, json_object *saved)
{
    json_object *wanted = member(saved, "iterations");
    if (p.reader->source->iterations != ITERATIONS_ALL)
        return p.reader->source->iterations;
    if (json_object_is_type(wanted, json_type_int))
        return (int64_t)position_in(p.m, wanted, INT32_MAX);
    return strcmp(member_text(saved, "iterations"), "best") == 0 ? ITERATIONS_BEST : ITERATIONS_ALL;
}

struct forest *read_forest_part(struct part p, const char *feature_types)
{
    struct reader *r = p.reader;
    json_object *saved = member(p.json, "saved");
    size_t start = position_in(p.m, member(saved, "start"), r->attachments.size);
    size_t size = position_in(p.m, member(saved, "size"), r->attachments.size - start + 1);
    struct source source = *r->source;
    source.bytes.data =
        must_have(p.m, arena_string(p.m->arena, (const char *)r->attachments.data + start, size));
    source.bytes.size = size;
    source.iterations = iterations_of(p, saved);
    source.object_path = NULL;
    source.metadata = NULL; /* the library is scikit-learn, not this forest's */
    source.feature_types = feature_types;
    if (feature_types)
        source.example_rows = source.example_types = NULL;
    enum model_format format;
    struct forest *forest = NEW(p.m, 1, struct forest);
    insist(p.m, detect_format(&source, &format));
    source.object = json_object_get(member(saved, "object")); /* which read_forest releases */
    insist(p.m, read_forest(&source, format, forest));
    r->n_forests++;
    return forest;
}

/* What the forest's own reader of rows would make of a column. */
static struct term *feature_of(struct part p, const struct forest *forest, size_t index,
                               struct term *x)
{
    const struct signature *s = &forest->signature;
    const struct column *column = s->columns ? &s->columns[index] : &(struct column){0};
    struct raw_column *raw = raw_behind(p.reader, x);
    if (column->is_hashed && raw) {
        use_hashes(p.reader, raw, column);
        limit_to_range(p.reader, x, (struct range){-INFINITY, INFINITY}, false);
        return x;
    }
    if (column->labels.count > 0)
        return recoded(p, x, &column->labels,
                       column->has_unseen_code ? (double)column->labels.count : NAN,
                       s->unseen_label_is_error);
    if (column->categorical && raw && s->unseen_label_is_error)
        give_up(p.m,
                "it keeps no labels for its category columns. Train with XGBoost 3.1 or later, "
                "or encode those columns with an OrdinalEncoder");
    use_column(p.reader, x, AS_NUMBERS);
    return x;
}

/* scikit-learn's own trees raise for what is infinite as a float, and some for NaN. */
static void limit_for_trees(struct part p, struct table x, struct term *feature)
{
    if (!is_of_class(p, "HistGradientBoostingClassifier HistGradientBoostingRegressor")) {
        bool takes_infinity = is_of_class(p, "IsolationForest") && flag(p, "allow_nan");
        double most = takes_infinity ? INFINITY : FLT_MAX;
        limit_to_range(p.reader, as_float(p.m, feature), (struct range){-most, most},
                       flag(p, "allow_nan") && (!x.is_sparse || takes_infinity));
    }
}

static struct terms features_of(struct part p, struct table x, const struct forest *forest)
{
    bool absent_is_missing = forest->signature.absent_is_missing;
    if ((size_t)forest->n_features != x.terms.count)
        give_up(p.m, "it is given %zu columns, but was fitted for %d", x.terms.count,
                forest->n_features);
    if (absent_is_missing && x.is_sparse && x.has_stored_zeros)
        give_up(p.m,
                "a step before it stores some zeros of a sparse matrix, and XGBoost tells those "
                "from the others. Put that step before the one that makes the matrix sparse");
    p.reader->needs_dense_rows |= absent_is_missing;
    bool rounds = forest->rounds_input && can_fold(forest);
    struct terms features = {0};
    for (size_t i = 0; i < x.terms.count; i++) {
        struct term *feature = feature_of(p, forest, i, x.terms.at[i]);
        /* XGBoost's thresholds are values of the data, where the others' lie between two. */
        if (feature->is_rough && absent_is_missing)
            give_up(p.m, ROUGH_ADVICE);
        note_jump(p.reader, feature, false);
        if (attribute(p, "allow_nan"))
            limit_for_trees(p, x, feature);
        if (absent_is_missing && x.is_sparse)
            feature = replaced(p.m, feature, 0, NAN);
        push_term(p.m, &features, rounds ? as_float(p.m, feature) : feature);
    }
    check_large_integers(p, x, forest);
    return features;
}

static struct block *block_of(struct maker *m, struct forest forest, struct terms features)
{
    struct block *block = NEW(m, 1, struct block);
    forest.rounds_input &= !can_fold(&forest);
    forest.signature.columns = NULL;
    *block =
        (struct block){BLOCK_FOREST, features, (size_t)forest.n_outputs,
                       .forest = must_have(m, arena_copy(m->arena, &forest, 1, sizeof forest))};
    return block;
}

static void add_classes(struct part p, struct forest forest, struct terms features,
                        struct answer *answer)
{
    struct terms scores = answer->values;
    answer->values = (struct terms){0};
    answer->classes = forest.signature.classes;
    if (forest.transform == TRANSFORM_ARGMAX) {
        forest.transform = TRANSFORM_SOFTMAX;
        scores = block_outputs(p.m, block_of(p.m, forest, features));
    }
    answer->probabilities = scores.count == 1 ? both_classes(p.m, scores.at[0]) : scores;
    if (!(forest.signature.row_traits & FM_TRAIT_OWN_THRESHOLD))
        answer->choice = first_largest(p.m, answer->probabilities);
    if (flag(p, "has_decision_function")) {
        forest.transform = TRANSFORM_NONE;
        forest.divisor = 1;
        answer->decision = block_outputs(p.m, block_of(p.m, forest, features));
    }
}

/* A raw column keeps its type while a frame hands it on unchanged. */
static const char *feature_types_of(struct part p, struct table x)
{
    char *types = NEW(p.m, x.terms.count + 1, char);
    for (size_t i = 0; i < x.terms.count; i++) {
        const struct raw_column *raw = raw_behind(p.reader, x.terms.at[i]);
        types[i] = x.widths && raw && raw->is_category && raw->term == x.terms.at[i] ? 'c' : '-';
    }
    return types;
}

struct answer forest_answer(struct part p, struct table x)
{
    const struct forest *forest = read_forest_part(p, feature_types_of(p, x));
    const struct signature *s = &forest->signature;
    struct terms features = features_of(p, x, forest);
    struct block *block = block_of(p.m, *forest, features);
    struct answer answer = {block_outputs(p.m, block), .forest = block,
                            .in_float32 = forest->sums_in_float,
                            .is_multilabel = s->row_traits & FM_TRAIT_MULTILABEL};
    bool gives_class = s->row_traits & FM_TRAIT_PREDICTS_CLASS;
    if (attribute(p, "classes_") && !answer.is_multilabel &&
        (s->gives_probabilities || gives_class))
        add_classes(p, *forest, features, &answer);
    else
        answer.values_are_scores = flag(p, "is_classifier");
    return answer;
}

/* The trees sum each row's depths. It is an outlier, -1, if 2^(-depth / usual) exceeds the offset.
 */
struct answer isolation_answer(struct part p, struct table x)
{
    if (!is_forest_part(p))
        give_up(p.m, "it is not fitted");
    struct term *depth = forest_answer(p, x).values.at[0];
    double usual = number(p, "usual_depth");
    struct term *ratio = usual != 0 ? with_number(p.m, OP_DIV, depth, usual) : constant(p.m, 1);
    struct term *score = binary(p.m, OP_POW, constant(p.m, 2), unary(p.m, OP_NEG, ratio));
    struct term *decision =
        with_number(p.m, OP_SUB, unary(p.m, OP_NEG, score), number(p, "offset_"));
    struct term *verdict =
        chosen(p.m, is_less(p.m, decision, constant(p.m, 0)), constant(p.m, -1), constant(p.m, 1));
    static const char *const verdicts[] = {"-1", "1"};
    return (struct answer){one_term(p.m, verdict), .decision = one_term(p.m, decision),
                           .classes = {2, verdicts, .kind = FM_LABEL_INTEGER},
                           .has_threshold = true};
}
