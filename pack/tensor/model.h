/* What a reader of tensor graphs returns. */
#ifndef PACK_TENSOR_MODEL_H
#define PACK_TENSOR_MODEL_H

#include "pack/signature.h"
#include "pack/tensor/builder.h"

/* The classes that the last output scores, if any. */
struct tensor_classes {
    struct labels labels;
    bool gives_probabilities;
};

/* A parsed model. The IR has static shapes only, so a reader builds it for a given batch size.
 *
 * A reader fixes every symbolic size that --dim names. If one more remains, and it is only ever
 * the leading size of inputs, the reader names it in `batch_name`; any other is the reader's error.
 * `build` is then called for two large prime sizes, and treats the size as a plain number, which
 * may also end up in constants. If the two graphs show that no row depends on another row, on its
 * position or on the number of rows, the program runs any number of rows, in blocks. Otherwise
 * the error names the op and asks for --dim. So keep what grows with the batch as broadcasts and
 * iotas, do not ask for its contents, and decode weights once, outside `build`. */
struct tensor_model {
    /* Calls tensor_input(), the ops, and tensor_output(). Fails through tensor_fail(), or by
     * filling the source's error and returning false. `batch` is 1 if there is no batch_name. */
    bool (*build)(struct builder *b, int64_t batch, void *context);
    void *context;
    const char *batch_name;               /* as --dim spells it; NULL if all shapes are fixed */
    const char *library;                  /* for people; may be NULL */
    const struct tensor_classes *classes; /* NULL, or filled in by `build` */
};

#endif
