/* Which node of the model each step comes from, for profiles and for `inspect`. */
#ifndef PACK_TENSOR_ORIGIN_H
#define PACK_TENSOR_ORIGIN_H

#include "pack/base/arena.h"
#include "pack/program.h"
#include "pack/tensor/schedule.h"

struct origin_label {
    char text[160];
};

/* An op's place, made fit for a symbol and for a line of text: node_4_/layer/Add_(Add). */
struct origin_label origin_label(const char *place);
/* Adds a fact for each of the nodes that take the most arithmetic. False if memory runs out. */
bool add_costliest_nodes(const struct schedule *schedule, struct arena *arena,
                         struct program *program);

#endif
