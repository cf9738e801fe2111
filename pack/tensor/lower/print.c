/* The schedule as --print-ir shows it. */
#include <inttypes.h>

#include "pack/tensor/origin.h"

static void print_buffer(const struct buffer *buffer, FILE *out)
{
    static const char *const storages[] = {"input", "output", "data+", "scratch+", "registers"};
    fprintf(out, "%s%" PRId64, storages[buffer->storage],
            buffer->storage == IN_REGISTERS ? (int64_t)buffer->id : buffer->offset);
}

static void print_access(const struct nest *nest, const struct access *access, FILE *out)
{
    if (access->buffer)
        print_buffer(access->buffer, out);
    fprintf(out, "[%s", size_text(access->offset).text);
    for (int i = 0; i < nest->n_axes; i++)
        if (access->strides[i])
            print_stride(access->strides[i], 'i', i, out);
    for (int i = 0; i < nest->n_inner; i++)
        if (access->inner[i])
            print_stride(access->inner[i], 'k', i, out);
    fputs("]", out);
}

static void print_expr(const struct nest *nest, const struct expr *expr, FILE *out)
{
    fprintf(out, "e%zu: %s = ", expr->index, dtype_name(expr->dtype));
    if (expr->kind == EXPR_NUMBER)
        scalar_print(expr->dtype, expr->number, out);
    else if (expr->kind == EXPR_SIZE)
        fputs(size_text((int64_t)expr->number).text, out);
    else if (expr->kind == EXPR_CARRIED)
        fprintf(out, "carried %" PRIu64, expr->number);
    else if (expr->kind == EXPR_APPLY)
        fputs(opcode_name(expr->code), out);
    else
        print_access(nest, expr->access, out);
    for (int i = 0; i < expr->n_operands; i++)
        fprintf(out, " e%zu", expr->operands[i]->index);
    fputs("\n", out);
}

static void print_nest(const struct nest *nest, int indent, FILE *out)
{
    for (int i = 0; i < nest->n_axes; i++)
        fprintf(out, " i%d<%s%s", i, size_text(nest->sizes[i]).text,
                i == nest->tree_axis ? " (tree)" : "");
    for (int i = 0; i < nest->n_inner; i++)
        fprintf(out, " k%d<%s", i, size_text(nest->inner_sizes[i]).text);
    fputs(nest->unrolled ? " unrolled\n" : "\n", out);
    for (size_t i = 0; i < nest->n_exprs; i++) {
        fprintf(out, "%*s", indent, "");
        print_expr(nest, nest->exprs[i], out);
    }
    for (size_t i = 0; i < nest->n_carried; i++)
        fprintf(out, "%*scarry e%zu, then e%zu\n", indent, "", nest->initial[i]->index,
                nest->next[i]->index);
    if (nest->guard)
        fprintf(out, "%*sif e%zu\n", indent, "", nest->guard->index);
    for (size_t i = 0; i < nest->n_stores; i++)
        fprintf(out, "%*sstore e%zu at e%zu\n", indent, "", nest->stores[i].value->index,
                nest->stores[i].place->index);
}

static void print_block(const struct block *block, int indent, FILE *out)
{
    static const char *const kinds[] = {"nest", "sort", "while", "case", "call", "forest"};
    for (const struct step *step = block->first; step; step = step->next) {
        if (step->origin)
            fprintf(out, "%*s# %s\n", indent, "", origin_label(step->origin).text);
        fprintf(out, "%*s%s", indent, "", kinds[step->kind]);
        if (step->kind == STEP_CALL)
            fprintf(out, " %s times %s", size_text(step->repeats).text, step->call->symbol);
        for (size_t i = 0; i < step->n_arguments; i++) {
            fputs(" ", out);
            print_buffer(step->arguments[i].buffer, out);
        }
        if (step->nest)
            print_nest(step->nest, indent + 2, out);
        else
            fputs("\n", out);
        for (size_t i = 0; i < step->n_blocks; i++) {
            fprintf(out, "%*sblock %zu\n", indent + 2, "", i);
            print_block(&step->blocks[i], indent + 4, out);
        }
    }
}

void schedule_print(const struct schedule *schedule, FILE *out)
{
    fprintf(out, "rows %" PRId64 ", scratch %" PRId64 "\n", schedule->rows, schedule->scratch_size);
    print_block(&schedule->body, 0, out);
}
