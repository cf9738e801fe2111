#include <string.h>
#include <xxhash.h>

#include "pack/tensor/evaluate.h"
#include "pack/tensor/passes/passes.h"
#include "pack/tensor/scalar.h"

/* Folding may make a constant this large, or as large as one that it is made from. */
enum { SMALL_CONSTANT = 4096, STEPS_AN_ELEMENT = 64, HASHED_BYTES = 256 };

/* A scale or zero point has at most one element for this many weights. */
enum { WEIGHTS_A_SCALE = 8 };

/* Past this much in all, the rest is computed at run time. */
#define MAX_FOLDED_BYTES (INT64_C(2) << 30)

struct facts {
    struct value *replacement;
    int64_t constant_size; /* of the constant that it is, or is a view of; otherwise 0 */
    /* If it comes from a large constant of 8- or 16-bit numbers: their bytes, and the steps since.
     */
    size_t stored_width;
    int widening_steps;
};

struct simplifier {
    struct graph *graph;
    struct evaluator evaluator;
    struct facts *facts; /* by value id */
    struct op **table;   /* of the ops seen so far, with open addressing */
    size_t table_size;
    int64_t folded_bytes;
    struct matrix {
        struct value *value;
        struct matrix *next;
    } *matrices; /* the large constant ones so far */
};

static bool same_map(const struct index_map *a, const struct index_map *b)
{
    return dims_equal(a->start, b->start) && dims_equal(a->axis, b->axis) &&
           dims_equal(a->step, b->step) && dims_equal(a->shifted, b->shifted) &&
           a->n_ordered == b->n_ordered;
}

static bool same_bytes(const void *a, const void *b, size_t size)
{
    return a == b || !memcmp(a, b, size);
}

static bool same_attributes(const struct op *a, const struct op *b)
{
    switch (a->code) {
    case OP_CONSTANT:
        return same_bytes(a->contents, b->contents, (size_t)type_bytes(a->results[0]->type));
    case OP_SIZES:
        return same_bytes(a->sizes, b->sizes,
                          (size_t)type_elements(a->results[0]->type) * sizeof *a->sizes);
    case OP_COMPARE:
        return a->direction == b->direction;
    case OP_IOTA:
    case OP_CONCAT:
        return a->axis == b->axis;
    case OP_VIEW:
    case OP_GATHER:
    case OP_SCATTER:
    case OP_PAD:
        return same_map(a->map, b->map);
    case OP_REDUCE:
    case OP_DOT:
        return a->reduction.n_axes == b->reduction.n_axes &&
               a->reduction.tree == b->reduction.tree && a->reduction.fold == b->reduction.fold;
    case OP_CALL:
        return !strcmp(a->call->symbol, b->call->symbol) &&
               a->call->batch_rank == b->call->batch_rank &&
               dims_equal(a->call->parameters, b->call->parameters);
    case OP_FOREST:
        return a->forest == b->forest;
    default:
        return true;
    }
}

static uint64_t hash_dims(struct dims dims, uint64_t seed)
{
    return XXH3_64bits_withSeed(dims.at, (size_t)dims.count * sizeof *dims.at, seed);
}

static uint64_t hash_op(const struct op *op)
{
    struct type type = op->results[0]->type;
    uint64_t hash = hash_dims(type.shape, (uint64_t)op->code << 8 | type.dtype);
    for (size_t i = 0; i < op->n_operands; i++)
        hash = XXH3_64bits_withSeed(&op->operands[i]->id, sizeof(size_t), hash);
    if (op->code == OP_VIEW)
        hash = hash_dims(op->map->start, hash);
    size_t size = (size_t)type_bytes(type);
    if (op->code == OP_CONSTANT)
        hash = XXH3_64bits_withSeed(op->contents, size < HASHED_BYTES ? size : HASHED_BYTES, hash);
    return hash;
}

static bool same_op(const struct op *a, const struct op *b)
{
    if (a->code != b->code || a->n_operands != b->n_operands || a->n_results != b->n_results ||
        memcmp(a->operands, b->operands, a->n_operands * sizeof(struct value *)) != 0)
        return false;
    for (size_t i = 0; i < a->n_results; i++)
        if (!type_equal(a->results[i]->type, b->results[i]->type))
            return false;
    return same_attributes(a, b);
}

static void merge_with_earlier(struct simplifier *s, struct op *op)
{
    /* A tree's combiner is told by its `fold`; other regions are not compared. */
    if (op->n_regions > 0 && !(op->code == OP_REDUCE && op->reduction.tree))
        return;
    size_t slot = hash_op(op) % s->table_size;
    while (s->table[slot] && !same_op(s->table[slot], op))
        slot = (slot + 1) % s->table_size;
    const struct op *earlier = s->table[slot];
    if (earlier && earlier->results[0]->region->open)
        for (size_t i = 0; i < op->n_results; i++)
            s->facts[op->results[i]->id].replacement = earlier->results[i];
    else
        s->table[slot] = op;
}

static bool is_scale_for(const struct simplifier *s, const struct value *x,
                         const struct facts *weights)
{
    const struct op *op = x->op->code == OP_VIEW ? x->op->operands[0]->op : x->op;
    return op->code == OP_CONSTANT &&
           s->facts[x->id].constant_size * WEIGHTS_A_SCALE <= weights->constant_size;
}

/* Such an op is not folded, so that the weights keep their size. The operands are constants. */
static bool widens_weights(struct simplifier *s, const struct op *op)
{
    bool scales = opcode_scales(op->code);
    for (size_t i = 0; (scales || op->code == OP_CONVERT) && i < op->n_operands; i++) {
        struct facts weights = s->facts[op->operands[i]->id];
        if (!weights.stored_width || weights.widening_steps++ == MAX_WIDENING_STEPS ||
            fm_dtype_size(op->results[0]->type.dtype) <= weights.stored_width ||
            (scales && !is_scale_for(s, op->operands[!i], &weights)))
            continue;
        s->facts[op->results[0]->id] = weights;
        return true;
    }
    return false;
}

/* Views of constants are left alone: the lowering reads through them without a copy. */
static void fold(struct simplifier *s, struct op *op)
{
    struct value *result = op->results[0];
    int64_t largest = 1, elements = type_elements(result->type);
    for (size_t i = 0; i < op->n_operands; i++) {
        int64_t size = s->facts[op->operands[i]->id].constant_size;
        if (size == 0)
            return;
        largest = size > largest ? size : largest;
    }
    if (op->n_results > 1 || size_varies(elements) || op->code == OP_SIZES ||
        op->code == OP_BARRIER || op->code == OP_NATIVE_BYTES || op->code == OP_WHILE ||
        op->code == OP_CASE || widens_weights(s, op))
        return;
    if (op->code == OP_IOTA || op->code == OP_VIEW || op->code == OP_RESHAPE) {
        s->facts[result->id] =
            op->n_operands ? s->facts[op->operands[0]->id] : (struct facts){.constant_size = 1};
        return;
    }
    if (op->code != OP_CONSTANT) {
        int64_t limit = largest > SMALL_CONSTANT ? largest : SMALL_CONSTANT;
        if (elements > limit || s->folded_bytes > MAX_FOLDED_BYTES)
            return;
        s->folded_bytes += type_bytes(result->type);
        const void *contents = evaluate(&s->evaluator, s->graph, result, limit * STEPS_AN_ELEMENT);
        if (!contents)
            return;
        op->code = OP_CONSTANT;
        op->contents = contents;
        op->n_operands = op->n_regions = 0;
    }
    s->facts[result->id].constant_size = elements + 1;
    if (elements > SMALL_CONSTANT && dtype_is_narrow(result->type.dtype))
        s->facts[result->id].stored_width = fm_dtype_size(result->type.dtype);
}

static bool is_transpose(const struct value *x, const struct value *y)
{
    int64_t rows = x->type.shape.at[0], columns = x->type.shape.at[1];
    fm_dtype dtype = x->type.dtype;
    bool same = type_equal(y->type, (struct type){dtype, DIMS(columns, rows)});
    for (int64_t i = 0; same && i < rows * columns; i++)
        same = scalar_load(dtype, x->op->contents, i) ==
               scalar_load(dtype, y->op->contents, i % columns * rows + i / columns);
    return same;
}

/* Exporters write tied weights twice when one use transposes them. The second becomes a view. */
static void share_transposed(struct simplifier *s, struct op *op)
{
    static const struct index_map transpose = {{2, {0, 0}}, {2, {1, 0}}, .step = {2, {1, 1}}};
    struct value *x = op->results[0];
    if (op->code != OP_CONSTANT || x->region->parent || x->type.shape.count != 2 ||
        type_elements(x->type) < SMALL_CONSTANT || dims_find(x->type.shape, 1) >= 0 ||
        s->facts[x->id].replacement)
        return;
    struct matrix *matrix = s->matrices;
    while (matrix && !is_transpose(x, matrix->value))
        matrix = matrix->next;
    struct matrix *added = arena_array(s->evaluator.arena, 1, sizeof *added);
    if (added && matrix) {
        *added = *matrix;
        *op = (struct op){OP_VIEW,       op->place,   op->next,         1, 1, 0,
                          &added->value, op->results, .map = &transpose};
    } else if (added) {
        *added = (struct matrix){x, s->matrices};
        s->matrices = added;
    }
}

static bool is_number(const struct value *x, double number)
{
    const void *splat = value_splat(x);
    fm_dtype dtype = x->type.dtype;
    return splat && scalar_load(dtype, splat, 0) == scalar_from_double(dtype, number);
}

/* The operand that the op returns unchanged, or NULL. */
static struct value *identity_of(const struct op *op)
{
    struct value *const *x = op->operands;
    if ((op->code == OP_MUL || op->code == OP_DIV) && is_number(x[1], 1))
        return x[0];
    if (op->code == OP_MUL && is_number(x[0], 1))
        return x[1];
    if (op->code == OP_SUB && is_number(x[1], 0))
        return x[0];
    if (op->code == OP_SELECT && value_splat(x[0]))
        return x[is_number(x[0], 0) ? 2 : 1];
    return NULL;
}

static void drop_unchanging_state(struct simplifier *s, struct op *op)
{
    struct region *condition = op->regions[0], *body = op->regions[1];
    struct value **lists[] = {op->results, condition->parameters, body->parameters, op->operands,
                              body->results};
    size_t kept = 0;
    for (size_t i = 0; i < op->n_results; i++) {
        bool unchanging = body->results[i] == body->parameters[i];
        for (size_t k = 0; unchanging && k < 3; k++)
            s->facts[lists[k][i]->id].replacement = op->operands[i];
        for (size_t k = 0; k < sizeof lists / sizeof *lists; k++)
            lists[k][kept] = lists[k][i];
        kept += !unchanging;
    }
    op->n_operands = op->n_results = condition->n_parameters = kept;
    body->n_parameters = body->n_results = kept;
}

static void replace(const struct simplifier *s, size_t count, struct value **values)
{
    for (size_t i = 0; i < count; i++)
        while (s->facts[values[i]->id].replacement)
            values[i] = s->facts[values[i]->id].replacement;
}

static void simplify_region(struct simplifier *s, struct region *region)
{
    region->open = true;
    for (struct op *op = region->first; op; op = op->next) {
        replace(s, op->n_operands, op->operands);
        if (op->code == OP_WHILE)
            drop_unchanging_state(s, op);
        for (size_t r = 0; r < op->n_regions; r++)
            simplify_region(s, op->regions[r]);
        if (op->n_results == 0 || (s->facts[op->results[0]->id].replacement = identity_of(op)))
            continue;
        fold(s, op);
        merge_with_earlier(s, op);
        share_transposed(s, op);
    }
    replace(s, region->n_results, region->results);
    region->open = false;
}

bool simplify(struct graph *graph, struct arena *arena)
{
    struct simplifier s = {graph, {.arena = arena}, .table_size = 2 * graph->n_values + 1};
    s.facts = arena_array(arena, graph->n_values + 1, sizeof *s.facts);
    s.table = arena_array(arena, s.table_size, sizeof(struct op *));
    if (s.facts && s.table)
        simplify_region(&s, graph->body);
    return s.facts && s.table;
}
