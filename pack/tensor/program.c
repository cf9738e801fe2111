/* The tensor compiler's pipeline: build, simplify, find the rows, lower. */
#include "pack/tensor/program.h"

#include "pack/tensor/interface.h"
#include "pack/tensor/lower/lower.h"
#include "pack/tensor/origin.h"
#include "pack/tensor/passes/passes.h"
#include "pack/tensor/passes/rows.h"

/* Rows are run in blocks while their tensors fit a second-level cache, and while the code, which is
 * generated anew for each size of block, stays small. To judge other values, compare the time a row
 * in `make bench-tensors`, and the time to pack. */
enum {
    SMALL_BLOCK = 8, /* rows */
    LARGE_BLOCK = 64,
    SMALL_FOREST_BLOCK = 32,   /* the same two for a program with a forest in it */
    LARGE_FOREST_BLOCK = 512,  /* as many rows as the forest's widest mask has */
    CACHE_BYTES = 256 * 1024,  /* the scratch that a block may take: a small second-level cache */
    MAX_BLOCK_BYTES = 4 << 20, /* beyond this, a row alone reuses its weights well enough */
    MANY_BUFFERS = 400,        /* a measure of code size; with more there is no large block */
};

struct job {
    const struct tensor_model *model;
    const struct source *source;
    struct builder *b;
    struct rows rows;
    bool *in_rows;
    struct pool pool;
    struct tensor_plan *plan;
    struct signature signature;
};

static void print_graph(const struct graph *graph, const char *stage, FILE *out)
{
    if (out) {
        fprintf(out, "== %s\n", stage);
        graph_print(graph, out);
    }
}

/* Begins again whenever a build has failed on finding that a symbol follows from the others. */
static struct builder *read_graph(const struct job *job)
{
    for (struct symbols symbols = {0};;) {
        struct builder *b = tensor_builder(job->source->arena, job->source->error);
        if (!b) {
            error_set(job->source->error, "out of memory");
            return NULL;
        }
        b->symbols = symbols;
        const char *name = job->model->batch_name;
        if (job->model->build(b, name ? tensor_symbol(b, name, 1, SIZE_OPEN) : 1,
                              job->model->context))
            return b;
        if (!b->has_new_tie)
            return NULL;
        symbols = b->symbols;
    }
}

static struct builder *build(const struct job *job)
{
    static const struct {
        const char *name;
        bool (*run)(struct graph *, struct arena *);
    } passes[] = {
        {"after removing dead ops", remove_dead_ops},
        {"after simplifying", simplify},
        {"after removing dead ops again", remove_dead_ops},
        {"after narrowing", narrow},
    };
    struct arena *arena = job->source->arena;
    FILE *print = job->source->print_ir;
    struct builder *b = read_graph(job);
    if (!b)
        return NULL;
    tensor_place(b, NULL);
    if (!require(b, b->region == &b->body, "a region is still open") ||
        !require(b, b->body.n_results > 0, "the program has no outputs"))
        return NULL;
    print_graph(&b->graph, "as read", print);
    for (size_t i = 0; i < sizeof passes / sizeof *passes; i++) {
        if (!require(b, passes[i].run(&b->graph, arena), "out of memory"))
            return NULL;
        print_graph(&b->graph, passes[i].name, print);
    }
    return b;
}

static bool refuse_batch(const struct job *job)
{
    const char *name = job->model->batch_name;
    return fail(job->source->error,
                "%s %s, so the size '%s' needs bounds: give --dim %s=N or --dim %s=MIN..MAX",
                job->rows.place ? job->rows.place : "an op", job->rows.cause, name, name, name);
}

static bool prove_rows_independent(struct job *job)
{
    struct arena *arena = job->source->arena;
    const struct graph *graph = &job->b->graph;
    job->rows = (struct rows){.count = job->b->symbols.at[0].size};
    job->rows.axes = arena_array(arena, graph->n_values, sizeof *job->rows.axes);
    job->in_rows = arena_array(arena, graph->n_values, sizeof *job->in_rows);
    if (!job->rows.axes || !job->in_rows)
        return fail_memory(job->source->error);
    if (!find_rows(graph, &job->rows))
        return refuse_batch(job);
    for (size_t i = 0; i < graph->n_values; i++)
        job->in_rows[i] = job->rows.axes[i].value;

    return true;
}

/* Puts a schedule for this many rows in front of the others. */
static bool add_schedule(struct job *job, int64_t rows)
{
    struct tensor_plan *plan = job->plan;
    for (size_t i = plan->n_schedules++; i > 0; i--)
        plan->schedules[i] = plan->schedules[i - 1];
    if (plan->has_batch)
        resize_rows(&job->rows, rows);
    if (!lower_graph(&job->b->graph, job->in_rows, rows, &job->pool, job->source->arena,
                     plan->schedules, job->source->error))
        return false;
    if (job->source->print_ir) {
        fputs("== after fusing and placing buffers\n", job->source->print_ir);
        schedule_print(plan->schedules, job->source->print_ir);
    }
    return true;
}

static bool add_blocks(struct job *job)
{
    struct schedule one = job->plan->schedules[0];
    for (const struct op *op = job->b->body.first; op; op = op->next)
        if (op->code == OP_FOREST)
            return add_schedule(job, SMALL_FOREST_BLOCK) && add_schedule(job, LARGE_FOREST_BLOCK);
    /* Weights that are larger still gain more from being read once for several rows. */
    int64_t room = size_clamp(job->pool.size, CACHE_BYTES, MAX_BLOCK_BYTES);
    if (one.scratch_size * SMALL_BLOCK > room)
        return true;
    return add_schedule(job, SMALL_BLOCK) &&
           (one.scratch_size * LARGE_BLOCK > room || one.n_buffers > MANY_BUFFERS ||
            add_schedule(job, LARGE_BLOCK));
}

static bool has_f32_dot(const struct region *region)
{
    for (const struct op *op = region->first; op; op = op->next) {
        if (op->code == OP_DOT && op->results[0]->type.dtype == FM_F32)
            return true;
        for (size_t r = 0; r < op->n_regions; r++)
            if (has_f32_dot(op->regions[r]))
                return true;
    }
    return false;
}

static size_t count_ops(const struct region *region)
{
    size_t count = 0;
    for (const struct op *op = region->first; op; op = op->next, count++)
        for (size_t r = 0; r < op->n_regions; r++)
            count += count_ops(op->regions[r]);
    return count;
}

static bool fill_program(struct job *job, struct program *program)
{
    struct arena *arena = job->source->arena;
    struct fact facts[] = {{"ops", count_ops(&job->b->body)},
                           {"weight_bytes", (uint64_t)job->pool.size}};
    *program = (struct program){.signature = job->signature,
                                .data = pool_contents(&job->pool, arena),
                                .same_bits = !job->plan->relaxed || !has_f32_dot(&job->b->body),
                                .only_fma_differs = true,
                                .n_facts = sizeof facts / sizeof *facts,
                                .facts = arena_copy(arena, facts, 1, sizeof facts),
                                .emit = tensor_emit,
                                .plan = job->plan,
                                .passes = tensor_passes};
    for (size_t i = 0; i < job->plan->n_schedules; i++) {
        size_t size = round_up((size_t)job->plan->schedules[i].scratch_size, BUFFER_ALIGNMENT);
        program->scratch_size = size > program->scratch_size ? size : program->scratch_size;
        program->has_byte_products |= job->plan->schedules[i].loops_over_byte_dots;
    }
    if (job->model->classes) {
        program->signature.classes = job->model->classes->labels;
        program->signature.gives_probabilities = job->model->classes->gives_probabilities;
    }
    return program->data.data && program->facts &&
           add_costliest_nodes(job->plan->schedules, arena, program) &&
           offer_prediction(job->b, job->model->leaves_domains_to_predict, job->plan, program) &&
           make_probe(job->plan, arena, program);
}

bool tensor_program(const struct tensor_model *model, const struct source *source,
                    const struct build_options *options, struct program *program)
{
    struct job job = {model, source, .plan = arena_array(source->arena, 1, sizeof *job.plan)};
    if (!job.plan)
        return fail_memory(source->error);
    bool has_batch = model->batch_name;
    *job.plan = (struct tensor_plan){.relaxed = options->relaxed, .has_batch = has_batch};
    if (model->rows)
        job.signature = *model->rows;
    job.signature.library = model->library;
    if (!(job.b = build(&job)) || (has_batch && !prove_rows_independent(&job)) ||
        !describe_tensors(job.b, job.plan, &job.signature) || !add_schedule(&job, 1) ||
        (has_batch && !options->small_scratch && !add_blocks(&job)))
        return false;
    return fill_program(&job, program) || fail_memory(source->error);
}
