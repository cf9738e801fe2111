/* Turns a program and its compiled variants into an archive. */
#ifndef PACK_ARCHIVE_WRITER_H
#define PACK_ARCHIVE_WRITER_H

#include "fatmodel_abi.h"
#include "pack/base/arena.h"
#include "pack/program.h"

struct archive_variant {
    const char *name;
    fm_arch arch;
    uint64_t needs; /* NEED() bits of variants/table.h */
    /* The linked ELF file. The loader maps it whole and as it is, so it has no relocation and
     * every loaded byte's address equals its offset in the file. */
    struct bytes code;
    uint64_t entries[FM_N_ENTRIES]; /* offsets in `code`; 0 if there is no such entry */
    bool fits_any_system;
};

/* Inputs and answers that `verify` replays through fm_run. */
struct archive_check {
    struct probe probe; /* with outputs */
    bool from_user;     /* given to --check, rather than made by the packer */
    double rtol, atol;  /* both 0: the same bits, though any NaN equals any other */
    uint64_t
        variants; /* those that it binds: bit i is the i-th of the contents. 0 stands for all */
};

struct archive_contents {
    const struct program *program; /* its probe is stored only if it is among the checks */
    size_t n_variants;
    const struct archive_variant *variants; /* in the table's order: the later is preferred */
    size_t n_checks;
    const struct archive_check *checks;
};

/* The same contents give the same bytes. They live in the arena; for a large model give this an
 * arena of its own. */
bool archive_build(const struct archive_contents *contents, struct arena *arena,
                   struct bytes *archive, struct error *error);

#endif
