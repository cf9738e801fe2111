/* Predicting rows with a tensor program that has one input. */
#ifndef VARIANTS_TENSOR_PREDICT_H
#define VARIANTS_TENSOR_PREDICT_H

#include "variants/entry/body.h"

/* Positions in the array of words that describes the program. Offsets are into scratch. */
enum predict_word {
    PREDICT_BLOCK, /* the rows that are converted and run at a time */
    PREDICT_FIXED, /* whether the program always runs that many */
    PREDICT_FEATURES,
    PREDICT_WIDTH,
    PREDICT_RAW_WIDTH, /* of the first output, if that holds raw scores; otherwise 0 */
    PREDICT_BINARY,    /* whether the output scores two classes, of which the second is predicted */
    PREDICT_INPUT_DTYPE,
    PREDICT_OUTPUT_DTYPE,
    PREDICT_INPUT_OFFSET,
    PREDICT_POINTERS_OFFSET,
    PREDICT_N_OUTPUTS,
    PREDICT_OUTPUT_OFFSETS, /* one for each output; the last output is the prediction */
};

void fm_tensor_predict(const void *data, const struct fm_rows *rows, double *out, unsigned flags,
                       void *scratch, run_body *run, const uint64_t *words);

#endif
