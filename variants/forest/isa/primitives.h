/* The one place where the forest kernels ask which instruction set they are built for. An ISA's
 * header defines the primitives that it does better than plain C, each with a macro of the same
 * name. portable.h says what each one means, and supplies the rest. */
#ifndef VARIANTS_FOREST_ISA_PRIMITIVES_H
#define VARIANTS_FOREST_ISA_PRIMITIVES_H

#if defined(__x86_64__)
#include "variants/forest/isa/x86_64.h"
#elif defined(__aarch64__)
#include "variants/forest/isa/aarch64.h"
#endif

#include "variants/forest/isa/portable.h"

#endif
