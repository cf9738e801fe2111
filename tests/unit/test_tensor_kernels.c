/* The code that random programs seldom reach: tiles and panels, and every half and its ties. */
#include <math.h>

#include "pack/tensor/scalar.h"
#include "tests/support/tensor_run.h"
#include "tests/support/test.h"

enum { MAX_ENDS = 32, N_HALVES = 1 << 16 };

struct trial {
    struct builder *b;
    void (*make)(struct trial *);
    bool inputs_as_constants;
    struct arena *arena;
    struct random random;
    size_t n_inputs, n_outputs;
    const void *inputs[MAX_ENDS];
    struct value *outputs[MAX_ENDS];
};

static struct value *input(struct trial *t, struct type type, const void *contents)
{
    t->inputs[t->n_inputs++] = contents;
    return t->inputs_as_constants ? tensor_constant(t->b, type, contents)
                                  : tensor_input(t->b, NULL, type);
}

static void output(struct trial *t, struct value *x)
{
    tensor_output(t->b, NULL, t->outputs[t->n_outputs++] = x);
}

static struct value *random_tensor(struct trial *t, struct type type, bool constant)
{
    void *contents = arena_array(t->arena, (size_t)type_bytes(type), 1);
    for (int64_t i = 0; i < type_elements(type); i++)
        scalar_store(type.dtype, contents, i,
                     scalar_from_double(type.dtype, random_between(&t->random, -3, 3)));
    return constant ? tensor_constant(t->b, type, contents) : input(t, type, contents);
}

static bool build(struct builder *b, int64_t batch, void *context)
{
    (void)batch;
    struct trial *t = context;
    t->b = b;
    t->make(t);
    return tensor_ok(b);
}

static void check_program(void (*make)(struct trial *))
{
    struct arena arena = {0};
    struct error error = {""};
    struct trial known = {
        .make = make, .inputs_as_constants = true, .arena = &arena, .random = {test_seed()}};
    struct trial compiled = {.make = make, .arena = &arena, .random = known.random};
    struct program program;
    bool built = build(tensor_builder(&arena, &error), 1, &known) &&
                 tensor_program(&(struct tensor_model){build, .context = &compiled},
                                &(struct source){.arena = &arena, .error = &error},
                                &(struct build_options){0}, &program);
    CHECK(built, "%s", error.message);
    struct code_forms forms = forms_to_test();
    for (size_t i = 0; built && i < forms.count; i++) {
        struct packed packed;
        if (!open_form(&program, forms.at[i], &arena, &packed))
            continue;
        CHECK(runs_like_interpreter(&packed, compiled.inputs, 1, known.b, known.n_outputs,
                                    known.outputs, &arena),
              "%s", forms.at[i].name);
        packed_close(&packed);
    }
    arena_release(&arena);
}

static int64_t size_up_to(struct trial *t, uint64_t most)
{
    return 1 + (int64_t)random_below(&t->random, most);
}

static void make_products(struct trial *t)
{
    for (int i = 0; i < 8; i++) {
        fm_dtype dtype = i == 6 ? FM_F64 : i == 7 ? FM_I32 : FM_F32;
        int64_t m = i == 0 ? 1 : size_up_to(t, 30), k = 8 + size_up_to(t, 40),
                n = size_up_to(t, 90);
        bool transposed = i & 2;
        struct value *x = random_tensor(t, (struct type){dtype, DIMS(m, k)}, i == 5);
        struct value *y = random_tensor(
            t, (struct type){dtype, transposed ? DIMS(n, k) : DIMS(k, n)}, i % 2 == 0);
        struct dot_dims dims = {.lhs_contract = DIMS(1), .rhs_contract = DIMS(transposed)};
        struct value *sum = tensor_dot(t->b, x, y, &dims, dtype);
        sum =
            tensor_binary(t->b, OP_ADD, sum, random_tensor(t, (struct type){dtype, DIMS(n)}, true));
        output(t, tensor_binary(t->b, OP_MAX, sum, tensor_int(t->b, dtype, 0)));
    }
    /* Large enough that the right operand is packed at run time. */
    struct value *x = random_tensor(t, (struct type){FM_F32, DIMS(17, 100)}, false);
    struct value *y = random_tensor(t, (struct type){FM_F32, DIMS(100, 90)}, false);
    output(t, tensor_dot(t->b, x, y,
                         &(struct dot_dims){.lhs_contract = DIMS(1), .rhs_contract = DIMS(0)},
                         FM_F32));
}

TEST(products_with_ragged_tiles)
{
    check_program(make_products);
}

/* Rows, steps and columns that make loads transposed, with steps left over, and last tiles overlap.
 */
static void make_unpacked_products(struct trial *t)
{
    static const int64_t sizes[][3] = {{1, 67, 40}, {2, 14, 99}, {1, 40, 91}, {9, 10, 59}};
    for (int i = 0; i < 4; i++) {
        int64_t m = sizes[i][0], k = sizes[i][1], n = sizes[i][2];
        bool transposed = i < 2;
        struct value *x = random_tensor(t, (struct type){FM_F32, DIMS(m, k)}, false);
        struct value *y =
            random_tensor(t, (struct type){FM_F32, transposed ? DIMS(n, k) : DIMS(k, n)}, false);
        struct dot_dims dims = {.lhs_contract = DIMS(1), .rhs_contract = DIMS(transposed)};
        output(t, tensor_dot(t->b, x, y, &dims, FM_F32));
    }
}

TEST(products_of_unpacked_factors)
{
    check_program(make_unpacked_products);
}

static void make_convolutions(struct trial *t)
{
    struct value *x = random_tensor(t, (struct type){FM_F32, DIMS(1, 3, 9, 13)}, false);
    const int64_t layers[][3] = {
        {20, 3, 1}, {20, 1, 20}, {36, 10, 2}}; /* out, in a group, groups */
    for (size_t i = 0; i < sizeof layers / sizeof *layers; i++) {
        struct dims axes = dims_range(0, 4), ones = DIMS(1, 1);
        struct convolution c = {
            axes, axes, axes, .feature_groups = layers[i][2],
            .window = {.stride = DIMS(1 + (i == 2), 1), .pad_low = ones, .pad_high = ones}};
        struct value *kernel =
            random_tensor(t, (struct type){FM_F32, DIMS(layers[i][0], layers[i][1], 3, 3)}, true);
        x = tensor_convolution(t->b, x, kernel, &c, FM_F32);
        x = i ? tensor_unary(t->b, OP_TANH, x)
              : tensor_binary(t->b, OP_MAX, x, tensor_int(t->b, FM_F32, 0));
    }
    output(t, x);
    output(t, tensor_reduce_with(t->b, OP_ADD, x, DIMS(2, 3)));
}

TEST(plain_depthwise_and_grouped_convolutions)
{
    check_program(make_convolutions);
}

/* Each half, and what lies on, just above and just below the tie with the next. */
static void make_halves(struct trial *t)
{
    for (fm_dtype half = FM_F16; half <= FM_BF16; half++) {
        uint16_t *all = arena_array(t->arena, N_HALVES, sizeof *all);
        double *ties = arena_array(t->arena, N_HALVES, sizeof *ties);
        for (scalar i = 0; i < N_HALVES; i++) {
            all[i] = (uint16_t)i;
            double tie =
                (scalar_to_double(half, i) + scalar_to_double(half, (i + 1) % N_HALVES)) / 2;
            ties[i] = i % 3 ? nextafter(tie, i % 3 == 1 ? INFINITY : 0) : tie;
        }
        output(t, tensor_convert(t->b, input(t, (struct type){half, DIMS(N_HALVES)}, all), FM_F32));
        struct value *wide = input(t, (struct type){FM_F64, DIMS(N_HALVES)}, ties);
        output(t, tensor_convert(t->b, wide, half));
        output(t, tensor_convert(t->b, tensor_convert(t->b, wide, FM_F32), half));
    }
}

TEST(halves_round_to_nearest_even)
{
    check_program(make_halves);
}

/* Products that are a hair off half a unit of the addend, where rounding twice goes wrong. */
static void make_near_ties(struct trial *t)
{
    enum { COUNT = 4096 };
    float(*x)[2] = arena_array(t->arena, COUNT, sizeof *x),
    (*y)[2] = arena_array(t->arena, COUNT, sizeof *y);
    for (int i = 0; i < COUNT; i++) {
        float addend = random_awkward_float(&t->random),
              hair = (float)size_up_to(t, 100) * 0x1p-23F;
        float unit = nextafterf(addend, INFINITY) - addend;
        x[i][0] = addend;
        y[i][0] = 1;
        x[i][1] = i % 4 ? unit * 0x1p40F * (1 + hair) : random_awkward_float(&t->random);
        y[i][1] = (i % 8 < 4 ? 0x1p-41F : -0x1p-41F) * (1 - hair);
    }
    struct type type = {FM_F32, DIMS(COUNT, 2)};
    struct value *left = input(t, type, x), *right = input(t, type, y);
    output(t, tensor_dot(t->b, left, right, &(struct dot_dims){DIMS(0), DIMS(0), DIMS(1), DIMS(1)},
                         FM_F32));
}

TEST(software_fma_rounds_once)
{
    check_program(make_near_ties);
}

static void make_conversions(struct trial *t)
{
    enum { COUNT = 66 * 6 };
    double *numbers = arena_array(t->arena, COUNT, sizeof *numbers);
    for (int i = 0; i < COUNT; i++)
        numbers[i] = i == 0 ? NAN : (ldexp(1, i / 6) + (i % 3 - 1) * 0.75) * (i % 2 ? 1 : -1);
    struct value *wide = input(t, (struct type){FM_F64, DIMS(COUNT)}, numbers);
    for (fm_dtype integer = FM_I8; integer <= FM_U64; integer++) {
        output(t, tensor_convert(t->b, wide, integer));
        output(t, tensor_convert(t->b, tensor_convert(t->b, wide, FM_F32), integer));
    }
}

TEST(floats_saturate_at_the_ends_of_each_integer)
{
    check_program(make_conversions);
}

static void make_top_few(struct trial *t)
{
    for (int64_t count = 1; count < 100; count *= 3) {
        struct value *xs[] = {random_tensor(t, (struct type){FM_I8, DIMS(3, 90)}, false), NULL},
                     *p[4];
        xs[1] = tensor_iota(t->b, (struct type){FM_I8, DIMS(3, 90)}, 1);
        tensor_region_begin(t->b);
        for (int i = 0; i < 4; i++)
            p[i] = tensor_parameter(t->b, (struct type){.dtype = FM_I8});
        struct value *greater = tensor_compare(t->b, COMPARE_GT, false, p[0], p[1]);
        tensor_sort(t->b, 2, xs, 1, tensor_region_end(t->b, 1, &greater), xs);
        output(t, tensor_slice_axis(t->b, xs[0], 1, 0, 1));
        output(t, tensor_reverse(t->b, tensor_slice_axis(t->b, xs[1], 1, 0, count), DIMS(1)));
    }
}

TEST(the_top_few_keep_the_order_of_ties)
{
    check_program(make_top_few);
}

static void make_math(struct trial *t)
{
    enum { COUNT = 203 };
    double *numbers = arena_array(t->arena, COUNT, sizeof *numbers);
    for (int i = 0; i < COUNT; i++)
        numbers[i] =
            i < COUNT / 2 ? random_between(&t->random, -1.5, 4) : random_awkward_double(&t->random);
    struct value *x =
        tensor_convert(t->b, input(t, (struct type){FM_F64, DIMS(COUNT)}, numbers), FM_F32);
    struct value *y = tensor_reverse(t->b, x, DIMS(0));
    for (enum opcode code = OP_ATAN2; opcode_is_math(code); code++)
        output(t, code == OP_ATAN2 ? tensor_binary(t->b, code, x, y) : tensor_unary(t->b, code, x));
    output(t, tensor_binary(t->b, OP_POW, x, y));
    output(t, tensor_binary(t->b, OP_REM, x, y));
}

TEST(vector_math_has_the_scalar_functions_bits)
{
    check_program(make_math);
}
