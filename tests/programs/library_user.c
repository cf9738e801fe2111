/* Prints the variant, the mode and the bits of one row's scores: library_user ARCHIVE [shared].
 * It is C and C++, for any system. */
#include <fatmodel.h>
#include <stdio.h>
#include <string.h>

enum { ROOM = 64, SCRATCH_ROOM = 4 << 20 };

int main(int argc, char **argv)
{
    static char room[SCRATCH_ROOM + 64];
    static fm_options options;
    static fm_error error;
    options.size = sizeof options;
    options.mode = argc > 2 ? FM_MAP_SHARED : FM_MAP_SNAPSHOT;
    error.size = sizeof error;
    fm_model *model = NULL;
    if (fm_open(argv[1], &options, &model, &error) != FM_OK) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    double row[ROOM] = {0.5, 1, 1}, out[ROOM];
    if (fm_n_features(model) > ROOM || fm_n_outputs(model, 0) > ROOM ||
        fm_predict_f64(model, row, 1, out, 0, room + -(uintptr_t)room % 64, SCRATCH_ROOM) != FM_OK)
        return 1;
    printf("%s %d", fm_variant(model), (int)fm_mode(model));
    for (size_t i = 0; i < fm_n_outputs(model, 0); i++) {
        unsigned long long bits;
        memcpy(&bits, &out[i], sizeof bits);
        printf(" %llx", bits);
    }
    putchar('\n');
    fm_close(model);
    return 0;
}
