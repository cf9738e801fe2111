/* Tells a model file's format from its content, and reads the forest formats. */
#ifndef PACK_READERS_DETECT_H
#define PACK_READERS_DETECT_H

#include "pack/base/file.h"
#include "pack/forest/forest.h"
#include "pack/source.h"

#define PIPELINE_MAGIC "fatmodel estimator 1\n"

enum model_format {
    FORMAT_LIGHTGBM,
    FORMAT_FOREST_JSON, /* XGBoost, CatBoost or scikit-learn trees: its keys say which */
    FORMAT_XGBOOST_UBJSON,
    FORMAT_CBM,
    FORMAT_ONNX_FOREST, /* one tree ensemble and what converters put around it */
    FORMAT_ONNX,        /* any other graph */
    FORMAT_STABLEHLO,
    FORMAT_PIPELINE, /* a scikit-learn estimator, which may turn out to be a forest */
    FORMAT_LLVM,     /* IR as text or bitcode */
};

/* How large a model file that starts with these bytes may be. */
struct file_limit model_file_limit(struct bytes head);

/* Refuses by name, with what to do instead, what it knows and cannot pack. If the file is text
 * with a byte-order mark, source->bytes becomes plain UTF-8. */
bool detect_format(struct source *source, enum model_format *format);

static inline bool format_is_forest(enum model_format format)
{
    return format <= FORMAT_ONNX_FOREST;
}

/* Gives a valid forest, which lives in the source's arena, with --iterations applied. */
bool read_forest(const struct source *source, enum model_format format, struct forest *forest);

#endif
