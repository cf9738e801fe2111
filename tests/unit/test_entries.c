/* A variant's entries, called as a later or an earlier loader would. */
#include <stdlib.h>

#include "dispatch/loader/model.h"
#include "pack/driver/model.h"
#include "pack/driver/pack.h"
#include "tests/support/test.h"

static fm_model *open_packed(const char *path, struct arena *arena)
{
    struct error error = {""};
    struct source source = {.path = path, .arena = arena, .error = &error};
    struct program program;
    struct bytes archive;
    fm_model *model = NULL;
    CHECK(read_model(&source, &(struct build_options){0}, &program) &&
              pack_program(&program, &(struct pack_options){.variants = 1}, arena, &archive,
                           &error) &&
              fm_open_memory(archive.data, archive.size, NULL, &model, NULL) == FM_OK,
          "%s", error.message);
    return model;
}

__attribute__((no_sanitize("function"))) static int predict(const fm_model *model,
                                                            const struct fm_call *call)
{
    return ((fm_entry *)model->entries[FM_ENTRY_PREDICT])(call);
}

TEST(an_entry_minds_the_calls_size_and_share)
{
    struct arena arena = {0};
    fm_model *model = open_packed("docs/examples/delivery/model.txt", &arena);
    REQUIRE(model, "no model");
    double *row = arena_array(&arena, fm_n_features(model), sizeof *row), want, got = -1;
    void *scratch = aligned_alloc(64, fm_scratch_size(model));
    CU_ASSERT(fm_predict_f64(model, row, 1, &want, 0, scratch, fm_scratch_size(model)) == FM_OK);
    struct fm_call call = {.size = offsetof(struct fm_call, out),
                           .data = model->data,
                           .scratch = scratch,
                           .n_shares = 2,
                           .rows = {row, 1, 0, 1},
                           .out = &got};
    CU_ASSERT(predict(model, &call) == FM_ERR_VERSION && got == -1);
    call.size = sizeof call + 8;
    call.share = 1;
    CU_ASSERT(predict(model, &call) == FM_OK && got == -1);
    call.share = 0;
    CU_ASSERT(predict(model, &call) == FM_OK && got == want);
    free(scratch);
    fm_close(model);
    arena_release(&arena);
}
