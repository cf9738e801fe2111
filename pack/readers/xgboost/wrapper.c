/* The settings of XGBoost's scikit-learn classes. Releases before 2.0 save them in the file. */
#include <math.h>

#include "pack/forest/split.h"
#include "pack/readers/common/known.h"
#include "pack/readers/common/labels.h"
#include "pack/readers/common/members.h"
#include "pack/readers/xgboost/parts.h"

/* XGBoost compares rows with the sentinel as floats. */
static bool send_with_nan(double sentinel, struct forest *forest, struct arena *arena)
{
    for (int32_t t = 0; t < forest->n_trees; t++) {
        struct node *node = forest->trees[t].nodes, *end = node + forest->trees[t].n_nodes;
        for (; node < end; node++)
            if (node->kind != NODE_LEAF &&
                !split_assign(node, (float)sentinel, node->nan_left, arena))
                return false;
    }
    return true;
}

static bool read_missing(const struct source *source, json_object *setting, struct forest *forest)
{
    double sentinel = NAN;
    if (setting && !json_number(setting, AS_DOUBLE, &sentinel))
        return fail(source->error, "`missing` is %.60s, not a number",
                    json_object_to_json_string(setting));
    if (isnan(sentinel))
        return true;
    if (!source->object && source->notes)
        (void)fprintf(source->notes,
                      "%s: note: the file records missing=%g, so that value counts as missing, as "
                      "NaN does\n",
                      source->path, sentinel);
    return send_with_nan(sentinel, forest, source->arena) || fail_memory(source->error);
}

bool xgboost_read_wrapper(const struct source *source, json_object *learner, int release,
                          struct forest *forest)
{
    json_object *saved =
        json_tokener_parse(member_text(member(learner, "attributes"), "scikit_learn"));
    json_object *settings = source->object ? member(source->object, "attributes") : saved;
    /* Until release 1.6 a classifier took any labels, and numbered them itself. */
    json_object *classes = release < RELEASE(1, 6, 0) ? member(settings, "classes_") : NULL;
    bool ok = read_missing(source, member(settings, "missing"), forest) &&
              (!classes || list_length(classes) != forest->signature.classes.count ||
               labels_from_json(source, classes, &forest->signature.classes));
    json_object_put(saved);
    return ok;
}
