#include "pack/readers/catboost/cbm.h"

#include <string.h>

#include "pack/readers/catboost/catboost.h"
#include "pack/readers/common/known.h"
#include "pack/readers/common/limits.h"

#define VERSION "FlabuffersModel_v1" /* spelled so */
#define COUNTERS_PART "static_provider_v1"

size_t cbm_read_size(struct fb_reader *reader, size_t *at)
{
    uint32_t narrow = 0;
    fb_read(reader, *at, &narrow, sizeof narrow);
    uint64_t size = narrow;
    *at += sizeof narrow;
    if (narrow == UINT32_MAX && fb_read(reader, *at, &size, sizeof size))
        *at += sizeof size;
    if (!reader->failed && size > reader->source->bytes.size - *at)
        fb_fail(reader, *at, "the part that starts here ends early: the file is truncated");
    return reader->failed ? 0 : size;
}

/* Into the form of the JSON model's `model_info`. */
static bool read_info(struct fb_table core, json_object *info)
{
    struct error *error = core.reader->source->error;
    struct fb_list pairs = fb_list(core, CORE_INFO, FB_OFFSET_BYTES);
    for (size_t i = 0; i < pairs.count && !core.reader->failed; i++) {
        struct fb_table pair = fb_table_in(pairs, i, PAIR_FIELDS);
        const char *key = fb_text(pair, PAIR_KEY), *text = fb_text(pair, PAIR_VALUE);
        bool is_json = *text && is_listed("params class_params", key, strlen(key));
        json_object *value = is_json ? json_tokener_parse(text) : json_object_new_string(text);
        if (!value)
            return is_json ? fail(error, "the metadata `%s` is not valid JSON", key)
                           : fail_memory(error);
        if (json_object_object_add(info, key, value) != 0) {
            json_object_put(value);
            return fail_memory(error);
        }
    }
    return !core.reader->failed;
}

static bool check_parts(struct fb_table core, struct fb_table trees, bool *has_counters)
{
    struct error *error = core.reader->source->error;
    if (fb_list(trees, TREES_TEXTS, FB_OFFSET_BYTES).count > 0)
        return catboost_refuse_features("text", error);
    if (fb_list(trees, TREES_EMBEDDINGS, FB_OFFSET_BYTES).count > 0)
        return catboost_refuse_features("embedding", error);
    if (fb_list(trees, TREES_ESTIMATED, FB_OFFSET_BYTES).count > 0)
        return catboost_refuse_features("estimated", error);
    struct fb_list names = fb_list(core, CORE_PART_NAMES, FB_OFFSET_BYTES);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = fb_text_in(names, i);
        if (strcmp(name, COUNTERS_PART) != 0)
            return !core.reader->failed && refuse_unknown("part", name, strlen(name), error);
    }
    *has_counters = names.count > 0;
    return !core.reader->failed;
}

/* As the JSON model's `scale_and_bias`. What memory does not suffice for is then refused. */
static json_object *make_scale_and_bias(struct fb_table trees)
{
    double scale = 1, bias = 0;
    size_t count;
    fb_scalar(trees, TREES_SCALE, &scale, sizeof scale);
    fb_scalar(trees, TREES_BIAS, &bias, sizeof bias);
    const double *biases = fb_array(trees, TREES_BIASES, sizeof *biases, &count);
    json_object *pair = json_object_new_array();
    json_object *listed = count ? json_object_new_array() : json_object_new_double(bias);
    for (size_t i = 0; listed && i < count && i <= FOREST_MAX_OUTPUTS; i++)
        json_object_array_add(listed, json_object_new_double(biases[i]));
    if (pair && listed && json_object_array_add(pair, json_object_new_double(scale)) == 0 &&
        json_object_array_add(pair, listed) == 0)
        return pair;
    json_object_put(pair);
    json_object_put(listed);
    return NULL;
}

static bool read_outputs(struct fb_table trees, json_object *info, struct catboost_model *model,
                         struct forest *forest, int64_t *n_trees)
{
    struct error *error = model->source->error;
    model->n_values = fb_int32(trees, TREES_DIMENSION, 0);
    *n_trees = (int64_t)fb_list(trees, TREES_SIZES, sizeof(int32_t)).count;
    if (trees.reader->failed || !forest_within_limits(*n_trees, 0, error))
        return false;
    if (*n_trees == 0)
        return fail(error, "the model has no trees");
    if (model->n_values < 1 || model->n_values > FOREST_MAX_OUTPUTS)
        return fail(error, "the model has %d outputs; the limit is %d", model->n_values,
                    FOREST_MAX_OUTPUTS);
    json_object *pair = make_scale_and_bias(trees);
    bool ok = (pair || fail_memory(error)) && !trees.reader->failed &&
              catboost_read_outputs(info, pair, model, forest, n_trees);
    json_object_put(pair);
    return ok;
}

static bool read_with_info(const struct source *source, json_object *info, struct forest *forest)
{
    struct fb_reader reader = fb_start(source);
    size_t at = strlen(CBM_MAGIC), size = cbm_read_size(&reader, &at);
    struct fb_table core = fb_root(&reader, at, CORE_FIELDS);
    const char *version = fb_text(core, CORE_VERSION);
    if (!reader.failed && strcmp(version, VERSION) != 0)
        return refuse_unknown("format", version, strlen(version), source->error);
    if (!read_info(core, info) || !catboost_check_release(info, source))
        return false;
    struct fb_table trees = fb_table(core, CORE_TREES, TREES_FIELDS);
    struct catboost_model model = {.source = source};
    bool has_counters = false;
    int64_t n_trees = 0;
    return check_parts(core, trees, &has_counters) &&
           cbm_read_features(trees, has_counters ? at + size : 0, &model) &&
           catboost_settle_features(&model, forest) &&
           read_outputs(trees, info, &model, forest, &n_trees) &&
           cbm_read_trees(trees, (size_t)n_trees, &model, forest);
}

bool read_cbm(const struct source *source, struct forest *forest)
{
    json_object *info = json_object_new_object();
    bool ok = info ? read_with_info(source, info, forest) : fail_memory(source->error);
    json_object_put(info);
    return ok;
}
