/* From a reader's graph to a program. */
#ifndef PACK_TENSOR_PROGRAM_H
#define PACK_TENSOR_PROGRAM_H

#include "pack/program.h"
#include "pack/source.h"
#include "pack/tensor/model.h"

/* Fills in all of the program, which lives in the source's arena. A graph with one 2-D input of
 * numbers also gets the entry for predicting rows. Errors and --print-ir go to the source's. */
bool tensor_program(const struct tensor_model *model, const struct source *source,
                    const struct build_options *options, struct program *program);

#endif
