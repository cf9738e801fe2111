/* Linear algebra: calls to variants/linalg/. Its routines know one triangle, side or shape each,
 * and transposes here give the others. */
#include <math.h>

#include "pack/readers/stablehlo/lower.h"

/* A stack of m by n matrices, which the routine's other operands and results follow. */
struct stack {
    struct hlo_step *step;
    struct builder *b;
    struct value *a;
    struct dims batch;
    int64_t m, n, least;
};

static struct value *widened(struct builder *b, struct value *x)
{
    return dtype_is_half(x->type.dtype) ? tensor_convert(b, x, FM_F32) : x;
}

static bool read_stack(struct hlo_step *step, struct value *x, struct stack *stack)
{
    struct dims shape = x->type.shape;
    *stack = (struct stack){.step = step, .b = step->b, .a = widened(step->b, x), .batch = shape};
    if (!fm_dtype_is_float(x->type.dtype) || shape.count < 2) {
        tensor_fail(step->b, "it needs matrices of floats, not %s", type_text(x->type).text);
        return false;
    }
    stack->batch.count -= 2;
    stack->m = shape.at[shape.count - 2];
    stack->n = shape.at[shape.count - 1];
    stack->least = stack->m < stack->n ? stack->m : stack->n;
    tensor_is_fixed(step->b, stack->m);
    tensor_is_fixed(step->b, stack->n);
    if (stack->m > INT32_MAX || stack->n > INT32_MAX)
        tensor_fail(step->b, "%s is too large", type_text(x->type).text);
    return tensor_ok(step->b);
}

static bool read_square(struct hlo_step *step, struct value *x, struct stack *stack)
{
    if (read_stack(step, x, stack) && stack->m != stack->n)
        tensor_fail(step->b, "it needs square matrices, not %s", type_text(x->type).text);
    return tensor_ok(step->b);
}

static struct type stacked(const struct stack *stack, fm_dtype dtype, struct dims each)
{
    return (struct type){dtype, dims_joined(stack->batch, each)};
}

static struct type floats(const struct stack *stack, struct dims each)
{
    return stacked(stack, stack->a->type.dtype, each);
}

static struct type info_type(const struct stack *stack)
{
    return stacked(stack, FM_I32, NO_DIMS);
}

static void check_operand(const struct stack *stack, const struct value *x, struct dims each)
{
    struct type type = floats(stack, each);
    if (!type_equal(x->type, type))
        tensor_fail(stack->b, "an operand is %s, but must be %s", type_text(x->type).text,
                    type_text(type).text);
}

static int64_t last_size(const struct value *x)
{
    return x->type.shape.count ? x->type.shape.at[x->type.shape.count - 1] : 0;
}

static struct value *transposed_if(bool wanted, struct builder *b, struct value *x)
{
    int rank = x->type.shape.count;
    if (!wanted || rank < 2)
        return x;
    struct dims order = dims_range(0, rank);
    order.at[rank - 2] = rank - 1;
    order.at[rank - 1] = rank - 2;
    return tensor_transpose(b, x, order);
}

struct routine {
    const char *name;
    struct value *operands[5]; /* up to the first NULL */
    struct type results[5];    /* up to the first with no dtype */
    int64_t scratch_floats;
    struct dims parameters;
};

static void call(const struct stack *stack, const struct routine *routine, struct value **results)
{
    fm_dtype dtype = stack->a->type.dtype;
    struct kernel_call kernel = {.symbol = arena_format(stack->step->lowering->arena, "fm_%c%s",
                                                        dtype == FM_F64 ? 'd' : 's', routine->name),
                                 .batch_rank = stack->batch.count,
                                 .scratch_size =
                                     (size_t)routine->scratch_floats * fm_dtype_size(dtype),
                                 .parameters = routine->parameters};
    size_t n_operands = 0, n_results = 0;
    while (routine->operands[n_operands])
        n_operands++;
    while (routine->results[n_results].dtype)
        n_results++;
    if (!kernel.symbol)
        tensor_fail(stack->b, "out of memory");
    tensor_call(stack->b, &kernel, n_operands, routine->operands, n_results, routine->results,
                results);
}

/* A LAPACK option, which is a letter's code. Returns its position in `letters`. */
static int read_letter(struct hlo_step *step, const char *name, const char *letters)
{
    int64_t code = hlo_integer(step, name);
    for (int i = 0; letters[i]; i++)
        if (code == letters[i])
            return i;
    tensor_fail(step->b, "%s = %lld is not supported", name, (long long)code);
    return 0;
}

static void lower_getrf(struct hlo_step *step)
{
    struct stack s;
    if (!read_stack(step, step->x[0], &s))
        return;
    struct routine getrf = {
        .name = "getrf",
        .operands = {s.a},
        .results = {s.a->type, stacked(&s, FM_I32, DIMS(s.least)), info_type(&s)},
        .parameters = DIMS(s.m, s.n)};
    call(&s, &getrf, step->y);
}

/* x op(a) = b is op(a)' x' = b'. */
static void solve_triangular(struct hlo_step *step, bool left, bool lower, bool transposed,
                             bool unit_diagonal)
{
    struct stack s;
    if (!read_square(step, step->x[0], &s))
        return;
    struct value *known = transposed_if(!left, s.b, widened(s.b, step->x[1])), *solution;
    check_operand(&s, known, DIMS(s.n, last_size(known)));
    struct routine trsm = {
        .name = "trsm",
        .operands = {s.a, known},
        .results = {known->type},
        .parameters = DIMS(s.n, last_size(known), lower, transposed == left, unit_diagonal)};
    call(&s, &trsm, &solution);
    step->y[0] = tensor_convert(s.b, transposed_if(!left, s.b, solution), step->x[1]->type.dtype);
}

static void lower_trsm(struct hlo_step *step)
{
    solve_triangular(step, read_letter(step, "side", "RL"), read_letter(step, "uplo", "UL"),
                     read_letter(step, "trans_x", "NTC"), read_letter(step, "diag", "NU"));
}

static void lower_triangular_solve(struct hlo_step *step)
{
    static const char *const transposes[] = {"NO_TRANSPOSE", "TRANSPOSE", "ADJOINT", NULL};
    solve_triangular(step, hlo_integer(step, "left_side"), hlo_integer(step, "lower"),
                     hlo_choice(step, "transpose_a", transposes),
                     hlo_integer(step, "unit_diagonal"));
}

static void factor_cholesky(const struct stack *s, bool lower, struct value **results)
{
    struct routine potrf = {.name = "potrf",
                            .operands = {transposed_if(lower, s->b, s->a)},
                            .results = {s->a->type, info_type(s)},
                            .parameters = DIMS(s->n)};
    call(s, &potrf, results);
    results[0] = transposed_if(lower, s->b, results[0]);
}

static void lower_potrf(struct hlo_step *step)
{
    struct stack s;
    if (read_square(step, step->x[0], &s))
        factor_cholesky(&s, read_letter(step, "uplo", "UL"), step->y);
}

/* As in XLA, a matrix that is not positive definite gives NaN throughout. */
static void lower_cholesky(struct hlo_step *step)
{
    struct stack s;
    struct value *results[2];
    if (!read_square(step, step->x[0], &s))
        return;
    factor_cholesky(&s, hlo_integer_or(step, "lower", false), results);
    struct value *failed = tensor_broadcast(s.b, tensor_convert(s.b, results[1], FM_BOOL),
                                            s.a->type.shape, dims_range(0, s.batch.count));
    struct value *factor =
        tensor_select(s.b, failed, tensor_float(s.b, s.a->type.dtype, NAN), results[0]);
    step->y[0] = tensor_convert(s.b, factor, step->x[0]->type.dtype);
}

/* The first three results are LAPACK's overwritten bands, which JAX does not read. */
static void lower_gtsv(struct hlo_step *step)
{
    struct stack s;
    if (!read_stack(step, step->x[3], &s))
        return;
    for (int i = 0; i < 3; i++)
        check_operand(&s, step->y[i] = step->x[i], DIMS(s.m));
    struct routine gtsv = {.name = "gtsv",
                           .operands = {step->x[0], step->x[1], step->x[2], s.a},
                           .results = {s.a->type, info_type(&s)},
                           .scratch_floats = 3 * s.m,
                           .parameters = DIMS(s.m, s.n)};
    call(&s, &gtsv, step->y + 3);
}

static void lower_geqrf(struct hlo_step *step)
{
    struct stack s;
    if (!read_stack(step, step->x[0], &s))
        return;
    struct routine geqrf = {.name = "geqrf",
                            .operands = {s.a},
                            .results = {s.a->type, floats(&s, DIMS(s.least))},
                            .scratch_floats = s.n,
                            .parameters = DIMS(s.m, s.n)};
    call(&s, &geqrf, step->y);
}

static void lower_orgqr(struct hlo_step *step)
{
    struct stack s;
    if (!read_stack(step, step->x[0], &s))
        return;
    int64_t k = last_size(step->x[1]);
    check_operand(&s, step->x[1], DIMS(k));
    if (s.m < s.n || s.n < k)
        tensor_fail(s.b, "it needs rows >= columns >= reflectors");
    struct routine orgqr = {.name = "orgqr",
                            .operands = {s.a, step->x[1]},
                            .results = {s.a->type},
                            .scratch_floats = s.n,
                            .parameters = DIMS(s.m, s.n, k)};
    call(&s, &orgqr, step->y);
}

/* Gives the vectors, the values and info. */
static void find_eigenvalues(struct hlo_step *step, bool lower, struct value **results)
{
    struct stack s;
    if (!read_square(step, step->x[0], &s))
        return;
    struct routine syevd = {.name = "syevd",
                            .operands = {transposed_if(!lower, s.b, s.a)},
                            .results = {s.a->type, floats(&s, DIMS(s.n)), info_type(&s)},
                            .scratch_floats = (s.n + 3) * s.n,
                            .parameters = DIMS(s.n)};
    call(&s, &syevd, results);
    results[0] = transposed_if(true, s.b, results[0]);
}

static void lower_syevd(struct hlo_step *step)
{
    find_eigenvalues(step, read_letter(step, "uplo", "UL"), step->y);
}

/* XLA's own form. Its options are a string such as "1,1,15,0.000001", which starts with `lower`. */
static void lower_eigh(struct hlo_step *step)
{
    const struct hlo_attribute *options = hlo_attribute(step, "backend_config");
    struct hlo_text text = options ? options->text : hlo_text_of("");
    struct value *results[3] = {0};
    find_eigenvalues(step, !hlo_strip(&text, "0"), results);
    step->y[0] = results[0];
    step->y[1] = results[1];
}

/* A wide matrix is factored as its transpose, with u and v changing places. */
static void lower_gesdd(struct hlo_step *step)
{
    enum { VALUES_ONLY, THIN, FULL };
    struct stack s;
    if (!read_stack(step, step->x[0], &s))
        return;
    int mode = read_letter(step, "mode", "NSA");
    bool wide = s.m < s.n;
    int64_t m = wide ? s.n : s.m, n = s.least, vt_size = mode == VALUES_ONLY ? 0 : n;
    int64_t u_columns = mode == FULL ? m : vt_size;
    struct routine gesdd = {.name = "gesdd",
                            .operands = {transposed_if(wide, s.b, s.a)},
                            .results = {floats(&s, DIMS(n)), floats(&s, DIMS(m, u_columns)),
                                        floats(&s, DIMS(vt_size, vt_size)), info_type(&s)},
                            .scratch_floats = (m + n + 2) * n + m,
                            .parameters = DIMS(m, n, u_columns)};
    step->y[0] = s.a;
    call(&s, &gesdd, step->y + 1);
    struct value *u = step->y[2], *vt = step->y[3];
    step->y[2] = transposed_if(wide, s.b, wide ? vt : u);
    step->y[3] = transposed_if(wide, s.b, wide ? u : vt);
    for (size_t i = 2; mode == VALUES_ONLY && i < 4; i++) { /* unread, but they have a type */
        struct type type = hlo_result_type(step, i);
        for (int axis = 0; axis < type.shape.count; axis++)
            type.shape.at[axis] += type.shape.at[axis] == HLO_DYNAMIC;
        step->y[i] = tensor_broadcast_to(s.b, tensor_int(s.b, type.dtype, 0), type.shape);
    }
}

#define LAPACK(name, lower, n_operands, n_results)                                                 \
    {"@lapack_s" name "_ffi", lower, n_operands, n_results, 0, 0},                                 \
        {"@lapack_d" name "_ffi", lower, n_operands, n_results, 0, 0}

const struct hlo_rule hlo_linalg_rules[] = {
    {"stablehlo.cholesky", lower_cholesky, 1, 1, 0, 0},
    {"stablehlo.triangular_solve", lower_triangular_solve, 2, 1, 0, 0},
    LAPACK("getrf", lower_getrf, 1, 3),
    LAPACK("trsm", lower_trsm, 2, 1),
    LAPACK("potrf", lower_potrf, 1, 2),
    LAPACK("gtsv", lower_gtsv, 4, 5),
    LAPACK("geqrf", lower_geqrf, 1, 2),
    LAPACK("orgqr", lower_orgqr, 2, 1),
    LAPACK("syevd", lower_syevd, 1, 3),
    LAPACK("gesdd", lower_gesdd, 1, 5),
    LAPACK("gesvd", lower_gesdd, 1, 5),
    {"@Qr", lower_geqrf, 1, 2, 0, 0},
    {"@ProductOfElementaryHouseholderReflectors", lower_orgqr, 2, 1, 0, 0},
    {"@Eigh", lower_eigh, 1, 2, 0, 0},
    {0},
};
