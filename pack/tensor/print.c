/* The text that --print-ir shows. Nothing reads it back. */
#include <inttypes.h>

#include "pack/tensor/scalar.h"

enum { SHOWN_ELEMENTS = 8 };

static void print_values(size_t count, struct value *const *values, bool typed, FILE *out)
{
    for (size_t i = 0; i < count; i++) {
        fprintf(out, "%s%%%zu", i ? ", " : "", values[i]->id);
        if (typed)
            fprintf(out, ": %s", type_text(values[i]->type).text);
    }
}

static void print_constant(const struct op *op, FILE *out)
{
    struct type type = op->results[0]->type;
    int64_t count = type_elements(type);
    for (int64_t i = 0; i < count && i < SHOWN_ELEMENTS; i++) {
        fputs(i ? " " : "", out);
        if (op->code == OP_CONSTANT)
            scalar_print(type.dtype, scalar_load(type.dtype, op->contents, i), out);
        else if (size_varies(op->sizes[i]))
            fprintf(out, "(%s)", size_text(op->sizes[i]).text);
        else
            scalar_print(type.dtype, (scalar)op->sizes[i], out);
    }
    if (count > SHOWN_ELEMENTS)
        fputs(" ...", out);
}

void print_stride(int64_t stride, char letter, int axis, FILE *out)
{
    if (size_varies(stride))
        fprintf(out, "+(%s)*%c%d", size_text(stride).text, letter, axis);
    else
        fprintf(out, "%+" PRId64 "*%c%d", stride, letter, axis);
}

static void print_map(const struct index_map *map, FILE *out)
{
    fputs(" [", out);
    for (int axis = 0; axis < map->start.count; axis++) {
        fprintf(out, "%s%s", axis ? ", " : "", size_text(map->start.at[axis]).text);
        for (int i = 0; i < map->axis.count; i++)
            if (map->axis.at[i] == axis)
                print_stride(map->step.at[i], 'i', i, out);
        if (dims_find(map->shifted, axis) >= 0)
            fprintf(out, "+shift%d", dims_find(map->shifted, axis));
    }
    fputs("]", out);
}

static void print_attributes(const struct op *op, FILE *out)
{
    static const char *const directions[] = {"eq", "ne", "lt", "le", "gt", "ge"};
    switch (op->code) {
    case OP_CONSTANT:
    case OP_SIZES:
        print_constant(op, out);
        break;
    case OP_COMPARE:
        fprintf(out, " %s", directions[op->direction]);
        break;
    case OP_IOTA:
    case OP_CONCAT:
        fprintf(out, " axis %d", op->axis);
        break;
    case OP_VIEW:
    case OP_GATHER:
    case OP_SCATTER:
    case OP_PAD:
        print_map(op->map, out);
        break;
    case OP_REDUCE:
    case OP_DOT:
        fprintf(out, " last %d%s", op->reduction.n_axes, op->reduction.tree ? " tree" : "");
        break;
    case OP_CALL:
        fprintf(out, " %s", op->call->symbol);
        break;
    default:
        break;
    }
}

static void print_region(const struct region *region, FILE *out)
{
    int indent = 2 * region->depth;
    fprintf(out, "%*s(", indent, "");
    print_values(region->n_parameters, region->parameters, true, out);
    fputs(") {\n", out);
    for (const struct op *op = region->first; op; op = op->next) {
        fprintf(out, "%*s", indent + 2, "");
        print_values(op->n_results, op->results, true, out);
        fprintf(out, " = %s ", opcode_name(op->code));
        print_values(op->n_operands, op->operands, false, out);
        print_attributes(op, out);
        fprintf(out, "%s%s\n", op->place ? "  # " : "", op->place ? op->place : "");
        for (size_t r = 0; r < op->n_regions; r++)
            print_region(op->regions[r], out);
    }
    fprintf(out, "%*sreturn ", indent + 2, "");
    print_values(region->n_results, region->results, false, out);
    fprintf(out, "\n%*s}\n", indent, "");
}

void graph_print(const struct graph *graph, FILE *out)
{
    print_region(graph->body, out);
}
