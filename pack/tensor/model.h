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

/* A parsed model. A reader gives each symbolic size that --dim names its bounds, with
 * tensor_symbol(). If one more remains, and it is only ever the leading size of inputs, the reader
 * names it in `batch_name`; any other is the reader's error. If the graph shows that no row depends
 * on another row, on its position or on the number of rows, the program runs any number of rows, in
 * blocks. Otherwise the error names the op and asks for --dim.
 *
 * `build` is called again if it shows that one symbol is a formula in the others, so decode weights
 * once, outside it. */
struct tensor_model {
    /* Calls tensor_input(), the ops, and tensor_output(). Fails through tensor_fail(), or by
     * filling the source's error and returning false. `batch` is the size of batch_name, or 1. */
    bool (*build)(struct builder *b, int64_t batch, void *context);
    void *context;
    const char *batch_name;               /* as --dim spells it; NULL if every size has bounds */
    const char *library;                  /* for people; may be NULL */
    const struct tensor_classes *classes; /* NULL, or filled in by `build` */
    /* NULL, or what the model says of its rows and classes. With a raw_width, the first output
     * holds raw scores of the last one's type. */
    const struct signature *rows;
    bool leaves_domains_to_predict; /* the graph does not test its columns' domains itself */
};

#endif
