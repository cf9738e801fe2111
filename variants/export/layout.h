/* What the packer tells the entries of an exported model. The layout is the same on every target.
 */
#ifndef VARIANTS_EXPORT_LAYOUT_H
#define VARIANTS_EXPORT_LAYOUT_H

#include <stdint.h>

#include "fatmodel.h"

enum { EXPORT_ALIGNMENT = 64 };

struct export_facts {
    uint64_t n_variants;
    uint64_t is_batched;
    uint64_t needs_a_row; /* to write an output that has no batch axis */
    uint64_t n_features;
    uint64_t predict_flags; /* bit f is set if the model offers the flags f */
    uint64_t takes_base_margin, hashes_labels;
    uint64_t scratch_size; /* a variant's own; the self-test's room lies after it */
    uint64_t n_inputs, n_outputs;
    uint64_t n_sizes;
    int64_t probe_sizes[FM_MAX_SIZES];
    uint64_t probe_batch; /* 0 if there is no probe */
    double tolerance;     /* absolute and relative; 0 asks for the same bits */
};

/* The probe starts with one of these for each input and then each output. */
struct export_tensor {
    uint64_t dtype, element_size, count;
    uint64_t stored_at;  /* in the probe */
    uint64_t written_at; /* for an output: in the self-test's room, which starts with pointers */
};

#endif
