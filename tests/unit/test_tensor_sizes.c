/* A program whose sizes vary gives, at any sizes and on any threads, the bits that the interpreter
 * gives for the program fixed at those sizes. FATMODEL_TEST_GRAPHS=N tries more programs. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "dispatch/support/crew.h"
#include "dispatch/support/sizes.h"
#include "tests/support/random.h"
#include "tests/support/tensor_run.h"
#include "tests/support/test.h"

enum { USUAL_GRAPHS = 6, STEPS = 10, MOST_N = 80, MOST_P = 20, CALLS = 5 };
enum kind { N, TOTAL, P, WIDE, NARROW, KINDS }; /* of axis; TOTAL is p + n */

struct matrix {
    struct value *value;
    enum kind rows, columns;
};

/* Its choices depend on the seed alone, so it builds the same program for any sizes. */
struct generator {
    uint64_t seed;
    const int64_t *fixed; /* n and p for the interpreter; NULL for symbols */
    struct arena *arena;

    struct builder *b;
    struct random choices, numbers;
    int64_t sizes[KINDS];
    size_t n_inputs, n_outputs;
    const void *inputs[2 * STEPS + 2];
    struct value *outputs[2 * STEPS + 2];
};

static int choose(struct generator *g, int count)
{
    return (int)random_below(&g->choices, (uint64_t)count);
}

static struct matrix input(struct generator *g, enum kind rows, enum kind columns)
{
    struct type type = {FM_F32, DIMS(g->sizes[rows], g->sizes[columns])};
    if (!g->fixed)
        return (struct matrix){tensor_input(g->b, NULL, type), rows, columns};
    float *values = arena_array(g->arena, (size_t)type_elements(type) + 1, sizeof *values);
    for (int64_t i = 0; i < type_elements(type); i++)
        values[i] = (float)random_between(&g->numbers, -1, 1);
    g->inputs[g->n_inputs++] = values;
    return (struct matrix){tensor_constant(g->b, type, values), rows, columns};
}

static void output(struct generator *g, struct value *x)
{
    tensor_output(g->b, NULL, g->outputs[g->n_outputs++] = x);
}

static struct matrix with_value(struct matrix x, struct value *value)
{
    return (struct matrix){value, x.rows, x.columns};
}

static struct matrix product(struct generator *g, struct matrix x)
{
    bool across = choose(g, 2);
    enum kind columns = choose(g, KINDS);
    struct matrix y = across ? input(g, columns, x.columns) : input(g, x.columns, columns);
    struct dot_dims d = {.lhs_contract = DIMS(1), .rhs_contract = DIMS(across)};
    return (struct matrix){tensor_dot(g->b, x.value, y.value, &d, FM_F32), x.rows, columns};
}

static struct matrix centred(struct generator *g, struct matrix x)
{
    struct builder *b = g->b;
    int axis = choose(g, 3) > 0;
    struct value *sum = tensor_reduce_with(b, choose(g, 3) ? OP_ADD : OP_MAX, x.value, DIMS(axis));
    sum = tensor_binary(b, OP_DIV, sum, tensor_int(b, FM_F32, g->sizes[TOTAL]));
    sum = tensor_broadcast(b, sum, x.value->type.shape, DIMS(!axis));
    return with_value(x, tensor_unary(b, OP_TANH, tensor_binary(b, OP_SUB, x.value, sum)));
}

static struct matrix transposed(struct generator *g, struct matrix x)
{
    struct value *y = tensor_reverse(g->b, x.value, DIMS(choose(g, 2)));
    return (struct matrix){tensor_transpose(g->b, y, DIMS(1, 0)), x.columns, x.rows};
}

static struct matrix cached(struct generator *g, struct matrix x)
{
    if (x.columns == TOTAL)
        return (struct matrix){tensor_slice_axis(g->b, x.value, 1, g->sizes[P], g->sizes[TOTAL]),
                               x.rows, N};
    if (x.columns != N)
        return with_value(
            x, tensor_binary(g->b, OP_ADD, x.value, tensor_iota(g->b, x.value->type, 1)));
    struct value *parts[] = {input(g, x.rows, P).value, x.value};
    return (struct matrix){tensor_concat(g->b, 2, parts, 1), x.rows, TOTAL};
}

static struct matrix running_total(struct generator *g, struct matrix x)
{
    struct value *zero = tensor_int(g->b, FM_F32, 0), *y;
    int64_t length = g->sizes[x.columns];
    struct window window = {DIMS(1, length), .pad_low = DIMS(0, size_subtract(length, 1))};
    if (x.columns == P)
        return with_value(x, tensor_scan(g->b, OP_ADD, x.value, 1, true));
    tensor_reduce_window(g->b, 1, &x.value, &zero, &window,
                         tensor_binary_region(g->b, OP_ADD, FM_F32), &y);
    return with_value(x, y);
}

static struct matrix pooled_aside(struct generator *g, struct matrix x)
{
    struct value *zero = tensor_int(g->b, FM_F32, 0), *y;
    struct window window = {DIMS(2, 3), DIMS(1, 2), .pad_low = DIMS(0, 1)};
    tensor_reduce_window(g->b, 1, &x.value, &zero, &window,
                         tensor_binary_region(g->b, OP_ADD, FM_F32), &y);
    output(g, tensor_reshape(g->b, y, DIMS(type_elements(y->type))));
    return x;
}

static struct matrix sorted(struct generator *g, struct matrix x)
{
    struct builder *b = g->b;
    tensor_region_begin(b);
    struct value *left = tensor_parameter(b, (struct type){.dtype = FM_F32});
    struct value *y = tensor_compare(b, COMPARE_LT, true, left, tensor_parameter(b, left->type));
    tensor_sort(b, 1, &x.value, choose(g, 2), tensor_region_end(b, 1, &y), &y);
    return with_value(x, y);
}

static struct matrix looked_up(struct generator *g, struct matrix x)
{
    struct builder *b = g->b;
    if (x.rows == P)
        return x;
    struct value *at =
        tensor_binary(b, OP_MUL, input(g, N, NARROW).value, tensor_int(b, FM_F32, 90));
    at = tensor_convert(b, tensor_slice_axis(b, at, 1, 0, 1), FM_I32);
    struct indexing d = {DIMS(1), DIMS(0), .index_map = DIMS(0), .index_vector_dim = 1,
                         .slice_sizes = DIMS(1, g->sizes[x.columns])};
    struct value *y = tensor_gather(b, x.value, at, &d), *sums;
    tensor_scatter(b, 1, &x.value, at, &y, &d, tensor_binary_region(b, OP_ADD, FM_F32), &sums);
    output(g, sums);
    return (struct matrix){y, N, x.columns};
}

/* Only the first or last row or column is read, so the steps before are narrowed to it. */
static struct matrix one_end(struct generator *g, struct matrix x)
{
    struct builder *b = g->b;
    int axis = choose(g, 2);
    struct dims shape = x.value->type.shape;
    int64_t at = choose(g, 2) ? size_subtract(shape.at[axis], 1) : 0;
    if ((axis ? x.columns : x.rows) == P)
        return x;
    struct value *y = tensor_slice_axis(b, x.value, axis, at, size_add(at, 1));
    return with_value(x, tensor_binary(b, OP_MUL, tensor_broadcast_to(b, y, shape),
                                       input(g, x.rows, x.columns).value));
}

static struct matrix regrouped(struct generator *g, struct matrix x)
{
    struct dims shape = x.value->type.shape;
    if (x.columns != WIDE)
        return x;
    struct value *y = tensor_reshape(g->b, x.value, DIMS(shape.at[0], 8, shape.at[1] / 8));
    return with_value(x, tensor_reshape(g->b, tensor_transpose(g->b, y, DIMS(0, 2, 1)), shape));
}

static bool build(struct builder *b, int64_t batch, void *context)
{
    static struct matrix (*const steps[])(struct generator *, struct matrix) = {
        product,       product,      product, centred,   centred, transposed, cached,
        running_total, pooled_aside, sorted,  looked_up, one_end, one_end,    regrouped};
    struct generator *g = context;
    (void)batch;
    g->b = b;
    g->choices = g->numbers = (struct random){g->seed};
    g->sizes[N] = g->fixed ? g->fixed[0] : tensor_symbol(b, "n", 1, MOST_N);
    g->sizes[P] = g->fixed ? g->fixed[1] : tensor_symbol(b, "p", 0, MOST_P);
    g->sizes[TOTAL] = size_add(g->sizes[N], g->sizes[P]);
    g->sizes[WIDE] = choose(g, 2) ? 72 : 104; /* some vectors and a part */
    g->sizes[NARROW] = 5;
    output(g, input(g, P, N).value);
    struct matrix x = input(g, N, WIDE);
    for (int i = 0; i < STEPS; i++) {
        x = steps[choose(g, sizeof steps / sizeof *steps)](g, x);
        if (choose(g, 3) == 0 || i + 1 == STEPS)
            output(g, x.value);
    }
    return tensor_ok(b);
}

static void check_call(const struct packed *packed, struct crew *crew, uint64_t seed, int64_t n,
                       int64_t p)
{
    struct arena arena = {0};
    struct error error = {""};
    int64_t sizes[FM_MAX_SIZES];
    sizes_omit(sizes);
    sizes[0] = n;
    sizes[1] = p;
    struct generator known = {seed, sizes, .arena = &arena};
    CHECK(build(tensor_builder(&arena, &error), 1, &known), "%s", error.message);
    for (size_t i = 0; i < known.n_outputs; i++) {
        struct dims shape = known.outputs[i]->type.shape, given = shape;
        memset(given.at, 0, sizeof given.at);
        CHECK(fm_output_shape(packed->model, sizes, i, given.at) == FM_OK &&
                  dims_equal(shape, given),
              "seed %" PRIu64 ": the shape of output %zu", seed, i);
    }
    struct tensor_call call = {known.inputs, sizes, crew_begin(crew)};
    CHECK(call_is_like_interpreter(packed, &call, known.b, known.n_outputs, known.outputs, &arena),
          "seed %" PRIu64 ", n %" PRId64 ", p %" PRId64, seed, n, p);
    crew_end(call.team);
    arena_release(&arena);
}

static void check_graph(uint64_t seed, struct arena *arena)
{
    struct error error = {""};
    struct generator graph = {seed, .arena = arena};
    struct source source = {
        .arena = arena, .error = &error, .print_ir = getenv("FATMODEL_TEST_PRINT") ? stderr : NULL};
    struct program program;
    struct packed packed;
    REQUIRE(tensor_program(&(struct tensor_model){build, .context = &graph}, &source,
                           &(struct build_options){0}, &program),
            "seed %" PRIu64 ": %s", seed, error.message);
    struct code_forms forms = forms_to_test();
    if (!open_form(&program, forms.at[seed % forms.count], arena, &packed))
        return;
    struct crew *crew = crew_new(packed.model, 3);
    struct random random = {seed};
    check_call(&packed, NULL, seed, 1, 0);
    check_call(&packed, crew, seed, MOST_N, MOST_P);
    for (int i = 0; i < CALLS; i++) {
        int64_t n = (int64_t)random_between(&random, 1, i % 2 ? MOST_N : 20);
        check_call(&packed, i % 2 ? crew : NULL, seed, n,
                   (int64_t)random_between(&random, 0, MOST_P));
    }
    int64_t beyond[FM_MAX_SIZES];
    sizes_omit(beyond);
    beyond[0] = MOST_N + 1;
    beyond[1] = 0;
    CHECK(fm_run_sized(packed.model, (const void *[]){NULL}, (void *[]){NULL}, beyond,
                       packed.scratch, packed.scratch_size, NULL) == FM_ERR_ARGUMENT,
          "a size beyond its bound");
    crew_free(crew);
    packed_close(&packed);
}

TEST(varying_sizes_give_the_bits_of_fixed_ones)
{
    const char *wanted = getenv("FATMODEL_TEST_GRAPHS");
    uint64_t count = wanted ? strtoull(wanted, NULL, 10) : USUAL_GRAPHS;
    for (uint64_t i = 0; i < count; i++) {
        struct arena arena = {0};
        check_graph(test_seed() + i, &arena);
        arena_release(&arena);
    }
}

/* The same formula, on symbols or on their values. */
static int64_t formula(struct random *random, const int64_t *symbols, int depth)
{
    static int64_t (*const functions[])(int64_t, int64_t) = {
        size_add, size_subtract, size_multiply, size_min,
        size_max, size_at_least, size_divide,   size_remainder};
    int choice = (int)random_below(random, 8);
    if (depth == 0)
        return choice < 6 ? symbols[choice % 2] : (int64_t)random_between(random, -9, 20);
    int64_t x = formula(random, symbols, depth - 1);
    int64_t y =
        choice < 6 ? formula(random, symbols, depth - 1) : (int64_t)random_between(random, 1, 9);
    return functions[choice](x, y);
}

TEST(formulas_keep_their_values_and_bounds)
{
    const int64_t symbols[] = {size_symbol(0, "n", 1, 12), size_symbol(1, "p", 0, 7)};
    for (uint64_t seed = test_seed(); seed < test_seed() + 100; seed++) {
        int64_t size = formula(&(struct random){seed}, symbols, 3);
        for (int64_t i = 0; i < 12 * 8 && size_is_valid(size); i++) {
            const int64_t values[] = {1 + i / 8, i % 8};
            int64_t want = formula(&(struct random){seed}, values, 3);
            CHECK(size_value(size, values) == want && size_least(size) <= want &&
                      want <= size_most(size),
                  "seed %" PRIu64 ": %s", seed, size_text(size).text);
        }
    }
    int64_t total = size_add(symbols[0], symbols[1]);
    CU_ASSERT(size_divide(size_multiply(total, size_multiply(6, symbols[0])), total) ==
              size_multiply(symbols[0], 6));
    CU_ASSERT(size_min(total, 19) == total && size_varies(total + 1) && !size_is_valid(total + 1));
}

TEST(remainders_keep_their_bounds_however_wide_the_symbol)
{
    int64_t n = size_symbol(0, "samples", 3, 1 << 30), half = size_divide_up(n, 2);
    int64_t rest = size_remainder(half, 96);
    CU_ASSERT(size_least(rest) == 0 && size_most(rest) == 95);
    CU_ASSERT(size_subtract(size_add(half, size_divide(n, 2)), n) == 0);
    CU_ASSERT(size_subtract(n, size_divide(n, 2)) == half);
    CU_ASSERT(size_never_above(size_min(n, 100), n));
}
