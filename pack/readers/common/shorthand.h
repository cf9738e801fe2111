/* Short names for the builder's arithmetic, for readers that write formulas. */
#ifndef PACK_READERS_COMMON_SHORTHAND_H
#define PACK_READERS_COMMON_SHORTHAND_H

#include "pack/tensor/builder.h"

#define SHORT_BINARY(name, code)                                                                   \
    static inline struct value *name(struct builder *b, struct value *x, struct value *y)          \
    {                                                                                              \
        return tensor_binary(b, code, x, y);                                                       \
    }
#define SHORT_COMPARISON(name, direction)                                                          \
    static inline struct value *name(struct builder *b, struct value *x, struct value *y)          \
    {                                                                                              \
        return tensor_compare(b, direction, false, x, y);                                          \
    }
SHORT_BINARY(add, OP_ADD)
SHORT_BINARY(subtract, OP_SUB)
SHORT_BINARY(multiply, OP_MUL)
SHORT_BINARY(divide, OP_DIV)
SHORT_BINARY(maximum, OP_MAX)
SHORT_BINARY(minimum, OP_MIN)
SHORT_BINARY(both, OP_AND)
SHORT_BINARY(either, OP_OR)
SHORT_COMPARISON(equal, COMPARE_EQ)
SHORT_COMPARISON(unequal, COMPARE_NE)
SHORT_COMPARISON(less, COMPARE_LT)
SHORT_COMPARISON(at_most, COMPARE_LE)

/* A scalar of x's type. */
static inline struct value *like(struct builder *b, const struct value *x, double number)
{
    return tensor_float(b, x->type.dtype, number);
}

static inline struct value *times(struct builder *b, struct value *x, double factor)
{
    return factor == 1 ? x : multiply(b, x, like(b, x, factor));
}

static inline struct value *plus(struct builder *b, struct value *x, double term)
{
    return add(b, x, like(b, x, term));
}

#endif
