/* The elements of dense<...> and dense_resource<...>. */
#ifndef PACK_READERS_STABLEHLO_LITERAL_H
#define PACK_READERS_STABLEHLO_LITERAL_H

#include "pack/readers/stablehlo/syntax.h"

struct hlo_literal {
    const void *contents; /* in the arena, aligned */
    size_t count;         /* of the tensor's elements */
    bool splat;           /* contents has one element, which stands for all */
    bool is_complex;      /* each element is two numbers */
};

bool hlo_decode(const struct hlo_module *module, const struct hlo_attribute *attribute,
                struct arena *arena, struct hlo_literal *literal, struct error *error);

#endif
