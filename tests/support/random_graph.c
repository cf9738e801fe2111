#include "tests/support/random_graph.h"

#include "pack/tensor/scalar.h"
#include "tests/support/random.h"

enum { MAX_POOL = 512, MAX_ELEMENTS = 1500, MAX_NESTING = 2, MAX_STATE = 4 };

struct maker {
    struct builder *b;
    struct random_graph *graph;
    struct random random;
    struct value *pool[MAX_POOL];
    size_t n_pool;
    int nesting;
};

static void step(struct maker *m);

static int64_t below(struct maker *m, int64_t limit)
{
    return (int64_t)random_below(&m->random, (uint64_t)limit);
}

static int64_t any_size(struct maker *m)
{
    static const int64_t sizes[] = {1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 16, 17, 24, 33, 64, 70};
    return below(m, 150) ? sizes[below(m, sizeof sizes / sizeof *sizes)] : 0;
}

static struct dims any_shape(struct maker *m, int rank, int64_t most)
{
    for (;;) {
        struct dims shape = NO_DIMS;
        for (int i = 0; i < rank; i++)
            dims_push(&shape, any_size(m));
        if (dims_product(shape) <= most)
            return shape;
    }
}

static fm_dtype any_dtype(struct maker *m)
{
    return below(m, 3) ? FM_F32 : (fm_dtype)(FM_BOOL + below(m, FM_F64));
}

static struct dims any_order(struct maker *m, int rank)
{
    struct dims order = dims_range(0, rank);
    for (int i = 1; i < rank; i++) {
        int64_t other = below(m, i + 1), axis = order.at[i];
        order.at[i] = order.at[other];
        order.at[other] = axis;
    }
    return order;
}

static struct dims any_list(struct maker *m, int count, int64_t least, int64_t most)
{
    struct dims list = NO_DIMS;
    for (int i = 0; i < count; i++)
        dims_push(&list, least + below(m, most - least + 1));
    return list;
}

static struct value *fresh(struct maker *m, struct type type)
{
    struct random_graph *graph = m->graph;
    void *contents = arena_array(graph->arena, (size_t)type_bytes(type) + 1, 1);
    bool awkward = below(m, 5) == 0;
    for (int64_t i = 0; i < type_elements(type); i++) {
        double number =
            awkward ? random_awkward_float(&m->random) : random_between(&m->random, -4, 9);
        scalar x = scalar_from_double(type.dtype, type.dtype == FM_BOOL ? number > 2 : number);
        if (awkward && !fm_dtype_is_float(type.dtype) && below(m, 2))
            x = scalar_convert(FM_U64, type.dtype, random_bits(&m->random));
        scalar_store(type.dtype, contents, i, x);
    }
    if (below(m, 3) == 0 || m->nesting > 0 || graph->n_inputs == MAX_GRAPH_ENDS)
        return tensor_constant(m->b, type, contents);
    graph->inputs[graph->n_inputs++] = contents;
    return graph->inputs_as_constants ? tensor_constant(m->b, type, contents)
                                      : tensor_input(m->b, NULL, type);
}

/* Mostly a recent one, so that ops chain. */
static struct value *any_value(struct maker *m)
{
    if (m->n_pool == 0 || below(m, 10) == 0)
        return fresh(m, (struct type){any_dtype(m), any_shape(m, (int)below(m, 5), MAX_ELEMENTS)});
    int64_t reach = below(m, 3) && m->n_pool > 2 ? 2 : (int64_t)m->n_pool;
    return m->pool[m->n_pool - 1 - (size_t)below(m, reach)];
}

static struct value *value_like(struct maker *m, fm_dtype dtype, struct dims shape)
{
    int64_t count = dims_product(shape);
    for (int attempt = 0; attempt < 4; attempt++) {
        struct value *x = any_value(m);
        int64_t own = type_elements(x->type);
        if (!dims_equal(x->type.shape, shape) && (own < count || attempt < 3))
            continue;
        x = tensor_slice_axis(m->b, tensor_reshape(m->b, x, DIMS(own)), 0, own - count, own);
        return tensor_convert(m->b, tensor_reshape(m->b, x, shape), dtype);
    }
    struct dims smaller = shape;
    for (int i = 0; i < shape.count; i++)
        smaller.at[i] = below(m, 5) ? shape.at[i] : 1;
    return tensor_broadcast_to(m->b, fresh(m, (struct type){dtype, smaller}), shape);
}

static void keep(struct maker *m, struct value *x)
{
    if (m->n_pool < MAX_POOL && type_elements(x->type) <= INT64_C(4) * MAX_ELEMENTS)
        m->pool[m->n_pool++] = x;
}

static struct value *elementwise(struct maker *m, struct value *x)
{
#define ROW(id, name, operands, takes) {OP_##id, operands, #takes},
    static const struct {
        enum opcode code;
        int n_operands;
        const char *takes;
    } ops[] = {TENSOR_ELEMENTWISE(ROW)};
    int64_t which =
        below(m, 2) ? OP_ADD + below(m, 3) : below(m, below(m, 4) ? OP_EXP + 1 : OP_COMPARE);
    char takes = ops[which].takes[0];
    bool is_float = fm_dtype_is_float(x->type.dtype), is_bool = x->type.dtype == FM_BOOL;
    if ((takes == 'F' || takes == 'M') && !is_float)
        x = tensor_convert(m->b, x, (fm_dtype)(FM_F16 + below(m, 4)));
    else if (((takes == 'I' || takes == 'B') && is_float) ||
             (is_bool && (takes == 'I' || takes == 'N')))
        x = tensor_convert(m->b, x, (fm_dtype)(FM_I8 + below(m, 8)));
    if (ops[which].n_operands == 1)
        return tensor_unary(m->b, ops[which].code, x);
    struct value *y = below(m, 5) ? value_like(m, x->type.dtype, x->type.shape)
                                  : tensor_float(m->b, x->type.dtype,
                                                 (double)below(m, 4) * (below(m, 2) ? 1 : -1));
    return tensor_binary(m->b, ops[which].code, x, y);
}

static struct value *choice(struct maker *m, struct value *x)
{
    struct value *y = value_like(m, x->type.dtype, x->type.shape);
    return tensor_select(m->b,
                         tensor_compare(m->b, (enum comparison)below(m, 6), below(m, 2), x, y),
                         value_like(m, x->type.dtype, x->type.shape), x);
}

static struct value *conversion(struct maker *m, struct value *x)
{
    /* A NaN's bits are not promised, so only integers are reinterpreted. */
    if (x->type.dtype == FM_I32 || x->type.dtype == FM_U64)
        return tensor_bitcast(m->b, x, below(m, 2) ? FM_F32 : FM_F16);
    return tensor_convert(m->b, x, any_dtype(m));
}

static struct value *view(struct maker *m, struct value *x)
{
    struct dims shape = x->type.shape, order = any_order(m, shape.count), start = shape,
                limit = shape;
    switch (below(m, 5)) {
    case 0:
        return tensor_transpose(m->b, x, order);
    case 1:
        for (int i = 0; i < shape.count; i++)
            shape.at[i] = x->type.shape.at[order.at[i]];
        return tensor_reshape(m->b, x, below(m, 3) ? shape : DIMS(dims_product(shape)));
    case 2:
        order.count = (int)below(m, order.count + 1);
        return tensor_reverse(m->b, x, order);
    case 3:
        dims_push(&shape, 1 + below(m, 9));
        return shape.count > 4 ? x : tensor_broadcast(m->b, x, shape, dims_range(0, order.count));
    default:
        for (int i = 0; i < shape.count; i++) {
            start.at[i] = below(m, shape.at[i] / 2 + 1);
            limit.at[i] -= below(m, shape.at[i] / 3 + 1);
        }
        return tensor_slice(m->b, x, start, limit, any_list(m, shape.count, 1, 2));
    }
}

static struct value *enlargement(struct maker *m, struct value *x)
{
    struct dims shape = x->type.shape, low = any_list(m, shape.count, 0, 2);
    if (shape.count == 0)
        return tensor_iota(m->b, (struct type){any_dtype(m), any_shape(m, 2, 200)}, below(m, 2));
    int64_t axis = below(m, shape.count);
    low.at[axis] -= shape.at[axis] > 0;
    if (below(m, 2))
        return tensor_pad(m->b, x, value_like(m, x->type.dtype, NO_DIMS), low,
                          any_list(m, shape.count, 0, 1), any_list(m, shape.count, 0, below(m, 2)));
    shape.at[axis] = below(m, 6);
    struct value *parts[] = {x, value_like(m, x->type.dtype, shape), x};
    return tensor_concat(m->b, 2 + (size_t)below(m, 2), parts, axis);
}

static struct value *dynamic_window(struct maker *m, struct value *x)
{
    struct dims sizes = x->type.shape;
    struct value *starts[TENSOR_MAX_RANK];
    for (int i = 0; i < sizes.count; i++) {
        sizes.at[i] -= below(m, sizes.at[i] + (sizes.at[i] == 0));
        starts[i] = value_like(m, FM_I32, NO_DIMS);
    }
    if (below(m, 3) == 0)
        return tensor_dynamic_slice(m->b, x, (size_t)sizes.count, starts, sizes);
    return tensor_dynamic_update(m->b, x, value_like(m, x->type.dtype, sizes), (size_t)sizes.count,
                                 starts);
}

static enum opcode any_combiner(struct maker *m)
{
    static const enum opcode codes[] = {OP_ADD, OP_ADD, OP_MAX, OP_MIN, OP_MUL};
    return codes[below(m, sizeof codes / sizeof *codes)];
}

static struct value *indexed(struct maker *m, struct value *x)
{
    int rank = x->type.shape.count;
    if (rank == 0 || rank > 3 || type_elements(x->type) == 0)
        return x;
    struct indexing d = {
        .index_map = any_order(m, rank), .index_vector_dim = 1, .slice_sizes = x->type.shape};
    d.index_map.count = 1 + (int)below(m, rank);
    for (int i = 0; i < d.index_map.count; i++)
        d.slice_sizes.at[d.index_map.at[i]] =
            1 + below(m, x->type.shape.at[d.index_map.at[i]] > 1 ? 2 : 1);
    d.offset_dims = dims_range(0, rank + 1);
    for (int i = (int)below(m, rank + 1); i < rank; i++)
        d.offset_dims.at[i]++;
    d.offset_dims.count = rank;
    struct value *indices =
        value_like(m, below(m, 2) ? FM_I32 : FM_U8, DIMS(1 + below(m, 12), d.index_map.count));
    struct value *result = tensor_gather(m->b, x, indices, &d);
    if (below(m, 2))
        return result;
    struct value *update = value_like(m, x->type.dtype, result->type.shape);
    tensor_scatter(m->b, 1, &x, indices, &update, &d,
                   tensor_binary_region(m->b, any_combiner(m), x->type.dtype), &result);
    return result;
}

/* Keeps the greater element, with its companion. */
static struct region *argmax_combiner(struct maker *m, fm_dtype dtype)
{
    struct value *p[4];
    tensor_region_begin(m->b);
    for (int i = 0; i < 4; i++)
        p[i] = tensor_parameter(m->b, (struct type){.dtype = i % 2 ? FM_I32 : dtype});
    struct value *newer = tensor_compare(m->b, COMPARE_GT, false, p[2], p[0]);
    struct value *results[] = {tensor_select(m->b, newer, p[2], p[0]),
                               tensor_select(m->b, newer, p[3], p[1])};
    return tensor_region_end(m->b, 2, results);
}

static struct value *reduction(struct maker *m, struct value *x)
{
    struct dims axes = any_order(m, x->type.shape.count);
    axes.count = axes.count > 1 && below(m, 2) ? 1 : (int)below(m, axes.count + 1);
    if (below(m, 4))
        return tensor_reduce_with(m->b, any_combiner(m), x, axes);
    struct value *xs[] = {x, value_like(m, FM_I32, x->type.shape)}, *results[2];
    struct value *initial[] = {value_like(m, x->type.dtype, NO_DIMS), tensor_int(m->b, FM_I32, -1)};
    tensor_reduce(m->b, 2, xs, initial, axes, argmax_combiner(m, x->type.dtype), results);
    keep(m, results[1]);
    return results[0];
}

static struct window any_window(struct maker *m, int rank)
{
    return (struct window){any_list(m, rank, 1, 3),
                           any_list(m, rank, 1, 2),
                           any_list(m, rank, 0, 1),
                           any_list(m, rank, 0, 1),
                           any_list(m, rank, 1, 1 + !below(m, 4)),
                           any_list(m, rank, 1, 1 + !below(m, 4))};
}

static struct region *comparator(struct maker *m, fm_dtype dtype, bool with_companion)
{
    tensor_region_begin(m->b);
    struct value *x = tensor_parameter(m->b, (struct type){.dtype = dtype});
    struct value *y = tensor_parameter(m->b, (struct type){.dtype = dtype});
    for (int i = 0; with_companion && i < 2; i++)
        tensor_parameter(m->b, (struct type){.dtype = FM_I32});
    struct value *less = tensor_compare(m->b, below(m, 2) ? COMPARE_LT : COMPARE_GT, true, x, y);
    return tensor_region_end(m->b, 1, &less);
}

static struct value *pooling(struct maker *m, struct value *x)
{
    if (x->type.shape.count > 3)
        return x;
    fm_dtype dtype = x->type.dtype;
    struct window window = any_window(m, x->type.shape.count);
    enum opcode code = any_combiner(m);
    struct value *initial = tensor_identity(m->b, code, dtype), *pooled;
    tensor_reduce_window(m->b, 1, &x, &initial, &window, tensor_binary_region(m->b, code, dtype),
                         &pooled);
    if (below(m, 4))
        return pooled;
    struct region *select = comparator(m, dtype, false);
    return tensor_select_and_scatter(m->b, x, pooled, initial, &window, select,
                                     tensor_binary_region(m->b, code, dtype));
}

static struct value *sorting(struct maker *m, struct value *x)
{
    int64_t axis = below(m, x->type.shape.count + 1) - 1;
    if (axis < 0 || x->type.shape.at[axis] > 100)
        return x;
    struct value *xs[] = {x, value_like(m, FM_I32, x->type.shape)}, *results[2];
    tensor_sort(m->b, 2, xs, axis, comparator(m, x->type.dtype, true), results);
    int64_t prefix = below(m, 2) ? x->type.shape.at[axis] : below(m, x->type.shape.at[axis] + 1);
    keep(m, tensor_slice_axis(m->b, results[1], axis, 0, prefix));
    return tensor_slice_axis(m->b, results[0], axis, 0, prefix);
}

static struct value *product(struct maker *m, struct value *x)
{
    struct dims order = any_order(m, x->type.shape.count), shape = NO_DIMS;
    struct dot_dims d = {0};
    bool columns_first = below(m, 2);
    int64_t columns = type_elements(x->type) > MAX_ELEMENTS ? 3 : any_size(m);
    if (columns_first)
        dims_push(&shape, columns);
    for (int i = 0; i < order.count; i++) {
        int64_t role = i == 0 ? 0 : below(m, 5);
        if (role > 1)
            continue;
        dims_push(role ? &d.lhs_batch : &d.lhs_contract, order.at[i]);
        dims_push(role ? &d.rhs_batch : &d.rhs_contract, shape.count);
        dims_push(&shape, x->type.shape.at[order.at[i]]);
    }
    if (!columns_first)
        dims_push(&shape, columns);
    struct value *y = fresh(m, (struct type){x->type.dtype, shape});
    if (order.count > 4 || below(m, 3))
        return tensor_dot(m->b, x, y, &d, x->type.dtype);
    struct dot_dims swapped = {d.rhs_batch, d.lhs_batch, d.rhs_contract, d.lhs_contract};
    return tensor_dot(m->b, y, x, &swapped, x->type.dtype);
}

static struct value *convolution(struct maker *m, struct value *x)
{
    int rank = x->type.shape.count;
    if (rank < 3 || rank > 4 || type_elements(x->type) > MAX_ELEMENTS)
        return tensor_reshape(m->b, x, DIMS(1, type_elements(x->type), 1));
    struct convolution c = {any_order(m, rank),
                            any_order(m, rank),
                            any_order(m, rank),
                            any_window(m, rank - 2),
                            any_list(m, rank - 2, 0, 1),
                            1,
                            1};
    int64_t batch = x->type.shape.at[c.input_axes.at[0]],
            features = x->type.shape.at[c.input_axes.at[1]];
    if (below(m, 3) == 0 && features > 0)
        c.feature_groups = features % 2 || below(m, 2) ? features : 2;
    else if (below(m, 4) == 0 && batch % 2 == 0)
        c.batch_groups = 2;
    struct dims shape = any_list(m, rank, 1, 3);
    int64_t groups = c.feature_groups * c.batch_groups;
    shape.at[c.kernel_axes.at[0]] = groups * (1 + below(m, groups > 2 ? 2 : 20));
    shape.at[c.kernel_axes.at[1]] = features / c.feature_groups;
    return tensor_convolution(m->b, x, fresh(m, (struct type){x->type.dtype, shape}), &c,
                              x->type.dtype);
}

/* Ends the open region with values like `models`, after `first` ones that are already there. */
static struct region *finish_region(struct maker *m, size_t pool_before, size_t first, size_t count,
                                    struct value *const *models, struct value **results)
{
    m->nesting++;
    for (int64_t i = below(m, 5); i > 0; i--)
        step(m);
    for (size_t i = first; i < count; i++) {
        if (!results[i] || below(m, 2))
            results[i] = value_like(m, models[i]->type.dtype, models[i]->type.shape);
        else if (below(m, 3))
            results[i] = dynamic_window(m, results[i]);
        if (!type_equal(results[i]->type, models[i]->type))
            results[i] = models[i];
    }
    m->nesting--;
    m->n_pool = pool_before;
    return tensor_region_end(m->b, count, results);
}

static struct value *loop(struct maker *m, struct value *x)
{
    struct value *state[MAX_STATE] = {tensor_int(m->b, FM_I32, 0), x,
                                      value_like(m, x->type.dtype, x->type.shape), any_value(m)};
    struct value *p[MAX_STATE];
    tensor_region_begin(m->b);
    for (int i = 0; i < MAX_STATE; i++)
        p[i] = tensor_parameter(m->b, state[i]->type);
    struct value *more =
        tensor_compare(m->b, COMPARE_LT, false, p[0], tensor_int(m->b, FM_I32, below(m, 4)));
    struct region *condition = tensor_region_end(m->b, 1, &more);

    size_t pool_before = m->n_pool;
    tensor_region_begin(m->b);
    for (int i = 0; i < MAX_STATE; i++)
        keep(m, p[i] = tensor_parameter(m->b, state[i]->type));
    bool swap = below(m, 2);
    struct value *next[] = {tensor_binary(m->b, OP_ADD, p[0], tensor_int(m->b, FM_I32, 1)),
                            p[1 + swap], p[2 - swap], p[3]};
    tensor_while(m->b, MAX_STATE, state, condition,
                 finish_region(m, pool_before, 1, MAX_STATE, state, next), p);
    keep(m, p[3]);
    keep(m, p[2]);
    return p[1];
}

static struct value *branch(struct maker *m, struct value *x)
{
    struct region *branches[3];
    for (int i = 0; i < 3; i++) {
        struct value *result = i ? NULL : x;
        tensor_region_begin(m->b);
        branches[i] = finish_region(m, m->n_pool, 0, 1, &x, &result);
    }
    tensor_case(m->b, value_like(m, FM_I32, NO_DIMS), 3, branches, 1, &x);
    return x;
}

static void step(struct maker *m)
{
    static struct value *(*const makers[])(struct maker *, struct value *) = {
        elementwise,    elementwise, elementwise, elementwise, elementwise, view,
        view,           view,        view,        choice,      conversion,  enlargement,
        indexed,        reduction,   reduction,   pooling,     sorting,     product,
        dynamic_window, product,     convolution, convolution, loop,        branch};
    int64_t count = (int64_t)(sizeof makers / sizeof *makers) - (m->nesting < MAX_NESTING ? 0 : 2);
    struct value *x = any_value(m);
    struct value *made = makers[below(m, count)](m, x);
    if (made->type.shape.count <= 5)
        keep(m, made);
}

bool build_random_graph(struct builder *b, int64_t batch, void *context)
{
    (void)batch;
    struct random_graph *graph = context;
    struct maker m = {.b = b, .graph = graph, .random = {graph->seed}};
    graph->n_inputs = graph->n_outputs = 0;
    for (int i = 0; i < graph->n_steps; i++) {
        step(&m);
        if ((below(&m, 3) == 0 || i + 1 == graph->n_steps) && graph->n_outputs < MAX_GRAPH_ENDS)
            tensor_output(b, NULL, graph->outputs[graph->n_outputs++] = any_value(&m));
    }
    return tensor_ok(b);
}
