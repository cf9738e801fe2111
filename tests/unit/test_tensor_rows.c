/* A symbolic batch runs at any size if its rows are independent, and is refused otherwise. */
#include <string.h>

#include "pack/tensor/scalar.h"
#include "tests/support/tensor_run.h"
#include "tests/support/test.h"

enum { WIDTH = 12, MOST_ROWS = 139 };

typedef struct value *layer(struct builder *b, struct value *x);

struct model {
    layer *make;
    int64_t fixed_rows;    /* 0 for a symbolic batch */
    const float *contents; /* of the input, for the interpreter */
    struct value *output;
};

static int64_t rows_of(const struct value *x)
{
    return x->type.shape.at[0];
}

static bool build(struct builder *b, int64_t batch, void *context)
{
    struct model *model = context;
    struct type type = {FM_F32, DIMS(model->fixed_rows ? model->fixed_rows : batch, WIDTH)};
    struct value *x =
        model->contents ? tensor_constant(b, type, model->contents) : tensor_input(b, "x", type);
    tensor_place(b, "the layer");
    tensor_output(b, "y", model->output = model->make(b, x));
    return tensor_ok(b);
}

static struct value *through_merged_rows(struct builder *b, struct value *x)
{
    int64_t rows = rows_of(x);
    struct value *weights =
        tensor_unary(b, OP_SIN, tensor_iota(b, (struct type){FM_F32, DIMS(4, 20)}, 1));
    x = tensor_reshape(b, x, DIMS(size_multiply(rows, 3), 4));
    x = tensor_dot(b, weights, x,
                   &(struct dot_dims){.lhs_contract = DIMS(0), .rhs_contract = DIMS(1)}, FM_F32);
    x = tensor_reshape(b, tensor_transpose(b, x, DIMS(1, 0)), DIMS(rows, 60));
    struct value *total = tensor_reduce_with(b, OP_ADD, tensor_unary(b, OP_EXP, x), DIMS(1));
    return tensor_binary(b, OP_DIV, x, tensor_reshape(b, total, DIMS(rows, 1)));
}

/* The state starts as a broadcast, and gets its rows in the loop. */
static struct value *recurrent(struct builder *b, struct value *x)
{
    struct value *state[] = {tensor_int(b, FM_I32, 0),
                             tensor_broadcast_to(b, tensor_int(b, FM_F32, 1), x->type.shape)};
    struct region *regions[2];
    for (size_t i = 0; i < 2; i++) {
        tensor_region_begin(b);
        struct value *count = tensor_parameter(b, state[0]->type),
                     *h = tensor_parameter(b, x->type);
        struct value *starts[] = {tensor_int(b, FM_I32, 0), count};
        struct value *column = tensor_dynamic_slice(b, x, 2, starts, DIMS(rows_of(x), 1));
        h = tensor_dynamic_update(b, tensor_binary(b, OP_MUL, h, column), column, 2, starts);
        struct value *results[] = {
            tensor_compare(b, COMPARE_LT, false, count, tensor_int(b, FM_I32, 5)),
            tensor_binary(b, OP_ADD, count, tensor_int(b, FM_I32, 1)), h};
        regions[i] = tensor_region_end(b, 1 + i, results + i);
    }
    tensor_while(b, 2, state, regions[0], regions[1], state);
    return state[1];
}

static struct value *lookup_in_own_row(struct builder *b, struct value *x)
{
    struct indexing d = {.collapsed_dims = DIMS(1),
                         .operand_batching_dims = DIMS(0),
                         .indices_batching_dims = DIMS(0),
                         .index_map = DIMS(1),
                         .index_vector_dim = 2,
                         .slice_sizes = DIMS(1, 1)};
    struct value *found = tensor_gather(b, x, tensor_convert(b, x, FM_I32), &d);
    return tensor_concat(b, 2, (struct value *[]){found, x}, 1);
}

static struct value *centred(struct builder *b, struct value *x)
{
    return tensor_binary(b, OP_SUB, x, tensor_reduce_with(b, OP_ADD, x, DIMS(0)));
}

static struct value *numbered(struct builder *b, struct value *x)
{
    return tensor_binary(b, OP_ADD, x, tensor_iota(b, x->type, 0));
}

static struct value *scaled_by_count(struct builder *b, struct value *x)
{
    return tensor_binary(b, OP_DIV, x, tensor_int(b, FM_F32, rows_of(x)));
}

static struct value *reversed(struct builder *b, struct value *x)
{
    return tensor_reverse(b, x, DIMS(0));
}

static struct value *shifted(struct builder *b, struct value *x)
{
    return tensor_pad(b, x, tensor_int(b, FM_F32, 0), DIMS(1, 0), DIMS(-1, 0), NO_DIMS);
}

static struct value *interleaved(struct builder *b, struct value *x)
{
    return tensor_reshape(b, tensor_transpose(b, x, DIMS(1, 0)), x->type.shape);
}

static struct value *transposed(struct builder *b, struct value *x)
{
    return tensor_transpose(b, x, DIMS(1, 0));
}

static struct value *attending_to_rows(struct builder *b, struct value *x)
{
    struct value *scores = tensor_dot(
        b, x, x, &(struct dot_dims){.lhs_contract = DIMS(1), .rhs_contract = DIMS(1)}, FM_F32);
    return tensor_reduce_with(b, OP_MAX, scores, DIMS(1));
}

static struct value *lookup_in_other_rows(struct builder *b, struct value *x)
{
    struct indexing d = {.collapsed_dims = DIMS(0, 1),
                         .index_map = DIMS(0),
                         .index_vector_dim = 2,
                         .slice_sizes = DIMS(1, 1)};
    return tensor_gather(b, x, tensor_convert(b, x, FM_I32), &d);
}

static bool compile(layer *make, int64_t fixed_rows, struct arena *arena, struct program *program,
                    struct error *error)
{
    struct model model = {make, .fixed_rows = fixed_rows};
    return tensor_program(
        &(struct tensor_model){build, &model, .batch_name = fixed_rows ? NULL : "n"},
        &(struct source){.arena = arena, .error = error}, &(struct build_options){0}, program);
}

static void check_prediction(const struct packed *packed, const float *rows, size_t count,
                             const double *want, size_t width, struct arena *arena)
{
    double *got = arena_array(arena, count * width, sizeof *got);
    CHECK(fm_predict_f32(packed->model, rows, count, got, 0, packed->scratch,
                         packed->scratch_size) == FM_OK &&
              !memcmp(got, want, count * width * sizeof *got),
          "predicting %zu rows", count);
}

static void check_every_size(layer *make, int64_t fixed_rows, struct arena *arena)
{
    static const size_t counts[] = {1, 7, 8, 9, 64, MOST_ROWS};
    struct random random = {test_seed()};
    float rows[MOST_ROWS * WIDTH];
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        rows[i] = (float)random_between(&random, -2, 9);
    struct error error = {""};
    struct program program;
    struct packed packed;
    REQUIRE(compile(make, fixed_rows, arena, &program, &error), "%s", error.message);
    if (!open_form(&program, usual_form(), arena, &packed))
        return;
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        struct model known = {make, .contents = rows};
        struct builder *b = tensor_builder(arena, &error);
        build(b, (int64_t)counts[i], &known);
        CHECK(fixed_rows || runs_like_interpreter(&packed, (const void *[]){rows}, counts[i], b, 1,
                                                  &known.output, arena),
              "%zu rows", counts[i]);
        check_prediction(&packed, rows, counts[i], tensor_floats(b, known.output),
                         program.signature.predict_width, arena);
    }
    packed_close(&packed);
}

TEST(independent_rows_run_and_predict_at_any_size)
{
    layer *const layers[] = {through_merged_rows, recurrent, lookup_in_own_row};
    for (size_t i = 0; i < sizeof layers / sizeof *layers; i++) {
        struct arena arena = {0};
        check_every_size(layers[i], 0, &arena);
        check_every_size(layers[i], 5, &arena);
        arena_release(&arena);
    }
}

static struct value *width_alone(struct builder *b, struct value *x)
{
    return tensor_int(b, FM_I64, x->type.shape.at[1]);
}

TEST(no_rows_cannot_give_an_output_of_fixed_shape)
{
    layer *const layers[] = {lookup_in_own_row, width_alone};
    for (size_t i = 0; i < 2; i++) {
        struct arena arena = {0};
        struct error error = {""};
        struct program program;
        struct packed packed;
        int64_t width;
        REQUIRE(compile(layers[i], 0, &arena, &program, &error), "%s", error.message);
        if (open_form(&program, usual_form(), &arena, &packed)) {
            fm_status status = fm_run(packed.model, (const void *[]){&width}, (void *[]){&width}, 0,
                                      packed.scratch, packed.scratch_size);
            CHECK(status == (i ? FM_ERR_ARGUMENT : FM_OK), "layer %zu: status %d", i, status);
            packed_close(&packed);
        }
        arena_release(&arena);
    }
}

TEST(dependent_rows_ask_for_a_fixed_size)
{
    layer *const layers[] = {centred,    numbered,          scaled_by_count,
                             reversed,   shifted,           interleaved,
                             transposed, attending_to_rows, lookup_in_other_rows};
    for (size_t i = 0; i < sizeof layers / sizeof *layers; i++) {
        struct arena arena = {0};
        struct error error = {""};
        struct program program;
        CHECK(!compile(layers[i], 0, &arena, &program, &error) &&
                  strstr(error.message, "--dim n=N") &&
                  strstr(error.message, layers[i] == transposed ? "an output" : "the layer"),
              "layer %zu: %s", i, error.message);
        CHECK(compile(layers[i], 5, &arena, &program, &error), "layer %zu: %s", i, error.message);
        bool mixes = layers[i] != scaled_by_count && layers[i] != numbered;
        CHECK(mixes == (program.signature.n_features == 0), "predicting with layer %zu", i);
        arena_release(&arena);
    }
}
