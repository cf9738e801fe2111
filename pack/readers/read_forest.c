#include "pack/readers/catboost/catboost.h"
#include "pack/readers/common/members.h"
#include "pack/readers/common/object.h"
#include "pack/readers/detect.h"
#include "pack/readers/lightgbm/lightgbm.h"
#include "pack/readers/onnx_forest/onnx_forest.h"
#include "pack/readers/sklearn/sklearn.h"
#include "pack/readers/xgboost/xgboost.h"

static bool read_by_keys(const struct document *document, struct forest *forest)
{
    struct error *error = document->source->error;
    if (is_xgboost(document))
        return read_xgboost(document, forest);
    if (is_catboost(document))
        return read_catboost(document, forest);
    if (is_sklearn(document))
        return read_sklearn(document, forest);
    if (member(document->root, "tree_info"))
        return fail(error, "this is LightGBM's dump_model JSON, which LightGBM cannot load either. "
                           "Save the model with save_model(\"model.txt\")");
    return fail(error,
                "this JSON is not an XGBoost or CatBoost model: it has neither `learner` nor "
                "`features_info`");
}

static bool read_document(const struct source *source,
                          bool (*parse)(const struct source *, struct document *),
                          struct forest *forest)
{
    struct document document;
    if (!parse(source, &document))
        return false;
    bool ok = read_by_keys(&document, forest);
    json_object_put(document.root);
    return ok;
}

static bool read_unchecked(const struct source *source, enum model_format format,
                           struct forest *forest)
{
    switch (format) {
    case FORMAT_LIGHTGBM:
        return read_lightgbm(source, forest);
    case FORMAT_FOREST_JSON:
        return read_document(source, parse_json_document, forest);
    case FORMAT_XGBOOST_UBJSON:
        return read_document(source, parse_ubjson_document, forest);
    case FORMAT_CBM:
        return read_cbm(source, forest);
    case FORMAT_ONNX_FOREST:
        return read_onnx_forest(source, forest);
    default:
        return fail(source->error, "this model is not a forest");
    }
}

bool read_forest(const struct source *source, enum model_format format, struct forest *forest)
{
    *forest = forest_empty();
    struct source whole = *source;
    bool ok = load_object(&whole) && check_object(whole.object, source->error) &&
              read_unchecked(&whole, format, forest) && forest_validate(forest, source->error);
    json_object_put(whole.object);
    return ok;
}
