#include "tests/support/tensor_run.h"

#include <math.h>
#include <string.h>

#include "pack/tensor/plan.h"
#include "pack/tensor/scalar.h"
#include "tests/support/test.h"
#include "tests/support/variants.h"

enum { GUARD_BYTES = 128, FILLER = 0xa5 };

static LLVMModuleRef emit_for_width(const struct program *program, struct target target,
                                    unsigned vector_bytes, LLVMContextRef context,
                                    struct error *error)
{
    target.vector_bytes = vector_bytes;
    return tensor_emit(program, &target, context, error);
}

static LLVMModuleRef emit_wide(const struct program *program, const struct target *target,
                               LLVMContextRef context, struct error *error)
{
    return emit_for_width(program, *target, 64, context, error);
}

static LLVMModuleRef emit_scalar(const struct program *program, const struct target *target,
                                 LLVMContextRef context, struct error *error)
{
    return emit_for_width(program, *target, 0, context, error);
}

static struct code_form form_of(size_t row)
{
    return (struct code_form){.name = variant_at(row)->target.name, .row = row};
}

struct code_form usual_form(void)
{
    variant_set host = variants_of_host();
    for (size_t row = 0; row < variant_count(); row++)
        if (host >> row & 1 && variant_at(row)->target.has_fma)
            return form_of(row);
    return form_of((size_t)__builtin_ctz(variants_to_test()));
}

struct code_forms forms_to_test(void)
{
    variant_set host = variants_to_test();
    struct code_form usual = usual_form();
    struct code_forms forms = {1, {usual}};
    for (size_t row = 0; row < variant_count(); row++)
        if (host >> row & 1 && row != usual.row)
            forms.at[forms.count++] = form_of(row);
    forms.at[forms.count++] = (struct code_form){"64-byte vectors", usual.row, emit_wide};
    forms.at[forms.count++] = (struct code_form){"no vectors", usual.row, emit_scalar};
    return forms;
}

bool open_form(const struct program *program, struct code_form form, struct arena *arena,
               struct packed *packed)
{
    struct program changed = *program;
    changed.emit = form.emit ? form.emit : program->emit;
    changed.probe.batch = 0;
    struct pack_options options = {.variants = (variant_set)1 << form.row};
    struct bytes archive;
    struct error error;
    bool done = pack_program(&changed, &options, arena, &archive, &error);
    CHECK(done, "%s: %s", form.name, error.message);
    if (done)
        packed_open(archive, form.row, packed);
    return done;
}

static bool same_elements(struct type type, const unsigned char *got, const void *want,
                          size_t which)
{
    for (int64_t i = 0; i < type_elements(type); i++) {
        scalar a = scalar_load(type.dtype, got, i), b = scalar_load(type.dtype, want, i);
        double x = scalar_to_double(type.dtype, a), y = scalar_to_double(type.dtype, b);
        if (a != b && !(isnan(x) && isnan(y))) {
            fprintf(stderr, "output %zu, %s: element %ld is %.17g, not %.17g\n", which,
                    type_text(type).text, (long)i, x, y);
            return false;
        }
    }
    for (int i = 0; i < GUARD_BYTES; i++)
        if (got[type_bytes(type) + i] != FILLER)
            return false;
    return true;
}

bool runs_like_interpreter(const struct packed *packed, const void *const *inputs, size_t batch,
                           struct builder *reference, size_t n_outputs,
                           struct value *const *outputs, struct arena *arena)
{
    struct tensor_call call = {inputs, .sizes = &(int64_t){(int64_t)batch}};
    return call_is_like_interpreter(packed, &call, reference, n_outputs, outputs, arena);
}

bool call_is_like_interpreter(const struct packed *packed, const struct tensor_call *call,
                              struct builder *reference, size_t n_outputs,
                              struct value *const *outputs, struct arena *arena)
{
    void **got = arena_array(arena, n_outputs, sizeof(void *));
    for (size_t i = 0; i < n_outputs; i++) {
        size_t size = (size_t)type_bytes(outputs[i]->type) + GUARD_BYTES;
        got[i] = memset(arena_array(arena, size, 1), FILLER, size);
    }
    if (fm_run_sized(packed->model, call->inputs, got, call->sizes, packed->scratch,
                     packed->scratch_size, call->team) != FM_OK)
        return false;
    for (size_t i = 0; i < n_outputs; i++) {
        const void *want = tensor_contents(reference, outputs[i]);
        if (!want || !same_elements(outputs[i]->type, got[i], want, i))
            return false;
    }
    return true;
}
