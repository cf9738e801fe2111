#include "pack/readers/pipeline/pipeline.h"

#include <string.h>

#include "pack/readers/common/document.h"
#include "pack/readers/common/shorthand.h"
#include "pack/readers/detect.h"
#include "pack/readers/pipeline/emit.h"
#include "pack/readers/pipeline/fold.h"
#include "pack/readers/pipeline/steps.h"

/* What a tensor program is built from. */
struct graph_plan {
    struct reader reader;
    struct terms prediction, raw_scores;
    struct signature signature;
};

/* The forest that the object is, but for wrappers that change nothing; or a part with no object. */
static struct part bare_forest(struct part p)
{
    while (p.json && !is_forest_part(p)) {
        if (is_of_class(p, search_classes))
            p = part_within(p, "best_estimator_", attribute(p, "best_estimator_"));
        else if (is_of_class(p, "Pipeline") && list_length(attribute(p, "steps")) == 1)
            p = pipeline_step(p, 0);
        else
            p.json = NULL;
    }
    return p;
}

static void check_wrappers(struct part p)
{
    while (!is_forest_part(p)) {
        enter_part(p);
        check_model(p);
        p = is_of_class(p, "Pipeline") ? pipeline_step(p, 0) : part_at(p, "best_estimator_");
    }
    enter_part(p);
}

static void describe_choice(struct answer answer, struct signature *s)
{
    if (answer.has_threshold) {
        s->row_traits |= FM_TRAIT_OWN_THRESHOLD | FM_TRAIT_STATES_THRESHOLD;
        s->class_threshold = answer.threshold;
    }
}

static void describe_rows(struct reader *r, struct signature *s)
{
    s->n_features = r->rows->n_outputs;
    s->columns = describe_raw_columns(r);
    s->n_frame_categories = 0;
    s->unseen_label_is_error = s->absent_is_missing = false;
    s->row_traits &= FM_TRAIT_PREDICTS_CLASS | FM_TRAIT_MULTILABEL | FM_TRAIT_OWN_THRESHOLD;
    s->row_traits |= (r->needs_dense_rows ? FM_TRAIT_DENSE_ONLY : 0) |
                     (r->limited.count > 0 || has_hashed_columns(s) ? FM_TRAIT_CHECKS_ROWS : 0);
}

static bool are_raw(const struct reader *r, struct terms terms)
{
    for (size_t i = 0; i < terms.count; i++)
        if (terms.at[i]->block != r->rows)
            return false;
    return true;
}

static struct forest *folded(struct reader *r, struct answer answer)
{
    struct maker *m = &r->maker;
    if (!answer.forest || !can_fold(answer.forest->forest) || !are_raw(r, r->limited) ||
        !are_raw(r, forest_anchors(m, answer.forest)))
        return NULL;
    struct terms columns = {0};
    for (size_t i = 0; i < r->rows->n_outputs; i++)
        push_term(m, &columns, r->raw[i].term);
    struct forest *forest = fold_forest(m, answer.forest, columns);
    describe_rows(r, &forest->signature);
    describe_choice(answer, &forest->signature);
    insist(m, forest_validate(forest, m->error));
    return forest;
}

static void refuse_contributions(struct reader *r, struct answer answer)
{
    struct maker *m = &r->maker;
    m->place = "";
    if (r->n_forests == 0)
        give_up(m, "--contributions is for forests, and this holds none");
    if (!answer.forest)
        give_up(m, "--contributions: its answer is not that of one forest, but is worked out from "
                   "forests' answers. Pack the forest that is inside, with the steps before it; "
                   "an IsolationForest cannot be explained");
    insist(m, forest_check_explainable(answer.forest->forest, m->error));
    give_up(m, "--contributions: a step before the forest mixes columns, as PCA and "
               "PolynomialFeatures do, so a split has no raw column of its own. Pack the forest "
               "alone to explain the steps' outputs");
}

/* A forest with no splits: 0 for a row whose terms are in their domains, and NaN for any other. */
static struct term *row_check(struct reader *r)
{
    static const double minus_zero = -0.0; /* which leaves every sum as it is */
    struct maker *m = &r->maker;
    struct forest *forest = NEW(m, 1, struct forest);
    *forest = forest_empty();
    forest->n_features = (int32_t)r->limited.count;
    forest->n_outputs = forest->n_trees = 1;
    forest->initial = &minus_zero;
    forest->trees = NEW(m, 1, struct tree);
    *forest->trees = (struct tree){1, NEW(m, 1, struct node), .n_values = 1};
    *forest->trees->nodes = (struct node){NODE_LEAF, .values = &minus_zero};
    forest->signature.columns = NEW(m, r->limited.count, struct column);
    struct block *block = NEW(m, 1, struct block);
    *block = (struct block){BLOCK_FOREST, r->limited, 1, .forest = forest};
    for (size_t i = 0; i < r->limited.count; i++)
        forest->signature.columns[i].domain = r->limited.at[i]->domain;
    return block_outputs(m, block).at[0];
}

static void emit_output(struct emitter e, const char *name, struct terms terms, struct term *check)
{
    struct value *matrix = emit_terms(e, terms);
    if (check)
        matrix = add(e.b, matrix, emit_terms(e, one_term(e.m, check)));
    tensor_output(e.b, name, terms.count > 1 ? matrix : tensor_reshape(e.b, matrix, DIMS(e.batch)));
}

static bool build(struct builder *b, int64_t batch, void *context)
{
    struct graph_plan *plan = context;
    struct reader *r = &plan->reader;
    if (setjmp(r->maker.escape))
        return false;
    struct emitter e = {&r->maker, b, batch};
    r->rows->value =
        tensor_input(b, "rows", (struct type){FM_F64, DIMS(batch, (int64_t)r->rows->n_outputs)});
    struct term *check = r->limited.count > 0 ? row_check(r) : NULL;
    if (plan->raw_scores.count > 0)
        emit_output(e, "raw_score", plan->raw_scores, check);
    emit_output(e, "prediction", plan->prediction, check);
    return tensor_ok(b);
}

static void plan_graph(struct part p, struct answer answer, struct graph_plan *plan)
{
    struct signature *s = &plan->signature;
    const char *name = member_text(p.json, "name");
    *s = (struct signature){.objective =
                                must_have(p.m, arena_string(p.m->arena, name, strlen(name))),
                            .classes = answer.classes};
    describe_rows(p.reader, s);
    describe_choice(answer, s);
    struct terms shares = answer.chooses_otherwise ? (struct terms){0} : answer.probabilities;
    s->gives_probabilities = shares.count > 0 || answer.is_multilabel;
    s->row_traits |= answer.is_multilabel ? FM_TRAIT_MULTILABEL : 0;
    if (shares.count > 0) {
        plan->prediction = shares.count == 2 ? one_term(p.m, shares.at[1]) : shares;
        s->row_traits |= answer.choice ? 0 : FM_TRAIT_OWN_THRESHOLD;
    } else if (answer.choice) {
        plan->prediction = one_term(p.m, answer.choice);
        s->row_traits |= FM_TRAIT_PREDICTS_CLASS;
    } else {
        plan->prediction = answer.values;
    }
    /* A forest's raw scores would take a second pass over its trees. */
    bool is_free =
        answer.decision.count > 0 &&
        (!answer.decision.at[0]->block || answer.decision.at[0]->block->kind != BLOCK_FOREST);
    if (is_free)
        plan->raw_scores = answer.decision;
    s->raw_width = plan->raw_scores.count;
}

static void read_estimator(struct graph_plan *plan, json_object *root, struct pipeline_model *model)
{
    struct reader *r = &plan->reader;
    struct maker *m = &r->maker;
    r->kept = must_have(m, json_object_new_array());
    r->release = parse_release(member_text(root, "version"));
    note_release(r->source->metadata, r->release);
    insist(m, check_keys(root, "version columns estimator", m->error) &&
                  check_release("sklearn", r->release, m->error));
    if (r->release < RELEASE(1, 3, 0))
        give_up(m, "pipelines and linear models need scikit-learn 1.3 or later");
    struct part p = {r, m, member(root, "estimator"), ""}, bare = bare_forest(p);
    if (bare.json && !is_of_class(bare, "IsolationForest")) {
        check_wrappers(p);
        model->forest = read_forest_part(bare, NULL);
        return;
    }
    struct answer answer = predict_with(p, read_raw_columns((struct part){r, m, root, ""}));
    if (r->must_reread) {
        release_raw_columns(r);
        answer = predict_with(p, read_raw_columns((struct part){r, m, root, ""}));
    }
    if (r->n_forests == 0 && r->source->iterations != ITERATIONS_ALL)
        give_up(m, "--iterations is for boosted forests, and this holds none");
    if ((model->forest = folded(r, answer)))
        return;
    if (r->source->needs_covers)
        refuse_contributions(r, answer);
    plan_graph(p, answer, plan);
    model->graph =
        (struct tensor_model){build, plan, "batch", "scikit-learn", .rows = &plan->signature};
}

static bool try_to_read(struct graph_plan *plan, json_object *root, struct pipeline_model *model)
{
    if (setjmp(plan->reader.maker.escape))
        return false;
    read_estimator(plan, root, model);
    return true;
}

/* The first line is followed by JSON, a NUL, and the saved forests. */
bool read_pipeline(const struct source *source, struct pipeline_model *model)
{
    *model = (struct pipeline_model){0};
    struct graph_plan *plan = arena_array(source->arena, 1, sizeof *plan);
    if (!plan)
        return fail_memory(source->error);
    struct source text = *source;
    text.bytes.data += strlen(PIPELINE_MAGIC);
    text.bytes.size = strlen((const char *)text.bytes.data);
    size_t used = strlen(PIPELINE_MAGIC) + text.bytes.size;
    used += used < source->bytes.size;
    plan->reader =
        (struct reader){.maker = {source->arena, .error = source->error},
                        .source = source,
                        .attachments = {source->bytes.data + used, source->bytes.size - used}};
    struct document document;
    if (!parse_json_document(&text, &document))
        return false;
    bool ok = try_to_read(plan, document.root, model);
    release_raw_columns(&plan->reader);
    json_object_put(plan->reader.kept);
    json_object_put(document.root);
    return ok;
}
