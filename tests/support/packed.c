#include "tests/support/packed.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void packed_open(struct bytes archive, size_t row, struct packed *packed)
{
    fm_options options = {.size = sizeof options, .variant = variant_at(row)->target.name};
    *packed = (struct packed){0};
    fm_error error = {.size = sizeof error};
    if (fm_open_memory(archive.data, archive.size, &options, &packed->model, &error) != FM_OK) {
        fprintf(stderr, "cannot open the variant %s: %s\n", options.variant, error.message);
        abort();
    }
    packed->scratch_size = fm_scratch_size(packed->model);
    if (posix_memalign(&packed->scratch, 64, packed->scratch_size + 1))
        abort();
    memset(packed->scratch, 0xa5, packed->scratch_size);
}

void packed_close(struct packed *packed)
{
    free(packed->scratch);
    fm_close(packed->model);
}
