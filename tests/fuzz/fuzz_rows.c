/* Scores the input as CSV or .npy, with the demo's model, with and without names. The input's
 * length picks the model and the options. Run it from the project's root. */
#include <stdlib.h>
#include <sys/mman.h>

#include "dispatch/cli/csv_rows.h"
#include "dispatch/cli/npy_rows.h"
#include "dispatch/support/npy.h"
#include "pack/driver/model.h"
#include "tests/support/packed.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct packed models[2];

static void pack_models(void)
{
    static struct arena arena;
    struct error error;
    struct source source = {
        .path = "docs/examples/delivery/model.txt", .arena = &arena, .error = &error};
    struct program program;
    if (!read_model(&source, &(struct build_options){0}, &program))
        abort();
    for (size_t i = 0; i < 2; i++) {
        struct bytes archive;
        if (!pack_program(&program, &(struct pack_options){.variants = 1}, &arena, &archive,
                          &error))
            abort();
        packed_open(archive, 0, &models[i]);
        program.signature.columns = NULL; /* which also leaves its list of labels spare */
    }
    stderr = fopen("/dev/null", "w");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!models[0].model)
        pack_models();
    FILE *file = fdopen(memfd_create("rows", 0), "w+b");
    if (!file || fwrite(data, 1, size, file) != size || fseek(file, 0, SEEK_SET) != 0)
        abort();
    struct scorer scorer = {
        .model = models[size % 2].model, .max_threads = 1, .output_path = "/dev/null"};
    if (size > 0 && data[0] == NPY_FIRST_BYTE) {
        score_npy_rows(file, "rows", &scorer);
        struct npy_array array;
        if (fseek(file, 0, SEEK_SET) == 0 &&
            npy_read_header(file, "rows", &array, &(fm_error){0}) &&
            npy_read_data(file, "rows", &array, &(fm_error){0}))
            free(array.data);
    } else {
        struct csv_options options = {.header = size / 2 % 3, .skip_empty_rows = size / 6 % 2};
        score_csv_rows(file, "rows", &options, &scorer);
    }
    scorer_release(&scorer);
    fclose(file);
    return 0;
}
