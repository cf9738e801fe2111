/* From a model file of any format to a program. */
#ifndef PACK_DRIVER_MODEL_H
#define PACK_DRIVER_MODEL_H

#include "pack/program.h"
#include "pack/source.h"

/* Reads source->path. The program lives in the source's arena. */
bool read_model(struct source *source, const struct build_options *options,
                struct program *program);

#endif
