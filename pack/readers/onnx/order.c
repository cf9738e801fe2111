#include "pack/readers/onnx/order.h"

#include <string.h>

struct visit {
    bool begun;
    size_t next_input;
};

/* From each name to the visit of the first node that makes it. */
static struct onnx_table find_makers(struct onnx_reader *reader, size_t count,
                                     Onnx__NodeProto *const *nodes, struct visit *visits)
{
    struct onnx_table makers = {0};
    for (size_t i = count; i-- > 0 && tensor_ok(reader->b);) {
        for (size_t k = 0; k < nodes[i]->n_output; k++) {
            const char *name = nodes[i]->output[k];
            if (*name &&
                !onnx_table_put(&makers, reader->source->arena, name, strlen(name), &visits[i]))
                tensor_fail(reader->b, "out of memory");
        }
    }
    return makers;
}

/* Depth first, on a stack of its own. A cycle stays one, and its first name is then refused. */
const size_t *onnx_node_order(struct onnx_reader *reader, const struct scope *scope, size_t count,
                              Onnx__NodeProto *const *nodes)
{
    size_t *order = onnx_allocate(reader, count, sizeof *order), n_ordered = 0;
    size_t *stack = onnx_allocate(reader, count, sizeof *stack), height = 0;
    struct visit *visits = onnx_allocate(reader, count, sizeof *visits);
    struct onnx_table makers = find_makers(reader, count, nodes, visits);
    for (size_t root = 0; root < count && tensor_ok(reader->b); root++) {
        if (!visits[root].begun)
            stack[height++] = root;
        while (height > 0) {
            size_t top = stack[height - 1];
            visits[top].begun = true;
            if (visits[top].next_input == nodes[top]->n_input) {
                order[n_ordered++] = stack[--height];
                continue;
            }
            const char *name = nodes[top]->input[visits[top].next_input++];
            const struct visit *maker = onnx_table_get(&makers, name, strlen(name));
            if (maker && !maker->begun && !onnx_find_name(scope, name))
                stack[height++] = (size_t)(maker - visits);
        }
    }
    return tensor_ok(reader->b) ? order : NULL;
}
