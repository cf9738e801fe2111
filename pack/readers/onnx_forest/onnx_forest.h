/* ONNX's TreeEnsembleRegressor, TreeEnsembleClassifier and TreeEnsemble. */
#ifndef PACK_READERS_ONNX_FOREST_ONNX_FOREST_H
#define PACK_READERS_ONNX_FOREST_ONNX_FOREST_H

#include "pack/forest/forest.h"
#include "pack/readers/onnx_file/decode.h"

bool onnx_is_ensemble(const Onnx__NodeProto *node);

/* Whether the graph is one ensemble with only what converters put around it: Imputer, Scaler, Cast
 * and Identity before; ZipMap, Cast, Identity, Reshape to its own shape and Mul by one after. */
bool onnx_is_forest(const struct source *source, const Onnx__ModelProto *model);

/* Reads such a graph into an empty forest, which has yet to be validated. */
bool read_onnx_forest(const struct source *source, struct forest *forest);

struct onnx_ensemble_use {
    int64_t n_features; /* 0: as many as the splits need */
    bool double_input;
    bool second_class_only; /* of two; otherwise the forest has each output that the file scores */
};

/* Makes a valid forest whose prediction is the node's scores. A classifier of two classes may have
 * one output, the second class's s. The first's is then 1 - s if the signature says that it gives
 * probabilities, and else -s. */
bool onnx_read_ensemble(const struct source *source, const Onnx__NodeProto *node,
                        struct onnx_ensemble_use use, struct forest *forest);

#endif
