#include "pack/tensor/ir.h"

#include <string.h>

const char *opcode_name(enum opcode code)
{
#define ELEMENTWISE_NAME(id, name, ...) name,
#define OTHER_NAME(id, name) name,
    static const char *const names[] = {TENSOR_ELEMENTWISE(ELEMENTWISE_NAME)
                                            TENSOR_OTHER_OPS(OTHER_NAME)};
    return names[code];
}

bool opcode_is_elementwise(enum opcode code)
{
    return code <= OP_NATIVE_BYTES;
}

bool opcode_is_math(enum opcode code)
{
    return code >= OP_ATAN2 && code < OP_COMPARE;
}

bool opcode_scales(enum opcode code)
{
    return code == OP_ADD || code == OP_SUB || code == OP_MUL;
}

bool op_is_byte_dot(const struct op *op)
{
    return op->code == OP_DOT && op->operands[0]->type.dtype != op->operands[1]->type.dtype;
}

void op_visit_uses(struct op *op, use_visitor *visit, void *context)
{
    for (size_t i = 0; i < op->n_operands; i++)
        visit(&op->operands[i], context);
    for (size_t r = 0; r < op->n_regions; r++) {
        struct region *region = op->regions[r];
        for (struct op *inner = region->first; inner; inner = inner->next)
            op_visit_uses(inner, visit, context);
        for (size_t i = 0; i < region->n_results; i++)
            visit(&region->results[i], context);
    }
}

const struct value *constant_behind(const struct value *value)
{
    while (value->op && (value->op->code == OP_VIEW || value->op->code == OP_RESHAPE))
        value = value->op->operands[0];
    return value->op && value->op->code == OP_CONSTANT ? value : NULL;
}

const void *value_splat(const struct value *value)
{
    value = constant_behind(value);
    if (!value || type_elements(value->type) == 0)
        return NULL;
    const unsigned char *contents = value->op->contents;
    size_t size = fm_dtype_size(value->type.dtype);
    return memcmp(contents, contents + size, (size_t)type_bytes(value->type) - size) ? NULL
                                                                                     : contents;
}
