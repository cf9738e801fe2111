/* An open archive. Nothing in it changes after it is opened, so threads may share it. */
#ifndef DISPATCH_LOADER_MODEL_H
#define DISPATCH_LOADER_MODEL_H

#include "dispatch/loader/index.h"
#include "fatmodel_abi.h"

#define UNKNOWN_NEED " needs a feature that only a newer loader can check"

struct fm_model {
    /* What a call reads comes first. */
    fm_predict_entry *predict; /* NULL if the model cannot, as is run */
    fm_run_entry *run;
    const void *data;
    size_t scratch_size, n_features;
    unsigned predict_flags; /* bit f is set if `predict` takes the flags f */
    bool batched;           /* some input's shape has FM_BATCH */

    struct fm_index_header *index;
    struct fm_signature_header *signature;
    size_t signature_size;
    uint64_t damaged;                       /* a bit for each variant found to be so */
    const struct fm_index_variant *variant; /* NULL after fm_inspect */
    fm_map_mode mode;
    struct mapping code_pages, data_pages, archive_pages;
    uint64_t archive_size;
    fm_error fallback; /* its status is FM_OK if no variant was skipped */
};

/* Checks the signature's header, and copies from it what a call needs. */
fm_status fmi_accept_signature(fm_model *model, fm_error *error);
fm_fit fmi_fit(const fm_model *model, const fm_host *host, size_t variant);

#endif
