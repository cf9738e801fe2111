/* What a tensor program shows to its callers: its signature, its probe, and predicting rows. */
#ifndef PACK_TENSOR_INTERFACE_H
#define PACK_TENSOR_INTERFACE_H

#include "pack/tensor/builder/internal.h"
#include "pack/tensor/plan.h"

/* Lists the inputs, the outputs and the sizes of a call. It fails through the builder. */
bool describe_tensors(struct builder *b, struct tensor_plan *plan, struct signature *signature);
/* These fail only when memory runs out, and add to the program's scratch size what they need. */
bool offer_prediction(const struct builder *b, bool tests_domains, struct tensor_plan *plan,
                      struct program *program);
bool make_probe(const struct tensor_plan *plan, struct arena *arena, struct program *program);

#endif
