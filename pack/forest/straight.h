/* Straight-line code that finds the exits of a small forest, in place of its tables of ops. */
#ifndef PACK_FOREST_STRAIGHT_H
#define PACK_FOREST_STRAIGHT_H

#include <llvm-c/Types.h>

#include "pack/forest/plan/plan.h"

/* Redefines STRAIGHT_EXITS_SYMBOL in the forest kernels, for vectors of `piece_bytes`. */
void emit_straight_exits(LLVMModuleRef module, const struct forest_plan *plan,
                         unsigned piece_bytes);

#endif
