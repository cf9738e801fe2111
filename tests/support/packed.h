/* Packs a program in memory and opens its variants, as the packer and a user would. */
#ifndef TESTS_SUPPORT_PACKED_H
#define TESTS_SUPPORT_PACKED_H

#include "pack/driver/pack.h"

struct packed {
    fm_model *model;
    void *scratch; /* filled with rubbish */
    size_t scratch_size;
};

/* Opens the variant in this row of the table. It ends the program if that fails, so that
 * no caller can take a broken loader for a variant to skip. */
void packed_open(struct bytes archive, size_t row, struct packed *packed);
void packed_close(struct packed *packed);

#endif
