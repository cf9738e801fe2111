/* An open archive. Nothing in it changes after it is opened, so threads may share it. */
#ifndef DISPATCH_LOADER_MODEL_H
#define DISPATCH_LOADER_MODEL_H

#include "dispatch/loader/index.h"
#include "fatmodel_abi.h"

#define UNKNOWN_NEED " needs a feature that only a newer loader can check"

struct fm_model {
    /* What a call reads comes first. */
    const void *entries[FM_N_ENTRIES]; /* NULL for those that the variant lacks */
    const void *data;
    size_t scratch_size, n_features, n_sizes;
    unsigned predict_flags; /* bit f is set if `predict` takes the flags f */
    bool batched;           /* some input's shape has FM_BATCH */
    bool has_abi_1;

    struct fm_index_header *index;
    struct fm_signature_header header; /* with zeros for what an earlier format lacks */
    char *signature;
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
