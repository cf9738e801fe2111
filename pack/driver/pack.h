/* From a program to the bytes of an archive that has been audited and run. */
#ifndef PACK_DRIVER_PACK_H
#define PACK_DRIVER_PACK_H

#include <stdio.h>

#include "pack/driver/probes.h"

struct pack_options {
    variant_set variants; /* exactly these; 0 stands for all */
    size_t n_checks;      /* the user's own, besides the program's probe */
    const struct archive_check *checks;
    FILE *notes;    /* for remarks; may be NULL */
    FILE *progress; /* a terminal, or NULL */
};

/* The archive lives in the arena; fm_open_memory takes it. */
bool pack_program(const struct program *program, const struct pack_options *options,
                  struct arena *arena, struct bytes *archive, struct error *error);

/* The program's probe with answers that all of `variants` give, for an export's self-test. Its
 * batch is 0 if there are none. */
bool answered_probe(const struct program *program, variant_set variants, FILE *notes,
                    struct arena *arena, struct probe *probe, struct error *error);

#endif
