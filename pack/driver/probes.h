/* Finds the answers that variants must give on a program's probe. */
#ifndef PACK_DRIVER_PROBES_H
#define PACK_DRIVER_PROBES_H

#include "pack/driver/variants.h"

/* A loop in a model need not end on inputs that the packer made up. */
enum { PROBE_SECONDS = 20 };

struct probe_job {
    const struct program *program;
    const struct built_variants *built; /* what need not be compiled again */
    variant_set variants;
    FILE *notes; /* may be NULL */
    struct arena *arena;
    struct error *error;
};

/* Makes one check for each group of the variants that agree, or none if there is no probe. `checks`
 * has room for one a variant. */
bool make_probes(const struct probe_job *job, struct archive_check *checks, size_t *count);

/* The variants that this host can run. */
variant_set variants_of_host(void);

/* A row's bit in archive_check.variants, in an archive of the variants `set`. */
static inline uint64_t position_bit(variant_set set, size_t row)
{
    return UINT64_C(1) << __builtin_popcount(set & ((1U << row) - 1));
}

#endif
