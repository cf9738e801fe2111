/* From a program to the bytes of an archive that has been audited and run. */
#ifndef PACK_DRIVER_PACK_H
#define PACK_DRIVER_PACK_H

#include <stdio.h>

#include "pack/archive/writer.h"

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

/* The variants that this host can run. */
variant_set variants_of_host(void);

/* The program's probe with its answers, which this host's code gives if the program has none.
 * Its batch is 0 if there is no probe. */
bool answered_probe(const struct program *program, FILE *notes, struct arena *arena,
                    struct probe *probe, struct error *error);

#endif
