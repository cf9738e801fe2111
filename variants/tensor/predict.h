/* Predicting rows with a tensor program whose inputs lie side by side in a row. */
#ifndef VARIANTS_TENSOR_PREDICT_H
#define VARIANTS_TENSOR_PREDICT_H

#include "variants/entry/body.h"

/* Positions in the array of words that describes the program. Offsets are into scratch. */
enum predict_word {
    PREDICT_BLOCK, /* the rows that are converted and run at a time */
    PREDICT_FIXED, /* whether the program always runs that many */
    PREDICT_WIDTH,
    PREDICT_RAW_WIDTH, /* of the first output, if that holds raw scores; otherwise 0 */
    PREDICT_BINARY,    /* whether the output scores two classes, of which the second is predicted */
    PREDICT_OUTPUT_DTYPE,
    PREDICT_POINTERS_OFFSET, /* to the outputs, and then the inputs */
    PREDICT_DOMAIN_WORDS,
    PREDICT_N_INPUTS,
    PREDICT_N_OUTPUTS,
    PREDICT_OUTPUT_OFFSETS, /* one for each output; the last output is the prediction */
};

/* After those, these for each input. */
enum { INPUT_DTYPE, INPUT_WIDTH, INPUT_OFFSET, INPUT_WORDS };
/* Then these for each column in which a value outside some ranges makes the row's answers NaN. The
 * ranges ascend, and each is two doubles. */
enum { DOMAIN_COLUMN, DOMAIN_HAS_NAN, DOMAIN_N_RANGES, DOMAIN_RANGES };

void fm_tensor_predict(const void *data, const struct fm_rows *rows, double *out, unsigned flags,
                       void *scratch, run_body *run, const uint64_t *words);

#endif
