/* Compiles, links and audits the variants of an archive, several at a time. */
#ifndef PACK_DRIVER_VARIANTS_H
#define PACK_DRIVER_VARIANTS_H

#include <stdio.h>

#include "pack/archive/writer.h"

struct built_variants {
    variant_set set;
    struct archive_variant rows[8 * sizeof(variant_set)]; /* by row of the table */
};

/* The code lives in the arena. `progress` is a terminal or NULL. */
bool build_variants(const struct program *program, variant_set set, FILE *progress,
                    struct arena *arena, struct built_variants *built, struct error *error);

/* Adds to the unfit variants of a program that is not portable. Only code generation and the audit
 * can tell what an intrinsic or some assembly needs, so each variant is built in a child process.
 */
bool find_unfit_variants(struct program *program, struct arena *arena, struct error *error);

/* An archive of those of the built variants that are in `set`. */
bool archive_of(const struct program *program, const struct built_variants *built, variant_set set,
                const struct archive_check *checks, size_t n_checks, struct arena *arena,
                struct bytes *archive, struct error *error);

#endif
