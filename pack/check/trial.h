/* Runs a variant of an archive in a child process, so that a fault or an endless loop in the
 * model is a message rather than the packer's end. */
#ifndef PACK_CHECK_TRIAL_H
#define PACK_CHECK_TRIAL_H

#include "pack/archive/writer.h"

enum trial_result { TRIAL_DONE, TRIAL_TOO_SLOW, TRIAL_FAILED };

struct trial {
    const struct signature *signature;
    struct bytes archive;
    const char *variant;
    unsigned seconds; /* 0: no limit */
    const char *peer; /* NULL, or a variant whose contributions it must have too */
};

/* Gives the outputs for the probe's inputs, one for each tensor, in the arena. */
enum trial_result run_trial(const struct trial *trial, const struct probe *probe,
                            struct arena *arena, const struct bytes **outputs, struct error *error);

/* Whether `got` holds the check's answers. If not, the message gives the first difference. */
bool compare_outputs(const struct signature *signature, const struct archive_check *check,
                     const struct bytes *got, struct error *error);

#endif
